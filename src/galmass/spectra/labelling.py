"""The columns of labels for one batch of spectra."""

from itertools import combinations

import numpy as np

from galmass import instability_strip
from galmass.errors import OptionError
from galmass.spectra.batch import SOURCE_COLUMNS, Columns, Spectra, remark, spread
from galmass.spectra.photometry import GAIA_VARIABLE, Photometry
from galmass.spectra.pixels import Pixels
from galmass.spectra.populations import bhb_probability
from galmass.spectra.rules import exclude_variables
from galmass.spectra.settings import Settings
from galmass.spectra.slam import verdicts
from galmass.spectra.slam.colors import Colors
from galmass.spectra.slam.fitting import Solution, solve
from galmass.spectra.slam.model import USUAL_LABELS, LabelModel
from galmass.spectra.slam.preparing import by_lines, prepared
from galmass.spectra.slam.resampling import Observed

type Array = np.ndarray
_OTHER_COLUMNS = {
    *SOURCE_COLUMNS,
    "reason",
    "note",
    "chi2",
    "n_colors",
    "label_flag",
    "p_alt",
    "p_BHB",
}
_FEWEST_PIXELS = 0.25  # of the model's
_A_STARS = 6500, 13_000  # K; p_BHB means nothing beyond


def added(
    columns: Columns,
    rows: Array,
    spectra: Spectra,
    pixels: Pixels,
    redshift: Array,
    settings: Settings,
) -> Columns:
    """A step's columns, with every star's photometry and the labels and rotation of some rows.

    ``pixels`` and ``redshift`` are those of `steps.at_rest`.
    """
    model, listed, records = settings.model, Photometry.blank(len(spectra)), spectra.records
    assert model is not None
    reason, note = columns.pop("reason"), columns.pop("note")
    if settings.photometry is not None:
        listed = settings.photometry.of(records)
        columns |= listed.shown()
    if columns.keys() >= {"Type", GAIA_VARIABLE}:
        types = exclude_variables(columns["Type"], columns[GAIA_VARIABLE])
        remark(note, types != columns["Type"], "passes the BHB cuts, but Gaia finds it variable")
        columns["Type"] = types
    if taken := set(model.names) & {*columns, *_OTHER_COLUMNS}:
        raise OptionError(f"The model's label {taken.pop()} has the name of another column.")
    is_blunt = rows & (records["resolution"].mean(axis=1) < model.resolution / 2)
    remark(reason, is_blunt, "no labels: its resolution is under half of the model's")
    rows = rows & ~is_blunt

    chosen, reasons, notes = spectra if rows.all() else spectra[rows], reason[rows], note[rows]
    shift = by_lines(pixels.rows(rows), redshift[rows])
    seen, quirks = prepared(chosen, shift, model.wavelength, model.resolution, settings.clean)
    colors = listed.rows(rows).colors(model.colors)
    found = _labels(model, seen, colors, solve(model, seen, colors, quirks, settings.gpu), reasons)
    remark(notes, abs(shift - redshift[rows]) > 1e-9, "labelled at its Balmer lines' velocity")
    remark(notes, quirks.is_normalised, "already normalised, which makes the labels less precise")
    remark(notes, (found["n_colors"] > 0) & bool(listed.note), listed.note)
    reason[rows], note[rows] = reasons, notes
    columns |= spread(found, rows)
    if "p_BHB" in columns:
        _flag_pulsators(columns)
    if {"pmra", "pmdec"} <= set(columns):
        from galmass.spectra.rotation import rotation  # which loads pandas

        columns |= rotation(columns | {"RAJ2000": records["ra"], "DEJ2000": records["dec"]})
    return columns | {"reason": reason, "note": note}


def _flag_pulsators(columns: Columns) -> None:
    """One spectrum cannot tell an RR Lyrae star from a cool BHB star; Gaia's variability can."""
    variability = columns.get(GAIA_VARIABLE, np.full(len(columns["p_BHB"]), np.nan))
    is_in_strip = instability_strip.is_in_strip(
        *(columns[name] for name in ("Teff", "e_Teff", "logg", "e_logg"))
    )
    is_variable = (variability == 1) & np.isfinite(columns["p_BHB"])
    remark(columns["label_flag"], is_in_strip & np.isnan(variability), instability_strip.FLAG)
    remark(columns["label_flag"], is_variable, "variable")
    columns["p_BHB"][is_variable] = 0.0


def _labels(
    model: LabelModel, seen: Observed, colors: Colors, found: Solution, reason: Array
) -> Columns:
    """Stars that get no labels have NaN, and the cause is added to their ``reason``."""
    is_covered = np.mean(seen.ivar > 0, axis=1) >= _FEWEST_PIXELS
    span = f"{model.wavelength[0]:.0f} to {model.wavelength[-1]:.0f} A"
    remark(reason, ~is_covered, f"no labels: it has too few pixels from {span}")
    causes = verdicts.objections(model, found)
    is_unfit = is_covered & (causes != "")
    remark(reason, is_unfit, "no labels: " + causes[is_unfit])

    has_labels, covariance = is_covered & ~is_unfit, found.total_covariance
    errors = np.sqrt(covariance.diagonal(0, 1, 2))
    has_other = found.other_share >= verdicts.LIKELY
    parts = {
        "{}": found.labels,
        "e_{}": errors,
        "e_{}_noise": np.sqrt(found.widened(found.noise).diagonal(0, 1, 2)),
        "{}_alt": np.where(has_other[:, None], found.other, np.nan),
    }
    columns = {
        form.format(name): values[:, i]
        for form, values in parts.items()
        for i, name in enumerate(model.names)
    }
    columns["p_alt"] = found.other_share * has_other
    for (i, first), (j, second) in combinations(enumerate(model.names), 2):
        columns[f"{first}_{second}_corr"] = covariance[:, i, j] / errors[:, i] / errors[:, j]
    if set(USUAL_LABELS) <= set(model.names) and model.upper[model.main_axis] > _A_STARS[0]:
        columns["p_BHB"] = _probability(model, found)
    columns = {name: np.where(has_labels, values, np.nan) for name, values in columns.items()}

    return columns | {
        "chi2": np.where(is_covered, found.chi2, np.nan),
        "n_colors": np.isfinite(colors.values).sum(axis=1) * (has_labels & (found.trust > 0.5)),
        "label_flag": np.where(is_covered, verdicts.flags(model, found), ""),
    }


def _probability(model: LabelModel, found: Solution) -> Array:
    usual = [model.names.index(name) for name in USUAL_LABELS]
    labels = np.array([found.labels, found.other])[..., usual]
    covariance = np.array([found.covariance, found.other_covariance])[..., usual, :][..., usual]
    shares = np.array([1 - found.other_share, found.other_share])
    labels[..., 0] = labels[..., 0].clip(1)
    is_a = (labels[0, :, 0] > _A_STARS[0]) & (labels[0, :, 0] < _A_STARS[1])
    return np.where(is_a, bhb_probability(labels, covariance, shares), np.nan)
