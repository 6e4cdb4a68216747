"""Selects the HDUs that hold the science spectra of a FITS file that is not a survey's."""

import re
from collections.abc import Sequence

from astropy.io import fits

from galmass.errors import SpectrumError
from galmass.spectra.batch import check_spectrum_count, join_notes
from galmass.spectra.formats import images, pixel_arrays, tables
from galmass.spectra.formats.astropy_fits import AstropyHDU
from galmass.spectra.formats.metadata import RawSpectrum

_SCIENCE_NAME = re.compile(r"SCI(ENCE)?|FLUX|SPEC(TRUM|1D)?|DATA|COADD|OBJ(ECT)?|TARGET")
_SUBTRACTED_NAME = re.compile(r"SKY.?SUB")
_MODEL_NAME = re.compile(r"MODEL|TEMPLATE")
_CALIBRATION_NAME = re.compile(
    r"(?<!NO)SKY(?!SUB)|BACKG|^BACK$|BKG|^BG|^ARC|LAMP|THAR|^FLAT|BLAZE|RESPONSE|^SENS|TELLURIC$"
    r"|^CONT(INUUM)?$|^LSF|^RESOLUTION"
)


def read_generic_fits(hdus: Sequence[AstropyHDU], hdu_list: fits.HDUList) -> list[RawSpectrum]:
    """Read the layouts that FITS and IRAF define, or else an instrument's, through specutils."""
    columns = {
        hdu: tables.find_pixel_columns(tables.list_fits_columns(hdu))
        for hdu in hdus
        if hdu.is_table
    }
    spectrum_hdus = [hdu for hdu in hdus if columns.get(hdu) or images.is_spectrum_image(hdu, hdus)]
    candidates = [hdu for hdu in spectrum_hdus if not _is_auxiliary(hdu)]
    if not candidates:
        from galmass.spectra.formats.specutils_loaders import read_instrument_file

        if raws := read_instrument_file(hdu_list):
            return raws
        detail = ", ".join(hdu.name for hdu in spectrum_hdus[:5])
        raise SpectrumError(
            "it is a FITS file, but holds no spectrum in a layout that is known"
            + (f" (it has only {detail})" if detail else "")
        )

    # Each condition narrows the candidates, unless none meets it.
    calibrated = [hdu for hdu in candidates if hdu.is_table or images.has_wavelengths(hdu, hdus)]
    candidates = calibrated or candidates
    candidates = [hdu for hdu in candidates if not _MODEL_NAME.search(hdu.name)] or candidates
    candidates = [hdu for hdu in candidates if _SUBTRACTED_NAME.search(hdu.name)] or candidates
    selected = _select_science_hdus(candidates)
    skipped = [hdu.name or str(hdus.index(hdu)) for hdu in candidates if hdu not in selected]
    note = f"HDUs that were not read: {', '.join(skipped[:10])}" if skipped else ""
    raws = []
    for hdu in selected:
        if pixel_columns := columns.get(hdu):
            raws += tables.read_fits_table(hdu, pixel_columns, hdus[0])
        else:
            raws += images.read_image(hdu, hdus, hdu_list)
        check_spectrum_count(len(raws))
    return [raw._replace(note=join_notes(raw.note, note)) for raw in raws]


def _is_auxiliary(hdu: AstropyHDU) -> bool:
    """Whether the header says that the HDU holds sky, calibrations, errors or the like."""
    name = pixel_arrays.normalize_name(hdu.name)
    if _CALIBRATION_NAME.search(name) or hdu.get_text("HDUCLAS2") in ("ERROR", "QUALITY"):
        return True
    if hdu.get_text("OBJECT").upper() == "SKY":
        return True
    return not hdu.is_table and bool(
        pixel_arrays.is_error_or_mask(name) or pixel_arrays.WAVELENGTH_NAME.fullmatch(name)
    )


def _select_science_hdus(candidates: list[AstropyHDU]) -> list[AstropyHDU]:
    """Select those with the first science name; else all the tables, or else the first image.

    The columns of a table say that it holds a flux, but a second image may hold anything.
    """
    for hdu in candidates:
        if _SCIENCE_NAME.fullmatch(pixel_arrays.normalize_name(hdu.name)):
            return [other for other in candidates if other.name == hdu.name]
    if candidates[0].is_table:
        return [hdu for hdu in candidates if hdu.is_table]
    return candidates[:1]
