"""The absolute magnitudes of RR Lyrae stars."""

from typing import Any

import numpy as np

from galmass.errors import one_of
from galmass.tracers.magnitudes import FRACTION_PER_MAG, Distance, from_modulus
from galmass.tracers.table import floats

type Array = Any  # a float or a NumPy array

SCATTER = 0.05
"""Of an RR Lyrae star's distance, as a fraction (Medina+2025)."""

CALIBRATIONS = {"garofalo2022": (0.28, 0.97), "muraveva2018": (0.32, 1.11)}
"""The slope and zero point of M_G against [Fe/H]."""


def absolute_magnitude(feh: Array, calibration: str = "garofalo2022") -> Array:
    """M_G, in Gaia's G band."""
    slope, zero = CALIBRATIONS[one_of("calibration", calibration, CALIBRATIONS)]
    return slope * floats(feh) + zero


def distance(
    g: Array,
    feh: Array,
    calibration: str = "garofalo2022",
    *,
    g_error: Array = 0.0,
    feh_error: Array = 0.0,
) -> Distance:
    """The distance and its error in kpc, from the intensity-averaged G without the dust.

    The error is the 5% scatter of the stars, with the other two in quadrature. The errors of the
    calibration are shared by all stars, and are not in it.
    """
    modulus = floats(g) - absolute_magnitude(feh, calibration)
    from_feh = CALIBRATIONS[calibration.lower()][0] * floats(feh_error)
    variance = (SCATTER / FRACTION_PER_MAG) ** 2 + floats(g_error) ** 2 + from_feh**2
    return from_modulus(modulus, np.sqrt(variance))
