"""How a table's stars move: radial velocities and proper motions, with their errors."""

import numpy as np

from galmass.errors import CatalogError
from galmass.option_syntax import format_option
from galmass.tracers import names, plausibility, rotations
from galmass.tracers.columns import SPARSE, Field, Finder
from galmass.tracers.desi_backup import correct_backup_velocities
from galmass.tracers.galactic import galactic_axes
from galmass.tracers.placeholders import find_placeholders
from galmass.tracers.places import get_frame
from galmass.tracers.sky_frames import describe_frame
from galmass.tracers.velocity_frames import find_motion, reject_lsr_velocities

type Array = np.ndarray
PROPER_MOTION = ("pmra", "pmdec", "pmra_error", "pmdec_error", "pmra_pmdec_corr")


def _component(finder: Finder, field: Field | None) -> tuple[Array, Array]:
    """A velocity component and its error, both NaN unless both are there."""
    if field is None:
        return finder.blank(), finder.blank()
    errors = finder.error(field)
    if errors is None:
        raise CatalogError(
            f'Found no errors for "{field.column.name}". Name their column with '
            f"{format_option('columns', {f'{field.name}_error': '...'})}, or leave the quantity "
            f"out with {format_option('columns', {field.name: None})}. {finder.table.error_hint}"
            f"{finder.listing()}"
        )
    value, error = finder.take(field), finder.take(errors)
    is_placeholder = find_placeholders(value, error)
    if is_placeholder.any():
        numbers = ", ".join(f"{number:g}" for number in np.unique(value[is_placeholder] + 0.0))
        finder.notes.append(
            f'placeholders ({numbers}) in "{field.column.name}", taken as unmeasured: '
            f"{is_placeholder.sum()}"
        )
    value[is_placeholder] = np.nan
    has_valid_error = error >= 0
    if field.column.name.upper() == "ELODIERVFINAL":  # SDSS marks a failed fit by a zero error
        has_valid_error = error > 0
    lost = np.isfinite(value) & ~has_valid_error
    if lost.any():
        finder.notes.append(
            f'values of "{field.column.name}" without a valid error, taken as unmeasured: '
            f"{lost.sum()}"
        )
    value[lost] = np.nan
    error[np.isnan(value)] = np.nan
    return value, error


def _note_absent(finder: Finder, name: str) -> None:
    hint = (
        ""
        if name in finder.chosen
        else f" (name it with {format_option('columns', {name: '...'})})"
    )
    finder.notes.append(f"no {name} values{hint}: taken as unmeasured")


def find_radial_velocity(finder: Finder) -> Field | None:
    """The column of radial velocities, or else of systemic ones."""
    if finder.chosen.get("systemic_velocity"):
        return finder.value("systemic_velocity")
    field = find_motion(finder, "radial_velocity")
    if field or "radial_velocity" in finder.chosen:
        return field
    field = find_motion(finder, "systemic_velocity")
    if field is None:
        reject_lsr_velocities(finder)
    return field


def read_radial_velocity(finder: Finder, field: Field | None) -> dict[str, Array]:
    """The values and errors of ``field``, which is None if the table has none."""
    _refuse_renamed(finder, field)
    value, error = _component(finder, field)
    if field is None:
        _note_absent(finder, "radial_velocity")
    else:
        plausibility.check_velocity(finder, field)
        plausibility.check_velocity(finder, finder.used[f"{field.name}_error"])
        value, error = correct_backup_velocities(finder, field, value, error)
        if field.unit == "redshift":
            finder.notes.append(f'radial velocities from the redshift "{field.column.name}"')
    return {"radial_velocity": value, "radial_velocity_error": error}


