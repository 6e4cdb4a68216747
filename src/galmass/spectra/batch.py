"""Spectra in memory: one as it is read, and many as padded arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from galmass.errors import SpectrumError

if TYPE_CHECKING:
    import pandas as pd

type Array = np.ndarray
Columns = dict[str, Array]
MAX_PIXELS = 2_000_000
"""In one spectrum."""
MAX_SPECTRA = 100_000
"""In one file."""
MAX_HELD = 250_000_000
"""Pixels in one `Spectra`, padding included: about 64,000 LAMOST spectra, in 4 GB."""
CHUNK_PIXELS = 500_000
"""Worked on at once, so that intermediate arrays stay in the processor's cache."""


class Info(NamedTuple):
    """What is known of a spectrum before it is measured.

    Attributes:
        row: Its place in a file or an array that holds several.
        velocity: From the file or the caller, in km/s.
        at_rest: Whether the wavelengths have been shifted to the star's frame.
        medium: Whether the source's wavelengths were in "air" or "vacuum"; "" if it did not say.
        resolution: Wavelength over FWHM at H-beta, H-gamma and H-delta.
        reason: Why there is no spectrum, or "".
        note: What was assumed in reading.
        frame_error: How far the frame of the wavelengths may be from the heliocentric one, in
            km/s. Infinite if no velocity can be measured on them.
    """

    file: str = ""
    row: int = 0
    survey: str = ""
    obsid: str = ""
    name: str = ""
    ra: float = nan
    dec: float = nan
    snr: float = nan
    velocity: float = nan
    velocity_error: float = nan
    at_rest: bool = False
    medium: str = "vacuum"
    resolution: tuple[float, ...] = (nan, nan, nan)
    reason: str = ""
    note: str = ""
    frame_error: float = 0.0

    def with_failure(self, cause: str) -> Info:
        """Return a copy whose ``reason`` says that the spectrum was not read, and why."""
        return self._replace(reason=f"not read: {cause[:1].lower()}{cause[1:].rstrip('.')}")


INFO = np.dtype(
    [
        (name, object if isinstance(default, str) else np.array(default).dtype, np.shape(default))
        for name, default in Info._field_defaults.items()
    ]
)
SOURCE_COLUMNS = {name: name for name in ("file", "row", "survey", "obsid", "name")}
SOURCE_COLUMNS |= {"RAJ2000": "ra", "DEJ2000": "dec"}
"""With which every table of results starts, and the field of `Info` behind each."""


class Spectrum(NamedTuple):
    """One spectrum, in the terms of `Spectra`. Without arrays it records a failure."""

    info: Info
    wavelength: Array = np.array([1.0])
    flux: Array = np.array([nan], np.float32)
    error: Array = np.array([nan], np.float32)
    mask: Array = np.array([True])


