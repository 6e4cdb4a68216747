"""The fitted speeds, and the tracers' density and anisotropy, against radius."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from galmass.plots.style import BLUE, GREY, OTHERS

if TYPE_CHECKING:
    from galmass.result import Fit

_DRAWS = 400
BANDS = "Medians, with 68% and 95%"


def plot_speeds(fit: Fit) -> Figure:
    speeds = {"Circular speed [km/s]": fit.circular_speed}
    speeds |= {} if fit.is_jeans else {"Escape speed [km/s]": fit.escape_speed}
    figure, panels = radial_panels(list(speeds))
    inner, outer = fit.data_range
    r = np.geomspace(max(min(8, inner), 1, fit.reach[0]), min(max(250, outer), fit.reach[1]), 50)
    for axes, speed in zip(panels, speeds.values(), strict=True):
        axes.axvspan(inner, outer, color=GREY, alpha=0.3, lw=0, label="Where the tracers are")
        band(axes, r, speed(r).value, BLUE, BANDS)
        axes.set(xlim=r[[0, -1]], ylim=(0, None))
    panels[0].legend(frameon=False, loc="lower left")
    return figure


def plot_tracers(fit: Fit) -> Figure:
    labels = [
        "Density, over that at the median radius",
        "Slope of the density",
        r"Anisotropy $\beta$",
    ]
    figure, panels = radial_panels(labels)
    for name, colour in zip(fit.populations, cycle([BLUE, *OTHERS])):
        radii = fit.members(name)["r"]
        inner, outer = np.clip([radii.min() / 1.02, radii.max() * 1.02], *fit.reach)
        r = np.geomspace(inner, outer, 30)
        density, _, beta = fit.moments(r, name, _DRAWS)
        slope = -np.gradient(np.log(density), np.log(r), axis=1, edge_order=2)
        origin = "counted" if fit.populations[name]["selection"] else "assumed"
        for axes, draws in zip(panels, (density, slope, beta), strict=True):
            band(axes, r, draws, colour, f"{name}, density {origin}")
    panels[0].set_yscale("log")
    panels[2].set_ylim(min(0, panels[2].get_ylim()[0]), 1)
    panels[0].legend(frameon=False, title=BANDS, loc="lower left", fontsize=9)
    return figure


def radial_panels(labels: list[str]) -> tuple[Figure, list[Axes]]:
    figure, panels = pyplot.subplots(1, len(labels), figsize=(12, 4.2), squeeze=False)
    figure.subplots_adjust(left=0.07, right=0.98, bottom=0.13, top=0.96, wspace=0.24)
    for axes, label in zip(panels[0], labels, strict=True):
        axes.set(xlabel="Galactocentric radius [kpc]", ylabel=label, xscale="log")
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 3, 5, 7)),
            major_formatter=ScalarFormatter(),
            minor_formatter=NullFormatter(),
        )
    return figure, list(panels[0])


def band(
    axes: Axes, r: np.ndarray, draws: np.ndarray, colour: str, label: str, wide: bool = True
) -> None:
    """The median, the 68% interval and, if `wide`, the 95% one."""
    lowest, low, median, high, highest = np.percentile(draws, [2.5, 15.87, 50, 84.13, 97.5], axis=0)
    if wide:
        axes.fill_between(r, lowest, highest, color=colour, alpha=0.13, lw=0)
    axes.fill_between(r, low, high, color=colour, alpha=0.25, lw=0)
    axes.plot(r, median, color=colour, label=label)
