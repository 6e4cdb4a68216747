"""The `galmass` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import galmass
from galmass.cli.cache import enable_compilation_cache
from galmass.cli.flags import format_flag
from galmass.cli.parser import make_parser
from galmass.option_syntax import option_formatter

_HOMES = {"fit": "fitting", "classify": "spectra", "label": "spectra", "train": "training"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    args = make_parser().parse_args(argv)
    with option_formatter.set(format_flag):
        return _run_command(args)


def _run_command(args: argparse.Namespace) -> int:
    try:
        if args.command in ("demo", "fit") or getattr(args, "gpu", False):
            enable_compilation_cache()
        # Only now, so that --help is instant.
        home = import_module(f"galmass.cli.{_HOMES.get(args.command, 'commands')}")
        getattr(home, args.command)(args)
        sys.stdout.flush()
    except galmass.GalmassError as error:
        print(f"galmass: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        os._exit(141)  # the reader has gone, as `head` does; a normal exit would flush again
    except OSError as error:
        cause = error.strerror or str(error)
        print(
            ": ".join(map(str, filter(None, ["galmass", error.filename, cause]))), file=sys.stderr
        )
        try:
            sys.stdout.flush()
        except OSError:
            sys.stdout = None  # it is the file that is full, and would fail again at exit
        return 1
    except KeyboardInterrupt:
        print("\ngalmass: stopped", file=sys.stderr, flush=True)
        os._exit(130)  # a normal exit would wait for any thread that is still compiling
    return 0
