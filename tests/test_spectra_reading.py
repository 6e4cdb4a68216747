"""Files, folders, arrays and specutils, to `Spectra`."""

import gzip
import re

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.nddata import InverseVariance
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from galmass import OptionError, SpectrumError
from galmass.spectra import Spectra, batch, classify, formats, read

from support.fake_spectra import (
    GRID,
    LIGHT,
    noisy,
    star,
    to_air,
    write_desi,
    write_lamost,
    write_sdss,
)

LINEAR = 3800 + 0.9 * np.arange(2000)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_both_lamost_layouts_plain_or_gzipped_and_a_truncated_copy(tmp_path):
    for name in ("a.fits", "b.fits.gz", "c.fits", "d.fits.gz"):
        write_lamost(name, table=name > "c")
    (tmp_path / "e.fits.gz").write_bytes((tmp_path / "d.fits.gz").read_bytes()[:9000])
    with pytest.warns(UserWarning, match="e.fits.gz was not read: the file is cut short"):
        spectra = read(tmp_path)
    assert spectra.failures.index.tolist() == [4]
    flux, ivar, wavelength = fits.getdata("a.fits")[:3]
    for row in range(4):
        assert_array_equal([spectra.flux[row], spectra.wavelength[row]], [flux, wavelength])
        assert_allclose(spectra.error[row], ivar**-0.5, 1e-6)
    assert_allclose(spectra.info["velocity"][:4], -120)
    assert classify(spectra)["Type"].tolist() == ["BHB"] * 4 + [""]


def test_real_files_read_as_astropy_reads_them(spectra_data):
    paths = [*spectra_data.glob("lamost_dr*/*"), *spectra_data.glob("sdss/*")]
    spectra = read(paths)
    for path, flux, info in zip(paths, spectra.flux, spectra.info.itertuples(), strict=True):
        with fits.open(path) as hdus:
            theirs = hdus[0].data[0] if len(hdus) == 1 else hdus[1].data["flux"].ravel()
            obsid = hdus[0].header.get("OBSID") or hdus[2].data["SPECOBJID"][0]
            assert_array_equal(flux[: len(theirs)], theirs)
            assert int(info.obsid) == int(obsid)
    twins = read(sorted(spectra_data.glob("lamost_dr[59]/*sp01-005*")))
    assert_allclose(*twins.flux, atol=0.5)


def test_real_files_that_hold_no_usable_spectrum_say_why(spectra_data):
    with pytest.raises(SpectrumError, match="medium-resolution"):
        read(spectra_data / "lamost_mrs")
    desi = read(spectra_data / "desi")
    assert desi.failures["row"].tolist() == [0, 1, 3]
    assert 2600 < desi.info["resolution"][2] < 2900


def test_lamost_rejects_any_flag_and_has_unknown_values():
    flags = np.where(np.arange(len(GRID)) % 50 == 0, 4.0, 0)
    spectra = read(write_lamost("a.fits", mask=flags, Z=-9999.0, Z_ERR=-9999.0, SNRG=-9999.0))
    assert_array_equal(spectra.mask[0], flags > 0)
    result = classify(spectra).iloc[0]
    assert (result.rv_source, result.Type) == ("Balmer lines", "BHB")
    assert (result.radial_velocity, result.SNRg) == pytest.approx((-120, 80), abs=10)


@pytest.mark.parametrize("bit", range(29))
def test_only_some_sdss_bits_reject_a_pixel(bit):
    spectra = read(write_sdss("a.fits", and_mask=1 << bit, or_mask=-1))
    assert spectra.mask.all() == spectra.mask.any() == (bit in (18, 22, 23, 24, 25))
    assert classify(spectra)["Type"].tolist() == ["" if spectra.mask.any() else "BHB"]


def test_sdss_redshifts_positions_and_long_ids():
    files = [
        write_sdss("a.fits", zwarning=16),
        write_sdss("b.fits", zwarning=4, specobjid=2**63 + 1),
    ]
    table = classify(files)
    assert table["rv_source"].tolist() == ["file", "Balmer lines"]
    assert table["obsid"].tolist() == [str(2**62 + 1), str(2**63 + 1)]
    assert classify(files[0])["obsid"][0] == 2**62 + 1
    assert_allclose(table[["RAJ2000", "radial_velocity"]], [[10, 90]] * 2, 0.1)
    assert read(files).info["resolution"][0] == pytest.approx(1 / (1.05 * 2.3548 * 2.3026e-4), 1e-3)


