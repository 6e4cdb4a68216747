"""Where a catalog of RR Lyrae stars stops being complete.

Amplitudes do not depend on distance. So the magnitude at which their median starts to fall is
where the survey starts to miss stars (Medina+2025, Figure 4).
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from galmass.tracers import extras
from galmass.tracers.columns import Finder, open_table
from galmass.tracers.rr_lyrae.ephemeris import read_modes

GAIA_LIMIT = 20.0
"""The mean G to which Medina+2025 take Gaia's catalog to be complete."""

_BIN, _FEWEST = 0.1, 15  # a bin's least width in mag, and its fewest stars
_FLOOR = 0.01  # mag: real populations' medians differ by this much
_SIGNIFICANCE = 4


class Completeness(NamedTuple):
    """Of one class of RR Lyrae stars.

    Attributes:
        limit: The G at which the median amplitude starts to fall; infinite if no fall is seen.
        medians: ``g``, the median ``amplitude`` and its ``error``, in bins of G.
        stars: The ``g`` and ``amplitude`` of each star.
    """

    limit: float
    medians: pd.DataFrame
    stars: pd.DataFrame


def completeness(
    source: Any, *, columns: Mapping[str, str | None] | None = None
) -> dict[str, Completeness]:
    """The completeness of "RRab" and "RRc" stars, for those of the two that a table has.

    Args:
        source: A table or path with ``int_average_g``, ``peak_to_peak_g``, and classes or periods.
        columns: As for `read_catalog`.
    """
    finder = source if isinstance(source, Finder) else open_table(source, columns)
    g, amplitude = (extras.numbers(finder, name) for name in ("int_average_g", "peak_to_peak_g"))
    if g is None or amplitude is None:
        raise finder.not_found("RR Lyrae light curves", ["int_average_g", "peak_to_peak_g"])
    overtone, double = read_modes(finder)
    table, result = pd.DataFrame({"g": g, "amplitude": amplitude}), {}
    for name, rows in [("RRab", ~overtone), ("RRc", overtone & ~double)]:
        stars = table[rows].dropna().drop_duplicates()  # a star's epochs repeat its light curve
        if len(stars):
            medians = _medians(stars)
            result[name] = Completeness(_onset(medians), medians, stars)
    return result


def _medians(stars: pd.DataFrame) -> pd.DataFrame:
    """Sparse bins are joined to their fainter neighbours."""
    narrow, bins, held = (stars["g"] // _BIN).astype(int), {}, 0
    number = 0
    for key, count in narrow.value_counts().sort_index().items():
        bins[key], held = number, held + count
        if held >= _FEWEST:
            number, held = number + 1, 0
    groups = stars.groupby(narrow.map(bins).clip(upper=max(number - 1, 0)))
    error = 1.25 * stars["amplitude"].std(ddof=0) / np.sqrt(groups.size())
    return groups.median().assign(error=error).reset_index(drop=True)


def _onset(medians: pd.DataFrame) -> float:
    """The corner of the best fit that is level and then falls in a straight line."""
    if len(medians) < 5:
        return np.inf
    g, amplitude, error = medians.to_numpy().T
    weight, corners = 1 / (error**2 + _FLOOR**2), np.arange(g[1], g[-2], 0.01)
    past = np.maximum(g - corners[:, None], 0)
    past -= np.average(past, axis=1, weights=weight)[:, None]
    fall = -(past * weight) @ amplitude / np.sqrt(past**2 @ weight)  # in sigma
    return round(float(corners[fall.argmax()]), 2) if fall.max() > _SIGNIFICANCE else np.inf
