"""Rows that their own survey marks as unusable."""

import numpy as np

from galmass.tracers import extras
from galmass.tracers.columns import Finder
from galmass.tracers.repeats import REPEAT

type Array = np.ndarray

_NOT_PRIMARY = "not the PRIMARY observation"
_BAD_FIT = "failed by the survey's quality flags"
_NOT_A_STAR = "not classed as a star"
_UNCONFIRMED = "not confirmed as a real system"
_FALSE = ["false", "f", "0", "0.0", "no"]
_PARAM_WARN = 8  # the bit of RVS_WARN for a label at the edge of RVSpecFit's grid
_MANY_OUTLIERS = 16  # SDSS sets this bit of ZWARNING for good spectra of high signal-to-noise


def read_flags(finder: Finder, every_epoch: bool) -> None:
    """Give reasons to flagged rows. With ``every_epoch``, rows need not be PRIMARY."""
    failures = []
    if (_is_desi(finder) or finder.chosen.get("primary")) and not every_epoch:
        failures.append((_NOT_PRIMARY, _find_false(finder, "primary")))
    failures.append((_BAD_FIT, find_failed_fits(finder)))
    failures.append((_NOT_A_STAR, find_desi_non_stars(finder)))
    if extras.candidates(finder, "zwarning"):  # SDSS's CLASS
        for _, words in extras.words(finder, "type"):
            failures.append((_NOT_A_STAR, words.isin(["galaxy", "qso"])))
    failures.append((_UNCONFIRMED, _find_false(finder, "confirmed_real")))

    # A table that galmass wrote no longer has these flags, but it has their verdict.
    for _, words in extras.words(finder, "reason"):
        for reason in (_NOT_PRIMARY, _BAD_FIT, _NOT_A_STAR, _UNCONFIRMED, REPEAT):
            failures.append((reason, words.isin([reason.lower()])))
    for reason, rows in failures:
        if rows.any():
            finder.fail(reason, rows)


def find_failed_fits(finder: Finder, needs_labels: bool = True) -> Array:
    """Whether each row's fit failed the quality flags of its survey.

    The flags are DESI's SUCCESS, RVS_WARN and ZWARN, SDSS's ZWARNING and H3's FLAG. A blank flag
    passes, and ``columns={name: None}`` turns one off. Without `needs_labels`, a row passes if its
    only warning is that a label lies at the edge of the grid, which leaves its velocity valid.
    """
    is_failed = _find_set_bits(finder, "zwarning", ignored=_MANY_OUTLIERS)
    if finder.candidates(["distadpt"]) or finder.chosen.get("flag"):  # H3's catalog
        is_failed |= _find_set_bits(finder, "flag")
    if not finder.candidates(["vrad"]) or finder.chosen.get("zwarn"):  # it is about Redrock's Z
        is_failed |= _find_set_bits(finder, "zwarn")
    is_vetted = is_desi_bhb_catalog(finder)
    has_warning = np.zeros_like(is_failed)
    if not is_vetted or finder.chosen.get("rvs_warn"):
        has_warning |= _find_set_bits(finder, "rvs_warn")
    if ((_is_desi(finder) or not needs_labels) and not is_vetted) or finder.chosen.get("success"):
        has_warning |= _find_false(finder, "success")  # which is RVS_WARN == 0
    if not needs_labels:
        for column in extras.candidates(finder, "rvs_warn"):
            has_warning &= column.numbers != _PARAM_WARN
    return is_failed | has_warning


def find_desi_non_stars(finder: Finder) -> Array:
    """The rows that Redrock did not class as stars, except in the vetted BHB catalog."""
    if is_desi_bhb_catalog(finder):
        return np.zeros(len(finder.table.index), bool)
    return _find_other_words(finder, "rr_spectype", "star")


def is_desi_bhb_catalog(finder: Finder) -> bool:
    """Whether the table has that catalog's ABS_MAG_G: in that spelling, or beside its DIST.

    Its authors have made the quality cuts, and ask only for PRIMARY. It keeps stars with [Fe/H] at
    the edge of the grid, for which the pipeline sets RVS_WARN to 8 and SUCCESS to false.
    """
    return any(
        column.name == "ABS_MAG_G" or finder.candidates(["dist"])
        for column in finder.candidates(["absmagg"])
    )


def _is_desi(finder: Finder) -> bool:
    return bool(finder.candidates(["targetid", "vrad", "rvswarn"]))


def _find_false(finder: Finder, name: str) -> Array:
    result = np.zeros(len(finder.table.index), bool)
    for column, words in extras.words(finder, name):
        finder.origins[name] = column
        result |= words.isin(_FALSE)
    return result


def _find_other_words(finder: Finder, name: str, expected: str) -> Array:
    result = np.zeros(len(finder.table.index), bool)
    for column, words in extras.words(finder, name):
        finder.origins[name] = column
        result |= words.notna() & (words != expected)
    return result


def _find_set_bits(finder: Finder, name: str, ignored: int = 0) -> Array:
    """The rows whose mask is neither blank, 0 nor `ignored`."""
    result = np.zeros(len(finder.table.index), bool)
    for column in extras.candidates(finder, name):
        finder.origins[name] = column
        masks = column.numbers
        result |= column.other_text | (np.isfinite(masks) & (masks != 0) & (masks != ignored))
    return result
