"""How well the classes agree with another catalog of BHB stars: the paper's section V.1."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from galmass.spectra import sky
from galmass.spectra.constants import LINES
from galmass.spectra.rules import BHB, BS, OTHER
from galmass.spectra.wording import counted
from galmass.tracers import extras
from galmass.tracers.columns import open_table
from galmass.tracers.labels import read_labels
from galmass.tracers.places import read_position

_RANKS = {"": 0, OTHER: 1, BS: 2, BHB: 3}  # a star takes the highest class among its spectra
_CALLED_BHB = r"^(?!no[nt])(.*[^a-z])?b?hb(?![a-z])"
_CALLED_BS = r"(?<![a-z])bss?(?![a-z])|straggler"
_CLASSES = [*(f"{line}_FLAG" for line in LINES), "Type"]


@dataclass(frozen=True, repr=False)
class Comparison:
    """A cross-match with another catalog.

    Attributes:
        stars: A row for each of the catalog's: ``ra``, ``dec``, ``listed_BHB``; ``n_spectra`` that
            were classified; and the flags and ``Type``, which are "BHB" if any spectrum's is; the
            ``file`` and ``row`` of a spectrum of that type; and the catalog's ids and names.
        found: How many spectra were classed as BHB in all.
        confirmed: How many of those match a BHB star of the catalog.
        refuted: How many match only a star that it lists as something else.
    """

    stars: pd.DataFrame
    found: int
    confirmed: int
    refuted: int

    @property
    def matches(self) -> pd.DataFrame:
        """The catalog's BHB stars that have a classified spectrum."""
        return self.stars[self.stars["listed_BHB"] & (self.stars["n_spectra"] > 0)]

    @property
    def recovery(self) -> float:
        """The share of `matches` that are classed as BHB: the paper's identification rate."""
        return float((self.matches["Type"] == BHB).mean()) if len(self.matches) else nan

    @property
    def contamination(self) -> float:
        """The share of matched BHB spectra that are refuted; NaN if it lists only BHB stars."""
        judged = 0 if self.stars["listed_BHB"].all() else self.confirmed + self.refuted
        return self.refuted / judged if judged else nan

    def summary(self) -> str:
        matches, listed = self.matches, self.stars["listed_BHB"]
        rows = [f"BHB stars in the other catalog: {listed.sum():,}"]
        if not listed.all():
            rows[0] += f", and {counted((~listed).sum(), 'row')} of another type"
        if unplaced := (listed & self.stars[["ra", "dec"]].isna().any(axis=1)).sum():
            rows.append(f"  without a position: {unplaced:,}")
        rows.append(f"  with a classified spectrum: {len(matches):,}")
        for kind in (BHB, BS, OTHER):
            rows.append(f"    classed as {kind}: {_share(matches['Type'] == kind)}")
        for line in LINES:
            rows.append(f"    BHB by {line} alone: {_share(matches[f'{line}_FLAG'] == BHB)}")
        rows.append(f"Spectra classed as BHB: {self.found:,}")
        rows.append(f"  listed there as BHB: {self.confirmed:,}")
        if not listed.all():
            rows.append(f"  listed there as something else: {self.refuted:,}")
        rows.append(f"  not listed: {self.found - self.confirmed - self.refuted:,}")
        return "\n".join(rows)

    def __repr__(self) -> str:
        return self.summary()


def compare(
    table: pd.DataFrame,
    catalog: Any,
    *,
    radius: Any = sky.RADIUS,
    columns: Mapping[str, str | None] | None = None,
) -> Comparison:
    """Cross-match the result of `classify` with another catalog, by position.

    Args:
        table: That result.
        catalog: Any table that `fit_mass` reads. If a column ``type`` or ``class`` calls some rows
            BHB, HB or BS, only the first two are taken for BHB stars; otherwise all are.
        radius: In arcseconds.
        columns: The catalog's names where they are unusual, as in ``{"ra": "alpha"}``.
    """
    return cross_match([table], read_other(catalog, columns), radius)


def cross_match(parts: Iterable[Any], stars: pd.DataFrame, radius: Any = sky.RADIUS) -> Comparison:
    """Of the parts of a table from `classify`, with the stars of `read_other`."""
    reach = sky.chord(radius)
    placed, vectors = sky.directions(stars.rename(columns={"ra": "RAJ2000", "dec": "DEJ2000"}))
    tree, is_bhb = KDTree(vectors), stars["listed_BHB"].to_numpy()
    ranks, counts = np.zeros((len(stars), len(_CLASSES)), int), np.zeros(len(stars), int)
    files, places = np.full(len(stars), "", object), np.full(len(stars), -1)
    found = confirmed = refuted = 0
    for part in map(sky.checked, parts):
        part = part[part["Type"] != ""]
        rows, ours = sky.directions(part)
        pairs = KDTree(ours).sparse_distance_matrix(tree, reach, output_type="ndarray")
        spectra, theirs = part.iloc[rows[pairs["i"]]], placed[pairs["j"]]
        np.maximum.at(ranks, theirs, spectra[_CLASSES].map(_RANKS.get).to_numpy(int))
        np.add.at(counts, theirs, 1)
        best = spectra["Type"].map(_RANKS.get).to_numpy(int) == ranks[theirs, -1]
        files[theirs[best]], places[theirs[best]] = spectra["file"][best], spectra["row"][best]
        called = (spectra["Type"] == BHB).to_numpy(bool)
        agreed = len(set(pairs["i"][called & is_bhb[theirs]]))
        found, confirmed = found + int((part["Type"] == BHB).sum()), confirmed + agreed
        refuted += len(set(pairs["i"][called])) - agreed
    classes = dict(zip(_CLASSES, np.array(list(_RANKS))[ranks.T], strict=True))
    row = pd.arrays.IntegerArray(places, places < 0)
    stars = stars.assign(n_spectra=counts, **classes, file=files, row=row)
    return Comparison(stars, found, confirmed, refuted)


def read_other(catalog: Any, columns: Mapping[str, str | None] | None = None) -> pd.DataFrame:
    """The ``ra``, ``dec`` and ``listed_BHB`` of each row, and any id and name."""
    finder = open_table(catalog, columns)
    ra, dec = read_position(finder)
    is_bhb = np.ones(len(ra), bool)
    for _, words in extras.words(finder, "type"):
        called, stragglers = (
            words.isin([word for word in words.categories if re.search(pattern, word)])
            for pattern in (_CALLED_BHB, _CALLED_BS)
        )
        if called.any() or stragglers.any():
            is_bhb = called
    stars = read_labels(finder) | {"ra": ra, "dec": dec, "listed_BHB": is_bhb}
    return pd.DataFrame(stars, finder.table.index)


def _share(rows: pd.Series) -> str:
    """With the 68% interval of Wilson 1927, which stays wide at 0 and at 100%."""
    count, total = int(rows.sum()), len(rows)
    if not total:
        return "0"
    half = np.sqrt(count * (total - count) / total + 0.25)
    low, high = ((count + 0.5 + sign * half) / (total + 1) for sign in (-1, 1))
    return f"{count:,}, or {count / total:.1%} ({low:.1%} to {high:.1%})"
