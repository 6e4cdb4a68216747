"""Writing tables, in forms that galmass and a spreadsheet both read safely."""

import io
import re
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from galmass.tracers.units import our_unit

SUFFIXES = (".csv", ".tsv", ".ecsv", ".fits", ".parquet")
# A signed number or angle, or bare signs. A spreadsheet can call no function from these.
_SIGNED_VALUE = (
    r"\s*(?:[+-]+|[+-](?:[0-9]*\.?[0-9]+\.?(?:[eE][+-]?[0-9]+)?"
    r"(?:[:dhms°\x{2032}\x{2033}'\"]? ?)){1,3})\s*"
)


def write_table(
    table: pd.DataFrame, file: BinaryIO, suffix: str = ".csv", header: bool = True
) -> None:
    """In the format of one of `SUFFIXES`. FITS and ECSV get the units of galmass's columns.

    Without its ``header``, CSV or TSV continues a table that the file has already.
    """
    if suffix == ".parquet":
        table.to_parquet(file, index=False, use_dictionary=False)
    elif suffix == ".fits":
        _with_units(table, for_fits=True).write(file, format="fits")
    elif suffix == ".ecsv":
        with io.StringIO() as text:
            _with_units(table, for_fits=False).write(text, format="ascii.ecsv")
            file.write(text.getvalue().encode())
    else:
        options = csv.WriteOptions(
            include_header=header, delimiter="\t" if suffix == ".tsv" else ","
        )
        csv.write_csv(pa.Table.from_pandas(_inert(table), preserve_index=False), file, options)


def _inert(table: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def escaped(cells: pd.Series) -> pd.Series:
        if cells.dtype == bool:  # Python's spelling, which Arrow would put in lower case
            return cells.map({True: "True", False: "False"})
        text = cells.astype("string[pyarrow]")
        is_formula = text.str.match(r"\s*[=+\-@]", na=False)
        if is_formula.any():
            is_formula &= ~text.str.fullmatch(_SIGNED_VALUE, na=False)
        return text.mask(is_formula, "'" + text)

    text = table.select_dtypes(exclude="number")
    table = table.assign(**{name: escaped(cells) for name, cells in text.items()})
    return table.set_axis(escaped(pd.Series(table.columns)), axis=1)


def _with_units(table: pd.DataFrame, for_fits: bool) -> Any:
    """FITS holds only ASCII: other characters become escapes in text, and "_" in names."""
    from astropy.table import MaskedColumn, Table

    columns: dict[str, Any] = {}
    for name, cells in table.items():
        mask, unit = cells.isna().to_numpy(), our_unit(name) or None
        if cells.dtype.kind in "biuf":
            data = cells.to_numpy(getattr(cells.dtype, "numpy_dtype", cells.dtype), na_value=0)
        else:
            codes, words = pd.factorize(cells.astype("string").fillna(""))
            spelled = [w.encode("ascii", "backslashreplace") if for_fits else w for w in words]
            data = np.array(spelled, "S" if for_fits else "U")[codes]
        name = re.sub(r"\W", "_", name[:60], flags=re.ASCII) if for_fits else name
        while name in columns:
            name += "_"
        column = MaskedColumn(data, mask=mask, unit=unit, copy=False)
        columns[name] = column if mask.any() else column.filled()
    return Table(columns, copy=False)
