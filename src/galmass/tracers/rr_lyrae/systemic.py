"""The systemic velocity of a pulsating star, from any number of epochs.

The model is velocity = systemic + amplitude * curve(phase). The systemic velocity has a flat
prior, and the amplitude a Gaussian one from the star's amplitude in light. At a known phase that
is linear, so the posterior is Gaussian and exact. An uncertain period moves all the phases
together, and is summed over.
"""

from typing import NamedTuple

import numpy as np

from galmass.tracers.repeats import excess_scatter
from galmass.tracers.rr_lyrae.ephemeris import Pulsation
from galmass.tracers.rr_lyrae.templates import Curves, velocity_amplitude

type Array = np.ndarray

_NODES = 32
_SURE_PHASE = 0.002  # cycles
_BLOCK_ROWS = 8192
# The mean and sd of the G amplitude that is assumed for a star that has none.
_USUAL_RRAB, _USUAL_RRC = (0.7, 0.25), (0.35, 0.1)


class Systemic(NamedTuple):
    """Posterior means and standard deviations for each star, in km/s."""

    velocity: Array
    error: Array
    amplitude: Array
    amplitude_error: Array


def fit_systemic(
    star: Array, velocity: Array, error: Array, pulsation: Pulsation, template: str
) -> Systemic:
    """Fit stars numbered from 0, given the ``star`` of each epoch in ascending order."""
    starts = np.unique(np.searchsorted(star, star[::_BLOCK_ROWS]))
    blocks = [
        _fit_block(
            star[rows] - star[rows[0]],
            velocity[rows],
            error[rows],
            Pulsation(*(column[rows] for column in pulsation)),
            template,
        )
        for rows in np.split(np.arange(len(star)), starts[1:])
        if rows.size
    ]
    return Systemic(*np.concatenate([np.empty((4, 0)), *blocks], axis=1))


def _amplitude_prior(pulsation: Pulsation, template: str) -> tuple[Array, Array]:
    usual = np.where(pulsation.overtone[:, None], _USUAL_RRC, _USUAL_RRAB).T
    known = np.isfinite(pulsation.amplitude)
    light, step = np.where(known, [pulsation.amplitude, pulsation.amplitude_error], usual)
    (low, mean, high), (_, sd, _) = velocity_amplitude(
        [light - step, light, light + step], pulsation.overtone, template
    )
    return mean, np.hypot(sd, (high - low) / 2).clip(min=0.1)


def _fit_block(
    star: Array, velocity: Array, error: Array, pulsation: Pulsation, template: str
) -> Array:
    starts = np.flatnonzero(np.diff(star, prepend=-1))

    def total(values: Array) -> Array:
        return np.add.reduceat(values, starts, axis=-1)

    prior, prior_sd = (values[starts] for values in _amplitude_prior(pulsation, template))
    amplitude = prior[star]
    curve, scatter = _curve_at_nodes(pulsation, template)  # (node, epoch)
    weight = 1 / (np.maximum(error, 1e-3) ** 2 + (amplitude * scatter) ** 2)
    residual = velocity - amplitude * curve

    # With weighted means taken out, the amplitude is one regression slope.
    weights = total(weight)
    mean_curve, mean_residual = total(weight * curve) / weights, total(weight * residual) / weights
    curve, residual = curve - mean_curve[:, star], residual - mean_residual[:, star]
    precision = total(weight * curve**2) + prior_sd**-2
    change = total(weight * curve * residual) / precision
    systemic = mean_residual - change * mean_curve
    chi2 = np.maximum(total(weight * residual**2) - precision * change**2, 0)
    excess = excess_scatter(chi2.min(axis=0), np.bincount(star)) ** 2

    log_evidence = (total(np.log(weight)) - np.log(weights * precision) - chi2 / excess) / 2
    share = np.exp(log_evidence - log_evidence.max(axis=0))
    share /= share.sum(axis=0)

    def mix(means: Array, variances: Array) -> tuple[Array, Array]:
        mean = np.sum(share * means, axis=0)
        return mean, np.sqrt(np.sum(share * (excess * variances + (means - mean) ** 2), axis=0))

    variance = 1 / weights + mean_curve**2 / precision
    return np.array([*mix(systemic, variance), *mix(prior + change, 1 / precision)])


def _curve_at_nodes(pulsation: Pulsation, template: str) -> tuple[Array, Array]:
    """The curve and its scatter at equally likely errors of the ephemeris."""
    from scipy.special import ndtri

    curves = Curves(pulsation.period, pulsation.overtone, template)
    phase, error = pulsation.phase, np.nan_to_num(pulsation.phase_error)
    nodes = _NODES if np.abs(error).max() > _SURE_PHASE else 1
    # Each node stands for the stretch of curve between two quantiles of the error.
    edges = ndtri(np.linspace(0, 1, 2 * nodes + 1).clip(0.1 / _NODES, 1 - 0.1 / _NODES))
    curve, scatter = curves.at(phase + edges[:, None] * error)
    low, middle, high = curve[:-1:2], curve[1::2], curve[2::2]
    within = ((high - middle) ** 2 + (middle - low) ** 2) / 6
    scatter = np.sqrt(scatter[1::2] ** 2 + within)
    unknown = np.isnan(middle)
    return np.where(unknown, 0, middle), np.where(unknown, curves.spread, scatter)
