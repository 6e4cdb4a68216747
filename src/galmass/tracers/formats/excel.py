"""Excel workbooks. A sheet is converted to CSV, so that it may have any layout of a text file."""

import csv
import datetime
import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any

from galmass.errors import CatalogError
from galmass.tracers.formats.choice import NameTest, choose_table
from galmass.tracers.formats.layout import HEAD_LINES
from galmass.tracers.formats.limits import check_declared_size, check_expansion
from galmass.tracers.formats.text import read_text
from galmass.tracers.table import RawTable

MAX_SHEET_ROWS = 1 << 20  # Excel's own limit
_MAX_EXACT_INTEGER = 10**15  # Excel keeps 15 digits


def read_excel(file: IO[bytes], is_known: NameTest) -> RawTable:
    """Read the visible sheet with the most known column names."""
    import openpyxl

    with zipfile.ZipFile(file) as archive:
        expanded_bytes = sum(member.file_size for member in archive.infolist())
    check_expansion(expanded_bytes, os.fstat(file.fileno()).st_size)
    with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook:
        sheets = {f'sheet "{sheet.title}"': sheet for sheet in workbook.worksheets}
        headers = {
            label: _find_header(sheet, is_known)
            for label, sheet in sheets.items()
            if sheet.sheet_state == "visible"
        }
        label, notes = choose_table({key: row for key, row in headers.items() if row}, is_known)
        rows = list(_iterate_rows(sheets[label]))
    width = max(map(len, rows))
    check_declared_size(file, sum(map(bool, rows)), width)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(row + [""] * (width - len(row)) if row else row for row in rows)
    text.seek(0)
    table = read_text(text, is_known, ",")
    table.notes += notes
    return table


def _find_header(sheet: Any, is_known: NameTest) -> list[str]:
    """The one of the first non-empty rows that has the most known names."""
    rows = islice(filter(None, _iterate_rows(sheet)), HEAD_LINES)
    return max(rows, key=lambda row: sum(map(is_known, row)), default=[])


def _iterate_rows(sheet: Any) -> Iterator[list[str]]:
    """The cells as text; an empty list for an empty row."""
    sheet.reset_dimensions()  # some writers declare wrong ones
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > MAX_SHEET_ROWS:
            raise CatalogError(f'sheet "{sheet.title}" has more than {MAX_SHEET_ROWS:,} rows')
        yield list(map(_format_cell, row)) if row.count(None) < len(row) else []


def _format_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, int) and abs(value) >= _MAX_EXACT_INTEGER:
        return f"{value:.15e}"  # the exponent marks an id that has lost digits
    if isinstance(value, datetime.timedelta):  # Excel takes a typed 45:10:00 for a duration
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" if value.days < 0 else ""
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:.0f}:{seconds:.6f}"
    return " ".join(str(value).splitlines())
