"""What real stars with published labels teach a model that was trained on synthetic ones."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from galmass.errors import OptionError
from galmass.spectra.slam.fitting import fitted, no_colors, solve
from galmass.spectra.slam.floors import Fold, floor_of, with_floors
from galmass.spectra.slam.model import LabelModel
from galmass.spectra.slam.sets import TrainingSet
from galmass.spectra.slam.training import FEWEST_STARS

type Array = np.ndarray
_FOLDS = 10
_BLOCK = 128
_TYPICAL = 0.3  # quantile of the misfits. A fit raises the variance for a star that is worse.
_FIRST_ERROR = 0.005  # of the flux


def calibrated(model: LabelModel, stars: TrainingSet) -> tuple[LabelModel, list[Fold]]:
    """Add the stars' mean residual as a pattern, the scatter about it, and a floor for the labels.

    The pattern's amplitude is fitted to each star, so a synthetic spectrum keeps its labels.

    Returns:
        That model, and folds whose models have learnt nothing from their own stars.
    """
    if (known := np.isfinite(stars.labels).sum(axis=0).min()) < FEWEST_STARS:
        raise OptionError(
            f"Each label must be known for {FEWEST_STARS} reference stars within the model's "
            f"range, but one is known for only {known}."
        )
    model = replace(model, floor=0 * model.floor)
    blocks = range(0, len(stars), _BLOCK)
    residuals = np.hstack([_residuals(model, stars.rows(slice(i, i + _BLOCK))) for i in blocks])
    part, folds = np.arange(len(stars)) % _FOLDS, []
    for i in range(_FOLDS):
        own, left = _taught(model, residuals[:, part != i]), stars.rows(part == i)
        folds.append(Fold(own, left, solve(own, left.seen)))
    return replace(_taught(model, residuals), floor=floor_of(folds)), with_floors(folds)


def _residuals(model: LabelModel, stars: TrainingSet) -> Array:
    """At the published labels; their noise; and whether each pixel counts."""
    model = replace(model, patterns=model.patterns[:0], variance=model.variance + _FIRST_ERROR**2)
    solution, pixels, _ = fitted(model, stars.seen, no_colors(model, len(stars)))
    labels = np.where(np.isnan(stars.labels), solution.labels, stars.labels)
    components = model.regressions(model.in_box(labels))[:, : len(model.basis)]
    for _ in range(2):
        pixels = pixels.about(components)
    good = stars.seen.ivar > 0
    return np.array([pixels.residual_at(components), pixels.noise * good, good], float)


def _taught(model: LabelModel, found: Array) -> LabelModel:
    residuals, noise, good = found
    size = np.sqrt(np.square(residuals).sum(axis=1) / good.sum(axis=1))
    scale = np.minimum(np.quantile(size, _TYPICAL) / size, 1)[:, None]
    count = np.maximum(good.sum(axis=0), 1)
    mean = (scale * residuals).sum(axis=0) / count
    scatter = (good * (scale * residuals - mean) ** 2).sum(axis=0) / count
    # Estimated errors count a star's lines as noise, so no more than half is put down to them.
    scatter -= np.minimum((scale**2 * noise).sum(axis=0) / count, scatter / 2)
    variance = model.variance + uniform_filter1d(scatter, 3)
    return replace(model, patterns=np.vstack([model.patterns, mean]), variance=variance)
