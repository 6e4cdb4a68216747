"""Constants of the spectral layer. Wavelengths are in Angstroms, in vacuum."""

import numpy as np

LIGHT = 299_792.458
"""The speed of light in km/s. A velocity is this times a redshift, as the surveys have it."""

LINES = ("Hbeta", "Hgamma", "Hdelta")
CENTRES = np.array([4862.68, 4341.68, 4102.89])

RESOLUTION = 1800.0
"""LAMOST's wavelength over FWHM, at which the paper's cuts were drawn."""

SIGMAS_PER_FWHM = 2.3548200450309493

FASTEST = 1500.0
"""In km/s. Lines are sought within this; a source that is faster is not a star of the halo."""


def to_vacuum(air: np.ndarray) -> np.ndarray:
    """By the refractive index of Edlen 1966, which is stated for vacuum wavelengths."""
    vacuum = air
    for _ in range(2):  # each round gains a factor of 1e5
        square = (1e4 / np.maximum(vacuum, 2000)) ** 2
        vacuum = air * (1 + 8.34254e-5 + 2.406147e-2 / (130 - square) + 1.5998e-4 / (38.9 - square))
    return vacuum
