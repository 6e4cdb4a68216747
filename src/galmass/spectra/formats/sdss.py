"""SDSS spectra: spSpec (DR7), spec (DR8 to SDSS-V), spPlate, and Astra's mwmStar and mwmVisit."""

from collections.abc import Iterator, Sequence
from math import inf, isnan, log, nan

import numpy as np

from galmass.errors import SpectrumError
from galmass.spectra.arrays import check_wavelengths, error_of
from galmass.spectra.batch import Info, Spectrum, check_spectrum_count
from galmass.spectra.constants import CENTRES, LIGHT, RESOLUTION, SIGMAS_PER_FWHM, to_vacuum
from galmass.spectra.formats.hdus import HDU, TableRow
from galmass.spectra.formats.headers import Header, MergedHeader
from galmass.spectra.formats.velocity_frames import convert_survey_spectrum

type Array = np.ndarray
COLUMNS = {"FLUX", "LOGLAM", "IVAR", "AND_MASK"}
MANY_OUTLIERS = 1 << 4
"""The one bit of ZWARNING that good redshifts of bright sources have."""

# FULLREJECT, NOSKY, BRIGHTSKY, NODATA and COMBINEREJ, if every exposure had them
_REJECTED_PIXEL_BITS = sum(1 << bit for bit in (18, 22, 23, 24, 25))
_ZWARNING_SKY = 1 << 0
_ZWARNING_UNPLUGGED = 1 << 7
# Z_STATUS of DR7: not measured, failed, inconsistent, and three kinds of low confidence
_FAILED_Z_STATUSES = (0, 1, 2, 5, 8, 10)
# Z_WARNIN of DR7: NO_SPEC, NO_BLUE, EMAB_INC, AB_INC and LOC
_FAILED_Z_WARNING_BITS = 0x1 | 0x2 | 0x100 | 0x200 | 0x1000
_MIN_XCSAO_STRENGTH = 6.0  # XCSAO_RXC, above which Astra stacks a visit
_PIXEL = 1e-4 * log(10)  # the unit of wdisp
# RA and DEC of the primary header are the centre of the plate.
_POSITION_KEYWORDS = (
    ("RACAT", "DECCAT"),
    ("PLUG_RA", "PLUG_DEC"),
    ("FIBER_RA", "FIBER_DEC"),
    ("RAOBJ", "DECOBJ"),
)


def is_image(primary: HDU) -> bool:
    """Whether the file is an spSpec or spPlate file."""
    return (
        len(primary.shape) == 2
        and primary.shape[0] > 1
        and primary.get_text("TELESCOP").upper().startswith("SDSS")
        and primary.get("COEFF0") is not None
    )


def is_astra(primary: HDU) -> bool:
    return primary.get("V_ASTRA") is not None


def read_spec(primary: HDU, coadd: HDU, summary: HDU | None, info: Info) -> Spectrum:
    """``summary`` is the one-row table SPECOBJ or SPALL, which holds the redshift."""
    has_summary = summary is not None and summary.is_table and summary.shape[0] > 0
    row = TableRow(summary, 0) if summary and has_summary else MergedHeader()
    flux, loglam, ivar, flags = (
        coadd.read_pixels(name).ravel() for name in ("FLUX", "LOGLAM", "IVAR", "AND_MASK")
    )
    wavelength = 10 ** loglam.astype(float)
    check_wavelengths(wavelength)
    wdisp = coadd.read_pixels("WDISP").ravel() if "WDISP" in coadd.column_names else None

    warning = int(row.get_number("ZWARNING", 0))
    velocity, velocity_error = _read_xcsao_velocity(row)
    note = ""
    if isnan(velocity) and warning & ~MANY_OUTLIERS:
        note = f"Z is not used: ZWARNING is {warning}"
    elif isnan(velocity):
        velocity, velocity_error = _read_redshift(row)
    reason = ""
    if warning > 0 and warning & _ZWARNING_SKY:
        reason = "not read: the fibre is on sky"
    elif warning > 0 and warning & _ZWARNING_UNPLUGGED:
        reason = "not read: the fibre is unplugged"

    specobjid = row.get("SPECOBJID")  # unsigned, though some files do not mark it so
    info = _identify_target(MergedHeader(primary, row), info)._replace(
        obsid=str(specobjid % 2**64) if isinstance(specobjid, int) else row.get_text("SPECOBJID"),
        velocity=velocity,
        velocity_error=velocity_error,
        resolution=_compute_resolution(wavelength, wdisp),
        reason=reason,
        note=note,
    )
    return _build_spectrum(primary, info, wavelength, flux, error_of(ivar), flags)


