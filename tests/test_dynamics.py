import astropy.units as u
import numpy as np
import pytest
from astropy import constants
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from galmass import OptionError
from galmass.dynamics import GME, NFW, Bent, Plummer, PowerLaw, moments, virial

G = constants.G.to_value(u.kpc * (u.km / u.s) ** 2 / u.Msun)


def test_reference_masses():
    potential = PowerLaw(60, 0.4)
    assert potential.mass(100) == pytest.approx(0.88440e12, rel=1e-5)
    assert virial(potential.mass) == pytest.approx((241.211, 1.49999e12), rel=1e-5)


@given(st.floats(5, 200), st.floats(0.05, 1), st.floats(1, 300))
def test_a_power_law_can_be_set_by_its_mass(phi0, gamma, r):
    assert PowerLaw.from_mass(PowerLaw(phi0, gamma).mass(r), gamma, r).phi0 == pytest.approx(phi0)


def test_virial_radius_holds_200_critical_densities():
    r200, m200 = virial(PowerLaw(np.array([20.0, 90.0]), np.array([0.1, 0.8])).mass)
    critical = FlatLambdaCDM(67.8, 0.3).critical_density0.to_value(u.Msun / u.kpc**3)
    assert m200 / (4 / 3 * np.pi * r200**3) == pytest.approx(200 * critical, rel=1e-6)


def test_reference_values_of_an_nfw_halo():
    halo = NFW(1e12, 10, hubble=70)
    assert virial(halo.mass, hubble=70) == pytest.approx((206.3, 1e12), rel=3e-4)
    assert halo.mass(100) == pytest.approx(6.29e11, rel=1e-3)
    assert NFW.typical_concentration(1e12) == pytest.approx(8.357, abs=1e-3)


@given(
    st.floats(1.8, 3.2),
    st.floats(3.2, 6),
    st.floats(-0.5, 0.85),
    st.floats(-0.5, 0.85),
    st.floats(6, 16),
)
def test_a_bent_density_has_the_slopes_that_it_is_given(inner, outer, inner_beta, outer_beta, c):
    df = Bent(NFW(1e12, c) + Plummer(6.65e10, 3.5), inner, outer, 22, inner_beta, outer_beta)
    r = np.geomspace(20, 120, 9)
    slope = (df.log_density(r / 1.01) - df.log_density(r * 1.01)) / (2 * np.log(1.01))
    stated = inner + (outer - inner) / (1 + (22 / r) ** 4)
    assert slope == pytest.approx(stated, abs=0.11 if outer_beta <= 0.5 else 0.2)
    if outer_beta <= inner_beta:  # else the outer term's radial orbits reach the centre
        assert moments(df, [2.0, 2000.0]).beta == pytest.approx((inner_beta, outer_beta), abs=0.05)


def test_a_bent_density_that_cannot_exist_is_refused():
    with pytest.raises(OptionError, match="outer_beta < outer_slope"):
        Bent(NFW(1e12, 9), outer_slope=1.2, outer_beta=0.8)


def test_reference_value_of_the_distribution_function():
    df = GME(PowerLaw(60, 0.4), 4, 0.3)
    log_f = df.log_f_at(70.0, (100**2 + 80**2) / 2, np.log(70 * 80))
    assert log_f + 3 * np.log(100) == pytest.approx(-20.557472, abs=1e-6)  # per (100 km/s)^3
    assert df.log_f_at(70.0, 1500**2 / 2, np.log(70 * 80)) == -np.inf


@given(st.floats(0.15, 0.9), st.floats(2.5, 6), st.floats(-2, 0.95))
def test_moments_match_the_closed_forms(gamma, alpha, beta):
    potential, r = PowerLaw(50, gamma), np.array([15.0, 100.0])
    df = GME(potential, alpha, beta)
    density, sigma_r, anisotropy = moments(df, r)
    assert density == pytest.approx(r**-alpha, rel=1e-4, abs=0)
    assert df.log_density(r) == pytest.approx(np.log(density), abs=1e-4)
    variance = gamma * 50e4 * r**-gamma / (alpha + gamma - 2 * beta)
    assert sigma_r**2 == pytest.approx(variance, rel=1e-4)
    assert anisotropy == pytest.approx(beta, abs=1e-4)


@pytest.mark.parametrize("beta", [-1.0, 0.0, 0.3, 0.9])
def test_drawn_velocities_follow_the_distribution_function(beta):
    df, rng = GME(PowerLaw(60, 0.5), 3.5, beta), np.random.default_rng(0)
    v = df.draw_velocities(np.tile([0.0, 0.0, 40.0], (200_000, 1)), rng)
    _, sigma_r, anisotropy = moments(df, 40.0)
    assert v[:, 2].std() == pytest.approx(sigma_r, rel=0.006)
    assert v[:, :2].var(0) == pytest.approx((1 - anisotropy) * sigma_r**2, rel=0.04)
    assert np.all((v**2).sum(1) / 2 < df.potential.psi(40.0))
    assert stats.kstest(np.arctan2(v[:, 0], v[:, 1]), "uniform", (-np.pi, 2 * np.pi)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("alpha", "beta", "condition"),
    [(3.5, 1.0, "beta < 1"), (1.2, 0.8, r"alpha > beta \(2 - gamma")],
)
def test_impossible_parameters_are_refused(alpha, beta, condition):
    with pytest.raises(OptionError, match=condition):
        GME(PowerLaw(60, 0.5), alpha, beta)


def test_f_falls_to_zero_at_the_escape_speed_up_to_the_largest_beta():
    assert GME(PowerLaw(60, 0.5), 1.8, GME.largest_beta(1.8, 0.5)).exponent == pytest.approx(0)
