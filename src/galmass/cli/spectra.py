"""The commands that classify and label spectra."""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

import galmass
from galmass.cli.outputs import finish, is_folder, png, summary_shown, write_text
from galmass.files import Writer, check_inputs_kept, check_writable, write_files
from galmass.spectra import measuring, output
from galmass.spectra.paths import files_in
from galmass.spectra.tally import labels_summary
from galmass.tables import write_table

_LABEL_PLOTS = "labels", "kiel", "metallicity", "cmd", "rotation"


def classify(args: argparse.Namespace) -> None:
    folder, model = args.output, args.model or args.label
    to_folder, extras = is_folder(folder), dict[Path, Writer]()
    out = folder / "spectra.csv" if to_folder else args.output
    stars = args.stars or (folder / "stars.csv" if to_folder else None)
    matches, plots = folder / "matches.csv", _plot_paths(folder).values()
    planned = [folder / name for name in ("summary.txt", "indices.png", "selection.png")]
    planned += [*([matches] if args.compare else []), *(plots if model else [])]
    inputs = [*args.inputs, args.catalog, args.compare, args.photometry, args.tracks, args.model]
    if to_folder:
        check_writable(planned, args.overwrite)
        check_inputs_kept(planned, [*inputs, stars])
    check_inputs_kept(filter(None, [out, stars]), [args.tracks])
    earlier = [matches, folder / "stars.csv", *plots] if to_folder and out.exists() else []

    def report(survey: galmass.spectra.Survey) -> dict[Path, Writer]:
        if survey.tally.unread == survey.tally.rows:
            _fail(survey.sample)
        summary = show(survey.summary())
        if to_folder:
            extras[planned[0]] = partial(write_text, summary)
            extras[planned[1]] = lambda f: png(f, galmass.plots.plot_indices, survey.sample)
            extras[planned[2]] = lambda f: png(f, galmass.plots.plot_selection, survey.stars)
            if survey.comparison:
                extras[matches] = partial(write_table, survey.comparison.stars)
            extras.update(_label_plots(folder, survey.stars, tracks) if model else {})
        return extras

    with summary_shown() as show:
        tracks = _tracks(args, to_folder and model)
        galmass.spectra.classify_survey(
            _source(args),
            out,
            stars=stars,
            min_snr=args.min_snr,
            min_latitude=args.min_latitude,
            label=model,
            compare=args.compare,
            workers=args.workers,
            scheduler=args.scheduler,
            extra_files=report,
            overwrite=args.overwrite,
            **_shared_options(args),
        )
    finish(list(filter(None, [out, stars, *extras])), earlier, inputs)


def label(args: argparse.Namespace) -> None:
    to_folder = is_folder(args.output)
    (out,) = output.output_paths(args.output / "labels.csv" if to_folder else args.output)
    extras = [out.with_name("summary.txt"), *_plot_paths(out.parent).values()] if to_folder else []
    check_writable([out, *extras], args.overwrite)
    inputs = [*args.inputs, args.catalog, args.photometry, args.tracks, args.model]
    check_inputs_kept(filter(Path.exists, [out, *extras]), chain(inputs, files_in(_source(args))))
    earlier = extras if out.exists() else []
    with summary_shown() as show:
        tracks = _tracks(args, to_folder)
        options = _shared_options(args)
        table = measuring.label(_source(args), model=args.model, gpu=args.gpu, **options)
        if table["reason"].str.startswith("not read").all():
            _fail(table)
        summary = labels_summary(table, "spectrum")
        if passed_over := table.attrs["passed_over"]:
            counts = ", ".join(f"{suffix} {count:,}" for suffix, count in passed_over.items())
            summary += f"\nPassed over, as not spectra: {counts}"
        summary = show(summary)
    writers: dict[Path, Writer] = {
        out: partial(output.write, lambda: [output.from_frame(table)], suffix=out.suffix.lower())
    }
    if to_folder:
        writers[extras[0]] = partial(write_text, summary)
        writers |= _label_plots(out.parent, table, tracks)
    write_files(writers, args.overwrite)
    finish(list(writers), earlier, inputs)


def _source(args: argparse.Namespace) -> Any:
    return args.inputs[0] if len(args.inputs) == 1 else args.inputs


def _shared_options(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "catalog": args.catalog,
        "columns": {name: column or None for name, column in args.column},
        "air": args.wavelengths and args.wavelengths == "air",
        "clean": not args.no_clean,
        "colors": args.photometry,
        "color_columns": {name: column or None for name, column in args.photometry_column},
        "ebv": args.ebv,
        "progress": not args.quiet,
    }


def _tracks(args: argparse.Namespace, are_drawn: bool) -> pd.DataFrame | None:
    """Read before the work, so that a bad file costs nothing."""
    if args.tracks is None:
        return None
    if not are_drawn:
        raise galmass.OptionError("--tracks are drawn only with labels, and if OUT is a folder.")
    from galmass.plots.tracks import read_tracks

    return read_tracks(args.tracks)


def _plot_paths(folder: Path) -> dict[str, Path]:
    return {name: folder / f"{name}.png" for name in _LABEL_PLOTS}


def _label_plots(folder: Path, table: pd.DataFrame, tracks: Any) -> dict[Path, Writer]:
    """Those that the table has the columns for."""
    from galmass.plots.labels import NEEDS

    def writer(name: str) -> Callable[[BinaryIO], None]:
        extra = [tracks] if name == "kiel" else []
        return lambda file: png(file, getattr(galmass.plots, f"plot_{name}"), table, *extra)

    paths = _plot_paths(folder)
    return {path: writer(name) for name, path in paths.items() if set(NEEDS[name]) <= set(table)}


def _fail(table: pd.DataFrame) -> None:
    first = table.iloc[0]
    raise galmass.SpectrumError(f"No spectrum could be read. {first.file} was {first.reason}.")
