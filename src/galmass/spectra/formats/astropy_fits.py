"""FITS files through astropy, after a check that their declared sizes are safe to read."""

import io
import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from galmass.errors import SpectrumError
from galmass.spectra.batch import MAX_PIXELS
from galmass.spectra.formats.decompression import GZIP_SIGNATURE, decompress_gzip
from galmass.spectra.formats.hdus import (
    HDU,
    MAX_BYTES,
    MAX_HEADER_BYTES,
    TRUNCATED,
    check_array_size,
    has_extension,
    pad_to_block,
    read_cards,
)
from galmass.spectra.formats.headers import Header

type Array = np.ndarray

_MAX_HDUS = 1000
_MAX_AXES = 8
_MAX_COLUMNS = 999
_MAX_HEAP_ROWS = 20_000  # compressed tiles or variable-length rows, which are read one at a time
_CELL_BYTES = {"X": 1 / 8, "L": 1, "B": 1, "A": 1, "I": 2, "J": 4, "E": 4}
_CELL_BYTES |= {"K": 8, "D": 8, "C": 8, "P": 8, "M": 16, "Q": 16}
_SIZE_KEYWORD = re.compile(r"Z?(NAXIS\d*|BITPIX)|[PG]COUNT|TFIELDS")


class AstropyHeader(Header):
    """An `astropy.io.fits.Header`. A card that cannot be parsed gives its value as text."""

    def __init__(self, header: fits.Header) -> None:
        self.header = header

    def get(self, keyword: str) -> Any:
        if keyword not in self.header:
            return None
        try:
            return self.header[keyword]
        except fits.VerifyError:
            with suppress(ValueError):  # control characters cannot be fixed
                self.header.cards[keyword].verify("silentfix+ignore")
                return self.header[keyword]
            return None

    def get_comment(self, keyword: str) -> str:
        return "" if self.get(keyword) is None else self.header.comments[keyword]


