"""The stars as a cut sees them."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from galmass.dynamics.constants import KMS_PER_MASYR_KPC
from galmass.dynamics.frame import SolarFrame, angles, unit_vectors
from galmass.errors import OptionError
from galmass.tracers import extras, names, sagittarius
from galmass.tracers.columns import Finder
from galmass.tracers.galactic import galactic_axes
from galmass.tracers.kinematic_columns import is_kinematic
from galmass.tracers.table import Column, floats

type Array = np.ndarray
VELOCITIES = {"radial_velocity", "systemic_velocity", "pmra", "pmdec", "pml", "pmb"}


class MissingColumnError(LookupError):
    """The table lacks a column that a cut needs."""


class Stars:
    """Columns by name, as NumPy arrays.

    A name is one of the catalog's columns, an extra such as ``teff``, a column of the input, or:

    - ``r``, ``z``: Galactocentric radius and height in kpc;
    - ``l``, ``b``: Galactic coordinates in degrees;
    - ``sgr_longitude``, ``sgr_latitude``: along the Sagittarius stream, in degrees;
    - ``v_gsr``: line-of-sight velocity in the Galaxy's rest frame, in km/s;
    - ``v_phi``: azimuthal velocity in km/s, which is negative for the disc.

    Args:
        columns: At least ``ra``, ``dec`` and ``distance``. They may be points along lines of
            sight as well as stars.
        source: The input table, for any other column.

    Attributes:
        asked: The names that have been looked up.
        input_columns: Those of the input that have been looked up and that we did not read.
    """

    def __init__(self, columns: Any, frame: SolarFrame, source: Finder | None = None) -> None:
        self.columns, self.frame, self.source = columns, frame, source
        self.asked: set[str] = set()
        self.input_columns: set[Column] = set()

    def __len__(self) -> int:
        return len(self.columns["ra"])

    def __getitem__(self, name: str) -> Array:
        self.asked.add(name)
        if name in DERIVED:
            return DERIVED[name](self)
        if name in self.columns:
            return _plain(self.columns[name])
        if self.source is not None and name in names.EXTRAS and names.EXTRAS[name].low > -np.inf:
            if (values := extras.numbers(self.source, name, record=False)) is not None:
                return values
        elif self.source is not None and (column := _find(self.source, name)):
            meanings = {ours for ours, c in self.source.origins.items() if c is column}
            self.asked |= meanings
            if not meanings:
                self.input_columns.add(column)
            return _plain(column.typed)
        raise MissingColumnError(f"no {name} column")

    def clear_lookups(self) -> None:
        """Forget which columns have been looked up."""
        self.asked.clear()
        self.input_columns.clear()

    def has_read_velocities(self) -> bool:
        """Whether a column that has been looked up is a velocity, or is computed from them."""
        return bool(self.asked & VELOCITIES) or any(
            is_kinematic(column, self.columns, self.frame) for column in self.input_columns
        )

    def numbers(self, name: str) -> Array:
        """A column that must hold numbers."""
        try:
            return self[name].astype(float)
        except ValueError:
            raise OptionError(f"The column {name!r} must hold numbers.") from None

    def apparent(self, name: str) -> Array:
        """A column of apparent magnitudes, which a selection must change with distance."""
        return self.numbers(name)

    @cached_property
    def direction(self) -> Array:
        """ICRS unit vectors (star, xyz)."""
        return unit_vectors(self["ra"], self["dec"])

    def _along(self, vector: Any) -> Array:
        """The part of a Galactocentric vector that lies along each line of sight."""
        return self.direction @ (vector @ self.frame.rotation)

    def _coordinate(self, axis: int) -> Array:
        return self.frame.sun[axis] + self["distance"] * self._along(np.eye(3)[axis])

    @cached_property
    def _r(self) -> Array:
        sun, distance = self.frame.sun, self["distance"]
        return np.sqrt(sun @ sun + distance * (distance + self._along(2 * sun)))

    def _v_gsr(self) -> Array:
        return self["radial_velocity"] + self._along(np.array(self.frame.velocity))

    def _v_phi(self) -> Array:
        x, y = self._coordinate(0), self._coordinate(1)
        rotation, (sun_x, sun_y, _) = self.frame.rotation, self.frame.velocity
        a, b, c = self.direction.T  # east is (-b, a, 0), and north the pole less c times this
        scale = KMS_PER_MASYR_KPC * self["distance"] / np.sqrt(a * a + b * b + 1e-300)
        east, north, out = scale * self["pmra"], scale * self["pmdec"], self["radial_velocity"]
        level = out - north * c
        vx, vy = rotation[:2] @ [level * a - east * b, level * b + east * a, level * c + north]
        return (x * (vy + sun_y) - y * (vx + sun_x)) / np.sqrt(x * x + y * y)


def _find(source: Finder, name: str) -> Column | None:
    def among(columns: list[Column]) -> Column | None:
        alike = [column for column in columns if column.name.lower() == name.lower()]
        return max(alike, key=lambda column: column.name == name, default=None)

    column, fetch = source.chosen.get(name) or among(source.table.columns), source.table.fetch
    return among(fetch(name)) if column is None and fetch else column


def _plain(column: Any) -> Array:
    """Missing text is "" and a missing number NaN; but 0 among ids that floats would round."""
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column)
    if column.dtype.kind not in "biuf":
        return column.to_numpy(object, na_value="")
    if column.dtype.kind in "iu" and (column > 2**53).any():
        return column.to_numpy(np.int64, na_value=0)
    return floats(column) if column.hasnans else column.to_numpy(column.dtype.numpy_dtype)


DERIVED: Mapping[str, Callable[[Stars], Array]] = {
    "r": lambda stars: stars._r,
    "z": lambda stars: stars._coordinate(2),
    "l": lambda stars: angles(stars.direction @ galactic_axes())[0],
    "b": lambda stars: angles(stars.direction @ galactic_axes())[1],
    "sgr_longitude": lambda stars: angles(stars.direction @ sagittarius.FROM_ICRS.T)[0],
    "sgr_latitude": lambda stars: angles(stars.direction @ sagittarius.FROM_ICRS.T)[1],
    "v_gsr": Stars._v_gsr,
    "v_phi": Stars._v_phi,
}
