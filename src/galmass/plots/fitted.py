"""One spectrum with the model that fits it: Figure 10 of the LAMOST DR11 BHB paper."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from galmass.plots.spectrum import one_row, title_of
from galmass.plots.style import GREY, OTHERS
from galmass.spectra import steps
from galmass.spectra.catalog import read_velocities
from galmass.spectra.measuring import matched
from galmass.spectra.photometry_tables import read_photometry
from galmass.spectra.reading import read
from galmass.spectra.settings import Settings
from galmass.spectra.slam.colors import Colors
from galmass.spectra.slam.fitting import fitted, no_colors
from galmass.spectra.slam.model import LabelModel, continuum_basis
from galmass.spectra.slam.preparing import by_lines, prepared
from galmass.spectra.slam.storage import as_model

_DATA, _MODEL = "#555555", OTHERS[0]


def plot_fit(
    spectra: Any,
    row: int = 0,
    colors: Any = None,
    *,
    model: Any = None,
    color_columns: Mapping[str, str | None] | None = None,
    ebv: float | str | None = None,
    catalog: Any = None,
    columns: Mapping[str, str | None] | None = None,
    air: bool | None = None,
    clean: bool = True,
) -> Figure:
    """The normalised spectrum and its fit, their difference, and any colours.

    ``row`` says which of the spectra. The other arguments are those of `label`.
    """
    model, photometry = as_model(model), read_photometry(colors, color_columns, ebv)
    settings = Settings(read_velocities(catalog, columns), air, clean, 0, 0, model, photometry)
    spectra, settings = matched(read(spectra, air=air), settings)
    one, settings = one_row(spectra, row), settings.for_rows(np.array([row]))
    result = {name: values[0] for name, values in steps.label(one, settings).items()}
    rest, _, redshift = steps.at_rest(one, settings, one.records["note"].copy())
    seen, quirks = prepared(
        one, by_lines(rest, redshift), model.wavelength, model.resolution, clean
    )
    given = no_colors(model, 1)
    if settings.photometry is not None:
        given = settings.photometry.of(one.records).colors(model.colors)
    solution, pixels, guess = fitted(
        model.supple if quirks.is_normalised[0] else model, seen, given, quirks.blur
    )
    continuum, fit = (part[0] for part in pixels.curves(guess))
    top = _envelope(fit, continuum_basis(len(fit), model.intervals))
    continuum, fit = continuum * top, fit / top

    has_colors = np.isfinite(given.values).any()
    layout: Any = [[name, "colors"][: 1 + has_colors] for name in ("flux", "gap")]
    shape: Any = {"height_ratios": [3, 1], "width_ratios": [7, 1][: 1 + has_colors]}
    figure, panels = pyplot.subplot_mosaic(layout, figsize=(12, 5.6), layout="constrained", **shape)
    flux = np.where(seen.ivar[0] > 0, seen.flux[0], np.nan) / continuum
    limits = model.wavelength[[0, -1]]
    panels["flux"].plot(model.wavelength, flux, color=_DATA, lw=0.6, label="spectrum")
    panels["flux"].plot(model.wavelength, fit, color=_MODEL, lw=0.8, label="model")
    panels["flux"].set(
        xlim=limits, ylim=(0, 1.15 * fit.max()), ylabel="Normalised flux", xticklabels=[]
    )
    panels["flux"].legend(frameon=False, loc="lower right")
    panels["gap"].axhline(0, color=GREY, lw=1)
    panels["gap"].plot(model.wavelength, flux - fit, color=_DATA, lw=0.6)
    panels["gap"].set(xlim=limits, xlabel="Rest wavelength in vacuum [Å]", ylabel="Difference")
    if has_colors:
        _colors(panels["colors"], model, given, model.predict(solution.labels)[1][0])
    figure.suptitle(title_of(result, _facts(model, result)), fontsize=11, parse_math=False)
    return figure


def _envelope(flux: np.ndarray, splines: np.ndarray) -> np.ndarray:
    """A spline along the top of the flux, over which the lines lie below 1."""
    weight = np.ones_like(flux)
    for _ in range(12):
        top = np.linalg.lstsq((splines * weight).T, flux * weight)[0] @ splines
        weight = np.where(flux > top, 1, 0.03)
    return top


def _facts(model: LabelModel, result: dict[str, Any]) -> list[str]:
    if np.isnan(result["p_alt"]):
        return []
    facts = []
    for name in model.names:
        digits = int(np.clip(1 - np.floor(np.log10(result[f"e_{name}"])), 0, 6))
        facts.append(f"{name} {result[name]:.{digits}f} ± {result[f'e_{name}']:.{digits}f}")
    facts += [f"p_BHB {result['p_BHB']:.2f}"] if "p_BHB" in result else []
    return [*facts, f"χ² {result['chi2']:.2f}", result["label_flag"]]


def _colors(axes: Axes, model: LabelModel, given: Colors, predicted: np.ndarray) -> None:
    places = np.arange(len(model.colors))
    errors = np.sqrt(given.covariance[0].diagonal() + model.color_error**2)
    axes.errorbar(places, given.values[0], errors, fmt="o", ms=4, color=_DATA, lw=1)
    axes.plot(places, predicted, "o", ms=9, mfc="none", color=_MODEL)
    axes.set_xticks(places, [name.upper().replace("_", "-") for name in model.colors], rotation=90)
    axes.set(xlim=(-0.6, len(places) - 0.4), ylabel="Colour without dust [mag]")
