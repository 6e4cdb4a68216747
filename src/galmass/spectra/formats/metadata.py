"""Combines the pixels of a non-survey spectrum with what its header states."""

from collections.abc import Iterator, Sequence
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from galmass.errors import SpectrumError
from galmass.spectra.arrays import one_spectrum
from galmass.spectra.batch import Info, Spectrum, join_notes
from galmass.spectra.constants import CENTRES, LIGHT
from galmass.spectra.formats.headers import Header, MergedHeader
from galmass.spectra.formats.positions import read_position
from galmass.spectra.formats.velocity_frames import apply_velocity_frame, read_velocity_frame

type Array = np.ndarray

_NAME_KEYWORDS = ("OBJECT", "OBJNAME", "TARGET", "TARGNAME", "NAME")
_MIN_RESOLUTION = 50.0


class RawSpectrum(NamedTuple):
    """One spectrum as a file stores it.

    Attributes:
        wavelength: In Angstroms, in the file's medium and velocity frame.
        mask: True or non-zero for a bad pixel.
        header: Every keyword that applies to it.
        target: The keywords that it shares with no other spectrum of the file.
    """

    wavelength: Array
    flux: Array
    error: Array | None
    mask: Array | None
    header: Header
    target: Header = MergedHeader()
    note: str = ""


def build_spectra(raws: Sequence[RawSpectrum], info: Info, air: bool | None) -> Iterator[Spectrum]:
    """Yield a spectrum for each of a file's ``raws``; of several, a bad one gives a failure."""
    # Spectra of different wavelength ranges are arms or orders of one star.
    is_one_star = sum(_covers_hgamma(raw.wavelength) for raw in raws) <= 1
    for row, raw in enumerate(raws):
        row_info = info._replace(row=row)
        try:
            yield _build_spectrum(raw, raw.header if is_one_star else raw.target, row_info, air)
        except SpectrumError as error:
            if len(raws) == 1:
                raise
            yield Spectrum(row_info.with_failure(str(error)))


def is_in_air(header: Header, air: bool | None) -> bool | None:
    """Return what the header states, or else the user's ``air``.

    The standard has CTYPE1 = WAVE for vacuum, but many write it for air, so the user overrules it.
    """
    if isinstance(vacuum := header.get("VACUUM"), bool | int):
        return not vacuum
    for keyword in ("AIRORVAC", "AIR_VAC", "MEDIUM"):
        if (medium := header.get_text(keyword).lower()[:3]) in ("air", "vac"):
            return medium == "air"
    if header.get_text("PYP_SPEC"):
        return False
    if _get_library(header) or header.get_text("XSL_ID"):
        return True
    axis_type = header.get_text("CTYPE1").upper().partition("-")[0]
    return {"AWAV": True, "WAVE": bool(air), "FREQ": False}.get(axis_type, air)


def _build_spectrum(raw: RawSpectrum, target: Header, info: Info, air: bool | None) -> Spectrum:
    header = raw.header
    # Tables are padded with wavelengths that are zero or null.
    if not (pixels := raw.wavelength > 0).any():
        raise SpectrumError("it has no positive wavelength")
    wavelength, flux, error, mask = (None if part is None else part[pixels] for part in raw[:4])
    assert wavelength is not None and flux is not None
    flux = np.where(flux == 0, nan, flux)  # zeros fill the gaps
    name = next(filter(None, map(target.get_text, _NAME_KEYWORDS)), "")
    spectrum = one_spectrum(
        info._replace(name=name), wavelength, flux, error, mask, is_in_air(header, air)
    )
    info = spectrum.info._replace(note=join_notes(raw.note, spectrum.info.note))

    if library := _get_library(header):
        # STELIB's RADVEL has been applied, and its positions are in mixed units and equinoxes.
        fwhm = header.get_number("FWHM", 2.5) if library == "MILES" else 3.0
        info = info._replace(survey=library, at_rest=True, resolution=tuple(CENTRES / fwhm))
        return spectrum._replace(info=info)

    pointing = read_position(header, header)
    position = pointing if target is header else read_position(target, header)
    position_note = position.note
    if isnan(position.ra) and not isnan(pointing.ra):
        position_note = "the header's position is not used: the file holds several stars"
    velocity, velocity_error = _read_velocity(target)
    resolution = header.get_number("SPEC_RES")
    info = info._replace(
        ra=position.ra,
        dec=position.dec,
        velocity=velocity,
        velocity_error=velocity_error,
        resolution=(resolution if resolution >= _MIN_RESOLUTION else nan,) * 3,
        note=join_notes(info.note, position_note),
    )
    frame = read_velocity_frame(header, pointing.ra, pointing.dec)
    return apply_velocity_frame(spectrum._replace(info=info), frame)


def _covers_hgamma(wavelength: Array) -> bool:
    return bool((wavelength > CENTRES[1]).any() and (wavelength[wavelength > 0] < CENTRES[1]).any())


def _get_library(header: Header) -> str:
    """Return "MILES", "STELIB" or "". Both are in air and at rest, but do not state it."""
    if header.get_text("TPLLIB") == "MILES":
        return "MILES"
    return "STELIB" if header.get_text("STARIDEN") and header.get_text("ISEXTINC") else ""


def _read_velocity(header: Header) -> tuple[float, float]:
    """Return the star's velocity and its error in km/s, or NaN."""
    velocity = error = nan
    if keyword := header.find_number("RV", "VRAD", "RADVEL"):
        velocity = header.get_velocity(keyword)
        if error_keyword := header.find_number("RV_ERR", "E_RV", "VRAD_ERR"):
            error = header.get_velocity(error_keyword)
    elif keyword := header.find_number("Z", "REDSHIFT", "ZSOURCE"):
        velocity = LIGHT * header.get_number(keyword)
        error = LIGHT * header.get_number("Z_ERR")
    # Instruments write 0 or -9999 where no velocity was entered.
    return velocity if velocity != 0 and velocity > -999 else nan, error if error >= 0 else nan
