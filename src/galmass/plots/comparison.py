"""Mass profiles beside each other, and beside the truth of a simulation."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from galmass.plots.curves import BANDS, band, radial_panels
from galmass.plots.style import BLUE, OTHERS, plain_text
from galmass.trust.comparison import anisotropy, span

if TYPE_CHECKING:
    from galmass.estimator import Estimate
    from galmass.result import Fit
    from galmass.trust.recovery import Recovery

_MASS = r"$M(<r)$ [$10^{12}\,M_\odot$]"


def plot_comparison(results: Mapping[str, Fit | Estimate]) -> Figure:
    figure, (masses, betas) = radial_panels([_MASS, r"Anisotropy $\beta$"])
    for (name, result), colour in zip(results.items(), cycle([BLUE, *OTHERS])):
        inner, outer = span(result)
        r, label = np.geomspace(max(inner, 0.1), outer, 40), plain_text(name)
        band(masses, r, result.mass(r).value / 1e12, colour, label, len(results) == 1)
        band(betas, r, anisotropy(result, r), colour, label, len(results) == 1)
    masses.set_ylim(0)
    betas.set_ylim(np.clip(betas.get_ylim()[0], -1, 0), 1)
    title = BANDS if len(results) == 1 else "Medians, with 68%"
    masses.legend(frameon=False, title=title, loc="upper left")
    return figure


def plot_recovery(recovery: Recovery) -> Figure:
    figure, (masses, ratios) = radial_panels([_MASS, "Fitted over true mass"])
    spans = np.array([span(fit) for fit in recovery.fits.values()])
    r = np.geomspace(max(spans.min(), 1), max(spans.max(), recovery.table["r"].max()), 60)
    truth = recovery.snapshot.mass(r).value
    for (inner, fit), colour in zip(recovery.fits.items(), cycle([BLUE, *OTHERS])):
        label, draws = f"From {inner:g} kpc, {fit.settings['model']}", fit.mass(r).value
        draws = np.where(r >= inner, draws, np.nan)
        band(masses, r, draws / 1e12, colour, plain_text(label), False)
        band(ratios, r, draws / truth, colour, "", False)
    masses.plot(r, truth / 1e12, "k--", label="True")
    ratios.axhline(1, color="k", ls="--")
    masses.set_ylim(0)
    masses.legend(frameon=False, title="Medians, with 68%", loc="upper left")
    return figure
