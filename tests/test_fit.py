"""What `fit_mass` finds."""

import numpy as np
import pandas as pd
import pytest
from numpyro import distributions as dist
from numpyro.distributions.transforms import ExpTransform
from scipy import stats
from scipy.special import expit, softmax

import galmass
from galmass.dynamics import GME, PowerLaw, SolarFrame, mock_catalog
from galmass.tracers import satellites, select
from galmass.tracers.density import SATELLITE_SLOPES


def run(catalog, model="gme", **options):
    return galmass.fit_mass(catalog, model, clean=False, progress=False, **options)


def log_mass(fit):
    return np.log(fit.mass(100).value)


def assert_same_posterior(ours, theirs, sigma, width):
    for name, draws in theirs.posterior.items():
        assert ours.posterior[name].mean() == pytest.approx(draws.mean(), abs=sigma * draws.std())
        assert ours.posterior[name].std() == pytest.approx(draws.std(), rel=width), name


@pytest.mark.parametrize("beta", [0.0, 0.3, 0.85])
def test_recovers_a_known_mass(beta):
    df = GME(PowerLaw(80, 0.5), 3.5, beta)
    fit = run(mock_catalog(3000, df, r_range=(30, 90)), slope=3.5, sampler="laplace")
    assert log_mass(fit).std() < 0.05
    assert abs(log_mass(fit).mean() - np.log(df.potential.mass(100))) < 3 * log_mass(fit).std()
    assert abs(fit.posterior["beta"].mean() - beta) < 3 * fit.posterior["beta"].std()


def test_matches_an_exact_posterior():
    """With no errors and one free parameter, the posterior is the DF over the density."""
    stars = mock_catalog(60, distance_error=0, seed=5)
    for name in ("radial_velocity", "pmra", "pmdec"):
        stars[name], stars[f"{name}_error"] = stars[f"true_{name}"], 0.0
    fixed = {"gamma": 0.45, "beta": 0.4, "outlier_fraction": 0, "straggler_fraction": 0}
    fit = run(stars, slope=4.3, priors=fixed, reflex=False)

    sky = stars[["ra", "dec", "distance", "radial_velocity", "pmra", "pmdec"]].to_numpy().T
    x, v = SolarFrame().position(*sky[:3]), SolarFrame().space_velocity(*sky)
    grid = np.log(0.7e12) + np.linspace(-1, 1, 2001)
    df = GME(PowerLaw.from_mass(np.exp(grid)[:, None], 0.45), 4.3, 0.4)
    log_l = np.log(np.linalg.norm(np.cross(x, v), axis=1))
    log_f = df.log_f_at(np.linalg.norm(x, axis=1), (v**2).sum(1) / 2, log_l)
    weight = softmax(log_f.sum(1) + stats.norm(np.log(0.7e12), 0.7).logpdf(grid))
    cdf = np.interp(log_mass(fit), grid, weight.cumsum())
    assert stats.kstest(cdf, "uniform").statistic < 0.04


@pytest.mark.study
def test_stars_that_say_nothing_return_the_documented_priors():
    stars = mock_catalog(10).assign(radial_velocity_error=1e6, pmra=np.nan, pmdec=np.nan)
    fit = run(stars, units={"radial_velocity_error": "km/s"})
    quantile = np.array([0.05, 0.5, 0.95])
    z = stats.norm.ppf(quantile)
    for name, expected in {
        "m100": 0.7 * np.exp(0.7 * z),
        "gamma": expit(-0.2 + 0.6 * z),
        "beta": 1 - np.exp(-0.5 - 0.8 * z),
        "alpha": 4.3 + 0.6 * z,
        "straggler_fraction": expit(-5.5 + 1.5 * z),
    }.items():
        below = (fit.posterior[name].ravel()[:, None] < expected).mean(0)
        # A fit promises 0.1 sigma from its quadrature, and its draws add their own noise.
        assert np.all(np.abs(below - quantile) < 0.1 * stats.norm.pdf(z) + 0.015), name


@pytest.mark.study
def test_intervals_are_calibrated():
    ranks = []
    for seed in range(24):
        rng = np.random.default_rng(seed)
        mass, gamma = 0.7e12 * np.exp(rng.normal(0, 0.7)), expit(rng.normal(-0.2, 0.6))
        beta = 1 - np.exp(rng.normal(-0.5, 0.8))
        df = GME(PowerLaw.from_mass(mass, gamma), rng.normal(4.3, 0.6), beta)
        stars = mock_catalog(150, df, distance_error=0.2, missing_proper_motions=0.5, seed=seed)
        ranks.append(np.mean(run(stars, sampler="laplace").mass(100).value < mass))
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


@pytest.mark.study
def test_a_long_tail_towards_radial_orbits_is_followed():
    """In a light, radial halo the errors hide the tangential motion, so beta may run up to 1."""
    df = GME(PowerLaw.from_mass(0.27e12, 0.45), 4.4, 0.8)
    fit = run(mock_catalog(335, df, distance_error=0.2, seed=1), sampler="laplace")
    low, high = np.percentile(fit.posterior["beta"], [1, 99])
    assert low < 0.8 < high < 0.99


