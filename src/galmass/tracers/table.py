"""A table as the user gave it: named columns whose cells are converted on demand."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from galmass.errors import CatalogError, OptionError
from galmass.tracers import names
from galmass.tracers.units import scale

MAX_ROWS = 20_000_000

_NINES = [float("9" * n + end) for n in (2, 3, 4, 5) for end in ("", ".9", ".99")]
_NINES += [float("9" * n + end) for n in (3, 4) for end in (".999", ".9999")]
_NINES += [float("9" * n) for n in (6, 7, 8, 9)] + [999999.9]
_SENTINELS = np.array(_NINES + [x for x in map(float, map(np.float32, _NINES)) if x % 10])
_FILL = 1e19  # and above

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
COMMA_NUMBER = r"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?"
THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_GROUPED = r"[+-]?[1-9][0-9]{0,2}(?:(?:[, ][0-9]{3})+\.|(?:[. \x{a0}\x{202f}][0-9]{3})+,)[0-9]+"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # to ASCII
_MINUS_SIGNS = "[\N{MINUS SIGN}\N{EN DASH}]"
_BLANK = r"[-.?*\x{2013}\x{2014}\x{2026}]*|[+-]?(?:nan|inf)|#?n/?a|<na>|null|none|\\n"


@dataclass(eq=False)
class Column:
    """One input column.

    Attributes:
        name: Its name in the input.
        cells: A Series, list, array, masked array or Quantity. It is never written to.
        unit: The unit that the input declares, or "".
        decimal_comma: Whether the rest of the file writes 1,5 for 1.5.
        description: What the input says of it in words or as a UCD, or "".
        frame: The coordinate frame that the input assigns to it: a `sky_frames.FrameLabel`, an
            astropy frame, or None.
        alias: The key under which it is looked up, if its name does not give it.
    """

    name: str
    cells: Any
    unit: str = ""
    decimal_comma: bool = False
    description: str = ""
    frame: Any = None
    alias: str = ""

    @property
    def key(self) -> str:
        """The key under which the column is looked up."""
        return self.alias or names.parse(self.name)[0]

    @cached_property
    def series(self) -> pd.Series:
        """The cells in native byte order, with masked ones missing and integers exact."""
        cells = self.cells
        if isinstance(cells, pd.Series):
            return cells
        if not isinstance(cells, np.ndarray):  # as objects, lest a blank turn integers to floats
            return pd.Series(np.fromiter(cells, object, len(cells)), dtype=object)
        data = np.asarray(getattr(cells, "unmasked", cells))
        if data.ndim != 1:
            raise CatalogError(f'Column "{self.name}" must hold one value in each row.')
        mask = np.broadcast_to(getattr(cells, "mask", False), data.shape)
        if data.dtype.kind == "S":
            try:
                text = pa.array(data, mask=mask).cast(pa.large_string())
            except pa.ArrowInvalid:
                raise CatalogError(f'Column "{self.name}" holds text that is not UTF-8.') from None
            return pd.Series(pd.arrays.ArrowStringArray(text))
        data = data.astype(data.dtype.newbyteorder("="))
        if data.dtype.kind in "iu":
            return pd.Series(pd.arrays.IntegerArray(data, mask.copy()), copy=False)
        series = pd.Series(data, copy=False)  # astype has made a copy
        return series.mask(mask) if mask.any() else series

    @property
    def text(self) -> pd.Series:
        """The cells as text without padding, missing where they are blank."""
        text = self.series.astype("string[pyarrow]").str.strip()
        return text.mask(text.str.lower().str.fullmatch(f"(?:{_BLANK})", na=True))

    @cached_property
    def numbers(self) -> np.ndarray:
        """The cells as floats, NaN where they are blank or hold text."""
        if self.is_numeric:
            return self.series.to_numpy(float, na_value=np.nan)
        if isinstance(self.series.dtype, pd.StringDtype) and not self.decimal_comma:
            with suppress(pa.ArrowInvalid):  # most columns are plain numbers throughout
                return _cast_to_floats(pa.array(self.series))
        text = self._with_decimal_points(_normalize_digits_and_signs(self.text))
        text = text.where(text.str.fullmatch(NUMBER, na=False))
        return text.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)

    @cached_property
    def other_text(self) -> np.ndarray:
        """Where a cell holds something that is neither a number nor a blank."""
        if self.is_numeric or not np.isnan(self.numbers).any():
            return np.zeros(len(self.series), bool)
        return self.text.notna().to_numpy() & np.isnan(self.numbers)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the cells are stored as numbers."""
        return self.series.dtype.kind in "iuf"

    @cached_property
    def filled(self) -> int:
        """How many cells hold anything but a blank or a placeholder."""
        if not self.is_flat:
            return 0
        try:
            values = self.numbers
        except CatalogError:  # which matters only if the column is used
            return int(self.text.count())
        return int(((np.isfinite(values) & ~is_placeholder(values)) | self.other_text).sum())

    @property
    def is_flat(self) -> bool:
        """Whether each row holds one value."""
        if isinstance(self.cells, pd.Series):
            return not pa.types.is_nested(getattr(self.cells.dtype, "pyarrow_dtype", pa.null()))
        return getattr(self.cells, "ndim", 1) == 1

    @cached_property
    def typed(self) -> pd.Series:
        """The cells as numbers if they all spell one, with integers exact; else as they are."""
        if self.series.dtype.kind in "biufM":
            return self.series
        text = self.text
        if text.str.fullmatch(r"0|-?[1-9][0-9]{0,18}", na=True).all():
            with suppress(ValueError):  # beyond 64 bits
                return text.astype("int64[pyarrow]").astype("Int64")
        elif not text.str.fullmatch(r"0[0-9]+|[0-9]{16,}", na=False).any():
            with suppress(CatalogError):
                if np.isfinite(self.numbers).sum() == text.notna().sum():
                    return pd.Series(self.numbers)
        return self.series.astype("string[pyarrow]").str.strip()

    def _with_decimal_points(self, text: pd.Series) -> pd.Series:
        grouped = text.str.fullmatch(f"(?:{_GROUPED})", na=False)  # 1,234.5 or 1.234,5
        if grouped.any():
            parts = text[grouped].str.extract(r"(.*)[.,](.*)")
            text = text.mask(
                grouped, parts[0].str.replace(r"[^-0-9]", "", regex=True) + "." + parts[1]
            )
        comma = text.str.fullmatch(COMMA_NUMBER, na=False)
        if not (comma.any() or self.decimal_comma):
            return text
        doubtful = text.str.fullmatch(THOUSANDS, na=False) & ~grouped
        if self.decimal_comma or (comma & ~doubtful).any():
            doubtful &= ~comma
        if doubtful.any():
            raise CatalogError(
                f'"{text[doubtful].iloc[0]}" in column "{self.name}" could have a decimal mark or '
                "a thousands separator. Write all numbers with decimal points and no separators."
            )
        return text.str.replace(",", ".")


