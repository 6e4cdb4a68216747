"""`estimate_mass`: the tracer mass estimator of Watkins, Evans & An 2010, in closed form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy import units
from scipy.special import ndtri

from galmass import lmc
from galmass.dynamics.constants import G
from galmass.dynamics.frame import SolarFrame
from galmass.dynamics.reflex import Reflex
from galmass.errors import CatalogError, OptionError
from galmass.inference.estimator import FEWEST, anisotropy, mean_squares
from galmass.inference.jeans.members import rough_shares
from galmass.inference.observations import Observations
from galmass.inference.runtime import numerics
from galmass.options import as_radii
from galmass.population import Group, Population, gather, only
from galmass.remarks import reasons
from galmass.summary import Summary, paragraphs
from galmass.tracers.candle import Candle
from galmass.tracers.cuts import Cut, Recipe
from galmass.tracers.density import Density, mean_and_sd
from galmass.tracers.velocity_frames import VelocityFrameOption

_DRAWS = 4096
_MAX_NONPOSITIVE_FRACTION = 0.15  # of the draws of the mass
_GAMMA, _BETA = (0.4, 0.15), (0.5, 0.2)


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """Draws of the estimator, over its inputs' errors and the sampling error.

    Attributes:
        radius: The tracers' typical radius in kpc, where the mass depends least on `gamma`.
        reach: The radii between which it gives a mass: those of the tracers.
        draws: Of the `mass` within `radius`, in Msun, and of `alpha`, `beta` and `gamma`.
        remarks: What it rests on, by title.
    """

    radius: float
    reach: tuple[float, float]
    draws: dict[str, np.ndarray]
    remarks: dict[str, str]

    def mass(self, r: Any = None) -> units.Quantity:
        """Draws of the mass within `r`, by default `radius`, of shape `(draw, *r.shape)`."""
        radii = self._within(self.radius if r is None else r)
        growth = np.exp(np.multiply.outer(1 - self.draws["gamma"], np.log(radii / self.radius)))
        return (self.draws["mass"] * growth.T).T << units.Msun

    def anisotropy(self, r: Any) -> np.ndarray:
        """Draws of beta, which is the same at every radius."""
        return np.add.outer(self.draws["beta"], 0 * self._within(r))

    def _within(self, r: Any) -> np.ndarray:
        radii = as_radii(r)
        return np.where((radii >= self.reach[0]) & (radii <= self.reach[1]), radii, np.nan)

    def summary(self) -> Summary:
        """The mass, and what it rests on."""
        low, median, high = np.percentile(self.draws["mass"] / 1e12, [15.87, 50, 84.13])
        title = f"M(<{self.radius:g} kpc) = {median:.3f} ({low:.3f} to {high:.3f}) x 1e12 Msun"
        return Summary.of([f"{title}, by the tracer mass estimator", "", *paragraphs(self.remarks)])

    def __repr__(self) -> str:
        return str(self.summary())


def estimate_mass(
    catalog: Any,
    *,
    slope: tuple[float, float] | float | Density | None = None,
    beta: tuple[float, float] | float | None = None,
    gamma: tuple[float, float] | float = _GAMMA,
    reflex: Reflex | str | bool | None = None,
    r_range: tuple[Any, Any] | None = None,
    clean: bool | str | Recipe | Cut | Sequence[Cut] = True,
    tracer: str | Candle | None = None,
    distance_error: float | None = None,
    columns: Mapping[str, Any] | None = None,
    units: Mapping[str, Any] | None = None,
    velocity_frame: VelocityFrameOption = None,
    delimiter: str | None = None,
    check_motions: bool = True,
    frame: SolarFrame | None = None,
) -> Estimate:
    """Estimate the mass at once, for power laws in the potential and in the tracers' density.

    The options and the errors are those of `fit_mass`, but for the two below.

    Args:
        beta: The anisotropy, as (mean, sd) or a number. By default it is measured if there are
            both kinds of velocity, and is otherwise 0.5 +- 0.2.
        gamma: Likewise, of the potential r^-gamma.
    """
    reflex = lmc.reflex_option(reflex, False)
    usual = Population(
        None,
        slope=slope,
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
    group = only(gather(catalog, usual, frame, False), "The estimator")
    return estimate(group, lmc.corrected([group], group.sample.frame, reflex)[0][0], beta, gamma)


def estimate(group: Group, stars: Observations, beta: Any = None, gamma: Any = _GAMMA) -> Estimate:
    """G M / r = (alpha + gamma - 2 beta) sigma_r^2, where sigma_r^2 falls as r^-gamma."""
    density, r = group.density, group.radii
    given = {
        "alpha": group.mean_slope(r),
        "gamma": mean_and_sd(gamma, "gamma"),
        "beta": _BETA if beta is None else mean_and_sd(beta, "beta"),
    }
    if not (-1 < given["gamma"][0] <= 1 and given["beta"][0] < 1):
        raise OptionError("gamma must lie between -1 and 1, and beta below 1.")
    z = ndtri((np.random.default_rng(0).permuted([np.arange(_DRAWS)] * 5, axis=1) + 0.5) / _DRAWS)
    draws = {name: mean + sd * z[i] for i, (name, (mean, sd)) in enumerate(given.items())}

    radius = float(f"{np.exp(np.log(r).mean()):.2g}")
    slopes = given["alpha"][0], given["gamma"][0]
    with numerics():
        kinds, weight = mean_squares(
            stars, radius, slopes, given["beta"][0], rough_shares(group.are_satellites)
        )
    if not kinds:
        raise CatalogError(
            f"The estimator needs {FEWEST} stars with a radial velocity, or with a proper motion."
        )
    means = [kind.drawn(draws["gamma"] - slopes[1], z[3 + i]) for i, kind in enumerate(kinds)]
    is_measured = beta is None and len(kinds) == 2
    measured = anisotropy(kinds[0], kinds[1], means[1] / means[0]) if is_measured else None
    draws["beta"] = np.minimum(draws["beta"], 1) if measured is None else measured
    support = draws["alpha"] + draws["gamma"] - 2 * draws["beta"]
    draws["mass"] = radius * support * means[0] / (1 - draws["beta"] * kinds[0].tangential) / G
    is_positive = draws["mass"] > 0
    if np.mean(~is_positive) > _MAX_NONPOSITIVE_FRACTION:
        raise OptionError(
            "These slopes and this anisotropy leave no mass: alpha + gamma must be well above "
            f"2 beta, and beta is {np.median(draws['beta']):.2f}."
        )

    words = {name: f"{name} = {np.mean(v):.2f} +- {np.std(v):.2f}" for name, v in draws.items()}
    cautions = list(group.cautions)
    if isinstance(density, Density) and density.bends_among(r):
        cautions.append(
            "The stars reach the bend in their density, so take it near this radius only."
        )
    if not is_positive.all():
        cautions.append(
            f"{np.count_nonzero(~is_positive)} of the {_DRAWS} draws have alpha + gamma <= 2 beta, "
            "and so no positive mass. They are left out, which raises the lower limit."
        )
    remarks = {
        "Tracers": f"{len(r)} at {np.floor(r.min()):g} to {np.ceil(r.max()):g} kpc.",
        "Assumed": ", ".join(words[n] for n in given if n != "beta" or not is_measured) + ".",
        "Measured": f"{words['beta']}." * is_measured,
        "Caution": " ".join(cautions),
        "Left out": reasons(group.sample.stars),
        "Outliers": f"{1 - weight.mean():.1%} of the stars, which were weighted accordingly.",
    }
    kept = {name: values[is_positive] for name, values in draws.items()}
    return Estimate(radius, (float(np.floor(r.min())), float(np.ceil(r.max()))), kept, remarks)
