"""Synthetic spectra on a rectangular grid of labels, and spectra interpolated between them."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.stats import qmc

from galmass.errors import SpectrumError
from galmass.spectra.slam.sets import TrainingSet, observed

type Array = np.ndarray
_OVERSHOOT = 0.03  # of each range: such draws are put on the walls, where regressions are weakest
_DOUBTS = 1000
_BLOCK_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Grid:
    """Spectra at every combination of some labels' values.

    Attributes:
        axes: The rising values of each label.
        nodes: In C order of the axes. A missing model has no usable pixel.
    """

    axes: list[Array]
    nodes: TrainingSet

    @classmethod
    def of(cls, stars: TrainingSet) -> Grid | None:
        """The grid that the stars make, in any order and with some holes; None if they do not."""
        axes, places = zip(
            *(np.unique(x, return_inverse=True) for x in stars.labels.T), strict=True
        )
        shape = [len(axis) for axis in axes]
        if not len(stars) <= np.prod(shape, dtype=float) <= 2 * len(stars) or min(shape) < 2:
            return None
        rows = np.full(shape, -1)
        rows[places] = np.arange(len(stars))
        if np.count_nonzero(rows >= 0) < len(stars):
            return None
        nodes = stars.rows(rows.ravel())
        nodes.seen.ivar[rows.ravel() < 0] = 0
        return cls(list(axes), nodes)

    def draw(self, count: int, seed: int) -> TrainingSet:
        """Spectra at random labels, spread evenly, with a measure of the interpolation's error.

        That is the difference between cubic and linear interpolation, which errs on the safe side.
        """
        lower, upper = np.array([axis[[0, -1]] for axis in self.axes]).T
        units = qmc.Sobol(len(lower), rng=seed).random_base2(int(np.log2(count)) + 4)
        labels = lower + (upper - lower) * ((1 + 2 * _OVERSHOOT) * units - _OVERSHOOT).clip(0, 1)
        if (missing := ~self.nodes.usable).any():
            labels = labels[self._interpolated(labels, missing[:, None], 1)[:, 0] == 0]
            if len(labels) < count:
                raise SpectrumError("Too many of the grid's models are missing to interpolate it.")
        few = labels[:_DOUBTS]
        doubts = self._interpolated(few, self._logs, 1) - self._interpolated(few, self._logs)
        return replace(self.at(labels[:count]), doubts=doubts)

    def at(self, labels: Array) -> TrainingSet:
        """By cubic splines through the logarithm of the flux; linearly if the grid has holes."""
        covered = (self.nodes.seen.ivar > 0)[self.nodes.usable].all(axis=0)
        seen = observed(np.exp(self._interpolated(labels, self._logs)) * covered)
        colors = self._interpolated(labels, np.nan_to_num(self.nodes.colors))
        return replace(self.nodes, seen=seen, labels=labels, colors=colors)

    @cached_property
    def _logs(self) -> Array:
        flux, ivar = self.nodes.seen
        return np.log(np.where((ivar > 0) & (flux > 0), flux, 1))

    def _interpolated(self, labels: Array, values: Array, degree: int = 3) -> Array:
        degree = degree if self.nodes.usable.all() else 1
        splines = [
            make_interp_spline(x, np.eye(len(x)), min(degree, len(x) - 1)) for x in self.axes
        ]
        found, values = [], values.astype(float)
        for block in np.array_split(labels, len(labels) * len(values) // _BLOCK_CELLS + 1):
            shares = (spline(x) for spline, x in zip(splines, block.T, strict=True))
            weights = reduce(lambda a, b: (a[..., None] * b[:, None]).reshape(len(a), -1), shares)
            found.append(weights @ values)
        return np.vstack(found)
