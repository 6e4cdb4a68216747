"""Repeated observations of one star: finding them, and merging their measurements."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from galmass.dynamics.frame import unit_vectors
from galmass.tracers.columns import Finder
from galmass.tracers.labels import has_gaia_ids, id_codes
from galmass.tracers.motions import PROPER_MOTION

type Array = np.ndarray
REPEAT = "merged with another observation of the star"

_SAME_PLACE = 1 / 3600  # deg
_SAME_ID = 1 / 60  # deg; rows farther apart only happen to share an id
_SAME_NAME = 3 / 3600  # deg; a name may be that of a cluster
_AGREEMENT = 4  # sigma, for the distances and proper motions of rows that share no id
_STEPS, _NEAR_STEPS, _ROW_BITS = 2**20, 500, 25  # 500 steps are 1 arcsec even 0.1 deg from a pole
_BINARY_MOTION = 30.0  # km/s; allowed between such rows if they have no proper motions


class _Identities(NamedTuple):
    """The `id_codes` of the label that identifies stars, and the rows whose id is shared."""

    ids: Array
    shared_rows: Array
    are_gaia_ids: bool


def star_finder(
    finder: Finder, labels: Mapping[str, Any], positions: Mapping[str, Array]
) -> Callable[[Mapping[str, Array], bool], Array]:
    """A function that gives, for each row, the first row of the same star.

    It takes whichever positions, distances and proper motions have been read, and whether the
    stars pulsate. A row that has failed by then stands alone.

    Args:
        positions: ``ra`` and ``dec``, if the table has them.
    """
    ids, shared_rows, are_gaia_ids = _find_identities(finder, labels, positions)

    def first_rows(stars: Mapping[str, Array], pulsate: bool) -> Array:
        is_usable = ~finder.failed
        links = [_pair_with_first(ids, shared_rows[is_usable[shared_rows]])]
        if "ra" in stars:
            a, b = _linked_by_place(stars, np.flatnonzero(is_usable), pulsate)
            differ = are_gaia_ids & (ids[a] != ids[b]) & (ids[a] >= 0) & (ids[b] >= 0)
            links.append((a[~differ], b[~differ]))
        return smallest_linked(len(ids), np.concatenate(links, axis=1))

    return first_rows


def _find_identities(
    finder: Finder, labels: Mapping[str, Any], positions: Mapping[str, Array]
) -> _Identities:
    """From the first label that identifies stars.

    A value that rows at different positions share is no id. A label is none at all if that holds
    for half or more of its shared values, unless it is Gaia's.
    """
    for name, values in labels.items():
        ids = id_codes(values)
        rows = _find_shared_rows(ids)
        are_gaia_ids = name == "source_id" and has_gaia_ids(finder)
        if "ra" not in positions or not rows.size:
            return _Identities(ids, rows, are_gaia_ids)
        has_position = np.isfinite(positions["ra"][rows] + positions["dec"][rows])
        first, other = _pair_with_first(ids, rows[has_position])
        max_separation = _SAME_ID if name == "source_id" else _SAME_NAME
        scattered = np.unique(ids[first[_separation(positions, first, other) > max_separation]])
        if scattered.size:
            finder.notes.append(
                f'values of "{finder.origins[name].name}" that rows at different positions share, '
                f"not taken as ids: {scattered.size}"
            )
        if not scattered.size or 2 * scattered.size < np.unique(first).size or are_gaia_ids:
            ids[rows[np.isin(ids[rows], scattered)]] = -1
            return _Identities(ids, rows[ids[rows] >= 0], are_gaia_ids)
    return _Identities(np.full(len(finder.table.index), -1), np.zeros(0, int), False)


def _find_shared_rows(ids: Array) -> Array:
    ranked = np.sort(ids)
    repeated = ranked[1:][(ranked[1:] == ranked[:-1]) & (ranked[1:] >= 0)]
    return np.flatnonzero(pd.Series(ids).isin(repeated)) if repeated.size else np.zeros(0, int)


def _pair_with_first(ids: Array, rows: Array) -> tuple[Array, Array]:
    """For each of `rows` that repeats an id: the first of `rows` with that id, and the row."""
    _, first_indices, groups = np.unique(ids[rows], return_index=True, return_inverse=True)
    first = rows[first_indices][groups]
    return first[first != rows], rows[first != rows]


def _linked_by_place(stars: Mapping[str, Array], rows: Array, pulsate: bool) -> tuple[Array, Array]:
    a, b = _neighbours(stars["ra"][rows], stars["dec"][rows], rows)
    same = _separation(stars, a, b) < _SAME_PLACE
    for name in stars.keys() & {"distance", "pmra", "pmdec"}:
        value, error = stars[name], stars[f"{name}_error"]
        same &= ~(np.abs(value[a] - value[b]) > _AGREEMENT * np.hypot(error[a], error[b]))
    if not pulsate:  # where positions are coarse, nothing else may part two stars
        value, error = stars["radial_velocity"], stars["radial_velocity_error"]
        gap = np.abs(value[a] - value[b]) - _AGREEMENT * np.hypot(error[a], error[b])
        same &= ~(gap > _BINARY_MOTION) | np.isfinite(stars["pmra"][a] + stars["pmra"][b])
    return a[same], b[same]


def _neighbours(ra: Array, dec: Array, rows: Array) -> Array:
    """Pairs (2, pair) of rows that are close and consecutive along a narrow strip of the sky.

    There are two sets of strips, so that a pair which an edge of one parts is whole in the other.
    A key holds the strip, the step along it and the row, since sorting keys beats sorting by them.
    """
    steps = (ra * (_STEPS / 360)).astype(np.uint64)
    halves, pairs = ((dec + 90) / _SAME_PLACE).astype(np.uint64), []
    for shift in (0, 1):
        keys = (halves + shift) // 2 * _STEPS + ((steps + shift * _STEPS // 2) & (_STEPS - 1))
        keys <<= _ROW_BITS
        keys |= rows.view(np.uint64)
        keys.sort()
        (near,) = np.nonzero(np.diff(keys) < _NEAR_STEPS << _ROW_BITS)
        pairs.append((keys[near], keys[near + 1]))
    return (np.concatenate(pairs, axis=1) & ((1 << _ROW_BITS) - 1)).astype(int)


def _separation(stars: Mapping[str, Array], a: Array, b: Array) -> Array:
    """In degrees, for small angles."""
    first, second = (unit_vectors(stars["ra"][rows], stars["dec"][rows]) for rows in (a, b))
    return np.degrees(np.linalg.norm(first - second, axis=-1))


def smallest_linked(n: int, links: Array) -> Array:
    """For each of ``n`` rows, the first that the (2, pair) links join it to."""
    first = np.arange(n)
    if links.size:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        rows, ends = np.unique(links.ravel(), return_inverse=True)
        graph = coo_array(
            (np.ones(links.shape[1], bool), tuple(ends.reshape(2, -1))), [len(rows)] * 2
        )
        group = connected_components(graph, directed=False)[1]
        first[rows] = rows[np.unique(group, return_index=True)[1]][group]
    return first


def distinct_measurements(first: Array, *columns: Array) -> Array:
    """The rows that have a value in the first column and are not copies of an earlier row."""
    keep = np.isfinite(columns[0])
    (shared,) = np.nonzero(np.bincount(first)[first] > 1)
    cells = pd.DataFrame({i: column[shared] for i, column in enumerate((first, *columns))})
    keep[shared[cells.duplicated().to_numpy()]] = False
    return np.flatnonzero(keep)


def excess_scatter(chi2: Array, count: Array) -> Array:
    """The factor on the error of a mean of ``count`` values that disagree at the 1% level."""
    from scipy.special import chdtri

    freedom = np.maximum(count - 1, 1)
    limit = chdtri(np.arange(freedom.max(initial=1) + 1), 0.01)[freedom]
    return np.where(chi2 > limit, np.sqrt(chi2 / freedom), 1.0)


def weighted_means(star: Array, values: Array, weights: Array) -> tuple[Array, Array]:
    """Each star's mean and its error, widened if its values disagree; NaN if it has no weight."""
    total = np.bincount(star, weights)
    total = np.where(total > 0, total, np.nan)
    mean = np.bincount(star, weights * values) / total
    chi2 = np.bincount(star, weights * (values - mean[star]) ** 2)
    return mean, excess_scatter(chi2, np.bincount(star, weights > 0).astype(int)) / np.sqrt(total)


