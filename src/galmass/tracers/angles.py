"""Angles written as text, or split into columns of hours or degrees, minutes and seconds."""

from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from galmass.errors import CatalogError
from galmass.option_syntax import format_option
from galmass.tracers.sky_frames import get_stated_frame
from galmass.tracers.table import Column, RawTable
from galmass.tracers.units import scale

type Array = np.ndarray

_FIELD = r"[0-9]+(?:\.[0-9]*)?"
_FIELDS = rf"(?P<a>{_FIELD})(?:[^0-9]+(?P<b>{_FIELD})(?:[^0-9]+(?P<c>{_FIELD}))?)?"
_MAX_INVALID_HOURS = 0.1  # the fraction of typing errors; with more, the values are not hours
_MIN_HOURS_ROW_COUNT = 10  # from which it is suspect that no right ascension exceeds 24 degrees
# By quantity: the key of the joined column, its unit, and the keys of its three parts.
_SPLIT_ANGLES = [
    ("rahms", "hourangle", ("rah", "ram", "ras")),
    ("dedms", "deg", ("ded", "dem", "des")),
    ("dedms", "deg", ("decd", "decm", "decs")),
]
_SIGN_KEYS = ("deminus", "decminus", "design", "decsign")


def parse_angles(column: Column, name: str, unit: str, is_unit_given: bool) -> Array:
    """The column's cells of text in degrees, as `astropy.coordinates.Angle` reads them.

    `Angle` takes 40 microseconds a string. So it is asked once for each distinct notation what
    the numbers in it are worth, and the cells are converted as arrays.

    Args:
        name: "ra", "dec", "l" or "b".
        unit: Of cells such as "12:30:00" that state none. "" means hours for "ra", else degrees.
        is_unit_given: Whether `unit` is the user's. A table's "deg" is often left over on hours.

    Returns:
        NaN where a cell is a plain number, is blank, or is no angle.
    """
    rows = np.flatnonzero(column.other_text)
    text = pc.replace_substring(pa.array(column.text.iloc[rows]), ",", ".")
    codes, notations = pd.factorize(pd.Series(pc.replace_substring_regex(text, _FIELD, "0")))
    matches = pc.extract_regex(text, _FIELDS)
    fields = np.transpose([_to_floats(pc.struct_field(matches, index)) for index in range(3)])

    is_hours = round(scale(unit, "deg") or 0) == 15 if unit else name == "ra"
    default_unit = "hourangle" if is_hours else "deg"
    weights = np.array([_probe_notation(each, default_unit) for each in notations])[codes]
    degrees = np.sum(fields * weights, axis=1)
    degrees[(fields[:, 1:] > 60).any(axis=1)] = np.nan
    if is_hours and not unit and np.mean(np.abs(degrees) > 360) > _MAX_INVALID_HOURS:
        example = text[int(np.nanargmax(np.abs(degrees)))]
        raise CatalogError(
            f'Column "{column.name}" holds angles such as "{example}", which exceed 24 hours. If '
            f"they are in degrees, pass {format_option('units', {'ra': 'deg'})}."
        )
    could_be_hours = len(rows) >= _MIN_HOURS_ROW_COUNT and not (np.abs(degrees) > 24).any()
    if name == "ra" and not (is_hours or is_unit_given) and could_be_hours:
        as_hours = np.array([_probe_notation(each, "hourangle") for each in notations])[codes]
        if (np.abs(as_hours[:, 0]) > np.abs(weights[:, 0])).any():  # they have no marker
            raise CatalogError(
                f'Column "{column.name}" has the unit "{unit}", but holds angles such as '
                f'"{text[0]}", none of which exceeds 24. Pass '
                f"{format_option('units', {'ra': 'hourangle'})} if they are in hours, or "
                f"{format_option('units', {'ra': 'deg'})}."
            )
    result = np.full(len(column.series), np.nan)
    result[rows] = degrees
    return result


def _to_floats(fields: pa.Array) -> Array:
    """An absent field is 0."""
    fields = pc.if_else(pc.equal(fields, ""), None, fields)
    return fields.cast(pa.float64()).fill_null(0).to_numpy()


@lru_cache(maxsize=1024)
def _probe_notation(notation: str, default_unit: str) -> Array:
    """The signed degrees per unit of each field of a notation such as "-0d0m0s"; NaN if invalid."""
    from astropy.coordinates import Angle
    from astropy.units import UnitsError

    field_count = notation.count("0")
    if not 1 <= field_count <= 3:
        return np.full(3, np.nan)
    weights = np.zeros(3)
    parts = notation.split("0")
    for index in range(field_count):
        probe = "0".join(parts[: index + 1]) + "1" + "0".join(parts[index + 1 :])
        try:
            weights[index] = Angle(probe, default_unit).deg
        except ValueError, UnitsError:
            return np.full(3, np.nan)
    return weights


def join_split_angles(table: RawTable) -> None:
    """Add a column for each angle that is split as in RAh, RAm, RAs or DE-, DEd, DEm, DEs."""
    by_key = {column.key: column for column in table.columns}
    for alias, unit, keys in _SPLIT_ANGLES:
        if keys[0] not in by_key or keys[1] not in by_key:
            continue
        parts = [by_key[key] for key in keys if key in by_key]
        values = np.abs(parts[0].numbers) + np.abs(parts[1].numbers) / 60
        if len(parts) == 3:  # tables leave the seconds blank where the minutes have decimals
            values += (
                np.where(parts[2].other_text, np.nan, np.nan_to_num(np.abs(parts[2].numbers)))
                / 3600
            )
        if unit == "deg":
            sign = next((by_key[key] for key in _SIGN_KEYS if key in by_key), None)
            values *= _read_signs(sign, parts, table.notes)
        name = " ".join(part.name for part in parts)
        frame = get_stated_frame(parts[0])
        table.columns.append(Column(name, values, unit, frame=frame, alias=alias))


def _read_signs(sign: Column | None, parts: list[Column], notes: list[str]) -> Array:
    """-1 or 1; NaN where the degrees are the integer 0, which has lost its sign."""
    is_negative = [np.signbit(part.numbers) & ~np.isnan(part.numbers) for part in parts]
    if sign is not None:
        text = sign.series.astype("string[pyarrow]")
        is_negative.append(text.str.contains("[-\N{MINUS SIGN}]", na=False).to_numpy(bool))
    signs = np.where(np.any(is_negative, axis=0), -1.0, 1.0)
    if sign is None and parts[0].series.dtype.kind in "iu" and not np.any(is_negative[1:]):
        is_lost = parts[0].numbers == 0
        signs[is_lost] = np.nan
        if is_lost.any():
            notes.append(
                f'rows whose "{parts[0].name}" is an integer 0, which may have lost its minus '
                f"sign, taken as having no position: {is_lost.sum()}"
            )
    return signs
