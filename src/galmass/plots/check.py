"""The measured velocities against those that the fitted model predicts for the same stars."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from galmass.plots.style import BLUE
from galmass.trust.replicas import MOST_STARS, Replicas

if TYPE_CHECKING:
    from galmass.result import Fit

_REPLICAS = 200


def plot_check(fit: Fit, population: str | None) -> Figure:
    rng, names = np.random.default_rng(fit.settings["seed"]), list(fit.populations)
    names = names if population is None else [population]
    share = min(1, MOST_STARS / sum(len(fit.members(name)) for name in names))
    replicas = [Replicas.of(fit, name, _REPLICAS, share, rng) for name in names]
    # The data, and then the replicas: (catalog, star).
    along = np.hstack([each.velocity[:, 0] for each in replicas])
    across = np.hstack([each.speeds[:, 1] for each in replicas])
    shown = pd.concat([each.stars for each in replicas])

    figure, panels = pyplot.subplots(2, 2, figsize=(10, 7.2))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.08, top=0.92, hspace=0.25)
    figure.suptitle(f"Data against model for {len(shown)} tracers, in the halo's rest frame")
    r = shown["r"].to_numpy()
    _histogram(panels[0, 0], along, "Line-of-sight velocity", signed=True)
    _histogram(panels[0, 1], across, "Speed across the line of sight", signed=False)
    _by_radius(panels[1, 0], r, along, "Line-of-sight dispersion", _dispersion)
    _by_radius(panels[1, 1], r, across, "Median speed across", lambda v: np.median(v, axis=1))
    for axes in panels.flat:
        if not axes.has_data():
            axes.text(0.5, 0.5, "Not measured", ha="center", transform=axes.transAxes)
    for axes in [axes for axes in panels.flat if axes.has_data()][:1]:
        axes.legend(frameon=False, fontsize=8)
    return figure


def _dispersion(values: np.ndarray) -> np.ndarray:
    """Half the width of the central 68%, which a few outliers do not move."""
    return np.ptp(np.percentile(values, [15.87, 84.13], axis=1), axis=0) / 2


def _histogram(axes: Axes, values: np.ndarray, label: str, signed: bool) -> None:
    axes.set(xlabel=f"{label} [km/s]", ylabel="Tracers (the end bins hold all beyond)")
    values = values[:, np.isfinite(values[0])]
    if values.size:
        top = 1.3 * np.percentile(np.abs(values), 98)
        bins = int(np.clip(np.sqrt(values.shape[1]), 7, 30))
        edges = np.linspace(-top if signed else 0, top, bins + 1)
        counts = [np.histogram(row.clip(edges[0], top), edges)[0] for row in values]
        _compare(axes, edges, np.array(counts))


def _by_radius(
    axes: Axes,
    r: np.ndarray,
    values: np.ndarray,
    label: str,
    statistic: Callable[[np.ndarray], np.ndarray],
) -> None:
    axes.set(xlabel="Galactocentric radius [kpc]", ylabel=f"{label} [km/s]")
    order = np.array([i for i in np.argsort(r) if np.isfinite(values[0, i])])
    if order.size:
        groups = np.array_split(order, int(np.clip(np.sqrt(len(order)) / 3, 1, 10)))
        edges = np.array([*(r[group[0]] for group in groups), r[order[-1]]])
        _compare(axes, edges, np.transpose([statistic(values[:, group]) for group in groups]))


def _compare(axes: Axes, edges: np.ndarray, values: np.ndarray) -> None:
    for share, opacity in [(95, 0.18), (68, 0.35)]:
        low, high = np.percentile(values[1:], [50 - share / 2, 50 + share / 2], axis=0)
        style: dict[str, Any] = {"fill": True, "color": BLUE, "alpha": opacity, "lw": 0}
        axes.stairs(high, edges, baseline=low, label=f"Model, {share}%", **style)
    axes.plot((edges[1:] + edges[:-1]) / 2, values[0], "ko", ms=4, label="Data")
    axes.set_ylim(0, 1.15 * max(values[0].max(), np.percentile(values, 97.5, axis=0).max()))
