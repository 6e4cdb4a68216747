"""Training the regressions with scikit-learn's solver, and choosing its settings.

That solver takes one output at a time, and slows down as its tube narrows. So the many fits that
only choose or test something are rehearsed, for all the outputs at once.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.svm import SVR
from tqdm import tqdm

from galmass.spectra.slam.regressions import Regressions

type Array = np.ndarray
_SEARCHED_STARS = 1200
_SEARCHED_OUTPUTS = [0, 2, 5, 11]
_WORTHWHILE = 0.96  # of the error, for a step of the search to be taken
_MOST_REHEARSED = 4000  # stars, whose kernel takes 130 MB
_STEPS, _STIFFNESS, _RELAXATION = 100, 0.1, 1.6  # of the rehearsal


class Tuning(NamedTuple):
    """scikit-learn's hyper-parameters, for standardised labels. Each label has its own gamma."""

    C: float
    epsilon: float
    gamma: tuple[float, ...]


class Examples(NamedTuple):
    """For each star: its labels in their box, the outputs to learn, and a weight of up to 1."""

    points: Array
    targets: Array
    weights: Array

    def rows(self, rows: Array | slice) -> Examples:
        return Examples(*(part[rows] for part in self))

    def errors(self, found: Regressions) -> Array:
        return (found(self.points) - self.targets) * self.weights[:, None]


Fit = Callable[[Examples, Array, Tuning], Regressions]


def solvers(stars: Examples, widths: Array, tuning: Tuning) -> list[SVR]:
    """A fitted regression for each output. They take ``points / widths``."""

    def fit(target: Array) -> SVR:
        solver = SVR(gamma=1, C=tuning.C, epsilon=tuning.epsilon, tol=max(tuning.epsilon, 1e-5))
        return solver.fit(stars.points / widths, target, sample_weight=stars.weights)

    with ThreadPoolExecutor() as pool:  # libsvm lets go of the interpreter's lock
        return list(pool.map(fit, stars.targets.T))


def joined(fitted: list[SVR], points: Array, widths: Array) -> Regressions:
    """The regressions of `solvers` as one."""
    dual = np.zeros((len(points), len(fitted)))
    for column, solver in zip(dual.T, fitted, strict=True):
        column[solver.support_] = solver.dual_coef_[0]
    return Regressions(points, widths, dual, np.array([x.intercept_[0] for x in fitted]))


def solved(stars: Examples, widths: Array, tuning: Tuning) -> Regressions:
    """By scikit-learn."""
    return joined(solvers(stars, widths, tuning), stars.points, widths)


def rehearsed(stars: Examples, widths: Array, tuning: Tuning) -> Regressions:
    """Nearly what `solved` gives, by the alternating direction method of multipliers.

    Each step is a kernel ridge regression, whose one matrix serves all the outputs, and then a
    projection on what the tube and the penalty allow.
    """
    if len(stars.points) > _MOST_REHEARSED:
        return solved(stars, widths, tuning)
    ridge, limit = _STIFFNESS / tuning.C, tuning.C * stars.weights[:, None]
    kernel = rbf_kernel(stars.points / widths, gamma=1)
    inverse = np.linalg.inv(kernel + ridge * np.eye(len(kernel)))
    level = inverse.sum(axis=0) / inverse.sum()  # gives the intercept, with which duals sum to 0
    inverse -= np.outer(inverse.sum(axis=0), level)
    allowed = excess = np.zeros_like(stars.targets)
    for _ in range(_STEPS):
        aims = stars.targets + ridge * (allowed - excess)
        dual = inverse @ aims
        wanted = allowed + _RELAXATION * (dual - allowed) + excess
        tube = wanted.clip(-tuning.epsilon / ridge, tuning.epsilon / ridge)
        allowed = (wanted - tube).clip(-limit, limit)
        excess = wanted - allowed
    return Regressions(stars.points, widths, dual, level @ aims)


def search(
    stars: Examples,
    choices: Sequence[Sequence[float]],
    folds: int,
    most: int,
    bar: tqdm,
) -> Tuning:
    """Walk along each hyper-parameter in turn for as long as the cross-validated error falls.

    Args:
        choices: The rising values of C, of epsilon, and of each label's gamma.
        most: The most stars that the regressions will be trained on.
    """
    spread, final = stars.points.std(axis=0), min(len(stars.points), most)
    outputs = [i for i in _SEARCHED_OUTPUTS if i < stars.targets.shape[1]]
    stars = stars._replace(targets=stars.targets[:, outputs]).rows(
        slice(min(final, _SEARCHED_STARS))
    )

    def tuning(place: tuple[int, ...]) -> Tuning:
        c, epsilon, *gamma = (values[i] for values, i in zip(choices, place, strict=True))
        return Tuning(c, epsilon, tuple(gamma))

    @cache
    def error(place: tuple[int, ...]) -> float:
        bar.update()
        total, trial = 0.0, tuning(place)
        for kept, left in KFold(folds).split(stars.points):
            found = rehearsed(stars.rows(kept), spread / np.sqrt(trial.gamma), trial)
            total += np.abs(stars.rows(left).errors(found)).sum()
        return total

    best, start = tuple(len(values) // 2 for values in choices), None
    while best != start:
        start = best
        for axis, values in enumerate(choices):
            for step in (1, -1):
                while 0 <= (i := best[axis] + step) < len(values):
                    trial = (*best[:axis], i, *best[axis + 1 :])
                    if error(trial) >= _WORTHWHILE * error(best):
                        break
                    best = trial
    # The final stars lie closer together than those of a fold, and bear a narrower kernel.
    closer = (final / (len(stars.points) * (1 - 1 / folds))) ** (2 / (1 + len(spread)))
    found, factor = tuning(best), closer if len(choices[-1]) > 1 else 1
    return found._replace(gamma=tuple(factor * gamma for gamma in found.gamma))


def trained(stars: Examples, tuning: Tuning, most: int, bar: tqdm, fit: Fit) -> Regressions:
    """On at most ``most`` of the stars, since the solver's time grows as their square or faster.

    It starts from the first two fifths of that number, and twice adds those that it fits worst.
    The last ``fit`` is `solved` or `rehearsed`.
    """
    widths, count = stars.points.std(axis=0) / np.sqrt(tuning.gamma), len(stars.points)
    sizes = [count] if count <= most else [most * tenths // 10 for tenths in (4, 7, 10)]
    rows = np.arange(sizes[0])
    for size in sizes[1:]:
        found = rehearsed(stars.rows(rows), widths, tuning)
        misfit = np.square(stars.errors(found)).sum(axis=1)
        misfit[rows] = 0
        # Drawn by their misfit, since the very worst are all neighbours.
        rank = misfit / np.random.default_rng(0).exponential(size=len(misfit))
        rows = np.append(rows, np.argsort(-rank)[: size - len(rows)])
        bar.update()
    return fit(stars.rows(rows), widths, tuning)
