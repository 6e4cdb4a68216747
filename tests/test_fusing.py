"""Loops that compile to one kernel, and the gamma function that lets a sampler's do so."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import digamma

from galmass.dynamics.arrays import log_gamma
from galmass.inference.fusing import in_one_kernel
from galmass.inference.runtime import jit, numerics


@pytest.mark.parametrize(
    ("step", "is_fused"),
    [
        (lambda x: jnp.exp(-x) * x.sum(), True),
        (lambda x: x.at[x.astype(int) % 3].add(1.0), False),
        (lambda x: jnp.sort(jnp.sin(x)), False),
    ],
)
def test_only_plain_loops_are_one_kernel_and_all_keep_their_values(step, is_fused):
    def loop(x):
        return jax.lax.while_loop(lambda c: c[0] < 5, lambda c: (c[0] + 1, step(c[1])), (0, x))

    x = np.linspace(0, 4, 6)
    with numerics():
        fused = jit(partial(in_one_kernel, loop))
        assert ("xla_cpu_small_call" in fused.lower(x).as_text()) == is_fused
        np.testing.assert_allclose(fused(x)[1], loop(x)[1], rtol=1e-12)


def test_a_kernel_may_compute_something_that_it_drops():
    def loop(x, y):
        return jax.lax.fori_loop(0, x.sum(), lambda _, v: (jnp.exp(y), 2 * v)[1], x)

    assert jit(partial(in_one_kernel, loop))(np.arange(3), np.ones(3)).tolist() == [0, 8, 16]


def test_log_gamma_and_its_derivative():
    x = np.geomspace(1e-8, 1e3, 60)
    with numerics():
        value, slope = jax.vmap(jax.value_and_grad(log_gamma))(x)
    np.testing.assert_allclose(value, list(map(math.lgamma, x)), rtol=1e-13, atol=1e-11)
    np.testing.assert_allclose(slope, digamma(x), rtol=1e-10, atol=1e-10)
