"""The Jeans fit against emcee on the same posterior, and its time and memory by size.

python benchmarks/jeans_speed.py [STARS ...]

It needs the `benchmarks` extra.
"""

import resource
import sys
import time
from unittest.mock import patch

import emcee
import jax
import numpy as np
from common import header, row

import galmass
from galmass.dynamics import NFW, Bent, mock_catalog
from galmass.inference.jeans import likelihood, posterior
from galmass.inference.runtime import jit, numerics

from support.jeans_mocks import LIMITED, RADIAL, mock

STEPS = 30_000


def timed(stars, **options):
    """Effective draws of the worst parameter, CPU seconds and wall seconds of one whole call."""
    cpu, wall = time.process_time(), time.perf_counter()
    options = {"selection": LIMITED, "r_range": (10, None), "clean": False, **options}
    fit = galmass.fit_jeans(stars, progress=False, **options)
    return fit.diagnostics["ess"], time.process_time() - cpu, time.perf_counter() - wall


def peer(catalog):
    """emcee, with two walkers a parameter as in NIMBLE, on the compiled likelihood of all stars.

    It starts from our own draws, and is charged for no burn-in and no compilation.

    Returns:
        Its effective draws and CPU seconds, and the largest gaps from our means and widths.
    """
    calls, draw, find_mode = {}, posterior.draw, posterior.find_mode

    def keeping(name, function):
        return lambda *args: calls.setdefault(name, (args, function(*args)))[1]

    with patch.multiple(
        posterior, draw=keeping("draw", draw), find_mode=keeping("mode", find_mode)
    ):
        timed(catalog, draws=5000)
    (space, stars, *_), ((target, *_), attempt) = calls["mode"][1], calls["draw"]
    ours = target.whitening.point(np.concatenate(attempt.y))
    block = likelihood.pack(stars.sample, stars.knots, np.arange(stars.sample.size))
    (block,) = likelihood.split(block._replace(tracer=stars.tracer), stars.sample.size)

    @jit
    def log_posterior(points, block):
        return jax.lax.map(
            lambda p: space.log_prior(p) + likelihood.block_sum(space, p, block)[0], points
        )

    with numerics():
        block, walkers = jax.device_put(block), 2 * space.size
        sampler = emcee.EnsembleSampler(
            walkers, space.size, lambda p: np.asarray(log_posterior(p, block)), vectorize=True
        )
        state, start = sampler.run_mcmc(ours[::100][:walkers], 1), time.process_time()
        sampler.run_mcmc(state, STEPS)
        cpu = time.process_time() - start
    theirs = sampler.get_chain(flat=True)
    gaps = (theirs.mean(0) - ours.mean(0)) / ours.std(0), theirs.std(0) / ours.std(0) - 1
    return len(theirs) / sampler.get_autocorr_time().max(), cpu, *np.abs(gaps).max(1)


if __name__ == "__main__":
    catalog = mock(RADIAL, 10, 0)
    header("5,000 stars", "Effective draws", "CPU s", "Per CPU s", "Wall s")
    runs = [timed(catalog, seed=seed) for seed in range(6)]
    for name, (ess, cpu, wall) in [("First call", runs[0]), ("Later ones", np.mean(runs[1:], 0))]:
        row(name, f"{ess:.0f}", f"{cpu:.1f}", f"{ess / cpu:.0f}", f"{wall:.1f}")
    slow_ess, slow_cpu, mean_gap, width_gap = peer(catalog)
    row("emcee", f"{slow_ess:.0f}", f"{slow_cpu:.0f}", f"{slow_ess / slow_cpu:.0f}", "")
    print(
        f"\nNUTS is faster by {ess / cpu / (slow_ess / slow_cpu):.0f}x. The means agree to "
        f"{mean_gap:.2f} sigma, and the widths to {width_gap:.0%}."
    )

    header("Stars", "`fit_jeans`, s", "`estimate_mass`, s", "Peak memory, GB")
    for n in map(int, sys.argv[1:] or [300, 5000, 50_000, 500_000]):
        stars = mock_catalog(n, Bent(NFW(1e12, 9)), r_range=(15, 115))
        wall, start = timed(stars, selection="complete")[2], time.perf_counter()
        galmass.estimate_mass(stars, clean=False)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        row(n, f"{wall:.1f}", f"{time.perf_counter() - start:.2f}", f"{peak:.1f}")
