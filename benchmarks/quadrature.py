"""How far the posterior moves when a fit's nodes are replaced by far more of them.

Draws from the density that a fit sampled are reweighted to an independent set of 8,192 nodes a
star (16,384 in the published model, 2,048 in the NFW model), with no polynomial in between.

python benchmarks/quadrature.py
"""

from unittest.mock import patch

import numpy as np
from common import desi_stars, header, row
from scipy.special import softmax

import galmass
from galmass import fitting
from galmass.dynamics import GME, PowerLaw, mock_catalog
from galmass.inference.engine import sample_posterior
from galmass.inference.families import derive
from galmass.inference.grid import Grid
from galmass.inference.runtime import numerics
from galmass.tracers import read_catalog

from support import halos


def shifts(stars, model, seed):
    """The largest shift of a mean in sigma, that of ln M, and the error that the fit reported."""

    def keep(samples, *args):
        kept.extend([samples[0], sample_posterior(samples, *args)])
        return kept[1]

    kept, slope = [], (4.3, 0.6) if model == "gme" else None
    with patch.object(fitting, "sample_posterior", keep):
        fit = galmass.fit_mass(stars, model, slope=slope, clean=False, seed=seed, progress=False)
    sample, target, rng = kept[0], kept[1].target, np.random.default_rng([seed, 1])
    space, group = target.space, 16 if target.space.inputs else 1024
    with numerics():
        y = rng.permutation(np.concatenate(kept[1].draws))[:1024]
        y[:, space.size :] = y[::group, space.size :].repeat(group, 0)
        y = target.likelihood.within_reach(y, space.size)[0]
        points = target.whitening.point(y)
        columns, dispersion = {"published": (256, 110.0), "gme": (128, 170.0), "nfw": (32, 170.0)}[
            model
        ]
        exact = Grid.create(sample, columns, (64, 256), rng, dispersion).total(space, points)
        gap = exact - target.evaluate(y)[1]
    # The slopes keep their prior whatever the likelihood says, so weigh draws that share them.
    weight = softmax(gap.reshape(-1, group), axis=1).ravel() * group / len(y)
    values = derive(space.model.gravity, space.values(points))
    worst = max(abs(weight @ v - v.mean()) / v.std() for v in values.values() if np.ptp(v))
    log_mass = np.log(values["m100"])
    return worst, abs(weight @ log_mass - log_mass.mean()), fit.diagnostics["quadrature_error"]


def report(name, cases):
    worst, mass, reported = np.max([shifts(*case) for case in cases], axis=0)
    row(name, f"{worst:.3f}", f"{mass:.2%}", f"{reported:.3f}")


if __name__ == "__main__":
    header("Worst of five fits", "Any parameter, sigma", "M(<100 kpc)", "Reported, sigma")
    for r_range in [(15, 30), (50, 115)]:
        for beta in (-0.5, 0.3, 0.7, 0.9):
            df = GME(PowerLaw.from_mass(0.7e12, 0.45), 4.3, beta)
            cases = [(mock_catalog(335, df, r_range=r_range, seed=s), "gme", s) for s in range(5)]
            report(f"{r_range[0]} to {r_range[1]} kpc, beta = {beta}", cases)
    desi = read_catalog(desi_stars()).stars
    for model in ("gme", "published"):
        report(f'DESI stars, "{model}"', [(desi, model, seed) for seed in range(5)])
    cases = [(halos.survey(335, halos.falling(halos.broken()), s), "nfw", s) for s in range(5)]
    report('15 to 115 kpc, beta falling, "nfw"', cases)
