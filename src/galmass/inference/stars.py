"""What the posterior says of each star: what kind it is, and its true distance and motion."""

from typing import Any

import numpy as np
import pandas as pd

from galmass.dynamics.arrays import Array, namespace
from galmass.dynamics.dfs import DistributionFunction
from galmass.inference.grid import Grid
from galmass.inference.nodes import build_nodes
from galmass.inference.runtime import in_threads, jit
from galmass.inference.space import Space

_OBSERVABLES = ("distance", "radial_velocity", "pmra", "pmdec")
_DRAWS = 4  # a star's own errors dwarf the spread of the parameters, so a few draws will do


def kinds(grid: Grid, space: Space, points: np.ndarray) -> np.ndarray:
    """(kind, point, star): share times likelihood, as a tracer and then as each contaminant."""
    detail = grid.detail(space, points)
    shares = space.model.shares(grid.sample.population, space.values(points))
    parts = zip(shares, [detail.tracer, *detail.contaminants], strict=True)
    return np.array([np.reshape(share, (-1, 1)) * likelihood for share, likelihood in parts])


def describe_stars(grid: Grid, space: Space, points: np.ndarray) -> pd.DataFrame:
    """Each star's probabilities, and the mean and error of its true values, over some draws."""
    sample, parts = grid.sample, kinds(grid, space, points)
    probability = (parts / np.maximum(parts.sum(0), 1e-300)).mean(1)
    table = pd.DataFrame({"outlier_probability": probability[1:].sum(0).clip(0, 1)}, sample.rows)
    fewer = grid.with_columns(np.maximum(grid.columns // 4, np.minimum(grid.columns, 4)))
    moments = probability[0] * _tracer_moments(fewer, space, points[:_DRAWS])
    for contaminant, p in zip(sample.tracers.contaminants, probability[1:], strict=True):
        moments += p * contaminant.truth(sample.stars, sample.tracers.lognormal)
        if contaminant.too_far != 1:
            table[f"{contaminant.name}_probability"] = p
    for name, mean, square in zip(_OBSERVABLES, *moments, strict=True):
        table[f"inferred_{name}"] = mean
        table[f"inferred_{name}_error"] = np.sqrt(np.maximum(square - mean**2, 0))
    return table


def _tracer_moments(grid: Grid, space: Space, points: np.ndarray) -> np.ndarray:
    """The mean and mean square (2, observable, star) of the true values of a tracer."""
    dfs = [space.model.df(grid.sample.population, space.values(point)) for point in points]
    moments = np.zeros((2, len(_OBSERVABLES), grid.sample.size))
    column_sums = _column_sums if grid.is_kept else _compiled_sums

    def fill(layout: tuple[np.ndarray, np.ndarray]) -> None:
        (star, part), (first,) = layout, np.nonzero(layout[1] == 0)
        sums = np.asarray(column_sums(dfs, *grid.inputs(star, part)))[..., : len(star)]
        sums = np.add.reduceat(sums, first, axis=-1)
        means = (sums / np.maximum(sums[:, :1], 1e-300)).sum(0)
        moments[..., star[first]] = np.split(means[1:] / np.maximum(means[0], 1e-300), 2)

    in_threads(fill, grid.layout)
    return moments


def _column_sums(dfs: list[DistributionFunction], *inputs: Any) -> Array:
    """(draw, term, column): the weighted sums of one, the true values, and their squares."""
    nodes = build_nodes(*inputs, truth=True)  # type: ignore[misc]
    xp = namespace(nodes)
    r = xp.exp(nodes.log_r)
    weight = xp.array([f.weighted_f(r, nodes.kinetic, nodes.log_l, nodes.log_weight) for f in dfs])
    terms = xp.concatenate([xp.ones_like(r)[None], nodes.truth, nodes.truth**2])
    return xp.einsum("dnc,knc->dkc", weight, terms)


_compiled_sums = jit(_column_sums, static_argnums=(5, 6))
