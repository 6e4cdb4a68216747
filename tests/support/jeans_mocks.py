"""Magnitude-limited mock surveys for the Jeans fit, and their true anisotropy."""

import numpy as np
from scipy.integrate import cumulative_trapezoid

from galmass.tracers import Selection

from support import halos

RADII = np.array([15.0, 20, 30, 50, 70])
LIMITED = Selection(magnitude_limits=20, magnitude="g_mag")
ROUND, RADIAL = halos.constant(halos.broken(), 0.5), halos.falling(halos.broken())


def true_beta(components, radii):
    """Each component's pressure is the integral of its own Jeans equation."""
    r, pressures = np.geomspace(1e5, 3, 4000), []
    for density, beta in components:
        weight = density(r) * r ** (2 * beta) * halos.Galaxy().mass(r) / r
        pressure = -cumulative_trapezoid(weight, np.log(r), initial=0) / r ** (2 * beta)
        pressures.append(np.interp(radii, r[::-1], pressure[::-1]))
    return np.array([beta for _, beta in components]) @ pressures / np.sum(pressures, axis=0)


def mock(components, inner, seed, n=5000, **options):
    return halos.survey(
        n, components, seed, r_range=(inner, 115), keep=lambda g, _: g < 20, **options
    )
