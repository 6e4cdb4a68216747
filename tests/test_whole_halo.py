"""The NFW model and users' own, on mocks that they do not contain and on the real stars."""

import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib import pyplot
from numpyro.distributions import LogNormal, Uniform

import galmass
from galmass import Model, Population, budget, modelling
from galmass.dynamics import NFW, CustomDF, CustomPotential, G, mock_catalog
from galmass.inference.coreset import Coreset
from galmass.inference.whitening import Whitening
from galmass.population import gather
from galmass.tracers import Density, globular_clusters

from support import halos

RADII = np.array([30.0, 50.0, 100.0])


def run(catalog, model=None, **options):
    return galmass.fit_mass(catalog, model, **{"progress": False, "draws": 500, **options})


@pytest.fixture(scope="module")
def counted():
    return run(halos.survey(2000, halos.falling(halos.broken()), 0), selection="complete")


def test_counts_and_velocities_give_the_mass_profile(counted):
    error = np.log(counted.mass(RADII).value / halos.Galaxy().mass(RADII))
    assert np.all(np.abs(error.mean(0)) < 3 * error.std(0))
    assert np.all(error.std(0) < [0.06, 0.06, 0.1])
    assert counted.diagnostics["quadrature_error"] < 0.1
    assert '"nfw" was taken because' in counted.summary()
    assert "Caution" not in counted.summary()


@pytest.mark.study
def test_radial_velocities_alone_converge(counted):
    stars = counted.stars.filter(regex="^(ra|dec|distance|radial)")
    error = np.log(run(stars, selection="complete").mass(RADII).value / halos.Galaxy().mass(RADII))
    assert np.all(np.abs(error.mean(0)) < 3 * error.std(0))


def test_the_tracers_density_and_anisotropy_come_back(counted):
    r = np.array([20.0, 40.0, 80.0])
    truth = halos.broken()(r) / halos.broken()(counted.members("stars")["r"].median())
    np.testing.assert_allclose(np.median(counted.tracer_density(r), axis=0), truth, rtol=0.15)
    beta = np.median(counted.anisotropy([15, 30, 60]), axis=0)
    assert beta == pytest.approx([0.81, 0.68, 0.46], abs=0.1)  # the variances of the mock's draws


def test_the_halos_numbers_agree_with_each_other(counted, tmp_path):
    counted.save(tmp_path / "fit.nc")
    fit = galmass.load_fit(tmp_path / "fit.nc")
    halo, baryons = (1e12 * fit.posterior[name].ravel() for name in ("halo_mass", "baryon_mass"))
    expected = halos.Galaxy(halo, fit.concentration, baryons, core=0).mass(100.0)
    np.testing.assert_allclose(fit.mass(100).value, expected, rtol=1e-3)
    ratio = fit.concentration / NFW.typical_concentration(halo)
    np.testing.assert_allclose(ratio, fit.posterior["concentration_ratio"].ravel())
    assert np.all(fit.m200.value > halo + baryons * 0.99)
    speeds, tracers = fit.plot_speeds(), fit.plot_tracers()
    r, speed = speeds.axes[0].lines[0].get_data()
    assert np.interp(50, r, speed) == pytest.approx(
        np.sqrt(G * np.median(fit.mass(50).value) / 50), 0.01
    )
    assert np.interp(60, *tracers.axes[1].lines[0].get_data()) == pytest.approx(4.2, abs=0.4)
    assert len(fit.plot_corner().axes) == 45
    assert fit.plot_check().axes[0].lines[0].get_ydata().sum() == fit.stars["used"].sum()
    pyplot.close("all")


