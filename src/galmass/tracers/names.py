"""The names that surveys give to their columns."""

import re
from functools import lru_cache
from math import inf
from typing import NamedTuple

from galmass.tracers.latex import strip_latex


def _gaia(name: str) -> str:
    return " ".join(prefix + name for prefix in ("", "gaia", "gaiadr4", "gaiadr3", "gaiaedr3"))


_HELIOCENTRIC_SUFFIXES = ("helio", "hel", "heliocentric", "bary", "barycentric")
_HELIOCENTRIC_VELOCITIES = " ".join(
    stem + suffix
    for stem in ("v", "rv", "vr", "vrad", "vlos", "radialvelocity")
    for suffix in _HELIOCENTRIC_SUFFIXES
)

# Keys, as `parse` makes them. Those after a "|" count only where none before it has data.
_ALIASES = {
    "source_id": f"{_gaia('sourceid')} source gaiaid gaiadr4 gaiadr3 gaiaedr3 dr3name "
    "designation | targetid h3id sdssid catalogid obsid specobjid objid starid objectid id",
    "name": "name fullname starname objectname object cluster star",
    "ra": f"{_gaia('ra')} raicrs raj2000 radeg ra2000 targetra rightascension "
    "| gaiadr2ra racat rahms | plugra | fiberra raotherframe",
    "dec": f"{_gaia('dec')} deicrs decicrs dej2000 decj2000 dedeg decdeg dec2000 targetdec decl "
    "declination | de gaiadr2dec deccat dedms decdms | plugdec | fiberdec decotherframe",
    "l": "glon gall galacticlongitude | l",
    "b": "glat galb galacticlatitude | b",
    "distance": "distance dist distadpt dhelio dhel heliocentricdistance disthelio distancehelio "
    "| d dsun rsun",
    "distance_modulus": "distancemodulus distmod | dm dmod mm0",
    "radial_velocity": f"{_gaia('radialvelocity')} rv hrv vrad vlos vhelioavg elodiervfinal "
    f"{_HELIOCENTRIC_VELOCITIES} heliocentricvelocity | xcsaorv xcsaovrad rvadop",
    "systemic_velocity": "systemicvelocity vsys vsyst vgamma vlossystemic | averagerv rvavg",
    "pmra": f"{_gaia('pmra')} pmracosdec mura mualpha mualphacosdelta | gaiadr2pmra",
    "pmdec": f"{_gaia('pmdec')} pmde mudec mudelta | gaiadr2pmdec",
    "pml": "pml pmlcosb pmglon mul mulcosb dmul",
    "pmb": "pmb pmglat mub dmub",
}
ALIASES = {name: [tier.split() for tier in keys.split("|")] for name, keys in _ALIASES.items()}
VALUE_KEYS = {name: [key for tier in tiers for key in tier] for name, tiers in ALIASES.items()}
GSR_KEYS = {
    name: [key + suffix for key in VALUE_KEYS[name] for suffix in ("gsr", "grf")]
    for name in ("radial_velocity", "systemic_velocity", "pmra", "pmdec", "pml", "pmb")
}
"""The keys of motions in the Galactic standard of rest."""
GSR_KEYS["radial_velocity"] += ["vgsr", "vgrf", "vgsrlos", "vrgsr", "rvgal", "vgal"]
LSR_KEYS = [f"{key}lsr" for key in ("v", "vr", *VALUE_KEYS["radial_velocity"])]
"""The keys of radial velocities in the local standard of rest."""


class Extra(NamedTuple):
    """A column that only some steps need. The first key with data is taken.

    Numbers outside `low` to `high` are placeholders.
    """

    keys: str
    low: float = -inf
    high: float = inf
    unit: str = ""


def _band(keys: str) -> Extra:
    return Extra(keys, 1, 40, "mag")


