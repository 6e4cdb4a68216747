"""`Snapshot`: a simulated galaxy, observed as a survey would and weighed as the Milky Way is."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from astropy import units as u
from scipy.spatial.transform import Rotation

from galmass.dynamics.frame import solar_frame
from galmass.dynamics.mocks import measure
from galmass.errors import OptionError
from galmass.options import as_radii
from galmass.tracers import Selection, cuts
from galmass.tracers.sample import radial_limits
from galmass.tracers.units import number
from galmass.tracers.view import Stars
from galmass.trust.particles import checked, mass_profile, read_particles
from galmass.trust.recovery import Recovery, recover

_MAGNITUDE = "phot_g_mean_mag"


class Snapshot:
    """Particles about a galaxy's centre, at rest, with its disc in the x-y plane.

    Args:
        position, velocity: (particle, xyz), in kpc and km/s or as Quantities.
        mass: In Msun, of each particle or of every one, whose sum is the true profile. Or that
            profile itself, as a function of radii in kpc.
        tracers: True for each particle that can be observed. By default all.
    """

    def __init__(self, position: Any, velocity: Any, mass: Any = None, tracers: Any = None) -> None:
        position, velocity, self._particles = checked(position, velocity, tracers)
        self.position, self.velocity = position[self._particles], velocity[self._particles]
        self._profile = mass_profile(position, mass)

    @classmethod
    def read(cls, table: Any) -> Self:
        """From a table or file with x, y, z, vx, vy, vz, and perhaps mass and tracer (0 or 1)."""
        return cls(*read_particles(table))

    def mass(self, r: Any) -> u.Quantity:
        """The true mass within `r`."""
        if self._profile is None:
            raise OptionError("The snapshot has no true mass. Give its particles' mass.")
        return u.Quantity(self._profile(as_radii(r)), u.Msun)

    def observe(
        self,
        n: int | None = None,
        *,
        azimuth: Any = 30.0,
        frame: Any = None,
        footprint: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
        magnitude_limits: Any = None,
        absolute_magnitude: float = 0.5,
        r_range: tuple[Any, Any] | None = None,
        distance_error: float = 0.06,
        velocity_error: Any = None,
        proper_motion_error: Any = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Tracers chosen by their measured distance, with the columns of `mock_catalog`.

        Args:
            n: The most stars. No particle is used twice; its index is in the column `particle`.
            azimuth: Of the Sun, in degrees anticlockwise from the negative x axis.
            frame: The Sun's distance, height and motion.
            footprint: Says which (ra, dec), in degrees, are observed. By default the whole sky.
            magnitude_limits: (bright, faint) in Gaia's G, or the faint one alone.
            absolute_magnitude: Of the tracers, in G.
            r_range: Limits on the measured Galactocentric radius.
            distance_error: The scatter in ln(distance).
            velocity_error, proper_motion_error: In km/s and mas/yr: numbers, or functions of G. By
                default those of DESI and of Gaia DR3.
        """
        frame, rng, turn = solar_frame(frame), np.random.default_rng(seed), number(azimuth, "deg")
        if not (
            np.isfinite(turn) and 0 <= number(distance_error, "") < 1 and (n is None or n >= 1)
        ):
            raise OptionError(
                "observe needs n >= 1, an azimuth in degrees and 0 <= distance_error < 1."
            )
        if not (footprint is None or callable(footprint)):
            raise OptionError("footprint must be a function of ra and dec, in degrees.")
        rotation = Rotation.from_euler("z", turn, degrees=True).as_matrix()
        position = self.position @ rotation
        ra, dec, distance = frame.sky(position)
        distance *= np.exp(distance_error * rng.normal(size=len(distance)))
        g = absolute_magnitude + 5 * np.log10(100 * distance)
        view = Stars({"ra": ra, "dec": dec, "distance": distance, _MAGNITUDE: g}, frame)
        inner, outer = radial_limits(r_range, 0.0)
        seen = (view["r"] >= inner) & (view["r"] <= outer)
        seen &= _selection(magnitude_limits).chance(view) > 0
        (rows,) = np.nonzero(seen & np.asarray(footprint(ra, dec) if footprint else True, bool))
        if not len(rows):
            raise OptionError("No particle is within the footprint, magnitude limits and r_range.")
        rows = np.sort(rng.permutation(rows)[: n and int(n)])
        errors = (_errors(error, g[rows]) for error in (velocity_error, proper_motion_error))
        motion = position[rows], self.velocity[rows] @ rotation
        stars = measure(*motion, distance[rows], distance_error, g[rows], frame, rng, *errors)
        return stars.assign(particle=self._particles[rows])

    def recover(
        self,
        inner: Sequence[Any] = (30, 40, 50),
        r: Any = (50, 100),
        *,
        n: int | None = 6000,
        jeans: bool = False,
        options: Mapping[str, Any] | None = None,
        progress: bool = True,
        **survey: Any,
    ) -> Recovery:
        """Observe the galaxy once, fit it from several inner limits, and compare with the truth.

        Args:
            inner: The limits, in kpc.
            r: The radii of the masses that are tabulated.
            n: The most stars beyond the least limit.
            jeans: Whether to use `fit_jeans` in place of `fit_mass`.
            options: For those. By default the selection is the survey's own, the only cut is the
                disc's, and there is no LMC.
            survey: For `observe`.
        """
        limits, radii = np.unique(as_radii(inner)), np.unique(as_radii(r, positive=True))
        if not (limits.size and radii.size and np.all(self.mass(radii).value > 0)):
            raise OptionError("Give at least one inner limit, and radii that hold some true mass.")
        if unknown := sorted(survey.keys() - inspect.signature(self.observe).parameters.keys()):
            raise OptionError(
                f"observe has no {unknown[0]}. Give the fit's own in options={{...}}."
            )
        stars = self.observe(n, **{"r_range": (limits[0], np.inf), **survey})
        usual = {"selection": _selection(survey.get("magnitude_limits")), "clean": cuts.disc()}
        usual |= {"reflex": False, "frame": survey.get("frame"), "tracer": "stars"}
        usual["check_motions"] = False  # `observe` computed them, and the snapshot is at rest
        return recover(self, stars, limits, radii, jeans, usual | dict(options or {}), progress)


def _selection(magnitude_limits: Any) -> Selection:
    return Selection(None, magnitude_limits, None if magnitude_limits is None else _MAGNITUDE)


def _errors(option: Any, g: np.ndarray) -> np.ndarray | None:
    if option is None:
        return None
    errors = np.broadcast_to(option(g) if callable(option) else number(option, ""), g.shape)
    if not np.all(errors >= 0):
        raise OptionError("An error must be a plain number, zero or more, or a function of G.")
    return errors
