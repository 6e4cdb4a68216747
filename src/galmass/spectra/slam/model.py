"""A trained label model: plain arrays, and what is derived from them once."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from galmass.errors import OptionError
from galmass.spectra.slam.regressions import Regressions

type Array = np.ndarray
USUAL_LABELS = ("Teff", "logg", "FeH")
_SUPPLER = 4
COLORS = ("bp_g", "g_rp", "bp_rp", "j_h")


@dataclass(frozen=True, eq=False, repr=False)
class LabelModel:
    """From labels to a spectrum and colours. Get one from `train`, `Slam` or `load_model`.

    The logarithm of a star's flux is ``mean + components @ basis`` plus a smooth continuum.

    Attributes:
        names: Of the labels.
        lower: The least value of each in the training set.
        upper: The greatest.
        wavelength: Of the pixels, in Angstroms, in vacuum and at rest; NaN if they were not given.
        resolution: Wavelength over FWHM.
        intervals: Of the cubic spline that is the continuum.
        mean: Of the normalised logarithm of the flux.
        basis: (component, pixel).
        regressions: From the labels, scaled to run from 0 to 1, to the components and colours.
        colors: The names of the colours that it predicts.
        color_error: Its own error in each, in magnitudes.
        patterns: (pattern, pixel): its errors that pixels share, each at one standard deviation.
        variance: The rest of its error, in each pixel.
        floor: The error of each label that neither noise nor those errors account for, as
            (knot, label), at even steps from the lowest temperature to the highest.
        credit: Where its training spectra came from.
    """

    names: tuple[str, ...]
    lower: Array
    upper: Array
    wavelength: Array
    resolution: float
    intervals: int
    mean: Array
    basis: Array
    regressions: Regressions
    colors: tuple[str, ...]
    color_error: Array
    patterns: Array
    variance: Array
    floor: Array
    credit: str = ""

    def predict(self, labels: Any) -> tuple[Array, Array]:
        """The normalised flux and the colours of (star, label), or of a table; NaN out of range."""
        try:
            if isinstance(labels, Mapping) or hasattr(labels, "columns"):
                labels = np.transpose([labels[name] for name in self.names])
            values = np.atleast_2d(np.asarray(labels, float))
            box = self.in_box(values.reshape(len(values), len(self.names)))
        except KeyError, TypeError, ValueError:
            raise OptionError(f"Each star needs the labels {', '.join(self.names)}.") from None
        outputs = self.regressions(np.where(np.abs(box - 0.5) < 0.5 + 1e-9, box, np.nan))
        components, colors = np.split(outputs, [len(self.basis)], axis=1)
        return np.exp(self.mean + components @ self.basis), colors

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """As a NumPy .npz file of plain arrays."""
        from galmass.spectra.slam.storage import save

        save(self, path, overwrite)

    def floor_at(self, labels: Array) -> Array:
        """The floors of stars with these labels."""
        places = self.in_box(labels)[:, self.main_axis]
        knots = np.linspace(0, 1, len(self.floor))
        return np.column_stack([np.interp(places, knots, floor) for floor in self.floor.T])

    def in_box(self, labels: Array) -> Array:
        return (labels - self.lower) / self.span

    @property
    def span(self) -> Array:
        return self.upper - self.lower

    @property
    def main_axis(self) -> int:
        """The label along which a second solution is sought: Teff, or else the first."""
        return self.names.index("Teff") if "Teff" in self.names else 0

    @cached_property
    def supple(self) -> LabelModel:
        """With a continuum that can undo a spline through the spectrum, such as laspec's."""
        return replace(self, intervals=min(_SUPPLER * self.intervals, len(self.mean) // 16))

    @cached_property
    def design(self) -> Array:
        """All that is linear in the logarithm of the flux: components, patterns and continuum."""
        splines = continuum_basis(len(self.mean), self.intervals)
        return np.vstack([self.basis, self.patterns, splines], dtype=np.float32)

    @cached_property
    def design_pairs(self) -> list[tuple[slice, Array]]:
        """The `pairs` of the design, in groups, each with the pixels beyond which it is zero."""
        design, dense = self.design, len(self.basis) + len(self.patterns)
        groups = [(slice(None), pairs(design[:dense]))]
        for i in range(dense, len(design)):
            first, last = np.flatnonzero(design[i])[[0, -1]]
            span = slice(first, last + 1)
            groups.append((span, design[: i + 1, span] * design[i, span]))
        return groups

    @cached_property
    def library(self) -> Array:
        """The outputs at the support vectors, among which a fit finds its starts."""
        return self.regressions(self.regressions.support)

    @cached_property
    def library_terms(self) -> tuple[Array, Array]:
        """Of a quadratic in its components, and of one in its colours: pairs, values and ones."""
        outputs = self.library.T.astype(np.float32)
        flux, colors = (
            np.vstack([pairs(x), x, np.ones_like(outputs[:1])])
            for x in np.split(outputs, [len(self.basis)])
        )
        return flux, colors

    def __repr__(self) -> str:
        ranges = zip(self.names, self.lower, self.upper, strict=True)
        labels = ", ".join(f"{name} {low:g} to {high:g}" for name, low, high in ranges)
        return f"<LabelModel: {labels}; {len(self.mean):,} pixels at R = {self.resolution:g}>"


def pairs(rows: Array) -> Array:
    """The product of each row with each earlier one and itself."""
    first, second = np.tril_indices(len(rows))
    return rows[first] * rows[second]


def continuum_basis(pixels: int, intervals: int) -> Array:
    """Cubic B-splines on even knots, as (spline, pixel). They sum to one."""
    x = np.abs(np.linspace(0, intervals, pixels) - np.arange(-1, intervals + 2)[:, None])
    return (np.maximum(2 - x, 0) ** 3 - 4 * np.maximum(1 - x, 0) ** 3) / 6
