"""Spectra in FITS images, with their errors, masks and wavelengths in bands or extensions."""

import math
from collections.abc import Sequence

import numpy as np
from astropy.io import fits

from galmass.errors import SpectrumError
from galmass.spectra.batch import MAX_PIXELS, check_spectrum_count
from galmass.spectra.formats import dispersion, pixel_arrays
from galmass.spectra.formats.astropy_fits import AstropyHDU
from galmass.spectra.formats.headers import Header, MergedHeader
from galmass.spectra.formats.metadata import RawSpectrum

type Array = np.ndarray


def is_spectrum_image(image: AstropyHDU, hdus: Sequence[AstropyHDU]) -> bool:
    """Whether each row is a spectrum, unlike those of a long-slit image or a cube."""
    if image.is_table or not image.shape or not all(image.shape):
        return False
    if math.prod(image.shape[:-1]) == 1:
        return True
    return len(image.shape) <= 3 and (
        _is_iraf_image(image)
        or (len(image.shape) == 2 and _find_wavelength_image(image, hdus) is not None)
    )


def has_wavelengths(image: AstropyHDU, hdus: Sequence[AstropyHDU]) -> bool:
    return bool(_find_dispersion_header(image, hdus[0]) or _find_wavelength_image(image, hdus))


def read_image(
    image: AstropyHDU, hdus: Sequence[AstropyHDU], hdu_list: fits.HDUList
) -> list[RawSpectrum]:
    """Return a spectrum for each row of an image that `is_spectrum_image` accepts."""
    pixel_count = image.shape[-1]
    if pixel_count > MAX_PIXELS:
        raise SpectrumError(f"it has over {MAX_PIXELS:,} pixels")
    band_count = _count_bands(image)
    shape = math.prod(image.shape[:-1]) // band_count, pixel_count
    check_spectrum_count(shape[0])
    wavelengths, header, note = _read_wavelengths(image, shape, hdus, hdu_list)

    bands = image.read_image().reshape(band_count, *shape)
    band_names = [image.get_text(f"BANDID{number}") for number in range(1, band_count + 1)]
    flux_index = next((i for i, name in enumerate(band_names) if name.startswith("spectrum")), 0)
    errors = next(
        (band for band, name in zip(bands, band_names, strict=True) if name.startswith("sigma")),
        None,
    )
    error_kind = "SIGMA"
    companions = _list_companions(image, hdus, image.shape)
    flux_name = pixel_arrays.normalize_name(image.name)
    if band_count == 1 and (error := _find_error_image(image, companions, flux_name)):
        errors, error_kind = error[0].read_image().reshape(shape), error[1]
        units = error[0].get_text("BUNIT"), image.get_text("BUNIT")
        errors = pixel_arrays.convert_error_unit(errors, error_kind, *units)
    masks = None
    mask_name = pixel_arrays.normalize_name(image.get_text("QUALDATA"))
    if mask_name not in companions:
        mask_name = pixel_arrays.find_mask_name(companions, flux_name) or ""
    if band_count == 1 and mask_name:
        mask_image = companions[mask_name]
        masks = pixel_arrays.convert_to_bad_pixels(
            mask_image.read_image().reshape(shape),
            mask_name,
            mask_image.get_comment("EXTNAME"),
            header,
        )
    return [
        RawSpectrum(
            wavelengths[index],
            flux,
            None if errors is None else pixel_arrays.convert_to_sigma(errors[index], error_kind),
            None if masks is None else masks[index],
            header,
            image if shape[0] == 1 else MergedHeader({"OBJECT": image.get(f"APID{index + 1}")}),
            note,
        )
        for index, flux in enumerate(bands[flux_index])
    ]


def _is_iraf_image(image: AstropyHDU) -> bool:
    system = image.get_text("WAT0_001").lower()
    has_apertures = "equispec" in system or "multispec" in system or image.get_text("APNUM1")
    has_bands = image.get_text("BANDID1") and len(image.shape) == 3
    return bool(has_apertures or has_bands or dispersion.is_multispec(image))


