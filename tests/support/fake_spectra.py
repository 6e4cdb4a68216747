"""Spectra whose lines are known in closed form, and the surveys' files, written by astropy."""

from pathlib import Path

import numpy as np
from astropy.io import fits

LIGHT = 299_792.458
CENTRES = 4862.68, 4341.68, 4102.89
GRID = 10 ** (3.5682 + 1e-4 * np.arange(3904))
# The depth, b and c of the lines.
BHB, STRAGGLER, COOL, WHITE_DWARF = (
    (0.72, 10, 1.2),
    (0.7, 13.5, 1.2),
    (0.4, 3, 1.2),
    (0.55, 28, 1.1),
)


def star(wavelength=GRID, shape=BHB, velocity=0.0):
    depth, b, c = shape
    rest = wavelength / (1 + velocity / LIGHT)
    lines = sum(depth * np.exp(-((np.abs(rest - centre) / b) ** c)) for centre in CENTRES)
    return 500 * (rest / 4500) ** -2 * (1 - lines)


def width(shape):
    """D0.2 of `star`."""
    depth, b, c = shape
    return 2 * b * np.log(depth / 0.2) ** (1 / c)


def to_air(vacuum):
    """Edlen 1966, in the direction that needs no iteration."""
    s2 = (1e4 / vacuum) ** 2
    return vacuum / (1 + 0.0000834254 + 0.02406147 / (130 - s2) + 0.00015998 / (38.9 - s2))


def noisy(flux, snr=80, seed=0):
    error = flux / snr
    return flux + error * np.random.default_rng(seed).normal(size=np.shape(flux)), error


def write_lamost(path, shape=BHB, velocity=-120.0, table=False, mask=0, seed=0, **cards):
    flux, error = noisy(star(GRID, shape, velocity), seed=seed)
    rows = np.float32([flux, error**-2, GRID, 0 * GRID, 0 * GRID + mask])
    header = {"TELESCOP": "LAMOST", "OBSID": 101, "RA": 150.0, "DEC": 40.0, "SNRG": 80.0}
    header |= {"Z": velocity / LIGHT, "Z_ERR": 1e-6, "VACUUM": True, "HELIO_RV": 25.0} | cards
    hdus = [fits.PrimaryHDU(None if table else rows, fits.Header(header))]
    if table:
        names = "FLUX", "IVAR", "WAVELENGTH", "ANDMASK", "ORMASK"
        columns = [
            fits.Column(name, f"{len(GRID)}E", array=values[None])
            for name, values in zip(names, rows, strict=True)
        ]
        hdus.append(fits.BinTableHDU.from_columns(columns, name="COADD"))
    fits.HDUList(hdus).writeto(path, overwrite=True)
    return path


def as_table(name, **columns):
    types = [(key, np.asarray(x).dtype, np.shape(x)[1:]) for key, x in columns.items()]
    return fits.BinTableHDU(np.rec.fromarrays(list(columns.values()), types), name=name)


def write_sdss(path, and_mask=0, or_mask=0, zwarning=0, specobjid=2**62 + 1, wdisp=1.05):
    flux, error = noisy(star(velocity=90))
    same = np.zeros(len(GRID), np.int32)
    coadd = {"flux": flux, "loglam": np.log10(GRID), "ivar": error**-2, "wdisp": same + wdisp}
    coadd |= {"and_mask": same + and_mask, "or_mask": same + or_mask}
    facts = {"Z": [90 / LIGHT], "Z_ERR": [1e-5], "ZWARNING": [zwarning]}
    header = {"TELESCOP": "SDSS 2.5-M", "RA": 9.0, "PLUG_RA": 10.0, "PLUG_DEC": -1.0}
    hdus = [fits.PrimaryHDU(header=fits.Header(header)), as_table("COADD", **coadd)]
    hdus.append(as_table("SPALL", SPECOBJID=np.uint64([specobjid]), **facts))
    fits.HDUList(hdus).writeto(path, overwrite=True)
    return path


def write_desi(path, velocities, status=0, kind="TGT"):
    """Lines as sharp as DESI's, with the fibre's number as its id."""
    count = len(velocities)
    rows = {"TARGETID": np.arange(count) - 1, "OBJTYPE": np.resize(kind, count).astype("S3")}
    rows |= {"TARGET_RA": np.arange(count) + 0.5, "TARGET_DEC": np.zeros(count)}
    rows |= {"COADD_FIBERSTATUS": np.resize(status, count)}
    hdus = [fits.PrimaryHDU(), as_table("FIBERMAP", **rows)]
    for arm, start, size in (("B", 3600, 2751), ("R", 5760, 2326), ("Z", 7520, 2881)):
        grid = start + 0.8 * np.arange(size)
        flux, error = noisy(np.array([star(grid, velocity=v) for v in velocities]))
        kernel = np.exp(-0.5 * (np.arange(-5, 6) / 0.8) ** 2)[:, None]
        parts = {"WAVELENGTH": grid, "FLUX": np.float32(flux), "IVAR": np.float32(error**-2)}
        parts["MASK"] = np.zeros(flux.shape, np.uint32)
        parts["MASK"][:, 10] = 1
        parts["RESOLUTION"] = np.float32(np.ones((count, 1, size)) * kernel / kernel.sum())
        hdus += [fits.ImageHDU(data, name=f"{arm}_{name}") for name, data in parts.items()]
    fits.HDUList(hdus).writeto(path, overwrite=True)
    return path


