"""A whole survey: files to one table on disk, on many cores, in a run that can be resumed."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tqdm import tqdm

from galmass.errors import CatalogError, OptionError
from galmass.files import Writer, check_inputs_kept, check_writable, write_files
from galmass.spectra import tasks
from galmass.spectra.catalog import read_velocities
from galmass.spectra.checkpoints import Checkpoints
from galmass.spectra.comparison import read_other
from galmass.spectra.formats import read_file
from galmass.spectra.gathering import Survey, gather
from galmass.spectra.measuring import model_for
from galmass.spectra.output import output_paths
from galmass.spectra.paths import files_in
from galmass.spectra.photometry import NO_KEYS
from galmass.spectra.photometry_tables import read_photometry
from galmass.spectra.settings import Settings
from galmass.spectra.tally import Tally

_OF_COMPARED = ("ra", "dec", "l", "b", "type")
_FEW_BATCHES = 10  # which one core finishes by the time that workers have started


def classify_survey(
    source: Any,
    output: str | os.PathLike[str],
    *,
    stars: str | os.PathLike[str] | None = None,
    catalog: Any = None,
    columns: Mapping[str, str | None] | None = None,
    air: bool | None = None,
    clean: bool = True,
    min_snr: float = 0,
    min_latitude: float = 0,
    label: Any = False,
    colors: Any = None,
    color_columns: Mapping[str, str | None] | None = None,
    ebv: float | str | None = None,
    compare: Any = None,
    workers: int | None = None,
    scheduler: Any = None,
    extra_files: Callable[[Survey], Mapping[Path, Writer]] | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Survey:
    """Classify any number of files, and write the table that `classify` would give.

    If it is stopped, the same call goes on from the last finished batch.

    Args:
        source: A folder, a glob, a file, a text file that lists files, or several of these.
        output: A .parquet, .fits, .csv or .tsv file.
        stars: Another such file, for the table of `unique_stars`.
        compare: Another catalog of BHB stars; see `compare`. Any position or type named in
            ``columns`` is then this one's.
        workers: How many processes to start. By default one a core, or none for a small job.
        scheduler: The address or `Client` of a Dask cluster to use instead. Its workers need this
            galmass, and the files at the same paths.
        extra_files: Is given the result before anything is written, and returns further paths,
            each with a function that writes to a binary file. All are written, or none.
        overwrite: Whether to replace an earlier result.

    The other arguments are those of `classify`.
    """
    paths = output_paths(output, stars)
    check_writable(paths, overwrite)
    _check_workers(workers, scheduler)
    sources = source if isinstance(source, list | tuple) else [source]
    check_inputs_kept(filter(Path.exists, paths), [*sources, catalog, compare, colors, label])
    named, passed_over = dict(columns or {}), Counter[str]()
    theirs = {x: named.pop(x) for x in _OF_COMPARED if x in named and compare is not None}
    model, photometry = model_for(label), read_photometry(colors, color_columns, ebv)
    velocities = read_velocities(catalog, named)
    settings = Settings(velocities, air, clean, min_snr, min_latitude, model, photometry)
    if settings.photometry and settings.photometry.index is None:
        raise CatalogError(NO_KEYS)
    other = None if compare is None else read_other(compare, theirs)

    with Checkpoints(paths[0], settings) as checkpoints:
        checkpoints.plan(_other_than(paths, files_in(source, passed_over)))
        if not checkpoints.files:
            raise OptionError(f"The results would replace {paths[0]}. Choose another place.")
        _work(checkpoints, settings, workers, scheduler, progress)
        counts = checkpoints.files, checkpoints.files_done
        tally = Tally(catalog is not None, *counts, passed_over=passed_over)
        survey, writers = gather(checkpoints, paths, tally, other)
        write_files({**writers, **(extra_files(survey) if extra_files else {})}, overwrite)
    return survey


def _work(
    checkpoints: Checkpoints,
    settings: Settings,
    workers: int | None,
    scheduler: Any,
    progress: bool,
) -> None:
    least = 0 if workers or scheduler is not None else _FEW_BATCHES
    needs_cluster = checkpoints.batches_left > least
    counts = {"total": checkpoints.files, "initial": checkpoints.files_done}
    with (
        tasks.connected(workers, scheduler) if needs_cluster else nullcontext() as client,
        tqdm(unit=" files", disable=not progress or checkpoints.batches_left < 2, **counts) as bar,
    ):
        for task, result in tasks.run(client, checkpoints.unfinished(), settings):
            checkpoints.keep(task, result)
            bar.update(len(task.files))


def _check_workers(workers: Any, scheduler: Any) -> None:
    if workers is not None and scheduler is not None:
        raise OptionError("Give workers or scheduler, not both.")
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= 1024):
        raise OptionError(f"workers must be a whole number from 1 to 1024, not {workers!r}.")


def _other_than(paths: list[Path], names: Iterator[str]) -> Iterator[str]:
    """An earlier result may lie among the spectra. A spectrum must not be written over."""
    outputs = {path.resolve() for path in paths if path.exists()}
    ends = tuple(path.name for path in paths if path.exists())
    for name in names:
        if not (name.endswith(ends) and Path(name).resolve() in outputs):
            yield name
        elif any(one.info.survey or not one.info.reason for one in read_file(name, None)):
            raise OptionError(f"The results would replace the spectrum {name}.")
