"""One population's stars, with what the likelihood needs of them besides their nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from galmass.inference.contaminants import DISTANCE_RULE
from galmass.inference.models import Tracers
from galmass.inference.observations import Observations
from galmass.tracers.selection import Sightlines

FLATTENING = 3.5
"""The density is interpolated after multiplying it by this power of radius."""

PIECE = 32_768
"""The most stars whose nodes are held at once."""

_RADII, _CHUNK = 48, 512

# Single precision is several times as fast. Its rounding is shared by all stars, so it grows with
# their number: up to here it stays near 0.01 in the log-likelihood.
_MOST_STARS_IN_FLOAT32 = 8192


def density_radii(populations: list[Observations]) -> np.ndarray:
    """Radii, even in ln r, that span where these stars may truly be."""
    z = DISTANCE_RULE[0][[0, 2, -1]]
    r = np.concatenate([s.radius(s.true_distance(z, True)[0]) for s in populations], axis=1)
    return np.geomspace(max(r.min() / 1.1, 0.1), r.max() * 1.1, _RADII)


@dataclass(frozen=True)
class Sample:
    """Some or all of the stars of one population.

    Attributes:
        population: Its place in the model.
        rows: Each star's place among all those of the fit.
        total: The number of those.
        radii: From `density_radii`.
        sightlines: The selection along each star's line of sight, if it is known.
        weight: How much each star's log-likelihood counts.
        counted: The sum of the weights of all the stars of the fit; by default, `total`.
    """

    tracers: Tracers
    population: int
    stars: Observations
    rows: np.ndarray
    total: int
    radii: np.ndarray
    sightlines: Sightlines | None = None
    weight: float = 1.0
    counted: float | None = None

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def dtype(self) -> type:
        """The precision that samplers and searches need in the work for each star."""
        return np.float32 if (self.counted or self.total) <= _MOST_STARS_IN_FLOAT32 else np.float64

    def take(self, index: np.ndarray) -> Self:
        """The stars at `index`."""
        sightlines = self.sightlines and self.sightlines.take(index)
        return replace(
            self, stars=self.stars.take(index), rows=self.rows[index], sightlines=sightlines
        )

    def unweighted(self, index: np.ndarray) -> Self:
        """The stars at `index`, each counting once."""
        return replace(self.take(index), weight=1.0)

    def farther(self, factor: float) -> Self:
        """The same, with every measured distance multiplied."""
        lines = self.sightlines and self.sightlines.farther(factor)
        stars = self.stars._replace(distance=self.stars.distance * factor)
        return replace(self, stars=stars, sightlines=lines)

    @cached_property
    def contaminants(self) -> np.ndarray:
        """(kind, star): ln of the likelihood as each kind of contaminant."""
        each = [
            c.log_likelihood(self.stars, self.tracers.lognormal) for c in self.tracers.contaminants
        ]
        return np.reshape(each, (len(each), self.size))

    @cached_property
    def log_r(self) -> np.ndarray:
        return np.log(self.stars.radius(self.stars.distance))

    @cached_property
    def density(self) -> np.ndarray:
        """(radius, star): weights that average the density over each star's distance error.

        They act on the flattened density at `radii`, and give it flattened at the star's radius.
        """
        return self._weights(None)

    @cached_property
    def survey(self) -> np.ndarray | None:
        """Likewise, the sum of that over all that the selection allows along the line of sight."""
        return self.sightlines and self._weights(self.sightlines)

    def _weights(self, lines: Sightlines | None) -> np.ndarray:
        out, (z, log_weight) = np.zeros((len(self.radii), self.size), np.float32), DISTANCE_RULE
        for start in range(0, self.size, _CHUNK):
            part = slice(start, start + _CHUNK)
            stars, count = self.stars.take(part), 1.0
            if lines:
                distance = lines.take(part).distance[:, None]
                count = lines.completeness[:, None, part] * (distance / stars.distance) ** 3
                stars = stars._replace(distance=distance)
            distance, log_volume = stars.true_distance(z, self.tracers.lognormal)
            log_r = np.log(stars.radius(distance).clip(self.radii[0]))
            weight = np.exp(log_weight + log_volume - FLATTENING * (log_r - self.log_r[part]))
            out[:, part] = _spread(log_r, count * weight, self.radii)
        return out


def weighted(samples: Sequence[Sample], weights: Sequence[float]) -> list[Sample]:
    """All the samples of a fit, with a weight for each."""
    pairs = list(zip(samples, weights, strict=True))
    counted = sum(sample.size * weight for sample, weight in pairs)
    return [replace(sample, weight=weight, counted=counted) for sample, weight in pairs]


def _spread(log_r: np.ndarray, weight: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Share weights (..., star) among `radii`, as cubic interpolation does."""
    n, stars = len(radii), log_r.shape[-1]
    place = ((log_r - np.log(radii[0])) / np.log(radii[1] / radii[0])).clip(0, n - 1)
    first = (place.astype(int) - 1).clip(0, n - 4)
    t, index = place - first, (first * stars + np.arange(stars)).ravel()
    low, high = weight * t * (t - 1), weight * (t - 2) * (t - 3)
    shares = -high * (t - 1) / 6, high * t / 2, -low * (t - 3) / 2, low * (t - 2) / 6
    out = sum(np.bincount(index + i * stars, s.ravel(), n * stars) for i, s in enumerate(shares))
    return np.reshape(out, (n, stars))
