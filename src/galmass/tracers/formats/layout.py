"""The layout of delimited text: its delimiter, header, units and decimal mark."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass

from galmass.errors import CatalogError
from galmass.option_syntax import format_option
from galmass.tracers.formats.choice import NameTest
from galmass.tracers.formats.limits import MAX_HEADER_LINES
from galmass.tracers.table import COMMA_NUMBER, NUMBER, THOUSANDS

DELIMITERS = "\t|;, "
HEAD_LINES = 50
"""The header is sought among this many lines, not counting comments."""

COMMENT = re.compile(r'\s*"?#(?!N/A|[A-Z/0]+[!?])')  # but not a spreadsheet's #DIV/0!
_NO_CONTENT = '"`\n' + DELIMITERS
_BRACKETS = r"\[[^\]]*\]|\([^)]*\)"
_NAME = re.compile(rf'"([^"]*)"|(\S+(?:\s+(?:{_BRACKETS}))*)')  # "NGC 288" or dist [kpc]
_CELL = re.compile(rf'"([^"]*)"|({_BRACKETS}|\S+)')
_UNIT = re.compile(r"\b(deg|degrees?|k?pc|km|mas|mag|h+:m+:s+)\b", re.IGNORECASE)
_COLUMN_NUMBER = re.compile(r"\(\d+\)")


@dataclass(frozen=True)
class Layout:
    """Where a table starts in its file, and how it is written.

    Attributes:
        header_index: Of the line with the names, from 0.
        data_index: Of the first line after the names and any lines that continue the header.
        delimiter: Of the rows; " " stands for any run of white space.
        units: One for each of `names`, "" where there is none.
    """

    header_index: int
    data_index: int
    delimiter: str
    names: list[str]
    units: list[str]
    has_decimal_commas: bool


def read_head(lines: Iterable[str]) -> list[str]:
    """The first lines, up to the `HEAD_LINES`th that has content."""
    head, content_count = [], 0
    for line in lines:
        head.append(line)
        content_count += is_content(line)
        if content_count == HEAD_LINES or len(head) == MAX_HEADER_LINES:
            break
    return head


def detect_layout(head: list[str], is_known: NameTest, delimiter: str | None) -> Layout:
    """Find the layout in the result of `read_head`. `delimiter` overrules the detection."""
    header_index, detected, names = _find_header(head, is_known, delimiter or DELIMITERS)
    units = [""] * len(names)
    data_index = header_index + 1
    for line in head[data_index:]:
        if stated := _parse_units(line, head[header_index], detected, len(names)):
            units = stated
        elif not _is_decoration(line, detected):
            break
        data_index += 1

    sample = [line for line in head[data_index:] if is_content(line)]
    if sample and not delimiter and detected not in sample[0]:  # a header split unlike its rows
        matching = (each for each in DELIMITERS if len(split_cells(sample[0], each)) == len(names))
        detected = next(matching, detected)
    cells = [cell for line in sample for cell in split_cells(line, detected)]
    return Layout(header_index, data_index, detected, names, units, _has_decimal_commas(cells))


def is_content(line: str) -> bool:
    """False for a comment, and for a line of nothing but delimiters."""
    return bool(line.lstrip(_NO_CONTENT)) and not COMMENT.match(line)


def split_cells(line: str, delimiter: str) -> list[str]:
    """The cells of one line, without padding."""
    if delimiter == " ":
        return [quoted or bare for quoted, bare in _CELL.findall(line)]
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def split_names(line: str, delimiter: str) -> list[str]:
    """The cells of a header, which may be behind "#". A unit in brackets stays with its name."""
    line = line.lstrip("# ")
    if delimiter == " ":
        return [quoted or bare for quoted, bare in _NAME.findall(line)]
    return split_cells(line, delimiter)


def is_unit_row(cells: list[str]) -> bool:
    """Whether some cells are units and none starts with a number."""
    return any(map(_UNIT.search, cells)) and not any(re.match(NUMBER, cell) for cell in cells)


def _find_header(
    head: list[str], is_known: NameTest, delimiters: str
) -> tuple[int, str, list[str]]:
    """The line, delimiter and names that best fit our column names and the rows below."""
    content = [i for i, line in enumerate(head) if is_content(line)]
    if not content:
        raise CatalogError("it is empty")
    options = []
    for delimiter in delimiters:
        width = len(split_cells(head[content[-1]], delimiter))
        for i, line in enumerate(head):
            names = split_names(line, delimiter)
            known = sum(map(is_known, names))
            fits = len(names) == width > 1
            score = (known >= 3 and fits, known if known > 1 else 0, fits, i in content, -i)
            options.append((score, i, delimiter, names))
    _, index, delimiter, names = max(options, key=lambda option: option[0])
    while names and not names[-1]:
        names.pop()
    if len(names) < 2:
        raise CatalogError(
            "it holds no table with a header of column names. If the cells are not split by "
            f"{' or '.join(map(repr, delimiters))}, pass {format_option('delimiter', '...')}"
        )
    if sum(bool(re.fullmatch(NUMBER, name)) for name in names) > len(names) / 2:
        raise CatalogError("it has no header. Add a first line with the column names")
    # Of several headers, the first starts the table, though a later one has more known names.
    for earlier in content:
        cells = split_names(head[earlier], delimiter)
        if earlier < index and 2 * len(set(cells) & set(names) - {""}) > len(names):
            return earlier, delimiter, cells[: max(i for i, cell in enumerate(cells) if cell) + 1]
    return index, delimiter, names


def _parse_units(line: str, header: str, delimiter: str, width: int) -> list[str]:
    """A unit for each column if `line` is a row of units; otherwise an empty list."""
    cells = split_cells(line.lstrip("# "), delimiter)
    if not is_unit_row(cells):
        return []
    if len(cells) >= width:
        return cells[:width]
    if delimiter != " ":
        return [] if COMMENT.match(line) else cells + [""] * (width - len(cells))
    if COMMENT.match(line) and not re.search(_BRACKETS, line):  # a remark that mentions a unit
        return []
    # In aligned text, a unit belongs to the name above it.
    centers = [sum(match.span()) / 2 for match in _NAME.finditer(header.replace("#", " "))]
    units = [""] * width
    for match in _CELL.finditer(line):
        if _UNIT.search(match[0]):
            offsets = [abs(center - sum(match.span()) / 2) for center in centers]
            units[offsets.index(min(offsets))] = match[0]
    return units


def _is_decoration(line: str, delimiter: str) -> bool:
    """Whether a line below the header is a rule, is blank, or numbers the columns."""
    if re.fullmatch(r"[,;|]+\n?", line):  # an empty row, which is counted as one
        return False
    cells = [cell for cell in split_cells(line.lstrip("# "), delimiter) if cell]
    is_rule = 2 * sum(cell.startswith("---") for cell in cells) > len(cells) and not any(
        re.match(NUMBER, cell) for cell in cells
    )
    is_blank = not line.strip('-=+:#"\n' + DELIMITERS)
    return is_rule or is_blank or all(map(_COLUMN_NUMBER.fullmatch, cells))


def _has_decimal_commas(cells: list[str]) -> bool:
    telling = [cell for cell in cells if not re.fullmatch(THOUSANDS, cell)]
    return any(re.fullmatch(COMMA_NUMBER, cell) for cell in telling) and not any(
        "." in cell and re.fullmatch(NUMBER, cell) for cell in telling
    )
