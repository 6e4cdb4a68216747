"""The stand-in for one population with few parameters, and how it is fitted.

Most stars are polynomials. The rest keep a coarse set of nodes. One more polynomial, fitted to
what is left between their sum and the fine nodes' likelihood, closes the gap.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from galmass.dynamics.arrays import Array
from galmass.inference.grid import Detail
from galmass.inference.importance import match_moments, normal_points
from galmass.inference.likelihood import Block, block_sum, physics
from galmass.inference.modes import follow_mode
from galmass.inference.polynomials import (
    Correction,
    Polynomials,
    basis,
    fit_correction,
    fit_polynomials,
    pull_in,
    squared_radius,
)
from galmass.inference.probes import Probes, grouped
from galmass.inference.quadrature import TOLERANCE, Check, Quadrature
from galmass.inference.refinement import refine, scatter, unexplained
from galmass.inference.runtime import BATCH
from galmass.inference.sample import Sample
from galmass.inference.space import INPUT_REACH, Space
from galmass.inference.stack import Stack
from galmass.inference.target import Target
from galmass.inference.whitening import Gaussians, Whitening

_COARSE_SHAPE = 16, 64
_MOST_STARS = 4096  # beyond this, a coreset is quicker


def suits(samples: Sequence[Sample], space: Space) -> bool:
    """Whether a fit is small enough for polynomials, or has cliffs that a coreset would miss."""
    is_small = samples[0].size <= _MOST_STARS or not samples[0].tracers.contaminants
    return (
        len(samples) == 1 and space.physical + space.inputs <= 4 and space.inputs <= 1 and is_small
    )


class Smooth(NamedTuple):
    """Blocks of `Polynomials`, blocks of coarse nodes, and what the two leave out."""

    polynomials: Stack
    nodes: Stack
    correction: Correction

    def within_reach(self, y: Array, size: int) -> tuple[Array, Array]:
        return pull_in(y, size)

    def at(self, space: Space, y: Array, point: Array) -> Array:
        def of_nodes(point: Array, block: Block) -> Array:
            return block_sum(physics(space, 0, point), block)

        cubic, monomials = basis(space, y)
        total = self.correction.at(monomials) + self.nodes.sum(of_nodes, point)
        if space.model.populations[0].contaminants:
            shares = jnp.array(space.model.shares(0, space.values(point)))
            total += self.polynomials.sum(_polynomial_sum, jnp.concatenate([cubic, shares]))
        return total


def _polynomial_sum(x: Array, block: Polynomials) -> Array:
    cubic, share = jnp.split(x.astype(block.floor.dtype), [len(block.coefficients)])
    return block.log_likelihood(cubic, share).astype(float).sum()


class Smoother:
    """Makes the targets of one fit.

    Attributes:
        coarse: The few nodes that a sampler can afford. A star with none is a polynomial.
    """

    def __init__(self, nodes: Quadrature) -> None:
        self.nodes, self.space, self.rng, self.modes = nodes, nodes.space, nodes.rng, nodes.modes
        self.coarse = nodes.grid(nodes.fine[0].sample, 0, _COARSE_SHAPE)

    def prepare(self, effort: int, last: Check | None) -> Target:
        """Refine the nodes, build their stand-in and tune the whitening.

        Args:
            effort: Each step above zero tightens the tolerances. From 2, all stars have nodes.
            last: Of an earlier attempt. The nodes must be accurate at its points too.
        """
        tolerance = 1.5 * TOLERANCE * 0.7**effort
        if effort >= 2:
            self.coarse = self.coarse.with_columns(np.maximum(self.coarse.columns, 1))
        if self._refine_fine(self.modes, last, tolerance) > 1 or effort:
            self.modes = follow_mode(self.space, self.nodes.fine, self.modes)
            self._refine_fine(self.modes, last, tolerance)

        gaussians = self.modes
        for rounds_left in reversed(range(4)):
            # Curing a bias that the polynomials share takes nodes for most stars, and it rarely
            # matters, so wait until the check on real draws says that it does.
            probes = self._probes(gaussians, last, BATCH)
            build = self._stand_in(
                probes, gaussians, tolerance, 2.5 * tolerance if effort else np.inf
            )
            gaussians, efficiency = match_moments(build(gaussians), gaussians, self.rng)
            if efficiency > 0.35 or not rounds_left:
                break
            # The posterior is not where the probes were, and polynomials must not extrapolate.
            self._refine_fine(gaussians, last, tolerance)
        return build(gaussians)

    def _refine_fine(self, gaussians: Gaussians, last: Check | None, tolerance: float) -> float:
        """Returns how far the refined nodes are from those on which the mode was first found."""
        return scatter(self.nodes.refine(self._probes(gaussians, last, 64), tolerance)[0])

    def _probes(self, gaussians: Gaussians, last: Check | None, n: int) -> Probes:
        """Points that cover the posterior with room to spare; in groups, if they are few."""
        size, y = (
            self.space.size,
            1.6 * normal_points(n, self.space.size + self.space.inputs, self.rng),
        )
        y[:, size:] = np.tanh(y[:, size:] / INPUT_REACH)
        y = pull_in(y if n == BATCH else grouped(y, size), size)[0]
        probes = Probes.at(Whitening.through(gaussians), y, np.exp(-squared_radius(y, size) / 10))
        if last:
            again = min(n // 2, len(last.points))
            probes.points[-again:] = last.points[:again]
            probes.weight[-again:] = np.quantile(probes.weight, 0.75)
        return probes

    def _stand_in(
        self, probes: Probes, gaussians: Gaussians, tolerance: float, bias_tolerance: float
    ) -> Callable[[Gaussians], Target]:
        """What makes the target that fits the probes, in the coordinates of any whitening."""
        fine = self.nodes.fine[0].detail(self.space, probes.points)
        coarse = self._refine_coarse(probes, gaussians, fine, tolerance, bias_tolerance)
        blocks, none = self.coarse.each_block(lambda packed: packed.block), np.zeros(0, int)
        nodes = jax.device_put(Stack.of(blocks, self.coarse.pack(none, none).block, 64))

        def build(gaussians: Gaussians) -> Target:
            whitening = Whitening.through(gaussians)
            monomials, fit, smooth = self._polynomials(whitening, probes, fine)
            gap = (fine.log_likelihood - smooth - coarse).sum(1)
            correction = fit_correction(monomials, probes.weight, gap)
            polynomials = Stack.of(*fit.blocks(self.coarse.sample.dtype), 64)
            return Target(self.space, whitening, Smooth(polynomials, nodes, correction))

        return build

    def _refine_coarse(
        self,
        probes: Probes,
        gaussians: Gaussians,
        fine: Detail,
        tolerance: float,
        bias_tolerance: float,
    ) -> np.ndarray:
        """Returns the coarse nodes' (point, star) log-likelihoods."""
        monomials, _, smooth = self._polynomials(Whitening.through(gaussians), probes, fine)
        coarse = self.coarse.detail(self.space, probes.points).log_likelihood
        project = unexplained(monomials, probes.weight)
        # With no contaminant to fall back on, a star's likelihood has a cliff: no polynomial fits.
        eligible = fine.contaminants.any(0) & (self.coarse.columns == 0)
        by_polynomial = project @ (fine.log_likelihood - smooth)
        polynomial = eligible.copy()

        def residual(size: np.ndarray) -> np.ndarray:
            columns = np.where(eligible & (size == 1), 0, size)
            self.coarse = self.nodes.update(self.coarse, columns, probes.points, coarse)
            by_nodes = project @ (fine.log_likelihood - coarse)
            better = (columns > 0) & (by_nodes.var(0) < by_polynomial.var(0) / 2)
            polynomial[:] = eligible & ~better
            return np.where(polynomial, by_polynomial, by_nodes)

        start = np.maximum(self.coarse.columns, 1)
        refine(residual, start, _COARSE_SHAPE[1], tolerance, bias_tolerance)
        self.coarse = self.coarse.with_columns(self.coarse.columns * ~polynomial)
        return coarse * ~polynomial

    def _polynomials(
        self, whitening: Whitening, probes: Probes, fine: Detail
    ) -> tuple[np.ndarray, Polynomials, np.ndarray]:
        """The basis at the probes, the stars' polynomials, and their log-likelihoods."""
        cubic, monomials = basis(self.space, whitening.coordinates(probes.points))
        shares = self.space.model.shares(0, self.space.values(probes.points))
        share, stars = np.reshape(shares, (len(shares), -1, 1)), self.coarse.columns == 0
        likelihoods = fine.tracer[:, stars], fine.contaminants[:, stars]
        fit, smooth = fit_polynomials(cubic, probes.weight, share, *likelihoods), 0 * fine.tracer
        smooth[:, stars] = fit.log_likelihood(cubic, share)
        return monomials, fit, smooth
