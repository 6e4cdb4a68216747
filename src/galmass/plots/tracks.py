"""A user's evolutionary tracks, for the Kiel diagram."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from galmass.errors import CatalogError
from galmass.spectra.wording import warn_of_text
from galmass.tracers.columns import Finder, open_table

_SUN_LOGG, _SUN_TEFF = 4.438, 5772.0


def read_tracks(tracks: Any) -> pd.DataFrame:
    """The ``track``, ``Teff`` and ``logg`` of each point, from what `plot_kiel` takes."""
    if isinstance(tracks, list | tuple):
        named = [(Path(x).stem if isinstance(x, str | Path) else "", x) for x in tracks]
    elif isinstance(tracks, Mapping) and all(map(_is_table, tracks.values())):
        named = list(tracks.items())
    else:
        named = [("", tracks)]
    parts = [
        _points(open_table(table), str(name) or f"track {i}")
        for i, (name, table) in enumerate(named, 1)
    ]
    return pd.concat(parts, ignore_index=True)


def _is_table(value: Any) -> bool:
    return isinstance(value, str | Path | Mapping) or hasattr(value, "columns")


def _points(finder: Finder, name: str) -> pd.DataFrame:
    def numbers(keys: str) -> np.ndarray:
        for column in finder.candidates(keys.split()):
            warn_of_text({column.name: column.other_text}, stacklevel=1)
            return column.numbers
        return finder.blank()

    teff = np.fmin(numbers("teff te"), 10 ** numbers("logteff logte logt").clip(0, 7))
    mass, luminosity = numbers("mass mmsun mmo starmass"), numbers("logl logllsun logllo")
    with np.errstate(all="ignore"):
        derived = _SUN_LOGG + np.log10(mass * (teff / _SUN_TEFF) ** 4) - luminosity
    logg = np.where(np.isnan(logg := numbers("logg")), derived, logg)
    if not np.isfinite(teff + logg).any():
        raise CatalogError(
            "Tracks need the columns Teff or logTeff, and logg or else mass and logL, as "
            "plain numbers. " + finder.listing()
        )
    names: Any = name
    for column in finder.candidates(["track", "name", "feh", "mh"])[:1]:
        is_number = np.isfinite(column.numbers).any()
        names = (
            [f"{column.name} = {x:g}" for x in column.numbers]
            if is_number
            else column.text.fillna(name)
        )
    return pd.DataFrame(
        {"track": np.broadcast_to(np.asarray(names, object), len(teff)), "Teff": teff, "logg": logg}
    )
