"""Velocities from the cores of the Balmer lines, by cross-correlation.

The template is symmetric and sums to zero, so it needs no continuum, and finds the middle of a
line of any width.
"""

from functools import cache

import numpy as np

from galmass.spectra.constants import CENTRES, FASTEST, LIGHT
from galmass.spectra.pixels import Pixels

type Array = np.ndarray
_TEMPLATE_REACH, _TEMPLATE_SCALE, _TEMPLATE_CORE = 1300.0, 400.0, 110.0  # km/s
_GRID = np.arange(-2820.0, 2821.0, 60.0)
REACH = _GRID[-1] / LIGHT * CENTRES.max() + 3
"""Angstroms on each side of a line that the search needs."""
_TRIALS = np.arange(-FASTEST, FASTEST + 1, 30.0)
_GAP_ERROR = 0.05  # of the flux, for a pixel that is bridged
_LEAST_SIGNIFICANCE, _LEAST_DEPTH = 5.0, 0.12
_BLENDING = 3.0
"""In km/s, over the square of the lines' depth: how far metal lines move each of them."""


def measure(pixels: Pixels) -> Array:
    """The velocity and its error in km/s, NaN if no lines are found; and the lines' depth."""
    depth, variance, usable = _resampled(pixels)
    strengths = depth @ _templates()[0].T  # (spectrum, line, trial): the depth that fits best
    weight = usable / variance.mean(axis=2)
    best = (weight[:, None] @ strengths)[:, 0].argmax(axis=1)

    at_best = _templates()[:, best].swapaxes(0, 1)  # (spectrum, derivative, pixel)
    strength, rise, curvature = np.moveaxis(depth @ at_best.swapaxes(1, 2), 2, 0).astype(float)
    noise, rise_noise = np.moveaxis(variance @ np.square(at_best[:, :2]).swapaxes(1, 2), 2, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        total = weight.sum(axis=1)
        mean_depth = np.vecdot(weight, strength) / total
        significance = mean_depth * total / np.sqrt(np.vecdot(weight**2, noise))
        # One line's own curvature is noisy, so they share the ratio of curvature to depth.
        sharpness = -np.vecdot(weight, curvature) / total
        offsets = rise / sharpness[:, None]
        blending = (_BLENDING / mean_depth[:, None] ** 2) ** 2
        precision = usable / (rise_noise / sharpness[:, None] ** 2 + blending)
        offset = np.vecdot(precision, offsets) / precision.sum(axis=1)
        scatter = np.vecdot(precision, (offsets - offset[:, None]) ** 2)
        error = np.sqrt(
            np.maximum(scatter / np.maximum(usable.sum(1) - 1, 1), 1) / precision.sum(1)
        )
        is_seen = strength > 0.4 * mean_depth[:, None] - 3 * np.sqrt(noise)
    found = (significance > _LEAST_SIGNIFICANCE) & (mean_depth > _LEAST_DEPTH) & (sharpness > 0)
    found &= (is_seen | ~usable).all(axis=1) & (np.abs(_TRIALS[best]) < FASTEST)
    return np.where(found, [_TRIALS[best] + offset, error, mean_depth], np.nan)


def _resampled(pixels: Pixels) -> tuple[Array, Array, Array]:
    """The flux below its mean and its variance as (spectrum, line, velocity); the usable lines."""
    lines = pixels.around(CENTRES, REACH)
    count = len(pixels.flux)
    # Rows are laid end to end, so that one call interpolates them all.
    origins = 1e3 * np.arange(3 * count)[:, None]
    x = (lines.wavelength.clip(-400, 400) + origins)[lines.good]
    if len(x) < 2:
        ones = np.ones((count, 3, len(_GRID)), np.float32)
        return ones, ones, np.zeros((count, 3), bool)
    wanted = np.tile(CENTRES[:, None] * _GRID / LIGHT, (count, 1)) + origins
    place = np.interp(wanted, x, np.arange(len(x), dtype=float))
    left = np.minimum(place.astype(int), len(x) - 2)
    share, gap = (place - left).astype(np.float32), np.diff(x).astype(np.float32)[left]
    values = lines.flux[lines.good]
    flux = values[left] + share * np.diff(values)[left]

    step = np.maximum(gap.min(axis=1, keepdims=True), 0.1)
    bridged = gap > 1.5 * step
    usable = (bridged.mean(axis=1) < 0.4) & (gap.max(axis=1) < 12) & (place[:, 0] > 0)
    level = flux.mean(axis=1, keepdims=True)
    usable &= (level[:, 0] > 1e-6) & (place[:, -1] < len(x) - 1)
    level[~usable] = 1
    # A pixel that is wider than the grid's step lends its noise to several points.
    spacing = np.diff(wanted[:, :2]).astype(np.float32)
    variance = lines.variance[lines.good][left] * (gap / spacing / level**2)
    variance += (_GAP_ERROR * (gap / step - 1) * bridged) ** 2 + 1e-8
    depth = (1 - flux / level) * usable[:, None]
    shape = count, 3, len(_GRID)
    return depth.reshape(shape), variance.reshape(shape), usable.reshape(count, 3)


@cache
def _templates() -> Array:
    """The template and its two derivatives by velocity, as (derivative, trial, velocity)."""

    def template(shift: float) -> Array:
        v = _GRID - _TRIALS[:, None] - shift
        taper = np.maximum(1 - (v / _TEMPLATE_REACH) ** 2, 0) ** 2
        line = np.exp((_TEMPLATE_CORE - np.hypot(v, _TEMPLATE_CORE)) / _TEMPLATE_SCALE)
        shape = taper * (line - np.average(line, axis=1, weights=taper, keepdims=True))
        return shape / np.vecdot(shape, line)[:, None]

    before, at, after = template(-1), template(0), template(1)
    return np.array([at, (after - before) / 2, after - 2 * at + before], np.float32)
