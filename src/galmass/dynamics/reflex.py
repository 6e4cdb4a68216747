"""The motion of the outer halo against the disc, which the LMC causes."""

import math
from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

from galmass.dynamics.frame import angles, unit_vectors
from galmass.errors import OptionError, one_of

BEYOND = 40.0
"""The radius, in kpc, inside which the halo is taken to move with the disc."""

MAX_SPEED = 300.0
"""The limit, in km/s, on the speed and on the compression."""


@dataclass(frozen=True)
class Reflex:
    """Halo stars beyond a radius have the mean velocity -speed * apex + compression * outward.

    Attributes:
        speed: Of the disc through the outer halo, in km/s.
        longitude, latitude: Galactic coordinates of the apex that the disc moves to, in degrees.
        compression: The halo's mean radial velocity in km/s, which is negative for infall.
        beyond: The Galactocentric radius, in kpc, from which this holds.
    """

    speed: float
    longitude: float
    latitude: float
    compression: float = 0.0
    beyond: float = BEYOND

    def __post_init__(self) -> None:
        from astropy.units import Quantity

        units = {"speed": "km/s", "compression": "km/s", "beyond": "kpc"}
        for name, value in vars(self).copy().items():
            unit = units.get(name, "deg")
            try:
                object.__setattr__(self, name, float(Quantity(value, unit).value))
            except TypeError, ValueError:
                raise OptionError(f"A reflex's {name} must be in {unit}, not {value!r}.") from None
        if not (
            all(map(math.isfinite, astuple(self)))
            and 0 <= self.speed < MAX_SPEED
            and abs(self.compression) < MAX_SPEED
            and abs(self.latitude) <= 90
            and self.beyond >= 0
        ):
            raise OptionError(
                f"A reflex needs a speed from 0 to {MAX_SPEED:g} km/s, a latitude from -90 to 90 "
                f"and a compression within {MAX_SPEED:g} km/s. Byström+2025's v_dipole of -34 is a "
                "speed of 34."
            )

    @classmethod
    def from_velocity(cls, velocity: Any, compression: float = 0.0, beyond: float = BEYOND) -> Self:
        """From the disc's velocity on Galactocentric axes, in km/s."""
        longitude, latitude = angles(np.asarray(velocity, float))
        return cls(math.hypot(*velocity), float(longitude), float(latitude), compression, beyond)

    @classmethod
    def published(cls, name: str) -> Self:
        """One of `PUBLISHED`, such as "bystrom2025"."""
        return cls(*PUBLISHED[one_of("reflex", name, PUBLISHED)])

    @property
    def velocity(self) -> np.ndarray:
        """Of the disc through the outer halo, on Galactocentric axes, in km/s."""
        return self.speed * unit_vectors(self.longitude, self.latitude)

    def mean_velocity(self, position: np.ndarray) -> np.ndarray:
        """Of halo stars at Galactocentric positions (..., xyz), in km/s."""
        r = np.linalg.norm(position, axis=-1, keepdims=True)
        return (r > self.beyond) * (self.compression * position / r - self.velocity)


PUBLISHED = {
    "bystrom2025": (34.0, -72.7, -52.9, -23.5, 50.0),
    "petersen2021": (32.0, 56.0, -34.0, -18.0, 40.0),
    "yaaqib2024": (40.0, 38.0, -37.0, -9.0, 50.0),
}
"""Byström+2025, Petersen & Peñarrubia 2021 and Yaaqib+2024, each from its own inner radius."""
