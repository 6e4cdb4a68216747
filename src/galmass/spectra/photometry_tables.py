"""A user's table of colours or magnitudes, and of Gaia's astrometry, to `Photometry`."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from galmass.errors import CatalogError, OptionError
from galmass.option_syntax import format_option, rename_option
from galmass.spectra.dereddening import AS_CLEAR, color_columns, with_errors
from galmass.spectra.matching import NoKeysError, index_of
from galmass.spectra.photometry import GAIA_ID, GAIA_VARIABLE, Photometry
from galmass.spectra.slam.model import COLORS
from galmass.spectra.wording import counted, warn_of_text
from galmass.tracers import dust
from galmass.tracers.columns import Finder, open_table
from galmass.tracers.labels import has_gaia_ids, read_labels
from galmass.tracers.names import VALUE_KEYS
from galmass.tracers.table import floats
from galmass.tracers.variability import read_variability

type Array = np.ndarray
_MOST_NAMED = 200_000  # rows: more spectra than can be in memory, where names are matched


def read_photometry(
    source: Any, columns: Mapping[str, str | None] | None = None, ebv: Any = None
) -> Photometry | None:
    """From any table that galmass reads, or an array of the four colours; None from None.

    Args:
        columns: As for `fit_mass`; "obsid" names the column of the spectra's ids.
        ebv: One E(B-V) for all, or "sfd".
    """
    if source is None:
        if columns or ebv is not None:
            raise OptionError(
                f"{format_option('ebv')} and {format_option('color_columns')} are for "
                f"{format_option('colors')}, but there is no such table."
            )
        return None
    dust.check_ebv(ebv)
    if not isinstance(columns or {}, Mapping):
        raise OptionError('color_columns must be a dict, as in {"ebv": "reddening"}.')
    # The reader's name for Gaia's id is source_id, so the spectra's id borrows that of a name.
    named = {"name" if ours == "obsid" else ours: x for ours, x in (columns or {}).items()}
    with rename_option("columns", "color_columns"):
        finder = open_table(_as_table(source), named)
        found = _astrometry(finder) | color_columns(finder, ebv)
        if (variability := read_variability(finder)) is not None:
            found[GAIA_VARIABLE] = variability
    found = {name: x if name == GAIA_ID else x.astype(np.float32) for name, x in found.items()}
    warn_of_text(finder.texts, stacklevel=3)
    note = "; ".join(x for x in finder.notes if x == AS_CLEAR or "was not used" in x)
    photometry = Photometry(found, note=note)
    if len(photometry) <= _MOST_NAMED and (
        column := next(iter(finder.candidates(VALUE_KEYS["name"])), None)
    ):
        photometry = replace(photometry, names=column.text.fillna("").to_numpy(str))
    every, brightness = np.ones(len(photometry), bool), found.get("Gmag", finder.blank())
    try:
        index, order = index_of(finder, "name", every, brightness, "colours")
    except NoKeysError:
        if {"ra", "dec", "name"} & set(named):
            raise
        return photometry
    return replace(photometry, index=index, order=order)


def aligned(photometry: Photometry, records: Array) -> Photometry:
    """A row for each spectrum: by a key that both have, or else by name, or else by order."""
    if photometry.index and photometry.index.can_match(records):
        return photometry.of(records)
    if photometry.names is not None:
        rows = {name: row for row, name in enumerate(photometry.names) if name}
        places = np.array([rows.get(name.strip(), -1) for name in records["name"]])
        if len(rows) == np.count_nonzero(photometry.names) and (places >= 0).any():
            return photometry.or_blank(places)
    if len(photometry) != len(records):
        raise CatalogError(
            f"There are colours for {len(photometry):,}, but {counted(len(records), 'spectrum')}. "
            "Give a row for each, in order; or ids, files, positions or names that the spectra "
            "have too."
        )
    notes = [photometry.note] if photometry.note else []
    if photometry.index:
        notes.append(f"colours matched by order, not by {photometry.index.by}")
    return Photometry(photometry.columns, note="; ".join(notes))


def _as_table(source: Any) -> Any:
    """Numbers without names are the four colours; one star's may come without a list."""
    if isinstance(source, list | tuple | np.ndarray) and not getattr(
        getattr(source, "dtype", None), "names", None
    ):
        with suppress(TypeError, ValueError):
            if (values := np.atleast_2d(floats(source))).shape[1:] == (len(COLORS),):
                return dict(zip(COLORS, values.T, strict=True))
        raise CatalogError(
            f"An array of colours must be (star, 4): {', '.join(COLORS)}, NaN if missing."
        )
    if isinstance(source, pd.Series) and isinstance(source.name, str):
        return source.to_frame()
    if isinstance(source, Mapping | pd.Series):
        return {name: [x] if np.ndim(x) == 0 else x for name, x in source.items()}
    return source


def _astrometry(finder: Finder) -> dict[str, Array]:
    found = {}
    ids = read_labels(finder).get("source_id")
    if ids is not None and (has_gaia_ids(finder) or "source_id" in finder.chosen):
        if any("lost digits" in note for note in finder.notes):
            warnings.warn(
                "The Gaia ids are floats that have lost digits, and are left out.", stacklevel=5
            )
        found[GAIA_ID] = _last_numbers(ids)
    if parallax := with_errors(finder, "parallax"):
        values, errors = parallax
        found |= {
            "parallax": values,
            "parallax_error": errors,
            "d": 1 / np.where(values > 0, values, np.nan),
        }
    for name in ("pmra", "pmdec"):
        if field := finder.value(name):
            found |= {name: finder.take(field), f"{name}_error": finder.take(finder.error(field))}
    if "pmra" in found and (field := finder.correlation(finder.used["pmra"])):
        found[field.name] = finder.take(field)
    return found


def _last_numbers(ids: Any) -> Array:
    """That of "Gaia DR3 123" is 123. Without one it is 0."""
    texts = pa.array(pd.Series(ids).astype("string[pyarrow]"))
    digits = pc.struct_field(pc.extract_regex(texts, r"(?:^| )(?P<id>[0-9]{1,19})$"), "id")
    return np.array(digits.cast(pa.uint64()).fill_null(0)).view(np.int64)
