"""Stars as they would be seen at other distances along their lines of sight."""

from typing import NamedTuple

import numpy as np

from galmass.errors import OptionError
from galmass.tracers import names
from galmass.tracers.view import DERIVED, VELOCITIES, Stars

type Array = np.ndarray

_LENGTHS = {"distance", "distance_error"}
_BANDS = {name: extra for name, extra in names.EXTRAS.items() if (extra.low, extra.high) == (1, 40)}
_BAND_KEYS = {key for extra in _BANDS.values() for key in extra.keys.split()} - {"r", "z"}
_FIXED = {"ra", "dec", *VELOCITIES}
_CLOSE, _FEWEST = 0.9, 20  # a correlation that chance does not give among this many stars


class _Column(NamedTuple):
    values: Array
    kind: str  # "length", "magnitude" or "fixed"


class Mover:
    """Looks up the columns of some stars, and tells how each changes with distance."""

    def __init__(self, stars: Stars) -> None:
        self.stars, self._known = stars, dict[str, _Column]()

    def column(self, name: str, is_apparent: bool = False) -> _Column:
        if is_apparent:
            return _Column(self.stars.numbers(name), "magnitude")
        if name not in self._known:
            self.stars.asked.clear()
            values, meanings = self.stars[name], set(self.stars.asked)
            self._known[name] = _Column(values, self._kind(name, values, meanings))
        return self._known[name]

    def _kind(self, name: str, values: Array, meanings: set[str]) -> str:
        if meanings & _LENGTHS:
            return "length"
        if meanings & _FIXED or values.dtype.kind != "f":
            return "fixed"
        modulus = 5 * np.log10(self.stars["distance"])
        known = np.isfinite(values + modulus)
        is_band = meanings & {*_BANDS, "distance_modulus"} or names.parse(name)[0] in _BAND_KEYS
        if is_band:
            return "magnitude"
        if len(np.unique(values[known])) < _FEWEST:  # too few stars, or a setting of each program
            return "fixed"
        if np.std((values - modulus)[known]) < np.std(modulus[known]) / 2:
            return "magnitude"
        from scipy.stats import rankdata  # slow to import, and seldom needed

        ranks = np.abs([values, *(self.stars[place] for place in ("distance", "r", "z"))])[:, known]
        ranks = rankdata(ranks, axis=1)
        if np.abs(np.corrcoef(ranks)[0, 1:]).max() > _CLOSE:
            raise OptionError(
                f"A cut or the selection reads {name!r}, which changes with distance in a way that "
                'galmass cannot follow. Write it with stars["distance"], stars["r"] or stars["z"]; '
                f'or, for an apparent magnitude, stars.apparent("{name}").'
            )
        return "fixed"


class Moved(Stars):
    """Some rows, each at another distance.

    Attributes:
        has_moved: Whether anything has been looked up that depends on distance.
    """

    def __init__(self, mover: Mover, rows: Array, distance: Array) -> None:
        super().__init__(mover.stars.columns, mover.stars.frame)
        self._mover, self._rows, self.has_moved = mover, rows, False
        self._ratio = distance / mover.column("distance").values[rows]
        self.direction = mover.stars.direction[rows]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, name: str) -> Array:
        return DERIVED[name](self) if name in DERIVED else self._move(self._mover.column(name))

    def apparent(self, name: str) -> Array:
        return self._move(self._mover.column(name, is_apparent=True))

    def _move(self, column: _Column) -> Array:
        values = column.values[self._rows]
        self.has_moved |= column.kind != "fixed"
        if column.kind == "magnitude":
            return values + 5 * np.log10(self._ratio)
        return values * self._ratio if column.kind == "length" else values
