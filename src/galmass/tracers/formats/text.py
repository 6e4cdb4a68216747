"""Delimited text, as archives export it and as people save or type it. Arrow parses the rows."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from galmass.errors import CatalogError, OptionError
from galmass.option_syntax import format_option
from galmass.tracers.formats.choice import NameTest
from galmass.tracers.formats.layout import (
    COMMENT,
    Layout,
    detect_layout,
    is_content,
    is_unit_row,
    read_head,
    split_cells,
    split_names,
)
from galmass.tracers.formats.limits import MAX_LINE_BYTES
from galmass.tracers.memory import join_description
from galmass.tracers.sky_frames import FrameLabel, apply_keywords, parse_comments
from galmass.tracers.table import Column, RawTable

type Lines = Iterator[tuple[int, str]]
"""Line numbers and texts."""

_BLOCK_LINES = 20_000
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|mean|average):?", re.IGNORECASE)
_VIZIER_FRAME = re.compile(r"#Coosys\s+\S+\s+(\S+)[ \t]*(\S*)")


def check_delimiter(delimiter: Any) -> None:
    """Validate the option `delimiter`."""
    if delimiter is None:
        return
    if not (isinstance(delimiter, str) and re.fullmatch(r"[\t -~]", delimiter)) or re.match(
        r'[\w"#.+-]', delimiter
    ):
        raise OptionError(
            "delimiter must be one ASCII character that cannot be part of a number or a name, such "
            f'as "," or "\\t", or " " for any white space; not {delimiter!r}.'
        )


def read_text(file: IO[str], is_known: NameTest, delimiter: str | None = None) -> RawTable:
    """Read a table whose cells stay text until they are needed.

    Args:
        file: A seekable stream with universal newlines.
        is_known: Whether a word is a column name that we can use. This finds the header.
        delimiter: In place of the one that is detected.
    """
    head = read_head(file)
    layout = detect_layout(head, is_known, delimiter)
    rows = _RowFilter(head, layout, is_known)
    cells = _parse_rows(file, rows)
    if cells.num_rows and _is_total(cells.slice(cells.num_rows - 1)):
        cells = cells.slice(0, cells.num_rows - 1)
        rows.skipped["rows of totals"] += 1

    comments = head[: layout.header_index]
    descriptions = _parse_descriptions(comments)
    columns = [
        Column(
            name,
            pd.Series(pd.arrays.ArrowStringArray(values)),
            unit,
            layout.has_decimal_commas,
            descriptions.get(name, ""),
        )
        for name, values, unit in zip(layout.names, cells.columns, layout.units, strict=True)
    ]
    notes = [f"{what} skipped: {count}" for what, count in rows.skipped.items()]
    notes += _describe_layout(layout)
    table = RawTable(columns, pd.RangeIndex(cells.num_rows), notes, frame=_parse_frame(comments))
    apply_keywords(table, parse_comments(comments))
    return table


class _RowFilter:
    """Selects the lines that are rows, in the form that Arrow parses.

    Attributes:
        skipped: How many lines of each other kind there were.
    """

    def __init__(self, head: list[str], layout: Layout, is_known: NameTest) -> None:
        self.layout = layout
        self.skipped = Counter(
            "lines above the header" for line in head[: layout.header_index] if is_content(line)
        )
        self._is_known = is_known
        self._keywords = parse_comments(head[: layout.header_index])
        boundary = r"\s" if layout.delimiter == " " else re.escape(layout.delimiter)
        # Nearly every row has a cell that is a number or an angle, and no header has one.
        digits = "0-9.,:dehms+°'-".replace(layout.delimiter, "")
        self._find_number = re.compile(
            rf'(?:^|{boundary})[ "+-]*[0-9][{digits}]*[ "]*(?:{boundary}|$)'
        ).search
        self._quoted_cell = re.compile(rf'(?:^|(?<={boundary})) *("(?:[^"]|"")*+("?))')
        self._header_lines = [
            line.strip() for line in head[layout.header_index : layout.data_index] if line.strip()
        ]

    def iterate_rows(self, file: IO[str]) -> Lines:
        """Each row's line number and text."""
        file.seek(0)
        delimiter = self.layout.delimiter
        surplus_endings = {f"{delimiter}\n", " \n", '"\n'}
        lines = islice(enumerate(file, 1), self.layout.data_index, None)
        for number, line in lines:
            if not (line[:2].isdigit() or self._is_row(number, line, lines)):
                continue
            if '"' in line:
                line = self._complete_quoted_row(number, line, lines)
            if delimiter == " ":
                line = " ".join(line.split()) + "\n"
            elif line[-2:] in surplus_endings or line[-1] != "\n":
                line = self._drop_empty_surplus(line)
            yield number, line

    def _complete_quoted_row(self, number: int, line: str, following: Lines) -> str:
        """Append the lines that a quoted cell spans, and remove the padding before quotes."""
        while line.count('"') % 2 and self._ends_in_open_quote(line):
            _, continuation = next(following, (0, ""))
            line += continuation
            holds_two_rows = line.count(self.layout.delimiter) >= 2 * len(self.layout.names) - 2
            if not continuation or holds_two_rows or len(line) > MAX_LINE_BYTES:
                raise CatalogError(f"a quotation mark in line {number} is not closed")
        return self._quoted_cell.sub(r"\1", line) if ' "' in line else line

    def _ends_in_open_quote(self, line: str) -> bool:
        """A quote within a cell, as in 12'30", opens nothing."""
        return any(not match[2] for match in self._quoted_cell.finditer(line))

    def _is_row(self, number: int, line: str, following: Lines) -> bool:
        """False for a comment, an empty row, or a copy of the header, which it consumes."""
        if self._find_number(line) and not ("#" in line and COMMENT.match(line)):
            return True
        if not parse_comments([line]).items() <= self._keywords.items():
            raise _build_second_header_error(number)
        if not line.strip():
            return False
        if line.strip().lstrip("\ufeff") == self._header_lines[0]:
            rest = (text.strip() for _, text in following if text.strip())
            if list(islice(rest, len(self._header_lines) - 1)) != self._header_lines[1:]:
                raise _build_second_header_error(number)
            self.skipped["repeated headers"] += 1
            return False
        if self._is_other_header(line):
            raise _build_second_header_error(number)
        if not is_content(line):
            self.skipped["comment lines" if COMMENT.match(line) else "empty rows"] += 1
            return False
        return True

    def _is_other_header(self, line: str) -> bool:
        cells = [cell for cell in split_names(line, self.layout.delimiter) if cell]
        known_count = sum(cell in self.layout.names or self._is_known(cell) for cell in cells)
        if known_count >= 2 and 2 * known_count > len(cells):
            return not COMMENT.match(line) or len(cells) == len(self.layout.names)
        return is_content(line) and len(cells) > 1 and is_unit_row(cells)

    def _drop_empty_surplus(self, line: str) -> str:
        """Remove trailing delimiters beyond the header's width."""
        delimiter, width = self.layout.delimiter, len(self.layout.names)
        if line.count(delimiter) < width or not line.rstrip(' "\n').endswith(delimiter):
            return line
        surplus = split_cells(line, delimiter)[width:]
        if not surplus or any(surplus):
            return line
        return line.rsplit(delimiter, len(surplus))[0] + "\n"


