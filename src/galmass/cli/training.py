"""The command that trains a label model."""

import argparse
from pathlib import Path

import galmass
from galmass.cli.outputs import finish, is_folder, png, summary_shown, write_text
from galmass.files import Writer, check_inputs_kept, check_writable, write_files
from galmass.spectra.slam import storage, workflow
from galmass.spectra.slam.report import Training
from galmass.tables import write_table

_OPTIONS = "labels size resolution reference credit seed components max_support C gamma epsilon"


def train(args: argparse.Namespace) -> None:
    out = args.output / "model.npz" if is_folder(args.output) else args.output
    if out.suffix.lower() != ".npz":
        raise galmass.OptionError(f"{out} must end in .npz, or be a folder.")
    result: Training
    plots = galmass.plots
    report: dict[str, Writer] = {
        "report.txt": lambda f: write_text(summary, f),
        "tests.csv": lambda f: write_table(result.tests, f),
        "tests.png": lambda f: png(f, plots.plot_predictions, result.tests),
        "noise.png": lambda f: png(f, plots.plot_scatter, result.noise),
    }
    of_reference: dict[str, Writer] = {
        "reference.csv": lambda f: write_table(result.reference, f),
        "reference.png": lambda f: png(f, plots.plot_predictions, result.reference),
    }
    report |= of_reference if args.reference else {}
    earlier = [out.with_name(f"{out.stem}-{name}") for name in of_reference if out.exists()]
    writers: dict[Path, Writer] = {out: lambda f: storage.write(result.model, f)}
    writers |= {out.with_name(f"{out.stem}-{name}"): write for name, write in report.items()}
    check_writable(writers, args.overwrite)
    check_inputs_kept(writers, inputs := [args.source, args.reference])
    given = {name: getattr(args, name) for name in _OPTIONS.split()}
    given |= {"wavelength_range": args.range, "air": args.wavelengths and args.wavelengths == "air"}
    given = {name: value for name, value in given.items() if value is not None}
    with summary_shown() as show:
        result = workflow.train(args.source, fix=dict(args.fix), progress=not args.quiet, **given)
        summary = show(result.summary())
    write_files(writers, args.overwrite)
    finish(list(writers), earlier, inputs)
