"""From spectra with known labels to a model, with its own errors measured on stars left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.impute import KNNImputer
from tqdm import tqdm

from galmass.errors import OptionError
from galmass.spectra.slam import svr
from galmass.spectra.slam.compression import compressed, errors_of, intervals_of, weights_of
from galmass.spectra.slam.fitting import solve
from galmass.spectra.slam.floors import Fold, floor_of, with_floors
from galmass.spectra.slam.model import LabelModel
from galmass.spectra.slam.regressions import Regressions
from galmass.spectra.slam.resampling import MAX_PIXELS
from galmass.spectra.slam.sets import MAX_LABELS, TrainingSet
from galmass.spectra.wording import counted

type Array = np.ndarray
TEST_SHARE = 6
"""One star in so many of a large set is kept for the test."""
FEWEST_STARS = 20
_FEWEST_PIXELS = 32


@dataclass(frozen=True)
class Recipe:
    """How to train; see `Slam`."""

    components: int = 32
    C: float | Sequence[float] = (0.3, 1, 3)
    gamma: float | Sequence[float] = (0.01, 0.04, 0.15, 0.5, 1, 2, 4, 8)
    epsilon: float | Sequence[float] = (0.0005, 0.005, 0.03)
    cv: int = 3
    max_support: int = 2500

    def __post_init__(self) -> None:
        for name, (least, most) in {
            "components": (1, 100),
            "cv": (2, 10),
            "max_support": (FEWEST_STARS, 50_000),
        }.items():
            if not (
                isinstance(value := getattr(self, name), Integral) and least <= int(value) <= most
            ):
                raise OptionError(f"{name} must be a whole number from {least} to {most:,}.")
        self.choices(1)

    def choices(self, labels: int) -> list[list[float]]:
        return [
            _rising(name, getattr(self, name)) for name in ["C", "epsilon"] + ["gamma"] * labels
        ]


class Trained(NamedTuple):
    model: LabelModel
    tuning: svr.Tuning
    folds: list[Fold]


def fit_model(stars: TrainingSet, recipe: Recipe, progress: bool = False) -> Trained:
    """The stars must be usable, and in no particular order."""
    _check(stars)
    stars = stars.with_colors(2 * np.isfinite(stars.colors).sum(axis=0) > len(stars))
    lower, upper = stars.labels.min(axis=0), stars.labels.max(axis=0)
    points, intervals = (stars.labels - lower) / (upper - lower), intervals_of(stars)
    weights = weights_of(stars)
    logs, mean, basis = compressed(stars, weights, intervals, recipe.components)
    components = logs @ basis.T
    # One scale for all, so that a minor component is fitted as closely as it matters, and no more.
    unit = components[:, 0].std()
    targets = np.hstack([components, _filled(stars.colors, points)]) / unit
    examples = svr.Examples(points, targets, weights)

    with tqdm(desc="Training", unit=" fits", leave=False, disable=not progress) as bar:
        choices = recipe.choices(len(lower))
        tuning = svr.search(examples, choices, recipe.cv, recipe.max_support, bar)

        def trained(rows: Array, fit: svr.Fit) -> Regressions:
            found = svr.trained(examples.rows(rows), tuning, recipe.max_support, bar, fit)
            return replace(found, dual=unit * found.dual, intercept=unit * found.intercept)

        every = np.arange(len(stars))
        is_large = len(every) - len(every) // TEST_SHARE >= recipe.max_support
        tests = (
            [every[-(len(every) // TEST_SHARE) :]] if is_large else np.array_split(every, recipe.cv)
        )
        fit = svr.solved if is_large else svr.rehearsed
        partial = [trained(np.setdiff1d(every, test), fit) for test in tests]
        whole = partial[0] if is_large else trained(every, svr.solved)

    tested = np.concatenate(tests)
    outputs = np.vstack([found(points[test]) for found, test in zip(partial, tests, strict=True)])
    residuals = logs[tested] - outputs[:, : len(basis)] @ basis
    color_error = np.sqrt(
        np.nanmean((stars.colors[tested] - outputs[:, len(basis) :]) ** 2, axis=0)
    )

    def model(regressions: Regressions, rows: Array) -> LabelModel:
        patterns, variance = errors_of(
            residuals[rows], stars.rows(tested[rows]), weights[tested[rows]], intervals
        )
        pixels = stars.wavelength, stars.resolution, intervals, mean, basis
        errors = np.maximum(color_error, 1e-3), patterns, variance, np.zeros((1, len(lower)))
        return LabelModel(
            stars.names,
            lower,
            upper,
            *pixels,
            regressions,
            stars.color_names,
            *errors,
            stars.credit,
        )

    folds = []
    for regressions, test in zip(partial, tests, strict=True):
        own = model(regressions, is_large | ~np.isin(tested, test))
        folds.append(Fold(own, stars.rows(test), solve(own, stars.seen.rows(test))))
    final = replace(model(whole, np.ones(len(tested), bool)), floor=floor_of(folds))
    return Trained(final, tuning, with_floors(folds))


def _filled(colors: Array, points: Array) -> Array:
    """A missing colour is that of the stars with the nearest labels."""
    return KNNImputer().fit_transform(np.hstack([points, colors]))[:, points.shape[1] :]


def _check(stars: TrainingSet) -> None:
    pixels = stars.seen.flux.shape[1]
    if len(stars) < FEWEST_STARS or pixels < _FEWEST_PIXELS:
        raise OptionError(
            f"Training needs {FEWEST_STARS} stars with labels and a spectrum of {_FEWEST_PIXELS} "
            f"pixels or more. It has {counted(len(stars), 'star')}, with {pixels:,} pixels."
        )
    if pixels > MAX_PIXELS:
        raise OptionError(f"A model has at most {MAX_PIXELS:,} pixels, not {pixels:,}.")
    if not 1 <= len(stars.names) <= MAX_LABELS or len(set(stars.names)) < len(stars.names):
        raise OptionError(f"There must be 1 to {MAX_LABELS} labels, each with its own name.")
    for name, spread in zip(stars.names, np.ptp(stars.labels, axis=0), strict=True):
        if spread == 0:
            raise OptionError(f"All the training stars have the same {name}. Leave it out.")


def _rising(name: str, values: Any) -> list[float]:
    try:
        found = np.unique(np.asarray(values, float))
    except TypeError, ValueError:
        found = np.array([])
    if not len(found) or not ((found > 0) & (found < np.inf)).all():
        raise OptionError(f"{name} must be one or more positive numbers, not {values!r}.")
    return found.tolist()
