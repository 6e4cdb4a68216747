"""Converts a specutils `Spectrum`, which a user or a loader has made."""

from typing import Any

import numpy as np
from astropy.io import fits
from astropy.nddata import StdDevUncertainty, UnknownUncertainty

from galmass.errors import SpectrumError
from galmass.spectra.arrays import plain
from galmass.spectra.batch import check_held
from galmass.spectra.formats.astropy_fits import AstropyHeader
from galmass.spectra.formats.headers import MergedHeader
from galmass.spectra.formats.metadata import RawSpectrum


def split_specutils_spectrum(spectrum: Any) -> list[RawSpectrum]:
    """Return one spectrum for each row of the flux. A velocity of 0 is specutils' "unknown"."""
    if spectrum.flux.ndim > 2:
        raise SpectrumError(
            f"The flux must be (pixel) or (spectrum, pixel), not of shape {spectrum.flux.shape}."
        )
    axis = spectrum.spectral_axis_index

    def to_rows(values: np.ndarray) -> np.ndarray:
        return np.atleast_2d(np.moveaxis(np.broadcast_to(values, spectrum.flux.shape), axis, -1))

    wavelength = plain(spectrum.spectral_axis.quantity, "AA", "wavelength")
    fluxes = to_rows(plain(spectrum.flux, None, "flux"))
    check_held(*fluxes.shape)
    errors = masks = None
    if not isinstance(spectrum.uncertainty, UnknownUncertainty | None):
        with np.errstate(divide="ignore"):
            sigma = spectrum.uncertainty.represent_as(StdDevUncertainty).quantity
        errors = to_rows(plain(sigma, spectrum.flux.unit, "error"))
    if spectrum.mask is not None:
        masks = to_rows(np.asarray(spectrum.mask))

    stated = spectrum.meta.get("header") or {}
    file_header = AstropyHeader(stated) if isinstance(stated, fits.Header) else MergedHeader(stated)
    axis_type = {"CTYPE1": spectrum.wcs.wcs.ctype[0]} if hasattr(spectrum.wcs, "wcs") else {}
    velocities = np.broadcast_to(spectrum.radial_velocity.to_value("km/s"), len(fluxes))
    raws = []
    for index, flux in enumerate(fluxes):
        velocity = {"RV": float(velocities[index]) or None}
        raws.append(
            RawSpectrum(
                wavelength,
                flux,
                None if errors is None else errors[index],
                None if masks is None else masks[index],
                MergedHeader(velocity, file_header, axis_type),
                MergedHeader(velocity, file_header if len(fluxes) == 1 else {}),
            )
        )
    return raws
