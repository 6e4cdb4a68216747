"""The cuts by which DESI tells BHB stars from blue stragglers, white dwarfs and quasars."""

from typing import Any

import numpy as np

from galmass.tracers.magnitudes import polyval
from galmass.tracers.table import floats

type Array = Any  # a float or a NumPy array

_LOCUS = (-0.11368, 0.66993, -0.12911, 0.69476, -1.42272, 1.07163)  # r-z from g-r (Li+2019)


def magnitude(flux: Array) -> Array:
    """The AB magnitude of a flux in nanomaggies, NaN unless it is positive."""
    return 22.5 - 2.5 * np.log10(np.where(flux > 0, flux, np.nan))


def x_bhb(g_r: Array, r_z: Array) -> Array:
    """How far DECam's r-z lies from that of a BHB star with the same g-r."""
    return floats(r_z) - polyval(floats(g_r), _LOCUS)


def is_near(gaia_g: Array, parallax: Array, parallax_error: Array) -> Array:
    """Whether Gaia shows a star to be too bright or too near for a target."""
    far = 0.1 + 3 * floats(parallax_error, "mas")
    return (floats(gaia_g) <= 10) | (floats(parallax, "mas") > far)


def is_target(
    g: Array,
    r: Array,
    z: Array,
    *,
    gaia_g: Array = np.nan,
    parallax: Array = np.nan,
    parallax_error: Array = np.nan,
    w1_flux: Array = np.nan,
    w1_flux_error: Array = np.nan,
) -> Array:
    """Whether stars pass DESI's main target cuts: equations 1 to 3 of Medina+2025.

    Args:
        g, r, z: DECam magnitudes.
        gaia_g, parallax, parallax_error: From Gaia, in mag and mas.
        w1_flux, w1_flux_error: From WISE, in nanomaggies.

    A test that needs a missing Gaia or WISE value is passed.
    """
    r = floats(r)
    c = floats(g) - r
    w1_faint = magnitude(np.maximum(floats(w1_flux) - 3 * floats(w1_flux_error), 1e-7))
    fails = is_near(gaia_g, parallax, parallax_error) | (r - 2.3 * c - w1_faint >= -1.5)
    return (c >= -0.35) & (c <= -0.02) & (np.abs(x_bhb(c, r - floats(z))) <= 0.05) & ~fails


def in_kiel_box(teff: Array, logg: Array) -> Array:
    """Whether temperatures in K and gravities are those of BHB stars: equation 5 of Medina+2025."""
    teff = floats(teff, "K")
    height = floats(logg) - 0.00014 * teff
    return (teff > 7000) & (teff < 14_000) & (height > 1.50) & (height < 2.65)
