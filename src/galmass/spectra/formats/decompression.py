"""Gzip decompression with a limit on the size of the result."""

import io
from typing import BinaryIO

from isal import isal_zlib

from galmass.errors import SpectrumError
from galmass.spectra.formats.hdus import TRUNCATED

GZIP_SIGNATURE = b"\x1f\x8b"

_READ_BYTES = 1 << 18
_MAX_MEMBERS = 10_000


def open_decompressed(file: BinaryIO, max_bytes: int) -> BinaryIO:
    """Return ``file`` if it is not gzipped, or else its content in memory."""
    signature = file.read(2)
    file.seek(0)
    return io.BytesIO(decompress_gzip(file, max_bytes)) if signature == GZIP_SIGNATURE else file


def decompress_gzip(file: BinaryIO, max_bytes: int) -> bytes:
    """Decompress every member. Other bytes after a member are ignored, as gzip ignores them."""
    blocks = []
    remaining_bytes = max_bytes
    unread = b""
    for _ in range(_MAX_MEMBERS):
        member = isal_zlib.decompressobj(wbits=31)
        while not member.eof:
            if not (compressed := unread or file.read(_READ_BYTES)):
                raise SpectrumError(TRUNCATED)
            try:
                blocks.append(member.decompress(compressed, remaining_bytes + 1))
            except isal_zlib.error:  # type: ignore[misc]
                raise SpectrumError("the gzip stream is damaged") from None
            remaining_bytes -= len(blocks[-1])
            if remaining_bytes < 0:
                raise SpectrumError(f"it unzips to over {max_bytes // 10**6} MB; unzip it first")
            unread = member.unused_data
        unread += file.read(len(GZIP_SIGNATURE))
        if not unread.startswith(GZIP_SIGNATURE):
            return b"".join(blocks)
    raise SpectrumError(f"its gzip stream has over {_MAX_MEMBERS:,} members; unzip it first")
