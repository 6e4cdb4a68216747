"""What is known of the tracers' density profile from outside the catalog."""

import math
import numbers
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from galmass.errors import OptionError
from galmass.tracers.units import number

SATELLITE_SLOPES = {"clusters": (3.5, 0.4), "dwarfs": (2.3, 0.4)}
PARAMETERS = "inner_slope", "outer_slope", "break_radius", "sharpness"
"""What a fit calls the fields of a `Density`, in their order."""


@dataclass(frozen=True)
class Density:
    """A density r^-inner that steepens to r^-outer. Each field is (mean, sd), or a fixed number.

    The defaults are for halo stars: a summary of the studies listed in the manual.

    Attributes:
        break_radius: In kpc.
        sharpness: The slope is inner + (outer - inner) / (1 + (break_radius / r)^sharpness).
    """

    inner: Any = (2.5, 0.4)
    outer: Any = (4.3, 0.6)
    break_radius: Any = (22.0, 3.0)
    sharpness: Any = 4.0

    def __post_init__(self) -> None:
        for name, value in vars(self).copy().items():
            if name == "break_radius":
                pair = value if isinstance(value, tuple | list) else (value, 0)
                value = [number(each, "kpc") for each in pair]
            mean, sd = mean_and_sd(value, name)
            if mean <= 0 and name != "inner":
                raise OptionError(f"A density's {name} must be above zero, not {mean:g}.")
            object.__setattr__(self, name, (mean, sd))

    @property
    def parameters(self) -> dict[str, tuple[float, float]]:
        """(mean, sd) of each field, by its name in a fit."""
        return dict(zip(PARAMETERS, astuple(self), strict=True))

    def bends_among(self, radii: np.ndarray) -> bool:
        """Whether a quarter of the tracers lie inside the end of the bend.

        Velocities feel the density beyond the stars, so a break farther out matters too.
        """
        return bool(np.quantile(radii, 0.25) < self.break_radius[0] * 4 ** (1 / self.sharpness[0]))

    def mean_slope(self, radii: np.ndarray) -> tuple[float, float]:
        """(mean, sd) of one slope: the two, weighted by the tracers on each side of the break."""
        share = np.mean(radii < self.break_radius[0])
        mean, sd = share * np.array(self.inner) + (1 - share) * np.array(self.outer)
        return float(mean), float(sd)


def mean_and_sd(value: Any, what: str) -> tuple[float, float]:
    """Read a number, a pair (mean, sd) or a normal distribution of NumPyro or SciPy."""
    try:
        mean, sd = map(float, _unpack_normal(value))
    except TypeError, ValueError:
        mean = sd = math.nan
    if isinstance(value, str) or not (math.isfinite(mean) and 0 <= sd < math.inf):
        raise OptionError(f"{what} must be a number or a pair (mean, sd), not {value!r}.")
    return mean, sd


def _unpack_normal(value: Any) -> Any:
    """The mean and sd of a number or a normal distribution. Anything else is returned as it is."""
    if isinstance(value, numbers.Real):
        return value, 0.0
    match type(value).__module__.partition(".")[0], type(value).__name__:
        case "numpyro", "Normal":
            return value.loc, value.scale
        case "scipy", "Normal" | "StandardNormal":
            return value.mean(), value.standard_deviation()
        case "scipy", "rv_continuous_frozen" if value.dist.name == "norm":
            return value.mean(), value.std()
    return value