@pytest.mark.study
def test_without_a_selection_the_slopes_keep_their_priors():
    """These stars' outer slope is 3.4, and they would pull a free one there."""
    stars = halos.survey(2000, halos.constant(halos.broken(outer=3.4), 0.5), 1)
    fit = run(stars)
    for name, expected in {"outer_slope": (4.3, 0.6), "inner_slope": (2.5, 0.4)}.items():
        draws = fit.posterior[name]
        assert (draws.mean(), draws.std()) == pytest.approx(expected, abs=0.01)
    error = np.log(fit.mass(50).value / halos.Galaxy().mass(50))
    assert error.std() > 0.12
    at_truth = np.polynomial.Polynomial.fit(fit.posterior["outer_slope"].ravel(), error, 2)(3.4)
    assert abs(at_truth) < 0.1


@pytest.mark.study
def test_the_desi_stars_converge_from_any_inner_limit(halo_data):
    fits = [run(halo_data / "Bystrom_2025_BHB.csv", "nfw", r_range=(r, None)) for r in (15, 50)]
    whole, outer = (np.log(fit.mass(60).value) for fit in fits)
    assert fits[0].stars["used"].sum() > 2500
    assert abs(whole.mean() - outer.mean()) < outer.std()


@pytest.mark.study
def test_clusters_fit_from_the_very_centre():
    fit = run(globular_clusters(), r_range=(0, None))
    assert fit.data_range[0] == 0
    assert 0.3e12 < np.median(fit.mass(100).value) < 1.5e12


@pytest.mark.parametrize(
    ("r_range", "slope", "model"),
    [
        ((50, 115), None, "gme"),
        ((30, 85), None, "gme"),
        ((30, 150), None, "nfw"),
        ((15, 40), None, "nfw"),
        ((15, 20), None, "nfw"),
        ((15, 40), (3.5, 0.4), "gme"),
        ((15, 100), (3.5, 0.4), "nfw"),
        ((50, 115), Density(break_radius=70), "nfw"),
    ],
)
def test_the_default_model_suits_the_span(r_range, slope, model):
    options = Population(None, clean=False, slope=slope)
    groups = gather(mock_catalog(500, r_range=r_range), options, None, False)
    assert modelling.choose(groups)[0] == model


def test_a_coreset_is_not_trusted_far_from_the_posterior():
    y = np.array([[3.0, 4.0, 0.5], [30.0, 40.0, 0.5]])
    inside, excess = Coreset((), np.array(10.0)).within_reach(y, 2)
    np.testing.assert_allclose(inside, [[3, 4, 0.5], [6, 8, 0.5]])
    np.testing.assert_allclose(excess, [0, 2400])


def test_a_whitening_straightens_a_curved_ridge():
    rng = np.random.default_rng(0)
    a, b, s = rng.normal(size=2000), rng.normal(size=2000), rng.uniform(-1, 1, (2000, 2))
    points = np.column_stack([2 * a + s[:, 0] ** 2, a**2 + 3 * s.prod(1) + 0.05 * b, s])
    whitening = Whitening.fitted_to(points, 2)
    y = whitening.coordinates(points)
    np.testing.assert_allclose(whitening.point(y), points, atol=1e-9)
    assert np.corrcoef(y[:, 1], b)[0, 1] > 0.7
    assert y[:, :2].std(0) == pytest.approx(1, abs=0.01)


def hernquist(r, mass, scale):
    return G * 1e12 * mass / (r + scale)


def polytrope(energy, log_l, power, beta=0.0):
    return power * jnp.log(energy / 1e5) - 2 * beta * log_l


PRIORS = {"mass": LogNormal(0, 0.7), "scale": LogNormal(3.5, 0.5)}


