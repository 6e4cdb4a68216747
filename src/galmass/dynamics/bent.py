"""A distribution function whose density bends and whose anisotropy changes, in any potential."""

import math

import numpy as np

from galmass.dynamics.arrays import Array, is_jax, log_gamma, namespace
from galmass.dynamics.dfs import GME, LOG_L, Separable
from galmass.dynamics.potentials import Potential
from galmass.errors import OptionError

HANDOVER = 1.5
"""The outer term's share of the density, over the inner one's, grows as this power of radius."""

_ANCHORS = 22.0, 100.0  # kpc


class Bent(Separable):
    """Tracers whose density slope and anisotropy each pass from an inner value to an outer one.

    The slope is close to inner + (outer - inner) / (1 + (break_radius / r)^sharpness). Two terms
    L^(-2 beta) g(E) share that density, equally at `beta_radius`. Radii are in kpc.

    Raises:
        OptionError: If no positive distribution function has these parameters.
    """

    def __init__(
        self,
        potential: Potential,
        inner_slope: Array = 2.5,
        outer_slope: Array = 4.3,
        break_radius: Array = 22.0,
        inner_beta: Array = 0.8,
        outer_beta: Array = 0.3,
        beta_radius: Array = 40.0,
        sharpness: Array = 4.0,
    ) -> None:
        betas, sizes = (inner_beta, outer_beta), (break_radius, beta_radius, sharpness)
        if not is_jax(potential, inner_slope, outer_slope, betas, sizes):
            if not all(np.all(size > 0) for size in sizes):
                raise OptionError("break_radius, beta_radius and sharpness must be positive.")
            if not np.all((np.maximum(*betas) < 1) & (outer_beta < outer_slope - 0.5)):
                raise OptionError(
                    "No positive distribution function exists unless each beta < 1 and "
                    "outer_beta < outer_slope - 1/2."
                )
        xp = namespace(potential, sizes)
        self.potential, self.betas, self.sharpness = potential, betas, sharpness
        self.inner_slope, self._rise = inner_slope, outer_slope - inner_slope
        self._log_break, self._log_handover = xp.log(break_radius), xp.log(beta_radius)
        self._depth, self._stretch = potential.psi(_ANCHORS[0]), _stretch(potential)
        self._log_typical = tuple(
            -(1.5 - beta) * xp.log(2 * self._depth)
            - 1.5 * math.log(math.pi)
            - log_gamma(1 - beta)
            - 2 * beta * LOG_L
            for beta in betas
        )

    @staticmethod
    def largest_beta(slope: Array) -> Array:
        """The beta up to which a term of this outer slope ends at zero, in any potential."""
        return GME.largest_beta(slope, 1.0)

    def log_g(self, energy: Array) -> list[Array]:
        """Each term from its density, by a local form of the inversion of Cuddeford 1991.

        The exact g is the derivative of order nu = 3/2 - beta of r^(2 beta) rho with respect to
        Psi. It is expanded here in that function's logarithmic slope n and in the change of n, and
        kept positive. `log_density` is the density that this g really gives.
        """
        xp, (base, excess, power) = namespace(self, energy), self._stretch
        u = xp.log(energy / self._depth)
        growth = xp.expm1(power * u)
        x = math.log(_ANCHORS[0]) - base * u - excess / power * growth  # ln r, where Psi = E
        stretch, steepening = base + excess * (1 + growth), power * excess * (1 + growth)
        log_bend, bend = _soft_step(self.sharpness * (x - self._log_break))
        handover = HANDOVER * (x - self._log_handover)
        log_total, share = _soft_step(handover)

        # Of the inner term's density: its logarithm, its slope and the change of that slope.
        log_density = -self.inner_slope * x - self._rise / self.sharpness * log_bend - log_total
        slope = self.inner_slope + self._rise * bend + HANDOVER * share
        curve = self._rise * self.sharpness * bend * (1 - bend) + HANDOVER**2 * share * (1 - share)
        terms = []
        for outer, (beta, typical) in enumerate(zip(self.betas, self._log_typical, strict=True)):
            nu, own = 1.5 - beta, slope - (2 * beta + outer * HANDOVER)
            n = _positive(own * stretch + (1 - nu) / 2, 0.5)
            factor = _positive(n**2 + (nu - 1) * (own * steepening - curve * stretch**2), n**2 / 4)
            shape = log_density + outer * handover + 2 * beta * x
            terms.append(typical + shape + nu * (0.5 * xp.log(factor) - u))
        return terms


def _stretch(potential: Potential) -> tuple[Array, Array, Array]:
    """-dln(r) / dln(Psi) as base + excess (Psi / Psi at the first anchor)^power.

    This is exact for a power law. For the Galaxy it is good to 2% from 15 to 150 kpc.
    """
    xp, psi = namespace(potential), [potential.psi(r) for r in _ANCHORS]
    near, far = (
        xp.maximum(depth / potential.circular_speed(r) ** 2 - 1, 1e-3)
        for depth, r in zip(psi, _ANCHORS, strict=True)
    )
    base = 0.4 * near * far / (near + far)
    power = xp.log((near - base) / (far - base)) / xp.log(psi[0] / psi[1])
    return 1 + base, near - base, xp.maximum(power, -0.5) + 1e-6


def _soft_step(x: Array) -> tuple[Array, Array]:
    """ln(1 + e^x), and its derivative."""
    xp = namespace(x)
    low = xp.where(x < 30, x, 30.0)
    total = 1 + xp.exp(low)
    return xp.log(total) + (x - low), 1 - 1 / total


def _positive(x: Array, width: Array) -> Array:
    """x where that is well above `width`; below, a smooth fall towards zero."""
    return 0.5 * (x + namespace(x).sqrt(x**2 + width**2)) + 1e-3 * width
