"""The Fortran namelists of a FERRE header, through f90nml."""

import re
from itertools import islice
from typing import IO, Any

import f90nml

from galmass.errors import SpectrumError

_MAX_LINES = 1000
_MAX_LINE_LENGTH = 2000
_MAX_CHARACTERS = 50_000
_MAX_VALUES = 10_000
_STRING_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|![^\n]*""")
_TERMINATOR = re.compile(r"""[^'"]*?(/|[&$]end\b)""", re.IGNORECASE)


def read_namelist(text: IO[str]) -> dict[str, list[Any]]:
    """Read one &SYNTH group. Return each variable as a list, with None for unset elements."""
    source, code = _read_group(text)
    # f90nml allocates whatever a repeat count or a subscript asks for.
    subscripts = re.findall(r"\(([^)]*)\)", code)
    sizes = re.findall(r"(\d+)\s*\*", code) + re.findall(r"\d+", " ".join(subscripts))
    if sum(map(int, sizes)) > _MAX_VALUES or "," in "".join(subscripts):
        raise SpectrumError("its header has a repeat count or a subscript that is too large")
    # Compilers read "N_P(1) = 3, 4" as "N_P(1:) = 3, 4", but f90nml drops the later values.
    group = f90nml.reads(re.sub(r"\(\s*(\d+)\s*\)(\s*=)", r"(\1:)\2", source))["synth"]
    variables = {}
    for name, value in group.items():
        first_index = group.start_index.get(name, [1])[0] or 1
        values = value if isinstance(value, list) else [value]
        variables[name.upper()] = [None] * (first_index - 1) + values
    return variables


def _read_group(text: IO[str]) -> tuple[str, str]:
    """Return the lines up to the group's terminator, and the same without strings or comments."""
    source = ""
    for line in islice(iter(lambda: text.readline(_MAX_LINE_LENGTH), ""), _MAX_LINES):
        source += line
        if len(source) > _MAX_CHARACTERS:
            break
        if "/" in line or "end" in line.lower():
            code = _STRING_OR_COMMENT.sub(" ", source)
            if match := _TERMINATOR.match(code):
                if re.search("""['"]""", code):  # f90nml cannot recover from an open quote
                    break
                return source, match[0]
    raise SpectrumError("its header does not end in a slash, or has an unclosed quote")
