"""A sample's labels: Figures 11, 12, 14 and 18 of the LAMOST DR11 BHB paper.

Each takes the rows of `label`, or those of `classify` or `unique_stars` with labels. They are
grouped by their ``Type`` if they have one, and otherwise by whether ``p_BHB`` is above 0.5.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from galmass.errors import CatalogError
from galmass.plots.planes import TYPE_COLOURS
from galmass.plots.style import BLUE, OTHERS, label_name, plain_text
from galmass.plots.tracks import read_tracks
from galmass.spectra import rules
from galmass.spectra.dereddening import clear_g
from galmass.spectra.rotation import DISC_SPEED

NEEDS = {
    "labels": ["p_alt"],
    "kiel": ["Teff", "logg"],
    "metallicity": ["Teff", "FeH"],
    "cmd": ["Gmag", "bp_rp0", "parallax"],
    "rotation": ["V_phi", "population", "FeH"],
}
_MOST_POINTS, _MOST_NAMED_TRACKS = 20_000, 8
_JUMP = 11_000  # K, above which diffusion brings metals to a BHB star's surface
_METAL_RICH = -1.0


def plot_labels(table: pd.DataFrame) -> Figure:
    """A histogram of each label."""
    groups = _groups(table, "labels")
    names = [
        name[:-4] for name in table if f"e_{name[:-4]}_noise" in table and name.endswith("_alt")
    ]
    figure, panels = pyplot.subplots(
        1, len(names), figsize=(3.8 * len(names), 3.8), squeeze=False, layout="constrained"
    )
    for axes, name in zip(panels[0], names, strict=True):
        edges = np.histogram_bin_edges(table[name].dropna(), _bins(table[name]))
        for kind, rows in groups.items():
            _histogram(axes, rows[name], edges, TYPE_COLOURS[kind], kind)
        axes.set(xlabel=label_name(name))
        axes.locator_params("x", nbins=5)
    panels[0, 0].set(ylabel="Number")
    panels[0, 0].legend(frameon=False)
    return figure


def plot_kiel(table: pd.DataFrame, tracks: Any = None) -> Figure:
    """Gravity against temperature.

    Args:
        tracks: A table or file with Teff or logTeff, and logg or else mass and logL; a column
            ``track`` or [Fe/H] parts several. Or a list of such tables, or a dict by name.
    """
    groups, lines = _groups(table, "kiel"), None if tracks is None else read_tracks(tracks)
    figure, axes = _plane(groups, "Teff", "logg")
    axes.set(xlabel=label_name("Teff"), ylabel=label_name("logg"))
    if lines is not None:
        if table["Teff"].notna().any():
            axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        for i, (name, line) in enumerate(lines.groupby("track", sort=False)):
            label = plain_text(name) if i < _MOST_NAMED_TRACKS else None
            colour, dashes = [OTHERS[0], *OTHERS[2:]][i % 4], ["-", "--"][i // 4 % 2]
            axes.plot(line["Teff"], line["logg"], color=colour, ls=dashes, lw=1.2, label=label)
    axes.invert_xaxis()
    axes.invert_yaxis()
    axes.legend(frameon=False)
    return figure


def plot_metallicity(table: pd.DataFrame) -> Figure:
    """[Fe/H] against temperature, with the BHB stars' median and spread on each side of 11 kK."""
    groups = _groups(table, "metallicity")
    figure, axes = _plane(groups, "Teff", "FeH")
    bhb = groups.get(rules.BHB, table[:0]).dropna(subset=["Teff", "FeH"])
    for is_hot, rows in bhb.groupby(bhb["Teff"] >= _JUMP):
        low, median, high = rows["FeH"].quantile([0.16, 0.5, 0.84])
        span = sorted([_JUMP, rows["Teff"].max() if is_hot else rows["Teff"].min()])
        axes.fill_between(span, low, high, color=BLUE, alpha=0.12, lw=0)
        label = f"{'hot' if is_hot else 'cool'} BHB: {median:.2f} ({low:.2f} to {high:.2f})"
        axes.plot(span, [median] * 2, color=BLUE, ls=":" if is_hot else "--", lw=1.2, label=label)
    axes.set(xlabel=label_name("Teff"), ylabel=label_name("FeH"))
    axes.invert_xaxis()
    axes.legend(frameon=False)
    return figure


