"""How colours join a spectrum.

A real spectrum looks like the model's at labels that are off by the model's floor. The search
finds those apparent labels, for which the colours need agree only as well as the floor allows. The
colours then move the temperature towards the true one. All labels are in the model's box.
"""

from typing import NamedTuple

import numpy as np

from galmass.spectra.slam.likelihood import Linearised
from galmass.spectra.slam.model import LabelModel
from galmass.spectra.slam.search import Objective, Point

type Array = np.ndarray


class Colors(NamedTuple):
    """For each star, in the order of a model's.

    Attributes:
        values: Free of dust; NaN where missing.
        covariance: Of their measurement and dereddening.
    """

    values: Array
    covariance: Array


class Mixture:
    """The colours of some stars, ready to be mixed with their spectra.

    Attributes:
        precision: Of the colours about those of the apparent labels; zero where one is missing.
    """

    def __init__(self, model: LabelModel, colors: Colors) -> None:
        known, size = np.isfinite(colors.values), len(model.basis)
        both = known[:, None] & known[..., None]
        self._model, self._values = model, np.where(known, colors.values, 0)
        self._measured = np.where(both, colors.covariance, 0)
        self._own = self._measured + np.diag(model.color_error**2)
        self._slopes = np.zeros((len(known), len(model.names), known.shape[1]))
        self._moves = np.zeros_like(self._slopes)  # the floor's covariance with the colours
        if known.any():
            # Colours change five times as fast in a cool A star as in a hot one.
            library = model.library[:, size:]
            nearest = (known @ library.T**2 - 2 * self._values @ library.T).argmin(axis=1)
            places = model.regressions.support[nearest]
            self._slopes = model.regressions.with_slopes(places)[1][..., size:]
            self._moves = self._floor(places) @ self._slopes
        self.precision = np.linalg.inv(self._own + self._slopes.mT @ self._moves * both) * both

    def objective(self, pixels: Linearised) -> Objective:
        return Objective(self._model, pixels.quadratic, self._values, self.precision, pixels.gpu)

    def true(self, point: Point) -> tuple[Array, Array]:
        """The labels behind a search's apparent ones, and their covariance."""
        gain, kept = self._gains(point)
        gap = self._values - point.outputs[:, len(self._model.basis) :]
        covariance = (
            kept @ (point.covariance + self._floor(point.labels)) @ kept.mT
            + gain @ self._own @ gain.mT
        )
        return (point.labels + np.matvec(gain, gap)).clip(0, 1), covariance

    def noise(self, point: Point, by_pixels: Array, by_color: Array) -> Array:
        """The part of that covariance which is noise.

        Args:
            by_pixels: The covariance that the pixels' noise gives to the apparent labels.
            by_color: The derivatives of those by the colours.
        """
        gain, kept = self._gains(point)
        by_color = kept @ by_color + gain
        return kept @ by_pixels @ kept.mT + by_color @ self._measured @ by_color.mT

    def _gains(self, point: Point) -> tuple[Array, Array]:
        """The derivatives of the true labels by the colours, and by the apparent labels."""
        identity = np.eye(len(self._model.names))
        trust = np.outer(point.trust, identity[self._model.main_axis])
        gain = trust[..., None] * self._moves @ self.precision
        return gain, identity - gain @ self._slopes.mT

    def _floor(self, places: Array) -> Array:
        model = self._model
        floors = model.floor_at(model.lower + model.span * places) / model.span
        return floors[..., None] ** 2 * np.eye(len(model.names))
