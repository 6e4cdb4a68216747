"""`Fit.sensitivity`: how far the mass moves when each cut and assumption is changed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from galmass import budget
from galmass.errors import GalmassError, OptionError
from galmass.job import progress_bar
from galmass.options import as_radii
from galmass.result import Fit
from galmass.summary import Summary, paragraphs
from galmass.trust.comparison import anisotropy
from galmass.trust.refits import quick_job
from galmass.trust.report import Report, columns, first_sentence
from galmass.trust.variations import Variation, variations

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = "test change model stars mass error beta shift sigmas chance note".split()  # noqa: SIM905


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Report):
    """The mass within `r` kpc, with one thing changed at a time.

    Attributes:
        table: The fit itself, and then a row for each `test` and `change`, with its `model` and
            `stars`; the `mass` in 1e12 Msun and its statistical `error` as a fraction; `beta` at
            the tracers' median radius, or at `r` in a Jeans fit; the `shift` in the mass as a
            fraction, and in `sigmas` of the fit's statistical error; the shift that `chance` alone
            gives when stars come or go; and a `note` of why a row has no mass.
        statistical_error, total_error: Of the fit, as fractions; the second has the slope's too.
    """

    r: float
    statistical_error: float
    total_error: float

    def summary(self) -> Summary:
        forms = {"test": "", "change": ""} | (
            {"model": ""} if self.table["model"].nunique() > 1 else {}
        )
        forms |= {"stars": ".0f", "mass": ".3f", "error": ".1%"}
        forms |= {"beta": ".2f", "shift": "+.1%", "sigmas": "+.1f", "chance": ".1%"}
        table, size = self.table, self.table["shift"].abs()
        large = table[(size > self.statistical_error) & ~(size < 2 * table["chance"])]
        named = [f"{row.test}, {row.change} ({row.shift:+.0%})" for row in large.itertuples()]
        notes = {
            "Errors": f"The statistical error is {self.statistical_error:.1%}, and the fit's whole "
            f'error {self.total_error:.1%}. "chance" is the shift that other stars would give.',
            "Matters": f"Over one sigma and twice chance: {'; '.join(named) or 'none'}."
            " One row in twenty gets that far by luck.",
            "No mass": "\n".join(
                f"{row.test}, {row.change}: {row.note}" for row in table.itertuples() if row.note
            ),
        }
        title = f"M(<{self.r:g} kpc) in 1e12 Msun, with one thing changed at a time"
        return Summary.of([title, "", *columns(table, forms), "", *paragraphs(notes)])

    def plot(self) -> Figure:
        """The shifts against the statistical error."""
        from galmass.plots.trust import plot_sensitivity

        return plot_sensitivity(self)


def sensitivity(
    fit: Fit, r: Any, by: str | Sequence[str], inner: Any, magnitude: str | None, progress: bool
) -> Sensitivity:
    # A Jeans fit of fewer stars has a shorter reach, but nearly all of them get this far.
    inside = max(1, round(fit.stars["r"][fit.stars["used"]].quantile(0.75)))
    usual = inside if fit.is_jeans else budget.headline_radius(fit)
    radius = as_radii(usual if r is None else r, positive=True)
    if radius.ndim or not np.isfinite(budget.log_mass(fit, radius)).all():
        raise OptionError("r must be one radius, at which the fit gives a mass.")
    names: list[Any] = list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in [*names, magnitude or ""]):
        raise OptionError('by and magnitude take the names of columns, as in by="program".')
    inner = None if inner is None else as_radii(inner).ravel()
    changes = variations(fit, quick_job(fit), names, inner, magnitude)

    where = float(radius), float(radius if fit.is_jeans else budget.middle_radius(fit))
    rows = [{"test": "this fit", "change": "", **_measure(fit, *where)}]
    with progress_bar("Refitting", len(changes), progress) as bar:
        for variation in changes:
            rows.append(
                {"test": variation.test, "change": variation.change, **_try(variation, *where)}
            )
            bar.update()

    table, own = pd.DataFrame(rows, columns=_COLUMNS), rows[0]
    table["shift"] = table["mass"] / own["mass"] - 1
    table["sigmas"] = np.log1p(table["shift"]) / own["error"]
    # One sample holds the other. Quoted errors are noisy, so the counts set a floor.
    by_errors = (table["error"] ** 2 - own["error"] ** 2) * np.sign(own["stars"] - table["stars"])
    by_counts = own["error"] ** 2 * np.abs(own["stars"] / table["stars"] - 1)
    table["chance"] = np.sqrt(np.maximum(by_errors, by_counts).where(by_counts > 0))
    table.loc[0, ["shift", "sigmas"]] = np.nan
    total = budget.log_mass(fit, radius).std()
    return Sensitivity(table, float(radius), own["error"], float(total))


def _try(variation: Variation, r: float, middle: float) -> dict[str, Any]:
    try:
        return _measure(variation.make().run(), r, middle)
    except GalmassError as error:
        return {"note": first_sentence(error)}


def _measure(fit: Fit, r: float, middle: float) -> dict[str, Any]:
    """The mean of ln M has less sampling noise than its median, as the slopes are drawn evenly."""
    log_mass = budget.log_mass(fit, r)
    return {
        "model": fit.settings["model"],
        "stars": fit.stars["used"].sum(),
        "mass": np.exp(log_mass.mean()) / 1e12,
        "error": float(budget.statistical_error(fit, log_mass)),
        "beta": np.median(anisotropy(fit, np.array([middle]))),
        "note": "" if np.isfinite(log_mass).all() else f"Its stars do not reach {r:g} kpc.",
    }
