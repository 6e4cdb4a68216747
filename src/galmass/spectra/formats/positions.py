"""The target's position in ICRS, from header keywords in any notation, frame and equinox."""

import re
from math import degrees, isnan, nan
from typing import NamedTuple

from galmass.spectra.formats.headers import Header

# In SDSS headers, which specutils passes on, RA and DEC are the centre of the plate.
_KEYWORD_PAIRS = (
    ("PLUG_RA", "PLUG_DEC"),
    ("RAOBJ", "DECOBJ"),
    ("RA", "DEC"),
    ("RA_TARG", "DEC_TARG"),
    ("TARGRA", "TARGDEC"),
    ("OBJRA", "OBJDEC"),
    ("OBJCTRA", "OBJCTDEC"),
    ("RA_DEG", "DEC_DEG"),
)
_FIRST_FK5_EQUINOX = 1984.0  # the FITS standard's rule for a header without RADESYS
_HOURS = re.compile(r"\[(h|hr)\]|\bhours?\b", re.IGNORECASE)
_SEXAGESIMAL_DEGREES = re.compile(r"\bd+:m+|\bdms\b", re.IGNORECASE)
# EPOCH is the equinox by the FITS standard, but newer headers use it for a date.
_DATE_COMMENT = re.compile(r"observ|gaia|reference|proper|astrometr", re.IGNORECASE)
_GAIA_EPOCHS = (2015.5, 2016.0)
_RADIANS = re.compile(r"\[rad\]|\bradians?\b", re.IGNORECASE)


class Position(NamedTuple):
    """In degrees, NaN if unknown. ``note`` says why a stated position was not used."""

    ra: float = nan
    dec: float = nan
    note: str = ""


def read_position(target: Header, header: Header) -> Position:
    """Read the coordinates from ``target``, and their frame and equinox from ``header``."""
    for ra_keyword, dec_keyword in _KEYWORD_PAIRS:
        if target.get(ra_keyword) not in (None, "") and target.get(dec_keyword) not in (None, ""):
            break
    else:
        return Position()
    try:
        ra = _read_angle(target, ra_keyword, "hourangle")
        dec = _read_angle(target, dec_keyword, "deg")
    except ValueError:
        ra = dec = nan
    if not (abs(ra) <= 360 and abs(dec) <= 90 and (ra or dec)):  # -9999 and (0, 0) mean unknown
        values = f"{target.get_text(ra_keyword)}, {target.get_text(dec_keyword)}"
        return Position(note=f"{ra_keyword}, {dec_keyword} = {values} is not a valid position")
    return _convert_to_icrs(ra, dec, header)


def _read_angle(header: Header, keyword: str, sexagesimal_unit: str) -> float:
    """Return degrees. A plain number is in degrees, unless its comment states another unit."""
    comment = header.get_comment(keyword)
    if isnan(number := header.get_number(keyword)):
        from astropy.coordinates import Angle

        is_in_degrees = _SEXAGESIMAL_DEGREES.search(comment)
        return float(
            Angle(header.get_text(keyword), "deg" if is_in_degrees else sexagesimal_unit).degree
        )
    if _RADIANS.search(comment):
        return degrees(number)
    return 15 * number if sexagesimal_unit == "hourangle" and _HOURS.search(comment) else number


def _is_date(header: Header) -> bool:
    """Whether EPOCH is the date of the position, and not its equinox."""
    year = header.get_number("EPOCH")
    is_described = _DATE_COMMENT.search(header.get_comment("EPOCH"))
    return year in _GAIA_EPOCHS or (year >= _FIRST_FK5_EQUINOX and bool(is_described))


def _convert_to_icrs(ra: float, dec: float, header: Header) -> Position:
    system = (header.get_text("RADESYS") or header.get_text("RADECSYS")).upper()
    if system == "ICRS" or (system == "FK5" and header.get("EQUINOX") == 2000):
        return Position(ra, dec)
    system = {"J2000": "FK5", "B1950": "FK4"}.get(system, system)
    keyword = "EQUINOX" if header.get_text("EQUINOX") else "EPOCH"
    stated_equinox = header.get_text(keyword).upper()
    if keyword == "EPOCH" and _is_date(header):
        stated_equinox = ""
    year = 1950.0 if system.startswith("FK4") else 2000.0
    if stated_equinox and header.get_number(keyword) != 0:  # zero is a placeholder
        match = re.fullmatch(r"[BJ]?((18|19|20)\d\d(\.\d*)?)", stated_equinox)
        if match is None:
            return Position(note=f"{keyword} = {stated_equinox} is not a valid equinox")
        year = float(match[1])
    if not system:
        is_besselian = stated_equinox.startswith("B") or year < _FIRST_FK5_EQUINOX
        system = "FK4" if is_besselian and not stated_equinox.startswith("J") else "FK5"
    if system == "FK5" and year == 2000:  # within 0.03 arcseconds of ICRS
        return Position(ra, dec)

    from astropy.coordinates import FK4, FK5, FK4NoETerms, SkyCoord

    frames = {"FK5": (FK5, "J"), "FK4": (FK4, "B"), "FK4-NO-E": (FK4NoETerms, "B")}
    if system not in frames:
        return Position(note=f"RADESYS = {system} cannot be converted to ICRS")
    frame, prefix = frames[system]
    icrs = SkyCoord(ra, dec, unit="deg", frame=frame(equinox=f"{prefix}{year}")).icrs
    return Position(float(icrs.ra.degree), float(icrs.dec.degree))