def read_spspec(primary: HDU, info: Info) -> Spectrum:
    """The rows are the flux, the continuum-subtracted flux, the error and the mask."""
    flux, _, error, flags = primary.read_image(slice(4))
    status = primary.get_number("Z_STATUS")
    warning = int(primary.get_number("Z_WARNIN", 0))
    info = _identify_target(primary, info)._replace(resolution=(RESOLUTION,) * 3)
    if status in _FAILED_Z_STATUSES or warning & _FAILED_Z_WARNING_BITS:
        info = info._replace(note=f"Z is not used: Z_STATUS is {status:g} and Z_WARNIN {warning}")
    else:
        velocity, velocity_error = _read_redshift(primary)
        info = info._replace(velocity=velocity, velocity_error=velocity_error)
    if primary.get_text("OBJTYPE") == "SKY":
        info = info._replace(reason="not read: the fibre is on sky")
    error = np.where(error == 0, inf, error)
    return _build_spectrum(primary, info, _compute_wavelengths(primary), flux, error, flags)


def read_spplate(hdus: Sequence[HDU], info: Info) -> Iterator[Spectrum]:
    """The HDUs are the flux, ivar, AND mask, OR mask and wdisp, and the table PLUGMAP."""
    if len(hdus) < 6 or any(hdu.shape != hdus[0].shape for hdu in hdus[1:5]):
        raise SpectrumError("it is cut short, or is not an SDSS spPlate file")
    primary, plugmap = hdus[0], hdus[5]
    check_spectrum_count(primary.shape[0])
    wavelength = _compute_wavelengths(primary)
    images = [hdus[index].read_image() for index in (0, 1, 2, 4)]
    for index, (flux, ivar, flags, wdisp) in enumerate(zip(*images, strict=True)):
        row = TableRow(plugmap, index)
        target = {"FIBERID": index + 1, "PLUG_RA": row.get("RA"), "PLUG_DEC": row.get("DEC")}
        fiber = _identify_target(MergedHeader(target, primary), info)._replace(
            row=index,
            resolution=_compute_resolution(wavelength, wdisp),
            reason="not read: the fibre is on sky" if row.get_text("OBJTYPE") == "SKY" else "",
        )
        yield _build_spectrum(primary, fiber, wavelength, flux, error_of(ivar), flags)


def read_astra(hdus: Sequence[HDU], info: Info) -> Iterator[Spectrum]:
    """Yield the BOSS rows of an mwmStar or mwmVisit file. Astra has Doppler-shifted them."""
    primary = hdus[0]
    tables = [
        hdu
        for hdu in hdus
        if hdu.name.startswith("BOSS") and "FLUX" in hdu.column_names and hdu.shape[0]
    ]
    if not tables:
        raise SpectrumError("it is an SDSS-V Astra file without an observed BOSS spectrum")
    check_spectrum_count(sum(table.shape[0] for table in tables))
    info = info._replace(
        survey="SDSS",
        name=primary.get_text("SDSS_ID"),
        ra=primary.get_number("RA"),
        dec=primary.get_number("DEC"),
        resolution=(RESOLUTION,) * 3,
        frame_error=inf,
        note="Astra has shifted the wavelengths",
    )
    for table in tables:
        fluxes, ivars, flags = map(table.read_pixels, ("FLUX", "IVAR", "PIXEL_FLAGS"))
        if "WAVELENGTH" in table.column_names:
            wavelength = table.read_pixels("WAVELENGTH")[0].astype(float)
        else:
            steps = table.get_number("CDELT") * np.arange(fluxes.shape[1])
            wavelength = 10 ** (table.get_number("CRVAL") + steps)
        check_wavelengths(wavelength)
        for index, (flux, ivar) in enumerate(zip(fluxes, ivars, strict=True)):
            row = TableRow(table, index)
            visit = info._replace(
                velocity=row.get_number("V_RAD", row.get_number("XCSAO_V_RAD")),
                velocity_error=row.get_number("E_V_RAD", row.get_number("XCSAO_E_V_RAD")),
            )
            yield Spectrum(visit, wavelength, flux, error_of(ivar), _reject_pixels(flags[index]))
            info = info._replace(row=info.row + 1)