EXTRAS = {
    "parallax": Extra(f"{_gaia('parallax')} plx varpi", -100, 900, "mas"),
    "ebv": Extra("ebv ebvsfd sfdebv ebmv", 0, 50, "mag"),
    "teff": Extra("teff teffadop", 1000, 90_000, "K"),
    "logg": Extra("logg loggadop", -2, 9),
    "feh": Extra("feh fehadop", -6, 2),
    "snr": Extra("snr sn snrg snmedianall", 0),
    **{f"sn_{arm}": Extra(f"sn{arm}", -100) for arm in "brz"},
    "type": Extra("type class"),
    "p_bhb": Extra("pbhb probbhb bhbprob bhbprobability", 0, 1),
    "membership": Extra(
        "membership memberprob memprob probmem memfixed memgauss pmem pmemb pmember member memb "
        "probability prob",
        0,
        100,
    ),
    "reason": Extra("reason"),
    "flag": Extra("flag"),
    # DESI's flags and target bits
    "primary": Extra("primary"),
    "success": Extra("success"),
    "rvs_warn": Extra("rvswarn"),
    "rr_spectype": Extra("rrspectype"),
    "zwarn": Extra("zwarn"),
    "program": Extra("program"),
    "vrad_bias": Extra("vradbias", -500, 500, "km/s"),
    "mws_target": Extra("mwstarget sv1mwstarget sv2mwstarget sv3mwstarget"),
    "scnd_target": Extra("scndtarget sv1scndtarget sv2scndtarget sv3scndtarget"),
    # The flags of SDSS and of the Local Volume Database
    "zwarning": Extra("zwarning zwarningflags"),
    "confirmed_real": Extra("confirmedreal"),
    # Legacy Surveys fluxes, in nanomaggies; magnitudes; and magnitudes without the dust
    **{f"flux_{band}": Extra(f"flux{band}", -900, 1e9) for band in ("g", "r", "z", "w1")},
    **{f"flux_ivar_{band}": Extra(f"fluxivar{band}", 0) for band in ("g", "r", "w1")},
    **{f"{band}_mag": _band(f"psfmag{band} mag{band} {band}mag {band}") for band in "ugrz"},
    **{f"{band}0": _band(f"{band}0 {band}0mag dered{band} deredmag{band}") for band in "ugrz"},
    **{f"extinction_{band}": Extra(f"extinction{band}", 0, 50) for band in "gr"},
    "photsys": Extra("photsys"),
    "g_r": Extra("gr", -3, 6),
    "g_r0": Extra("gr0 g0r0", -3, 6),
    # Gaia's photometry
    "phot_g_mean_mag": _band(f"{_gaia('photgmeanmag')} gaiagmeanmag gaiagmag gaiag gmag g"),
    "phot_bp_mean_mag": _band(f"{_gaia('photbpmeanmag')} bpmag bp"),
    "phot_rp_mean_mag": _band(f"{_gaia('photrpmeanmag')} rpmag rp"),
    **{name: Extra(_gaia(name.replace("_", "")), -3, 8) for name in ("bp_g", "g_rp", "bp_rp")},
    **{
        f"phot_{band}_mean_flux_over_error": Extra(
            f"{_gaia(f'phot{band}meanfluxovererror')} rf{band}", 1e-3
        )
        for band in ("g", "bp", "rp")
    },
    # Gaia's variability, and the verdict on it in a table of labels
    "phot_g_n_obs": Extra(f"{_gaia('photgnobs')} ogmag", 1),
    "phot_variable_flag": Extra(f"{_gaia('photvariableflag')} varflag"),
    "in_vari_rrlyrae": Extra(f"{_gaia('invarirrlyrae')} vrrlyr"),
    "best_class_name": Extra(_gaia("bestclassname")),
    "gaia_variable": Extra("gaiavariable", 0, 1),
    # The photometry of 2MASS
    **{f"{band}_mag": _band(f"{band}mag {band}m tmass{band}m 2mass{band} {band}") for band in "jh"},
    "j_h": Extra("jh", -3, 8),
    **{f"{x}0": Extra(f"{x.replace('_', '')}0", -3, 8) for x in ("bp_g", "g_rp", "bp_rp", "j_h")},
    # Gaia's vari_rrlyrae, and the times of the spectra
    "best_classification": Extra("bestclassification bestclass rrltype type class"),
    "pf": Extra("pf period", 0.1, 3, "d"),
    "p1_o": Extra("p1o", 0.1, 3, "d"),
    "epoch_g": Extra("epochg tmax", 1),
    "int_average_g": _band("intaverageg gmagavg"),
    "peak_to_peak_g": Extra("peaktopeakg ptpg gmagamp", 0.01, 2.5, "mag"),
    "metallicity": Extra("metallicity mh", -6, 2),
    "g_absorption": Extra("gabsorption ag", -1, 20),
    "time": Extra("bjd hjd bmjd hmjd mjd mjdobs jd rvobstime obstime time", 1),
    "exposure": Extra("exptime exposure exposuretime", 0, 90_000, "s"),
}

