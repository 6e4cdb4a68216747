"""A training set's pixels: their principal components, and what a model leaves of them."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.utils.extmath import randomized_svd

from galmass.spectra.slam.model import continuum_basis
from galmass.spectra.slam.sets import TrainingSet

type Array = np.ndarray
_KNOT_PIXELS = 140  # about 150 Angstroms at LAMOST's resolution, which spares the Balmer wings
_MOST_INTERVALS = 40
_PATTERNS = 8
_HARMLESS_NOISE = 0.02  # of the flux: as much as the lines of an exact spectrum can pass for
_LEAST_ERROR = 0.002  # of the flux, in a pixel


def intervals_of(stars: TrainingSet) -> int:
    return min(max(stars.seen.flux.shape[1] // _KNOT_PIXELS, 1), _MOST_INTERVALS)


def _normalised(logs: Array, intervals: int) -> Array:
    splines = np.linalg.qr(continuum_basis(logs.shape[1], intervals).T)[0]
    return logs - (logs @ splines) @ splines.T


def weights_of(stars: TrainingSet) -> Array:
    """Inverse variances, which stop at 1 for the better half of the stars."""
    flux, ivar = stars.seen
    noise = np.nanmedian(1 / np.where(stars.good, ivar * flux * flux, np.nan), axis=1)
    noise = noise.astype(float) + _HARMLESS_NOISE**2
    return np.minimum(np.median(noise) / noise, 1)


def compressed(
    stars: TrainingSet, weights: Array, intervals: int, count: int
) -> tuple[Array, Array, Array]:
    """The normalised logarithm of the flux less its mean; that mean; and its principal components.

    A masked pixel is filled from the components, again and again, until it has no say in them.
    """
    good = stars.good
    raw, index = np.log(np.where(good, stars.seen.flux, 1), dtype=float), np.arange(good.shape[1])
    (gapped,) = np.nonzero(~good.all(axis=1))
    for i in gapped:
        raw[i] = np.interp(index, index[good[i]], raw[i, good[i]])
    count = min(count, len(raw) // 3, good.shape[1] // 2)
    for size in np.geomspace(1, count, 12).round().astype(int) if len(gapped) else [count]:
        logs = _normalised(raw, intervals)
        logs -= (mean := np.average(logs, axis=0, weights=weights))
        basis = randomized_svd(logs * weights[:, None], size, random_state=0)[2]
        raw[gapped] -= (logs[gapped] - (logs[gapped] @ basis.T) @ basis) * ~good[gapped]
    return logs, mean, basis


def errors_of(
    residuals: Array, stars: TrainingSet, weights: Array, intervals: int
) -> tuple[Array, Array]:
    """The model's ``patterns`` and ``variance``."""
    (flux, ivar), good, shares = stars.seen, stars.good, weights**2 / np.sum(weights**2)
    noise = shares @ (good / np.where(good, ivar * flux * flux, 1))
    samples = residuals * good * np.sqrt(shares)[:, None]
    if stars.doubts is not None:
        samples = np.vstack(
            [samples, _normalised(stars.doubts, intervals) / len(stars.doubts) ** 0.5]
        )
    patterns = _leading(samples, min(_PATTERNS, len(samples) // 5)) * np.sqrt(len(samples))
    rest = np.square(samples).sum(axis=0) - np.square(patterns).sum(axis=0) - noise
    variance = np.maximum(uniform_filter1d(rest, 3), 0) + _LEAST_ERROR**2
    # Of a pixel that no training star has, nothing is known.
    return patterns, np.where(good.any(axis=0), variance, 1e4)


def _leading(samples: Array, count: int) -> Array:
    """The main directions of the rows, each as long as the rows' root mean square along it."""
    _, sizes, directions = randomized_svd(samples, min(count, *samples.shape), random_state=0)
    return directions * sizes[:, None] / np.sqrt(len(samples))
