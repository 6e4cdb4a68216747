"""Which input column holds which quantity, and its values in our units."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from galmass.errors import CatalogError, OptionError
from galmass.option_syntax import format_option
from galmass.tracers import error_columns, names
from galmass.tracers.angles import join_split_angles, parse_angles
from galmass.tracers.files import IDLE_DELIMITER, read_file
from galmass.tracers.formats.text import check_delimiter
from galmass.tracers.memory import from_memory
from galmass.tracers.surveys import resolve_survey_names
from galmass.tracers.table import Column, RawTable, check_size, is_placeholder
from galmass.tracers.units import our_unit, scale

SPARSE = 0.2
"""A rival column with no more than this share of the values is passed over."""

_UNSIGNED = ("ra", "l", "distance", "distance_modulus")


@dataclass
class Field:
    """One quantity, read from one column.

    Attributes:
        name: Our name for it.
        column: Where it came from.
        unit: The unit that it was read in, or "" if none was stated.
        values: In our unit, NaN where missing.
        text: Where a cell holds something other than a number.
        sentinels: How many cells held a placeholder such as -9999.
    """

    name: str
    column: Column
    unit: str
    values: np.ndarray
    text: np.ndarray
    sentinels: int

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(np.isfinite(self.values)))


class VelocityFrames(NamedTuple):
    """The rest frame of each kind of motion: "heliocentric", "gsr", or None if not given."""

    radial_velocity: str | None = None
    proper_motion: str | None = None


def text_error(column: Column, name: str) -> CatalogError:
    """The error for a column that holds only text."""
    return CatalogError(
        f'Column "{column.name}" holds text, such as {column.text.dropna().iloc[0]!r}, but {name} '
        f"must be a plain number. Convert it, or name another column with "
        f"{format_option('columns', {name: '...'})}."
    )


def open_table(
    source: Any,
    columns: Any = None,
    units: Any = None,
    keys: Iterable[str] = (),
    delimiter: str | None = None,
    velocity_frames: VelocityFrames | None = None,
) -> Finder:
    """Start to read a path or a table in memory. `keys` are of columns that catalogs lack."""
    for keyword, given, example in (("columns", columns, "dist_gr"), ("units", units, "pc")):
        if given is not None and not isinstance(given, Mapping):
            raise OptionError(
                f"{keyword}= must be a dict, as in {format_option(keyword, {'distance': example})}."
            )
    check_delimiter(delimiter)
    columns = columns or {}
    if isinstance(source, str | os.PathLike):
        named = {names.parse(str(name))[0] for name in columns.values() if name}
        table = read_file(Path(source).expanduser(), {*named, *keys}, delimiter)
    else:
        table = from_memory(source)
        if delimiter:
            table.notes.append(IDLE_DELIMITER)
    if len(table.index) == 0:
        name = source if isinstance(source, str | os.PathLike) else "The catalog"
        raise CatalogError(f"{name} is empty: it has no rows.")
    check_size(len(table.index))
    resolve_survey_names(table)
    join_split_angles(table)
    return Finder(table, columns, units or {}, velocity_frames)


class Finder:
    """Looks quantities up in a table, and records which ones were taken.

    Args:
        table: The input.
        columns: The user's choices, from our names to the table's, or to None for "ignore".
        units: The user's units, keyed by our names or the table's.
        velocity_frames: The rest frames that the user gave.

    Attributes:
        used: The measurements that were taken.
        origins: The column behind each of those, and behind each label and extra.
        texts: By column, the rows that hold text in place of a number.
        faults: The rows that fail for each reason. The first reason of a row is the one reported.
        skipped: Why each test that could not be made was not.
    """

    def __init__(
        self,
        table: RawTable,
        columns: Mapping[str, str | None],
        units: Mapping[str, Any],
        velocity_frames: VelocityFrames | None = None,
    ) -> None:
        self.table = table
        self.velocity_frames = velocity_frames or VelocityFrames()
        self.notes = list(table.notes)
        self.used: dict[str, Field] = {}
        self.origins: dict[str, Column] = {}
        self.texts: dict[str, np.ndarray] = {}
        self.faults: dict[str, np.ndarray] = {}
        self.skipped: dict[str, str] = {}
        self.chosen = {name: self._named(name, theirs) for name, theirs in columns.items()}
        self._by_key = _by_key(c for c in table.columns if c not in self.chosen.values())
        self._units = {str(key).lower(): str(unit) for key, unit in units.items()}
        for key in map(str, units):
            if key.lower() not in [*names.ALL_NAMES, *(c.name.lower() for c in table.columns)]:
                raise OptionError(
                    f'units= has the key "{key}", which is neither a column of the catalog nor '
                    f"one of {', '.join(names.OUR_NAMES)}."
                )

    def listing(self) -> str:
        """The table's column names, for a message."""
        shown = [" ".join(column.name.split())[:30] for column in self.table.columns if column.name]
        return f"Its columns are: {', '.join(shown[:40])}{', ...' * (len(shown) > 40)}."

    def candidates(self, keys: Iterable[str]) -> list[Column]:
        """The columns with any of these keys, in the keys' order."""
        return [column for key in keys for column in self._by_key.get(key, ())]

    def user_unit(self, name: str, column: Column) -> str:
        """What ``units=`` says of a column, or ""."""
        return self._units.get(name) or self._units.get(column.name.lower(), "")

    def value(self, name: str) -> Field | None:
        """The quantity ``name``, or None if no column has data for it."""
        if name in self.chosen:
            return self._chosen(name)
        for keys in names.ALIASES[name]:
            if field := self.find_among(name, keys):
                return field
        return self._redshift() if name == "radial_velocity" else None

    def find_among(self, name: str, keys: Iterable[str]) -> Field | None:
        """The quantity ``name`` from the columns with these keys, or None if none has data."""
        found = sorted(self.candidates(keys), key=lambda column: not self._has_error(column))
        return self._best(name, found)

    def error(self, value: Field) -> Field | None:
        """The error that belongs to ``value``."""
        name = f"{value.name}_error"
        field = self._companion(name, value, names.error_keys)
        if field or name in self.chosen:
            return field
        unnamed = error_columns.find_unnamed_error(value.column, self.table.columns)
        sigmas = self.candidates(error_columns.get_sigma_keys(value.column))
        return self._average_sides(name, value) or self._best(name, unnamed or sigmas, value.unit)

    def correlation(self, value: Field) -> Field | None:
        """The correlation of the pair of proper motions that starts with ``value``."""
        name = names.CORRELATIONS[value.name]
        field = self._companion(name, value, names.correlation_keys)
        if field or name in self.chosen:
            return field
        field = self._best(name, self.candidates(names.PAIRLESS_CORRELATION_KEYS))
        rivals = self.candidates(names.VALUE_KEYS["pml" if value.name == "pmra" else "pmra"])
        if field and any(self._has_error(c) and np.isfinite(c.numbers).any() for c in rivals):
            theirs = field.column.name
            remedies = (
                format_option("columns", {ours: theirs}) for ours in names.CORRELATIONS.values()
            )
            raise CatalogError(
                f'Column "{theirs}" could belong to the equatorial or to the Galactic proper '
                f"motions. Pass {' or '.join(remedies)}."
            )
        return field

    def take(self, field: Field | None) -> np.ndarray:
        """Record that a field is used, and return a copy of its values: all NaN for None."""
        if field is None:
            return self.blank()
        for other in self.used.values():
            if other.column is field.column and not field.name.endswith("_error"):
                raise OptionError(
                    f'"{field.column.name}" cannot be both {other.name} and {field.name}.'
                )
        self.used[field.name], self.origins[field.name] = field, field.column
        self.texts[field.column.name] = field.text
        if field.sentinels:
            self.notes.append(
                f'placeholders such as -9999 in "{field.column.name}", taken as missing: '
                f"{field.sentinels}"
            )
        return field.values.copy()

    @property
    def all_faults(self) -> dict[str, np.ndarray]:
        """The faults, after those of text in place of a number, since that causes others."""
        return {f'text in "{name}"': rows for name, rows in self.texts.items()} | self.faults

    @property
    def failed(self) -> np.ndarray:
        """The rows that have any fault so far."""
        return reduce(
            np.logical_or, self.all_faults.values(), np.zeros(len(self.table.index), bool)
        )

    def fail(self, reason: str, rows: np.ndarray) -> None:
        """Add rows to those that fail for a reason."""
        self.faults[reason] = rows | self.faults.get(reason, False)

    def blank(self) -> np.ndarray:
        """NaN for every row."""
        return np.full(len(self.table.index), np.nan)

    def not_found(self, what: str, ours: Iterable[str], otherwise: str = "") -> CatalogError:
        """The error for a quantity that the table lacks."""
        return CatalogError(
            f"Found no {what} in the catalog. If it has them, pass "
            f"{format_option('columns', dict.fromkeys(ours, '...'))}. {otherwise}{self.listing()}"
        )

    def note_idle_options(self) -> None:
        """Say which of the user's choices had no effect."""
        taken = {name: column.name for name, column in self.origins.items()}
        for name, column in self.chosen.items():
            if column and name not in taken and name in names.OUR_NAMES:
                self.notes.append(f"{format_option('columns', {name: column.name})} was not used")
        read = {name.lower() for name in (*taken, *taken.values())}
        for key in self._units:
            if key not in read:
                self.notes.append(f"{format_option('units', {key: self._units[key]})} was not used")

    def _named(self, name: str, theirs: str | None) -> Column | None:
        if name not in names.ALL_NAMES:
            raise OptionError(
                f'columns= has the unknown key "{name}". Write it as columns={{our name: your '
                f"name}}, where our names are {', '.join([*names.OUR_NAMES, *names.EXTRAS])}."
            )
        if theirs is None:
            return None
        twin = names.GALACTIC_TWINS.get(name)
        if twin and names.parse(str(theirs))[0] in names.VALUE_KEYS[twin]:
            raise OptionError(
                f'"{theirs}" is Galactic, but {name} is equatorial. Pass '
                f"{format_option('columns', {twin: theirs})} to have it rotated."
            )
        spellings: list[Callable[[str], str]] = [str, str.lower, lambda s: names.parse(s)[0]]
        for spell in spellings:
            found = [c for c in self.table.columns if spell(c.name) == spell(str(theirs))]
            if len(found) > 1:
                raise CatalogError(
                    f'{len(found)} columns are named "{theirs}". Rename all but one.'
                )
            if found:
                return found[0]
        raise CatalogError(
            f'columns= names "{theirs}", but the catalog has no such column. {self.listing()}'
        )

    def _chosen(self, name: str, unit: str = "") -> Field | None:
        column = self.chosen[name]
        return self._best(name, [column] if column else [], unit)

    def _redshift(self) -> Field | None:
        """A small ``z`` with an error is a redshift; heights and magnitudes are not small."""
        found = [c for c in self.candidates(names.REDSHIFT_KEYS) if self._has_error(c)]
        return self._best("radial_velocity", list(filter(_is_redshift, found)))

    def _has_error(self, column: Column) -> bool:
        return bool(self.candidates(names.error_keys(names.parse(column.name)[0])))

    def _companion(
        self, name: str, value: Field, keys_of: Callable[[str], list[str]]
    ) -> Field | None:
        """Take the column named after ``value``, or else one that no other column can claim."""
        if name in self.chosen:
            return self._chosen(name, value.unit)
        key, suffix = names.parse(value.column.name)
        if name.endswith("_error") and error_columns.has_cased_sides(key, self.candidates):
            return None
        found = self.candidates(keys_of(key))
        found = [column for column in found if names.parse(column.name)[1] == suffix] or found
        tag = names.join_tag(value.column.name)
        found = [column for column in found if names.join_tag(column.name) == tag] or found
        if not found:
            free = [key for key in names.VALUE_KEYS[value.name] if key not in self._by_key]
            found = self.candidates(key for other in free for key in keys_of(other))
        return self._best(name, found, value.unit)

    def _average_sides(self, name: str, value: Field) -> Field | None:
        """The mean of a lower and an upper error, under the names of both columns."""
        sides = error_columns.find_sides(names.parse(value.column.name)[0], self.candidates)
        if sides is None:
            return None
        lower, upper = (self._read(name, column, value.unit) for column in sides[:2])
        if lower is None or upper is None:
            return lower or upper
        note = f'"{lower.column.name}" and "{upper.column.name}" averaged for {name}'
        if note not in self.notes:
            self.notes.append(note)
        return Field(
            name,
            replace(upper.column, name=f"{lower.column.name}, {upper.column.name}"),
            upper.unit,
            error_columns.average_sides(
                value.values, lower.values, upper.values, sides.may_be_bounds
            ),
            lower.text | upper.text,
            max(lower.sentinels, upper.sentinels),
        )

    def _best(self, name: str, found: list[Column], unit: str = "") -> Field | None:
        fields = [field for column in found if (field := self._read(name, column, unit))]
        return self.fullest(fields) if fields else None

    def fullest(self, fields: list[Field]) -> Field:
        """Of several readings of one quantity, provided that the others do not contradict it."""
        best, *rivals = sorted(fields, key=lambda field: -field.count) if fields[1:] else fields
        for rival in rivals:
            name, first, second = best.name, best.column.name, rival.column.name
            if _agree(best, rival):
                continue
            if rival.count > SPARSE * best.count:
                remedy = f"Choose one, as in {format_option('columns', {name: first})}"
                raise CatalogError(
                    f'Columns "{first}" and "{second}" could both be {name}, and they differ. '
                    f"{'Rename one' if first == second else remedy}."
                )
            note = f'{name} read from "{first}", since "{second}" is mostly blank'
            self.notes += [note] * (note not in self.notes)
        return best

    def _read(self, name: str, column: Column, unit: str) -> Field | None:
        """Convert a column, in ``unit`` unless it has its own. None if it is blank."""
        values = column.numbers
        own = (column.unit.strip("\"' -") and column.unit.strip()) or names.parse(column.name)[1]
        if name == "radial_velocity" and not own and _is_redshift(column):
            own = "redshift"
        unit = self.user_unit(name, column) or own or unit

        text, angles = column.other_text, None
        if text.any():
            if our_unit(name) == "deg":
                if np.isnan(values).all() and scale(unit, "deg") is None:
                    unit = ""  # such as "sexagesimal"
                angles = parse_angles(column, name, unit, bool(self.user_unit(name, column)))
                text = text & np.isnan(angles)
            if np.isnan(values).all() and (angles is None or np.isnan(angles).all()):
                raise text_error(column, name)
            if name not in _UNSIGNED and not name.endswith("_error"):
                _reject_accounting_negatives(column, text)

        largest = max(np.fmax.reduce(values), -np.fmin.reduce(values))
        # 99 is a fair distance, velocity or angle, but no proper motion of a halo star.
        least_placeholder, missing = 99 if name.startswith("pm") else 999, np.zeros_like(text)
        if largest >= least_placeholder:
            missing = is_placeholder(values, least_placeholder)
        if angles is None and (missing | np.isnan(values)).all():
            return None
        factor = scale(unit, our_unit(name))
        if factor is None:
            raise CatalogError(
                f'Column "{column.name}" has the unit "{unit}", which cannot be converted to '
                f"{our_unit(name)}. Give its true unit, as in "
                f"{format_option('units', {name: our_unit(name)})}, or name another column with "
                f"{format_option('columns', {name: '...'})}."
            )
        if largest > 1e12 / factor:
            missing |= np.abs(values) > 1e12 / factor  # fill values such as 1e20
        if factor != 1 or missing.any():
            values = np.where(missing, np.nan, values) * factor
        if angles is not None and np.isfinite(angles).any():
            values, unit = np.where(np.isnan(angles), values, angles), unit or "deg"
        return Field(name, column, unit, values, text, int(np.count_nonzero(missing)))


