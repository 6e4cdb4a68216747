"""Spectra with known labels, on a model's pixels."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from galmass.errors import OptionError, SpectrumError
from galmass.option_syntax import format_option
from galmass.spectra.pixels import median_of
from galmass.spectra.slam.resampling import Observed
from galmass.tracers.names import EXTRAS, parse

type Array = np.ndarray
MAX_LABELS = 20
MAX_CELLS = 250_000_000
"""Stars times pixels: 140,000 spectra at LAMOST's resolution."""
_LEAST_SNR = 3
_PLACEHOLDERS = [sign * x for sign in (-1, 1) for x in (99.99, 999, 999.9, 9999, 9999.9, 99999)]
_EXACT = 1e8  # the squared S/N of a spectrum without noise
_USUAL = {
    "Teff": [*EXTRAS["teff"].keys.split(), "t", "temperature"],
    "logg": EXTRAS["logg"].keys.split(),
    "FeH": [*EXTRAS["feh"].keys.split(), "metals", "mh", "metallicity"],
}


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Spectra with known labels.

    Attributes:
        labels: (star, label).
        colors: (star, colour), free of dust; NaN where missing.
        doubts: Samples of how wrong the logarithm of the flux may be, apart from its noise.
    """

    wavelength: Array
    resolution: float
    seen: Observed
    names: tuple[str, ...]
    labels: Array
    color_names: tuple[str, ...]
    colors: Array
    doubts: Array | None = None
    credit: str = ""

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self, rows: Array | slice) -> TrainingSet:
        labels, colors = self.labels[rows], self.colors[rows]
        return replace(self, seen=self.seen.rows(rows), labels=labels, colors=colors)

    def with_colors(self, kept: Array) -> TrainingSet:
        names = tuple(compress(self.color_names, kept))
        return replace(self, color_names=names, colors=self.colors[:, kept])

    def trimmed(self) -> TrainingSet:
        """Without the pixels at each end that most stars lack."""
        counts = np.count_nonzero(self.seen.ivar, axis=0)
        (held,) = np.nonzero(2 * counts > counts.max())
        if not len(held):
            raise SpectrumError(
                f"No training spectrum has pixels from {self.wavelength[0]:.0f} to "
                f"{self.wavelength[-1]:.0f} A. Give their own limits as "
                f"{format_option('wavelength_range')}."
            )
        kept = slice(held[0], held[-1] + 1)
        seen = Observed(*(part[:, kept] for part in self.seen))
        return replace(self, wavelength=self.wavelength[kept], seen=seen)

    def shuffled(self, seed: int | None) -> TrainingSet:
        """The usable stars, in random order."""
        return self.rows(np.random.default_rng(seed).permutation(np.flatnonzero(self.usable)))

    @cached_property
    def good(self) -> Array:
        """The pixels that can be learnt from. The logarithm of a very noisy one is biased."""
        flux, ivar = self.seen
        good = (ivar > 0) & (flux > 0)
        level = median_of(flux * good, good)
        return good & (ivar * level * level > _LEAST_SNR**2)

    @property
    def covered(self) -> Array:
        """The stars that have half of the good pixels that any star has."""
        return 2 * self.good.sum(axis=1) > self.good.any(axis=0).sum()

    @property
    def usable(self) -> Array:
        return self.covered & np.isfinite(self.labels).all(axis=1)


def observed(flux: Array, ivar: Array | None = None) -> Observed:
    """Arrays that are on a model's pixels already. Without ``ivar`` they are taken as exact."""
    with np.errstate(all="ignore"):
        ivar = np.where(flux > 0, _EXACT / flux / flux, 0) if ivar is None else ivar
        good = np.isfinite(flux) & (ivar > 0) & (ivar < np.inf)
        flux = np.where(good, flux, 0)
        level = np.abs(flux).sum(axis=1, keepdims=True) / good.sum(axis=1, keepdims=True)
        good &= level > 0
        parts = flux / level, np.minimum(ivar * level * level, 1e12)
        return Observed(*(np.where(good, part, 0).astype(np.float32) for part in parts))


def without_placeholders(names: tuple[str, ...], labels: Array) -> Array:
    """NaN in place of -9999 and the like. But 9999 K is a fair temperature."""
    is_round = np.isclose(labels[..., None], _PLACEHOLDERS, rtol=1e-7).any(axis=2)
    return np.where(is_round & ((labels < 0) | (np.array(names) != "Teff")), np.nan, labels)


def usual_name(name: Any) -> str:
    """ "Teff", "logg" or "FeH" for any of their spellings; other names are kept."""
    key = parse(str(name))[0]
    return next((ours for ours, keys in _USUAL.items() if key in keys), str(name).strip())


def check_size(stars: int, pixels: int) -> None:
    if stars * pixels > MAX_CELLS:
        raise OptionError(
            f"{stars:,} spectra of {pixels:,} pixels are too many to train on: the limit is "
            f"{MAX_CELLS:,} pixels in all."
        )
