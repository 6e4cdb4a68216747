"""Batches of array work, side by side in one process."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from operator import call

from threadpoolctl import ThreadpoolController

_MOST_THREADS = 4  # more would wait for the interpreter's lock


def in_threads[T](jobs: Iterator[Callable[[], T]]) -> Iterator[T]:
    """Each job's result, in order. Only a few jobs are taken ahead.

    The threads stand in for those of BLAS, so whatever limits those limits these.
    """
    first = list(islice(jobs, 2))
    if len(first) < 2:
        yield from (job() for job in first)
        return
    blas = ThreadpoolController().select(user_api="blas")
    count = min([_MOST_THREADS, *(library["num_threads"] for library in blas.info())])
    if count == 1:
        yield from (job() for job in chain(first, jobs))
        return
    with blas.limit(limits=1), ThreadPoolExecutor(count) as pool:
        yield from pool.map(call, chain(first, jobs), buffersize=count)
