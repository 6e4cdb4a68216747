"""Which stars of a Jeans fit are tracers.

The likelihood's one Gaussian would take the long tails of radial orbits for contaminants, and so
lose dispersion. Here tracers are given those tails.
"""

import numpy as np

from galmass.dynamics.jeans import Knots, tangential_parts
from galmass.inference.jeans.likelihood import at_nodes, chunks, log_gaussian, pack
from galmass.inference.runtime import in_threads
from galmass.inference.sample import Sample

_PRIOR_COUNT = 0.5  # of each kind of star


def rough_shares(are_satellites: bool) -> np.ndarray:
    """Of tracers, outliers and stragglers. No cluster or dwarf is a blue straggler."""
    return np.array([0.98, 0.01, 0.0 if are_satellites else 0.01])


def kinds(sample: Sample, knots: Knots, profiles: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(kind, star): the probability of a tracer and of each contaminant, with their shares fitted.

    Args:
        shares: Where the search starts. A kind that has none keeps none.
    """

    def as_tracer(index: np.ndarray) -> np.ndarray:
        block = pack(sample, knots, index)
        weight, radial, across = at_nodes(profiles, block)
        share, *variances = tangential_parts(radial, across)
        alone = np.ones((1, 1, 1))  # each node has a Gaussian of its own
        parts = np.array([log_gaussian(alone, radial, each, block) for each in variances])
        parts += np.log(np.array([share, 1 - share]) * weight / weight.sum(0))
        return np.logaddexp.reduce(parts, (0, 1)) + np.log(block.variance).sum(0) / 2

    tracer = np.concatenate(in_threads(as_tracer, chunks(sample.size)))
    logs = np.vstack([tracer, sample.contaminants])[shares > 0]
    likelihood, found = np.exp(logs - logs.max(0)), shares[shares > 0]
    for _ in range(30):
        counts = found * (likelihood @ (1 / (found @ likelihood))) + _PRIOR_COUNT
        found = counts / counts.sum()
    chances = np.zeros((len(shares), sample.size))
    chances[shares > 0] = found[:, None] * likelihood / (found @ likelihood)
    return chances
