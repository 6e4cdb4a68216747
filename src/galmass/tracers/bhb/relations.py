"""The absolute magnitudes of BHB stars, and their colours in other systems."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyder

from galmass.errors import one_of
from galmass.tracers.magnitudes import FRACTION_PER_MAG, Distance, from_modulus, polyval
from galmass.tracers.table import floats

type Array = Any  # a float or a NumPy array

SCATTER = 0.06
"""Of a BHB star's distance, as a fraction (Medina+2025)."""

GAIA_COLOUR_FLOOR = 0.04
"""The least error of a g-r made from BP-RP: the gap between synthetic and observed relations."""


class Calibration(NamedTuple):
    """M_g as a function of g-r, between two colours of one photometric system."""

    system: str
    bluest: float
    reddest: float
    curve: Callable[[Array], Array]


def _belokurov(c: Array) -> Array:
    return polyval(c, (0.398, -0.392, 2.729, 29.1128, 113.569))


def _bystrom(c: Array) -> Array:
    return np.where(c < -0.05, _belokurov(c) + (0.566 - 0.398), 0.564 - 0.500 * c)


def _deason(c: Array) -> Array:
    return polyval(c, (0.434, -0.169, 2.319, 20.449, 94.517))


CALIBRATIONS = {
    "bystrom2025": Calibration("decam", -0.3, 0.0, _bystrom),
    "belokurov2016": Calibration("decam", -0.3, 0.0, _belokurov),
    "deason2011": Calibration("sdss", -0.3, 0.0, _deason),
    "barbosa2022": Calibration("sdss", -0.3, 0.1, lambda c: 0.17758 / np.maximum(0.5367 + c, 0.1)),
}

# Fits to the synthetic colours of ATLAS9 and Synspec models that lie in the Kiel box, at
# [Fe/H] from -2.5 to -1. They leave 0.003 and 0.001 mag.
_BP_RP_RANGE = (-0.13, 0.43)
_DECAM_FROM_BP_RP = (-0.2753, 0.6673, 0.6519, -0.6869)
_SLOPE = polyder(_DECAM_FROM_BP_RP)
_SDSS_FROM_DECAM = (0.0189, 0.9725)
# DECam g minus Gaia G: the terms of the Legacy Surveys' relation that matter at these colours.
_G_FROM_BP_RP = (-0.1179, 0.3650, 0.5609, -0.2851, -1.0243, 1.4378)
# DECam minus BASS and MzLS, as an offset and a slope in g-r for g, and in r-z for r and z: the
# relations for DR9 in desitarget 4.4.0, `shift_photo_north`.
_G_SHIFT, _R_SHIFT, _Z_SHIFT = (0.004, -0.059), (-0.003, -0.024), (-0.013, 0.015)


def absolute_magnitude(g_r: Array, calibration: str = "bystrom2025") -> Array:
    """M_g, which is NaN outside the calibration's range of colour."""
    _, bluest, reddest, curve = CALIBRATIONS[one_of("calibration", calibration, CALIBRATIONS)]
    g_r = floats(g_r)
    return np.where((g_r >= bluest) & (g_r <= reddest), curve(g_r), np.nan)[()]


def distance(
    g: Array,
    g_r: Array,
    calibration: str = "bystrom2025",
    *,
    g_error: Array = 0.0,
    g_r_error: Array = 0.0,
) -> Distance:
    """The distance and its error in kpc, NaN outside the calibration's range of colour.

    The error is the 6% scatter of the stars, with the photometric errors in quadrature.
    """
    g_r, step = floats(g_r), floats(g_r_error)
    modulus = floats(g) - absolute_magnitude(g_r, calibration)
    curve = CALIBRATIONS[calibration.lower()].curve
    from_colour = (curve(g_r + step) - curve(g_r - step)) / 2 if step.any() else step
    variance = (SCATTER / FRACTION_PER_MAG) ** 2 + floats(g_error) ** 2 + from_colour**2
    return from_modulus(modulus, np.sqrt(variance))


def from_gaia(gaia_g: Array, bp_rp: Array, bp_rp_error: Array = 0.0) -> tuple[Array, Array, Array]:
    """DECam's g, g-r and the error of g-r; NaN for a BP-RP that no BHB star has."""
    bp_rp = floats(bp_rp)
    x = np.where((bp_rp >= _BP_RP_RANGE[0]) & (bp_rp <= _BP_RP_RANGE[1]), bp_rp, np.nan)
    error = np.hypot(GAIA_COLOUR_FLOOR, polyval(x, _SLOPE) * floats(bp_rp_error))
    return floats(gaia_g) + polyval(x, _G_FROM_BP_RP), polyval(x, _DECAM_FROM_BP_RP), error


def compute_north_shifts(g_r: Array, r_z: Array) -> tuple[Array, Array, Array]:
    """What to add to the Legacy Surveys' northern g, r and z to get DECam's."""
    return polyval(g_r, _G_SHIFT), polyval(r_z, _R_SHIFT), polyval(r_z, _Z_SHIFT)


def convert_colour(g_r: Array, source: str, target: str) -> Array:
    """g-r from "decam" to "sdss" or back. The two g differ by under 0.02 mag for these stars."""
    offset, slope = _SDSS_FROM_DECAM
    if source == target:
        return g_r
    return offset + slope * g_r if target == "sdss" else (g_r - offset) / slope
