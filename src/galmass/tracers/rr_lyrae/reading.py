"""Reading a table of RR Lyrae stars: Gaia's ``vari_rrlyrae`` columns, one row for each spectrum."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from galmass.errors import CatalogError, one_of
from galmass.option_syntax import format_option
from galmass.tracers import extras, names
from galmass.tracers.candle import NO_REDDENING, Candle, Columns
from galmass.tracers.columns import Finder, open_table
from galmass.tracers.dust import NoReddeningError, check_ebv, extinction, reddening
from galmass.tracers.flags import read_flags
from galmass.tracers.labels import read_labels
from galmass.tracers.motions import find_radial_velocity, read_radial_velocity
from galmass.tracers.places import read_position
from galmass.tracers.repeats import distinct_measurements, star_finder
from galmass.tracers.rr_lyrae import relations
from galmass.tracers.rr_lyrae.ephemeris import Pulsation, read_pulsation
from galmass.tracers.rr_lyrae.systemic import fit_systemic
from galmass.tracers.rr_lyrae.templates import TEMPLATES

type Array = np.ndarray

_HALO_FEH, _HALO_FEH_SD = -2.0, 0.5  # the first is Medina+2025's value for the outer halo
_RESULTS = [
    name + end for name in ("systemic_velocity", "velocity_amplitude") for end in ("", "_error")
]


@dataclass(frozen=True)
class RRLyrae(Candle):
    """The rows are RR Lyrae stars, or single spectra of them.

    Attributes:
        calibration: One of `rr_lyrae.CALIBRATIONS`; by default "garofalo2022". Naming one sets
            aside any distances that the table has.
        ebv: None for the table's E(B-V), or else the SFD map of dustmaps, or else Gaia's
            ``g_absorption``; "sfd" for that map; or one value for all stars.
        template: One of `rr_lyrae.TEMPLATES`: the lines that the velocities were measured from.
    """

    template: str = "fe"

    name: ClassVar[str] = "rr_lyrae"
    scatter: ClassVar[float] = relations.SCATTER
    pulsates: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_ebv(self.ebv)
        one_of("template", self.template, TEMPLATES)
        if self.calibration is not None:
            one_of("calibration", self.calibration, relations.CALIBRATIONS)

    @staticmethod
    def share(finder: Finder, name: str) -> float:
        """The fraction of the rows that have one of the columns of ``vari_rrlyrae``."""
        values = extras.numbers(finder, name, record=False)
        return 0.0 if values is None else float(np.isfinite(values).mean())

    def distances(self, finder: Finder, stars: Columns, first_rows: Callable[[], Array]) -> Columns:
        g = extras.numbers(finder, "int_average_g")
        if g is None:
            raise finder.not_found("intensity-averaged G magnitudes", ["int_average_g"])
        dust, dust_error = self._extinction(finder, stars)
        feh, feh_error = _metallicity(finder, first_rows())
        finder.faults["no photometry"], finder.faults[NO_REDDENING] = np.isnan(g), np.isnan(dust)
        name = (self.calibration or "garofalo2022").lower()
        finder.notes.append(f"RR Lyrae distances from the {name} calibration")
        error = np.hypot(extras.errors(finder, "int_average_g", 0), dust_error)
        distance = relations.distance(g - dust, feh, name, g_error=error, feh_error=feh_error)
        return {"distance": distance.value, "distance_error": distance.error, "mean_feh": feh}

    def _extinction(self, finder: Finder, stars: Columns) -> tuple[Array, Array | float]:
        try:
            return extinction(reddening(finder, stars["ra"], stars["dec"], self.ebv), "gaia_g"), 0
        except NoReddeningError:
            if self.ebv is not None or (own := extras.numbers(finder, "g_absorption")) is None:
                raise
        finder.notes.append("extinction from g_absorption, which is noisier than a dust map")
        return own, extras.errors(finder, "g_absorption", 0)

    def read_velocities(self, finder: Finder) -> Columns:
        """Systemic velocities come first; but Gaia's only stand in for spectra of known phase."""
        ready = None if "radial_velocity" in finder.chosen else finder.value("systemic_velocity")
        if ready is None:
            return super().read_velocities(finder)
        is_gaias = names.parse(ready.column.name)[0] in names.ALIASES["systemic_velocity"][1]
        spectra = find_radial_velocity(finder) if is_gaias else ready
        systemic = read_radial_velocity(finder, ready)
        if spectra is None or spectra.name == "systemic_velocity":
            return systemic
        own, columns = read_radial_velocity(finder, spectra), {}
        for name, values in systemic.items():
            columns[name] = np.where(np.isnan(own[name]), values, own[name])
            columns[name.replace("radial", "systemic")] = values
        return columns

    def combine_velocities(self, finder: Finder, stars: Columns, first: Array) -> bool:
        if "radial_velocity" not in finder.used:
            return False
        pulsation = read_pulsation(finder, stars.get("ra"), stars.get("dec"))
        velocity, error = stars["radial_velocity"], stars["radial_velocity_error"]
        ready, ready_error, *_ = results = [stars.setdefault(n, finder.blank()) for n in _RESULTS]
        is_ready = np.isfinite(ready) & (np.isnan(pulsation.phase) | (velocity == ready))
        rows = distinct_measurements(first, velocity, error, pulsation.phase)
        rows = rows[~(finder.failed | is_ready)[rows]]
        rows = rows[np.argsort(first[rows], kind="stable")]
        heads, star = np.unique(first[rows], return_inverse=True)
        pulsation = Pulsation(*(column[rows] for column in pulsation))
        fit = fit_systemic(star, velocity[rows], error[rows], pulsation, self.template)
        for result, values in zip(results, fit, strict=True):
            result[heads] = values
        known = np.isfinite(ready) & (first == np.arange(len(first)))
        velocity[known], error[known] = ready[known], ready_error[known]
        stars["epochs"] = np.bincount(first[rows], minlength=len(first))

        finder.notes.append(f'systemic velocities from the "{self.template.lower()}" template')
        if blind := np.isnan(pulsation.phase).sum():
            remedy = format_option(
                "columns", {"systemic_velocity": finder.origins["radial_velocity"].name}
            )
            hint = "" if "time" in finder.origins else f" (if they are systemic, pass {remedy})"
            finder.notes.append(
                f"velocities of unknown phase, whose errors take in the pulsation{hint}: {blind}"
            )
        return True


