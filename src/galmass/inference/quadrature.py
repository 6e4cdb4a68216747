"""The nodes of one fit: refined until they cannot move the posterior, and checked on its draws."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from galmass.dynamics.dfs import moments
from galmass.inference.grid import Grid
from galmass.inference.importance import resample
from galmass.inference.likelihood import FLOOR
from galmass.inference.modes import first_mode, follow_mode
from galmass.inference.polynomials import REACH, squared_radius
from galmass.inference.probes import Probes, grouped
from galmass.inference.refinement import refine, scatter
from galmass.inference.runtime import gpu
from galmass.inference.sample import PIECE, Sample
from galmass.inference.space import Space
from galmass.inference.stars import kinds
from galmass.inference.target import Target

TOLERANCE = 0.1
"""The largest error that a fit of up to `PIECE` stars accepts, in posterior standard deviations."""

_FINE_SHAPE, _WIDE_SHAPE = (64, 256), (64, 8192)
_MOST_ON_CPU = 8192  # stars; a GPU would not repay its compilation
# The fine set has four times the witness's nodes. Even by plain Monte Carlo, its error would be
# the gap between them divided by the square root of five.
_FINER, _GAIN = 4, 5**0.5
_CHECKS = 96  # draws at which the error is measured


class Check(NamedTuple):
    """The quadrature's error, the points at which it was measured, and all the draws' points.

    Attributes:
        error, limit: In posterior standard deviations.
    """

    error: float
    limit: float
    points: np.ndarray
    draws: np.ndarray

    @property
    def has_passed(self) -> bool:
        return self.error <= self.limit


class Quadrature:
    """The nodes of one fit, for each piece of each population.

    Attributes:
        fine: The nodes whose posterior is wanted.
        witness: Fewer nodes, independent of `fine`. The gap between the two measures their error.
        modes: Laplace's approximation to the posterior of the stars that scouted for it.
        unexplained: The stars that have no likelihood at the mode.
    """

    def __init__(
        self, samples: Sequence[Sample], space: Space, scouts: int, rng: np.random.Generator
    ) -> None:
        """Find the mode with at most `scouts` stars of each population."""
        self.space, self.rng = space, rng
        few = [s.unweighted(np.sort(rng.permutation(s.size)[:scouts])) for s in samples]
        mode = first_mode(space, [Grid.create(s, 1, _FINE_SHAPE, rng) for s in few], rng)
        self._centre = np.hstack([mode.mean, mode.inputs])
        pieces = [piece for sample in samples for piece in _pieces(sample, scouts, rng)]
        is_whole = all(sample.size <= scouts for sample in samples)
        device = gpu() if samples[0].total > _MOST_ON_CPU else None
        shape = _WIDE_SHAPE if device else _FINE_SHAPE
        self.witness, self.fine = (
            [replace(self.grid(piece, columns, shape), gpu=device) for piece in pieces]
            for columns in (1, _FINER)
        )
        # Where these nodes need give no curvature, single precision will do at any size.
        if not is_whole:
            self.witness, self.fine = (
                [replace(grid, dtype=np.float32) for grid in grids]
                for grids in (self.witness, self.fine)
            )
        grids = self.witness if is_whole else [self.grid(s, 1, _FINE_SHAPE) for s in few]
        self.modes = follow_mode(space, grids, mode)
        self._centre = np.hstack([self.modes.mean[:1], mode.inputs])
        self.unexplained = np.concatenate([self._serve_barely_bound(i) for i in range(len(pieces))])

    def grid(self, sample: Sample, columns: int, shape: tuple[int, int]) -> Grid:
        """New nodes, a little wider than the tracers' largest dispersion in any direction."""
        df = self.space.model.df(sample.population, self.space.values(self._centre[0]))
        radii = self.space.radii[::4]
        _, radial, beta = moments(df, radii)
        sigma = np.interp(sample.log_r, np.log(radii), radial * np.sqrt(np.maximum(1, 1 - beta)))
        return Grid.create(sample, columns, shape, self.rng, 1.2 * sigma)

    def _serve_barely_bound(self, i: int) -> np.ndarray:
        """Give barely bound stars more nodes. Returns the rows that have no likelihood even so.

        Few nodes reach the integral of such a star, so the fine set and the witness can miss it
        alike. That matters where no contaminant term is there to outweigh it.
        """
        sample, values = self.fine[i].sample, self.space.values(self._centre)
        if sum(self.space.model.shares(sample.population, values)[1:]) > 0:
            return np.zeros(0, int)

        def likelihood() -> np.ndarray:
            return kinds(self.fine[i], self.space, self._centre)[0, 0]

        tracer = likelihood()
        rarity = np.ceil(np.log2(np.median(tracer) / (tracer + FLOOR))).clip(0, 20).astype(int)
        columns = np.clip(2**rarity, _FINER, _FINE_SHAPE[1])
        self.fine[i] = self.fine[i].with_columns(columns)
        self.witness[i] = self.witness[i].with_columns(columns // _FINER)
        return sample.rows[likelihood() < 1e3 * FLOOR]

    def totals(self, grids: Sequence[Grid], points: np.ndarray) -> np.ndarray:
        """(population, point): the log-likelihood on `fine` or on `witness`."""
        out = np.zeros((len(self.space.model.populations), len(points)))
        for grid in grids:
            out[grid.sample.population] += grid.total(self.space, points)
        return out

    def refine(self, probes: Probes, tolerance: float) -> np.ndarray:
        """Add nodes where `grouped` probes need them.

        Returns:
            (2, population, probe): the contrast of `fine` with the witness as it was, and as it is.
        """
        gaps = np.zeros((2, len(self.space.model.populations), len(probes.points)))
        for i, grid in enumerate(self.fine):
            share = tolerance / np.sqrt(len(self.fine))
            gaps[:, grid.sample.population] += self._refine(i, probes, share)
        return gaps

    def _refine(self, i: int, probes: Probes, tolerance: float) -> np.ndarray:
        fine, witness = (
            grids[i].detail(self.space, probes.points).log_likelihood
            for grids in (self.fine, self.witness)
        )
        before, contrast = witness.sum(1), probes.contrast(self.space.size)

        def residual(columns: np.ndarray) -> np.ndarray:
            self.fine[i] = self.update(self.fine[i], _FINER * columns, probes.points, fine)
            self.witness[i] = self.update(self.witness[i], columns, probes.points, witness)
            return contrast @ (fine - witness)

        refine(residual, self.witness[i].columns, _FINE_SHAPE[1] // _FINER, tolerance, tolerance)
        return (fine.sum(1) - np.array([before, witness.sum(1)])) @ contrast.T

    def update(self, grid: Grid, columns: np.ndarray, points: np.ndarray, out: np.ndarray) -> Grid:
        """The grid with new columns; the stars that they change are evaluated again into `out`."""
        changed = columns != grid.columns
        if not changed.any():
            return grid
        detail = grid.with_columns(columns * changed).detail(self.space, points)
        out[:, changed] = detail.log_likelihood[:, changed]
        return grid.with_columns(columns)

    def check(self, target: Target, draws: np.ndarray) -> Check:
        """Measure the error at some of the target's draws; it was fitted to none of them."""

        def totals(points: np.ndarray) -> list[np.ndarray]:
            return [self.totals(grids, points).sum(0) for grids in (self.fine, self.witness)]

        sample = self.fine[0].sample
        return measure_error(target, draws, totals, sample.counted or sample.total, self.rng)


def measure_error(
    target: Target,
    draws: np.ndarray,
    totals: Callable[[np.ndarray], list[np.ndarray]],
    stars: float,
    rng: np.random.Generator,
) -> Check:
    """`totals` gives the log-likelihood at points: the one that is wanted, and its witness."""
    size = target.space.size
    y, excess = target.likelihood.within_reach(draws, size)
    # Errors are largest in the tails, so look there more often and weigh those draws less.
    chance = 1 + np.minimum(squared_radius(y, size) / (y.shape[1] + 2), 4) ** 2
    chosen = resample(chance, _CHECKS, rng)
    y = target.likelihood.within_reach(grouped(y[chosen], size), size)[0]
    probes = Probes.at(target.whitening, y, chance[chosen] ** -0.5)
    fine, witness = totals(probes.points)
    contrast, z = probes.contrast(size), y[:, :size].clip(-REACH, REACH)
    # The stand-in's error has no pattern, so it moves the posterior far less than its scatter.
    # Reweighting the draws by it shows how far it moves their means and widths.
    gap = contrast @ (fine - target.evaluate(y)[1])
    moved = (gap * probes.weight) @ np.hstack([z, (z**2 - 1) / 2]) / _CHECKS
    errors = (
        scatter(contrast @ (fine - witness)) / _GAIN,
        max(np.abs(moved).max(), scatter(gap) / 4),
        REACH * np.mean(excess > 0),  # these come from an assumed tail
    )
    # A bias that stars share does not shrink as they are added. Holding it to a fraction of
    # an ever smaller sigma would make the time grow faster than their number.
    limit = TOLERANCE * np.sqrt(max(1, stars / PIECE))
    error = np.nan_to_num(np.linalg.norm(errors), nan=np.inf, posinf=np.inf)
    return Check(float(error), float(limit), probes.points, target.whitening.point(draws))


def _pieces(sample: Sample, whole: int, rng: np.random.Generator) -> list[Sample]:
    """The sample in random parts of at most `PIECE` stars, unless it has no more than `whole`."""
    if sample.size <= max(PIECE, whole):
        return [sample]
    parts = np.array_split(rng.permutation(sample.size), -(-sample.size // PIECE))
    return [sample.take(np.sort(part)) for part in parts]
