"""Numbers such as 0 and -99, which may be measurements or may stand for missing ones."""

import numpy as np

from galmass.tracers.table import some_rows

type Array = np.ndarray

_SIZES = np.array([1, 9, 9.9, 9.99, 9.999, 99, 99.9, 99.99, 99.999])
_CANDIDATES = np.concatenate([[0], _SIZES, -_SIZES, np.float32(_SIZES), np.float32(-_SIZES)])

_NEIGHBOR_COUNT = 20
"""The distinct values nearest to a candidate, whose multiplicity shows the column's rounding."""
_DENSITY_MARGIN = 2.0
"""The factor by which measurements may be denser at the candidate than at those values."""
_FALSE_ALARM_RATE = 1e-3


def find_placeholders(values: Array, errors: Array) -> Array:
    """The rows that hold 0 +- 0, or a candidate that is more frequent than rounding explains."""
    is_placeholder = (values == 0) & (errors == 0)
    rows = some_rows(values)
    sample = values[rows][np.isfinite(values[rows]) & ~is_placeholder[rows]]
    distinct, counts = np.unique(sample, return_counts=True)
    first, last = (np.searchsorted(distinct, _CANDIDATES, side) for side in ("left", "right"))
    for index in first[last > first]:
        # A column of one value has no rounding to compare with, and only 0 is then suspect.
        if (len(distinct) > 1 or distinct[index] == 0) and _is_excess(distinct, counts, index):
            is_placeholder |= values == distinct[index]
    return is_placeholder


def _is_excess(distinct: Array, counts: Array, index: int) -> bool:
    """For Poisson counts, the mean equals the mean number of rows that share a row's value."""
    if counts[index] == 1:
        return False
    from scipy.special import pdtrc

    nearby = counts[np.argsort(np.abs(distinct - distinct[index]))[1 : _NEIGHBOR_COUNT + 1]]
    expected_count = (np.sum(nearby * (nearby - 1)) + 1) / max(nearby.sum(), 1)
    return bool(pdtrc(counts[index] - 1, _DENSITY_MARGIN * expected_count) < _FALSE_ALARM_RATE)
