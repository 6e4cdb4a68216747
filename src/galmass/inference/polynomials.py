"""Polynomials that stand in for a star's nodes where the posterior has its mass.

Across the posterior, the logarithm of most stars' integrals is a cubic in the whitened
parameters to a few parts in a thousand. A cubic costs less than one node.
"""

import math
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from galmass.dynamics.arrays import Array, namespace, times
from galmass.inference.likelihood import mix
from galmass.inference.space import INPUT_REACH, Space
from galmass.inference.whitening import DEGREE, shed

WIDTH = 64
"""Stars in one block of polynomials. XLA's code for wider ones is slower for each star."""

REACH = 5.25
"""The whitened radius at which the polynomials stop. They never extrapolate beyond it."""


def basis(space: Space, y: Array) -> tuple[Array, Array]:
    """Monomials (..., monomial) in whitened coordinates.

    Returns:
        The cubic in the slope and the parameters that a star's integral depends on; and a longer
        list that starts with it, for the correction that is fitted to the whole catalog.
    """
    xp, (factors, cubic) = namespace(y), _factors(space.size, space.physical, space.inputs)
    z, s = y[..., : space.size] / 2, INPUT_REACH / 2 * y[..., space.size :]
    x = xp.concatenate([xp.ones_like(z[..., :1]), z, *(s**k for k in range(1, DEGREE + 1))], -1)
    picks = np.eye(x.shape[-1])[factors.T].mT  # the gradient of indexing would be a scatter
    monomials: Array = math.prod(times(x, pick) for pick in picks)
    return monomials[..., :cubic], monomials


def squared_radius(y: Array, size: int) -> Array:
    """In whitened coordinates, with the inputs in standard deviations."""
    return (y[..., :size] ** 2).sum(-1) + INPUT_REACH**2 * (y[..., size:] ** 2).sum(-1)


def pull_in(y: Array, size: int) -> tuple[Array, Array]:
    """The nearest point within `REACH` at the same slope, and the squared radius that it sheds."""
    return shed(y, size, squared_radius(y, size) - REACH**2)


@cache
def _factors(size: int, physical: int, inputs: int) -> tuple[np.ndarray, int]:
    """Each monomial as four indices into (1, z, s, s^2, ...), and the length of the cubic."""

    def monomials(variables: int, degree: int, slope_powers: int) -> list[tuple[int, ...]]:
        return [
            (*z, size + k if k else 0, 0, 0, 0)[:4]
            for z in combinations_with_replacement(range(1, variables + 1), degree)
            for k in range(slope_powers if inputs else 1)
        ]

    cubic = [m for degree in range(4) for m in monomials(physical, degree, 4 - degree)]
    more = [m for degree in range(5) for m in monomials(physical, degree, 5 - degree)]
    more += monomials(size, 1, 2) + monomials(size, 2, 1)
    # The slope's range does not shrink as stars are added, so the sum needs its higher powers.
    more += monomials(0, 0, DEGREE + 1) + monomials(physical, 1, 5)
    return np.array(list(dict.fromkeys(cubic + more))), len(cubic)


class Polynomials(NamedTuple):
    """Stars whose likelihood as a tracer is exp(polynomial) - floor.

    Attributes:
        coefficients: (monomial, star).
        ceiling: Caps the polynomial, so that it cannot make a false peak where no point was fitted.
        floor: Well below the star's likelihood as a contaminant. It keeps the logarithm smooth
            where the star becomes unbound.
        contaminants: (kind, star).
        used: Zero in padding.
    """

    coefficients: Array
    ceiling: Array
    floor: Array
    contaminants: Array
    used: Array

    def log_likelihood(self, monomials: Array, share: Array) -> Array:
        """Of each star, given the cubic's monomials and the share of each kind of star."""
        xp = namespace(monomials)
        polynomial = xp.minimum(times(monomials, self.coefficients), self.ceiling)
        tracer = xp.maximum(xp.exp(polynomial) - self.floor, 0)
        return self.used * xp.log(mix(share, tracer, self.contaminants))

    def blocks(self, dtype: type) -> tuple[list[Polynomials], Polynomials]:
        """The stars in blocks of `WIDTH`, and an empty block."""

        def block(start: int) -> Polynomials:
            fields = [np.zeros((*field.shape[:-1], WIDTH), dtype) for field in self]
            for out, field in zip(fields, self, strict=True):
                part = field[..., start : start + WIDTH]
                out[..., : part.shape[-1]] = part
            return Polynomials(*fields)

        return [block(start) for start in range(0, len(self.used), WIDTH)], block(len(self.used))


def fit_polynomials(
    monomials: np.ndarray,
    weight: np.ndarray,
    share: np.ndarray,
    tracer: np.ndarray,
    contaminants: np.ndarray,
) -> Polynomials:
    """From (point, monomial), (point), (kind, point, 1) and a `Detail` at those points."""
    floor = 0.3 * mix(np.median(share, 1), np.zeros(tracer.shape[1]), contaminants)
    values = np.log(tracer + floor)
    coefficients = np.linalg.pinv(weight[:, None] * monomials, 1e-10) * weight @ values
    ceiling = values.max(0) + 0.25 * values.std(0)
    return Polynomials(coefficients, ceiling, floor, contaminants, np.ones_like(floor))


class Correction(NamedTuple):
    """A polynomial that is held to the range of the values that it was fitted to."""

    coefficients: Array
    limits: Array

    def at(self, monomials: Array) -> Array:
        value = (monomials * self.coefficients).sum(-1)
        return namespace(value).clip(value, self.limits[0], self.limits[1])


def fit_correction(monomials: np.ndarray, weight: np.ndarray, gap: np.ndarray) -> Correction:
    """Ridge regression, at the strength that best predicts each point from the others."""
    gap = gap - np.median(gap)
    left, size, right = np.linalg.svd(weight[:, None] * monomials, full_matrices=False)
    ridge = np.logspace(-4, 3, 15)[:, None]
    kept, parts = size**2 / (size**2 + ridge), (weight * gap) @ left
    missed = (weight * gap - (kept * parts) @ left.T) / (1 - kept @ (left**2).T)
    best = np.abs(missed).mean(1).argmin()
    return Correction(
        (size / (size**2 + ridge[best]) * parts) @ right, np.array([min(gap), max(gap)])
    )
