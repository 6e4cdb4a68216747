"""Classes, labels, line indices and Balmer profiles of any spectra, as tables."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from galmass.errors import CatalogError
from galmass.option_syntax import format_option
from galmass.spectra import bands as known_bands
from galmass.spectra import steps
from galmass.spectra.batch import CHUNK_PIXELS, Columns, Spectra
from galmass.spectra.catalog import FLAGGED_NOTE, read_velocities
from galmass.spectra.output import as_arrow, as_frame, numeric_ids, with_numeric_ids
from galmass.spectra.photometry import NO_KEYS
from galmass.spectra.photometry_tables import aligned, read_photometry
from galmass.spectra.reading import batches, read
from galmass.spectra.settings import Settings
from galmass.spectra.slam.model import LabelModel
from galmass.spectra.slam.storage import as_model
from galmass.spectra.threads import in_threads

_GPU_PIXELS = 4_000_000  # in a batch: about a thousand LAMOST spectra


def classify(
    spectra: Any,
    *,
    catalog: Any = None,
    columns: Mapping[str, str | None] | None = None,
    air: bool | None = None,
    clean: bool = True,
    min_snr: float = 0,
    min_latitude: float = 0,
    label: Any = False,
    colors: Any = None,
    color_columns: Mapping[str, str | None] | None = None,
    ebv: float | str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Find the blue horizontal-branch stars and blue stragglers.

    Args:
        spectra: `Spectra`, or whatever `read` takes. Files are read a batch at a time.
        catalog: A table of the survey's velocities, which are used before those in the files. Its
            rows are matched by obsid, specobjid or targetid, else by file, else by position.
        columns: The catalog's names where they are unusual, as in ``{"radial_velocity": "v"}``.
        air: Whether the wavelengths are in air, for files that do not say.
        clean: Whether to drop bad pixels, spikes and dips, and degrade to R = 1800.
        min_snr: Spectra with a lower ``SNRg`` are not measured. The paper has 10.
        min_latitude: Nor are those nearer the Galactic plane, in degrees. The paper has 20.
        label: Whether to add the columns of `label` for the A stars; or the model to do it with.
        colors: For those labels. This and the next two are as for `label`.
        progress: Whether to show a bar if it takes a while.

    Returns:
        A row for each spectrum and for each file that gave none, in order, with the columns of the
        paper's Table 1. ``Type`` is "BHB", "BS" or "other", or "" if it could not be told.
        ``reason`` says why a measure or the class is missing, and ``note`` has other remarks.
    """
    model, photometry = model_for(label), read_photometry(colors, color_columns, ebv)
    velocities = read_velocities(catalog, columns)
    settings = Settings(velocities, air, clean, min_snr, min_latitude, model, photometry)
    return _table(spectra, progress, steps.classify, settings)


