"""The options of the commands that work on spectra."""

import argparse
from pathlib import Path
from typing import Any

from galmass.cli.values import MANY, TABLE, pair, reddening

_FORMATS = "a .parquet, .fits, .csv or .tsv file"


def add_spectral_commands(commands: Any) -> None:
    _add_classify(commands.add_parser("classify", help="find BHB stars in spectra"))
    _add_label(commands.add_parser("label", help="find the Teff, log g and [Fe/H] of A stars"))
    _add_train(commands.add_parser("train", help="train a label model, and cross-validate it"))


def _add_classify(command: argparse.ArgumentParser) -> None:
    _add_spectra(command, f"{_FORMATS}; or a folder, which gets stars and plots too")
    add = command.add_argument
    add("--stars", type=Path, metavar="FILE", help="for a row a star, with repeated visits merged")
    add("--compare", metavar="FILE", help="another catalog of BHB stars, to cross-match with")
    add("--min-snr", type=float, default=0, metavar="VALUE", help="in g; the paper has 10")
    add("--min-latitude", type=float, default=0, metavar="DEG", help="the paper has 20")
    add("--label", action="store_true", help="add the labels of the A stars")
    _add_labels(command)

    add = command.add_mutually_exclusive_group().add_argument
    add("--workers", type=int, metavar="N", help="processes; default: one for each core")
    add("--scheduler", metavar="ADDRESS", help="of a running Dask cluster, to use instead")


def _add_label(command: argparse.ArgumentParser) -> None:
    _add_spectra(command, f"{_FORMATS}; or a folder, which gets plots too")
    _add_labels(command)
    command.add_argument("--gpu", action="store_true", help="fit through JAX, on its GPU")


def _add_train(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("source", metavar="FILE", help="a FITS or FERRE grid, or a table of files and labels")
    _add_output(command, "a .npz file, or a folder for model.npz; the report goes beside it")
    add("--labels", nargs="+", metavar="NAME", help="to learn; default: Teff logg FeH")
    add("--fix", type=_number_pair, metavar="AXIS=VALUE", help="hold an axis of a grid", **MANY)
    add("--size", type=int, metavar="N", help="spectra to interpolate from a grid; default: 10000")
    add("--resolution", type=float, metavar="R", help="of the survey; default: 1800")
    add("--range", nargs=2, type=float, metavar=("BLUE", "RED"), help="in A; default: 3900 5800")
    add(
        "--reference",
        metavar="FILE",
        help="a table of real stars' files and labels, for the errors",
    )
    add("--credit", metavar="TEXT", help="for the spectra; it is stored with the model")
    add("--seed", type=int, help="default: 0")
    _add_medium(add)

    add = command.add_argument_group("the regressions").add_argument
    add("--components", type=int, metavar="N", help="principal components; default: 32")
    add("--max-support", type=int, metavar="N", help="stars that they rest on; default: 2500")
    for name in ("C", "gamma", "epsilon"):
        add(f"--{name}", nargs="+", type=float, metavar="VALUE", help="to choose among")


def _add_output(command: argparse.ArgumentParser, where: str) -> None:
    add = command.add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=where)
    add("--overwrite", action="store_true", help="replace an earlier result")
    add("-q", "--quiet", action="store_true", help="show no progress bar")


def _add_spectra(command: argparse.ArgumentParser, where: str) -> None:
    what = "a directory, FITS or text spectrum, glob, or list of files"
    command.add_argument("inputs", metavar="PATH", nargs="+", help=what)
    _add_output(command, where)
    add = command.add_argument_group("reading").add_argument
    add("--catalog", metavar="FILE", help=f"the survey's velocities, in {TABLE}")
    add("--column", type=pair, metavar="NAME=COLUMN", help="such as radial_velocity=v", **MANY)
    _add_medium(add)
    add("--no-clean", action="store_true", help="keep bad pixels and spikes; do not degrade")


def _add_medium(add: Any) -> None:
    add(
        "--wavelengths", type=str.lower, choices=["air", "vacuum"], help="for files that do not say"
    )


def _add_labels(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("labels").add_argument
    add("--photometry", metavar="FILE", help="Gaia and 2MASS data, with E(B-V)")
    add("--photometry-column", type=pair, metavar="NAME=COLUMN", help="such as ebv=red", **MANY)
    add("--ebv", type=reddening, metavar="VALUE", help="one E(B-V) for all stars, or sfd")
    add("--model", metavar="FILE", help="from galmass train; default: the built-in one")
    add("--tracks", metavar="FILE", help="evolutionary tracks, for a folder's Kiel diagram")


def _number_pair(text: str) -> tuple[str, float]:
    name, value = pair(text)
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} is not a number") from None
