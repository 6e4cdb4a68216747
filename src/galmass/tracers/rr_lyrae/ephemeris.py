"""What a table says of each row's pulsation: its mode, period, amplitude and phase."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from galmass.dynamics.frame import unit_vectors
from galmass.errors import CatalogError
from galmass.tracers import extras, names
from galmass.tracers.columns import Finder
from galmass.tracers.table import Column

type Array = np.ndarray

_MJD, _GAIA_TIME = 2_400_000.5, 2_455_197.5  # the Julian dates from which they count
_EARLIEST, _LATEST = 2_410_000, 2_490_000  # other Julian dates are placeholders
_GAIA_TIMES = ("epochg", "rvobstime")
_LONGEST_OVERTONE = 0.43  # days; it parts RRc from RRab stars where nothing else does
_CLOCK_LAG = 85 / 86_400  # days by which TCB leads UTC, to 5 s from 2005 to 2030
_LIGHT_TIME = 499.005 / 86_400  # days for 1 au


class Pulsation(NamedTuple):
    """One value for each row, NaN where it is unknown.

    Attributes:
        overtone: Whether the first overtone dominates, as in RRc and RRd stars.
        amplitude, amplitude_error: Peak to peak in G.
        phase, phase_error: Of the row's spectrum, in cycles since maximum light. The error has
            the sign of the time since the ephemeris, as a wrong period's effect does.
    """

    overtone: Array
    period: Array
    amplitude: Array
    amplitude_error: Array
    phase: Array
    phase_error: Array


def read_modes(finder: Finder) -> tuple[Array, Array]:
    """Which rows are RRc or RRd stars, and which of those are RRd."""
    fundamental, first = (extras.numbers_or_nan(finder, name) for name in ("pf", "p1_o"))
    overtone = np.isfinite(first) | (fundamental < _LONGEST_OVERTONE)
    double = np.isfinite(first + fundamental)
    for column, words in extras.words(finder, "best_classification"):
        ab, c, d = (words.isin([f"rr{mode}", mode]) for mode in ("ab", "c", "d"))
        if (known := ab | c | d).any():
            finder.origins["best_classification"] = column
            return np.where(known, ~ab, overtone), np.where(known, d, double)
    return overtone, double


def read_pulsation(finder: Finder, ra: Array | None, dec: Array | None) -> Pulsation:
    """Positions, if there are any, serve to refer times to the solar system's barycentre."""
    overtone, double = read_modes(finder)
    fundamental, first = (extras.numbers_or_nan(finder, name) for name in ("pf", "p1_o"))
    is_first = overtone & np.isfinite(first)
    period = np.where(is_first, first, fundamental)
    period_error = np.where(is_first, extras.errors(finder, "p1_o"), extras.errors(finder, "pf"))

    cycles = (_barycentric(finder, ra, dec) - _julian_dates(finder, "epoch_g")) / period
    cycles[double] = np.nan  # two periods beat, and no template follows that
    drift, start = np.nan_to_num(cycles * period_error), extras.errors(finder, "epoch_g", 0)
    return Pulsation(
        overtone,
        period,
        extras.numbers_or_nan(finder, "peak_to_peak_g"),
        np.broadcast_to(extras.errors(finder, "peak_to_peak_g", 0), len(period)),
        cycles % 1,
        np.copysign(np.hypot(drift, start), drift) / period,
    )


def _julian_dates(finder: Finder, name: str) -> Array:
    times = extras.numbers(finder, name)
    if times is None:
        return finder.blank()
    column = finder.origins[name].name
    if _is_coarse(finder.origins[name], times):
        finder.notes.append(f'the times in "{column}" are too coarse to give a phase')
        return finder.blank()
    key, typical = names.parse(column)[0], np.nanmedian(times)
    start = 0.0 if _EARLIEST < typical < _LATEST else None
    if key in _GAIA_TIMES and typical < 20_000:
        start = _GAIA_TIME
    elif 40_000 < typical < 80_000 and key not in ("jd", "hjd", "bjd"):
        start = _MJD
    if start is not None:
        times = times + start
        return np.where((times > _EARLIEST) & (times < _LATEST), times, np.nan)
    raise CatalogError(
        f'The times in "{column}", such as {typical:.5f}, count from an unknown date, and half a '
        "day is a whole pulsation. Give full Julian dates, or modified ones (JD - 2400000.5) in "
        'a column named "mjd".'
    )


def _is_coarse(column: Column, times: Array) -> bool:
    """Whole days, as SDSS and LAMOST give; or Julian dates in single precision."""
    dtype, distinct = column.typed.dtype, pd.unique(times[np.isfinite(times)][:1000])
    if dtype.kind in "iu" or (getattr(dtype, "itemsize", 8) == 4 and distinct[0] > _EARLIEST):
        return True
    return len(distinct) >= 10 and not (distinct % 0.25).any()


def _barycentric(finder: Finder, ra: Array | None, dec: Array | None) -> Array:
    """The Julian dates of the middle of the exposures, at the barycentre."""
    times = _julian_dates(finder, "time")
    column = finder.origins.get("time")
    if column is None or names.parse(column.name)[0] not in ("mjd", "mjdobs", "jd"):
        return times
    times = times + _CLOCK_LAG + np.nan_to_num(extras.numbers_or_nan(finder, "exposure")) / 172_800
    if ra is None or dec is None:
        return times
    # The Sun's longitude on a circular orbit gives the light time to 20 s.
    sun, tilt = np.radians(280.46 + 0.9856091 * (times - 2_451_545)), np.radians(23.44)
    x, y, z = unit_vectors(ra, dec).T
    towards_sun = x * np.cos(sun) + (y * np.cos(tilt) + z * np.sin(tilt)) * np.sin(sun)
    return times - _LIGHT_TIME * np.nan_to_num(towards_sun)
