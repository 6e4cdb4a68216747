"""Bias and coverage of the default fit, on mocks from `halos` that its models do not contain.

python benchmarks/whole_halo.py [MOCKS [SURVEY ...]]

Surveys are numbered from 0; by default all are run.
"""

import sys

import numpy as np
from common import header, mean_and_error, row
from scipy.stats import norm, qmc

import galmass
from galmass.tracers import Density, Selection

from support import halos

RADII = np.array([30.0, 50.0, 100.0])
LIMITED = Selection(magnitude_limits=20, magnitude="g_mag")

# The anisotropy, or None for each in turn; the mock's options; the selection that the fit is given.
SURVEYS = {
    "Complete, beta = 0.5": (0.5, {}, "complete"),
    "Complete, beta falling": ("falling", {}, "complete"),
    "No selection, 3% contaminants": (None, {"contaminants": 0.03}, None),
    "G < 20": (None, {"keep": lambda g, rng: g < 20}, LIMITED),
    "20% distance errors": (None, {"distance_error": 0.2}, "complete"),
}


def densities(mocks):
    """Slopes and breaks that are spread evenly over the default prior."""
    prior, z = Density(), norm.ppf(qmc.LatinHypercube(3, rng=0).random(mocks))
    mean, sd = np.transpose([prior.inner, prior.outer, prior.break_radius])
    return [halos.broken(*values) for values in mean + sd * z]


def components(beta, density):
    """Too shallow a density has no radial distribution function, and gets a rounder one."""
    choices = [halos.falling(density)] * (beta == "falling")
    choices += [halos.constant(density, 0.5), halos.constant(density, 0.2)]
    return next(c for c in choices if all(halos.energy_part(halos.Galaxy(), *part) for part in c))


def one(survey, index, density):
    beta, options, selection = SURVEYS[survey]
    parts = components(beta or [0.5, "falling"][index % 2], density)
    stars = halos.survey(4000, parts, [list(SURVEYS).index(survey), index], **options)
    try:
        fit = galmass.fit_mass(stars, selection=selection, draws=400, seed=index, progress=False)
    except galmass.GalmassError as error:
        print(survey, index, error, file=sys.stderr)
        return np.full((2, 3), np.nan)
    error = np.log(fit.mass(RADII).value / halos.Galaxy().mass(RADII))
    return np.median(error, axis=0), np.mean(error < 0, axis=0)


if __name__ == "__main__":
    mocks = int(sys.argv[1]) if len(sys.argv) > 1 else 30
    errors = (f"Error in M(<{r:g}), %" for r in RADII)
    header("Survey", "Mocks", *errors, "95% cover", "Failed")
    for survey in [list(SURVEYS)[int(i)] for i in sys.argv[2:]] or SURVEYS:
        truths = [halos.broken()] * mocks if SURVEYS[survey][2] else densities(mocks)
        results = np.array([one(survey, *pair) for pair in enumerate(truths)])
        error, rank = results[np.isfinite(results[:, 0, 0])].transpose(1, 2, 0)
        cover = ", ".join(f"{share:.0%}" for share in np.mean(np.abs(rank - 0.5) < 0.475, axis=1))
        cells = (mean_and_error(100 * e, "+.1f") for e in error)
        row(survey, mocks, *cells, cover, mocks - rank.shape[1])