def plot_cmd(table: pd.DataFrame) -> Figure:
    """Absolute G against BP-RP, without the dust, for stars with a parallax of 3 sigma."""
    _check(table, "cmd")
    parallax = table["parallax"]
    parallax = parallax.where((parallax > 0) & ~(parallax < 3 * table.get("parallax_error", 0)))
    g = clear_g(table["Gmag"], table.get("EBV", 0.0), table["bp_rp0"])
    groups = _groups(table.assign(M_G=g + 5 * np.log10(parallax) - 10), "cmd")
    figure, axes = _plane(groups, "bp_rp0", "M_G")
    axes.set(xlabel=r"$(BP - RP)_0$", ylabel=r"$M_{G,0}$")
    axes.invert_yaxis()
    axes.legend(frameon=False)
    return figure


def plot_rotation(table: pd.DataFrame) -> Figure:
    """The rotation of metal-rich and metal-poor BHB stars, with the least speed of the disc."""
    _check(table, "rotation")
    bhb = table[table["population"].isin(["disc", "halo"])]
    figure, axes = pyplot.subplots(figsize=(7, 4.6), layout="constrained")
    edges = np.linspace(-400, 400, 41 if len(bhb) > 200 else 17)
    for sign, rows, colour in (
        (">", bhb["FeH"] > _METAL_RICH, OTHERS[0]),
        ("≤", bhb["FeH"] <= _METAL_RICH, BLUE),
    ):
        _histogram(
            axes,
            bhb["V_phi"][rows].clip(-400, 400),
            edges,
            colour,
            f"[Fe/H] {sign} {_METAL_RICH:g}",
        )
    axes.axvline(DISC_SPEED, color=OTHERS[3], ls="--", lw=1)
    axes.set(xlabel=r"$V_\phi$ [km/s]", ylabel="BHB stars")
    axes.legend(frameon=False)
    return figure


def _check(table: Any, plot: str) -> None:
    if not isinstance(table, pd.DataFrame) or not set(NEEDS[plot]) <= set(table):
        hint = ". Give label a table with Gaia's data as colors" * (plot in ("cmd", "rotation"))
        raise CatalogError(
            f"This plot needs a table of labels with {', '.join(NEEDS[plot])}{hint}."
        )


def _groups(table: Any, plot: str) -> dict[str, pd.DataFrame]:
    _check(table, plot)
    by_probability = np.where(table.get("p_BHB", np.zeros(len(table))) > 0.5, rules.BHB, "")
    kinds = np.asarray(table["Type"].fillna("") if "Type" in table else by_probability, str)
    kinds = np.where(np.isin(kinds, list(TYPE_COLOURS)), kinds, rules.OTHER)
    return {
        kind: table[kinds == kind] for kind in TYPE_COLOURS if kind in kinds or kind == rules.OTHER
    }


def _plane(groups: dict[str, pd.DataFrame], x: str, y: str) -> tuple[Figure, Axes]:
    figure, axes = pyplot.subplots(figsize=(7, 5.4), layout="constrained")
    points = {kind: rows[[x, y]].dropna() for kind, rows in groups.items()}
    size = float(np.clip(6000 / max(sum(map(len, points.values())), 1), 1.5, 20))
    for kind, rows in points.items():
        shown = rows.sample(min(len(rows), _MOST_POINTS), random_state=0)
        axes.plot(shown[x], shown[y], "o", ms=size**0.5, mew=0, color=TYPE_COLOURS[kind])
        axes.plot(
            [], [], "o", ms=5, mew=0, color=TYPE_COLOURS[kind], label=f"{kind} ({len(rows):,})"
        )
    return figure, axes


def _bins(values: pd.Series) -> int:
    return int(np.clip(2 * values.count() ** 0.4, 5, 60))


def _histogram(axes: Axes, values: pd.Series, edges: np.ndarray, colour: str, name: str) -> None:
    counts = np.histogram(values.dropna(), edges)[0]
    axes.stairs(counts, edges, color=colour, lw=1.5, label=f"{name} ({counts.sum():,})")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
