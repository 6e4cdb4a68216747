"""Directions, for finding one star in two places."""

from typing import Any

import numpy as np
import pandas as pd

from galmass.dynamics.frame import unit_vectors
from galmass.errors import CatalogError, OptionError
from galmass.tracers.units import number

RADIUS = 3.0
"""In arcseconds: about the diameter of a LAMOST fibre."""


def checked(table: Any) -> pd.DataFrame:
    """A table from `classify`, also after a trip through a file that turned "" into NaN."""
    needed = ["RAJ2000", "DEJ2000", "SNRg", "Type", "Hgamma_FLAG", "Hgamma_D20"]
    if not isinstance(table, pd.DataFrame) or not set(needed) <= set(table):
        raise CatalogError("The table must be a DataFrame with the columns that classify gives.")
    words = table.filter(
        regex="^(file|survey|name|rv_source|Type|reason|note|label_flag|population|.*_FLAG)$"
    )
    return table.assign(
        **{name: cells.astype("string").fillna("") for name, cells in words.items()}
    )


def directions(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a position, and their unit vectors."""
    ra, dec = table[["RAJ2000", "DEJ2000"]].to_numpy(float).T
    (rows,) = np.nonzero(np.isfinite(ra) & (np.abs(dec) <= 90))
    return rows, unit_vectors(ra[rows], dec[rows])


def chord(radius: Any) -> float:
    """The distance between unit vectors that are ``radius`` arcseconds apart."""
    if not 0 < (arcseconds := number(radius, "arcsec")) <= 60:
        raise OptionError(f"radius must be above 0 and at most 60 arcseconds, not {radius!r}.")
    return float(np.radians(arcseconds / 3600))
