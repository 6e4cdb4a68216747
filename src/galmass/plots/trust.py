"""The shifts of a sensitivity test, and the results of a validation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from galmass.plots.style import BLUE, GREY, OTHERS, plain_text
from galmass.tracers.flow import printable
from galmass.trust.predictive import FALSE_ALARMS

if TYPE_CHECKING:
    from galmass.trust.sensitivity import Sensitivity
    from galmass.trust.validation import Validation

_LEAST_P = 1e-8


def _name_rows(axes: Axes, names: list[str]) -> None:
    shown = [plain_text(printable(name[:60])) for name in names]
    axes.set(yticks=range(len(names)), yticklabels=shown, ylim=(len(names) - 0.5, -0.5))


def plot_sensitivity(result: Sensitivity) -> Figure:
    table = result.table[1:]
    figure, axes = pyplot.subplots(figsize=(9, 1.8 + 0.27 * len(table)), layout="constrained")
    for error, opacity, label in [
        (result.total_error, 0.25, "Whole error of the fit"),
        (result.statistical_error, 0.6, "Statistical error"),
    ]:
        axes.axvspan(-100 * error, 100 * error, color=GREY, alpha=opacity, lw=0, label=label)
    axes.axvline(0, color="k", lw=0.8)
    shift, chance = 100 * table["shift"], 100 * table["chance"].fillna(0)
    label = "Shift, with what chance gives"
    axes.errorbar(shift, range(len(table)), xerr=chance, fmt="o", color=BLUE, label=label)
    for row in np.flatnonzero(shift.isna()).tolist():
        axes.text(0, row, " no mass", va="center", size=8)
    _name_rows(axes, [f"{row.test}: {row.change}" for row in table.itertuples()])
    axes.set_xlabel(f"Shift in M(<{result.r:g} kpc) [%]")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure


def plot_validation(result: Validation) -> Figure:
    checks, mocks = result.checks, result.mocks.dropna()
    size = 12, max(4.2, 1.5 + 0.27 * len(checks))
    figure, (left, right) = pyplot.subplots(1, 2, figsize=size, layout="constrained")
    colours = np.where(checks["passed"], BLUE, OTHERS[0])
    left.scatter(checks["p"].clip(_LEAST_P), range(len(checks)), c=colours, zorder=2)
    left.axvspan(_LEAST_P / 3, FALSE_ALARMS / max(len(checks), 1), color=OTHERS[0], alpha=0.1, lw=0)
    is_joint = checks["population"].nunique() > 1
    _name_rows(left, [f"{c.population}: " * is_joint + c.check for c in checks.itertuples()])
    left.set(xscale="log", xlim=(_LEAST_P / 3, 2), title="The data against the model")
    left.set_xlabel("p-value; a check fails in the shaded part")

    right.axhline(0, color="k", lw=0.8)
    for i, (_, rows) in enumerate(mocks.groupby("r")):
        x, bars = i + np.linspace(-0.35, 0.35, len(rows)), 100 * rows["error"]
        right.errorbar(x, 100 * rows["miss"], bars, fmt="o", ms=3, color=BLUE, elinewidth=0.6)
    names = [f"M(<{row.r:g} kpc)\nbias {row.bias:+.1%}" for row in result.table.itertuples()]
    right.set(xticks=range(len(names)), xticklabels=names, ylabel="Error in ln M [%]")
    right.set_title("Each mock, with its statistical error" if names else "No mocks were fitted")
    return figure