def test_desi_gives_a_row_for_each_fibre():
    velocities = np.linspace(-400, 400, 70)
    status, kinds = [0, 8, 4, 0] + [0] * 66, ["TGT"] * 3 + ["SKY"] + ["TGT"] * 66
    spectra = read(write_desi("coadd.fits", velocities, status, kinds))
    assert spectra.failures["reason"].tolist() == [
        "not read: the fibre's status is 4",
        "not read: the fibre is on sky",
    ]
    assert_allclose(spectra.wavelength[0], 3600 + 0.8 * np.arange(7781))
    assert np.flatnonzero(spectra.mask[0]).tolist() == [10]  # the arms cover each other's
    assert spectra.info["resolution"][0] == pytest.approx(4341.68 / (0.64 * 2.3548), 1e-3)
    table = classify(spectra).drop([2, 3])
    assert set(table["Type"]) == {"BHB"}
    assert_array_equal(table["obsid"], table["row"] - 1)
    assert_allclose(table["radial_velocity"], velocities[table.index], atol=15)


def write_image(name, grid, unit=1.0, **cards):
    header = {"CRVAL1": grid[5] / unit, "CDELT1": (grid[1] - grid[0]) / unit, "CRPIX1": 6} | cards
    fits.writeto(name, noisy(star(grid, velocity=200), 300)[0], fits.Header(header))
    return name


@pytest.mark.parametrize(
    ("cards", "air", "velocity"),
    [
        ({"CTYPE1": "WAVE"}, None, 200),
        ({"CTYPE1": "AWAV"}, None, 284.5),
        ({"VACUUM": True}, True, 200),
        ({"AIRORVAC": "air"}, None, 284.5),
        ({"CTYPE1": "LINEAR"}, False, 200),
        ({}, True, 284.5),
        ({}, None, np.nan),
        ({"CTYPE1": "WAVE"}, True, 284.5),
        ({"CTYPE1": "LAMBDA"}, False, 200),
        ({"CTYPE1": "WAVELENGTH"}, None, np.nan),
        ({"RV": 203.0}, None, 203),
        ({"CTYPE1": "WAVE", "CUNIT1": "nm", "unit": 10}, None, 200),
        ({"CTYPE1": "WAVE", "unit": 1e10}, None, 200),
        ({"TPLLIB": "MILES"}, None, np.nan),
    ],
)
def test_air_or_vacuum_is_never_guessed(cards, air, velocity):
    result = classify(write_image("a.fits", LINEAR, **cards), air=air).iloc[0]
    assert result.Type == "BHB"
    assert result.radial_velocity == pytest.approx(velocity, abs=2.5, nan_ok=True)
    assert ("no velocity" in result.note) == np.isnan(velocity)
    if cards.get("CTYPE1") != "WAVE":
        later = classify(read("a.fits"), air=air)["radial_velocity"][0]
        assert later == pytest.approx(result.radial_velocity, nan_ok=True)


def test_air_cannot_be_claimed_for_arrays_that_were_taken_as_vacuum():
    with pytest.raises(OptionError, match="to from_arrays"):
        classify(Spectra.from_arrays(GRID, star()), air=True)


def test_irafs_bands_and_placeholder_positions():
    flux, error = noisy(star(LINEAR))
    cards = {"CRVAL1": 3800.0, "CD1_1": 0.9, "BANDID1": "spectrum", "BANDID3": "sigma - clean"}
    cards |= {"RA": 0.0, "DEC": 0.0}
    fits.writeto("a.fits", np.array([flux, 2 * flux, error])[:, None], fits.Header(cards))
    spectra = read(["a.fits", write_lamost("b.fits", RA=-9999.0, DEC=-9999.0)])
    assert_array_equal([spectra.flux[0, :2000], spectra.error[0, :2000]], [flux, error])
    assert spectra.info[["ra", "dec"]].isna().all(axis=None)


