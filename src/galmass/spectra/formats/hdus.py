"""The interface and the limits that the fast FITS reader and the astropy reader share."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any, BinaryIO

import numpy as np

from galmass.errors import SpectrumError
from galmass.spectra.formats.headers import Header

type Array = np.ndarray
MAX_BYTES = 300_000_000
"""Of a decompressed file, and of any array that is read whole."""
MAX_HEADER_BYTES = 4_000_000
"""Of all the headers of a file: 50,000 cards."""

SIGNATURE = b"SIMPLE  ="
BLOCK_BYTES = 2880
CARD_BYTES = 80
TRUNCATED = "the file is cut short"

_END_KEYWORD = np.frombuffer(b"END     ", np.uint64)[0]


class HDU(Header):
    """One header and its data.

    Attributes:
        name: EXTNAME in upper case, or "".
        shape: In NumPy's order. For a table, (row count, bytes in a row).
        column_names: In upper case; empty for an image.
    """

    name: str
    shape: tuple[int, ...]
    is_table: bool

    @property
    @abstractmethod
    def column_names(self) -> Collection[str]: ...

    @abstractmethod
    def read_image(self, rows: slice = slice(None)) -> Array:
        """Return ``rows`` of the first axis, scaled, with NaN for BLANK."""

    @abstractmethod
    def read_column(self, name: str) -> Array:
        """Return a column as (row, element). It is a masked array if a cell equals TNULL."""

    def read_pixels(self, name: str) -> Array:
        """Return a column as (row, element), with NaN for TNULL."""
        return fill_masked(self.read_column(name))

    def read_cells(self, name: str) -> list[Any]:
        """Return the first element of each row as a Python value, with None for TNULL."""
        return self.read_column(name)[:, 0].tolist()


class TableRow(Header):
    """One row of a table, whose column names are the keywords."""

    def __init__(self, table: HDU, index: int) -> None:
        self._table = table
        self._index = index

    def get(self, keyword: str) -> Any:
        if keyword not in self._table.column_names:
            return None
        return self._table.read_column(keyword)[self._index, :1].tolist()[0]

    def get_comment(self, keyword: str) -> str:
        number = list(self._table.column_names).index(keyword) + 1
        return f"[{self._table.get_text(f'TUNIT{number}')}]"


def fill_masked(values: Array) -> Array:
    """Replace masked elements with NaN."""
    return values.astype(float).filled(np.nan) if hasattr(values, "filled") else values


def read_cards(file: BinaryIO, start: int, max_bytes: int) -> tuple[bytes, bytes]:
    """Return the header at offset ``start``, with its END card, and its joined keyword fields."""
    file.seek(start)
    content = b""
    while len(content) <= max_bytes:
        if not (block := file.read(max(4 * BLOCK_BYTES, len(content)))):
            raise SpectrumError(TRUNCATED)
        content += block
        keywords = np.ndarray(len(content) // CARD_BYTES, np.uint64, content, strides=CARD_BYTES)
        (ends,) = (keywords == _END_KEYWORD).nonzero()
        if len(ends):
            return content[: (ends[0] + 1) * CARD_BYTES], keywords[: ends[0]].tobytes()
    raise SpectrumError(f"its headers exceed {MAX_HEADER_BYTES // CARD_BYTES:,} cards")


def has_extension(file: BinaryIO, start: int) -> bool:
    """Whether an extension, complete or truncated, starts at offset ``start``."""
    file.seek(start)
    keyword = file.read(8)
    return bool(keyword) and b"XTENSION".startswith(keyword)


def pad_to_block(byte_count: int) -> int:
    return -(-byte_count // BLOCK_BYTES) * BLOCK_BYTES


def check_array_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise SpectrumError(f"an array in it takes over {MAX_BYTES // 10**6} MB")
