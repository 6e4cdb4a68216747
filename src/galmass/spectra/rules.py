"""The cuts of the LAMOST DR11 BHB paper: its equations 1, 2, 3 and 6.

As printed, equations 2 and 3 test each of H-gamma and H-delta on the depth of the line before it.
Here each line is tested on its own depth, which alone gives the paper's counts.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

type Array = np.ndarray
BHB, BS, OTHER = "BHB", "BS", "other"

LEAST_HGAMMA, MOST_G4300 = 6.0, 2.0
LEAST_B, WIDEST_BS = 6.0, 40.0


class Cuts(NamedTuple):
    """For one line. A blue straggler's width starts where a BHB star's ends.

    Attributes:
        b_limit: The polynomial in c that b may not exceed, highest power first.
    """

    width: tuple[float, float]
    fm: tuple[float, float]
    straggler_fm: float
    most_c: float
    b_limit: tuple[float, ...]


CUTS = {
    "Hbeta": Cuts((20, 28.5), (0.20, 0.37), 0.42, 1.35, (-8.66, 66.16, -167.73, 176.33, -54.81)),
    "Hgamma": Cuts((20, 28.5), (0.15, 0.33), 0.38, 1.45, (10.92, -19.14, -33.96, 88.25, -35.05)),
    "Hdelta": Cuts((20, 28.0), (0.15, 0.33), 0.35, 1.45, (-8.32, 57.45, -147.41, 165.07, -56.46)),
}


def is_a_star(hgamma: Array, g4300: Array) -> Array:
    """Equation 1."""
    return (hgamma >= LEAST_HGAMMA) & (g4300 <= MOST_G4300)


def classes(columns: Mapping[str, Array]) -> dict[str, Array]:
    """Each line's flag and the Type, from the lines' measures; "" where there are none.

    One line that passes both of its BHB cuts makes a BHB star. A straggler needs all three.
    """
    flags = {}
    for line, cuts in CUTS.items():
        width, fm, b, c = (np.asarray(columns[f"{line}_{x}"]) for x in ("D20", "fm", "b", "c"))
        in_box = _within(width, *cuts.width) & _within(fm, *cuts.fm)
        in_shape = _within(b, LEAST_B, np.polyval(cuts.b_limit, c)) & (c <= cuts.most_c)
        is_broad = _within(width, cuts.width[1], WIDEST_BS) & (fm <= cuts.straggler_fm)
        tests = [in_box & in_shape, is_broad, np.isfinite(fm)]
        flags[f"{line}_FLAG"] = np.select(tests, [BHB, BS, OTHER], "")
    each = np.stack(list(flags.values()))
    against_bs = (each == OTHER).any(axis=0)  # without this or all three lines, it cannot be told
    tests = [(each == BHB).any(axis=0), (each == BS).all(axis=0), against_bs]
    found = flags | {"Type": np.select(tests, [BHB, BS, OTHER], "")}
    return {name: words.astype(object) for name, words in found.items()}


def exclude_variables(types: Array, variability: Array) -> Array:
    """The classes, with "other" for each BHB star that Gaia finds variable."""
    return np.where((types == BHB) & (variability == 1), OTHER, types).astype(object)


def _within(values: Array, low: float, high: float | Array) -> Array:
    return (values >= low) & (values <= high)
