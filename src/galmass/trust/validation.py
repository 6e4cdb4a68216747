"""`Fit.validate`: the model against the data, and the method on mocks of the same stars."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from galmass import budget
from galmass.errors import GalmassError, OptionError
from galmass.inference.families import POWER_LAWS
from galmass.inference.predictive import replicate
from galmass.job import Job, progress_bar
from galmass.lmc import observe
from galmass.options import as_radii
from galmass.population import Group
from galmass.result import Fit
from galmass.summary import Summary, paragraphs
from galmass.trust import refits
from galmass.trust.predictive import FALSE_ALARMS, predictive_checks
from galmass.trust.replicas import draw_parameters
from galmass.trust.report import Report, columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST, _MOST = 5, 10_000
_HARMLESS = 0.5  # a bias, in statistical errors, that leaves the intervals nearly right
_MOST_FAILING = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Report):
    """Errors are those of ln M, with the slope and the distance scale known.

    Attributes:
        table: For each radius `r`, over the mocks: the `bias` and its `bias_error`, the `scatter`,
            the statistical `error` that their fits quote, and how often their 68% and 95%
            intervals hold the truth, `cover_68` and `cover_95`.
        mocks: For each `mock` and `r`: the `true_mass` in 1e12 Msun, the fit's `miss` and `error`,
            and the `rank` of the truth among its draws. They are NaN if the fit failed.
        checks: For each `population` and `check` of the data: its `p`, whether it `passed`, the
            `largest_gap` between data and model, and `advice` for if it did not.
        problems: A sentence or two for all that failed.
    """

    mocks: pd.DataFrame
    checks: pd.DataFrame
    problems: list[str]

    @property
    def passed(self) -> bool:
        return not self.problems

    def summary(self) -> Summary:
        lines = [f"Validation {'passed' if self.passed else 'FAILED'}", ""]
        lines += [*paragraphs({"Problems": "\n".join(self.problems)}), ""] * (not self.passed)
        checks = self.checks.assign(result=np.where(self.checks["passed"], "passed", "FAILED"))
        named = {"population": ""} if checks["population"].nunique() > 1 else {}
        lines += ["The data against catalogs that the fitted model predicts", ""]
        lines += columns(checks, named | {"check": "", "p": ".2g", "result": ""})
        if len(self.table):
            fitted = self.mocks.dropna()["mock"].nunique()
            title = f"M(<r kpc) in {fitted} mocks of these stars, fitted with their slopes known"
            forms = {
                "r": "g",
                "bias": "+.1%",
                "bias_error": ".1%",
                "scatter": ".1%",
                "error": ".1%",
            }
            lines += [
                "",
                title,
                "",
                *columns(self.table, forms | {"cover_68": ".0%", "cover_95": ".0%"}),
            ]
        return Summary.of(lines)

    def plot(self) -> Figure:
        """The p-value of each check, and the masses of the mocks against their truths."""
        from galmass.plots.trust import plot_validation

        return plot_validation(self)


def mocks_option(mocks: Any) -> int:
    if not isinstance(mocks, numbers.Integral) or (mocks and not _FEWEST <= int(mocks) <= _MOST):
        raise OptionError(f"mocks must be 0, or from {_FEWEST} to {_MOST:,}, not {mocks!r}.")
    return int(mocks)


def validate(fit: Fit, mocks: int | None, r: Any, progress: bool) -> Validation:
    usual = 20 if fit.is_jeans else 40 if fit.settings["model"] in POWER_LAWS else 10
    mocks = mocks_option(usual if mocks is None else mocks)
    radii = np.unique(as_radii(budget.quoted_radii(fit) if r is None else r, positive=True))
    truths = budget.log_mass(fit, radii)
    if not fit.job and any(record["selection"] for record in fit.populations.values()):
        raise OptionError(
            "A saved fit does not hold your selection, so its counts cannot be tested. Fit the "
            "catalog again, and use that result."
        )
    if not radii.size or not np.isfinite(truths).all():
        raise OptionError("r must be radii at which the fit gives a mass.")
    job = refits.quick_job(fit) if mocks else None
    for_checks, rng = np.random.default_rng([fit.settings["seed"], 1]).spawn(2)

    with progress_bar("Validating", mocks + 1, progress) as bar:
        checks, tables = predictive_checks(fit, for_checks), []
        bar.update()
        for i, truth in enumerate(draw_parameters(fit, mocks, rng)):
            assert job
            found = _recover(fit, replace(job, seed=job.seed + 1 + i), truth, radii, rng)
            tables.append(pd.DataFrame({"mock": i, "r": radii, **found}))
            bar.update()

    names = ["mock", "r", "true_mass", "miss", "error", "rank"]
    each = (pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()).reindex(
        columns=names
    )
    failed, is_joint = checks[~checks["passed"]], len(fit.populations) > 1
    problems = [
        f"{f'{row.population}: ' * is_joint}{row.largest_gap}. {row.advice}"
        for row in failed.sort_values("p").itertuples()
    ]
    table = _tally(each.dropna())
    return Validation(table, each, checks, problems + _mock_problems(table, each))


def _recover(
    fit: Fit, job: Job, truth: dict[str, Any], radii: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Fit the stars again, with motions from the model at one draw of the posterior."""

    def mock(group: Group) -> pd.DataFrame:
        stars, index = group.stars, [g.name for g in job.groups].index(group.name)
        drawn = replicate(fit.structure, index, truth, observe(stars, fit.frame, fit.reflex), rng)
        return stars.assign(**{n: v + 0 * stars[n] for n, v in drawn.motions().items()})

    true_mass = fit.structure.gravity.potential(truth).mass(radii)
    try:
        refit = refits.with_tables(job, mock).run()
    except GalmassError:
        return {"true_mass": true_mass / 1e12}
    # A mock's distances are the measured ones, so its own scale is one.
    known = {name: 1.0 if name.startswith("distance_scale") else v for name, v in truth.items()}
    miss = budget.at_inputs(refit, budget.log_mass(refit, radii), known) - np.log(true_mass)
    return {
        "true_mass": true_mass / 1e12,
        "miss": miss.mean(0),
        "error": miss.std(0),
        "rank": (miss < 0).mean(0),
    }


def _tally(mocks: pd.DataFrame) -> pd.DataFrame:
    off = (mocks["rank"] - 0.5).abs()
    by_radius = mocks.assign(cover_68=off < 0.3413, cover_95=off < 0.475).groupby("r")
    table = by_radius["miss"].agg(bias="mean", bias_error="sem", scatter="std")
    return table.join(by_radius[["error", "cover_68", "cover_95"]].mean()).reset_index()


def _mock_problems(table: pd.DataFrame, mocks: pd.DataFrame) -> list[str]:
    total, n, problems = mocks["mock"].nunique(), mocks.dropna()["mock"].nunique(), []
    if total - n > _MOST_FAILING * total:
        problems.append(f"The fits of {total - n} of the {total} mocks failed.")
    level = FALSE_ALARMS / max(2 * len(table), 1)
    for row in table.itertuples():
        is_real = 2 * stats.t.sf(abs(row.bias) / row.bias_error, n - 1) < level
        if is_real and abs(row.bias) > _HARMLESS * row.error:
            problems.append(f"In the mocks M(<{row.r:g} kpc) is biased by {row.bias:+.0%}.")
        if stats.binom.cdf(round(row.cover_95 * n), n, 0.95) < level:
            problems.append(
                f"The 95% interval of M(<{row.r:g} kpc) holds the truth in only "
                f"{row.cover_95:.0%} of the mocks."
            )
    return problems
