"""How `fit_mass` behaves: its options, its self-checks, and what it leaves alone."""

import _thread
import logging
import threading
import time

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpyro import distributions as dist

import galmass
from galmass import population
from galmass.dynamics import SolarFrame, mock_catalog
from galmass.inference import (
    chains,
    drawing,
    engine,
    fusing,
    importance,
    nuts,
    quadrature,
    runtime,
    sample,
    smoothing,
)

from support import prior_mocks


def run(catalog, **options):
    return galmass.fit_mass(catalog, **{"progress": False, "clean": False, **options})


def test_the_default_fit_reports_its_checks(fit):
    assert fit.diagnostics["converged"] is True
    assert fit.diagnostics["r_hat"] < 1.01
    assert fit.diagnostics["ess"] > 1000
    assert fit.diagnostics["divergences"] == 0
    assert 0 < fit.diagnostics["quadrature_error"] < 0.1
    assert all(type(v) is np.ndarray and v.shape == (4, 2000) for v in fit.posterior.values())


def test_every_row_is_accounted_for(catalog, fit):
    pd.testing.assert_index_equal(fit.stars.index, catalog.index)
    pd.testing.assert_series_equal(fit.stars["source_id"], catalog["source_id"])
    assert list(fit.stars["reason"].iloc[:3]) == ["no distance", "inside 15 kpc", ""]
    assert fit.stars["used"].sum() == 298
    assert (fit.stars["outlier_probability"].notna() == fit.stars["used"]).all()


def test_same_seed_same_draws_in_either_precision(catalog, fit):
    with jax.enable_x64(True):
        again = run(catalog)
    np.testing.assert_array_equal(again.posterior["phi0"], fit.posterior["phi0"])
    pd.testing.assert_frame_equal(again.stars, fit.stars)
    assert not np.array_equal(run(catalog, seed=1).posterior["phi0"], fit.posterior["phi0"])
    assert jnp.ones(1).dtype == np.float32


def test_a_second_catalog_compiles_nothing(fit, caplog):
    jax.config.update("jax_log_compiles", True)  # the context manager would miss other threads
    try:
        with caplog.at_level(logging.WARNING):
            for n in (100, 117, 700):
                run(mock_catalog(n, seed=n), slope=(4.0, 0.5), draws=500).summary()
            assert not [r for r in caplog.records if "Compiling" in r.message]
            jax.jit(lambda x: x + 1)(1.0)
            assert [r for r in caplog.records if "Compiling" in r.message]
    finally:
        jax.config.update("jax_log_compiles", False)


def test_limits_and_frame_are_applied_and_recorded(catalog):
    frame = SolarFrame(8.2, velocity=(11.1, 232.2, 7.3))
    fit = run(catalog, r_range=(55_000 * u.pc, 90), frame=frame, distance_error=0.1)
    r = frame.radius(catalog["ra"], catalog["dec"], catalog["distance"])
    np.testing.assert_array_equal(fit.stars["used"], (r > 55) & (r < 90))
    assert {"inside 55 kpc", "beyond 90 kpc"} < set(fit.stars["reason"])
    assert (fit.frame, fit.settings["distance_error"]) == (frame, 0.1)


def test_the_default_slope_follows_the_tracers_radii():
    inner = run(mock_catalog(50, r_range=(15, 21)), model="gme", sampler="laplace")
    assert inner.settings["slope"] == pytest.approx([2.5, 0.4])


def test_short_chains_are_extended(catalog):
    fit = run(catalog, chains=2, draws=20)
    assert fit.posterior["beta"].shape[1] > 20
    assert fit.diagnostics["ess"] >= 400


def test_divergences_are_cured_by_shorter_steps(catalog, monkeypatch):
    def reckless(*args):
        started = start(*args)
        started.states = [
            s._replace(adapt_state=s.adapt_state._replace(step_size=s.adapt_state.step_size * 4))
            for s in started.states
        ]
        return started

    start = nuts.start_chains
    monkeypatch.setattr(nuts, "start_chains", reckless)
    assert run(catalog).diagnostics["converged"]


@pytest.mark.study
def test_a_stand_in_that_is_wrong_is_caught_and_rebuilt(catalog, fit, monkeypatch):
    def tilted(self, effort, draws):
        efforts.append(effort)
        target = prepare(self, effort, draws)
        if effort == 0:
            target.likelihood.correction.limits[:] = -np.inf, np.inf
            target.likelihood.correction.coefficients[7] += 0.6  # moves beta by 0.3 sigma
        return target

    efforts, prepare = [], smoothing.Smoother.prepare
    monkeypatch.setattr(smoothing.Smoother, "prepare", tilted)
    again = run(catalog)
    assert efforts == [0, 1]
    assert again.posterior["m100"].mean() == pytest.approx(fit.posterior["m100"].mean(), rel=0.015)


