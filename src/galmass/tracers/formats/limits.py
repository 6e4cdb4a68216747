"""Limits that reject an oversized file before it is parsed."""

import os
from typing import IO

import numpy as np

from galmass.errors import CatalogError
from galmass.tracers.table import MAX_ROWS, check_size

MAX_LINE_BYTES = 1 << 22
MAX_HEADER_LINES = 10_000
MAX_EXPANSION_RATIO = 200
EXPANSION_ALLOWANCE_BYTES = 48_000_000


def check_expansion(expanded_bytes: int, stored_bytes: int) -> None:
    """Reject data that take far more memory than storage, as no table of measurements does."""
    if expanded_bytes > EXPANSION_ALLOWANCE_BYTES + MAX_EXPANSION_RATIO * stored_bytes:
        raise CatalogError(
            f"its content expands to more than {MAX_EXPANSION_RATIO} times its size. If it is a "
            "catalog, save it without compression or pass it as a table in memory"
        )


def check_declared_size(file: IO[bytes], row_count: int, row_bytes: int) -> None:
    """Reject the dimensions that a file's metadata declare, before they are allocated."""
    check_size(row_count)
    check_expansion(row_count * row_bytes, os.fstat(file.fileno()).st_size)


def check_lines(file: IO[bytes]) -> None:
    """Reject text with too many lines or too long a line, and rewind `file`."""
    line_count = 0
    while block := file.read(MAX_LINE_BYTES):
        codes = np.frombuffer(block, np.uint8)  # ten times as fast as bytes.count
        line_ends = np.count_nonzero(codes == ord("\n")) or np.count_nonzero(codes == ord("\r"))
        if not line_ends and len(block) == MAX_LINE_BYTES:
            raise CatalogError(f"line {line_count + 1} is longer than {MAX_LINE_BYTES // 10**6} MB")
        line_count += line_ends
        if line_count > MAX_ROWS + MAX_HEADER_LINES:
            check_size(line_count)
    file.seek(0)
