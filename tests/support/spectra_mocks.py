"""MILES stars, as they are and as a survey would see them."""

import numpy as np
import pandas as pd

from galmass import spectra

from support.survey_files import data_file

LIGHT = 299_792.458


def miles(*classes):
    labels = pd.read_csv(data_file("spectra/labels.csv"))
    chosen = labels[(labels["survey"] == "MILES") & labels["class"].isin(classes)]
    return spectra.read([data_file("spectra") / name for name in chosen["file"]])


def observed(stars, snr, copies, rng, spikes=0, **options):
    """Copies of each star at halo velocities, which are returned too and are not told to galmass.

    The noise is that of photons, with ``snr`` in a pixel at the median flux of 4000-5500 A.
    ``spikes`` is the mean number in each 1000 A, of one or two pixels: two in three are cosmic
    rays of 0.2 to 5 times the flux, and the rest dips that take 30 to 100% of it.
    """
    flux = np.repeat(stars.flux, copies, axis=0)
    velocity = rng.normal(0, 120, len(flux))
    band = (stars.wavelength[0] > 4000) & (stars.wavelength[0] < 5500)
    level = np.median(flux[:, band], axis=1, keepdims=True)
    error = np.sqrt(np.abs(flux) * level) / snr
    flux = flux + error * rng.normal(size=flux.shape)
    for one, clear in zip(flux, np.repeat(stars.flux, copies, axis=0), strict=True):
        for start in rng.integers(len(one), size=rng.poisson(spikes * 0.9e-3 * len(one))):
            run = slice(start, start + rng.integers(1, 3))
            height = 0.2 * 25 ** rng.random() if rng.random() < 2 / 3 else -rng.uniform(0.3, 1)
            one[run] += height * clear[run]
    wavelength = stars.wavelength[0] * (1 + velocity[:, None] / LIGHT)
    found = spectra.Spectra.from_arrays(wavelength, flux, error, resolution=1737, **options)
    found.records["resolution"] = stars.records["resolution"][0]
    return found, velocity
