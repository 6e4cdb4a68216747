"""The sums of the tracer mass estimator, with measurement errors and contaminants taken out."""

from typing import NamedTuple

import numpy as np

from galmass.inference.jeans.members import kinds
from galmass.inference.jeans.space import SPEED, structure
from galmass.inference.observations import Observations
from galmass.inference.predictive import measured_velocity
from galmass.inference.sample import FLATTENING, Sample

FEWEST = 10
"""Stars with one kind of velocity, for it to be used."""


class Squares(NamedTuple):
    """The mean of v^2 (r / radius)^gamma, for one component of one kind of velocity.

    It is sigma_r^2 (1 - beta tangential) at that radius.

    Attributes:
        error: As a fraction.
        trend: Its derivative by gamma, over itself.
        tangential: The share of that component that is normal to the radius.
    """

    value: float
    error: float
    trend: float
    tangential: float

    def drawn(self, gamma_shift: np.ndarray, z: np.ndarray) -> np.ndarray:
        return self.value * np.exp(self.trend * gamma_shift + self.error * z)


def anisotropy(along: Squares, across: Squares, ratio: np.ndarray) -> np.ndarray:
    """From the ratio of the second mean to the first."""
    return np.minimum((1 - ratio) / (across.tangential - ratio * along.tangential), 1)


def mean_squares(
    stars: Observations, radius: float, slopes: tuple[float, float], beta: float, shares: np.ndarray
) -> tuple[list[Squares], np.ndarray]:
    """Along and across the line of sight, where each is measured; and each star's weight.

    Args:
        slopes: Alpha and gamma.
        beta: For the search for contaminants, unless both kinds of velocity measure it.
        shares: Rough ones, of tracers and contaminants.
    """
    (alpha, gamma), x, n = slopes, np.linspace(-1, 1, 4), stars.size
    knots, variance = tuple(radius * np.exp(x)), 120.0**2
    sample = Sample(structure(knots).populations[0], 0, stars, np.arange(n), n, np.array(knots))
    for _ in range(5):
        radial = np.log(variance / SPEED**2) - gamma * x
        profiles = np.array([(FLATTENING - alpha) * x, radial, radial + np.log(max(1 - beta, 0.1))])
        weight = kinds(sample, knots, profiles, shares)[0]
        found = _squares(stars, weight, sample.log_r - np.log(radius), alpha, gamma)
        if len(found) == 2:
            beta = float(anisotropy(found[0], found[1], np.divide(found[1].value, found[0].value)))
        variance = (
            found[0].value / (1 - min(beta, 0.9) * found[0].tangential) if found else variance
        )
    return found, weight


def _squares(
    stars: Observations, chance: np.ndarray, x: np.ndarray, alpha: float, gamma: float
) -> list[Squares]:
    # The true distances lean the way of the tracers' numbers. These give unbiased velocities.
    true = stars._replace(distance=stars.distance * np.exp((2.5 - alpha) * stars.spread**2))
    velocity, found = measured_velocity(true), []
    noise = measured_velocity(true._replace(motion=stars.error)) - stars.sun_velocity
    noise[1:] = np.hypot(noise[1:], stars.spread * stars.sun_velocity[1:])
    for each in (velocity, noise):
        each[1:] /= np.exp(stars.spread**2 / 2)  # the scatter in distance inflates their squares
    off_radius = (np.hypot(*stars.sun[1:]) / stars.radius(stars.distance)) ** 2
    for axes, tangential in [(slice(1), off_radius), (slice(1, 3), 1 - off_radius / 2)]:
        square, variance = ((v[axes] ** 2).mean(0) * np.exp(gamma * x) for v in (velocity, noise))
        (known,) = np.nonzero(np.isfinite(square))
        if len(known) >= FEWEST:
            weight = chance[known] / (SPEED**2 + variance[known]) ** 2 + 1e-300
            weight, excess = weight / weight.sum(), (square - variance)[known]
            value = max(weight @ excess, 1.0)
            # A few stars can agree by luck, so the scatter of a Gaussian's squares is the least.
            least = (value + variance[known]) * np.sqrt(2 / len(velocity[axes]))
            error = np.linalg.norm(weight * [excess - value, least], axis=1).max() / value
            trend = weight @ (excess * x[known]) / value
            found.append(Squares(value, min(error, 1.0), trend, weight @ tangential[known]))
    return found
