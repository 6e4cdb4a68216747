"""The integrated likelihood against brute force, which uses no node and no turned axes."""

import math
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from galmass.dynamics import GME, PowerLaw, SolarFrame, mock_catalog
from galmass.inference.contaminants import OUTLIERS, STRAGGLERS
from galmass.inference.families import FAMILIES
from galmass.inference.grid import Grid
from galmass.inference.models import Structure
from galmass.inference.nodes import DISPERSION, build_nodes, random_shifts
from galmass.inference.observations import Observations, log_isotropic
from galmass.inference.priors import default_priors
from galmass.inference.runtime import numerics
from galmass.inference.sample import Sample
from galmass.inference.space import Space
from galmass.inference.stars import describe_stars
from galmass.tracers import Selection, cuts, select
from galmass.tracers.selection import sightlines


def space_of(name, assumed, suffixes=("",)):
    whole = FAMILIES[name].structure([], [(suffix, True) for suffix in suffixes])
    model = Structure.of(whole.gravity, whole.populations, [[key] for key in assumed])
    return Space.create(model, default_priors(model), assumed, 60, np.geomspace(4, 250, 48))


FRAME = SolarFrame()
MOTION = ["radial_velocity", "pmra", "pmdec"]
SPACE = space_of("gme", {"alpha": (4.3, 0.6)})
POINTS = np.array(
    [[-0.2, u, -0.4, -4.0, -3.0, s] for u, s in [(0.4, -0.3), (-0.5, 0), (-2.3, 0.4)]]
)


def blurred_stars():
    """Errors so large that brute force converges; some stars lack a component."""
    stars = mock_catalog(5, r_range=(15, 40), distance_error=0.15, seed=2)
    stars = stars.assign(radial_velocity_error=40.0, pmra_error=0.6, pmdec_error=0.3)
    stars["pmra_pmdec_corr"] = [0.7, -0.5, 0.2, 0.2, 0.2]
    stars.loc[2, ["pmra", "pmdec"]] = stars.loc[3, "radial_velocity"] = np.nan
    stars.loc[4, "pmdec"] = np.nan
    return stars


def covariance(star):
    error = star[[f"{name}_error" for name in MOTION]].to_numpy(float)
    corr = np.eye(3)
    corr[1, 2] = corr[2, 1] = star["pmra_pmdec_corr"]
    return corr * np.outer(error, error)


def brute_force(star, df, n=400_000):
    """Weights of tracers drawn on the star's line of sight, whose mean is its likelihood."""
    rng, seen = np.random.default_rng(0), star[MOTION].notna().to_numpy()
    distance = star["distance"] * np.exp(
        rng.normal(0, star["distance_error"] / star["distance"], n)
    )
    position = FRAME.position(star["ra"], star["dec"], distance)
    log_r = np.log(np.linalg.norm(position, axis=1))
    table = np.linspace(log_r.min(), log_r.max(), 200)
    prior = distance**3 * np.exp(np.interp(log_r, table, df.log_density(np.exp(table))))
    motion = np.array(FRAME.motion(position, df.draw_velocities(position, rng)))
    noise = stats.multivariate_normal(star[MOTION][seen], covariance(star)[np.ix_(seen, seen)])
    return prior / prior.mean() * noise.pdf(motion[seen].T), np.array([distance, *motion])


def gaussian_star(star, dispersion, too_far):
    """The likelihood of a contaminant, by the trapezium rule over distance."""
    seen, z = star[MOTION].notna().to_numpy(), np.linspace(-6, 6, 121)
    values = []
    for d in star["distance"] / too_far * np.exp(z * star["distance_error"] / star["distance"]):
        mean = np.array(FRAME.motion(FRAME.position(star["ra"], star["dec"], d), np.zeros(3)))
        total = covariance(star) + np.diag(
            (dispersion / np.array([1, 4.74047 * d, 4.74047 * d])) ** 2
        )
        law = stats.multivariate_normal(mean[seen], total[np.ix_(seen, seen)])
        values.append(law.pdf(star[MOTION][seen].to_numpy(float)))
    return np.trapezoid(values * stats.norm.pdf(z), z)


def grid_of(stars, columns, space=SPACE, population=0, lines=None):
    observed, n = Observations.from_stars(stars, FRAME), len(stars)
    tracers = space.model.populations[population]
    sample = Sample(tracers, population, observed, np.arange(n), n, space.radii, lines)
    return Grid.create(sample, columns, (64, 256), np.random.default_rng(0))


