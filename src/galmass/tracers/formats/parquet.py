"""Parquet files."""

from typing import IO

import pandas as pd

from galmass.tracers.formats.limits import check_declared_size
from galmass.tracers.memory import from_memory, join_description
from galmass.tracers.table import Column, RawTable


def read_parquet(file: IO[bytes]) -> RawTable:
    """Read a table, with astropy's metadata or with each field's unit and description."""
    from pyarrow import parquet

    reader = parquet.ParquetFile(file)
    check_declared_size(file, reader.metadata.num_rows, 8 * reader.metadata.num_columns)
    if b"table_meta_yaml" in (reader.schema_arrow.metadata or {}):
        from astropy.table import Table

        return from_memory(Table.read(file, format="parquet"))
    table = reader.read()
    columns = []
    for field, cells in zip(table.schema, table.columns, strict=True):
        unit, description, ucd = (
            (field.metadata or {}).get(key, b"").decode()
            for key in (b"unit", b"description", b"ucd")
        )
        series = pd.Series(pd.arrays.ArrowExtensionArray(cells))
        columns.append(
            Column(field.name, series, unit, description=join_description(description, ucd))
        )
    return RawTable(columns, pd.RangeIndex(table.num_rows))
