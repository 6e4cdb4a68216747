"""NUTS on the integrated likelihood."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from galmass.dynamics.arrays import Array
from galmass.inference.chains import Chains, Kernel
from galmass.inference.target import Target


def _log_density(target: Target, z: Array, inputs: Array) -> Array:
    return sum(target.terms(jnp.concatenate([z, inputs])))


# Whitening has set the mass matrix already, so warm-up only has a step size to find.
_KERNEL = partial(
    Kernel, _log_density, 100, step_size=0.6, adapt_mass_matrix=False, max_tree_depth=7
)
_BOLD, _CAREFUL = _KERNEL(), _KERNEL(target_accept_prob=0.9)
_FEW = 6  # parameters; more of them bring funnels, where bold steps diverge


def start_chains(
    target: Target,
    chains: int,
    rng: np.random.Generator,
    bar: tqdm,
    steps: int = 1,
    is_gaussian: bool = False,
) -> Chains:
    """Chains from scattered starts, warmed up. `is_gaussian` says that the target nearly is."""
    z = rng.normal(size=(4 * chains, target.space.size))
    height = target.evaluate(np.pad(z, [(0, 0), (0, target.space.inputs)])).sum(0)
    usable = np.argsort(height < height.max() - 20, kind="stable")[:chains]
    kernel = _BOLD if is_gaussian or target.space.size <= _FEW else _CAREFUL
    return Chains(kernel, target, z[usable], rng, bar, steps)
