"""One population's measurements, on axes where their errors are independent."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from galmass.dynamics.arrays import Array, namespace
from galmass.dynamics.constants import KMS_PER_MASYR_KPC
from galmass.dynamics.frame import SolarFrame

# An unmeasured component has a precision of zero, to every digit that matters.
_UNMEASURED = 1e9
# An error of zero is taken as this: km/s along the line of sight, mas/yr across it.
_SMALLEST_ERROR = np.array([1e-2, 1e-4, 1e-4])[:, None]


class Observations(NamedTuple):
    """Arrays whose last axis runs over stars.

    Vectors have three components: along the line of sight, and along the two principal axes of
    the proper motion's error ellipse.

    Attributes:
        distance: Measured, in kpc.
        spread: The fractional error of the distance.
        motion: Heliocentric km/s, then mas/yr twice. Zero where unmeasured.
        error: Of `motion`. Vast where unmeasured.
        sun: The Sun's Galactocentric position.
        sun_velocity: What turns heliocentric velocities into the halo's rest frame.
        angle: From east to the first principal axis, towards north, in radians.
    """

    distance: Array
    spread: Array
    motion: Array
    error: Array
    sun: Array
    sun_velocity: Array
    angle: Array

    @classmethod
    def from_stars(
        cls,
        stars: Mapping[str, Array],
        frame: SolarFrame,
        velocity_offset: Array = 0.0,
    ) -> Self:
        """From the usable rows of a catalog.

        Args:
            stars: Columns with the catalog's standard names and units.
            frame: The Sun's place and motion.
            velocity_offset: Added to every Galactocentric velocity: (xyz) or (n, xyz), in km/s.
        """

        def column(name: str) -> np.ndarray:
            return np.asarray(stars[name], dtype=float)

        names = ("radial_velocity", "pmra", "pmdec")
        values = np.array([column(name) for name in names])
        measured = np.isfinite(values)
        errors = np.array([column(f"{name}_error") for name in names])
        errors = np.where(measured, np.maximum(errors, _SMALLEST_ERROR), _UNMEASURED)
        los, east, north = np.where(measured, values, 0.0)

        corr = np.where(measured[1:].all(0), np.nan_to_num(column("pmra_pmdec_corr")), 0.0)
        cov, gap = corr * errors[1] * errors[2], errors[1] ** 2 - errors[2] ** 2
        angle = 0.5 * np.arctan2(2 * cov, gap)
        major = np.sqrt(0.5 * (errors[1] ** 2 + errors[2] ** 2 + np.hypot(gap, 2 * cov)))
        minor = errors[1] * errors[2] * np.sqrt(1 - corr**2) / major

        def turn(vector: Array) -> np.ndarray:
            return np.array([vector[0], *_rotate(vector[1], vector[2], -angle)])

        axes = frame.axes(column("ra"), column("dec"))
        sun_velocity = np.broadcast_to(np.add(frame.velocity, velocity_offset), (len(axes), 3))
        return cls(
            distance=column("distance"),
            spread=column("distance_error") / column("distance"),
            motion=turn([los, east, north]),
            error=np.array([errors[0], major, minor]),
            sun=turn((axes @ frame.sun).T),
            sun_velocity=turn(np.einsum("nij,nj->in", axes, sun_velocity)),
            angle=angle,
        )

    @property
    def size(self) -> int:
        return self.distance.shape[-1]

    @property
    def measured(self) -> Array:
        return self.error < _UNMEASURED / 2

    def take(self, index: Array) -> Self:
        """The stars at `index`."""
        return type(self)(*(field[..., index] for field in self))

    def axes(self, ra: np.ndarray, dec: np.ndarray, frame: SolarFrame) -> np.ndarray:
        """(star, component, xyz): the Galactocentric direction of each of the three components."""
        along, east, north = np.moveaxis(frame.axes(ra, dec), 1, 0)
        return np.stack([along, *_rotate(east, north, -self.angle[:, None])], axis=1)

    def motions(self) -> dict[str, np.ndarray]:
        """`motion` as a catalog's columns. What they hold where it is unmeasured has no meaning."""
        along, first, second = np.where(self.measured, self.motion, 0)
        east, north = _rotate(first, second, self.angle)
        return {"radial_velocity": along, "pmra": east, "pmdec": north}

    def true_distance(self, z: Array, lognormal: bool) -> tuple[Array, Array]:
        """The distance `z` standard errors from the measured one, and ln of its volume factor."""
        xp = namespace(self, z)
        if lognormal:
            return self.distance * xp.exp(self.spread * z), 3 * self.spread * z
        ratio = xp.maximum(1 + self.spread * z, 1e-3)
        return self.distance * ratio, 2 * xp.log(ratio)

    def radius(self, distance: Array) -> Array:
        """The Galactocentric radius at a distance along each line of sight."""
        return ((distance + self.sun[0]) ** 2 + self.sun[1] ** 2 + self.sun[2] ** 2) ** 0.5

    def velocity(self, distance: Array, dispersion: Array) -> Velocity:
        """The measurement's Gaussian at a distance, times an isotropic one about rest."""
        xp = namespace(self, distance)
        across = KMS_PER_MASYR_KPC * distance
        means, variances, chi2, volume = [], [], 0.0, 1.0
        for axis, scale in enumerate((1.0, across, across)):
            measured = scale * self.motion[axis] + self.sun_velocity[axis]
            variance = (scale * self.error[axis]) ** 2
            shrink = dispersion**2 / (variance + dispersion**2)
            means.append(shrink * measured)
            variances.append(shrink * variance)
            chi2 = chi2 + measured * means[-1] / dispersion**2
            volume = volume * variances[-1] / dispersion**2
        return Velocity(means, variances, 0.5 * (xp.log(volume) - chi2))

    def to_catalog(self, distance: Array, velocity: list[Array]) -> Array:
        """The distance, radial velocity, `pmra` and `pmdec` of a true distance and velocity."""
        los, *across = (v - sun for v, sun in zip(velocity, self.sun_velocity, strict=True))
        east, north = _rotate(across[0], across[1], self.angle)
        xp, scale = namespace(self), KMS_PER_MASYR_KPC * distance
        return xp.array(xp.broadcast_arrays(distance, los, east / scale, north / scale))


class Velocity(NamedTuple):
    """A Gaussian belief about a star's velocity in the halo's rest frame, by component.

    `log_evidence` is the likelihood of the measured motion under the isotropic Gaussian, less a
    constant of the star that depends on neither its distance nor the dispersion.
    """

    mean: list[Array]
    variance: list[Array]
    log_evidence: Array


def log_isotropic(kinetic: Array, dispersion: Array) -> Array:
    """ln of an isotropic Gaussian in velocity, at kinetic energy v^2/2."""
    return -kinetic / dispersion**2 - 1.5 * namespace(dispersion).log(2 * np.pi * dispersion**2)


def _rotate(x: Array, y: Array, angle: Array) -> tuple[Array, Array]:
    xp = namespace(x, angle)
    return xp.cos(angle) * x - xp.sin(angle) * y, xp.sin(angle) * x + xp.cos(angle) * y
