"""The probability that an A star is a BHB star, from its labels.

Four populations are Gaussians in log g and [Fe/H], with shares that suit a survey far from the
Galactic plane. BHB stars and blue stragglers have the same metallicities, so only gravity parts
them. Metallicity parts them from the disc's A stars, which have gravities in between.
"""

import numpy as np

type Array = np.ndarray
# The share; the mean and spread of log g; those of [Fe/H]. A BHB star's log g is at 8,000 K.
_POPULATIONS = {
    "BHB": (0.30, 3.15, 0.20, -1.8, 0.7),
    "blue straggler": (0.30, 4.25, 0.25, -1.8, 0.7),
    "disc": (0.38, 3.95, 0.35, -0.1, 0.35),
    "supergiant or post-AGB": (0.02, 1.8, 0.5, -1.0, 1.0),
}
# A star of 0.6 Msun and 42 Lsun has the log g above. Its luminosity falls as Teff to the 0.8.
_BRANCH_TEFF, _BRANCH_SLOPE = 8000.0, 4.8


def bhb_probability(labels: Array, covariance: Array, shares: Array) -> Array:
    """From Teff, log g and [Fe/H] as (solution, star, label), and each solution's probability."""
    teff, likelihoods = labels[..., 0], []
    for name, (share, logg, logg_spread, feh, feh_spread) in _POPULATIONS.items():
        slope = _BRANCH_SLOPE * (name == "BHB")
        gap = labels[..., 1:] - [logg, feh]
        gap[..., 0] -= slope * np.log10(teff / _BRANCH_TEFF)
        by_labels = np.zeros((*teff.shape, 2, 3)) + np.eye(3)[1:]
        by_labels[..., 0, 0] = -slope / np.log(10) / teff
        spread = by_labels @ covariance @ by_labels.mT + np.diag([logg_spread, feh_spread]) ** 2
        distance = np.vecdot(gap, np.linalg.solve(spread, gap[..., None])[..., 0])
        density = np.exp(-distance / 2) / np.sqrt(np.linalg.det(spread))
        likelihoods.append(share * (shares * density).sum(axis=0))
    return likelihoods[0] / np.maximum(sum(likelihoods), 1e-300)
