"""A catalog's motions as its table gave them, and what they measure under an interpretation."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from galmass.dynamics.constants import KMS_PER_MASYR_KPC
from galmass.dynamics.frame import SolarFrame, angles, unit_vectors
from galmass.tracers.catalog import Catalog
from galmass.tracers.galactic import galactic_axes
from galmass.tracers.motion_check.weights import compute_weights

type Array = np.ndarray

MAX_STAR_COUNT = 1000
"""More stars add little evidence, since their weights fall as they get more neighbors."""

_MAX_ERROR = 10_000.0  # km/s; a value with a larger one has no effect on a fit, and is not tested
_MOTIONS = ("radial_velocity", "pmra", "pmdec")
_MEASURED = ("distance", *_MOTIONS)
_COLUMNS = ("ra", "dec", "pmra_pmdec_corr", *_MEASURED, *(f"{name}_error" for name in _MEASURED))


@dataclass(frozen=True)
class Interpretation:
    """What a table's columns are taken to hold.

    Attributes:
        has_galactic_positions, has_galactic_motions: Whether those are Galactic, or else ICRS.
        solar_velocity: Galactocentric, in km/s.
        velocity_reflex, motion_reflex: The multiple of the Sun's reflex in the radial velocities,
            and in the proper motions: 1 if heliocentric, and 0 in the Galactic standard of rest. A
            fraction means that this fraction of the rows is heliocentric.
        position_matrix: Takes the two position columns to longitude and latitude.
        motion_matrix: Takes the motions in longitude and latitude to the two proper-motion columns.
        cosine_power: Of cos(latitude) in the motion in longitude.
        distance_ratio: The tabulated distance over the true one.
        velocity_errors, motion_errors: "stated" standard deviations, "scaled" by an unknown factor,
            "variances", or "unknown" but growing with distance as Gaia's do.
        is_reflex_free: Whether the reflex may have any direction, and any size in each column.
        has_straggler_radius: Whether blue stragglers are the majority beyond some radius.
    """

    has_galactic_positions: bool
    has_galactic_motions: bool
    solar_velocity: tuple[float, float, float]
    velocity_reflex: float
    motion_reflex: float
    velocity_sign: int = 1
    position_matrix: tuple[tuple[int, int], ...] = ((1, 0), (0, 1))
    motion_matrix: tuple[tuple[int, int], ...] = ((1, 0), (0, 1))
    cosine_power: int = 1
    distance_ratio: float = 1.0
    is_distance_modulus: bool = False
    velocity_errors: str = "stated"
    motion_errors: str = "stated"
    has_straggler_radius: bool = False
    is_reflex_free: bool = False


class Measurements(NamedTuple):
    """Stars in order of Galactocentric radius, on the table's own axes and in its own rest frame.

    Attributes:
        coordinates: (2, star) longitude from -180 to 180, and latitude, in degrees.
        value, error: (3, star) the radial velocity in km/s and the proper motions in mas/yr. The
            value is NaN where it is unmeasured.
        weight: What each star counts for, given that its neighbors are correlated with it.
        stated: The interpretation under which the table was read.
    """

    coordinates: Array
    distance: Array
    fractional_distance_error: Array
    value: Array
    error: Array
    weight: Array
    stated: Interpretation


class Geometry(NamedTuple):
    """What the three motion columns measure.

    Attributes:
        position: (star, xyz) Galactocentric, in kpc.
        axes: (3, star, xyz) the direction of the velocity that each column measures.
        speed_per_unit: (3, star) km/s for one unit of each column.
        reflex: (3, star) the Sun's full reflex along `axes`, in km/s.
    """

    position: Array
    axes: Array
    speed_per_unit: Array
    reflex: Array


def extract_measurements(stars: pd.DataFrame, catalog: Catalog, frame: SolarFrame) -> Measurements:
    """Undo the reader's rotations and frame conversions, for a subsample of the used stars."""
    rows = np.flatnonzero(stars["used"])
    rows = rows[_select_rows(stars["r"].to_numpy()[rows])]
    column = {name: stars[name].to_numpy()[rows] for name in _COLUMNS}
    stated = Interpretation(
        has_galactic_positions="l" in catalog.columns and "ra" not in catalog.columns,
        has_galactic_motions="pml" in catalog.columns,
        solar_velocity=frame.velocity,
        velocity_reflex=int(catalog.velocity_frames.radial_velocity != "gsr"),
        motion_reflex=int(catalog.velocity_frames.proper_motion != "gsr"),
    )
    icrs_direction = unit_vectors(column["ra"], column["dec"])
    direction = icrs_direction @ frame.rotation.T
    longitude, latitude = angles(direction @ _get_basis(frame, stated.has_galactic_positions))
    value = np.array([column[name] for name in _MOTIONS])
    error = np.array([column[f"{name}_error"] for name in _MOTIONS])

    axes = _compute_axes(direction, _get_basis(frame, stated.has_galactic_motions))
    if stated.has_galactic_motions:
        icrs_axes = _compute_axes(direction, _get_basis(frame, False))
        rotation = np.einsum("inx,jnx->ijn", axes[1:], icrs_axes[1:])
        value[1:] = (rotation * value[1:]).sum(1)
        terms = rotation * error[1:]
        error[1:] = np.sqrt((terms**2).sum(1) + 2 * column["pmra_pmdec_corr"] * terms.prod(1))
    is_corrected = (
        np.array([stated.velocity_reflex, stated.motion_reflex, stated.motion_reflex]) == 0
    )
    speed = _compute_speed_per_unit(column["distance"])
    value[is_corrected] += (axes @ frame.velocity / speed)[is_corrected]
    is_uninformative = speed * error > _MAX_ERROR
    value[is_uninformative] = error[is_uninformative] = np.nan

    return Measurements(
        coordinates=np.array([(longitude + 180) % 360 - 180, latitude]),
        distance=column["distance"],
        fractional_distance_error=column["distance_error"] / column["distance"],
        value=value,
        error=error,
        weight=compute_weights(direction, column["distance"], speed * value, speed * error),
        stated=stated,
    )


