"""Results as Arrow tables, and writing one that is too long to hold."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from galmass.errors import OptionError
from galmass.spectra.photometry import GAIA_ID
from galmass.tables import write_table

_UNITS = {"RAJ2000": "deg", "DEJ2000": "deg", "D20": "Angstrom", "b": "Angstrom"}
_UNITS |= {"radial_velocity": "km/s", "radial_velocity_error": "km/s"}
_UNITS |= {"V_phi": "km/s", "d": "kpc", "parallax": "mas", "parallax_error": "mas", "EBV": "mag"}
_UNITS |= {f"pm{axis}{end}": "mas/yr" for axis in ("ra", "dec") for end in ("", "_error")}
_UNITS |= dict.fromkeys(["Teff", "e_Teff_noise", "Teff_alt"], "K")
_UNITS |= dict.fromkeys(
    ("BPmag", "Gmag", "RPmag", "Jmag", "Hmag", "bp_g0", "g_rp0", "bp_rp0", "j_h0"), "mag"
)
_SUFFIXES = (".parquet", ".fits", ".csv", ".tsv")
_GROUP = 20_000  # rows
_NO_ID = np.iinfo(np.int64).min


def as_arrow(columns: Mapping[str, np.ndarray]) -> pa.Table:
    def column(name: str, values: np.ndarray) -> pa.Array:
        missing = values == 0 if name == GAIA_ID else None
        return pa.array(values, pa.string() if values.dtype == object else None, missing)

    return pa.table({name: column(name, values) for name, values in columns.items()})


def as_frame(table: pa.Table) -> pd.DataFrame:
    """With ids that keep every digit beside missing ones."""
    frame = table.to_pandas()
    for name in {"obsid", GAIA_ID}.intersection(table.column_names):
        frame[name] = table[name].to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return frame


def from_frame(frame: pd.DataFrame) -> pa.Table:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    types = {pa.large_string(): pa.string(), pa.null(): pa.string()}
    return table.cast(pa.schema([(f.name, types.get(f.type, f.type)) for f in table.schema]))


def regrouped(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small tables joined into those of a size that is written efficiently."""
    held, rows = [], 0
    for part in parts:
        held.append(part)
        if (rows := rows + len(part)) >= _GROUP:
            yield pa.concat_tables(held)
            held, rows = [], 0
    if held:
        yield pa.concat_tables(held)


def numeric_ids(table: pa.Table) -> bool:
    """Whether every obsid is blank or a 64-bit integer. Those of late SDSS plates are not."""
    try:
        with_numeric_ids(table.select(["obsid"]))
    except pa.ArrowInvalid:
        return False
    return True


def with_numeric_ids(table: pa.Table) -> pa.Table:
    ids = pc.if_else(pc.equal(table["obsid"], ""), None, table["obsid"]).cast(pa.int64())
    return table.set_column(table.column_names.index("obsid"), "obsid", ids)


def write(parts: Callable[[], Iterable[pa.Table]], file: BinaryIO, suffix: str) -> None:
    """Write tables with the same columns as one. ``parts`` gives them, as often as it is called."""
    if suffix == ".parquet":
        _write_parquet(parts(), file)
    elif suffix == ".fits":
        _write_fits(parts, file)
    else:
        for i, part in enumerate(parts()):
            write_table(as_frame(part), file, suffix, header=i == 0)


def output_paths(*given: str | os.PathLike[str] | None) -> list[Path]:
    """Those that are not None, provided that `write` knows their formats."""
    paths = [Path(path).expanduser() for path in given if path is not None]
    for path in paths:
        if path.suffix.lower() not in _SUFFIXES:
            raise OptionError(f"{path} must end in one of {', '.join(_SUFFIXES)}.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise OptionError("The spectra and the stars need a file each.")
    return paths


def _unit(name: str) -> str:
    return "Angstrom" if "EW_" in name else _UNITS.get(name) or _UNITS.get(name.split("_")[-1], "")


def _write_parquet(parts: Iterable[pa.Table], file: BinaryIO) -> None:
    from pyarrow import parquet

    first = next(parts := iter(parts))
    # pandas' own record of the types keeps it from reading ids with blanks as floats.
    schema = pa.schema(
        [field.with_metadata({"unit": _unit(field.name)}) for field in first.schema],
        pa.Schema.from_pandas(as_frame(first[:0]), preserve_index=False).metadata,
    )
    words = [field.name for field in schema if field.type == pa.string() and field.name != "file"]
    with parquet.ParquetWriter(file, schema, use_dictionary=words) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part)


def _write_fits(parts: Callable[[], Iterable[pa.Table]], file: BinaryIO) -> None:
    """A first pass finds the number of rows and the widths of the texts, for the header."""
    from astropy.io import fits

    rows, widths = 0, dict[str, int]()
    for part in parts():
        rows += len(part)
        for name in (field.name for field in part.schema if field.type == pa.string()):
            longest = pc.max(pc.binary_length(_ascii(part[name]))).as_py() or 1
            widths[name] = max(widths.get(name, 1), longest)
    codes = {pa.float64(): ("D", ">f8"), pa.int64(): ("K", ">i8"), pa.bool_(): ("L", "S1")}
    forms = {field.name: codes.get(field.type, ("", "")) for field in part.schema}
    forms |= {name: (f"{width}A", f"S{width}") for name, width in widths.items()}
    columns = [
        fits.Column(name, form, _unit(name) or None, _NO_ID if form == "K" else None)
        for name, (form, _) in forms.items()
    ]
    header = fits.BinTableHDU.from_columns(columns, nrows=0).header
    header["NAXIS2"] = rows
    with io.BytesIO() as start:
        fits.PrimaryHDU().writeto(start)
        file.write(start.getvalue() + header.tostring().encode())
    for part in parts():
        cells = np.empty(len(part), [(name, dtype) for name, (_, dtype) in forms.items()])
        for name, (form, _) in forms.items():
            column = _ascii(part[name]) if name in widths else part[name]
            values = (column.fill_null(_NO_ID) if form == "K" else column).to_numpy()
            cells[name] = np.where(values, b"T", b"F") if form == "L" else values
        file.write(cells.tobytes())
    file.write(bytes(-rows * header["NAXIS1"] % 2880))


def _ascii(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """FITS holds only ASCII, so other characters become escapes."""
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    escaped = [text.encode("ascii", "backslashreplace").decode() for text in texts.to_pylist()]
    return pa.chunked_array([escaped], pa.string())