@pytest.mark.parametrize(("n", "sampler"), [(4000, "laplace"), (4000, "nuts"), (9000, "nuts")])
@pytest.mark.study
def test_the_data_do_not_update_the_slope(n, sampler):
    """Left free, these stars would pull the slope to their own 3.2."""
    stars = mock_catalog(n, GME(PowerLaw(90, 0.6), 3.2, 0.6), r_range=(20, 60))
    fit = run(stars, slope=(5.0, 0.5), sampler=sampler)
    assert fit.posterior["alpha"].mean() == pytest.approx(5.0, abs=0.05)
    assert fit.posterior["alpha"].std() == pytest.approx(0.5, rel=0.07)
    # Among the stars, the mass goes as alpha + gamma - 2 beta.
    assert np.log(fit.mass(30).value).std() == pytest.approx(0.5 / (5 + 0.6 - 1.2), rel=0.2)
    if sampler == "nuts":  # at each slope, the draws are those of a fit with that slope
        fixed, near = (
            run(stars, slope=(5.5, 1e-6)),
            np.abs(fit.posterior["alpha"].ravel() - 5.5) < 0.1,
        )
        ours = log_mass(fit)[near] - np.log(fit.posterior["alpha"].ravel()[near] / 5.5)
        assert ours.mean() == pytest.approx(log_mass(fixed).mean(), abs=0.3 * log_mass(fixed).std())
        assert ours.std() == pytest.approx(log_mass(fixed).std(), rel=0.2)


def test_a_fast_star_is_named_and_does_not_raise_the_mass(catalog, fit):
    assert fit.stars["outlier_probability"].iloc[2] > 0.999
    assert fit.stars["outlier_probability"].median() < 0.02
    assert "=runaway<b> (100%)" in fit.summary()
    without = run(catalog.drop(catalog.index[2]))
    assert log_mass(fit).mean() == pytest.approx(log_mass(without).mean(), abs=0.03)


@pytest.mark.study
def test_blue_stragglers_and_a_fast_star_barely_move_the_mass():
    shifts, tables = [], []
    for seed in range(50):  # single pairs scatter by 3.5%, so a 3% limit needs this many
        stars = mock_catalog(335, stragglers=0.05, seed=seed)
        stars.loc[stars.index[stars["kind"] == "halo"][0], "radial_velocity"] = 1500.0
        clean, dirty = (run(s, sampler="laplace") for s in (mock_catalog(335, seed=seed), stars))
        shifts.append(log_mass(dirty).mean() - log_mass(clean).mean())
        tables.append(dirty.stars.assign(kind=stars["kind"]))
    assert abs(np.mean(shifts)) < 0.03
    flagged = pd.concat(tables).query("straggler_probability > 0.9")
    assert (flagged["kind"] == "straggler").mean() > 0.8
    assert (flagged["inferred_distance"] / flagged["distance"]).median() == pytest.approx(
        0.4, abs=0.05
    )


def test_inferred_motions_are_closer_to_the_truth_than_the_measured_ones():
    mock = mock_catalog(2000, missing_proper_motions=0.1)
    stars = run(mock, sampler="laplace").stars
    inferred, measured = (stars[name] - mock["true_pmra"] for name in ("inferred_pmra", "pmra"))
    assert inferred.notna().all()
    assert inferred.std() < 0.6 * measured.std()
    assert (inferred / stars["inferred_pmra_error"]).std() == pytest.approx(1, abs=0.07)


def test_missing_velocities_are_not_zeros():
    stars = mock_catalog(400, seed=4).assign(pmra=np.nan, pmdec=np.nan)
    blank = stars.assign(radial_velocity=stars["radial_velocity"].where(stars.index < 200))
    blank[["pmra", "pmra_error"]] = 0.5, 1e3  # keeps the rows in, and says nothing
    units = {"pmra": "mas/yr", "pmra_error": "mas/yr"}
    half, padded = run(stars[:200]), run(blank, units=units)
    assert padded.stars["used"].all()
    assert log_mass(padded).mean() == pytest.approx(log_mass(half).mean(), abs=0.02)


def test_laplace_agrees_with_nuts(catalog, fit):
    quick = run(catalog, sampler="laplace")
    assert quick.diagnostics["sampler"] == "laplace"
    assert quick.diagnostics["pareto_k"] < 0.7
    assert_same_posterior(quick, fit, 0.1, 0.12)


@pytest.mark.parametrize("model", ["gme", "published"])
@pytest.mark.study
def test_sampling_the_stars_changes_nothing(model):
    stars = mock_catalog(50, missing_proper_motions=0.1, stragglers=0.04 * (model == "gme"), seed=7)
    integrated, latent = (run(stars, model, sampler=s, draws=5000) for s in ("nuts", "latent"))
    assert latent.diagnostics["sampler"] == "latent"
    assert_same_posterior(latent, integrated, 0.15, 0.1)


