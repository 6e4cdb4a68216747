"""An astropy SkyCoord, split into the columns of a table."""

from typing import Any

import numpy as np

from galmass.errors import CatalogError
from galmass.tracers import rotations
from galmass.tracers.table import Column, floats

ERROR_HINT = (
    'A SkyCoord holds no errors. Pass them beside it in a Table or a dict, as in {"coord": coord, '
    '"distance_error": ..., "radial_velocity_error": ..., "pmra_error": ..., "pmdec_error": ...}. '
)


def is_skycoord(value: Any) -> bool:
    """Whether `value` is a SkyCoord or an astropy frame, without importing astropy."""
    return hasattr(type(value), "transform_to")


def expand_skycoord(name: str, coord: Any) -> list[Column]:
    """ICRS positions, and the distances and motions that `coord` has.

    Args:
        name: Of the table's column, or "" for a SkyCoord that is the whole catalog.
    """
    coord = getattr(coord, "frame", coord)
    try:
        return _build_columns(f"{name}." if name else "", coord.ravel())
    except Exception as error:  # each transformation has its own exception types
        raise CatalogError(
            f'Cannot convert the SkyCoord in the frame "{coord.name}" to ICRS: {error}'
        ) from error


def _build_columns(prefix: str, coord: Any) -> list[Column]:
    from astropy.coordinates import ICRS

    if not _is_rotation(coord):
        velocity = coord.data.differentials.get("s")
        if velocity is not None and len(velocity.components) < 3:
            raise ValueError("it needs both proper motions and radial velocities.")
        coord = coord.transform_to(ICRS())
    frame = coord.replicate_without_data(
        representation_type="spherical", differential_type="sphericalcoslat"
    )
    components = _get_spherical_components(coord.data)
    ra, dec = components["lon"], components["lat"]
    if frame.name != "icrs":
        ra, dec = rotations.convert_position(frame, ra, dec)
    columns = [
        Column(f"{prefix}ra", ra, "deg", frame=ICRS()),
        Column(f"{prefix}dec", dec, "deg", frame=ICRS()),
    ]
    for name, unit in [("distance", "kpc"), ("radial_velocity", "km/s")]:
        if name in components:
            columns.append(Column(prefix + name, components[name], unit))
    if "pm_lat" not in components:
        return columns

    motion = components["pm_lon"], components["pm_lat"]
    lon_name, lat_name, _ = frame.get_representation_component_names("s")
    if lon_name == "pm_ra_cosdec":
        return columns + _build_equatorial_motion(prefix, motion, frame)
    # The table's errors may be those of either pair, and the pair that has errors is read.
    rotated = rotations.rotate_motion(rotations.compute_axes(frame), ra, dec, *motion)
    return [
        *columns,
        *_build_equatorial_motion(prefix, rotated, ICRS()),
        Column(prefix + lon_name, motion[0], "mas/yr", frame=frame, alias="pml"),
        Column(prefix + lat_name, motion[1], "mas/yr", frame=frame, alias="pmb"),
    ]


def _build_equatorial_motion(prefix: str, motion: tuple[Any, Any], frame: Any) -> list[Column]:
    return [
        Column(prefix + name, values, "mas/yr", frame=frame)
        for name, values in zip(("pm_ra_cosdec", "pm_dec"), motion, strict=True)
    ]


def _is_rotation(frame: Any) -> bool:
    """Whether the frame has the origin and the velocity of ICRS."""
    from astropy import units as u
    from astropy.coordinates import ICRS, CartesianDifferential, CartesianRepresentation

    if frame.name == "icrs":
        return True
    at_rest = CartesianDifferential([0, 0, 0] * u.km / u.s)
    probe = CartesianRepresentation([0.6, 0.64, 0.48] * u.kpc, differentials=at_rest)
    result = frame.realize_frame(probe).transform_to(ICRS())
    has_same_origin = np.abs(result.cartesian.norm() - 1 * u.kpc) < 1e-6 * u.kpc
    return bool(np.all(has_same_origin & (result.velocity.norm() < 1 * u.m / u.s)))


def _get_spherical_components(data: Any) -> dict[str, np.ndarray]:
    """Those that were given, in our units. A missing value stays within its own component."""
    from astropy.coordinates import SphericalCosLatDifferential, SphericalRepresentation

    if not hasattr(data, "lon"):
        differential = SphericalCosLatDifferential if data.differentials else None
        data = data.represent_as(SphericalRepresentation, differential)
    components = {"lon": floats(data.lon, "deg"), "lat": floats(data.lat, "deg")}
    if hasattr(data, "distance") and data.distance.unit.physical_type == "length":
        components["distance"] = floats(data.distance, "kpc")
    velocity = data.differentials.get("s")
    if hasattr(velocity, "d_x"):
        velocity = velocity.represent_as(SphericalCosLatDifferential, data.without_differentials())
    if hasattr(velocity, "d_distance"):
        components["radial_velocity"] = floats(velocity.d_distance, "km/s")
    if hasattr(velocity, "d_lon_coslat"):
        components["pm_lon"] = floats(velocity.d_lon_coslat, "mas/yr")
    elif hasattr(velocity, "d_lon"):
        components["pm_lon"] = floats(velocity.d_lon * np.cos(data.lat), "mas/yr")
    if "pm_lon" in components:
        components["pm_lat"] = floats(velocity.d_lat, "mas/yr")
    return components