def _select_rows(radius: Array) -> Array:
    """A fixed random subsample that favors large radii, where a halo has few stars."""
    rows = np.arange(len(radius))
    if len(radius) > MAX_STAR_COUNT:
        priority = np.random.default_rng(0).exponential(size=len(radius)) / radius
        rows = np.argpartition(priority, MAX_STAR_COUNT)[:MAX_STAR_COUNT]
    return rows[np.argsort(radius[rows])]


def compute_geometry(
    measurements: Measurements, interpretation: Interpretation, frame: SolarFrame
) -> Geometry:
    """Where the stars are, and what each column measures, if `interpretation` is right."""
    coordinates = interpretation.position_matrix @ measurements.coordinates
    position_basis = _get_basis(frame, interpretation.has_galactic_positions)
    motion_basis = _get_basis(frame, interpretation.has_galactic_motions)
    direction = unit_vectors(*coordinates) @ position_basis.T
    distance = measurements.distance / interpretation.distance_ratio
    if interpretation.is_distance_modulus:
        distance = 10 ** (measurements.distance / 5 - 2)

    axes = _compute_axes(direction, motion_basis)
    speed_per_unit = _compute_speed_per_unit(distance)
    cos_latitude = np.maximum(axes[2] @ motion_basis[:, 2], 1e-6)
    speed_per_unit[1] *= cos_latitude ** (1 - interpretation.cosine_power)
    axes[0] *= interpretation.velocity_sign
    axes[1:] = np.tensordot(interpretation.motion_matrix, axes[1:], 1)
    position = frame.sun + distance[:, None] * direction
    return Geometry(position, axes, speed_per_unit, -axes @ interpretation.solar_velocity)


@cache
def _get_basis(frame: SolarFrame, is_galactic: bool) -> Array:
    """The Galactic or ICRS axes, as columns of Galactocentric components."""
    return frame.rotation @ galactic_axes() if is_galactic else frame.rotation


def _compute_axes(direction: Array, basis: Array) -> Array:
    """(3, star, xyz): the line of sight, and the axes of longitude and of latitude."""
    east = np.cross(basis[:, 2], direction)
    east /= np.maximum(np.linalg.norm(east, axis=1, keepdims=True), 1e-12)
    return np.array([direction, east, np.cross(direction, east)])


def _compute_speed_per_unit(distance: Array) -> Array:
    transverse = KMS_PER_MASYR_KPC * distance
    return np.array([np.ones_like(distance), transverse, transverse])