def test_the_published_model_reproduces_the_reference_fits(halo_data):
    fit = run(halo_data / "stan_benchmark_input.csv", "published")
    integrated = {"phi0": (36.6, 6.3), "gamma": (0.407, 0.069), "beta": (0.269, 0.045)}
    sampled = {"phi0": (35.8, 6.2), "gamma": (0.399, 0.069), "beta": (0.265, 0.044)}
    for reference in (integrated | {"m100": (0.517, 0.038)}, sampled | {"m100": (0.515, 0.037)}):
        for name, (mean, sd) in reference.items():
            assert fit.posterior[name].mean() == pytest.approx(mean, abs=0.3 * sd)
            assert fit.posterior[name].std() == pytest.approx(sd, rel=0.1)
    assert fit.posterior["alpha"].mean() == pytest.approx(3.001, abs=0.001)


@pytest.mark.study
def test_the_published_model_is_biased_low_where_the_default_is_not():
    stars = mock_catalog(1500, absolute_magnitude=-2)
    ours, published = (
        np.exp(log_mass(run(stars, m)).mean()) / 0.7e12 for m in ("gme", "published")
    )
    assert ours == pytest.approx(1, abs=0.1)
    assert published < 0.85


def test_the_published_model_refuses_a_star_that_it_cannot_bind(catalog):
    with pytest.raises(galmass.CatalogError, match="cannot bind 1 of the stars: =runaway"):
        run(catalog, "published")


def test_the_real_desi_stars_fit_as_they_are(halo_data):
    fit = run(halo_data / "Bystrom_2025_BHB.csv", r_range=(50, 120))
    assert len(fit.stars) == 5438
    assert (fit.stars["reason"] == "no position").sum() == 4
    assert fit.diagnostics["ess"] > 1000
    assert 0.3 < np.median(fit.posterior["m100"]) < 1.2  # the span of published values


@pytest.mark.parametrize(
    ("priors", "check"),
    [
        ({"beta": (-0.5, 0.01)}, lambda p: abs(p["beta"].mean() + 0.5) < 0.02),
        ({"gamma": dist.Uniform(0.3, 0.32)}, lambda p: np.abs(p["gamma"] - 0.31).max() <= 0.0101),
        ({"phi0": dist.LogNormal(np.log(70), 0.01)}, lambda p: abs(p["phi0"].mean() - 70) < 1),
        ({"m100": dist.Uniform(0.1, 1000)}, lambda p: 0.5 < np.median(p["m100"]) < 1),
        (
            {("gamma", "beta"): dist.Uniform(np.array([0.2, -0.5]), np.array([0.3, 0.1]))},
            lambda p: p["gamma"].max() < 0.3 and -0.5 < p["beta"].min() < p["beta"].max() < 0.1,
        ),
        (
            {"gamma": dist.TransformedDistribution(dist.Uniform(-1.6, -1.2), ExpTransform())},
            lambda p: np.abs(np.log(p["gamma"]) + 1.4).max() <= 0.2001,
        ),
    ],
)
@pytest.mark.study
def test_priors_can_be_replaced(catalog, priors, check):
    fit = run(catalog, priors=priors, sampler="laplace")
    assert check(fit.posterior)
    (text,) = fit.settings["replaced_priors"]
    assert type(*priors.values()).__name__ in text or "Normal(-0.5, 0.01)" in text
    assert text in " ".join(fit.summary().split())


def test_a_shallow_slope_stays_where_a_distribution_function_exists():
    fit = run(mock_catalog(60, GME(PowerLaw(60, 0.4), 2.3, 0.3)), slope=(2.3, 0.4))
    alpha, beta, gamma = (fit.posterior[name] for name in ("alpha", "beta", "gamma"))
    assert np.all(alpha > beta * (2 - gamma) + gamma / 2)
    assert alpha.mean() == pytest.approx(2.3, abs=0.05)


@pytest.mark.parametrize(
    ("kind", "population", "outer"), [("globular", "clusters", 150), ("dwarf", "dwarfs", 300)]
)
def test_the_satellites_slopes_agree_with_their_counts(kind, population, outer):
    table = satellites().query("kind == @kind and confirmed == 1")
    table = table.assign(radial_velocity=0.0, radial_velocity_error=1.0)  # count them all
    r = select(table, r_range=(15, outer)).kept["r"]
    alpha, (mean, sd) = np.linspace(1.005, 6.005, 501), SATELLITE_SLOPES[population]
    norm = (outer ** (3 - alpha) - 15 ** (3 - alpha)) / (3 - alpha)
    weight = softmax((2 - alpha) * np.log(r).sum() - len(r) * np.log(norm))
    counted, error = weight @ alpha, np.sqrt(np.cov(alpha, aweights=weight))
    assert abs(counted - mean) < 2 * np.hypot(error, sd)
