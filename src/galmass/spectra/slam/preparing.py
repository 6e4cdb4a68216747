"""Spectra made ready for a label model, with what about them the fit must allow for."""

from typing import NamedTuple

import numpy as np

from galmass.spectra import doppler
from galmass.spectra.batch import Spectra
from galmass.spectra.constants import LIGHT, SIGMAS_PER_FWHM
from galmass.spectra.pixels import Pixels, locate
from galmass.spectra.slam.resampling import Observed, on_grid

type Array = np.ndarray
_MOST_SHIFT, _SIGMAS = 50.0, 3  # km/s and errors; a smaller shift is left to the fit
_NORMALISED = 0.8, 1.12  # the median flux of each quarter of such a spectrum
_SAMPLES = 256


class Quirks(NamedTuple):
    """For each spectrum.

    Attributes:
        is_normalised: Whether someone has divided it by a continuum, which may have eaten into
            the wings of its lines.
        blur: The variance, in the model's square pixels, by which it is blunter than the model.
    """

    is_normalised: Array
    blur: Array


def by_lines(pixels: Pixels, redshift: Array) -> Array:
    """The redshift, corrected if the Balmer lines of the ``pixels`` at rest are still far off."""
    velocity, error, _ = doppler.measure(pixels)
    is_off = np.abs(velocity) > np.maximum(_MOST_SHIFT, _SIGMAS * error)
    return (1 + redshift) * (1 + np.where(is_off, velocity, 0) / LIGHT) - 1


def prepared(
    spectra: Spectra, redshift: Array, grid: Array, resolution: float, clean: bool = True
) -> tuple[Observed, Quirks]:
    seen = on_grid(spectra, redshift, grid, resolution, clean)
    middle = len(grid) // 2
    pixel = (grid[middle + 1] - grid[middle]) / grid[middle]
    own = spectra.records["resolution"].mean(axis=1)
    blur = np.fmax(own**-2 - resolution**-2.0, 0) / (SIGMAS_PER_FWHM * pixel) ** 2
    return seen, Quirks(_is_normalised(spectra, grid), blur)


def _is_normalised(spectra: Spectra, grid: Array) -> Array:
    places = locate(spectra.wavelength, np.linspace(grid[0], grid[-1], _SAMPLES)[None])
    is_held = (places > 0) & (places < spectra.flux.shape[1])
    flux = np.take_along_axis(spectra.flux, places * is_held, axis=1)
    is_held = (is_held & np.isfinite(flux) & (flux != 0)).reshape(len(flux), 4, _SAMPLES // 4)
    ranked = np.sort(np.where(is_held, flux.reshape(is_held.shape), np.inf))
    medians = np.take_along_axis(ranked, is_held.sum(axis=2, keepdims=True) // 2, 2)[..., 0]
    is_level = (medians > _NORMALISED[0]) & (medians < _NORMALISED[1])
    return is_level.any(axis=1) & (is_level | np.isinf(medians)).all(axis=1)
