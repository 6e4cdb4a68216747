"""How and where JAX code runs: in double precision, in threads, and interruptibly."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import ThreadpoolController

from galmass.errors import GalmassError

# Our own threads keep the cores busy, so XLA must not split each small kernel among them too.
# At our sizes its sums in stages are slower than plain ones, and calls to its YNNPACK library are
# no quicker, and would rule out `in_one_kernel`.
_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,tree_reduction_rewriter",
    "xla_cpu_experimental_ynn_fusion_type": "",
}
jit = partial(jax.jit, compiler_options=_CPU_OPTIONS)

BATCH = 256
"""Points in one compiled call. On a CPU, only the ones in use are computed."""

_libraries = cache(ThreadpoolController)


def gpu() -> Any:
    """JAX's GPU, or None. Only data that are put on it are worked on there."""
    return None if jax.default_backend() == "cpu" else jax.devices()[0]


def _host() -> Any:
    """Where all else runs. The steps of a search or a sampler are too small for a GPU."""
    platforms = jax.config.values["jax_platforms"]
    return jax.devices(None if platforms and "cpu" not in platforms else "cpu")[0]


def on_accelerator() -> bool:
    """Whether JAX_PLATFORMS denies JAX the CPU, so that loops and threads become vectors."""
    return _host().platform != "cpu"


@contextmanager
def _precision() -> Iterator[None]:
    """JAX keeps these for each thread. A GPU would otherwise round matrix products to 10 bits."""
    with (
        jax.enable_x64(True),
        jax.default_matmul_precision("highest"),
        jax.default_device(_host()),
        np.errstate(all="ignore"),
    ):
        yield


@contextmanager
def numerics() -> Iterator[None]:
    """Double precision, and BLAS on one thread, since its idle threads would spin against ours.

    NumPy's warnings are off too: searches try wild points, and the checks catch what matters.
    """
    _get_runtime_process_id()
    with _precision(), _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _get_runtime_process_id() -> int:
    """The process that first used JAX through this module. A forked child inherits the value."""
    return os.getpid()


@cache
def _get_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.process_cpu_count(), "galmass")


def submit[T](function: Callable[..., T], *args: Any) -> Future[T]:
    """Start a call in a worker thread."""

    def call() -> T:
        with _precision():
            return function(*args)

    if _get_runtime_process_id() != os.getpid():
        raise GalmassError(
            "This process was forked from one that had already started JAX, whose threads do not "
            'survive a fork, so the fit would hang. Use the start method "spawn", as in '
            'multiprocessing.get_context("spawn").Pool().'
        )
    return _get_pool().submit(call)


def in_threads[T](function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Map over all cores. The caller only waits, so Ctrl-C reaches it even during compilation."""
    futures = [submit(function, item) for item in items]
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def padded_batch(points: np.ndarray) -> np.ndarray:
    """`BATCH` points, of which those beyond the given ones repeat them."""
    return np.resize(points, (BATCH, points.shape[1]))


def batches(points: np.ndarray, size: int = BATCH) -> list[np.ndarray]:
    return np.split(points, range(size, len(points), size))


def at_each(function: Callable[[Any], Any], batch: Any, n: Any) -> Any:
    """Inside compiled code, a function's value at the first `n` entries of a batch, at least.

    With None for `n`, all are computed at once, as suits a GPU.
    """
    if n is None or on_accelerator():
        return jax.vmap(function)(batch)

    def entry(i: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf[i], batch)

    def fill(i: Any, out: Any) -> Any:
        return jax.tree.map(lambda leaf, value: leaf.at[i].set(value), out, function(entry(i)))

    like = jax.eval_shape(function := jax.jit(function), entry(0))
    empty = jax.tree.map(lambda leaf: jnp.zeros((BATCH, *leaf.shape), leaf.dtype), like)
    return jax.lax.fori_loop(0, n, fill, empty)
