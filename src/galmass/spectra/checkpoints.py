"""The folder in which a run keeps each finished batch, until its table is written.

A batch's file is named by a hash of the settings, of galmass's version, and of the names, sizes
and times of its inputs. So a result is reused only if it would come out the same. A batch
with a file that could not be opened is kept only for the current run.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import galmass
from galmass.errors import SpectrumError
from galmass.files import write_files
from galmass.spectra.output import as_arrow
from galmass.spectra.settings import Settings
from galmass.spectra.tasks import Task, TaskResult

_MOST_FILES, _MOST_BYTES = 1000, 200_000_000  # in a batch: well under a second's work
_FORMAT = 2  # part of every key; raise it when a fix changes the rows within a version


class Checkpoints:
    """The plan of one run, which is kept on disk since it grows with the survey, and its results.

    They outlast only a run that fails and is worth resuming.

    Attributes:
        files: How many the plan has.
        files_done: How many of them an earlier run has finished.
        batches_left: How many batches it has not.
    """

    def __init__(self, output: Path, settings: Settings) -> None:
        self.folder = output.with_name(f".{output.name}.parts")
        self._made = [x for x in (self.folder, *self.folder.parents) if not x.exists()]
        self._salt = b"".join(_digests([_FORMAT, galmass.__version__, settings]))
        self._plan = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.files = self.files_done = self.batches_left = 0

    def __enter__(self) -> Checkpoints:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        is_futile = self.batches_left == 1 or isinstance(error, SpectrumError)
        if error is None or (is_futile and self._made):
            shutil.rmtree(self.folder, ignore_errors=True)
        for folder in self._made:
            with suppress(OSError):  # it holds something
                folder.rmdir()
        self._plan.close()

    def plan(self, names: Iterable[str]) -> None:
        """Divide the files into batches."""
        for task in self._batches(names):
            print(json.dumps(task), file=self._plan)
            self.files += len(task.files)
            if self._path(task).exists():
                self.files_done += len(task.files)
            else:
                self.batches_left += 1

    def unfinished(self) -> Iterator[Task]:
        return (task for task in self._tasks() if not self._path(task).exists())

    def keep(self, task: Task, result: TaskResult) -> None:
        """The file appears whole or not at all."""
        table = as_arrow(result.columns)

        def write(file: object) -> None:
            with pa.ipc.new_file(file, table.schema) as writer:
                writer.write_table(table)

        path = self._get_temporary_path(task) if result.inaccessible else self._path(task)
        write_files({path: write}, overwrite=True)

    def tables(self) -> Iterator[pa.Table]:
        """The results, in the order of the plan."""
        for task in self._tasks():
            path = self._path(task) if self._path(task).exists() else self._get_temporary_path(task)
            yield pa.ipc.open_file(path.read_bytes()).read_all()

    def _path(self, task: Task) -> Path:
        return self.folder / f"{task.key}.arrow"

    def _get_temporary_path(self, task: Task) -> Path:
        """Return the path of a result that a resumed run does not reuse."""
        return self.folder / f"{task.key}.incomplete"

    def _tasks(self) -> Iterator[Task]:
        self._plan.seek(0)
        return (Task(*json.loads(line)) for line in self._plan)

    def _batches(self, names: Iterable[str]) -> Iterator[Task]:
        files, size, digest = list[str](), 0, hashlib.sha256(self._salt)
        for name in names:
            facts: tuple[int, ...] = (0,)
            with suppress(OSError, ValueError):  # the worker will give the cause
                status = os.stat(name)  # noqa: PTH116
                facts = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            files.append(name.replace("\0", "?"))
            digest.update(ascii((name, facts)).encode())
            if len(files) == _MOST_FILES or (size := size + facts[0]) >= _MOST_BYTES:
                yield Task(digest.hexdigest()[:32], files)
                files, size, digest = [], 0, hashlib.sha256(self._salt)
        if files:
            yield Task(digest.hexdigest()[:32], files)


def _digests(value: Any) -> Iterator[bytes]:
    """Of every number, text and array in the settings, however deep."""
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, list | tuple | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _digests(item)
    elif isinstance(value, np.ndarray):
        yield hashlib.sha256(np.ascontiguousarray(value).view(np.uint8).data).digest()
    else:
        yield repr(float(value) if isinstance(value, Real) else value).encode()
