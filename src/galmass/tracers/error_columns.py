"""The columns that give a value's error in other ways than by one column named after it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from galmass.tracers import names
from galmass.tracers.table import Column

type Array = np.ndarray
type ColumnLookup = Callable[[list[str]], list[Column]]

_SIDES = [
    *(("lower", "upper"), ("low", "high"), ("low", "up"), ("low", "upp"), ("lo", "hi")),
    *(("lo", "up"), ("down", "up"), ("minus", "plus"), ("neg", "pos")),
]
_SHORT_SIDES = [("m", "p"), ("l", "u"), ("l", "h"), ("2", "1")]
_PERCENTILES = [("16", "84"), ("p16", "p84"), ("q16", "q84")]
_ERROR_WORDS = ("e", "err", "error", "unc")
_BARE_ERROR_NAME = re.compile(r"(?:er|err|error|unc)[._]?\d*|\+/?-|±", re.IGNORECASE)


class Sides(NamedTuple):
    """The two columns of an asymmetric error.

    Attributes:
        may_be_bounds: Whether their names also fit the ends of an interval, as `dist_lower` does.
    """

    lower: Column
    upper: Column
    may_be_bounds: bool


def find_sides(key: str, find_columns: ColumnLookup) -> Sides | None:
    """The columns with the lower and the upper error of the column `key`."""
    for prefix in "eb":
        if sides := _find_cased_sides(prefix, key, find_columns):
            return sides
    for lower_key, upper_key, may_be_bounds in _iterate_side_keys(key):
        if (lower := find_columns([lower_key])) and (upper := find_columns([upper_key])):
            return Sides(lower[0], upper[0], may_be_bounds)
    return None


def has_cased_sides(key: str, find_columns: ColumnLookup) -> bool:
    """Whether e_X is the lower side of an error, beside E_X, and not the whole error."""
    return _find_cased_sides("e", key, find_columns) is not None


def _find_cased_sides(prefix: str, key: str, find_columns: ColumnLookup) -> Sides | None:
    """VizieR tells the sides by case: e_ and E_ for errors, b_ and B_ for bounds."""
    by_initial = {column.name.strip()[0]: column for column in find_columns([prefix + key])}
    if by_initial.keys() != {prefix, prefix.upper()}:
        return None
    return Sides(by_initial[prefix], by_initial[prefix.upper()], prefix == "b")


def _iterate_side_keys(key: str) -> Iterator[tuple[str, str, bool]]:
    for lower, upper in _SIDES + _SHORT_SIDES:
        for word in _ERROR_WORDS:
            for template in ("{key}{word}{}", "{key}{}{word}", "{word}{}{key}", "{word}{key}{}"):
                keys = [template.format(side, key=key, word=word) for side in (lower, upper)]
                yield keys[0], keys[1], False
    for lower, upper in _SIDES + _PERCENTILES:
        yield key + lower, key + upper, True


def average_sides(values: Array, lower: Array, upper: Array, may_be_bounds: bool) -> Array:
    """The mean of the two errors, or the one that a row has. A lower error may be negative."""
    is_complete = np.isfinite(values + lower + upper)
    is_between = (lower <= values) & (values <= upper)
    if may_be_bounds and 2 * is_between.sum() > is_complete.sum():
        lower, upper = values - lower, upper - values
    lower = np.abs(lower)
    mean = np.where(np.isnan(lower + upper), np.fmax(lower, upper), (lower + upper) / 2)
    return np.where(upper < 0, upper, mean)


def find_unnamed_error(value: Column, columns: list[Column]) -> list[Column]:
    """The column after `value`, if its name is a bare "err" or "er1", as in Baumgardt's table."""
    following = columns[columns.index(value) + 1 :][:1]
    return [column for column in following if _BARE_ERROR_NAME.fullmatch(column.name.strip())]


def get_sigma_keys(value: Column) -> list[str]:
    """The keys of a standard deviation. It may be a dispersion, so it counts last."""
    return [prefix + names.parse(value.name)[0] for prefix in ("sigma", "sig")]
