"""The density that the samplers explore: a cheap stand-in for the posterior on the fine nodes."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from galmass.dynamics.arrays import Array
from galmass.inference.runtime import at_each, batches, in_threads, jit, padded_batch
from galmass.inference.space import Coordinates
from galmass.inference.whitening import Whitening


class StandIn(Protocol):
    """The log-likelihood, up to any function of the inputs."""

    def within_reach(self, y: Array, size: int) -> tuple[Array, Array]:
        """The nearest whitened coordinates at which it holds, and the squared radius they shed."""

    def at(self, space: Any, y: Array, point: Array) -> Array:
        """Its value at one point, given in both kinds of coordinate."""


class Target(NamedTuple):
    """Everything in it is data to compiled code, so a new catalog needs no new compilation."""

    space: Coordinates
    whitening: Whitening
    likelihood: StandIn

    def terms(self, y: Array) -> tuple[Array, Array]:
        """ln(prior) and ln(likelihood) at one point in whitened coordinates."""
        y, excess = self.likelihood.within_reach(y, self.space.size)
        point = self.whitening.point(y)
        # Beyond the stand-in's reach, the posterior goes on falling as a Gaussian would.
        return self.space.log_prior(point) - 0.5 * excess, self.likelihood.at(self.space, y, point)

    def evaluate(self, y: np.ndarray) -> np.ndarray:
        """`terms` at many points: (2, point)."""
        target = jax.device_put(self)

        def call(part: np.ndarray) -> np.ndarray:
            return np.asarray(_evaluate(target, padded_batch(part), len(part)))[: len(part)]

        values = np.concatenate(in_threads(call, batches(y)))
        return np.where(np.isnan(values), -np.inf, values).T


@jit
def _evaluate(target: Target, y: Array, n: int) -> Array:
    return at_each(lambda point: jnp.stack(target.terms(point)), y, n)
