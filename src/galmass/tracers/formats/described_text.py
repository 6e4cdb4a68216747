"""Text formats whose headers describe their columns: ECSV, IPAC and CDS/MRT."""

import re
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from galmass.errors import CatalogError
from galmass.tracers.memory import from_memory
from galmass.tracers.sky_frames import apply_keywords
from galmass.tracers.table import NUMBER, RawTable

_CDS_HEADING = "byte-by-byte description"
# Backslash lines, one to four header lines between pipes, and then a row without a pipe.
_IPAC_START = re.compile(
    r"(?:\\.*\n|[ \t]*\n)*(?:\|.*\|[ \t]*\n){1,4}\n*[^|\n]*[^|\s][^|\n]*(?:\n|$)"
)


def is_ecsv(head: str) -> bool:
    """Whether a file that starts with `head` is ECSV."""
    return "%ECSV" in head[:20]


def is_ipac(head: str) -> bool:
    """Whether a file that starts with `head` is an IPAC table."""
    return bool(_IPAC_START.match(head))


def is_mrt(head: str) -> bool:
    """Whether a file that starts with `head` has its own byte-by-byte description."""
    return f"\n{_CDS_HEADING}" in f"\n{head.lower()}"


def read_ecsv(lines: list[str]) -> RawTable:
    """The Gaia archive writes "null" for a missing value."""
    from astropy.io import ascii

    _reject_second_header(lines, "# %ECSV")
    blanks = [("", "0"), ("null", "0")]
    return from_memory(ascii.read(lines, format="ecsv", guess=False, fill_values=blanks))


def read_ipac(lines: list[str]) -> RawTable:
    """Read a table, with the frame in its keywords."""
    from astropy.io import ascii

    _reject_second_header(lines, r"\|")
    source = ascii.read(lines, format="ipac", guess=False)
    table = from_memory(source)
    keywords = source.meta.get("keywords", {})
    apply_keywords(table, {key: entry["value"] for key, entry in keywords.items()})
    return table


def find_cds_description(path: Path) -> list[str]:
    """The byte-by-byte description of `path` in the ReadMe beside it, or an empty list."""
    readme = path.with_name("ReadMe")
    if not readme.is_file():
        return []
    lines = readme.read_text("latin-1").splitlines()
    name = re.sub(r"\.(gz|bz2|xz|zip)$", "", path.name)
    for start, line in enumerate(lines):
        if match := re.match(f"{_CDS_HEADING} of file:(.*)", line, re.IGNORECASE):
            patterns = match[1].replace(",", " ").split()
            if any(fnmatch(name, pattern.removesuffix(".gz")) for pattern in patterns):
                rules = [i for i in range(start, len(lines)) if lines[i].startswith("------")]
                return lines[start : rules[2] + 1]
    return []


def read_cds(lines: list[str], description: list[str]) -> RawTable:
    """Read the cells as text, since tables mark missing values in more ways than they declare.

    Args:
        description: From `find_cds_description`; empty if `lines` start with their own.
    """
    from astropy.io import ascii

    if not description:
        _reject_second_header(lines, _CDS_HEADING)
        if not lines[-1].endswith("\n") and len(lines[-1]) < len(lines[-2].rstrip()):
            raise CatalogError("its last line is cut short")
    reader = ascii.get_reader(reader_cls=ascii.Cds, fill_values=[])
    reader.header.col_type_map = dict.fromkeys(reader.header.col_type_map, ascii.StrType)
    table = from_memory(reader.read(description + [line.rstrip("\n") for line in lines]))
    for index, declared in enumerate(reader.header.cols):
        column = table.columns[index]
        # astropy misses a "?=" that follows "*", and compares "-99" with "-99.0" as text.
        match = re.match(rf"\S*\?=({NUMBER})", declared.description)
        null = match[1] if match else getattr(declared, "null", "")
        if re.fullmatch(NUMBER, null):
            is_null = np.ma.getmaskarray(column.cells) | (column.numbers == float(null))
            table.columns[index] = replace(column, cells=np.ma.array(column.cells, mask=is_null))
    return table


def _reject_second_header(lines: list[str], pattern: str) -> None:
    """astropy would read two concatenated tables under the first one's header."""
    matches = re.compile(pattern, re.IGNORECASE).match
    indices = [index for index, line in enumerate(lines) if matches(line)]
    for count, index in enumerate(indices):
        if index != indices[0] + count:
            raise CatalogError(
                f"line {index + 1} starts a second table. Save each table in its own file"
            )
