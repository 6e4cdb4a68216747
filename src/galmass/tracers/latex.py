"""Plain text for the LaTeX and Greek letters in column names and units."""

import re

_SYMBOLS = str.maketrans(
    {
        "\N{GREEK SMALL LETTER ALPHA}": "alpha",
        "\N{GREEK SMALL LETTER DELTA}": "delta",
        "\N{GREEK SMALL LETTER MU}": "mu",
        "\N{MICRO SIGN}": "mu",
        "\N{GREEK SMALL LETTER SIGMA}": "sigma",
        "\N{GREEK PI SYMBOL}": "varpi",
        "\N{CIRCLED DOT OPERATOR}": "sun",
    }
)
_REPLACEMENTS = {
    r"\\(math|text)[a-z]*|\\(rm|it|bf|sc|left|right|colhead|star|ast)(?![a-z])": "",
    r"\\[,;:! ]|~": " ",
    r"\\ell": "l",
    r"\\odot": "sun",
    r"\^?\{?\\circ": "deg",
    r"[\\${}]": "",
}


def strip_latex(text: str) -> str:
    r"""Remove markup and spell out symbols: ``$\mu_\mathrm{b}$`` becomes ``mu_b``."""
    for pattern, replacement in _REPLACEMENTS.items():
        text = re.sub(pattern, replacement, text)
    return text.translate(_SYMBOLS).strip()
