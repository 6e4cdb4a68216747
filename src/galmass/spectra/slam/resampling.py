"""Spectra on a model's pixels."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from galmass.errors import OptionError
from galmass.option_syntax import format_option
from galmass.spectra.arrays import plain
from galmass.spectra.batch import Spectra
from galmass.spectra.cleaning import Target, cleaned
from galmass.spectra.constants import RESOLUTION
from galmass.spectra.pixels import Pixels

type Array = np.ndarray
RANGE = 3900.0, 5800.0
"""The paper's, which ends where LAMOST's two arms meet."""
MAX_PIXELS = 20_000
_STEP = np.log(10) * 1e-4 * RESOLUTION  # LAMOST's pixel, in units of the FWHM
_WIDEST_BIN = 1.25  # of the model's pixel. Much finer ones would be skipped by the interpolation.
_THROWBACK = 0.25  # of the fourth difference, which stands in for all the higher ones
_WIDEST_GAP = 2.5  # times the gap before or after it


class Observed(NamedTuple):
    """Single-precision arrays of (star, pixel), both zero in a pixel that carries no weight."""

    flux: Array
    ivar: Array

    def rows(self, rows: Array | slice) -> Observed:
        return Observed(self.flux[rows], self.ivar[rows])


def check_resolution(resolution: Any) -> None:
    if not (isinstance(resolution, Real) and 50 <= float(resolution) <= 1e6):
        raise OptionError(f"resolution must be a number from 50 to 1,000,000, not {resolution!r}.")


def pixel_grid(limits: Any, resolution: Any) -> Array:
    """Even in the logarithm, so that a velocity or a rotation moves all pixels alike."""
    check_resolution(resolution)
    name = format_option("wavelength_range")
    limits, step = plain(limits, "AA", name), _STEP / float(resolution)
    if limits.shape != (2,) or not 0 < limits[0] < limits[1] < np.inf:
        raise OptionError(f"{name} must be two rising wavelengths, in Angstroms.")
    if not 8 <= (count := np.log(limits[1] / limits[0]) / step) <= MAX_PIXELS:
        raise OptionError(
            f"That {name} and resolution give {count:,.0f} pixels, but a model has 8 to "
            f"{MAX_PIXELS:,}."
        )
    return limits[0] * np.exp(step * np.arange(count))


def on_grid(
    spectra: Spectra, redshift: Array, grid: Array, resolution: float, clean: bool = True
) -> Observed:
    """Clean, degrade, shift to rest and resample."""
    if np.isnan(grid).any():
        raise OptionError("This model was trained without wavelengths, so it takes only arrays.")
    at = np.array([len(grid) - 1, len(grid) // 2, 0])
    target = Target(resolution, grid[at], _WIDEST_BIN * np.gradient(grid)[at])
    pixels = cleaned(spectra, grid[0] * (1 + redshift), grid[-1] * (1 + redshift), clean, target)
    return _resampled(pixels, 1 + redshift, grid)


def _resampled(pixels: Pixels, stretch: Array, grid: Array) -> Observed:
    """By Everett's formula over six pixels, or fewer by a gap. Each Angstrom keeps its weight."""
    count, width = pixels.flux.shape
    place, index = np.empty((count, len(grid))), np.arange(width, dtype=float)
    for row, wavelength, factor in zip(place, pixels.wavelength, stretch, strict=True):
        row[:] = np.interp(grid * factor, wavelength, index, 0, 0)
    left = place.astype(int)
    x = (place - left).astype(np.float32)
    inside = (left > 0) & (left < width - 2)
    left = left * inside + width * np.arange(count)[:, None]

    # Each of these starts at a pixel and runs to the next.
    flux, variance, good = (part.ravel() for part in pixels[1:])
    gaps = np.diff(pixels.wavelength.ravel(), append=0).astype(np.float32)
    rise = np.diff(flux, append=flux[-1:])
    whole = good & np.roll(good, -1) & (gaps > 0)
    whole &= gaps < _WIDEST_GAP * np.minimum(np.roll(gaps, 1), np.roll(gaps, -1))
    has_bend = whole & np.roll(whole, 1)
    bend = (rise - np.roll(rise, 1)) * has_bend
    fourth = np.roll(bend, 1) - 2 * bend + np.roll(bend, -1)
    bend -= _THROWBACK * fourth * (np.roll(has_bend, 1) & np.roll(has_bend, -1))
    density = whole / np.maximum((variance + np.roll(variance, -1)) * gaps, 1e-12)

    curve = (2 - x) * bend[left] + (1 + x) * np.roll(bend, -1)[left]
    values = flux[left] + x * (rise[left] - (1 - x) / 6 * curve)
    ivar = density[left] * inside * (2 * np.gradient(grid)).astype(np.float32)
    return Observed(values * (ivar > 0), ivar)
