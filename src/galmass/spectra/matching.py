"""Which row of a user's table belongs to each spectrum."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from galmass.errors import CatalogError
from galmass.option_syntax import format_option
from galmass.spectra.paths import FITS_SUFFIXES, TEXT_SUFFIXES

if TYPE_CHECKING:
    import pandas as pd

    from galmass.tracers.columns import Finder
    from galmass.tracers.table import Column

type Array = np.ndarray
FILE_KEYS = ["file", "filename", "path", "specname"]
_IDS = ["obsid", "specobjid", "targetid"]
_RADIUS = 2 / 3600  # deg


class NoKeysError(CatalogError):
    """The table has neither ids, files nor positions."""


@dataclass(frozen=True, eq=False)
class Index:
    """The sorted keys of some rows of a table.

    Attributes:
        by: "obsid", "file" or "position".
        keys: Whole numbers for the first two, and declinations for the last.
    """

    by: str
    keys: Array
    ra: Array | None

    def rows(self, records: Array) -> Array:
        """The place of each spectrum, or -1 if it is not listed."""
        if not len(self.keys):
            return np.full(len(records), -1)
        if self.ra is not None:
            places = records[["ra", "dec"]].tolist()
            return np.array([self._nearest(*place) for place in places], int)
        wanted = np.array([_key(text, self.by) for text in records[self.by]], np.uint64)
        rows = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        return np.where((self.keys[rows] == wanted) & (records[self.by] != ""), rows, -1)

    def select(self, is_kept: Array) -> Index:
        """Return the index of the keys for which ``is_kept`` is true."""
        return Index(self.by, self.keys[is_kept], None if self.ra is None else self.ra[is_kept])

    def can_match(self, records: Array) -> bool:
        """Whether any of the spectra has a key of this kind."""
        return bool(
            np.any(records[self.by] != "" if self.ra is None else np.isfinite(records["ra"]))
        )

    def _nearest(self, ra: float, dec: float) -> int:
        assert self.ra is not None
        start, stop = np.searchsorted(self.keys, [dec - _RADIUS, dec + _RADIUS])
        across = ((self.ra[start:stop] - ra + 180) % 360 - 180) * np.cos(np.radians(dec))
        gaps = np.hypot(across, self.keys[start:stop] - dec)
        return int(start + gaps.argmin()) if (gaps < _RADIUS).any() else -1


def index_of(
    finder: Finder, ids: str, wanted: Array, rank: Array, what: str
) -> tuple[Index, Array]:
    """An index of the ``wanted`` rows, and those rows in its order.

    Args:
        ids: The name under which the user may have chosen the column of ids.
        rank: Of rows with the same key, the lowest is used.
        what: Names the wanted rows' content, for a message.
    """
    by, keys, ra, has_key = _keys(finder, ids)
    (rows,) = np.nonzero(has_key & wanted)
    if not len(rows):
        raise CatalogError(f"No row of the catalog has both {what} and its {by}.")
    rows = rows[np.lexsort((rank[rows], keys[rows]))]
    return Index(by, keys[rows], None if ra is None else ra[rows]), rows


def _keys(finder: Finder, name: str) -> tuple[str, Array, Array | None, Array]:
    from galmass.tracers.places import read_position

    ids = [finder.chosen[name]] if name in finder.chosen else finder.candidates(_IDS)
    for by, columns in (("obsid", ids), ("file", finder.candidates(FILE_KEYS))):
        for column in columns:
            if column is not None and (found := _column_keys(column, by))[1].any():
                return by, found[0], None, found[1]
    try:
        ra, dec = read_position(finder)
    except CatalogError as error:
        raise NoKeysError(
            "To be matched to spectra, a catalog needs a column obsid, specobjid, targetid or "
            f"file, or else positions. {error}"
        ) from None
    return "position", dec, ra, np.isfinite(ra + dec)


def _column_keys(column: Column, by: str) -> tuple[Array, Array]:
    if by == "obsid" and not column.is_numeric:
        column = replace(column, cells=_ungrouped(column.text))
    cells = column.typed
    present = cells.notna().to_numpy()
    if cells.dtype.kind == "f":
        if ((cells.abs() >= 2**53) | (cells % 1 > 0)).any():
            raise CatalogError(
                f'The ids in "{column.name}" are floats and have lost digits. Save them as whole '
                f"numbers, or match by position with {format_option('columns', {'obsid': None})}."
            )
        return cells.fillna(0).to_numpy(np.int64).view(np.uint64), present
    if cells.dtype.kind in "iu":
        return cells.fillna(0).to_numpy(f"{cells.dtype.kind}8").view(np.uint64), present
    texts = column.text
    keys = np.array([_key(text, by) for text in texts.fillna("").tolist()], np.uint64)
    return keys, texts.notna().to_numpy()


def _ungrouped(ids: pd.Series) -> pd.Series:
    """Without a spreadsheet's thousands separators, unless they are all a decimal point."""
    grouped = ids.str.fullmatch(r"[0-9]{1,3}(?:[.,' \xa0][0-9]{3})+", na=False)
    if ids.str.fullmatch(r"[0-9]+[.,]000", na=True).all():
        return ids
    return ids.mask(grouped, ids.str.replace(r"[^0-9]", "", regex=True)) if grouped.any() else ids


def _key(text: str, by: str) -> int:
    """An id's own number if it fits, or else a hash. A file is known by its name alone."""
    if by == "file":
        text = text.lower().replace("\\", "/").rpartition("/")[2]
        text = text.removesuffix(".gz").removesuffix(".fz")
        text = text.rpartition(".")[0] if text.endswith(FITS_SUFFIXES + TEXT_SUFFIXES) else text
    digits = text.removeprefix("-")
    if digits.isascii() and digits.isdigit() and len(digits) <= 20 and int(text) < 2**64:
        return int(text) % 2**64
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