def df_at(point):
    v = SPACE.values(point)
    return GME(PowerLaw.from_mass(1e12 * v["m100"], v["gamma"]), v["alpha"], v["beta"])


def test_every_term_matches_brute_force():
    stars = blurred_stars()
    with numerics():
        detail = grid_of(stars, 256).detail(SPACE, POINTS)
    for i, star in stars.iterrows():
        outlier, straggler = gaussian_star(star, 350, 1), gaussian_star(star, 120, 2.5)
        weights = np.array([brute_force(star, df_at(point))[0] for point in POINTS])
        tracer, noise = weights.mean(1), stats.sem(weights, 1)
        unit = outlier / detail.contaminants[0, i]  # each star's likelihood has its own constant
        assert unit * detail.contaminants[1, i] == pytest.approx(straggler, rel=2e-3)
        assert np.all(np.abs(unit * detail.tracer[:, i] - tracer) < 4 * noise + 0.003 * tracer)
        e1, e2 = 1 / (1 + np.exp(4)), 1 / (1 + np.exp(3))
        mixture = e1 * outlier + (1 - e1) * (e2 * straggler + (1 - e2) * unit * detail.tracer[:, i])
        assert unit * np.exp(detail.log_likelihood[:, i]) == pytest.approx(mixture, rel=2e-3)


def test_inferred_true_values_match_brute_force():
    stars, point = blurred_stars(), np.array([[-0.2, -0.5, -0.4, -40, -40, 0]])
    grid = grid_of(stars, 64)
    with numerics():
        table = describe_stars(grid, SPACE, point)
    for i, star in stars.iterrows():
        weight, truth = brute_force(star, df_at(point[0]))
        for name, values in zip(["distance", *MOTION], truth, strict=True):
            mean = np.average(values, weights=weight)
            error = np.average((values - mean) ** 2, weights=weight) ** 0.5
            assert table.loc[i, f"inferred_{name}"] == pytest.approx(mean, abs=0.04 * error)
            assert table.loc[i, f"inferred_{name}_error"] == pytest.approx(error, rel=0.04)


@given(st.integers(0, 10**6), st.floats(-1, 0.97))
def test_nodes_integrate_the_cusp(seed, beta):
    """With nothing measured, the integral of vt^(-2 beta) over a Gaussian has a closed form."""
    stars = mock_catalog(1, r_range=(15, 100), distance_error=0, seed=seed)
    stars[MOTION] = np.nan
    repeat = np.zeros(128, int)
    observed = Observations.from_stars(stars, FRAME).take(repeat)
    shifts = random_shifts(1, np.random.default_rng(seed))[..., repeat]
    nodes = build_nodes(observed, shifts, np.arange(128), DISPERSION, 64, lognormal=True)
    log_f = log_isotropic(nodes.kinetic, DISPERSION) - 2 * beta * (nodes.log_l - nodes.log_r)
    integral = np.exp(nodes.log_weight + nodes.log_scale + log_f).sum(0).mean()
    exact = (2 * DISPERSION**2) ** -beta * math.gamma(1 - beta)
    assert integral == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("pmra", [0.5, 2.0, 4.0, 8.0])
def test_nodes_reach_a_star_that_is_far_nearer_than_measured(pmra):
    """For a Gaussian in velocity, only the integral over distance is left to do by brute force."""
    stars = mock_catalog(1, distance_error=0.2).assign(distance=60, distance_error=12, pmra=pmra)
    observed, repeat = Observations.from_stars(stars, FRAME), np.zeros(64, int)
    z = np.linspace(-14, 6, 2001)[:, None]
    distance, log_volume = observed.true_distance(z, lognormal=True)
    density = np.exp(log_volume + observed.velocity(distance, 120.0).log_evidence - z**2 / 2)
    shifts = random_shifts(1, np.random.default_rng(0))[..., repeat]
    nodes = build_nodes(observed.take(repeat), shifts, np.arange(64), 140.0, 64, lognormal=True)
    log_f = log_isotropic(nodes.kinetic, 120.0)
    integral = np.exp(nodes.log_weight + nodes.log_scale + log_f).sum(0).mean()
    assert integral / (density.sum() * 0.01 / np.sqrt(2 * np.pi)) == pytest.approx(1, abs=0.03)


