"""Where spectra fall among the cuts: Figures 1 and 3 of the LAMOST DR11 BHB paper."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from galmass.plots.style import BLUE, GREY, LINE_NAMES, OTHERS
from galmass.spectra import rules, sky

TYPE_COLOURS = {rules.OTHER: GREY, rules.BS: OTHERS[1], rules.BHB: BLUE}
_CUT: dict[str, Any] = {"color": OTHERS[0], "lw": 1.2}
_MOST_POINTS = 5000  # of each class; more of the others become a map of their density
_GREYS = LinearSegmentedColormap.from_list("", ["#e4e4e4", "#333333"])

Limits = tuple[float, float]


def plot_indices(table: pd.DataFrame) -> Figure:
    """The G band against H-gamma for the rows of `classify`, with the cut that keeps A stars."""
    table = sky.checked(table)
    figure, axes = pyplot.subplots(figsize=(7.5, 5.6))
    figure.subplots_adjust(left=0.1, right=0.97, bottom=0.11, top=0.92)
    _scatter(axes, table, "EW_Hgamma", "EW_G4300", (-15, 20), (-8, 11))
    corner = rules.LEAST_HGAMMA, rules.MOST_G4300
    axes.plot([corner[0], corner[0], 20], [-8, corner[1], corner[1]], **_CUT)
    axes.text(19.5, corner[1] - 0.3, "A stars", color=_CUT["color"], ha="right", va="top")
    axes.set(xlabel=r"EW(H$\gamma$) [Å]", ylabel="EW(G4300) [Å]")
    _legend(figure, table)
    return figure


def plot_selection(table: pd.DataFrame) -> Figure:
    """Each line's width against depth, and Sersic width against shape, with the cuts.

    It takes the rows of `classify` or `unique_stars`, and colours them by their ``Type``.
    """
    table = sky.checked(table)
    table = table[table["A_star"].to_numpy(bool)]
    figure, panels = pyplot.subplots(3, 2, figsize=(9.5, 11))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.05, top=0.96, hspace=0.24, wspace=0.2)
    for (line, cuts), name, (left, right) in zip(
        rules.CUTS.items(), LINE_NAMES, panels, strict=True
    ):
        _scatter(left, table, f"{line}_fm", f"{line}_D20", (0.1, 0.6), (5, 45))
        (narrow, wide), (deep, shallow) = cuts.width, cuts.fm
        left.plot(
            [deep, deep, shallow, shallow, deep], [narrow, wide, wide, narrow, narrow], **_CUT
        )
        edge, widest = cuts.straggler_fm, rules.WIDEST_BS
        left.plot([0, edge, edge, 0], [wide, wide, widest, widest], ls="--", **_CUT)
        left.set(xlabel=rf"$f_\mathrm{{m}}$, {name}", ylabel=rf"$D_{{0.2}}$, {name} [Å]")

        _scatter(right, table, f"{line}_c", f"{line}_b", (0.45, 1.6), (3, 16))
        c = np.linspace(0.5, cuts.most_c, 400)
        c = c[np.polyval(cuts.b_limit, c) >= rules.LEAST_B]
        b = [*np.polyval(cuts.b_limit, c), rules.LEAST_B, rules.LEAST_B]
        right.plot([*c, c[-1], c[0]], b, **_CUT)
        right.set(xlabel=f"$c$, {name}", ylabel=f"$b$, {name} [Å]")
    _legend(figure, table)
    return figure


def _scatter(
    axes: Axes, table: pd.DataFrame, x: str, y: str, x_limits: Limits, y_limits: Limits
) -> None:
    """A point beyond the limits is drawn on the edge."""
    size = float(np.clip(3000 / max(len(table), 1), 2, 16))
    for kind, colour in TYPE_COLOURS.items():
        points = table.loc[table["Type"] == kind, [x, y]].dropna()
        if kind == rules.OTHER and len(points) > _MOST_POINTS:
            counts, *edges = np.histogram2d(points[x], points[y], 140, [x_limits, y_limits])
            axes.pcolormesh(*edges, counts.T, cmap=_GREYS, norm=LogNorm(1, max(counts.max(), 2)))
        else:
            points = points.sample(min(len(points), _MOST_POINTS), random_state=0)
            places = points[x].clip(*x_limits), points[y].clip(*y_limits)
            axes.scatter(*places, size, colour, lw=0, clip_on=False)
    axes.set(xlim=x_limits, ylim=y_limits)


def _legend(figure: Figure, table: pd.DataFrame) -> None:
    kinds = list(TYPE_COLOURS)[::-1]
    marks = [Line2D([], [], color=TYPE_COLOURS[kind], marker="o", ms=5, lw=0) for kind in kinds]
    labels = [f"{kind} ({(table['Type'] == kind).sum():,})" for kind in kinds]
    marks, labels = [*marks, Line2D([], [], **_CUT)], [*labels, "cuts"]
    figure.legend(marks, labels, loc="upper center", ncols=4, frameon=False)