def label(
    spectra: Any,
    colors: Any = None,
    *,
    model: Any = None,
    color_columns: Mapping[str, str | None] | None = None,
    ebv: float | str | None = None,
    catalog: Any = None,
    columns: Mapping[str, str | None] | None = None,
    air: bool | None = None,
    clean: bool = True,
    gpu: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Temperatures, gravities and metallicities, and the probability of a BHB star.

    Args:
        spectra: `Spectra`, or whatever `read` takes.
        colors: A table of Gaia and 2MASS magnitudes with ``ebv``; or of any of the colours
            ``bp_g``, ``g_rp``, ``bp_rp`` and ``j_h``; or an array of those four. Colours without
            E(B-V) are taken as free of dust. Rows are matched by obsid, file or position, or else
            by order. Errors go in ``bp_rp_error`` and so on.
        model: A path, a `LabelModel` or a fitted `Slam`; by default the built-in one, for A stars.
        color_columns: That table's names where they are unusual, as in ``{"ebv": "reddening"}``.
        ebv: One E(B-V) for all stars, or "sfd" for the map of dustmaps.
        gpu: Whether to run the heavy part of the fit through JAX, which must have a GPU.

    The other arguments are those of `classify`.

    Returns:
        A row for each spectrum, in order: ``Teff``, ``logg``, ``FeH``, their errors ``e_Teff`` and
        so on, ``p_BHB``, ``chi2`` and ``label_flag``. A star that the model does not fit has NaN,
        and a ``reason``.
    """
    model, photometry = as_model(model), read_photometry(colors, color_columns, ebv)
    velocities = read_velocities(catalog, columns)
    settings = Settings(velocities, air, clean, model=model, photometry=photometry, gpu=gpu)
    return _table(spectra, progress, steps.label, settings)


def model_for(label: Any) -> LabelModel | None:
    """What the option ``label`` asks for."""
    if isinstance(label, bool | np.bool_):
        return as_model(None) if label else None
    return as_model(label)


def line_indices(
    spectra: Any,
    bands: str | Iterable[str] | Mapping[str, Any] | None = None,
    *,
    catalog: Any = None,
    columns: Mapping[str, str | None] | None = None,
    air: bool | None = None,
    clean: bool = True,
    progress: bool = True,
) -> pd.DataFrame:
    """Equivalent widths in Angstroms, as ``EW_<name>`` and ``e_EW_<name>``.

    ``bands`` names some of `BANDS`, or gives your own as ``{name: (line, blue, red)}``, each a
    (low, high) pair of rest wavelengths in vacuum. By default all of `BANDS` are measured. The
    other arguments are those of `classify`.
    """
    settings = Settings(read_velocities(catalog, columns), air, clean)
    return _table(spectra, progress, steps.line_indices, settings, known_bands.chosen(bands))


def balmer_profiles(
    spectra: Any,
    *,
    catalog: Any = None,
    columns: Mapping[str, str | None] | None = None,
    air: bool | None = None,
    clean: bool = True,
    progress: bool = True,
) -> pd.DataFrame:
    """D0.2, fm, b and c of H-beta, H-gamma and H-delta, whether or not the star is of type A.

    The arguments are those of `classify`.
    """
    settings = Settings(read_velocities(catalog, columns), air, clean)
    return _table(spectra, progress, steps.balmer_profiles, settings)


def _table(
    source: Any, progress: bool, step: Callable[..., Columns], settings: Settings, *options: Any
) -> pd.DataFrame:
    passed_over: Counter[str] = Counter()
    source, settings = matched(source, settings)
    pixels, parts = _GPU_PIXELS if settings.gpu else CHUNK_PIXELS, []

    def jobs() -> Iterator[Callable[[], Columns]]:
        done = 0
        for batch in batches(source, settings.air, passed_over, pixels):
            yield partial(step, batch, settings.for_rows(slice(done, done + len(batch))), *options)
            done += len(batch)

    with tqdm(unit=" spectra", delay=2, leave=False, disable=not progress) as bar:
        for part in in_threads(jobs()):
            parts.append(part)
            bar.update(len(part["row"]))
    table: pa.Table = as_arrow(steps.joined(parts))
    frame = as_frame(with_numeric_ids(table) if numeric_ids(table) else table)
    frame.attrs["passed_over"] = dict(passed_over)
    if settings.catalog is not None and not _has_catalog_match(frame):
        message = f"No spectrum matches a row of the catalog by its {settings.catalog.index.by}."
        warnings.warn(message, stacklevel=3)
    if (photometry := settings.photometry) and photometry.index:
        is_listed = frame[photometry.shown_names].notna().any(axis=None)
        message = (
            f"No spectrum matches a row of {format_option('colors')} by its {photometry.index.by}."
        )
        if not is_listed:
            warnings.warn(message, stacklevel=3)
    return frame


def _has_catalog_match(frame: pd.DataFrame) -> bool:
    is_flagged = frame["note"].str.contains(FLAGGED_NOTE, regex=False)
    return bool(((frame["rv_source"] == "catalog") | is_flagged).any())


def matched(source: Any, settings: Settings) -> tuple[Any, Settings]:
    """Colours that cannot be looked up a batch at a time are put in the spectra's order."""
    photometry = settings.photometry
    if photometry is None:
        return source, settings
    index = photometry.index
    if index and (not isinstance(source, Spectra) or index.can_match(source.records)):
        return source, settings
    spectra = read(source, air=settings.air)
    if isinstance(source, str | os.PathLike) and len(set(spectra.records["file"])) > 1:
        raise CatalogError(NO_KEYS)
    return spectra, replace(settings, photometry=aligned(photometry, spectra.records))
