"""Where the heavy array work of a fit runs: in NumPy, or through JAX on a GPU.

A kernel is a pure function ``kernel(xp, owner, *arrays)``. ``xp`` is `numpy` or `jax.numpy`, and
``owner`` holds what all stars share. Its arrays, and the tuple that it returns, have a row a star.
"""

from collections.abc import Callable
from functools import cache
from math import ceil
from typing import Any

import numpy as np

type Array = np.ndarray
Kernel = Callable[..., tuple[Array, ...]]
CPU_BLOCK = 160
"""Rows at once, whose arrays then stay in the processor's cache."""
GPU_BLOCK = 1024
"""Rows at once. Fewer are padded to it, so that a kernel is compiled once for each model."""


def has_gpu() -> bool:
    """Whether JAX's default device is one."""
    import jax

    return jax.default_backend() == "gpu"


def blocks(rows: Array, gpu: bool) -> list[Array]:
    """As few and as even as will fit."""
    count = ceil(len(rows) / (GPU_BLOCK if gpu else CPU_BLOCK))
    return [rows] if count < 2 else np.array_split(rows, count)


def run(kernel: Kernel, owner: Any, *arrays: Array, gpu: bool) -> tuple[Array, ...]:
    """The kernel's results as NumPy arrays, wherever they were computed."""
    parts = [
        _through_jax(kernel, owner, block) if gpu else kernel(np, owner, *block)
        for block in zip(*(blocks(array, gpu) for array in arrays), strict=True)
    ]
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))


def _through_jax(kernel: Kernel, owner: Any, arrays: tuple[Array, ...]) -> tuple[Array, ...]:
    import jax

    count = len(arrays[0])
    padded = (x.take(np.arange(GPU_BLOCK), axis=0, mode="clip") for x in arrays)
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        results = _compiled(kernel)(jax.numpy, owner, *padded)
    return tuple(x[:count] for x in jax.device_get(results))


@cache
def _compiled(kernel: Kernel) -> Kernel:
    import jax

    return jax.jit(kernel, static_argnums=(0, 1))
