"""Decompression of gzip, bzip2, xz and zip files, within the limit on expansion."""

import bz2
import gzip
import lzma
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from galmass.errors import CatalogError
from galmass.tracers.formats.limits import check_expansion

ZIP_SIGNATURE = b"PK\x03\x04"
_BLOCK_BYTES = 1 << 20
_OPENER_BY_SIGNATURE: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


@contextmanager
def open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    """The file itself or, if it is compressed, an unnamed temporary file with its content."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        stream = _open_stream(file, stack)
        if stream is None:
            file.seek(0)
            yield file
            return
        copy = stack.enter_context(tempfile.TemporaryFile())
        while block := stream.read(_BLOCK_BYTES):
            copy.write(block)
            check_expansion(copy.tell(), file.tell())
        copy.flush()
        # astropy takes a file that is open for writing as one to update.
        reader = stack.enter_context(open(copy.fileno(), "rb", closefd=False))
        reader.seek(0)
        yield reader


def _open_stream(file: IO[bytes], stack: ExitStack) -> Any:
    """The decompressed stream; None for an uncompressed file or an Excel workbook."""
    signature = file.read(6)
    file.seek(0)
    for pattern, open_stream in _OPENER_BY_SIGNATURE.items():
        if re.match(pattern, signature):
            return stack.enter_context(open_stream(file))
    if not signature.startswith(ZIP_SIGNATURE):
        return None
    archive = stack.enter_context(zipfile.ZipFile(file))
    if "xl/workbook.xml" in archive.namelist():
        return None
    members = [name for name in archive.namelist() if _is_data_member(name)]
    if len(members) != 1:
        raise CatalogError(
            f"it is a zip archive of {len(members)} files ({', '.join(members[:5])}). Extract the "
            "table, or save a spreadsheet as xlsx or CSV"
        )
    member = archive.getinfo(members[0])
    check_expansion(member.file_size, member.compress_size)
    return stack.enter_context(archive.open(member))


def _is_data_member(name: str) -> bool:
    """False for directories, a README, and the hidden files that macOS adds."""
    base_name = PurePosixPath(name).name.lower()
    return not (name.endswith("/") or base_name.startswith((".", "readme")))
