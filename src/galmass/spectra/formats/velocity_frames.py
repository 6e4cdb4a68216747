"""The velocity frame of a file's wavelengths, and its conversion to the heliocentric frame.

The heliocentric and barycentric frames differ by 0.015 km/s, and are not distinguished.
"""

from math import inf, isnan, nan
from typing import NamedTuple

from galmass.spectra.batch import Spectrum, join_notes
from galmass.spectra.constants import LIGHT
from galmass.spectra.formats.headers import Header

HELIOCENTRIC = "HELIOCEN"
TOPOCENTRIC = "TOPOCENT"
SOURCE = "SOURCE"

_MAX_CORRECTION = 31.0  # km/s: the Earth's orbital and rotational speeds
# Each is added to a topocentric velocity. The X-shooter and UVES pipelines do not apply theirs.
_UNAPPLIED_KEYWORDS = ("ESO QC VRAD BARYCOR", "ESO QC VRAD HELICOR")
_CORRECTION_KEYWORDS = (
    *_UNAPPLIED_KEYWORDS,
    *("BARYCOR", "BARYCORR", "BARY_COR", "HELICOR", "HELIOCOR", "HELCORR", "BCV"),
    *("ESO QC BERV", "ESO DRS BERV", "BERV", "VHELIO"),
)
_APPLIED_KEYWORDS = ("HELIO", "HELIOCOR", "BARYCORR")  # if logical: whether it was applied
_REST_KEYWORDS = ("REST_VAL", "REST_UVB")  # XSL: the barycentric cz that was removed
# For the spellings of SPECSYS, and of PypeIt's VEL_TYPE
_SYSTEM_BY_PREFIX = {"HELI": HELIOCENTRIC, "BARY": HELIOCENTRIC, "GEOC": "GEOCENTR"}
_SYSTEM_BY_PREFIX |= {"TOPO": TOPOCENTRIC, "OBSE": TOPOCENTRIC, "SOUR": SOURCE, "REST": SOURCE}


class VelocityFrame(NamedTuple):
    """What a header states about the frame of its wavelengths.

    Attributes:
        correction: To add to a velocity that is measured on them, in km/s.
        error: Of the frame, in km/s. Infinite if it cannot be related to the heliocentric one.
        at_rest: Whether they have been shifted to the star's frame.
        removed_velocity: The star's velocity, if that shift is recorded.
    """

    correction: float = 0.0
    error: float = 0.0
    at_rest: bool = False
    removed_velocity: float = nan
    note: str = ""


def read_velocity_frame(
    header: Header, ra: float, dec: float, default_system: str = ""
) -> VelocityFrame:
    """``default_system`` is the SPECSYS that the file's data model implies."""
    system = header.get_text("SPECSYS").upper() or default_system
    if not system and any(header.get_flag(keyword) is False for keyword in _APPLIED_KEYWORDS):
        system = TOPOCENTRIC
    if system == HELIOCENTRIC and default_system:
        return VelocityFrame()
    system = _SYSTEM_BY_PREFIX.get((system or header.get_text("VEL_TYPE").upper())[:4], system)
    rest_keyword = header.find_number(*_REST_KEYWORDS)
    is_shifted = header.get_flag("REST_COR")
    if system == SOURCE or is_shifted is True or (rest_keyword and is_shifted is None):
        removed_velocity = header.get_velocity(rest_keyword) if rest_keyword else nan
        return VelocityFrame(at_rest=True, removed_velocity=removed_velocity)
    if header.get_text("DOPCOR01") or header.get_text("DOPCOR"):
        return _read_dopcor(header)
    if system == HELIOCENTRIC:
        return VelocityFrame()
    if not system and not header.find_number(*_UNAPPLIED_KEYWORDS):
        return _read_unstated_frame(header)

    system = system or TOPOCENTRIC
    if system in (TOPOCENTRIC, "GEOCENTR"):
        correction, origin = _find_earth_correction(header, ra, dec)
    else:
        correction, origin = _compute_lsr_correction(system, ra, dec), "the position"
    if isnan(correction):
        note = f"the wavelengths are in the frame {system}, and the header gives no correction"
        return VelocityFrame(error=inf, note=note)
    note = f"converted from {system} to heliocentric by {correction:+.1f} km/s, from {origin}"
    return VelocityFrame(correction, note=note)


def apply_velocity_frame(spectrum: Spectrum, frame: VelocityFrame) -> Spectrum:
    """Convert the wavelengths, and record the frame. The stated velocity is heliocentric."""
    if frame == VelocityFrame():
        return spectrum
    info = spectrum.info
    info = info._replace(
        at_rest=info.at_rest or frame.at_rest,
        frame_error=frame.error,
        velocity=info.velocity if isnan(frame.removed_velocity) else frame.removed_velocity,
        note=join_notes(info.note, frame.note),
    )
    wavelength = spectrum.wavelength * (1 + frame.correction / LIGHT)
    return spectrum._replace(info=info, wavelength=wavelength)


