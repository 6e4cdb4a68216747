"""Stars of known labels as LAMOST would see them. SciPy makes them, with no help from galmass."""

from functools import cache

import numpy as np
import pandas as pd
from astropy.io import fits
from scipy.interpolate import CubicSpline, NdBSpline, make_interp_spline
from scipy.ndimage import gaussian_filter1d

from galmass import spectra

from support.survey_files import data_file

LABELS = ["Teff", "logg", "FeH"]
COLORS = ["bp_g", "g_rp", "bp_rp", "j_h"]
LAMOST = 10 ** np.arange(3.5830, 3.7690, 1e-4)
LIGHT = 299_792.458


@cache
def synthetic(name):
    """The wavelengths, the flux at R = 1800, the labels and the colours of a file."""
    with fits.open(data_file(f"grid/{name}.fits")) as hdus:
        table = hdus["LABELS"].data
        labels, colors = (
            np.array([table[x] for x in names], float).T for names in (LABELS, COLORS)
        )
        flux = gaussian_filter1d(hdus["FLUX"].data.astype(float), 2.022)
        return hdus["WAVELENGTH"].data.astype(float), flux, labels, colors


@cache
def _spline():
    _, flux, labels, colors = synthetic("a_star_grid")
    values, knots = (
        np.hstack([np.log(flux), colors]).reshape(9, 11, 7, -1).transpose(1, 2, 0, 3),
        [],
    )
    for axis in range(3):
        spline = make_interp_spline(np.unique(labels[:, axis]), values, axis=axis)
        values, knots = np.moveaxis(spline.c, 0, axis), [*knots, spline.t]
    return NdBSpline(tuple(knots), values, 3)


def interpolated(labels):
    """The flux and the colours."""
    values = _spline()(labels)
    return np.exp(values[:, :-4]), pd.DataFrame(values[:, -4:], columns=COLORS)


def uniform(count, rng):
    return rng.uniform([7000, 2, -3], [12_000, 5, 0.5], (count, 3))


def observed(flux, snr, rng, velocity=None, **options):
    """On LAMOST's pixels, through an uneven response, with the noise of photons.

    By default the velocities are a halo's. They are not told to galmass.
    """
    wavelength = synthetic("a_star_grid")[0]
    velocity = rng.normal(0, 120, len(flux)) if velocity is None else velocity + np.zeros(len(flux))
    rest = LAMOST / (1 + velocity[:, None] / LIGHT)
    flux = np.array(
        [CubicSpline(wavelength, *one[:1])(one[1]) for one in zip(flux, rest, strict=True)]
    )
    shapes = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(LAMOST)), 4).T
    flux *= np.exp(rng.normal(0, 0.1, (len(flux), 5)) @ shapes)
    error = np.sqrt(flux * np.median(flux, axis=1, keepdims=True)) / min(snr, 1e4)
    flux += (snr < np.inf) * error * rng.normal(size=flux.shape)
    return spectra.Spectra.from_arrays(LAMOST, flux, error, **{"resolution": 1800} | options)


def with_noise(colors, rng, error=0.01):
    errors = {f"{name}_error": error for name in COLORS}
    return (colors + error * rng.normal(size=colors.shape)).assign(**errors)


def halo_stars(count, rng):
    """The labels of BHB stars and then of as many blue stragglers, all with the same [Fe/H].

    The gravities follow from masses and luminosities, not from galmass's own populations.
    """
    teff = np.append(rng.uniform(7400, 10_500, count), 7200 + rng.exponential(900, count) % 2800)
    mass = np.append(rng.uniform(0.58, 0.70, count), rng.uniform(0.9, 1.5, count))
    luminosity = np.append(
        10 ** rng.normal(1.68 - 0.8 * np.log10(teff[:count] / 7400), 0.06),
        mass[count:] * (teff[count:] / 5772) ** 4 * 10 ** rng.uniform(-0.15, 0.55, count),
    )
    logg = 4.438 + np.log10(mass * (teff / 5772) ** 4 / luminosity)
    return np.column_stack([teff, logg, rng.normal(-1.7, 0.45, 2 * count).clip(-3.5, -0.6)])


def miles_table():
    table = pd.read_csv(data_file("spectra/labels.csv"))
    table = table[table["survey"] == "MILES"].reset_index(drop=True)
    return table.assign(file=[str(data_file("spectra") / name) for name in table["file"]])


def robust(values):
    """The median, and 1.4826 times the median absolute deviation."""
    median = np.nanmedian(values, axis=0)
    return median, 1.4826 * np.nanmedian(np.abs(values - median), axis=0)
