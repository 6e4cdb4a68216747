"""A fit's job, changed in one way and run again."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from galmass import tracers
from galmass.errors import OptionError
from galmass.fitting import Dynamical
from galmass.inference.families import POWER_LAWS
from galmass.jeans import Jeans
from galmass.job import Job, Method
from galmass.population import Group, Population, check_size, gather
from galmass.result import Fit
from galmass.tracers.cuts import DEFAULT, PAPER, Cut, RadialLimit, Recipe, sagittarius
from galmass.tracers.density import PARAMETERS, SATELLITE_SLOPES, Density
from galmass.tracers.kinds import SATELLITES
from galmass.tracers.sagittarius import METHODS

SAGITTARIUS = "Sagittarius"

_READING_OPTIONS = "tracer", "columns", "units", "distance_error", "velocity_frame", "delimiter"
_DRAWS = 250  # in each of four chains, which fix a mean to a few per cent of its error


def quick_job(fit: Fit) -> Job:
    """What the fit ran, with the quickest sampler that serves its model."""
    if not fit.diagnostics["converged"]:
        raise OptionError("This fit failed its checks, so there is no mass to test.")
    return quickened(fit.job or _from_record(fit))


def quickened(job: Job) -> Job:
    if not isinstance(job.method, Dynamical) or job.method.model in POWER_LAWS:
        return replace(job, sampler="laplace", chains=4, draws=None)
    return replace(job, sampler="nuts", chains=4, draws=_DRAWS)


def with_tables(job: Job, change: Callable[[Group], pd.DataFrame]) -> Job:
    """The same stars, with other values in their columns. No cut is made again."""
    return replace(job, groups=[_holding(g, i, change(g)) for i, g in enumerate(job.groups)])


def with_stars(job: Job, kept: Sequence[np.ndarray]) -> Job:
    """Those of each population's stars that are `kept`, for a reason apart from their distance."""
    groups = [
        _holding(g, i, g.stars[rows])._replace(sightlines=g.sightlines and g.sightlines.take(rows))
        for i, (g, rows) in enumerate(zip(job.groups, kept, strict=True))
    ]
    groups = [group for group in groups if len(group.rows)] or groups[:1]
    check_size(groups)
    return replace(job, groups=[g._replace(catalog=i) for i, g in enumerate(groups)])


def _holding(group: Group, catalog: int, stars: pd.DataFrame) -> Group:
    sample = replace(group.sample, stars=stars)
    return group._replace(catalog=catalog, sample=sample, rows=np.arange(len(stars)))


def with_cuts(
    job: Job, change: Callable[[Group, list[Cut]], list[Cut]] | None = None, inner: Any = None
) -> Job:
    """The catalogs selected again, with other cuts or from another inner radius."""
    populations = []
    for group in {group.catalog: group for group in reversed(job.groups)}.values():
        sample, catalog = group.sample, group.sample.catalog
        cuts = [cut for cut in sample.cuts or () if not isinstance(cut, RadialLimit)]
        if sample.cuts is None:
            catalog, cuts = _recover_cuts(
                catalog, sample.stars, sample.flow, job.frame, sample.r_range[0]
            )
        options = replace(group.options, **dict.fromkeys(_READING_OPTIONS), check_motions=False)
        recipe = Recipe(tuple(change(group, cuts) if change else cuts))
        limits = sample.r_range[0] if inner is None else inner, sample.r_range[1]
        populations.append(replace(options, catalog=catalog, clean=recipe, r_range=limits))
    is_published = getattr(job.method, "model", None) == "published"
    return replace(job, groups=gather(populations[::-1], Population(None), job.frame, is_published))


def assumed_density(record: dict[str, Any]) -> Density | tuple[float, float] | None:
    """That of a population's record, if it had one of the built-in kinds."""
    assumed = {name: tuple(pair) for name, pair in record["assumed"].items()}
    if set(assumed) == set(PARAMETERS):
        return Density(*(assumed[name] for name in PARAMETERS))
    return assumed["alpha"] if list(assumed) == ["alpha"] else None


def _from_record(fit: Fit) -> Job:
    """The job of a fit that was saved or pickled, if it had nothing that only code can hold."""
    settings, records = fit.settings, list(fit.populations.values())
    lacking = {
        "selection": any(record["selection"] for record in records),
        "priors": settings["replaced_priors"]
        or any(r["slope_source"] == "given" and not assumed_density(r) for r in records),
    }
    _ = fit.structure  # it raises if the user's own model was not loaded with the fit
    if lost := [name for name, is_lost in lacking.items() if is_lost]:
        raise OptionError(
            f"A saved fit does not hold your {' or '.join(lost)}, so it cannot be run again. Fit "
            "the catalog again, and use that result."
        )
    method: Method = Dynamical(fit.model or settings["model"], None)
    if fit.is_jeans:
        method = Jeans(len(settings["knots"]), settings["roughness"])
    reflex = fit.reflex_covariance is not None or fit.reflex or False
    return Job(method, saved_groups(fit), fit.frame, reflex, "nuts", 4, None, settings["seed"])


