"""Batches of files through Dask, a few at a time."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from galmass import __version__
from galmass.errors import GalmassError, OptionError
from galmass.spectra import steps
from galmass.spectra.batch import Columns
from galmass.spectra.reading import batches_of_files
from galmass.spectra.settings import Settings

if TYPE_CHECKING:
    from distributed import Client


_LOCAL_CLUSTER = {
    # Dask has workers hand freed memory back at once, and the page faults double their time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 200_000_000,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32_000_000,
    # These feed only the dashboard.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}


class Task(NamedTuple):
    """Some files, and a key that changes if any of them does."""

    key: str
    files: list[str]


class TaskResult(NamedTuple):
    """A task's rows.

    Attributes:
        inaccessible: The files that the operating system failed to open or read.
        worker: The address of the Dask worker that ran the task, or "".
    """

    columns: Columns
    inaccessible: list[str]
    worker: str = ""


def classify_files(files: list[str], settings: Settings, folder: str = "") -> TaskResult:
    """One task's work. Relative names start from ``folder``."""
    inaccessible: list[str] = []
    batches = batches_of_files(files, settings.air, folder, inaccessible=inaccessible)
    columns = steps.joined(steps.classify(batch, settings) for batch in batches)
    return TaskResult(columns, inaccessible)


def run(
    client: Client | None, tasks: Iterable[Task], settings: Settings
) -> Iterator[tuple[Task, TaskResult]]:
    """Each task with its result, as they finish; in this process if there is no client."""
    if client is not None:
        return _run_on(client, tasks, settings)
    return ((task, classify_files(task.files, settings)) for task in tasks)


def _run_on(
    client: Client, tasks: Iterable[Task], settings: Settings
) -> Iterator[tuple[Task, TaskResult]]:
    """Dask gives the tasks of a worker that dies to another.

    A task is also resubmitted if its worker cannot read a file that this process can.
    """
    import dask
    from distributed import KilledWorker, as_completed

    # Unlike scattered data, a task's result can be made again if every worker that has it dies.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
        shared = client.compute(dask.delayed(settings, traverse=False))
    fixed = __version__, os.getcwd(), shared  # noqa: PTH109
    waiting = iter(tasks)
    running: dict[Any, tuple[Task, set[str]]] = {}
    finished = as_completed(loop=client.loop)

    def submit_task(task: Task, failed_workers: set[str], **restrictions: Any) -> None:
        # As one string, or Dask would search each name for references to other tasks.
        files = "\0".join(task.files)
        future = client.submit(_classify_listed, files, *fixed, pure=False, **restrictions)
        running[future] = task, failed_workers
        finished.add(future)

    def top_up() -> None:
        room = 2 * max(sum(client.nthreads().values()), 1) + 1 - len(running)
        for task in islice(waiting, max(room, 0)):
            submit_task(task, set())

    top_up()
    for future in finished:
        task, failed_workers = running.pop(future)
        try:
            result = future.result()
        except KilledWorker, CancelledError:
            raise GalmassError(
                f"The cluster failed on the batch that starts with {task.files[0]}. Run the same "
                "command again to resume."
            ) from None
        future.release()
        if name := next(filter(_is_readable, result.inaccessible), None):
            failed_workers.add(result.worker)
            if not (other_workers := sorted(client.nthreads().keys() - failed_workers)):
                raise GalmassError(
                    f"No Dask worker can read {name}, though this process can. Give the workers "
                    f"({', '.join(sorted(failed_workers)[:5])}) the files at the same paths, and "
                    "run the same command again to resume."
                )
            # With a strict restriction, the task would wait forever if those workers died.
            submit_task(task, failed_workers, workers=other_workers, allow_other_workers=True)
            continue
        top_up()
        yield task, result


def _classify_listed(files: str, version: str, folder: str, settings: Settings) -> TaskResult:
    """What a worker does."""
    from distributed import get_worker

    if version != __version__:
        raise GalmassError(f"A worker has galmass {__version__}, but this is {version}.")
    return classify_files(files.split("\0"), settings, folder)._replace(worker=get_worker().address)


def _is_readable(name: str) -> bool:
    try:
        with open(name, "rb") as file:  # noqa: PTH123
            file.read(1)
    except OSError:
        return False
    return True


@contextmanager
def connected(workers: int | None, scheduler: Any) -> Iterator[Client]:
    """To the user's cluster, which is left running, or else to a new one on this machine."""
    from distributed import Client

    if isinstance(scheduler, Client):
        yield scheduler
        return
    with _local_cluster(workers) if scheduler is None else nullcontext(scheduler) as cluster:
        try:
            client = Client(cluster, timeout=15, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise OptionError(f"No Dask scheduler answers at {cluster}: {error}") from None
        with client:
            yield client


@contextmanager
def _local_cluster(workers: int | None) -> Iterator[Any]:
    from unittest.mock import patch

    import dask.config
    from dask.system import CPU_COUNT
    from distributed import LocalCluster

    with (
        dask.config.set(_LOCAL_CLUSTER),
        patch.dict(os.environ),  # Dask sets its workers' variables here
        # Or each worker would run the user's script again, to import it.
        patch.multiple(sys.modules["__main__"], create=True, __file__=None, __spec__=None),
        LocalCluster(
            n_workers=workers or CPU_COUNT,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Without a dashboard the scheduler still serves HTTP, and on every interface.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
            # Ctrl-C reaches every process, but only this one should answer.
            preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
        ) as cluster,
    ):
        yield cluster
