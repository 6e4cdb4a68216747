"""Instrument formats through the loaders that are registered with specutils."""

from astropy.io import fits, registry
from specutils import SpectrumList

from galmass.spectra.formats.hdus import check_array_size
from galmass.spectra.formats.metadata import RawSpectrum
from galmass.spectra.formats.specutils_spectra import split_specutils_spectrum

# The generic loaders take the first of any columns or HDUs, which may be the sky. JWST's follow
# references to other files. SDSS-V's models are not observations.
_EXCLUDED_FORMATS = ("tabular-fits", "wcs1d-fits", "iraf", "JWST", "SDSS-V astra")


def read_instrument_file(hdu_list: fits.HDUList) -> list[RawSpectrum]:
    """Return the science spectra; none if no loader identifies the file.

    The loaders get no file name, which some would open as a URL.
    """
    formats = registry.identify_format("read", SpectrumList, None, hdu_list, [hdu_list], {})
    formats = [name for name in formats if not name.startswith(_EXCLUDED_FORMATS)]
    if not formats:
        return []
    check_array_size(sum(hdu.header.data_size for hdu in hdu_list))
    return [
        raw
        for spectrum in SpectrumList.read(hdu_list, format=formats[0])
        if spectrum.meta.get("purpose", "reduced") in ("reduced", "combined")
        for raw in split_specutils_spectrum(spectrum)
    ]
