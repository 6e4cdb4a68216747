"""Quadrature nodes over each star's true distance and velocity.

Nodes depend on no model parameter. They are randomised Sobol points: three quarters from the
measurement's Gaussian times a broad isotropic one, and a quarter packed about zero tangential
velocity, where L^(-2 beta) has its cusp, at the distances that allow it. Weights undo that mixture.
A star whose Gaussian is centred near the cusp, as it is without proper motions, has only the second
kind.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from galmass.dynamics.arrays import Array, namespace
from galmass.inference.observations import Observations, Velocity, log_isotropic

DISPERSION = 140.0
"""Of the isotropic Gaussian, in km/s, until the tracers' own dispersion is known."""

MAX_NODES = 2**16
"""For one star."""

_NEAR_TAIL = [-6.6, -5.5, -3.3, -1.1]  # sigmas of distance
_CENTRED = 1.2  # sigmas from the cusp
# A cusp node's whitened distance w from it has -ln(1 - exp(-w^2 / _BREADTH)) = _DEPTH odds^_POWER.
_DEPTH, _POWER, _BREADTH = 3.0, 1.5, 1.6
# The share of that distribution in which w^2 is above e^-600, near the least that a float holds.
# The rest has 0.25% of the integral at beta = 0.99. Piled up at the limit, it would make a peak.
_HELD = 1 / (1 + (_DEPTH / 600) ** (1 / _POWER))


class Nodes(NamedTuple):
    """Arrays (node, column). A star owns one or more columns.

    The star's likelihood is exp(log_scale) times the mean over its columns of
    sum(exp(log_weight) f).

    Attributes:
        log_r: ln of the Galactocentric radius.
        kinetic: v^2 / 2.
        log_l: ln of the angular momentum.
        log_weight: See above.
        log_scale: One value a column, the same for all columns of a star.
        truth: Distance, radial velocity, `pmra` and `pmdec`; empty unless asked for.
    """

    log_r: Array
    kinetic: Array
    log_l: Array
    log_weight: Array
    log_scale: Array
    truth: Array


class _Tables(NamedTuple):
    """By index, 16-bit points; and by 16-bit value, what it stands for.

    Attributes:
        points: (dimension, index), of Sobol's sequence.
        even: Its first 2^k values are evenly spaced, and stay so when a number is added to all.
        normal, cusp: Quantiles of a unit Gaussian, and of a cusp node's distance from the cusp.
        circle: (cos and sin, value).
    """

    points: Array
    even: Array
    normal: Array
    cusp: Array
    circle: Array


@cache
def _tables() -> _Tables:
    sobol = qmc.Sobol(4, bits=16, rng=np.random.default_rng(0))
    plain = qmc.Sobol(1, bits=16, scramble=False)
    points, (even,) = (
        (s.random(MAX_NODES).T * MAX_NODES).astype(np.uint16) for s in (sobol, plain)
    )
    u = (np.arange(MAX_NODES) + 0.5) / MAX_NODES
    x, angle = _DEPTH * (1 / (_HELD * u) - 1) ** -_POWER, 2 * np.pi * u
    cusp = np.sqrt(-_BREADTH * _log_rest(x))
    return _Tables(points, even, ndtri(u), cusp, np.array([np.cos(angle), np.sin(angle)]))


def random_shifts(n: int, rng: np.random.Generator) -> np.ndarray:
    """What makes the nodes of `n` stars independent of each other."""
    return rng.integers(MAX_NODES, size=(2, 4, n), dtype=np.uint16)


