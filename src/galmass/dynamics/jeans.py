"""Tracers whose density and dispersions are splines in ln r, and the mass that holds them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from galmass.dynamics.arrays import Array
from galmass.dynamics.constants import G
from galmass.dynamics.dfs import DistributionFunction
from galmass.dynamics.potentials import Potential

Knots = tuple[float, ...]

_MARGIN = 1.1


def reach_of(radii: np.ndarray) -> tuple[float, float]:
    """The radii between which these tracers give a mass. A few strays do not stretch it."""
    strays = min(5, len(radii) // 20)
    inner, outer = np.partition(radii, [strays, -1 - strays])[[strays, -1 - strays]]
    return float(inner / _MARGIN), float(outer * _MARGIN)


@lru_cache(maxsize=8)
def _cardinal(knots: Knots) -> BSpline:
    return make_interp_spline(np.log(knots), np.eye(len(knots)))


def spline_basis(knots: Knots, r: Array, derivative: int = 0) -> np.ndarray:
    """(knot, *r.shape): what each knot's value adds to a cubic B-spline, or to a derivative.

    Knots are radii in kpc. The spline is in ln r, and goes on straight beyond the first and last.
    """
    spline, x = _cardinal(knots), np.log(r)
    inside = np.clip(x, *np.log([knots[0], knots[-1]]))
    basis = spline(inside, derivative)
    if not derivative:
        ends = spline(np.log([knots[0], knots[-1]]), 1)
        basis += np.stack([np.minimum(x - inside, 0), np.maximum(x - inside, 0)], -1) @ ends
    return np.moveaxis(basis, -1, 0)


def circular_speed_squared(
    radial: Array, across: Array, pressure_slope: Array, floor: float = 0.01
) -> Array:
    """The spherical Jeans equation.

    Args:
        radial, across: The variances of v_r and of one tangential component.
        pressure_slope: dln(density * radial) / dln(r).
        floor: Where the equation gives zero, the result is this times `radial`. It is never less
            than zero, as no equilibrium is.
    """
    support = 2 * across / radial - 2 - pressure_slope
    return radial * (support + np.hypot(support, 2 * floor)) / 2


def tangential_parts(radial: Array, across: Array) -> tuple[Array, Array, Array]:
    """Two Gaussians of total variance `across`: the wide one's share, and their variances.

    Radial orbits give a narrow core and long tails. These follow L^(-2 beta) to its fourth moment.
    """
    share = np.minimum(across / radial, 1)
    narrow = across * (1 - np.sqrt(0.5))
    return share, narrow + (across - narrow) / share, narrow


class Splines(DistributionFunction):
    """Each profile is given by its values at the knots. Velocities have zero mean.

    Beyond the first and last knots, the moments and the mass are NaN.
    """

    def __init__(
        self,
        knots: Knots,
        log_density: Sequence[Array],
        sigma_r: Sequence[Array],
        sigma_t: Sequence[Array],
    ) -> None:
        self.knots = knots
        self.profiles = log_density, *([2 * np.log(s) for s in each] for each in (sigma_r, sigma_t))

    @property
    def potential(self) -> Potential:  # type: ignore[override]
        return _Balance(self)

    def logs(self, r: Array, derivative: int = 0) -> list[Array]:
        """ln of the density, of the variance of v_r, and of that of one tangential component."""
        basis = spline_basis(self.knots, r, derivative)
        return [sum(v * b for v, b in zip(each, basis, strict=True)) for each in self.profiles]

    def within_reach(self, r: Array, values: Array) -> Array:
        return np.where((r >= self.knots[0]) & (r <= self.knots[-1]), values, np.nan)

    def log_density(self, r: Array) -> Array:
        return self.logs(r)[0]

    def pressures(self, r: Array) -> tuple[Array, Array, Array]:
        density, radial, across = (self.within_reach(r, np.exp(each)) for each in self.logs(r))
        return density, density * radial, density * across

    def draw_velocities(self, position: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        r = np.linalg.norm(position, axis=-1)
        outward, (_, radial, across) = position / r[:, None], np.exp(self.logs(r))
        share, wide, narrow = tangential_parts(radial, across)
        sigma_t = np.sqrt(np.where(rng.random(len(r)) < share, wide, narrow))
        z = rng.normal(size=position.shape)
        along = (z * outward).sum(1) * (np.sqrt(radial) - sigma_t)
        return sigma_t[:, None] * z + along[:, None] * outward


class _Balance(Potential):
    """The mass that keeps splines in equilibrium. Psi would need the mass beyond their reach."""

    def __init__(self, tracers: Splines) -> None:
        self.tracers = tracers

    def psi(self, r: Array) -> Array:
        return np.nan * self.mass(r)

    def mass(self, r: Array) -> Array:
        inside = np.clip(r, self.tracers.knots[0], self.tracers.knots[-1])
        (_, radial, across), slopes = self.tracers.logs(inside), self.tracers.logs(inside, 1)
        speed2 = circular_speed_squared(np.exp(radial), np.exp(across), slopes[0] + slopes[1])
        return self.tracers.within_reach(r, r * speed2 / G)
