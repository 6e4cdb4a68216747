"""A user's lists of the members of dwarf galaxies and clusters."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from galmass.dynamics.frame import unit_vectors
from galmass.errors import CatalogError
from galmass.tracers import extras
from galmass.tracers.columns import Finder, open_table
from galmass.tracers.labels import read_labels
from galmass.tracers.places import read_position
from galmass.tracers.view import Stars

type Array = np.ndarray
_LEAST_GAIA_ID = 2**32
_OTHER_IDS = ("targetid", "specobjid", "objid", "catalogid")  # as long as Gaia's


class Members(NamedTuple):
    """ICRS unit vectors (star, xyz) and Gaia ids. Either may be empty."""

    direction: Array
    ids: Array

    def match(self, stars: Stars, reach: float) -> Array:
        """Which stars have a listed id, or lie within ``reach`` degrees of a listed position."""
        from scipy.spatial import KDTree

        ids = _gaia_ids(stars.columns.get("source_id"), len(stars))
        if stars.source and _has_other_ids(stars.source):
            ids[:] = 0
        if not (self.direction.size or ids.any()):
            raise CatalogError("The list of members has only Gaia ids, and the catalog has none.")
        found = pd.Series(ids).isin(self.ids).to_numpy(copy=True)
        (rows,) = np.nonzero(np.isfinite(stars.direction[:, 0]))
        chord = 2 * np.sin(np.radians(reach) / 2)
        gap = KDTree(self.direction).query(stars.direction[rows], distance_upper_bound=chord)[0]
        found[rows] |= np.isfinite(gap)
        return found


def read_members(source: Any, columns: Mapping[str, str | None] | None) -> Members:
    """The likely members in a table of positions, Gaia ids or both."""
    finder = open_table(source, columns)
    ids = _gaia_ids(read_labels(finder).get("source_id"), len(finder.table.index))
    if _has_other_ids(finder):
        ids[:] = 0
    direction = np.full((len(ids), 3), np.nan)
    if not ids.any() or finder.value("ra") or finder.value("l"):
        direction = unit_vectors(*read_position(finder))
    is_placed = np.isfinite(direction[:, 0]) & ~finder.failed
    likely = _likely(finder, is_placed | (ids > 0))
    return Members(direction[likely & is_placed], ids[likely & (ids > 0)])


def _has_other_ids(finder: Finder) -> bool:
    origin = finder.origins.get("source_id")
    return origin is not None and origin.key in _OTHER_IDS


def _likely(finder: Finder, is_star: Array) -> Array:
    """Every row, unless the table has a verdict or a probability, as a fraction or in per cent."""
    for column, words in extras.words(finder, "membership"):
        if words.notna().any() and np.isnan(column.numbers).all():
            return words.isin(["true", "t", "yes", "y", "m", "member"])
    probability = extras.numbers(finder, "membership")
    if probability is None:
        return np.ones(len(finder.table.index), bool)
    return probability >= (50 if (probability[is_star] > 1).any() else 0.5)


def _gaia_ids(ids: Any, rows: int) -> Array:
    """0 where there is none. Small numbers only count the rows of their own table."""
    if ids is None or ids.dtype.kind != "i":
        return np.zeros(rows, np.int64)
    values = ids.to_numpy(np.int64, na_value=0)
    return np.where(values > _LEAST_GAIA_ID, values, 0)