def merge(finder: Finder, stars: dict[str, Array], first: Array, velocities: bool) -> None:
    """Put each star's merged measurements in its first row, and give the other rows a reason.

    Spectra are independent, so their ``velocities`` are averaged. Repeats share their photometry
    and astrometry, so the best distance and the best proper motion are taken as they are.
    """
    is_repeat = first != np.arange(len(first))
    if not is_repeat.any():
        return
    finder.fail(REPEAT, is_repeat)
    rows = np.append(np.unique(first[is_repeat]), np.flatnonzero(is_repeat))
    distance_error = stars["distance_error"][rows] / stars["distance"][rows]
    motion_error = stars["pmra_error"][rows] + stars["pmdec_error"][rows]
    for names, error in [
        (("distance", "distance_error"), distance_error.round(9)),
        (PROPER_MOTION, motion_error),
    ]:
        order = rows[np.lexsort((error, first[rows]))]
        best = order[np.diff(first[order], prepend=-1) > 0]
        for name in names:
            stars[name][first[best]] = stars[name][best]
    if velocities:
        value, error = stars["radial_velocity"], stars["radial_velocity_error"]
        rows = rows[distinct_measurements(first[rows], value[rows], error[rows])]
        heads, star = np.unique(first[rows], return_inverse=True)
        weight = np.maximum(error[rows], 1e-6) ** -2
        value[heads], error[heads] = weighted_means(star, value[rows], weight)
