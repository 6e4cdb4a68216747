"""The coordinate frame that a table states for its positions and proper motions."""

import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

from galmass.errors import CatalogError
from galmass.tracers import names
from galmass.tracers.table import Column, RawTable


class FrameLabel(NamedTuple):
    """A frame as a file spells it. Reading one does not import astropy.

    Attributes:
        system: A value of FITS's RADESYS or of VOTable's COOSYS; "" if `equinox` implies it.
        equinox: Such as "B1950", "J2000" or "1950.0"; "" for the system's default.
    """

    system: str = ""
    equinox: str = ""


# By system, without case or punctuation: astropy's frame, and the default equinox if it has one.
_FRAME_BY_SYSTEM = {
    **dict.fromkeys(("icrs", "icrf"), ("icrs", "")),
    **dict.fromkeys(("fk5", "eqfk5"), ("fk5", "J2000")),
    **dict.fromkeys(("fk4", "eqfk4"), ("fk4", "B1950")),
    "fk4noe": ("fk4noeterms", "B1950"),
    **dict.fromkeys(("ecliptic", "eclfk5"), ("barycentricmeanecliptic", "J2000")),
    "galactic": ("galactic", ""),
    "supergalactic": ("supergalactic", ""),
}
_FIRST_FK5_YEAR = 1984  # the FITS standard's default for an equinox without a system
_YEAR = r"[jb]?(?:18|19|20)\d\d(?:\.\d+)?"
# Hipparcos and Gaia give ICRS positions at these epochs. No catalog uses them as equinoxes.
_ASTROMETRIC_EPOCH = re.compile(r"j?(?:1991|201[567])")
_EPOCH_PHRASE = re.compile(rf"\bep(?:och)?\b[ .=:]*{_YEAR}")
_EQUINOX_PHRASE = re.compile(rf"\beq(?:uinox)?\b[ .=:(]*({_YEAR})(?=[\s,;).]|$)")
# Without that word, any other year is more likely an epoch or that of a citation.
_STANDARD_EQUINOX = re.compile(
    rf"(?:\(|\b(?=[jb]))(?=[jb]?(?:1855|1875|1900|1950|1975|2000))({_YEAR})(?=[\s,;).]|$)"
)
_KEYWORD_COMMENT = re.compile(
    r"#\s*(RADEC?SYS|EQUINOX|EPOCH|SPECSYS)\s*[=:]\s*['\"]?([\w.-]+)", re.IGNORECASE
)
_SYSTEM_WORD = re.compile(r"icrs|fk[45]")


def parse_keywords(keywords: Mapping[Any, Any]) -> FrameLabel | None:
    """The frame that RADESYS and EQUINOX give, in a FITS header or in a table's metadata."""
    values = {str(key).upper(): value for key, value in keywords.items()}
    system, equinox, epoch = (
        _format_keyword(values.get(key)) for key in ("RADESYS", "EQUINOX", "EPOCH")
    )
    system = system or _format_keyword(values.get("RADECSYS"))
    if re.fullmatch(r"0*\.?0*", equinox):  # a placeholder
        equinox = ""
    # Old headers give the equinox as EPOCH. Newer ones give the date of the positions there.
    if not equinox and _parse_year(epoch) < _FIRST_FK5_YEAR:
        equinox = epoch
    return FrameLabel(system, equinox) if system or equinox else None


def apply_keywords(table: RawTable, keywords: Mapping[Any, Any]) -> None:
    """Give the table the coordinate frame and the rest frame in `keywords`, unless it has them."""
    table.frame = table.frame or parse_keywords(keywords)
    for key, value in keywords.items():
        if str(key).upper() == "SPECSYS":
            table.velocity_system = table.velocity_system or _format_keyword(value).upper()


def parse_comments(comments: Iterable[str]) -> dict[str, str]:
    """The keywords in comment lines such as "# EQUINOX = 1950"."""
    matches = filter(None, map(_KEYWORD_COMMENT.match, comments))
    return {match[1].upper(): match[2] for match in matches}


def _format_keyword(value: Any) -> str:
    """Of text, a number or an astropy Time. Anything else, such as a blank card, gives ""."""
    if isinstance(value, bytes):
        value = value.decode()
    return str(value).strip() if isinstance(value, str | Real) or hasattr(value, "jyear") else ""


def get_stated_frame(column: Column) -> Any:
    """The frame in a column's name, or else in its metadata or description; None without one."""
    if column.frame is not None and not isinstance(column.frame, FrameLabel):
        return column.frame  # from a SkyCoord
    if label := names.get_frame_label(column.name):
        year = re.search(r"[jb]?\d{4}", _SYSTEM_WORD.sub("", label))
        return _build_label(label, year[0] if year else "")
    if column.frame:
        return column.frame
    description = _EPOCH_PHRASE.sub("", column.description.lower())
    year = _EQUINOX_PHRASE.search(description) or _STANDARD_EQUINOX.search(description)
    return _build_label(description, year[1] if year else "")


def _build_label(text: str, equinox: str) -> FrameLabel | None:
    if system := _SYSTEM_WORD.search(text):
        return FrameLabel(system[0], "" if _ASTROMETRIC_EPOCH.match(equinox) else equinox)
    return FrameLabel("", equinox) if equinox else None


def _parse_year(text: str) -> float:
    """NaN unless `text` is a year, with or without J or B."""
    return float(text.lstrip("JBjb") if re.fullmatch(_YEAR, text.lower()) else "nan")


def build_frame(stated: Any, column: Column) -> Any:
    """The astropy frame of `column`; None for ICRS, and for a label of J2000, 0.03 arcsec off it.

    Args:
        stated: A `FrameLabel`, an astropy frame or None.
    """
    if not isinstance(stated, FrameLabel):
        return None if stated is None or stated.name == "icrs" else stated
    system = re.sub(r"[\W_]", "", stated.system.lower())
    year = _parse_year(stated.equinox)
    if not system and _ASTROMETRIC_EPOCH.match(stated.equinox.lower()):
        return None
    if not system:
        is_besselian = stated.equinox.lower().startswith("b")
        is_julian = stated.equinox.lower().startswith("j")
        system = "fk4" if is_besselian or (year < _FIRST_FK5_YEAR and not is_julian) else "fk5"
    name, equinox = _FRAME_BY_SYSTEM.get(system, ("", ""))
    if not name or (equinox and stated.equinox and not year > 0):
        raise CatalogError(
            f'The table gives "{column.name}" in the unsupported frame '
            f'"{" ".join(filter(None, stated))}". Convert the positions to ICRS and name their '
            "columns RA_ICRS and DE_ICRS, or pass them as a SkyCoord column."
        )
    if equinox and stated.equinox:
        equinox = f"{equinox[0]}{year:g}"
    if name == "icrs" or (name, equinox) == ("fk5", "J2000"):
        return None
    from astropy.coordinates import frame_transform_graph

    return frame_transform_graph.lookup_name(name)(**({"equinox": equinox} if equinox else {}))


def describe_frame(frame: Any) -> str:
    """Such as "fk4 (equinox B1950.000)", for a result of `build_frame`."""
    if frame is None:
        return "icrs"
    equinox = getattr(frame, "equinox", None)
    return frame.name if equinox is None else f"{frame.name} (equinox {equinox})"
