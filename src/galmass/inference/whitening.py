"""Coordinates in which the posterior is close to a unit Gaussian at any values of the inputs."""

from functools import cache
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from galmass.dynamics.arrays import Array, namespace

DEGREE = 6
"""Of the polynomials in a lone input. Several inputs have cubics, and their products in pairs."""

_EVIDENCE = 12.0  # the fall in chi-square that earns an optional term its place


@cache
def _exponents(inputs: int) -> tuple[tuple[tuple[int, int], ...], ...]:
    """Each monomial as pairs (input, power). The constant and the linear ones come first."""
    degrees = range(1, DEGREE + 1 if inputs == 1 else 4)
    powers = [((i, power),) for power in degrees for i in range(inputs)]
    return (), *powers, *(((i, 1), (j, 1)) for i, j in combinations(range(inputs), 2))


def powers(s: Array) -> Array:
    """(..., monomial) of scaled inputs (..., input)."""
    xp, monomials = namespace(s), []
    for factors in _exponents(s.shape[-1]):
        monomials.append(xp.ones(s.shape[:-1]))
        for i, power in factors:
            monomials[-1] = monomials[-1] * s[..., i] ** power
    return xp.stack(monomials, -1)


def shed(y: Array, size: int, excess: Array) -> tuple[Array, Array]:
    """Coordinates with any positive excess taken off their squared radius, and that excess."""
    xp, z = namespace(y, excess), y[..., :size]
    excess = xp.maximum(excess, 0.0)
    shrink = xp.sqrt(1 - excess / xp.maximum((z**2).sum(-1), 1.0))
    return xp.concatenate([z * shrink[..., None], y[..., size:]], -1), excess


class Gaussians(NamedTuple):
    """The posterior's mean and covariance at a few values of the inputs, the central ones first."""

    inputs: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray


class Whitening(NamedTuple):
    """The map u = mean + exp(log_width) z + shear z + bend z z, with the inputs s carried along.

    `shear` and `bend` give each coordinate terms in those before it alone, so the Jacobian depends
    on s only, which no sampler needs.

    Attributes:
        mean: (monomial, size): coefficients of `powers`.
        log_width, shear: Coefficients of 1 and of each input.
        bend: (size, size, size), or None.
    """

    mean: Array
    log_width: Array
    shear: Array
    bend: Array | None = None

    @classmethod
    def through(cls, gaussians: Gaussians) -> Self:
        """Interpolate the mean. The shape need only be roughly right."""
        basis, linear = powers(gaussians.inputs), 1 + gaussians.inputs.shape[1]

        def fit(values: np.ndarray, terms: int) -> np.ndarray:
            return np.tensordot(np.linalg.pinv(basis[:, :terms]), values, 1)

        factor = np.linalg.cholesky(gaussians.covariance)
        mean = np.zeros((basis.shape[1], factor.shape[1]))
        mean[: len(basis)] = fit(gaussians.mean, len(basis))
        log_width = fit(np.log(np.diagonal(factor, axis1=1, axis2=2)), linear)
        return cls(mean, log_width, fit(np.tril(factor, -1), linear))

    @classmethod
    def fitted_to(cls, points: np.ndarray, size: int) -> Self:
        """From draws, by regressing each coordinate on the inputs and on the ones before it."""
        basis, linear = powers(points[:, size:]), 1 + points.shape[1] - size
        mean, log_width = np.zeros((basis.shape[1], size)), np.zeros((linear, size))
        shear, bend = np.zeros((linear, size, size)), np.zeros((size, size, size))
        z = np.zeros((len(points), 0))
        for i in range(size):
            pairs = np.tril_indices(i)
            sheared = (basis[:, :linear, None] * z[:, None]).reshape(len(z), -1)
            terms = np.hstack([basis, sheared, z[:, pairs[0]] * z[:, pairs[1]]])
            found = _sparse_fit(terms, points[:, i], [*range(linear), *(len(mean) + np.arange(i))])
            mean[:, i], by_input, bend[i][pairs] = np.split(
                found, [len(mean), len(mean) + linear * i]
            )
            shear[:, i, :i] = by_input.reshape(linear, i)
            left = points[:, i] - terms @ found
            log_width[:, i] = _sparse_fit(
                basis[:, :linear], np.abs(left) / np.abs(left).mean(), [0]
            )
            log_width[0, i] += np.log(np.std(left / np.exp(basis[:, :linear] @ log_width[:, i])))
            z = np.column_stack([z, left / np.exp(basis[:, :linear] @ log_width[:, i])])
        return cls(mean, log_width, shear, bend)

    @property
    def size(self) -> int:
        return self.mean.shape[1]

    def at(self, s: Array) -> tuple[Array, Array]:
        """The mean and the triangular factor at scaled inputs."""
        xp, basis = namespace(self, s), powers(s)[..., None]
        linear = basis[..., : len(self.shear), :]
        width = xp.exp((linear * self.log_width).sum(-2))[..., None] * np.eye(self.size)
        return (basis * self.mean).sum(-2), (linear[..., None] * self.shear).sum(-3) + width

    def point(self, y: Array) -> Array:
        """The points at whitened coordinates (..., size + inputs)."""
        z, s = y[..., None, : self.size], y[..., self.size :]
        mean, factor = self.at(s)
        if self.bend is not None:
            factor = factor + namespace(self, y).einsum("ijk,...k->...ij", self.bend, z[..., 0, :])
        return namespace(self, y).concatenate([mean + (factor * z).sum(-1), s], -1)

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `point`."""
        y = np.hstack([np.zeros((len(points), self.size)), points[:, self.size :]])
        width = np.diagonal(self.at(y[:, self.size :])[1], axis1=1, axis2=2)
        for i in range(self.size):
            y[:, i] = (points - self.point(y))[:, i] / width[:, i]
        return y


def _sparse_fit(terms: np.ndarray, values: np.ndarray, chosen: list[int]) -> np.ndarray:
    """Least squares on the `chosen` columns, and on as many more as clearly help."""
    axes = np.linalg.qr(terms[:, chosen])[0]
    rest, left = terms - axes @ (axes.T @ terms), values - axes @ (axes.T @ values)
    while True:
        gain = (left @ rest) ** 2 / ((rest**2).sum(0) + 1e-9)
        if not gain.max() > _EVIDENCE * left.var() or len(chosen) > len(values) / 8:
            break
        chosen = [*chosen, int(gain.argmax())]
        axis = rest[:, chosen[-1]] / np.linalg.norm(rest[:, chosen[-1]])
        rest, left = rest - np.outer(axis, axis @ rest), left - axis * (axis @ left)
    found = np.zeros(terms.shape[1])
    found[chosen] = np.linalg.lstsq(terms[:, chosen], values)[0]
    return found
