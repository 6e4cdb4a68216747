"""Catalogs of several kinds of tracer, each with its own options, gathered for one fit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from galmass import tracers
from galmass.dynamics.frame import SolarFrame, solar_frame, unit_vectors
from galmass.errors import CatalogError, GalmassError, OptionError
from galmass.option_syntax import format_option
from galmass.remarks import reasons
from galmass.tracers.cuts import Cut, as_recipe
from galmass.tracers.density import SATELLITE_SLOPES, Density, mean_and_sd
from galmass.tracers.kinds import SATELLITES
from galmass.tracers.motion_check.check import check_motions
from galmass.tracers.selection import Selection, Sightlines, as_selection, sightlines
from galmass.tracers.units import number
from galmass.tracers.velocity_frames import VelocityFrameOption

FEWEST_STARS, MOST_STARS, MOST_POPULATIONS = 10, 3_000_000, 8
_LARGEST_SCALE_ERROR = 0.15
_SAME_PLACE = np.radians(1 / 3600)


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """One catalog in a fit, with its own distribution function.

    Options that are left as None take those of the `fit_mass` call, where they are described.
    `selection=False` declines that call's selection.

    Attributes:
        name: Ends the names of its parameters, as in `outer_beta_giants`. By default, its kind.
        distance_scale_error: The uncertainty of a factor that all its distances share.
    """

    catalog: Any
    _: KW_ONLY
    name: str | None = None
    selection: Any = None
    slope: Any = None
    distance_scale_error: float | None = None
    r_range: Any = None
    clean: Any = None
    tracer: Any = None
    distance_error: float | None = None
    columns: Mapping[str, Any] | None = None
    units: Mapping[str, Any] | None = None
    velocity_frame: VelocityFrameOption = None
    delimiter: str | None = None
    check_motions: bool | None = None

    def __post_init__(self) -> None:
        name = self.name
        if not (name is None or (isinstance(name, str) and f"_{name}".isidentifier() and name)):
            raise OptionError(f"A population's name must be letters, digits and _, not {name!r}.")
        if self.distance_scale_error is not None:
            object.__setattr__(self, "distance_scale_error", number(self.distance_scale_error, ""))
        if not 0 <= (self.distance_scale_error or 0) <= _LARGEST_SCALE_ERROR:
            raise OptionError(
                f"{format_option('distance_scale_error')} is a fraction from 0 to "
                f"{_LARGEST_SCALE_ERROR}, as in 0.04."
            )

    def with_defaults(self, usual: Population) -> Population:
        missing = (field.name for field in fields(self) if getattr(self, field.name) is None)
        return replace(self, **{name: getattr(usual, name) for name in missing})


class Group(NamedTuple):
    """A population, read and cut.

    Attributes:
        catalog: The place of its catalog among those of the fit.
        rows: Of `sample`, that it has in the fit.
        density: The slopes that were given, or else the published ones.
        sightlines: Of those rows, if there is a selection.
        cautions: From the check of its catalog's motions.
    """

    name: str
    options: Population
    catalog: int
    sample: tracers.Sample
    rows: np.ndarray
    selection: Selection | None
    density: Density | tuple[float, float]
    sightlines: Sightlines | None = None
    cautions: tuple[str, ...] = ()

    @property
    def stars(self) -> pd.DataFrame:
        return self.sample.stars.iloc[self.rows]

    @property
    def radii(self) -> np.ndarray:
        return self.sample.stars["r"].to_numpy()[self.rows]

    @property
    def are_satellites(self) -> bool:
        return self.sample.catalog.tracer in SATELLITES

    def mean_slope(self, radii: np.ndarray) -> tuple[float, float]:
        """(mean, sd) of its density's slope over these radii."""
        return self.density.mean_slope(radii) if isinstance(self.density, Density) else self.density

    @property
    def bent(self) -> Density | None:
        """Its density, if that has a break. Where stars are counted, one slope is the outer one."""
        if isinstance(self.density, Density):
            return self.density
        return Density() if self.selection and not self.are_satellites else None


def gather(catalog: Any, usual: Population, frame: Any, is_published: bool) -> list[Group]:
    """Read and cut what `fit_mass` was given: one catalog or `Population`, or a list of them."""
    given = list(catalog) if isinstance(catalog, list | tuple) and catalog else [catalog]
    tables = pd.DataFrame | Population | tracers.Sample
    is_named = isinstance(catalog, Mapping) and any(isinstance(c, tables) for c in catalog.values())
    if len(given) > MOST_POPULATIONS or is_named:
        raise OptionError(
            f"Give one table, or a list of at most {MOST_POPULATIONS} tables or Populations."
        )
    populations = [
        (c if isinstance(c, Population) else Population(c)).with_defaults(usual) for c in given
    ]
    frames = {p.catalog.frame for p in populations if isinstance(p.catalog, tracers.Sample)}
    if frame is None and len(frames) > 1:
        raise OptionError("The samples were selected with different Suns. Give one as frame=.")
    frame = solar_frame(next(iter(frames), None) if frame is None else frame)

    groups: list[Group] = []
    for index, population in enumerate(populations):
        with _name_catalog_in_errors(populations, index):
            groups += _read(population, index, frame, is_published, groups)
    check_size(groups)
    for index in (i for i, population in enumerate(populations) if population.check_motions):
        first = next(i for i, group in enumerate(groups) if group.catalog == index)
        sample = groups[first].sample
        with _name_catalog_in_errors(populations, index):
            cautions = check_motions(sample.stars, sample.catalog, frame)
        groups[first] = groups[first]._replace(cautions=tuple(cautions))
    return [
        g._replace(sightlines=sightlines(g.sample, g.selection, g.rows)) if g.selection else g
        for g in _named(groups)
    ]