def test_a_users_potential_and_df_fit_and_are_saved(tmp_path):
    potential = CustomPotential(hernquist, mass=1.3, scale=40.0)
    df = CustomDF(polytrope, potential, power=4.0, beta=0.4)
    priors = PRIORS | {"power": (4.0, 0.2), "beta": Uniform(-1, 0.9)}
    model = Model(hernquist, polytrope, priors=priors, density="power", name="mine")
    fit = run(mock_catalog(800, df, r_range=(20, 100)), model)
    for name, truth in {"mass": 1.3, "scale": 40, "beta": 0.4}.items():
        assert abs(fit.posterior[name].mean() - truth) < 3 * fit.posterior[name].std() < truth
    assert fit.posterior["power"].std() == pytest.approx(0.2, rel=0.02)
    assert 'model "mine"' in fit.summary()

    fit.save(tmp_path / "fit.nc")
    loaded = galmass.load_fit(tmp_path / "fit.nc")
    np.testing.assert_allclose(loaded.mass([[10, 77]]), fit.mass([[10, 77]]), 1e-3)
    np.testing.assert_allclose(loaded.m200, fit.m200, 1e-3)
    np.testing.assert_allclose(loaded.escape_speed(8), fit.escape_speed(8), 1e-3)
    with pytest.raises(galmass.OptionError, match="model=your_model"):
        loaded.anisotropy(50)
    whole = galmass.load_fit(tmp_path / "fit.nc", model)
    assert whole.moments(50, draws=50).beta.mean() == pytest.approx(0.4, abs=0.1)
    with pytest.raises(galmass.OptionError, match="not the one"):
        galmass.load_fit(
            tmp_path / "fit.nc", Model(lambda r, mass, scale: G * 1e12 * mass / r, priors=PRIORS)
        )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Model(hernquist, priors={"mass": (1, 0.1)}), r"prior for each of \['scale'\]"),
        (lambda: Model(NFW), "plain functions"),
        (lambda: Model(hernquist, priors=PRIORS, name="nfw"), "name of its own"),
        (lambda: Model(hernquist, priors=PRIORS, density="mass"), "parameters of df"),
        (lambda: Model(lambda r, alpha: alpha / r, priors={"alpha": 1}), "Rename"),
        (
            lambda: Model(lambda r, mass, scale: -hernquist(r, mass, scale), priors=PRIORS),
            "minus the usual",
        ),
        (lambda: Model(lambda r, mass, scale: mass / (r + scale), priors=PRIORS), r"in \(km/s\)"),
        (
            lambda: Model(lambda r, mass, scale: 1e6 * mass / np.hypot(r, scale), priors=PRIORS),
            "jax.numpy",
        ),
        (lambda: Model(df=lambda e, log_l, n: jnp.log(-n * e), priors={"n": (4, 1)}), "ln f"),
    ],
)
def test_a_users_slips_are_named(catalog, make, message):
    with pytest.raises(galmass.OptionError, match=message):
        run(catalog, make())


@pytest.mark.parametrize(
    ("options", "counted"),
    [
        ({}, 200 / 0.16**2),
        ({"slope": Density((2.5, 0.1), (4.3, 0.1), (22, 0.5))}, 20_000),
        ({"slope": (4.3, 0.6)}, 20_000),
        ({"selection": "complete"}, 20_000),
    ],
)
def test_stars_count_for_less_only_where_an_assumed_density_leaves_them_nothing(options, counted):
    usual = Population(None, clean=False, **options)
    groups = gather(mock_catalog(20_000, r_range=(16, 100)), usual, None, False)
    (record,) = modelling.set_up("nfw", groups, None, np.geomspace(5, 200, 48)).populations
    assert 20_000 * record["weight"] == pytest.approx(counted)


@pytest.mark.study
def test_such_a_weight_leaves_the_mass_and_its_error(monkeypatch):
    stars = halos.survey(3000, halos.falling(halos.broken()), 1)
    whole = run(stars)
    monkeypatch.setattr(modelling, "_weight", lambda *_: 0.4)
    lighter = run(stars)
    assert "together count as" in lighter.summary()
    assert "together count as" not in whole.summary()
    ours, theirs = (np.log(fit.mass(50).value) for fit in (lighter, whole))
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.1 * theirs.std())
    assert ours.std() == pytest.approx(theirs.std(), rel=0.05)
    errors = (budget.statistical_error(fit, budget.log_mass(fit, 50)) for fit in (lighter, whole))
    assert np.divide(*errors) == pytest.approx(0.4**-0.5, rel=0.2)
