"""One batch of spectra to columns of results. Nothing here needs pandas, so workers start fast."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import numpy as np

from galmass.spectra import balmer, bands, doppler, floors, indices, labelling, rules, velocities
from galmass.spectra.batch import SOURCE_COLUMNS, Columns, Spectra, remark, spread
from galmass.spectra.cleaning import cleaned
from galmass.spectra.constants import CENTRES, FASTEST, LIGHT
from galmass.spectra.pixels import Pixels, median_of
from galmass.spectra.settings import Settings

type Array = np.ndarray

_A_STAR_BANDS = bands.chosen(["Hgamma", "G4300"])
_GALACTIC_POLE = np.radians([192.85948, 27.12825])  # ICRS
_LEAST_SNR = 4.0
_NO_STAR = "its redshift is not a star's"
_BLURRED = 1400.0  # a resolution at which fm is 0.02 too high


def _for_every_row(step: Callable[..., Columns]) -> Callable[..., Columns]:
    """Run a step on the spectra that were read, and put its columns among those of every table."""

    @wraps(step)
    def whole(spectra: Spectra, settings: Settings, *options: Any) -> Columns:
        records = spectra.records
        was_read = records["reason"] == ""
        kept = spectra if was_read.all() else spectra[was_read]
        found = step(kept, settings.for_rows(was_read), *options)
        found = spread(found, was_read)
        found["reason"][~was_read] = records["reason"][~was_read]
        remark(found["note"], was_read & np.isnan(records["ra"] + records["dec"]), "no position")
        return {name: records[field].copy() for name, field in SOURCE_COLUMNS.items()} | found

    return whole


@_for_every_row
def classify(spectra: Spectra, settings: Settings) -> Columns:
    """The paper's sections II and III."""
    records = spectra.records
    reason, note = np.full(len(spectra), "", object), records["note"].copy()
    pixels, moving, redshift = at_rest(spectra, settings, note)
    own_snr = _signal_to_noise(pixels)
    snr = np.where(np.isnan(records["snr"]), own_snr, records["snr"])
    _refuse(spectra, settings, snr, redshift, reason)

    taken = reason == ""
    too_noisy = taken & (own_snr < _LEAST_SNR) & pixels.good.any(axis=1)
    remark(reason, too_noisy, f"too noisy to classify: S/N is under {_LEAST_SNR:g}")
    widths = _on_rows(taken, pixels, reason, lambda p, r: indices.measure(p, _A_STAR_BANDS, r))
    is_judged = reason == ""
    is_a = is_judged & rules.is_a_star(widths["EW_Hgamma"], widths["EW_G4300"])
    remark(reason, is_judged & ~is_a, "not an A star")

    lines = _on_rows(is_a, pixels, reason, _profiles)
    classes = rules.classes(lines)
    classes["Type"][is_judged & ~is_a] = rules.OTHER
    resolution = records["resolution"][:, 1]
    remark(note, is_a & np.isnan(resolution), "resolution unknown: the FWHM was taken as 3 pixels")
    remark(note, is_a & (resolution < _BLURRED), "much below R = 1800: the cuts lose BHB stars")
    measures = widths | {"A_star": is_a} | lines
    floors.widen(measures, records["survey"])
    columns = {"SNRg": snr} | moving | measures | classes | {"reason": reason, "note": note}
    if settings.model is None:
        return columns
    return labelling.added(columns, is_a, spectra, pixels, redshift, settings)


@_for_every_row
def label(spectra: Spectra, settings: Settings) -> Columns:
    """The paper's section IV, for any star that the model fits."""
    records = spectra.records
    reason, note = np.full(len(spectra), "", object), records["note"].copy()
    pixels, moving, redshift = at_rest(spectra, settings, note)
    remark(reason, np.abs(redshift) * LIGHT > FASTEST, _NO_STAR)
    snr = np.where(pixels.good.any(axis=1), _signal_to_noise(pixels), np.nan)
    remark(reason, snr < _LEAST_SNR, f"too noisy to label: S/N is under {_LEAST_SNR:g}")
    columns = {"SNRg": np.where(np.isnan(records["snr"]), snr, records["snr"])} | moving
    columns |= {"reason": reason, "note": note}
    return labelling.added(columns, reason == "", spectra, pixels, redshift, settings)


