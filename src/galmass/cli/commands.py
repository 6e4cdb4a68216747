"""`galmass demo` and `galmass select`."""

import argparse
import itertools

import pandas as pd

import galmass
from galmass import tracers
from galmass.cli.catalogs import Outputs, catalog_options, check_outputs, recipe, write_outputs
from galmass.cli.outputs import is_folder, png, write_text
from galmass.files import check_writable, write_files
from galmass.tables import SUFFIXES, write_table


def demo(args: argparse.Namespace) -> None:
    names = (f"galmass-demo{f'-{i}' if i > 1 else ''}.png" for i in itertools.count(1))
    path = next(args.output / name for name in names if not (args.output / name).exists())
    check_writable([path], overwrite=False)
    fit = galmass.fit_mass(tracers.globular_clusters())
    print("Globular clusters from Pace 2025, without those of the Sagittarius dwarf\n")
    print(fit.summary(), flush=True)
    write_files({path: lambda f: png(f, fit.plot_profile)}, overwrite=False)
    print(f"\nThe mass profile is plotted in {path}")


def select(args: argparse.Namespace) -> None:
    out, suffix = args.output, args.output.suffix.lower()
    to_folder = is_folder(out)
    if not (to_folder or suffix in SUFFIXES):
        raise galmass.OptionError(f"OUT must be a folder, or end in one of {', '.join(SUFFIXES)}.")
    suffix = ".csv" if to_folder else suffix
    kept = out / "sample.csv" if to_folder else out
    removed = out / "removed.csv" if to_folder else out.with_stem(f"{out.stem}-removed")
    sample: tracers.Sample
    outputs: Outputs = {
        kept: lambda f: write_table(sample.kept, f, suffix),
        removed: lambda f: write_table(_account(sample), f, suffix),
    }
    if to_folder:
        outputs |= {
            out / "summary.txt": lambda f: write_text(sample.summary(), f),
            out / "cut_flow.csv": lambda f: write_table(sample.flow, f),
            out / "sky.png": lambda f: png(f, galmass.plots.plot_sky, sample),
            out / "distances.png": lambda f: png(f, galmass.plots.plot_distances, sample),
            out / "velocities.png": lambda f: png(f, galmass.plots.plot_velocities, sample),
        }
    check_outputs(outputs, [args.file], args)
    sample = tracers.select(args.file, recipe(args, "default"), **catalog_options(args))
    print(sample.summary(), flush=True)
    completeness = out / "completeness.png"
    if to_folder and sample.has("int_average_g", "peak_to_peak_g"):
        outputs[completeness] = lambda f: png(f, galmass.plots.plot_completeness, sample)
    write_outputs(outputs, args)
    if completeness.exists() and completeness not in outputs:
        print(f"The {completeness.name} there is from an earlier sample.")


def _account(sample: tracers.Sample) -> pd.DataFrame:
    """Which rows were removed and why, in few columns: a whole survey has millions of them."""
    stars = sample.stars.filter(["source_id", "name", "ra", "dec", "distance", "r", "reason"])
    return stars[~sample.stars["used"]].reset_index(names="row")
