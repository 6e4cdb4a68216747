"""The posterior of each parameter and of each pair."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from galmass.budget import quoted_radii
from galmass.errors import OptionError
from galmass.plots.style import BLUE

if TYPE_CHECKING:
    from galmass.result import Fit

_LABELS = {
    "m100": r"$M_{100}$ [$10^{12}\,M_\odot$]",
    "phi0": r"$\Phi_0$ [$10^4$ km$^2$/s$^2$]",
    "gamma": r"$\gamma$",
    "alpha": r"$\alpha$",
    "beta": r"$\beta$",
    "concentration": "Concentration",
    "inner_slope": r"$\alpha_{\rm in}$",
    "outer_slope": r"$\alpha_{\rm out}$",
    "break_radius": "Break [kpc]",
    "inner_beta": r"$\beta_{\rm in}$",
    "outer_beta": r"$\beta_{\rm out}$",
    "distance_scale": "Distance scale",
    "outlier_fraction": "Outlier fraction",
    "straggler_fraction": "Straggler fraction",
}
_MINOR = {"halo_mass", "baryon_mass", "concentration_ratio", "sharpness", "beta_radius"}
_MOST = 10


def _labels(fit: Fit) -> dict[str, str]:
    """Of the main parameters that vary, in order. With several populations, only some are main."""
    labels = {name: label for name, label in _LABELS.items() if name in fit.posterior}
    if len(fit.populations) == 1:
        labels = {n: n for n in fit.posterior if n not in {*_LABELS, *_MINOR}} | labels
    for base in ("alpha", "outer_slope", "beta", "outer_beta"):
        own = {f"{base}_{name}": f"{_LABELS[base]}, {name}" for name in fit.populations}
        labels |= {name: label for name, label in own.items() if name in fit.posterior}
    return {name: label for name, label in labels.items() if np.ptp(fit.posterior[name]) > 0}


def _profiles(fit: Fit) -> dict[str, np.ndarray]:
    """The masses and anisotropies of a Jeans fit, by label. They say more than its parameters."""
    radii = quoted_radii(fit)
    masses = {rf"$M_{{{r}}}$ [$10^{{12}}\,M_\odot$]": fit.mass(r).value / 1e12 for r in radii}
    return masses | {rf"$\beta_{{{r}}}$": fit.anisotropy(r) for r in radii}


def plot_corner(fit: Fit, names: Sequence[str] | None) -> Figure:
    labels, posterior = _labels(fit), fit.posterior
    if fit.is_jeans and names is None:
        posterior = _profiles(fit)
        names = list(posterior)
    names = list(labels)[:_MOST] if names is None else [names] if isinstance(names, str) else names
    varied = [name for name, draws in posterior.items() if np.ptp(draws) > 0]
    if not names or not set(names) <= set(varied):
        raise OptionError(f"names must be among the parameters that vary: {varied}.")
    draws = [posterior[name].ravel() for name in names]
    limits = [tuple(np.percentile(values, [0.1, 99.7])) for values in draws]
    n = len(names)
    side = 1.45 * n + 1.3
    figure = pyplot.figure(figsize=(side, side))
    margins = {"left": 0.9 / side, "bottom": 0.9 / side, "right": 0.98, "top": 1 - 0.4 / side}
    grid = figure.add_gridspec(n, n, wspace=0.07, hspace=0.07, **margins)
    for row, column in np.transpose(np.tril_indices(n)).tolist():
        axes = figure.add_subplot(grid[row, column], xlim=limits[column])
        if row == column:
            _histogram(axes, draws[row], limits[row])
        else:
            _contours(axes, draws[column], draws[row], [limits[column], limits[row]])
        for axis, index, outer in [
            (axes.xaxis, column, row == n - 1),
            (axes.yaxis, row, column == 0 < row),
        ]:
            axis.set_ticks([])
            if outer:
                axis.set_major_locator(MaxNLocator(3))
                axis.set_label_text(labels.get(names[index], names[index]))
                axis.set_tick_params(labelsize=8)
        axes.ticklabel_format(useOffset=False)
        axes.tick_params("x", rotation=45)
    return figure


def _histogram(axes: Axes, values: np.ndarray, limits: tuple[float, float]) -> None:
    axes.stairs(*np.histogram(values, 30, limits), fill=True, color=BLUE, alpha=0.5)
    low, median, high = np.percentile(values, [15.87, 50, 84.13])
    digits = max(0, 1 - int(np.floor(np.log10((high - low) / 2))))
    middle, above, below = (f"{v:.{digits}f}" for v in (median, high - median, median - low))
    axes.set_title(f"${middle}^{{+{above}}}_{{-{below}}}$", size=9, y=1)


def _contours(axes: Axes, x: np.ndarray, y: np.ndarray, limits: list[tuple[float, float]]) -> None:
    """Regions that hold 68% and 95% of the draws."""
    counts, *edges = np.histogram2d(x, y, 36, limits)
    density = gaussian_filter(counts, 1.2)
    falling = np.sort(density.ravel())[::-1]
    levels = np.interp([0.95, 0.68], falling.cumsum() / len(x), falling)
    centres = [(edge[1:] + edge[:-1]) / 2 for edge in edges]
    axes.contourf(*centres, density.T, [*levels, np.inf], colors=["#b9d0ea", "#5c8fc7"])
    axes.set(xlim=limits[0], ylim=limits[1])