@_for_every_row
def balmer_profiles(spectra: Spectra, settings: Settings) -> Columns:
    reason, note = np.full(len(spectra), "", object), spectra.records["note"].copy()
    pixels, moving, redshift = at_rest(spectra, settings, note)
    _refuse(spectra, settings, np.zeros(len(spectra)), redshift, reason)
    lines = _on_rows(reason == "", pixels, reason, _profiles)
    floors.widen(lines, spectra.records["survey"])
    return moving | lines | {"reason": reason, "note": note}


@_for_every_row
def line_indices(spectra: Spectra, settings: Settings, chosen: dict[str, Array]) -> Columns:
    """Takes any redshift, and seeks the Balmer lines only where the rest frame needs them."""
    records = spectra.records
    reason, note = np.full(len(spectra), "", object), records["note"].copy()
    stated = velocities.given(records, settings.catalog, note)
    measured = np.full((3, len(spectra)), np.nan)
    if (lacking := velocities.needs_lines(records, stated[0])).any():
        reach = np.full(lacking.sum(), doppler.REACH)
        cores = cleaned(spectra[lacking], CENTRES.min() - reach, CENTRES.max() + reach)
        measured[:, lacking] = doppler.measure(cores)
    moving, redshift = velocities.settle(records, stated, measured, note)
    limits = np.array(list(chosen.values()))
    low, high = limits.min() * (1 + redshift), limits.max() * (1 + redshift)
    widths = indices.measure(
        cleaned(spectra, low, high, settings.clean).shifted(redshift), chosen, reason
    )
    floors.widen(widths, records["survey"])
    return moving | widths | {"reason": reason, "note": note}


def at_rest(spectra: Spectra, settings: Settings, note: Array) -> tuple[Pixels, Columns, Array]:
    """The clean pixels of 4000 to 5000 A in the rest frame, the velocity, and the redshift."""
    reach = np.full(len(spectra), FASTEST / LIGHT)
    low, high = balmer.RANGE[0] * (1 - reach), balmer.RANGE[1] * (1 + reach)
    pixels = cleaned(spectra, low, high, settings.clean)
    stated = velocities.given(spectra.records, settings.catalog, note)
    moving, redshift = velocities.settle(spectra.records, stated, doppler.measure(pixels), note)
    return pixels.shifted(redshift), moving, redshift


def joined(batches: Iterable[Columns]) -> Columns:
    """One batch's columns after another's."""
    parts = list(batches)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _profiles(pixels: Pixels, reason: Array) -> Columns:
    return balmer.measure(pixels).columns(reason)


def _signal_to_noise(pixels: Pixels) -> Array:
    """The median over the good pixels, or 0."""
    ratios = pixels.flux / np.sqrt(np.maximum(pixels.variance, 1e-20))
    return median_of(ratios, pixels.good)[:, 0].astype(float)


def _refuse(
    spectra: Spectra, settings: Settings, snr: Array, redshift: Array, reason: Array
) -> None:
    """Give reasons to the spectra that are not to be measured."""
    ra, dec = np.radians([spectra.records["ra"], spectra.records["dec"]])
    pole_ra, pole_dec = _GALACTIC_POLE
    height = np.sin(dec) * np.sin(pole_dec) + np.cos(dec) * np.cos(pole_dec) * np.cos(ra - pole_ra)
    latitude, least = np.degrees(np.arcsin(np.abs(height).clip(max=1))), settings.min_latitude
    first, last = spectra.wavelength[:, [0, -1]].T
    misses = (first > CENTRES.max()) | (last < CENTRES.min())
    spans = [
        f"it covers only {a:.6g} to {b:.6g} A"
        for a, b in zip(first[misses], last[misses], strict=True)
    ]
    remark(reason, misses, np.array(spans, object))
    remark(reason, ~misses & (snr < settings.min_snr), f"S/N is under {settings.min_snr:g}")
    remark(reason, latitude < least, f"within {least:g} degrees of the Galactic plane")
    remark(reason, np.isnan(latitude) & (least > 0), "no position for the latitude cut")
    remark(reason, np.abs(redshift) * LIGHT > FASTEST, _NO_STAR)


def _on_rows(
    rows: Array, pixels: Pixels, reason: Array, measure: Callable[[Pixels, Array], Columns]
) -> Columns:
    """Measure some rows only; the others get NaN."""
    own = reason[rows]
    columns = measure(pixels if rows.all() else pixels.rows(rows), own)
    reason[rows] = own
    return spread(columns, rows)
