"""Each star's labels, with their errors and what speaks against them."""

from typing import NamedTuple

import numpy as np

from galmass.spectra.slam.colors import Colors, Mixture
from galmass.spectra.slam.devices import blocks
from galmass.spectra.slam.likelihood import Guess, Linearised
from galmass.spectra.slam.model import LabelModel
from galmass.spectra.slam.preparing import Quirks
from galmass.spectra.slam.resampling import Observed
from galmass.spectra.slam.search import BOX_PRECISION

type Array = np.ndarray


class Solution(NamedTuple):
    """For each star, in the labels' own units.

    Attributes:
        labels: Those of least chi-square.
        covariance: Of that solution, from noise, the model's errors and its floor.
        noise: The part of it that is due to the errors of the pixels and the colours.
        other: The labels of a second solution.
        other_covariance: Its covariance.
        other_share: Its probability; zero if there is none.
        chi2: Reduced, in bins of a few pixels.
        misfit: The scatter of the pixels that noise and the model's errors leave unexplained.
        beyond: How far the fit would go past the walls of the training set if it could.
        beyond_error: The error of that.
        trust: The probability that the colours, if any, are the star's.
    """

    labels: Array
    covariance: Array
    noise: Array
    other: Array
    other_covariance: Array
    other_share: Array
    chi2: Array
    misfit: Array
    beyond: Array
    beyond_error: Array
    trust: Array

    @classmethod
    def joined(cls, parts: list[Solution]) -> Solution:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def widened(self, covariance: Array) -> Array:
        """A covariance, with the chance that the other solution is the right one."""
        gap = self.other - self.labels
        return covariance + self.other_share[:, None, None] * gap[:, None] * gap[..., None]

    @property
    def total_covariance(self) -> Array:
        """With the other solution, and with how far past a wall the star may lie."""
        past = self.beyond[..., None] ** 2 * np.eye(self.labels.shape[1])
        return self.widened(self.covariance) + past


def solve(
    model: LabelModel,
    seen: Observed,
    colors: Colors | None = None,
    quirks: Quirks | None = None,
    gpu: bool = False,
) -> Solution:
    """``colors`` are the model's own, in its order."""
    count = len(seen.flux)
    if not count:  # a blank star gives the arrays their shapes
        blank = np.zeros((1, len(model.mean)), np.float32)
        return Solution(*(part[:0] for part in solve(model, Observed(blank, blank))))
    colors = colors or no_colors(model, count)
    is_normalised, blur = quirks or Quirks(np.zeros(count, bool), np.zeros(count))
    kinds = np.flatnonzero(~is_normalised), np.flatnonzero(is_normalised)
    parts = []
    for rows in (rows for kind in kinds if len(kind) for rows in blocks(kind, gpu)):
        own = model.supple if is_normalised[rows[0]] else model
        its_colors = Colors(colors.values[rows], colors.covariance[rows])
        parts.append(fitted(own, seen.rows(rows), its_colors, blur[rows], gpu)[0])
    order = np.concatenate(kinds).argsort()
    return Solution(*(part[order] for part in Solution.joined(parts)))


def no_colors(model: LabelModel, count: int) -> Colors:
    size = len(model.colors)
    return Colors(np.full((count, size), np.nan), np.zeros((count, size, size)))


def fitted(
    model: LabelModel, seen: Observed, colors: Colors, blur: Array | float = 0, gpu: bool = False
) -> tuple[Solution, Linearised, Guess]:
    """The solution of one block of stars, the last linearisation, and where that leads."""
    size, support, mixed = len(model.basis), model.regressions.support, Mixture(model, colors)
    pixels = Linearised(model, seen, blur, gpu=gpu)
    nearest = mixed.objective(pixels).of_library().argmin(axis=1)
    pixels = pixels.about(model.library[nearest, :size])
    objective = mixed.objective(pixels)
    rough = objective.descend(support[objective.of_library().argmin(axis=1)], 0.5)
    pixels = pixels.about(rough.outputs[:, :size])
    objective = mixed.objective(pixels)
    best, other = objective.solutions(rough)

    components, inverse = best.outputs[:, :size], best.covariance
    gains = inverse @ best.slopes
    noise = pixels.scatter(gains[..., :size]) + BOX_PRECISION * inverse @ inverse
    by_color = best.trust[:, None, None] * gains[..., size:] @ mixed.precision
    chi2, excess = pixels.misfit_at(components)
    free = best.labels + np.matvec(inverse, best.descent)
    free[:, model.main_axis] = (best.labels + objective.step_past_walls(best))[:, model.main_axis]
    odds, scale = np.exp((best.cost - other.cost) / 2), np.outer(model.span, model.span)
    (labels, covariance), (others, other_covariance) = mixed.true(best), mixed.true(other)
    solution = Solution(
        labels=model.lower + model.span * labels,
        covariance=scale * covariance,
        noise=scale * mixed.noise(best, noise, by_color),
        other=model.lower + model.span * others,
        other_covariance=scale * other_covariance,
        other_share=odds / (1 + odds),
        chi2=chi2,
        misfit=np.sqrt(excess),
        beyond=model.span * (free - free.clip(0, 1)) * (np.abs(best.labels - 0.5) > 0.5 - 1e-9),
        beyond_error=model.span * np.sqrt(inverse.diagonal(0, 1, 2)),
        trust=best.trust,
    )
    return solution, pixels, pixels.moved_to(components)
