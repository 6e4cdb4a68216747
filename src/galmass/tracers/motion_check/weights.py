"""What each star counts for as evidence, given that a real halo has streams and clumps."""

import numpy as np

type Array = np.ndarray

_NEIGHBOR_ANGLE = 15.0  # degrees
_NEIGHBOR_CORRELATION = 0.05  # assumed between the velocities of any two neighbors on the sky

# Neighbors that also agree this closely in distance and in velocity are taken as one clump's stars.
_CLUMP_LOG_DISTANCE = 0.3
_CLUMP_DISPERSION = 25.0  # km/s
_SMOOTH_DISPERSION = 70.0  # km/s; a cold smooth halo, which sets how many agree by chance


def compute_weights(direction: Array, distance: Array, velocity: Array, error: Array) -> Array:
    """The inverse of each star's design effect.

    Args:
        direction: (star, xyz) unit vectors.
        distance: In kpc.
        velocity, error: (3, star) in km/s, with NaN where unmeasured.
    """
    is_neighbor = direction @ direction.T > np.cos(np.radians(_NEIGHBOR_ANGLE))
    np.fill_diagonal(is_neighbor, False)
    first, second = np.nonzero(is_neighbor)
    neighbor_count = np.bincount(first, minlength=len(distance))

    log_distance = np.log(distance)
    is_close = np.abs(log_distance[first] - log_distance[second]) < _CLUMP_LOG_DISTANCE
    first, second = first[is_close], second[is_close]
    width = 2 * _CLUMP_DISPERSION**2 + error[:, first] ** 2 + error[:, second] ** 2
    # A Gaussian kernel of the velocity difference, and its expected value in a smooth halo.
    kernel = np.exp(
        -0.5 * np.nansum((velocity[:, first] - velocity[:, second]) ** 2 / width, axis=0)
    )
    smooth_width = width + 2 * (_SMOOTH_DISPERSION**2 - _CLUMP_DISPERSION**2)
    expected = np.sqrt(np.nanprod(width / (width + smooth_width), axis=0))
    clump_count = np.bincount(first, kernel - expected, len(distance)).clip(0)
    return 1 / (1 + _NEIGHBOR_CORRELATION * neighbor_count + clump_count)