class AstropyHDU(AstropyHeader, HDU):
    """Any HDU that astropy reads."""

    def __init__(self, hdu: Any) -> None:
        super().__init__(hdu.header)
        self._hdu = hdu
        self.name = self.get_text("EXTNAME").upper()
        self.is_table = not hdu.is_image and isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
        self.shape = _get_shape(self, "NAXIS") if hdu.is_image or self.is_table else ()

    @property
    def column_names(self) -> Collection[str]:
        return self._column_indices.keys()

    def get_column_number(self, name: str) -> int:
        """Return the n of the column's TTYPEn."""
        return self._column_indices[name] + 1

    def read_image(self, rows: slice = slice(None)) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        check_array_size((stop - start) * math.prod(self.shape[1:]) * abs(self.get("BITPIX")) // 8)
        return self._hdu.section[start:stop]

    def read_column(self, name: str) -> Array:
        index = self._column_indices[name]
        values = np.asarray(self._table.field(index))
        if values.dtype.kind == "O":  # variable-length arrays
            values = np.array(values.tolist())
        values = values.reshape(len(values), math.prod(values.shape[1:]))
        if values.dtype.kind in "SU":
            return np.strings.strip(values.astype(str))
        null = self._hdu.columns[index].null
        if isinstance(self._hdu, fits.BinTableHDU) and isinstance(null, int):
            # The standard compares TNULL with the stored value, and astropy with the scaled one.
            stored = self._table.view(np.ndarray)[self._table.dtype.names[index]]
            is_null = values == null
            if stored.size == values.size:
                is_null |= stored.reshape(values.shape) == null
            if is_null.any():
                return np.ma.masked_array(values, is_null)
        return values

    @cached_property
    def _column_indices(self) -> dict[str, int]:
        """Of columns with the same name, the first is used."""
        indices: dict[str, int] = {}
        for index in range(self.get("TFIELDS") if self.is_table else 0):
            indices.setdefault(self.get_text(f"TTYPE{index + 1}").upper(), index)
        return indices

    @cached_property
    def _table(self) -> fits.FITS_rec:
        check_array_size(math.prod(self.shape))
        return self._hdu.data


@contextmanager
def open_fits(file: BinaryIO) -> Iterator[fits.HDUList]:
    """Open an uncompressed FITS file. astropy gets no name, so it cannot fetch a URL."""
    hdu_count, end, heap_indices = _check_headers(file)
    if isinstance(file, io.BytesIO):  # astropy would search any decompressed remainder for a header
        file.truncate(end)
    file.seek(0)
    if heap_indices:
        stored_hdus = fits.open(file, memmap=False, disable_image_compression=True)
        for index in heap_indices:
            _check_heap(stored_hdus[index])
        file.seek(0)
    with fits.open(file, memmap=False) as hdu_list:
        # A slice leaves any bytes after the last checked HDU unread.
        yield hdu_list[:hdu_count]


def _check_headers(file: BinaryIO) -> tuple[int, int, list[int]]:
    """Check every declared size. Return the HDU count, their end, and the tables with a heap."""
    file_bytes = file.seek(0, io.SEEK_END)
    header_budget = MAX_HEADER_BYTES
    heap_indices = []
    start = 0
    for index in range(_MAX_HDUS):
        cards, _ = read_cards(file, start, header_budget)
        header_budget -= len(cards)
        header = AstropyHeader(fits.Header.fromstring(cards))
        _check_sizes(header)
        data_end = start + pad_to_block(len(cards)) + header.header.data_size
        if data_end > file_bytes:
            raise SpectrumError(TRUNCATED)
        if header.get("XTENSION") in ("BINTABLE", "A3DTABLE") and _check_columns(header):
            heap_indices.append(index)
        start = pad_to_block(data_end)
        if not has_extension(file, start):
            return index + 1, start, heap_indices
    raise SpectrumError(f"it has over {_MAX_HDUS:,} HDUs")


def _check_sizes(header: AstropyHeader) -> None:
    # astropy reads the first of two such cards in one place, and the last in another.
    for card in header.header.cards:
        if _SIZE_KEYWORD.fullmatch(card.keyword) and header.get(card.keyword) != card.value:
            raise SpectrumError(f"its header has two values for {card.keyword}")
    if header.get("BITPIX") not in (8, 16, 32, 64, -32, -64):
        raise SpectrumError(f"its header is damaged: BITPIX = {header.get('BITPIX')!r}")
    _get_shape(header, "NAXIS")
    for keyword, maximum in (("PCOUNT", 2**62), ("GCOUNT", MAX_PIXELS), ("TFIELDS", _MAX_COLUMNS)):
        if header.get(keyword) is not None:
            _get_size(header, keyword, maximum)
    if header.get("ZIMAGE"):
        check_array_size(math.prod(_get_shape(header, "ZNAXIS")) * abs(header.get("ZBITPIX")) // 8)


def _check_columns(header: Header) -> bool:
    """Check a binary table's TFORMn against NAXIS1. Return whether the table has a heap."""
    column_count = _get_size(header, "TFIELDS", _MAX_COLUMNS)
    forms = [header.get_text(f"TFORM{number}").upper() for number in range(1, column_count + 1)]
    width = 0
    for form in forms:
        if (match := re.match(r"(\d*)([LXBIJKAEDCMPQ])", form)) is None:
            raise SpectrumError(f"its header is damaged: a TFORM is {form!r}")
        width += math.ceil(int(match[1] or 1) * _CELL_BYTES[match[2]])
    if width != header.get("NAXIS1"):
        raise SpectrumError("the columns (TFORMn) and rows (NAXIS1) of a table differ in length")
    return any(re.match(r"\d*[PQ]", form) for form in forms)


def _check_heap(table: fits.BinTableHDU) -> None:
    """Limit the size of a table's variable-length arrays, and of its tiles when decompressed."""
    _get_size(AstropyHeader(table.header), "NAXIS2", _MAX_HEAP_ROWS)
    check_array_size(table.size)
    descriptors = table.data.view(np.ndarray)
    names = [column.name for column in table.columns if column.format.format in "PQ"]
    check_array_size(8 * sum(np.abs(descriptors[name][:, 0], dtype=float).sum() for name in names))
    is_gzip = table.header.get("ZCMPTYPE", "").startswith("GZIP")
    remaining_bytes = MAX_BYTES
    for name in names:
        if name == "GZIP_COMPRESSED_DATA" or (is_gzip and name == "COMPRESSED_DATA"):
            for tile in map(bytes, table.data[name]):
                if tile.startswith(GZIP_SIGNATURE):
                    remaining_bytes -= len(decompress_gzip(io.BytesIO(tile), remaining_bytes))


def _get_shape(header: Header, prefix: str) -> tuple[int, ...]:
    axis_count = _get_size(header, prefix, _MAX_AXES)
    # NAXIS1 of a table counts bytes.
    return tuple(
        _get_size(header, f"{prefix}{axis}", MAX_BYTES if axis == 1 else MAX_PIXELS)
        for axis in range(axis_count, 0, -1)
    )


def _get_size(header: Header, keyword: str, maximum: int) -> int:
    size = header.get(keyword)
    if type(size) is not int or not 0 <= size <= maximum:
        raise SpectrumError(f"its header has {keyword} = {size!r}, not 0 to {maximum:,}")
    return size
