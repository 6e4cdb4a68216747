"""The likelihood of a Jeans fit.

A star's measured motion is scored by the Gaussian with the mean and covariance that the splines
give it, over all that its true distance may be. Such a fit finds the right second moments
whatever the shape of the velocity distribution. Fitting that shape would bias them.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from galmass.dynamics.arrays import Array, namespace
from galmass.dynamics.constants import KMS_PER_MASYR_KPC
from galmass.dynamics.jeans import Knots, spline_basis
from galmass.inference.contaminants import DISTANCE_RULE
from galmass.inference.jeans.space import SPEED, JeansSpace
from galmass.inference.likelihood import FLOOR
from galmass.inference.runtime import at_each, in_threads, jit, padded_batch
from galmass.inference.sample import FLATTENING, Sample

WIDTH = 256
"""Stars in a block."""

_VAST = 1e6  # the variance of a component that was not measured, within single precision
_CHUNK = 32 * WIDTH


class Block(NamedTuple):
    """Stars at nodes in their true distance. The last axis runs over the stars.

    Vectors have the components of `Observations`, and velocities are in units of `SPEED`.

    Attributes:
        basis: (knot, node, star) of the splines.
        log_weight: (node, star), which multiplies the flattened density.
        gain: (node, star): the measured distance over the true one, less one.
        along, aside: (node, star): the direction from the centre is (along, aside * sun[1:]),
            once its last two components are multiplied by 1 + gain.
        velocity, variance: Measured, at the measured distance, in the halo's rest frame.
        survey: (radius, star), as in `Sample`.
        tracer: The probability that the star is one, which weights its velocity.
        count: How many stars it stands for.
    """

    basis: Array
    log_weight: Array
    gain: Array
    along: Array
    aside: Array
    velocity: Array
    variance: Array
    sun: Array
    sun_velocity: Array
    survey: Array | None
    tracer: Array
    count: Array


def pack(sample: Sample, knots: Knots, index: np.ndarray) -> Block:
    """The stars at `index`, as tracers that each count once."""
    stars, (z, log_weight) = sample.stars.take(index), DISTANCE_RULE
    distance, log_volume = stars.true_distance(z, True)
    r, across = stars.radius(distance), KMS_PER_MASYR_KPC * stars.distance
    scale = np.array([across**0, across, across]) / SPEED
    return Block(
        basis=spline_basis(knots, r),
        log_weight=log_weight + log_volume - FLATTENING * (np.log(r) - sample.log_r[index]),
        gain=stars.distance / distance - 1,
        along=(distance + stars.sun[0]) / r,
        aside=stars.distance / distance / r,
        velocity=scale * stars.motion + stars.sun_velocity / SPEED,
        variance=np.minimum((scale * stars.error) ** 2, _VAST),
        sun=stars.sun,
        sun_velocity=stars.sun_velocity / SPEED,
        survey=None if sample.survey is None else sample.survey[:, index],
        tracer=np.ones(len(index)),
        count=np.ones(len(index)),
    )


def split(block: Block, width: int) -> list[Block]:
    """In blocks of this many stars, in single precision."""
    return [
        jax.tree.map(lambda x, i=i: x[..., i : i + width].astype(np.float32, "C"), block)
        for i in range(0, len(block.count), width)
    ]


def chunks(size: int) -> list[np.ndarray]:
    """The stars in parts that are few enough to pack at once."""
    return np.split(np.arange(size), range(_CHUNK, size, _CHUNK))


def at_nodes(profiles: Array, block: Block) -> tuple[Array, Array, Array]:
    """Each node's weight with the flattened density in it, and its two variances."""
    xp, shape = namespace(profiles, block), block.log_weight.shape
    logs = (profiles @ block.basis.reshape(len(block.basis), -1)).reshape(3, *shape)
    return xp.exp(block.log_weight + logs[0]), xp.exp(logs[1]), xp.exp(logs[2])


