"""A FITS reader for the regular files of LAMOST, SDSS and DESI.

astropy spends 3 ms on a survey spectrum's header, ten times what decompressing the file takes.
Here a card is parsed only when it is requested, and an array is a view of the file's bytes. This
reader gives astropy's result or raises `UnsupportedFitsError`; the file then goes to astropy.
"""

import io
import math
import re
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from galmass.spectra.batch import MAX_PIXELS
from galmass.spectra.formats.hdus import (
    CARD_BYTES,
    HDU,
    MAX_HEADER_BYTES,
    check_array_size,
    has_extension,
    pad_to_block,
    read_cards,
)

type Array = np.ndarray

_MAX_HDUS = 40
_MAX_CARDS = 5000
_END_CARD = b"END".ljust(CARD_BYTES)
_IMAGE_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
_CELL_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8", "A": "S1"}
_CELL_TYPES |= {"L": "V1", "C": "V8", "M": "V16"}  # only their widths are used
_KEYWORD = re.compile(r"[A-Z0-9_-]*")
_COLUMN_KEYWORD = re.compile(r"T(TYPE|FORM|ZERO|SCAL|NULL|DIM)\d+|TFIELDS")
_COMMENTARY_KEYWORDS = {"", "COMMENT", "HISTORY", "CONTINUE", "HIERARCH"}
_UNSUPPORTED_KEYWORDS = {"BLANK", "GROUPS", "ZIMAGE"}
_SHORT_HIERARCH = re.compile(rb"HIERARCH *(HIERARCH +)?[^=]{0,8} *=", re.IGNORECASE)
_VALUE = re.compile(
    rb"= +(?:'(?P<text>[ -&(-~]*)'|(?P<integer>[+-]?\d+)|(?P<logical>[TF])"
    rb"|(?P<real>[+-]?(?:\d+\.?\d*|\.\d+)(?:[ED][+-]?\d+)?))? *(?:/[ -~]*)?"
)


class UnsupportedFitsError(Exception):
    """The file uses a part of FITS, or departs from it in a way, that is left to astropy."""


class _Column(NamedTuple):
    """A column's bytes in a row. ``dtype`` is None if the column is unsupported."""

    offset: int
    width: int
    dtype: np.dtype | None
    zero: Any
    null: Any


class _KeywordIndex(NamedTuple):
    """The index of each keyword's card, or -1 if it is unsupported; the cards of the columns."""

    cards: dict[str, int]
    column_cards: Array
    has_hierarch: bool


