"""The masses that fits of a simulated galaxy find, against its true ones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from galmass.errors import CatalogError, ConvergenceError
from galmass.fitting import fit_mass
from galmass.jeans import fit_jeans
from galmass.job import progress_bar
from galmass.result import Fit
from galmass.summary import Summary, paragraphs
from galmass.trust.report import Report, columns, first_sentence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from galmass.trust.snapshots import Snapshot

_FORMS = {"inner": "g", "stars": ".0f", "model": "", "r": "g", "true_mass": ".3f", "mass": ".3f"}
_FORMS |= {"error": ".1%", "miss": "+.1%"}


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Report):
    """Masses are in 1e12 Msun.

    Attributes:
        table: For each `inner` limit and radius `r`: the `stars` and `model` of the fit, the
            `true_mass`, the median `mass`, its `error` and its `miss` as fractions, and a `note`
            of why a row has no mass.
        fits: By inner limit.
        catalog: The stars that were observed.
    """

    fits: dict[float, Fit]
    catalog: pd.DataFrame
    snapshot: Snapshot

    def summary(self) -> Summary:
        notes = {
            f"From {row.inner:g} kpc: {row.note}": 0 for row in self.table.itertuples() if row.note
        }
        title = "The mass within r kpc in 1e12 Msun, from the stars beyond each inner limit"
        return Summary.of(
            [
                title,
                "",
                *columns(self.table, _FORMS),
                "",
                *paragraphs({"No mass": "\n".join(notes)}),
            ]
        )

    def plot(self) -> Figure:
        """Each fit's profile beside the true one, and their ratio."""
        from galmass.plots.comparison import plot_recovery

        return plot_recovery(self)


def recover(
    snapshot: Snapshot,
    stars: pd.DataFrame,
    limits: np.ndarray,
    radii: np.ndarray,
    jeans: bool,
    options: Mapping[str, Any],
    progress: bool,
) -> Recovery:
    """A limit whose fit fails gets a note, unless they all do."""
    truth, fits, tables, errors = snapshot.mass(radii).value / 1e12, {}, [], []
    method: Any = fit_jeans if jeans else fit_mass
    outer = options.get("r_range", (None, None))[1]
    with progress_bar("Fitting", len(limits), progress) as bar:
        for inner in limits.tolist():
            row: dict[str, Any] = {"inner": inner, "r": radii, "true_mass": truth}
            try:
                fit = fits[inner] = method(
                    stars, **{**options, "r_range": (inner, outer), "progress": False}
                )
            except (CatalogError, ConvergenceError) as error:
                errors.append(error)
                row["note"] = first_sentence(error)
            else:
                draws = fit.mass(radii).value / 1e12
                mass = np.median(draws, axis=0)
                row |= {"stars": fit.stars["used"].sum(), "model": fit.settings["model"]}
                row |= {"mass": mass, "error": np.log(draws).std(0), "miss": mass / truth - 1}
                row["note"] = np.where(np.isnan(mass), "The stars do not reach every radius.", "")
            tables.append(pd.DataFrame(row))
            bar.update()
    if not fits:
        raise errors[0]
    return Recovery(pd.concat(tables, ignore_index=True)[[*_FORMS, "note"]], fits, stars, snapshot)