@dataclass(frozen=True, repr=False, eq=False)
class Spectra:
    """Many spectra, with a row for every input, including those that could not be read.

    Get them from `read` or `Spectra.from_arrays`. Indexing picks rows.

    Attributes:
        wavelength: (spectrum, pixel), in Angstroms, in vacuum; heliocentric if the file states
            its frame. A short spectrum is padded with its last wavelength.
        flux: As it was given, and NaN in the padding.
        error: Of the flux; infinite where the inverse variance is zero.
        mask: True where the survey's own rule rejects a pixel.
        records: The fields of `Info`; `info` has them as a table.
    """

    wavelength: Array
    flux: Array
    error: Array
    mask: Array
    records: Array

    @classmethod
    def from_arrays(
        cls,
        wavelength: Any,
        flux: Any,
        error: Any = None,
        air: bool | None = False,
        *,
        ivar: Any = None,
        mask: Any = None,
        radial_velocity: Any = None,
        radial_velocity_error: Any = None,
        resolution: Any = None,
        ra: Any = None,
        dec: Any = None,
        name: Any = None,
    ) -> Spectra:
        """Make spectra of arrays or Quantities.

        Args:
            wavelength: In Angstroms: one grid for all, or one for each spectrum.
            flux: One spectrum, a (spectrum, pixel) array, or a list of spectra of any lengths.
            error: Of the flux. Without it or ``ivar``, it is estimated from the flux's scatter.
            air: Whether the wavelengths are in air. None says that you do not know.
            ivar: The inverse variance, in place of ``error``.
            mask: True or non-zero for pixels to leave out. A masked array's own mask counts too.
            radial_velocity: In km/s, and still to be removed: 0 for a spectrum at rest. By
                default it is measured. This and what follows take one value, or one a spectrum.
            radial_velocity_error: In km/s.
            resolution: Wavelength over FWHM. By default the FWHM is taken as three pixels.
            ra: In degrees.
            dec: In degrees.
            name: Of the star.
        """
        from galmass.spectra.arrays import from_arrays

        facts = {"velocity": radial_velocity, "velocity_error": radial_velocity_error}
        facts |= {"resolution": resolution, "ra": ra, "dec": dec, "name": name}
        return from_arrays(wavelength, flux, error, ivar, mask, air, facts)

    @classmethod
    def stack(cls, spectra: Sequence[Spectrum]) -> Spectra:
        """Pad single spectra to one length."""
        shape = len(spectra), max(len(one.flux) for one in spectra)
        check_held(*shape)
        dtype = np.result_type(*{one.flux.dtype for one in spectra}, np.float32)
        wavelength, mask = np.empty(shape), np.ones(shape, bool)
        flux, error = np.empty(shape, dtype), np.empty(shape, dtype)
        with np.errstate(invalid="ignore"):  # a file may hold signalling NaNs
            for i, one in enumerate(spectra):
                n = len(one.flux)
                wavelength[i, :n], flux[i, :n], error[i, :n], mask[i, :n] = one[1:]
                if n < shape[1]:
                    wavelength[i, n:], flux[i, n:], error[i, n:] = one.wavelength[-1], nan, nan
        return cls(wavelength, flux, error, mask, np.array([one.info for one in spectra], INFO))

    @property
    def info(self) -> pd.DataFrame:
        """A row for each spectrum; ``resolution`` is that at H-gamma."""
        import pandas as pd

        columns = {name: self.records[name] for name in Info._fields}
        return pd.DataFrame(columns | {"resolution": self.records["resolution"][:, 1]})

    @property
    def failures(self) -> pd.DataFrame:
        """The inputs that gave no spectrum, and why."""
        return self.info.loc[self.records["reason"] != "", ["file", "row", "reason"]]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.flux.shape

    def chunks(self, pixels: int = CHUNK_PIXELS) -> Iterator[Spectra]:
        """Consecutive views, each small enough to work on at once."""
        step = max(pixels // self.flux.shape[1], 1)
        return (self[start : start + step] for start in range(0, len(self), step))

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: Any) -> Spectra:
        if isinstance(rows, tuple) and rows[-1] is Ellipsis:  # as scikit-learn picks them
            rows = rows[0]
        rows = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        parts = self.wavelength, self.flux, self.error, self.mask, self.records
        return Spectra(*(part[rows] for part in parts))

    def __repr__(self) -> str:
        failed = np.count_nonzero(self.records["reason"] != "")
        return f"<Spectra: {len(self):,}{f', of which {failed:,} failed' if failed else ''}>"


def check_held(rows: int, pixels: int) -> None:
    """Refuse to hold more than a notebook can."""
    if rows * pixels > MAX_HELD:
        raise SpectrumError(
            f"{rows:,} spectra of up to {pixels:,} pixels are too many to hold at once: the limit "
            f"is {MAX_HELD:,} pixels. Take them in parts, or give classify the paths themselves."
        )


def check_spectrum_count(count: int) -> None:
    if count > MAX_SPECTRA:
        raise SpectrumError(f"it holds {count:,} spectra; the limit for a file is {MAX_SPECTRA:,}")


def join_notes(*notes: str) -> str:
    return "; ".join(filter(None, notes))


def remark(texts: Array, rows: Array, text: str | Array) -> None:
    """Append to the reasons or notes of some rows."""
    if rows.any():
        before = texts[rows]
        texts[rows] = np.where(before == "", before, before + "; ") + text


def spread(columns: Columns, rows: Array) -> Columns:
    """Columns of some rows, with blanks in the others."""
    if rows.all():
        return columns
    whole = {}
    for name, values in columns.items():
        blank = {"O": "", "b": False, "i": 0}.get(values.dtype.kind, np.nan)
        whole[name] = np.full(len(rows), blank, values.dtype)
        whole[name][rows] = values
    return whole
