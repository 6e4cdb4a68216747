"""The colours of a table's stars, from its magnitudes or its own colours, without the dust."""

from contextlib import suppress
from typing import Any

import numpy as np

from galmass.errors import CatalogError
from galmass.option_syntax import format_option
from galmass.spectra.slam.model import COLORS
from galmass.tracers import dust, extras
from galmass.tracers.bhb.photometry import gaia_magnitude
from galmass.tracers.columns import Finder
from galmass.tracers.magnitudes import MAG_PER_FRACTION
from galmass.tracers.names import ALIASES, EXTRAS
from galmass.tracers.places import read_position

type Array = np.ndarray
# The paper's name for each band, ours, and that of its extinction.
_BANDS = {
    "BPmag": ("phot_bp_mean_mag", "gaia_bp"),
    "Gmag": ("phot_g_mean_mag", "gaia_g"),
    "RPmag": ("phot_rp_mean_mag", "gaia_rp"),
    "Jmag": ("j_mag", "2mass_j"),
    "Hmag": ("h_mag", "2mass_h"),
}
_PAIRS = {
    "bp_g": ("BPmag", "Gmag"),
    "g_rp": ("Gmag", "RPmag"),
    "bp_rp": ("BPmag", "RPmag"),
    "j_h": ("Jmag", "Hmag"),
}
_WORST_ERROR = 0.1  # mag, as in the paper
_USUAL_BP_RP = 0.3  # of an A star, with its dust
_G_LEEWAY = 0.05  # mag
_OF_SURVEYS = [*EXTRAS["parallax"].keys.split(), *ALIASES["source_id"][0]]
AS_CLEAR = "colours taken as free of dust"


def color_columns(finder: Finder, ebv: Any, required: bool = True) -> dict[str, Array]:
    """The magnitudes, E(B-V), and the colours without the dust, each with its error."""
    bands = _magnitudes(finder)
    seen = {name: found for name in COLORS if (found := _color(finder, name, bands))}
    clear = {f"{x}0": found for x in COLORS if (found := with_errors(finder, f"{x}0"))}
    if not (seen or clear):
        if required and not any(extras.candidates(finder, name) for name in COLORS):
            ours = [ours for ours, _ in _BANDS.values()]
            otherwise = f"The colours {', '.join(COLORS)} would serve too. "
            raise finder.not_found("Gaia or 2MASS photometry", ours, otherwise)
        return {"EBV": finder.blank()}
    is_survey = bool(bands) or bool(finder.candidates(_OF_SURVEYS))
    reddening = _reddening(finder, ebv, is_needed=is_survey and not clear)
    if reddening is None and not clear:
        finder.notes.append(AS_CLEAR)
        clear = {f"{name}0": found for name, found in seen.items()}
    elif reddening is not None:
        bp_rp = np.nan_to_num(seen.get("bp_rp", [finder.blank()])[0], nan=_USUAL_BP_RP)
        for name, (values, errors) in seen.items():
            blue, red = (dust.extinction(reddening, _BANDS[x][1], bp_rp) for x in _PAIRS[name])
            clear.setdefault(f"{name}0", (values - blue + red, errors))
    columns = {} if reddening is None else {"EBV": reddening}
    for name, (values, errors) in (bands | clear).items():
        columns |= {name: values, f"e_{name}": errors}
    return columns


def clear_g(g: Any, ebv: Any, bp_rp0: Any) -> Any:
    """Gaia's G without the dust, from the columns of the results. A missing E(B-V) counts as 0."""
    ebv = np.nan_to_num(ebv)
    return g - dust.extinction(ebv, "gaia_g", bp_rp0 + 1.4 * ebv)


def with_errors(finder: Finder, name: str) -> tuple[Array, Array] | None:
    values = extras.numbers(finder, name)
    return None if values is None else (values, extras.errors(finder, name) + np.zeros(len(values)))


def _magnitudes(finder: Finder) -> dict[str, tuple[Array, Array]]:
    found = {}
    for theirs, (ours, band) in _BANDS.items():
        values = gaia_magnitude(finder) if theirs == "Gmag" else extras.numbers(finder, ours)
        if values is not None:
            errors = extras.errors(finder, ours) + np.zeros(len(values))
            if band.startswith("gaia"):
                ratio = extras.numbers_or_nan(finder, ours.replace("mag", "flux_over_error"))
                errors = np.where(np.isnan(errors), MAG_PER_FRACTION / ratio, errors)
            found[theirs] = values, errors
    if "phot_g_mean_mag" not in finder.chosen and _is_other_g(found):
        del found["Gmag"]
    return found


def _is_other_g(bands: dict[str, tuple[Array, Array]]) -> bool:
    """Gaia's G differs from SDSS's g only in its capital, but lies between BP and RP."""
    if not {"BPmag", "Gmag", "RPmag"} <= set(bands):
        return False
    bp, g, rp = (bands[name][0] for name in ("BPmag", "Gmag", "RPmag"))
    gap = np.abs(bp - g - 0.3 * (bp - rp))[np.abs(bp - rp) < 0.6]
    return bool(np.sum(gap > _G_LEEWAY) > np.sum(gap <= _G_LEEWAY))


def _color(
    finder: Finder, name: str, bands: dict[str, tuple[Array, Array]]
) -> tuple[Array, Array] | None:
    """From its magnitudes, or else from its own column."""
    values, errors = with_errors(finder, name) or (finder.blank(), finder.blank())
    if set(_PAIRS[name]) <= set(bands):
        (blue, blue_error), (red, red_error) = (bands[x] for x in _PAIRS[name])
        values = np.where(np.isnan(blue - red), values, blue - red)
        errors = np.where(np.isnan(blue_error + red_error), errors, np.hypot(blue_error, red_error))
        is_poor = np.fmax(blue_error, red_error) > _WORST_ERROR
        if name == "j_h" and np.isfinite(errors).any():
            is_poor |= np.isnan(errors)  # so 2MASS marks an upper limit
        values[is_poor] = np.nan
    return (values, errors) if np.isfinite(values).any() else None


def _reddening(finder: Finder, given: Any, is_needed: bool) -> Array | None:
    if given is None and not is_needed:
        return extras.numbers(finder, "ebv")
    ra, dec = finder.blank(), finder.blank()
    if isinstance(given, str) or (given is None and not extras.candidates(finder, "ebv")):
        with suppress(CatalogError):
            ra, dec = read_position(finder)
    with suppress(dust.NoReddeningError):
        if np.isfinite(found := dust.reddening(finder, ra, dec, given)).any():
            return found
    raise dust.NoReddeningError(
        "Colours need the reddening E(B-V), and no column or dust map gives it. Name its column "
        f"with {format_option('color_columns', {'ebv': '...'})}; or, for a table with positions, "
        "install dustmaps and run dustmaps.sfd.fetch(). If the photometry is free of dust already, "
        f"pass {format_option('ebv', 0)}."
    )
