"""The cut-flow table: what each step removed from a catalog."""

import textwrap
from typing import NamedTuple

import pandas as pd

from galmass.tracers.catalog import Catalog

_TRACERS = {"bhb": "BHB stars", "rr_lyrae": "RR Lyrae stars", "satellites": "clusters and dwarfs"}


class Step(NamedTuple):
    """A row of the table.

    Attributes:
        flagged: The usable rows that fail the cut, whether or not an earlier one removed them.
        velocities: Whether the cut looked at them.
        skipped: Why the cut could not be made, or "".
    """

    cut: str
    flagged: int
    removed: int
    left: int
    velocities: bool = False
    skipped: str = ""


def reading_steps(catalog: Catalog) -> list[Step]:
    """The rows that reading set aside, by reason, and the tests that it skipped."""
    counts, source = catalog.stars["reason"].value_counts(), catalog.source
    steps, left = [], len(catalog.stars)
    for reason in dict.fromkeys([*(source.all_faults if source else ()), *counts.index]):
        if reason and (count := int(counts.get(reason, 0))):
            left -= count
            steps.append(Step(reason, count, count, left))
    skipped = source.skipped if source else {}
    return steps + [Step(reason, 0, 0, left, skipped=why) for reason, why in skipped.items()]


def tracer_words(tracer: str) -> str:
    """What to call a kind of tracer in a sentence."""
    return _TRACERS.get(tracer, tracer)


def printable(text: str) -> str:
    """A user's words, without what would act on a terminal."""
    return "".join(c if c.isprintable() else "?" for c in text)


def describe(flow: pd.DataFrame, catalog: Catalog) -> str:
    """The table as text, with the catalog's notes."""
    steps, rows = [Step(*row) for row in flow.itertuples(index=False)], len(catalog.stars)
    width = max((len(step.cut) for step in steps), default=3)
    kept = steps[-1].left if steps else rows
    lines = [f"{kept} of {rows} rows kept, as {tracer_words(catalog.tracer)}", ""]
    lines += [f"{'cut':{width}}{'flagged':>10}{'removed':>10}{'left':>10}"]
    for step in steps:
        counts = "".join(f"{count:10}" for count in (step.flagged, step.removed, step.left))
        lines += [f"{step.cut:{width}}{f'   skipped: {step.skipped}' if step.skipped else counts}"]
    if catalog.notes:
        lines += ["", *textwrap.wrap(f"Catalog: {'; '.join(catalog.notes)}", 96)]
    return "\n".join(map(printable, lines))
