"""Invalid options, numerical failures and forked processes give errors that name the cause."""

import multiprocessing
import sys
import warnings

import numpy as np
import pytest
from numpyro import distributions as dist
from scipy import stats

import galmass
from galmass import ConvergenceError, GalmassError, OptionError
from galmass.dynamics import SolarFrame, mock_catalog
from galmass.inference import chains, drawing, engine, grid, priors, quadrature
from galmass.inference.jeans import likelihood
from galmass.tracers import Density


def run_fit(catalog, **options):
    return galmass.fit_mass(catalog, progress=False, clean=False, **options)


def transform(base, *transforms):
    return dist.TransformedDistribution(base, list(transforms))


@pytest.mark.parametrize(
    ("distribution", "bounds"),
    [
        (transform(dist.HalfNormal(0.2), dist.transforms.AffineTransform(0.5, 1)), (0.5, np.inf)),
        (transform(dist.Exponential(2), dist.transforms.AffineTransform(1, -1)), (-np.inf, 1)),
        (transform(dist.HalfNormal(1), dist.transforms.ExpTransform()), (1, np.inf)),
        (dist.LogNormal(0, 1), (0, np.inf)),
        (dist.FoldedDistribution(dist.Normal(1, 1)), (0, np.inf)),
        (dist.Pareto(0.4, 2), (0.4, np.inf)),
    ],
)
def test_parse_prior_keeps_bounds_of_transformed_distribution(distribution, bounds):
    prior = priors._parse(("m100",), distribution)
    assert (prior.lower, prior.upper) == pytest.approx(bounds)


def test_parse_prior_records_parameters_of_mixture():
    weights = dist.Categorical(np.array([0.3, 0.7]))
    same_family = dist.MixtureSameFamily(weights, dist.Normal(np.array([0.5, 1.25]), 0.125))
    general = dist.MixtureGeneral(weights, [dist.Normal(0.5, 0.125), dist.Normal(1.25, 0.125)])
    for mixture in (same_family, general):
        text = priors._parse(("m100",), mixture).text
        assert all(number in text for number in ("0.3", "0.7", "0.5", "1.25", "0.125"))


@pytest.mark.parametrize(
    "normal", [stats.Normal(mu=3.5, sigma=0.25), stats.norm(3.5, 0.25), dist.Normal(3.5, 0.25)]
)
def test_density_accepts_normal_distributions(normal):
    assert Density(outer=normal).outer == (3.5, 0.25)


@pytest.mark.parametrize("other", [stats.Uniform(a=3, b=4), stats.gamma(3), dist.Uniform(3, 4)])
def test_fit_mass_rejects_other_distributions_as_slope(catalog, other):
    with pytest.raises(OptionError, match="slope must be a number or a pair"):
        run_fit(catalog, slope=other)


@pytest.mark.parametrize(
    "options", [{"distance": "far"}, {"distance": [8, 9]}, {"height": None}, {"velocity": 240}]
)
def test_solar_frame_rejects_invalid_values(options):
    with pytest.raises(OptionError, match=f"The Sun's {next(iter(options))} must be"):
        SolarFrame(**options)


def test_fit_mass_reports_unscaled_quadrature_error_of_large_catalog(catalog, fit, monkeypatch):
    """Its limit is 4 times as large if it counts as 16 times the stars that have the usual one."""

    def measure_as_larger(target, draws, totals, star_count, rng):
        return measure_error(target, draws, totals, 16 * quadrature.PIECE, rng)

    measure_error = quadrature.measure_error
    monkeypatch.setattr(quadrature, "measure_error", measure_as_larger)
    diagnostics = run_fit(catalog).diagnostics
    assert diagnostics["quadrature_error"] == fit.diagnostics["quadrature_error"]
    assert (diagnostics["quadrature_limit"], fit.diagnostics["quadrature_limit"]) == (0.4, 0.1)


def test_to_arviz_does_not_overstate_ess_of_importance_draws(catalog):
    import arviz

    fit = run_fit(catalog, sampler="laplace", slope=4.3, draws=2048)
    tree = fit.to_arviz()
    assert tree["posterior"].sizes["chain"] == 1
    assert tree["posterior"].attrs["sampler"] == "laplace"
    assert fit.diagnostics["ess"] < 0.9 * fit.posterior["beta"].size
    assert float(arviz.ess(tree)["beta"]) == pytest.approx(fit.diagnostics["ess"], rel=0.15)


def test_fit_mass_keeps_cause_of_linear_algebra_failure(catalog, monkeypatch):
    def fail(*_):
        np.linalg.cholesky(-np.eye(2))

    monkeypatch.setattr(engine, "Quadrature", fail)
    with pytest.raises(ConvergenceError, match="not positive definite") as caught:
        run_fit(catalog)
    assert isinstance(caught.value.__cause__, np.linalg.LinAlgError)


@pytest.mark.parametrize(
    ("function", "owner"), [("fit_mass", grid.Grid), ("fit_jeans", likelihood.Stars)]
)
def test_fit_does_not_blame_priors_for_nonfinite_likelihood(catalog, monkeypatch, function, owner):
    monkeypatch.setattr(owner, "gradient", lambda _, __, points: (points[:, 0] * np.nan, points))
    with pytest.raises(ConvergenceError, match="log-likelihood or its gradient is not finite"):
        getattr(galmass, function)(catalog, clean=False, progress=False)


def test_fit_mass_fails_on_nan_lag(catalog, monkeypatch):
    def run_with_nan(self, *arguments):
        draws = run(self, *arguments)
        return draws._replace(heat=draws.heat * np.nan)

    run = chains.Chains.run
    monkeypatch.setattr(chains.Chains, "run", run_with_nan)
    monkeypatch.setattr(drawing, "_more", lambda _, draws, *__, **___: draws)
    with pytest.raises(ConvergenceError, match="lag behind the slope by nan"):
        run_fit(catalog)


def test_estimate_mass_reports_discarded_draws(catalog):
    estimate = galmass.estimate_mass(catalog, slope=(2.4, 0.5), beta=(0.9, 0.1))
    discarded_count = 4096 - len(estimate.draws["mass"])
    assert discarded_count > 40
    assert f"{discarded_count} of the 4096 draws" in estimate.remarks["Caution"]
    assert "draws" not in galmass.estimate_mass(catalog).remarks["Caution"]


def test_fit_mass_names_stragglers_without_check_of_motions():
    clean, mixed = (mock_catalog(300, stragglers=fraction) for fraction in (0, 0.8))
    is_near = SolarFrame().radius(clean["ra"], clean["dec"], clean["distance"]) < 60
    mixed[is_near] = clean[is_near]
    fit = run_fit(mixed, check_motions=False, sampler="laplace")
    assert "as blue stragglers do" in " ".join(fit.summary().split())


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
def test_fit_mass_in_forked_pool_names_spawn(catalog, fit):
    with (
        warnings.catch_warnings(action="ignore"),
        multiprocessing.get_context("fork").Pool(1) as pool,
    ):
        result = pool.apply_async(run_fit, [catalog])
        with pytest.raises(GalmassError, match='"spawn"'):
            result.get(timeout=60)
