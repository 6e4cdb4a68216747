"""The stand-in for large fits: a few stars, weighted so that their sum follows that of all.

Across the posterior, the stars' log-likelihoods are nearly combinations of a few dozen functions.
Stars chosen by regression therefore match the whole catalog, and as they obey the same physics,
they stay near it beyond the points that they were fitted to.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from tqdm import tqdm

from galmass.dynamics.arrays import Array
from galmass.inference import nuts
from galmass.inference.grid import Grid
from galmass.inference.importance import normal_points
from galmass.inference.likelihood import Block, block_sum, physics
from galmass.inference.modes import NonFiniteLikelihoodError
from galmass.inference.probes import Probes, grouped
from galmass.inference.quadrature import TOLERANCE, Check, Quadrature
from galmass.inference.space import Space, draw_inputs
from galmass.inference.stars import kinds
from galmass.inference.target import Target
from galmass.inference.whitening import Whitening, shed

SCOUTS = 1024
"""Stars of each population that are enough to find the posterior roughly."""

_SHAPE = 16, 128  # nodes of a star, and stars that are chosen
_POOL = 2048
_FAR = 1000.0  # while exploring, the posterior may be many sigmas from where it was thought to be


class Coreset(NamedTuple):
    """One block for each population, and the whitened radius out to which they are trusted.

    Far beyond it a few heavily weighted nodes can make a false peak, as when beta nears one.
    """

    blocks: tuple[Block, ...]
    reach: Array

    def within_reach(self, y: Array, size: int) -> tuple[Array, Array]:
        return shed(y, size, (y[..., :size] ** 2).sum(-1) - self.reach**2)

    def at(self, space: Space, y: Array, point: Array) -> Array:
        dtype = self.blocks[0].log_r.dtype
        return sum(block_sum(physics(space, i, point, dtype), b) for i, b in enumerate(self.blocks))


class Chooser:
    """Makes the targets of one fit.

    Attributes:
        y: The latest draws, in the coordinates of `whitening`.
        pools: For each population, the candidates. Those of a small one repeat, with other nodes.
    """

    def __init__(self, nodes: Quadrature, bar: tqdm) -> None:
        self.nodes, self.space, self.rng, self.bar = nodes, nodes.space, nodes.rng, bar
        size = self.space.size
        self.whitening = Whitening.through(nodes.modes)._replace(bend=np.zeros((size, size, size)))
        z = normal_points(256, size, self.rng)
        self.y = np.hstack([z, draw_inputs(len(z), self.space.inputs, self.rng)])
        self.pools: list[Grid] = []

    def _pool(self, population: int, size: int) -> Grid:
        """Stars at random, and those that are likeliest to be contaminants, which are too rare."""
        grid = next(grid for grid in self.nodes.witness if grid.sample.population == population)
        parts = kinds(grid, self.space, self.whitening.point(self.y[:4]))
        chances = (parts / np.maximum(parts.sum(0), 1e-300)).mean(1)[1:]
        rare = np.argsort(-chances)[:, : size // 16].ravel()
        stars = pd.unique(np.append(rare, self.rng.permutation(grid.sample.size)))
        return self.nodes.grid(grid.sample.unweighted(np.resize(stars, size)), 1, _SHAPE)

    def prepare(self, effort: int, last: Check | None) -> Target:
        """Find the posterior, refine the nodes there, and choose the stars that stand in for them.

        Args:
            effort: Each step above zero tightens the tolerance and adds probes and candidates.
            last: Of an earlier attempt, whose draws show where the posterior is.
        """
        if last:
            self._adopt(last.draws)
        n = 128 if self.space.size <= 6 else 256
        populations = range(len(self.space.model.populations))
        self.pools = [self._pool(i, _POOL << min(effort, 2)) for i in populations]
        for _ in range(0 if last else 5):
            if self._explore(self._fit(n, np.zeros((len(self.pools), self.space.size)), _FAR)):
                break
        probes = self._probes(max(n // 4, 4 * self.space.size))
        gaps = self.nodes.refine(probes, 1.5 * TOLERANCE * 0.7**effort)[1]
        # What the witness lacks is now slight, and a tilt makes up most of it.
        tilts = np.linalg.lstsq(probes.contrast(self.space.size) @ self._z(probes), gaps.T)[0].T
        return self._fit(n * (2 + effort), tilts, np.sqrt(self.space.size) + 6 + effort)

    def _explore(self, target: Target) -> bool:
        """Take the whitening from short chains. Returns whether the old one was near enough."""
        chains = nuts.start_chains(target, 4, self.rng, self.bar, steps=3)
        draws = chains.walk(
            max(150, 12 * self.space.size) // (2 if self.space.inputs else 1), "Exploring"
        )
        diverged = draws.diverging.mean(1)
        is_sound = diverged <= diverged.min() + 0.1  # a chain can stick far from a poor start
        y = np.concatenate(draws.y[is_sound])
        self._adopt(target.whitening.point(y))
        z = y[:, : self.space.size]
        spread = np.sqrt(np.linalg.eigvalsh(z.T @ z / len(z)))
        return bool(spread.min() > 0.3 and spread.max() < 2.5 and draws.heat[is_sound].mean() < 1.3)

    def _adopt(self, points: np.ndarray) -> None:
        self.whitening = Whitening.fitted_to(points, self.space.size)
        self.y = self.whitening.coordinates(points)

    def _probes(self, n: int) -> Probes:
        """Draws, moved outwards a little."""
        y = self.y[np.resize(self.rng.permutation(len(self.y)), n)]
        stretch = self.rng.uniform(1, 1.5, n)
        y[:, : self.space.size] *= stretch[:, None]
        return Probes.at(self.whitening, grouped(y, self.space.size), stretch**-3)

    def _z(self, probes: Probes) -> np.ndarray:
        return self.whitening.coordinates(probes.points)[:, : self.space.size]

    def _fit(self, n: int, tilts: np.ndarray, reach: float) -> Target:
        """Match the witness, plus a linear term for each population, at `n` probes."""
        probes, blocks = self._probes(n), []
        totals = self.nodes.totals(self.nodes.witness, probes.points) + tilts @ self._z(probes).T
        for pool, total in zip(self.pools, totals, strict=True):
            each = pool.detail(self.space, probes.points).log_likelihood
            valid = np.isfinite(total + each.sum(1))
            if valid.mean() < 0.5:
                raise NonFiniteLikelihoodError(
                    f"the log-likelihood is not finite at {np.mean(~valid):.0%} of the points near "
                    "the mode"
                )
            contrast = Probes(*(field[valid] for field in probes)).contrast(self.space.size)
            stars, weights = _choose(contrast @ each[valid], contrast @ total[valid])
            block = pool.pack(stars, 0 * stars).block
            blocks.append(block._replace(owner=None, first=weights.astype(pool.dtype)))
        return Target(self.space, self.whitening, Coreset(tuple(blocks), np.array(reach, float)))


def _choose(columns: np.ndarray, total: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A block's worth of columns, and their weights. Negative ones could make false peaks."""
    # A solution has no more weights than equations, so keep the combinations that vary most.
    axes = np.linalg.eigh(columns @ columns.T)[1][:, -_SHAPE[1] :].T
    weights = nnls(axes @ columns, axes @ total, maxiter=50 * _POOL)[0]
    chosen = np.argsort(-weights)[: _SHAPE[1]]
    return chosen, weights[chosen]
