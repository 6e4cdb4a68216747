"""The labels of least chi-square, by Levenberg and Marquardt's method, for many stars at once.

Labels are in the model's box, from 0 to 1.
"""

from typing import Any, NamedTuple

import numpy as np

from galmass.spectra.slam.devices import run
from galmass.spectra.slam.likelihood import Quadratic
from galmass.spectra.slam.model import LabelModel

type Array = np.ndarray
STRAY = 16.0
"""The chi-square beyond which a star's colours are taken to be another's, or wrongly dereddened."""
BOX_PRECISION = 12.0
"""That of a label which is known only to lie in the box."""
# As shares of the temperature's range: from the first solution to other starts; between solutions
# that are one; and past a wall.
_ASIDE, _FAR, _SAME, _REACH = 0.1, 0.45, 0.03, 0.4
_HOPELESS, _FREEDOM = 25.0, 2.0  # in chi-square; the second is the price of passing a wall
_INWARD = 100.0  # the precision of a pull to the middle of the box
_MOST_STEPS = 40


class Point(NamedTuple):
    """Where each search stands.

    Attributes:
        cost: Chi-square, less a constant of the star's.
        descent: Minus half its gradient.
        hessian: Half its Hessian, as Gauss and Newton have it.
        trust: The probability that the colours are the star's.
    """

    labels: Array
    outputs: Array
    slopes: Array
    cost: Array
    descent: Array
    hessian: Array
    trust: Array

    def rows(self, rows: Array) -> Point:
        return Point(*(part[rows] for part in self))

    @property
    def covariance(self) -> Array:
        return np.linalg.inv(self.hessian + BOX_PRECISION * np.eye(self.labels.shape[1]))


