"""Checking the options that say how to sample, and radii."""

import numbers
from typing import Any

import numpy as np
from astropy import units

from galmass.errors import OptionError, one_of
from galmass.inference.drawing import SAMPLERS, Plan

_MOST_DRAWS = 2_000_000


def sampling_plan(sampler: Any, chains: Any, draws: Any, seed: Any, is_cheap: bool = True) -> Plan:
    """`is_cheap` says that the model's draws cost little beside the rest of the fit."""
    sampler = one_of("sampler", "nuts" if sampler is None else sampler, SAMPLERS)
    if draws is None:
        draws = 2000 if is_cheap and sampler != "laplace" else 1000
    for name, value, least in [("chains", chains, 1), ("draws", draws, 10), ("seed", seed, 0)]:
        if not isinstance(value, numbers.Integral) or value < least:
            raise OptionError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    if chains > 64 or chains * draws > _MOST_DRAWS:
        raise OptionError(f"The limits are 64 chains and {_MOST_DRAWS:,} draws in all.")
    return Plan(sampler, int(chains), int(draws), int(seed))


def as_radii(r: Any, positive: bool = False) -> np.ndarray:
    """In kpc."""
    try:
        radii = np.asarray(units.Quantity(r, units.kpc).value)
    except TypeError, ValueError:
        raise OptionError(f"Radii must be in kpc or a unit of length, not {r!r}.") from None
    if np.any(radii <= 0 if positive else radii < 0):
        raise OptionError(f"Radii must be {'above zero' if positive else 'zero or more'}.")
    return radii
