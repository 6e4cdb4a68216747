"""Which of a table's own columns are functions of the stars' velocities."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from galmass.dynamics.frame import SolarFrame
from galmass.tracers import names
from galmass.tracers.table import Column
from galmass.tracers.units import scale

type Array = np.ndarray

# Components of velocity, angular momentum and action; and what needs a potential as well.
_KEY = re.compile(
    r"v(el(ocity)?)?([xyzrt]|phi|theta|tan|tot(al)?|rot|gc)(gc|gal)?|[uvw](lsr|gsr|vel)|speed"
    r"|[lj]([xyzr]|phi|perp|tot)|angularmomentum[xyz]?|pm(tot(al)?)?"
    r"|energy|e(tot|orb|kin)|ecc(en(tricity)?)?|r?(apo|peri)(cent(er|re))?|zmax|circularity"
    r"|(is)?((un)?bound|retrograde|prograde)"
)
_ERROR_NAME = re.compile(r"err|unc|sig|^e_(?!tot|orb|kin)|_e[mp]?$", re.IGNORECASE)
_UNITS = ("km/s", "mas/yr", "kpc km/s", "km2/s2")
_OBSERVABLES = ("ra", "dec", "distance", "radial_velocity", "pmra", "pmdec")

_MAX_ROW_COUNT, _MIN_ROW_COUNT = 2000, 20
_MIN_RANK_CORRELATION = 0.9  # abundances and ages reach about 0.6 with rotation


def is_kinematic(column: Column, stars: Mapping[str, Array], frame: SolarFrame) -> bool:
    """By its name or unit; or else by its correlation with a quantity that we compute."""
    key, stated_unit = names.parse(column.name)
    if _ERROR_NAME.search(column.name):
        return False
    unit = column.unit or stated_unit
    if _KEY.fullmatch(key) or (unit and any(scale(unit, known) for known in _UNITS)):
        return True
    if column.typed.dtype.kind not in "iuf":
        return False
    rows = slice(None, None, len(column.typed) // _MAX_ROW_COUNT + 1)
    values = pd.Series(column.typed.iloc[rows].to_numpy(float, na_value=np.nan))
    if values.nunique() < _MIN_ROW_COUNT:
        return False
    quantities = _compute_kinematics(
        [np.asarray(stars[name])[rows] for name in _OBSERVABLES], frame
    )
    correlation = quantities.assign(column=values).corr("spearman", min_periods=_MIN_ROW_COUNT)
    return bool((correlation["column"].drop("column").abs() > _MIN_RANK_CORRELATION).any())


def _compute_kinematics(observables: list[Array], frame: SolarFrame) -> pd.DataFrame:
    position, velocity = frame.position(*observables[:3]), frame.space_velocity(*observables)
    radius, momentum = np.linalg.norm(position, axis=1), np.cross(position, velocity)
    signed = [
        *velocity.T,
        *momentum.T,
        np.vecdot(position, velocity) / radius,
        momentum[:, 2] / np.hypot(*position.T[:2]),
        observables[3],
        observables[3] + frame.axes(*observables[:2])[:, 0] @ frame.velocity,
    ]
    total_momentum = np.linalg.norm(momentum, axis=1)
    sizes = [np.linalg.norm(velocity, axis=1), total_momentum, total_momentum / radius]
    return pd.DataFrame(np.transpose([*signed, *np.abs(signed), *sizes]))
