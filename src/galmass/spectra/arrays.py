"""Spectra from arrays: units, order, errors and what is not stated."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from galmass.errors import OptionError, SpectrumError
from galmass.spectra.batch import INFO, MAX_PIXELS, Info, Spectra, Spectrum, check_held
from galmass.spectra.constants import to_vacuum
from galmass.spectra.wording import counted

type Array = np.ndarray
ESTIMATED = "errors estimated from the scatter of the flux"
MEDIA = {True: "air", False: "vacuum", None: ""}

_UNITS = {"velocity": "km/s", "velocity_error": "km/s", "ra": "deg", "dec": "deg", "resolution": ""}
_FEWEST_PIXELS = 8
_MAX_WAVELENGTH = 1e15  # Angstroms; far larger ones overflow in single precision
_NOISE_BLOCK = 256  # pixels that share one estimated error
_LEAST_NOISE = 1e-4  # of the flux, for models that have none


def from_arrays(
    wavelength: Any,
    flux: Any,
    error: Any,
    ivar: Any,
    mask: Any,
    air: bool | None,
    facts: Mapping[str, Any],
) -> Spectra:
    """See `Spectra.from_arrays`. ``facts`` holds fields of `Info`."""
    check_air(air)
    if error is not None and ivar is not None:
        raise OptionError("Give error or ivar, not both.")
    given = wavelength, flux, error, ivar, mask
    if isinstance(flux, list | tuple) and flux and np.ndim(flux[0]) == 1:
        rows = zip(*(_for_each(part, len(flux)) for part in given), strict=True)
        spectra = Spectra.stack([Spectrum(Info(), *_tidy(air, *row)) for row in rows])
        arrays = [spectra.wavelength, spectra.flux, spectra.error, spectra.mask]
    else:
        arrays = [np.atleast_2d(part) for part in _tidy(air, *given)]
    note = ESTIMATED if error is None and ivar is None else ""
    records = np.repeat(np.array([Info(medium=MEDIA[air], note=note)], INFO), len(arrays[1]))
    records["row"] = np.arange(len(records))
    for field, values in facts.items():
        if values is not None:
            _fill(records, field, values)
    return Spectra(*arrays, records)  # type: ignore[call-arg]


def in_medium(spectra: Spectra, air: bool | None) -> Spectra:
    """The spectra, with those that did not say air or vacuum taken to be as ``air`` says."""
    records = spectra.records
    if air and ((records["file"] == "") & (records["medium"] == "vacuum")).any():
        raise OptionError("These arrays were taken to be in vacuum. Give air=True to from_arrays.")
    if air is None or not (unknown := records["medium"] == "").any():
        return spectra
    records = records.copy()
    records["medium"][unknown] = MEDIA[air]
    wavelength = spectra.wavelength
    if air:
        wavelength = np.where(unknown[:, None], to_vacuum(wavelength), wavelength)
    return replace(spectra, wavelength=wavelength, records=records)


def check_air(air: Any) -> None:
    """Text such as "vacuum" would count as true."""
    if air is not None and not isinstance(air, bool | np.bool_):
        raise OptionError(f"air must be True, False or None, not {air!r}.")


def one_spectrum(
    info: Info, wavelength: Array, flux: Array, error: Any, mask: Any, air: bool | None
) -> Spectrum:
    """For a file that is not a survey's, and so needs every check."""
    note = ESTIMATED if error is None else ""
    info = info._replace(medium=MEDIA[air], note=note)
    return Spectrum(info, *_tidy(air, wavelength, flux, error, None, mask))


