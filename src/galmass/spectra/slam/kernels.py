"""The part of a fit that touches pixels, as kernels for `devices.run`.

``linear`` and ``own`` are those of a `likelihood.Guess`. Residuals are shares of its flux, and
``templates`` are the derivatives of its logarithm by the shift and the broadening.
"""

from typing import Any

import numpy as np

from galmass.spectra.slam.model import LabelModel

type Array = np.ndarray
_OUTLIER = 3.0  # standard deviations, beyond which a pixel's pull fades
_BIN = 8  # pixels that are summed to judge a fit, since neighbours share their noise and error


def about_mean(
    xp: Any, model: LabelModel, flux: Array, ivar: Array, linear: Array, own: Array
) -> tuple[Array, ...]:
    """As `about_guess`, in the logarithm, which noise biases but which needs no continuum."""
    expected, templates = _expected(xp, model, linear, own)
    level = xp.maximum(flux, 1e-6)
    residual = xp.log(level / expected)
    noise, weight = _errors(xp, model, ivar, level)
    sums = _sums(xp, model, residual, templates, weight)
    return residual, templates, noise, weight, weight, *sums


def about_guess(
    xp: Any, model: LabelModel, flux: Array, ivar: Array, linear: Array, own: Array
) -> tuple[Array, ...]:
    """The residual, templates, noise, stated weight and robust weight of the pixels; and `_sums`.

    For the robust weight, outliers fade, and the model's error grows to explain a star's misfit.
    """
    expected, templates = _expected(xp, model, linear, own)
    residual = (flux / expected - 1).clip(-10, 10)
    noise, stated = _errors(xp, model, ivar, expected)
    fading = _OUTLIER**2 / xp.maximum(residual**2 * stated, _OUTLIER**2)
    excess = misfit(xp, model, residual * xp.sqrt(fading), stated)[1].astype(np.float32)
    variance = model.variance.astype(np.float32)
    variance = noise + variance * (1 + excess[:, None] / np.median(variance))
    weight = (ivar > 0) / xp.maximum(variance, residual**2 / _OUTLIER**2)
    sums = _sums(xp, model, residual, templates, weight)
    return residual, templates, noise, stated, weight, *sums


def moved(
    xp: Any,
    model: LabelModel,
    residual: Array,
    templates: Array,
    ivar: Array,
    linear: Array,
    own: Array,
) -> tuple[Array]:
    """The residual after a small step in the guess."""
    return ((residual - linear @ model.design - (own[:, None] @ templates)[:, 0]) * (ivar > 0),)


def misfit(xp: Any, model: LabelModel, residual: Array, stated: Array) -> tuple[Array, Array]:
    """The reduced chi-square of the bins, and the variance in a pixel that would make it 1."""
    weight, sums = _binned(stated), _binned(stated * residual)
    bins = xp.maximum(xp.count_nonzero(weight, axis=1), 1).astype(np.float64)
    squares = sums * sums / xp.maximum(weight, 1e-20)
    typical = xp.maximum(xp.sqrt(squares).sum(axis=1) / bins, 1)[:, None] ** 2
    chi2 = xp.minimum(squares, 10 * typical).sum(axis=1) / bins  # a few bins must not decide
    return chi2, xp.maximum(chi2 - 1, 0) * _BIN * bins / xp.maximum(weight.sum(axis=1), 1e-20)


def scatter(
    xp: Any,
    model: LabelModel,
    linear: Array,
    own: Array,
    templates: Array,
    weight: Array,
    noise: Array,
) -> tuple[Array]:
    """The covariance of several weighted sums of a star's residual, along steps in the guess."""
    pixels = xp.tensordot(linear, model.design, 1)
    pixels += own @ templates
    pixels *= (weight * xp.sqrt(noise))[:, None]
    return (pixels @ pixels.mT,)


def as_observed(xp: Any, lines: Array, own: Array) -> tuple[Array, Array]:
    """Shifted and broadened; and the templates."""
    pixels = lines.shape[1]
    length = (pixels + 95) // 64 * 64
    shift, broadening = own.T[..., None]
    bridge = np.linspace(0, 1, length - pixels, dtype=np.float32)
    closed = xp.hstack([lines, lines[:, -1:] + bridge * (lines[:, :1] - lines[:, -1:])])
    k = (2 * np.pi * np.fft.rfftfreq(length)).astype(np.float32)
    waves = xp.fft.rfft(closed) * xp.exp(-0.5 * broadening * k * k)
    waves *= xp.cos(shift * k) - 1j * xp.sin(shift * k)
    factors = np.array([np.ones_like(k), -1j * k, -0.5 * k * k], np.complex64)
    found = xp.fft.irfft(waves[:, None] * factors, length)[..., :pixels]
    shape = xp.maximum(found[:, 0], 0.01)
    return shape, found[:, 1:] / shape[:, None]


def _expected(xp: Any, model: LabelModel, linear: Array, own: Array) -> tuple[Array, Array]:
    """A guess's flux and templates."""
    size = len(model.basis)
    lines = xp.exp(model.mean.astype(np.float32) + linear[:, :size] @ model.design[:size])
    shape, templates = as_observed(xp, lines, own)
    return shape * xp.exp((linear[:, size:] @ model.design[size:]).clip(-30, 30)), templates


def _errors(xp: Any, model: LabelModel, ivar: Array, level: Array) -> tuple[Array, Array]:
    """The variance of the noise as a share of the level, and the weight with the model's error."""
    noise = 1 / (ivar * level * level).clip(1e-10, 1e10)
    return noise, (ivar > 0) / (noise + model.variance.astype(np.float32))


def _sums(
    xp: Any, model: LabelModel, residual: Array, templates: Array, weight: Array
) -> tuple[Array, Array, Array]:
    """Weighted products: within the design; of templates and residual with it; and of those."""
    varying = xp.concatenate([templates, residual[:, None]], axis=1)
    weighted = varying * weight[:, None]
    of_pairs = xp.hstack([weight[:, span] @ group.T for span, group in model.design_pairs])
    return of_pairs, xp.tensordot(weighted, model.design.T, 1), weighted[:, :-1] @ varying.mT


def _binned(values: Array) -> Array:
    usable = values[:, : values.shape[1] // _BIN * _BIN]
    return usable.reshape(len(values), -1, _BIN) @ np.ones(_BIN, values.dtype)
