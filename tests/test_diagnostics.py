import arviz
import numpy as np
import pytest
from scipy import signal, stats

from galmass.inference.diagnostics import pareto_k, r_hat_and_ess


@pytest.mark.parametrize(("memory", "offset"), [(0.0, 0), (0.8, 0), (-0.2, 0), (0.3, 0.3)])
def test_matches_arviz(memory, offset):
    noise = np.random.default_rng(0).normal(size=(4, 2000))
    draws = np.exp(signal.lfilter([1], [1, -memory], noise) + offset * np.arange(4)[:, None])
    r_hat, ess = r_hat_and_ess(draws)
    assert r_hat == pytest.approx(float(arviz.rhat(draws)), abs=1e-4)
    assert ess == pytest.approx(float(arviz.ess(draws)), rel=0.05)


def test_stuck_chains_fail():
    assert r_hat_and_ess(np.arange(4.0)[:, None] + np.zeros(100))[0] > 2
    assert r_hat_and_ess(np.zeros((4, 100)))[0] > 2


@pytest.mark.parametrize("shape", [-0.3, 0.2, 0.9])
def test_pareto_k_finds_a_known_tail(shape):
    weights = stats.genpareto(shape).ppf((np.arange(50_000) + 0.5) / 50_000)
    assert pareto_k(np.log(weights)) == pytest.approx(shape, abs=0.03)
