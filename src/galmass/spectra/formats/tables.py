"""Spectra in tables: a row for each pixel, or a row of arrays for each spectrum."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from galmass.errors import SpectrumError
from galmass.spectra.batch import check_spectrum_count
from galmass.spectra.formats import pixel_arrays
from galmass.spectra.formats.astropy_fits import AstropyHDU
from galmass.spectra.formats.hdus import TableRow
from galmass.spectra.formats.headers import Header, MergedHeader
from galmass.spectra.formats.metadata import RawSpectrum

type Array = np.ndarray

_DECIMAL_NUMBER = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?")
# The IVOA Spectrum data model, which ESO's archive follows
_NAME_BY_UTYPE = {
    "data.spectralaxis.value": "WAVE",
    "data.fluxaxis.value": "FLUX",
    "data.fluxaxis.accuracy.staterror": "ERR",
}


class Column(NamedTuple):
    """A table's column. ``read`` returns it as (row, element), with NaN where it is null."""

    name: str
    read: Callable[[], Array]
    unit: str = ""
    description: str = ""
    velocity_system: str = ""


class PixelColumns(NamedTuple):
    """A table's columns by normalized name, and the names of the wavelength and the flux."""

    by_name: dict[str, Column]
    wavelength_name: str
    flux_name: str


def find_pixel_columns(columns: Iterable[Column]) -> PixelColumns | None:
    """Return None unless the table has a wavelength column and a flux column."""
    by_name: dict[str, Column] = {}
    for column in columns:
        by_name.setdefault(pixel_arrays.normalize_name(column.name), column)
    for column in list(by_name.values()):
        for utype, name in _NAME_BY_UTYPE.items():
            if re.search(rf"\bspec:(spectrum\.)?{utype}(\s|$)", column.description.lower()):
                by_name.setdefault(name, column)
    wavelength_names = list(filter(pixel_arrays.WAVELENGTH_NAME.fullmatch, by_name))
    flux_name = next((name for name in pixel_arrays.FLUX_NAMES if name in by_name), None)
    if not (wavelength_names and flux_name):
        return None
    # PypeIt has OPT_WAVE for OPT_FLAM and BOX_WAVE for BOX_FLAM.
    paired_name = f"{flux_name[:3]}WAVE"
    wavelength_name = paired_name if paired_name in wavelength_names else wavelength_names[0]
    return PixelColumns(by_name, wavelength_name, flux_name)


def list_fits_columns(table: AstropyHDU) -> list[Column]:
    columns = []
    for name in table.column_names:
        number = table.get_column_number(name)
        descriptions = [table.get_text(f"{key}{number}") for key in ("TUCD", "TUTYP", "TCOMM")]
        descriptions.append(table.get_comment(f"TTYPE{number}"))
        unit, system = table.get_text(f"TUNIT{number}"), table.get_text(f"TSPEC{number}")
        read = partial(table.read_pixels, name)
        columns.append(Column(name, read, unit, " ".join(descriptions), system))
    return columns


def read_fits_table(table: AstropyHDU, columns: PixelColumns, primary: Header) -> list[RawSpectrum]:
    """In a table with a spectrum in each row, the other cells of a row act as its keywords."""
    raws = read_table(columns, MergedHeader(table, primary))
    if columns.by_name[columns.flux_name].read().shape[1] == 1:
        return [raws[0]._replace(target=table)]
    rows = [TableRow(table, index) for index in range(len(raws))]
    return [
        raw._replace(
            header=MergedHeader(row, raw.header),
            target=row if len(raws) > 1 else MergedHeader(row, table),
        )
        for raw, row in zip(raws, rows, strict=True)
    ]


def read_table(columns: PixelColumns, header: Header) -> list[RawSpectrum]:
    by_name, wavelength_name, flux_name = columns
    flux = _read_numbers(by_name[flux_name])
    if not flux.size:
        raise SpectrumError("its table has no pixels")
    shape = (1, len(flux)) if flux.shape[1] == 1 else flux.shape
    check_spectrum_count(shape[0])

    def read_pixels(name: str) -> Array | None:
        """Return None if the column does not have a value for each pixel."""
        values = _read_numbers(by_name[name])
        return values.reshape(shape) if values.shape == flux.shape else None

    column = by_name[wavelength_name]
    if (wavelength := read_pixels(wavelength_name)) is None:
        raise SpectrumError(f"its columns {column.name} and {flux_name} differ in length")
    unit_in_name = re.search(r"[\[(](.*)[\])]", column.name)
    wavelength, keywords = pixel_arrays.convert_named_wavelengths(
        wavelength,
        wavelength_name,
        column.unit or (unit_in_name[1] if unit_in_name else ""),
        column.description,
    )
    header = MergedHeader(keywords, {"SPECSYS": column.velocity_system or None}, header)

    errors = masks = None
    error_name, error_kind = pixel_arrays.find_error_name(by_name, flux_name) or ("", "")
    if error_name and (errors := read_pixels(error_name)) is not None:
        units = by_name[error_name].unit, by_name[flux_name].unit
        errors = pixel_arrays.convert_error_unit(errors, error_kind, *units)
    mask_name = pixel_arrays.find_mask_name(by_name, flux_name)
    if mask_name and by_name[mask_name].read().dtype.kind in "biuf":
        masks = read_pixels(mask_name)
    note = ""
    if mask_name and masks is not None:
        description = by_name[mask_name].description
        masks = pixel_arrays.convert_to_bad_pixels(masks, mask_name, description, header)
    elif unused := by_name.keys() & {mask_name, *pixel_arrays.AMBIGUOUS_MASK_NAMES}:
        note = f"the column {min(unused)} is not used as a mask"
    return [
        RawSpectrum(
            wavelength[index],
            row_flux,
            None if errors is None else pixel_arrays.convert_to_sigma(errors[index], error_kind),
            None if masks is None else masks[index],
            header,
            note=note,
        )
        for index, row_flux in enumerate(flux.reshape(shape))
    ]


def _read_numbers(column: Column) -> Array:
    values = column.read()
    if values.dtype.kind not in "biuf":
        cells = map(str, values.flat)
        example = next((cell for cell in cells if not _DECIMAL_NUMBER.fullmatch(cell)), "")
        raise SpectrumError(
            f"its column {column.name} holds text, such as {example[:20]!r}, in place of numbers "
            "with decimal points"
        )
    return values
