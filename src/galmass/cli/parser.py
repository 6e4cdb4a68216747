"""The commands and their options."""

import argparse
from pathlib import Path

import galmass
from galmass.cli.spectral_parser import add_spectral_commands
from galmass.cli.values import MANY, TABLE, pair, reddening


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "galmass", description="Weigh the Milky Way with halo tracers.", suggest_on_error=True
    )
    parser.add_argument("--version", action="version", version=galmass.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")

    demo = commands.add_parser("demo", help="weigh the Galaxy with its globular clusters")
    demo.add_argument(
        "-o", "--output", type=Path, default=Path(), metavar="DIR", help="for the plot"
    )

    add_spectral_commands(commands)

    select = commands.add_parser("select", help="turn a survey's table into a clean sample")
    where = "a .csv, .tsv, .ecsv, .fits or .parquet file; or a folder, which gets plots too"
    select.add_argument("file", metavar="FILE", help=TABLE)
    _add_catalog_options(select, "OUT", where)

    fit = commands.add_parser("fit", help="fit a catalog; write its summary, tables and plots")
    fit.add_argument(
        "files", metavar="FILE", nargs="+", help=f"{TABLE}; several share one potential"
    )
    _add_catalog_options(fit, "DIR", "made if it is missing")
    add = fit.add_argument_group("the fit").add_argument
    add("--model", choices=["gme", "nfw", "published"], help="default: by the tracers' radii")
    add(
        "--reflex",
        type=str.lower,
        metavar="NAME",
        help="of the LMC: fit, none, or a paper's, such as bystrom2025",
    )
    add("--distance-scale-error", type=float, metavar="FRACTION", help="that all distances share")
    add(
        "--slope", nargs=2, type=float, metavar=("MEAN", "SD"), help="of the density; SD 0 fixes it"
    )
    add("--prior", type=_prior, metavar="NAME=MEAN[,SD]", help="such as beta=0.3,0.1", **MANY)
    add("--sampler", choices=["nuts", "laplace", "latent"], default="nuts", help="default: nuts")
    add("--chains", type=int, default=4, help="default: 4")
    add("--draws", type=int, help="for each chain")
    add(
        "--no-check-motions",
        action="store_false",
        dest="check_motions",
        help="fit motions that do not show the Sun's reflex, if they are right",
    )
    add("--seed", type=int, default=0, help="default: 0")
    add("-q", "--quiet", action="store_true", help="show no progress bar")

    add = fit.add_argument_group("the selection, with which counts give the density").add_argument
    add("--selection", choices=["complete"], help="in distance")
    add("--magnitude-limits", nargs=2, type=float, metavar=("BRIGHT", "FAINT"), help="in its place")
    add("--magnitude", metavar="COLUMN", help="that those limit")
    add("--absolute-magnitude", type=float, metavar="VALUE", help="if there is no such column")

    add = fit.add_argument_group("can the mass be trusted?").add_argument
    add("--jeans", action="store_true", help="compare with a Jeans fit and the Watkins estimator")
    add("--sensitivity", action="store_true", help="refit with each cut and assumption changed")
    add("--split-by", metavar="COLUMN", help="the same, with each of its values alone too", **MANY)
    add("--validate", action="store_true", help="test the model on the data, and on mocks of them")
    add("--mocks", type=int, metavar="N", help="the same, with this many; 0 tests the data alone")

    add = fit.add_argument_group(
        "a simulated galaxy, observed and compared with its truth"
    ).add_argument
    add(
        "--snapshot", action="store_true", help="FILE has x, y, z, vx, vy, vz, mass; perhaps tracer"
    )
    add("--inner-limits", nargs="+", type=float, metavar="KPC", help="default: 30 40 50")
    add("--azimuth", type=float, metavar="DEGREES", help="of the Sun; default: 30")
    add("--stars", type=int, metavar="N", help="the most that are observed; default: 6000")
    return parser


def _add_catalog_options(command: argparse.ArgumentParser, output: str, where: str) -> None:
    add = command.add_argument
    add("-o", "--output", type=Path, required=True, metavar=output, help=where)
    add("--overwrite", action="store_true", help="replace an earlier result")

    add = command.add_argument_group("reading").add_argument
    add("--column", type=pair, metavar="NAME=COLUMN", help="such as distance=dist_gr", **MANY)
    add("--unit", type=pair, metavar="NAME=UNIT", help="such as distance=pc", **MANY)
    add("--distance-error", type=float, metavar="FRACTION", help="in place of the catalog's")
    add(
        "--velocity-frame",
        metavar="[MOTION=]FRAME",
        help="gsr if the Sun's motion has been removed; radial_velocity=gsr or proper_motion=gsr "
        "if from one kind of motion only",
        **MANY,
    )
    add("--delimiter", metavar="CHARACTER", help=r"of a text table, such as ';' or '\t'")
    kinds = ["stars", "bhb", "rr_lyrae", "clusters", "dwarfs"]
    add("--tracer", type=str.lower, choices=kinds, help="default: told from the table")
    add("--calibration", metavar="NAME", help="of the absolute magnitudes, such as deason2011")
    add("--ebv", type=reddening, metavar="VALUE", help="one E(B-V) for all stars, or sfd")
    add("--template", metavar="NAME", help="of RR Lyrae velocity curves; default: fe")
    add("--confirmed", action="store_true", default=None, help="do not test that rows are BHBs")

    add = command.add_argument_group("cuts").add_argument
    add("--clean", choices=["default", "paper", "none"], help="the recipe")
    methods = ["widened", "distance", "velocity", "band", "none"]
    add("--sagittarius", choices=methods, help="in place of the recipe's way to find the stream")
    add("--members", metavar="FILE", help="a list of cluster or dwarf members to remove", **MANY)
    add("--r-range", nargs=2, type=float, metavar=("INNER", "OUTER"), help="kpc; default: 15 inf")
    add("--sun", nargs=5, type=float, metavar=("R0", "Z", "VX", "VY", "VZ"), help="kpc and km/s")


def _prior(text: str) -> tuple[str, float | list[float]]:
    name, value = pair(text)
    try:
        return name, [float(number) for number in value.split(",")] if "," in value else float(
            value
        )
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} is not a number or MEAN,SD") from None
