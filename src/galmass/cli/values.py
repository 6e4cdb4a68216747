"""The kinds of value that several commands take."""

import argparse
from typing import Any

MANY: dict[str, Any] = {"action": "append", "default": []}
TABLE = "a CSV, ECSV, IPAC, CDS, FITS, VOTable, Parquet, HDF5 or xlsx table"


def reddening(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no '='")
    return name, value
