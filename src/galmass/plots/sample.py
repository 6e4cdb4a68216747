"""What the cuts did to a sample: Figures 1 to 3 of Medina+2025."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from galmass.plots.style import BLUE, GREY, OTHERS
from galmass.tracers.view import Stars

if TYPE_CHECKING:
    from galmass.result import Fit
    from galmass.tracers import Sample

_MOST_POINTS = 20_000  # of each group; more would only hide each other


class _Group(NamedTuple):
    label: str
    colour: str
    stars: pd.DataFrame

    @property
    def shown(self) -> pd.DataFrame:
        return self.stars.sample(min(len(self.stars), _MOST_POINTS), random_state=0)

    @property
    def size(self) -> float:
        return float(np.clip(3000 / max(len(self.stars), 1), 1.5, 14))


def _groups(stars: pd.DataFrame) -> list[_Group]:
    """The rows with a place: those outside the radii, those of each cut, and last the kept."""
    stars = stars[np.isfinite(stars["r"]) & (stars["dec"].abs() <= 90) & (stars["distance"] > 0)]
    counts = stars["reason"][~stars["used"]].value_counts()
    by_radius = counts.index[counts.index.astype(str).str.fullmatch(r"(inside|beyond) \S+ kpc")]
    cuts = counts.index.difference(by_radius, sort=False)
    named = [[reason] for reason in cuts[: len(OTHERS) - 1]] + [cuts[len(OTHERS) - 1 :]]
    parts = [(" or ".join(by_radius), GREY, by_radius)]
    for reasons, colour in zip(named, OTHERS, strict=False):
        parts.append((reasons[0] if len(reasons) == 1 else "other reasons", colour, reasons))
    groups = []
    for label, colour, reasons in [*parts, ("kept", BLUE, [""])]:
        if len(rows := stars[stars["reason"].isin(reasons)]) or label == "kept":
            groups.append(_Group(f"{label} ({len(rows):,})".replace("$", r"\$"), colour, rows))
    return groups


def _legend(figure: Figure, groups: list[_Group], place: Any) -> None:
    dots = [Line2D([], [], color=group.colour, marker="o", ms=5, lw=0) for group in groups]
    labels = [group.label for group in groups]
    figure.legend(dots, labels, loc=place, ncols=3, frameon=False, fontsize=9)


def plot_sky(sample: Sample | Fit) -> Figure:
    """The sky in equatorial coordinates: the rows that were removed, by reason, and the kept."""
    *removed, kept = _groups(sample.stars)
    figure, panels = pyplot.subplots(2, figsize=(9, 9.6), subplot_kw={"projection": "mollweide"})
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.05, top=0.96, hspace=0.34)
    titles = "Removed", kept.label.capitalize()
    for axes, groups, title in zip(panels, (removed, [kept]), titles, strict=True):
        for group in groups:
            ra, dec = np.radians(group.shown[["ra", "dec"]].to_numpy().T)
            axes.scatter(np.pi - ra, dec, group.size, group.colour, lw=0)
        ticks = np.arange(60, 360, 60)
        axes.set_xticks(np.radians(180 - ticks), [f"{tick}°" for tick in ticks])
        axes.set_yticks(np.radians(np.arange(-60, 61, 30)))
        axes.set(title=title, xlabel="Right ascension", ylabel="Declination")
        axes.grid(alpha=0.3)
    if removed:
        _legend(figure, removed, "center")
    return figure


def plot_distances(sample: Sample | Fit) -> Figure:
    """The distances from the Sun of all rows, of those that each cut removed, and of the kept."""
    groups = _groups(sample.stars)
    distances = np.concatenate([group.stars["distance"] for group in groups])
    far = 1.3 * np.percentile(distances, 99.9) if len(distances) else 100
    edges = np.linspace(0, far, int(np.clip(np.sqrt(len(distances)), 12, 60)) + 1)

    figure, axes = pyplot.subplots(figsize=(8.5, 5))
    figure.subplots_adjust(left=0.09, right=0.98, bottom=0.11, top=0.97)
    label = f"all ({len(distances):,})"
    axes.stairs(np.histogram(distances, edges)[0], edges, fill=True, color="#ececec", label=label)
    for group in groups:
        counts, width = np.histogram(group.stars["distance"], edges)[0], 1 + (group is groups[-1])
        axes.stairs(counts, edges, color=group.colour, lw=1.1 * width, label=group.label)
    axes.set_ylim(0.7, 2 * max(axes.dataLim.ymax, 5))
    axes.set(xlabel="Distance from the Sun [kpc]", ylabel="Rows", yscale="log", xlim=(0, far))
    axes.legend(frameon=False, fontsize=9)
    return figure


def plot_velocities(sample: Sample | Fit) -> Figure:
    """Azimuthal and line-of-sight velocities against distance, for the kept rows and the cut."""
    groups = [group for group in _groups(sample.stars) if group.colour != GREY]
    figure, panels = pyplot.subplots(2, figsize=(8.5, 7.5), sharex=True)
    figure.subplots_adjust(left=0.1, right=0.98, bottom=0.08, top=0.9, hspace=0.05)
    labels = {"v_phi": r"$v_\phi$ [km/s]", "v_gsr": r"$v_\mathrm{los}$, Galactic rest frame [km/s]"}
    views = [Stars(group.shown, sample.frame) for group in groups]
    for axes, (name, label) in zip(panels, labels.items(), strict=True):
        values = [view[name] for view in views]
        reach = 1.3 * max(pd.Series(np.abs(values[-1])).quantile(0.99), 350, key=np.nan_to_num)
        for group, view, v in zip(groups, views, values, strict=True):
            style = {"c": group.colour, "lw": 0, "clip_on": False}
            axes.scatter(view["distance"], v.clip(-reach, reach), 1.5 * group.size, **style)
        axes.axhline(0, color=GREY, lw=0.6, zorder=0)
        axes.set(ylabel=label, ylim=(-reach, reach))
    panels[1].set_xlabel("Distance from the Sun [kpc] (points on an edge lie beyond it)")
    _legend(figure, groups, "upper center")
    return figure
