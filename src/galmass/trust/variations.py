"""The changes that a sensitivity test makes to a fit, one at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from galmass.errors import OptionError
from galmass.fitting import Dynamical
from galmass.job import Job
from galmass.modelling import choose
from galmass.population import Group
from galmass.result import Fit
from galmass.tracers import cuts
from galmass.tracers.density import Density
from galmass.tracers.view import MissingColumnError, Stars
from galmass.trust import refits
from galmass.trust.refits import SAGITTARIUS

DISTANCE_SHIFT, SOLAR_SHIFT, SLOPE_SHIFT = 0.05, 10.0, 0.5
"""A fraction, km/s, and the shift of a slope that has no sd of its own."""

_INNER_RADII = np.array([10, 15, 20, 30, 40, 50, 60, 80, 100])
_BANDS = "int_average_g", "phot_g_mean_mag", "r0", "r_mag", "g0", "g_mag"
_MOST_VALUES = 8


class Variation(NamedTuple):
    """`make` gives the changed job. It may raise, as when too few stars are left."""

    test: str
    change: str
    make: Callable[[], Job]


def variations(
    fit: Fit, job: Job, by: Sequence[str], inner: Any, magnitude: str | None
) -> list[Variation]:
    """All of them. Options that are not valid raise now, before anything is fitted."""
    radii = _usual_radii(job) if inner is None else inner
    north = [_view(group)["b"][group.rows] > 0 for group in job.groups]
    return [
        *(
            Variation("inner radius", f"{r:g} kpc", partial(_from_radius, fit, job, r))
            for r in radii
        ),
        *_sagittarius(fit, job),
        *_slopes(fit, job),
        *(
            Variation("distance scale", f"{shift:+.0%}", partial(_stretched, job, 1 + shift))
            for shift in (-DISTANCE_SHIFT, DISTANCE_SHIFT)
        ),
        *(
            Variation("solar motion", f"v_y {shift:+g} km/s", partial(_hastened, job, shift))
            for shift in (-SOLAR_SHIFT, SOLAR_SHIFT)
        ),
        Variation(
            "LMC",
            "not corrected" if job.reflex else "corrected",
            partial(replace, job, reflex=not job.reflex),
        ),
        _brighter(job, magnitude),
        Variation("hemisphere", "north", partial(refits.with_stars, job, north)),
        Variation("hemisphere", "south", partial(refits.with_stars, job, [~n for n in north])),
        *(variation for column in by for variation in _split(job, column)),
    ]


def _view(group: Group) -> Stars:
    return Stars(group.sample.stars, group.sample.frame, group.sample.catalog.source)


def _usual_radii(job: Job) -> np.ndarray:
    """Two inside the fit's own, if the catalog has stars there, and then the next ones outside."""
    own = min(group.radii.min() for group in job.groups)
    has_more = any(
        refits.find_rows_inside_limit(g.sample.stars, g.sample.r_range[0]).any() for g in job.groups
    )
    nearer = _INNER_RADII[0.9 * own > _INNER_RADII][-2:] if has_more else _INNER_RADII[:0]
    last = max(np.quantile(group.radii, 0.9) for group in job.groups)
    return np.append(nearer, _INNER_RADII[(1.1 * own < _INNER_RADII) & (last > _INNER_RADII)])[:3]


def _from_radius(fit: Fit, job: Job, inner: float) -> Job:
    """A model that was chosen by the tracers' radii is chosen again, unless it has priors."""
    job = refits.with_cuts(job, inner=inner)
    if fit.settings["model_reason"] and not getattr(job.method, "priors", None):
        return refits.quickened(replace(job, method=Dynamical(choose(job.groups)[0], None)))
    return job


def _sagittarius(fit: Fit, job: Job) -> Iterator[Variation]:
    def with_only(stream: list[cuts.Cut]) -> Job:
        return refits.with_cuts(
            job, lambda _, made: stream + [cut for cut in made if cut.reason != SAGITTARIUS]
        )

    if (fit.cut_flow["cut"] == SAGITTARIUS).any():
        yield Variation(SAGITTARIUS, "left in", partial(with_only, []))
    else:
        yield Variation(SAGITTARIUS, "removed", partial(with_only, [cuts.sagittarius()]))
    band = [cuts.sagittarius("band"), cuts.sagittarius()]
    yield Variation(SAGITTARIUS, "its whole band removed", partial(with_only, band))


