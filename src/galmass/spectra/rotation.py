"""BHB stars of the disc and of the halo, told by their rotation: the paper's section V.4."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from galmass.dynamics.frame import solar_frame
from galmass.errors import CatalogError, OptionError
from galmass.spectra.dereddening import clear_g
from galmass.spectra.rules import BHB
from galmass.tracers.bhb.relations import distance as candle_distance
from galmass.tracers.bhb.relations import from_gaia
from galmass.tracers.units import number

type Array = np.ndarray
DISC_SPEED = 200.0
"""In km/s."""
_NEEDED = ("RAJ2000", "DEJ2000", "radial_velocity", "pmra", "pmdec")
_STRONG_PARALLAX = 10  # times its error, which then rivals a BHB star's brightness


def disc_or_halo(
    table: pd.DataFrame, *, speed: Any = DISC_SPEED, frame: Any = None
) -> pd.DataFrame:
    """Add each star's rotation about the Galaxy, and each BHB star's population.

    `classify` and `label` do this themselves if their ``colors`` have proper motions.

    Args:
        table: Their result. Distances come from a column ``distance``, in kpc, if you add one;
            else from a parallax of 10 sigma; else, for a BHB star, from its Gaia photometry; else
            from a parallax of 5 sigma.
        speed: From which a star is the disc's, in km/s.
        frame: As for `fit_mass`.

    Returns:
        A copy with ``V_phi``, in km/s and positive as the disc turns; and ``population``, which is
        "disc" or "halo" for a BHB star that has it, and otherwise "".
    """
    if not isinstance(table, pd.DataFrame) or not set(_NEEDED) <= set(table):
        raise CatalogError(f"The table must be a DataFrame with the columns {', '.join(_NEEDED)}.")
    if not np.isfinite(limit := number(speed, "km/s")):
        raise OptionError(f"speed must be a number of km/s, not {speed!r}.")
    return table.assign(**rotation(table, limit, frame))


def rotation(
    columns: Mapping[str, Any], speed: float = DISC_SPEED, frame: Any = None
) -> dict[str, Array]:
    """The columns that `disc_or_halo` adds."""
    sun, blank = solar_frame(frame), np.full(len(columns["pmra"]), np.nan)

    def get(name: str) -> Array:
        return np.asarray(columns.get(name, blank), float)

    is_bhb = get("p_BHB") > 0.5
    if "Type" in columns:
        is_bhb = pd.Series(columns["Type"]).isin([BHB]).to_numpy()
    bp_rp = get("bp_rp0")
    g, g_r, _ = from_gaia(clear_g(get("Gmag"), get("EBV"), bp_rp), bp_rp)
    # The cuts pass many dwarfs, which a BHB star's brightness would put far too far.
    candle = np.where(is_bhb & ~(get("p_BHB") <= 0.5), candle_distance(g, g_r).value, np.nan)
    distance, parallax, error = get("distance"), get("parallax"), get("parallax_error")
    strong, fair = (
        1 / np.where(parallax > x * error, parallax, np.nan) for x in (_STRONG_PARALLAX, 5)
    )
    for other in (strong, candle, fair):
        distance = np.where(distance > 0, distance, other)
    ra, dec, *motion = map(get, _NEEDED)
    x, y, _ = sun.position(ra, dec, distance).T
    vx, vy, _ = sun.space_velocity(ra, dec, distance, *motion).T
    v_phi = (y * vx - x * vy) / np.hypot(x, y)
    population = np.select(
        [is_bhb & (v_phi >= speed), is_bhb & (v_phi < speed)], ["disc", "halo"], ""
    )
    return {"V_phi": v_phi, "population": population.astype(object)}
