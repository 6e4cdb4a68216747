"""Where a table puts its stars: positions on the sky, and distances with their errors."""

import re
from typing import Any

import numpy as np

from galmass.errors import CatalogError
from galmass.option_syntax import format_option
from galmass.tracers import extras, names, plausibility, rotations, sky_frames
from galmass.tracers.columns import Field, Finder
from galmass.tracers.magnitudes import FRACTION_PER_MAG, from_modulus
from galmass.tracers.table import Column, some_rows
from galmass.tracers.units import scale

type Array = np.ndarray
_STRONG_PARALLAX = 5  # times its error
_USUAL_PARALLAX_ERROR = 0.1  # mas; assumed where none is given
# Matched against the start of a column's description, or against its UCD.
_MODULUS = re.compile(r"^(?:(?!distance)\S+ ){0,2}distance[ -]modul|phot\.mag\.distmod", re.I)
_GALACTOCENTRIC = re.compile(r"^(?:(?!helio)\S+ )?galactocentric|pos\.galactocentric", re.I)


def read_position(finder: Finder) -> tuple[Array, Array]:
    """From RA and Dec, and from l and b in the rows that lack them."""
    ra, dec = finder.blank(), finder.blank()
    frames = [("ra", "dec"), ("l", "b")]
    for pair in reversed(frames) if finder.chosen.get("l") else frames:
        blank = np.isnan(ra + dec)
        if not blank.any():
            break
        first, second = finder.value(pair[0]), finder.value(pair[1])
        if not (first and second and np.isfinite(first.values + second.values)[blank].any()):
            continue
        plausibility.check_angles(finder, first, second)
        lon, lat = finder.take(first), finder.take(second)
        finder.faults[f"{pair[0]} out of range"] = blank & (np.abs(lon) > 360)
        finder.faults[f"{pair[1]} out of range"] = blank & (np.abs(lat) > 90)
        if pair[0] == "l":
            lon, lat = rotations.convert_galactic_position(lon, lat)
            finder.notes.append(f"positions from Galactic l and b: {np.isfinite(lon[blank]).sum()}")
        elif (frame := get_frame(finder, first.column, second.column)) is not None:
            lon, lat = rotations.convert_position(frame, lon, lat)
            finder.notes.append(f"positions converted from {sky_frames.describe_frame(frame)}")
        ra[blank], dec[blank] = lon[blank], lat[blank]
    if not finder.used.keys() & {"ra", "l"}:
        raise finder.not_found("positions", ["ra", "dec"])
    finder.faults["no position"] = np.isnan(ra + dec)
    return np.where((ra < 0) & (ra >= -360), ra + 360, ra), dec


def get_frame(finder: Finder, *columns: Column) -> Any:
    """The astropy frame of equatorial positions or proper motions; None for ICRS.

    It is the one that the `columns` state, or else that of the positions, or else the table's.
    """
    position = [finder.origins[name] for name in ("ra", "dec") if name in finder.origins]
    for group in (columns, position):
        stated = [(sky_frames.get_stated_frame(column), column) for column in group]
        frames = [sky_frames.build_frame(*pair) for pair in stated if pair[0] is not None]
        if len(set(map(sky_frames.describe_frame, frames))) > 1:
            raise CatalogError(
                f'"{group[0].name}" and "{group[1].name}" are in different coordinate frames. '
                "Name columns in one frame with "
                f"{format_option('columns', {'ra': '...', 'dec': '...'})}."
            )
        if frames:
            return frames[0]
    frame = sky_frames.build_frame(finder.table.frame or _read_equinox_column(finder), columns[0])
    if frame is not None and frame.name == "galactic" and finder.candidates(names.VALUE_KEYS["l"]):
        return None  # the statement is about those columns
    return frame


def _read_equinox_column(finder: Finder) -> sky_frames.FrameLabel | None:
    """The equinox that a column gives for every row."""
    for column in finder.candidates(["equinox"]):
        labels = {sky_frames.parse_keywords({"EQUINOX": x}) for x in column.text.dropna().unique()}
        labels -= {None}
        frames = {sky_frames.describe_frame(sky_frames.build_frame(x, column)) for x in labels}
        if len(frames) > 1:
            raise CatalogError(
                f'Column "{column.name}" gives several equinoxes. Convert the positions to ICRS.'
            )
        return next(iter(labels), None)
    return None


def find_distance(finder: Finder) -> Field | None:
    """The column of distances, or else of distance moduli."""
    _reassign_modulus(finder)
    field = None if finder.chosen.get("distance_modulus") else finder.value("distance")
    is_galactocentric = field and _GALACTOCENTRIC.search(field.column.description)
    if field and is_galactocentric and "distance" not in finder.chosen:
        raise CatalogError(
            f'The table describes "{field.column.name}" as "{field.column.description}", but '
            "distance must be heliocentric. Name a column of heliocentric distances with "
            f"{format_option('columns', {'distance': '...'})}."
        )
    return field or finder.value("distance_modulus")


