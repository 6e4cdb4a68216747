"""Where RR Lyrae stars have the labels of BHB stars."""

from typing import Any

FLAG = "instability strip"

_RED_EDGE, _BLUE_EDGE = 6000.0, 7500.0  # K
_MAX_LOGG = 3.5  # the dwarfs at these temperatures lie near 4.2


def is_in_strip(teff: Any, teff_error: Any, logg: Any, logg_error: Any) -> Any:
    """Whether the labels lie in the strip, or within one standard error of it."""
    has_temperature = (teff + teff_error > _RED_EDGE) & (teff - teff_error < _BLUE_EDGE)
    return has_temperature & (logg - logg_error < _MAX_LOGG)
