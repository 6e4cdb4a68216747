"""From stars to posterior draws: sample, check the nodes and the chains, and try harder."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from galmass.inference import coreset, latent, nuts, smoothing
from galmass.inference.drawing import Plan, draw
from galmass.inference.quadrature import Quadrature
from galmass.inference.runtime import numerics
from galmass.inference.sample import PIECE, Sample
from galmass.inference.scales import with_scales
from galmass.inference.space import Space
from galmass.inference.stars import describe_stars
from galmass.inference.target import Target

MAX_CONTAMINATION = 0.8  # beyond this share of the stars, the mass is little but its prior
_ATTEMPTS = 5


class Outcome(NamedTuple):
    """Each parameter's draws, what was found wrong with them, the stars, and what was sampled."""

    posterior: dict[str, np.ndarray]
    diagnostics: dict[str, Any]
    problems: list[str]
    stars: pd.DataFrame
    target: Target
    draws: np.ndarray


class UnexplainedStarsError(Exception):
    """The model gives no likelihood to the stars at these positions in the sample."""

    def __init__(self, index: np.ndarray) -> None:
        self.index = index


def sample_posterior(
    samples: Sequence[Sample],
    space: Space,
    plan: Plan,
    bar: tqdm,
    scale_errors: Sequence[float] = (),
) -> Outcome:
    """Fit the model. If the outcome has problems, more work did not cure them.

    Args:
        samples: One for each population.
        scale_errors: For each population, the uncertainty of ln(distance) that its stars share.
    """
    with numerics():
        nodes_rng, rng = np.random.default_rng(plan.seed).spawn(2)
        bar.set_description_str("Finding the mode")
        is_smooth = smoothing.suits(samples, space)
        nodes = Quadrature(
            samples, space, samples[0].size if is_smooth else coreset.SCOUTS, nodes_rng
        )
        if len(nodes.unexplained):
            raise UnexplainedStarsError(nodes.unexplained)
        maker = smoothing.Smoother(nodes) if is_smooth else coreset.Chooser(nodes, bar)

        check, stalls = None, 0
        for effort in range(_ATTEMPTS):
            bar.set_description_str("Refining the nodes")
            target = maker.prepare(effort, check)
            start = partial(nuts.start_chains, target, plan.chains, rng, bar)
            if plan.sampler == "latent":
                start = partial(latent.start_chains, target, samples, plan.chains, rng, bar)
            y, diagnostics, problems, check = draw(target, nodes.check, start, plan, rng)
            # New nodes and coordinates are worth one try for chains that would not converge.
            stalls += check.has_passed
            if not problems or plan.sampler == "latent" or stalls == 2:
                break

        bar.set_description_str("Describing the stars")
        is_large = samples[0].total > PIECE
        count, grids = (8, nodes.witness) if is_large else (32, nodes.fine)
        some = target.whitening.point(rng.choice(np.concatenate(y), count))
        stars = pd.concat([describe_stars(grid, space, some) for grid in grids]).sort_index()
        problems += contamination(stars)
        posterior = with_scales(nodes, target, y, scale_errors, rng)
        return Outcome(posterior, diagnostics, problems, stars, target, y)


def contamination(stars: pd.DataFrame) -> list[str]:
    """The problem, if nearly all stars came out as contaminants."""
    share = stars["outlier_probability"].mean()
    return [f"{share:.0%} of the stars came out as contaminants"] * int(share > MAX_CONTAMINATION)
