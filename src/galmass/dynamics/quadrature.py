"""Rules for integrals over the velocities of bound stars at one radius.

They are double-exponential, which copes with the singularities at L = 0 and at E = 0.
"""

from typing import NamedTuple

import numpy as np


class Rule(NamedTuple):
    """Nodes x between 0 and 1, as ln x, ln(1 - x) and ln(weight)."""

    log_x: np.ndarray
    log_rest: np.ndarray
    log_weight: np.ndarray

    def leading(self, ndim: int) -> Rule:
        """With `ndim` more axes after that of the nodes."""
        return Rule(*(field.reshape(-1, *[1] * ndim) for field in self))


def speed_rule(step: float, shift: float | np.ndarray = 0.0) -> Rule:
    """Over x = v^2 / (2 Psi). Nodes gather near x = 0.15, where steep tracers have their stars."""
    t = np.arange(-2.9, 5.0, step) + step * shift
    depth = 0.12 * np.exp(t - np.exp(-t))  # -ln(E / Psi)
    log_weight = np.log(step * depth * (1 + np.exp(-t))) - depth
    return Rule(np.log(-np.expm1(-depth)), -depth, log_weight)


def angle_rule(step: float, shift: float | np.ndarray = 0.0) -> Rule:
    """Over x = sin^2 of the angle between the velocity and the radius."""
    t = np.arange(-5.5, 2.8, step) + step * shift
    log_x, log_rest = (-np.logaddexp(0, sign * np.pi * np.sinh(t)) for sign in (-1, 1))
    return Rule(log_x, log_rest, np.log(step * np.pi * np.cosh(t)) + log_x + log_rest)
