"""A survey catalog's velocities, in a form that is small enough to send to every worker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from galmass.errors import CatalogError, OptionError
from galmass.spectra.matching import Index, index_of
from galmass.spectra.wording import warn_of_text

if TYPE_CHECKING:
    from galmass.tracers.columns import Field, Finder

type Array = np.ndarray
FLAGGED_NOTE = "the catalog's velocity is not used: its quality flags mark a failed fit"


@dataclass(frozen=True, eq=False)
class Velocities:
    """The rows of a catalog that have a velocity.

    Attributes:
        values: Velocities and errors in km/s, as (2, row).
        flagged: The rows whose velocity is not used, because of their quality flags.
    """

    index: Index
    values: Array
    flagged: Index

    def look_up(self, records: Array) -> Array:
        """The velocity and the error of each spectrum, NaN if it is not listed."""
        rows = self.index.rows(records)
        values = np.full((2, len(rows)), np.nan)
        values[:, rows >= 0] = self.values[:, rows[rows >= 0]]
        return values


def read_velocities(source: Any, columns: Mapping[str, str | None] | None) -> Velocities | None:
    """From any table that galmass reads. Of rows with the same key, the most precise is used.

    Args:
        source: The table, or None.
        columns: As for `fit_mass`; "obsid" names the column of the spectra's ids.
    """
    if source is None:
        if columns:
            raise OptionError("Columns were named, but there is no catalog to find them in.")
        return None
    from galmass.tracers.columns import Finder, open_table
    from galmass.tracers.desi_backup import correct_backup_velocities
    from galmass.tracers.flags import find_desi_non_stars, find_failed_fits
    from galmass.tracers.placeholders import find_placeholders
    from galmass.tracers.plausibility import check_velocity
    from galmass.tracers.velocity_frames import HELIOCENTRIC, get_stated_frame

    named = {"source_id" if ours == "obsid" else ours: x for ours, x in (columns or {}).items()}
    finder = open_table(source, named)
    field = finder.value("radial_velocity")
    if (z := _redshifts(finder, field)) is not None:
        finder = Finder(finder.table, named | {"radial_velocity": z}, {z: "redshift"})
        field = finder.value("radial_velocity")
    if field is None:
        raise finder.not_found("radial velocities", ["radial_velocity"])
    if (frame := get_stated_frame(finder, field)) != HELIOCENTRIC:
        raise CatalogError(
            f'The catalog gives "{field.column.name}" in another rest frame ({frame}). Convert '
            "it to heliocentric velocities, or name a column of those."
        )
    if field.unit != "redshift":
        check_velocity(finder, field)
    values = np.stack([finder.take(field), finder.take(finder.error(field))])
    warn_of_text(finder.texts, stacklevel=3)
    values[0, find_placeholders(values[0], values[1])] = np.nan
    values[1, values[1] <= 0] = np.nan
    values = np.stack(correct_backup_velocities(finder, field, *values))
    index, rows = index_of(finder, "source_id", np.isfinite(values[0]), values[1], "a velocity")
    is_failed = (find_failed_fits(finder, needs_labels=False) | find_desi_non_stars(finder))[rows]
    return Velocities(
        index.select(~is_failed), values[:, rows[~is_failed]], index.select(is_failed)
    )


def _redshifts(finder: Finder, field: Field | None) -> str | None:
    """The column to read as redshifts, though most rows be galaxies. Magnitudes are too large."""
    from galmass.tracers.names import REDSHIFT_KEYS, parse

    for column in [field.column] if field else finder.candidates(REDSHIFT_KEYS):
        key, unit = parse(column.name)
        if key in REDSHIFT_KEYS and not unit and np.mean(column.numbers > 8) < 0.1:
            return column.name
    return None
