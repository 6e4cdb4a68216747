"""The data models of LAMOST, SDSS and DESI spectra, and the quality flags of their catalogs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal

from galmass import SpectrumError
from galmass.spectra import classify, read

from support.fake_spectra import (
    BHB,
    GRID,
    LIGHT,
    SDSS_CARDS,
    STRAGGLER,
    as_table,
    make_flux,
    write_desi,
    write_hdus,
    write_lamost,
    write_sdss,
    write_sdss5,
    write_spspec,
)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_read_loads_neither_astropy_nor_specutils_for_survey_files():
    paths = [write_lamost("a.fits.gz"), write_lamost("b.fits", table=True), write_sdss("c.fits")]
    paths += [write_spspec("d.fit"), write_sdss5("e.fits"), write_desi("f.fits", [0])]
    code = (
        f"import sys, galmass; spectra = galmass.spectra.read({paths})\n"
        "print(len(spectra), {'astropy', 'specutils', 'jax'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "6 set()"


def test_classify_follows_the_flags_of_a_lamost_header():
    files = [
        write_lamost("a.fits", FIBERMAS=64),
        write_lamost("b.fits", table=True, FIB_MASK=0, FIB_TYPE="Sky"),
        write_lamost("c.fits", HELIO=False, HELIO_RV=25.0),
        write_lamost("d.fits", HELIO=False, HELIO_RV=-9999.0),
    ]
    table = classify(files)
    assert table["Type"].tolist() == ["BHB", "", "BHB", "BHB"]
    assert "fibre mask is 64" in table["note"][0]
    assert "on sky" in table["reason"][1]
    assert_allclose(table["radial_velocity"], [-120, np.nan, -145, np.nan])


def test_read_computes_the_wavelengths_of_a_lamost_pilot_file():
    flux, error = make_flux(GRID)
    rows = np.float32([flux, error**-2, flux - 500, 0 * GRID, 0 * GRID])
    cards = {"TELESCOP": "LAMOST", "COEFF0": 3.5682, "COEFF1": 1e-4}
    assert_allclose(read(write_hdus("a.fits", data=rows, cards=cards)).wavelength[0], GRID)


def test_read_follows_the_spspec_data_model():
    mask = np.where(GRID < 3800, 1 << 24, 1 << 16)
    spectra = read(write_spspec("a.fit", mask))
    assert_allclose(
        [spectra.wavelength[0], spectra.flux[0], spectra.error[0]], [GRID, *make_flux(GRID)], 1e-6
    )
    assert_array_equal(spectra.mask[0], GRID < 3800)
    result = classify(spectra).iloc[0]
    assert (result["name"], result.Type, result.survey) == ("0266-51630-0012", "BHB", "SDSS")
    assert (result.RAJ2000, result.DEJ2000, result.radial_velocity) == pytest.approx((10, -1, -140))


@pytest.mark.parametrize(
    ("cards", "expected_source"),
    [
        ({"Z_WARNIN": 0x20}, "file"),
        ({"Z_STATUS": 1}, "Balmer lines"),
        ({"Z_STATUS": 5}, "Balmer lines"),
        ({"Z_WARNIN": 0x1000}, "Balmer lines"),
        ({"OBJTYPE": "SKY"}, ""),
    ],
)
def test_classify_follows_the_flags_of_an_spspec_header(cards, expected_source):
    assert classify(write_spspec("a.fit", **cards))["rv_source"][0] == expected_source


@pytest.mark.parametrize(("zwarning", "expected"), [(1, "on sky"), (128, "unplugged")])
def test_classify_refuses_an_sdss_fibre_without_a_target(zwarning, expected):
    result = classify(write_sdss("a.fits", zwarning=zwarning)).iloc[0]
    assert result.Type == ""
    assert expected in result.reason


def test_classify_follows_the_sdss5_data_model():
    files = [
        write_sdss5("a.fits"),
        write_sdss5("b.fits", XCSAO_RXC=2.0, RACAT=np.nan),
        write_sdss5("c.fits", XCSAO_RV=np.nan, ZWARNING=4),
        write_sdss5("d.fits", {"HELIO_RV": "NaN", "BARYCOR": 10.0}),
    ]
    table = classify(files)
    assert set(table["Type"]) == {"BHB"}
    assert table["name"][0] == "15143-59205-4544940698"
    assert table["obsid"][0] == "7006411015143592050000060103"
    assert table["RAJ2000"].tolist() == [10, 10.001, 10, 10]
    assert table["rv_source"].tolist() == ["file", "file", "Balmer lines", "file"]
    assert_allclose(table["radial_velocity"], [-145, -140, -150, -135], atol=2)
    assert "ZWARNING is 4" in table["note"][2]


def test_classify_gives_a_row_for_each_fibre_of_an_spplate_file():
    flux, error = np.stack([make_flux(GRID, shape) for shape in (BHB, STRAGGLER, BHB)], axis=1)
    zeros = np.zeros(flux.shape, np.int32)
    images = [fits.ImageHDU(x) for x in (error**-2, zeros, zeros - 1, zeros + 1.05)]
    plugmap = as_table("PLUGMAP", RA=[1.0, 2, 3], DEC=[5.0] * 3, OBJTYPE=[b"STD", b"NA", b"SKY"])
    sky = fits.ImageHDU(zeros + 9.0)
    table = classify(write_hdus("a.fits", *images, plugmap, sky, data=flux, cards=SDSS_CARDS))
    assert table[["Type", "RAJ2000"]].values.tolist() == [["BHB", 1], ["BS", 2], ["", 3]]
    assert table["name"][1] == "0266-51630-0002"


def test_classify_takes_the_table_velocity_of_an_astra_file():
    flux, error = make_flux(GRID, velocity=0)
    pixels = {"flux": [flux], "ivar": [error**-2], "pixel_flags": [np.int64(0 * GRID + 2**16)]}
    star = as_table("BOSS/APO", wavelength=[GRID], v_rad=[-150.0], e_v_rad=[3.0], **pixels)
    visit = as_table("BOSS/LCO", xcsao_v_rad=[np.nan], **pixels)
    visit.header.update(CRVAL=3.5682, CDELT=1e-4)
    apogee = as_table("APOGEE/APO", wavelength=[GRID * 4], **pixels)
    cards = {"V_ASTRA": "0.6.0", "SDSS_ID": 54, "RA": 10.0, "DEC": -1.0}
    table = classify(write_hdus("a.fits", star, visit, apogee, cards=cards))
    assert table[["row", "Type"]].values.tolist() == [[0, "BHB"], [1, "BHB"]]
    assert_allclose(table["radial_velocity"], [-150, np.nan])
    assert table["radial_velocity_error"][0] == pytest.approx(np.hypot(3, 5))


def write_desi_arm(prefix, flux_unit="10**-17 erg/(s cm2 Angstrom)"):
    grid = 3600 + 0.8 * np.arange(2751)
    flux, error = np.stack([make_flux(grid, shape) for shape in (BHB, STRAGGLER, BHB)], axis=1)
    columns = {"TARGETID": [7, 3, 7], "TARGET_RA": [1.0, 2.0, 1.0], "TARGET_DEC": [5.0] * 3}
    columns |= {
        "OBJTYPE": [b"TGT"] * 3,
        "FIBERSTATUS": np.int32([0, 8, 0]),
        "NIGHT": [1, 2, 999999],
    }
    fibermap = as_table("FIBERMAP", **columns)
    fibermap.columns["NIGHT"].null = fibermap.columns["TARGETID"].null = 999999
    arrays = {"WAVELENGTH": grid, "FLUX": flux, "IVAR": error**-2}
    images = [fits.ImageHDU(x, name=prefix + name) for name, x in arrays.items()]
    images[1].header["BUNIT"] = flux_unit
    scores = as_table("SCORES", TARGETID=[7, 3, 7])
    return write_hdus("a.fits", fibermap, as_table("EXP_FIBERMAP", TARGETID=[7]), *images, scores)


@pytest.mark.parametrize("prefix", ["BRZ_", "B_", ""])
def test_classify_reads_joined_or_single_desi_arms(prefix):
    table = classify(write_desi_arm(prefix))
    assert table[["obsid", "Type"]].values.tolist() == [[7, "BHB"], [3, "BS"], [7, "BHB"]]
    assert_allclose(table["radial_velocity"], -150, atol=5)


def test_read_refuses_a_desi_frame_that_still_holds_the_sky():
    with pytest.raises(SpectrumError, match="use the cframe"):
        read(write_desi_arm("", flux_unit="electron/Angstrom"))


@pytest.mark.parametrize(
    ("flags", "is_used"),
    [
        ({"RVS_WARN": 0, "SUCCESS": True, "RR_SPECTYPE": "STAR"}, True),
        ({"RVS_WARN": 8, "SUCCESS": False}, True),
        ({"RVS_WARN": np.nan, "ZWARNING": 16}, True),
        ({"RVS_WARN": 1}, False),
        ({"RVS_WARN": 8 | 4}, False),
        ({"RVS_WARN": 8, "SUCCESS": False, "RR_SPECTYPE": "QSO"}, False),
        ({"RVS_WARN": 0, "SUCCESS": False}, False),
        ({"success": "F"}, False),
        ({"zWarning": 4}, False),
        ({"ZWARN": 16}, False),
    ],
)
def test_classify_does_not_use_a_flagged_catalog_velocity(flags, is_used):
    pd.DataFrame({"obsid": [101], "rv": -100.0} | flags).to_csv("catalog.csv", index=False)
    result = classify(write_lamost("a.fits", velocity=-120), catalog="catalog.csv").iloc[0]
    assert result.radial_velocity == pytest.approx(-100 if is_used else -120)
    assert ("quality flags" in result.note) != is_used


def test_classify_rejects_catalog_velocities_in_another_frame():
    options = {"catalog": {"obsid": [101], "vgsr": 50.0}, "columns": {"radial_velocity": "vgsr"}}
    with pytest.raises(ValueError, match='"vgsr" in another rest frame'):
        classify(write_lamost("a.fits"), **options)


def test_classify_prefers_an_unflagged_catalog_row_to_a_nearer_or_more_precise_one():
    catalog = {"ra": [150.0, 150.0002], "dec": 40.0, "z": np.array([300, -100]) / LIGHT}
    catalog |= {"z_err": [1e-6, 1e-5], "zwarning": [4, 0]}
    result = classify(write_lamost("a.fits"), catalog=catalog).iloc[0]
    assert (result.radial_velocity, result.note) == (pytest.approx(-100), "")


def test_classify_reads_the_flags_of_a_desi_fits_catalog():
    columns = {"TARGETID": [-1, 0], "VRAD": [-90.0, 400.0], "VRAD_ERR": [1.0, 1.0]}
    columns |= {"RVS_WARN": [8, 2], "SUCCESS": [False, False], "RR_SPECTYPE": [b"STAR"] * 2}
    catalog = write_hdus("rvtab.fits", as_table("RVTAB", **columns))
    table = classify(write_desi("a.fits", [-100, -100]), catalog=catalog)
    assert table["rv_source"].tolist() == ["catalog", "Balmer lines"]
