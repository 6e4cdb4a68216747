"""What lets one formula serve NumPy callers and compiled JAX code alike."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special

type Array = Any  # a float, a NumPy array or a JAX array


def is_jax(*values: Any) -> bool:
    """Whether any of the values holds a JAX array."""
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values))


def namespace(*values: Any) -> Any:
    """`jax.numpy` if any value holds a JAX array, else `numpy`, which is always float64."""
    return jnp if is_jax(*values) else np


def log_gamma(x: Array) -> Array:
    """The logarithm of the gamma function of x > 0.

    JAX's own would keep a sampler's loop from compiling to one kernel. Stirling's series at x + 8
    is good to 1e-11.
    """
    if not is_jax(x):
        return scipy.special.gammaln(x)
    z = x + 8
    series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * z**2)) / z**2) / z**2) / z
    steps = math.prod((x + k) / z for k in range(8))
    return (x - 0.5) * jnp.log(z) - z + 0.5 * math.log(2 * math.pi) + series - jnp.log(steps)


def constant(x: Array) -> Array:
    """The same value, which JAX will not differentiate."""
    return jax.lax.stop_gradient(x) if is_jax(x) else x


def log_sum_exp(x: Array, axis: int | tuple[int, ...]) -> Array:
    """ln(sum(exp(x))) along leading axes."""
    xp, top = namespace(x), constant(x.max(axis))
    return top + xp.log(xp.exp(x - top).sum(axis))


def times(vector: Array, matrix: Array) -> Array:
    """`vector @ matrix`. For JAX it is spelled out, as XLA then vectorises its gradient too."""
    return (vector[:, None] * matrix).sum(0) if is_jax(vector) else vector @ matrix


class Tree:
    """Base of objects that pass through JAX. Attributes are numbers, trees or plain functions."""

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    def _flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        data = {name: value for name, value in vars(self).items() if not callable(value)}
        functions = tuple(item for item in vars(self).items() if item[0] not in data)
        return tuple(data.values()), (tuple(data), functions)

    @classmethod
    def _unflatten(cls, static: tuple[Any, ...], values: tuple[Any, ...]) -> Self:
        tree, (names, functions) = object.__new__(cls), static
        vars(tree).update([*zip(names, values, strict=True), *functions])
        return tree
