"""What the commands on catalogs share: their options for reading and cutting, and their files."""

import argparse
from pathlib import Path
from typing import Any

import galmass
from galmass.files import Writer, check_inputs_kept, check_writable, write_files
from galmass.tracers import cuts
from galmass.tracers.columns import VelocityFrames
from galmass.tracers.kinds import CANDLES

Outputs = dict[Path, Writer]


def catalog_options(args: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(args, name) for name in ("calibration", "ebv", "template", "confirmed")}
    given = {name: value for name, value in given.items() if value is not None}
    tracer = args.tracer
    for name in given:
        fitting = [kind for kind, candle in CANDLES.items() if hasattr(candle, name)]
        if tracer not in fitting:
            raise galmass.OptionError(f"--{name} needs --tracer {' or '.join(fitting)}.")
    return {
        "tracer": CANDLES[tracer](**given) if given else tracer,
        "r_range": args.r_range,
        "distance_error": args.distance_error,
        "columns": {name: column or None for name, column in args.column},
        "units": dict(args.unit),
        "velocity_frame": _parse_velocity_frame(args.velocity_frame),
        "delimiter": args.delimiter and args.delimiter.replace(r"\t", "\t"),
        "frame": args.sun and galmass.dynamics.SolarFrame(args.sun[0], args.sun[1], args.sun[2:]),
    }


def _parse_velocity_frame(values: list[str]) -> dict[str, str] | None:
    """From each `FRAME` or `MOTION=FRAME`. A later value overrides an earlier one."""
    frame_by_motion: dict[str, str] = {}
    for value in values:
        motion, _, frame = value.rpartition("=")
        frame_by_motion |= dict.fromkeys([motion] if motion else VelocityFrames._fields, frame)
    return frame_by_motion or None


def recipe(args: argparse.Namespace, usual: str) -> cuts.Recipe:
    made = cuts.as_recipe(args.clean or usual, "--clean")
    if args.sagittarius:
        rest = made.without("Sagittarius") if made.cuts else made
        made = rest if args.sagittarius == "none" else cuts.sagittarius(args.sagittarius) + rest
    return made + cuts.listed_members(*args.members) if args.members else made


def check_outputs(outputs: Outputs, files: list[str], args: argparse.Namespace) -> None:
    check_writable(outputs, args.overwrite)
    check_inputs_kept(outputs, [*files, *args.members])


def write_outputs(outputs: Outputs, args: argparse.Namespace) -> None:
    folder = next(iter(outputs)).parent
    write_files(outputs, args.overwrite)
    print(f"\nWrote {', '.join(path.name for path in outputs)} in {folder}")
