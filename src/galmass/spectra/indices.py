"""Equivalent widths against a straight continuum, as laspec defines them."""

import numpy as np

from galmass.spectra.batch import remark
from galmass.spectra.pixels import Pixels, covered

type Array = np.ndarray
_LEAST_COVER = np.array([[0.6], [0.25], [0.25]])  # of the line's band and of each side
_BRIDGING = 0.02  # times a gap's length squared is what it hides in the core of H-gamma


def measure(pixels: Pixels, bands: dict[str, Array], reason: Array) -> dict[str, Array]:
    """Columns of each index and its error. What cannot be measured is added to ``reason``."""
    columns = {}
    for name, limits in bands.items():
        width, error, is_covered = equivalent_width(pixels, limits)
        columns[f"EW_{name}"], columns[f"e_EW_{name}"] = width, error
        remark(reason, ~is_covered, f"EW_{name}: too few good pixels")
        remark(reason, is_covered & np.isnan(width), f"EW_{name}: the continuum is zero")
    return columns


def equivalent_width(pixels: Pixels, limits: Array) -> tuple[Array, Array, Array]:
    """In Angstroms; its error, the continuum's included; and whether the bands are covered.

    One unweighted line is fitted to the pixels of both side bands. Each pixel of the line's band
    counts for half the distance between its good neighbours, so a lost one is bridged.
    """
    pixels = pixels.between(limits.min(), limits.max())
    wavelength, lengths = pixels.wavelength, covered(pixels)
    inside = [(wavelength > low) & (wavelength < high) & pixels.good for low, high in limits]
    cover = np.stack([np.vecdot(lengths, band.astype(np.float32)) for band in inside])
    is_covered = (cover >= _LEAST_COVER * np.diff(limits)).all(axis=0)

    sides = (inside[1] | inside[2]).astype(float)
    x, flux = wavelength - limits[0].mean(), pixels.flux.astype(float)
    used = np.flatnonzero(inside[0].any(axis=0))
    line = np.s_[:, used[0] : used[-1] + 1] if len(used) else np.s_[:, :1]
    with np.errstate(divide="ignore", invalid="ignore"):
        count = sides.sum(axis=1, keepdims=True)
        x -= np.vecdot(x, sides)[:, None] / count
        lever = x * sides
        lever /= np.vecdot(lever, x)[:, None]
        sides /= count
        level, slope = (np.vecdot(flux, weights)[:, None] for weights in (sides, lever))
        continuum = level + slope * x[line]
        steps = _steps(x[line], inside[0][line])
        by_flux = np.where(inside[0][line], steps / continuum, 0)
        width = steps.sum(axis=1) - np.vecdot(by_flux, flux[line])

        by_level = by_flux * flux[line] / continuum
        response = sides * by_level.sum(axis=1, keepdims=True)
        response += lever * np.vecdot(by_level, x[line])[:, None]
        response[line] -= by_flux
        error = np.sqrt(np.vecdot(response * response, pixels.variance.astype(float)))
        gaps = np.maximum(steps - lengths[line], 0)  # half of each, on both of its sides
        error = np.hypot(error, 2 * _BRIDGING * np.vecdot(gaps, gaps))
    is_valid = is_covered & np.isfinite(width)
    return np.where(is_valid, width, np.nan), np.where(is_valid, error, np.nan), is_covered


def _steps(x: Array, good: Array) -> Array:
    """`np.gradient` of each row's good values, and zero for the others."""
    values, counts = x[good], good.sum(axis=1)
    steps, gaps = np.zeros_like(x), np.diff(values, prepend=0, append=0)
    lasts = np.cumsum(counts)[counts > 1] - 1
    firsts = lasts + 1 - counts[counts > 1]
    between = (gaps[1:] + gaps[:-1]) / 2
    between[firsts], between[lasts] = gaps[firsts + 1], gaps[lasts]
    steps[good] = between
    return steps
