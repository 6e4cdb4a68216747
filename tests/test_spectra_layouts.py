"""FITS images, FITS tables and text files that are not a survey's."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.nddata import CCDData, VarianceUncertainty
from astropy.table import Table
from astropy.wcs import WCS
from numpy.testing import assert_allclose, assert_array_equal

from galmass import SpectrumError
from galmass.cli import main
from galmass.spectra import classify, read, unique_stars

from support.fake_spectra import (
    BHB,
    LINEAR_CARDS,
    LINEAR_GRID,
    STRAGGLER,
    as_table,
    make_flux,
    make_image,
    replace_card,
    to_air,
    write_hdus,
    write_lamost,
    write_linear_image,
)

FLUX, ERROR = make_flux()
STRAGGLER_FLUX = make_flux(shape=STRAGGLER)[0]
SKY = 50 + np.sin(LINEAR_GRID)
IS_BAD = np.arange(len(FLUX)) % 100 == 7
PIXELS = np.arange(1, len(FLUX) + 1)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_spectrum(path, error=None, mask=None, rtol=1e-6):
    spectra = read(path)
    assert len(spectra) == 1
    assert_allclose([spectra.wavelength[0], spectra.flux[0]], [LINEAR_GRID, FLUX], rtol)
    assert ("errors estimated" in spectra.info["note"][0]) == (error is None)
    if error is not None:
        assert_allclose(spectra.error[0], error, rtol)
    assert_array_equal(spectra.mask[0], False if mask is None else mask)
    return spectra.info.iloc[0]


@pytest.mark.parametrize("other_name", ["SKY", "SKY_MODEL", "ARC", "ERR", "RAW", "BACKGROUND"])
def test_read_selects_the_science_extension(other_name):
    path = write_hdus("a.fits", make_image(SKY, other_name), make_image(FLUX, "SCI"))
    assert_spectrum(path, error=SKY if other_name == "ERR" else None)


def test_read_skips_a_sky_table_and_names_unread_images():
    sky, star = (
        as_table(name, WAVE=LINEAR_GRID, FLUX=x) for name, x in [("SKY", SKY), ("A", FLUX)]
    )
    assert_spectrum(write_hdus("a.fits", sky, star))
    path = write_hdus("b.fits", make_image(SKY, "RAW"), data=FLUX, cards=LINEAR_CARDS)
    assert "not read: RAW" in assert_spectrum(path).note
    with pytest.raises(SpectrumError, match="it has only SKY"):
        read(write_hdus("c.fits", make_image(SKY, "SKY")))


def test_read_does_not_prefer_an_extension_without_wavelengths_or_a_model():
    other = fits.ImageHDU(SKY[:30], name="DATA")
    assert_spectrum(write_hdus("a.fits", other, data=FLUX, cards=LINEAR_CARDS))
    assert_spectrum(write_hdus("b.fits", make_image(SKY, "MODEL"), make_image(FLUX, "STAR")))
    assert_spectrum(write_hdus("c.fits", make_image(FLUX, "MODEL")))


def test_read_reports_a_flag_column_whose_meaning_is_unknown():
    table = as_table("A", WAVE=LINEAR_GRID, SPEC=FLUX, E_FLUX=ERROR, FLAG=np.int16(~IS_BAD))
    assert "FLAG is not used" in assert_spectrum(write_hdus("a.fits", table), ERROR).note


def test_read_prefers_the_extension_header_to_the_primary_header():
    image = make_image(FLUX, "SCI", OBJECT="inner", RA=10.0, DEC=20.0, RV=33.0)
    cards = {"OBJECT": "outer", "RA": 1.0, "DEC": 2.0, "SPEC_RES": 2000}
    info = assert_spectrum(write_hdus("a.fits", image, cards=cards))
    assert info[["name", "ra", "dec", "velocity", "resolution"]].tolist() == [
        "inner",
        10,
        20,
        33,
        2000,
    ]


@pytest.mark.parametrize(
    ("name", "values", "cards"),
    [
        ("ERRS", ERROR, {}),
        ("ERRS", ERROR**2, {"HDUCLAS2": "ERROR", "HDUCLAS3": "MSE"}),
        ("STAT", ERROR**2, {}),
        ("FLUX_IVAR", ERROR**-2, {}),
        ("NOISE", ERROR, {}),
    ],
)
def test_read_finds_error_and_quality_extensions(name, values, cards):
    hdus = make_image(values, name, **cards), make_image(np.int32(IS_BAD) * 4, "QUAL")
    assert_spectrum(write_hdus("a.fits", *hdus, data=FLUX, cards=LINEAR_CARDS), ERROR, IS_BAD)


def test_read_accepts_what_astropy_and_specutils_write():
    from specutils import Spectrum

    parts = {"uncertainty": VarianceUncertainty(ERROR**2), "mask": IS_BAD}
    wcs = WCS(LINEAR_CARDS | {"CUNIT1": "Angstrom"})
    CCDData(FLUX, unit="Jy", wcs=wcs, **parts).write("ccd.fits")
    spectrum = Spectrum(flux=FLUX * units.Jy, wcs=wcs, **parts)
    spectrum.write("image.fits", format="wcs1d-fits")
    spectrum.write("table.fits", format="tabular-fits")
    for path in ("ccd.fits", "image.fits", "table.fits"):
        assert_spectrum(path, ERROR, IS_BAD)


def test_read_pairs_extensions_by_version():
    hdus = [
        make_image(data, name, EXTVER=version)
        for version, flux in [(1, FLUX), (2, STRAGGLER_FLUX)]
        for name, data in [("SCI", flux), ("VAR", (version * ERROR) ** 2)]
    ]
    spectra = read(write_hdus("a.fits", *hdus))
    assert_allclose([spectra.flux, spectra.error], [[FLUX, STRAGGLER_FLUX], [ERROR, 2 * ERROR]])


def test_read_takes_wavelengths_from_an_extension_or_a_wcs_table():
    wavelength = fits.ImageHDU(to_air(LINEAR_GRID) / 10, name="WAVE_AIR")
    wavelength.header["BUNIT"] = "nm"
    assert_spectrum(write_hdus("a.fits", wavelength, data=FLUX))
    cards = {"CTYPE1": "WAVE-TAB", "CUNIT1": "Angstrom", "CRVAL1": 1, "CRPIX1": 1, "CDELT1": 1}
    cards |= {"PS1_0": "WCS-TAB", "PS1_1": "COORDS"}
    table = as_table("WCS-TAB", COORDS=LINEAR_GRID[None, :, None])
    assert_spectrum(write_hdus("b.fits", table, data=FLUX, cards=cards))


@pytest.mark.parametrize(("dtype", "zero"), [(np.int16, 0), (np.int16, 32768), (np.int32, 100)])
def test_read_gives_nan_for_blank_pixels(dtype, zero):
    stored = np.where(IS_BAD, 32767, FLUX.round() - zero).astype(dtype)
    write_hdus("a.fits", data=stored, cards=LINEAR_CARDS | {"BLANK": 32767, "SPARE": 0})
    replace_card("a.fits", "SPARE", f"BZERO   = {zero:20}")
    assert_array_equal(read("a.fits").flux[0], np.where(IS_BAD, np.nan, FLUX.round()))


def test_read_gives_nan_for_null_cells_of_a_scaled_column():
    table = as_table("A", WAVE=LINEAR_GRID, FLUX=np.where(IS_BAD, -1, FLUX * 10).astype(np.int16))
    table.header.update(TNULL2=-1, SPARE=0)
    replace_card(write_hdus("a.fits", table), "SPARE", "TSCAL2  =                  0.1")
    assert_allclose(read("a.fits").flux[0], np.where(IS_BAD, np.nan, FLUX), atol=0.1)


@pytest.mark.parametrize("compression", ["RICE_1", "GZIP_2"])
def test_read_decompresses_tiles(compression):
    header = fits.Header(LINEAR_CARDS)
    image = fits.CompImageHDU(FLUX, header, compression_type=compression, quantize_level=1000)
    assert_spectrum(write_hdus("a.fits.fz", image), rtol=1e-4)


@pytest.mark.parametrize("trailer", [b"\n", b"\0" * 600, b"</html>"])
def test_read_ignores_bytes_after_a_gzip_stream(trailer):
    content = Path(write_linear_image("a.fits", {})).read_bytes()
    Path("a.fits.gz").write_bytes(gzip.compress(content) + trailer)
    assert_spectrum("a.fits.gz")


def test_read_accepts_ascii_and_variable_length_tables():
    arrays = {"WAVE": LINEAR_GRID, "FLUX": FLUX}
    columns = [fits.Column(name, "D20.10", array=x) for name, x in arrays.items()]
    assert_spectrum(write_hdus("a.fits", fits.TableHDU.from_columns(columns)))
    columns = [fits.Column(name, "PD()", array=[x]) for name, x in arrays.items()]
    assert_spectrum(write_hdus("b.fits", fits.BinTableHDU.from_columns(columns)))


@pytest.mark.parametrize(
    ("name", "cards", "comment"),
    [
        ("mask", {"PYP_SPEC": "shane_kast_blue"}, ""),
        ("gpm", {}, ""),
        ("mask", {}, "pixel mask (1=good, 0=bad)"),
    ],
)
def test_read_inverts_a_mask_in_which_one_is_good(name, cards, comment):
    columns = {"wave": LINEAR_GRID, "flux": FLUX, "ivar": ERROR**-2, name: np.int64(~IS_BAD)}
    table = as_table("SPECTRUM", **columns)
    table.header["TCOMM4"] = comment
    assert_spectrum(write_hdus("a.fits", table, cards=cards), ERROR, IS_BAD)


def test_read_refuses_an_unexplained_mask_that_rejects_nearly_every_pixel():
    table = as_table("SPECTRUM", wave=LINEAR_GRID, flux=FLUX, mask=np.int64(~IS_BAD))
    with pytest.raises(SpectrumError, match="0 is taken to mean good"):
        read(write_hdus("a.fits", table))


def test_classify_gives_a_row_for_each_object_of_a_pypeit_file():
    tables = []
    for number, flux in enumerate([FLUX, STRAGGLER_FLUX]):
        columns = {"BOX_WAVE": LINEAR_GRID + 9, "BOX_COUNTS": SKY, "BOX_MASK": np.int16(0 * SKY)}
        columns |= {"OPT_WAVE": LINEAR_GRID * (PIXELS > 5), "OPT_COUNTS_SKY": SKY}
        columns |= {"OPT_COUNTS": flux, "OPT_COUNTS_IVAR": ERROR**-2, "OPT_MASK": np.int16(~IS_BAD)}
        tables.append(as_table(f"SPAT0{number}76-SLIT0185-DET01", **columns))
        tables[-1].header.update(RA=10.0 + number, DEC=5.0, VEL_TYPE="heliocentric")
    table = classify(write_hdus("a.fits", *tables, cards={"PYP_SPEC": "keck_lris_blue"}))
    assert table[["row", "Type", "RAJ2000"]].values.tolist() == [[0, "BHB", 10], [1, "BS", 11]]
    assert_allclose(table["radial_velocity"], -150, atol=5)


def test_classify_gives_a_row_for_each_row_of_arrays():
    columns = {"WAVE": [LINEAR_GRID] * 2, "FLUX": [FLUX, STRAGGLER_FLUX], "NAME": [b"a", b"b"]}
    path = write_hdus("a.fits", as_table("STARS", RA=[1.0, 2.0], DEC=[3.0, 4.0], **columns))
    expected = [["a", "BHB", 1], ["b", "BS", 2]]
    assert classify(path)[["name", "Type", "RAJ2000"]].values.tolist() == expected


def write_multispec(descriptions, data, **cards):
    text = "wtype=multispec " + " ".join(
        f'spec{number} = "{number} 1 {description}"'
        for number, description in enumerate(descriptions, start=1)
    )
    cards |= {"WCSDIM": 2, "CTYPE1": "MULTISPE", "CTYPE2": "MULTISPE", "CD1_1": 1.0}
    cards |= {"WAT0_001": "system=multispec", "WAT1_001": "wtype=multispec units=angstroms"}
    cards |= {f"WAT2_{at // 68 + 1:03}": text[at : at + 68] for at in range(0, len(text), 68)}
    return write_hdus("a.fits", data=data, cards=cards)


UNIT_RANGE = np.linspace(-1, 1, len(FLUX))


@pytest.mark.parametrize(
    ("description", "cards", "expected"),
    [
        ("0 3800. 1. 1500 0. 20. 30.", {}, LINEAR_GRID),
        ("1 3.58 1e-4 1500 0. 20. 30.", {}, 10 ** (3.58 + 1e-4 * (PIXELS - 1))),
        ("0 3700. 1. 1700 0. 20. 30.", {"LTV1": -100.0}, LINEAR_GRID),
        (
            "2 3800. 1. 1500 0. 20. 30. 1. 2.5 1 3 1. 1500. 4550.123456789 750.123456789 -3.25",
            {},
            2.5 + np.polynomial.Chebyshev([4550.123456789, 750.123456789, -3.25])(UNIT_RANGE),
        ),
        (
            "2 3800. 1. 1500 0. 20. 30. 1. 0. 2 3 1. 1500. 4550. 750. -3.",
            {},
            np.polynomial.Legendre([4550, 750, -3])(UNIT_RANGE),
        ),
    ],
    ids=["linear", "logarithmic", "trimmed", "chebyshev", "legendre"],
)
def test_read_evaluates_multispec_dispersions(description, cards, expected):
    spectra = read(write_multispec([description], FLUX[None], **cards))
    assert_allclose([spectra.wavelength[0], spectra.flux[0]], [expected, FLUX], 1e-10)


def test_read_refuses_a_multispec_spline():
    description = "2 3800. 1. 1500 0. 20. 30. 1. 0. 3 1 1. 1500. 1. 2. 3. 4."
    with pytest.raises(SpectrumError, match="dispcor"):
        read(write_multispec([description], FLUX[None]))


@pytest.mark.parametrize("system", ["equispec", "multispec"])
def test_classify_keeps_the_stars_of_two_apertures_apart(system):
    fluxes = np.array([FLUX, STRAGGLER_FLUX])
    bands = np.array([fluxes, [SKY, SKY], [ERROR, ERROR]])
    cards = {"OBJECT": "field", "RA": 10.0, "DEC": 5.0, "APNUM1": "1 1", "APNUM2": "2 2"}
    cards |= {"BANDID1": "spectrum", "BANDID2": "background", "BANDID3": "sigma"}
    if system == "multispec":
        write_multispec(["0 3800. 1. 1500 0. 1. 2.", "0 3800. 1. 1400 0. 3. 4."], bands, **cards)
    else:
        write_hdus("a.fits", data=bands, cards=LINEAR_CARDS | cards)
    assert_allclose(read("a.fits").error[0], ERROR)
    table = classify("a.fits")
    assert table["Type"].tolist() == ["BHB", "BS"]
    assert table["note"].str.contains("several stars").all()
    assert len(unique_stars(table)) == 2


def test_read_does_not_take_iraf_bands_or_a_long_slit_image_for_stars():
    cards = {"APNUM1": "1 1", "BANDID1": "spectrum", "BANDID2": "background", "BANDID3": "sigma"}
    rows = np.array([FLUX, SKY, ERROR])
    assert_spectrum(write_hdus("a.fits", data=rows, cards=LINEAR_CARDS | cards), ERROR)
    with pytest.raises(SpectrumError, match="no spectrum"):
        read(write_hdus("b.fits", data=rows, cards=LINEAR_CARDS))


def test_read_uses_the_specutils_loader_of_an_instrument():
    """A 6dFGS file has the flux, the variance and the sky as its rows."""
    cards = LINEAR_CARDS | {"CUNIT1": "Angstroms", "OBSRA": 10.0, "OBSDEC": -5.0, "OBJECT": "g1"}
    cards |= dict.fromkeys(["RA", "DEC", "Z", "Z_HELIO", "QUALITY", "TARGET"], 0)
    assert_spectrum(write_hdus("a.fits", data=np.array([FLUX, ERROR**2, SKY]), cards=cards), ERROR)


def format_rows(delimiter, *columns):
    return "".join(
        delimiter.join(f"{x:.8g}" for x in row) + "\n" for row in zip(*columns, strict=True)
    )


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (format_rows(" ", LINEAR_GRID, FLUX), None),
        ("# my best star\n" + format_rows("\t", LINEAR_GRID, FLUX, ERROR), ERROR),
        (format_rows(" ", LINEAR_GRID, FLUX, SKY, ERROR), None),
        (
            "# A star\n# wave sky flux ivar\n"
            + format_rows(" ", LINEAR_GRID, SKY, FLUX, ERROR**-2),
            ERROR,
        ),
        (
            "\ufeffFlux,Wavelength (nm),e_flux\r\n"
            + format_rows(",", FLUX, LINEAR_GRID / 10, ERROR),
            ERROR,
        ),
        ("wave_air;flux\n" + format_rows(";", to_air(LINEAR_GRID), FLUX) + ";\n", None),
        (
            "BITPIX  =  8 / ASCII\nAIRORVAC= 'air'\nEND\n\n"
            + format_rows(" ", to_air(LINEAR_GRID), FLUX),
            None,
        ),
        (",wave,flux\n" + format_rows(",", PIXELS, LINEAR_GRID, FLUX), None),
    ],
    ids=["bare", "comment", "four", "commented-names", "csv", "semicolons", "iraf", "pandas"],
)
def test_read_parses_text_spectra(text, error):
    Path("a.dat").write_text(text, encoding="utf-8")
    assert_spectrum("a.dat", error)


@pytest.mark.parametrize("table_format", ["ascii.ecsv", "ascii.ipac"])
def test_read_honours_the_units_and_keywords_of_a_text_table(table_format):
    table = Table({"wavelength": LINEAR_GRID / 1e4 * units.um, "flux": FLUX, "error": ERROR})
    if table_format == "ascii.ecsv":
        table.meta.update(ra=10.0, dec=5.0)
    else:
        table.meta["keywords"] = {"RA": {"value": 10.0}, "DEC": {"value": 5.0}}
    table.write("a.txt", format=table_format)
    assert assert_spectrum("a.txt", ERROR)[["ra", "dec"]].tolist() == [10, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ra,dec\n1,2\n3,4\n", "its columns are ra, dec"),
        ("wave;flux\n" + "3800,5;1,5\n" * 9, "holds text"),
        ("1 2\n3 4 5\n" * 9, "the same columns"),
        ("file:///a.fits.txt", "not a FITS file"),
    ],
)
def test_read_refuses_text_that_is_not_a_spectrum(text, message):
    Path("a.dat").write_text(text)
    with pytest.raises(SpectrumError, match=message):
        read("a.dat")


def test_classify_finds_text_spectra_in_a_directory_and_counts_other_files(capsys):
    Path("in").mkdir()
    rows = format_rows(" ", LINEAR_GRID, FLUX, ERROR)
    Path("in/a.dat").write_text(rows)
    Path("in/b.txt.gz").write_bytes(gzip.compress(b"wave flux err\n" + rows.encode()))
    write_hdus("in/c.fits.fz", fits.CompImageHDU(np.float32(FLUX), fits.Header(LINEAR_CARDS)))
    write_lamost("in/d.fits", BHB)
    Path("in/README.txt").write_text("Spectra of 2020.\n")
    Path("in/stars.csv").write_text("obsid,rv\n" + format_rows(",", LINEAR_GRID, FLUX))
    Path("in/light_curve.dat").write_text(format_rows(" ", 55_000 + LINEAR_GRID, FLUX, ERROR))
    table = classify("in")
    assert table["file"].tolist() == ["in/a.dat", "in/b.txt.gz", "in/c.fits.fz", "in/d.fits"]
    assert set(table["Type"]) == {"BHB"}
    assert table.attrs["passed_over"] == {".txt": 1, ".csv": 1, ".dat": 1}
    Path("list.txt").write_text("in/a.dat\nin/b.txt.gz\n")
    assert classify("list.txt")["Type"].tolist() == ["BHB", "BHB"]
    assert main(["label", "in", "-o", "labels.csv", "-q"]) == 0
    assert ".csv 1" in capsys.readouterr().out
