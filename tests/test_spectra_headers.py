"""The velocity frame and the position that a header states."""

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import FK4, FK5, EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers
from numpy.testing import assert_allclose

from galmass.spectra import classify, read

from support.fake_spectra import (
    LIGHT,
    LINEAR_GRID,
    as_table,
    make_flux,
    make_header,
    to_air,
    write_hdus,
    write_linear_image,
)

POSITION = {"RA": 181.1, "DEC": 30.7}
TOLERANCE = 2.0  # km/s: the noise of a velocity at a S/N of 200


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def classify_image(cards, velocity=-150.0):
    result = classify(write_linear_image("a.fits", cards, velocity)).iloc[0]
    assert result.Type == "BHB"
    return result


@pytest.mark.parametrize(
    "cards",
    [
        {"SPECSYS": "TOPOCENT", "ESO QC VRAD BARYCOR": 25.0},
        {"ESO QC VRAD HELICOR": 25.0},
        {"SPECSYS": "topocentric", "BARYCOR": 25.0},
        {"SPECSYS": "TOPOCENT", "BARYCORR": (25_000.0, "[m/s]")},
        {"SPECSYS": "TOPOCENT", "BARYCOR": 0.0, "BERV": 25.0},
        {"SPECSYS": "GEOCENTR", "VHELIO": 25.0},
        {"SPECSYS": "TOPOCENT", "HELIO_RV": -25.0},
        {"VEL_TYPE": "observed", "BCV": 25.0},
    ],
)
def test_classify_applies_the_correction_to_topocentric_wavelengths(cards):
    result = classify_image(cards, velocity=-175)
    assert result.radial_velocity == pytest.approx(-150, abs=TOLERANCE)
    assert "+25.0 km/s" in result.note


@pytest.mark.parametrize(
    "cards",
    [
        {"SPECSYS": "BARYCENT", "ESO QC BERV": 25.0},
        {"SPECSYS": "HELIOCEN", "ESO QC VRAD BARYCOR": 25.0},
        {"VEL_TYPE": "heliocentric", "VHELIO": 25.0},
        {"DOPCOR01": "     -25 all", "VHELIO": 25.0},
    ],
)
def test_classify_does_not_apply_a_correction_twice(cards):
    result = classify_image(cards)
    assert result.radial_velocity == pytest.approx(-150, abs=TOLERANCE)
    assert result.radial_velocity_error < 12


@pytest.mark.parametrize("cards", [{"DATE-OBS": "2020-12-21T04:00:00"}, {"MJD-OBS": 59204.1667}])
def test_read_computes_the_correction_from_the_date_as_astropy_does(cards):
    with iers.conf.set_temp("auto_download", False), iers.conf.set_temp("auto_max_age", None):
        expected = SkyCoord(181.1, 30.7, unit="deg").radial_velocity_correction(
            obstime=Time("2020-12-21T04:00:00"), location=EarthLocation(-70.4, -24.6)
        )
    spectra = read(write_linear_image("a.fits", {"SPECSYS": "TOPOCENT"} | POSITION | cards))
    correction = LIGHT * (spectra.wavelength[0] / LINEAR_GRID - 1)
    assert_allclose(correction, expected.to_value("km/s"), atol=0.5)


def test_read_converts_from_lsrk():
    """The Sun approaches a star at rest in LSRK at 20 km/s if that star is at the solar apex."""
    cards = {"SPECSYS": "LSRK", "RA": 270.0, "DEC": 30.0, "EQUINOX": 1900.0}
    spectra = read(write_linear_image("a.fits", cards))
    assert_allclose(LIGHT * (spectra.wavelength[0] / LINEAR_GRID - 1), -20, atol=0.01)


@pytest.mark.parametrize(
    ("cards", "expected_note"),
    [
        ({"SPECSYS": "TOPOCENT"} | POSITION, "frame TOPOCENT"),
        ({"SPECSYS": "TOPOCENT", "DATE-OBS": "2020-12-21"}, "frame TOPOCENT"),
        ({"SPECSYS": "CMBDIPOL"} | POSITION, "frame CMBDIPOL"),
        ({"DOPCOR01": " -99.016 all"}, "dopcor"),
        ({"SPECSYS": "SOURCE"}, "shifted to rest"),
        ({"REST_COR": True}, "shifted to rest"),
    ],
)
def test_classify_gives_no_velocity_in_an_unconvertible_frame(cards, expected_note):
    result = classify_image(cards, velocity=0)
    assert np.isnan(result.radial_velocity)
    assert expected_note in result.note


def test_classify_widens_the_error_by_a_correction_that_may_have_been_applied():
    plain = classify_image({})
    result = classify_image({"BERV": 25.0})
    assert result.radial_velocity == plain.radial_velocity
    assert result.radial_velocity_error == pytest.approx(np.hypot(plain.radial_velocity_error, 25))
    assert "BERV = 25" in result.note


