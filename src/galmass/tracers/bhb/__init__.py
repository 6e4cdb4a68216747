"""Blue horizontal-branch (BHB) stars: telling them from their mimics, and their distances.

Magnitudes and colours given to these functions are free of dust.
"""

from galmass.tracers.bhb.relations import CALIBRATIONS, absolute_magnitude, distance, from_gaia
from galmass.tracers.bhb.targets import in_kiel_box, is_target, x_bhb

__all__ = [
    "CALIBRATIONS",
    "absolute_magnitude",
    "distance",
    "from_gaia",
    "in_kiel_box",
    "is_target",
    "x_bhb",
]
