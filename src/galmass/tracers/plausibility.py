"""Sizes that no sample of Milky Way tracers can have, and the unit that would explain them.

A unit given in ``units=`` is taken at its word.
"""

import numpy as np

from galmass.dynamics.constants import KMS_PER_MASYR_KPC
from galmass.errors import CatalogError
from galmass.option_syntax import format_option
from galmass.tracers.columns import Field, Finder
from galmass.tracers.table import some_rows
from galmass.tracers.units import our_unit

_MAX_OUTSIDE_FRACTION = 0.1  # of the latitudes, that may lie beyond a pole as mere bad rows


def check_angles(finder: Finder, lon: Field, lat: Field) -> None:
    """Refuse swapped axes, and radians and hours that came without a unit."""
    x, y = (np.abs(field.values[some_rows(lon.values)]) for field in (lon, lat))
    outside_count = np.count_nonzero((y > 90) & (y <= 360))
    if outside_count > max(1, _MAX_OUTSIDE_FRACTION * len(y)) and not (x > 90).any():
        raise CatalogError(
            f'The axes of "{lon.column.name}" and "{lat.column.name}" are swapped: the first lies '
            f"within +-90 degrees, and {outside_count / len(y):.0%} of the second beyond. Exchange "
            "the two columns."
        )
    if lon.unit or np.fmax.reduce(lon.values) > 24:
        return
    both = np.isfinite(lon.values + lat.values)
    if both.sum() < 10:
        return
    x, y = lon.values[both], lat.values[both]
    if np.abs(x).max() <= 2 * np.pi and np.abs(y).max() <= np.pi / 2 and np.ptp(x) > 2:
        _refuse(finder, [lon, lat], "rad", "radians", "no angle exceeds 2 pi")
    if lon.name == "ra" and x.min() >= 0 and 18 < x.max() <= 24 and np.ptp(y) > 60:
        _refuse(finder, [lon], "hourangle", "hours", "no value exceeds 24")


def check_distance(finder: Finder, distance: Field) -> None:
    """Refuse parsecs."""
    if (size := _typical(distance.values)) > 1000:
        _refuse(finder, [distance], "pc", "parsecs", f"the median is {size:,.0f} kpc")


def check_distance_error(finder: Finder, error: Field, distance: np.ndarray) -> None:
    """Refuse errors in parsecs beside distances in kpc."""
    if _typical(error.values) > 5 * _typical(distance):
        _refuse(finder, [error], "pc", "parsecs", "the errors far exceed the distances")


def check_velocity(finder: Finder, field: Field) -> None:
    """Refuse m/s, in a velocity or its error."""
    if (size := _typical(field.values)) > (500 if field.name.endswith("_error") else 3000):
        _refuse(finder, [field], "m/s", "m/s", f"the median size is {size:,.0f} km/s")


def check_motions(finder: Finder, fields: list[Field], distance: np.ndarray) -> None:
    """Refuse arcseconds and micro-arcseconds, by the speeds that they imply."""
    rows = [some_rows(field.values) for field in fields]
    speeds = [
        (f, KMS_PER_MASYR_KPC * distance[r] * f.values[r])
        for f, r in zip(fields, rows, strict=True)
    ]
    slow = [
        field
        for field, speed in speeds
        if not field.name.endswith("_error") and field.count > 2 and _typical(speed, 0.9) < 3
    ]
    _refuse(finder, slow, "arcsec/yr", "arcseconds per year", "the stars move at under 3 km/s")
    fast = [field for field, speed in speeds if _typical(speed) > 10_000]
    _refuse(finder, fast, "uas/yr", "micro-arcseconds per year", "speeds exceed 10,000 km/s")


def _typical(values: np.ndarray, quantile: float = 0.5) -> float:
    """A quantile of the sizes that are neither zero nor missing; NaN if there are none."""
    sizes = np.abs(values[some_rows(values)])
    sizes = sizes[sizes > 0]
    k = int(quantile * len(sizes))
    return float(np.partition(sizes, k)[k]) if len(sizes) else np.nan


def _refuse(finder: Finder, fields: list[Field], unit: str, words: str, evidence: str) -> None:
    fields = [field for field in fields if not finder.user_unit(field.name, field.column)]
    if fields:
        theirs = " and ".join(f'"{field.column.name}"' for field in fields)
        raise CatalogError(
            f"{theirs} must be in {words}: read as {fields[0].unit or our_unit(fields[0].name)}, "
            f"{evidence}. Pass {format_option('units', {field.name: unit for field in fields})}, "
            "or the true unit if it is another."
        )