@pytest.mark.parametrize(
    ("cards", "wavelength_name"),
    [
        ({"XSL_ID": "X0001", "REST_UVB": -150.0, "BARY_COR": 9.0}, "WAVE"),
        ({"XSL_ID": "X0001", "REST_COR": True, "REST_VAL": -150.0}, "WAVE"),
        ({"SPECSYS": "SOURCE", "ZSOURCE": -150 / LIGHT}, "WAVE"),
        ({"RV": (-150_000.0, "[m/s]")}, "wave_rest"),
    ],
)
def test_classify_takes_the_header_velocity_of_a_spectrum_at_rest(cards, wavelength_name):
    flux, error = make_flux(velocity=0)
    table = as_table("SPECTRUM", **{wavelength_name: to_air(LINEAR_GRID)}, FLUX=flux, ERR=error)
    result = classify(write_hdus("a.fits", table, cards=cards)).iloc[0]
    assert (result.Type, result.rv_source) == ("BHB", "file")
    assert result.radial_velocity == pytest.approx(-150)
    assert result.Hgamma_fm == pytest.approx(classify_image({}).Hgamma_fm, abs=0.01)


def test_classify_honours_the_header_of_a_specutils_spectrum():
    from specutils import Spectrum

    header = make_header({"SPECSYS": "TOPOCENT", "BARYCOR": 25.0, "VACUUM": True} | POSITION)
    flux = make_flux(velocity=-175)[0] * units.Jy
    spectrum = Spectrum(spectral_axis=LINEAR_GRID * units.AA, flux=flux, meta={"header": header})
    result = classify(spectrum).iloc[0]
    assert result.radial_velocity == pytest.approx(-150, abs=TOLERANCE)
    assert (result.RAJ2000, result.DEJ2000) == (181.1, 30.7)


def read_position(cards):
    info = read(write_linear_image("a.fits", cards)).info.iloc[0]
    return (info.ra, info.dec), info.note


@pytest.mark.parametrize(
    ("ra", "dec"),
    [
        (7.5, -0.5),
        ("7.5", "-0.5"),
        ("00:30:00.0", "-00:30:00"),
        ("0 30 0", "-0 30"),
        ("0h30m00s", "-0d30m00s"),
        ("7d30m00s", "-0.5d"),
        ((0.5, "[h] right ascension"), -0.5),
        ((np.radians(7.5), "[rad]"), (np.radians(-0.5), "in radians")),
    ],
)
def test_read_parses_every_angle_notation(ra, dec):
    assert read_position({"RA": ra, "DEC": dec})[0] == pytest.approx((7.5, -0.5))


@pytest.mark.parametrize(
    ("cards", "frame"),
    [
        ({"EPOCH": 1950.0}, FK4()),
        ({"EQUINOX": "B1950.0", "EPOCH": 1994.25}, FK4()),
        ({"RADECSYS": "FK4"}, FK4()),
        ({"EPOCH": 2012.97}, FK5(equinox="J2012.97")),
        ({"RADESYS": "FK5", "EQUINOX": 1975.0}, FK5(equinox="J1975")),
        ({"EQUINOX": "J2000", "EPOCH": 2015.5}, FK5()),
        ({"RADESYS": "ICRS", "EPOCH": 2016.0}, "icrs"),
    ],
)
def test_read_converts_the_position_to_icrs(cards, frame):
    stated = SkyCoord(187.5, 10.5, unit="deg").transform_to(frame)
    position, _ = read_position({"RA": stated.ra.degree, "DEC": stated.dec.degree} | cards)
    assert position == pytest.approx((187.5, 10.5), abs=1e-5)


@pytest.mark.parametrize(
    ("cards", "expected_note"),
    [
        ({"RADESYS": "GAPPT"}, "RADESYS = GAPPT"),
        ({"EQUINOX": "of date"}, "EQUINOX = OF DATE"),
        ({"RA": "187:30:00"}, "187:30:00"),
        ({"DEC": "north"}, "north"),
    ],
)
def test_read_reports_a_position_that_it_cannot_use(cards, expected_note):
    position, note = read_position(POSITION | cards)
    assert np.isnan(position).all()
    assert expected_note in note


def test_read_ignores_a_keyword_that_a_comment_quotes():
    table = as_table("SPECTRUM", WAVE=LINEAR_GRID, FLUX=make_flux()[0])
    table.header.add_comment("TTYPE2  = 'SKY' and TSCAL1  = 10 in the raw file")
    table.header.add_comment("RA      = 5")
    write_hdus("a.fits", table, cards=POSITION)
    spectra = read("a.fits")
    assert_allclose([spectra.wavelength[0], spectra.flux[0]], [LINEAR_GRID, make_flux()[0]])
    assert spectra.info["ra"][0] == 181.1
