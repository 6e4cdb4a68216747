"""A trained model with its cross-validation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from tqdm import tqdm

from galmass.spectra.slam.colors import Colors
from galmass.spectra.slam.fitting import Solution, solve
from galmass.spectra.slam.floors import Fold
from galmass.spectra.slam.model import LabelModel
from galmass.spectra.slam.resampling import Observed
from galmass.spectra.slam.sets import TrainingSet
from galmass.spectra.slam.svr import Tuning
from galmass.spectra.slam.verdicts import flags

type Array = np.ndarray
SNRS = (*range(10, 101, 10), np.inf)
_COLOR_NOISE = 0.01  # mag


@dataclass(frozen=True, repr=False)
class Training:
    """What `train` made.

    Attributes:
        model: To save, or to give to `label`.
        tuning: The hyper-parameters that cross-validation chose.
        size: How many spectra it was trained on, with those of the test.
        tests: A row for each spectrum that was left out: each label as ``true_Teff``, ``Teff``
            and ``e_Teff``; and ``label_flag``.
        noise: Those spectra with noise added. A row for each ``snr``, ``colors`` and ``label`` has
            the ``scatter``, the ``bias``, and the ``coverage`` of the errors due to noise.
        reference: Like ``tests``, for the reference stars, each labelled by a model that had
            learnt nothing from it; or None.
        notes: What was assumed or left out.
    """

    model: LabelModel
    tuning: Tuning
    size: int
    tests: pd.DataFrame
    noise: pd.DataFrame
    reference: pd.DataFrame | None
    notes: list[str]

    def summary(self) -> str:
        model, (c, epsilon, gamma) = self.model, self.tuning
        support, widths = len(model.regressions.support), ", ".join(f"{x:.2g}" for x in gamma)
        knots = np.linspace(model.lower, model.upper, len(model.floor))[:, model.main_axis]
        places = pd.Index(knots, name=f"at {model.names[model.main_axis]}")
        floors = pd.DataFrame(model.floor, places.map("{:g}".format), model.names).T
        rows = [repr(model)[1:-1], f"Colours: {', '.join(model.colors) or 'none'}"]
        rows.append(f"{len(model.basis)} components on {support:,} of {self.size:,} spectra")
        rows.append(f"Chosen: C {c:g}; epsilon {epsilon:g}; gamma {widths}")
        rows += [*self.notes, model.credit] if model.credit else self.notes
        rows += ["", "Error floors", _text(floors)]
        for title, table in (("spectra left out", self.tests), ("reference stars", self.reference)):
            if table is not None:
                rows += ["", f"{len(table):,} {title}, predicted minus true", _text(scores(table))]
        for colors, part in self.noise.groupby("colors"):
            wide = part.pivot_table(["scatter", "bias", "coverage"], "snr", "label", sort=False)
            wide = wide.swaplevel(axis=1)[list(model.names)].rename_axis(
                index="S/N", columns=[None, None]
            )
            rows += [
                "",
                f"With noise added, {'with' if colors else 'without'} colours",
                _text(wide),
            ]
        return "\n".join(rows)

    def __repr__(self) -> str:
        return self.summary()


def predictions(folds: list[Fold]) -> pd.DataFrame:
    """See `Training.tests`."""
    parts = []
    for model, stars, found in folds:
        errors = np.sqrt(
            found.total_covariance.diagonal(0, 1, 2) + model.floor_at(found.labels) ** 2
        )
        names = [f"{start}{name}" for start in ("true_", "", "e_") for name in model.names]
        table = pd.DataFrame(np.hstack([stars.labels, found.labels, errors]), columns=names)
        parts.append(table.assign(label_flag=flags(model, found)))
    return pd.concat(parts, ignore_index=True)


def scores(table: pd.DataFrame) -> pd.DataFrame:
    """For each label of `predictions`. Scatter and bias are the paper's equations 7 and 8."""
    rows = {}
    for name in (name for name in table if f"true_{name}" in table):
        gap = table[name] - table[f"true_{name}"]
        is_within, gap = (gap.abs() <= table.get(f"e_{name}", 0))[gap.notna()], gap.dropna()
        rows[name] = {
            "scatter": np.sqrt(np.mean(gap**2)),
            "bias": gap.mean(),
            "robust scatter": 1.4826 * (gap - gap.median()).abs().median(),
            "median": gap.median(),
            "within the error": is_within.mean(),
        }
    return pd.DataFrame(rows).T


def against_noise(
    tests: list[tuple[LabelModel, TrainingSet]], seed: int, progress: bool = False
) -> pd.DataFrame:
    """See `Training.noise`."""
    rng, rows, names = np.random.default_rng(seed), [], tests[0][0].names
    cases = [(x, snr) for x in (False, True)[: 1 + bool(tests[0][0].colors)] for snr in SNRS]
    true = np.vstack([stars.labels for _, stars in tests])
    for colors, snr in tqdm(cases, "Testing", leave=False, disable=not progress):
        parts = [_with_noise(model, stars, snr, colors, rng) for model, stars in tests]
        found = Solution.joined(parts)
        gap, variance = found.labels - true, found.widened(found.noise).diagonal(0, 1, 2)
        coverage = np.mean(gap**2 <= variance, axis=0) if snr < np.inf else np.nan * gap[0]
        for row in zip(
            names, np.sqrt(np.mean(gap**2, axis=0)), gap.mean(axis=0), coverage, strict=True
        ):
            rows.append((snr, colors, *row))
    return pd.DataFrame(rows, columns=["snr", "colors", "label", "scatter", "bias", "coverage"])


def _with_noise(
    model: LabelModel, stars: TrainingSet, snr: float, has_colors: bool, rng: np.random.Generator
) -> Solution:
    """The noise is that of photons, with ``snr`` in a pixel of the mean flux."""
    flux, ivar = stars.seen
    level = flux.sum(axis=1, keepdims=True) / np.count_nonzero(ivar, axis=1, keepdims=True)
    variance = (np.abs(flux * level) / snr**2).astype(np.float32)
    noise = np.sqrt(variance) * rng.standard_normal(flux.shape, np.float32)
    error = _COLOR_NOISE if snr < np.inf else 0
    values = stars.colors + error * rng.normal(size=stars.colors.shape)
    covariance = np.tile(error**2 * np.eye(values.shape[1]), (len(values), 1, 1))
    seen = Observed(flux + noise, ivar / (1 + ivar * variance))
    return solve(model, seen, Colors(values, covariance) if has_colors else None)


def _text(table: pd.DataFrame) -> str:
    return table.to_string(float_format="{:.3g}".format, na_rep="")
