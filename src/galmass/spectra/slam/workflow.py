"""From a file of spectra with labels to a tested model."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from galmass.errors import GalmassError, OptionError, SpectrumError
from galmass.option_syntax import format_option
from galmass.spectra.arrays import check_air
from galmass.spectra.constants import RESOLUTION
from galmass.spectra.slam import synthetic
from galmass.spectra.slam.ferre import is_ferre
from galmass.spectra.slam.grids import Grid
from galmass.spectra.slam.model import USUAL_LABELS, LabelModel
from galmass.spectra.slam.observed import read_stars
from galmass.spectra.slam.reference import calibrated
from galmass.spectra.slam.report import Training, against_noise, predictions
from galmass.spectra.slam.resampling import RANGE, pixel_grid
from galmass.spectra.slam.sets import TrainingSet, check_size
from galmass.spectra.slam.storage import load_model
from galmass.spectra.slam.synthetic import Request
from galmass.spectra.slam.training import TEST_SHARE, Recipe, fit_model

_NOISY_TESTS = 500
# Synthetic colours differ from those of real dwarfs by about 0.02 in BP-RP and 0.03 in J-H. The
# three of Gaia hold only two numbers between them, so each gets more than its share.
_SYNTHETIC_COLOR_ERROR = {"bp_g": 0.02, "g_rp": 0.02, "bp_rp": 0.03, "j_h": 0.04}


def train(
    source: Any,
    *,
    labels: Sequence[str] | None = None,
    size: int = 10_000,
    resolution: float = RESOLUTION,
    wavelength_range: Sequence[float] = RANGE,
    fix: Mapping[str, float] | None = None,
    reference: Any = None,
    air: bool | None = None,
    credit: str = "",
    seed: int = 0,
    progress: bool = True,
    **settings: Any,
) -> Training:
    """Train a label model, and cross-validate it.

    Args:
        source: A grid of synthetic spectra, in FITS or in FERRE's format; or a table of observed
            stars, whose column ``file`` names their spectra.
        labels: The axes or columns to learn. By default Teff, logg and FeH; and a FERRE grid's
            other axes, except [alpha/Fe] and microturbulence, which are held as in the paper.
        size: How many spectra to interpolate from a grid. A fifth as many again test the model.
        resolution: The survey's wavelength over FWHM. Sharper spectra are degraded to it.
        wavelength_range: In Angstroms, in vacuum. It shrinks to what the spectra cover.
        fix: Values at which to hold axes of a grid, as in ``{"[C/Fe]": 0}``.
        reference: A table of real stars like that of ``source``. The model learns from them how
            it errs on real stars, and its error floors.
        air: For spectra whose files do not say.
        credit: Whom the model's users should credit. It is stored with it.
        settings: Those of `Slam`: components, C, gamma, epsilon, cv and max_support.
    """
    known_settings = [field.name for field in fields(Recipe)]
    if unknown := set(settings).difference(known_settings):
        listing = ", ".join(known_settings)
        raise OptionError(f"train has no option {min(unknown)}. Its settings are {listing}.")
    recipe, names = Recipe(**settings), [labels] if isinstance(labels, str) else labels
    check_air(air)
    _check(size, seed, fix or {})
    request = Request(pixel_grid(wavelength_range, resolution), resolution, names, fix or {}, [])
    stars, is_synthetic = _read(source, request, air)
    stars = replace(stars.trimmed(), credit=str(credit))
    if is_synthetic and not (known := np.isfinite(stars.colors[stars.usable]).all(axis=0)).all():
        lacking = ", ".join(stars.with_colors(~known).color_names)
        request.notes.append(f"Left out, since some models lack them: {lacking}")
        stars = stars.with_colors(known)
    if is_synthetic and (grid := Grid.of(stars)):
        check_size(count := size + size // (TEST_SHARE - 1), len(stars.wavelength))
        if missing := np.count_nonzero(~grid.nodes.usable):
            request.notes.append(
                f"Missing models, for which the interpolation is linear: {missing:,}"
            )
        stars = grid.draw(count, seed)
    else:
        if left := np.count_nonzero(~stars.usable):
            request.notes.append(f"Left out, for lack of a label or of pixels with S/N 3: {left:,}")
        stars = stars.shuffled(seed)
    if is_synthetic and not stars.color_names:
        stars = _with_built_in_colors(stars, request.notes)
    real = None if reference is None else _reference_stars(reference, stars, request, air)

    model, tuning, folds = fit_model(stars, recipe, progress)
    if is_synthetic:
        floors = [_SYNTHETIC_COLOR_ERROR[name] for name in model.colors]
        model = replace(model, color_error=np.hypot(model.color_error, floors))
    checks = None
    if real is not None:
        model, real_folds = calibrated(model, real)
        checks = predictions(real_folds)
    elif is_synthetic:
        request.notes.append(
            "With no reference stars, the errors hold only for spectra like the grid's."
        )
    few = slice(_NOISY_TESTS // len(folds))
    tests = [(_like(model, own), left.rows(few)) for own, left, _ in folds]
    noise = against_noise(tests, seed, progress)
    return Training(model, tuning, len(stars), predictions(folds), noise, checks, request.notes)


def _read(source: Any, request: Request, air: bool | None) -> tuple[TrainingSet, bool]:
    """The stars, and whether they are synthetic."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        try:
            with warnings.catch_warnings(action="ignore"):  # astropy's, of a file that then fails
                if synthetic.is_fits_grid(path):
                    return synthetic.read_fits(path, request), True
            if is_ferre(path):
                return synthetic.read_ferre(path, request), True
        except OptionError:
            raise
        except Exception as error:  # each library has its own exceptions for a damaged file
            cause = (
                str(error) if isinstance(error, GalmassError) else getattr(error, "strerror", None)
            )
            cause = cause or f"it is damaged or cut short ({str(error)[:100]})"
            raise SpectrumError(f"Cannot read {source}: {cause.rstrip('.')}.") from None
    if request.fixed:
        raise OptionError(f"Only the axes of a grid can be held with {format_option('fix')}.")
    return read_stars(source, request, air), False


