"""The orientation of the Galactic frame."""

from functools import cache

import numpy as np

type Array = np.ndarray


@cache
def galactic_axes() -> Array:
    """The Galactic x, y and z axes as columns of ICRS components."""
    from astropy.coordinates import SkyCoord

    axes = SkyCoord([0, 90, 0], [0, 0, 90], unit="deg", frame="galactic")
    return np.array(axes.icrs.cartesian.xyz.value)
