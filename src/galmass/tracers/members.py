"""Dwarf galaxies and star clusters: their member stars, and tables of the objects themselves."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from galmass.dynamics.frame import unit_vectors
from galmass.tracers.local_volume import satellites
from galmass.tracers.table import floats

type Array = np.ndarray

SAGITTARIUS, LMC = "sagittarius_1", "lmc"
_KINDS = {"globular": "clusters", "dwarf": "dwarfs"}
_HALF_LIGHT_RADII, _LEAST_REACH = 5, 10 / 60  # how far members lie from a centre; deg
_DEPTH = 0.25  # of the object's distance
_SAME_CENTRE, _SAME_DISTANCE = 0.1, 1.5  # deg; a factor
_MOST_SATELLITES, _FARTHEST = 2000, 450  # kpc; beyond it are the satellites of other galaxies


def satellite_of(ra: Any, dec: Any, distance: Any, distance_error: Any = 0.0) -> Array:
    """The name of the dwarf or cluster that each star belongs to, or "".

    A member lies within five half-light radii or 10 arcmin, whichever is more, and within 25% of
    the object's distance. Three times the star's own distance error widens that in quadrature. The
    Sagittarius dwarf is left to `sagittarius.members`.
    """
    place = map(
        floats, (ra, dec, distance, distance_error), ("deg", "deg", "kpc", "kpc"), strict=True
    )
    ra, dec, distance, error = np.broadcast_arrays(*place)
    rows = host_rows(ra.ravel() % 360, dec.ravel(), distance.ravel(), error.ravel())
    return np.append(satellites()["name"].to_numpy(object), "")[rows].reshape(ra.shape)[()]


def host_rows(ra: Array, dec: Array, distance: Array, error: Array, kind: str = "") -> Array:
    """The place in `satellites()` of each star's host, or -1. The smaller of two hosts wins.

    Args:
        kind: The only kind of host to try, if there is one.
    """
    sky = _sky_index(kind)
    with np.errstate(invalid="ignore"):
        cells = (dec + 90).astype(np.int32) * 361 + ra.astype(np.int32)
    (stars,) = np.nonzero(sky.occupied.take(cells, mode="clip"))
    cells = cells[stars].clip(0, len(sky.occupied) - 1)
    counts = sky.starts[cells + 1] - sky.starts[cells]
    stars = np.repeat(stars, counts)
    hosts = sky.hosts[
        np.arange(len(stars)) + np.repeat(sky.starts[cells + 1] - counts.cumsum(), counts)
    ]
    cos = np.sum(unit_vectors(ra[stars], dec[stars]) * sky.centre[hosts], axis=1)
    theirs = sky.distance[hosts]
    inside = (cos > sky.least_cos[hosts]) & within(
        distance[stars], error[stars], theirs, _DEPTH * theirs
    )
    rows = np.full(len(ra), -1, np.int16)
    rows[stars[inside]] = hosts[inside]
    return rows


class _SkyIndex(NamedTuple):
    """The satellites near each square degree: ``hosts[starts[cell]:starts[cell + 1]]``."""

    occupied: Array
    starts: Array
    hosts: Array
    centre: Array
    least_cos: Array
    distance: Array


@cache
def _sky_index(kind: str) -> _SkyIndex:
    table = satellites()
    reach = np.fmax(_HALF_LIGHT_RADII * table["rhalf_arcmin"].to_numpy() / 60, _LEAST_REACH)
    ra, dec, distance = table[["ra", "dec", "distance"]].to_numpy().T
    wanted = ((table["key"] != SAGITTARIUS) & table["kind"].str.startswith(kind)).to_numpy()
    width = np.minimum(reach / np.cos(np.radians(np.minimum(np.abs(dec) + reach, 90))), 180)
    order, cells = [i for i in np.argsort(-reach) if wanted[i]], []
    for i in order:
        rows = np.arange(int(max(dec[i] + 90 - reach[i], 0)), min(dec[i] + 90 + reach[i], 181))
        columns = np.arange(np.floor(ra[i] - width[i]), ra[i] + width[i]) % 360
        columns = np.append(columns, [360] * (0 in columns))  # 360 degrees is a cell of its own
        cells.append(np.add.outer(361 * rows, columns).astype(int).ravel())
    hosts, flat = np.repeat(order, [len(part) for part in cells]), np.concatenate(cells)
    counts = np.bincount(flat, minlength=181 * 361)
    return _SkyIndex(
        counts > 0,
        np.append(0, counts.cumsum()),
        hosts[np.argsort(flat, kind="stable")],
        unit_vectors(ra, dec),
        np.cos(np.radians(reach)),
        distance,
    )


def within(distance: Array, error: Any, centre: Any, depth: Any) -> Array:
    """Whether distances lie within ``depth`` of ``centre``, once widened by three errors.

    The widening is in quadrature and in ln(distance), in which photometric errors are Gaussian.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        offset = np.log(distance / centre)
        edge = np.log1p(np.copysign(depth, offset) / centre)
        return offset**2 < edge**2 + np.fmax(3 * error / distance, 0) ** 2


def recognise(ra: Array, dec: Array, distance: Array) -> str | None:
    """Tell a table whose rows are clusters or dwarfs themselves.

    Returns:
        "clusters", "dwarfs" or, for a mixture, "satellites". None unless at least half of the
        rows are distinct known objects.
    """
    known = np.isfinite(ra + dec) & (distance < _FARTHEST)
    if not 0 < known.sum() <= _MOST_SATELLITES:
        return None
    rows = identify(ra, dec, distance)
    found = np.unique(rows[rows >= 0])
    if 2 * len(found) < known.sum():
        return None
    kinds = set(satellites()["kind"].iloc[found].map(_KINDS).dropna())
    return kinds.pop() if len(kinds) == 1 else "satellites"


def identify(ra: Array, dec: Array, distance: Array) -> Array:
    """The place in `satellites()` of the object that each row is, or -1."""
    table, rows = satellites(), np.full(len(ra), -1)
    direction, nearest = unit_vectors(ra, dec), np.zeros(len(ra))
    reach = np.cos(np.radians(np.fmax(table["rhalf_arcmin"] / 60, _SAME_CENTRE)))
    centres = unit_vectors(table["ra"].to_numpy(), table["dec"].to_numpy())
    for i, (centre, least, theirs) in enumerate(
        zip(centres, reach, table["distance"], strict=True)
    ):
        cos = direction @ centre
        agrees = (distance < _SAME_DISTANCE * theirs) & (distance > theirs / _SAME_DISTANCE)
        better = (cos > np.maximum(least, nearest)) & agrees
        rows[better], nearest[better] = i, cos[better]
    return rows


def describe(rows: Array, tracer: str) -> dict[str, Array]:
    """Columns for a table of satellites, from each row's place in `satellites()`.

    Returns:
        The ``satellite`` that each row is, the galaxy that it ``came_with``, and its
        ``population``: "clusters" or "dwarfs", by the majority where it is not known.
    """
    table = satellites().reindex(rows)
    came_with = table["host"].where(~table["key"].isin([SAGITTARIUS, LMC]), table["key"])
    population = table["kind"].map(_KINDS) if tracer == "satellites" else pd.Series(tracer, rows)
    usual = next(iter(population.mode()), "dwarfs")
    columns = {
        "satellite": table["name"].fillna(""),
        "came_with": came_with.map({SAGITTARIUS: "Sagittarius", LMC: "LMC"}).fillna(""),
        "population": population.fillna(usual),
    }
    return {name: column.to_numpy(object) for name, column in columns.items()}
