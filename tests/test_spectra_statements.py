"""Statements in a spectrum's file, in their less common spellings."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from numpy.testing import assert_allclose

from galmass.spectra import classify, read

from support.fake_spectra import (
    LINEAR_CARDS,
    LINEAR_GRID,
    make_flux,
    make_image,
    write_hdus,
    write_lamost,
    write_linear_image,
)

FLUX, ERROR = make_flux()
SKY = 50 + np.sin(LINEAR_GRID)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(velocity=-150.0, units=(None, None), error_factor=1.0, **cards):
    flux, error = make_flux(velocity=velocity)
    columns = {"WAVE_VAC": LINEAR_GRID, "FLUX": flux, "ERR": error_factor * error}
    hdu = fits.table_to_hdu(Table(columns))
    hdu.header.update({f"TUNIT{i}": unit for i, unit in enumerate(units, 2) if unit} | cards)
    return write_hdus("a.fits", hdu)


@pytest.mark.parametrize(
    "cards",
    [
        {"TSPEC1": "TOPOCENT", "BERV": 25.0},
        {"HELIO": False, "BERV": 25.0},
        {"HELIOCOR": "F", "BERV": 25.0},
        {"SPECSYS": "TOPOCENT", "VOBS": -175.0, "VHELIO": -150.0},
    ],
)
def test_classify_corrects_topocentric_velocity(cards):
    velocity = classify(write_table(-175.0, **cards))["radial_velocity"][0]
    assert velocity == pytest.approx(-150, abs=2)


@pytest.mark.parametrize(
    "cards", [{"DOPCOR": "-150.0 all"}, {"REST_COR": "T"}, {"TCOMM1": "Rest-frame wavelength"}]
)
def test_classify_measures_no_velocity_at_rest(cards):
    result = classify(write_table(0.0, **cards)).iloc[0]
    assert result.Type == "BHB"
    assert np.isnan(result.radial_velocity)


@pytest.mark.parametrize(
    "cards",
    [
        {"RA": 181.1, "EPOCH": 2016.0},
        {"RA": 181.1, "EPOCH": (2019.4, "Epoch of observation")},
        {"RA": ("181:06:00", "[deg] dd:mm:ss")},
    ],
)
def test_read_keeps_icrs_position(cards):
    info = read(write_linear_image("a.fits", cards | {"DEC": 30.7})).info
    assert (info["ra"][0], info["dec"][0]) == pytest.approx((181.1, 30.7))


@pytest.mark.parametrize(
    ("units", "factor"), [(("mJy", "Jy"), 1e-3), (("1e-17 erg/(s cm2)", "erg/(s cm2)"), 1e-17)]
)
def test_read_converts_errors_to_unit_of_flux(units, factor):
    assert_allclose(read(write_table(units=units, error_factor=factor)).error[0], ERROR, rtol=1e-5)


def test_read_takes_units_and_names_from_text_comments():
    header = "RA = 12.5 / [hours]\nDEC = 30\nRV = 800 / [m/s]\nColumns: wave_vac flux ivar"
    np.savetxt("a.dat", np.transpose([LINEAR_GRID, FLUX, ERROR**-2]), header=header)
    spectra = read(Path("a.dat"))
    assert (spectra.info["ra"][0], spectra.records["velocity"][0]) == pytest.approx((187.5, 0.8))
    assert_allclose(spectra.error[0], ERROR, rtol=1e-5)


@pytest.mark.parametrize(
    "write",
    [
        lambda: write_hdus("a.fits", make_image(SKY, "BACK"), make_image(FLUX, "STAR")),
        lambda: write_hdus("a.fits", make_image(SKY, "A", OBJECT="sky"), make_image(FLUX, "B")),
        lambda: write_hdus(
            "a.fits", make_image(FLUX, "SKYSUB"), data=FLUX + SKY, cards=LINEAR_CARDS
        ),
    ],
)
def test_read_selects_spectrum_without_sky(write):
    assert_allclose(read(write()).flux[0], FLUX, rtol=1e-6)


@pytest.mark.parametrize("name", ["rv", "z"])
def test_classify_ignores_placeholder_velocity_in_catalog(name):
    catalog = {"obsid": [101, 102], name: [0.0, 1e-4], f"{name}_err": [0.0, 1e-5]}
    files = [write_lamost(f"{obsid}.fits", OBSID=obsid) for obsid in catalog["obsid"]]
    assert list(classify(files, catalog=catalog)["rv_source"]) == ["file", "catalog"]
