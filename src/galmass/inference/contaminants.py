"""Stars that do not belong to the tracer population. Their likelihood has a closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from galmass.dynamics.constants import OUTLIER_DISPERSION, STRAGGLER_DISPERSION, STRAGGLER_FACTOR
from galmass.inference.observations import Observations

_z, _weights = np.polynomial.hermite_e.hermegauss(6)
DISTANCE_RULE = _z[:, None], np.log(_weights / _weights.sum())[:, None]
"""Gauss-Hermite nodes and ln(weights), for what is smooth in a star's distance error."""


@dataclass(frozen=True)
class Contaminant:
    """Stars with isotropic Gaussian velocities, perhaps nearer than their measured distance.

    Attributes:
        name: Their share of the catalog is the parameter `<name>_fraction`.
        dispersion: In km/s.
        too_far: The measured distance over the true one.
    """

    name: str
    dispersion: float
    too_far: float = 1.0

    @property
    def fraction(self) -> str:
        return f"{self.name}_fraction"

    def log_likelihood(self, stars: Observations, lognormal: bool) -> np.ndarray:
        """ln p(measured motion | position) of each star."""
        z, log_weight = DISTANCE_RULE
        distance = stars.true_distance(z, lognormal)[0] / self.too_far
        log_evidence = stars.velocity(distance, self.dispersion).log_evidence
        return np.logaddexp.reduce(log_weight + log_evidence)

    def truth(self, stars: Observations, lognormal: bool) -> np.ndarray:
        """The mean and mean square (2, 4, star) of the true distance and motion."""
        z, log_weight = DISTANCE_RULE
        distance = stars.true_distance(z, lognormal)[0] / self.too_far
        belief = stars.velocity(distance, self.dispersion)
        mean = stars.to_catalog(distance, belief.mean)
        square = mean**2
        for axis, variance in enumerate(belief.variance):
            moved = [m + np.sqrt(variance) * (i == axis) for i, m in enumerate(belief.mean)]
            square += (stars.to_catalog(distance, moved) - mean) ** 2
        return (softmax(log_weight + belief.log_evidence, axis=0) * np.array([mean, square])).sum(2)


OUTLIERS = Contaminant("outlier", OUTLIER_DISPERSION)
STRAGGLERS = Contaminant("straggler", STRAGGLER_DISPERSION, STRAGGLER_FACTOR)
