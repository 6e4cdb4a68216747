"""The ways in which a table's columns may differ from what they were read as."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from galmass.dynamics.constants import STRAGGLER_FACTOR
from galmass.dynamics.frame import SolarFrame
from galmass.option_syntax import format_option
from galmass.tracers.catalog import Catalog
from galmass.tracers.kinds import SATELLITES
from galmass.tracers.motion_check.evidence import Evidence
from galmass.tracers.motion_check.measurements import Interpretation, Measurements

_VELOCITY, _MOTIONS, _ALL = (0,), (1, 2), (0, 1, 2)
_FIELD_BY_MOTION = {"radial_velocity": "velocity_reflex", "proper_motion": "motion_reflex"}
_COMPONENTS_BY_MOTION = {"radial_velocity": _VELOCITY, "proper_motion": _MOTIONS}

# -ln of the prior odds of a fault. The last two are for values that are suspect by their size.
_COMMON, _UNCOMMON, _RARE = 1.0, 4.0, 7.0
_LIKELY, _NEARLY_CERTAIN = -1.0, -6.0

_MODULUS_RANGE = (8.0, 24.0)  # mag; 0.4 to 630 kpc
_HALO_MODULUS_RANGE = (12.5, 22.5)  # 3 to 320 kpc
_MAX_MODULUS_ERROR = 0.02  # of the value: 0.35 mag at 17 mag, and too precise for a distance
_MAX_USUAL_VELOCITY_ERROR = 40.0  # km/s; most of a survey's are under 20
_MAX_ERROR_SLOPE = 2.8  # d ln(error) / d ln(distance): 2 for sky noise, and 2.4 at Gaia's limit
_MIN_SLOPE_STAR_COUNT = 10
_MAX_CONSTANT_ERROR_RANGE = 0.3  # of the largest; the two components may differ
_MAX_USUAL_SOLAR_OFFSET = 50.0  # km/s from the default
_DISTANCE_RATIOS = (0.2, 0.4, STRAGGLER_FACTOR, 5.0)

_SWAP, _NEGATE_FIRST, _NEGATE_SECOND = ((0, 1), (1, 0)), ((-1, 0), (0, 1)), ((1, 0), (0, -1))


class Fault(NamedTuple):
    """One alternative to the stated interpretation.

    Attributes:
        changes: The fields of the `Interpretation` that it replaces.
        components: The indices of the motion columns in which it shows.
        penalty: -ln of its prior odds.
        message: The cause and the remedy, or a function that gives them from the fit.
        changes_reflex: Whether it shows in the columns' regression on the Sun's reflex.
    """

    changes: Mapping[str, Any]
    components: tuple[int, ...]
    penalty: float
    message: str | Callable[[Evidence], str]
    changes_reflex: bool = True

    @property
    def name(self) -> str:
        return repr(self.changes)

    def describe(self, evidence: Evidence) -> str:
        return self.message if isinstance(self.message, str) else self.message(evidence)


UNKNOWN_FAULT = Fault(
    {"is_reflex_free": True},
    _ALL,
    _UNCOMMON,
    "No usual fault explains that. Check the positions' units and frame, and that each row's "
    "position, distance and motions belong together.",
)
"""It is tried alone, since it would hide the others."""


class ColumnNames(NamedTuple):
    """The table's own names. `motions` and `errors` are in the order of `Measurements.value`."""

    positions: list[str]
    distance: str
    motions: list[str]
    errors: list[str]


def get_column_names(catalog: Catalog) -> ColumnNames:
    """Our name stands in for a quantity that was derived, or is absent."""

    def get_name(*keys: str) -> str:
        return next((catalog.columns[key] for key in keys if key in catalog.columns), keys[0])

    motion_keys = [("radial_velocity", "systemic_velocity"), ("pmra", "pml"), ("pmdec", "pmb")]
    return ColumnNames(
        positions=[get_name("ra", "l"), get_name("dec", "b")],
        distance=get_name("distance", "distance_modulus"),
        motions=[get_name(*keys) for keys in motion_keys],
        errors=[get_name(*(f"{key}_error" for key in keys)) for keys in motion_keys],
    )


