"""Which fits to doubt, and which stars to give no labels."""

import numpy as np

from galmass.spectra.batch import remark
from galmass.spectra.slam.fitting import Solution
from galmass.spectra.slam.model import LabelModel

type Array = np.ndarray
LIKELY = 0.02
"""The least probability of a second solution that is reported."""
_WALL = 0.005  # of a label's range
_FAR, _SIGMAS = 0.06, 2.5  # of a label's range, and its errors, by which a star is beyond it
# The reduced chi-square, and the scatter of the pixels that is left unexplained.
_POOR, _UNFIT = (1.5, 0.02), (4.0, 0.05)


def objections(model: LabelModel, found: Solution) -> Array:
    """Why each star is not one that the model knows, or ""."""
    causes = np.where(_is_worse(found, _UNFIT), "the model does not fit it", "").astype(object)
    is_beyond = np.abs(found.beyond) > np.hypot(_FAR * model.span, _SIGMAS * found.beyond_error)
    for i, name in reversed(list(enumerate(model.names))):
        for sign, side, limit in ((-1, "below", model.lower), (1, "above", model.upper)):
            rows = is_beyond[:, i] & (sign * found.beyond[:, i] > 0)
            causes[rows] = f"its {name} would be well {side} the model's {limit[i]:g}"
    return causes


def flags(model: LabelModel, found: Solution) -> Array:
    """The words of ``label_flag``."""
    words, box = np.full(len(found.labels), "", object), model.in_box(found.labels)
    is_on_wall = (np.abs(box - 0.5) > 0.5 - _WALL).any(axis=1)
    remark(words, is_on_wall | model.regressions.is_remote(box), "edge")
    remark(words, _is_worse(found, _POOR), "poor fit")
    remark(words, found.other_share >= LIKELY, "two solutions")
    remark(words, found.trust <= 0.5, "colours disagree")
    return np.where(objections(model, found) == "", words, "no fit")


def _is_worse(found: Solution, limits: tuple[float, float]) -> Array:
    return (found.chi2 > limits[0]) & (found.misfit > limits[1])
