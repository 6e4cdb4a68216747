"""Posterior predictive checks: where the data are unlike the model's replicas, in words."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree

from galmass.inference.families import POWER_LAWS
from galmass.modelling import choose
from galmass.option_syntax import format_option
from galmass.population import Group
from galmass.result import Fit
from galmass.tracers import sagittarius
from galmass.tracers.density import Density
from galmass.tracers.view import Stars
from galmass.trust.counts import bend
from galmass.trust.refits import saved_groups
from galmass.trust.replicas import MOST_STARS, Replicas

FALSE_ALARMS = 0.01
"""The most that the chance can be of any check failing for data that are from the model."""

_REPLICAS = 300
_NEIGHBOURS, _FEWEST_COUNTED = 10, 100
_COLD = 0.3  # the spread of a stream's velocities, over the halo's
_KINDS = "along the line of sight", "across the line of sight"


class Finding(NamedTuple):
    """The chance of a gap this large between data and model, the largest part of it, and a cure."""

    check: str
    p: float
    largest_gap: str
    advice: str


def predictive_checks(fit: Fit, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each `population` and `Finding`, with whether it `passed`."""
    groups, tables = fit.job.groups if fit.job else saved_groups(fit), []
    if any(group.sample.cuts is None for group in groups):  # a pickled sample has lost them
        groups = [
            old if old.sightlines else new
            for old, new in zip(groups, saved_groups(fit), strict=True)
        ]
    for i, name in enumerate(fit.populations):
        share = min(1, MOST_STARS / len(fit.members(name)))
        replicas = Replicas.of(fit, name, _REPLICAS, share, rng)
        found = [*_profiles(replicas), *_shape(replicas), *_flows(replicas), *_poles(replicas)]
        found += _clumps(replicas)
        if lines := groups[i].sightlines:
            found += _counts(replicas.radii(lines, rng))
        if f"alpha{fit.suffixes[i]}" in fit.posterior:
            found += _bend(groups[i], rng)
        tables.append(pd.DataFrame(found, columns=Finding._fields).assign(population=name))
    table = pd.concat(tables, ignore_index=True)[["population", *Finding._fields]]
    return table.assign(passed=table["p"] >= FALSE_ALARMS / max(len(table), 1))


def _compare(values: np.ndarray) -> tuple[float, int, float]:
    """Hotelling's test of the data's statistics against the replicas', given (catalog, statistic).

    Returns:
        The p-value, the statistic that is furthest off, and its gap in sigmas.
    """
    (varied,) = np.nonzero(values[1:].std(0) > 1e-9)
    if not len(varied):
        return 1.0, 0, 0.0
    data, replicas = values[0, varied], values[1:, varied]
    gap, covariance = data - replicas.mean(0), np.atleast_2d(np.cov(replicas.T))
    n, k = len(replicas), np.linalg.matrix_rank(covariance, hermitian=True, rtol=1e-9)
    square = gap @ np.linalg.pinv(covariance, 1e-9, hermitian=True) @ gap * n / (n + 1)
    sigmas = gap / np.sqrt(covariance.diagonal())
    worst = np.abs(sigmas).argmax()
    return stats.f.sf(square * (n - k) / (k * (n - 1)), k, n - k), varied[worst], sigmas[worst]


def _shells(r: np.ndarray) -> np.ndarray:
    """Edges that are half way between even in ln r and even in number."""
    n = int(np.clip(np.sqrt(len(r)) / 6, 2, 7))
    even = np.geomspace(np.quantile(r, 0.005), np.quantile(r, 0.995), n + 1)
    edges = np.sqrt(even * np.quantile(r, np.linspace(0, 1, n + 1)))
    return np.array([r.min(), *edges[1:-1], r.max()])


def _against_model(values: np.ndarray, words: tuple[str, str] = ("slower", "faster")) -> str:
    ratio = values[0] / values[1:].mean()
    return f"{abs(ratio - 1):.0%} {words[int(ratio > 1)]} than the model's"


def _profiles(replicas: Replicas) -> Iterator[Finding]:
    advice = (
        f"The model cannot follow the stars over these radii: narrow {format_option('r_range')}"
    )
    if replicas.fit.settings["model"] in POWER_LAWS:
        advice += f", or use {format_option('model', 'nfw')}"
    advice += "."
    for i, kind in enumerate(_KINDS):
        known = np.isfinite(replicas.speeds[0, i])
        if known.sum() < _NEIGHBOURS:
            continue
        r, edges = replicas.stars["r"].to_numpy(), _shells(replicas.stars["r"].to_numpy()[known])
        shells = np.array([known & (r >= low) & (r <= high) for low, high in pairwise(edges)])
        p, worst, _ = _compare(replicas.speed_scores[:, i] @ shells.T)
        gap = _against_model(np.median(replicas.speeds[:, i, shells[worst]], axis=1))
        where = f"At {edges[worst]:.0f} to {edges[worst + 1]:.0f} kpc"
        yield Finding(f"speeds {kind}, by radius", p, f"{where} the stars are {gap} {kind}", advice)


def _shape(replicas: Replicas) -> Iterator[Finding]:
    if replicas.fit.is_jeans:
        return  # it assumes none
    p, worst, sigmas = _compare((replicas.speed_scores**2).sum(2))
    gap = f"Speeds {_KINDS[worst]} are {'more' if sigmas > 0 else 'less'} varied than the model's"
    advice = "Look for a cold or a radial group of stars, wrong errors or a cut on velocity."
    yield Finding("shape of the velocity distribution", p, gap, advice)