def _metallicity(finder: Finder, first: Array) -> tuple[Array, Array]:
    """Each star's mean spectroscopic [Fe/H], or else Gaia's, or else the halo's; and its error."""
    feh, error = finder.blank(), finder.blank()
    for name in ("feh", "metallicity"):
        values = extras.numbers_or_nan(finder, name)
        errors = np.broadcast_to(extras.errors(finder, name, 0), len(first))
        rows = distinct_measurements(first, values)
        count, total, variance = (
            np.bincount(first[rows], weights, len(first))[first]
            for weights in (None, values[rows], errors[rows] ** 2)
        )
        fill = np.isnan(feh) & (count > 0)
        feh[fill], error[fill] = total[fill] / count[fill], np.sqrt(variance[fill]) / count[fill]
    if (unknown := np.isnan(feh)).any():
        usual = np.median(feh[~unknown]) if (~unknown).sum() >= 10 else _HALO_FEH
        feh[unknown], error[unknown] = usual, _HALO_FEH_SD
        finder.notes.append(
            f"rows without [Fe/H], taken as {usual:.2f} +- {_HALO_FEH_SD}: {unknown.sum()}"
        )
    return feh, error


def systemic_velocities(
    epochs: Any,
    template: str = "fe",
    *,
    columns: Mapping[str, str | None] | None = None,
    units: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Fit each star's systemic velocity and the amplitude of its velocity curve.

    Args:
        epochs: A table or path with one row for each spectrum: ``radial_velocity`` and its error,
            a time, the star's ``source_id`` or position, and its columns of ``vari_rrlyrae``.
        template: One of `TEMPLATES`: the lines that the velocities were measured from.
        columns, units: As for `read_catalog`.

    Returns:
        One row for each star, labelled as its first row in the input: its id and name,
        ``systemic_velocity``, ``velocity_amplitude``, their errors, and how many ``epochs`` were
        used. A star with none has NaN.
    """
    candle, finder = RRLyrae(template=template), open_table(epochs, columns, units)
    labels, stars = read_labels(finder), {}
    if finder.value("ra") and finder.value("dec"):
        stars["ra"], stars["dec"] = read_position(finder)
        finder.faults.clear()  # a velocity needs no position
    elif not labels and len(finder.table.index) > 1:
        raise finder.not_found("ids or positions to tell the stars by", ["source_id"])
    field = finder.value("radial_velocity")
    if field is None:
        raise finder.not_found("radial velocities", ["radial_velocity"])
    stars |= read_radial_velocity(finder, field)
    first = star_finder(finder, labels, stars)(stars, True)
    read_flags(finder, every_epoch=True)
    candle.combine_velocities(finder, stars, first)
    if not finder.origins.keys() >= {"time", "epoch_g"}:
        raise CatalogError(
            "Systemic velocities need the time of each spectrum and of maximum light. Name them "
            f"with {format_option('columns', {'time': '...', 'epoch_g': '...'})}. "
            f"{finder.listing()}"
        )
    results = {name: stars[name] for name in (*_RESULTS, "epochs")}
    table = pd.DataFrame(labels | results, finder.table.index)
    return table[first == np.arange(len(first))]
