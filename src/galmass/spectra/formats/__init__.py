"""Reads a file of any supported format into spectra.

The modules that import astropy or specutils are imported on first use, so a worker that reads only
survey files loads neither.
"""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from galmass.errors import SpectrumError
from galmass.spectra.batch import Info, Spectrum
from galmass.spectra.formats.decompression import open_decompressed
from galmass.spectra.formats.fast_fits import UnsupportedFitsError, iterate_hdus
from galmass.spectra.formats.hdus import MAX_BYTES, SIGNATURE
from galmass.spectra.formats.surveys import read_survey_file


def read_file(
    name: str, air: bool | None, folder: str = "", inaccessible: list[str] | None = None
) -> Iterator[Spectrum]:
    """Yield the spectra in a file. Any exception becomes one failure that gives the reason.

    Args:
        name: Its path.
        air: For a file that does not say.
        folder: What a relative path starts from, if not this process's working directory.
        inaccessible: Receives ``name`` if the operating system fails to open or read the file.
    """
    info = Info(name.encode(errors="backslashreplace").decode())
    try:
        with open(Path(folder, name) if folder else name, "rb") as file:  # noqa: PTH123
            spectra = _read_content(open_decompressed(file, MAX_BYTES), info, air)
            while spectrum := _read_next_spectrum(spectra):
                yield spectrum
        return
    except SpectrumError as error:
        cause = str(error)
    except Exception as error:  # each library has its own exceptions for a damaged file
        if isinstance(error, OSError) and error.strerror:
            is_missing = isinstance(error, FileNotFoundError)
            cause = "there is no such file" if is_missing else error.strerror
            if inaccessible is not None:
                inaccessible.append(name)
        else:
            detail = ascii(" ".join(str(error).split())[:100])[1:-1]
            cause = f"it is damaged or lacks a part ({type(error).__name__}: {detail})"
    yield Spectrum(info.with_failure(cause))


@np.errstate(all="ignore")
def _read_next_spectrum(spectra: Iterator[Spectrum]) -> Spectrum | None:
    """Apply the checks that every format needs. Damaged numbers overflow on the way to them."""
    if (spectrum := next(spectra, None)) is None:
        return None
    info, arrays = spectrum.info, spectrum[1:]
    if any(x.shape != arrays[0].shape or x.dtype.kind not in "biuf" for x in arrays):
        raise SpectrumError("its arrays differ in length, or do not hold numbers")
    if not (abs(info.ra) <= 360 and abs(info.dec) <= 90 and (info.ra or info.dec)):  # placeholders
        return spectrum._replace(info=info._replace(ra=np.nan, dec=np.nan))
    return spectrum


def _read_content(file: BinaryIO, info: Info, air: bool | None) -> Iterator[Spectrum]:
    signature = file.read(len(SIGNATURE))
    if not signature:
        raise SpectrumError("the file is empty")
    if signature != SIGNATURE:
        yield from _suppress_warnings(_read_text(file, info, air))
        return
    spectrum_count = 0
    with suppress(UnsupportedFitsError):
        for spectrum in read_survey_file(iterate_hdus(file), info):
            yield spectrum
            spectrum_count += 1
        if spectrum_count:
            return
    yield from islice(_suppress_warnings(_read_with_astropy(file, info, air)), spectrum_count, None)


def _read_with_astropy(file: BinaryIO, info: Info, air: bool | None) -> Iterator[Spectrum]:
    from galmass.spectra.formats.astropy_fits import AstropyHDU, open_fits
    from galmass.spectra.formats.generic_fits import read_generic_fits
    from galmass.spectra.formats.metadata import build_spectra

    with open_fits(file) as hdu_list:
        hdus = [AstropyHDU(hdu) for hdu in hdu_list]
        survey_spectra = read_survey_file(iter(hdus), info)
        if first := next(survey_spectra, None):
            yield first
            yield from survey_spectra
        else:
            yield from build_spectra(read_generic_fits(hdus, hdu_list), info, air)


def _read_text(file: BinaryIO, info: Info, air: bool | None) -> Iterator[Spectrum]:
    from galmass.spectra.formats.metadata import build_spectra
    from galmass.spectra.formats.text import read_text

    yield from build_spectra(read_text(file), info, air)


def _suppress_warnings(spectra: Iterator[Spectrum]) -> Iterator[Spectrum]:
    """Ignore the libraries' warnings about non-standard files, but not the consumer's warnings."""
    while True:
        with warnings.catch_warnings(action="ignore"):
            spectrum = next(spectra, None)
        if spectrum is None:
            return
        yield spectrum