def _flows(replicas: Replicas) -> Iterator[Finding]:
    north = Stars(replicas.stars, replicas.fit.frame)["b"] > 0
    flows = {
        "away from the Sun in the north": (0, north),
        "away from the Sun in the south": (0, ~north),
        "in the sense of the disc's rotation": (1, north | ~north),
        "across the disc's rotation": (2, north | ~north),
    }
    sums = [replicas.velocity_scores[:, axis] @ stars for axis, stars in flows.values()]
    p, worst, sigmas = _compare(np.transpose(sums))
    direction, (axis, stars) = list(flows.items())[worst]
    measured = np.isfinite(replicas.velocity[0, axis])
    if sigmas:
        mean = np.median(replicas.velocity[:, axis, stars & measured], axis=1)
        gap = f"The stars drift at {mean[0] - mean[1:].mean():+.0f} km/s {direction}"
        advice = "Check the Sun's motion, the distance scale and reflex, and look for a stream."
        yield Finding("mean motions", p, gap, advice)


def _poles(replicas: Replicas) -> Iterator[Finding]:
    view = Stars(replicas.stars, replicas.fit.frame)
    height = (view["z"] / view["r"]) ** 2
    p, worst, sigmas = _compare(replicas.speed_scores @ (height - height.mean()))
    gap = f"Stars are {'faster' if sigmas > 0 else 'slower'} {_KINDS[worst]} towards the poles"
    yield Finding("speeds by latitude", p, gap, "The halo, or the orbits in it, are not spherical.")


def _clumps(replicas: Replicas) -> Iterator[Finding]:
    """Whether neighbours move alike: on average, within a narrow range, or in one place."""
    view, scores = Stars(replicas.stars, replicas.fit.frame), replicas.velocity_scores
    if len(view) <= 2 * _NEIGHBOURS:
        return
    places = np.column_stack([view.direction, np.log(view["distance"]) / 2])
    near = KDTree(places).query(places, _NEIGHBOURS)[1].T
    scores = scores - scores.mean(2, keepdims=True)  # a flow of the whole halo is no clump
    axis = int(np.isnan(replicas.velocity[0, 0]).mean() > 0.5)
    speeds = np.where(np.isfinite(replicas.velocity[:, axis]), scores[:, axis], np.nan)

    close = sum((_alike(speeds - speeds[:, others]) for others in near[1:]), np.zeros_like(speeds))
    excess = close.sum(1) - _alike_by_chance(speeds, np.bincount(near[1:].ravel(), None, len(view)))
    pooled = sum((scores[..., others] for others in near[1:]), scores)
    drift = (pooled**2).sum(1)
    # Each statistic by catalog, and each star's part in the data's.
    tests = [
        (((pooled - scores) * scores).sum((1, 2)), drift[0]),
        (excess, close[0, near].sum(0)),
        (drift.max(1), drift[0]),
    ]
    p, parts = min(((_chance_above(v), part) for v, part in tests), key=lambda pair: pair[0])

    group = near[:, parts.argmax()]
    ra, dec, distance = (view[name][group[0]] for name in ("ra", "dec", "distance"))
    place = f"(RA, Dec) = ({ra:.0f}, {dec:.0f}), {distance:.0f} kpc away"
    gap = f"Neighbours move alike, most of all at {place}"
    direction, distances, errors = view.direction, view["distance"], view["distance_error"]
    if sagittarius.members(direction, distances, distance_error=errors)[group].mean() > 0.5:
        gap += ", on the Sagittarius stream"
    advice = "A stream or other debris is left in the sample: cut it out."
    yield Finding("streams and clumps", min(1, len(tests) * p), gap, advice)


def _alike(gap: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.exp(-((gap / _COLD) ** 2) / 2))


def _alike_by_chance(speeds: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """What each catalog's velocities would give if each star's `pairs` had partners at random.

    It takes out what a wrong shape of their distribution would add.
    """
    own, partners = (
        np.array([np.histogram(row, 160, (-8, 8), weights=weights)[0] for row in speeds])
        for weights in (None, pairs)
    )
    centres = np.arange(160) / 10
    return np.vecdot(own @ _alike(centres - centres[:, None]), partners) / len(pairs)


def _chance_above(values: np.ndarray) -> float:
    """Of the data's value, from a curve with the replicas' first three moments."""
    data, replicas = values[0], values[1:]
    if not replicas.std() > 0:
        return 1.0
    return stats.pearson3.sf(data, max(stats.skew(replicas), 0), replicas.mean(), replicas.std())


def _counts(radii: np.ndarray) -> Iterator[Finding]:
    edges = _shells(radii[0])
    counts = np.array([np.histogram(row.clip(*edges[[0, -1]]), edges)[0] for row in radii])
    p, worst, _ = _compare(counts)
    gap = _against_model(counts[:, worst], ("lower", "higher"))
    where = f"At {edges[worst]:.0f} to {edges[worst + 1]:.0f} kpc the count of stars is {gap}"
    advice = "The density has a shape that the model lacks, or the selection is not as given."
    yield Finding("counts by radius", p, where, advice)


def _bend(group: Group, rng: np.random.Generator) -> Iterator[Finding]:
    """Velocities hardly show a bend. It is sought only where halo stars are known to have one."""
    has_many = len(group.rows) >= _FEWEST_COUNTED and not group.are_satellites
    if has_many and choose([group._replace(density=Density())])[0] == "nfw":
        found = bend(group, rng)
        gap = (
            f"The counts bend, from a slope of {found.inner:.1f} inside {found.radius:.0f} kpc to "
            f"{found.outer:.1f} outside, and the model has a single power law"
        )
        advice = (
            "Unless the survey's completeness does that, the mass is biased: use "
            f"{format_option('model', 'nfw')} with a broken density, or narrow "
            f"{format_option('r_range')}."
        )
        yield Finding("one density slope", stats.norm.sf(found.sigmas), gap, advice)
