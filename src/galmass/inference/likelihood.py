"""The likelihood of a block of stars, with their true distances and velocities integrated out."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from galmass.dynamics.arrays import Array, constant, times
from galmass.dynamics.dfs import DistributionFunction, Separable
from galmass.inference.sample import FLATTENING
from galmass.inference.space import Space

FLOOR = 1e-30
"""Added to each star's likelihood, so that a star that nothing explains leaves it finite."""

_NARROW = 64  # columns


class Block(NamedTuple):
    """A fixed number of columns of nodes. A star owns one column, or several for more accuracy.

    Attributes:
        log_r, kinetic, log_l, log_weight: (node, column), as in `Nodes`.
        owner: For each column, the first column of its star; None if each star has one.
        first: How many stars a column counts for: zero in padding and after a star's first.
        scale: Multiplies the sum over a star's nodes.
        density, survey: (radius, column), as in `Sample`.
        contaminants: (kind, column): the star's likelihood as each kind of contaminant.
        jitter: Changes every parameter by this fraction before it is rounded to the block's
            precision. Blocks then round apart, and their errors do not add up.
    """

    log_r: Array
    kinetic: Array
    log_l: Array
    log_weight: Array
    owner: Array | None
    first: Array
    scale: Array
    density: Array
    survey: Array | None
    contaminants: Array
    jitter: Array


class Physics(NamedTuple):
    """One population at some parameters.

    Attributes:
        shares: Of each kind of star.
        density: The flattened density at the space's radii, divided by exp(log_typical).
        unnormalised: One if a star's likelihood is not divided by the density, and otherwise zero.
    """

    df: DistributionFunction
    shares: Array
    density: Array
    log_typical: Array
    unnormalised: Array


class Terms(NamedTuple):
    """Each star's likelihood, which is known up to a constant of the star.

    Attributes:
        log_likelihood: Zero except at a star's first column.
        tracer: p(measured motion | position) if the star is a tracer.
    """

    log_likelihood: Array
    tracer: Array


def physics(space: Space, population: int, point: Array, dtype: type = float) -> Physics:
    """`dtype` is the precision in which a built-in distribution function's density is summed."""
    model, values = space.model, space.values(point)
    df = model.df(population, values)
    dtype = dtype if isinstance(df, Separable) else float
    rounded, radii = jax.tree.map(lambda x: jnp.asarray(x, dtype), (df, space.radii))
    log_density = rounded.log_density(radii) + FLATTENING * jnp.log(radii)
    typical = constant(log_density[len(space.radii) // 2])
    state = Physics(
        df,
        jnp.array(model.shares(population, values)),
        jnp.exp(log_density - typical),
        typical,
        not model.populations[population].conditional,
    )
    return jax.tree.map(lambda x: jnp.asarray(x, float), state)


def mix(share: Array, tracer: Array, contaminants: Array) -> Array:
    """A star's likelihood, from its likelihood as each kind of star."""
    return sum((s * c for s, c in zip(share, [tracer, *contaminants], strict=True)), FLOOR)


def positions(state: Physics, density: Array, survey: Array | None) -> tuple[Array, Array]:
    """ln of the flattened density at each star, and ln of what its position adds.

    With a selection, that is the chance of the star's distance, given its direction.
    """
    here = jnp.log(jnp.maximum(times(state.density, density), FLOOR))
    log_density = state.log_typical + here
    if survey is None:
        return log_density, state.unnormalised * log_density
    return log_density, here - jnp.log(jnp.maximum(times(state.density, survey), FLOOR))


def block_terms(state: Physics, block: Block) -> Terms:
    """The likelihood of a block's stars, in the block's precision."""
    state = jax.tree.map(lambda x: (x + x * block.jitter).astype(block.log_r.dtype), state)
    log_density, log_position = positions(state, block.density, block.survey)
    r = jnp.exp(block.log_r)
    nodes = state.df.weighted_f(r, block.kinetic, block.log_l, block.log_weight - log_density)
    columns = jnp.ones(len(nodes), nodes.dtype) @ nodes  # a sum would draw in a slower kernel
    tracer = block.scale * _by_star(columns, block.owner)
    log_likelihood = jnp.log(mix(state.shares, tracer, block.contaminants)) + log_position
    return Terms(block.first * log_likelihood, tracer)


def _by_star(columns: Array, owner: Array | None) -> Array:
    """Each star's sum, in its first column. A scatter would keep samplers from being one kernel."""
    if owner is None:
        return columns
    if len(owner) > _NARROW:
        return jax.ops.segment_sum(columns, owner, len(owner))
    return times(columns, (owner[:, None] == jnp.arange(len(owner))).astype(columns.dtype))


def block_sum(state: Physics, block: Block) -> Array:
    """The log-likelihood of a block."""
    return block_terms(state, block).log_likelihood.astype(float).sum()