WITH_ERRORS = ["distance", "distance_modulus", "radial_velocity", "systemic_velocity"]
WITH_ERRORS += ["pmra", "pmdec", "pml", "pmb"]
CORRELATIONS = {"pmra": "pmra_pmdec_corr", "pml": "pml_pmb_corr"}
GALACTIC_TWINS = {"ra": "l", "dec": "b", "pmra": "pml", "pmdec": "pmb"}
OUR_NAMES = (*ALIASES, *(f"{name}_error" for name in WITH_ERRORS), *CORRELATIONS.values())
ALL_NAMES = {*OUR_NAMES, *EXTRAS, *(f"{name}_error" for name in EXTRAS)}

PAIRLESS_CORRELATION_KEYS = ["pmcorr", "pmcorrelation", "corrcoef"]
REDSHIFT_KEYS = ["z", "redshift"]

_BRACKETS = re.compile(r"(?<=\S)\s*(?:\[([^\[\]]*(?:\[.*\])?)\]|\(([^()]*(?:\(.*\))?)\))$")
_NO_UNIT = re.compile(r"\[(?:Fe|M)/H\]|\((?:B-V|BHB)\)", re.IGNORECASE)
_SUFFIX = re.compile(r"[_ ](k?pc|km[_/]?s|mas[_/]?yr|deg)(?=$|[_ ])", re.IGNORECASE)
_JOINED = re.compile(r"(?<=\w\w)_(x|y|[1-3]|left|right)$")
_TRAILING_SIGN = re.compile(r"(?<=[^\s+-])\s*([+-])$")
_SIGN_WORDS = {"+": "plus", "-": "minus"}
# astropy writes a SkyCoord column `coord` as `coord.ra`, `coord.dec` and so on.
_COMPONENT_PREFIX = re.compile(
    r"^(?!(?:pm|mu|e|err|error)\.).+\.(?=(?:ra|dec|l|b|distance|radial_velocity|pm_\w+)$)"
)

_SKY_FRAME = r"icrs|fk[45]|[jb]?(?:18|19|20)\d\d(?:\.\d+)?"
_REST_FRAME = "|".join(("gsr", "grf", "lsr", *_HELIOCENTRIC_SUFFIXES))
_FRAME_WORD = re.compile(rf"\b(?:{_SKY_FRAME}|{_REST_FRAME})\b", re.IGNORECASE)
_KEY_BY_STEM = {
    **dict.fromkeys(("ra", "radeg", "rahms", "alpha", "rightascension"), "ra"),
    **dict.fromkeys(("de", "dec", "dedeg", "decdeg", "dedms", "decl", "delta"), "dec"),
    "declination": "dec",
}
_FRAMED_KEY = re.compile(
    rf"(?P<stem>{'|'.join(_KEY_BY_STEM)}|ra[hms]|dec?[dms]|(?:e|err)?(?:pm|mu)[a-z]+?)"
    r"(?P<frame>(?:icrs|fk[45]|[jb]?(?:18|19|20)\d\d\d*)+)(?P<suffix>err|error|)"
)
_CURRENT_FRAME = re.compile(r"icrs.*|(?:fk5)?(?:j?20000*)?")
_POSITION_KEYS = {*VALUE_KEYS["ra"], *VALUE_KEYS["dec"]}


def join_tag(name: str) -> str:
    """What pandas, astropy, TOPCAT or Polars put after a name that both tables of a join had."""
    return match[0] if (match := _JOINED.search(name.strip())) else ""


