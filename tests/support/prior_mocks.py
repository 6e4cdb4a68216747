"""Mock catalogs whose parameters are drawn from the default priors."""

import numpy as np
from scipy.special import expit

from galmass.dynamics import GME, PowerLaw, mock_catalog

SURVEYS = {
    "Whole sky, 6% distance errors": {},
    "G < 20 and a quarter of the sky": {
        "magnitude_limit": 20.0,
        "footprint": lambda ra, dec: (dec > -10) & (ra > 110) & (ra < 265),
    },
    "Half the proper motions missing": {"missing_proper_motions": 0.5},
    "20% distance errors": {"distance_error": 0.2},
}


def mock(survey, index):
    """A catalog and its true ln M. The priors are written out again, as the manual gives them."""
    seed = 1_000_000 * list(SURVEYS).index(survey) + index
    rng = np.random.default_rng([seed, 1])
    while True:
        mass = np.exp(rng.normal(np.log(0.7e12), 0.7))
        gamma, alpha = expit(rng.normal(-0.2, 0.6)), rng.normal(4.3, 0.6)
        beta = 1 - np.exp(rng.normal(-0.5, 0.8))
        if beta < GME.largest_beta(alpha, gamma):
            break
    outliers, stragglers = expit(rng.normal(-5.5, 1.5, 2))
    df = GME(PowerLaw.from_mass(mass, gamma), alpha, beta)
    options = {"outliers": outliers, "stragglers": stragglers, **SURVEYS[survey]}
    return mock_catalog(335, df, seed=seed, **options), np.log(mass)