def saved_groups(fit: Fit) -> list[Group]:
    """A fit's populations from its own table of stars, with their cuts and no selection."""
    records = list(fit.populations.values())
    # Each catalog's rows count from zero.
    which = np.cumsum(fit.stars["row"] == 0) - 1 if "row" in fit.stars else 0 * fit.stars["used"]
    populations = []
    for index, stars in fit.stars.groupby(which.to_numpy()):
        own = [record for record in records if record["catalog"] == index]
        record, flow = own[0], pd.DataFrame(own[0]["cuts"], columns=["cut"])
        stars = _restore_kinds(stars, own)
        catalog = tracers.Catalog(stars, {}, (), record["tracer"])
        catalog, cuts = _recover_cuts(catalog, stars, flow, fit.frame, record["r_range"][0])
        population = Population(
            catalog,
            name=_get_given_name(own),
            slope=assumed_density(record) if record["slope_source"] == "given" else None,
            distance_scale_error=record["distance_scale_error"],
            r_range=record["r_range"],
            clean=Recipe(tuple(cuts)),
        )
        populations.append(population)
    return gather(populations, Population(None), fit.frame, fit.settings["model"] == "published")


def _restore_kinds(stars: pd.DataFrame, records: list[dict[str, Any]]) -> pd.DataFrame:
    """One catalog's rows of `Fit.stars`, where a joint fit put names in place of their kinds."""
    if records[0]["tracer"] not in SATELLITES:
        return stars.drop(columns=["satellite", "came_with", "population"], errors="ignore")
    kind_by_name = {record["name"]: _get_satellite_kind(record) for record in records}
    return stars.assign(population=stars["population"].replace(kind_by_name))


def _get_satellite_kind(record: dict[str, Any]) -> str:
    """The kind whose published slope it has. With a given slope, its kind has no effect."""
    kinds = (kind for kind, slope in SATELLITE_SLOPES.items() if list(slope) == record["slope"])
    return next(kinds, record["tracer"])


def _get_given_name(records: list[dict[str, Any]]) -> str | None:
    """The `Population.name` that gives these populations of one catalog their names."""
    if len(records) == 1:
        return records[0]["name"]
    return records[0]["name"].rpartition("_")[0] or None


def find_rows_inside_limit(stars: pd.DataFrame, inner: float) -> np.ndarray:
    """The rows that only an inner limit on radius, of at most `inner`, left out.

    A user's cut may have such a limit's reason, so its rows must also lie inside that radius.
    """
    rows = np.zeros(len(stars), bool)
    for reason in stars["reason"].unique():
        if match := re.fullmatch(r"inside (\d+\.?\d*) kpc", reason):
            has_reason, limit = (stars["reason"] == reason).to_numpy(), float(match[1])
            margin = 1 + 1e-5  # the reason has six digits
            if limit <= margin * inner and stars["r"][has_reason].max() < margin * limit:
                rows |= has_reason
    return rows


def _recover_cuts(
    catalog: tracers.Catalog, stars: pd.DataFrame, flow: pd.DataFrame, frame: Any, inner: float
) -> tuple[tracers.Catalog, list[Cut]]:
    """A catalog and cuts that select these stars again, for when the cuts' functions are lost.

    Rows that were left out for the `inner` limit or for Sagittarius can come back, and then meet
    such of the built-in cuts as were made. The rest stay out.
    """
    reason, made = stars["reason"], set(flow["cut"])
    in_stream = (reason == SAGITTARIUS).to_numpy()
    usable = in_stream | (reason == "").to_numpy() | find_rows_inside_limit(stars, inner)
    table = stars.drop(columns=["r", "used"]).assign(reason=reason.mask(usable, ""))
    catalog, used = replace(catalog, stars=table), stars["used"].to_numpy()

    def kept(cut: Cut) -> np.ndarray:
        return tracers.select(catalog, cut, r_range=(0, None), frame=frame).stars["used"].to_numpy()

    cuts = []
    if SAGITTARIUS in made:
        ways = (
            cut
            for cut in map(sagittarius, METHODS)
            if np.array_equal(kept(cut), usable & ~in_stream)
        )
        cuts.append(next(ways, Cut(SAGITTARIUS, lambda _: in_stream)))
    for cut in DEFAULT + PAPER:
        if cut.reason in made - {cut.reason for cut in cuts} and kept(cut)[used].all():
            cuts.append(cut)
    return catalog, cuts
