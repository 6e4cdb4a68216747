"""HDF5 files: a compound dataset as astropy writes it, or a group with a dataset per column."""

from collections import defaultdict
from typing import IO, Any

import numpy as np
import pandas as pd

from galmass.errors import CatalogError
from galmass.tracers.formats.choice import NameTest, choose_table
from galmass.tracers.formats.limits import check_declared_size
from galmass.tracers.memory import from_memory, join_description
from galmass.tracers.sky_frames import apply_keywords
from galmass.tracers.table import Column, RawTable

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_ASTROPY_METADATA_SUFFIX = ".__table_column_meta__"


def read_hdf5(file: IO[bytes], is_known: NameTest) -> RawTable:
    """Read the table with the most known columns."""
    import h5py
    from astropy.table import Table

    with h5py.File(file, "r") as root:
        tables = _find_tables(root)
        names = {label: _get_column_names(datasets) for label, datasets in tables.items()}
        label, notes = choose_table(names, is_known)
        datasets = tables[label]
        check_declared_size(file, len(datasets[0]), sum(data.dtype.itemsize for data in datasets))
        if any(dataset.external or dataset.is_virtual for dataset in datasets):
            raise CatalogError("it only links to its rows. Save the table with the rows inside")
        if datasets[0].dtype.names:
            table = from_memory(Table.read(root, path=datasets[0].name, format="hdf5"))
        else:
            table = RawTable(list(map(_read_column, datasets)), pd.RangeIndex(len(datasets[0])))
        for parent in (datasets[0].parent, root):
            apply_keywords(table, _read_attributes(parent))
    table.notes += notes
    return table


def _find_tables(root: Any) -> dict[str, list[Any]]:
    """Each compound dataset, and each set of equally long plain datasets in one group."""
    import h5py

    tables = defaultdict(list)

    def add_dataset(path: str, item: Any) -> None:
        if "pandas_type" in item.attrs:
            raise CatalogError(
                "it is in the HDF5 layout of pandas. Load it with pandas.read_hdf and pass the "
                "DataFrame, or save it as Parquet"
            )
        if not isinstance(item, h5py.Dataset) or item.ndim != 1:
            return
        if item.dtype.names:
            tables[item.name].append(item)
        elif not path.endswith(_ASTROPY_METADATA_SUFFIX):
            tables[f"{item.parent.name} ({len(item)} rows)"].append(item)

    root.visititems(add_dataset)
    return tables


def _get_column_names(datasets: list[Any]) -> list[str]:
    return datasets[0].dtype.names or [dataset.name.rpartition("/")[2] for dataset in datasets]


def _read_column(dataset: Any) -> Column:
    attributes = _read_attributes(dataset)
    cells = dataset.asstr()[:] if dataset.dtype.kind == "O" else dataset[:]
    if "_fillvalue" in attributes:
        cells = np.ma.masked_equal(cells, attributes["_fillvalue"])
    unit = attributes.get("unit") or attributes.get("units") or ""
    description = join_description(*map(attributes.get, ("description", "long_name", "ucd")))
    return Column(dataset.name.rpartition("/")[2], cells, str(unit), description=description)


def _read_attributes(item: Any) -> dict[str, Any]:
    """With lower-case keys and decoded text."""
    return {
        key.lower(): value.decode() if isinstance(value, bytes) else value
        for key, value in item.attrs.items()
    }