class FastHDU(HDU):
    """An image or a binary table."""

    def __init__(self, file: BinaryIO, start: int) -> None:
        self._file = file
        self._cards, keywords = read_cards(file, start, MAX_HEADER_BYTES)
        _require(self._cards.endswith(_END_CARD) and len(keywords) <= 8 * _MAX_CARDS)
        self._index = _index_keywords(keywords)
        # astropy finds "HIERARCH Z" under the keyword Z.
        _require(not (self._index.has_hierarch and _SHORT_HIERARCH.search(self._cards)))

        axis_count = self._get_size("NAXIS", 3)
        self.shape = tuple(self._get_size(f"NAXIS{axis}") for axis in range(axis_count, 0, -1))
        self.name = self.get_text("EXTNAME").upper()
        self._bitpix = self.get("BITPIX")
        _require(type(self._bitpix) is int and self._bitpix in _IMAGE_TYPES and all(self.shape))
        heap_bytes = 0
        if start == 0:
            self.is_table = False
            _require(self.get("SIMPLE") is True and self.get("XTENSION") is None)
        else:
            self.is_table = self.get("XTENSION") == "BINTABLE"
            _require(self.is_table or self.get("XTENSION") == "IMAGE")
        if self.is_table:
            _require(self._bitpix == 8 and axis_count == 2)
            heap_bytes = self._get_size("PCOUNT")
        _require(self.get("GCOUNT") in (None, 1) and self.get("PCOUNT") in (None, heap_bytes))
        self._data_start = start + pad_to_block(len(self._cards))
        data_bytes = math.prod(self.shape) * abs(self._bitpix) // 8 if self.shape else 0
        self.data_end = self._data_start + data_bytes + heap_bytes

    def get(self, keyword: str) -> Any:
        if (index := self._index.cards.get(keyword)) is None:
            return None
        if index < 0:
            raise UnsupportedFitsError
        return _parse_value(self._cards[index * CARD_BYTES + 8 : (index + 1) * CARD_BYTES])

    @property
    def column_names(self) -> Collection[str]:
        return self._columns.keys() if self.is_table else ()

    def read_image(self, rows: slice = slice(None)) -> Array:
        _require(not self.is_table and self.get("BSCALE") in (None, 1))
        pixels = self._read_rows(np.dtype(_IMAGE_TYPES[self._bitpix]), rows)
        return _apply_zero(pixels, self.get("BZERO"))

    def read_column(self, name: str) -> Array:
        offset, width, dtype, zero, null = self._columns[name]
        if dtype is None:
            raise UnsupportedFitsError
        cells = self._table_bytes[:, offset : offset + width]
        if dtype.kind == "S":
            texts = [bytes(cell).rstrip(b"\0").decode("latin-1") for cell in cells]
            _require(all(text.isascii() and text.isprintable() for text in texts))
            return np.array([[text.strip()] for text in texts])
        values = cells.view(dtype)
        _require(null is None or not (zero or (values == null).any()))
        return _apply_zero(values, zero)

    @cached_property
    def _columns(self) -> dict[str, _Column]:
        cards = np.frombuffer(self._cards, f"V{CARD_BYTES}")[self._index.column_cards]
        return _parse_columns(cards.tobytes(), self.shape[1])

    @cached_property
    def _table_bytes(self) -> Array:
        return self._read_rows(np.dtype("u1"), slice(None))

    def _read_rows(self, dtype: np.dtype, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        row_bytes = dtype.itemsize * math.prod(self.shape[1:])
        check_array_size((stop - start) * row_bytes)
        self._file.seek(self._data_start + start * row_bytes)
        content = self._file.read((stop - start) * row_bytes)
        return np.frombuffer(content, dtype).reshape(stop - start, *self.shape[1:])

    def _get_size(self, keyword: str, maximum: int = MAX_PIXELS) -> int:
        size = self.get(keyword)
        _require(type(size) is int and 0 <= size <= maximum)
        return size


def iterate_hdus(file: BinaryIO) -> Iterator[HDU]:
    """Yield each HDU of a FITS file. An HDU's header is read only when it is requested."""
    file_bytes = file.seek(0, io.SEEK_END)
    start = 0
    for _ in range(_MAX_HDUS):
        hdu = FastHDU(file, start)
        _require(hdu.data_end <= file_bytes)
        yield hdu
        start = pad_to_block(hdu.data_end)
        if not has_extension(file, start):
            return
    raise UnsupportedFitsError


def _require(is_supported: object) -> None:
    if not is_supported:
        raise UnsupportedFitsError


@lru_cache(maxsize=256)
def _index_keywords(fields: bytes) -> _KeywordIndex:
    """Index a header by its joined 8-byte keyword fields, which a survey's files share."""
    text = fields.decode("latin-1")
    keywords = [text[start : start + 8].rstrip(" ") for start in range(0, len(text), 8)]
    _require(all(map(_KEYWORD.fullmatch, keywords)) and _UNSUPPORTED_KEYWORDS.isdisjoint(keywords))
    cards: dict[str, int] = {}
    for index, keyword in enumerate(keywords):
        if keyword not in _COMMENTARY_KEYWORDS:
            is_continued = keywords[index + 1 : index + 2] == ["CONTINUE"]
            cards[keyword] = -1 if is_continued or keyword in cards else index
    column_cards = [index for keyword, index in cards.items() if _COLUMN_KEYWORD.fullmatch(keyword)]
    _require(-1 not in column_cards)
    return _KeywordIndex(cards, np.array(column_cards, int), "HIERARCH" in keywords)


@lru_cache(maxsize=1024)
def _parse_value(field: bytes) -> Any:
    """Parse bytes 9 to 80 of a card."""
    if (match := _VALUE.fullmatch(field)) is None:
        raise UnsupportedFitsError
    if match["text"] is not None:
        _require(b": " not in match["text"])  # astropy's record-valued cards
        return match["text"].decode().rstrip()
    if match["integer"]:
        return int(match["integer"])
    if match["real"]:
        return float(match["real"].replace(b"D", b"E"))
    return match["logical"] == b"T" if match["logical"] else None


@lru_cache(maxsize=256)
def _parse_columns(cards: bytes, row_bytes: int) -> dict[str, _Column]:
    """Lay out a table's columns from its joined TFIELDS, TTYPEn, TFORMn and related cards."""
    values = {
        cards[start : start + 8].decode().rstrip(): _parse_value(cards[start + 8 : start + 80])
        for start in range(0, len(cards), CARD_BYTES)
    }
    _require(type(values.get("TFIELDS")) is int)
    columns: dict[str, _Column] = {}
    offset = 0
    for number in range(1, values["TFIELDS"] + 1):
        name = values.get(f"TTYPE{number}")
        form = re.fullmatch(r"(\d*)([A-Z])", str(values.get(f"TFORM{number}")))
        if not (isinstance(name, str) and form and form[2] in _CELL_TYPES):
            raise UnsupportedFitsError
        _require(name and name.strip().upper() not in columns)
        count = int(form[1] or 1)
        dtype = np.dtype(_CELL_TYPES[form[2]])
        is_supported = (
            dtype.kind != "V"
            and count > 0
            and values.get(f"TSCAL{number}") in (None, 1)
            and values.get(f"TDIM{number}") in (None, f"({count})")
        )
        columns[name.strip().upper()] = _Column(
            offset,
            count * dtype.itemsize,
            dtype if is_supported else None,
            values.get(f"TZERO{number}"),
            values.get(f"TNULL{number}"),
        )
        offset += count * dtype.itemsize
    _require(offset == row_bytes)
    return columns


def _apply_zero(values: Array, zero: Any) -> Array:
    """Apply BZERO or TZERO. Only the offset that encodes unsigned integers is supported."""
    if zero in (None, 0):
        return values
    _require(values.dtype.kind == "i" and zero == 2 ** (8 * values.itemsize - 1))
    return values.view(f">u{values.itemsize}") ^ int(zero)