def _count_bands(image: AstropyHDU) -> int:
    """IRAF's bands (spectrum, raw, background, sigma) are the first of three axes.

    They are the first of two if the axis of a single aperture has been removed.
    """
    has_one_aperture = image.get("APNUM2") is None and not dispersion.is_multispec(image)
    if len(image.shape) == 3 or (
        len(image.shape) == 2 and image.get_text("BANDID2") and has_one_aperture
    ):
        return image.shape[0]
    return 1


def _read_wavelengths(
    image: AstropyHDU, shape: tuple[int, int], hdus: Sequence[AstropyHDU], hdu_list: fits.HDUList
) -> tuple[Sequence[Array], Header, str]:
    """Return the wavelengths of each row, the image's keywords, and a note."""
    header = MergedHeader(image, hdus[0])
    if wavelength_image := _find_wavelength_image(image, hdus):
        values, keywords = pixel_arrays.convert_named_wavelengths(
            wavelength_image.read_image().reshape(-1, shape[1]),
            pixel_arrays.normalize_name(wavelength_image.name),
            wavelength_image.get_text("BUNIT"),
            "",
        )
        return np.broadcast_to(values, shape), MergedHeader(keywords, header, wavelength_image), ""
    if (scale := _find_dispersion_header(image, hdus[0])) is None:
        raise SpectrumError("its header gives no wavelength scale")
    if dispersion.is_multispec(scale):
        return dispersion.compute_multispec_wavelengths(scale, shape), header, ""
    values = dispersion.compute_wavelengths(scale, shape[1], hdu_list)
    note = "CRPIX1 is missing, and was taken as 1" if scale.get("CRPIX1") is None else ""
    return np.broadcast_to(values, shape), header, note


def _find_dispersion_header(image: AstropyHDU, primary: AstropyHDU) -> Header | None:
    """An extension inherits the primary's WCS, unless that describes an array of another shape."""
    headers = [image, primary] if primary.shape in ((), image.shape) else [image]
    return next(filter(dispersion.has_dispersion, headers), None)


def _list_companions(
    image: AstropyHDU, hdus: Sequence[AstropyHDU], *shapes: tuple[int, ...]
) -> dict[str, AstropyHDU]:
    """Return the other images of one of ``shapes``, by normalized name.

    If the image's own name repeats, they must have its EXTVER.
    """
    is_unique = sum(hdu.name == image.name for hdu in hdus) == 1
    return {
        pixel_arrays.normalize_name(hdu.name): hdu
        for hdu in reversed(hdus)
        if hdu is not image
        and hdu.name
        and not hdu.is_table
        and hdu.shape in shapes
        and (is_unique or hdu.get_number("EXTVER", 1) == image.get_number("EXTVER", 1))
    }


def _find_wavelength_image(image: AstropyHDU, hdus: Sequence[AstropyHDU]) -> AstropyHDU | None:
    companions = _list_companions(image, hdus, image.shape, image.shape[-1:])
    names = filter(pixel_arrays.WAVELENGTH_NAME.fullmatch, reversed(companions))
    return next(map(companions.get, names), None)


def _find_error_image(
    image: AstropyHDU, companions: dict[str, AstropyHDU], flux_name: str
) -> tuple[AstropyHDU, str] | None:
    """Return the error image and its kind. ESO and astropy state the kind in its header."""
    name = pixel_arrays.normalize_name(image.get_text("ERRDATA"))
    kind = name
    if name not in companions:
        if (match := pixel_arrays.find_error_name(companions, flux_name)) is None:
            return None
        name, kind = match
    error_image = companions[name]
    stated_kinds = map(error_image.get_text, ("HDUCLAS3", "ERRTYPE", "UTYPE"))
    return error_image, pixel_arrays.normalize_name(next(filter(None, stated_kinds), kind))