def list_faults(measurements: Measurements, catalog: Catalog) -> list[Fault]:
    """The faults that could apply to these measurements."""
    names, stated = get_column_names(catalog), measurements.stated
    is_measured = np.isfinite(measurements.value).any(1)
    faults = [
        *_list_frame_faults(stated, names, has_both_kinds=is_measured[0] and is_measured[1:].any()),
        *_list_sign_faults(names),
        *_list_motion_axis_faults(stated, names),
        *_list_position_faults(measurements, names),
        *_list_modulus_faults(measurements, catalog),
        *_list_distance_faults(names, are_stars=catalog.tracer not in SATELLITES),
        *_list_error_faults(measurements, names),
        *_list_constant_error_faults(measurements, names),
    ]
    return [fault for fault in faults if is_measured[list(fault.components)].any()]


def _quote(names: list[str], indices: Iterable[int] = (0, 1)) -> str:
    *others, last = (f'"{names[index]}"' for index in indices)
    return f"{', '.join(others)} and {last}" if others else last


def _list_frame_faults(
    stated: Interpretation, names: ColumnNames, has_both_kinds: bool
) -> Iterator[Fault]:
    selections = [[motion] for motion in _FIELD_BY_MOTION]
    if has_both_kinds and stated.velocity_reflex == stated.motion_reflex:
        selections.append(list(_FIELD_BY_MOTION))
    for motions in selections:
        fields = [_FIELD_BY_MOTION[motion] for motion in motions]
        components = tuple(index for motion in motions for index in _COMPONENTS_BY_MOTION[motion])
        columns, remedy = _quote(names.motions, components), _format_frame_remedy(stated, motions)
        if getattr(stated, fields[0]) == 1:
            message = (
                f"The Sun's motion has been removed from {columns}: the values are in the Galactic "
                f"standard of rest (GSR), but were read as heliocentric. Pass {remedy}."
            )
            if components == _ALL:
                message += " If it was not removed, the positions may belong to other rows."
            yield Fault(dict.fromkeys(fields, 0), components, _COMMON, message)
        else:
            message = (
                f"The values of {columns} are heliocentric, but were read as in the Galactic "
                f"standard of rest (GSR). Pass {remedy}."
            )
            yield Fault(dict.fromkeys(fields, 1), components, _COMMON, message)
        message = (
            f"The values of {columns} hold the Sun's reflex twice: their conversion to the frame "
            "of the Galactic standard of rest (GSR) had the wrong sign. Give heliocentric values."
        )
        if components == _MOTIONS:
            message += " Or else the distances are over twice too large, as blue stragglers' are."
        yield Fault(dict.fromkeys(fields, 2), components, _RARE, message)
        message = (
            f"Only some of the values of {columns} seem to be in the Galactic standard of rest "
            "(GSR), as in a table that joins several sources. Bring them to one frame."
        )
        penalty = _RARE if components == _MOTIONS else _UNCOMMON  # those mostly have one source
        yield Fault(dict.fromkeys(fields, 0.5), components, penalty, message)

    default = SolarFrame().velocity
    if np.linalg.norm(np.subtract(stated.solar_velocity, default)) > _MAX_USUAL_SOLAR_OFFSET:
        message = (
            f"The Sun's velocity in {format_option('frame')} is {stated.solar_velocity} km/s, but "
            f"the motions show about {default}. Give its whole velocity, with the disc's rotation."
        )
        yield Fault({"solar_velocity": default}, _ALL, _COMMON, message)


def _format_frame_remedy(stated: Interpretation, motions: list[str]) -> str:
    """The option that reads `motions` in the other frame, and the rest as they were."""
    frames = {}
    for motion, field in _FIELD_BY_MOTION.items():
        was_gsr = getattr(stated, field) == 0
        if motion in motions:
            frames[motion] = "heliocentric" if was_gsr else "gsr"
        elif was_gsr:
            frames[motion] = "gsr"
    return format_option("velocity_frame", frames if len(motions) == 1 else frames[motions[0]])


def _list_sign_faults(names: ColumnNames) -> Iterator[Fault]:
    signs: list[tuple[dict[str, Any], tuple[int, ...], str]] = [
        ({"velocity_sign": -1}, _VELOCITY, "away from the Sun"),
        ({"motion_matrix": _NEGATE_FIRST}, (1,), "towards increasing longitude"),
        ({"motion_matrix": _NEGATE_SECOND}, (2,), "towards increasing latitude"),
        ({"motion_matrix": ((-1, 0), (0, -1))}, _MOTIONS, "towards increasing coordinates"),
    ]
    for changes, components, direction in signs:
        message = (
            f"The sign of {_quote(names.motions, components)} is reversed: motion {direction} "
            "must be positive. Multiply the values by -1."
        )
        yield Fault(changes, components, _UNCOMMON, message)


