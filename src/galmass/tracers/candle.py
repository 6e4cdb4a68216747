"""What the reader needs of a kind of star whose distance follows from its light."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from galmass.tracers.columns import Finder
from galmass.tracers.motions import find_radial_velocity, read_radial_velocity

Columns = dict[str, np.ndarray]
NO_REDDENING = "no reddening"


@dataclass(frozen=True)
class Candle:
    """A kind of standard candle. Its subclasses describe the options."""

    calibration: str | None = None
    ebv: float | str | None = None

    name: ClassVar[str]
    scatter: ClassVar[float]
    pulsates: ClassVar[bool] = False

    def distances(
        self, finder: Finder, stars: Columns, first_rows: Callable[[], np.ndarray]
    ) -> Columns:
        """``distance``, ``distance_error`` and what they rest on.

        Args:
            stars: The positions.
            first_rows: Gives, for each row, the first one of the same star.
        """
        raise NotImplementedError

    def screen(self, finder: Finder) -> None:
        """Give a reason to the rows that are not stars of this kind."""

    def read_velocities(self, finder: Finder) -> Columns:
        """``radial_velocity`` and its error, and anything that combining them will need."""
        return read_radial_velocity(finder, find_radial_velocity(finder))

    def combine_velocities(self, finder: Finder, stars: Columns, first: np.ndarray) -> bool:
        """Put each star's velocity in its first row, or return False for the usual average."""
        return False