@contextmanager
def _name_catalog_in_errors(populations: Sequence[Population], index: int) -> Iterator[None]:
    try:
        yield
    except GalmassError as error:
        if len(populations) > 1:
            error.args = (f"Catalog {populations[index].name or index + 1}: {error}",)
        raise


def only(groups: Sequence[Group], method: str) -> Group:
    """For a method that has no potential for several populations to share."""
    if len(groups) > 1:
        raise OptionError(
            f"{method} takes one population, and these are {len(groups)}: "
            f"{', '.join(group.name for group in groups)}. Give each on its own; or, for one table "
            "of clusters and dwarfs, give one slope."
        )
    return groups[0]


def _read(
    options: Population, index: int, frame: SolarFrame, is_published: bool, earlier: list[Group]
) -> list[Group]:
    clean, selection, slope = options.clean, as_selection(options.selection), options.slope
    if clean is True:
        is_cut = isinstance(options.catalog, tracers.Sample)
        clean = "none" if is_cut else "paper" if is_published else "default"
    sample = tracers.select(
        options.catalog,
        as_recipe(clean, "clean"),
        r_range=options.r_range,
        frame=frame,
        tracer=options.tracer,
        columns=options.columns,
        units=options.units,
        distance_error=options.distance_error,
        velocity_frame=options.velocity_frame,
        delimiter=options.delimiter,
    )
    more = [*(selection.cuts if selection else ()), *([_repeats(earlier)] if earlier else ())]
    if more:
        sample = replace(tracers.select(sample, more), cuts=sample.cuts)
    stars = sample.stars
    (rows,) = np.nonzero(stars["used"])
    if not len(rows) and earlier:
        raise CatalogError(f"None of its {len(stars)} rows can be used: {reasons(stars)}.")
    if len(rows) and stars[["radial_velocity", "pmra", "pmdec"]].iloc[rows].isna().all(axis=None):
        raise CatalogError(
            "The catalog has no velocities. Join radial velocities or proper motions to it, or "
            f"name their columns, as in {format_option('columns', {'radial_velocity': '...'})}."
        )

    kind = sample.catalog.tracer
    group = Group(options.name or kind, options, index, sample, rows, selection, Density())
    if slope is not None:
        density = slope if isinstance(slope, Density) else mean_and_sd(slope, "slope")
        return [group._replace(density=density)]
    if kind not in SATELLITES or is_published or not len(rows):
        return [group]
    return _by_kind(group)


def _by_kind(group: Group) -> list[Group]:
    """A table's clusters and its dwarfs, which have their own slopes."""
    kinds, given = group.stars["population"].to_numpy(), group.options.name
    present = [kind for kind in SATELLITE_SLOPES if kind in kinds]
    names = [f"{given}_{kind}" if given else kind for kind in present]
    return [
        group._replace(name=name, rows=group.rows[kinds == kind], density=SATELLITE_SLOPES[kind])
        for name, kind in zip([given] if given and len(names) == 1 else names, present, strict=True)
    ]


def _repeats(earlier: Sequence[Group]) -> Cut:
    def removes(stars: tracers.cuts.Stars) -> np.ndarray:
        places = np.vstack([group.stars[["ra", "dec"]].to_numpy() for group in earlier])
        tree = KDTree(unit_vectors(*places.T), balanced_tree=False)
        return tree.query(np.nan_to_num(stars.direction), distance_upper_bound=_SAME_PLACE)[0] < 1

    return Cut("in an earlier catalog", removes)


def check_size(groups: Sequence[Group]) -> None:
    used = sum(len(group.rows) for group in groups)
    if used < FEWEST_STARS or not len(groups[0].rows):
        stars = pd.concat({group.catalog: group.sample.stars for group in groups})
        left_out = f" Left out: {reasons(stars)}." if used < len(stars) else ""
        raise CatalogError(
            f"Too few stars: {used} of {len(stars)} can be used, and a fit needs {FEWEST_STARS}, "
            f"with some from each catalog.{left_out} Add stars, widen {format_option('r_range')}, "
            f"give {format_option('clean', False)} if the stars need no cuts, or check that the "
            "distance column is in kpc."
        )
    if used > MOST_STARS:
        raise CatalogError(
            f"{used:,} stars are more than the {MOST_STARS:,} that a fit can take. Narrow "
            f"{format_option('r_range')}, or fit a random subset."
        )


def _named(groups: list[Group]) -> list[Group]:
    """Kinds that repeat get their catalog's number."""
    names = [group.name for group in groups]
    for i, group in enumerate(groups):
        if names.count(group.name) > 1 and not group.options.name:
            groups[i] = group._replace(name=f"{group.name}{group.catalog + 1}")
    if len({group.name for group in groups}) < len(groups):
        raise OptionError(f"Each population needs a name of its own, not {names}.")
    return groups
