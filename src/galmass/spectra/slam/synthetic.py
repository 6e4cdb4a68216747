"""Files of synthetic spectra, degraded and resampled for training."""

import gzip
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from galmass.errors import OptionError, SpectrumError
from galmass.option_syntax import format_option
from galmass.spectra.batch import CHUNK_PIXELS, Spectra
from galmass.spectra.formats.decompression import GZIP_SIGNATURE, open_decompressed
from galmass.spectra.formats.hdus import MAX_BYTES, SIGNATURE
from galmass.spectra.formats.headers import MergedHeader
from galmass.spectra.slam.ferre import Ferre
from galmass.spectra.slam.model import COLORS, USUAL_LABELS
from galmass.spectra.slam.resampling import on_grid
from galmass.spectra.slam.sets import TrainingSet, check_size, observed, usual_name
from galmass.tracers.names import parse

type Array = np.ndarray
_MARGIN = 1.01  # of the wavelength, beyond the model's pixels, for the smoothing
_MICROTURBULENCE = 1.5  # km/s
_ALPHA_KEYS = {"alpha", "alphafe", "afe", "alpham", "am"}
_MAX_COMPRESSION_RATIO = 20
_PARTS = {"FLUX", "WAVELENGTH", "LABELS"}


class Request(NamedTuple):
    """What a training set is to be.

    Attributes:
        names: Of its labels; None for the usual ones.
        fixed: The values at which other axes of a grid are held.
        notes: Receives what was assumed or left out.
    """

    wavelength: Array
    resolution: float
    names: Sequence[str] | None
    fixed: Mapping[str, float]
    notes: list[str]


def is_fits_grid(path: Path) -> bool:
    with path.open("rb") as file:
        signature = file.read(len(SIGNATURE))
    if signature.startswith(GZIP_SIGNATURE):
        with gzip.open(path) as file:
            signature = file.read(len(SIGNATURE))
    if signature != SIGNATURE:
        return False
    with _open_grid(path) as hdus:
        return {hdu.name for hdu in hdus} >= _PARTS


def read_fits(path: Path, request: Request) -> TrainingSet:
    """With the images FLUX (model, pixel) and WAVELENGTH, and the table LABELS."""
    from galmass.spectra.formats.astropy_fits import AstropyHDU
    from galmass.spectra.formats.metadata import is_in_air
    from galmass.spectra.formats.pixel_arrays import convert_to_angstroms

    with _open_grid(path) as hdus:
        flux, wavelength, table, primary = (
            AstropyHDU(hdus[key]) for key in ("FLUX", "WAVELENGTH", "LABELS", 0)
        )
        header = MergedHeader(flux, wavelength, primary)
        model_count = table.shape[0]
        if flux.shape != (model_count, *wavelength.shape) or not all(flux.shape):
            raise SpectrumError("FLUX needs a row for each of LABELS, and a column a WAVELENGTH")
        columns = {
            usual_name(name): table.read_pixels(name.upper())[:, 0]
            for name in hdus["LABELS"].columns.names
        }
        held = _named(request.fixed, list(columns))
        usual = [name for name in USUAL_LABELS if name in columns and name not in held]
        names, kept = _named(request.names or usual, list(columns)), np.ones(model_count, bool)
        for name, value in zip(held, request.fixed.values(), strict=True):
            if not (kept := kept & np.isclose(columns[name], value)).any():
                raise OptionError(f"No model of the grid has {name} = {value:g}.")
        if not names:
            raise SpectrumError("LABELS needs a column Teff, logg or FeH")
        labels = np.array([columns[name][kept] for name in names], float).T
        if len(np.unique(labels, axis=0)) < len(labels):
            raise OptionError(
                f"Several models have the same {', '.join(names)}. Name the grid's other axes in "
                f"labels, or hold them with {format_option('fix')}. Its columns are "
                f"{', '.join(columns)}."
            )
        by_key = {parse(name)[0]: values for name, values in columns.items()}
        colors = {name: by_key[key][kept] for name in COLORS if (key := parse(name)[0]) in by_key}
        check_size(len(labels), len(request.wavelength))
        angstroms = convert_to_angstroms(wavelength.read_image(), wavelength.get_text("BUNIT"))
        air = bool(is_in_air(header, None))
        degrade = _degrader(angstroms, header.get_number("RESOLUT"), air, request)
        rows = (flux.read_image(slice(i, i + 1))[0] for i in np.flatnonzero(kept))
        degraded = np.vstack(list(degrade(rows)))
    values = np.array(list(colors.values()), float).reshape(len(colors), len(labels)).T
    grid = request.wavelength, request.resolution
    return TrainingSet(*grid, observed(degraded), tuple(names), labels, tuple(colors), values)