def _list_motion_axis_faults(stated: Interpretation, names: ColumnNames) -> Iterator[Fault]:
    columns, is_galactic = _quote(names.motions, _MOTIONS), stated.has_galactic_motions
    message = f"The axes of {columns} are swapped. Exchange the two columns, and their errors."
    yield Fault({"motion_matrix": _SWAP}, _MOTIONS, _UNCOMMON, message)

    renamed = dict(zip(("pml", "pmb"), names.motions[1:], strict=True))
    message = _describe_other_axes(f"The proper motions {columns}", is_galactic, renamed)
    yield Fault({"has_galactic_motions": not is_galactic}, _MOTIONS, _UNCOMMON, message)

    cosine = "cos(b)" if is_galactic else "cos(dec)"
    for power, cause, verb in [(0, "lacks", "Multiply"), (2, "has a second", "Divide")]:
        message = f'"{names.motions[1]}" {cause} factor {cosine}. {verb} the values by {cosine}.'
        yield Fault({"cosine_power": power}, (1,), _RARE, message, changes_reflex=False)


def _describe_other_axes(subject: str, was_galactic: bool, galactic_columns: dict[str, str]) -> str:
    if was_galactic:
        return f"{subject} are on equatorial axes, but were read as Galactic. Rename the columns."
    return (
        f"{subject} are on Galactic axes, but were read as equatorial. Pass "
        f"{format_option('columns', galactic_columns)}."
    )


def _list_position_faults(measurements: Measurements, names: ColumnNames) -> Iterator[Fault]:
    is_galactic, columns = measurements.stated.has_galactic_positions, _quote(names.positions)
    subject = f"The positions {columns}"
    renamed = dict(zip(("l", "b"), names.positions, strict=True))
    changes = {"has_galactic_positions": not is_galactic}
    yield Fault(changes, _ALL, _UNCOMMON, _describe_other_axes(subject, is_galactic, renamed))

    has_motions = np.isfinite(measurements.value[1:]).any()
    if has_motions and measurements.stated.has_galactic_motions == is_galactic:
        subject += f" and the proper motions {_quote(names.motions, _MOTIONS)}"
        renamed = renamed | dict(zip(("pml", "pmb"), names.motions[1:], strict=True))
        changes = changes | {"has_galactic_motions": not is_galactic}
        yield Fault(changes, _ALL, _UNCOMMON, _describe_other_axes(subject, is_galactic, renamed))

    if np.abs(measurements.coordinates[0]).max() <= 90:
        message = f"The axes of {columns} are swapped. Exchange the two columns."
        yield Fault({"position_matrix": _SWAP}, _ALL, _UNCOMMON, message)
    for name, matrix in zip(names.positions, (_NEGATE_FIRST, _NEGATE_SECOND), strict=True):
        message = f'The sign of "{name}" is reversed. Multiply the values by -1.'
        yield Fault({"position_matrix": matrix}, _ALL, _RARE, message)


def _list_modulus_faults(measurements: Measurements, catalog: Catalog) -> Iterator[Fault]:
    """Without proper motions, only the sizes of the values and of their errors can show this."""
    low, high = measurements.distance.min(), measurements.distance.max()
    if "distance" not in catalog.columns or low < _MODULUS_RANGE[0] or high > _MODULUS_RANGE[1]:
        return
    name = catalog.columns["distance"]
    message = (
        f'"{name}" is a distance modulus, but was read as kpc: its values are all between '
        f"{low:.1f} and {high:.1f}. Pass {format_option('columns', {'distance_modulus': name})}"
    )
    penalty = _UNCOMMON
    if _has_sizes_of_modulus(measurements, catalog):
        penalty = _NEARLY_CERTAIN
        message += f"; or, if it is in kpc, {format_option('units', {'distance': 'kpc'})}"
    changes = {"is_distance_modulus": True, "distance_ratio": 1.0}
    yield Fault(changes, _ALL, penalty, f"{message}.", changes_reflex=False)


def _has_sizes_of_modulus(measurements: Measurements, catalog: Catalog) -> bool:
    """Whether the table's distances are all like halo moduli, with no unit or errors to say kpc."""
    if catalog.source is None or catalog.source.used["distance"].unit:
        return False
    low, high = np.nanquantile(catalog.stars["distance"], [0.01, 0.99])
    has_errors_of_distance = "distance_error" in catalog.columns and not (
        0 < np.median(measurements.fractional_distance_error) < _MAX_MODULUS_ERROR
    )
    is_in_range = _HALO_MODULUS_RANGE[0] < low and high < _HALO_MODULUS_RANGE[1]
    return is_in_range and not has_errors_of_distance


