"""The names, units and conventions of wavelength, flux, error and mask arrays.

They apply alike to the columns of a table and to the extensions of a FITS file.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np
from astropy import units

from galmass.errors import SpectrumError
from galmass.spectra.arrays import error_of
from galmass.spectra.formats.headers import Header

type Array = np.ndarray

WAVELENGTH_NAME = re.compile(
    r"(OPT|BOX|OBS|(?P<rest>REST)|(?P<prefix>AIR|VAC))?"
    r"(?P<stem>WAVE(LEN(GTH)?S?)?|WAV|LAM(BDA)?|AWAV|WL|SPECTRALAXIS|LOG(LAM|WAVE)|FREQ(UENCY)?)"
    r"(OBS|(?P<rest_suffix>REST))?(?P<suffix>AIR|VAC(UUM)?)?(?P<unit>A|AA|ANG(STROMS?)?|NM|UM)?"
)
FLUX_NAMES = (
    *("FLUX", "FLAM", "FLAMBDA", "SPEC", "SPECTRUM", "FLUXREDUCED", "FLUXDENSITY"),
    *("OPTFLAM", "OPTCOUNTS", "BOXFLAM", "BOXCOUNTS"),  # PypeIt
    *("COUNTS", "INTENSITY", "NORMFLUX", "FLUXNORM", "FNU"),
)
_SIGMA_NAMES = (
    *("ERR", "ERRS", "ERROR", "ERRORS", "SIGMA", "SIG", "STD", "STDDEV", "NOISE"),
    *("UNC", "UNCERT", "UNCERTAINTY", "E"),
)
_IVAR_NAMES = ("IVAR", "INVVAR", "INVERSEVARIANCE", "INVMSE")
_VARIANCE_NAMES = ("VAR", "VARIANCE", "STAT", "MSE", "VARIANCEUNCERTAINTY")
_ERROR_NAMES = (*_SIGMA_NAMES, *_IVAR_NAMES, *_VARIANCE_NAMES)
_BAD_PIXEL_NAMES = ("MASK", "DQ", "QUAL", "QUALITY", "BPM", "BADPIX", "PIXMASK")
AMBIGUOUS_MASK_NAMES = ("FLAG", "FLAGS", "STATUS")
_GOOD_PIXEL_NAMES = ("GPM", "GOOD", "GOODPIX")
_MAX_MASKED_FRACTION = 0.9
_REST_FRAME = re.compile(r"^\W*rest.?(frame )?wavelength", re.I)
_ONE_IS_GOOD = re.compile(r"\b(1|one|true|T)\W*(=|:|is|means|for)\W*good|good\s*=\s*(1|T)", re.I)


def normalize_name(name: str) -> str:
    """Return a name in upper case, without punctuation or a unit in brackets."""
    return re.sub(r"[\[(].*|[^A-Z0-9]", "", name.upper())


def find_error_name(names: Collection[str], flux_name: str) -> tuple[str, str] | None:
    """Return the name of the error of ``flux_name``, and its kind for `convert_to_sigma`."""
    for stem in (flux_name, "", "FLUX"):
        for kind in _ERROR_NAMES:
            for name in (stem + kind, kind + stem, stem.replace("FLUX", kind)):
                if name and name in names and name != flux_name:
                    return name, kind
    return None


def find_mask_name(names: Collection[str], flux_name: str) -> str | None:
    candidates = (f"{flux_name[:3]}MASK", *_BAD_PIXEL_NAMES, *_GOOD_PIXEL_NAMES)
    return next((name for name in candidates if name in names), None)


def is_error_or_mask(name: str) -> bool:
    return bool(find_error_name([name], "FLUX") or find_mask_name([name], "FLUX"))


def convert_error_unit(values: Array, kind: str, unit: str, flux_unit: str) -> Array:
    """Return errors of this ``kind`` in the flux's unit, if astropy can convert the two units."""
    if not unit or not flux_unit or unit == flux_unit:
        return values
    power = -2 if kind in _IVAR_NAMES else 2 if kind in _VARIANCE_NAMES else 1
    try:
        return values * units.Unit(unit).to(units.Unit(flux_unit) ** power)
    except ValueError:
        return values


def convert_to_sigma(values: Array, kind: str) -> Array | None:
    """Return standard deviations, or None if ``values`` holds only placeholders."""
    if not (np.isfinite(values) & (values > 0)).any():
        return None
    if kind in _IVAR_NAMES:
        return error_of(values)
    if kind == "INVRMSE":
        return 1 / values
    return np.sqrt(np.maximum(values, 0)) if kind in _VARIANCE_NAMES else values


def convert_to_bad_pixels(values: Array, name: str, description: str, header: Header) -> Array:
    """Zero means good, except in PypeIt's files, or where the name or description says so."""
    is_pypeit = header.get_text("PYP_SPEC") or header.get_text("VERSPYP")
    if is_pypeit or name in _GOOD_PIXEL_NAMES or _ONE_IS_GOOD.search(description):
        return ~(values > 0)
    if np.mean(values != 0) > _MAX_MASKED_FRACTION:
        raise SpectrumError("its mask rejects nearly every pixel, since 0 is taken to mean good")
    return values != 0


def convert_to_angstroms(values: Array, unit: str) -> Array:
    """Convert wavelengths, frequencies, wavenumbers or energies. The default is the Angstrom."""
    return parse_spectral_unit(unit).to(units.AA, values.astype(float), units.spectral())


@lru_cache
def parse_spectral_unit(text: str) -> units.UnitBase:
    word = text.strip().lower().removesuffix("s")
    if word in ("", "a", "aa", "å") or word.startswith("ang"):
        return units.AA
    for spelling in (word.replace("metre", "meter"), text):
        unit = units.Unit(spelling, parse_strict="silent")
        if unit.is_equivalent(units.AA, units.spectral()) and (
            spelling == text or unit.is_equivalent(units.AA)
        ):
            return unit
    raise SpectrumError(f'its wavelengths are in "{text}", which is not a spectral unit')


def convert_named_wavelengths(
    values: Array, name: str, unit: str, description: str
) -> tuple[Array, dict[str, Any]]:
    """Return Angstroms, and as keywords the medium and frame that the name or UCD states."""
    match = WAVELENGTH_NAME.fullmatch(name)
    parts = match.groupdict("") if match else dict.fromkeys(WAVELENGTH_NAME.groupindex, "")
    keywords: dict[str, Any] = {}
    if parts["stem"] == "AWAV" or "obs.atmos" in description:
        keywords["VACUUM"] = False
    elif medium := parts["prefix"] or parts["suffix"]:
        keywords["VACUUM"] = medium != "AIR"
    if parts["rest"] or parts["rest_suffix"] or _REST_FRAME.search(description):
        keywords["SPECSYS"] = "SOURCE"
    if parts["stem"].startswith("LOG"):
        return 10 ** values.astype(float), keywords
    return convert_to_angstroms(values, unit or parts["unit"]), keywords
