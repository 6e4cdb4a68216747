"""Reading a survey's table as BHB stars."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from galmass.errors import one_of
from galmass.instability_strip import is_in_strip
from galmass.tracers import extras
from galmass.tracers.bhb import relations, targets
from galmass.tracers.bhb.photometry import Photometry, gaia_magnitude, read_gaia, read_optical
from galmass.tracers.candle import NO_REDDENING, Candle, Columns
from galmass.tracers.columns import Finder
from galmass.tracers.dust import check_ebv, extinction, reddening
from galmass.tracers.variability import VARIABLE, read_variability

type Array = np.ndarray

_NO_TARGET = "fails DESI's BHB target cuts"
_NO_KIEL = "outside the Kiel box of BHB stars"
_MAIN_BIT, _FAINT_BIT, _RR_LYRAE_BIT = ("mws_target", 6), ("scnd_target", 18), ("scnd_target", 37)


@dataclass(frozen=True)
class BHB(Candle):
    """The rows are, or include, blue horizontal-branch stars.

    Attributes:
        calibration: One of `bhb.CALIBRATIONS`. By default "bystrom2025", or "deason2011" for SDSS
            photometry. Naming one sets aside any distances that the table has.
        ebv: None for the table's E(B-V), or else the SFD map of dustmaps; "sfd" for that map; or
            one value for all stars, such as 0 for magnitudes that are free of dust.
        confirmed: Whether every row is known to be a BHB star, so that none is tested.
    """

    confirmed: bool = False

    name: ClassVar[str] = "bhb"
    scatter: ClassVar[float] = relations.SCATTER

    def __post_init__(self) -> None:
        check_ebv(self.ebv)
        if self.calibration is not None:
            one_of("calibration", self.calibration, relations.CALIBRATIONS)

    @staticmethod
    def is_evident(finder: Finder) -> bool:
        """Whether the table itself can say which of its rows are BHB stars."""
        needs = [("p_bhb",), ("flux_g", "flux_r", "teff", "logg")]
        has_them = any(all(extras.candidates(finder, name) for name in each) for each in needs)
        return _classed(finder) is not None or has_them

    @staticmethod
    def count_others(finder: Finder) -> int:
        """How many rows the table's own classes or labels hold to be no BHB stars."""
        classed, chance = _classed(finder), extras.numbers(finder, "p_bhb", record=False)
        others = (classed is not None and ~classed) | (chance is not None and chance < 0.5)
        return int(np.sum(others))

    def distances(self, finder: Finder, stars: Columns, first_rows: Callable[[], Array]) -> Columns:
        ebv = cache(lambda: reddening(finder, stars["ra"], stars["dec"], self.ebv))
        name = (self.calibration or "bystrom2025").lower()
        optical = read_optical(finder, ebv, relations.CALIBRATIONS[name].system, self.ebv is None)
        if optical and optical.system == "sdss" and not self.calibration:
            name = "deason2011"
        light = _best_photometry(finder, optical, ebv, relations.CALIBRATIONS[name].system)
        finder.notes.append(f"BHB distances from the {name} calibration")

        finder.faults["no photometry"] = ~light.measured
        blank = np.isnan(ebv()) if ebv.cache_info().currsize else False
        blank |= optical is not None and optical.measured
        finder.faults[NO_REDDENING] = np.isnan(light.g_r) & blank
        if not self.confirmed:
            _test_targets(finder, optical, ebv)
        errors = {"g_error": light.g_error, "g_r_error": light.g_r_error}
        distance, error = relations.distance(light.g, light.g_r, name, **errors)
        finder.faults["colour outside the calibration's range"] = np.isnan(distance)
        used = {"g0": light.g.copy(), "g_r0": light.g_r.copy()}  # they may be the user's arrays
        return {"distance": distance, "distance_error": error, **used}

    def screen(self, finder: Finder) -> None:
        if self.confirmed:
            return
        mean_g = extras.numbers(finder, "int_average_g")
        pulsates = mean_g is not None and np.isfinite(mean_g)
        finder.faults["a known RR Lyrae star"] = pulsates | _has_bit(
            finder, *_RR_LYRAE_BIT, main_only=True
        )
        if (variability := read_variability(finder)) is not None:
            finder.faults[VARIABLE] = variability == 1
        if (classed := _classed(finder)) is not None:
            finder.faults["not classed as a BHB star"] = ~classed
        if (probability := extras.numbers(finder, "p_bhb")) is not None:
            is_unknown = np.isnan(probability) & (classed is None)
            finder.faults["not a BHB star by its labels"] = (probability < 0.5) | is_unknown
        teff, logg = extras.numbers(finder, "teff"), extras.numbers(finder, "logg")
        if teff is None or logg is None:
            finder.skipped[_NO_KIEL] = f"no {'teff' if teff is None else 'logg'} column"
            return
        known = np.isfinite(teff + logg)
        if classed is None:
            finder.faults["no temperature or gravity"] = ~known
        finder.faults[_NO_KIEL] = known & ~targets.in_kiel_box(teff, logg)
        _note_possible_rr_lyrae(finder, teff, logg, variability)