LINEAR_GRID = 3800.0 + np.arange(1500)
LINEAR_CARDS = {"CRVAL1": 3800.0, "CDELT1": 1.0, "CRPIX1": 1, "CTYPE1": "WAVE"}


def make_header(cards):
    """A keyword of more than eight characters becomes a HIERARCH card."""
    return fits.Header(
        [
            (f"HIERARCH {key}" if len(key) > 8 else key, *(x if isinstance(x, tuple) else [x]))
            for key, x in cards.items()
        ]
    )


def make_flux(grid=LINEAR_GRID, shape=BHB, velocity=-150.0):
    """Return the flux and its error, at a S/N of 200."""
    return noisy(star(grid, shape, velocity), snr=200)


def make_image(data, name, **cards):
    return fits.ImageHDU(data, make_header(LINEAR_CARDS | cards), name=name)


def write_hdus(path, *extensions, data=None, cards=None):
    primary = fits.PrimaryHDU(data, make_header(cards or {}))
    fits.HDUList([primary, *extensions]).writeto(path, overwrite=True)
    return path


def write_linear_image(path, cards, velocity=-150.0):
    return write_hdus(path, data=make_flux(velocity=velocity)[0], cards=LINEAR_CARDS | cards)


def replace_card(path, keyword, card, occurrence=0):
    """Overwrite a card in place, which astropy would refuse for an invalid header."""
    content = bytearray(Path(path).read_bytes())
    prefix = keyword.ljust(8).encode()
    starts = [at for at in range(0, len(content), 80) if content[at : at + 8] == prefix]
    content[starts[occurrence] : starts[occurrence] + 80] = card.ljust(80).encode("latin-1")
    Path(path).write_bytes(content)
    return path


SDSS_CARDS = {"TELESCOP": "SDSS 2.5-M", "RA": 9.0, "DEC": 0.0, "PLATEID": 266, "MJD": 51630}
SDSS_CARDS |= {"COEFF0": 3.5682, "COEFF1": 1e-4, "VACUUM": True, "HELIO_RV": 12.3}
SDSS_CARDS |= {"CRVAL1": 3.5682, "CD1_1": 1e-4, "CRPIX1": 1, "CTYPE1": "LINEAR", "DC-FLAG": 1}


def write_spspec(path, mask=0, **cards):
    """DR7's file: five rows, and six tables of lines, redshifts, indices and masks."""
    flux, error = make_flux(GRID)
    rows = np.float32([flux, flux - np.median(flux), error, 0 * GRID + mask, 0 * GRID + 7])
    header = SDSS_CARDS | {"FIBERID": 12, "RAOBJ": 10.0, "DECOBJ": -1.0, "OBJTYPE": "STAR_BHB"}
    header |= {"Z": -140 / LIGHT, "Z_ERR": 1e-5, "Z_STATUS": 4, "Z_WARNIN": 0, "SPEC_CLN": 1}
    tables = [as_table("", wave=[4341.0], waveErr=[0.1], sigma=[3.0]) for _ in range(5)]
    tables.append(as_table("", mask=np.int32(0 * GRID), dispersion=0 * GRID + 1))
    return write_hdus(path, *tables, data=rows, cards=header | cards)


def write_sdss5(path, cards=None, **cells):
    """SDSS-V's spec file, with the null values and the array columns of its table SPALL."""
    flux, error = make_flux(GRID)
    zeros = np.zeros(len(GRID), np.int32)
    coadd = {"FLUX": np.float32(flux), "LOGLAM": np.log10(GRID), "IVAR": np.float32(error**-2)}
    coadd |= {"AND_MASK": zeros, "OR_MASK": zeros - 1, "WDISP": zeros + 1.05}
    coadd |= {"SKY": zeros + 9.0, "MODEL": star(GRID, STRAGGLER), "WRESL": zeros + 2.4}
    row = {"FIELD": 15143, "MJD": 59205, "CATALOGID": 4544940698, "SDSS_ID": -999}
    row |= {"SPECOBJID": b"7006411015143592050000060103", "OBJTYPE": b"science"}
    row |= {"MAG": np.ones(5), "FIBER_RA": 10.001, "FIBER_DEC": -1.001, "RACAT": 10.0}
    row |= {"DECCAT": -1.0, "CLASS": b"STAR", "Z": -140 / LIGHT, "Z_ERR": 1e-5, "ZWARNING": 0}
    row |= {"XCSAO_RV": -145.0, "XCSAO_ERV": 4.0, "XCSAO_RXC": 20.0} | cells
    summary = as_table("SPALL", **{name: [value] for name, value in row.items()})
    for column in summary.columns:
        if column.format == "K":
            column.null = -999
    header = {"TELESCOP": "SDSS 2.5-M", "RA": 9.0, "DEC": 0.0, "MJD": 59205, "VERS2D": "v6_1_3"}
    lines = as_table("ZLINE", LINEWAVE=CENTRES, LINEZ=np.zeros(3))
    return write_hdus(
        path, as_table("COADD", **coadd), summary, lines, cards=header | (cards or {})
    )
