"""Any source of spectra: all at once, or a batch at a time."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from galmass.errors import SpectrumError
from galmass.spectra.arrays import check_air, in_medium
from galmass.spectra.batch import CHUNK_PIXELS, Info, Spectra, Spectrum, check_held
from galmass.spectra.formats import read_file
from galmass.spectra.paths import files_in


def read(source: Any, *, air: bool | None = None) -> Spectra:
    """Read spectra into memory.

    Args:
        source: A file, a folder, a glob, a text file that lists files, or several of these; or a
            specutils spectrum, or a list of them. The format of a file (a survey's, other FITS,
            or a text table) is identified by its content. It may be gzipped.
        air: Whether the wavelengths are in air, for files that do not say. Without it those are
            classified all the same, but get no measured velocity.

    Returns:
        A row for each spectrum, and for each file that gave none: see `Spectra.failures`.

    Raises:
        SpectrumError: If no file could be read.
    """
    if (spectra := _in_memory(source, air)) is not None:
        return spectra
    found: list[Spectrum] = []
    longest = 0
    for name in files_in(source):
        for spectrum in read_file(name, air):
            found.append(spectrum)
            check_held(len(found), longest := max(longest, len(spectrum.flux)))
    failed = [one.info for one in found if one.info.reason and not one.info.survey]
    if failed:
        first = f"{failed[0].file} was {failed[0].reason}."
        if len(failed) == len(found):
            raise SpectrumError(first if len(found) == 1 else f"No file could be read. {first}")
        warnings.warn(f"{len(failed):,} of the files failed; see .failures. {first}", stacklevel=2)
    return Spectra.stack(found)


def batches(
    source: Any, air: bool | None, passed_over: Counter[str], pixels: int
) -> Iterator[Spectra]:
    """Whatever `read` takes, so many ``pixels`` at a time."""
    if (spectra := _in_memory(source, air)) is None:
        return batches_of_files(files_in(source, passed_over), air, pixels=pixels)
    if not len(spectra):
        raise SpectrumError("There are no spectra.")
    return spectra.chunks(pixels)


def batches_of_files(
    names: Iterable[str],
    air: bool | None,
    folder: str = "",
    pixels: int = CHUNK_PIXELS,
    inaccessible: list[str] | None = None,
) -> Iterator[Spectra]:
    """See `read_file` for the arguments."""
    held: list[Spectrum] = []
    longest = 0
    for name in names:
        for spectrum in read_file(name, air, folder, inaccessible):
            longest = max(longest, len(spectrum.flux), 1000)
            if held and longest * (len(held) + 1) > pixels:
                yield Spectra.stack(held)
                held, longest = [], len(spectrum.flux)
            held.append(spectrum)
    if held:
        yield Spectra.stack(held)


def _in_memory(source: Any, air: bool | None) -> Spectra | None:
    check_air(air)
    if isinstance(source, Spectra):
        return in_medium(source, air)
    if hasattr(source, "spectral_axis") and source.spectral_axis.ndim > 1:  # a SpectrumCollection
        source = [source[i] for i in range(len(source))]
    if hasattr(source, "spectral_axis"):
        return _convert_specutils(source, air)
    if not isinstance(source, list | tuple) or not source:
        return None
    if not all(isinstance(item, Spectra) or hasattr(item, "spectral_axis") for item in source):
        return None
    return Spectra.stack([one for item in source for one in _singly(read(item, air=air))])


def _convert_specutils(spectrum: Any, air: bool | None) -> Spectra:
    from galmass.spectra.formats.metadata import build_spectra
    from galmass.spectra.formats.specutils_spectra import split_specutils_spectrum

    return Spectra.stack(list(build_spectra(split_specutils_spectrum(spectrum), Info(), air)))


def _singly(spectra: Spectra) -> Iterator[Spectrum]:
    parts: list[np.ndarray] = [spectra.wavelength, spectra.flux, spectra.error, spectra.mask]
    for record, *arrays in zip(spectra.records.tolist(), *parts, strict=True):
        yield Spectrum(Info(*record), *arrays)