class Objective:
    """The chi-square of some stars' spectra and colours.

    Attributes:
        colors: Zero where one is missing, as is its ``precision``.
    """

    def __init__(
        self, model: LabelModel, spectra: Quadratic, colors: Array, precision: Array, gpu: bool
    ) -> None:
        self.model, self.spectra, self.size = model, spectra, len(model.basis)
        self.colors, self.precision, self.gpu = colors, precision, gpu

    def at(self, labels: Array, star: Array) -> Point:
        outputs, slopes = self.model.regressions.with_slopes(labels, self.gpu)
        centre, curvature, pull = (part[star] for part in self.spectra)
        step, by_flux = outputs[:, : self.size] - centre, slopes[..., : self.size]
        left = pull - np.matvec(curvature, step)
        gap, by_color = self.colors[star] - outputs[:, self.size :], slopes[..., self.size :]
        precision = self.precision[star]
        of_colors = np.vecdot(gap, np.matvec(precision, gap))
        capped = -2 * np.logaddexp(-of_colors / 2, -STRAY / 2)
        trust = np.exp((capped - of_colors) / 2)
        weighted = trust[:, None, None] * by_color @ precision
        descent = np.matvec(by_flux, left) + np.matvec(weighted, gap)
        hessian = by_flux @ curvature @ by_flux.mT + weighted @ by_color.mT
        cost = capped - np.vecdot(step, left + pull)
        return Point(labels, outputs, slopes, cost, descent, hessian, trust)

    def of_library(self) -> Array:
        """The cost of each star at each support vector, roughly."""
        centre, curvature, pull = self.spectra
        terms = [_terms(curvature, pull + np.matvec(curvature, centre), np.zeros(len(pull)))]
        if self.precision.any():
            pull = np.matvec(self.precision, self.colors)
            terms.append(_terms(self.precision, pull, np.vecdot(pull, self.colors)))
        return run(_library_costs, self.model, *terms, gpu=self.gpu)[0]

    def descend(self, start: Array, tolerance: float, rival: Point | None = None) -> Point:
        """From ``start``, which is (star, label) or several such blocks, one after another.

        A search is given up if it nears the star's ``rival`` or cannot come close to its cost.
        """
        star = np.arange(len(start)) % len(self.colors)
        best = self.at(start.copy(), star)
        damping, active = np.full(len(start), 1.0), np.arange(len(start))
        for _ in range(_MOST_STEPS):
            now = best.rows(active)
            step = _bounded_step(now, damping[active])
            gain = _gain(now, step)
            going = np.abs(gain) > tolerance
            if rival is not None:
                cost, labels = rival.cost[star[active]], rival.labels[star[active]]
                joins = np.abs(now.labels + step - labels).max(axis=1) < _SAME
                hope = 2 * np.maximum(gain, _gain(now, self.step_past_walls(now)))
                lost = (joins & (now.cost > cost)) | (now.cost - hope > cost + _HOPELESS)
                best.cost[active[lost]], going = np.inf, going & ~lost
            active, step, gain = active[going], step[going], np.abs(gain[going])
            if not len(active):
                break
            trial = self.at(best.labels[active] + step, star[active])
            ratio = (best.cost[active] - trial.cost) / gain
            for part, values in zip(best, trial, strict=True):
                part[active[ratio > 0]] = values[ratio > 0]
            shorter = 2 * damping[active] + np.minimum(gain, 100) / np.vecdot(step, step)
            damping[active] = np.where(ratio > 0.1, damping[active] / 5, shorter)
        return best

    def solutions(self, rough: Point) -> tuple[Point, Point]:
        """The best and the next, whose cost is infinite if there is no other.

        Further searches start on each side of the first one's end along the temperature, and far
        from it: a hot giant has the Balmer lines of a cool dwarf. That dwarf may be cooler than
        any training star, so a solution on that wall has the cost that it would reach beyond.
        """
        support, axis = self.model.regressions.support, self.model.main_axis
        # Where a label hardly matters, a wall can hold a search in a false minimum.
        inward = rough.hessian + _INWARD * np.eye(support.shape[1])
        start = (
            rough.labels + _INWARD * np.linalg.solve(inward, 0.5 - rough.labels[..., None])[..., 0]
        )
        main, costs = self.descend(start.clip(0, 1), 0.002), self.of_library()
        offset = support[:, axis].astype(np.float32) - main.labels[:, [axis]].astype(np.float32)
        regions = offset < -_ASIDE, offset > _ASIDE, np.abs(offset) > _FAR
        starts = np.concatenate([np.where(x, costs, np.inf).argmin(axis=1) for x in regions])
        others = self.descend(support[starts], 0.002, main)

        every = Point(*map(np.concatenate, zip(main, others, strict=True)))
        count, gain = len(start), _gain(every, self.step_past_walls(every))
        cost = (every.cost - np.maximum(gain - _FREEDOM, 0)).reshape(-1, count)
        stars = np.arange(count)

        def least(cost: Array) -> Point:
            return every.rows(cost.argmin(axis=0) * count + stars)._replace(cost=cost.min(axis=0))

        best = least(cost)
        apart = np.abs(every.labels[:, axis].reshape(-1, count) - best.labels[:, axis]) > 2 * _SAME
        return best, least(np.where(apart, cost, np.inf))

    def step_past_walls(self, point: Point) -> Array:
        """The step that a search would take if the temperature had no walls."""
        reach = _REACH * (np.arange(point.labels.shape[1]) == self.model.main_axis)
        return _bounded_step(point, np.full(len(point.cost), BOX_PRECISION), reach)


def _gain(point: Point, step: Array) -> Array:
    return np.vecdot(step, 2 * point.descent - np.matvec(point.hessian, step))


def _terms(curvature: Array, pull: Array, constant: Array) -> Array:
    """What multiplies a model's ``library_terms`` to give a quadratic."""
    first, second = np.tril_indices(pull.shape[1])
    of_pairs = curvature[:, first, second] * np.where(first == second, 1, 2)
    return np.hstack([of_pairs, -2 * pull, constant[:, None]], dtype=np.float32)


def _library_costs(
    xp: Any, model: LabelModel, of_flux: Array, of_colors: Array | None = None
) -> tuple[Array]:
    flux, colors = model.library_terms
    cost = of_flux @ flux
    return (cost if of_colors is None else cost + xp.minimum(of_colors @ colors, STRAY),)


def _bounded_step(point: Point, damping: Array, reach: Array | float = 0) -> Array:
    """A label that would leave the box stops at its wall, and the others make the best of it."""
    labels, identity = point.labels, np.eye(point.labels.shape[1])
    matrix = point.hessian + (damping + 1e-6)[:, None, None] * identity
    held = np.where(point.descent > 0, labels >= 1 + reach, labels <= -reach)
    step = np.zeros_like(labels)
    for _ in range(2):
        system = np.where(held[..., None], identity, matrix)
        free = np.linalg.solve(system, np.where(held, step, point.descent)[..., None])[..., 0]
        step = (labels + free).clip(-reach, 1 + reach) - labels
        held |= np.abs(step - free) > 1e-12
    return step
