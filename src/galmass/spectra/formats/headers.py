"""Keyword lookup that is the same for every kind of header."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from math import isfinite, nan
from typing import Any


class Header(ABC):
    """Keywords and their values."""

    @abstractmethod
    def get(self, keyword: str) -> Any:
        """Return the value of ``keyword``, or None if it is absent or blank."""

    def get_comment(self, keyword: str) -> str:
        """Return the comment of ``keyword``, which may state its unit."""
        return ""

    def get_text(self, keyword: str) -> str:
        value = self.get(keyword)
        return "" if value is None else str(value).strip()

    def get_number(self, keyword: str, default: float = nan) -> float:
        """Return the value as a finite float, or else ``default``."""
        value = self.get(keyword)
        if value is None or isinstance(value, bool):
            return default
        try:
            number = float(value)
        except TypeError, ValueError:
            return default
        return number if isfinite(number) else default

    def get_flag(self, keyword: str) -> bool | None:
        """Return a logical value, which may be written as text; or None."""
        words = {"T": True, "TRUE": True, "F": False, "FALSE": False}
        return words.get(self.get_text(keyword).upper())

    def find_number(self, *keywords: str) -> str:
        """Return the first of ``keywords`` whose value is a number, or ""."""
        return next((keyword for keyword in keywords if isfinite(self.get_number(keyword))), "")

    def get_velocity(self, keyword: str) -> float:
        """Return a velocity in km/s. The card is in km/s unless its comment states m/s."""
        is_metres = re.search(r"\bm(/s|[ .]?s-1)", self.get_comment(keyword))
        return self.get_number(keyword) / (1000 if is_metres else 1)


class MergedHeader(Header):
    """Several headers or mappings, of which the first that has a keyword gives its value."""

    def __init__(self, *sources: Header | Mapping[str, Any]) -> None:
        self._sources = sources

    def get(self, keyword: str) -> Any:
        for source in self._sources:
            if (value := source.get(keyword)) is not None:
                return value
        return None

    def get_comment(self, keyword: str) -> str:
        for source in self._sources:
            if source.get(keyword) is not None:
                return source.get_comment(keyword) if isinstance(source, Header) else ""
        return ""


class TextHeader(Header):
    """The keywords of a text file, with their comments."""

    def __init__(self, values: Mapping[str, Any], comments: Mapping[str, str]) -> None:
        self._values = values
        self._comments = comments

    def get(self, keyword: str) -> Any:
        return self._values.get(keyword)

    def get_comment(self, keyword: str) -> str:
        return self._comments.get(keyword, "")