def test_the_nfw_likelihood_matches_brute_force():
    stars, space = blurred_stars(), space_of("nfw", {})
    point = np.array([-2.7, 0.1, 1.2, 3.1, 2.5, 1.45, 3.7, -0.2, -1.4, 0.1, -4, -3])
    with numerics():
        detail = grid_of(stars, 256, space).detail(space, point[None])
    for i, star in stars.iterrows():
        weights = brute_force(star, space.model.df(0, space.values(point)))[0]
        ours = detail.tracer[0, i] * gaussian_star(star, 350, 1) / detail.contaminants[0, i]
        assert ours == pytest.approx(weights.mean(), abs=4 * stats.sem(weights) + 0.01 * ours)


def test_the_halos_coordinate_keeps_the_prior_on_its_mass():
    """Over one coordinate, the prior's density must be the documented one times a Jacobian."""
    space, u = space_of("nfw", {}), np.linspace(-1.5, 1, 201)
    points = np.tile([-2.7, -0.6, 1.2, 3.1, 2.5, 1.45, 3.7, -0.2, -1.4, 0.0, -4, -3], (201, 1))
    points[:, 9] = u
    log_mass = np.log(space.values(points)["halo_mass"])
    with numerics():
        ours = np.asarray(space.log_prior(points))
    expected = stats.norm(0, 0.8).logpdf(log_mass) + np.log(np.gradient(log_mass, u, edge_order=2))
    assert np.ptp(ours - expected) < 1e-3


def test_a_selection_adds_the_chance_of_each_distance():
    """With the limit, the cuts and the radial range acting on distances that are 20% uncertain."""
    mock = mock_catalog(300, r_range=(15, 100), distance_error=0.2, magnitude_limit=19.5)
    sample = select(mock, cuts.disc(10) + cuts.sagittarius())
    (rows,) = np.nonzero(sample.stars["used"])
    lines = sightlines(sample, Selection(None, 19.5, "phot_g_mean_mag"), rows)
    stars, r = sample.stars.iloc[rows], sample.stars["r"].iloc[rows]
    with numerics():
        given, none = (grid_of(stars, 1, lines=s).detail(SPACE, POINTS) for s in (lines, None))
    z, alpha = np.linspace(-4, 4, 81)[:, None], SPACE.values(POINTS)["alpha"]
    for i in np.argsort(r.to_numpy())[1:-1:12]:
        star = stars.iloc[i]
        measured = star["distance"] * np.exp(lines.step * np.arange(-60, 61))
        moved = pd.DataFrame(dict(star.drop(["r", "used", "reason"])), range(121))
        moved = moved.assign(distance=measured, distance_error=0.2 * measured)
        view = cuts.Stars(moved, FRAME)
        seen = (view["r"] >= r.min()) & (view["r"] <= r.max()) & (np.abs(view["z"]) >= 10)
        seen &= (0.5 + 5 * np.log10(100 * measured) < 19.5) & ~cuts.sagittarius().removes(view)
        true = measured * np.exp(0.2 * z)
        weight = stats.norm.pdf(z) * true**3
        counts = (
            weight * FRAME.radius(star["ra"], star["dec"], true) ** -alpha[:, None, None]
        ).sum(1)
        added = given.log_likelihood[:, i] - none.log_likelihood[:, i]
        assert added == pytest.approx(np.log(counts[:, 60] / (counts @ seen)), abs=0.01)


def test_gradient_matches_finite_differences(monkeypatch):
    monkeypatch.setattr(Sample, "dtype", np.float64)  # differences need the digits
    grid, step = grid_of(mock_catalog(50), 4), 1e-5 * np.eye(6)
    with numerics():
        gradient = grid.gradient(SPACE, POINTS[1:2])[1][0]
        above, below = (grid.total(SPACE, POINTS[1] + h) for h in (step, -step))
    assert gradient == pytest.approx((above - below) / 2e-5, rel=1e-5, abs=1e-5)


def test_a_stars_result_does_not_depend_on_its_neighbours_in_a_block():
    grid = grid_of(mock_catalog(150), 2)
    mixed = grid.with_columns(np.random.default_rng(0).choice([0, 2, 16, 256], 150))
    with numerics():
        plain, varied = (g.detail(SPACE, POINTS).log_likelihood for g in (grid, mixed))
    same = mixed.columns == 2
    np.testing.assert_allclose(varied[:, same], plain[:, same], atol=1e-5)
    assert not varied[:, mixed.columns == 0].any()


def test_a_population_takes_its_own_parameters_and_the_shared_potential():
    both = space_of("gme", {"alpha_a": (4.3, 0.6), "alpha_b": (4.3, 0.6)}, ("_a", "_b"))
    point, stars = np.array([-0.2, -0.5, 0.3, -0.4, -4, -3, -2, -1, 0.1, -0.2]), mock_catalog(40)
    alone = point[[0, 2, 3, 6, 7, 9]]
    alone[2] += np.log(both.values(point)["m100"] / SPACE.values(alone)["m100"])
    with numerics():
        ours = grid_of(stars, 2, both, population=1).total(both, point[None])
        assert ours == pytest.approx(grid_of(stars, 2).total(SPACE, alone[None]), abs=1e-3)


