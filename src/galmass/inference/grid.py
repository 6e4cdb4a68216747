"""A sample's nodes packed into blocks, and the likelihood evaluated on them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from galmass.dynamics.arrays import Array, namespace
from galmass.inference.likelihood import Block, Physics, block_sum, block_terms, physics
from galmass.inference.nodes import DISPERSION, build_nodes, random_shifts
from galmass.inference.runtime import BATCH, at_each, batches, in_threads, jit, padded_batch
from galmass.inference.sample import FLATTENING, PIECE, Sample
from galmass.inference.space import Space

_JITTER = 1e-6  # some ten steps of single precision
_GPU_BATCH = 32  # points that a GPU takes at once


class Packed(NamedTuple):
    """A block, and the star and the part of it in each column that is in use."""

    star: np.ndarray
    part: np.ndarray
    block: Block


class Detail(NamedTuple):
    """The likelihood star by star.

    Attributes:
        log_likelihood: (point, star).
        tracer: (point, star): the likelihood if the star is a tracer.
        contaminants: (kind, star): the likelihood if it is not.
    """

    log_likelihood: np.ndarray
    tracer: np.ndarray
    contaminants: np.ndarray


@dataclass(frozen=True)
class Grid:
    """One set of nodes. In a large fit they are built afresh for each use, a block at a time.

    Attributes:
        sample: The stars.
        columns: How many columns each star has: a power of two, or zero to leave it out.
        shape: (nodes in a column, columns in a block).
        shifts: Each star's random numbers.
        dispersion: The width of each star's nodes where its velocity is poorly measured.
        dtype: The precision of the work that is done for each star.
        gpu: The device that does that work, if it is not the CPU.
    """

    sample: Sample
    columns: np.ndarray
    shape: tuple[int, int]
    shifts: np.ndarray
    dispersion: np.ndarray
    dtype: type
    gpu: Any = None
    _kept: dict[int, Packed] = field(default_factory=dict, init=False)

    @classmethod
    def create(
        cls,
        sample: Sample,
        columns: int,
        shape: tuple[int, int],
        rng: np.random.Generator,
        dispersion: Array = DISPERSION,
    ) -> Self:
        n = sample.size
        shifts = random_shifts(n, rng)
        return cls(sample, np.full(n, columns), shape, shifts, np.full(n, dispersion), sample.dtype)

    def with_columns(self, columns: np.ndarray) -> Self:
        return replace(self, columns=columns)

    @property
    def is_kept(self) -> bool:
        """Whether its nodes are few enough to hold. NumPy then builds them sooner than JAX."""
        return not self.gpu and (self.sample.total <= PIECE or self.sample.size <= PIECE // 8)

    def _filled(self, star: np.ndarray, part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With the first star in each column that is not in use."""
        padding = np.zeros(self.shape[1] - len(star), int)
        return np.append(star, padding), np.append(part, padding)

    def inputs(self, star: np.ndarray, part: np.ndarray) -> tuple[Any, ...]:
        """The arguments of `build_nodes` for one block."""
        star, part = self._filled(star, part)
        if self.gpu:  # one argument there takes the whole call there
            part = jax.device_put(part, self.gpu)
        stars, lognormal = self.sample.stars.take(star), self.sample.tracers.lognormal
        return stars, self.shifts[..., star], part, self.dispersion[star], self.shape[0], lognormal

    @cached_property
    def layout(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each block, the star and the part of it in each column."""
        # In falling order of size, powers of two fill blocks with no star split between two.
        order = np.argsort(-self.columns, kind="stable")
        counts = self.columns[order]
        star = np.repeat(order, counts)
        part = np.arange(len(star)) - np.repeat(counts.cumsum() - counts, counts)
        windows = (slice(i, i + self.shape[1]) for i in range(0, len(star), self.shape[1]))
        return [(star[window], part[window]) for window in windows]

    def each_block[T](self, function: Callable[[Packed], T]) -> list[T]:
        """Map over the blocks, on all cores."""

        def call(i: int) -> T:
            packed = self._kept.get(i) or self.pack(*self.layout[i])
            if self.is_kept:
                self._kept[i] = packed
            return function(packed)

        _ = self.sample.density, self.sample.survey, self.sample.contaminants  # not in each thread
        return in_threads(call, range(len(self.layout)))

    def pack(self, star: np.ndarray, part: np.ndarray) -> Packed:
        sample, (stars, parts), width = self.sample, self._filled(star, part), self.shape[1]
        columns = _Columns(
            log_r=sample.log_r[stars],
            owner=(np.arange(width) - parts).astype(np.int32),
            first=sample.weight * (parts == 0) * (np.arange(width) < len(star)),
            count=np.maximum(self.columns[stars], 1),
            density=sample.density[:, stars],
            survey=None if sample.survey is None else sample.survey[:, stars],
            contaminants=sample.contaminants[:, stars],
            jitter=np.array(_JITTER * (self.dtype != sample.dtype) * np.sin(stars[0])),
        )
        build = _block if self.is_kept else _compiled_block
        return Packed(star, part, build(columns, self.dtype, *self.inputs(star, part)))

    def gradient(self, space: Space, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood at each of up to `BATCH` points, and its gradient."""
        evaluate, n = self._evaluator(_gradient, space, points), len(points)
        total = padded_batch(np.sum(self.each_block(lambda p: evaluate(p.block)), axis=0))
        population = self.sample.population
        pull_back = partial(_pull_back, population, space, padded_batch(points), n=n)
        return total[:n, 0], np.asarray(in_threads(pull_back, [total[:, 1:]])[0])[:n]

    def detail(self, space: Space, points: np.ndarray) -> Detail:
        """Each star's likelihood at some points. Stars that are left out get zeros."""
        values = np.zeros((2, len(points), self.sample.size))
        contaminants = np.zeros_like(self.sample.contaminants)
        evaluate = self._evaluator(lambda *args: _terms(*args)[0], space, points)

        def fill(packed: Packed) -> None:
            (first,) = np.nonzero(packed.part == 0)
            values[..., packed.star[first]] = evaluate(packed.block)[..., first].swapaxes(0, 1)
            contaminants[:, packed.star[first]] = np.asarray(packed.block.contaminants)[:, first]

        self.each_block(fill)
        return Detail(values[0], values[1], contaminants)

    def total(self, space: Space, points: np.ndarray) -> np.ndarray:
        """The log-likelihood at some points."""
        evaluate = self._evaluator(lambda *args: _terms(*args)[1], space, points)
        return np.sum(self.each_block(lambda p: evaluate(p.block)), axis=0)

    def _evaluator(
        self, kernel: Callable[..., Array], space: Space, points: np.ndarray
    ) -> Callable[[Block], np.ndarray]:
        """What gives `kernel(states, block, n)` for a block, with a row for each point."""

        def states(part: np.ndarray) -> Physics:
            found = _physics(self.sample.population, space, padded_batch(part), len(part))
            if not self.gpu:
                return found
            return jax.device_put(jax.tree.map(lambda x: np.array(x)[:_GPU_BATCH], found), self.gpu)

        parts = batches(points, _GPU_BATCH if self.gpu else BATCH)
        calls = list(zip(in_threads(states, parts), map(len, parts), strict=True))

        def evaluate(block: Block) -> np.ndarray:
            started = [kernel(state, block, None if self.gpu else n) for state, n in calls]
            return np.concatenate(jax.device_get(started))[: len(points)]

        return evaluate


class _Columns(NamedTuple):
    """What a `Block` needs besides nodes. `count` is that of the columns of each one's star."""

    log_r: Array
    owner: Array
    first: Array
    count: Array
    density: Array
    survey: Array | None
    contaminants: Array
    jitter: Array


def _block(columns: _Columns, dtype: type, *inputs: Any) -> Block:
    xp, nodes, others = namespace(columns), build_nodes(*inputs), columns.contaminants
    unit = others.max(0) if len(others) else nodes.log_scale
    block = Block(
        log_r=nodes.log_r,
        kinetic=nodes.kinetic,
        log_l=nodes.log_l,
        log_weight=nodes.log_weight + FLATTENING * columns.log_r,
        owner=None,
        first=columns.first,
        scale=xp.exp(xp.minimum(nodes.log_scale - unit, 60)) / columns.count,
        density=columns.density,
        survey=columns.survey,
        contaminants=xp.exp(others - unit),
        jitter=columns.jitter,
    )
    return jax.tree.map(lambda x: x.astype(dtype), block)._replace(owner=columns.owner)


_compiled_block = jit(_block, static_argnums=(1, 6, 7))


@partial(jit, static_argnums=0)
def _physics(population: int, space: Space, points: Array, n: int) -> Physics:
    return at_each(partial(physics, space, population), points, n)


@jit
def _terms(states: Physics, block: Block, n: int | None) -> tuple[Array, Array]:
    """`Terms` as (point, 2, column), and each point's log-likelihood."""

    def both(state: Physics) -> tuple[Array, Array]:
        terms = block_terms(state, block)
        return jnp.stack(terms), terms.log_likelihood.astype(float).sum()

    return at_each(both, states, n)


@jit
def _gradient(states: Physics, block: Block, n: int | None) -> Array:
    """The log-likelihood, and then its derivative by each number of the physics."""
    both = jax.value_and_grad(partial(block_sum, block=block))
    return at_each(lambda state: ravel_pytree(both(state))[0], states, n)


@partial(jit, static_argnums=0)
def _pull_back(population: int, space: Space, points: Array, derivatives: Array, n: int) -> Array:
    def linear(point: Array, derivative: Array) -> Array:
        return ravel_pytree(physics(space, population, point))[0] @ derivative

    return at_each(lambda pair: jax.grad(linear)(*pair), (points, derivatives), n)
