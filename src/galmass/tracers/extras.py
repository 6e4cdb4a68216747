"""The columns that only some steps need: photometry, labels, flags and ephemerides.

They are looked up when a step asks for them, so an odd one is no obstacle to the other steps.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from galmass.errors import OptionError
from galmass.tracers import names
from galmass.tracers.columns import Field, Finder, text_error
from galmass.tracers.table import Column
from galmass.tracers.units import scale

type Array = np.ndarray


def candidates(finder: Finder, name: str) -> list[Column]:
    """The column that the user named, or else those with a known name, best first."""
    if name in finder.chosen:
        return [column for column in [finder.chosen[name]] if column]
    return finder.candidates(names.EXTRAS[name].keys.split())


def options(finder: Finder, name: str) -> Iterator[tuple[Column, Array]]:
    """Each candidate that has a valid number, with its values in our unit.

    Of the copies that a join has made, only the fullest is one.
    """
    copies = defaultdict(list)
    for column in candidates(finder, name):
        copies[column.name.removesuffix(names.join_tag(column.name))].append(column)
    for columns in copies.values():
        if fields := [field for column in columns if (field := _read(finder, name, column))]:
            best = finder.fullest(fields)
            yield best.column, best.values


def _read(finder: Finder, name: str, column: Column) -> Field | None:
    extra = names.EXTRAS[name]
    values = _in_our_unit(finder, name, column, extra.unit)
    valid = (values > extra.low - 1e-9) & (values < extra.high + 1e-9)
    if not valid.any():
        return None
    values = values if valid.all() else np.where(valid, values, np.nan)
    return Field(name, column, extra.unit, values, column.other_text, 0)


def numbers(finder: Finder, name: str, record: bool = True) -> Array | None:
    """The values of the best column, NaN where they are missing; None if there is no column.

    They may be the user's own array, and must not be written to.
    """
    column, values = next(options(finder, name), (None, None))
    if record and column:
        take(finder, name, column)
    elif record:
        for rejected in candidates(finder, name)[:1]:
            _explain(finder, name, rejected)
    return values


def take(finder: Finder, name: str, column: Column) -> None:
    """Record that a column is relied on. Text in place of a number is then a fault, not a blank."""
    finder.origins[name], finder.texts[column.name] = column, column.other_text


def _explain(finder: Finder, name: str, column: Column) -> None:
    """A column that is there but of no use must not pass for one that is absent."""
    if np.isfinite(column.numbers).any():
        extra = names.EXTRAS[name]
        note = f'"{column.name}" was not used: {name} must be from {extra.low:g} to {extra.high:g}'
        finder.notes += [note] * (note not in finder.notes)
    elif column.other_text.any():
        raise text_error(column, name)


def numbers_or_nan(finder: Finder, name: str) -> Array:
    """As `numbers`, with NaN in every row if there is no column."""
    values = numbers(finder, name)
    return finder.blank() if values is None else values


def errors(finder: Finder, name: str, blank: float = np.nan, record: bool = True) -> Any:
    """The errors of an extra that has been read, or ``blank``: one number, if it has none.

    Without ``record``, the extra need not have been read.
    """
    value = finder.origins.get(name) if record else next(options(finder, name), [None])[0]
    ours = f"{name}_error"
    if value is None:
        return blank
    found = finder.candidates(names.error_keys(names.parse(value.name)[0]))
    found.sort(key=lambda column: value.name not in column.name)  # e_gmag is not e_Gmag
    found.sort(key=lambda column: names.join_tag(column.name) != names.join_tag(value.name))
    column = finder.chosen.get(ours, next(iter(found), None))
    if column is None:
        return blank
    if record:
        take(finder, ours, column)
    unit = finder.user_unit(name, value) or value.unit
    values = _in_our_unit(finder, ours, column, names.EXTRAS[name].unit, unit)
    return np.where((values >= 0) & (values < 99), values, blank)


def words(finder: Finder, name: str) -> Iterator[tuple[Column, pd.Categorical]]:
    """Each candidate with its cells as lower-case text, missing where they are blank."""
    for column in candidates(finder, name):
        codes, distinct = pd.factorize(column.series)
        text = Column(column.name, pd.Series(distinct)).text.str.lower()
        yield column, pd.Categorical(text).take(codes, allow_fill=True)


def _in_our_unit(finder: Finder, name: str, column: Column, ours: str, usual: str = "") -> Array:
    """A unit of the table's own that cannot be converted, such as mag(AB), is passed over."""
    given = finder.user_unit(name, column)
    factor = scale(given or column.unit or names.parse(column.name)[1] or usual, ours)
    if given and not (factor and ours):
        raise OptionError(f'units=: "{column.name}" cannot be converted from "{given}".')
    return column.numbers if factor in (1, None) else factor * column.numbers
