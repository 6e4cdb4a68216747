"""Importance sampling from near the mode: the quick sampler, and the tuning of the whitening."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax, stdtrit
from scipy.stats import qmc

from galmass.inference.diagnostics import pareto_k
from galmass.inference.space import INPUT_REACH, draw_inputs
from galmass.inference.target import Target
from galmass.inference.whitening import Gaussians, Whitening

_FREEDOM = 6.0
_GROUP = 16  # points that share their inputs, and are weighed against each other


def normal_points(n: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Evenly spread draws from a unit Gaussian; `n` is a power of two."""
    return ndtri(_uniform_points(n, size, rng))


def _uniform_points(n: int, size: int, rng: np.random.Generator) -> np.ndarray:
    return qmc.Sobol(size, rng=rng).random(n) + 2.0**-31


def _student_points(n: int, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spread draws with heavy tails, and ln of their density up to a constant."""
    y = stdtrit(_FREEDOM, _uniform_points(n, size, rng))
    return 0.9 * y, -0.5 * (_FREEDOM + 1) * np.log1p(y**2 / _FREEDOM).sum(1)


def resample(weight: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` indices in random order, each as nearly in proportion to its weight as it can be."""
    ticks = (np.arange(n) + rng.random()) / n * weight.sum()
    return rng.permutation(np.minimum(np.searchsorted(weight.cumsum(), ticks), len(weight) - 1))


def _moments(values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = weight @ values
    return mean, (values - mean).T * weight @ (values - mean)


def match_moments(
    target: Target, old: Gaussians, rng: np.random.Generator
) -> tuple[Gaussians, float]:
    """Correct the posterior's shape at each slope; also give the efficiency.

    All slopes share their random numbers and one linear map of the whitened coordinates, so that
    the result stays smooth in the slope.
    """
    n, m, size = 512, len(old.inputs), target.space.size
    z, log_proposal = _student_points(n, size, rng)
    y = np.hstack([np.tile(z, (m, 1)), old.inputs.repeat(n, 0)])
    log_weight = np.maximum(target.evaluate(y).sum(0), -1e300).reshape(m, n) - log_proposal
    weight = softmax(-((INPUT_REACH * old.inputs) ** 2).sum(1) / 4) @ softmax(log_weight, axis=1)
    effective = 1 / (weight**2).sum()
    mean, covariance = _moments(z, weight)
    covariance = (effective * covariance + size * np.eye(size)) / (effective + size)
    centre, factor = Whitening.through(old).at(old.inputs)
    new = Gaussians(old.inputs, centre + factor @ mean, factor @ covariance @ factor.mT)
    return new, float(effective / n)


class Weighted(NamedTuple):
    """Draws resampled by weight, their effective number, and the weights' Pareto k."""

    y: np.ndarray
    ess: float
    pareto_k: float

    def passes(self, least_ess: float) -> bool:
        return self.pareto_k < 0.7 and self.ess >= least_ess


def importance_sample(
    target: Target, draws: int, least_ess: float, rng: np.random.Generator
) -> Weighted:
    """Draws from the target. If the weights fail their check, refit the proposal and draw more."""
    size, inputs = target.space.size, target.space.inputs
    mean, factor = np.zeros(size), np.eye(size)
    least = 2 ** int(np.ceil(np.log2(max(draws, 4 * least_ess)))) * (2 if inputs else 1)
    groups = least // _GROUP if inputs else 1
    for attempt in range(3):
        z, log_proposal = _student_points(least << attempt, size, rng)
        z = mean + z @ factor.T
        y = np.hstack([z, draw_inputs(groups, inputs, rng).repeat(len(z) // groups, 0)])
        # Weighing within groups is what keeps the data from updating the inputs.
        log_weight = np.maximum(target.evaluate(y).sum(0) - log_proposal, -1e300).reshape(
            groups, -1
        )
        weight = softmax(log_weight, axis=1).ravel() / groups
        # A point's repeats are consecutive, so that they show as autocorrelation.
        counts, order = (
            np.bincount(resample(weight, draws, rng), minlength=len(y)),
            rng.permutation(len(y)),
        )
        chosen = order.repeat(counts[order])
        ess = draws**2 / (counts**2).sum()
        tail = pareto_k((log_weight - np.median(log_weight, 1, keepdims=True)).ravel())
        result = Weighted(y[chosen], float(ess), tail)
        if result.passes(least_ess):
            break
        mean, covariance = _moments(z, weight)
        factor = np.linalg.cholesky(1.2 * covariance + 0.1 * np.eye(size))
    return result
