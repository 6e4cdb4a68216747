"""Counts of a survey's rows, gathered a part at a time, and their summary."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from galmass import instability_strip
from galmass.option_syntax import format_option
from galmass.spectra.rules import BHB, BS
from galmass.spectra.wording import counted

_SAMPLE = 100_000
_MOST_REASONS = 10


@dataclass
class Tally:
    """What a run met.

    Attributes:
        resumed: The files that an earlier run had finished.
        passed_over: By suffix, the files in folders that are not spectra.
        unclassified: The rows without a Type, by their first reason with its numbers left out.
    """

    has_catalog: bool
    files: int = 0
    resumed: int = 0
    rows: int = 0
    unread: int = 0
    a_stars: int = 0
    medium_unknown: int = 0
    types: Counter[str] = field(default_factory=Counter)
    sources: Counter[str] = field(default_factory=Counter)
    unclassified: Counter[str] = field(default_factory=Counter)
    passed_over: Counter[str] = field(default_factory=Counter)
    _kept: list[pa.Table] = field(default_factory=list, repr=False)
    _stride: int = 1

    def add(self, part: pa.Table) -> None:
        self._kept.append(part.take(np.arange(-self.rows % self._stride, len(part), self._stride)))
        self.rows += len(part)
        if self.rows > _SAMPLE * self._stride:
            kept = self.sample()
            self._kept, self._stride = [kept.take(np.arange(0, len(kept), 2))], 2 * self._stride
        self.unread += pc.sum(pc.starts_with(part["reason"], "not read")).as_py()
        self.a_stars += pc.sum(part["A_star"]).as_py()
        self.medium_unknown += pc.sum(pc.match_substring(part["note"], "are in air")).as_py()
        self.types.update(_counts(part["Type"]))
        self.sources.update(_counts(part["rv_source"]))
        for reason, count in _counts(part["reason"].filter(pc.equal(part["Type"], ""))).items():
            first = re.sub(r" \(.*|(?<=covers only) .*", "", reason).partition("; ")[0]
            self.unclassified[first.replace("covers only", "misses the Balmer lines")] += count

    def sample(self) -> pa.Table:
        return pa.concat_tables(self._kept)

    def summary(self, stars: pd.DataFrame) -> str:
        resumed = f", {self.resumed:,} of them done by an earlier run" if self.resumed else ""
        rows = [f"{counted(self.rows, 'row')} from {counted(self.files, 'file')}{resumed}"]
        rows.append(f"  classified: {self.rows - self.types['']:,}")
        rows.append(
            f"  of type A: {counted(self.a_stars, 'spectrum')} of {counted(len(stars), 'star')}"
        )
        for kind in (BHB, BS):
            count = counted((stars["Type"] == kind).sum(), "star")
            rows.append(f"  {kind}: {counted(self.types[kind], 'spectrum')}; {count}")
        if "label_flag" in stars:
            rows.append(labels_summary(stars, "star"))
        if self.types[""]:
            rows.append(f"Not classified: {self.types['']:,}")
            shown = self.unclassified.most_common(_MOST_REASONS)
            rows += [f"  {count:,}: {reason}" for reason, count in shown]
            if rest := self.types[""] - sum(count for _, count in shown):
                rows.append(f"  {rest:,}: other reasons")
        sources = Counter({"catalog": 0} if self.has_catalog else {})
        sources.update({name or "none": count for name, count in self.sources.items()})
        rows.append(f"Velocities: {_listed(sources)}")
        if self.medium_unknown:
            rows.append(
                f"No velocity for {counted(self.medium_unknown, 'spectrum')}, since the files do "
                f"not say air or vacuum. Give {format_option('air', True)} or "
                f"{format_option('air', False)}."
            )
        if self.passed_over:
            rows.append(f"Passed over, as not spectra: {_listed(self.passed_over)}")
        return "\n".join(rows)


def labels_summary(table: pd.DataFrame, what: str) -> str:
    """Of a table with the columns of `label`; ``what`` names one of its rows."""
    has_labels = table["p_alt"].notna()
    rows = [f"With labels: {has_labels.sum():,} of {counted(len(table), what)}"]
    if len(colors := table.filter(regex="^(bp_g|g_rp|bp_rp|j_h)0$").columns):
        listed = (table[colors].notna().any(axis=1) & has_labels).sum()
        hint = (
            ""
            if listed or not has_labels.any()
            else ". Do the photometry's ids or positions match the spectra's?"
        )
        rows.append(f"  with colours: {listed:,}{hint}")
    flags = Counter(table["label_flag"][has_labels].str.split("; ").explode().dropna())
    rows += [f'  flagged "{flag}": {count:,}' for flag, count in flags.most_common() if flag]
    if "p_BHB" in table:
        is_bhb = table["p_BHB"] > 0.5
        rows.append(f"  with p_BHB above 0.5: {is_bhb.sum():,}")
        if count := table["label_flag"][is_bhb].str.contains(instability_strip.FLAG).sum():
            rows.append(
                f"    of which may be RR Lyrae stars: {count:,}. Gaia's phot_variable_flag in the "
                "photometry would tell."
            )
    if "population" in table:
        counts = Counter(table["population"])
        rows.append(f"BHB by rotation: disc {counts['disc']:,}, halo {counts['halo']:,}")
    reasons = Counter(
        table["reason"][~has_labels].str.replace(r"^.*no labels: | \(.*", "", regex=True)
    )
    if reasons:
        rows.append(f"Without labels: {reasons.total():,}")
        rows += [f"  {count:,}: {reason}" for reason, count in reasons.most_common(_MOST_REASONS)]
    return "\n".join(rows)


def _counts(words: pa.ChunkedArray) -> dict[str, int]:
    return {row["values"]: row["counts"] for row in pc.value_counts(words).to_pylist()}


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common(_MOST_REASONS))
