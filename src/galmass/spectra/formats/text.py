"""Spectra in text tables, through `astropy.io.ascii`."""

import re
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from astropy.io import ascii
from astropy.table import Table

from galmass.errors import SpectrumError
from galmass.spectra.batch import MAX_PIXELS, join_notes
from galmass.spectra.formats.hdus import fill_masked
from galmass.spectra.formats.headers import MergedHeader, TextHeader
from galmass.spectra.formats.metadata import RawSpectrum
from galmass.spectra.formats.tables import Column, PixelColumns, find_pixel_columns, read_table

_MAX_TEXT_BYTES = 40_000_000
_MAX_LINE_LENGTH = 2000
_MAX_COMMENT_LINES = 10_000
_NOT_A_SPECTRUM = "it is not a FITS file, or a text table of wavelength and flux"
# "# SPECSYS = 'TOPOCENT'", "# RA: 181.1", IPAC's "\RA = 181.1", or a FITS card as IRAF lists it
_KEYWORD_LINE = re.compile(
    r"(?:[#\\]\s*(?P<name>[\w-]+)\s*[=:]|(?P<card>[A-Z][A-Z0-9_-]*) *=)"
    r"""\s*(?:'(?P<single>[^']*)'|"(?P<double>[^"]*)"|(?P<bare>[^/]*))(?P<comment>.*)"""
)
_COMMENT_LINE = re.compile(r"\s*[#\\]|[A-Z][A-Z0-9_-]* *=|(COMMENT|HISTORY) |END\s*$")
_LABEL = re.compile(r"^[#\s]*\w+\s*[:=]")  # as in "# Columns: wave flux"
_NUMBER = re.compile(r"\s*[-+]?\.?\d")
_DEFAULT_NAMES = ("wavelength", "flux", "error")
_OPTICAL_RANGE = (900, 30_000)  # Angstroms


def read_text(file: BinaryIO) -> list[RawSpectrum]:
    file.seek(0)
    content = file.read(_MAX_TEXT_BYTES + 1)
    line_count = max(content.count(b"\n"), content.count(b"\r"))
    if len(content) > _MAX_TEXT_BYTES or line_count > MAX_PIXELS:
        raise SpectrumError(
            f"it is not a FITS file, and exceeds the limit for text: {MAX_PIXELS:,} lines "
            f"or {_MAX_TEXT_BYTES // 10**6} MB"
        )
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise SpectrumError("it is not a FITS file, or UTF-8 text") from None
    columns, header, note = _parse_lines(lines)
    raws = read_table(columns, header)
    return [raw._replace(note=join_notes(note, raw.note)) for raw in raws]


def is_spectrum_table(lines: list[str]) -> bool:
    """Whether the first ``lines`` of a file are those of a spectrum, rather than another table."""
    try:
        wavelength = read_table(_parse_lines(lines)[0], MergedHeader())[0].wavelength
    except SpectrumError:
        return False
    steps = np.diff(wavelength[wavelength > 0])
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    return bool(is_monotonic and _OPTICAL_RANGE[0] < np.nanmax(wavelength) < _OPTICAL_RANGE[1])


def _parse_lines(lines: list[str]) -> tuple[PixelColumns, TextHeader, str]:
    """Return the columns, the keywords, and a note on what was assumed."""
    if max(map(len, lines), default=0) > _MAX_LINE_LENGTH:
        raise SpectrumError(f"{_NOT_A_SPECTRUM} (a line exceeds {_MAX_LINE_LENGTH:,} characters)")
    comments = list(filter(_COMMENT_LINE.match, lines[:_MAX_COMMENT_LINES]))
    table = _parse_table(lines, set(comments))
    keywords = _parse_keywords(comments)
    if table.meta:  # ECSV. specutils writes the FITS header under the key "header".
        stated = table.meta.get("header", table.meta)
        keywords = TextHeader({str(key).upper(): value for key, value in stated.items()}, {})

    if columns := find_pixel_columns(_list_columns(table, table.colnames)):
        return columns, keywords, ""
    if table.colnames[0] != "col1" or len(table.colnames) < 2:
        raise SpectrumError(f"{_NOT_A_SPECTRUM} (its columns are {', '.join(table.colnames[:8])})")
    for comment in reversed(comments):
        names = re.findall(r"[^\s,;|#(\[]+(?:\s*[(\[][^)\]]*[)\]])?", _LABEL.sub("", comment))
        if len(names) == len(table.colnames) and (
            columns := find_pixel_columns(_list_columns(table, names))
        ):
            return columns, keywords, ""
    # Of four or more unnamed columns, the third could be anything.
    names = list(_DEFAULT_NAMES[: 3 if len(table.colnames) == 3 else 2])
    columns = find_pixel_columns(_list_columns(table, names))
    assert columns is not None
    return columns, keywords, f"the unnamed columns were taken as {', '.join(names)}"


def _parse_table(lines: list[str], comments: set[str]) -> Table:
    """astropy gets a list of lines: it would open a single string as a file name or URL."""
    rows = [line for line in lines if line.strip(" \t,;") and line not in comments]
    if len(rows) < 2:
        raise SpectrumError(_NOT_A_SPECTRUM)
    try:
        if lines[0].startswith("# %ECSV"):
            return ascii.read(lines, format="ecsv", guess=False)
        if rows[0].startswith("|"):
            table = ascii.read(rows, format="ipac", guess=False)
        else:
            # astropy splits at tabs only under a header row, and refuses an empty name in one.
            has_names = not _NUMBER.match(rows[0])
            separator = "\t" if has_names else " "
            rows = [row.replace(";", separator).replace("\t", separator) for row in rows]
            if has_names:
                rows[0] = re.sub(r"^(?=[,\t])|(?<=[,\t])$", "unnamed", rows[0])
            # Only the C readers are tried, which bounds the time spent on a file that is no table.
            table = ascii.read(rows, fast_reader="force")
    except ValueError:
        raise SpectrumError(
            f"{_NOT_A_SPECTRUM} (every row needs the same columns, and other lines a leading #)"
        ) from None
    table.meta.clear()
    return table


def _parse_keywords(comments: list[str]) -> TextHeader:
    values: dict[str, Any] = {}
    remarks: dict[str, str] = {}
    for match in filter(None, map(_KEYWORD_LINE.match, comments)):
        text = (match["single"] or match["double"] or match["bare"] or "").strip()
        value = {"T": True, "TRUE": True, "F": False, "FALSE": False}.get(text.upper(), text)
        keyword = (match["name"] or match["card"]).upper()
        values.setdefault(keyword, value)
        remarks.setdefault(keyword, match["comment"])
    return TextHeader(values, remarks)


def _list_columns(table: Table, names: list[str]) -> list[Column]:
    """Return the first columns of ``table``, under ``names``."""
    return [
        Column(
            name,
            partial(_read_values, column),
            str(column.unit or ""),
            str(column.info.description or ""),
        )
        for name, column in zip(names, table.itercols(), strict=False)
    ]


def _read_values(column: Any) -> np.ndarray:
    values = np.asarray(column)
    if values.dtype.kind in "biuf":
        values = fill_masked(np.ma.masked_array(values, getattr(column, "mask", False)))
    return values.reshape(len(values), -1)