def convert_survey_spectrum(spectrum: Spectrum, header: Header, is_corrected: bool) -> Spectrum:
    """Convert a survey's spectrum, and the velocity that its pipeline measured on it."""
    info = spectrum.info
    default_system = HELIOCENTRIC if is_corrected else TOPOCENTRIC
    frame = read_velocity_frame(header, info.ra, info.dec, default_system)
    if frame.correction or frame.error:
        velocity = nan if frame.error else info.velocity + frame.correction
        spectrum = spectrum._replace(info=info._replace(velocity=velocity))
    return apply_velocity_frame(spectrum, frame)


def _read_dopcor(header: Header) -> VelocityFrame:
    """IRAF's dopcor records a shift, but not whether it is the Earth's velocity or the star's."""
    shift = (header.get_text("DOPCOR01") or header.get_text("DOPCOR")).split()[0]
    try:
        is_heliocentric = abs(float(shift) + _get_correction(header, "VHELIO")) < 0.1
    except ValueError:
        is_heliocentric = False
    if is_heliocentric and not header.get_text("DOPCOR02"):
        return VelocityFrame()
    return VelocityFrame(error=inf, note=f"IRAF's dopcor shifted the wavelengths by {shift}")


def _read_unstated_frame(header: Header) -> VelocityFrame:
    """Pipelines differ in whether they apply the correction that they record."""
    if not (keyword := header.find_number(*_CORRECTION_KEYWORDS)):
        return VelocityFrame()
    value = _get_correction(header, keyword)
    note = f"{keyword} = {value:g} is not applied, since SPECSYS does not state the frame"
    return VelocityFrame(error=min(abs(value), _MAX_CORRECTION), note=note if value else "")


def _get_correction(header: Header, keyword: str) -> float:
    """IRAF's rvcorrect writes VHELIO as the observed velocity VOBS plus the correction."""
    observed = header.get_number("VOBS", 0.0) if keyword == "VHELIO" else 0.0
    return header.get_velocity(keyword) - observed


def _find_earth_correction(header: Header, ra: float, dec: float) -> tuple[float, str]:
    """Return the correction in km/s, or NaN, and what it came from. Zero is a placeholder."""
    for keyword in _CORRECTION_KEYWORDS:
        if 0 < abs(correction := _get_correction(header, keyword)) <= _MAX_CORRECTION:
            return correction, keyword
    if 0 < abs(correction := -header.get_number("HELIO_RV")) <= _MAX_CORRECTION:
        return correction, "HELIO_RV"  # SDSS and LAMOST use the opposite sign
    return _compute_earth_correction(header, ra, dec), "the date and the position"


def _compute_earth_correction(header: Header, ra: float, dec: float) -> float:
    """The geocentre's velocity towards the star, which omits under 0.5 km/s of rotation."""
    from astropy.coordinates import get_body_barycentric_posvel
    from astropy.time import Time

    from galmass.dynamics.frame import unit_vectors

    # TDB is about a minute from UTC. Converting would make astropy download leap seconds.
    try:
        if keyword := header.find_number("MJD-AVG", "MJD-OBS", "MJD"):
            time = Time(header.get_number(keyword), format="mjd", scale="tdb")
        else:
            time = Time(header.get_text("DATE-OBS"), format="fits", scale="tdb")
    except ValueError:
        return nan
    if not 1900 < time.jyear < 2100:
        return nan
    velocity = get_body_barycentric_posvel("earth", time, ephemeris="builtin")[1]
    return float(unit_vectors(ra, dec) @ velocity.xyz.to_value("km/s"))


def _compute_lsr_correction(system: str, ra: float, dec: float) -> float:
    """The heliocentric velocity of a star that is at rest in LSRK or LSRD; NaN for other frames."""
    from astropy import units
    from astropy.coordinates import ICRS, LSRD, LSRK

    frame = {"LSRK": LSRK, "LSRD": LSRD}.get(system)
    if frame is None or isnan(ra + dec):
        return nan
    motion = dict.fromkeys(["pm_ra_cosdec", "pm_dec"], 0 * units.mas / units.yr)
    motion["radial_velocity"] = 0 * units.km / units.s
    star = ICRS(ra * units.deg, dec * units.deg, 1 * units.kpc, **motion)
    return -float(star.transform_to(frame()).radial_velocity.to_value("km/s"))
