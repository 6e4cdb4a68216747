"""The uncertainty of a distance scale that all the stars of a population share.

Nodes are fixed, so the scale cannot be a parameter of the likelihood. The posterior's response to
it is measured on nodes that are built again, and each draw moves by that response to its own scale.
The data do not update the scale.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from galmass.inference.probes import Probes, grouped
from galmass.inference.quadrature import Quadrature
from galmass.inference.space import INPUT_REACH, draw_inputs
from galmass.inference.target import Target

SCALE_STEP = 0.03
"""In ln(distance), over which the response is measured."""


def draw_log_scales(error: float, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return error * INPUT_REACH * draw_inputs(int(np.prod(shape)), 1, rng).reshape(shape)


def with_scales(
    nodes: Quadrature,
    target: Target,
    y: np.ndarray,
    errors: Sequence[float],
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """The parameters at draws (chain, draw, ...), with each population's scale let vary."""
    space, points, scales = nodes.space, target.whitening.point(y), {}
    for population in np.flatnonzero(errors).tolist():
        log_scale = draw_log_scales(errors[population], y.shape[:2], rng)
        response = _response(nodes, target, population, y.reshape(-1, y.shape[-1]), rng)
        points[..., : space.size] += log_scale[..., None] * response
        scales["distance_scale" + space.model.populations[population].suffix] = np.exp(log_scale)
    return space.values(points) | scales


def _response(
    nodes: Quadrature, target: Target, population: int, y: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """How the mean of u follows ln(scale): by u's covariance with dln(likelihood) / dln(scale)."""
    space, size = nodes.space, nodes.space.size
    pieces = [grid for grid in nodes.witness if grid.sample.population == population]
    some = grouped(rng.choice(y, 256), size)
    probes, grid = Probes.at(target.whitening, some, np.ones(len(some))), pieces[0]
    near, far = (
        replace(grid, sample=grid.sample.farther(np.exp(step))).total(space, probes.points)
        for step in (-SCALE_STEP, SCALE_STEP)
    )
    contrast = probes.contrast(size)
    gradient = np.linalg.lstsq(contrast @ some[:, :size], contrast @ (far - near))[0]
    gradient *= len(pieces) / (2 * SCALE_STEP)
    factor = target.whitening.at(np.zeros(space.inputs))[1]
    return factor @ np.atleast_2d(np.cov(y[:, :size].T)) @ gradient