def _refuse_renamed(finder: Finder, field: Field | None) -> None:
    """A join with suffixes of the user's own can leave the name to Gaia's nearly blank column."""
    ours, least = ("radial_velocity", "radial_velocity_error"), field.count / SPARSE if field else 1
    if finder.chosen.keys() & {ours[0], "systemic_velocity"} or least > len(finder.table.index):
        return
    full = {c.name for c in finder.table.columns if c.name.startswith(ours) and c.filled >= least}
    for name in sorted(full - set(ours)):
        if (error := name.replace(*ours)) in full:
            named = format_option("columns", dict(zip(ours, (name, error), strict=True)))
            ignored = format_option("columns", {ours[0]: field.column.name if field else None})
            raise CatalogError(
                f'{"Most of the" if field else "The only"} radial velocities are in "{name}". If '
                f"they are heliocentric, pass {named}; or do without them, with {ignored}."
            )


def read_proper_motion(finder: Finder, ra: Array, dec: Array, distance: Array) -> dict[str, Array]:
    """From the equatorial pair, unless there is none or the user named the Galactic one."""
    pair, first, second = _find_proper_motion(finder)
    is_galactic = pair[0] == "pml"
    if is_galactic and bool(first) != bool(second):
        raise finder.not_found("pair of Galactic proper motions", list(pair))
    for name, field in zip(pair, (first, second), strict=True):
        if field is None:
            _note_absent(finder, name)

    plausibility.check_motions(finder, [field for field in (first, second) if field], distance)
    (x, x_error), (y, y_error) = _component(finder, first), _component(finder, second)
    errors = [finder.used[f"{field.name}_error"] for field in (first, second) if field]
    plausibility.check_motions(finder, errors, distance)

    corr, both = np.zeros(len(x)), np.isfinite(x + y)
    if first and second:
        field = finder.correlation(first)
        given = finder.take(field)
        if field is None:
            finder.notes.append("no proper-motion correlation column: taken as 0")
        elif blank := (both & np.isnan(given)).sum():
            finder.notes.append(f"blank proper-motion correlations, taken as 0: {blank}")
        finder.faults["proper-motion correlation out of range"] = both & (np.abs(given) >= 1)
        corr = np.where(both & (np.abs(given) < 1), given, 0.0)

    covariance = x_error, y_error, corr
    axes = _find_axes(finder, [field for field in (first, second) if field])
    if axes is None:
        return dict(zip(PROPER_MOTION, (x, y, *covariance), strict=True))
    if halves := (np.isfinite(x) != np.isfinite(y)).sum():
        kind = "Galactic" if is_galactic else "proper-motion"
        finder.notes.append(f"lone {kind} components, taken as unmeasured: {halves}")
    motion = rotations.rotate_motion(axes, ra, dec, x, y)
    covariance = rotations.rotate_covariance(axes, ra, dec, *covariance)
    return dict(zip(PROPER_MOTION, (*motion, *covariance), strict=True))


def _find_proper_motion(finder: Finder) -> tuple[tuple[str, str], Field | None, Field | None]:
    """Our names and the fields of the preferred pair that has errors, or else of any pair."""
    pairs = [("pmra", "pmdec"), ("pml", "pmb")]
    galactic_names = ("pml", "pmb", "pml_error", "pmb_error", "pml_pmb_corr")
    if any(finder.chosen.get(name) for name in galactic_names):
        pairs.reverse()
    elif "pmra" in finder.chosen:
        pairs.pop()
    found = []
    for pair in pairs:
        first, second = find_motion(finder, pair[0]), find_motion(finder, pair[1])
        if field := first or second:
            found.append((pair, first, second))
            if not finder.candidates(names.VALUE_KEYS["pml"]) or finder.error(field):
                return found[-1]
    return found[0] if found else (pairs[0], None, None)


def _find_axes(finder: Finder, fields: list[Field]) -> Array | None:
    """Of the frame that the proper motions are in, with a note; None for ICRS."""
    if not fields:
        return None
    columns = [field.column for field in fields]
    if fields[0].name == "pml" and not columns[0].alias:
        finder.notes.append("Galactic proper motions (with cos b) rotated to ICRS")
        return galactic_axes()
    frame = get_frame(finder, *columns)
    if frame is None:
        return None
    finder.notes.append(f"proper motions rotated to ICRS from {describe_frame(frame)}")
    return rotations.compute_axes(frame)
