"""The rest frame of a table's motions, and their conversion to the heliocentric frame."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from galmass.dynamics.constants import KMS_PER_MASYR_KPC
from galmass.dynamics.frame import SolarFrame
from galmass.errors import CatalogError, OptionError, one_of
from galmass.option_syntax import format_option
from galmass.tracers import names
from galmass.tracers.columns import SPARSE, Field, Finder, VelocityFrames

type Array = np.ndarray
type VelocityFrameOption = str | Mapping[str, str] | None

HELIOCENTRIC, GSR = "heliocentric", "gsr"
_LSR, _TOPOCENTRIC = "local standard of rest", "frame of the Earth"

_MOTION_BY_NAME = {
    **dict.fromkeys(("radial_velocity", "systemic_velocity"), "radial_velocity"),
    **dict.fromkeys(("proper_motion", "pmra", "pmdec", "pml", "pmb"), "proper_motion"),
}
# Matched against a column's name and then its description. The earliest match in a text applies,
# but for one that the text denies, or that it says was converted to another.
_PATTERN_BY_FRAME = {
    HELIOCENTRIC: r"helio|bary|not corrected|uncorrected",
    GSR: r"gsr|grf|^r?vgal$|galactocentric|galactic (standard of rest|rest.?frame)"
    r"|reflex.corrected|corrected for (the )?(solar|sun's) (reflex|motion)",
    _LSR: r"lsr|local standard of rest",
    _TOPOCENTRIC: r"topocentric|geocentric",
}
_ANY_FRAME = "|".join(_PATTERN_BY_FRAME.values())
_DENIED_FRAME = re.compile(
    rf"\b(?:(?:not?|non|before|without|unlike)\b[^,;()]*?|from (?:the )?)(?:{_ANY_FRAME})"
)
_CONVERTED_FRAME = re.compile(
    rf".*(?:convert|correct|transform|shift)\w*\b.* to (?=.*(?:{_ANY_FRAME}))"
)
# FITS's SPECSYS, by its first letters.
_FRAME_BY_SPECSYS = {"HELI": HELIOCENTRIC, "BARY": HELIOCENTRIC, "GALA": GSR, "LSR": _LSR}
_FRAME_BY_SPECSYS |= {"TOPO": _TOPOCENTRIC, "GEOC": _TOPOCENTRIC}


def parse_velocity_frames(velocity_frame: Any) -> VelocityFrames:
    """Validate the option `velocity_frame`."""
    if velocity_frame is None:
        return VelocityFrames()
    if not isinstance(velocity_frame, Mapping):
        velocity_frame = dict.fromkeys(VelocityFrames._fields, velocity_frame)
    frame_by_motion: dict[str, str] = {}
    for key, value in velocity_frame.items():
        motion = _MOTION_BY_NAME[one_of("A key of velocity_frame", key, _MOTION_BY_NAME)]
        frame = one_of("velocity_frame", value, (HELIOCENTRIC, GSR))
        if frame_by_motion.setdefault(motion, frame) != frame:
            raise OptionError(f"velocity_frame gives two frames for {motion}: {velocity_frame!r}.")
    return VelocityFrames(**frame_by_motion)


def find_motion(finder: Finder, name: str) -> Field | None:
    """The column of the motion `name`: the heliocentric one, unless it is absent or sparse.

    If the user gave the frame `GSR`, a column that is named as in that frame comes first.
    """
    field = finder.value(name)
    if name in finder.chosen:
        return field
    is_gsr_given = getattr(finder.velocity_frames, _MOTION_BY_NAME[name]) == GSR
    if field and not is_gsr_given and field.count > SPARSE * len(finder.table.index):
        return field
    corrected = finder.find_among(name, names.GSR_KEYS[name])
    if field is None or corrected is None:
        return field or corrected
    return corrected if is_gsr_given or field.count <= SPARSE * corrected.count else field


def reject_lsr_velocities(finder: Finder) -> None:
    """Raise if the table has radial velocities in the local standard of rest."""
    if field := finder.find_among("radial_velocity", names.LSR_KEYS):
        raise CatalogError(
            f'The table gives "{field.column.name}" in the {_LSR}, whose definitions differ. '
            "Convert the values to the heliocentric frame, or leave them out with "
            f"{format_option('columns', {'radial_velocity': None})}."
        )


def convert_to_heliocentric(
    finder: Finder, stars: dict[str, Array], sun: SolarFrame
) -> VelocityFrames:
    """Restore the Sun's reflex, in place, in the motions that are in the frame `GSR`.

    Returns:
        The frames in which the table's motions were read.
    """
    frames = VelocityFrames(*(_resolve_frame(finder, motion) for motion in VelocityFrames._fields))
    if GSR not in frames:
        return frames
    line_of_sight, east, north = (sun.axes(stars["ra"], stars["dec"]) @ sun.velocity).T
    if frames.radial_velocity == GSR:
        for name in stars.keys() & {"radial_velocity", "systemic_velocity"}:
            stars[name] = _subtract_reflex(stars[name], line_of_sight)
    if frames.proper_motion == GSR:
        speed_per_mas_yr = KMS_PER_MASYR_KPC * np.where(
            stars["distance"] > 0, stars["distance"], np.nan
        )
        stars["pmra"] = _subtract_reflex(stars["pmra"], east / speed_per_mas_yr)
        stars["pmdec"] = _subtract_reflex(stars["pmdec"], north / speed_per_mas_yr)
    converted = [
        f'"{field.column.name}"'
        for name, field in finder.used.items()
        if name in _MOTION_BY_NAME and getattr(frames, _MOTION_BY_NAME[name]) == GSR
    ]
    finder.notes.append(
        f"{', '.join(converted)} converted from the Galactic standard of rest, for a solar "
        f"velocity of {sun.velocity} km/s"
    )
    return frames


def _subtract_reflex(values: Array, solar_motion: Array) -> Array:
    """A row with no position or distance keeps its value, so that it fails for that reason."""
    return values - np.nan_to_num(solar_motion)


def _resolve_frame(finder: Finder, motion: str) -> str:
    """The frame that the user gave, or else the one that the columns state."""
    fields = [field for name, field in finder.used.items() if _MOTION_BY_NAME.get(name) == motion]
    if not fields:
        return HELIOCENTRIC
    if given := getattr(finder.velocity_frames, motion):
        return given
    stated = {get_stated_frame(finder, field) for field in fields}
    columns = " and ".join(f'"{field.column.name}"' for field in fields)
    if unsupported := stated & {_LSR, _TOPOCENTRIC}:
        raise CatalogError(
            f"The table gives {columns} in the {min(unsupported)}, which galmass cannot convert. "
            "Convert the values to the heliocentric frame; if they are in it already, pass "
            f"{format_option('velocity_frame', {motion: HELIOCENTRIC})}."
        )
    if len(stated) > 1:
        raise CatalogError(
            f"The table gives {columns} in different rest frames. Name columns in one frame with "
            f"{format_option('columns', {field.name: '...' for field in fields})}."
        )
    return stated.pop()


def get_stated_frame(finder: Finder, field: Field) -> str:
    """The rest frame in the column's name, its description or SPECSYS; or else `HELIOCENTRIC`."""
    description = _CONVERTED_FRAME.sub("", _DENIED_FRAME.sub("", field.column.description.lower()))
    for text in (names.parse(field.column.name)[0], description):
        starts = {
            frame: match.start()
            for frame, pattern in _PATTERN_BY_FRAME.items()
            if (match := re.search(pattern, text))
        }
        if starts:
            return min(starts, key=starts.__getitem__)
    if _MOTION_BY_NAME[field.name] == "radial_velocity":
        for prefix, frame in _FRAME_BY_SPECSYS.items():
            if finder.table.velocity_system.startswith(prefix):
                return frame
    return HELIOCENTRIC