def read_ferre(path: Path, request: Request) -> TrainingSet:
    """Axes that are held are interpolated away as the rows go by, so only the result is kept."""
    grid = Ferre.open(path)
    axes = dict(zip(map(usual_name, grid.names), grid.axes, strict=True))
    nodes = dict(zip(axes, np.meshgrid(*grid.axes, indexing="ij", sparse=True), strict=True))
    names, held = _held(nodes, request)
    shape = [len(axes[name]) for name in names]
    check_size(int(np.prod(shape)), len(request.wavelength))
    share: Any = np.ones([len(axis) for axis in axes.values()])
    for name, value in held.items():
        step = np.ptp(axes[name]) / max(len(axes[name]) - 1, 1) or 1
        share = share * np.maximum(1 - np.abs(nodes[name] - value) / step, 0).round(9)
    places = np.nonzero(share)
    homes = np.ravel_multi_index([places[list(axes).index(name)] for name in names], shape)

    low, high = request.wavelength[[0, -1]]
    (pixels,) = np.nonzero((grid.wavelength > low / _MARGIN) & (grid.wavelength < high * _MARGIN))
    # Where segments overlap, the earlier one is used.
    pixels = pixels[np.diff(np.maximum.accumulate(grid.wavelength[pixels]), prepend=0) > 0]
    if len(pixels) < 10:
        raise OptionError(
            f"The grid covers {grid.wavelength.min():.0f} to {grid.wavelength.max():.0f} A. Give a "
            f"{format_option('wavelength_range')} within that."
        )
    if np.ptp(resolution := grid.resolution[pixels]) > 0.01 * resolution[0]:
        raise OptionError(
            "The grid's segments differ in resolution. Give one's "
            f"{format_option('wavelength_range')}."
        )
    degrade = _degrader(grid.wavelength[pixels], resolution[0], False, request)
    logs = np.zeros((np.prod(shape), len(request.wavelength)), np.float32)
    rows = (row for block in degrade(grid.rows(share.ravel() > 0, pixels)) for row in block)
    for row, home, part in zip(rows, homes, share[places], strict=True):
        logs[home] += part * np.log(np.where(row > 0, row, np.nan))
    labels = np.stack(np.meshgrid(*(axes[x] for x in names), indexing="ij"), -1).reshape(
        len(logs), -1
    )
    seen = observed(np.exp(logs))
    return TrainingSet(
        request.wavelength, request.resolution, seen, tuple(names), labels, (), labels[:, :0]
    )


@contextmanager
def _open_grid(path: Path) -> Iterator[Any]:
    """Open a FITS grid as an HDUList. Fluxes compress far less than a decompression bomb does."""
    from galmass.spectra.formats.astropy_fits import open_fits

    max_bytes = max(MAX_BYTES, _MAX_COMPRESSION_RATIO * path.stat().st_size)
    with path.open("rb") as file, open_fits(open_decompressed(file, max_bytes)) as hdus:
        yield hdus


def _held(nodes: dict[str, Array], request: Request) -> tuple[list[str], dict[str, Any]]:
    """The labels, and the value of each other axis. The defaults are the paper's."""
    held: dict[str, Any] = dict(
        zip(_named(request.fixed, list(nodes)), request.fixed.values(), strict=True)
    )
    names = _named(request.names or [], list(nodes))
    for name, value in held.items():
        if name in names or not nodes[name].min() - 1e-6 <= value <= nodes[name].max() + 1e-6:
            limits = f"{nodes[name].min():g} to {nodes[name].max():g}"
            raise OptionError(f"{name} can be held only if it is not a label, and at {limits}.")
    for name in [name for name in nodes if name not in (*held, *names)]:
        key, rule = "".join(filter(str.isalnum, name.lower())), None
        if nodes[name].size == 1:
            held[name] = nodes[name]
        elif key in _ALPHA_KEYS and "FeH" in nodes:
            held[name], rule = (
                np.clip(-held.get("FeH", nodes["FeH"]) / 3, 0, 0.5),
                "-[Fe/H]/3, within 0 to 0.5",
            )
        elif "micro" in key or "vdop" in key:
            held[name] = np.log10(_MICROTURBULENCE) if "log" in key else _MICROTURBULENCE
            rule = f"{held[name]:.3g}"
        elif request.names:
            raise OptionError(
                f"The grid's axis {name} must be among the labels, or held with "
                f"{format_option('fix')}."
            )
        if rule:
            held[name] = np.clip(held[name], nodes[name].min(), nodes[name].max())
            request.notes.append(f"{name} was held at {rule}, or as near as the grid goes.")
    order = dict.fromkeys([*USUAL_LABELS, *nodes])
    return names or [name for name in order if name in nodes and name not in held], held


def _named(wanted: Any, present: list[str]) -> list[str]:
    """The grid's own spelling of each name."""
    by_key = {parse(name)[0]: name for name in present}
    if lacking := [str(name) for name in wanted if parse(usual_name(name))[0] not in by_key]:
        raise OptionError(f"The grid has no {', '.join(lacking)}. It has {', '.join(present)}.")
    return [by_key[parse(usual_name(name))[0]] for name in wanted]


def _degrader(
    wavelength: Array, resolution: float, air: bool, request: Request
) -> Callable[[Iterator[Array]], Iterator[Array]]:
    """From rows of flux to blocks of them on the model's pixels."""
    if resolution < 0.99 * request.resolution:
        raise OptionError(
            f"The grid has R = {resolution:g}. Give a resolution no higher than that."
        )
    if np.isnan(resolution):
        request.notes.append("The grid states no resolution: its FWHM was taken as 3 pixels.")

    def degrade(rows: Iterator[Array]) -> Iterator[Array]:
        while block := list(islice(rows, max(CHUNK_PIXELS // len(wavelength), 1))):
            flux = np.array(block)
            # With errors this large, no line is taken for a spike.
            error = np.fmax.reduce(flux, axis=1, keepdims=True)
            spectra = Spectra.from_arrays(wavelength, flux, error, air, resolution=resolution)
            yield on_grid(spectra, np.zeros(len(flux)), request.wavelength, request.resolution).flux

    return degrade
