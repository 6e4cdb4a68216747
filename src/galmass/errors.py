"""The exceptions that galmass raises on purpose."""

from collections.abc import Collection
from typing import Any


class GalmassError(Exception):
    """Base of every error whose message is written for the user."""


class CatalogError(GalmassError, ValueError):
    """The catalog cannot be used as given. The message names the cause and the remedy."""


class SpectrumError(GalmassError, ValueError):
    """The spectra cannot be read as given. The message names the cause."""


class OptionError(GalmassError, ValueError):
    """An option or a parameter value is not valid."""


class FitFileError(GalmassError, ValueError):
    """The file is not a fit that this version can read."""


class ModelFileError(GalmassError, ValueError):
    """The file is not a label model that this version can read."""


class ConvergenceError(GalmassError, RuntimeError):
    """The fit did not pass its own checks.

    Attributes:
        fit: The unconverged result, for inspection only, or None if there are no draws.
    """

    def __init__(self, message: str, fit: Any = None) -> None:
        super().__init__(message)
        self.fit = fit


def one_of(name: str, value: Any, allowed: Collection[str]) -> str:
    """The option's value in lower case, provided that it is allowed."""
    if not isinstance(value, str) or value.lower() not in allowed:
        raise OptionError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
    return value.lower()
