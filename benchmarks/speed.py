"""Speed on the 294 DESI stars: against the latent sampler, warm, cold, and over many fits.

python benchmarks/speed.py
"""

import logging
import resource
import time
from unittest.mock import patch

import jax
import numpy as np
import pandas as pd
from common import desi_stars, header, row

import galmass
from galmass.dynamics import mock_catalog
from galmass.inference import drawing, latent
from galmass.inference.chains import Chains


def timed(catalog, **options):
    """Effective draws of the worst parameter, CPU seconds and wall seconds of one whole call."""
    cpu, wall = time.process_time(), time.perf_counter()
    fit = galmass.fit_mass(catalog, clean=False, progress=False, **options)
    return fit.diagnostics["ess"], time.process_time() - cpu, time.perf_counter() - wall


def baseline(catalog, **options):
    """One latent run, charged only for its warm-up and sampling, and never extended."""
    spent, run = [], Chains.walk

    def counted(*args):
        start = time.process_time()
        draws = run(*args)
        spent.append(time.process_time() - start)
        return draws

    with patch.object(Chains, "walk", counted), patch.object(drawing, "_problems", lambda *_: []):
        fit = galmass.fit_mass(catalog, clean=False, sampler="latent", progress=False, **options)
    return fit.diagnostics["ess"], sum(spent), fit.diagnostics["r_hat"]


def repeated_fits():
    """Compilations, and peak memory in MB after each fit."""
    compiled, handler, peak = [], logging.Handler(), []
    handler.emit = lambda record: compiled.append("Compiling" in record.getMessage())
    logging.getLogger("jax").addHandler(handler)
    jax.config.update("jax_log_compiles", True)
    for seed in range(30):
        timed(mock_catalog(250 + 5 * seed, seed=seed))
        peak.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    jax.config.update("jax_log_compiles", False)
    return sum(compiled), peak


if __name__ == "__main__":
    stars = pd.read_csv(desi_stars())
    header(f"JAX {jax.__version__}", "Time")
    row("First `fit_mass` in a process", f"{timed(stars)[2]:.1f} s")
    ess, cpu, wall = np.mean([timed(stars, seed=seed) for seed in range(10)], axis=0)
    row("Later ones", f"{wall:.2f} s on {cpu / wall:.1f} cores")
    row('With `sampler="laplace"`', f"{timed(stars, sampler='laplace')[2]:.2f} s")
    compilations, peak = repeated_fits()
    memory = ", ".join(f"{peak[i]:.0f}" for i in (0, 9, 19, 29))
    row("30 more catalogs", f"{compilations} compilations; {memory} MB after 1, 10, 20 and 30")

    header("Sampler", "Effective draws", "CPU s", "Per CPU s", "The default is faster by")
    row("Default", f"{ess:.0f}", f"{cpu:.2f}", f"{ess / cpu:.0f}", "")
    results = {'`sampler="latent"`': baseline(stars)}
    with patch.object(latent, "_spread_cusp", lambda z, cusp, beta: (z, 0.0)):
        results["Latent, cusp left in"] = baseline(stars, chains=2, draws=1000)
    for name, (slow_ess, slow_cpu, r_hat) in results.items():
        rate = slow_ess / slow_cpu
        cells = f"{slow_ess:.0f}", f"{slow_cpu:.0f}", f"{rate:.3g}", f"{ess / cpu / rate:.0f}x"
        row(f"{name}, R-hat {r_hat:.2f}", *cells)