def test_a_velocity_offset_acts_on_the_observations():
    stars = mock_catalog(20)
    moved = Observations.from_stars(stars, FRAME, velocity_offset=[5, -20, 30])
    expected = Observations.from_stars(stars, SolarFrame(velocity=(17.9, 225.6, 37.78)))
    for ours, theirs in zip(moved, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("contaminant", [OUTLIERS, STRAGGLERS])
def test_a_well_measured_contaminant_keeps_its_motion(contaminant):
    stars = mock_catalog(5, r_range=(15, 20), distance_error=0.001, absolute_magnitude=-4)
    mean, square = contaminant.truth(Observations.from_stars(stars, FRAME), lognormal=True)
    expected = pd.concat([stars["distance"] / contaminant.too_far, stars[MOTION]], axis=1)
    np.testing.assert_allclose(mean.T, expected, rtol=1e-3, atol=1e-3)
    errors = stars[[f"{name}_error" for name in MOTION]]
    np.testing.assert_allclose(np.sqrt(square - mean**2)[1:].T, errors, rtol=1e-2)


@given(st.integers(0, 1000))
def test_compiled_nodes_are_numpys(seed):
    stars = mock_catalog(40, r_range=(15, 150), missing_proper_motions=0.3, outliers=0.2, seed=seed)
    shifts = random_shifts(40, np.random.default_rng(seed))
    inputs = Observations.from_stars(stars, FRAME), shifts, np.arange(40), np.full(40, 120.0)
    with numerics():
        compiled = jax.jit(build_nodes, static_argnums=(4, 5, 6))(*inputs, 16, True, True)
    for ours, theirs in zip(compiled, build_nodes(*inputs, 16, True, True), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("beta", [0, 0.5, 0.95])
def test_sixteen_nodes_serve_a_star_without_proper_motions(beta):
    """A coreset has no more, and their noise would make false peaks at radial orbits."""
    stars = mock_catalog(400, r_range=(30, 100), missing_proper_motions=1, distance_error=0)
    stars["radial_velocity"] = np.nan
    shifts = random_shifts(400, np.random.default_rng(0))
    nodes = build_nodes(Observations.from_stars(stars, FRAME), shifts, 0, DISPERSION, 16, True)
    log_f = log_isotropic(nodes.kinetic, DISPERSION) - 2 * beta * (nodes.log_l - nodes.log_r)
    integrals = np.exp(nodes.log_weight + nodes.log_scale + log_f).sum(0)
    exact = (2 * DISPERSION**2) ** -beta * math.gamma(1 - beta)
    assert np.sqrt(np.mean(np.log(integrals / exact) ** 2)) < 0.1


@pytest.mark.parametrize("beta", [0.9, 0.98, 0.99, 0.995, 0.999])
def test_nodes_never_favour_the_most_radial_orbits(beta):
    """All stars would share such a bias, and so would the nodes that check for one."""
    stars = mock_catalog(1, distance_error=0).assign(**dict.fromkeys(MOTION, np.nan))
    repeat = np.zeros(256, int)
    observed = Observations.from_stars(stars, FRAME).take(repeat)
    shifts = random_shifts(1, np.random.default_rng(0))[..., repeat]
    nodes = build_nodes(observed, shifts, np.arange(256), DISPERSION, 64, lognormal=True)
    log_f = log_isotropic(nodes.kinetic, DISPERSION) - 2 * beta * (nodes.log_l - nodes.log_r)
    integral = np.exp(nodes.log_weight + nodes.log_scale + log_f).sum(0).mean()
    exact = (2 * DISPERSION**2) ** -beta * math.gamma(1 - beta)
    assert integral / exact == pytest.approx(1 - math.exp(-600 * (1 - beta)), abs=0.002)


def test_single_precision_does_not_add_up_over_a_large_catalog():
    double = grid_of(mock_catalog(40_000), 1)
    points = 0.3 * np.random.default_rng(0).normal(size=(8, SPACE.size + SPACE.inputs))
    with numerics():
        gap = replace(double, dtype=np.float32).total(SPACE, points) - double.total(SPACE, points)
    assert double.dtype == np.float64
    assert 0 < gap.std() < 0.02