def error_of(ivar: Array) -> Array:
    """Infinite where the inverse variance is zero, and NaN where it is negative."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 1 / np.sqrt(ivar)


def check_wavelengths(wavelength: Array) -> None:
    """Raise unless they are enough, not too many, and rise."""
    pixels = wavelength.shape[-1]
    if not _FEWEST_PIXELS <= pixels <= MAX_PIXELS:
        raise SpectrumError(
            f"A spectrum must have {_FEWEST_PIXELS} to {MAX_PIXELS:,} pixels, not {pixels:,}."
        )
    rising = (wavelength[..., 1:] > wavelength[..., :-1]).all()
    if not (
        rising and wavelength[..., 0].min() > 0 and wavelength[..., -1].max() < _MAX_WAVELENGTH
    ):
        raise SpectrumError("The wavelengths must be positive and finite, and none may repeat.")


def _for_each(part: Any, count: int) -> list[Any]:
    """The rows of something that is given for each spectrum, or else copies of it."""
    if part is None or not np.iterable(part) or np.ndim(next(iter(part), 0)) == 0:
        return [part] * count
    if len(rows := list(part)) != count:
        raise SpectrumError(
            f"An argument has {counted(len(rows), 'row')}, for {counted(count, 'spectrum')}."
        )
    return rows


def plain(values: Any, unit: Any, what: str) -> Array:
    """Native floats in ``unit``, NaN where masked."""
    try:
        blank = getattr(values, "mask", False)
        blank = False if callable(blank) else blank  # pandas has a method of that name
        values = getattr(values, "unmasked", values)
        if unit is not None and getattr(values, "unit", None):
            from astropy import units

            values = units.Quantity(values).to_value(unit, units.spectral() if unit == "AA" else [])
        found = np.asarray(values)
        found = found.astype(np.float32 if found.dtype.char == "f" else float)
    except (TypeError, ValueError) as error:
        raise SpectrumError(f"The {what} cannot be read as numbers: {error}") from None
    return np.where(blank, np.nan, found) if np.any(blank) else found


def _tidy(
    air: bool | None, wavelength: Any, flux: Any, error: Any, ivar: Any, mask: Any
) -> list[Array]:
    """The four arrays of a `Spectrum`, all in the shape of the flux."""
    unit, shape = getattr(flux, "unit", None), np.shape(flux)
    if len(shape) not in (1, 2) or not shape[0]:
        raise SpectrumError(f"The flux must be (pixel) or (spectrum, pixel), not of shape {shape}.")
    check_held(shape[0] if len(shape) == 2 else 1, shape[-1])
    wavelength, flux = plain(wavelength, "AA", "wavelength"), plain(flux, None, "flux")
    if ivar is not None:
        error = error_of(plain(ivar, unit and unit**-2, "inverse variance"))
    elif error is not None:
        error = plain(error, unit, "error")
    mask = np.asarray(False if mask is None else mask) != 0
    for what, values in {"wavelength": wavelength, "error": error, "mask": mask}.items():
        fitting = [shape, shape[-1:]] + [(), (shape[0], 1)[-len(shape) :]] * (what != "wavelength")
        if np.shape(values) not in fitting:
            raise SpectrumError(f"The {what} has shape {np.shape(values)}, but the flux {shape}.")

    rest = [np.broadcast_to(x, shape) for x in (flux, np.nan if error is None else error, mask)]
    if (wavelength[..., 1:] < wavelength[..., :-1]).any():
        order = np.broadcast_to(np.argsort(wavelength), shape)
        wavelength, rest = np.sort(wavelength), [np.take_along_axis(p, order, -1) for p in rest]
    check_wavelengths(wavelength)
    wavelength = wavelength.astype(float, copy=False)
    if error is None:
        rest[1] = _scatter(rest[0], rest[2])
    return [np.broadcast_to(to_vacuum(wavelength) if air else wavelength, shape), *rest]


def _scatter(flux: Array, mask: Array) -> Array:
    """The noise in each block of pixels, by the median of second differences (Stoehr+2008)."""
    pixels = flux.shape[-1]
    blocks = max(pixels // _NOISE_BLOCK, 1)
    size = (pixels - 4) // blocks
    flux = np.where(np.isfinite(flux) & (flux != 0) & ~mask, flux, np.nan)
    curve = np.abs(2 * flux[..., 2:-2] - flux[..., :-4] - flux[..., 4:])
    curve = np.maximum(curve * 1.4826 / 6**0.5, _LEAST_NOISE * np.abs(flux[..., 2:-2]))
    ranked = np.sort(curve[..., : blocks * size].reshape(*flux.shape[:-1], blocks, size))
    middle = np.count_nonzero(~np.isnan(ranked), axis=-1, keepdims=True) // 2
    noise = np.take_along_axis(ranked, middle, -1)[..., 0]
    return noise[..., np.clip((np.arange(pixels) - 2) // size, 0, blocks - 1)]


def _fill(records: Array, field: str, values: Any) -> None:
    what = field.replace("velocity", "radial_velocity")
    if field == "name":
        values = np.asarray(values).astype(str)
    else:
        values = plain(values, _UNITS[field], what)
        low, high = {"resolution": (50, 1e7), "dec": (-90, 90), "velocity_error": (0, 1e9)}.get(
            field, (-3e5, 3e6)
        )
        if ((values < low) | (values > high)).any():
            raise OptionError(f"{what} must lie between {low:g} and {high:g}.")
    if values.shape not in ((), (1,), (len(records),)):
        raise SpectrumError(
            f"{what} has {values.size} values, for {counted(len(records), 'spectrum')}."
        )
    records[field].T[...] = values
