"""A snapshot's particles: reading them, checking them, and summing their mass."""

from collections.abc import Callable
from typing import Any

import numpy as np
from astropy import units as u

from galmass.errors import CatalogError
from galmass.tracers import names
from galmass.tracers.columns import Finder, open_table
from galmass.tracers.units import scale

_UNITS = dict.fromkeys("xyz", "kpc") | dict.fromkeys(["vx", "vy", "vz"], "km/s") | {"mass": "Msun"}


def read_particles(table: Any) -> tuple[Any, Any, Any, Any]:
    """The arguments of a `Snapshot`."""
    keys = [*_UNITS, "tracer"]
    finder = open_table(table, keys=keys)
    found = {key: _column(finder, key) for key in keys}
    if missing := [key for key in _UNITS if key != "mass" and found[key] is None]:
        raise CatalogError(f"The snapshot has no {', '.join(missing)}. {finder.listing()}")
    position, velocity = (np.transpose([found[v + axis] for axis in "xyz"]) for v in ("", "v"))
    tracers = found["tracer"]
    if tracers is not None and not np.isin(tracers, (0, 1)).all():
        raise CatalogError("The column tracer must hold 0 or 1 for each particle.")
    return position, velocity, found["mass"], None if tracers is None else tracers == 1


def checked(
    position: Any, velocity: Any, tracers: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In kpc and km/s, and the indices of the tracers."""
    position = _array("position", position, "kpc")
    velocity = _array("velocity", velocity, "km/s")
    if position.ndim != 2 or position.shape[1] != 3 or velocity.shape != position.shape:
        raise CatalogError("position and velocity must both have the shape (particles, 3).")
    chosen = np.ones(len(position), bool) if tracers is None else np.asarray(tracers)
    if chosen.dtype != bool or chosen.shape != (len(position),) or not chosen.any():
        raise CatalogError("tracers must be True or False for each particle, and True for some.")
    _check_frame(position[chosen], velocity[chosen])
    return position, velocity, np.flatnonzero(chosen)


def _array(name: str, values: Any, unit: str) -> np.ndarray:
    try:
        array = u.Quantity(values, unit, dtype=float).value
    except TypeError, ValueError:
        raise CatalogError(f"The snapshot's {name} must be numbers in {unit}.") from None
    if bad := np.count_nonzero(~np.isfinite(array)):
        raise CatalogError(
            f"The snapshot's {name} has {bad} values that are missing or not numbers."
        )
    return array


def _column(finder: Finder, key: str) -> np.ndarray | None:
    found = finder.candidates([key])
    if len(found) > 1:
        raise CatalogError(f"{len(found)} columns of the snapshot could be {key}. Keep one.")
    for column in found:
        unit = column.unit or names.parse(column.name)[1]
        if (factor := scale(unit, _UNITS.get(key, ""))) is None:
            raise CatalogError(f'Column "{column.name}" is in "{unit}", and not in {_UNITS[key]}.')
        truth = column.text.str.lower().map({"true": 1, "false": 0}) if key == "tracer" else np.nan
        return np.fmax(factor * column.numbers, np.asarray(truth, float))
    return None


def mass_profile(position: np.ndarray, mass: Any) -> Callable[[np.ndarray], Any] | None:
    if mass is None or callable(mass):
        return mass
    masses, r = _array("mass", mass, "Msun"), np.linalg.norm(position, axis=1)
    if masses.shape not in ((), r.shape) or (masses < 0).any():
        raise CatalogError("mass must be a function of radius, or zero or more for each particle.")
    order = np.argsort(r)
    r, within = r[order], np.append(0, np.broadcast_to(masses, r.shape)[order].cumsum())
    if not 1e9 < within[-1] < 1e16:
        raise CatalogError(f"The particles weigh {within[-1]:.3g} in all. Give their mass in Msun.")
    return lambda radii: within[np.searchsorted(r, radii)]


def _check_frame(position: np.ndarray, velocity: np.ndarray) -> None:
    for name, values, unit, (least, most) in [
        ("position", position, "kpc", (1, 1000)),
        ("velocity", velocity, "km/s", (20, 2000)),
    ]:
        centre = np.median(values, axis=0)
        size = np.median(np.linalg.norm(values - centre, axis=1))
        if not least < size < most:
            raise CatalogError(f"The tracers' {name} spreads over {size:.3g}. Give it in {unit}.")
        if np.linalg.norm(centre) > size * (0.5 + 3 / np.sqrt(len(values))):
            raise CatalogError(
                f"The tracers' median {name} is {centre.round().tolist()} {unit}. Subtract that of "
                "the galaxy's centre."
            )
