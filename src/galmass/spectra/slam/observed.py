"""Observed stars with known labels, for training or for reference."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from galmass.errors import CatalogError
from galmass.spectra import steps
from galmass.spectra.batch import Info, Spectra, Spectrum
from galmass.spectra.dereddening import color_columns
from galmass.spectra.formats import read_file
from galmass.spectra.matching import FILE_KEYS
from galmass.spectra.settings import Settings
from galmass.spectra.slam.model import COLORS, USUAL_LABELS
from galmass.spectra.slam.preparing import Quirks, by_lines, prepared
from galmass.spectra.slam.resampling import Observed
from galmass.spectra.slam.sets import TrainingSet, check_size, usual_name, without_placeholders
from galmass.spectra.slam.synthetic import Request
from galmass.spectra.wording import warn_of_text
from galmass.tracers.columns import Finder, open_table, text_error
from galmass.tracers.dust import NoReddeningError
from galmass.tracers.names import parse

type Array = np.ndarray
_FILES_AT_ONCE = 100


def at_rest(spectra: Spectra, wavelength: Array, resolution: float) -> tuple[Observed, Quirks]:
    """On a model's pixels, as `label` would have them."""
    parts = []
    for chunk in spectra.chunks():
        pixels, _, redshift = steps.at_rest(chunk, Settings(), chunk.records["note"].copy())
        seen, quirks = prepared(chunk, by_lines(pixels, redshift), wavelength, resolution)
        parts.append((*seen, *quirks))
    flux, ivar, *rest = map(np.concatenate, zip(*parts, strict=True))
    return Observed(flux, ivar), Quirks(*rest)


def read_stars(source: Any, request: Request, air: bool | None) -> TrainingSet:
    """From a table of files and labels. Relative paths start from the table's own folder."""
    finder = open_table(source)
    files = next(iter(finder.candidates(FILE_KEYS)), None)
    if files is None:
        raise CatalogError(
            "Spectra with labels must be a grid, or a table whose column file names each star's "
            f"spectrum. {finder.listing()}"
        )
    names, labels = _labels(finder, request)
    check_size(len(labels), len(request.wavelength))
    folder = Path(source).expanduser().parent if isinstance(source, str | os.PathLike) else Path()
    rows = next((x.numbers for x in finder.candidates(["row"])), finder.blank())
    listed = list(zip(files.text.fillna(""), rows, strict=True))
    parts, failures = [], Counter[str]()
    held: dict[str, list[Spectrum]] = {}
    for start in range(0, len(listed), _FILES_AT_ONCE):
        batch = listed[start : start + _FILES_AT_ONCE]
        held = {
            x: held.get(x) or list(read_file(x, air, str(folder))) for x, _ in dict(batch).items()
        }
        spectra = Spectra.stack([_one_of(held[name], row) for name, row in batch])
        failures.update(reason for reason in spectra.records["reason"] if reason)
        parts.append(at_rest(spectra, request.wavelength, request.resolution)[0])
    if failures.total() == len(listed):
        raise CatalogError(
            f"None of the listed spectra could be used: {listed[0][0]} was {next(iter(failures))}."
        )
    request.notes.extend(
        f"Listed spectra that were {why}: {count:,}" for why, count in failures.most_common(5)
    )
    try:
        colors = color_columns(finder, None, required=False)
    except NoReddeningError:
        colors = {}
        request.notes.append("The table has no column ebv, so its photometry was not used.")
    values = np.array([colors.get(f"{name}0", finder.blank()) for name in COLORS], float).T
    seen = Observed(*map(np.vstack, zip(*parts, strict=True)))
    return TrainingSet(request.wavelength, request.resolution, seen, names, labels, COLORS, values)


def _labels(finder: Finder, request: Request) -> tuple[tuple[str, ...], Array]:
    columns = {parse(usual_name(x.name))[0]: x for x in reversed(finder.table.columns)}
    wanted = request.names or [name for name in USUAL_LABELS if parse(name)[0] in columns]
    keys = [parse(usual_name(name))[0] for name in wanted]
    if not wanted or not set(keys) <= set(columns):
        raise CatalogError(
            f"The table lacks {'some of ' if wanted else ''}{', '.join(wanted or USUAL_LABELS)}. "
            f"Name its labels. {finder.listing()}"
        )
    for name, key in zip(wanted, keys, strict=True):
        if np.isnan(columns[key].numbers).all() and columns[key].other_text.any():
            raise text_error(columns[key], name)
    warn_of_text({columns[key].name: columns[key].other_text for key in keys}, stacklevel=5)
    values = np.array([columns[key].numbers for key in keys], float).T
    names = tuple(map(usual_name, wanted))
    return names, without_placeholders(names, values)


def _one_of(spectra: list[Spectrum], row: float) -> Spectrum:
    found = [one for one in spectra if np.isnan(row) or one.info.row == row]
    if len(found) == 1:
        return found[0]
    unclear = "not told apart from the others of its file by a column row"
    return Spectrum(Info(reason=spectra[0].info.reason or unclear))