def log_gaussian(chance: Array, radial: Array, across: Array, block: Block) -> Array:
    """ln p(measured motion), up to a constant, with its moments summed over the first axis."""

    def mean(values: Array) -> Array:
        return (chance * values).sum(0)

    excess, gain = radial - across, mean(block.gain)
    round_, blur = mean(across * (1 + block.gain) ** 2), mean(block.gain**2) - gain**2
    tilt, flat = mean(excess * block.along * block.aside), mean(excess * block.aside**2)
    (_, s1, s2), (_, u1, u2), (e0, e1, e2) = block.sun, block.sun_velocity, block.variance

    # Each component, given those before it.
    c0, v0 = mean(across + excess * block.along**2) + e0, block.velocity[0]
    flat, lean = flat - tilt**2 / c0, tilt * v0 / c0
    c1, v1 = round_ + e1 + flat * s1**2 + blur * u1**2, block.velocity[1] + gain * u1 - lean * s1
    c12 = flat * s1 * s2 + blur * u1 * u2
    c2 = round_ + e2 + flat * s2**2 + blur * u2**2 - c12**2 / c1
    v2 = block.velocity[2] + gain * u2 - lean * s2 - c12 / c1 * v1
    return -0.5 * (v0**2 / c0 + v1**2 / c1 + v2**2 / c2 + namespace(c0).log(c0 * c1 * c2))


def block_sum(space: JeansSpace, point: Array, block: Block) -> tuple[Array, Array]:
    """The log-likelihood of a block, worked in the block's precision, and that of each star."""
    profiles = space.profiles(point).astype(block.basis.dtype)
    xp, (weight, radial, across) = namespace(point, block), at_nodes(profiles, block)
    density = weight.sum(0)
    each = block.tracer * log_gaussian(weight / density, radial, across, block)
    if block.survey is not None:
        allowed = xp.exp(profiles[0] @ space.survey.astype(profiles.dtype)) @ block.survey
        each += xp.log(density / xp.maximum(allowed, FLOOR))
    return (block.count * each).astype(float).sum(), each


@dataclass(frozen=True)
class Stars:
    """A sample with the weights that a `Block` has. Those that differ only in them share blocks."""

    sample: Sample
    knots: Knots
    tracer: np.ndarray
    count: np.ndarray
    _packed: list[Block] = field(default_factory=list, repr=False)

    def take(self, index: np.ndarray, count: np.ndarray) -> Self:
        return type(self)(self.sample.take(index), self.knots, self.tracer[index], count)

    def weighted(self, tracer: np.ndarray) -> Self:
        return replace(self, tracer=tracer)

    @cached_property
    def blocks(self) -> list[Block]:
        """The last is filled up with stars that count for none."""

        def filled(index: np.ndarray) -> list[Block]:
            index = np.resize(index, -(-len(index) // WIDTH) * WIDTH)
            return split(pack(self.sample, self.knots, index), WIDTH)

        if not self._packed:
            _ = self.sample.survey, self.sample.log_r  # not in each thread
            self._packed.extend(chain(*in_threads(filled, chunks(self.sample.size))))
        weights = np.zeros((2, len(self._packed) * WIDTH), np.float32)
        weights[:, : self.sample.size] = self.tracer, self.count
        rows = zip(self._packed, *weights.reshape(2, -1, WIDTH), strict=True)
        return [block._replace(tracer=tracer, count=count) for block, tracer, count in rows]

    def gradient(self, space: JeansSpace, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood at each of up to `BATCH` points, and its gradient."""
        total = np.sum(self._each_block(space, points, 0), axis=0)
        return total[:, 0], total[:, 1:]

    def detail(self, space: JeansSpace, points: np.ndarray) -> np.ndarray:
        """(point, star): each star's log-likelihood."""
        return np.hstack(self._each_block(space, points, 1))[:, : self.sample.size]

    def _each_block(self, space: JeansSpace, points: np.ndarray, part: int) -> list[np.ndarray]:
        n, (space, batch) = len(points), jax.device_put((space, padded_batch(points)))
        return in_threads(
            lambda block: np.asarray(_gradient(space, batch, block, n)[part])[:n].copy(),
            self.blocks,
        )


@jit
def _gradient(space: JeansSpace, points: Array, block: Block, n: int) -> tuple[Array, Array]:
    def at(point: Array) -> tuple[Array, Array]:
        (total, each), gradient = jax.value_and_grad(block_sum, 1, True)(space, point, block)
        return jnp.hstack([total, gradient]), each

    return at_each(at, points, n)
