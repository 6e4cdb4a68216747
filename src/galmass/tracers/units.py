"""Units as catalogs spell them."""

import math
import re
import warnings
from functools import lru_cache
from numbers import Real
from typing import Any

from galmass.tracers.latex import strip_latex

SPEED_OF_LIGHT = 299_792.458  # km/s

_OUR_UNITS = {
    **dict.fromkeys(("ra", "dec", "l", "b"), "deg"),
    **dict.fromkeys(("pmra", "pmdec", "pml", "pmb"), "mas/yr"),
    "distance": "kpc",
    "distance_modulus": "mag",
    **dict.fromkeys(("radial_velocity", "systemic_velocity"), "km/s"),
}
_SPELLINGS = {
    r"^[\w ]*\[(.*)\]$|^\((.*)\)$": r"\1\2",  # Angle[deg]
    r"\bdeg(ree)?s\b": "deg",
    r'^"?(hrs?|hours?|h+[: ]?m+[: ]?s+(\.s+)?)"?$': "h",
    r'^"?(\+?d+[: ]?m+[: ]?s+(\.s+)?|°)"?$': "deg",
    r"^days$": "d",
    r"\bmpc\b": "Mpc",
    r"\b(sec|seconds?)\b": "s",
    r"\b(years?|yrs|y)\b": "yr",
    r"^km_?s$": "km/s",
    r"^mas_?yr$": "mas/yr",
    r"\b(muas|microarcsec)\b": "uas",
    r"\.(?=[a-z])": " ",  # mas.yr-1
}


def our_unit(name: str) -> str:
    """The unit in which galmass holds a quantity or its error; "" if it has none."""
    return _OUR_UNITS.get(name.removesuffix("_error"), "")


def number(value: Any, unit: str) -> float:
    """An option that is a number in ``unit`` or a Quantity; NaN if it is neither."""
    if isinstance(value, Real):
        return float(value)
    from astropy.units import Quantity

    try:
        return float(Quantity(value, unit).value)
    except TypeError, ValueError:
        return math.nan


@lru_cache(maxsize=256)
def scale(unit: str, target: str) -> float | None:
    """The factor from ``unit`` to ``target``, or None if it is unreadable or of another kind."""
    if unit == target or not unit or not target:
        return 1.0
    if unit == "redshift" and target == "km/s":
        return SPEED_OF_LIGHT

    from astropy import units

    plain = strip_latex(unit)
    for spelling in (plain, plain.lower()):
        for pattern, replacement in _SPELLINGS.items():
            spelling = re.sub(pattern, replacement, spelling)
        if spelling == "h" and target == "deg":
            spelling = "hourangle"
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = units.Unit(spelling)
            if isinstance(parsed, units.UnitBase):  # a logarithmic unit has no factor
                return float(parsed.to(target))
        except ValueError:
            continue
    return None
