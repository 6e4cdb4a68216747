"""From one population's stars to draws of its splines."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from galmass.dynamics.arrays import Array, namespace
from galmass.dynamics.jeans import Knots
from galmass.inference import nuts
from galmass.inference.drawing import Plan, draw
from galmass.inference.engine import Outcome, contamination
from galmass.inference.importance import normal_points
from galmass.inference.jeans.likelihood import Stars, block_sum, split
from galmass.inference.jeans.members import kinds
from galmass.inference.jeans.space import JeansSpace
from galmass.inference.modes import climb, follow_mode, log_posterior
from galmass.inference.quadrature import measure_error
from galmass.inference.runtime import numerics
from galmass.inference.sample import Sample
from galmass.inference.scales import SCALE_STEP, draw_log_scales
from galmass.inference.space import draw_inputs
from galmass.inference.stack import Stack
from galmass.inference.target import Target
from galmass.inference.whitening import Gaussians, Whitening, shed

# The stand-in at each attempt: its stars, those in a block, and the sigmas out to which it holds.
_EFFORTS = (64, 32, 6), (256, 32, 9), (1024, 32, 12), (4096, 256, 20), (16_384, 256, 40)
_CAPACITY = 32  # blocks
_STEP = 0.2  # sigmas, over which a star's score is taken
_PROBES = 128
# The likelihood is quadratic in ln sigma_t where that is well measured, and else in its square.
_POWERS = 0.01, 1.0, 2.0


class Subset(NamedTuple):
    """The stand-in: some weighted stars, and a quadratic about `centre` for all that they lack."""

    blocks: Stack
    centre: Array
    power: Array
    slope: Array
    curvature: Array
    reach: Array

    def within_reach(self, y: Array, size: int) -> tuple[Array, Array]:
        return shed(y, size, (y[..., :size] ** 2).sum(-1) - self.reach**2)

    def at(self, space: JeansSpace, y: Array, point: Array) -> Array:
        offset = _offset(space, point - self.centre, self.power)[0]
        rest = offset @ (self.slope + self.curvature @ offset / 2)
        return rest + self.blocks.sum(lambda x, block: block_sum(space, x, block)[0], point)


def _offset(space: JeansSpace, step: Array, power: Array) -> tuple[Array, Array]:
    """The quadratic's variables, which have a power of sigma_t; and their derivatives by `step`."""
    xp, place = namespace(step, power), space.size - np.arange(step.shape[-1])
    is_tangential = (place > 0) & (place <= len(space.log_knots))
    growth = xp.exp(power * step * is_tangential)
    return xp.where(is_tangential, (growth - 1) / power, step), growth


def sample_splines(
    sample: Sample,
    space: JeansSpace,
    knots: Knots,
    shares: np.ndarray,
    scale_error: float,
    plan: Plan,
    bar: tqdm,
) -> Outcome:
    """Fit the splines. If the outcome has problems, more work did not cure them.

    Args:
        shares: Rough ones, of tracers, outliers and stragglers. A kind that has none is left out.
        scale_error: The uncertainty of ln(distance) that the stars share.
    """
    with numerics():
        rng = np.random.default_rng(plan.seed)
        bar.set_description_str("Finding the mode")
        space, stars, chances, mode = find_mode(sample, space, knots, shares)
        whitening = Whitening.through(follow_mode(space, [stars], mode))
        scores, widening = _scores(space, stars, whitening)

        def totals(points: np.ndarray) -> list[np.ndarray]:
            return [stars.gradient(space, points)[0]] * 2

        checker = partial(measure_error, totals=totals, stars=sample.size, rng=rng)
        for n, width, sigmas in _EFFORTS:
            few = _choose(stars, scores, n, rng)
            blocks = [b for block in few.blocks for b in split(block, width) if b.count.any()]
            rest = _quadratic(space, stars, few, whitening, rng)
            reach = np.array(space.size**0.5 + sigmas)
            target = Target(
                space, whitening, Subset(Stack.of(blocks, blocks[0], _CAPACITY), *rest, reach)
            )
            start = partial(nuts.start_chains, target, plan.chains, rng, bar, is_gaussian=True)
            y, diagnostics, problems, check = draw(target, checker, start, plan, rng)
            if check.has_passed:
                break

        points = whitening.point(np.dstack([y[..., : space.size] @ widening, y[..., space.size :]]))
        outliers, stragglers = chances[1:].mean(1)
        others = {"outlier_fraction": outliers, "straggler_fraction": stragglers / (1 - outliers)}
        if scale_error:
            log_scale = draw_log_scales(scale_error, y.shape[:2], rng)
            points[..., : space.size] += log_scale[..., None] * _response(space, stars, mode)
            others["distance_scale"] = np.exp(log_scale)
        posterior = space.values(points) | {n: np.full(y.shape[:2], v) for n, v in others.items()}
        table = pd.DataFrame({"outlier_probability": chances[1:].sum(0).clip(0, 1)}, sample.rows)
        table["straggler_probability"] = chances[2]
        return Outcome(posterior, diagnostics, problems + contamination(table), table, target, y)


