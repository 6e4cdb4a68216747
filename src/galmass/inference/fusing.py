"""Compiling a whole loop to one kernel, where launching many small ones would cost the most."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core

from galmass.inference.runtime import on_accelerator

_MOST_OPERATIONS = 6000  # a larger kernel compiles slowly, and gains little

# XLA cannot put a scatter, a sort or a call to a library in such a kernel, and a user's functions
# and priors may bring any of them. These are known to be safe.
_PLAIN = set(
    """
    abs add add_any and bitcast_convert_type broadcast_in_dim clamp concatenate cond
    convert_element_type copy custom_jvp_call div dot_general dynamic_slice dynamic_update_slice eq
    erf_inv exp expm1 ge gt integer_pow iota is_finite jit le log log1p logistic lt max min mul ne
    neg not optimization_barrier or pad population_count pow random_bits random_split reduce_max
    reduce_sum rem reshape rsqrt select_n shift_left shift_right_arithmetic shift_right_logical
    slice split sqrt squeeze stack stop_gradient sub transpose unstack while xor
    """.split()  # noqa: SIM905
)


def in_one_kernel(function: Callable[..., Any], *args: Any) -> Any:
    """Inside compiled code, `function(*args)`; as one kernel on a CPU, if it is small and plain."""

    def using_all(*args: Any) -> Any:
        """XLA aborts the process if such a kernel turns out not to need one of its arguments."""
        return function(*args), [leaf.reshape(-1)[:1].copy() for leaf in jax.tree.leaves(args)]

    call = jax.jit(using_all)
    operations = list(_operations(call.trace(*args).jaxpr.jaxpr))
    if on_accelerator() or len(operations) > _MOST_OPERATIONS or not _PLAIN.issuperset(operations):
        return call(*args)[0]
    (first, *rest), tree = jax.tree.flatten(call(*args))
    first = set_xla_metadata(first, xla_cpu_small_call="true", inlineable="false")
    return jax.lax.optimization_barrier(jax.tree.unflatten(tree, [first, *rest]))[0]


def _operations(jaxpr: core.Jaxpr) -> Iterator[str]:
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        is_one_row = name == "scatter" and getattr(equation.invars[1].aval, "size", 0) == 1
        yield "dynamic_update_slice" if is_one_row else name  # as XLA rewrites it
        for inner in core.jaxprs_in_params(equation.params):
            yield from _operations(inner)
