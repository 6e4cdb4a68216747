"""A stretch of many spectra, as the measurements take it."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from galmass.spectra.batch import Spectra

type Array = np.ndarray
_WILDEST_ERROR = 10  # times the median; the fits weigh all pixels alike, so these must go


class Pixels(NamedTuple):
    """Arrays of (spectrum, pixel). Flux and variance are zero where a pixel is not good.

    Attributes:
        wavelength: In double precision; it never falls along a row.
        flux: In single precision, scaled so that its squares can be held.
        variance: Of that flux, as if each pixel's noise were its own.
        good: Whether the pixel counts.
    """

    wavelength: Array
    flux: Array
    variance: Array
    good: Array

    def rows(self, rows: Array) -> Pixels:
        return Pixels(*(part[rows] for part in self))

    def keeping(self, good: Array) -> Pixels:
        """Without the pixels where ``good`` is false."""
        good = self.good & good
        return Pixels(self.wavelength, self.flux * good, self.variance * good, good)

    def shifted(self, redshift: Array) -> Pixels:
        """In the frame of sources with these redshifts."""
        return self._replace(wavelength=self.wavelength / (1 + redshift[:, None]))

    def between(self, low: float, high: float) -> Pixels:
        """The pixels whose centres lie strictly between two wavelengths."""
        start, stop = locate(self.wavelength, np.array([[low, high]])).T
        parts, inside = gather(self, start[:, None], stop[:, None])
        return Pixels(*parts).keeping(inside & (parts[0] > low))

    def around(self, centres: Array, reach: float) -> Pixels:
        """A row for each centre of each spectrum, with wavelengths counted from that centre."""
        edges = locate(self.wavelength, np.append(centres - reach, centres + reach)[None])
        (wavelength, *rest), inside = gather(self, *np.split(edges, 2, axis=1))
        wavelength -= np.tile(centres, len(edges))[:, None]
        return Pixels(wavelength, *rest).keeping(inside)


def window(spectra: Spectra, low: Array, high: Array, clean: bool) -> Pixels:
    """The pixels between observed wavelengths, which are given for each spectrum.

    With ``clean``, those that are masked, zero or without a finite error are not good.
    Without it, all that hold a number are.
    """
    start, stop = np.split(locate(spectra.wavelength, np.stack([low, high], axis=1)), 2, axis=1)
    parts = spectra.wavelength, spectra.flux, spectra.error, spectra.mask
    (wavelength, flux, error, mask), good = gather(parts, start, stop)
    with np.errstate(invalid="ignore", over="ignore"):
        good &= np.isfinite(flux)
        if clean:
            good &= ~mask & (flux != 0) & (error > 0) & (error < np.inf)
        flux, error = np.where(good, flux, 0), np.where(good, error, 0)
        scale = np.ldexp(flux.dtype.type(1), -np.frexp(_typical(flux))[1])  # changes no digit
        flux = (flux * scale).clip(-1e9, 1e9).astype(np.float32, copy=False)
        error = np.fmin(error * scale, 1e9).astype(np.float32, copy=False)
    pixels = Pixels(wavelength, flux, error * error, good)
    return pixels.keeping(error <= _WILDEST_ERROR * _typical(error)) if clean else pixels


def _typical(values: Array) -> Array:
    """The median size of each row's non-zero values, from a part of them, as (row, 1)."""
    sample = np.abs(values[:, ::7])
    return median_of(sample, sample != 0)


def median_of(values: Array, counted: Array) -> Array:
    """Of each row's ``counted`` values, as (row, 1). They are taken to be its largest."""
    middle = values.shape[1] - 1 - counted.sum(axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(values), middle, 1)


def locate(wavelength: Array, targets: Array) -> Array:
    """How many wavelengths of each row lie below each of that row's (row, target) values."""
    rows, size = np.arange(len(wavelength))[:, None], wavelength.shape[1]
    found = np.zeros((len(wavelength), targets.shape[1]), int)
    while size > 1:
        half = size // 2
        found += half * (wavelength[rows, found + (half - 1)] < targets)
        size -= half
    return found + (wavelength[rows, found] < targets)


def gather(parts: tuple[Array, ...], start: Array, stop: Array) -> tuple[list[Array], Array]:
    """Copy (spectrum, stretch) ranges of pixels into rows of one length.

    The mask that comes with them is false beyond each stop.
    """
    width = (stop - start).max(initial=8)
    if (short := start.max(initial=0) + width - parts[0].shape[1]) > 0:
        parts = tuple(np.pad(part, [(0, 0), (0, short)], "edge") for part in parts)
    rows, start = np.repeat(np.arange(len(start)), start.shape[1]), start.ravel()
    found = [sliding_window_view(part, width, axis=1)[rows, start] for part in parts]
    inside = np.arange(width) < (stop.ravel() - start)[:, None]
    return found, inside


def covered(pixels: Pixels) -> Array:
    """The Angstroms that each good pixel stands for. None reaches across a gap in the grid."""
    gaps = np.diff(pixels.wavelength).astype(np.float32)
    widths = np.empty_like(pixels.flux)
    np.minimum(gaps[:, 1:], gaps[:, :-1], out=widths[:, 1:-1])
    widths[:, 0], widths[:, -1] = widths[:, 1], widths[:, -2]
    return widths * pixels.good
