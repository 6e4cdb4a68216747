"""The part of the labels' errors that only stars with known labels reveal."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from galmass.spectra.slam.fitting import Solution
from galmass.spectra.slam.model import LabelModel
from galmass.spectra.slam.sets import TrainingSet

type Array = np.ndarray
_KNOTS = 11
_FEWEST_NEIGHBOURS, _NEIGHBOURS_SHARE = 45, 0.3
_WILDEST = 3.0  # errors, beyond which a published label counts no further


class Fold(NamedTuple):
    """A model, stars that it was not trained on, and its labels for them before any floor."""

    model: LabelModel
    stars: TrainingSet
    solution: Solution


def floor_of(folds: list[Fold]) -> Array:
    """What must be added in quadrature for the errors to match the scatter, as (knot, label).

    Each knot weighs the stars by how near to it in temperature they were found to be.
    """
    model, found = folds[0].model, Solution.joined([fold.solution for fold in folds])
    squares = (found.labels - np.vstack([fold.stars.labels for fold in folds])) ** 2
    variances = found.total_covariance.diagonal(0, 1, 2)
    places = model.in_box(found.labels)[:, model.main_axis]
    neighbours = min(max(int(_NEIGHBOURS_SHARE * len(places)), _FEWEST_NEIGHBOURS), len(places) - 1)
    floors = []
    for knot in np.linspace(0, 1, _KNOTS):
        distances = np.abs(places - knot)
        reach = 1.1 * np.sort(distances)[neighbours] + 1e-6
        weights = np.maximum(1 - (distances / reach) ** 3, 0) ** 3 + 1e-9  # Cleveland's tricube
        floors.append([_floor(*x, weights) for x in zip(squares.T, variances.T, strict=True)])
    return np.array(floors)


def with_floors(folds: list[Fold]) -> list[Fold]:
    """Each fold's model gets the floor of the other folds, or its own if it is alone."""
    floors = (floor_of(folds[:i] + folds[i + 1 :] or folds) for i in range(len(folds)))
    models = (replace(fold.model, floor=x) for fold, x in zip(folds, floors, strict=True))
    return [fold._replace(model=model) for fold, model in zip(folds, models, strict=True)]


def _floor(squares: Array, variances: Array, weights: Array) -> float:
    """Huber's estimate of scale. Real labels have long tails, which a median would pass over."""
    known = np.isfinite(squares)

    def excess(floor: float) -> float:
        ratios = squares[known] / (variances[known] + floor**2)
        return float(np.average(ratios.clip(max=_WILDEST**2), weights=weights[known]) - 1)

    return brentq(excess, 0, np.sqrt(np.nanmax(squares))) if excess(0) > 0 else 0.0
