"""Tables in memory: DataFrames, astropy Tables, SkyCoords, dicts and record arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from galmass.errors import CatalogError
from galmass.tracers import skycoords
from galmass.tracers.sky_frames import apply_keywords, parse_comments, parse_keywords
from galmass.tracers.table import Column, RawTable, get_unit


def from_memory(source: Any) -> RawTable:
    """Wrap a DataFrame, astropy Table, SkyCoord, dict or record array without copying it."""
    if isinstance(source, pd.DataFrame):
        return RawTable([Column(str(name), cells) for name, cells in source.items()], source.index)
    if skycoords.is_skycoord(source):
        return _build_table({"": source})
    if isinstance(source, Mapping):
        return _build_table(_broadcast_scalars(source))
    if hasattr(source, "itercols"):
        table = _build_table(source.columns)
        apply_keywords(table, source.meta)
        apply_keywords(
            table, parse_comments(f"#{line}" for line in source.meta.get("comments", ()))
        )
        return table
    if isinstance(source, np.ndarray) and hasattr(source, "columns"):
        from astropy.io.fits import BinTableHDU

        return from_hdu(BinTableHDU(source))
    if isinstance(source, np.ndarray) and source.dtype.names:
        return _build_table({name: np.atleast_1d(source[name]) for name in source.dtype.names})
    raise CatalogError(
        "A catalog must be a DataFrame, an astropy Table, a SkyCoord, a dict of columns, a record "
        f"array or the path of a file, not {type(source)}."
    )


def from_hdu(hdu: Any) -> RawTable:
    """A FITS table, with the null values, descriptions and frames that its header states."""
    from astropy.io.fits import TableHDU
    from astropy.table import Table

    header, stored = hdu.header, hdu.data.view(np.ndarray)
    if isinstance(hdu, TableHDU):
        # Table.read fails on the text of an ASCII table's TNULL, so its fields are taken directly.
        table = from_memory({name: hdu.data[name] for name in hdu.columns.names})
        apply_keywords(table, header)
        for column, declared in zip(table.columns, hdu.columns, strict=True):
            column.unit = declared.unit or ""
    else:
        options = {"unit_parse_strict": "silent", "mask_invalid": False, "strip_spaces": False}
        table = from_memory(Table.read(hdu, **options))
    number_by_name = {name: number for number, name in enumerate(hdu.columns.names, 1)}
    for column in table.columns:
        if not (number := number_by_name.get(column.name)) or column.frame is not None:
            continue
        texts = [header.get(f"{keyword}{number}") for keyword in ("TCOMM", "TUCD")]
        texts.append(header.comments[f"TTYPE{number}"])
        column.description = join_description(column.description, *texts)
        column.frame = parse_keywords(
            {"RADESYS": header.get(f"RADE{number}"), "EQUINOX": header.get(f"EQUI{number}")}
        )
        if (null := header.get(f"TNULL{number}")) is not None:
            column.cells = _mask_null(column.cells, stored[column.name], null)
    return table


def _mask_null(cells: Any, stored: np.ndarray, null: int | str) -> np.ndarray:
    """TNULL is a stored value. astropy compares it after scaling, and not in ASCII tables."""
    if stored.dtype.kind == "S":
        is_null = np.strings.strip(stored) == str(null).strip().encode()
    else:
        is_null = stored == null
    values = np.asarray(getattr(cells, "unmasked", cells))
    return np.ma.array(values, mask=is_null | getattr(cells, "mask", False))


def join_description(*texts: Any) -> str:
    """One line from a column's description, UCD and comments, any of which may be None."""
    return " ".join(" ".join(str(text) for text in texts if text).split())


def _build_table(cells_by_name: Mapping[Any, Any]) -> RawTable:
    columns, error_hint = [], ""
    for name, cells in cells_by_name.items():
        if skycoords.is_skycoord(cells):
            columns += skycoords.expand_skycoord(str(name), cells)
            error_hint = skycoords.ERROR_HINT
        else:
            values, description = _strip_quantity(cells), _get_description(cells)
            columns.append(Column(str(name), values, get_unit(cells), description=description))
    index = pd.RangeIndex(len(columns[0].cells) if columns else 0)
    return RawTable(columns, index, error_hint=error_hint)


def _strip_quantity(cells: Any) -> Any:
    """A view of a Quantity's values, since a QTable's own columns cannot be pickled."""
    if not hasattr(cells, "to_value"):
        return cells
    values = np.asarray(getattr(cells, "unmasked", cells))
    return np.ma.array(values, mask=cells.mask) if hasattr(cells, "mask") else values


def _get_description(cells: Any) -> str:
    """Of an astropy column, or of a Quantity that has been one, with its UCD."""
    if not isinstance(cells, np.ndarray):
        return ""
    info = cells.info if "info" in getattr(cells, "__dict__", ()) else cells
    meta = getattr(info, "meta", None) or {}
    return join_description(getattr(info, "description", None), meta.get("ucd"))


def _broadcast_scalars(source: Mapping[Any, Any]) -> dict[Any, Any]:
    """Single values are repeated for every row, as a DataFrame does."""
    lengths = {
        name: len(cells)
        for name, cells in source.items()
        if isinstance(cells, list | tuple | range) or np.ndim(cells) > 0
    }
    first = next(iter(lengths), None)
    row_count = lengths.get(first, 1)
    result = dict(source)
    for name, cells in source.items():
        if lengths.get(name, row_count) != row_count:
            raise CatalogError(
                f'Column "{name}" has {lengths[name]} rows, but "{first}" has {row_count}.'
            )
        if name in lengths:
            continue
        if get_unit(cells) or skycoords.is_skycoord(cells):
            result[name] = np.broadcast_to(cells, row_count, subok=True)
        else:
            result[name] = [getattr(cells, "value", cells)] * row_count
    return result
