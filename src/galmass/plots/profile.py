"""The mass profile and M200, beside the tracers' radii and published measurements."""

from __future__ import annotations

from importlib.resources import files
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from galmass.plots.style import BLUE, OTHERS

if TYPE_CHECKING:
    from galmass.result import Fit

_OUTER = 310.0
_UNIT = r"[$10^{12}\,M_\odot$]"


def published_masses() -> pd.DataFrame:
    with files("galmass.plots").joinpath("literature.csv").open() as file:
        return pd.read_csv(file, comment="#").fillna({"below": 0, "above": 0})


def plot_profile(fit: Fit) -> Figure:
    figure = pyplot.figure(figsize=(11.5, 6.4))
    grid = figure.add_gridspec(
        2, 2, width_ratios=[2.6, 1], height_ratios=[5, 1], left=0.07, right=0.98, bottom=0.09,
        top=0.94, wspace=0.08, hspace=0.06,
    )  # fmt: skip
    profile, m200 = figure.add_subplot(grid[0, 0]), figure.add_subplot(grid[:, 1])
    radii = figure.add_subplot(grid[1, 0], sharex=profile)
    _bands(profile, fit)
    _m200(m200, fit.m200.value / 1e12)

    published = published_masses()
    same = published.groupby("r")["r"]
    published["r"] += 1.6 * (same.cumcount() - (same.transform("size") - 1) / 2)
    papers = published.groupby(["reference", "tracer"], sort=False)
    height = 0.95
    for ((reference, tracer), rows), marker, colour in zip(papers, cycle("osD^"), cycle(OTHERS)):
        style: dict[str, Any] = {"fmt": marker, "color": colour, "ms": 4.5, "elinewidth": 0.9}
        label = f"{reference}, {tracer}"
        profile.errorbar(rows.r, rows.mass, [rows.below, rows.above], label=label, **style)
        for row in rows[rows.m200 == 1].itertuples():
            m200.errorbar(row.mass, height, xerr=[[row.below], [row.above]], **style)
            text = f"{label} ({row.interval})"
            m200.text(0.98, height + 0.015, text, transform=m200.transAxes, ha="right", size=7.5)
            height -= 0.08
    profile.legend(fontsize=7, loc="upper left", frameon=False, ncols=2, columnspacing=1)

    note = "Error bars are as each paper quotes them. Points at one radius are spread apart."
    profile.text(0.99, 0.015, note, transform=profile.transAxes, ha="right", size=7, color="0.35")

    r = fit.stars["r"][fit.stars["used"]]
    radii.hist(r, range(0, int(_OUTER) + 5, 5), color=BLUE, histtype="stepfilled")
    radii.set(xlabel="Galactocentric radius [kpc]", ylabel="Tracers", xlim=(0, _OUTER))
    return figure


def _bands(axes: Axes, fit: Fit) -> None:
    table = fit.profile(np.linspace(1, _OUTER**0.5, 50) ** 2)
    for low, high, opacity in [(2.5, 97.5, 0.14), (12.5, 87.5, 0.18), (25.0, 75.0, 0.24)]:
        axes.fill_between(
            table.r, table[f"q{low}"], table[f"q{high}"], color=BLUE, alpha=opacity, lw=0
        )
    inside = fit.profile(np.linspace(*fit.data_range, 30))
    axes.plot(inside.r, inside["q50.0"], color=BLUE, lw=2.5, label="This fit, with 50, 75 and 95%")
    axes.plot(table.r, table["q50.0"], color=BLUE, lw=1.2, ls="--", label="Extrapolated")
    axes.set(ylabel=f"$M(<r)$ {_UNIT}", ylim=(0, max(2.4, 1.15 * table["q97.5"].max())))
    axes.set_title("Enclosed mass")
    axes.tick_params(labelbottom=False)


def _m200(axes: Axes, draws: np.ndarray) -> None:
    top = max(2.0, np.percentile(draws, 99.5))
    counts, edges = np.histogram(draws, 60, (0, top))
    axes.stairs(0.55 * counts / counts.max(), edges, fill=True, color=BLUE, alpha=0.4)
    low, median, high = np.percentile(draws, [15.87, 50, 84.13])
    axes.errorbar(median, 0.58, xerr=[[median - low], [high - median]], fmt="o", color=BLUE)
    axes.text(0.98, 0.595, "This fit (68%)", transform=axes.transAxes, ha="right", size=7.5)
    axes.set(xlabel=f"$M_{{200}}$ {_UNIT}", xlim=(0, top), ylim=(0, 1), yticks=[])
    axes.set_title(f"$M_{{200}} = {median:.2f}^{{+{high - median:.2f}}}_{{-{median - low:.2f}}}$")
