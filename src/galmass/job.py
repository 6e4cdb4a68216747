"""A fit's stars and options once they are read: all that is needed to run it again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
from tqdm import tqdm

from galmass import __version__, lmc, options
from galmass.dynamics.constants import HUBBLE
from galmass.dynamics.frame import SolarFrame
from galmass.dynamics.reflex import Reflex
from galmass.errors import ConvergenceError
from galmass.inference.drawing import Plan
from galmass.inference.engine import Outcome
from galmass.inference.models import Tracers
from galmass.inference.modes import NonFiniteLikelihoodError
from galmass.inference.observations import Observations
from galmass.inference.sample import Sample
from galmass.population import Group
from galmass.remarks import describe_stragglers
from galmass.result import Fit

if TYPE_CHECKING:
    from galmass.model import Model

_ADVICE = (
    "Check the units of the catalog and of any prior (masses are in 1e12 Msun), and look for stars "
    "that the model cannot accommodate"
)


class Method(Protocol):
    def solve(self, job: Job, bar: tqdm) -> Fit: ...


def progress_bar(title: str, total: int, is_shown: bool) -> tqdm:
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    return tqdm(desc=title, total=total, disable=not is_shown, leave=False, bar_format=layout)


@dataclass(frozen=True, eq=False)
class Job:
    """`reflex` is one to remove, or whether to fit one. The rest are as `fit_mass` has them."""

    method: Method
    groups: Sequence[Group]
    frame: SolarFrame
    reflex: Reflex | bool
    sampler: str
    chains: int
    draws: int | None
    seed: int

    def run(self, progress: bool = False) -> Fit:
        with progress_bar("Fitting", 1, progress) as bar:
            try:
                return self.method.solve(self, bar)
            except (NonFiniteLikelihoodError, np.linalg.LinAlgError) as error:
                cause = f"{type(error).__name__}: {error}"
                raise ConvergenceError(
                    f"The fit failed numerically ({cause}). {_ADVICE}."
                ) from error

    def plan(self, is_cheap: bool) -> Plan:
        return options.sampling_plan(self.sampler, self.chains, self.draws, self.seed, is_cheap)

    @cached_property
    def observed(self) -> tuple[list[Observations], dict[str, Any] | None]:
        """Each population's observations in the halo's rest frame, and the record of the reflex."""
        return lmc.corrected(self.groups, self.frame, self.reflex)

    def samples(self, tracers: Sequence[Tracers], radii: np.ndarray) -> list[Sample]:
        """Each population's stars with its model."""
        starts, total = self._starts, sum(len(group.rows) for group in self.groups)
        return [
            Sample(tracers[i], i, stars, starts[g.catalog] + g.rows, total, radii, g.sightlines)
            for i, (g, stars) in enumerate(zip(self.groups, self.observed[0], strict=True))
        ]

    @property
    def _tables(self) -> list[pd.DataFrame]:
        return [*{group.catalog: group.sample.stars for group in self.groups}.values()]

    @property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self._tables)])

    @property
    def stars(self) -> pd.DataFrame:
        """The rows of all the catalogs."""
        tables, starts = self._tables, self._starts
        if len(self.groups) == 1:
            return tables[0]
        names = np.zeros(starts[-1], object)
        for group in self.groups:
            whole = names[starts[group.catalog] : starts[group.catalog + 1]]
            kinds = group.sample.stars.get("population", pd.Series(0, range(len(whole)))).to_numpy()
            whole[(whole == 0) | (kinds == kinds[group.rows[0]])] = group.name
        if len(tables) > 1:
            tables = [table.assign(row=np.arange(len(table))) for table in tables]
        return pd.concat(tables, ignore_index=len(tables) > 1).assign(population=names)

    def result(
        self,
        method: Method,
        outcome: Outcome,
        settings: dict[str, Any],
        records: Sequence[dict[str, Any]],
        model: Model | None = None,
    ) -> Fit:
        """The fit, from the method that was chosen, its settings and its record of each population.

        Raises:
            ConvergenceError: If the outcome has problems.
        """
        populations = [r | _reading(g) for r, g in zip(records, self.groups, strict=True)]
        settings = {
            **settings,
            **(populations[0] if len(populations) == 1 else {"populations": populations}),
            "reflex": self.observed[1],
            "frame": asdict(self.frame) | {"velocity": list(self.frame.velocity)},
            "hubble": HUBBLE,
            "galmass_version": __version__,
        }
        stars = self.stars
        inferred = outcome.stars.reindex(range(len(stars)))
        stars = stars.assign(**{name: column.to_numpy() for name, column in inferred.items()})
        diagnostics = outcome.diagnostics | {"converged": not outcome.problems}
        fit = Fit(
            outcome.posterior, stars, diagnostics, settings, model, job=replace(self, method=method)
        )
        if outcome.problems:
            # A prior in the wrong units can also turn the stars into stragglers.
            stragglers = "" if settings["replaced_priors"] else describe_stragglers(stars)
            advice = stragglers or f"{_ADVICE}."
            error = ConvergenceError(
                f"The fit did not pass its checks: {'; '.join(outcome.problems)}. {advice}", fit
            )
            error.add_note("The unconverged fit is this error's `.fit`.")
            raise error
        return fit


def _reading(group: Group) -> dict[str, Any]:
    """How a population's catalog was read and cut."""
    table, error = group.sample.catalog, group.options.distance_error
    return {
        "catalog": group.catalog,
        "r_range": list(group.sample.r_range),
        "tracer": table.tracer,
        "cuts": group.sample.flow.to_dict("records"),
        "distance_error": None if error is None else float(error),
        "columns": dict(table.columns),
        "units": {str(name): str(unit) for name, unit in (group.options.units or {}).items()},
        "notes": list(table.notes),
        "cautions": list(group.cautions),
    }
