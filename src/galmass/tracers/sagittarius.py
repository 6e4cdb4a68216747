"""The Sagittarius stream: its coordinates, its track, and which stars may belong to it."""

from functools import cache
from typing import Any

import numpy as np

from galmass.dynamics.frame import SolarFrame, angles, unit_vectors
from galmass.errors import one_of
from galmass.tracers import published
from galmass.tracers.members import within
from galmass.tracers.table import floats

type Array = np.ndarray

FROM_ICRS = np.array(
    [
        [0.21215555, -0.84846291, -0.48487186],
        [-0.93595354, -0.31910658, 0.14886895],
        [0.28103559, -0.42223415, 0.86182209],
    ]
)
"""The axes of Belokurov+2014. They are left-handed: the determinant is -1."""

METHODS = ("widened", "distance", "velocity", "band")
HALF_WIDTH = 15.0
"""Of the stream in latitude, in degrees."""

_DISTANCE_SIGMAS, _VELOCITY_SIGMAS, _LEAST_VELOCITY_SIGMA = 3, 3.5, 15.0
_ARMS = ("leading", "trailing")


def coordinates(ra: Any, dec: Any, convention: str = "belokurov") -> tuple[Array, Array]:
    """Longitude and latitude along the stream, in degrees.

    Args:
        convention: "belokurov", whose longitude rises from 0 to 360 along the leading arm;
            "majewski", with both angles reversed; or "vasiliev", with the first longitude from
            -180 to 180 and the second latitude.
    """
    convention = one_of("convention", convention, ("belokurov", "majewski", "vasiliev"))
    lon, lat = angles(unit_vectors(floats(ra, "deg"), floats(dec, "deg")) @ FROM_ICRS.T)
    if convention == "belokurov":
        return lon, lat
    return (-lon % 360 if convention == "majewski" else (lon + 180) % 360 - 180), -lat


def members(
    direction: Array,
    distance: Array,
    *,
    distance_error: Array | None = None,
    radial_velocity: Array | None = None,
    half_width: float = HALF_WIDTH,
) -> Array:
    """Whether stars lie within three sigma of an arm's distance, and ``half_width`` of the plane.

    Args:
        direction: ICRS unit vectors (star, xyz).
        distance_error: Widens the window, and adds the stretches that the arms' tracks lack.
        radial_velocity: Must then be within 3.5 sigma of the arm's too, where both are known.
    """
    (rows,) = np.nonzero(in_band(direction, half_width))
    x, y = (FROM_ICRS[:2] @ direction.T).take(rows, axis=1)
    longitude = 180 + np.degrees(np.arctan2(-y, -x))
    found = np.zeros(len(direction), bool)
    for arm, track in _tracks("sagittarius_distance").items():
        if arm not in _ARMS and distance_error is None:
            continue
        start, end = track["longitude"][[0, -1]]
        along = longitude if end < 360 else longitude + 360 * (longitude < start)
        (on,) = np.nonzero((along >= start) & (along <= end))
        stars, along = rows[on], along[on]
        centre, sigma = (_along(track, name, along) for name in ("distance", "sigma"))
        error = 0 if distance_error is None else distance_error[stars]
        near = within(distance[stars], error, centre, _DISTANCE_SIGMAS * sigma)
        stars, along = stars[near], along[near]
        if radial_velocity is not None and arm in _ARMS:
            v_gsr = radial_velocity[stars] + direction[stars] @ _solar_motion()
            stars = stars[~_moves_otherwise(arm, along, v_gsr)]
        found[stars] = True
    return found


def in_band(direction: Array, half_width: float = HALF_WIDTH) -> Array:
    """Whether ICRS unit vectors lie within ``half_width`` degrees of the stream's plane."""
    return np.abs(direction @ FROM_ICRS[2]) < np.sin(np.radians(half_width))


@cache
def _tracks(name: str) -> dict[str, dict[str, Array]]:
    return {
        str(arm): {column: track[column].to_numpy() for column in track}
        for arm, track in published.table(name).groupby("arm")
    }


@cache
def _solar_motion() -> Array:
    """On ICRS axes. The velocity track rests on astropy's Sun, whatever the frame of the fit."""
    sun = SolarFrame()
    return np.array(sun.velocity) @ sun.rotation


def _along(track: dict[str, Array], name: str, longitude: Array) -> Array:
    return np.interp(longitude, track["longitude"], track[name])


def _moves_otherwise(arm: str, longitude: Array, v_gsr: Array) -> Array:
    """False wherever the velocity or the track is unknown."""
    track = _tracks("sagittarius_velocity")[arm]
    known = longitude <= np.append(track["end"], -1)[np.searchsorted(track["start"], longitude) - 1]
    sigma = np.maximum(_along(track, "sigma", longitude), _LEAST_VELOCITY_SIGMA)
    return known & (np.abs(v_gsr - _along(track, "v_gsr", longitude)) >= _VELOCITY_SIGMAS * sigma)
