"""Positions and proper motions in other frames, rotated to ICRS. Angles are in degrees."""

from typing import Any

import numpy as np

from galmass.dynamics.frame import angles, unit_vectors
from galmass.tracers.galactic import galactic_axes

type Array = np.ndarray


def convert_galactic_position(lon: Array, lat: Array) -> tuple[Array, Array]:
    """Right ascension and declination of Galactic longitude and latitude."""
    return angles(unit_vectors(lon, lat) @ galactic_axes().T)


def convert_position(frame: Any, lon: Array, lat: Array) -> tuple[Array, Array]:
    """Right ascension and declination of positions in an astropy frame; NaN for invalid ones."""
    from astropy import units as u
    from astropy.coordinates import ICRS, UnitSphericalRepresentation

    ra, dec = np.full((2, len(lon)), np.nan)
    is_valid = np.isfinite(lon) & (np.abs(lat) <= 90)
    directions = UnitSphericalRepresentation(lon[is_valid] * u.deg, lat[is_valid] * u.deg)
    icrs = frame.realize_frame(directions).transform_to(ICRS())
    ra[is_valid], dec[is_valid] = icrs.ra.deg, icrs.dec.deg
    return ra, dec


def compute_axes(frame: Any) -> Array:
    """The x, y and z axes of an astropy frame, as columns of ICRS components."""
    ra, dec = convert_position(frame, np.array([0.0, 90, 0]), np.array([0.0, 0, 90]))
    return unit_vectors(ra, dec).T


def rotate_motion(
    axes: Array, ra: Array, dec: Array, lon_motion: Array, lat_motion: Array
) -> tuple[Array, Array]:
    """Rotate proper motions from the frame with these `axes`. Longitudes include cos(lat)."""
    east, north = np.einsum(
        "ijn,jn->in", _compute_jacobian(axes, ra, dec), [lon_motion, lat_motion]
    )
    return east, north


def rotate_covariance(
    axes: Array, ra: Array, dec: Array, lon_error: Array, lat_error: Array, correlation: Array
) -> tuple[Array, Array, Array]:
    """The errors of `rotate_motion`'s components, and their correlation."""
    # Rotating a Cholesky factor keeps the variances positive.
    factor = [
        [lon_error, np.zeros_like(lon_error)],
        [lat_error * correlation, lat_error * np.sqrt(1 - correlation**2)],
    ]
    east, north = np.einsum("ijn,jkn->ikn", _compute_jacobian(axes, ra, dec), factor)
    east_error, north_error = np.hypot(*east), np.hypot(*north)
    product = east_error * north_error
    correlation = np.sum(east * north, axis=0) / np.where(product > 0, product, 1)
    return east_error, north_error, np.clip(np.nan_to_num(correlation), -1 + 1e-9, 1 - 1e-9)


def _compute_jacobian(axes: Array, ra: Array, dec: Array) -> Array:
    """The matrices (2, 2, row) from the frame's east and north to those of ICRS."""
    ra, dec = np.radians(ra), np.radians(dec)
    x, y, z = axes[:, 2]
    # The components of the frame's pole to the east and the north give its position angle.
    east = y * np.cos(ra) - x * np.sin(ra)
    north = z * np.cos(dec) - (x * np.cos(ra) + y * np.sin(ra)) * np.sin(dec)
    angle = np.arctan2(east, north)
    cos, sin = np.cos(angle), np.sin(angle)
    handedness = np.sign(np.linalg.det(axes))
    return np.array([[handedness * cos, sin], [-handedness * sin, cos]])
