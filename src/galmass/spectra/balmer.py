"""The continuum, and the width, depth and Sersic shape of H-beta, H-gamma and H-delta."""

from typing import NamedTuple

import numpy as np

from galmass.spectra import sersic
from galmass.spectra.batch import remark
from galmass.spectra.constants import CENTRES, LINES
from galmass.spectra.pixels import Pixels, covered

type Array = np.ndarray
RANGE = 4000.0, 5000.0
REACH = 60.0
"""Angstroms on each side of a line, left out of the continuum and fitted by the profile."""
LEVEL = 0.8
MEASURES = ("D20", "fm", "b", "c")

_DEGREE = 6
_CORE = 5.0  # Angstroms from the centre, within which the lowest pixel is sought
_MISFIT = 0.01  # noise above this, in units of the continuum, is smoothed out of the residuals
_KERNEL = np.array([1, 2, 3, 4, 5, 4, 3, 2, 1], np.float32) / 25
_ROUNDING = 1.0  # Angstroms; with this, fm of noise-free A stars is that of their lowest pixel
_NOISIEST = 0.25  # of the continuum, in a pixel


class Profiles(NamedTuple):
    """What was measured. A line's arrays have a row for each line of each spectrum.

    Attributes:
        normalised: The spectra over their continua.
        parameters: Of each line's Sersic fit.
        values: (spectrum, line, measure), NaN where ``problem`` says why.
        errors: Likewise, from the noise alone.
        edges: The two offsets from the line's wavelength at which it crosses `LEVEL`.
        problem: (spectrum, line) text, or "".
    """

    normalised: Pixels
    parameters: Array
    values: Array
    errors: Array
    edges: Array
    problem: Array

    def columns(self, reason: Array) -> dict[str, Array]:
        """As in the paper's Table 1, with errors. The problems are added to ``reason``."""
        columns = {}
        for i, line in enumerate(LINES):
            for j, measure in enumerate(MEASURES):
                columns[f"{line}_{measure}"] = self.values[:, i, j]
                columns[f"e_{line}_{measure}"] = self.errors[:, i, j]
            failed = self.problem[:, i] != ""
            remark(reason, failed, f"{line}: " + self.problem[failed, i])
        return columns


def measure(pixels: Pixels) -> Profiles:
    """Of spectra in their rest frames."""
    normalised, continuum_variance = normalise(pixels.between(*RANGE))
    lines = normalised.around(CENTRES, REACH)
    lines = lines._replace(wavelength=lines.wavelength.astype(np.float32))
    count, continuum_variance = len(lines.flux), continuum_variance.ravel()
    problem = _unfit_for_fitting(lines, continuum_variance)

    parameters, edges = np.full((count, 5), np.nan), np.full((count, 2), np.nan)
    values, errors = np.full((2, count, 4), np.nan)
    if len(rows := np.flatnonzero(problem == "")):
        lines = lines.rows(rows)
        parameters[rows] = sersic.fit(lines.wavelength, lines.flux, lines.good)
        found = _read_off(lines, parameters[rows], continuum_variance[rows])
        values[rows], errors[rows], edges[rows], problem[rows] = found
    errors[np.isnan(values)] = np.nan
    parts = parameters, values, errors, edges, problem
    return Profiles(normalised, *(part.reshape(-1, 3, *part.shape[1:]) for part in parts))


def normalise(pixels: Pixels) -> tuple[Pixels, Array]:
    """Divide by a Legendre polynomial. Also give its relative variance at each line.

    That is infinite where the polynomial is not held in place from both sides of the line.
    """
    wavelength, rows = pixels.wavelength.astype(np.float32), np.arange(len(pixels.flux))
    free = pixels.good.copy()
    for centre in CENTRES.tolist():
        free &= np.abs(wavelength - centre) > REACH
    # Spanning only the pixels that there are keeps the equations well conditioned.
    low = wavelength[rows, free.argmax(axis=1), None]
    high = wavelength[rows, -1 - free[:, ::-1].argmax(axis=1), None]
    middle, half = (high + low) / 2, np.maximum(high - low, 1) / 2
    basis = _legendre(((wavelength - middle) / half).clip(-1, 1))

    terms = np.empty((_DEGREE + 2, *free.shape), np.float32)
    np.multiply(basis, free.astype(np.float32), out=terms[:-1])
    terms[-1] = pixels.flux
    products = (terms[:-1].swapaxes(0, 1) @ terms.transpose(1, 2, 0)).astype(float)
    inverse = np.linalg.inv(products[..., :-1] + 1e-4 * np.eye(_DEGREE + 1))
    coefficients = (inverse @ products[..., -1:]).swapaxes(1, 2)
    continuum = (coefficients.astype(np.float32) @ basis.swapaxes(0, 1))[:, 0]
    good = pixels.good & (continuum > 1e-4)
    scale = good / np.maximum(continuum, 1e-4)
    normalised = Pixels(pixels.wavelength, pixels.flux * scale, pixels.variance * scale**2, good)

    at_lines = _legendre((CENTRES - middle) / half).transpose(1, 2, 0)
    leverage = np.vecdot(at_lines @ inverse, at_lines)
    noise = np.vecdot(normalised.variance, terms[0]) / np.maximum(products[:, 0, 0], 1)
    is_held = (low < CENTRES - REACH - 10) & (high > CENTRES + REACH + 10) & (leverage < 0.5)
    return normalised, np.where(is_held, leverage * noise[:, None], np.inf)


def _legendre(x: Array) -> Array:
    basis = np.empty((_DEGREE + 1, *x.shape), x.dtype)
    basis[0], basis[1] = 1, x
    for n in range(1, _DEGREE):
        np.multiply(x, basis[n], out=basis[n + 1])
        basis[n + 1] *= (2 * n + 1) / (n + 1)
        basis[n + 1] -= n / (n + 1) * basis[n - 1]
    return basis


