"""Whether Gaia's photometry shows that a star pulsates."""

import numpy as np

from galmass.tracers import extras
from galmass.tracers.columns import Finder
from galmass.tracers.rr_lyrae.amplitudes import GAIA_LIMIT

type Array = np.ndarray

VARIABLE = "variable in Gaia's photometry"

_MIN_PULSATION_RMS = 0.06  # of the flux; a sinusoid of 0.18 mag from peak to peak
_NOISE_RANGE = (0.8, 1.5)  # of a constant star's scatter, over `_estimate_noise`
_FAINTEST_MAGNITUDE = 21.0
_COLUMNS = (
    "best_class_name",
    "best_classification",
    "gaia_variable",
    "in_vari_rrlyrae",
    "int_average_g",
    "phot_g_n_obs",
    "phot_variable_flag",
)
_TRUE, _FALSE = ["true", "t", "1", "1.0"], ["false", "f", "0", "0.0"]


def read_variability(finder: Finder) -> Array | None:
    """For each row: 1 if it is variable, 0 if it is no RR Lyrae star, or NaN if that is unknown.

    None if the table decides no row.
    """
    if not any(extras.candidates(finder, name) for name in _COLUMNS):
        return None
    magnitude = _read_numbers(finder, "phot_g_mean_mag")
    # The error of Gaia's mean flux is the scatter of the measurements over the root of their count.
    rms = np.sqrt(_read_numbers(finder, "phot_g_n_obs"))
    rms /= _read_numbers(finder, "phot_g_mean_flux_over_error")
    low_noise = _NOISE_RANGE[0] * np.nan_to_num(_estimate_noise(magnitude))
    high_noise = _NOISE_RANGE[1] * _estimate_noise(np.fmin(magnitude, _FAINTEST_MAGNITUDE))
    earlier_verdict = _read_numbers(finder, "gaia_variable")

    is_variable = (
        (earlier_verdict == 1)
        | np.isfinite(_read_numbers(finder, "int_average_g"))
        | _has_word(finder, "in_vari_rrlyrae", _TRUE)
        | _has_word(finder, "best_class_name", ["rr"])
        | _has_word(finder, "best_classification", ["rrab", "rrc", "rrd"])
        | _has_word(finder, "phot_variable_flag", ["variable"])
        | (rms > np.hypot(high_noise, _MIN_PULSATION_RMS))
    )
    is_unlisted = _has_word(finder, "phot_variable_flag", ["not_available"])
    is_unlisted |= _has_word(finder, "in_vari_rrlyrae", _FALSE)
    is_constant = (
        (earlier_verdict == 0)
        | _has_word(finder, "phot_variable_flag", ["constant"])
        | (rms < np.hypot(low_noise, _MIN_PULSATION_RMS))
        | (is_unlisted & np.isnan(rms) & ~(magnitude > GAIA_LIMIT))
    )
    verdict = np.select([is_variable, is_constant], [1.0, 0.0], np.nan)
    return None if np.isnan(verdict).all() else verdict


def _estimate_noise(magnitude: Array) -> Array:
    """The fractional scatter of one CCD measurement in G: 0.014 at G = 17, and 0.08 at G = 20."""
    return np.hypot(0.01, 0.08 * 10 ** (0.3 * (magnitude - 20)))


def _read_numbers(finder: Finder, name: str) -> Array:
    values = extras.numbers(finder, name, record=False)
    return finder.blank() if values is None else values


def _has_word(finder: Finder, name: str, expected: list[str]) -> Array:
    rows = np.zeros(len(finder.table.index), bool)
    for _, words in extras.words(finder, name):
        rows |= words.isin(expected)
    return rows