def _identify_target(header: Header, info: Info) -> Info:
    """Add the position, and the name: plate-MJD-fibre, or field-MJD-catalogid in SDSS-V."""
    parts = [header.get_text(keyword) for keyword in ("PLATEID", "MJD", "FIBERID")]
    if header.get_text("CATALOGID") and header.get_text("FIELD"):
        parts = [header.get_text(keyword) for keyword in ("FIELD", "MJD", "CATALOGID")]
    name = "-".join(part.zfill(4) for part in parts) if all(parts) else ""
    for ra_keyword, dec_keyword in _POSITION_KEYWORDS:
        ra, dec = header.get_number(ra_keyword), header.get_number(dec_keyword)
        if abs(ra) <= 360 and abs(dec) <= 90 and (ra or dec):
            return info._replace(survey="SDSS", name=name, ra=ra, dec=dec)
    return info._replace(survey="SDSS", name=name)


def _read_redshift(header: Header) -> tuple[float, float]:
    """Return the velocity and its error in km/s. Z_ERR is negative if the fit failed."""
    error = header.get_number("Z_ERR")
    return (LIGHT * header.get_number("Z"), LIGHT * error) if error > 0 else (nan, nan)


def _read_xcsao_velocity(row: Header) -> tuple[float, float]:
    """Return SDSS-V's stellar velocity and its error. It is also computed for galaxies."""
    error = row.get_number("XCSAO_ERV")
    if error > 0 and row.get_number("XCSAO_RXC", inf) > _MIN_XCSAO_STRENGTH:
        return row.get_number("XCSAO_RV"), error
    return nan, nan


def _compute_wavelengths(header: HDU) -> Array:
    steps = header.get_number("COEFF1") * np.arange(header.shape[1])
    wavelength = 10 ** (header.get_number("COEFF0") + steps)
    check_wavelengths(wavelength)
    return wavelength


def _compute_resolution(wavelength: Array, wdisp: Array | None) -> tuple[float, ...]:
    if wdisp is None or not (is_known := wdisp > 0).any():
        return (RESOLUTION,) * 3
    sigma = np.interp(CENTRES, wavelength[is_known], wdisp[is_known])
    return tuple(1 / (SIGMAS_PER_FWHM * _PIXEL * sigma))


def _reject_pixels(flags: Array) -> Array:
    return np.isnan(flags) | (flags.astype(np.int64) & _REJECTED_PIXEL_BITS != 0)


def _build_spectrum(
    primary: HDU, info: Info, wavelength: Array, flux: Array, error: Array, flags: Array
) -> Spectrum:
    if primary.get("VACUUM") is False:
        wavelength = to_vacuum(wavelength)
    spectrum = Spectrum(info, wavelength, flux, error, _reject_pixels(flags))
    # The SDSS-V pipeline writes NaN where it failed to apply the heliocentric correction.
    is_corrected = primary.get_text("HELIO_RV").upper() != "NAN"
    return convert_survey_spectrum(spectrum, primary, is_corrected)
