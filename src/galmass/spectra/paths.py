"""From paths, folders, globs and lists in files to the names of the files, one at a time."""

import glob
import gzip
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from galmass.errors import SpectrumError

FITS_SUFFIXES = (".fits", ".fit", ".fts")
TEXT_SUFFIXES = (".dat", ".txt", ".csv", ".tsv", ".ecsv", ".tbl", ".asc", ".ascii", ".flm", ".spec")
_SUFFIXES = tuple(end + zipped for end in FITS_SUFFIXES for zipped in ("", ".gz", ".fz"))
_TEXT_SUFFIXES = tuple(end + zipped for end in TEXT_SUFFIXES for zipped in ("", ".gz"))
_LONGEST_PATH = 4096
_HEAD_CHARACTERS = 65_536
_HEAD_ROWS = 8
_NUMERIC_ROW = re.compile(r"\s*[-+]?\.?\d[\d.eEdD+-]*[\s,;]+\S")


def files_in(source: Any, passed_over: Counter[str] | None = None) -> Iterator[str]:
    """Every file that ``source`` stands for, in an order that does not change between runs.

    A name that is wrong is given as it is, so that it gets a row, unless it is the only one.

    Args:
        source: A path or several.
        passed_over: Counts, by suffix, the files in folders that are neither named as FITS
            files nor text tables of a spectrum.
    """
    passed_over = Counter() if passed_over is None else passed_over
    is_single = isinstance(source, str | os.PathLike)
    if not (is_single or isinstance(source, Iterable)):
        raise _not_paths(source)
    found = False
    for item in [source] if is_single else source:
        if not isinstance(item, str | os.PathLike):
            raise _not_paths(item)
        for name in _expanded(os.path.expanduser(item), is_single, passed_over):
            found = True
            yield name
    if not found:
        where = f"in {source}" if is_single else "among the paths"
        raise SpectrumError(
            f"There is no file {where} whose name ends in .fits or .fits.gz, and no text table of "
            "wavelength and flux."
        )


def _not_paths(item: Any) -> SpectrumError:
    return SpectrumError(
        f"Spectra are read from paths or from specutils, not from {type(item).__name__}. "
        "For arrays, use Spectra.from_arrays."
    )


def _expanded(name: str, is_single: bool, passed_over: Counter[str]) -> Iterator[str]:
    if os.path.isdir(name):
        yield from _walk(name, passed_over, ())
    elif os.path.exists(name):
        is_spectrum = name.lower().endswith(_SUFFIXES) or _is_text_spectrum(name)
        yield from [name] if is_spectrum else _listed(name)
    elif glob.has_magic(name):
        matches = sorted(glob.iglob(name, recursive=True))
        if is_single and not matches:
            raise SpectrumError(f"No file matches {name}.")
        for match in matches or [name]:
            if not os.path.isdir(match):
                yield match
            elif "**" not in name:  # which has gone into the folder already
                yield from _walk(match, passed_over, ())
    elif is_single:
        raise SpectrumError(f"There is no file or folder {name}.")
    else:
        yield name


def _walk(folder: str, passed_over: Counter[str], above: tuple[Path, ...]) -> Iterator[str]:
    """Links are followed, but not round in a circle."""
    if (real := Path(folder).resolve()) in above:
        return
    try:
        with os.scandir(folder) as entries:
            names = sorted(entry.name + os.sep * entry.is_dir() for entry in entries)
    except OSError:
        yield folder  # to get a row with the cause
        return
    start = folder.rstrip(os.sep) + os.sep
    for name in names:
        if name.startswith("."):
            continue
        if name.endswith(os.sep):
            yield from _walk(start + name, passed_over, (*above, real))
        elif name.lower().endswith(_SUFFIXES) or (
            name.lower().endswith(_TEXT_SUFFIXES) and _is_text_spectrum(start + name)
        ):
            yield start + name
        else:
            passed_over[Path(name).suffix or "no suffix"] += 1


def _is_text_spectrum(name: str) -> bool:
    """Whether the file starts as a text table of wavelength and flux."""
    if not os.path.isfile(name):  # reading a pipe would consume it, or block
        return False
    open_text: Any = gzip.open if name.lower().endswith(".gz") else open
    try:
        with open_text(name, "rt", encoding="utf-8-sig") as file:
            lines = file.read(_HEAD_CHARACTERS).splitlines()
        row_indices = [index for index, line in enumerate(lines) if _NUMERIC_ROW.match(line)]
        if len(row_indices) < _HEAD_ROWS:
            return False
        from galmass.spectra.formats.text import is_spectrum_table

        with warnings.catch_warnings(action="ignore"):
            return is_spectrum_table(lines[: row_indices[_HEAD_ROWS - 1] + 1])
    except Exception:  # the file is counted among those that were passed over
        return False


def _listed(name: str) -> Iterator[str]:
    """The paths in a text file. If none of its first lines names a file, it is no list."""
    beside = Path(name).parent
    try:
        with Path(name).open(encoding="utf-8-sig", errors="surrogateescape") as file:
            head = list(
                islice(_entries(iter(lambda: file.readline(_LONGEST_PATH), ""), beside), 50)
            )
            if any(entry.lower().endswith(_SUFFIXES) or os.path.isfile(entry) for entry in head):
                file.seek(0)
                yield from _entries(file, beside)
                return
    except OSError:
        pass  # reading it as a spectrum will give the cause
    yield name


def _entries(lines: Iterable[str], beside: Path) -> Iterator[str]:
    """A relative path starts from the list's folder, unless only the working folder has it."""
    for line in lines:
        entry = os.path.expanduser(line.strip().strip("\"'"))
        if entry and not entry.startswith("#"):
            there = os.path.join(beside, entry)
            yield entry if not os.path.exists(there) and os.path.exists(entry) else there