@lru_cache(maxsize=4096)
def parse(name: str) -> tuple[str, str]:
    """Split a column name into a key, without case or punctuation, and the unit that it states.

    Both "Dist [kpc]" and "dist_kpc" give ("dist", "kpc"). A `join_tag` and LaTeX markup are
    dropped. So is a coordinate frame, which `get_frame_label` returns; but a position that is in
    neither ICRS nor J2000 gets the key "raotherframe" or "decotherframe".
    """
    key, unit = _split_unit(name)
    if key in _POSITION_KEYS or not (match := _FRAMED_KEY.fullmatch(key)):
        return key, unit
    if match["stem"] not in _KEY_BY_STEM or match["suffix"]:
        return match["stem"] + match["suffix"], unit
    key = _KEY_BY_STEM[match["stem"]]
    return key if _CURRENT_FRAME.fullmatch(match["frame"]) else f"{key}otherframe", unit


def get_frame_label(name: str) -> str:
    """The coordinate frame in the name of a position or proper motion, such as "b1950", or ""."""
    match = _FRAMED_KEY.fullmatch(_split_unit(name)[0])
    return match["frame"] if match else ""


def _split_unit(name: str) -> tuple[str, str]:
    """The key and the unit. A frame in brackets is no unit, and is appended to the key."""
    name = strip_latex(_JOINED.sub("", _COMPONENT_PREFIX.sub("", name.strip())))
    name = _NO_UNIT.sub(lambda match: match[0][1:-1], name)
    unit = frames = ""
    while match := _BRACKETS.search(name):
        content = match[1] or match[2] or ""
        remainder = _FRAME_WORD.sub("", content).strip(" ,;")
        if unit and remainder:
            break
        unit = unit or remainder
        frames = "".join(_FRAME_WORD.findall(content)) + frames
        name = name[: match.start()]
    if not unit and (match := _SUFFIX.search(name)):
        unit = match[1]
        name = name[: match.start()] + name[match.end() :]
    name = _TRAILING_SIGN.sub(lambda match: _SIGN_WORDS[match[1]], name)
    return re.sub(r"[\W_]", "", (name + frames).lower()), unit


def error_keys(key: str) -> list[str]:
    """The keys that the error of the column ``key`` may have."""
    keys = [key + end for end in ("error", "err", "unc", "uncertainty")]
    keys += [start + key for start in ("e", "err", "error")]
    if key.startswith("psfmag"):
        keys.append(key.replace("psfmag", "psfmagerr"))
    if key.startswith("xcsao"):
        keys.append(key.replace("xcsao", "xcsaoe"))
    if key.endswith(("jm", "hm")):
        keys += [key + "sigcom", key[:-1] + "cmsig"]
    for frame in ("gsr", *_HELIOCENTRIC_SUFFIXES):
        if key.endswith(frame):
            keys += [key.removesuffix(frame) + end + frame for end in ("error", "err")]
    if key == "vlos":
        keys.append("evlost")  # so spelled in the tables of Petersen & Penarrubia 2021
    return keys if key == "d" else [*keys, key + "e"]  # "de" is a declination


def correlation_keys(key: str) -> list[str]:
    """The keys of the correlation between the proper motion ``key`` and its partner."""
    partners = ("pmdec", "pmde", "mudec", "mudelta", "pmb", "mub")
    key = key.removesuffix("gsr").removesuffix("grf")  # the rest frame does not change it
    keys = [key + partner + end for partner in partners for end in ("corr", "cor")]
    return [*keys, "rhopmrade"] if key == "pmra" else keys  # so spelled in Baumgardt's table


STANDARD_KEYS = {key for keys in VALUE_KEYS.values() for key in keys} | {
    key for name in WITH_ERRORS for value in VALUE_KEYS[name] for key in error_keys(value)
}
ALL_GSR_KEYS = {
    key for values in GSR_KEYS.values() for value in values for key in (value, *error_keys(value))
}
EXTRA_KEYS = ALL_GSR_KEYS | {
    key
    for extra in EXTRAS.values()
    for value in extra.keys.split()
    for key in (value, *error_keys(value))
}
CORRELATION_KEYS = {
    key for name in CORRELATIONS for value in VALUE_KEYS[name] for key in correlation_keys(value)
}
KNOWN_KEYS = STANDARD_KEYS | EXTRA_KEYS | CORRELATION_KEYS | {*PAIRLESS_CORRELATION_KEYS}
