"""The colours of the figures. Readers who are colour-blind can tell them apart."""

BLUE = "#1f5fa8"
GREY = "#b4b4b4"
OTHERS = ["#d55e00", "#009e73", "#cc79a7", "#333333", "#e69f00"]

LINE_NAMES = [r"H$\beta$", r"H$\gamma$", r"H$\delta$"]
_LABEL_NAMES = {"Teff": r"$T_\mathrm{eff}$ [K]", "logg": r"$\log g$", "FeH": "[Fe/H]"}


def plain_text(text: str) -> str:
    """A user's words, which matplotlib must not take for mathematics."""
    return text.replace("$", r"\$")


def label_name(name: str) -> str:
    return _LABEL_NAMES.get(name, plain_text(name))
