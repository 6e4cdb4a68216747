"""Spikes and dips, and degrading to a lower resolution."""

from typing import NamedTuple

import numpy as np

from galmass.spectra.batch import Spectra
from galmass.spectra.constants import CENTRES, RESOLUTION, SIGMAS_PER_FWHM
from galmass.spectra.pixels import Pixels, locate, window

type Array = np.ndarray
MARGIN = 8.0
"""In Angstroms: what cleaning needs to see on each side of the pixels that are wanted."""

_SIGNIFICANCE = 4.0
# For runs of 1, 2 and 3 pixels: the least height, as a share of the flanks' flux, and as a
# multiple of the flanks' own height. A line as narrow as the instrument allows lifts its flanks.
_SPIKES = (0.1, 2), (0.2, 2), (0.2, 2)
_DIPS = (0.1, 2), (0.3, 4), (0.5, 6)
_ASSUMED_FWHM = 3  # pixels
_MOST_ROUNDS = 5000  # of smoothing; 50 do unless the pixels differ greatly in size


class Target(NamedTuple):
    """What sharper spectra are degraded to. By default it is LAMOST, about the Balmer lines.

    Attributes:
        resolution: Wavelength over FWHM.
        knots: Three falling wavelengths at which it is met; the smoothing is linear between them.
        bins: In Angstroms, at the knots. Finer pixels are binned to just under this.
    """

    resolution: float = RESOLUTION
    knots: Array = CENTRES
    bins: Array = np.full(3, 1.1)


_LAMOST = Target()


def cleaned(
    spectra: Spectra, low: Array, high: Array, clean: bool = True, target: Target = _LAMOST
) -> Pixels:
    """The pixels between observed wavelengths, cleaned and degraded unless ``clean`` is false."""
    pixels = window(spectra, low - MARGIN, high + MARGIN, clean)
    if not clean:
        return pixels
    step, fwhm = sampling(spectra, target)
    # In fine pixels a negative flux is only noise, and leaving it out would fill the lines.
    is_fine = (step <= target.bins / 2).all(axis=1, keepdims=True)
    pixels = without_spikes(pixels.keeping(is_fine | (pixels.flux > 0)))
    pixels = degraded(pixels, step, fwhm, target)
    return pixels.keeping(pixels.flux > 0) if is_fine.any() else pixels


def sampling(spectra: Spectra, target: Target) -> tuple[Array, Array]:
    """The size of a pixel and the FWHM, in Angstroms, as (spectrum, knot)."""
    wavelength, last = spectra.wavelength, spectra.wavelength.shape[1] - 1
    at = locate(wavelength, np.minimum(target.knots, wavelength[:, -1:]))
    near = np.clip(at[..., None] - np.arange(3, -1, -1), 0, last)
    step = np.median(np.diff(wavelength[np.arange(len(at))[:, None, None], near]), axis=-1)
    step = np.where(step > 0, step, np.maximum(step.max(axis=1, keepdims=True), 0))
    step = np.where(step > 0, step, target.bins)  # a spectrum that starts beyond the knots
    lines = CENTRES / spectra.records["resolution"]
    outer = np.where(target.knots > CENTRES[1], 0, 2)
    share = (target.knots - CENTRES[1]) / (CENTRES[outer] - CENTRES[1])
    fwhm = np.maximum(share * lines[:, outer] + (1 - share) * lines[:, 1:2], 0)
    return step, np.where(np.isnan(fwhm), _ASSUMED_FWHM * step, fwhm)


def without_spikes(pixels: Pixels) -> Pixels:
    """Drop runs of up to three pixels that stand out more sharply than a line can."""
    rows, width = pixels.flux.shape
    flux, variance = np.full((2, rows, width + 6), np.nan, np.float32)
    np.copyto(flux[:, 2:-4], pixels.flux, where=pixels.good)
    np.copyto(variance[:, 2:-4], pixels.variance, where=pixels.good)
    flux, variance = flux.ravel(), variance.ravel()

    # A run can start only at a jump, or after a pixel that is already gone.
    jump = np.square(flux[1:] - flux[:-1])
    least = np.maximum(_SIGNIFICANCE**2 * variance[:-1], np.square(0.1 * flux[:-1]))
    starts = np.flatnonzero(~(jump <= least) & ~np.isnan(flux[1:])) + 1

    # Spikes go first, or the pixel beside one in a line's core would look like a dip.
    for sign, limits in ((1, _SPIKES), (-1, _DIPS)):
        near = sign * flux[starts + np.arange(-2, 5)[:, None]]
        for size, (share, multiple) in enumerate(limits, start=1):
            noise = _SIGNIFICANCE * np.sqrt(np.fmax(variance[starts - 1], variance[starts + size]))
            outer, left, *run, right, beyond = near[: size + 4]
            flank, lifts = np.fmax(left, right), (left - outer, right - beyond)
            height = np.minimum.reduce(run) - flank
            # The mean of the two cancels a slope; either stands in for the other if that is gone.
            steep = multiple * (np.fmax(*lifts) + np.fmin(*lifts)) / 2
            found = height > np.fmax(np.maximum(noise, share * np.abs(flank)), steep)
            flux[starts[found, None] + np.arange(size)] = np.nan
            if sign > 0:  # resampling spreads a cosmic ray into its flanks
                for offset, lift in zip((-1, size), lifts, strict=True):
                    flux[starts[found & (lift > noise)] + offset] = np.nan
    return pixels.keeping(~np.isnan(flux).reshape(rows, width + 6)[:, 2:-4])


