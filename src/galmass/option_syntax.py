"""How a message spells an option: as a Python keyword, or as the active interface has it."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

NO_VALUE: Any = object()


def format_keyword(name: str, value: Any = NO_VALUE) -> str:
    """As in `r_range`, `clean=False` or `columns={"distance": "dist_gr"}`."""
    return name if value is NO_VALUE else f"{name}={_format_literal(value)}"


def _format_literal(value: Any) -> str:
    if isinstance(value, Mapping):
        items = (f"{_format_literal(key)}: {_format_literal(item)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


option_formatter = ContextVar[Callable[[str, Any], str]]("option_formatter", default=format_keyword)
"""The command line sets this to spell options as its flags."""


def format_option(name: str, value: Any = NO_VALUE) -> str:
    """The option `name`, with its value if one is given, as the user would type it."""
    return option_formatter.get()(name, value)


@contextmanager
def rename_option(old_name: str, new_name: str) -> Iterator[None]:
    """For a caller that passes its own option `new_name` on as `old_name`."""
    formatter = option_formatter.get()

    def format_renamed(name: str, value: Any) -> str:
        return formatter(new_name if name == old_name else name, value)

    with option_formatter.set(format_renamed):
        yield
