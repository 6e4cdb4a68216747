"""SLAM as a scikit-learn regressor."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from galmass.errors import OptionError, SpectrumError
from galmass.spectra.arrays import check_wavelengths, plain
from galmass.spectra.batch import INFO, Info, Spectra
from galmass.spectra.constants import RESOLUTION
from galmass.spectra.photometry import Photometry
from galmass.spectra.photometry_tables import aligned, read_photometry
from galmass.spectra.settings import NO_COLORS
from galmass.spectra.slam.fitting import solve
from galmass.spectra.slam.model import COLORS
from galmass.spectra.slam.observed import at_rest
from galmass.spectra.slam.preparing import Quirks
from galmass.spectra.slam.resampling import RANGE, Observed, check_resolution, pixel_grid
from galmass.spectra.slam.sets import (
    TrainingSet,
    check_size,
    observed,
    usual_name,
    without_placeholders,
)
from galmass.spectra.slam.training import Recipe, fit_model
from galmass.spectra.wording import counted

type Array = np.ndarray


class Slam(RegressorMixin, BaseEstimator):
    """Learn spectra from labels, and find the labels of other spectra by chi-square.

    ``X`` is `Spectra`, which are cleaned, shifted to rest, degraded and resampled; or an array of
    (star, pixel) that is at rest and on the model's pixels, with NaN where it is masked. Arrays
    must all have been normalised alike, or not at all.

    Args:
        wavelength: Of the model's pixels, in Angstroms, in vacuum. For `Spectra` the default is
            3900 to 5800 A. A model that is fitted to an array without it predicts only arrays.
        resolution: Wavelength over FWHM.
        components: How many principal components stand in for the pixels.
        C: The regressions' penalty, or several to choose among by cross-validation.
        gamma: Likewise their kernel's, for standardised labels. Each label's is chosen on its own.
        epsilon: Likewise their tube's, in standard deviations of the first component.
        cv: The number of folds.
        max_support: The most stars that the regressions rest on. More are slower, in training
            and in use, and a little more precise.
        random_state: The seed with which the stars are shuffled.

    Attributes:
        model_: The `LabelModel`.
        best_params_: The chosen C, epsilon and gamma.
    """

    def __init__(
        self,
        wavelength: Any = None,
        *,
        resolution: float = RESOLUTION,
        components: int = Recipe.components,
        C: float | Sequence[float] = Recipe.C,
        gamma: float | Sequence[float] = Recipe.gamma,
        epsilon: float | Sequence[float] = Recipe.epsilon,
        cv: int = Recipe.cv,
        max_support: int = Recipe.max_support,
        random_state: int | None = 0,
    ) -> None:
        self.wavelength, self.resolution, self.components = wavelength, resolution, components
        self.C, self.gamma, self.epsilon = C, gamma, epsilon
        self.cv, self.max_support, self.random_state = cv, max_support, random_state

    def fit(
        self, X: Any, y: Any, *, error: Any = None, ivar: Any = None, colors: Any = None
    ) -> Self:
        """Train on spectra ``X`` with labels ``y``, which are (star, label) or a table.

        Noisy stars weigh less. One that lacks a label, or a S/N of 3 in half of its pixels, is
        left out.

        Args:
            error: Of an array ``X``. Without it or ``ivar``, the flux is taken as exact.
            ivar: Its inverse variance, in place of ``error``.
            colors: As for `galmass.spectra.label`, with a row for each star.
        """
        recipe = Recipe(**{field.name: getattr(self, field.name) for field in fields(Recipe)})
        check_resolution(self.resolution)
        if self.wavelength is not None:
            wavelength = plain(self.wavelength, "AA", "wavelength").astype(float)
            check_wavelengths(wavelength)
        elif isinstance(X, Spectra):
            wavelength = pixel_grid(RANGE, self.resolution)
        else:
            wavelength = np.full(np.shape(X)[-1:], np.nan)
        check_size(len(X), len(wavelength))
        seen, _ = _observed(X, error, ivar, wavelength, self.resolution)
        names, labels = _labels(y, len(X))
        values = _photometry(colors, X).colors(COLORS).values
        stars = TrainingSet(wavelength, self.resolution, seen, names, labels, COLORS, values)
        stars = stars.trimmed() if isinstance(X, Spectra) else stars
        if lacking := np.count_nonzero(stars.seen.ivar.any(axis=1) & ~stars.usable):
            warnings.warn(
                f"Left out, for lack of a label or good pixels: {counted(int(lacking), 'star')}.",
                stacklevel=2,
            )
        self.model_, tuning, _ = fit_model(stars.shuffled(self.random_state), recipe)
        self.best_params_ = tuning._asdict()
        self.n_features_in_, self._is_flat = len(stars.wavelength), np.ndim(y) == 1
        return self

    def predict(
        self,
        X: Any,
        *,
        error: Any = None,
        ivar: Any = None,
        colors: Any = None,
        return_cov: bool = False,
    ) -> Any:
        """The labels that fit best, however badly; NaN for a star without a pixel.

        `galmass.spectra.label` takes this estimator as its ``model``, and also judges each fit.
        The arguments are those of `fit`; ``return_cov`` adds each star's covariance.
        """
        check_is_fitted(self)
        model = self.model_
        if colors is not None and not model.colors:
            raise OptionError(NO_COLORS)
        seen, quirks = _observed(X, error, ivar, model.wavelength, model.resolution)
        found = solve(model, seen, _photometry(colors, X).colors(model.colors), quirks)
        blank = np.where(seen.ivar.any(axis=1, keepdims=True), 0, np.nan)
        labels = (found.labels + blank)[:, 0 if self._is_flat else slice(None)]
        covariance = found.total_covariance + blank[..., None]
        return (labels, covariance) if return_cov else labels

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """The model alone, for `load_model` and `label`."""
        check_is_fitted(self)
        self.model_.save(path, overwrite)


def _observed(
    X: Any, error: Any, ivar: Any, wavelength: Array, resolution: float
) -> tuple[Observed, Quirks | None]:
    if (error is not None) + (ivar is not None) + isinstance(X, Spectra) > 1:
        raise OptionError("Give only one of error and ivar, and neither with Spectra.")
    if isinstance(X, Spectra):
        return at_rest(X, wavelength, resolution)
    flux = plain(X, None, "flux")
    if flux.ndim != 2 or flux.shape[1] != len(wavelength) or not len(flux):
        raise SpectrumError(
            f"The flux must be (star, pixel), with the model's {len(wavelength):,} pixels, not of "
            f"shape {flux.shape}. Spectra on other pixels go through Spectra.from_arrays."
        )
    if error is None and ivar is None:
        return observed(flux), None
    given = plain(ivar if error is None else error, None, "errors").astype(float)
    if given.shape not in [flux.shape, flux.shape[1:], (len(flux), 1), ()]:
        raise SpectrumError(f"The errors have shape {given.shape}, but the flux {flux.shape}.")
    with np.errstate(divide="ignore"):
        return observed(flux, given if error is None else np.sign(given) / given**2), None


def _labels(y: Any, count: int) -> tuple[tuple[str, ...], Array]:
    table = y.to_pandas() if hasattr(y, "to_pandas") else pd.DataFrame(y)
    names = tuple(f"label_{x}" if isinstance(x, int) else usual_name(x) for x in table)
    if len(table) != count:
        raise OptionError(f"There are labels for {len(table):,}, but {counted(count, 'spectrum')}.")
    try:
        return names, without_placeholders(names, table.to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise OptionError(f"The labels must be numbers: {error}") from None


def _photometry(colors: Any, X: Any) -> Photometry:
    found = read_photometry(colors) or Photometry.blank(len(X))
    return aligned(
        found, X.records if isinstance(X, Spectra) else np.array([Info()] * len(X), INFO)
    )
