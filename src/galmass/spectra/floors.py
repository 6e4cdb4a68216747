"""Errors that the noise of the pixels does not account for. They are added in quadrature.

`benchmarks/spectra_errors.py` measures those of LAMOST, on stars that it observed twice. No such
stars were at hand for SDSS or DESI: their line measures take LAMOST's floors, and those of their
velocities are assumed.
"""

import numpy as np

type Array = np.ndarray

VELOCITY = {"LAMOST": 9.0, "SDSS": 5.0, "DESI": 2.0}
"""In km/s, on a velocity from the survey's own pipeline."""

BALMER_VELOCITY = 10.0
"""In km/s: what those of the MILES A stars, which are at rest, come to."""

LINES = {"D20": 0.8, "fm": 0.012, "b": 0.3, "c": 0.05}
INDICES = {"EW_Hgamma": 0.2, "EW_G4300": 0.0}


def of_velocity(surveys: Array) -> Array:
    return np.array([VELOCITY.get(survey, 0.0) for survey in surveys])


def widen(columns: dict[str, Array], surveys: Array) -> None:
    """Add the floors to the errors of the line measures that came from a survey."""
    applies = of_velocity(surveys) > 0
    for name in [name for name in columns if name.startswith("e_")]:
        is_index = name.startswith("e_EW_")
        floor = INDICES.get(name[2:], 0.0) if is_index else LINES[name.rpartition("_")[2]]
        columns[name] = np.hypot(columns[name], floor * applies)