def build_nodes(
    stars: Observations,
    shifts: Array,
    part: Array,
    dispersion: Array,
    depth: int,
    lognormal: bool,
    truth: bool = False,
) -> Nodes:
    """One column of nodes for each entry of `stars`, by NumPy or by JAX as they are given.

    Args:
        stars: One entry a column, so a star is repeated for each of its columns.
        shifts: From `random_shifts`, repeated likewise.
        part: Counts the columns of each star from 0.
        dispersion: Of the isotropic Gaussian. It sets how fast the sum converges, not its limit.
        depth: Nodes in a column; a power of two, eight or more.
        lognormal: Whether distance errors are Gaussian in ln(distance), or in distance.
        truth: Whether to return each node's observables too.
    """
    xp = namespace(stars)
    tables = _Tables(*map(xp.asarray, _tables()))
    log_scale, nearer = _peak(stars, dispersion, lognormal)
    focus, width, miss = _focus(stars, dispersion, lognormal)
    share = xp.where(miss < _CENTRED, 1.0, 0.25)
    row, cusps = np.arange(depth)[:, None], (share * depth).astype(int)
    is_cusp = row < cusps
    index = xp.where(is_cusp, part * cusps + row, part * (depth - cusps) + row - cusps)
    shift = xp.where(is_cusp, shifts[1][:, None], shifts[0][:, None])
    first, second, third, fourth = tables.points[:, index] ^ shift
    z_distance, z_radial = tables.normal[third], tables.normal[fourth]
    z_distance = xp.where(
        is_cusp, focus + width * z_distance, z_distance + nearer * (row >= 5 * depth // 8)
    )
    distance, log_volume = stars.true_distance(z_distance, lognormal)
    belief = stars.velocity(distance, dispersion)
    r, (a, b), (cos, sin), mean_radial, (centre1, centre2), factor = _turn(stars, distance, belief)
    l11, l21, l22, l31, l32, l33 = factor

    near1, near2 = tables.cusp[tables.even[index] + shift[0]] * tables.circle[:, second]
    w1 = xp.where(is_cusp, near1, centre1 + tables.normal[first])
    w2 = xp.where(is_cusp, near2, centre2 + tables.normal[second])
    z1, z2 = w1 - centre1, w2 - centre2
    side, tilt = l11 * w1, l21 * w1 + l22 * w2
    radial = mean_radial + l31 * z1 + l32 * z2 + l33 * z_radial
    tangential2 = side**2 + tilt**2
    kinetic = 0.5 * (tangential2 + radial**2)

    # The density of all the nodes, over that of the measurement's Gaussians.
    chi2 = z1**2 + z2**2 + z_distance**2 - ((z_distance - focus) / width) ** 2
    log_ratio = _log_cusp_density(w1**2 + w2**2) + 0.5 * chi2 + xp.log(2 * np.pi / width)
    broad = 0.5 + 0.5 * xp.exp(nearer * (z_distance - nearer / 2))
    mixture = (1 - share) * broad + share * xp.exp(xp.minimum(log_ratio, 700))
    log_weight = log_volume + belief.log_evidence - log_isotropic(kinetic, dispersion)
    log_weight -= xp.log(mixture) + (log_scale + math.log(depth))
    observables = np.empty(0)
    if truth:
        up = cos * tilt + sin * radial
        velocity = [cos * radial - sin * tilt, a * up - b * side, b * up + a * side]
        observables = stars.to_catalog(distance, velocity)
    log_r = xp.log(r)
    log_l = log_r + 0.5 * xp.log(tangential2)
    return Nodes(log_r, kinetic, log_l, log_weight, log_scale, observables)


class _Turned(NamedTuple):
    """A belief about velocity on the axes (side, tilt, radial).

    "Side" is normal to the plane of the centre, the Sun and the star.

    Attributes:
        bearing, lean: Cosines and sines of the turns about the line of sight, and about "side".
        centre: Its tangential mean, whitened. The cusp is at the origin of that plane.
        factor: The rows of its Cholesky factor.
    """

    r: Array
    bearing: tuple[Array, Array]
    lean: tuple[Array, Array]
    mean_radial: Array
    centre: tuple[Array, Array]
    factor: tuple[Array, ...]


def _turn(stars: Observations, distance: Array, belief: Velocity) -> _Turned:
    xp = namespace(stars)
    r, bearing = stars.radius(distance), xp.arctan2(stars.sun[2], stars.sun[1])
    a, b = xp.cos(bearing), xp.sin(bearing)
    cos, sin = (distance + stars.sun[0]) / r, xp.hypot(stars.sun[1], stars.sun[2]) / r
    (m0, m1, m2), (v0, v1, v2) = belief.mean, belief.variance
    mean_up, var_side = a * m1 + b * m2, b**2 * v1 + a**2 * v2  # "up" is on the sky, in that plane
    # The factor takes a form that never subtracts nearly equal numbers.
    var_up = v1 * v2 / var_side  # at a given side velocity
    l11 = xp.sqrt(var_side)
    slant = a * b * (v2 - v1) / l11
    l22 = xp.sqrt(sin**2 * v0 + cos**2 * var_up)
    l21, l31, l32 = cos * slant, sin * slant, cos * sin * (var_up - v0) / l22
    centre1 = (a * m2 - b * m1) / l11
    centre2 = (cos * mean_up - sin * m0 - l21 * centre1) / l22
    factor = l11, l21, l22, l31, l32, xp.sqrt(v0 * var_up) / l22
    return _Turned(r, (a, b), (cos, sin), cos * m0 + sin * mean_up, (centre1, centre2), factor)


def _focus(stars: Observations, dispersion: Array, lognormal: bool) -> tuple[Array, Array, Array]:
    """The mean and width, in sigmas, of the distances that would make a star's orbit radial; and
    how far, in sigmas, its Gaussian in velocity may lie from the cusp.
    """
    xp = namespace(stars)
    z = xp.zeros(stars.size)
    for _ in range(3):
        distance = stars.true_distance(z + np.array([[-0.5], [0.5]]), lognormal)[0]
        centre = xp.array(_turn(stars, distance, stars.velocity(distance, dispersion)).centre)
        slope = centre[:, 1] - centre[:, 0]
        precision = 1 + (slope**2).sum(0)
        z = xp.clip(
            z - (z + (slope * centre.mean(1)).sum(0)) / precision, -7 if lognormal else -3, 4
        )
    miss = xp.sqrt((centre**2).sum(0).max(0) + 4 * (precision - 1))
    return z, xp.sqrt(xp.minimum(1, 2 / precision)), miss


def _log_cusp_density(w2: Array) -> Array:
    """Near the origin it outgrows w^(-2 beta), for any beta < 1."""
    xp = namespace(w2)
    x = xp.maximum(-_log_rest(w2 / _BREADTH), 1e-300)
    log_odds = xp.log(x / _DEPTH) / _POWER
    log_chance = (1 - _POWER) * log_odds - 2 * xp.log(1 + xp.exp(log_odds))
    return log_chance + x - w2 / _BREADTH - math.log(_DEPTH * _POWER * _BREADTH * _HELD * math.pi)


def _log_rest(x: Array) -> Array:
    """ln(1 - exp(-x)), with all its digits at both ends."""
    xp = namespace(x)
    tail = xp.exp(-x)
    return xp.where(x > 18, -tail, xp.log(xp.where(x < 1e-8, x, 1 - tail)))


def _peak(stars: Observations, dispersion: Array, lognormal: bool) -> tuple[Array, Array]:
    """Roughly ln of each star's largest weight, and where in distance it needs more nodes.

    Dividing by the first keeps weights in float32's range. The second is in sigmas, and is 0 but
    for a star whose proper motion puts it far nearer than measured, where few nodes would fall.
    """
    xp = namespace(stars)
    z = xp.array([*_NEAR_TAIL * lognormal, -4.4, -2.2, 0, 2.2, 4.4])[:, None]
    distance, log_volume = stars.true_distance(z, lognormal)
    log_weight = log_volume + stars.velocity(distance, dispersion).log_evidence
    log_scale = xp.maximum(log_weight[-5:].max(0), (log_weight - z**2 / 2).max(0))
    # The tracers' density about cancels the volume. And their speeds stop at escape, as the
    # Gaussian's do not, so the true peak lies nearer than this one.
    best = z[(log_weight - log_volume - z**2 / 2).argmax(0), 0]
    return log_scale, xp.where(lognormal & (best < -2), best - 1.1, 0.0)