def _note_possible_rr_lyrae(
    finder: Finder, teff: Array, logg: Array, variability: Array | None
) -> None:
    teff_error, logg_error = (extras.errors(finder, x, 0.0, record=False) for x in ("teff", "logg"))
    is_in_doubt = is_in_strip(teff, teff_error, logg, logg_error) & ~finder.failed
    if variability is not None:
        is_in_doubt &= np.isnan(variability)
    if count := np.count_nonzero(is_in_doubt):
        finder.notes.append(
            "rows in the instability strip, kept though they may be RR Lyrae stars (Gaia's "
            f"phot_variable_flag would tell): {count}"
        )


def _best_photometry(
    finder: Finder, optical: Photometry | None, ebv: Callable[[], Array], system: str
) -> Photometry:
    """In ``system``: the optical magnitudes, and Gaia's in the rows that lack them."""

    def converted(light: Photometry) -> Photometry:
        return light._replace(g_r=relations.convert_colour(light.g_r, light.system, system))

    gaia = None if optical and optical.measured.all() else read_gaia(finder, ebv)
    if gaia:
        count = (gaia.measured & ~optical.measured if optical else gaia.measured).sum()
        finder.notes.append(f"rows whose g and g-r were converted from Gaia's photometry: {count}")
    if optical and gaia:
        pairs = zip(converted(optical)[1:6], converted(gaia)[1:6], strict=True)
        return Photometry(system, *(np.where(optical.measured, *pair) for pair in pairs))
    if light := optical or gaia:
        return converted(light)
    raise finder.not_found(
        "g and r magnitudes",
        ["g_mag", "r_mag"],
        "Gaia's phot_g_mean_mag and bp_rp would serve too. ",
    )


def _test_targets(finder: Finder, light: Photometry | None, ebv: Callable[[], Array]) -> None:
    if light is None or light.z is None or light.system != "decam":
        finder.skipped[_NO_TARGET] = "no DECam g, r and z"
        return
    w1, gaia_g = extras.numbers(finder, "flux_w1"), gaia_magnitude(finder)
    wise = {}
    if w1 is not None:
        with np.errstate(divide="ignore"):
            error = extras.numbers_or_nan(finder, "flux_ivar_w1") ** -0.5
        gain = 10 ** (0.4 * extinction(ebv(), "wise_w1"))
        wise = {"w1_flux": gain * w1, "w1_flux_error": gain * error}
    gaia = {
        "gaia_g": np.nan if gaia_g is None else gaia_g,
        "parallax": extras.numbers_or_nan(finder, "parallax"),
        "parallax_error": extras.errors(finder, "parallax"),
    }
    passes = targets.is_target(light.g, light.g - light.g_r, light.z, **gaia, **wise)
    passes |= ~light.measured & ~targets.is_near(**gaia)
    # The faint targets were chosen by other cuts, which only their bit records.
    passes |= _has_bit(finder, *_MAIN_BIT) | _has_bit(finder, *_FAINT_BIT)
    finder.faults[_NO_TARGET] = ~passes


def _classed(finder: Finder) -> Array | None:
    """The rows that a column of classes calls BHB; None if no column speaks of them."""
    for column, words in extras.words(finder, "type"):
        if {"bhb", "bs"} & set(words.categories):
            finder.origins["type"] = column
            return np.asarray(words == "bhb")
    return None


def _has_bit(finder: Finder, name: str, bit: int, main_only: bool = False) -> Array:
    """In the mask of the main survey, or in those of survey validation."""
    found = np.zeros(len(finder.table.index), bool)
    for column in extras.candidates(finder, name):
        is_wanted = not (main_only and column.name.upper().startswith("SV"))
        if is_wanted and (masks := column.typed).dtype.kind in "iuf":
            found |= masks.fillna(0).clip(lower=0).to_numpy(np.int64) >> bit & 1 > 0
    return found
