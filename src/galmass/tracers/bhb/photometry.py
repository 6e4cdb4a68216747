"""A table's photometry, in whichever form it comes, as g and g-r without the dust."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from galmass.tracers import extras, names
from galmass.tracers.bhb.relations import compute_north_shifts, from_gaia
from galmass.tracers.bhb.targets import magnitude, x_bhb
from galmass.tracers.columns import Finder
from galmass.tracers.dust import extinction, intrinsic_bp_rp
from galmass.tracers.magnitudes import MAG_PER_FRACTION
from galmass.tracers.table import Column, some_rows

type Array = np.ndarray
Reddening = Callable[[], Array]  # called only if it is needed, since it may raise

_SDSS_KEYS = ("ug", "ug0", "extinctiong", "elodiervfinal")


class Photometry(NamedTuple):
    """Magnitudes without the dust, NaN where unknown; an unknown error is 0.

    Attributes:
        system: "decam" or "sdss".
        measured: The rows that have magnitudes, whether or not they could be converted.
    """

    system: str
    measured: Array
    g: Array
    g_r: Array
    g_error: Any
    g_r_error: Any
    z: Array | None = None


def read_optical(finder: Finder, ebv: Reddening, system: str, own_dust: bool) -> Photometry | None:
    """From fluxes or magnitudes in g and r, of ``system`` unless the table shows another.

    With ``own_dust``, the table's extinctions in those bands come before ``ebv``.
    """
    if not any(finder.chosen.get(name) for name in ("g_mag", "g0")) and (
        photometry := _from_fluxes(finder, ebv)
    ):
        return _convert_north(finder, photometry)
    suffixes = ("_mag", "0") if finder.chosen.get("g_mag") else ("0", "_mag")
    forms = (_from_magnitudes(finder, ebv, system, own_dust, suffix) for suffix in suffixes)
    photometry = next(filter(None, forms), None)
    return photometry and _convert_north(finder, photometry)


def _convert_north(finder: Finder, light: Photometry) -> Photometry:
    """Put the rows with PHOTSYS N, which are from BASS and MzLS, in DECam's system."""
    column, words = next(extras.words(finder, "photsys"), (None, None))
    if column is None or light.system != "decam":
        return light
    finder.origins["photsys"] = column
    is_north = np.asarray(words == "n") & light.measured
    if not is_north.any():
        return light
    finder.notes.append(f"rows of northern photometry converted to DECam's: {is_north.sum()}")
    r_z = -x_bhb(light.g_r, 0.0)  # that of a BHB star, for the rows without z
    if light.z is not None:
        r_z = np.where(np.isnan(light.z), r_z, light.g - light.g_r - light.z)
    g_shift, r_shift, z_shift = (
        np.where(is_north, shift, 0) for shift in compute_north_shifts(light.g_r, r_z)
    )
    z = None if light.z is None else light.z + z_shift
    return light._replace(g=light.g + g_shift, g_r=light.g_r + g_shift - r_shift, z=z)


def _from_fluxes(finder: Finder, ebv: Reddening) -> Photometry | None:
    g, r, z = (extras.numbers(finder, f"flux_{band}") for band in "grz")
    if g is None or r is None:
        return None
    g_error, r_error = _flux_error(finder, "g", g), _flux_error(finder, "r", r)

    def clear(flux: Array, band: str) -> Array:
        return magnitude(flux) - extinction(ebv(), f"decam_{band}")

    g0, colour_error = clear(g, "g"), np.hypot(g_error, r_error)
    z = None if z is None else clear(z, "z")
    return Photometry("decam", (g > 0) & (r > 0), g0, g0 - clear(r, "r"), g_error, colour_error, z)


def _flux_error(finder: Finder, band: str, flux: Array) -> Any:
    """In magnitudes, and 0 where it is not known."""
    if (weight := extras.numbers(finder, f"flux_ivar_{band}")) is None:
        return 0.0
    ratio = flux * np.sqrt(weight)
    return MAG_PER_FRACTION / np.where(ratio > 0, ratio, np.inf)


