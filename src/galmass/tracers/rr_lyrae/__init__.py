"""RR Lyrae stars: distances, systemic velocities and the completeness of their catalogs."""

from galmass.tracers.rr_lyrae.amplitudes import Completeness, completeness
from galmass.tracers.rr_lyrae.reading import systemic_velocities
from galmass.tracers.rr_lyrae.relations import CALIBRATIONS, absolute_magnitude, distance
from galmass.tracers.rr_lyrae.templates import TEMPLATES, velocity_amplitude, velocity_curve

__all__ = [
    "CALIBRATIONS",
    "TEMPLATES",
    "Completeness",
    "absolute_magnitude",
    "completeness",
    "distance",
    "systemic_velocities",
    "velocity_amplitude",
    "velocity_curve",
]
