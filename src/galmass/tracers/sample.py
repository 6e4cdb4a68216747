"""`select`: a catalog with its cuts made, and the account of what they removed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from galmass.dynamics.frame import SolarFrame, solar_frame
from galmass.errors import OptionError
from galmass.option_syntax import format_option
from galmass.tracers import flow, names
from galmass.tracers.candle import Candle
from galmass.tracers.catalog import Catalog, read_catalog
from galmass.tracers.cuts import INNER_LIMIT, Cut, RadialLimit, Recipe, as_recipe
from galmass.tracers.kinds import SATELLITES
from galmass.tracers.units import number
from galmass.tracers.velocity_frames import VelocityFrameOption
from galmass.tracers.view import MissingColumnError, Stars

# An input column with one of these keys would contest ours when the table is read again.
_RIVAL_KEYS = names.STANDARD_KEYS - {
    key for name in ("source_id", "name", "l", "b") for key in names.VALUE_KEYS[name]
} | {*names.correlation_keys("pmra")}


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """A catalog after its cuts. `fit_mass` takes it as it is.

    Attributes:
        stars: The catalog's rows, each with its Galactocentric radius ``r``, whether it is
            ``used``, and the ``reason`` if not: that of the first cut that it fails.
        flow: A row for each ``cut`` in order: how many usable rows it ``flagged``, how many of
            those it ``removed`` because no earlier cut had, how many were ``left``, whether it
            looked at ``velocities``, and why it was ``skipped``, if it was.
        r_range: The limits on ``r``, in kpc.
        cuts: Those that were made, which a selection must allow for; None after pickling.
    """

    catalog: Catalog
    stars: pd.DataFrame
    flow: pd.DataFrame
    frame: SolarFrame
    r_range: tuple[float, float]
    cuts: tuple[Cut, ...] | None = ()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cuts": None}  # functions need not be picklable

    @property
    def kept(self) -> pd.DataFrame:
        """The rows that passed, with the input's other columns."""
        return self._with_input(self.stars["used"].to_numpy()).drop(columns=["used", "reason"])

    @property
    def removed(self) -> pd.DataFrame:
        """The other rows, each with its ``reason`` and the input's other columns."""
        return self._with_input(~self.stars["used"].to_numpy()).drop(columns="used")

    def has(self, *columns: str) -> bool:
        """Whether a cut could ask for all of these columns."""
        view = Stars(self.stars, self.frame, self.catalog.source)
        try:
            return all(len(view[name]) for name in columns)
        except MissingColumnError:
            return False

    def _with_input(self, rows: np.ndarray) -> pd.DataFrame:
        table, source = self.stars[rows], self.catalog.source
        if source is None:
            return table
        replaced = [field.column for field in source.used.values()]
        replaced += [source.origins[name] for name in ("source_id", "name") if name in table]
        others, taken = {}, {name.lower() for name in table.columns}
        for column in source.table.columns:
            if column.name and column not in replaced and column.is_flat:
                name = column.name
                while name.lower() in taken or names.parse(name)[0] in _RIVAL_KEYS:
                    name = f"input_{name}"
                taken.add(name.lower())
                others[name] = column.typed.array[rows]
        return pd.concat([table, pd.DataFrame(others, table.index, copy=False)], axis=1)

    def summary(self) -> str:
        """The cut-flow table, with what was assumed in reading."""
        return flow.describe(self.flow, self.catalog)

    def __repr__(self) -> str:
        return self.summary()


