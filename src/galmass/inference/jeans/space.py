"""The parameters of a Jeans fit, their coordinates and their prior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import jax
import numpy as np
from scipy.linalg import block_diag

from galmass.dynamics.arrays import Array, namespace
from galmass.dynamics.jeans import Knots, Splines, circular_speed_squared, spline_basis
from galmass.inference.models import Gravity, Structure, Tracers, Values
from galmass.inference.sample import FLATTENING
from galmass.inference.space import INPUT_REACH

SPEED = 100.0
"""The unit of velocity in the likelihood, in km/s."""

PROFILES = "log_density", "sigma_r", "sigma_t"


class _Bends(NamedTuple):
    """The prior of a curve against ln r: (mean, sd) of its level and of its slope.

    Attributes:
        wander: The sd of the change in its slope over one e-fold in radius.
    """

    level: tuple[float, float]
    slope: tuple[float, float]
    wander: float


_RADIAL = _Bends((np.log(120 / SPEED), 0.7), (-0.2, 0.3), 0.5)  # ln sigma_r
_RATIO = _Bends((-0.3, 0.6), (0.0, 0.5), 0.5)  # ln(sigma_t / sigma_r)
_DENSITY = _Bends((0.0, np.inf), (-3.8, 1.5), 3.0)
_MASS = _Bends((0.0, np.inf), (0.8, 0.4), 0.3)  # ln M
_GENTLE = 0.2  # a floor under v_circ^2 / sigma_r^2, which keeps its logarithm from being steep


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["log_knots", "rows", "goals", "shells", "mass_rows", "survey", "assumed"],
    meta_fields=["is_counted", "varied"],
)
@dataclass(frozen=True)
class JeansSpace:
    """A point has ln(density) if it is counted, ln sigma_r and ln sigma_t at the knots, and then
    the inputs, each scaled to run from -1 to 1.

    Attributes:
        is_counted: Whether a selection lets the counts give the density.
        varied: The names of the inputs.
        rows, goals: The prior is a unit Gaussian in `rows @ parameters - goals`. The last rows are
            those of the mass, which `about` fills.
        shells: (2, knot, shell): the splines and their slopes where ln M has its prior.
        mass_rows: That prior, as rows that act on (ln v_circ^2, 1).
        survey: (knot, radius): the splines at the radii of a `Sample`.
        assumed: The mean and sd of the parameters of a density that is not counted.
    """

    is_counted: bool
    varied: tuple[str, ...]
    log_knots: Array
    rows: Array
    goals: Array
    shells: Array
    mass_rows: Array
    survey: Array
    assumed: dict[str, Array]

    @classmethod
    def create(
        cls,
        knots: Knots,
        radii: np.ndarray,
        assumed: Mapping[str, tuple[float, float]],
        slope: tuple[float, float] | None,
        roughness: float,
    ) -> Self:
        """`slope` is the prior of the mean density slope, for when none is `assumed`."""
        r = np.geomspace(knots[0], knots[-1], 2 * len(knots) - 1)
        shells = np.array([spline_basis(knots, r, derivative) for derivative in (0, 1)])

        def rows(bends: _Bends) -> tuple[np.ndarray, np.ndarray]:
            matrix, goals = _rows(bends, np.log(r), roughness)
            return matrix @ shells[0].T, goals

        (radial, radial_goals), (ratio, ratio_goals) = rows(_RADIAL), rows(_RATIO)
        blocks = [np.block([[radial, 0 * radial], [-ratio, ratio]])]
        goals = [radial_goals, ratio_goals]
        if not assumed:
            mean_slope = (-slope[0], slope[1]) if slope else _DENSITY.slope
            density, density_goals = rows(_DENSITY._replace(slope=mean_slope))
            blocks, goals = [density[:, 1:], *blocks], [density_goals, *goals]
        mass, mass_goals = _rows(_MASS, np.log(r), roughness)
        blocks, goals = [*blocks, np.zeros((len(mass), 0))], [*goals, np.zeros(len(mass))]
        return cls(
            not assumed,
            tuple(name for name, (_, sd) in assumed.items() if sd),
            np.log(knots),
            block_diag(*blocks),
            np.concatenate(goals),
            shells,
            np.column_stack([mass, mass @ np.log(r) - mass_goals]),
            spline_basis(knots, radii),
            {name: np.array(pair, float) for name, pair in assumed.items()},
        )

    @property
    def size(self) -> int:
        return self.rows.shape[1]

    @property
    def inputs(self) -> int:
        return len(self.varied)

    @property
    def centre(self) -> np.ndarray:
        """The middle of the prior."""
        return np.linalg.lstsq(self.rows, self.goals)[0]

    def profiles(self, point: Array) -> Array:
        """(..., 3, knot): ln of the flattened density, and of each variance in `SPEED` squared."""
        xp, n = namespace(self, point), len(self.log_knots)
        if self.is_counted:
            density = xp.concatenate([0 * point[..., :1], point[..., : n - 1]], -1)
        else:
            given = {name: value[..., None] for name, value in self._given(point).items()}
            density = _log_broken(self.log_knots, given)
            density = density - density[..., :1]
        flattened = density + FLATTENING * (self.log_knots - self.log_knots[0])
        variances = 2 * point[..., self.size - 2 * n : self.size].reshape(*point.shape[:-1], 2, n)
        return xp.concatenate([flattened[..., None, :], variances], -2)

    def about(self, parameters: np.ndarray) -> Self:
        """With the prior of the mass taken to first order about these, at the central inputs.

        In full it is a curved ridge, on which NUTS takes several times the steps or fails.
        """
        steps = np.pad(1e-5 * np.eye(self.size + 1, self.size, -1), [(0, 0), (0, self.inputs)])
        profiles = self.profiles(np.pad(parameters, (0, self.inputs)) + steps)
        (_, radial, across), slopes = np.moveaxis(profiles @ self.shells[:, None], -2, 1)
        speed2 = circular_speed_squared(
            np.exp(radial), np.exp(across), slopes[0] + slopes[1] - FLATTENING, _GENTLE
        )
        misses = np.log(speed2) @ self.mass_rows[:, :-1].T + self.mass_rows[:, -1]
        rows, kept = (misses[1:] - misses[0]).T / 1e-5, slice(-len(self.mass_rows))
        goals = np.append(self.goals[kept], rows @ parameters - misses[0])
        return replace(self, rows=np.vstack([self.rows[kept], rows]), goals=goals)

    def log_prior(self, point: Array) -> Array:
        return -0.5 * ((self.rows @ point[: self.size] - self.goals) ** 2).sum()

    def values(self, point: np.ndarray) -> dict[str, np.ndarray]:
        """The parameters at points (..., size + inputs)."""
        density, *variances = np.moveaxis(self.profiles(point), -2, 0)
        density = density - FLATTENING * (self.log_knots - self.log_knots[0])
        curves = zip(PROFILES, [density, *(SPEED * np.exp(v / 2) for v in variances)], strict=True)
        values = {f"{n}_{i}": at[..., i] for n, at in curves for i in range(len(self.log_knots))}
        return values | self._given(point)

    def _given(self, point: Array) -> dict[str, Array]:
        scaled = {name: point[..., self.size + i] for i, name in enumerate(self.varied)}
        return {
            name: pair[0] + INPUT_REACH * pair[1] * scaled.get(name, 0 * point[..., 0])
            for name, pair in self.assumed.items()
        }


def _log_broken(log_r: Array, values: Values) -> Array:
    if "alpha" in values:
        return -values["alpha"] * log_r
    xp, sharpness = namespace(log_r, values), values["sharpness"]
    bend = xp.logaddexp(0.0, sharpness * (log_r - xp.log(values["break_radius"]))) / sharpness
    return -values["inner_slope"] * (log_r - bend) - values["outer_slope"] * bend


def _rows(bends: _Bends, x: np.ndarray, roughness: float) -> tuple[np.ndarray, np.ndarray]:
    """A prior as rows that act on a curve's values at even `x`, and the rows' goals."""
    eye, step = np.eye(len(x)), x[1] - x[0]
    level, slope = eye.mean(0), (eye[-1] - eye[0]) / (x[-1] - x[0])
    turns = np.diff(eye, 2, axis=0) / (step**1.5 * bends.wander * roughness)
    mean, sd = np.transpose([bends.level, bends.slope])
    rows = np.vstack([np.array([level, slope]) / sd[:, None], turns])
    return rows, np.append(mean / sd, np.zeros(len(turns)))


def structure(knots: Knots) -> Structure:
    """What turns a fit's draws into masses, profiles and mock stars."""

    def splines(values: Values) -> Splines:
        curves = ([values[f"{name}_{i}"] for i in range(len(knots))] for name in PROFILES)
        return Splines(knots, *curves)

    tracers = Tracers(lambda _, values: splines(values), (), ())
    return Structure.of(Gravity(lambda values: splines(values).potential, ()), [tracers])
