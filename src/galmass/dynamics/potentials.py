"""Spherical potentials, and the virial radius and mass of any mass profile."""

from collections.abc import Callable
from typing import Self

import numpy as np

from galmass.dynamics.arrays import Array, Tree, is_jax, namespace
from galmass.dynamics.constants import HUBBLE, G
from galmass.errors import OptionError

CONCENTRATION_SLOPE = -0.101
"""dln(c) / dln(M200) of halos."""


class Potential(Tree):
    """A spherical potential. Its parameters may be arrays that broadcast with the radii.

    Potentials add with ``+``.
    """

    def psi(self, r: Array) -> Array:
        """The relative potential in (km/s)^2: positive, and zero at infinity."""
        raise NotImplementedError

    def mass(self, r: Array) -> Array:
        """The mass within `r` kpc, in Msun."""
        raise NotImplementedError

    def circular_speed(self, r: Array) -> Array:
        """In km/s."""
        return (G * self.mass(r) / r) ** 0.5

    def escape_speed(self, r: Array) -> Array:
        """To infinity, in km/s."""
        return (2 * self.psi(r)) ** 0.5

    def __add__(self, other: Potential) -> Potential:
        return _Sum(self, other)


class _Sum(Potential):
    def __init__(self, *parts: Potential) -> None:
        self.parts = parts

    def psi(self, r: Array) -> Array:
        return sum(part.psi(r) for part in self.parts)

    def mass(self, r: Array) -> Array:
        return sum(part.mass(r) for part in self.parts)

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


class PowerLaw(Potential):
    """Psi = phi0 r^-gamma, with `r` in kpc.

    Args:
        phi0: In 1e4 (km/s)^2, the unit of the literature.
        gamma: Between 0 (isothermal) and 1 (a point mass).
    """

    def __init__(self, phi0: Array, gamma: Array) -> None:
        if not is_jax(phi0, gamma) and not np.all((phi0 > 0) & (gamma > 0) & (gamma <= 1)):
            raise OptionError("A power-law potential needs phi0 > 0 and 0 < gamma <= 1.")
        self.phi0, self.gamma = phi0, gamma

    @classmethod
    def from_mass(cls, mass: Array, gamma: Array, r: float = 100.0) -> Self:
        """The potential that holds `mass` Msun within `r` kpc."""
        return cls(1e-4 * G * mass / (gamma * r ** (1 - gamma)), gamma)

    def psi(self, r: Array) -> Array:
        xp = namespace(self, r)
        return 1e4 * self.phi0 * xp.exp(-self.gamma * xp.log(r))  # vectorises; a power does not

    def mass(self, r: Array) -> Array:
        return 1e4 * self.phi0 * self.gamma * r ** (1 - self.gamma) / G

    def __repr__(self) -> str:
        return f"PowerLaw(phi0={self.phi0}, gamma={self.gamma})"


class NFW(Potential):
    """The halo of Navarro, Frenk & White 1997.

    Args:
        m200: In Msun, within the radius that holds 200 times the critical density.
        concentration: That radius over the scale radius.
        hubble: H0 in km/s/Mpc.
    """

    def __init__(self, m200: Array, concentration: Array, hubble: float = HUBBLE) -> None:
        if not is_jax(m200, concentration) and not np.all((m200 > 0) & (concentration > 0)):
            raise OptionError("An NFW halo needs m200 > 0 and concentration > 0.")
        xp = namespace(m200, concentration)
        self.scale = xp.exp(xp.log(m200 / _mass_per_r3(hubble)) / 3) / concentration
        self.depth = G * m200 / _nfw_mass(concentration) / self.scale

    @staticmethod
    def typical_concentration(m200: Array) -> Array:
        """The mass-concentration relation of Dutton & Macciò 2014, at redshift zero."""
        xp = namespace(m200)
        return 10**0.905 * xp.exp(CONCENTRATION_SLOPE * xp.log(m200 * (HUBBLE / 100 / 1e12)))

    def psi(self, r: Array) -> Array:
        x = r / self.scale + 1e-9
        xp = namespace(x)
        # In compiled code log1p costs twice as much, and no star is near enough to need it.
        return self.depth * (xp.log(1 + x) if is_jax(x) else xp.log1p(x)) / x

    def mass(self, r: Array) -> Array:
        return self.depth * self.scale * _nfw_mass(r / self.scale) / G

    @staticmethod
    def mass_slope(x: Array) -> Array:
        """dln(M) / dln(r) at `x` scale radii."""
        return (x / (1 + x)) ** 2 / _nfw_mass(x)

    def __repr__(self) -> str:
        return f"NFW(scale={self.scale} kpc, depth={self.depth} km2/s2)"


class Plummer(Potential):
    """Psi = G total / sqrt(r^2 + scale^2), with `total` in Msun and `scale` in kpc."""

    def __init__(self, total: Array, scale: Array) -> None:
        if not is_jax(total, scale) and not np.all((total >= 0) & (scale > 0)):
            raise OptionError("A Plummer sphere needs total >= 0 and scale > 0.")
        self.strength, self.scale = G * total, scale

    def psi(self, r: Array) -> Array:
        return self.strength / namespace(self, r).sqrt(r**2 + self.scale**2)

    def mass(self, r: Array) -> Array:
        return self.strength / G * (r**2 / (r**2 + self.scale**2)) ** 1.5

    def __repr__(self) -> str:
        return f"Plummer(total={self.strength / G}, scale={self.scale})"


class Tabulated(Potential):
    """Several potentials, interpolated in the logarithms of their tables.

    Args:
        radius: Even in ln r.
        psi, mass: (potential, radius).
        which: The potential that each result is of. It broadcasts with the radii.
    """

    def __init__(self, radius: Array, psi: Array, mass: Array, which: Array) -> None:
        self._radius, self._psi, self._mass, self._which = radius, psi, mass, which

    def psi(self, r: Array) -> Array:
        return self._interpolate(self._psi, r)

    def mass(self, r: Array) -> Array:
        return self._interpolate(self._mass, r)

    def _interpolate(self, table: Array, r: Array) -> Array:
        place = np.log(np.maximum(r, 1e-9) / self._radius[0]) / np.log(
            self._radius[1] / self._radius[0]
        )
        cell = np.nan_to_num(place).astype(int).clip(0, len(self._radius) - 2)
        low, high = (table[self._which, cell + i].astype(float) for i in (0, 1))
        return low * (high / low) ** (place - cell)


def _nfw_mass(x: Array) -> Array:
    return namespace(x).log1p(x) - x / (1 + x)


def _mass_per_r3(hubble: float) -> float:
    """Of a sphere at 200 times the critical density, in Msun / kpc^3."""
    return 100 * (hubble / 1000) ** 2 / G


def virial(mass: Callable[[Array], Array], hubble: float = HUBBLE) -> tuple[Array, Array]:
    """r200 in kpc and M200 in Msun: where the mean density is 200 times the critical one.

    Args:
        mass: The mass within a radius. It may return one value for each posterior draw.
        hubble: H0 in km/s/Mpc.
    """
    r, mass_per_r3 = 200.0, _mass_per_r3(hubble)
    # Each step shrinks the error in ln r by a third of the mass profile's logarithmic slope.
    for _ in range(40):
        r = np.cbrt(mass(r) / mass_per_r3)
    return r, mass_per_r3 * r**3
