"""What every potential and distribution function must satisfy. A new one joins a list here."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy import constants
from scipy.integrate import quad

from galmass import dynamics
from galmass.dynamics import GME, NFW, Bent, CustomDF, CustomPotential, Plummer, PowerLaw, moments

G = constants.G.to_value(u.kpc * (u.km / u.s) ** 2 / u.Msun)
R = np.array([15.0, 40.0, 110.0])


def hernquist(r, mass, scale):
    return G * mass / (r + scale)


def osipkov_merritt(energy, log_l, power, radius):
    """Isotropic within the radius and radial beyond, but with no edge."""
    return power * jnp.log(energy / 1e5) - jnp.exp(2 * log_l) / (2 * (100 * radius) ** 2)


def cusp(energy, log_l, power, beta):
    return power * jnp.log(energy / 1e5) - 2 * beta * log_l


# Each takes a factor that scales one of its parameters.
POTENTIALS = {
    "power law": lambda x: PowerLaw(60.0 * x, 0.45),
    "NFW": lambda x: NFW(1e12 * x, 9.0),
    "Plummer": lambda x: Plummer(8e11, 20.0 * x),
    "NFW and baryons": lambda x: NFW(1e12, 9.0 * x) + Plummer(6e10, 3.5),
    "a user's": lambda x: CustomPotential(hernquist, mass=1.2e12, scale=35.0 * x),
}
DFS = {
    "GME": lambda x: GME(POTENTIALS["power law"](x), 4.2, 0.6 * x),
    "a user's, with a cusp": lambda x: CustomDF(cusp, NFW(1e12 * x, 9.0), power=6.0, beta=0.9 * x),
    "a user's, with none": lambda x: CustomDF(
        osipkov_merritt, NFW(1e12, 9.0), power=5.0 * x, radius=40.0
    ),
    **{
        f"bent, in {name}": lambda x, make=make: Bent(make(x), 2.5, 4.3 * x, 22.0, 0.9, -0.3)
        for name, make in POTENTIALS.items()
    },
}
each_potential = pytest.mark.parametrize("make", POTENTIALS.values(), ids=POTENTIALS)
each_df = pytest.mark.parametrize("make", DFS.values(), ids=DFS)


def test_every_public_class_is_in_the_suite():
    bases = dynamics.Potential, dynamics.DistributionFunction
    public = {getattr(dynamics, name) for name in dynamics.__all__} - set(bases)
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, bases)}
    assert kinds <= {type(make(1.0)) for make in [*POTENTIALS.values(), *DFS.values()]}


@each_potential
def test_mass_is_the_potentials_gradient(make):
    potential = make(1.0)
    slope = (potential.psi(R * 1.0001) - potential.psi(R * 0.9999)) / (0.0002 * R)
    assert potential.mass(R) == pytest.approx(-(R**2) * slope / G, rel=1e-6)
    assert potential.circular_speed(R) ** 2 == pytest.approx(-R * slope, rel=1e-6)


@each_potential
def test_escape_takes_the_work_against_gravity_to_infinity(make):
    potential = make(1.0)
    work = quad(lambda x: G * potential.mass(np.exp(x)) / np.exp(x), np.log(40), 60, limit=200)[0]
    assert potential.escape_speed(40.0) ** 2 / 2 == pytest.approx(work, rel=1e-6)
    assert np.all(np.diff(potential.mass(np.linspace(0, 300, 100))) > 0)


@each_potential
def test_a_potential_takes_many_parameters_at_once(make):
    many = make(np.array([[0.9], [1.1]]))
    np.testing.assert_allclose(many.mass(R), [make(x).mass(R) for x in (0.9, 1.1)])


@each_df
def test_a_distribution_function_obeys_the_jeans_equation(make):
    df = make(1.0)
    (density, sigma, beta), below, above = (moments(df, R * x) for x in (1, 0.999, 1.001))
    change = (above.density * above.sigma_r**2 - below.density * below.sigma_r**2) / 0.002
    gravity = -change / density - 2 * beta * sigma**2
    assert gravity == pytest.approx(G * df.potential.mass(R) / R, rel=2e-3)


@each_df
def test_the_density_is_the_integral_of_f(make):
    """By Gauss-Legendre rules in variables that take the cusps away."""
    df, (x, weight) = make(1.0), np.polynomial.legendre.leggauss(120)
    x, weight = (x + 1) / 2, weight / 2
    for r in R:
        escape = df.potential.escape_speed(r)
        v, dv = escape * x[:, None] ** 5, escape * 5 * x[:, None] ** 4 * weight[:, None]
        angle, step = np.pi / 2 * x**10, np.pi / 2 * 10 * x**9 * weight
        f = np.exp(df.log_f_at(r, v**2 / 2, np.log(r * v * np.sin(angle))))
        integral = 4 * np.pi * (f * v**2 * np.sin(angle) * dv * step).sum()
        assert df.log_density(r) == pytest.approx(np.log(integral), abs=3e-4)
        assert moments(df, r).density == pytest.approx(integral, rel=3e-4, abs=0)


@each_df
def test_drawn_velocities_are_bound_and_have_the_moments(make):
    df, rng = make(1.0), np.random.default_rng(0)
    v = df.draw_velocities(np.tile([0.0, 0.0, 40.0], (200_000, 1)), rng)
    _, sigma_r, beta = moments(df, 40.0)
    assert v[:, 2].std() == pytest.approx(sigma_r, rel=0.008)
    assert v[:, :2].var(0) == pytest.approx((1 - beta) * sigma_r**2, rel=0.04)
    assert np.all(np.linalg.norm(v, axis=1) < df.potential.escape_speed(40.0))


@each_df
def test_compiled_code_agrees_in_either_precision_and_has_a_gradient(make):
    """The second star is unbound, the third barely bound, and the fourth deep in the cusp."""
    psi = float(make(1.0).potential.psi(70.0))
    stars = np.array([[70.0] * 4, [1e4, 1e7, 0.97 * psi, 1e3], [8.0, 8.0, 9.0, -20.0]])

    def total(df, stars):
        return df.weighted_f(*stars, -df.log_density(stars[0]).astype(stars.dtype)).sum()

    expected, above, below = (total(make(x), stars) for x in (1.0, 1 + 1e-6, 1 - 1e-6))
    assert make(1.0).log_f_at(*stars)[1] == -np.inf
    with jax.enable_x64(True):
        value, slope = jax.jit(jax.value_and_grad(lambda x: total(make(x), jnp.array(stars))))(1.0)
        assert float(value) == pytest.approx(expected, rel=1e-8, abs=0)
        assert float(slope) == pytest.approx((above - below) / 2e-6, rel=1e-4, abs=0)
    single = jax.jit(total)(make(1.0), stars.astype(np.float32))
    assert float(single) == pytest.approx(expected, rel=2e-4, abs=0)
