"""The Sun's place and motion, and the way between the sky and Galactocentric coordinates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from galmass.dynamics.constants import KMS_PER_MASYR_KPC
from galmass.errors import OptionError

# The ICRS position of the Galactic centre (Reid & Brunthaler 2004), and the roll that
# astropy applies to put the Galactic plane at z = 0. Degrees.
_CENTRE_RA, _CENTRE_DEC, _ROLL = 266.4051, -28.936175, 58.5986320306

type Array = Any  # a float or a NumPy array


def unit_vectors(lon: Array, lat: Array) -> np.ndarray:
    """Directions (..., xyz) of longitudes and latitudes in degrees."""
    # One tangent of the half angle gives both sine and cosine, in a fraction of their time.
    across, up = (np.tan(np.multiply(angle, np.pi / 360, dtype=float)) for angle in (lon, lat))
    vectors = np.empty((3, *np.broadcast_shapes(np.shape(across), np.shape(up))))
    x, y, z = (vectors[i, ...] for i in range(3))
    rise, turn = 2 / (1 + up * up), 2 / (1 + across * across)
    np.multiply(up, rise, out=z)
    rise -= 1
    np.multiply(across * turn, rise, out=y)
    np.multiply(turn - 1, rise, out=x)
    return np.moveaxis(vectors, 0, -1)


def angles(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Longitudes, from 0 to 360, and latitudes in degrees of vectors (..., xyz)."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def _turn(degrees: float, axis: int) -> np.ndarray:
    """The matrix that turns the coordinate axes about one of them."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.roll([[1, 0, 0], [0, cos, sin], [0, -sin, cos]], axis, (0, 1))


@dataclass(frozen=True)
class SolarFrame:
    """Galactocentric axes as astropy has them: the Sun at negative x, moving towards +y.

    The defaults are astropy's "v4.0" set, which Shen+2022 and Medina+2025 ran with.

    Attributes:
        distance: From the Sun to the Galactic centre, in kpc.
        height: Of the Sun above the plane, in kpc.
        velocity: Of the Sun, in km/s.
    """

    distance: float = 8.122
    height: float = 0.0208
    velocity: tuple[float, float, float] = (12.9, 245.6, 7.78)

    def __post_init__(self) -> None:
        for name, unit in [("distance", "kpc"), ("height", "kpc"), ("velocity", "km/s")]:
            if getattr(self, name) is getattr(SolarFrame, name):
                continue  # the default Sun need not wait for astropy to load
            from astropy.units import Quantity

            given, is_vector = getattr(self, name), name == "velocity"
            try:
                value = Quantity(given, unit).value.reshape(3 if is_vector else ()).tolist()
            except TypeError, ValueError:
                expected = "three numbers" if is_vector else "a number"
                raise OptionError(
                    f"The Sun's {name} must be {expected}, in {unit}, not {given!r}."
                ) from None
            object.__setattr__(self, name, tuple(value) if is_vector else value)
        if not (4 < self.distance < 16 and abs(self.height) < 1):
            raise OptionError(
                f"The Sun cannot be {self.distance:g} kpc from the centre and {self.height:g} kpc "
                "above the plane: give both in kpc."
            )
        if not np.linalg.norm(self.velocity) < 1000:
            raise OptionError("The Sun's velocity must be three numbers, in km/s.")

    @classmethod
    def from_astropy(cls, frame: Any) -> Self:
        """The Sun of an astropy `Galactocentric` frame, whose axes must be the usual ones."""
        from astropy.coordinates import Galactocentric

        if not isinstance(frame, Galactocentric):
            raise OptionError("frame must be a SolarFrame or an astropy Galactocentric frame.")
        centre = frame.galcen_coord
        turned = [
            centre.ra.deg - _CENTRE_RA,
            centre.dec.deg - _CENTRE_DEC,
            frame.roll.to_value("deg"),
        ]
        if np.abs(turned).max() > 0.01:
            raise OptionError("A frame with its own galcen_coord or roll is not supported.")
        sun = frame.galcen_v_sun
        velocity: Any = [getattr(sun, name) for name in sun.components]
        return cls(frame.galcen_distance, frame.z_sun, velocity)

    @cached_property
    def _tilt(self) -> np.ndarray:
        return _turn(-np.degrees(np.arcsin(self.height / self.distance)), 1)

    @cached_property
    def rotation(self) -> np.ndarray:
        """From ICRS axes to Galactocentric ones."""
        return self._tilt @ _turn(_ROLL, 0) @ _turn(-_CENTRE_DEC, 1) @ _turn(_CENTRE_RA, 2)

    @property
    def sun(self) -> np.ndarray:
        """The Sun's Galactocentric position, in kpc."""
        return -self.distance * self._tilt[:, 0]

    def axes(self, ra: Array, dec: Array) -> np.ndarray:
        """Unit vectors along the line of sight, east and north, of shape (..., 3, xyz)."""
        ra, dec = np.broadcast_arrays(np.radians(ra), np.radians(dec))
        icrs = [
            [np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)],
            [-np.sin(ra), np.cos(ra), np.zeros_like(ra)],
            [-np.sin(dec) * np.cos(ra), -np.sin(dec) * np.sin(ra), np.cos(dec)],
        ]
        return np.moveaxis(np.array(icrs), (0, 1), (-2, -1)) @ self.rotation.T

    def position(self, ra: Array, dec: Array, distance: Array) -> np.ndarray:
        """Galactocentric positions (..., xyz) in kpc, from ICRS degrees and kpc."""
        return self.sun + np.asarray(distance)[..., None] * (
            unit_vectors(ra, dec) @ self.rotation.T
        )

    def radius(self, ra: Array, dec: Array, distance: Array) -> np.ndarray:
        """Galactocentric radii in kpc, from ICRS degrees and kpc."""
        return np.linalg.norm(self.position(ra, dec, distance), axis=-1)

    def space_velocity(
        self,
        ra: Array,
        dec: Array,
        distance: Array,
        radial_velocity: Array,
        pmra: Array,
        pmdec: Array,
    ) -> np.ndarray:
        """Galactocentric velocities (..., xyz) in km/s. `pmra` includes cos(dec)."""
        scale = KMS_PER_MASYR_KPC * np.asarray(distance)
        local = np.stack(np.broadcast_arrays(radial_velocity, scale * pmra, scale * pmdec), -1)
        return np.einsum("...i,...ij->...j", local, self.axes(ra, dec)) + self.velocity

    def sky(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `ra`, `dec` and `distance` of Galactocentric positions (..., xyz)."""
        offset = (position - self.sun) @ self.rotation
        return *angles(offset), np.linalg.norm(offset, axis=-1)

    def motion(
        self, position: np.ndarray, velocity: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `radial_velocity`, `pmra` and `pmdec` of Galactocentric phase-space points."""
        ra, dec, distance = self.sky(position)
        los, east, north = np.einsum(
            "...ij,...j->i...", self.axes(ra, dec), velocity - self.velocity
        )
        return los, east / (KMS_PER_MASYR_KPC * distance), north / (KMS_PER_MASYR_KPC * distance)


def solar_frame(frame: Any) -> SolarFrame:
    """The frame that an option names: None, a `SolarFrame` or an astropy `Galactocentric`."""
    if frame is None or isinstance(frame, SolarFrame):
        return frame or SolarFrame()
    return SolarFrame.from_astropy(frame)
