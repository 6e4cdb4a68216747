"""DESI's stellar catalogs: row-aligned FITS tables, of whose many columns we need few."""

from typing import IO, Any

import numpy as np
import pandas as pd

from galmass.errors import CatalogError
from galmass.tracers import names
from galmass.tracers.memory import from_hdu
from galmass.tracers.table import Column, RawTable

_PIPELINES = ("RVTAB", "SPTAB")  # velocities and labels come from the first that the file has
_TABLES = (*_PIPELINES, "GAIA", "FIBERMAP")  # a name that two of them have is taken from the first
_KNOWN = names.KNOWN_KEYS | {"survey", "absmagg"}
# The fibre map's astrometry is for pointing and has no errors. Gaia's velocities are not DESI's.
_RIVALS = {
    "FIBERMAP": ("PM", "PARALLAX", "GAIA_", "FIBER_"),
    "GAIA": ("RADIAL_VELOCITY", "DESIG"),
}
_COLUMN_KEYWORDS = ("TTYPE", "TFORM", "TUNIT", "TNULL", "TSCAL", "TZERO", "TDIM", "TCOMM", "TUCD")
_BLOCK_BYTES = 1 << 20


def is_desi_file(hdus: list[Any]) -> bool:
    """Whether the tables include one of a DESI pipeline."""
    return any(hdu.name in _PIPELINES for hdu in hdus)


def read_desi(file: IO[bytes], hdus: list[Any], named: set[str]) -> RawTable:
    """Load the columns that galmass can use, and those whose keys are in ``named``."""
    hdus = sorted(hdus, key=lambda hdu: (*_TABLES, hdu.name).index(hdu.name))
    main = hdus[0]
    named = named | {key for name in named for key in names.error_keys(name)}
    columns: dict[str, Column] = {}
    notes = []
    for hdu in hdus:
        is_other_pipeline = hdu.name in _PIPELINES and hdu is not main
        if hdu.header["NAXIS2"] != main.header["NAXIS2"]:
            if hdu.name in _TABLES and not is_other_pipeline:
                raise CatalogError(f"its tables {main.name} and {hdu.name} differ in length")
            notes.append(f"the table {hdu.name} was not read: it is not as long as {main.name}")
            continue
        selected = [
            name
            for name in hdu.columns.names
            if (not is_other_pipeline and _is_useful(hdu.name, name.upper(), columns))
            or (names.parse(name)[0] in named and name.upper() not in columns)
        ]
        for column in from_hdu(_select_columns(file, hdu, selected)).columns if selected else []:
            name = column.name.upper()
            first = columns.setdefault(name, column)
            if name == "TARGETID" and not first.series.equals(column.series):
                raise CatalogError(
                    f"the rows of {hdu.name} are not those of {main.name}, by TARGETID"
                )
            if name == "EBV" and first is not column:  # each is blank or 0 where its survey is
                columns[name] = Column(name, np.fmax(first.numbers, column.numbers))
    if "EBV" in columns and "FLUX_G" in columns:
        ebv, flux = columns["EBV"].numbers, columns["FLUX_G"].numbers
        columns["EBV"] = Column("EBV", np.where((ebv == 0) & ~(flux > 0), np.nan, ebv))
    return RawTable(list(columns.values()), pd.RangeIndex(main.header["NAXIS2"]), notes)


def _is_useful(table: str, name: str, loaded: dict[str, Column]) -> bool:
    if table == "SCORES" or name.startswith(_RIVALS.get(table, ())):
        return False
    if name in ("RA", "DEC", "L", "B") and loaded.keys() >= {"TARGET_RA", "TARGET_DEC"}:
        return False
    return name in ("TARGETID", "EBV") or (name not in loaded and names.parse(name)[0] in _KNOWN)


def _select_columns(file: IO[bytes], hdu: Any, selected: list[str]) -> Any:
    """An HDU with only the `selected` columns, whose bytes are copied a block of rows at a time.

    astropy loads or maps a whole table, which is 13 GB in all for `mwsall`.
    """
    from astropy.io import fits

    layout = hdu.columns.dtype
    row_count = hdu.header["NAXIS2"]
    rows = np.empty(row_count, [(name, layout[name]) for name in selected])
    file.seek(hdu.fileinfo()["datLoc"])
    step = max(_BLOCK_BYTES // layout.itemsize, 1)
    for start in range(0, row_count, step):
        count = min(step, row_count - start)
        block = np.frombuffer(file.read(count * layout.itemsize), layout, count)
        rows[start : start + count] = block[selected]

    header = fits.BinTableHDU().header
    header.update(NAXIS1=rows.itemsize, NAXIS2=row_count, TFIELDS=len(selected))
    for number, name in enumerate(selected, 1):
        source_number = hdu.columns.names.index(name) + 1
        for keyword in _COLUMN_KEYWORDS:
            if (value := hdu.header.get(f"{keyword}{source_number}")) is not None:
                header[f"{keyword}{number}"] = value
    return fits.BinTableHDU.fromstring(
        b"".join([header.tostring().encode(), rows.view(np.uint8).data]),
        uint=True,
        character_as_bytes=True,
    )
