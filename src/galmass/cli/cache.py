"""JAX's cache of compiled code, which the commands keep in the user's cache directory."""

import glob
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

_READ_ERROR = r"Error reading persistent compilation cache entry for '([^']+)'"
_WRITE_ERROR = "Error writing persistent compilation cache"


def enable_compilation_cache() -> None:
    """Call this before JAX is imported. A cache that cannot be written only costs time."""
    from platformdirs import user_cache_dir

    directory = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", user_cache_dir("galmass"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    show_warning = warnings.showwarning

    def handle_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        if match := re.match(_READ_ERROR, str(message)):
            _remove_entries(Path(directory), function_name=match[1])
        else:
            show_warning(message, *args, **kwargs)

    warnings.showwarning = handle_warning
    warnings.filterwarnings("always", _READ_ERROR)
    warnings.filterwarnings("ignore", _WRITE_ERROR)


def _remove_entries(directory: Path, function_name: str) -> None:
    """Make room for the entry that JAX is about to compile, since it never overwrites one.

    Its warning names the function but not the key, so all of that function's entries go.
    """
    for path in directory.glob(f"{glob.escape(function_name)}-*-cache"):
        with suppress(OSError):
            path.unlink()
