"""Grids in the format of FERRE (Allende Prieto+2006), read a row at a time."""

import bz2
import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from galmass.errors import SpectrumError
from galmass.spectra.constants import to_vacuum
from galmass.spectra.slam.namelist import read_namelist

type Array = np.ndarray
_MOST_MODELS = 20_000_000
_MOST_PIXELS = 5_000_000
_WIDEST_NUMBER = 40  # characters
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_MAX_SEGMENTS = 100
_MAX_BLANK_LINES = 1000
_START = re.compile(r"(\s*![^\n]*\n)*\s*[&$]synth\b", re.IGNORECASE)
type Namelist = dict[str, list[Any]]


def is_ferre(path: Path) -> bool:
    with _open(_header_path(path)) as text:
        return bool(_START.match(text.read(10_000)))


@dataclass(frozen=True)
class Ferre:
    """What the header says.

    Attributes:
        names: Of the axes, as it spells them.
        axes: The values along each. The last varies fastest.
        wavelength: Of each number of a row, in vacuum.
        resolution: At each of those; NaN if it is not stated.
        invalid: The flux that marks missing data.
    """

    path: Path
    names: list[str]
    axes: list[Array]
    wavelength: Array
    resolution: Array
    invalid: float

    @classmethod
    def open(cls, path: Path) -> Ferre:
        with _open(_header_path(path)) as text:
            first, *segments = _headers(text)
        for key in ("TRANSPOSED", "NPCA", "CONSTANT"):
            if any(_numbers(part, key, 0).any() for part in (first, *segments)):
                raise SpectrumError(f"its header sets {key}, and only plain grids are read")
        if "NODEFILE" in first or "irregular" in str(first.get("TYPE")).lower():
            raise SpectrumError("it is an irregular grid, and only regular ones are read")
        counts, starts, steps = (_numbers(first, key) for key in ("N_P", "LLIMITS", "STEPS"))
        if not len(counts) == len(starts) == len(steps) == _numbers(first, "N_OF_DIM")[0]:
            raise SpectrumError("N_P, LLIMITS and STEPS do not each have N_OF_DIM values")
        if counts.min() < 1 or counts.prod() > _MOST_MODELS:
            raise SpectrumError(f"N_P must give 1 to {_MOST_MODELS:,} models")
        axes = [a + b * np.arange(n) for n, a, b in zip(counts, starts, steps, strict=True)]
        labels = dict(enumerate(first.get("LABEL", [])))
        names = [str(labels.get(i) or f"axis_{i + 1}").strip() for i in range(len(axes))]
        segments = [first | segment for segment in segments] or [first]
        pixel_counts = [_numbers(segment, "NPIX")[0] for segment in segments]
        if min(pixel_counts) < 1 or sum(pixel_counts) > _MOST_PIXELS:
            raise SpectrumError(f"NPIX must be from 1 to {_MOST_PIXELS:,}")
        wavelength, resolution = np.hstack([_pixels(segment) for segment in segments])
        return cls(path, names, axes, wavelength, resolution, _numbers(first, "INVALID_CODE", 0)[0])

    def rows(self, wanted: Array, pixels: Array) -> Iterator[Array]:
        """Those ``pixels`` of each model that is ``wanted``, with NaN for missing data."""
        is_binary = self.path.suffix.lower() in (".hdr", ".unf")
        for flux in (self._binary if is_binary else self._text)(wanted, pixels):
            yield np.where(flux == flux.dtype.type(self.invalid), np.nan, flux)

    def _binary(self, wanted: Array, pixels: Array) -> Iterator[Array]:
        path, width = self.path.with_suffix(".unf"), len(self.wavelength)
        if path.stat().st_size != 4 * width * len(wanted):
            raise SpectrumError(
                f"{path.name} is not {len(wanted):,} rows of {width:,} 4-byte floats"
            )
        for row in np.flatnonzero(wanted):
            yield np.fromfile(path, "<f4", width, offset=4 * width * int(row))[pixels]

    def _text(self, wanted: Array, pixels: Array) -> Iterator[Array]:
        count, width, chosen = 0, len(self.wavelength), pixels.tolist()
        with _open(self.path) as text:
            _headers(text)
            lines = _iterate_model_lines(text, _WIDEST_NUMBER * width)
            for count, line in enumerate(lines, start=1):
                if count > len(wanted):
                    break
                if wanted[count - 1]:
                    if len(words := line.replace(",", " ").split()) != width:
                        raise SpectrumError(
                            f"model {count:,} has {len(words):,} values, not {width:,}"
                        )
                    yield np.array([words[i] for i in chosen], float)
        if count != len(wanted):
            found = "more" if count > len(wanted) else f"only {count:,}"
            raise SpectrumError(f"its header promises {len(wanted):,} models, but it has {found}")


def _header_path(path: Path) -> Path:
    return path.with_suffix(".hdr") if path.suffix.lower() == ".unf" else path


def _open(path: Path) -> IO[str]:
    return _OPENERS.get(path.suffix.lower(), open)(
        path, "rt", encoding="utf-8-sig", errors="replace"
    )


def _headers(text: IO[str]) -> list[Namelist]:
    first = read_namelist(text)
    if not 0 <= (segment_count := int(_numbers(first, "MULTI", 0)[0])) <= _MAX_SEGMENTS:
        raise SpectrumError(f"MULTI must be from 0 to {_MAX_SEGMENTS}")
    return [first, *(read_namelist(text) for _ in range(segment_count))]


def _iterate_model_lines(text: IO[str], max_length: int) -> Iterator[str]:
    """Yield the lines that are not blank. The limits bound the time spent on a damaged file."""
    blank_count = 0
    while line := text.readline(max_length):
        blank_count = blank_count + 1 if line.isspace() else 0
        if len(line) == max_length or blank_count > _MAX_BLANK_LINES:
            raise SpectrumError(
                f"it has a line of over {max_length:,} characters, or over "
                f"{_MAX_BLANK_LINES:,} blank lines, in place of a model"
            )
        if not blank_count:
            yield line


def _numbers(header: Namelist, key: str, default: float | None = None) -> Array:
    if key not in header and default is None:
        raise SpectrumError(f"its header lacks {key}")
    values = header.get(key, [default])
    if not values or not all(isinstance(value, int | float) for value in values):
        raise SpectrumError(f"{key} must be a list of numbers, not {values[:5]}")
    return np.array(values, float)


def _pixels(header: Namelist) -> Array:
    """The wavelengths and resolutions of one segment."""
    count = _numbers(header, "NPIX")[0]
    start, step = _numbers(header, "WAVE")
    x, scale = start + step * np.arange(count), int(_numbers(header, "LOGW", 0)[0])
    wavelength = (10, np.e)[scale - 1] ** x if scale else x
    wavelength = wavelength if _numbers(header, "VACUUM", 0)[0] else to_vacuum(wavelength)
    return np.array(
        [wavelength, np.full(len(x), _numbers(header, "RESOLUTION", np.nan)[0] or np.nan)]
    )
