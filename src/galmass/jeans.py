"""`fit_jeans`: the mass from the spherical Jeans equation, with no model of the potential."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from galmass import lmc, options, tracers
from galmass.dynamics.frame import SolarFrame
from galmass.dynamics.jeans import Knots, reach_of
from galmass.dynamics.reflex import Reflex
from galmass.errors import OptionError, one_of
from galmass.inference.jeans.members import rough_shares
from galmass.inference.jeans.posterior import sample_splines
from galmass.inference.jeans.space import JeansSpace, structure
from galmass.inference.models import Structure, Values
from galmass.inference.sample import density_radii
from galmass.job import Job
from galmass.modelling import density_record
from galmass.population import Group, Population, gather, only
from galmass.result import Fit
from galmass.tracers.candle import Candle
from galmass.tracers.cuts import Cut, Recipe
from galmass.tracers.velocity_frames import VelocityFrameOption

_MOST_KNOTS = 16


def fit_jeans(
    catalog: Any,
    *,
    selection: Any = None,
    slope: tuple[float, float] | float | tracers.Density | None = None,
    reflex: Reflex | str | bool | None = None,
    r_range: tuple[Any, Any] | None = None,
    clean: bool | str | Recipe | Cut | Sequence[Cut] = True,
    tracer: str | Candle | None = None,
    distance_error: float | None = None,
    distance_scale_error: float | None = None,
    columns: Mapping[str, Any] | None = None,
    units: Mapping[str, Any] | None = None,
    velocity_frame: VelocityFrameOption = None,
    delimiter: str | None = None,
    check_motions: bool = True,
    frame: SolarFrame | None = None,
    knots: int = 8,
    roughness: float = 1.0,
    sampler: str = "nuts",
    chains: int = 4,
    draws: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Fit:
    """Fit splines to one population's density and dispersions, and take the mass from them.

    The options and the errors are those of `fit_mass`, but for the two below. Beyond `fit.reach`
    the mass is NaN, and so are M200 and the escape speed.

    Args:
        knots: How many values fix each cubic B-spline. They are even in ln r across the stars.
        roughness: Multiplies the bending that the priors allow the splines and the mass. At 100
            they hardly smooth at all.
    """
    options.sampling_plan(one_of("sampler", sampler, ["nuts", "laplace"]), chains, draws, seed)
    method, reflex = Jeans(knots, roughness), lmc.reflex_option(reflex, False)
    usual = Population(
        None,
        selection=selection,
        slope=slope,
        distance_scale_error=distance_scale_error,
        r_range=r_range,
        clean=clean,
        tracer=tracer,
        distance_error=distance_error,
        columns=columns,
        units=units,
        velocity_frame=velocity_frame,
        delimiter=delimiter,
        check_motions=check_motions,
    )
    group = only(gather(catalog, usual, frame, False), "A Jeans fit")
    return Job(method, [group], group.sample.frame, reflex, sampler, chains, draws, seed).run(
        progress
    )


@dataclass(frozen=True)
class Jeans:
    """The method of `fit_jeans`."""

    knots: int = 8
    roughness: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.knots, numbers.Integral) and 4 <= int(self.knots) <= _MOST_KNOTS):
            raise OptionError(
                f"knots must be a whole number from 4 to {_MOST_KNOTS}, not {self.knots!r}."
            )
        if not (isinstance(self.roughness, numbers.Real) and 0.1 <= float(self.roughness) <= 100):
            raise OptionError(f"roughness must be from 0.1 to 100, not {self.roughness!r}.")

    def solve(self, job: Job, bar: tqdm) -> Fit:
        (group,), plan = job.groups, job.plan(is_cheap=False)
        knots = tuple(np.geomspace(*reach_of(group.radii), self.knots).tolist())
        model, radii = structure(knots), density_radii(job.observed[0])
        (sample,), record = job.samples(model.populations, radii), density_record(group)
        space = JeansSpace.create(
            knots, radii, record["assumed"], _mean_slope(group, knots), self.roughness
        )
        shares = rough_shares(group.are_satellites)
        outcome = sample_splines(
            sample, space, knots, shares, record["distance_scale_error"], plan, bar
        )

        outcome.diagnostics["falling"] = _falling(model, outcome.posterior, group.radii)
        settings: dict[str, Any] = {"model": "jeans", "model_reason": "", **plan._asdict()}
        settings |= {"priors": [], "replaced_priors": []}
        settings |= {"knots": list(knots), "roughness": float(self.roughness)}
        return job.result(self, outcome, settings, [record])


def _falling(model: Structure, posterior: Values, radii: np.ndarray) -> float:
    """The share of draws whose mass falls anywhere among the central 96% of the stars."""
    inner, outer = np.quantile(radii, [0.02, 0.98])
    values = {name: draws.reshape(-1, 1) for name, draws in posterior.items()}
    mass = model.gravity.potential(values).mass(np.geomspace(inner, outer, 24))
    return float((np.diff(mass) < 0).any(1).mean())


def _mean_slope(group: Group, knots: Knots) -> tuple[float, float] | None:
    """The user's prior of the density's slope from the first knot to the last, if there is one."""
    if group.options.slope is None:
        return None
    mean, sd = group.mean_slope(np.geomspace(knots[0], knots[-1]))
    return mean, max(sd, 0.01)
