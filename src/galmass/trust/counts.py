"""Whether the counts of stars bend, where a fit has one density slope."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from galmass.population import Group
from galmass.tracers.selection import Selection, sightlines
from galmass.trust.replicas import MOST_STARS

_SHARPNESS = 4.0
_TRIMMED = 0.025  # of the nearest stars and of the farthest, where a survey is least complete


class Bend(NamedTuple):
    """The counts' slopes on each side of a radius, and the rise between them in sigmas."""

    radius: float
    inner: float
    outer: float
    sigmas: float


def bend(group: Group, rng: np.random.Generator) -> Bend:
    """Fit a broken power law. A catalog with no selection is taken as complete but at its ends."""
    distance = group.stars["distance"].to_numpy()
    near, far = (0, np.inf) if group.sightlines else np.quantile(distance, [_TRIMMED, 1 - _TRIMMED])
    some = rng.permutation(np.flatnonzero((distance >= near) & (distance <= far)))[:MOST_STARS]
    between = Selection(lambda d: (d >= near) & (d <= far))
    lines = (
        group.sightlines.take(some)
        if group.sightlines
        else sightlines(group.sample, between, group.rows[some])
    )
    stars, radius = group.stars.iloc[some], float(np.median(group.radii))
    r = group.sample.frame.radius(stars["ra"].to_numpy(), stars["dec"].to_numpy(), lines.distance)

    def terms(r: np.ndarray) -> np.ndarray:
        x = np.log(r / radius)
        return -np.array([x, np.logaddexp(0, _SHARPNESS * x) / _SHARPNESS])

    cells, own, slopes = terms(r), terms(group.radii[some]).sum(1), np.array([3.5, 0.0])
    log_volume = np.log(lines.completeness * lines.distance**3 + 1e-300)
    for _ in range(12):
        chance = softmax(log_volume + np.tensordot(slopes, cells, 1), axis=0)
        mean = (chance * cells).sum(1, keepdims=True)
        covariance = np.linalg.pinv(np.einsum("ics,jcs->ij", chance * (cells - mean), cells))
        slopes += np.clip(covariance @ (own - mean.sum((1, 2))), -1, 1)
    return Bend(radius, slopes[0], slopes.sum(), slopes[1] / np.sqrt(max(covariance[1, 1], 1e-12)))
