"""The velocity curves of RR Lyrae stars, by Braga+2021 and Prudil+2024.

A star's velocity is its systemic one plus an amplitude times a curve of zero mean and unit range.
Phases count from maximum light, and periods are in days.
"""

from functools import cache
from typing import Any

import numpy as np

from galmass.errors import one_of
from galmass.tracers import published
from galmass.tracers.table import floats

type Array = Any  # a float or a NumPy array

_BRAGA_LINES = {
    **{"fe": "Fe", "mg": "Mg", "na": "Na"},
    **{"halpha": "Ha", "hbeta": "Hb", "hgamma": "Hg", "hdelta": "Hd"},
}
TEMPLATES = (*_BRAGA_LINES, "gaia_rvs", "apogee")

_BINS = ("RRab1", "RRab2", "RRab3", "RRc")
_PHASES = np.linspace(0, 1, 2001)
_BRAGA_AMPLITUDE_ERROR = 0.1  # a fraction: our allowance, near the scatter that Prudil+2024 give
# Prudil+2024: coefficients of falling powers of the G amplitude, down to the first; their
# covariance; and the scatter of the stars in km/s.
_PRUDIL = {
    "gaia_rvs": ([39, -133, 159], [[172, -271, 97], [-271, 438, -163], [97, -163, 64]], 5),
    "apogee": ([-64, 127], [[120, -98], [-98, 81]], 0),
    "overtone": ([62], [[4]], 4),
}


def velocity_curve(
    phase: Array, period: Array, overtone: Array = False, template: str = "fe"
) -> tuple[Array, Array]:
    """The curve and the stars' scatter about it, both in units of the amplitude.

    Args:
        overtone: True for an RRc star, and False for an RRab.
        template: One of `TEMPLATES`. "apogee" has no RRc curve, and takes that of "gaia_rvs".
    """
    return Curves(floats(period, "d"), np.asarray(overtone, bool), template).at(floats(phase))


class Curves:
    """The velocity curves of many stars."""

    def __init__(self, period: np.ndarray, overtone: np.ndarray, template: str) -> None:
        template = one_of("template", template, TEMPLATES)
        self._curve, self._scatter = _tabulate(template)
        self._bin = np.where(overtone, 3, (period >= 0.55).astype(int) + (period > 0.70))
        self._shift = 0 * period
        if template in _BRAGA_LINES:
            # Braga's phase starts at the mean velocity on the falling branch. The RRc shift is
            # the one that aligns their curve with Prudil's; their code's 0.223 does not.
            self._shift = np.where(overtone, 0.146, 0.043 + 0.099 * period)
            if _BRAGA_LINES[template].startswith("H"):
                self._shift = self._shift + 0.023 - 0.096 * period

    def at(self, phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curve and the scatter about it; NaN where the phase or period is."""
        x = phase + self._shift
        x = (x - np.floor(x)) * (len(_PHASES) - 1)
        step = np.minimum(np.nan_to_num(x).astype(int), len(_PHASES) - 2)
        place = self._bin * len(_PHASES) + step
        below, above = self._curve.take(place), self._curve.take(place + 1)
        return below + (x - step) * (above - below), self._scatter.take(place) + 0 * x

    @property
    def spread(self) -> np.ndarray:
        """The rms of the curve and its scatter over a cycle."""
        return np.sqrt(np.mean(self._curve**2 + self._scatter**2, axis=1))[self._bin]


@cache
def _tabulate(template: str) -> tuple[np.ndarray, np.ndarray]:
    """The curve and the scatter, each of shape (bin, phase)."""
    one = _braga if template in _BRAGA_LINES else _prudil
    curves, scatters = zip(*(one(template, name) for name in _BINS), strict=True)
    return np.array(curves), np.array(scatters)


def _braga(template: str, name: str) -> tuple[np.ndarray, np.ndarray]:
    table = published.table("braga2021_curves").set_index(["line", "bin"])
    row = table.loc[_BRAGA_LINES[template], name]
    curve = row["a0"] + sum(
        row[f"a{i}"] * np.exp(-((np.sin(np.pi * (_PHASES - row[f"phi{i}"])) / row[f"s{i}"]) ** 2))
        for i in range(1, 9)
    )
    return curve, np.full(len(_PHASES), row["rms"])


def _prudil(template: str, name: str) -> tuple[np.ndarray, np.ndarray]:
    key, column = ("GaiaRVS", name), name
    if template == "apogee" and name != "RRc":
        key, column = ("APOGEE", "RRab"), "APOGEE_RRab"
    row = published.table("prudil2024_curves").set_index(["instrument", "bin"]).loc[key]
    angle = 2 * np.pi * _PHASES
    curve = row["a0"] + sum(
        row[f"sin{k}"] * np.sin(k * angle) + row[f"cos{k}"] * np.cos(k * angle) for k in range(1, 6)
    )
    scatter = published.table("prudil2024_scatter")
    return curve, np.interp(_PHASES, scatter["phase"], scatter[column])


def velocity_amplitude(
    g_amplitude: Array, overtone: Array = False, template: str = "fe"
) -> tuple[Array, Array]:
    """The peak-to-peak velocity and its error in km/s, from the peak-to-peak G in mag."""
    template, light = one_of("template", template, TEMPLATES), floats(g_amplitude)
    if template in _PRUDIL:
        both = _prudil_amplitude(light, "overtone"), _prudil_amplitude(light, template)
        value, error = (np.where(overtone, *pair)[()] for pair in zip(*both, strict=True))
        return value, error
    line = _BRAGA_LINES[template]
    table = published.table("braga2021_amplitudes").set_index(["line", "type"])
    rrc, rrab = (table.loc[line if line[0] == "H" else "metal", kind] for kind in ("RRc", "RRab"))
    intercept, slope = (np.where(overtone, *pair) for pair in zip(rrc, rrab, strict=True))
    value = np.maximum(intercept + slope * (1.081 * light + 0.013), 1.0)  # G to V; unverified
    return value, _BRAGA_AMPLITUDE_ERROR * value


def _prudil_amplitude(light: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    coefficients, covariance, scatter = _PRUDIL[name]
    powers = light[..., None] ** np.arange(len(coefficients), 0, -1)
    variance = np.sum(powers @ np.array(covariance) * powers, axis=-1)
    return powers @ coefficients, np.sqrt(np.maximum(variance, 0) + scatter**2)
