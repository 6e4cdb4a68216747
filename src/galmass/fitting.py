"""`fit_mass`: from a catalog to the Galaxy's mass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tqdm import tqdm

from galmass import lmc, modelling, options, tracers
from galmass.dynamics.frame import SolarFrame
from galmass.dynamics.reflex import Reflex
from galmass.errors import CatalogError, OptionError
from galmass.inference.engine import UnexplainedStarsError, sample_posterior
from galmass.inference.families import POWER_LAWS, derive
from galmass.inference.sample import density_radii, weighted
from galmass.job import Job
from galmass.model import Model, check_physics, density_problems
from galmass.population import Group, Population, gather
from galmass.remarks import labels
from galmass.result import Fit
from galmass.tracers.candle import Candle
from galmass.tracers.cuts import Cut, Recipe
from galmass.tracers.velocity_frames import VelocityFrameOption

_MOST_PUBLISHED = 100_000  # its stars must all keep their nodes


def fit_mass(
    catalog: Any,
    model: str | Model | None = None,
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
    priors: Mapping[Any, Any] | None = None,
    sampler: str = "nuts",
    chains: int = 4,
    draws: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Fit:
    """Fit the Milky Way's mass profile to the positions and velocities of halo tracers.

    Args:
        catalog: A DataFrame, astropy Table, dict of arrays, record array or path; or a
            `tracers.Sample`, whose cuts have been made; or a `Population`; or a list of any of
            these, which then share one potential.
        model: "gme" for power laws, "nfw" for an NFW halo with baryons and a bent density,
            "published" for the model as Medina+2025 ran it, or a `Model` of your own. None takes
            "gme" for a narrow shell of tracers outside their density's break, and otherwise "nfw".
        selection: "complete" in distance, a function of distance, or a `tracers.Selection`. The
            tracers' density is then measured from their counts. With None it is assumed.
        slope: (mean, sd) of alpha in the tracers' density r^-alpha, one number to fix it, or a
            `tracers.Density` with a break. The mass grows with it and velocities cannot measure
            it. By default, the published one of halo stars, clusters or dwarfs. With a selection
            it is only a prior, and for stars that of the outer slope.
        reflex: None fits the LMC's effect on tracers beyond 40 kpc and removes it, except in the
            published model. False leaves it in. Or a `dynamics.Reflex`, or the name of a published
            one, such as "bystrom2025".
        r_range: Limits on Galactocentric radius, in kpc or as Quantities. By default beyond 15.
        clean: True leaves out Sagittarius, members of satellites and the disc, without looking at
            velocities; with the published model it means "paper", the cuts of Medina+2025, which
            start at 50 kpc. False makes no cut but `r_range`. Or your own `tracers.cuts`.
        tracer: What the rows are, such as "bhb" or "rr_lyrae" for distances from photometry: see
            `tracers.read_catalog`. By default it is told from the catalog.
        distance_error: A fraction, such as 0.06, in place of the catalog's distance errors.
        distance_scale_error: The uncertainty of a factor that all distances share, such as 0.04.
        columns: Names that are not recognised, such as `{"distance": "dist_gr"}`.
        units: Units that the catalog does not state, such as `{"distance": "pc"}`.
        velocity_frame: "gsr" if the motion of the Sun in `frame` has been removed from all the
            motions, or a dict for one kind, as in `{"radial_velocity": "gsr"}`. By default a column
            is "heliocentric", unless its name or description states "gsr".
        delimiter: Between the cells of a text file, in place of the one that is detected.
        check_motions: Whether to refuse motions that do not show the Sun's reflex, or do not
            scatter as their errors state. False is for a catalog that is refused but is right.
        frame: A `dynamics.SolarFrame` or an astropy `Galactocentric` frame.
        priors: By parameter name: (mean, sd) of a Gaussian, a number to fix the parameter, or a
            NumPyro distribution.
        sampler: "nuts"; "laplace" for importance sampling about the mode; or "latent", which
            samples every star's true values too and is far slower.
        chains: The number of chains.
        draws: For each chain: by default 1,000, or 2,000 for NUTS on power laws. The fit takes more
            if its checks need them.
        seed: The same seed gives the same draws.
        progress: Whether to show a progress bar.

    Raises:
        CatalogError: If the catalog cannot be used. The message gives the remedy.
        OptionError: If an option is not valid.
        ConvergenceError: If the fit cannot pass its own checks. It carries the fit as `.fit`.
    """
    options.sampling_plan(sampler, chains, draws, seed)  # a slip should not wait for the catalog
    model = modelling.model_option(model)
    reflex = lmc.reflex_option(reflex, model == "published")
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
    groups = gather(catalog, usual, frame, model == "published")
    if model == "published":
        _check_published(groups)
    method = Dynamical(model, priors)
    return Job(method, groups, groups[0].sample.frame, reflex, sampler, chains, draws, seed).run(
        progress
    )


@dataclass(frozen=True)
class Dynamical:
    """The method of `fit_mass`: a potential, and a distribution function for each population."""

    model: str | Model | None
    priors: Mapping[Any, Any] | None

    def solve(self, job: Job, bar: tqdm) -> Fit:
        model, observed = self.model, job.observed[0]
        setup = modelling.set_up(model, job.groups, self.priors, density_radii(observed))
        space, name = setup.space, setup.settings["model"]
        own, plan = model if isinstance(model, Model) else None, job.plan(name in POWER_LAWS)
        if own:
            check_physics(space)
        for record in setup.populations if plan.sampler == "latent" else ():
            record["weight"] = 1.0  # a star whose true values are sampled counts in full
        samples = job.samples(space.model.populations, space.radii)
        samples = weighted(samples, [record["weight"] for record in setup.populations])
        try:
            scale_errors = [record["distance_scale_error"] for record in setup.populations]
            outcome = sample_posterior(samples, space, plan, bar, scale_errors)
        except UnexplainedStarsError as error:
            names = labels(job.stars, error.index)
            raise CatalogError(
                f"This model has no room for outliers, and cannot bind {len(names)} of the stars: "
                f"{', '.join(names[:10])}. Remove them, or use the default model and priors."
            ) from None

        if own and own.df:
            outcome.problems.extend(density_problems(space.model, outcome.posterior, space.radii))
        outcome = outcome._replace(posterior=derive(space.model.gravity, outcome.posterior))
        settings, chosen = setup.settings | plan._asdict(), replace(self, model=model or name)
        return job.result(chosen, outcome, settings, setup.populations, own)


def _check_published(groups: Sequence[Group]) -> None:
    if len(groups) > 1 or groups[0].selection or len(groups[0].rows) > _MOST_PUBLISHED:
        raise OptionError(
            f"The published model takes one catalog of at most {_MOST_PUBLISHED:,} stars, and "
            "no selection."
        )
