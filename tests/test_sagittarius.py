"""The stream's frame, and membership of it."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.coordinates.matrix_utilities import rotation_matrix
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from galmass.dynamics import SolarFrame
from galmass.tracers import SagittariusFrame, cuts, sagittarius_coordinates, select

RA, DEC = [283.7639, 114.5353, 180, 30], [-30.4799, 38.8819, 15, 0]
LONGITUDE = np.array([359.9822, 170.0962, 109.3178, 256.0766])
LATITUDE = np.array([-1.4949, 8.6924, -2.7744, 1.8491])


def test_published_coordinates():
    for convention, expected in {
        "belokurov": (LONGITUDE, LATITUDE),
        "majewski": ([0.0178, 189.9038, 250.6822, 103.9234], -LATITUDE),
        "vasiliev": ([-0.0178, 170.0962, 109.3178, -103.9234], -LATITUDE),
    }.items():
        assert_allclose(sagittarius_coordinates(RA, DEC, convention), expected, atol=1e-4)
    sky = SkyCoord(RA, DEC, unit="deg").galactic.transform_to(SagittariusFrame())
    assert_allclose([sky.Lambda.deg, sky.B.deg], [LONGITUDE, LATITUDE], atol=1e-4)


@given(st.floats(0, 360), st.floats(-80, 80))
def test_the_frame_is_that_of_law_and_majewskis_euler_angles(ra, dec):
    turns = zip([194.111534, 76.54, 183.75], "zxz", strict=True)
    matrix = np.linalg.multi_dot([rotation_matrix(angle * u.deg, axis) for angle, axis in turns])
    sky = SkyCoord(ra, dec, unit="deg")
    theirs = matrix @ sky.galactic.cartesian.xyz.value * [1, -1, 1]
    assert_allclose(sky.transform_to(SagittariusFrame()).cartesian.xyz.value, theirs, atol=3e-6)


def test_motions_pass_through_the_frame():
    motion = {"pm_ra_cosdec": -2.68 * u.mas / u.yr, "pm_dec": -1.39 * u.mas / u.yr}
    m54 = SkyCoord(RA[0] * u.deg, DEC[0] * u.deg, 26 * u.kpc, **motion)
    along = m54.transform_to(SagittariusFrame())
    later = m54.spherical_offsets_by(*(pm * 1000 * u.yr for pm in motion.values()))
    moved = later.transform_to(SagittariusFrame())
    step = (moved.Lambda - along.Lambda) * np.cos(along.B), moved.B - along.B
    rates = along.pm_Lambda_cosB.value, along.pm_B.value
    assert_allclose(rates, [angle.to_value("arcsec") for angle in step], atol=1e-3)
    assert along.icrs.pm_dec.value == pytest.approx(-1.39)


def is_member(method, longitude, latitude, distance, error=0.0, v_gsr=0.0):
    sky = SkyCoord([longitude], [latitude], unit="deg", frame=SagittariusFrame).icrs
    ra, dec, sun = sky.ra.deg, sky.dec.deg, SolarFrame()
    star = {"ra": ra, "dec": dec, "distance": distance, "distance_error": error * distance}
    star |= {"rv": v_gsr - sun.axes(ra, dec)[:, 0] @ sun.velocity, "rv_err": 1.0}
    star |= {"pmra": 1, "pmdec": 1, "pmra_error": 1, "pmdec_error": 1}
    return select(star, cuts.sagittarius(method), tracer="stars").stars.reason[0] == "Sagittarius"


@pytest.mark.parametrize(
    ("star", "methods"),
    [
        # The leading arm at 65 degrees: 51.08 +- 4.22 kpc, and 29 +- 21 km/s.
        ((65, 14, 63.5, 0, 30), "widened distance velocity band"),
        ((65, 16, 51, 0, 30), ""),
        ((65, 0, 64, 0, 30), "band"),
        ((65, 0, 75, 0.17, 30), "widened band"),
        ((65, 0, 30, 0.17, 30), "widened band"),
        ((65, 0, 95, 0.17, 30), "band"),
        ((65, 0, 51, 0, 110), "widened distance band"),
        ((65, 0, 51, 0, np.nan), "widened distance velocity band"),
        # Both arms at 115 degrees, each with its own velocity, and the gap between them.
        ((115, 0, 30, 0, -95), "widened distance velocity band"),
        ((115, 0, 60, 0, -95), "widened distance band"),
        ((115, 0, 47, 0, -95), "band"),
        # No velocities are known at 205 degrees, and the arms' tracks leave out the dwarf.
        ((205, 0, 51, 0, 300), "widened distance velocity band"),
        ((0, -1.5, 26, 0, 170), "widened band"),
        ((15, 0, 33, 0, 170), "widened band"),
    ],
)
def test_each_method_of_membership(star, methods):
    found = [name for name in ("widened", "distance", "velocity", "band") if is_member(name, *star)]
    assert found == methods.split()


@given(st.floats(0, 360), st.floats(5, 130), st.floats(0, 0.2), st.floats(0, 0.2))
def test_a_larger_error_never_frees_a_star(longitude, distance, error, more):
    verdicts = [is_member("widened", longitude, 0, distance, e) for e in (error, error + more)]
    assert is_member("distance", longitude, 0, distance) <= verdicts[0] <= verdicts[1]


@pytest.mark.parametrize(
    ("method", "flagged", "left"), [("distance", 850, 323), ("velocity", 669, 349)]
)
def test_counts_among_the_desi_stars(halo_data, method, flagged, left):
    sample = select(
        halo_data / "Bystrom_2025_BHB.csv", cuts.sagittarius(method), r_range=(50, None)
    )
    assert sample.stars.used.sum() == left
    # 669 comes from extending the velocity track past its ends, which keeps three more stars.
    assert (sample.stars.reason == "Sagittarius").sum() == flagged + 3 * (method == "velocity")