@dataclass
class RawTable:
    """Columns of equal length, their row labels, and remarks on how they were read.

    Attributes:
        fetch: Loads a column by name, for a file of which only some columns were loaded.
        frame: The `sky_frames.FrameLabel` that the input states for the whole table, or None.
        error_hint: A sentence on how to add errors to this kind of input, or "".
        velocity_system: The SPECSYS that it states, in upper case, or "".
    """

    columns: list[Column]
    index: pd.Index
    notes: list[str] = field(default_factory=list)
    fetch: Callable[[str], list[Column]] | None = None
    frame: Any = None
    error_hint: str = ""
    velocity_system: str = ""

    @property
    def is_upper_case(self) -> bool:
        """Whether all the names are in capitals, which then tell nothing."""
        return all(column.name == column.name.upper() for column in self.columns)


def _cast_to_floats(cells: Any) -> np.ndarray:
    """NaN for empty cells and infinities. Raises `pyarrow.ArrowInvalid` for any other text."""
    first_cells = cells[:1000]  # if only later cells are padded, the caller's general path runs
    if not pc.ascii_trim_whitespace(first_cells).equals(first_cells):
        cells = pc.ascii_trim_whitespace(cells)
    if pc.any(is_empty := pc.equal(cells, "")).as_py():
        cells = pc.if_else(is_empty, None, cells)
    values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def _normalize_digits_and_signs(text: pd.Series) -> pd.Series:
    """Replace full-width characters and typeset minus signs with ASCII."""
    is_full_width = text.str.contains("[\uff01-\uff5e]", na=False)
    if is_full_width.any():
        text = text.mask(is_full_width, text[is_full_width].str.translate(_FULL_WIDTH))
    return text.str.replace(_MINUS_SIGNS, "-", regex=True)


def is_placeholder(values: np.ndarray, least: float = 999) -> np.ndarray:
    """Where numbers such as -9999 or 1e20 stand for a blank. None is smaller than ``least``."""
    size = np.abs(values)
    return (size >= least) & (np.isin(size, _SENTINELS) | (size >= _FILL))


def some_rows(values: np.ndarray) -> slice:
    """Rows spread through a long column that are enough to tell its typical size."""
    rows = slice(None, None, len(values) // 10_000 + 1)
    return rows if np.count_nonzero(np.abs(values[rows]) > 0) > 500 else slice(None)


def floats(values: Any, unit: str = "") -> np.ndarray:
    """Any numbers as an array, NaN and not zero where masked; in ``unit`` if they state theirs."""
    if hasattr(values, "to_numpy"):
        return values.to_numpy(float, na_value=np.nan)
    plain = np.asarray(getattr(values, "unmasked", values), float)
    if unit and (own := get_unit(values)):
        if (factor := scale(own, unit)) is None:
            raise OptionError(f'Values in "{own}" cannot be converted to {unit}.')
        plain = factor * plain
    return np.where(values.mask, np.nan, plain) if hasattr(values, "mask") else plain


def check_size(rows: int) -> None:
    """Refuse a table that is too long."""
    if rows > MAX_ROWS:
        raise CatalogError(f"The catalog has more than {MAX_ROWS:,} rows. Select the halo first.")


def get_unit(cells: Any) -> str:
    """The unit of a Quantity or an astropy column, or ""."""
    unit = None if isinstance(cells, pd.Series) else getattr(cells, "unit", None)
    return "" if unit is None else str(unit)
