"""Several populations in one potential, and the distance scale of each."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import galmass
from galmass import Population, modelling
from galmass.dynamics import GME, PowerLaw, SolarFrame, mock_catalog
from galmass.population import gather
from galmass.tracers import Density, globular_clusters, satellites, select

POTENTIAL = PowerLaw.from_mass(0.7e12, 0.45)
USUAL = Population(None, clean=False)


def run(catalog, **options):
    return galmass.fit_mass(catalog, **{"clean": False, "progress": False, **options})


def setup(catalogs, model=None, priors=None):
    return modelling.set_up(
        model, gather(catalogs, USUAL, None, False), priors, np.geomspace(5, 200, 48)
    )


@pytest.fixture(scope="module")
def catalogs():
    radial = mock_catalog(900, GME(POTENTIAL, 4.6, 0.75), seed=1)
    round_ = mock_catalog(500, GME(POTENTIAL, 3.2, -0.3), absolute_magnitude=-2, seed=2)
    return radial, pd.concat([round_, radial[:5]])


@pytest.fixture(scope="module")
def joint(catalogs):
    giants = Population(catalogs[1], name="giants", slope=(3.2, 0.1), distance_scale_error=0.05)
    return run([Population(catalogs[0], name="bhb", selection="complete"), giants], draws=1000)


def test_each_population_keeps_its_own_orbits_and_they_share_the_mass(joint):
    truth = {"m100": 0.7, "beta_bhb": 0.75, "beta_giants": -0.3, "alpha_bhb": 4.6}
    for name, value in truth.items():
        draws = joint.posterior[name]
        assert abs(draws.mean() - value) < 3 * draws.std() < 0.25 * max(abs(value), 1.6), name
    assert joint.posterior["alpha_giants"].std() == pytest.approx(0.1, rel=0.03)
    np.testing.assert_allclose(
        joint.anisotropy(70, "giants"), joint.posterior["beta_giants"].ravel()
    )


def test_every_row_of_every_catalog_is_accounted_for(catalogs, joint, tmp_path):
    stars = joint.stars
    assert stars.groupby("population", sort=False).size().to_dict() == {"bhb": 900, "giants": 505}
    np.testing.assert_allclose(stars["ra"], pd.concat(catalogs)["ra"])
    assert stars["row"][~stars["used"]].tolist() == list(range(500, 505))
    assert set(stars["reason"][~stars["used"]]) == {"in an earlier catalog"}
    assert (stars["inferred_distance"] / stars["distance"]).dropna().between(0.35, 1.3).all()
    assert joint.cut_flow.groupby("population")["removed"].sum().to_dict() == {
        "bhb": 0,
        "giants": 5,
    }

    joint.save(tmp_path / "fit.nc")
    loaded = galmass.load_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.stars, stars)
    text = " ".join(loaded.summary().split())
    assert loaded.summary() == joint.summary()
    for part in [
        "bhb: 900 at",
        "bhb: The density is measured",
        "giants: The density slope is assumed",
    ]:
        assert part in text
    assert len(loaded.plot_tracers().axes[2].lines) == 2
    assert loaded.plot_check("giants").axes[0].lines[0].get_ydata().sum() == 500
    assert len(loaded.plot_corner(["m100", "beta_bhb"]).axes) == 3
    pyplot.close("all")


@pytest.mark.study
def test_the_distance_scale_moves_the_draws_as_a_refit_would():
    stars = mock_catalog(1500, absolute_magnitude=-2, r_range=(35, 90))
    options = {"slope": (4.3, 1e-6), "reflex": False, "sampler": "laplace", "draws": 4000}
    fit = run(stars, distance_scale_error=0.05, **options)
    log_scale = np.log(fit.posterior["distance_scale"]).ravel()
    assert (log_scale.mean(), log_scale.std()) == pytest.approx((0, 0.05), abs=1e-3)
    columns = ["distance", "distance_error"]
    near, far = (run(stars.assign(**stars[columns] * np.exp(x)), **options) for x in (-0.05, 0.05))
    for name in ("m100", "beta"):
        change = (far.posterior[name].mean() - near.posterior[name].mean()) / 0.1
        assert abs(change) > 0.2
        assert np.polyfit(log_scale, fit.posterior[name].ravel(), 1)[0] == pytest.approx(
            change, rel=0.2
        )
    assert "the distance scale alone gives" in " ".join(fit.summary().split())


def test_one_assumed_density_is_shared_and_does_not_average_out():
    halves = [mock_catalog(50, r_range=(15, 100), seed=seed) for seed in range(2)]
    model = setup([*halves, globular_clusters()]).space.model
    assert ("outer_slope_stars1", "outer_slope_stars2") in model.inputs
    assert ("alpha_clusters",) in model.inputs
    own = setup([halves[0], Population(halves[1], slope=Density(outer=(4.0, 0.5)))]).space.model
    assert {("outer_slope_stars2",), ("inner_slope_stars1", "inner_slope_stars2")} < set(own.inputs)


def test_one_slope_for_counted_stars_is_a_prior_on_the_outer_one():
    stars = mock_catalog(50, r_range=(15, 100))
    priors = setup(Population(stars, selection="complete", slope=(4, 1))).settings["priors"]
    assert {"outer_slope ~ Normal(4.0, 1.0)", "inner_slope ~ Normal(2.5, 0.8)"} < set(priors)
    with pytest.raises(galmass.OptionError, match="above zero"):
        setup(Population(stars, selection="complete", slope=(-4, 1)))


def test_a_plain_name_sets_a_prior_for_every_population(catalogs):
    priors = {"beta": (0.2, 0.1), "beta_stars2": -0.3}
    texts = setup(list(catalogs), priors=priors).settings["replaced_priors"]
    assert texts == ["beta_stars1 ~ Normal(0.2, 0.1)", "beta_stars2 = -0.3"]


@pytest.mark.study
def test_a_mixed_table_of_satellites_keeps_its_rows():
    fit = run(satellites(), model="gme", clean=True, draws=300)
    pd.testing.assert_index_equal(fit.stars.index, satellites().index)
    assert (fit.members("dwarfs")["satellite"] == "Draco").any()
    assert set(fit.stars["population"][satellites()["kind"] == "dwarf"]) == {"dwarfs"}
    assert fit.posterior["alpha_dwarfs"].mean() == pytest.approx(2.3, abs=0.01)
    assert "as published for clusters" in " ".join(fit.summary().split())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda a, b: [Population(a, name="x"), Population(b, name="x")], "name of its own"),
        (lambda a, b: [Population(a, name="K giants")], "letters, digits"),
        (lambda a, b: [a, a], "Catalog 2: None of its 900 rows.*in an earlier catalog"),
        (lambda a, b: [a, Population(b.drop(columns="ra"), name="giants")], "Catalog giants: "),
        (lambda a, b: [Population(a, r_range=(200, 300)), b], "some from each"),
        (lambda a, b: [select(a), select(b, frame=SolarFrame(8.3))], "different Suns"),
        (lambda a, b: [a] * 9, "at most 8"),
        (lambda a, b: {"bhb": a, "giants": b}, "a list of"),
        (lambda a, b: Population(a, slope=Density(sharpness=0)), "sharpness must be above"),
    ],
)
def test_bad_populations_are_named(catalogs, make, message):
    with pytest.raises(galmass.GalmassError, match=message):
        run(make(*catalogs))
