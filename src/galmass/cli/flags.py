"""Python's options, spelled as the commands' flags."""

import shlex
from collections.abc import Mapping
from typing import Any

from galmass.option_syntax import NO_VALUE

# The other flags are their option's name, with hyphens.
_FLAG_BY_OPTION = {
    "air": "--wavelengths",
    "color_columns": "--photometry-column",
    "colors": "--photometry",
    "columns": "--column",
    "frame": "--sun",
    "units": "--unit",
    "wavelength_range": "--range",
}
_WORD_BY_SETTING = {("air", True): "air", ("air", False): "vacuum", ("clean", False): "none"}


def format_flag(name: str, value: Any = NO_VALUE) -> str:
    """As in `--r-range`, `--clean none` or `--column distance=dist_gr`."""
    flag = _FLAG_BY_OPTION.get(name, f"--{name.replace('_', '-')}")
    if isinstance(value, Mapping):
        return " ".join(shlex.join([flag, f"{key}={item or ''}"]) for key, item in value.items())
    if isinstance(value, bool):
        if word := _WORD_BY_SETTING.get((name, value)):
            return f"{flag} {word}"
        return flag if value else f"--no-{flag.removeprefix('--')}"
    return flag if value is NO_VALUE else shlex.join([flag, str(value)])
