"""Identifiers and names, with every digit kept."""

from typing import Any

import numpy as np
import pandas as pd

from galmass.tracers.columns import Finder
from galmass.tracers.names import ALIASES, VALUE_KEYS
from galmass.tracers.table import Column

_INTEGER = r"(?:0|-?[1-9][0-9]{0,18})"
_ROUNDED = r"(?:[0-9](?:[.,][0-9]+)?[eE]\+?[0-9]+|[0-9]{16,}\.0+)"
_GAIA_ID = rf"(?i:gaia ?e?dr[0-9] ?)?(?:[0-9]{{10,}}|{_ROUNDED})"


def read_labels(finder: Finder) -> dict[str, Any]:
    """``source_id`` and ``name``, if the table has them."""
    labels = {}
    for name in ("source_id", "name"):
        if column := _find_label(finder, name):
            labels[name] = (
                column.text.array if name == "name" else _identifiers(column, finder.notes)
            )
            finder.origins[name] = column
    return labels


def id_codes(ids: Any) -> np.ndarray:
    """One integer for each distinct id, which is -1 for a blank, a placeholder or a rounded id."""
    if ids.dtype.kind != "i":
        void = pd.Series(ids).str.fullmatch(f"(?:0|-[0-9]+|9{{4,}}|{_ROUNDED})", na=True)
        return pd.factorize(pd.Series(ids).mask(void))[0]
    codes = ids.to_numpy(np.int64, na_value=-1, copy=True)
    (small,) = np.nonzero(codes < 10**12)
    nines = [10**digits - 1 for digits in range(4, 13)]
    codes[small[(codes[small] <= 0) | np.isin(codes[small], nines)]] = -1
    return codes


def has_gaia_ids(finder: Finder) -> bool:
    """Whether the ids are Gaia's, which name stars. Other ids may name observations."""
    column = finder.origins.get("source_id")
    if column is None or column.key not in ALIASES["source_id"][0]:
        return False
    return column.key != "source" or _holds_gaia_ids(column)


def _holds_gaia_ids(column: Column) -> bool:
    """Whether most of the first filled cells have the form of Gaia's ids."""
    cells = Column(column.name, column.series.dropna().iloc[:1000])
    return bool(
        _as_text(cells).dropna().str.fullmatch(_GAIA_ID).to_numpy(bool).sum() * 2 > cells.filled
    )


def _find_label(finder: Finder, name: str) -> Column | None:
    """The preferred column with any data.

    "Source" is VizieR's name for Gaia's id, but other tables give references under it. Unless it
    holds Gaia's ids, it counts last, and only if none of its values is repeated.
    """
    if name in finder.chosen:
        return finder.chosen[name]
    fallback = None
    for column in finder.candidates(VALUE_KEYS[name]):
        if not column.filled:
            continue
        if column.key != "source" or _holds_gaia_ids(column):
            return column
        if column.text.dropna().is_unique:
            fallback = column
        else:
            finder.notes.append(f'"{column.name}" is not taken as an id, since its values repeat')
    return fallback


def _identifiers(column: Column, notes: list[str]) -> Any:
    """A nullable integer array if all the ids are exact integers, or else a text array."""
    ids = column.series
    if ids.dtype.kind != "i":
        ids = _as_text(column)
        if ids.str.fullmatch(_ROUNDED, na=False).any():
            notes.append(
                f'the ids in "{column.name}" arrived as floats and have lost digits: they are '
                "kept as text and cannot be matched to other catalogs"
            )
        if not ids.str.fullmatch(_INTEGER, na=True).all():
            return ids.array
        try:
            ids = ids.astype("int64[pyarrow]")
        except ValueError:  # beyond 64 bits
            return ids.array

    values = ids.to_numpy(np.int64, na_value=0, copy=True)
    missing = ids.isna().to_numpy() | (values == -9999)
    if values.max() > 10**12:  # among survey ids these are placeholders, not row numbers
        missing |= np.isin(values, [0, -1, -999, 999999])
    return pd.arrays.IntegerArray(values, missing)


def _as_text(column: Column) -> pd.Series:
    """Whole numbers lose their ".0", and floats too large to be exact get an exponent."""
    dtype = column.series.dtype
    if dtype.kind != "f" or (np.nan_to_num(column.numbers) % 1).any():
        return column.text.str.replace(r"^(-?[0-9]{1,15})\.0+$", r"\1", regex=True)
    exact_below = 2 ** (np.finfo(getattr(dtype, "numpy_dtype", dtype)).nmant + 1)
    text = [f"{x:.0f}" if abs(x) < exact_below else f"{x:.15e}" for x in column.numbers]
    return pd.Series(text, dtype="string[pyarrow]").where(np.isfinite(column.numbers))
