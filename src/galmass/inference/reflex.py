"""Fitting the outer halo's reflex motion, before the mass is fitted with it removed.

Velocities are taken as Gaussian here, with outliers. Any halo in equilibrium is symmetric about its
mean velocity, so that assumption costs a little precision and brings no bias.

A wrong distance scale and Gaia's large-scale errors both mimic a dipole in the proper motions. They
are fitted along with it, so that its errors allow for them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from galmass.dynamics.constants import KMS_PER_MASYR_KPC
from galmass.inference.contaminants import OUTLIERS, STRAGGLERS
from galmass.inference.observations import Observations

PRIOR_WIDTH = 50.0
"""Of each component of the dipole and of the compression, about zero, in km/s."""

_GAIA_ERROR = 0.017  # mas/yr, on scales of ten degrees (Vasiliev & Baumgardt 2021)
_SCALE_ERROR = 0.05  # half the largest gap between calibrations of the same stars
_TYPICAL, _PIVOT = 90.0, 60.0  # km/s at kpc
_SPREAD_PRIOR = np.array([0.5, 0.5, 0.3])  # widths: ln sigma_r, ln sigma_t, their slope in ln r


class Shell(NamedTuple):
    """One population's stars in the outer halo.

    Attributes:
        axes: (star, component, xyz): the Galactocentric directions of the stars' components.
        slope: Of the tracers' density there, which tells how far their true distances lean.
    """

    stars: Observations
    axes: np.ndarray
    slope: float


class ReflexFit(NamedTuple):
    """The disc's velocity (xyz) and the compression, in km/s.

    Attributes:
        drift: For each shell, (star, component): the reflex at each star. It leaves out
            half of the star's own pull on the fit, so that removing it takes no dispersion away.
    """

    mean: np.ndarray
    covariance: np.ndarray
    drift: list[np.ndarray]


def fit_reflex(shells: Sequence[Shell]) -> ReflexFit:
    """The posterior of one dipole and compression that all the populations share."""
    widths = np.repeat([PRIOR_WIDTH, _GAIA_ERROR, _SCALE_ERROR], [4, 3, len(shells)])
    mixtures = [
        _Mixture(shell, own) for shell, own in zip(shells, np.eye(len(shells)), strict=True)
    ]
    mean = np.zeros(len(widths))
    for _ in range(40):
        pulls, informations = zip(*(mixture.step(mean) for mixture in mixtures), strict=True)
        covariance = np.linalg.inv(sum(informations) + np.diag(widths**-2))
        step = covariance @ (sum(pull.sum(0) for pull in pulls) - mean / widths**2)
        mean = mean + step
        if np.abs(step[:4]).max() < 0.05 and all(mixture.is_settled for mixture in mixtures):
            break
    drift = [
        np.einsum("nik,nk->ni", mixture.design[..., :4], mean[:4] - pull @ covariance[:, :4] / 2)
        for mixture, pull in zip(mixtures, pulls, strict=True)
    ]
    return ReflexFit(mean[:4], covariance[:4, :4], drift)


class _Mixture:
    """One population's dispersions and contaminants, which are fitted along the way."""

    def __init__(self, shell: Shell, own_scale: np.ndarray) -> None:
        stars, (n,) = shell.stars, shell.stars.distance.shape
        distance = stars.distance * np.exp((3.5 - shell.slope) * stars.spread**2)
        r = stars.radius(distance)
        self.outward = (stars.sun.T + np.outer(distance, [1, 0, 0])) / r[:, None]
        self.log_r, self.spread, self.is_settled = np.log(r / _PIVOT), np.zeros(3), False

        scale = np.column_stack([np.ones(n), *[KMS_PER_MASYR_KPC * distance] * 2])
        gaia = (scale * [0, 1, 1])[..., None] * shell.axes
        stretch = (stars.sun_velocity.T * [0, -1, -1])[..., None] * own_scale
        self.design = np.dstack([-shell.axes, self.outward, gaia, stretch])
        self.velocity = scale * stars.motion.T + stars.sun_velocity.T
        self.variance = (scale * stars.error.T) ** 2
        self.variance[:, 1:] += (stars.spread * stars.sun_velocity[1:]).T ** 2
        self.shares, self.others = np.array([0.96, 0.02, 0.02]), []
        for kind in (OUTLIERS, STRAGGLERS):
            seen = (
                kind.dispersion * np.array([1, kind.too_far, kind.too_far])
            ) ** 2 + self.variance
            offset = self.velocity + stars.sun_velocity.T * [0, kind.too_far - 1, kind.too_far - 1]
            self.others.append(-0.5 * (offset**2 / seen + np.log(seen)).sum(1))

    def step(self, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Improve the dispersions. Returns each star's score of the mean, and their information."""
        radial, across = _TYPICAL**2 * np.exp(
            2 * (self.spread[:2, None] + self.spread[2] * self.log_r)
        )
        # The covariance is diagonal but for one term along the radius, so its inverse is too.
        diagonal = 1 / (self.variance + across[:, None])
        lean = diagonal * self.outward
        reach = (lean * self.outward).sum(1)
        gain = 1 + (radial - across) * reach
        precision = -((radial - across) / gain)[:, None, None] * lean[:, :, None] * lean[:, None]
        precision += diagonal[:, :, None] * np.eye(3)

        residual = self.velocity - self.design @ mean
        pull = np.einsum("nij,nj->ni", precision, residual)
        log_tracer = -0.5 * ((pull * residual - np.log(diagonal)).sum(1) + np.log(gain))
        kinds = softmax(np.log(self.shares)[:, None] + [log_tracer, *self.others], axis=0)
        self.shares = (kinds.sum(1) + 0.3) / (kinds.sum() + 0.9)

        along, inverse = (pull * self.outward).sum(1) ** 2, reach / gain
        rest = np.einsum("nii->n", precision) - inverse
        scores = radial * (along - inverse), across * ((pull**2).sum(1) - along - rest)
        # Twice the square of a trace bounds the information, so steps cannot overshoot.
        weights = 2 * (radial * inverse) ** 2, 2 * (across * rest) ** 2
        score, information = -self.spread / _SPREAD_PRIOR**2, np.diag(_SPREAD_PRIOR**-2)
        for i in range(2):
            terms = np.column_stack([np.tile(np.eye(2)[i], (len(rest), 1)), self.log_r])
            score += (kinds[0] * scores[i]) @ terms
            information += terms.T * (kinds[0] * weights[i]) @ terms
        change = np.linalg.solve(information, score).clip(-0.3, 0.3)
        self.spread, self.is_settled = self.spread + change, np.abs(change).max() < 0.01

        weighted = kinds[0][:, None, None] * self.design
        information = np.tensordot(weighted, precision @ self.design, ((0, 1), (0, 1)))
        return np.einsum("nik,ni->nk", weighted, pull), information