def _list_distance_faults(names: ColumnNames, are_stars: bool) -> Iterator[Fault]:
    for ratio in _DISTANCE_RATIOS:
        message = (
            f'The distances in "{names.distance}", or the proper motions, are roughly {ratio:g} '
            "times their true values. Check their units, and the calibration of the distances."
        )
        if are_stars and ratio == STRAGGLER_FACTOR:
            message += " Blue stragglers that are taken for BHB stars have this error."
        changes = {"is_distance_modulus": False, "distance_ratio": ratio}
        yield Fault(changes, _MOTIONS, _RARE, message)
    if are_stars:
        changes = {"has_straggler_radius": True}
        yield Fault(changes, _MOTIONS, _RARE, _describe_stragglers, changes_reflex=False)


def _describe_stragglers(evidence: Evidence) -> str:
    remedy = "Remove the blue stragglers, or correct the distances"
    if evidence.outer_fraction < 0.9:
        remedy += f"; or fit only the stars inside that radius, with {format_option('r_range')}"
    return (
        f"Blue stragglers take over beyond r = {evidence.straggler_radius:.0f} kpc: the proper "
        f"motions of most stars there are those of stars about {STRAGGLER_FACTOR:g} times "
        f"nearer than their stated distance. {remedy}."
    )


def _list_error_faults(measurements: Measurements, names: ColumnNames) -> Iterator[Fault]:
    velocity_error, motion_error = measurements.error[:2]
    are_large = np.mean(velocity_error > _MAX_USUAL_VELOCITY_ERROR) > 0.75
    are_steep = _grows_too_steeply(motion_error, measurements.distance)
    kinds = [
        ("velocity_errors", _VELOCITY, "radial-velocity", are_large, "are unusually large"),
        ("motion_errors", _MOTIONS, "proper-motion", are_steep, "grow too fast with distance"),
    ]
    for kind, (field, components, noun, is_suspect, suspicion) in enumerate(kinds):
        if not (measurements.error[list(components)] > 0).any():
            continue
        subject = f"The {noun} errors in {_quote(names.errors, components)}"
        describe = partial(_describe_error_factor, subject, kind)
        yield Fault({field: "scaled"}, components, _UNCOMMON, describe, changes_reflex=False)

        penalty, evidence = _UNCOMMON, "their square roots match the stars' scatter"
        if is_suspect:
            penalty, evidence = _LIKELY, f"they {suspicion}, and {evidence}"
        message = f"{subject} are variances: {evidence}. Give standard deviations."
        yield Fault({field: "variances"}, components, penalty, message, changes_reflex=False)


def _list_constant_error_faults(measurements: Measurements, names: ColumnNames) -> Iterator[Fault]:
    """One value for all stars is a guess, or else a simulation's, which 0 usually is."""
    errors = measurements.error[1:][np.isfinite(measurements.error[1:])]
    if errors.size and np.ptp(errors) <= _MAX_CONSTANT_ERROR_RANGE * errors.max():
        message = (
            f"The proper-motion errors in {_quote(names.errors, _MOTIONS)} are all about "
            f"{errors.max():.2g} mas/yr, which does not match how the stars' scatter grows with "
            "distance. Give each star's own errors."
        )
        # A cosmological halo's own scatter can grow with radius, so this needs strong evidence.
        penalty = _RARE if errors.any() else _RARE + _UNCOMMON
        yield Fault({"motion_errors": "unknown"}, _MOTIONS, penalty, message, changes_reflex=False)


def _grows_too_steeply(error: np.ndarray, distance: np.ndarray) -> bool:
    """Whether the errors of the farther half of the stars grow faster than noise can."""
    rows = (error > 0) & (distance > np.median(distance))
    if np.unique(distance[rows]).size < _MIN_SLOPE_STAR_COUNT:
        return False
    (slope, _), covariance = np.polyfit(np.log(distance[rows]), np.log(error[rows]), 1, cov=True)
    return slope - 3 * np.sqrt(covariance[0, 0]) > _MAX_ERROR_SLOPE


def _describe_error_factor(subject: str, kind: int, evidence: Evidence) -> str:
    factor = evidence.error_factors[kind]
    size = f"{factor:,.1f} times too small" if factor > 1 else f"{1 / factor:,.1f} times too large"
    return (
        f"{subject} are about {size}, judging by how the stars' scatter grows with them. Give "
        "standard deviations in the unit of the values, not variances or inverse variances."
    )
