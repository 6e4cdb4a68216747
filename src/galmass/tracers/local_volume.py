"""The Milky Way's dwarf galaxies and star clusters, from the Local Volume Database."""

import pandas as pd

from galmass.tracers import published

DISTANCE_ERROR = 0.05
"""The fraction that is taken where a table of clusters or dwarfs gives none."""

_NAMES = {
    "dist_kpc": "distance",
    "dist_err": "distance_error",
    "vlos_kms": "radial_velocity",
    "vlos_err": "radial_velocity_error",
    "pmra_err": "pmra_error",
    "pmdec_err": "pmdec_error",
}


def satellites() -> pd.DataFrame:
    """The known satellites of the Milky Way (Pace 2025, Open Journal of Astrophysics 8, 142).

    Returns:
        One row for each object, with galmass's column names and units. ``kind`` is "dwarf",
        "globular" or "ambiguous", ``host`` is the ``key`` of the galaxy that it orbits, and
        ``confirmed`` is 0 for a candidate. Globular clusters have no distance error.
    """
    return published.table("mw_satellites").rename(columns=_NAMES)


def globular_clusters() -> pd.DataFrame:
    """The confirmed globular clusters, without those of the Sagittarius dwarf.

    Returns:
        Rows of :func:`satellites` at all radii, with distance errors of 5%.
    """
    table = satellites()
    keep = (table.kind == "globular") & (table.confirmed == 1) & (table.host != "sagittarius_1")
    clusters = table[keep].reset_index(drop=True)
    return clusters.assign(distance_error=DISTANCE_ERROR * clusters.distance)
