"""VOTables."""

import io
import math
import re
from typing import IO

from galmass.errors import CatalogError
from galmass.tracers.formats.choice import NameTest, choose_table
from galmass.tracers.formats.limits import check_declared_size
from galmass.tracers.memory import from_memory
from galmass.tracers.sky_frames import FrameLabel
from galmass.tracers.table import RawTable


def read_votable(file: IO[bytes], is_known: NameTest) -> RawTable:
    """Read a table, with the frame of each field's COOSYS."""
    from astropy.io import votable

    content = file.read()
    if re.search(rb"<(\w+:)?STREAM\s[^>]*href", content):
        raise CatalogError("it only links to its rows. Save the table with the rows inside")
    check_declared_size(file, _count_rows(content), _estimate_row_bytes(content))
    document = votable.parse(io.BytesIO(content), verify="ignore")
    elements = {
        f"table {number} {element.name or ''}".strip(): element
        for number, element in enumerate(document.iter_tables(), 1)
    }
    names = {label: [field.name for field in element.fields] for label, element in elements.items()}
    label, notes = choose_table(names, is_known)
    table = from_memory(elements[label].to_table(use_names_over_ids=True))
    table.notes += notes
    if any(
        info.name == "QUERY_STATUS" and info.value == "OVERFLOW" for info in document.iter_info()
    ):
        table.notes.append("the archive truncated the result at its row limit (OVERFLOW)")

    frame_by_id = {
        system.ID: FrameLabel(system.system or "", system.equinox or "")
        for system in document.iter_coosys()
    }
    for column, field in zip(table.columns, elements[label].fields, strict=True):
        column.frame = frame_by_id.get(field.ref)
    if len(frame_by_id) == 1 and not any(column.frame for column in table.columns):
        (table.frame,) = frame_by_id.values()
    return table


def _count_rows(content: bytes) -> int:
    """The rows that are written out or, if more, the `nrows` that astropy would allocate."""
    declared = map(int, re.findall(rb"""nrows\s*=\s*["']\s*(\d+)""", content))
    return max(content.count(b"<TR"), sum(declared))


def _estimate_row_bytes(content: bytes) -> int:
    """Four bytes for each character or element of the fixed-size arrays, and for each field."""
    shapes = re.findall(rb"""arraysize\s*=\s*["']([\dx]+)["']""", content)
    element_count = sum(math.prod(map(int, shape.split(b"x"))) for shape in shapes)
    return 4 * (element_count + content.count(b"<FIELD"))
