"""Points at which one form of the likelihood is compared with another."""

from typing import NamedTuple, Self

import numpy as np

from galmass.inference.refinement import scatter, unexplained
from galmass.inference.whitening import Whitening

_GROUP = 4


class Probes(NamedTuple):
    """Points about the posterior, and how much each counts."""

    points: np.ndarray
    weight: np.ndarray

    @classmethod
    def at(cls, whitening: Whitening, y: np.ndarray, weight: np.ndarray) -> Self:
        return cls(whitening.point(y), weight / scatter(weight))

    def contrast(self, size: int) -> np.ndarray:
        """The matrix that weights values at `grouped` points, less any function of the inputs.

        Such a function cannot change the posterior, so it is no error.
        """
        group = np.unique(self.points[:, size:].sum(1), return_inverse=True)[1]
        return unexplained(np.eye(group.max() + 1)[group], self.weight)


def grouped(y: np.ndarray, size: int) -> np.ndarray:
    """Whitened coordinates, changed so that each few in a row share their inputs."""
    return np.hstack([y[:, :size], y[::_GROUP, size:].repeat(_GROUP, 0)[: len(y)]])
