"""The Balmer step as one would write it for one spectrum, with NumPy and scipy's `curve_fit`."""

import warnings

import numpy as np
from scipy.optimize import curve_fit

CENTRES = np.array([4862.68, 4341.68, 4102.89])


def sersic(x, n, a, b, c, centre):
    return n - a * np.exp(-((np.abs(x - centre) / b) ** c))


def normalised(wavelength, flux):
    inside = (wavelength > 4000) & (wavelength < 5000)
    wavelength, flux = wavelength[inside], flux[inside]
    free = np.abs(wavelength[:, None] - CENTRES).min(axis=1) > 60
    continuum = np.polynomial.Legendre.fit(wavelength[free], flux[free], 6)
    return wavelength, flux / continuum(wavelength)


def width_and_depth(x, y):
    lowest = np.where(np.abs(x) < 5, y, np.inf).argmin()
    right, left = lowest + np.argmax(y[lowest:] >= 0.8), lowest - np.argmax(y[lowest::-1] >= 0.8)
    edges = [
        np.interp(0.8, y[[i - step, i]], x[[i - step, i]]) for i, step in ((left, -1), (right, 1))
    ]
    return edges[1] - edges[0], y[lowest]


def fit(x, y):
    """n, a, b, c and the centre, or NaN if it does not converge."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            # At a centre of 0 its finite differences would be too small, so x is moved.
            return curve_fit(sersic, x + 4000, y, [1, 0.7, 10, 1, 4000])[0] - [0, 0, 0, 0, 4000]
        except RuntimeError:
            return np.full(5, np.nan)


def measure(wavelength, flux):
    """D0.2, fm, b and c of each line."""
    wavelength, flux = normalised(wavelength, flux)
    rows = []
    for centre in CENTRES:
        near = np.abs(wavelength - centre) < 60
        x, y = wavelength[near] - centre, flux[near]
        rows.append([*width_and_depth(x, y), *fit(x, y)[2:4]])
    return np.array(rows)


def excess_squares(stars):
    """By what share galmass's sum of squares exceeds `curve_fit`'s, for each line."""
    from galmass.spectra import balmer, steps
    from galmass.spectra.settings import Settings

    pixels = steps.at_rest(stars, Settings(), stars.records["note"].copy())[0]
    profiles = balmer.measure(pixels)
    lines, excess = profiles.normalised.around(CENTRES, 60), []
    for x, y, _, good, ours in zip(*lines, profiles.parameters.reshape(-1, 5), strict=True):
        if np.isfinite(ours).all():
            x, y = x[good].astype(np.float32).astype(float), y[good].astype(float)
            ours[2] = np.exp(ours[2])
            squares = [np.sum((y - sersic(x, *found)) ** 2) for found in (ours, fit(x, y))]
            excess.append(squares[0] / squares[1] - 1 if np.isfinite(squares[1]) else -1)
    return np.array(excess)
