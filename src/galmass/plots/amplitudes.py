"""The completeness of RR Lyrae stars: Figure 4 of Medina+2025."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from galmass.plots.style import BLUE, OTHERS
from galmass.tracers import Catalog, Sample
from galmass.tracers.rr_lyrae import completeness


def plot_completeness(source: Any, *, columns: Mapping[str, str | None] | None = None) -> Figure:
    """Amplitude against mean magnitude, with its median and the limit at which that falls.

    Args:
        source: A `Sample`, a `Catalog`, or what `rr_lyrae.completeness` takes.
    """
    source = source.catalog if isinstance(source, Sample) else source
    classes = completeness(
        source.source if isinstance(source, Catalog) else source, columns=columns
    )
    figure, panels = pyplot.subplots(1, 2, figsize=(11, 4.4))
    figure.subplots_adjust(left=0.06, right=0.98, bottom=0.12, top=0.92, wspace=0.16)
    for axes, name in zip(panels, ("RRab", "RRc"), strict=True):
        axes.set(xlabel="Intensity-averaged G [mag]", ylabel="Peak-to-peak G [mag]")
        if name not in classes:
            axes.set_title(f"No {name} stars")
            continue
        limit, medians, stars = classes[name]
        bins = int(np.clip(np.sqrt(len(stars)) / 2, 6, 60))
        counts, g, amplitude = np.histogram2d(stars["g"], stars["amplitude"], bins)
        shares = counts / np.maximum(counts.max(axis=1, keepdims=True), 1)
        axes.pcolormesh(g, amplitude, shares.T, cmap="Greys", vmin=0, vmax=1.6)
        axes.plot(medians["g"], medians["amplitude"], color=BLUE, lw=2, label="Median")
        if np.isfinite(limit):
            axes.axvline(limit, color=OTHERS[0], ls="--", label=f"It falls from G = {limit:.2f}")
        axes.set_title(f"{len(stars):,} {name} stars, each column scaled to its peak")
        axes.legend(loc="upper left", fontsize=9)
    return figure
