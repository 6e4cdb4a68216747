"""Distribution functions f(E, L) of tracers in a spherical potential, and their moments."""

import math
from functools import reduce
from typing import Any, NamedTuple

import jax
import numpy as np

from galmass.dynamics.arrays import Array, Tree, is_jax, log_gamma, log_sum_exp, namespace
from galmass.dynamics.potentials import Potential, PowerLaw
from galmass.dynamics.quadrature import Rule, angle_rule, speed_rule
from galmass.errors import OptionError

# A typical energy and angular momentum. Measuring from them keeps logarithms small, and so
# keeps their digits in single precision.
ENERGY, LOG_L = 1e5, 9.0

_QUICK, _FINE = 0.25, 0.1  # steps of the quadrature rules


class DistributionFunction(Tree):
    """Tracers per kpc^3 (km/s)^3, up to a constant, in the potential `self.potential`.

    A subclass needs only `log_f`.
    """

    potential: Potential

    def log_f(self, energy: Array, log_l: Array) -> Array:
        """ln f at binding energy E = Psi - v^2/2 > 0, in (km/s)^2, and ln(L / kpc km/s)."""
        raise NotImplementedError

    def log_terms(self, energy: Array, log_l: Array) -> list[Array]:
        """The logarithms of terms that add up to f."""
        return [self.log_f(energy, log_l)]

    def log_f_at(self, r: Array, kinetic: Array, log_l: Array) -> Array:
        """ln f at radius `r` and kinetic energy v^2/2; minus infinity for an unbound star."""
        xp, bound, energy = self._energy(r, kinetic)
        return xp.where(bound, self.log_f(energy, log_l), -xp.inf)

    def weighted_f(self, r: Array, kinetic: Array, log_l: Array, log_weight: Array) -> Array:
        """f times exp(log_weight), where either alone might be out of range."""
        xp, bound, energy = self._energy(r, kinetic)
        log_weight = xp.where(bound, log_weight, -xp.inf)
        return sum(xp.exp(log_weight + term) for term in self.log_terms(energy, log_l))

    def _energy(self, r: Array, kinetic: Array) -> tuple[Any, Array, Array]:
        """The array library, which stars are bound, and energies that are safe to use."""
        xp, energy = namespace(self, r, kinetic), self.potential.psi(r) - kinetic
        return xp, energy > 0, xp.where(energy > 0, energy, ENERGY / 10)

    def log_density(self, r: Array) -> Array:
        """The logarithm of the integral of f over velocity, at `r` kpc."""
        speed, angle = self._rule(speed_rule(0.17), r, 1), self._rule(angle_rule(0.2), r)
        return log_sum_exp(self._log_cells(r, speed, angle), (0, 1))

    def pressures(self, r: Array) -> tuple[Array, Array, Array]:
        """The density, and it times the variance of v_r and of one tangential component."""
        xp = namespace(self, r)
        speed, angle = self._rule(speed_rule(_FINE), r, 1), self._rule(angle_rule(_FINE), r)
        cells = xp.exp(self._log_cells(r, speed, angle))
        v2 = 2 * self.potential.psi(r) * np.exp(speed.log_x)
        moments = 1, v2 * np.exp(angle.log_rest), v2 * np.exp(angle.log_x) / 2
        density, radial, across = ((cells * moment).sum((0, 1)) for moment in moments)
        return density, radial, across

    def draw_velocities(self, position: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One velocity (n, xyz) for each Galactocentric position (n, xyz)."""
        r = np.linalg.norm(position, axis=-1)
        n, outward = len(r), position / r[:, None]
        v2, sin2 = self._draw(r, rng)
        speed = np.sqrt(2 * self.potential.psi(r) * v2)
        radial = speed * np.sqrt(1 - sin2) * rng.choice([-1, 1], n)
        across = np.cross(outward, rng.normal(size=(n, 3)))
        across *= (speed * np.sqrt(sin2) / np.linalg.norm(across, axis=-1))[:, None]
        return radial[:, None] * outward + across

    def _draw(self, r: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """v^2 / (2 Psi), and sin^2 of the velocity's angle from the radius.

        Each star takes a cell of the quadrature at a neighbouring radius, and a place within it.
        """
        steps = np.rint(np.log(r) / _FINE + rng.uniform(-0.5, 0.5, len(r)))
        steps, shell = np.unique(steps, return_inverse=True)
        speed, angle = speed_rule(_FINE), angle_rule(_FINE)
        cells = self._log_cells(np.exp(_FINE * steps), speed.leading(2), angle.leading(1))
        chance = np.exp(cells - log_sum_exp(cells, (0, 1))).transpose(2, 0, 1)
        chosen = np.searchsorted(chance.cumsum(), shell + rng.random(len(r))).clip(
            max=chance.size - 1
        )
        _, *index = np.unravel_index(chosen, chance.shape)
        within = (np.arange(16)[:, None] - 7.5) / 16
        v2, sin2 = (
            np.exp(rule(_FINE, within).log_x)[rng.integers(16, size=len(r)), cell]
            for rule, cell in zip((speed_rule, angle_rule), index, strict=True)
        )
        return v2, sin2

    def _rule(self, rule: Rule, r: Array, more: int = 0) -> Rule:
        """The rule on an axis that comes before those of `r` and of the parameters."""
        if is_jax(r):
            rule = Rule(*(field.astype(r.dtype) for field in rule))
        return rule.leading(more + max(np.ndim(leaf) for leaf in jax.tree.leaves((self, r))))

    def _log_cells(self, r: Array, speed: Rule, angle: Rule) -> Array:
        """ln of the density in each cell (speed, angle, ...) of a quadrature over velocity."""
        xp, psi = namespace(self, r), self.potential.psi(r)
        log_v2 = xp.log(2 * psi)
        log_l = xp.log(r) + 0.5 * (log_v2 + speed.log_x + angle.log_x)
        volume = speed.log_weight + angle.log_weight + 0.5 * (speed.log_x - angle.log_rest)
        log_f = self.log_f(psi * np.exp(speed.log_rest), log_l)
        return log_f + volume + 1.5 * log_v2 + math.log(math.pi)


class Separable(DistributionFunction):
    """A sum of terms L^(-2 beta) g(E), whose integrals over direction have a closed form."""

    betas: tuple[Array, ...]

    def log_g(self, energy: Array) -> list[Array]:
        """ln of each term at the angular momentum exp(`LOG_L`)."""
        raise NotImplementedError

    def log_terms(self, energy: Array, log_l: Array) -> list[Array]:
        terms = zip(self.log_g(energy), self.betas, strict=True)
        return [log_g - 2 * beta * (log_l - LOG_L) for log_g, beta in terms]

    def log_f(self, energy: Array, log_l: Array) -> Array:
        return reduce(namespace(self, energy, log_l).logaddexp, self.log_terms(energy, log_l))

    def log_density(self, r: Array) -> Array:
        shells = self._log_shells(r, self._rule(speed_rule(_QUICK), r))
        return log_sum_exp(namespace(shells).concatenate(shells), 0)

    def pressures(self, r: Array) -> tuple[Array, Array, Array]:
        speed, density, radial, across = self._rule(speed_rule(_QUICK), r), 0.0, 0.0, 0.0
        for log_shells, beta in zip(self._log_shells(r, speed), self.betas, strict=True):
            shells = namespace(self, r).exp(log_shells)
            own = self.potential.psi(r) * (shells * np.exp(speed.log_x)).sum(0) / (1.5 - beta)
            density, radial, across = (
                density + shells.sum(0),
                radial + own,
                across + (1 - beta) * own,
            )
        return density, radial, across

    def _log_shells(self, r: Array, speed: Rule) -> list[Array]:
        """For each term, ln of the density at each node of a quadrature over speed."""
        xp, psi, shells = namespace(self, r), self.potential.psi(r), []
        log_v2 = xp.log(2 * psi)
        for log_g, beta in zip(self.log_g(psi * np.exp(speed.log_rest)), self.betas, strict=True):
            directions = 1.5 * math.log(math.pi) + log_gamma(1 - beta) - log_gamma(1.5 - beta)
            shared = directions + 1.5 * log_v2 - beta * (log_v2 + 2 * (xp.log(r) - LOG_L))
            shells.append(log_g + speed.log_weight + (0.5 - beta) * speed.log_x + shared)
        return shells


class GME(Separable):
    """Tracers of density r^-alpha and constant anisotropy beta in a power-law potential.

    This is f = C L^(-2 beta) E^exponent (Evans+1997; equation 12 of Medina+2025).

    Raises:
        OptionError: If no positive distribution function has these parameters.
    """

    potential: PowerLaw

    def __init__(self, potential: PowerLaw, alpha: Array, beta: Array) -> None:
        gamma, xp = potential.gamma, namespace(potential, alpha, beta)
        if not is_jax(potential, alpha, beta):
            if not np.all(beta < 1):
                raise OptionError("No distribution function exists unless beta < 1.")
            if not np.all(alpha > beta * (2 - gamma) + gamma / 2):
                raise OptionError(
                    "No positive distribution function exists unless "
                    "alpha > beta (2 - gamma) + gamma / 2."
                )
        self.potential, self.alpha, self.betas = potential, alpha, (beta,)
        power = (alpha - 2 * beta) / gamma
        self.exponent = power + beta - 1.5
        self._log_typical = (
            log_gamma(power + 1)
            - log_gamma(self.exponent + 1)
            - log_gamma(1 - beta)
            - power * xp.log(1e4 * potential.phi0)
            + beta * math.log(2)
            - 1.5 * math.log(2 * math.pi)
            + self.exponent * math.log(ENERGY)
            - 2 * beta * LOG_L
        )

    @property
    def beta(self) -> Array:
        return self.betas[0]

    @staticmethod
    def largest_beta(alpha: Array, gamma: Array) -> Array:
        """The anisotropy up to which f falls to zero at the escape speed."""
        return namespace(alpha, gamma).minimum(1.0, (alpha - 1.5 * gamma) / (2 - gamma))

    def log_g(self, energy: Array) -> list[Array]:
        return [self._log_typical + self.exponent * namespace(self, energy).log(energy / ENERGY)]

    def log_density(self, r: Array) -> Array:
        return -self.alpha * namespace(self, r).log(r)

    def _draw(self, r: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        v2 = rng.beta(1.5 - self.beta, self.exponent + 1, len(r))
        return v2, rng.beta(1 - self.beta, 0.5, len(r))

    def __repr__(self) -> str:
        return f"GME({self.potential}, alpha={self.alpha}, beta={self.beta})"


class Moments(NamedTuple):
    """The tracers' density, radial velocity dispersion (km/s) and anisotropy."""

    density: Array
    sigma_r: Array
    beta: Array


def moments(df: DistributionFunction, r: Array) -> Moments:
    """The moments of any distribution function at radii `r`, by quadrature over velocity."""
    density, radial, across = df.pressures(namespace(df, r).asarray(r, float))
    return Moments(density, (radial / density) ** 0.5, 1 - across / radial)