@pytest.mark.study
def test_too_few_nodes_raise_with_the_fit_attached(catalog, monkeypatch):
    monkeypatch.setattr(quadrature, "_FINE_SHAPE", (4, 4))
    with pytest.raises(galmass.ConvergenceError, match="quadrature's error") as caught:
        run(catalog[:80], draws=300)
    assert caught.value.fit.diagnostics["converged"] is False
    assert "FAILED ITS CHECKS" in caught.value.fit.summary()


@pytest.mark.study
def test_a_fit_that_rejects_nearly_every_star_raises(catalog):
    with pytest.raises(galmass.ConvergenceError, match=r"came out as contaminants.*1e12 Msun"):
        run(catalog, priors={"m100": (70, 10)}, sampler="laplace")


def test_chains_that_never_agree_raise(catalog, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_R_HAT", 0.5)
    with pytest.raises(galmass.ConvergenceError, match="R-hat"):
        run(catalog, draws=50)


def test_nuts_takes_over_when_the_weights_fail(catalog, monkeypatch):
    monkeypatch.setattr(importance, "pareto_k", lambda log_weight: 0.9)
    fit = run(catalog, sampler="laplace")
    assert fit.diagnostics["sampler"] == "nuts"
    assert "NUTS took over" in " ".join(fit.summary().split())


def test_progress_shows_and_an_interrupted_fit_can_be_run_again(catalog, fit, capsys):
    def interrupt_once_sampling():
        shown, deadline = "", time.monotonic() + 60
        while "Sampling" not in shown and time.monotonic() < deadline:
            time.sleep(0.05)
            shown += capsys.readouterr().err
        seen.append(shown)
        _thread.interrupt_main()

    seen = []
    threading.Thread(target=interrupt_once_sampling).start()
    with pytest.raises(KeyboardInterrupt):
        run(catalog, draws=500_000, progress=True)
    assert "Sampling" in seen[0]
    np.testing.assert_array_equal(run(catalog).posterior["beta"], fit.posterior["beta"])


def test_too_few_stars_says_where_the_rest_went(catalog):
    with pytest.raises(galmass.CatalogError, match=r"0 of 300.*299 \(inside 200 kpc\).*r_range"):
        run(catalog, r_range=(200, None))


def test_too_many_stars_are_refused(catalog, monkeypatch):
    monkeypatch.setattr(population, "MOST_STARS", 250)
    with pytest.raises(galmass.CatalogError, match="298 stars are more than the 250"):
        run(catalog)


@pytest.mark.study
def test_a_catalog_in_pieces_gives_the_same_fit_and_keeps_no_nodes(monkeypatch):
    stars = mock_catalog(4200, stragglers=0.02)
    whole = run(stars, slope=(4.3, 1e-6))
    for module in (sample, quadrature, engine, galmass.inference.grid):
        monkeypatch.setattr(module, "PIECE", 1500)
    monkeypatch.setattr(sample, "_MOST_STARS_IN_FLOAT32", 1500)
    grids, describe = [], engine.describe_stars
    monkeypatch.setattr(
        engine, "describe_stars", lambda g, *args: grids.append(g) or describe(g, *args)
    )
    pieces = run(stars, slope=(4.3, 1e-6))
    assert [(grid.sample.size, len(grid._kept)) for grid in grids] == [(1400, 0)] * 3
    for name, draws in whole.posterior.items():
        assert pieces.posterior[name].mean() == pytest.approx(draws.mean(), abs=0.2 * draws.std())
    ours, theirs = (fit.stars["inferred_pmra"] for fit in (pieces, whole))
    assert np.abs((ours - theirs) / whole.stars["inferred_pmra_error"]).quantile(0.99) < 0.3


@pytest.mark.study
def test_chains_that_lag_behind_the_slope_take_more_steps(catalog, fit, monkeypatch):
    labels, walk = [], chains.Chains.walk
    monkeypatch.setattr(
        chains.Chains, "walk", lambda self, n, label: labels.append(label) or walk(self, n, label)
    )
    monkeypatch.setattr(drawing, "MAX_LAG", -1)
    with pytest.raises(galmass.ConvergenceError, match="lag behind") as caught:
        run(catalog, draws=300)
    assert "Sampling with more steps" in labels
    assert caught.value.fit.posterior["m100"].mean() == pytest.approx(
        fit.posterior["m100"].mean(), rel=0.02
    )


def test_nodes_on_a_gpu_give_the_same_fit(catalog, fit, monkeypatch):
    monkeypatch.setattr(quadrature, "gpu", lambda: jax.devices()[0])  # or the CPU in its place
    monkeypatch.setattr(quadrature, "_MOST_ON_CPU", 0)
    monkeypatch.setattr(quadrature, "_WIDE_SHAPE", (64, 512))
    placed = run(catalog)
    for name in ("m100", "beta", "gamma"):
        draws = fit.posterior[name]
        assert placed.posterior[name].mean() == pytest.approx(draws.mean(), abs=0.1 * draws.std())
    gap = placed.stars["inferred_distance"] - fit.stars["inferred_distance"]
    assert (gap / fit.stars["inferred_distance_error"]).std() < 0.05


@pytest.mark.study
def test_vectorised_chains_give_the_same_fit(catalog, fit, monkeypatch):
    for module in (runtime, chains, fusing):
        monkeypatch.setattr(module, "on_accelerator", lambda: True)
    # Fixing a parameter gives the fit compiled code of its own.
    vectorised = run(catalog, priors={"outlier_fraction": 0.005}, draws=1000)
    for name in ("m100", "beta", "gamma"):
        draws = fit.posterior[name]
        assert vectorised.posterior[name].mean() == pytest.approx(
            draws.mean(), abs=0.15 * draws.std()
        )


@pytest.mark.skipif(not runtime.gpu(), reason="JAX has no GPU")
@pytest.mark.parametrize("model", ["gme", "nfw"])
def test_a_gpu_recovers_a_known_mass(model):
    fit = run(mock_catalog(20_000), model=model, slope=4.3)
    assert np.median(fit.mass(70).value) == pytest.approx(0.7e12 * 0.7**0.55, rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "plummer"}, "model must be one of"),
        ({"sampler": "emcee"}, "sampler must be one of"),
        ({"chains": 0}, "chains"),
        ({"draws": 2.5}, "draws"),
        ({"draws": 10**9}, "limits"),
        ({"seed": -1}, "seed"),
        ({"r_range": (100, 50)}, "r_range"),
        ({"r_range": 50}, "r_range"),
        ({"slope": (-4, 0.5)}, "above zero"),
        ({"slope": (4, -1)}, "mean, sd"),
        ({"slope": 4, "priors": {"alpha": 4}}, "twice"),
        ({"frame": "galactic"}, "frame must be"),
        ({"priors": {"mass": 1}}, "no parameter 'mass'"),
        ({"priors": {"gamma": 1.5}}, "between 0 and 1"),
        ({"priors": {"gamma": dist.Uniform(2, 3)}}, r"rules out gamma ~ Uniform\(2.0, 3.0\)"),
        ({"priors": {"beta": dist.Poisson(1)}}, "continuous"),
        ({"priors": {"phi0": (60, 5), "m100": (1, 1)}}, "only one"),
        ({"model": "published", "priors": {"gamma": 0.4}}, "joint prior"),
        ({"slope": (1.5, 0.3), "priors": {"beta": 0.9}}, "where a distribution"),
        ({"slope": "41"}, "mean, sd"),
        ({"priors": {"m100": dist.ImproperUniform(dist.constraints.positive, (), ())}}, "proper"),
        ({"reflex": 34}, "reflex must be None"),
        ({"reflex": "lmc"}, "bystrom2025"),
        ({"selection": "all"}, "selection must be one of"),
        ({"selection": 20}, "selection must be None"),
        ({"selection": "complete", "model": "published"}, "no selection"),
        ({"distance_scale_error": 4}, "fraction"),
        ({"model": "nfw", "priors": {"beta": 0.3}}, "no parameter 'beta'.*outer_beta"),
        ({"priors": {"outer_beta": 0.3}}, 'It is "gme", as.*model="nfw"'),
        ({"slope": galmass.tracers.Density(break_radius=(20, 10)), "model": "nfw"}, "break_radius"),
        ({"clean": "tidy"}, "clean must be one of"),
        ({"clean": 3}, "clean must be True"),
        ({"tracer": "giants"}, "tracer must be one of"),
    ],
)
def test_bad_options_are_named(catalog, options, message):
    with pytest.raises(galmass.OptionError, match=message):
        run(catalog, **options)


@pytest.mark.parametrize("index", [177, 179])
@pytest.mark.study
def test_hard_mocks_with_large_distance_errors_need_no_rescue(monkeypatch, index):
    """One has stragglers five sigma nearer than measured, and one has beta at its ceiling."""
    monkeypatch.setattr(drawing, "_by_chains", None)
    stars, truth = prior_mocks.mock("20% distance errors", index)
    log_mass = np.log(run(stars, clean=True, sampler="laplace", seed=index).mass(100).value)
    assert abs(log_mass.mean() - truth) < 3 * log_mass.std()