def test_logarithmic_scales_and_error_extensions():
    flux, error = noisy(star())
    scales = [
        {"CRVAL1": 3.5682, "CD1_1": 1e-4, "DC-FLAG": 1},
        {"CRVAL1": GRID[0], "CDELT1": GRID[0] * 1e-4 * np.log(10), "CTYPE1": "WAVE-LOG"},
    ]
    for cards, noise in zip(scales, [("IVAR", error**-2), ("ERR", error)], strict=True):
        hdus = [fits.PrimaryHDU(flux, fits.Header(cards)), fits.ImageHDU(noise[1], name=noise[0])]
        fits.HDUList(hdus).writeto("a.fits", overwrite=True)
        spectra = read("a.fits")
        assert_allclose([spectra.wavelength[0], spectra.error[0]], [GRID, error])


@pytest.mark.parametrize("as_one_row", [False, True])
def test_tables_of_pixels(as_one_row):
    flux, error = noisy(star())
    columns = {"Wave_air": to_air(GRID) / 10 * units.nm, "flux": flux, "var": error**2}
    columns["mask"] = GRID < 3800
    Table({name: x[None] if as_one_row else x[::-1] for name, x in columns.items()}).write("a.fits")
    spectra = read("a.fits")
    assert_allclose([spectra.wavelength[0], spectra.flux[0], spectra.error[0]], [GRID, flux, error])
    assert_array_equal(spectra.mask[0], GRID < 3800)


def test_foreign_files_get_a_row_each(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 10**6)
    whole = write_lamost(tmp_path / "good.fits", table=True).read_bytes()
    zipped = gzip.compress(whole)
    fits.writeto("image.fits", np.ones((9, 9)))
    fits.writeto("no scale.fits", np.ones(900))
    Table({"ra": [1.0]}).write("catalog.fits")
    expected = {"image": "no spectrum", "no scale": "wavelength scale", "catalog": "no spectrum"}
    for name, (content, reason) in {
        "empty": (b"", "empty"),
        "page": (b"<html>404</html>", "not a FITS file"),
        "header only": (whole[:2880], "cut short"),
        "half": (whole[:40000], "cut short"),
        "flipped": (zipped[:-6] + b"\xff" + zipped[-5:], "damaged"),
        "uneven": (whole.replace(b"TFORM5  = '3904E", b"TFORM5  = '3900E"), "differ in length"),
        "bomb": (gzip.compress(whole + bytes(10**6)), "unzips to over"),
        "members": (gzip.compress(whole[:5000]) + gzip.compress(whole[5000:]) + bytes(9), "^$"),
    }.items():
        (tmp_path / f"{name}.fits").write_bytes(content)
        expected[name] = reason
    expected["absent"] = "no such file"
    table = classify([f"{name}.fits" for name in expected])
    assert len(table) == len(expected)
    for pattern, reason in zip(expected.values(), table["reason"], strict=True):
        assert re.search(pattern, reason)


