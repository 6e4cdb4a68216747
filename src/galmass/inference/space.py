"""Unbounded coordinates for a model's parameters, and the prior density in them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtr, ndtri

from galmass.dynamics.arrays import Array, namespace
from galmass.errors import OptionError
from galmass.inference.models import Structure
from galmass.inference.priors import Names, Prior

INPUT_REACH = 3.5
"""An input's Gaussian is cut off this many standard deviations from its mean."""


class Coordinates(Protocol):
    """What a sampler needs of a model, as `Space` describes it."""

    @property
    def size(self) -> int: ...

    @property
    def inputs(self) -> int: ...

    def values(self, point: Array) -> dict[str, Array]: ...

    def log_prior(self, point: Array) -> Array: ...


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["priors", "bounds", "assumed", "radius", "radii"],
    meta_fields=["model", "sides", "prior_names"],
)
@dataclass(frozen=True)
class Space:
    """A model with its priors. New numbers in the priors need no new compilation.

    A point has one unbounded coordinate for each free parameter, and then the inputs, each scaled
    to run from -1 to 1.

    Attributes:
        model: The model.
        sides: For each parameter, whether it has a lower and an upper bound; None if it is fixed.
        prior_names: The parameters that each of `priors` is about.
        priors: Each has a `log_prob`.
        bounds: (parameter, 2). Both are the value of a fixed parameter.
        assumed: The mean and standard deviation of each input, by name.
        radius: The tracers' typical radius, for the parameters' coordinates.
        radii: Where the tracers' density is computed.
    """

    model: Structure
    sides: tuple[tuple[bool, bool] | None, ...]
    prior_names: tuple[Names, ...]
    priors: tuple[Any, ...]
    bounds: Array
    assumed: dict[str, Array]
    radius: Array
    radii: Array

    @classmethod
    def create(
        cls,
        model: Structure,
        priors: dict[Names, Prior],
        assumed: Mapping[str, tuple[float, float]],
        radius: float,
        radii: np.ndarray,
    ) -> Self:
        support: dict[Any, tuple[Any, ...]] = {
            name: (*ends, prior)
            for names, prior in priors.items()
            for name, *ends in np.broadcast(names, prior.lower, prior.upper)
        }
        sides, bounds = [], []
        for parameter in model.parameters:
            low, high, prior = support[parameter.name]
            lower, upper = float(max(parameter.lower, low)), float(min(parameter.upper, high))
            # A fraction may be fixed at zero, which takes its term out of the model.
            empty = parameter.name in model.fractions and prior.is_fixed and high == 0
            if (
                lower > upper
                or lower == parameter.upper
                or (upper == parameter.lower and not empty)
            ):
                raise OptionError(
                    f"priors: {parameter.name} lies between {parameter.lower:g} and "
                    f"{parameter.upper:g}, which rules out {prior.text}."
                )
            sides.append(None if lower == upper else (lower > -math.inf, upper < math.inf))
            bounds.append((lower, upper))
        free = {names: p.distribution for names, p in priors.items() if not p.is_fixed}
        if not free:
            raise OptionError("priors: every parameter is fixed, so there is nothing to fit.")
        distributions = jax.tree.map(lambda x: np.asarray(x, dtype=float), tuple(free.values()))
        return cls(
            model,
            tuple(sides),
            tuple(free),
            distributions,
            np.array(bounds),
            {name: np.array(pair, float) for name, pair in assumed.items()},
            np.array(radius, float),
            radii,
        )

    @property
    def size(self) -> int:
        """The number of free parameters, the inputs aside."""
        return sum(side is not None for side in self.sides)

    @property
    def inputs(self) -> int:
        return len(self.model.inputs)

    @property
    def physical(self) -> int:
        """How many of the free parameters, which come first, are not contaminants' fractions."""
        free = (p for p, side in zip(self.model.parameters, self.sides, strict=True) if side)
        return sum(parameter.name not in self.model.fractions for parameter in free)

    def values(self, point: Array) -> dict[str, Array]:
        """The parameters at points (..., size + inputs)."""
        return self._decode(point)[0]

    def log_prior(self, point: Array) -> Array:
        """ln of the prior density of a point's unbounded coordinates, given its inputs."""
        values, total = self._decode(point)
        for names, prior in zip(self.prior_names, self.priors, strict=True):
            value = jnp.stack([values[name] for name in names], -1)
            total += prior.log_prob(value if len(names) > 1 else value[..., 0])
        return total

    def _decode(self, point: Array) -> tuple[dict[str, Array], Array]:
        xp = namespace(self, point)
        values, log_jacobian, index = {}, 0.0, 0
        for i, names in enumerate(self.model.inputs):
            for name in names:
                mean, sd = self.assumed[name][0], self.assumed[name][1]
                values[name] = mean + INPUT_REACH * sd * point[..., self.size + i]
        for i, (parameter, side) in enumerate(zip(self.model.parameters, self.sides, strict=True)):
            lower, upper = self.bounds[i, 0], self.bounds[i, 1]
            own = self.model.own(values, parameter.suffix)
            top = xp.minimum(upper, parameter.ceiling(own)) if parameter.ceiling else upper
            log_jacobian += xp.where(lower <= top, 0.0, -xp.inf)
            if side is None:
                values[parameter.name] = lower + xp.zeros(point.shape[:-1])
                continue
            u, index = point[..., index], index + 1
            if parameter.coordinate and side[0]:
                u, log_slope = parameter.coordinate(u, own, self.radius)
                log_jacobian += log_slope
            if all(side):
                log_share = -xp.logaddexp(0.0, -u)
                value = lower + (top - lower) * xp.exp(log_share)
                log_jacobian += xp.log(top - lower) + 2 * log_share - u
            elif side[0]:
                value = lower + xp.exp(u)
                log_jacobian += u
            elif side[1]:
                # This is upper - exp(u), bent only where that comes close to the ceiling.
                log_depth = 0.25 * xp.log(xp.exp(4 * u) + (upper - top) ** 4)
                value = upper - xp.exp(log_depth)
                log_jacobian += 4 * u - 3 * log_depth
            else:
                value = u
            values[parameter.name] = value
        return values, log_jacobian


def draw_inputs(n: int, inputs: int, rng: np.random.Generator) -> np.ndarray:
    """(n, inputs) scaled draws from their priors, each spread evenly over its quantiles."""
    strata = rng.permuted(np.tile(np.arange(n), (inputs, 1)), axis=1).T
    tail = ndtr(-INPUT_REACH)
    return ndtri(tail + (1 - 2 * tail) * (strata + rng.random(strata.shape)) / n) / INPUT_REACH
