"""The wavelengths of an image's pixels: FITS WCS through astropy, multispec through specutils."""

import re
from itertools import count, takewhile
from math import isnan
from textwrap import wrap

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from galmass.errors import SpectrumError
from galmass.spectra.batch import MAX_PIXELS
from galmass.spectra.formats.headers import Header
from galmass.spectra.formats.pixel_arrays import convert_to_angstroms, parse_spectral_unit

type Array = np.ndarray

_STANDARD_TYPE = re.compile(r"(WAVE|AWAV|FREQ|ENER|WAVN)(-[A-Z0-9]{3})?")
_NON_SPECTRAL_TYPE = re.compile(r"PIXEL|VRAD|VOPT|VELO|ZOPT|BETA|RA--|DEC-|GL(ON|AT)")
_WCS_PARAMETERS = [f"{prefix}1_{index}" for prefix in ("PV", "PS") for index in range(7)]
_WAT_CARD_LENGTH = 68


def is_multispec(header: Header) -> bool:
    return header.get_text("CTYPE1").upper().startswith("MULTISPE")


def has_dispersion(header: Header) -> bool:
    if is_multispec(header):
        return True
    has_scale = not isnan(header.get_number("CRVAL1")) and header.find_number("CD1_1", "CDELT1")
    return bool(has_scale) and not _NON_SPECTRAL_TYPE.match(header.get_text("CTYPE1").upper())


def compute_wavelengths(header: Header, pixel_count: int, hdu_list: fits.HDUList) -> Array:
    """Evaluate the WCS of the first axis, in Angstroms. ``hdu_list`` holds any -TAB table."""
    axis_type = header.get_text("CTYPE1").upper()
    # Non-standard spellings of the linear and logarithmic algorithms
    axis_type = re.sub(r"-(LIN|WAV)$", "", re.sub(r"^(?!AWAV|FREQ).*-LOG$", "WAVE-LOG", axis_type))
    unit = _get_unit(header)
    start = header.get_number("CRVAL1")
    step = header.get_number("CDELT1") * header.get_number("PC1_1", 1)
    cards = {
        "CRVAL1": start,
        "CDELT1": header.get_number("CD1_1", step),
        "CRPIX1": header.get_number("CRPIX1", 1),
    }
    # IRAF's convention for log10(wavelength), with and without its keyword
    may_be_log10 = not unit or axis_type.startswith("LOG")
    is_log10 = header.get_number("DC-FLAG") == 1 or (may_be_log10 and 3 < start < 4)
    if not unit and start < 1e-5 and not axis_type.endswith("-TAB"):  # the standard's default
        unit = "m"
    is_standard = not is_log10 and _STANDARD_TYPE.fullmatch(axis_type)
    if not (is_log10 or is_standard) and re.match(r"....-[A-Z0-9]{3}$|LOG", axis_type):
        raise SpectrumError(f"its wavelength scale, CTYPE1 = {axis_type}, is not supported")

    wcs_header = fits.Header(cards)
    if is_standard:
        wcs_header["CTYPE1"] = axis_type
        wcs_header["CUNIT1"] = parse_spectral_unit(unit).to_string("fits")
        for keyword in _WCS_PARAMETERS:
            if (value := header.get(keyword)) is not None:
                wcs_header[keyword] = value
    wcs = WCS(wcs_header, hdu_list if axis_type.endswith("-TAB") else None, fix=False)
    (values,) = wcs.wcs_pix2world(np.arange(pixel_count), 0)
    if is_standard:
        unit = str(wcs.wcs.cunit[0])
    return convert_to_angstroms(10**values if is_log10 else values, unit)


def compute_multispec_wavelengths(header: Header, shape: tuple[int, int]) -> list[Array]:
    """Return the wavelengths of each aperture of an image of ``shape``, in Angstroms.

    An aperture may have fewer pixels than the image; the others get NaN.
    """
    descriptions = dict(re.findall(r'spec(\d+)\s*=\s*"([^"]*)"', _join_wat_cards(header, 2)))
    lines, pixels = (
        (np.arange(1, size + 1) - header.get_number(f"LTV{axis}", 0))
        / header.get_number(f"LTM{axis}_{axis}", 1)
        for axis, size in zip((2, 1), shape, strict=True)
    )
    wavelengths = []
    for line in lines:
        if (description := descriptions.get(f"{line:.0f}")) is None:
            raise SpectrumError(f"its WAT2 cards do not describe spec{line:.0f}")
        physical = _evaluate_aperture(description.split())
        values = np.interp(pixels, np.arange(1, len(physical) + 1), physical, np.nan, np.nan)
        wavelengths.append(convert_to_angstroms(values, _get_unit(header)))
    return wavelengths


def _evaluate_aperture(fields: list[str]) -> Array:
    """Return the dispersion at each physical pixel.

    specutils reads only apertures of equal length, in two or more WAT2 cards, and omits the
    weight and zero point of a function. So it gets a header for one aperture.
    """
    from specutils.io.default_loaders.wcs_fits import non_linear_multispec_fits

    dispersion_type = int(fields[2])
    pixel_count = int(float(fields[5]))
    if dispersion_type not in (0, 1, 2) or not 0 < pixel_count <= MAX_PIXELS:
        raise SpectrumError("its multispec header gives no wavelength scale")
    weight, zero_point = 1.0, 0.0
    if dispersion_type == 2:
        if fields[11] not in ("1", "2") or len(fields) != 15 + int(float(fields[12])):
            raise SpectrumError(
                "its multispec dispersion is not one Chebyshev or Legendre polynomial; "
                "linearize it with IRAF's dispcor"
            )
        weight, zero_point = float(fields[9]), float(fields[10])
    cards = {"WCSDIM": 2, "CTYPE1": "MULTISPE", "CTYPE2": "MULTISPE", "WAT1_001": "wtype=multispec"}
    words = wrap(f'spec1 = "{" ".join(fields)}"', _WAT_CARD_LENGTH - 1, break_on_hyphens=False)
    for number, text in enumerate(["wtype=multispec", *words], start=1):
        cards[f"WAT2_{number:03}"] = text
    hdu = fits.PrimaryHDU(np.zeros((1, pixel_count), np.float32), fits.Header(cards))
    spectra = non_linear_multispec_fits(fits.HDUList([hdu]), spectral_axis_unit="AA", flux_unit="")
    redshift = float(fields[6])
    return weight * (spectra.spectral_axis.value[0] + zero_point / (1 + redshift))


def _get_unit(header: Header) -> str:
    match = re.search(r"\bunits=(\w+)", _join_wat_cards(header, 1))
    return header.get_text("CUNIT1") or (match[1] if match else "")


def _join_wat_cards(header: Header, axis: int) -> str:
    values = takewhile(
        lambda value: value is not None,
        (header.get(f"WAT{axis}_{number:03}") for number in count(1)),
    )
    return "".join(str(value).ljust(_WAT_CARD_LENGTH) for value in values)