def select(
    source: Any,
    cuts: str | bool | Recipe | Cut | Iterable[Cut] = "default",
    *,
    r_range: tuple[Any, Any] | None = None,
    frame: Any = None,
    tracer: str | Candle | None = None,
    columns: Mapping[str, str | None] | None = None,
    units: Mapping[str, Any] | None = None,
    distance_error: float | None = None,
    velocity_frame: VelocityFrameOption = None,
    delimiter: str | None = None,
) -> Sample:
    """Read a table and make its cuts.

    Args:
        source: Anything that `read_catalog` takes, or a `Sample` to cut further.
        cuts: "default" leaves out Sagittarius, members of satellites, the disc and the inner
            15 kpc, and never looks at velocities. "paper" is the recipe of Medina+2025, and "none"
            only limits the radius. Or a `cuts.Recipe`, a `cuts.Cut` or a list of them.
        r_range: Limits on Galactocentric radius, in kpc or as Quantities. None at the inner end
            means the recipe's.
        frame: A `dynamics.SolarFrame` or an astropy `Galactocentric` frame.
        tracer, columns, units, distance_error, velocity_frame, delimiter: As for `read_catalog`.
    """
    recipe, earlier = as_recipe(cuts, "cuts"), source if isinstance(source, Sample) else None
    inner, outer = earlier.r_range if earlier else (0.0, math.inf)
    usual = inner if earlier else INNER_LIMIT
    limits = radial_limits(r_range, usual if recipe.inner is None else recipe.inner)
    frame = solar_frame(earlier.frame if earlier and frame is None else frame)
    catalog = read_catalog(
        earlier.catalog if earlier else source,
        tracer=tracer,
        columns=columns,
        units=units,
        distance_error=distance_error,
        velocity_frame=velocity_frame,
        delimiter=delimiter,
        frame=frame,
    )
    sample = earlier or _uncut(catalog, frame)
    steps = [cut for cut in recipe if cut.for_satellites in (None, catalog.tracer in SATELLITES)]
    if limits[0] > inner:
        steps.append(RadialLimit(f"inside {limits[0]:g} kpc", lambda stars: stars["r"] < limits[0]))
    if limits[1] < outer:
        steps.append(RadialLimit(f"beyond {limits[1]:g} kpc", lambda stars: stars["r"] > limits[1]))
    stars, rows, made_now = _apply(steps, sample, Stars(catalog.stars, frame, catalog.source))
    table = pd.DataFrame([*sample.flow.itertuples(index=False), *rows], columns=flow.Step._fields)
    made = None if sample.cuts is None else (*sample.cuts, *made_now)
    return Sample(
        catalog, stars, table, frame, (max(limits[0], inner), min(limits[1], outer)), made
    )


def _uncut(catalog: Catalog, frame: SolarFrame) -> Sample:
    steps = pd.DataFrame(flow.reading_steps(catalog), columns=flow.Step._fields)
    return Sample(catalog, catalog.stars, steps, frame, (0.0, math.inf))


def _apply(
    cuts: list[Cut], sample: Sample, view: Stars
) -> tuple[pd.DataFrame, list[flow.Step], list[Cut]]:
    """The sample's stars after more cuts, their flow, and those that were not skipped."""
    usable, left = (
        (stars["reason"] == "").to_numpy(copy=True) for stars in (view.columns, sample.stars)
    )
    codes, reasons = pd.factorize(sample.stars["reason"])
    steps, made_now = [], []
    for code, cut in enumerate(cuts, len(reasons)):
        flagged, skipped = _test(cut, view)
        removed = flagged & left
        codes[removed], left[removed] = code, False
        counts = (int(np.count_nonzero(rows)) for rows in (flagged & usable, removed, left))
        velocities = not skipped and view.has_read_velocities()
        if not skipped:
            made_now.append(cut)
        if removed.any() or cut.reason not in set(sample.flow["cut"]):
            steps.append(flow.Step._make([cut.reason, *counts, velocities, skipped]))
    reason = pd.Index([*reasons, *(cut.reason for cut in cuts)]).array.take(codes)
    stars = view.columns.drop(columns="reason").assign(r=view["r"], used=left, reason=reason)
    return stars, steps, made_now


def _test(cut: Cut, view: Stars) -> tuple[np.ndarray, str]:
    """The rows that a cut flags, and why it was skipped if it was."""
    view.clear_lookups()
    try:
        with np.errstate(invalid="ignore", divide="ignore"):  # unusable rows hold anything
            flagged = np.asarray(cut.removes(view))
    except MissingColumnError as error:
        return np.zeros(len(view), bool), str(error)
    if flagged.dtype != bool or flagged.shape != (len(view),):
        raise OptionError(f'The cut "{cut.reason}" must return True or False for each row.')
    return flagged, ""


def radial_limits(r_range: Any, default: float) -> tuple[float, float]:
    """In kpc. None is `default` at the inner end, and no limit at the outer."""
    try:
        inner, outer = (
            usual if r is None else number(r, "kpc")
            for r, usual in zip(
                (None, None) if r_range is None else r_range, (default, math.inf), strict=True
            )
        )
    except TypeError, ValueError:
        inner = outer = math.nan
    if not 0 <= inner < outer:
        raise OptionError(
            f"{format_option('r_range')} must be (inner, outer) in kpc, inner first, "
            f"not {r_range!r}."
        )
    return inner, outer
