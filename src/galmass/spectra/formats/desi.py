"""DESI's coadd, spectra and cframe files: many fibres, in arms that share one grid."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from galmass.errors import SpectrumError
from galmass.spectra.arrays import check_wavelengths, error_of
from galmass.spectra.batch import MAX_PIXELS, Info, Spectrum, check_spectrum_count
from galmass.spectra.constants import CENTRES, SIGMAS_PER_FWHM
from galmass.spectra.formats.hdus import HDU

type Array = np.ndarray
IDENTIFYING_HDUS = {"FIBERMAP", "B_FLUX", "BRZ_FLUX"}

# Of the HDU names. desispec joins the letters of joined arms; a cframe file has no prefix.
_ARM_PREFIXES = (("BRZ_",), ("BR_", "Z_"), ("B_", "R_", "Z_"), ("",))
_FIBRES = 64  # read at once
_HARMLESS = 1 << 3 | 1 << 20  # RESTRICTED and VARIABLE, in COADD_FIBERSTATUS


def read_spectra(hdus: Mapping[str, HDU], info: Info) -> Iterator[Spectrum]:
    """Yield a spectrum or a failure for each fibre. Where arms overlap they are averaged."""
    arms = _find_arms(hdus)
    fibre_count = _check_shapes(hdus, arms)
    grids = [hdus[f"{arm}WAVELENGTH"].read_image().astype(float).round(4) for arm in arms]
    wavelength = np.unique(np.concatenate(grids))
    check_wavelengths(wavelength)
    grid_indices = [np.searchsorted(wavelength, grid) for grid in grids]
    infos = _read_fibermap(hdus["FIBERMAP"], info)

    for start in range(0, fibre_count, _FIBRES):
        rows = slice(start, start + _FIBRES)
        total, weight = np.zeros((2, len(infos[rows]), len(wavelength)), np.float32)
        for arm, indices in zip(arms, grid_indices, strict=True):
            flux, ivar = (hdus[arm + name].read_image(rows) for name in ("FLUX", "IVAR"))
            good = (ivar > 0) & np.isfinite(flux) & np.isfinite(ivar)
            if f"{arm}MASK" in hdus:
                good &= hdus[f"{arm}MASK"].read_image(rows) == 0
            is_contiguous = indices[-1] - indices[0] == len(indices) - 1
            columns = slice(indices[0], indices[-1] + 1) if is_contiguous else indices
            ivar = np.where(good, ivar, 0)
            total[:, columns] += np.where(good, flux, 0) * ivar
            weight[:, columns] += ivar
        mask, error = weight == 0, error_of(weight)
        flux = total / np.where(mask, 1, weight)
        resolution = _resolution(hdus.get(f"{arms[0]}RESOLUTION"), rows, grids[0], len(flux))
        for index, fibre in enumerate(infos[rows]):
            fibre = fibre._replace(resolution=tuple(resolution[index]))
            if fibre.reason:
                yield Spectrum(fibre)
            else:
                yield Spectrum(fibre, wavelength, flux[index], error[index], mask[index])


def _find_arms(hdus: Mapping[str, HDU]) -> list[str]:
    """Return the prefix of each arm, the bluest first."""
    bluest, *others = next(
        (prefixes for prefixes in _ARM_PREFIXES if f"{prefixes[0]}WAVELENGTH" in hdus), ("B_",)
    )
    for name in ("FIBERMAP", f"{bluest}WAVELENGTH", f"{bluest}FLUX", f"{bluest}IVAR"):
        if name not in hdus:
            raise SpectrumError(f"it has no {name}: it is cut short, or is not a DESI coadd")
    if hdus[f"{bluest}FLUX"].get_text("BUNIT").startswith("electron"):
        raise SpectrumError("it is an uncalibrated DESI frame; use the cframe or coadd file")
    return [bluest, *(arm for arm in others if f"{arm}IVAR" in hdus)]


def _check_shapes(hdus: Mapping[str, HDU], arms: list[str]) -> int:
    """Return the fibre count."""
    fibre_count = hdus["FIBERMAP"].shape[0]
    check_spectrum_count(fibre_count)
    for arm in arms:
        expected = (fibre_count, *hdus[f"{arm}WAVELENGTH"].shape)
        shape = hdus[f"{arm}FLUX"].shape
        if shape != expected or not fibre_count or not 0 < shape[-1] <= MAX_PIXELS // _FIBRES:
            raise SpectrumError(
                f"{arm}FLUX has shape {shape}, for {expected} fibres and wavelengths"
            )
    return fibre_count


def _read_fibermap(table: HDU, info: Info) -> list[Info]:
    def read_cells(default: Any, *names: str) -> list[Any]:
        name = next((name for name in names if name in table.column_names), None)
        cells = table.read_cells(name) if name else [None] * table.shape[0]
        return [default if cell is None else cell for cell in cells]

    infos = []
    for row, (target, ra, dec, kind, status) in enumerate(
        zip(
            read_cells("", "TARGETID"),
            read_cells(np.nan, "TARGET_RA"),
            read_cells(np.nan, "TARGET_DEC"),
            read_cells("TGT", "OBJTYPE"),
            read_cells(0, "COADD_FIBERSTATUS", "FIBERSTATUS"),
            strict=True,
        )
    ):
        reason = f"not read: the fibre's status is {status}" if status & ~_HARMLESS else ""
        if kind != "TGT":
            reason = f"not read: the fibre is {'on sky' if kind == 'SKY' else 'on no target'}"
        infos.append(
            Info(info.file, row, "DESI", str(target), ra=float(ra), dec=float(dec), reason=reason)
        )
    return infos


def _resolution(matrix: HDU | None, rows: slice, wavelength: Array, fibres: int) -> Array:
    """That of the Gaussian through the matrix's three middle diagonals, near each line."""
    step = wavelength[1] - wavelength[0]
    sigma = np.full((fibres, 3), 0.85)  # in pixels; usual in the blue arm
    if matrix is not None:
        near = np.searchsorted(wavelength, CENTRES)[:, None] + np.arange(-20, 21, 4)
        middle = matrix.shape[1] // 2
        weights = matrix.read_image(rows)[
            :, middle - 1 : middle + 2, near.clip(0, len(wavelength) - 1)
        ]
        below, peak, above = weights.sum(-1).swapaxes(0, 1)
        measured = np.log(peak**2 / (below * above)) ** -0.5
        sigma = np.where((measured > 0.3) & (measured < 5), measured, sigma)
    return CENTRES / (SIGMAS_PER_FWHM * step * sigma)
