"""A fit's stars beside catalogs that its posterior predicts for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from galmass.inference.contaminants import DISTANCE_RULE
from galmass.inference.observations import Observations
from galmass.inference.predictive import measured_velocity, replicate
from galmass.lmc import observe
from galmass.result import Fit
from galmass.tracers.selection import Sightlines

MOST_STARS = 10_000

_WILD = 16.0  # times the mean square
_COUNTED, _DENSITIES = 4000, 30  # the most stars whose distances are drawn, and draws for that


def draw_parameters(fit: Fit, n: int, rng: np.random.Generator) -> list[dict[str, Any]]:
    """Of the posterior."""
    draws = rng.integers(next(iter(fit.posterior.values())).size, size=n)
    return [{name: values.flat[i] for name, values in fit.posterior.items()} for i in draws]


@dataclass(frozen=True, eq=False)
class Replicas:
    """Some of one population's stars. In each array the data come first, and then the replicas.

    Attributes:
        rows: The places of `stars` among the population's.
        velocity: (catalog, component, star) in the halo's rest frame, NaN where unmeasured: along
            the line of sight, across it in the sense of the disc's rotation, and normal to both.
    """

    fit: Fit
    population: int
    rows: np.ndarray
    stars: pd.DataFrame
    observed: Observations
    parameters: list[dict[str, Any]]
    velocity: np.ndarray

    @classmethod
    def of(cls, fit: Fit, name: str, n: int, share: float, rng: np.random.Generator) -> Self:
        """`n` replicas of a random `share` of the population."""
        members, index = fit.members(name), list(fit.populations).index(name)
        rows = np.sort(rng.permutation(len(members))[: int(np.ceil(share * len(members)))])
        stars, parameters = members.iloc[rows], draw_parameters(fit, n, rng)
        observed = observe(stars, fit.frame, fit.reflex)
        replicas = (replicate(fit.structure, index, draw, observed, rng) for draw in parameters)
        velocity = np.array([measured_velocity(each) for each in [observed, *replicas]])

        ra, dec, distance = (stars[name].to_numpy() for name in ("ra", "dec", "distance"))
        spin = np.cross(fit.frame.position(ra, dec, distance), [0, 0, 1])
        _, first, second = np.einsum("nij,nj->in", observed.axes(ra, dec, fit.frame), spin)
        turned = (velocity[:, 1] + 1j * velocity[:, 2]) * np.exp(-1j * np.arctan2(second, first))
        velocity[:, 1], velocity[:, 2] = turned.real, turned.imag
        return cls(fit, index, rows, stars, observed, parameters, velocity)

    @cached_property
    def speeds(self) -> np.ndarray:
        """(catalog, 2, star): along the line of sight and across it."""
        along, first, second = self.velocity.swapaxes(0, 1)
        return np.stack([np.abs(along), np.hypot(first, second)], 1)

    @cached_property
    def velocity_scores(self) -> np.ndarray:
        return _scores(self.velocity)

    @cached_property
    def speed_scores(self) -> np.ndarray:
        """A Jeans fit holds only to second moments, so its scores are squares, with a cap."""
        if not self.fit.is_jeans:
            return _scores(self.speeds)
        squares = self.speeds**2
        return np.nan_to_num(np.minimum(squares / squares[1:].mean(0), _WILD))

    def radii(self, lines: Sightlines, rng: np.random.Generator) -> np.ndarray:
        """(catalog, star): measured radii, drawn along the population's lines of sight."""
        some = rng.permutation(len(self.rows))[:_COUNTED]
        lines, (z, log_weight) = lines.take(self.rows[some]), DISTANCE_RULE
        stars = self.observed.take(some)._replace(distance=lines.distance[:, None])
        distance, log_volume = stars.true_distance(z, True)
        log_r, measured = np.log(stars.radius(distance)), stars.radius(lines.distance)
        table, drawn = np.linspace(max(log_r.min(), 0), log_r.max(), 48), []
        for draw in self.parameters[:_DENSITIES]:
            density = self.fit.structure.df(self.population, draw).log_density(np.exp(table))
            log_nodes = log_weight + log_volume + np.interp(log_r, table, density - density.max())
            chance = (np.exp(log_nodes).sum(1) * lines.completeness * lines.distance**3).cumsum(0)
            ticks = chance[-1] * rng.random((len(self.parameters) // _DENSITIES, 1, len(some)))
            drawn.append(np.take_along_axis(measured, (chance < ticks).sum(1), 0))
        return np.vstack([self.stars["r"].to_numpy()[some], *drawn])


def _scores(values: np.ndarray) -> np.ndarray:
    """Each value's rank among the star's catalogs, as a unit Gaussian; zero where unmeasured."""
    quantiles = ndtri((np.arange(len(values)) + 0.5) / len(values))
    scores = np.empty_like(values)
    np.put_along_axis(scores, values.argsort(0), quantiles[:, None, None], 0)
    return np.where(np.isfinite(values), scores, 0)
