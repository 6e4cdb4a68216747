"""`compare`: masses and anisotropies from several methods, side by side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from galmass.budget import round_radii
from galmass.errors import OptionError
from galmass.estimator import Estimate
from galmass.options import as_radii
from galmass.result import Fit
from galmass.summary import Summary, paragraphs
from galmass.trust.report import Report, columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWS = 400


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Report):
    """`table` has, by `r` and `method`, the median `mass` in 1e12 Msun and `beta`, each with half
    of its 68% interval as an `_error`, and the `ratio` of the mass to the first method's.
    """

    results: Mapping[str, Fit | Estimate]

    def summary(self) -> Summary:
        forms = {"r": "g", "method": "", "mass": ".3f", "mass_error": ".3f", "ratio": ".2f"}
        lines = columns(self.table, forms | {"beta": ".2f", "beta_error": ".2f"})
        failed = [
            name
            for name, result in self.results.items()
            if isinstance(result, Fit) and not result.diagnostics["converged"]
        ]
        notes = {
            "Errors": "Fits of the same stars share much of their error, and all that of an "
            "assumed slope. They should agree to well within it.",
            "Caution": f"These FAILED their checks: {', '.join(failed)}." * bool(failed),
        }
        title = "The mass in 1e12 Msun within r kpc, and the anisotropy there"
        return Summary.of([title, "", *lines, "", *paragraphs(notes)])

    def plot(self) -> Figure:
        """Each mass profile, and each anisotropy."""
        from galmass.plots.comparison import plot_comparison

        return plot_comparison(self.results)


def compare(*results: Fit | Estimate, r: Any = None, **named: Fit | Estimate) -> Comparison:
    """Set results of `fit_mass`, `fit_jeans` and `estimate_mass` beside each other.

    Args:
        results: They are called by their models' names. Give others as keywords.
        r: Radii in kpc. By default, round ones among the tracers.
    """
    every = [*results, *named.values()]
    if not every or not all(isinstance(result, Fit | Estimate) for result in every):
        raise OptionError("compare takes results of fit_mass, fit_jeans and estimate_mass.")
    names = [one.settings["model"] if isinstance(one, Fit) else "estimator" for one in results]
    taken = [*names, *named]
    names = [f"{n} {i}" if taken.count(n) > 1 else n for i, n in enumerate(names, 1)]
    labelled = dict(zip([*names, *named], every, strict=True))

    inner, outer = np.transpose([span(result) for result in every])
    usual = np.array(round_radii(inner.min(), outer.max()) or [inner.max()], float)
    radii = usual if r is None else as_radii(r, positive=True).ravel()
    tables = []
    for name, result in labelled.items():
        table = {"r": radii, "method": name}
        curves = {"mass": result.mass(radii).value / 1e12, "beta": anisotropy(result, radii)}
        for quantity, draws in curves.items():
            low, median, high = np.percentile(draws, [15.87, 50, 84.13], axis=0)
            table |= {quantity: median, f"{quantity}_error": (high - low) / 2}
        tables.append(pd.DataFrame(table))
    whole = pd.concat([table.assign(ratio=table["mass"] / tables[0]["mass"]) for table in tables])
    return Comparison(whole.sort_index(kind="stable").reset_index(drop=True), labelled)


def span(result: Fit | Estimate) -> np.ndarray:
    """The radii between which a result has both tracers and a mass."""
    return np.clip(getattr(result, "data_range", result.reach), *result.reach)


def anisotropy(result: Fit | Estimate, r: np.ndarray) -> np.ndarray:
    """Some draws of beta. They are NaN if there is no one population whose model is at hand."""
    if isinstance(result, Estimate):
        return result.anisotropy(r)
    try:
        return result.moments(r, draws=_DRAWS).beta
    except OptionError:
        return np.full((1, len(r)), np.nan)