def _by_key(columns: Iterable[Column]) -> dict[str, list[Column]]:
    """The copies that a join has tagged count only if one is fuller than the plain column.

    A number on a lone column, as in rv_1, may be no tag.
    """
    groups, found = defaultdict(list), {}
    for column in columns:
        groups[column.key].append(column)
    for key, group in groups.items():
        plain = [column for column in group if not names.join_tag(column.name)]
        tags = [names.join_tag(column.name) for column in group if column not in plain]
        is_joined = (
            any(len(group) > 1 or not tag[-1].isdigit() for tag in tags)
            and max([*plain, *group], key=lambda column: column.filled) not in plain
        )
        if usable := group if is_joined else plain:
            found[key] = usable
    return found


def _is_redshift(column: Column) -> bool:
    if names.parse(column.name)[0] not in names.REDSHIFT_KEYS:
        return False
    size = np.abs(column.numbers)
    return bool((size < 0.01).sum() > (size < 99).sum() / 2)


def _agree(first: Field, second: Field) -> bool:
    both = np.isfinite(first.values + second.values)
    a, b = first.values[both], second.values[both]
    if our_unit(first.name) == "deg":  # epochs differ, and a few cross-matches fail
        return bool(both.any() and np.mean(np.abs((a - b + 180) % 360 - 180) < 0.01) >= 0.9)
    return bool(both.any() and np.allclose(a, b, rtol=1e-3, atol=1e-3))


def _reject_accounting_negatives(column: Column, text: np.ndarray) -> None:
    """Leaving out the rows with "(5.2)" or "5.2-" for -5.2 would leave out one sign."""
    cells = column.text[text]
    ambiguous = cells[cells.str.fullmatch(r"(?:\([0-9., ]+\)|[0-9.,]+-)")]
    if len(ambiguous) > 1 and not (column.numbers < 0).any():
        raise CatalogError(
            f'"{ambiguous.iloc[0]}" in column "{column.name}" could be a negative number or an '
            "uncertain one. Write negative numbers with a leading minus sign."
        )
