"""From a row for each spectrum to a row for each star."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from galmass.spectra import rules, sky
from galmass.spectra.batch import remark
from galmass.spectra.constants import LINES
from galmass.spectra.photometry import GAIA_VARIABLE
from galmass.spectra.rotation import disc_or_halo
from galmass.tracers.repeats import smallest_linked, weighted_means

type Array = np.ndarray
_AVERAGED = ("e_EW_", *(f"e_{line}_" for line in LINES))


def unique_stars(table: pd.DataFrame, radius: Any = sky.RADIUS) -> pd.DataFrame:
    """Merge the repeated visits among the A-type spectra of a table from `classify`.

    Spectra within ``radius`` arcseconds are of one star, as are those without a position that
    have the same name. Each measure is averaged by its errors, which grow if the visits disagree,
    and the cuts are made on the averages. The paper takes a star for a BHB if any visit is one:
    that is ``n_BHB > 0``. Labels are those of the visit with the highest S/N: their errors are
    mostly the model's, and would not average down.

    Returns:
        The columns of `classify`, which name the visit with the highest S/N, and ``n_spectra``,
        ``n_BHB`` and ``n_BS``. A spectrum that was given twice counts once.
    """
    table, reach = sky.checked(table), sky.chord(radius)
    table = table[table["A_star"].to_numpy(bool)]
    table = table.sort_values("SNRg", ascending=False, kind="stable")
    table = table[~_is_copy(table)].reset_index(drop=True)
    heads, star = np.unique(_first_rows(table, reach), return_inverse=True)
    stars = table.iloc[heads].reset_index(drop=True)

    # One row of a catalog may have served several visits.
    again = table.assign(star=star).duplicated(["star", "radial_velocity", "rv_source"])
    table.loc[again & (table["rv_source"] == "catalog"), "radial_velocity_error"] = np.nan
    pairs = {name[2:]: name for name in table if name.startswith(_AVERAGED)}
    for value, error in (pairs | {"radial_velocity": "radial_velocity_error"}).items():
        means = _mean(star, *table[[value, error]].to_numpy(float).T)
        stars[value] = np.where(np.isnan(means[0]), stars[value], means[0])
        stars[error] = means[1]
    sources = table["rv_source"].mask(table["rv_source"] == "").groupby(star).first()
    stars["rv_source"] = sources.fillna("").to_numpy()
    stars = stars.assign(**rules.classes(stars), n_spectra=np.bincount(star))
    if GAIA_VARIABLE in stars:
        variability = stars[GAIA_VARIABLE].to_numpy(float)
        stars["Type"] = rules.exclude_variables(stars["Type"].to_numpy(object), variability)
    for kind in (rules.BHB, rules.BS):
        stars[f"n_{kind}"] = np.bincount(star, table["Type"] == kind).astype(int)

    reason = np.full(len(stars), "", object)
    for line in LINES:
        lacks = stars.filter(regex=f"^{line}_(?!FLAG)").isna().any(axis=1).to_numpy()
        remark(reason, lacks, f"{line}: not measured in full by any visit")
    if "label_flag" in stars:
        own = stars["reason"].str.extract("(no labels: .*)")[0].fillna("").to_numpy(object)
        remark(reason, own != "", own[own != ""])
    if {"label_flag", "V_phi"} <= set(stars):
        stars = disc_or_halo(stars)
    return stars.assign(reason=pd.array(reason, "string"))


def _is_copy(table: pd.DataFrame) -> pd.Series:
    has_id = table["obsid"].astype("string").fillna("") != ""
    # DESI's id names the target, which several files may have observed.
    by_id = table.duplicated(["survey", "obsid"]) & has_id & (table["survey"] != "DESI")
    return by_id | (table.duplicated(["file", "row"]) & (table["file"] != ""))


def _first_rows(table: pd.DataFrame, reach: float) -> Array:
    """For each row, the first row of the same star."""
    placed, vectors = sky.directions(table)
    places, first, same = np.unique(vectors, axis=0, return_index=True, return_inverse=True)
    near = placed[first[KDTree(places).query_pairs(reach, output_type="ndarray")]].T
    named = np.setdiff1d(np.flatnonzero(table["name"] != ""), placed)
    _, namesake, name = np.unique(table["name"].to_numpy(str)[named], True, True)
    links = np.hstack([near, [placed, placed[first[same]]], [named, named[namesake[name]]]])
    return smallest_linked(len(table), links)


def _mean(star: Array, values: Array, errors: Array) -> tuple[Array, Array]:
    is_known = np.isfinite(values) & (errors > 0)
    weight, values = np.where(is_known, errors, np.inf) ** -2, np.where(is_known, values, 0)
    return weighted_means(star, values, weight)
