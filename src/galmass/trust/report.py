"""What the checks return: a table, its text and its plot."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from galmass.summary import Summary
from galmass.tracers.flow import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A notebook or a prompt shows its summary."""

    table: pd.DataFrame

    def summary(self) -> Summary:
        """The table and what it shows, as text."""
        raise NotImplementedError

    def plot(self) -> Figure:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def columns(table: pd.DataFrame, forms: Mapping[str, str]) -> list[str]:
    """Lines of these columns, each in its format; "" for text. What is missing is left blank."""
    lines = [""] * (len(table) + 1)
    for name, form in forms.items():
        cells = [name, *("" if pd.isna(v) else printable(format(v, form)) for v in table[name])]
        layout = f"{'>' if form else '<'}{max(map(len, cells))}"
        lines = [f"{line}{cell:{layout}}  " for line, cell in zip(lines, cells, strict=True)]
    return lines


def first_sentence(error: Exception) -> str:
    """The cause, without the advice, which is for a call that the user did not make."""
    return f"{str(error).partition('. ')[0].rstrip('.')}."
