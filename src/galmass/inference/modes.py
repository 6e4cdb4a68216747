"""The posterior's mode and curvature, at a few values of the inputs."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import jax
import numpy as np

from galmass.dynamics.arrays import Array
from galmass.errors import OptionError
from galmass.inference.grid import Grid
from galmass.inference.importance import normal_points
from galmass.inference.runtime import batches, in_threads, jit, padded_batch
from galmass.inference.space import Coordinates, Space
from galmass.inference.whitening import DEGREE, Gaussians, Whitening

Gradient = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class NonFiniteLikelihoodError(ArithmeticError):
    """The likelihood cannot be evaluated at parameters that the priors allow."""


class Likelihood(Protocol):
    def gradient(self, space: Any, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its logarithm at each of up to `BATCH` points, and the gradient of that."""


def prior_mode(space: Space) -> Gaussians:
    """At the central inputs."""
    start, centre = np.zeros((1, space.size)), np.zeros((1, space.inputs))
    return climb(space, [], start, np.eye(space.size)[None], centre)


def first_mode(space: Space, grids: Sequence[Grid], rng: np.random.Generator) -> Gaussians:
    """At the central inputs: climb from the best of some draws near the prior."""
    prior, size, log_prior = prior_mode(space), space.size, log_posterior(space, [])
    # A very wide prior can have the mode far down one of its tails.
    scan = np.multiply.outer([-6, -5, -4, -3, 3, 4, 5, 6], np.eye(space.physical, size))
    z = np.vstack([1.5 * normal_points(32, size, rng), *scan])
    starts = Whitening.through(prior).point(np.hstack([z, prior.inputs.repeat(len(z), 0)]))
    height = log_prior(starts)[0] + sum(grid.total(space, starts) for grid in grids)
    best = starts[[np.nan_to_num(height, nan=-np.inf).argmax()], :size]
    return climb(space, grids, best, prior.covariance / 10, prior.inputs)


def follow_mode(space: Coordinates, grids: Sequence[Likelihood], near: Gaussians) -> Gaussians:
    """Follow the mode outwards along each input, each step starting where the last points."""
    k = space.inputs
    found = [climb(space, grids, near.mean[:1], near.covariance[:1], near.inputs[:1])]
    last = Gaussians(*(field.repeat(2 * k, 0) for field in found[0]))
    reaches = np.polynomial.chebyshev.chebpts1(DEGREE + 1)[DEGREE // 2 + 1 :] if k == 1 else [0.5]
    trend = np.zeros_like(last.mean)
    for reach, step in zip(reaches, np.diff(reaches, prepend=0), strict=True) if k else ():
        inputs = reach * np.vstack([-np.eye(k), np.eye(k)])
        new = climb(space, grids, last.mean + step * trend, last.covariance, inputs)
        # A mode pressed against beta's ceiling sits on a bend, whose curvature is not its width.
        ratio = new.covariance.diagonal(0, 1, 2) / last.covariance.diagonal(0, 1, 2)
        is_bend = ((ratio < 1 / 9) | (ratio > 9)).any(1)
        new.covariance[is_bend] = last.covariance[is_bend]
        found.append(new)
        last, trend = new, (new.mean - last.mean) / step
    return Gaussians(*map(np.concatenate, zip(*found, strict=True)))


def log_posterior(space: Coordinates, grids: Sequence[Likelihood]) -> Gradient:
    """The value and gradient at some points."""

    def of_batch(points: np.ndarray) -> np.ndarray:
        (prior,) = in_threads(lambda batch: _prior_gradient(space, batch), [padded_batch(points)])
        parts = [prior, *(grid.gradient(space, points) for grid in grids)]
        return np.sum([np.column_stack(part)[: len(points)] for part in parts], axis=0)

    def gradient(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = np.concatenate([of_batch(batch) for batch in batches(points)])
        return both[:, 0], both[:, 1:]

    return gradient


@jit
def _prior_gradient(space: Coordinates, points: Array) -> tuple[Array, Array]:
    return jax.vmap(jax.value_and_grad(space.log_prior))(points)


def climb(
    space: Coordinates,
    grids: Sequence[Likelihood],
    start: np.ndarray,
    covariance: np.ndarray,
    inputs: np.ndarray,
) -> Gaussians:
    """Laplace's approximation at each row of inputs, by Newton's method on all of them at once.

    Curvatures are made positive and steps are cut back until they climb, so a saddle or a flat
    stretch slows the search but does not stop it. The result only has to be roughly right:
    draws correct it afterwards.

    Raises:
        OptionError: If the prior is not finite at `start`.
        NonFiniteLikelihoodError: If the likelihood is not.
    """
    gradient = log_posterior(space, grids)
    m, size = start.shape
    best, height = start.copy(), np.full(m, -np.inf)
    step, covariance = np.zeros((m, size)), covariance.copy()
    active = np.ones(m, dtype=bool)
    for _ in range(60):
        (rows,) = np.nonzero(active)
        trial = best[rows] + step[rows]
        h = 0.1 / np.sqrt(np.diagonal(np.linalg.inv(covariance[rows]), axis1=1, axis2=2))
        stencil = trial[:, None] + h[:, None] * np.eye(size + 1, size, -1)
        points = np.column_stack([stencil.reshape(-1, size), inputs[rows].repeat(size + 1, 0)])
        value, slope = gradient(points)
        value, slope = value[:: size + 1], slope[:, :size].reshape(stencil.shape)
        climbed = (value > height[rows]) & np.isfinite(slope).all((1, 2))

        step[rows[~climbed]] *= 0.3
        rows, slope = rows[climbed], slope[climbed]
        best[rows], height[rows] = trial[climbed], value[climbed]
        hessian = (slope[:, :1] - slope[:, 1:]) / h[climbed, :, None]
        curvature, axes = np.linalg.eigh(0.5 * (hessian + hessian.mT))
        covariance[rows] = axes / np.maximum(np.abs(curvature), 0.05)[:, None] @ axes.mT
        newton = (covariance[rows] @ slope[:, 0, :, None])[..., 0]
        step[rows] = newton / np.maximum(1, np.abs(newton).max(1, keepdims=True, initial=0) / 1.5)

        active = (step[:, None] @ np.linalg.solve(covariance, step[..., None]))[:, 0, 0] > 0.02
        if not active.any():
            break
    if np.isfinite(height).all():
        return Gaussians(inputs, best + step, covariance)
    log_prior, prior_gradient = log_posterior(space, [])(np.hstack([start, inputs]))
    if np.isfinite(log_prior).all() and np.isfinite(prior_gradient[:, :size]).all():
        raise NonFiniteLikelihoodError(
            "the log-likelihood or its gradient is not finite where the search for the mode starts"
        )
    raise OptionError(
        "The log prior is not finite where the search for the mode starts. Each prior must have "
        "connected support, and at every slope the priors must allow a beta that is low enough, "
        "where a distribution function exists."
    )