def degraded(pixels: Pixels, step: Array, fwhm: Array, target: Target) -> Pixels:
    """Bin and smooth the rows that are sharper than the target. `sampling` gives the arguments."""
    # Binning all the way before smoothing would alias narrow lines, so it is done in two steps.
    first = (target.bins / 2 // step).min(axis=1, keepdims=True).clip(1).astype(int)
    second = (target.bins // (first * step)).min(axis=1, keepdims=True).clip(1).astype(int)
    binning = ((first * second) ** 2 - 1) / 12 * step**2
    lacking = ((target.knots / target.resolution) ** 2 - fwhm**2) / SIGMAS_PER_FWHM**2 - binning
    lacking = np.maximum(lacking, 0)
    rounds = np.ceil(3 * (lacking / (step * first) ** 2).max(axis=1) - 1e-6)
    rounds = rounds.clip(0, _MOST_ROUNDS).astype(int)
    pixels = _binned(pixels, first[:, 0])
    for count in np.unique(rounds[rounds > 0]):
        rows = np.flatnonzero(rounds == count)
        pixels.flux[rows] = _smoothed(pixels.rows(rows), lacking[rows], target.knots, count)
    return _binned(pixels, second[:, 0])


def _binned(pixels: Pixels, factors: Array) -> Pixels:
    if (factors == 1).all():
        return pixels
    rows, width = pixels.flux.shape
    shape = rows, max(-(-width // factors.min()), 8)
    wavelength = np.repeat(pixels.wavelength[:, -1:], shape[1], axis=1)
    out = Pixels(wavelength, *(np.zeros(shape, kind) for kind in (np.float32, np.float32, bool)))
    for factor in np.unique(factors):
        (chosen,), size = np.nonzero(factors == factor), width // factor
        wavelength, flux, variance, count = (
            part[:, : size * factor].reshape(len(chosen), size, factor).sum(axis=2)
            for part in pixels.rows(chosen)
        )
        good = 2 * count >= factor
        share = good / np.maximum(count, 1)
        binned = wavelength / factor, flux * share, variance * share**2, good
        for part, values in zip(out, binned, strict=True):
            part[chosen, :size] = values
    return out


def _smoothed(pixels: Pixels, variance: Array, knots: Array, rounds: int) -> Array:
    """The flux, after diffusing by a variance in square Angstroms, given at the three knots.

    Each round passes at most a sixth of a pixel to each neighbour, which keeps the kernel close
    to a Gaussian even if it is narrower than a pixel. The variance of the flux is left as it is:
    smoothing does not lessen the noise of a sum over many pixels.
    """
    red, middle, blue = (variance / (2 * rounds)).astype(np.float32).T[..., None]
    offset = (pixels.wavelength[:, 1:-1] - knots[1]).astype(np.float32)
    redward, blueward = ((offset / float(knots[i] - knots[1])).clip(0, 1) for i in (0, 2))
    rate = middle + redward * (red - middle) + blueward * (blue - middle)
    gaps = np.diff(pixels.wavelength).astype(np.float32)
    rate = np.minimum(rate / np.maximum(np.minimum(gaps[:, 1:], gaps[:, :-1]) ** 2, 1e-8), 0.25)
    both = np.stack([pixels.flux, pixels.good], dtype=np.float32)
    for _ in range(rounds):
        both[..., 1:-1] += rate * (both[..., 2:] + both[..., :-2] - 2 * both[..., 1:-1])
    return both[0] / np.maximum(both[1], 1e-6) * pixels.good