def _unfit_for_fitting(lines: Pixels, continuum_variance: Array) -> Array:
    lengths, distance = covered(lines), np.abs(lines.wavelength)
    noise = lines.variance.sum(axis=1) / np.maximum(lines.good.sum(axis=1), 1)
    tests = {
        "too few good pixels": np.logical_or(
            lengths.sum(axis=1) < 0.6 * 2 * REACH,
            (lengths * (distance < 20)).sum(axis=1) < 0.6 * 40,
        ),
        "no continuum on one side": np.isinf(continuum_variance),
        "too noisy": noise > _NOISIEST**2,
        "the core is masked": ~(lines.good & (distance < 2)).any(axis=1),
    }
    return np.select(list(tests.values()), list(tests), "").astype(object)


def _rounded(parameters: Array, x: Array) -> Array:
    """`sersic.evaluate` without the cusp, which no line has once it has passed a spectrograph."""
    centre = parameters[:, sersic.CENTRE, None].astype(np.float32)
    inside = np.maximum(1 - np.abs(offset := x - centre) / _ROUNDING, 0)
    terms = sersic.evaluate(parameters, x + np.copysign(inside**2 * (_ROUNDING / 2), offset))
    terms[sersic.CENTRE] *= 1 - inside
    return terms


def _smoothed(values: Array) -> Array:
    half = len(_KERNEL) // 2
    rows = np.pad(values, [(0, 0), (half, half)])  # so that they can be laid end to end
    return np.convolve(rows.ravel(), _KERNEL, "same").reshape(rows.shape)[:, half:-half]


def _read_off(lines: Pixels, parameters: Array, continuum_variance: Array) -> tuple[Array, ...]:
    """The four measures, their errors, the two crossings, and any problem.

    The lowest pixel and the first crossings of a noisy line are biased, towards a deep and narrow
    one. So they are read from the fit plus its residuals, smoothed as much as the noise asks for.
    Without noise that is the data themselves.
    """
    x, y, variance, good = lines
    rows, columns = np.arange(len(x))[:, None], np.arange(x.shape[1])
    weight = good.astype(np.float32)
    terms = _rounded(parameters, x)
    model, residual = terms[5], (y - terms[5]) * weight
    typical = variance.sum(axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)
    kept = weight * (_MISFIT**2 / (_MISFIT**2 + typical))
    share = (1 - kept) / np.maximum(_smoothed(weight), 0.5)
    profile = model + kept * residual + share * _smoothed(residual)

    lowest = np.where(good & (np.abs(x) < _CORE), profile, np.inf).argmin(axis=1)[:, None]
    above = (profile >= LEVEL) & (np.abs(x) < REACH)
    left, right = above & (columns < lowest), above & (columns > lowest)
    outer = np.stack([columns[-1] - left[:, ::-1].argmax(axis=1), right.argmax(axis=1)], axis=1)
    inner = (outer + np.array([1, -1])).clip(0, columns[-1])
    fm = profile[rows, lowest][:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        part = (profile[rows, outer] - LEVEL) / (profile[rows, outer] - profile[rows, inner])
        edges = x[rows, outer] + part * (x[rows, inner] - x[rows, outer])

    # How each pixel's noise reaches the parameters, and the profile at the three places read.
    jacobian = (sersic.evaluate(parameters, x)[:5] * weight).swapaxes(0, 1)
    curvature = (jacobian @ jacobian.swapaxes(1, 2)).astype(float)
    curvature += 1e-7 * np.eye(5) * (curvature + 1e-6)
    to_parameters = np.linalg.inv(curvature).astype(np.float32) @ jacobian
    places = np.concatenate([lowest, np.where(part < 0.5, outer, inner)], axis=1)
    offsets, half = columns - places[..., None], len(_KERNEL) // 2
    direct = np.pad(_KERNEL, 1)[offsets.clip(-half - 1, half + 1) + half + 1]
    direct *= share[rows, places][..., None] * weight[:, None]
    direct[rows, np.arange(3), places] += kept[rows, places]
    at_places = terms[:5, rows, places].transpose(1, 2, 0)
    response = direct + (at_places - direct @ terms[:5].transpose(1, 2, 0)) @ to_parameters
    slope = np.maximum(np.abs(at_places[:, 1:, sersic.CENTRE]).mean(axis=1), 1e-4)
    b = np.exp(parameters[:, sersic.LOG_B])
    responses = [
        (response[:, 1] + response[:, 2]) / slope[:, None],
        response[:, 0],
        to_parameters[:, sersic.LOG_B] * b[:, None].astype(np.float32),
        to_parameters[:, sersic.C],
    ]
    variances = np.stack([np.vecdot(r * r, variance) for r in responses], axis=1, dtype=float)
    variances[:, 0] += continuum_variance * (2 * LEVEL / slope) ** 2
    variances[:, 1] += continuum_variance * fm**2

    values = np.stack([edges[:, 1] - edges[:, 0], fm, b, parameters[:, sersic.C]], axis=1)
    no_fit: Array = ((parameters <= sersic.LOWEST) | (parameters >= sersic.HIGHEST)).sum(1) > 0
    shallow, endless = fm >= LEVEL, ~(left.any(axis=1) & right.any(axis=1))
    values[no_fit, 2:] = values[shallow | endless, 0] = edges[shallow | endless] = np.nan
    problem = np.full(len(x), "", object)
    remark(problem, shallow, "not 20% deep")
    remark(problem, endless & ~shallow, f"wider than {2 * REACH:.0f} A")
    remark(problem, no_fit, "no Sersic profile fits")
    return values, np.sqrt(variances), edges, problem
