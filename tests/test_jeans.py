"""The Jeans fit: its equations against closed forms and simulation, and its masses on mocks."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy.stats import multivariate_normal

import galmass
from galmass.dynamics import GME, G, PowerLaw, SolarFrame, mock_catalog, moments
from galmass.dynamics.jeans import Splines
from galmass.inference.jeans import likelihood, posterior
from galmass.inference.jeans.space import SPEED
from galmass.inference.models import Tracers
from galmass.inference.observations import Observations
from galmass.inference.sample import FLATTENING, Sample

from support import halos
from support.jeans_mocks import LIMITED, RADIAL, RADII, mock, true_beta

KNOTS = tuple(np.geomspace(5, 150, 6))
HALO = GME(PowerLaw.from_mass(0.7e12, 0.45), 4.3, 0.4)


def power_laws(alpha, gamma, beta):
    r = np.array(KNOTS)
    sigma_r = 110 * (r / 30) ** (-gamma / 2)
    return Splines(KNOTS, -alpha * np.log(r), sigma_r, sigma_r * np.sqrt(1 - beta))


def run(catalog, **options):
    usual = {"clean": False, "progress": False, "sampler": "laplace"}
    return galmass.fit_jeans(catalog, **usual | options)


def log_error(fit, r):
    return np.log(fit.mass(r).value / HALO.potential.mass(r))


@pytest.fixture(scope="module")
def jeans():
    return run(mock(RADIAL, 10, 0), selection=LIMITED, r_range=(10, None), sampler="nuts")


@given(st.floats(3, 6), st.floats(0, 1), st.floats(-1, 0.9), st.floats(5.1, 149))
def test_power_laws_give_the_closed_form(alpha, gamma, beta, r):
    expected = (alpha + gamma - 2 * beta) * 110**2 * (r / 30) ** -gamma * r / G
    assert power_laws(alpha, gamma, beta).potential.mass(r) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("beta", [-0.5, 0.3, 0.8])
def test_drawn_velocities_have_the_moments_and_tails_of_the_power_law_model(beta):
    splines, position = power_laws(4, 0.4, beta), np.tile([0.0, 0, 30], (400_000, 1))
    x, y, z = splines.draw_velocities(position, np.random.default_rng(0)).T
    across = x**2 + y**2
    assert (z.std(), 1 - across.mean() / 2 / z.var()) == pytest.approx((110, beta), rel=0.03)
    assert moments(splines, 30.0)[1:] == pytest.approx((110, beta))
    # The square of v_t has a gamma distribution of shape 1 - beta.
    assert across.var() / across.mean() ** 2 == pytest.approx(1 / min(1 - beta, 1), rel=0.05)


@pytest.mark.parametrize("missing", [[], ["radial_velocity"], ["pmra", "pmdec"], ["pmdec"]])
def test_the_likelihood_has_the_moments_of_simulated_measurements(missing):
    frame, rng, n = SolarFrame(), np.random.default_rng(1), 1_000_000
    star = {"ra": 200.0, "dec": 10.0, "distance": 14.0, "distance_error": 0.15 * 14}
    motion = {"radial_velocity": 80.0, "pmra": -1.0, "pmdec": -4.5}
    errors, corr, splines = np.array([20, 0.9, 0.5]), 0.7, power_laws(3.5, 0.4, 0.7)
    star |= motion | {f"{k}_error": e for k, e in zip(motion, errors, strict=True)}
    star |= {"pmra_pmdec_corr": corr} | dict.fromkeys(missing, np.nan)

    distance = 14 * np.exp(0.15 * rng.normal(size=n))
    position = frame.position(200.0, 10.0, distance)
    weight = distance**3 * np.linalg.norm(position, axis=1) ** -3.5
    seen = np.array(frame.motion(position, splines.draw_velocities(position, rng)))
    noise = np.outer(errors, errors) * [[1, 0, 0], [0, 1, corr], [0, corr, 1]]
    known = [i for i, name in enumerate(motion) if name not in missing]
    gaussian = multivariate_normal(
        np.average(seen, 1, weight)[known], (np.cov(seen, aweights=weight) + noise)[known][:, known]
    )
    expected = gaussian.logpdf(np.array([*motion.values()])[known])
    expected -= multivariate_normal(cov=noise[known][:, known]).logpdf(np.zeros(len(known)))

    stars = Observations.from_stars({name: [value] for name, value in star.items()}, frame)
    sample = Sample(Tracers(None, (), ()), 0, stars, np.arange(1), 1, np.array(KNOTS))
    block = likelihood.pack(sample, KNOTS, np.arange(1))
    units = np.array([FLATTENING * np.log(KNOTS), *[np.full(6, -2 * np.log(SPEED))] * 2])
    weight, radial, across = likelihood.at_nodes(np.array(splines.profiles) + units, block)
    found = likelihood.log_gaussian(weight / weight.sum(), radial, across, block)
    assert found[0] + np.log(block.variance).sum() / 2 == pytest.approx(expected, abs=0.01)


def test_it_recovers_a_bent_halo_through_a_magnitude_limit(jeans):
    error = np.log(jeans.mass(RADII).value / halos.Galaxy().mass(RADII))
    assert np.all(np.abs(np.median(error, axis=0)) < 3 * error.std(0))
    assert error.std(0).max() < 0.1
    beta = jeans.anisotropy(RADII) - true_beta(RADIAL, RADII)
    assert np.all(np.abs(np.median(beta, axis=0)) < 3 * beta.std(0))
    assert beta.std(0)[:-1].max() < 0.06
    assert jeans.diagnostics["r_hat"] < 1.01
    assert jeans.diagnostics["ess"] > 2000


def test_it_gives_no_mass_far_outside_its_data(jeans):
    inner, outer = jeans.reach
    assert 8.5 < inner < 10 < 80 < outer < 100
    assert np.isnan(jeans.mass([0, 5, 120, 250]).value).all()
    assert np.isnan([jeans.m200.value, jeans.escape_speed(50).value, jeans.anisotropy(200)]).all()
    assert jeans.profile()["r"].between(inner, outer).all()
    text = " ".join(jeans.summary().split())
    assert "no M200" in text
    assert "nan" not in text.lower().split()


def test_it_is_saved_and_pickled_whole(jeans, tmp_path):
    jeans.save(tmp_path / "jeans.nc")
    for again in (galmass.load_fit(tmp_path / "jeans.nc"), pickle.loads(pickle.dumps(jeans))):
        np.testing.assert_array_equal(again.mass(RADII), jeans.mass(RADII))
        assert again.summary() == jeans.summary()


def test_a_stored_jeans_fit_still_opens():
    fit = galmass.load_fit(Path(__file__).parent / "data" / "format-2-jeans.nc")
    assert np.median(fit.mass(70).value) == pytest.approx(7.276398e11, rel=1e-5)
    assert np.median(fit.anisotropy(70)) == pytest.approx(0.508634, rel=1e-5)


def test_its_plots_hold_its_profiles(jeans, fit):
    for name in ("speeds", "tracers", "corner", "check", "profile"):
        figure = getattr(jeans, f"plot_{name}")()
        assert all(axes.has_data() for axes in figure.axes)
    r, mass = figure.axes[0].lines[0].get_data()
    assert mass == pytest.approx(np.median(jeans.mass(r).value, axis=0) / 1e12)
    comparison = galmass.compare(fit, jeans, r=[20, 200])
    assert [len(axes.lines) for axes in comparison.plot().axes] == [2, 2]
    pyplot.close("all")
    table = comparison.table.set_index(["r", "method"])
    ratio = np.median(jeans.mass(20)) / np.median(fit.mass(20))
    assert table["ratio"][20, "jeans"] == pytest.approx(ratio.value)
    assert np.isnan(table["mass"][200, "jeans"])


def test_an_assumed_slope_stays_in_the_error():
    fit = run(mock_catalog(3000, HALO, seed=2), slope=(4.3, 0.5))
    assert (fit.posterior["alpha"].mean(), fit.posterior["alpha"].std()) == pytest.approx(
        (4.3, 0.5), abs=0.02
    )
    error = log_error(fit, 70.0)
    assert abs(np.median(error)) < 0.1
    assert error.std() == pytest.approx(0.5 / (4.3 + 0.45 - 0.8), rel=0.2)


def test_contaminants_and_missing_motions_leave_the_mass():
    options = {"n": 2000, "df": HALO, "r_range": (20, 60), "seed": 3}
    clean = run(mock_catalog(**options), slope=(4.3, 0.1))
    stars = mock_catalog(**options, outliers=0.02, stragglers=0.04, missing_proper_motions=0.2)
    stars.loc[stars["pmra"].notna() & (stars.index % 5 == 0), "radial_velocity"] = np.nan
    dirty = run(stars, slope=(4.3, 0.1))
    assert abs(log_error(dirty, 35.0).mean() - log_error(clean, 35.0).mean()) < 0.06
    probability, is_halo = dirty.stars["outlier_probability"], stars["kind"] == "halo"
    assert probability.sum() == pytest.approx((~is_halo).sum(), rel=0.3)
    assert is_halo[probability > 0.9].mean() < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_radial_velocities_alone_converge_with_a_caution(seed):
    stars = mock_catalog(3000, HALO, r_range=(15, 100), missing_proper_motions=1, seed=seed)
    fit = run(stars, slope=(4.3, 0.1))
    assert abs(log_error(fit, 40.0).mean()) < 3 * log_error(fit, 40.0).std()
    assert "cannot tell mass from anisotropy" in " ".join(fit.summary().split())


def test_long_tails_widen_the_error_of_beta(monkeypatch):
    stars = mock_catalog(3000, GME(HALO.potential, 4.3, 0.8), r_range=(15, 30), distance_error=0.01)
    wide, scores = run(stars, slope=(4.3, 0.1)), posterior._scores
    monkeypatch.setattr(
        posterior, "_scores", lambda s, *args: (scores(s, *args)[0], np.eye(s.size))
    )
    plain = run(stars, slope=(4.3, 0.1))
    # Var(ln sigma_r^2) is 2 / n. That of ln sigma_t^2 is 1 / n for a Gaussian, and 5 / n here.
    assert wide.anisotropy(19).std() / plain.anisotropy(19).std() == pytest.approx(
        (7 / 3) ** 0.5, rel=0.2
    )


def test_a_distance_scale_moves_the_mass_as_a_refit_does():
    stars = mock_catalog(1500, HALO, r_range=(20, 60), seed=4)
    fit = run(stars, slope=(4.3, 0.01), distance_scale_error=0.05)
    slope = np.polyfit(np.log(fit.posterior["distance_scale"].ravel()), fit.anisotropy(30), 1)[0]
    near, far = (
        run(stars.assign(distance=k * stars["distance"]), slope=(4.3, 0.01), distance_error=0.06)
        for k in np.exp([-0.05, 0.05])
    )
    assert slope == pytest.approx((far.anisotropy(30) - near.anisotropy(30)).mean() / 0.1, rel=0.25)


def test_draws_whose_mass_falls_are_counted():
    fit = run(mock_catalog(30, HALO, r_range=(20, 100), distance_error=0.2), slope=(4.3, 0.5))
    mass = fit.mass(np.geomspace(*fit.stars["r"].quantile([0.02, 0.98]), 100)).value
    share = (np.diff(mass) < 0).any(1).mean()
    assert (mass > 0).all()
    assert 0.005 < share == pytest.approx(fit.diagnostics["falling"], rel=0.2)
    assert "not physical" in " ".join(fit.summary().split())


def test_a_stand_in_that_misses_is_refused(monkeypatch):
    quadratic = posterior._quadratic
    monkeypatch.setattr(
        posterior,
        "_quadratic",
        lambda *args: [k * x for k, x in zip((1, 1, 0.8, 1), quadratic(*args), strict=True)],
    )
    monkeypatch.setattr(posterior, "_EFFORTS", posterior._EFFORTS[:1])
    with pytest.raises(galmass.ConvergenceError, match="quadrature's error"):
        run(mock_catalog(5000, HALO), slope=(4.3, 0.5))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"knots": 3}, "knots must be"),
        ({"knots": 6.5}, "knots must be"),
        ({"roughness": 0}, "roughness must be"),
        ({"sampler": "latent"}, "sampler must be"),
        ({"slope": (1, 2)}, "above zero"),
    ],
)
def test_bad_options_are_named(catalog, options, cause):
    with pytest.raises(galmass.OptionError, match=cause):
        run(catalog, **options)


def test_several_populations_are_refused(catalog):
    with pytest.raises(galmass.OptionError, match="takes one population"):
        run([catalog, mock_catalog(50, seed=9)])
