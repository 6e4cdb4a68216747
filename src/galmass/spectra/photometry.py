"""Stars' colours and Gaia data, in a form that is small enough to send to every worker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from galmass.spectra.matching import Index
from galmass.spectra.slam.colors import Colors

type Array = np.ndarray
GAIA_ID = "GaiaDR3"
GAIA_VARIABLE = "gaia_variable"
"""1 for a variable star, 0 for one that is no RR Lyrae star, and NaN where Gaia does not tell."""
NO_KEYS = "To be matched to these spectra, the colours need a column obsid or file, or positions."
_REDDENING = {"bp_g": 0.49, "g_rp": 0.94, "bp_rp": 1.43, "j_h": 0.26}  # of an A star, over E(B-V)
_EBV_ERROR = 0.15  # of itself


@dataclass(frozen=True, eq=False)
class Photometry:
    """The rows of a table, for `label`.

    Attributes:
        columns: Under the names of the paper's Table 1, and ``bp_rp0`` and so on for colours
            that are free of dust. A missing Gaia id is 0.
        index: None if the rows are in the order of the spectra.
        order: The row of each of the index's keys.
        names: Of the stars, if the table has them.
        note: What was assumed, for the stars that have colours.
    """

    columns: dict[str, Array]
    index: Index | None = None
    order: Array | None = None
    names: Array | None = None
    note: str = ""

    @classmethod
    def blank(cls, count: int) -> Photometry:
        return cls({"EBV": np.full(count, np.nan)})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def rows(self, rows: Array | slice) -> Photometry:
        """Those rows, in order."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Photometry(columns, note=self.note)

    def of(self, records: Array) -> Photometry:
        """A row for each spectrum, which is blank if it is not listed."""
        if self.index is None or self.order is None:
            return self
        places = self.index.rows(records)
        return self.or_blank(np.where(places < 0, -1, self.order[places]))

    def or_blank(self, rows: Array) -> Photometry:
        """Those rows, with a blank one for each -1."""
        found = self.rows(rows)
        for name, values in found.columns.items():
            values[rows < 0] = 0 if name == GAIA_ID else np.nan
        return found

    def colors(self, names: Sequence[str]) -> Colors:
        """An error in E(B-V) moves them all together."""
        blank, shape = np.full(len(self), np.nan), (len(names), len(self))
        values, errors = (
            np.array([self.columns.get(f"{start}{x}0", blank) for x in names], float)
            .reshape(shape)
            .T
            for start in ("", "e_")
        )
        ebv = np.nan_to_num(self.columns.get("EBV", blank))
        dust = _EBV_ERROR * np.outer(ebv, [_REDDENING[name] for name in names])
        own = np.nan_to_num(errors)[..., None] ** 2 * np.eye(len(names))
        return Colors(values, own + dust[:, None] * dust[..., None])

    def shown(self) -> dict[str, Array]:
        """The columns of the results. They are held in single precision, which has seven digits."""
        shown = {name: self.columns[name] for name in self.shown_names}
        return {
            name: x if name == GAIA_ID else x.astype(float).round(6) for name, x in shown.items()
        }

    @property
    def shown_names(self) -> list[str]:
        return [name for name in self.columns if name not in [f"e_{x}0" for x in _REDDENING]]
