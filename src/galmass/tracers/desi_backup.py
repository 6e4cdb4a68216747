"""The offsets in the radial velocities of DESI's backup program."""

import math

import numpy as np

from galmass.tracers import extras
from galmass.tracers.columns import Field, Finder

type Array = np.ndarray

OFFSET_ERROR = 20 / math.sqrt(3)
"""In km/s: the standard deviation of offsets that are uniform up to the reported 20 km/s."""
_BACKUP_TARGET_BITS = 0b111111 << 57  # of MWS_TARGET, from BACKUP_DIB to BACKUP_VERY_FAINT


def correct_backup_velocities(
    finder: Finder, field: Field, values: Array, errors: Array
) -> tuple[Array, Array]:
    """Subtract VRAD_BIAS from the backup program's VRAD, or add `OFFSET_ERROR` where it is blank.

    Args:
        field: The column behind `values`. Any other than VRAD is left as it is.
    """
    if field.column.key != "vrad":
        return values, errors
    bias = extras.numbers_or_nan(finder, "vrad_bias")
    is_backup = _find_backup_rows(finder, np.isfinite(bias)) & np.isfinite(values)
    is_corrected = is_backup & np.isfinite(bias)
    is_offset = is_backup & ~is_corrected
    if is_corrected.any():
        values = np.where(is_corrected, values - bias, values)
        finder.notes.append(
            f"velocities of DESI's backup program corrected by VRAD_BIAS: {is_corrected.sum()}"
        )
    if is_offset.any():
        errors = np.where(is_offset, np.hypot(errors, OFFSET_ERROR), errors)
        finder.notes.append(
            f"velocities of DESI's backup program without VRAD_BIAS, given {OFFSET_ERROR:.1f} km/s "
            f"more error in quadrature: {is_offset.sum()}"
        )
    return values, errors


def _find_backup_rows(finder: Finder, has_bias: Array) -> Array:
    """By PROGRAM, since a join on TARGETID also gives a bias to a star's other observations.

    The files of single programs have no such column, and are told by their target bits.
    """
    for column, words in extras.words(finder, "program"):
        finder.origins["program"] = column
        return np.asarray(words == "backup")
    is_backup = has_bias.copy()
    if "program" not in finder.chosen:
        for column in finder.candidates(["mwstarget"]):
            if (masks := column.typed).dtype.kind in "iuf":
                bits = masks.fillna(0).clip(lower=0).to_numpy(np.int64)
                is_backup |= bits & _BACKUP_TARGET_BITS != 0
    return is_backup
