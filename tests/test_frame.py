import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import Galactocentric, SkyCoord
from hypothesis import given
from hypothesis import strategies as st

from galmass import OptionError
from galmass.dynamics import SolarFrame

KMS, MASYR = u.km / u.s, u.mas / u.yr
OTHER_SUN = Galactocentric(
    galcen_distance=8.1 * u.kpc, z_sun=25 * u.pc, galcen_v_sun=[11.1, 245, 7.25] * KMS
)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(SolarFrame(), Galactocentric()), (SolarFrame.from_astropy(OTHER_SUN), OTHER_SUN)],
)
def test_matches_astropy(ours, theirs):
    low, high = [0, -90, 1, -400, -5, -5], [360, 90, 200, 400, 5, 5]
    ra, dec, distance, vlos, pmra, pmdec = np.random.default_rng(0).uniform(low, high, (200, 6)).T
    expected = SkyCoord(
        ra * u.deg,
        dec * u.deg,
        distance * u.kpc,
        radial_velocity=vlos * KMS,
        pm_ra_cosdec=pmra * MASYR,
        pm_dec=pmdec * MASYR,
    ).transform_to(theirs)
    position = ours.position(ra, dec, distance)
    velocity = ours.space_velocity(ra, dec, distance, vlos, pmra, pmdec)
    np.testing.assert_allclose(position.T, expected.cartesian.xyz.to_value("kpc"), atol=1e-9)
    np.testing.assert_allclose(velocity.T, expected.velocity.d_xyz.to_value(KMS), atol=1e-8)


def test_cos_dec_is_not_applied_twice():
    frame = SolarFrame()
    relative = frame.space_velocity(180, 60, 20, 0, 1, 0) - frame.velocity
    assert np.linalg.norm(relative) == pytest.approx(94.8, abs=0.02)


def test_disc_rotation_is_negative_and_units_are_honoured():
    frame = SolarFrame(8100 * u.pc, 25 * u.pc, [11100, 245000, 7250] * u.m / u.s)
    x, y, _ = frame.position(120, 30, 1.2)
    vx, vy, vz = frame.space_velocity(120, 30, 1.2, 55, 5, -3)
    cylindrical = (x * vx + y * vy) / np.hypot(x, y), (x * vy - y * vx) / np.hypot(x, y), vz
    assert cylindrical == pytest.approx((17.2, -213.6, 52.1), abs=0.06)


@given(st.floats(0.1, 359.9), st.floats(-89, 89), st.floats(0.1, 300), st.floats(-9, 9))
def test_the_way_back_to_the_sky(ra, dec, distance, pm):
    frame = SolarFrame()
    position = frame.position(ra, dec, distance)
    velocity = frame.space_velocity(ra, dec, distance, 70.0, pm, 1 - pm)
    assert frame.sky(position) == pytest.approx((ra, dec, distance), abs=1e-8)
    assert frame.motion(position, velocity) == pytest.approx((70.0, pm, 1 - pm), abs=1e-8)


@pytest.mark.parametrize(
    "options", [{"distance": 8122}, {"height": 20.8}, {"velocity": (0, 245600, 0)}, {"velocity": 1}]
)
def test_wrong_units_are_refused(options):
    with pytest.raises(OptionError, match="Sun"):
        SolarFrame(**options)


def test_a_rolled_astropy_frame_is_refused():
    with pytest.raises(OptionError, match="roll"):
        SolarFrame.from_astropy(Galactocentric(roll=5 * u.deg))