def _from_magnitudes(
    finder: Finder, ebv: Reddening, system: str, own_dust: bool, suffix: str
) -> Photometry | None:
    """``suffix`` is "0" for magnitudes without the dust, and "_mag" for those with it."""
    g_name, r_name, colour_name = f"g{suffix}", f"r{suffix}", f"g_r{suffix}".removesuffix("_mag")
    for column, g in extras.options(finder, g_name):
        if not finder.chosen.get(g_name) and _is_gaias(finder, column):
            continue
        if (r := _partner(finder, r_name, column, g)) is not None:
            extras.take(finder, g_name, column)
            g_error, r_error = (extras.errors(finder, name, 0) for name in (g_name, r_name))
            colour, colour_error = g - r, np.hypot(g_error, r_error)
            break
        if (given := extras.numbers(finder, colour_name)) is not None:
            extras.take(finder, g_name, column)
            colour, colour_error = given, extras.errors(finder, colour_name, 0)
            break
    else:
        return None

    is_sdss = names.parse(column.name)[0] in ("psfmagg", "deredg") or finder.candidates(_SDSS_KEYS)
    if is_sdss or _partner(finder, f"u{suffix}", column, g) is not None:  # DECam's surveys lack u
        system = "sdss"
    z = _partner(finder, f"z{suffix}", column, g)
    measured = np.isfinite(colour) & np.isfinite(g)
    if suffix == "_mag":
        own = [extras.numbers(finder, f"extinction_{band}") if own_dust else None for band in "gr"]
        a_g, a_r = (
            extinction(ebv(), f"{system}_{band}") if given is None else given
            for band, given in zip("gr", own, strict=True)
        )
        g, colour = g - a_g, colour - a_g + a_r
        if z is not None:
            z = z - a_r * extinction(1, f"{system}_z") / extinction(1, f"{system}_r")
    finder.notes.append(
        f'"{column.name}" taken as {"SDSS" if system == "sdss" else "DECam"} g, '
        + ("with its dust" if suffix == "_mag" else "free of dust")
    )
    return Photometry(
        system, measured, g, colour, extras.errors(finder, g_name, 0), colour_error, z
    )


def _is_gaias(finder: Finder, column: Column) -> bool:
    """G and Gmag, unlike g and gmag, are Gaia's beside its colours, unless all is in capitals."""
    has_colours = any(extras.candidates(finder, name) for name in ("bp_rp", "phot_bp_mean_mag"))
    return column.name in ("G", "Gmag") and has_colours and not finder.table.is_upper_case


def _partner(finder: Finder, name: str, of: Column, g: Array) -> Array | None:
    """A magnitude from the same survey as ``g``.

    Gaia's G differs from g only in its capital, and a column r or z may hold lengths.
    """
    for column, values in extras.options(finder, name):
        gap = np.abs(values - g)
        gap = gap[some_rows(gap)]
        gap = gap[np.isfinite(gap)]
        same_case = column.name[0].isupper() == of.name[0].isupper()
        is_chosen = finder.chosen.get(name) or of in finder.chosen.values()
        if (same_case or is_chosen) and gap.size and np.median(gap) < 2:
            extras.take(finder, name, column)
            return values
    return None


def gaia_magnitude(finder: Finder) -> Array | None:
    """Gaia's G, from a column that has not been taken for another g."""
    name = "phot_g_mean_mag"
    found = sorted(extras.options(finder, name), key=lambda pair: pair[0].name in ("g", "gmag"))
    for column, values in found:
        if column is not finder.origins.get("g_mag"):
            extras.take(finder, name, column)
            return values
    return None


def read_gaia(finder: Finder, ebv: Reddening) -> Photometry | None:
    """DECam's g and g-r, converted from G and BP-RP."""
    g, colour = gaia_magnitude(finder), extras.numbers(finder, "bp_rp")
    bp, rp = (extras.numbers_or_nan(finder, f"phot_{band}_mean_mag") for band in ("bp", "rp"))
    colour = bp - rp if colour is None else colour
    if g is None or np.isnan(colour).all():
        return None
    bp_error, rp_error = (
        np.fmin(
            extras.errors(finder, f"phot_{band}_mean_mag"),
            MAG_PER_FRACTION / extras.numbers_or_nan(finder, f"phot_{band}_mean_flux_over_error"),
        )
        for band in ("bp", "rp")
    )
    error = np.nan_to_num(np.fmin(extras.errors(finder, "bp_rp"), np.hypot(bp_error, rp_error)))
    clear = g - extinction(ebv(), "gaia_g", colour)
    g0, g_r, g_r_error = from_gaia(clear, intrinsic_bp_rp(ebv(), colour), error)
    return Photometry("decam", np.isfinite(g + colour), g0, g_r, 0.0, g_r_error)
