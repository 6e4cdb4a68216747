"""Deciding which stars need more nodes.

If two log-likelihoods differ by a scatter `e` over the posterior, no posterior mean differs by
more than about `e` standard deviations. Every error here is such a scatter.
"""

from collections.abc import Callable

import numpy as np


def refine(
    residual: Callable[[np.ndarray], np.ndarray],
    size: np.ndarray,
    most: int,
    tolerance: float,
    bias_tolerance: float,
) -> None:
    """Raise stars' sizes, which are powers of two, until their summed error is small enough.

    Args:
        residual: Adopts the sizes and returns each star's error at some points, (point, star).
        size: Where each star starts.
        most: The largest size.
        tolerance: For the stars' errors added in quadrature, which luck cannot cancel.
        bias_tolerance: For their plain sum, in which a bias that they share adds up.
    """
    each = residual(size)
    for _ in range(6):
        variance = (each**2).mean(0)
        noise, bias = np.sqrt(variance.sum()) / tolerance, scatter(each.sum(1)) / bias_tolerance
        if not max(noise, bias) > 1:
            return
        # The logarithm of a noisy integral is biased in proportion to its variance.
        more = _allocate(variance, size, most, variance.sum() / max((noise / 0.8) ** 2, bias / 0.6))
        if (more == size).all():
            return
        size = more
        each = residual(size)


def _allocate(variance: np.ndarray, size: np.ndarray, most: int, goal: float) -> np.ndarray:
    """The cheapest sizes that bring the summed variance to `goal`, if it falls as size^-1.5."""
    benefit = np.log2(variance / size + 1e-300)
    # What is left at the largest size cannot be helped, so do not make the other stars pay for it.
    goal = max(goal, 1.5 * (variance * (size / most) ** 1.5).sum())
    for price in benefit.max() - 0.5 * np.arange(1, 60):
        doublings = np.clip(np.ceil((benefit - price) / 2.5), 0, 6).astype(int)
        more = np.minimum(size << doublings, most)
        if (variance * (size / more) ** 1.5).sum() <= goal:
            break
    return more


def unexplained(terms: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The matrix that gives what a weighted linear fit leaves, scaled up for its freedom."""
    weighted = weight[:, None] * terms
    left = np.eye(len(terms)) - weighted @ np.linalg.pinv(weighted, 1e-10)
    return left * weight / np.sqrt(np.mean(left.diagonal() * weight**2))


def scatter(values: np.ndarray) -> float:
    return float(np.sqrt((values**2).mean()))
