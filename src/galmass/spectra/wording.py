"""Phrases that the summaries and messages about spectra share."""

import warnings
from collections.abc import Mapping

import numpy as np


def counted(number: int, noun: str) -> str:
    """As in "1 spectrum" and "1,200 spectra"."""
    plural = "spectra" if noun == "spectrum" else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def warn_of_text(cells: Mapping[str, np.ndarray], stacklevel: int) -> None:
    """Given where each column of numbers holds text. ``stacklevel`` counts from the caller."""
    for name, rows in cells.items():
        if count := np.count_nonzero(rows):
            message = f'Cells of "{name}" that hold text, and were taken as missing: {count:,}.'
            warnings.warn(message, stacklevel=stacklevel + 1)