@given(st.data())
def test_no_damage_to_a_file_raises(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("damaged") / "a.fits"
    writers = [write_lamost, write_sdss, lambda path: write_desi(path, [0])]
    content = bytearray(data.draw(st.sampled_from(writers))(path).read_bytes())
    rng = np.random.default_rng(data.draw(st.integers(0, 1000)))
    for at in rng.integers(data.draw(st.sampled_from([2000, 9000, len(content)])), size=20):
        content[at] = rng.choice([*b"09-' =", 0x7F, 0xFF])
    path.write_bytes(content)
    result = classify(path).iloc[0]
    assert result.Type or result.reason


def test_folders_globs_and_lists(tmp_path):
    (tmp_path / "all" / "deep").mkdir(parents=True)
    names = ["all/a.fits", "all/deep/B [1].FIT.gz", "all/z.fits"]
    for name in names:
        write_lamost(name)
    (tmp_path / "all" / "loop").symlink_to(tmp_path / "all")
    (tmp_path / "all" / "._a.fits").write_text("a Mac's litter")
    listing = '\ufeff# mine\r\na.fits\r\n\r\n"deep/B [1].FIT.gz" \r\nall/z.fits\r\ngone.fits\r\n'
    (tmp_path / "all" / "list.txt").write_bytes(listing.encode())

    table = classify("all")
    assert (table["file"].tolist(), table.attrs["passed_over"]) == (names, {".txt": 1})
    assert classify(["all/?.fits", "all/de*"])["file"].tolist() == [*names[::2], names[1]]
    assert classify(names[1])["Type"].tolist() == ["BHB"]
    assert classify("all/list.txt")["file"].tolist() == [*names, "all/gone.fits"]
    (tmp_path / "bare").mkdir()
    for source, message in [("no", "no file"), ("no*", "matches"), ("bare", "ends in"), (3, "int")]:
        with pytest.raises(SpectrumError, match=message):
            classify(source)


def test_arrays_in_any_form():
    flux, error = noisy(star())
    plain = Spectra.from_arrays(GRID, flux, error)
    unit = units.erg / units.s
    for other in [
        Spectra.from_arrays(to_air(GRID), flux.tolist(), ivar=error**-2, air=True),
        Spectra.from_arrays(
            GRID[::-1] / 1e4 * units.um, flux[::-1] * unit, error[::-1] / 1e7 * units.W
        ),
        Spectra.from_arrays([GRID, GRID[:99]], [flux, flux[:99]], [error, error[:99]])[0],
        Spectra.from_arrays(GRID, np.array([flux, flux], ">f8"), error)[1],
    ]:
        for part in ("wavelength", "flux", "error"):
            assert_allclose(getattr(other, part), getattr(plain, part), 1e-7)
    masked = Spectra.from_arrays(GRID, np.ma.masked_where(GRID < 4500, flux), error)
    assert "too few good pixels" in classify(masked)["reason"][0]


def test_errors_are_estimated_if_there_are_none():
    flux, error = noisy(star(), 20)
    spectra = Spectra.from_arrays(GRID, flux)
    assert np.median(spectra.error / error) == pytest.approx(1, 0.05)
    assert "errors estimated" in classify(spectra)["note"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"flux": np.ones(5)}, "shape"),
        ({"flux": np.ones((2, 2, 2))}, "shape"),
        ({"wavelength": np.ones(len(GRID))}, "repeat"),
        ({"wavelength": GRID * np.nan}, "finite"),
        ({"wavelength": GRID * units.kg}, "numbers"),
        ({"error": 1, "ivar": 1}, "not both"),
        ({"air": "vacuum"}, "air must be"),
        ({"resolution": 2.5}, "resolution must lie"),
        ({"radial_velocity": [1, 2]}, "2 values"),
    ],
)
def test_bad_arrays(change, message):
    with pytest.raises((SpectrumError, OptionError), match=message):
        Spectra.from_arrays(**{"wavelength": GRID, "flux": star()} | change)


def test_too_many_to_hold_are_refused_but_can_be_classified(monkeypatch):
    monkeypatch.setattr(batch, "MAX_HELD", 600_000)
    files = [write_lamost("a.fits")] * 200
    with pytest.raises(SpectrumError, match="give classify the paths"):
        read(files)
    assert len(classify(files)) == 200


def test_specutils():
    from specutils import Spectrum, SpectrumCollection

    flux, error = noisy(star(velocity=150))
    parts = {"spectral_axis": GRID / 10 * units.nm, "flux": flux * units.Jy, "mask": GRID < 3800}
    spectrum = Spectrum(**parts, uncertainty=InverseVariance(error**-2))
    spectra = read(spectrum)
    assert_allclose([spectra.wavelength[0], spectra.error[0]], [GRID, error])
    assert spectra.mask.sum() == (GRID < 3800).sum()
    stated = Spectrum(**parts, meta={"header": {"VACUUM": True}})
    moving = Spectrum(**parts, redshift=151 / LIGHT)
    table = classify([spectrum, stated, moving])
    collection = SpectrumCollection.from_spectra([spectrum, spectrum])
    assert {*table["Type"], *classify(collection)["Type"]} == {"BHB"}
    assert_allclose(table["radial_velocity"], [np.nan, 150, 151], atol=8)