def _reassign_modulus(finder: Finder) -> None:
    """Read a distance as a modulus if its unit is mag, or it has none and is described as one."""
    if "distance_modulus" in finder.chosen:
        return
    candidates = finder.candidates(names.ALIASES["distance"][0]) or finder.candidates(["d"])
    column = finder.chosen.get("distance", next(iter(candidates), None))
    if column is None:
        return
    unit = finder.user_unit("distance", column) or column.unit or names.parse(column.name)[1]
    if scale(unit, "mag") == 1 if unit else _MODULUS.search(column.description):
        finder.chosen.pop("distance", None)
        finder.chosen["distance_modulus"] = column
        if "distance_error" in finder.chosen:
            finder.chosen["distance_modulus_error"] = finder.chosen.pop("distance_error")


def is_inverse_parallax(finder: Finder, field: Field) -> bool:
    """Whether a column of distances was made by inverting the table's parallaxes.

    A zero point may have been taken from them first. The inverse then still follows their noise,
    as no independent distance can.
    """
    parallax = extras.numbers(finder, "parallax", record=False)
    if parallax is None:  # the tables of `label` have such a column
        is_unasked = field.column.name == "d" and field.name not in finder.chosen
        return is_unasked and bool(extras.candidates(finder, "p_bhb"))
    rows = np.flatnonzero((parallax > 0) & (_kpc(field) > 0))
    rows = rows[some_rows(parallax[rows])]
    parallax, inverse = parallax[rows], 1 / _kpc(field)[rows]
    if rows.size and np.mean(np.abs(parallax / inverse - 1) < 0.01) > 0.5:
        return True
    errors = extras.errors(finder, "parallax", record=False)
    if rows.size < 10 or np.ndim(errors) == 0 or np.isnan(errors[rows]).all():
        return False
    noise, spread, gap = np.nanmedian(errors[rows]), _spread(parallax), _spread(parallax - inverse)
    return bool(gap < min(noise / 2, spread / 4) and spread > noise / 3)


def _spread(values: Array) -> float:
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def refuse_weak_parallaxes(finder: Finder) -> None:
    """Give a reason to each row whose inverse parallax is no distance."""
    parallax = extras.numbers_or_nan(finder, "parallax")
    error = extras.errors(finder, "parallax", _USUAL_PARALLAX_ERROR)
    weak = ~(parallax > _STRONG_PARALLAX * error)
    finder.faults["distance is the inverse of a weak parallax"] = weak
    if weak.any():
        remedy = format_option("columns", {"parallax": None})
        finder.notes.append(f"the distances follow the parallaxes (if by chance, pass {remedy})")


def _kpc(field: Field) -> Array:
    values = field.values
    if field.name == "distance":
        return values
    return from_modulus(np.where((values > 0) & (values < 40), values, np.nan), 0).value


def read_distance(finder: Finder, field: Field) -> Array:
    """In kpc."""
    if names.parse(field.column.name)[0] in ("parallax", "plx"):
        raise CatalogError(
            f'"{field.column.name}" is a parallax, which is too noisy to invert for a halo star. '
            f"Name a column of distances with {format_option('columns', {'distance': '...'})}."
        )
    distance = finder.take(field)
    if field.name == "distance":
        plausibility.check_distance(finder, field)
    else:
        distance = _kpc(field)
        finder.notes.append(f'distances from the distance modulus "{field.column.name}"')
    finder.faults["no distance"] = np.isnan(distance)
    finder.faults["distance not positive"] = distance <= 0
    return distance


def read_distance_error(
    finder: Finder, origin: Field, distance: Array, usual: float | None
) -> Array:
    """In kpc. ``usual`` is the fraction to take for a missing error, where one is known."""
    field = finder.error(origin)
    if field is None and not usual:
        message = (
            f'Found no errors for the distances in "{origin.column.name}". Give them as a '
            f"fraction, as in {format_option('distance_error', 0.06)}, or name their column with "
            f"{format_option('columns', {f'{origin.name}_error': '...'})}. "
            f"{finder.table.error_hint}"
        )
        raise CatalogError(message.strip())
    error = finder.take(field)
    if origin.name != "distance":
        error *= distance * FRACTION_PER_MAG
    elif field:
        plausibility.check_distance_error(finder, field, distance)
    if usual and (blank := np.isnan(error) & np.isfinite(distance)).any():
        error[blank] = usual * distance[blank]
        finder.notes.append(
            f"distances without an error, given the usual {usual:.0%}: {blank.sum()}"
        )
    finder.faults["no distance error"] = np.isnan(error)
    finder.faults["negative distance error"] = error < 0
    finder.faults["distance error not below the distance"] = error >= distance
    return error
