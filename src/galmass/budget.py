"""The radii at which a fit is quoted, and the parts of its error there."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from galmass.inference.whitening import powers

if TYPE_CHECKING:
    from galmass.result import Fit

SYSTEMATIC = {15: (0.06, 0.15), 30: (0.07, 0.12), 50: (0.18, 0.17)}
"""By the tracers' inner limit: the rms error in ln M(<50) and ln M(<100 kpc) that the statistical
one leaves, in the halos of `benchmarks/simulated.py` that break all three assumptions."""

_SYSTEMATIC_OF_JEANS = SYSTEMATIC | {15: (0.05, 0.18)}


def round_radii(inner: float, outer: float) -> list[int]:
    return [r for r in (5, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300) if inner <= r <= outer]


def middle_radius(fit: Fit) -> int:
    return max(1, round(fit.stars["r"][fit.stars["used"]].median()))


def quoted_radii(fit: Fit) -> list[int]:
    """The tracers' median radius, and 50 and 100 kpc if they lie among the tracers."""
    inner, outer = np.clip(fit.data_range, *fit.reach)
    return sorted({middle_radius(fit), *(r for r in (50, 100) if inner <= r <= outer)})


def headline_radius(fit: Fit) -> int:
    return quoted_radii(fit)[-1]


def log_mass(fit: Fit, r: Any) -> np.ndarray:
    return np.log(fit.mass(r).value)


def inputs(fit: Fit) -> dict[str, list[str]]:
    """By their source, the parameters that follow their priors whatever the data say."""
    pairs = list(zip(fit.suffixes, fit.populations.values(), strict=True))
    sources = {
        "slope": [name + s for s, each in pairs for name, (_, sd) in each["assumed"].items() if sd],
        "distance scale": [
            f"distance_scale{s}" for s, each in pairs if each["distance_scale_error"]
        ],
    }
    return {source: names for source, names in sources.items() if names}


def by_source(fit: Fit, draws: np.ndarray) -> dict[str, float]:
    """The scatter that each source of `inputs` gives to these draws of a quantity."""
    return {
        source: float((draws - _held(fit, names, draws, {})).std())
        for source, names in inputs(fit).items()
    }


def at_inputs(fit: Fit, draws: np.ndarray, known: Mapping[str, float]) -> np.ndarray:
    """Draws of a quantity as they would be with the inputs `known`, or else at their means."""
    return _held(fit, [name for names in inputs(fit).values() for name in names], draws, known)


def statistical_error(fit: Fit, draws: np.ndarray) -> Any:
    """The scatter of a quantity with the inputs fixed, which more stars would shrink."""
    return at_inputs(fit, draws, {}).std(0)


def systematic_error(fit: Fit, r: float) -> float:
    """That of the nearest inner limit, interpolated between the two radii and level beyond them."""
    table, inner = _SYSTEMATIC_OF_JEANS if fit.is_jeans else SYSTEMATIC, max(fit.data_range[0], 1)
    nearest = min(table, key=lambda limit: abs(np.log(limit / inner)))
    return float(np.interp(np.log(r), np.log([50, 100]), table[nearest]))


def _held(fit: Fit, names: list[str], draws: np.ndarray, known: Mapping[str, float]) -> np.ndarray:
    """Take out what a polynomial in these parameters explains, and put back its known value."""
    if not names or not np.isfinite(draws).any():
        return draws
    x = np.transpose([fit.posterior[name].ravel() for name in names])
    at = [known.get(name, mean) for name, mean in zip(names, x.mean(0), strict=True)]
    z = (np.vstack([x, at]) - x.mean(0)) / x.std(0)
    distinct = np.unique(z[:8].round(6), axis=1, return_index=True)[1]  # populations share some
    terms = powers(z[:, distinct] / 2)
    return draws - (terms[:-1] - terms[-1]) @ (np.linalg.pinv(terms[:-1]) @ draws)