def _build_second_header_error(number: int) -> CatalogError:
    return CatalogError(
        f"line {number} starts a second header, whose columns or units differ from the first "
        "one's. Save each table in its own file"
    )


def _parse_rows(file: IO[str], rows: _RowFilter) -> pa.Table:
    """A text column for each name in the header."""
    layout = rows.layout
    keys = [str(index) for index in range(len(layout.names))]
    buffer = pa.BufferOutputStream()
    lines = rows.iterate_rows(file)
    while block := "".join([line for _, line in islice(lines, _BLOCK_LINES)]):
        buffer.write(block.encode())
    buffer.write(b"\n")
    invalid_rows = []

    def stop_at_invalid_row(row: pa.csv.InvalidRow) -> str:
        invalid_rows.append(row)
        return "error"

    try:
        return pa.csv.read_csv(
            buffer.getvalue(),
            pa.csv.ReadOptions(column_names=keys, use_threads=False, block_size=2 * MAX_LINE_BYTES),
            pa.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                invalid_row_handler=stop_at_invalid_row,
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        if not invalid_rows:
            raise
        raise _build_row_error(file, rows, invalid_rows[0]) from None


def _build_row_error(file: IO[str], rows: _RowFilter, row: Any) -> CatalogError:
    """Arrow counts rows and not lines, so the row's line is looked up."""
    number, _ = next(islice(rows.iterate_rows(file), row.number - 1, None))
    is_long = row.actual_columns > row.expected_columns
    hint = "a cell holds the delimiter" if is_long else "the file is cut short"
    return CatalogError(
        f"line {number} has {row.actual_columns} cells but the header has {row.expected_columns}, "
        f'when split at {rows.layout.delimiter!r}. Check whether {hint}, put "#" before the line '
        f"if it is not a star, or pass another {format_option('delimiter')}"
    )


def _is_total(row: pa.Table) -> bool:
    """Whether the first filled cell labels a spreadsheet's row of totals."""
    cells = [text for column in row.columns if (text := column[0].as_py().strip())]
    return bool(cells and _TOTAL.fullmatch(cells[0]))


def _parse_descriptions(comments: list[str]) -> dict[str, str]:
    """From VizieR's lines of "#Column", name, format, description and UCD."""
    rows = [line.split("\t") for line in comments if line.startswith("#Column\t")]
    return {cells[1].strip(): join_description(*cells[3:]) for cells in rows}


def _parse_frame(comments: list[str]) -> FrameLabel | None:
    """From VizieR's "#Coosys" if there is one frame."""
    frames = {match.groups() for line in comments if (match := _VIZIER_FRAME.match(line))}
    return FrameLabel(*frames.pop()) if len(frames) == 1 else None


def _describe_layout(layout: Layout) -> list[str]:
    """A note on what was detected, unless the file is plain CSV."""
    facts = []
    if layout.delimiter != ",":
        facts.append(f"the delimiter {layout.delimiter!r}")
    if layout.header_index:
        facts.append(f"the header in line {layout.header_index + 1}")
    if any(layout.units):
        facts.append("a row of units")
    if layout.has_decimal_commas:
        facts.append("decimal commas")
    return [f"text read with {', '.join(facts)}"] if facts else []
