"""A label model's tests: Figures 6 to 8 of the LAMOST DR11 BHB paper."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

from galmass.errors import CatalogError
from galmass.plots.style import BLUE, GREY, OTHERS, label_name
from galmass.spectra.slam.report import scores


def plot_predictions(tests: Any) -> Figure:
    """Predicted against true labels, and their difference.

    Args:
        tests: What `train` returns, or its ``reference``; or any table with ``true_Teff`` beside
            ``Teff``, and so on.
    """
    table = getattr(tests, "tests", tests)
    columns = table.columns if isinstance(table, pd.DataFrame) else []
    if not (names := [name for name in columns if f"true_{name}" in columns]):
        raise CatalogError(
            "This plot needs a table with labels such as Teff, and true_Teff beside it."
        )
    figure, panels = _panels(len(names), height_ratios=[2, 1])
    size, found = float(np.clip(3000 / max(len(table), 1), 2, 16)), scores(table)
    for (top, bottom), name in zip(panels.T, names, strict=True):
        true, predicted = table[f"true_{name}"], table[name]
        top.plot(*[[true.min(), true.max()]] * 2, color=GREY, lw=1, zorder=0)
        top.scatter(true, predicted, size, BLUE, lw=0)
        facts = f"scatter {found['scatter'][name]:.3g}\nbias {found['bias'][name]:.2g}"
        top.text(0.04, 0.96, facts, transform=top.transAxes, va="top")
        bottom.axhline(0, color=GREY, lw=1, zorder=0)
        bottom.scatter(true, predicted - true, size, BLUE, lw=0)
        bottom.set(xlabel=f"True {label_name(name)}")
    panels[0, 0].set(ylabel="Predicted")
    panels[1, 0].set(ylabel="Predicted - true")
    return figure


def plot_scatter(noise: Any) -> Figure:
    """Scatter and bias against S/N, from what `train` returns or from its ``noise``."""
    table = getattr(noise, "noise", noise)
    if not isinstance(table, pd.DataFrame) or not {
        "snr",
        "colors",
        "label",
        "scatter",
        "bias",
    } <= set(table):
        raise CatalogError("This plot needs what train returns, or its table noise.")
    labels = table.groupby("label", sort=False)
    figure, panels = _panels(len(labels))
    for (top, bottom), (name, rows) in zip(panels.T, labels, strict=True):
        for has_colors, line in rows.groupby("colors"):
            style = (
                {"color": OTHERS[0], "marker": "o"}
                if has_colors
                else {"color": BLUE, "marker": "s", "ls": "--"}
            )
            label, snr = "with colours" if has_colors else "flux only", line["snr"].clip(upper=120)
            top.plot(snr, line["scatter"], ms=4, label=label, **style)
            bottom.plot(snr, line["bias"], ms=4, **style)
        reach = max(rows["scatter"].max() / 4, 1.1 * rows["bias"].abs().max())
        top.set(title=label_name(name), ylim=(0, None))
        bottom.axhline(0, color=GREY, lw=1, zorder=0)
        bottom.set(xlabel="S/N", ylim=(-reach, reach))
        bottom.set_xticks(range(20, 121, 20), [*map(str, range(20, 101, 20)), "∞"])
    panels[0, 0].set(ylabel="Scatter")
    panels[1, 0].set(ylabel="Bias")
    panels[0, 0].legend(frameon=False)
    return figure


def _panels(count: int, **options: Any) -> tuple[Figure, np.ndarray]:
    size = max(3.8 * count, 5), 5.6
    return pyplot.subplots(
        2, count, figsize=size, sharex="col", squeeze=False, layout="constrained", **options
    )
