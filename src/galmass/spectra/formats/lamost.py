"""LAMOST's low-resolution spectra: five rows of an image or, since DR9, one row of a table."""

from math import nan

import numpy as np

from galmass.spectra.arrays import check_wavelengths, error_of
from galmass.spectra.batch import Info, Spectrum, join_notes
from galmass.spectra.constants import LIGHT, RESOLUTION, to_vacuum
from galmass.spectra.formats.hdus import HDU
from galmass.spectra.formats.positions import read_position
from galmass.spectra.formats.velocity_frames import convert_survey_spectrum

type Array = np.ndarray
COLUMNS = {"FLUX", "IVAR", "WAVELENGTH", "ORMASK"}


def is_image(primary: HDU) -> bool:
    """Five rows, and either the telescope's name or wavelengths in the third row."""
    if len(primary.shape) != 2 or primary.shape[0] != 5:
        return False
    if primary.get_text("TELESCOP") == "LAMOST":
        return True
    third = primary.read_image(slice(2, 3))[0]
    return bool(third[0] > 3000 and (third[1:] > third[:-1]).all())


def read_image(primary: HDU, info: Info) -> Spectrum:
    flux, ivar, wavelength, _, or_mask = primary.read_image()
    # In the pilot survey, the third row is the continuum-subtracted flux.
    is_wavelength = 3000 < wavelength[0] < wavelength[1] < wavelength[-1]
    if not is_wavelength and primary.get("COEFF0") is not None:
        start, step = primary.get_number("COEFF0"), primary.get_number("COEFF1")
        wavelength = 10 ** (start + step * np.arange(len(flux)))
    return _build_spectrum(primary, info, wavelength, flux, ivar, or_mask)


def read_table(primary: HDU, table: HDU, info: Info) -> Spectrum:
    names = "WAVELENGTH", "FLUX", "IVAR", "ORMASK"
    return _build_spectrum(primary, info, *(table.read_pixels(name).ravel() for name in names))


def _build_spectrum(
    header: HDU, info: Info, wavelength: Array, flux: Array, ivar: Array, or_mask: Array
) -> Spectrum:
    """The paper's rule rejects a pixel that had any flag in any exposure."""
    wavelength = wavelength.astype(float)
    check_wavelengths(wavelength)
    if header.get("VACUUM") is False:
        wavelength = to_vacuum(wavelength)
    redshift = header.get_number("Z")
    redshift_error = header.get_number("Z_ERR")
    snr = header.get_number("SNRG")
    position = read_position(header, header)
    # Nearly half of the spectra with good data have a bit set, so the mask rejects none.
    fiber_mask = header.get_number("FIB_MASK", header.get_number("FIBERMAS"))
    mask_note = f"LAMOST's fibre mask is {fiber_mask:.0f}" if fiber_mask > 0 else ""
    info = info._replace(
        survey="LAMOST",
        obsid=header.get_text("OBSID"),
        name=header.get_text("DESIG"),
        ra=position.ra,
        dec=position.dec,
        snr=snr if snr >= 0 else nan,  # -9999 stands for unknown
        velocity=LIGHT * redshift if redshift > -1 else nan,
        velocity_error=LIGHT * redshift_error if redshift_error >= 0 else nan,
        resolution=(RESOLUTION,) * 3,
        note=join_notes(position.note, mask_note),
    )
    if (header.get_text("FIB_TYPE") or header.get_text("FIBERTYP")).upper() == "SKY":
        info = info.with_failure("the fibre is on sky")
    spectrum = Spectrum(info, wavelength, flux, error_of(ivar), or_mask != 0)
    return convert_survey_spectrum(spectrum, header, is_corrected=header.get("HELIO") is not False)
