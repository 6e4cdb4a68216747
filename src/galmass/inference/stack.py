"""Any number of blocks, summed inside compiled code."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from galmass.dynamics.arrays import Array


class Stack(NamedTuple):
    """Blocks of one shape, each flattened to a row of an array that has one of a few lengths.

    The number in use is data, not shape: catalogs of different sizes share compiled code, and the
    padding costs no time. XLA would not make one kernel of a loop that read several such arrays.

    Attributes:
        empty: A block that shows their shapes and types.
    """

    rows: Array
    empty: Any
    length: Array

    @classmethod
    def of(cls, blocks: Sequence[Any], empty: Any, capacity: int) -> Self:
        while capacity < len(blocks):
            capacity *= 4
        leaves = jax.tree.leaves(empty)
        rows = np.zeros((capacity, sum(leaf.size for leaf in leaves)), jnp.result_type(*leaves))
        for row, block in zip(rows, blocks, strict=False):
            np.concatenate(jax.tree.leaves(block), None, row, casting="unsafe")
        return cls(rows, empty, np.array(len(blocks)))

    def sum(self, function: Callable[[Array, Any], Array], x: Array) -> Array:
        """The sum of `function(x, block)` over the blocks, which can be differentiated once in x.

        JAX cannot run a loop of unknown length backwards, so the loop carries the gradient along.
        """
        fixed, unravel = jax.lax.stop_gradient(x), ravel_pytree(self.empty)[1]

        def add(i: Array, total: Array) -> Array:
            block = unravel(jax.lax.optimization_barrier(self.rows[i]))
            # The barrier keeps work on x inside the loop, so that an empty stack costs nothing.
            x = jax.lax.optimization_barrier((fixed, i))[0]
            return total + jnp.hstack(jax.value_and_grad(function)(x, block))

        total = jax.lax.fori_loop(0, self.length, add, jnp.zeros(1 + len(x)))
        return total[0] + (total[1:] * (x - fixed)).sum()