def _reference_stars(
    source: Any, stars: TrainingSet, request: Request, air: bool | None
) -> TrainingSet:
    """Those with a spectrum, some label, and none beyond the training set's."""
    real = read_stars(source, request._replace(wavelength=stars.wavelength, names=stars.names), air)
    beyond = (real.labels < stars.labels.min(axis=0)) | (real.labels > stars.labels.max(axis=0))
    kept = real.covered & ~beyond.any(axis=1) & np.isfinite(real.labels).any(axis=1)
    if left := np.count_nonzero(~kept):
        request.notes.append(
            f"Reference stars without a spectrum, or beyond the model's range: {left:,}"
        )
    return real.rows(kept)


def _with_built_in_colors(stars: TrainingSet, notes: list[str]) -> TrainingSet:
    """Colours hardly depend on the code that made a grid, or on [Fe/H] beyond our own range."""
    if not set(USUAL_LABELS) <= set(stars.names):
        return stars
    model = load_model()
    box = model.in_box(stars.labels[:, [stars.names.index(name) for name in model.names]])
    if np.abs(box[:, :2] - 0.5).max() > 0.501:
        return stars
    notes.append("The grid has no colours: they are the built-in model's, at the same labels.")
    colors = model.regressions(box.clip(0, 1))[:, len(model.basis) :]
    return replace(stars, color_names=model.colors, colors=colors)


def _like(final: LabelModel, own: LabelModel) -> LabelModel:
    """A fold's model, weighing pixels and colours as the final one does."""
    learnt = final.patterns[len(own.patterns) :]
    patterns = np.vstack([own.patterns, learnt])
    return replace(final, regressions=own.regressions, patterns=patterns)


def _check(size: Any, seed: Any, fix: Any) -> None:
    if not (isinstance(size, Integral) and int(size) >= 20):
        raise OptionError(f"size must be a whole number, 20 or more, not {size!r}.")
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise OptionError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    if not (isinstance(fix, Mapping) and all(isinstance(x, Real) for x in fix.values())):
        raise OptionError('fix must give a number for each axis, as in {"[C/Fe]": 0}.')
