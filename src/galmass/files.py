"""Writing files so that none is ever left half made."""

import errno
import os
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from galmass.errors import OptionError
from galmass.option_syntax import format_option

Writer = Callable[[BinaryIO], Any]


def check_writable(paths: Iterable[Path], overwrite: bool) -> None:
    """Raise what writing these files would, as far as that can be known beforehand."""
    for path in paths:
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, "It is a folder", str(path))
        if path.exists() and not overwrite:
            message = f"It exists already; give {format_option('overwrite', True)} to replace it"
            raise FileExistsError(errno.EEXIST, message, str(path))
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise OSError(errno.EACCES, "It is not a folder that can be written to", str(folder))


def check_inputs_kept(outputs: Iterable[Path], inputs: Iterable[Any]) -> None:
    """Refuse to write over an input. Those that are not paths are passed over."""
    places = {path.resolve() for path in outputs}
    for source in inputs if places else ():
        if isinstance(source, str | os.PathLike) and Path(source).expanduser().resolve() in places:
            raise OptionError(f"The results would replace {source}. Choose another place.")


def write_files(contents: Mapping[Any, Writer], overwrite: bool) -> None:
    """Write every file under a temporary name, and move them into place once all are whole.

    Missing folders are made, and removed again if that fails.
    """
    paths = [Path(path).expanduser() for path in contents]
    check_writable(paths, overwrite)
    drafts = [path.with_name(f".{uuid.uuid4().hex}.tmp") for path in paths]
    missing = {folder for path in paths for folder in path.parents if not folder.exists()}
    try:
        for path, draft, write in zip(paths, drafts, contents.values(), strict=True):
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with draft.open("wb") as file:
                    write(file)
                    file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                raise OSError(error.errno, error.strerror or str(error), str(path)) from None
        for path, draft in zip(paths, drafts, strict=True):
            draft.replace(path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
        for folder in sorted(missing, reverse=True):
            with suppress(OSError):  # it holds the files
                folder.rmdir()
