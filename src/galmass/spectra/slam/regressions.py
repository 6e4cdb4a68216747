"""Support-vector regressions that share one RBF kernel, evaluated as matrix products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from galmass.spectra.slam.devices import run

type Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Regressions:
    """Each output is ``intercept + sum(dual * exp(-sum(((x - support) / widths) ** 2)))``.

    Attributes:
        support: (vector, label), in the box from 0 to 1 that the training labels span.
        widths: Of the kernel, along each label.
        dual: (vector, output).
        intercept: Of each output.
    """

    support: Array
    widths: Array
    dual: Array
    intercept: Array

    def __call__(self, points: Array) -> Array:
        """The outputs at (point, label)."""
        return run(_values, self, self._terms(points), gpu=False)[0] + self.intercept

    def with_slopes(self, points: Array, gpu: bool = False) -> tuple[Array, Array]:
        """The outputs, and their derivatives as (point, label, output)."""
        shape = len(points), len(self.widths) + 1, len(self.intercept)
        sums = run(_with_moments, self, self._terms(points), gpu=gpu)[0].reshape(shape)
        slopes = (sums[:, 1:] - points[..., None] * sums[:, :1]) * (2 / self.widths**2)[:, None]
        return sums[:, 0] + self.intercept, slopes

    def is_remote(self, points: Array) -> Array:
        """Whether each point has no support vector within the kernel's width."""
        return (self._terms(points) @ self._exponents).max(axis=1) < -1

    def _terms(self, points: Array) -> Array:
        x = points / self.widths
        return np.column_stack([x, np.ones(len(x)), np.vecdot(x, x)])

    @cached_property
    def _exponents(self) -> Array:
        s = self.support / self.widths
        return np.vstack([2 * s.T, -np.vecdot(s, s), -np.ones(len(s))])

    @cached_property
    def _moments(self) -> Array:
        return np.hstack([self.dual, *(self.dual * x[:, None] for x in self.support.T)])


def _values(xp: Any, found: Regressions, terms: Array) -> tuple[Array]:
    return (xp.exp(terms @ found._exponents) @ found.dual,)


def _with_moments(xp: Any, found: Regressions, terms: Array) -> tuple[Array]:
    return (xp.exp(terms @ found._exponents) @ found._moments,)
