"""Extinction by dust, from the reddening of Schlegel, Finkbeiner & Davis 1998 (SFD)."""

import contextlib
import io
import warnings
from numbers import Real
from typing import Any

import numpy as np

from galmass.errors import CatalogError, OptionError, one_of
from galmass.option_syntax import format_option
from galmass.tracers import extras
from galmass.tracers.columns import Finder
from galmass.tracers.table import floats

type Array = Any  # a float or a NumPy array

# A / E(B-V) for the raw SFD value: the recalibration of Schlafly & Finkbeiner 2011 is inside them.
_RATIOS = {
    **{"decam_g": 3.214, "decam_r": 2.165, "decam_z": 1.211, "wise_w1": 0.184, "wise_w2": 0.113},
    **{"des_g": 3.1 * 1.04419, "des_r": 3.1 * 0.70194},
    **{"sdss_u": 4.239, "sdss_g": 3.303, "sdss_r": 2.285, "sdss_i": 1.698, "sdss_z": 1.263},
    **{"2mass_j": 0.709, "2mass_h": 0.449, "2mass_ks": 0.302},
    **{"gaia_g": 3.1 * 0.85926, "gaia_bp": 3.1 * 1.06794, "gaia_rp": 3.1 * 0.65199},
}
# Babusiaux+2018: A / A0 has terms in 1, x, x^2, x^3, A0, A0^2 and x A0, with x = (BP - RP)_0.
_GAIA = {
    "gaia_g": (0.9761, -0.1704, 0.0086, 0.0011, -0.0438, 0.0013, 0.0099),
    "gaia_bp": (1.1517, -0.0871, -0.0333, 0.0173, -0.0230, 0.0006, 0.0043),
    "gaia_rp": (0.6104, -0.0170, -0.0026, -0.0017, -0.0078, 0.00005, 0.0006),
}


def extinction(ebv: Array, band: str, bp_rp: Array = None) -> Array:
    """The extinction in magnitudes, NaN where ``ebv`` is missing.

    Args:
        ebv: E(B-V) as SFD give it, without the factor 0.86.
        band: Such as "decam_g", "sdss_r", "gaia_bp", "2mass_j" or "wise_w1".
        bp_rp: The observed colour. Gaia's bands are so wide that their extinction depends on it;
            without it they get that of a star like the Sun.
    """
    band, ebv = one_of("band", band, _RATIOS), floats(ebv)
    if bp_rp is None or band not in _GAIA:
        return _RATIOS[band] * ebv
    return _gaia_law(_GAIA[band], ebv, intrinsic_bp_rp(ebv, floats(bp_rp)))


def intrinsic_bp_rp(ebv: Array, bp_rp: Array) -> Array:
    """Gaia's colour without the dust."""
    difference, colour = np.subtract(_GAIA["gaia_bp"], _GAIA["gaia_rp"]), bp_rp
    for _ in range(4):  # each pass gains a factor of 5 / E(B-V)
        colour = bp_rp - _gaia_law(difference, ebv, colour)
    return colour


def _gaia_law(k: Any, ebv: Array, colour: Array) -> Array:
    a0, x = 3.1 * 0.86 * ebv, np.clip(colour, -1, 4)
    return a0 * (k[0] + x * (k[1] + x * (k[2] + x * k[3])) + a0 * (k[4] + k[5] * a0 + k[6] * x))


def check_ebv(ebv: Any) -> None:
    """Refuse an ``ebv`` option that is neither None, "sfd" nor a reddening."""
    is_map = isinstance(ebv, str) and ebv.lower() == "sfd"
    if not (ebv is None or is_map or (isinstance(ebv, Real) and 0 <= float(ebv) < 10)):
        raise OptionError(
            f'ebv must be "sfd" or one reddening for all stars, not {ebv!r}. Name a column of '
            f"reddenings with {format_option('columns', {'ebv': '...'})}."
        )


def reddening(finder: Finder, ra: np.ndarray, dec: np.ndarray, given: Any) -> np.ndarray:
    """E(B-V) of each row: as ``given``, from the table, or from the user's copy of the SFD map."""
    if isinstance(given, Real):
        finder.notes.append(f"E(B-V) taken as {float(given):g} for every star")
        return np.full(len(ra), float(given))
    if given is None and (ebv := extras.numbers(finder, "ebv")) is not None:
        return ebv
    ebv = _from_map(ra, dec)
    finder.notes.append("E(B-V) from the SFD map of dustmaps")
    return ebv


class NoReddeningError(CatalogError):
    """Neither the table nor a dust map gives E(B-V)."""


def _from_map(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    try:
        # dustmaps prints and warns about its own configuration.
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            from dustmaps.sfd import SFDQuery

            query = SFDQuery()
    except ImportError, OSError:
        raise NoReddeningError(
            "Distances need the reddening E(B-V), and no column or dust map gives it. Name its "
            f"column with {format_option('columns', {'ebv': '...'})}, or install dustmaps and run "
            "dustmaps.sfd.fetch(). If the magnitudes are free of dust already, give "
            f"{format_option('ebv', 0)} with the {format_option('tracer')}."
        ) from None
    from astropy.coordinates import SkyCoord

    ebv, known = np.full(len(ra), np.nan), np.isfinite(ra) & (np.abs(dec) <= 90)
    ebv[known] = query(SkyCoord(ra[known], dec[known], unit="deg"))
    return ebv