def _slopes(fit: Fit, job: Job) -> Iterator[Variation]:
    densities = [refits.assumed_density(record) for record in fit.populations.values()]
    method = job.method
    if isinstance(method, Dynamical) and method.priors:  # these would overrule the groups' slopes
        held = {
            n + end
            for end, r in zip(fit.suffixes, fit.populations.values(), strict=True)
            for n in r["assumed"]
        }
        held |= {name for record in fit.populations.values() for name in record["assumed"]}
        method = replace(method, priors={k: v for k, v in method.priors.items() if k not in held})

    def shifted(sign: int) -> Job:
        groups = [
            group._replace(density=_steepened(density, sign)) if density else group
            for group, density in zip(job.groups, densities, strict=True)
        ]
        return replace(job, groups=groups, method=method)

    for sign, word in [(-1, "shallower"), (1, "steeper")] * any(densities):
        density = next(filter(None, densities))
        size = (density.outer if isinstance(density, Density) else density)[1] or SLOPE_SHIFT
        yield Variation("density slope", f"{word} by {size:.2g}", partial(shifted, sign))
    if any(group.selection for group in job.groups):
        groups = [group._replace(selection=None, sightlines=None) for group in job.groups]
        yield Variation(
            "density slope", "assumed, not counted", partial(replace, job, groups=groups)
        )


def _steepened(density: Any, sign: int) -> Any:
    if isinstance(density, Density):
        inner, outer = (_steepened(slope, sign) for slope in (density.inner, density.outer))
        return replace(density, inner=inner, outer=outer)
    return density[0] + sign * (density[1] or SLOPE_SHIFT), density[1]


def _stretched(job: Job, factor: float) -> Job:
    """The same stars, whichever side of a cut they would now fall."""

    def farther(group: Group) -> pd.DataFrame:
        stars = group.stars
        stars = stars.assign(**{n: factor * stars[n] for n in ("distance", "distance_error")})
        return stars.assign(r=Stars(stars, job.frame)["r"])

    job = refits.with_tables(job, farther)
    groups = [
        g._replace(sightlines=g.sightlines and g.sightlines.farther(factor)) for g in job.groups
    ]
    return replace(job, groups=groups)


def _hastened(job: Job, shift: float) -> Job:
    x, y, z = job.frame.velocity
    return replace(job, frame=replace(job.frame, velocity=(x, y + shift, z)))


def _brighter(job: Job, magnitude: str | None) -> Variation:
    """A limit for each catalog, that takes its faintest quarter."""
    limits = {}
    for group in job.groups:
        own = group.selection.magnitude if group.selection else None
        columns = (
            name for name in filter(None, [magnitude, own, *_BANDS]) if group.sample.has(name)
        )
        known = (
            name
            for name in columns
            if np.isfinite(_view(group).numbers(name)[group.rows]).mean() > 0.9
        )
        column = next(known, None)
        values = _magnitudes(column, _view(group))[group.rows]
        limits[group.catalog] = column, round(np.nanquantile(values, 0.75), 1)
    if magnitude and magnitude not in (column for column, _ in limits.values()):
        raise OptionError(f"The catalog has no column {magnitude!r} with its stars' magnitudes.")

    def add_limit(group: Group, made: list[cuts.Cut]) -> list[cuts.Cut]:
        column, limit = limits[group.catalog]
        return [*made, cuts.Cut("too faint", lambda stars: _magnitudes(column, stars) > limit)]

    words = (f"{column or 'distance modulus'} < {limit:g}" for column, limit in limits.values())
    return Variation("magnitude limit", ", ".join(words), partial(refits.with_cuts, job, add_limit))


def _magnitudes(column: str | None, stars: Stars) -> np.ndarray:
    return stars.apparent(column) if column else 5 * np.log10(100 * stars["distance"])


def _split(job: Job, column: str) -> Iterator[Variation]:
    """A population without the column is in every part, and a star without a value in none."""
    values: list[pd.Series | None] = []
    for group in job.groups:
        try:
            values.append(pd.Series(_view(group)[column][group.rows]).replace("", None))
        except MissingColumnError:
            values.append(None)
    if all(own is None for own in values):
        is_saved = job.groups[0].sample.catalog.source is None
        saved = " A saved fit has only those of its stars." * is_saved
        raise OptionError(f"There is no column {column!r} to split by.{saved}")
    known = pd.concat([own for own in values if own is not None]).dropna()
    counts = known.value_counts()

    def part(name: str, test: Callable[[pd.Series], pd.Series]) -> Variation:
        kept = [
            np.ones(len(group.rows), bool) if own is None else test(own).to_numpy()
            for group, own in zip(job.groups, values, strict=True)
        ]
        return Variation(column, name, partial(refits.with_stars, job, kept))

    if len(counts) <= _MOST_VALUES:
        yield from (part(str(value), partial(pd.Series.eq, other=value)) for value in counts.index)
    elif known.dtype.kind in "iuf":
        middle = known.median()
        yield part(f"up to {middle:.4g}", lambda own: own <= middle)
        yield part(f"above {middle:.4g}", lambda own: own > middle)
    else:
        raise OptionError(
            f"The column {column!r} has {len(counts)} different texts, and a split takes at most "
            f"{_MOST_VALUES}."
        )