def find_mode(
    sample: Sample, space: JeansSpace, knots: Knots, shares: np.ndarray
) -> tuple[JeansSpace, Stars, np.ndarray, Gaussians]:
    """Take turns at the splines, the prior of the mass, and the chances (kind, star) of `kinds`."""
    stars = Stars(sample, knots, np.ones(sample.size), np.ones(sample.size))
    inputs = np.zeros((1, space.inputs))
    mode = Gaussians(inputs, space.centre[None], np.eye(space.size)[None] / 1e4)
    for _ in range(8):
        chances = kinds(sample, knots, space.profiles(np.append(mode.mean, inputs)), shares)
        last = mode.mean[0]
        stars, space = stars.weighted(chances[0]), space.about(last)
        mode = climb(space, [stars], mode.mean, mode.covariance, inputs)
        step = mode.mean[0] - last
        if step @ np.linalg.solve(mode.covariance[0], step) < 0.3:
            break
    return space, stars, chances, mode


def _scores(space: JeansSpace, stars: Stars, whitening: Whitening) -> tuple[np.ndarray, np.ndarray]:
    """The size of each star's pull on the fit, and the matrix that widens whitened draws.

    Velocities with longer tails than a Gaussian's scatter more than its curvature says. The scatter
    of the stars' scores measures that (the sandwich estimate). It is never let narrow the draws.
    """
    points = whitening.point(_STEP * np.eye(space.size + 1, space.size + space.inputs, -1))
    each, prior = stars.detail(space, points), log_posterior(space, [])(points)[1]
    scores = (each[1:] - each[0]) / _STEP
    curvature = (prior[0] - prior[1:]) @ (points[1:] - points[0]).T
    variance, axes = np.linalg.eigh(scores @ scores.T + (curvature + curvature.T) / (2 * _STEP**2))
    return np.linalg.norm(scores, axis=0), axes * np.sqrt(np.maximum(variance, 1)) @ axes.T


def _response(space: JeansSpace, stars: Stars, mode: Gaussians) -> np.ndarray:
    """How the mode follows ln of a factor on all distances."""
    near, far = (
        Stars(stars.sample.farther(np.exp(step)), stars.knots, stars.tracer, stars.count).gradient(
            space, np.hstack([mode.mean, mode.inputs])
        )[1]
        for step in (-SCALE_STEP, SCALE_STEP)
    )
    return mode.covariance[0] @ (far - near)[0, : space.size] / (2 * SCALE_STEP)


def _choose(stars: Stars, pull: np.ndarray, n: int, rng: np.random.Generator) -> Stars:
    """At most `n` stars, spread over the radii. Those that pull hardest are likeliest."""
    if len(pull) <= n:
        return stars
    chance = pull**2 + (pull**2).mean()
    for _ in range(20):
        chance = np.minimum(chance * (n - 1) / chance.sum(), 1)
    order = np.argsort(stars.sample.log_r)
    chosen = order[np.diff(np.floor(chance[order].cumsum() + rng.random()), prepend=0) > 0]
    return stars.take(chosen, 1 / chance[chosen])


def _quadratic(
    space: JeansSpace, stars: Stars, few: Stars, whitening: Whitening, rng: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    """Its fields in `Subset`, from a linear fit to the gap between the two gradients."""
    z, inputs = normal_points(_PROBES, space.size, rng), draw_inputs(_PROBES, space.inputs, rng)
    points = whitening.point(np.hstack([z, inputs]))
    gap, centre = stars.gradient(space, points)[1] - few.gradient(space, points)[1], points.mean(0)
    fits = []
    for power in _POWERS:
        offset, growth = _offset(space, points - centre, power)
        terms = np.column_stack([np.ones(_PROBES), offset])
        found = np.linalg.lstsq(terms, gap / growth)[0]
        miss = ((terms @ found * growth - gap) * (points - centre)).sum(1).std()
        fits.append((miss, (centre, np.array(power), found[0], found[1:])))
    return min(fits, key=lambda fit: fit[0])[1]
