"""One spectrum with what was measured on it: Figure 2 of the LAMOST DR11 BHB paper."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from galmass.errors import SpectrumError
from galmass.plots.style import BLUE, GREY, LINE_NAMES, OTHERS
from galmass.spectra import balmer, sersic, steps
from galmass.spectra.batch import Spectra
from galmass.spectra.catalog import read_velocities
from galmass.spectra.constants import CENTRES, LINES
from galmass.spectra.reading import read
from galmass.spectra.settings import Settings
from galmass.spectra.wording import counted

_DATA: dict[str, Any] = {"color": "#333333", "lw": 0.7}
_MARK = OTHERS[0]


def plot_spectrum(
    spectra: Any,
    row: int = 0,
    *,
    catalog: Any = None,
    columns: dict[str, str | None] | None = None,
    air: bool | None = None,
    clean: bool = True,
) -> Figure:
    """The spectrum at rest, the lines' widths and depths, and their Sersic fits.

    Args:
        spectra: A file, or anything else that `galmass.spectra.read` takes.
        row: Which of the spectra. The other arguments are those of `classify`.
    """
    one = one_row(read(spectra, air=air), row)
    settings = Settings(read_velocities(catalog, columns), air, clean)
    result = {name: values[0] for name, values in steps.classify(one, settings).items()}
    pixels, _, redshift = steps.at_rest(one, settings, one.records["note"].copy())
    profiles = balmer.measure(pixels)

    layout = [["all"] * 3, ["normalised"] * 3, list(LINES[::-1])]
    figure, panels = pyplot.subplot_mosaic(layout, figsize=(10, 9))  # type: ignore[arg-type]
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.06, top=0.92, hspace=0.3, wspace=0.18)
    figure.suptitle(
        title_of(result, [result["Type"] or "not classified"]), fontsize=11, parse_math=False
    )
    _whole(panels["all"], one, redshift[0])

    wavelength, flux, _, good = (part[0] for part in profiles.normalised)
    flux = np.where(good, flux, np.nan)
    middle = panels["normalised"]
    middle.plot(wavelength, flux, **_DATA)
    middle.axhline(balmer.LEVEL, color=GREY, ls="--", lw=0.8, zorder=0)
    middle.set(xlim=balmer.RANGE, ylim=(0, 1.3), ylabel="Cleaned and normalised")
    for i, line in enumerate(LINES):
        _line(middle, panels[line], i, profiles, wavelength, flux)
        panels[line].set_title(f"{LINE_NAMES[i]}  {result[f'{line}_FLAG']}", fontsize=10)
    panels[LINES[1]].set_xlabel("Rest wavelength in vacuum [Å]")
    return figure


def one_row(spectra: Spectra, row: int) -> Spectra:
    """That spectrum, provided that it is there and was read."""
    if not -len(spectra) <= row < len(spectra):
        raise SpectrumError(f"There is no row {row} among {counted(len(spectra), 'spectrum')}.")
    if reason := spectra.records["reason"][row]:
        raise SpectrumError(f"Row {row} of the spectra was {reason}.")
    return spectra[row]


def title_of(result: dict[str, Any], facts: list[str]) -> str:
    """Which spectrum it is, and under that the facts, its S/N, velocity and reason."""
    name = result["name"] or Path(result["file"]).name or f"Spectrum {result['row']}"
    facts = [*facts, f"S/N {result['SNRg']:.0f}"]
    if np.isfinite(velocity := result["radial_velocity"]):
        facts.append(f"{velocity:.0f} ± {result['radial_velocity_error']:.0f} km/s")
    label = f"{name}, obsid {result['obsid']}" if result["obsid"] else name
    return f"{label}\n{', '.join(filter(None, [*facts, result['reason'][:80]]))}"


def _whole(axes: Axes, one: Spectra, redshift: float) -> None:
    wavelength, flux = one.wavelength[0] / (1 + redshift), one.flux[0]
    good = ~one.mask[0] & np.isfinite(flux) & np.isfinite(one.error[0])
    axes.plot(wavelength, np.where(good, flux, np.nan), color=_DATA["color"], lw=0.4)
    axes.axvspan(*balmer.RANGE, color=BLUE, alpha=0.08, lw=0)
    if good.any() and (top := 1.2 * np.percentile(flux[good], 99.5)) > 0:
        axes.set_ylim(0, top)
    axes.set(ylabel="Flux", xmargin=0)


def _line(
    middle: Axes,
    own: Axes,
    i: int,
    profiles: balmer.Profiles,
    wavelength: np.ndarray,
    flux: np.ndarray,
) -> None:
    centre, parameters = CENTRES[i], profiles.parameters[:, i]
    width, fm, b, c = profiles.values[0, i]
    near = np.abs(wavelength - centre) < balmer.REACH
    own.plot(wavelength[near], flux[near], **_DATA)
    own.set(xlim=(centre - balmer.REACH, centre + balmer.REACH), ylim=(0, 1.3))
    if np.isfinite(width):
        middle.plot(centre + profiles.edges[0, i], [balmer.LEVEL] * 2, color=_MARK, lw=2)
        middle.plot(centre + parameters[0, sersic.CENTRE], fm, "x", color=_MARK)
        label = f"$D_{{0.2}}$ = {width:.1f} Å\n$f_\\mathrm{{m}}$ = {fm:.2f}"
        middle.text(centre + 16, 0.2, label, fontsize=9)
    label = profiles.problem[0, i].replace("; ", "\n")
    if np.isfinite(b):
        x = np.linspace(-balmer.REACH, balmer.REACH, 601, dtype=np.float32)
        own.plot(centre + x, sersic.evaluate(parameters, x[None])[-1, 0], color=_MARK, lw=1)
        label = f"$b$ = {b:.2f} Å\n$c$ = {c:.2f}"
    own.text(0.04, 0.05, label, transform=own.transAxes, fontsize=9)
