"""The end of a survey's run: its batches become one table, the stars and a summary."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from galmass.files import Writer
from galmass.spectra import output as tables
from galmass.spectra.checkpoints import Checkpoints
from galmass.spectra.comparison import Comparison, cross_match
from galmass.spectra.tally import Tally
from galmass.spectra.visits import unique_stars


@dataclass(frozen=True, repr=False)
class Survey:
    """What `classify_survey` found.

    Attributes:
        tally: The counts.
        stars: The A stars, as `unique_stars` gives them.
        sample: Evenly spaced rows of the spectra's table, to plot; all of them up to 100,000.
        comparison: With the other catalog, if there was one.
    """

    tally: Tally
    stars: pd.DataFrame
    sample: pd.DataFrame
    comparison: Comparison | None

    def summary(self) -> str:
        parts = [self.tally.summary(self.stars), self.comparison and self.comparison.summary()]
        return "\n\n".join(part for part in parts if part)

    def __repr__(self) -> str:
        return self.summary()


def gather(
    checkpoints: Checkpoints,
    paths: list[Path],
    tally: Tally,
    other: pd.DataFrame | None,
) -> tuple[Survey, dict[Path, Writer]]:
    """The result, and its files' writers. Only the A stars, a fiftieth, are held in memory."""
    a_stars, has_numbers = [], True
    for part in checkpoints.tables():
        tally.add(part)
        a_stars.append(part.filter(pc.field("A_star")))
        has_numbers &= tables.numeric_ids(part)

    def typed(table: pa.Table) -> pa.Table:
        return tables.with_numeric_ids(table) if has_numbers else table

    def parts() -> Iterator[pa.Table]:
        return map(typed, tables.regrouped(checkpoints.tables()))

    stars = unique_stars(tables.as_frame(typed(pa.concat_tables(a_stars))))
    comparison = None if other is None else cross_match(map(tables.as_frame, parts()), other)
    writers: dict[Path, Writer] = {
        path: partial(tables.write, content, suffix=path.suffix.lower())
        for path, content in zip(paths, [parts, lambda: [tables.from_frame(stars)]], strict=False)
    }
    return Survey(tally, stars, tables.as_frame(typed(tally.sample())), comparison), writers
