"""`fit.sensitivity()`: its rows against fits that are made by hand, and against closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import galmass
from galmass import budget
from galmass.dynamics import SolarFrame, mock_catalog
from galmass.inference.engine import Outcome
from galmass.tracers import Selection, cuts, select
from galmass.trust import refits, variations


def run(stars, **options):
    usual = {"model": "gme", "r_range": (50, None), "sampler": "laplace", "progress": False}
    return galmass.fit_mass(stars, **usual | options)


def jobs(fit, by=(), inner=None, magnitude=None):
    found = variations.variations(fit, refits.quick_job(fit), by, inner, magnitude)
    return {(each.test, each.change): each.make for each in found}


def used(job):
    return [list(group.stars.index) for group in job.groups]


@pytest.fixture(scope="module")
def stars():
    """The dark program's distances are 30% too long."""
    stars = mock_catalog(1500, r_range=(35, 115), seed=5)
    stars["program"] = np.where(stars.index % 2, "bright", "=dark<b>\x1b")
    stars.loc[::2, ["distance", "distance_error"]] *= 1.3
    stars.loc[stars["distance"].nlargest(3).index, "program"] = "backup"
    return stars


@pytest.fixture(scope="module")
def base(stars):
    return run(stars)


@pytest.fixture(scope="module")
def result(base):
    return base.sensitivity(70, by="program", progress=False)


@pytest.fixture(scope="module")
def table(result):
    return result.table.set_index(["test", "change"]).sort_index()


def test_rows_are_the_fits_that_a_user_would_make(stars, table):
    farther = stars.assign(
        distance=1.05 * stars["distance"], distance_error=1.05 * stars["distance_error"]
    )
    by_hand = {
        ("inner radius", "40 kpc"): run(stars, r_range=(40, None)),
        ("Sagittarius", "left in"): run(stars, clean=cuts.DEFAULT.without("Sagittarius")),
        ("LMC", "not corrected"): run(stars, reflex=False),
        ("program", "bright"): run(stars[stars["program"] == "bright"]),
        ("solar motion", "v_y +10 km/s"): run(
            stars, frame=SolarFrame(velocity=(12.9, 255.6, 7.78))
        ),
        ("distance scale", "+5%"): run(
            farther[select(stars, r_range=(50, None)).stars["used"]], clean=False
        ),
    }
    for key, fit in by_hand.items():
        assert table["stars"][key] == fit.stars["used"].sum()
        mass = np.exp(np.log(fit.mass(70).value).mean()) / 1e12
        assert table["mass"][key] == pytest.approx(mass, rel=0.005)


def test_the_slope_moves_the_mass_as_the_jeans_equation_says(base, table, result):
    gamma, beta = (np.median(base.posterior[name]) for name in ("gamma", "beta"))
    expected = 0.6 / (4.3 + gamma - 2 * beta)
    shifts = table["shift"]["density slope"]
    assert (shifts["shallower by 0.6"], shifts["steeper by 0.6"]) == pytest.approx(
        (-expected, expected), rel=0.15
    )
    assert result.total_error == pytest.approx(
        np.hypot(expected, result.statistical_error), rel=0.15
    )


def test_the_statistical_error_is_that_at_a_fixed_slope(stars, base, result):
    fixed = np.log(run(stars, slope=4.3).mass(70).value).std()
    assert result.statistical_error == pytest.approx(fixed, rel=0.08)
    text = " ".join(base.summary().split())
    assert (
        f"statistical error is {budget.statistical_error(base, budget.log_mass(base, 100)):.0%}"
        in text
    )
    assert f"systematic error of about {budget.SYSTEMATIC[50][1]:.0%}" in text


def test_a_program_that_differs_is_named_and_a_tiny_one_explained(result, table):
    assert table["stars"]["hemisphere"].sum() == table["stars"]["this fit", ""]
    assert table["note"]["program", "backup"].startswith("Too few stars: 3 of 3")
    text = " ".join(result.summary().split())
    assert "program, bright (-" in text.partition("Matters")[2]
    assert "\x1b" not in text
    assert "<b>" not in result._repr_html_()


def test_the_plot_has_every_shift(result):
    (axes,) = result.plot().axes
    np.testing.assert_array_equal(
        axes.containers[0][0].get_xdata().astype(float), 100 * result.table["shift"][1:]
    )
    assert axes.get_yticklabels()[0].get_text() == "inner radius: 30 kpc"
    pyplot.close("all")


@pytest.mark.parametrize("clean", [True, "paper"])
def test_a_saved_fit_gets_the_same_stars(stars, clean, tmp_path):
    fit = run(stars, clean=clean)
    fit.save(tmp_path / "fit.nc")
    live, saved = jobs(fit), jobs(galmass.load_fit(tmp_path / "fit.nc"))
    shared = live.keys() & saved.keys()
    assert [test for test, _ in live.keys() - shared] == [
        "magnitude limit"
    ]  # a column is not saved
    for key in shared:
        assert used(saved[key]()) == used(live[key]()), key


def test_a_saved_fit_says_what_it_lacks(base):
    saved = replace(base, job=None, settings=base.settings | {"selection": "complete in distance"})
    with pytest.raises(galmass.OptionError, match="does not hold your selection"):
        saved.sensitivity()


def test_a_selection_follows_the_limit_and_the_distance_scale(stars):
    selection = Selection(magnitude_limits=20.5, magnitude="phot_g_mean_mag")
    fit = galmass.fit_jeans(stars, selection=selection, sampler="laplace", progress=False)
    made, (group,) = jobs(fit), fit.job.groups
    (label,) = (change for test, change in made if test == "magnitude limit")
    (brighter,) = made["magnitude limit", label]().groups
    lines, g = brighter.sightlines, stars["phot_g_mean_mag"][brighter.stars.index].to_numpy()
    moved = g + 5 * np.log10(lines.distance / brighter.stars["distance"].to_numpy())
    assert moved[lines.completeness > 0].max() == pytest.approx(float(label.split()[-1]), abs=0.01)
    (farther,) = made["distance scale", "+5%"]().groups
    assert farther.sightlines.distance == pytest.approx(1.05 * group.sightlines.distance)
    assert made["density slope", "assumed, not counted"]().groups[0].selection is None


def test_a_wider_range_gets_the_model_that_suits_it(base):
    chosen = run(mock_catalog(3000, r_range=(15, 115)), model=None)
    for fit, inner, model in [(chosen, 15, "nfw"), (chosen, 45, "gme"), (base, 15, "gme")]:
        assert jobs(fit, inner=[inner])["inner radius", f"{inner} kpc"]().method.model == model


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "survey"}, "no column 'survey'"),
        ({"by": [1, 2]}, "names of columns"),
        ({"magnitude": "v"}, "no column 'v'"),
        ({"r": [50, 100]}, "one radius"),
        ({"inner": "far"}, "Radii must be"),
    ],
)
def test_bad_options_are_refused_before_any_fit(base, options, cause, monkeypatch):
    monkeypatch.setattr("galmass.job.Job.run", None)
    with pytest.raises(galmass.OptionError, match=cause):
        base.sensitivity(**options)


@pytest.mark.parametrize("reason", ["beyond 60 kpc", "inside 45 kpc", "inside 15 kpc"])
def test_sensitivity_keeps_user_cut_named_like_radial_limit(stars, reason, tmp_path):
    fit = run(stars, clean=cuts.Cut(reason, lambda s: s["distance"] > 60))
    assert 0 < fit.stars["used"].sum() < (fit.stars["r"] > 15).sum()
    fit.save(tmp_path / "fit.nc")
    for source in (fit, galmass.load_fit(tmp_path / "fit.nc")):
        job = refits.quick_job(source)
        assert used(refits.with_cuts(job)) == used(fit.job)
        assert refits.with_cuts(job, inner=5).groups[0].stars["distance"].max() <= 60


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (galmass.tracers.globular_clusters, {"name": "gc"}),
        (galmass.tracers.satellites, {"name": "all_satellites"}),
        (galmass.tracers.satellites, {"slope": (3, 0.4)}),
    ],
)
def test_saved_groups_restores_named_populations(stars, table, options, tmp_path, monkeypatch):
    """The sampler is replaced, since only the stars and the settings matter."""

    def skip_sampling(samples, space, *_):
        posterior = space.values(np.zeros((1, 1, space.size + space.inputs)))
        return Outcome(posterior, {}, [], pd.DataFrame(), None, None)

    monkeypatch.setattr(galmass.fitting, "sample_posterior", skip_sampling)
    fit = run([stars, galmass.Population(table(), **options)], clean=True, r_range=(20, None))
    fit.save(tmp_path / "fit.nc")
    live, saved = refits.quick_job(fit), refits.quick_job(galmass.load_fit(tmp_path / "fit.nc"))
    for change in (lambda job: job, lambda job: refits.with_cuts(job, inner=15)):
        expected, actual = (
            [(group.name, group.density, group.rows.tolist()) for group in change(job).groups]
            for job in (live, saved)
        )
        assert actual == expected


@pytest.mark.study
def test_saved_joint_fit_validates_as_before_saving(stars, tmp_path):
    clusters = galmass.Population(galmass.tracers.globular_clusters(), name="gc")
    fit = run([stars, clusters], clean=True)
    fit.save(tmp_path / "fit.nc")
    saved = galmass.load_fit(tmp_path / "fit.nc")
    before, after = (each.validate(5, progress=False) for each in (fit, saved))
    pd.testing.assert_frame_equal(after.mocks, before.mocks)
    before, after = (each.sensitivity(progress=False).table.head(9) for each in (fit, saved))
    pd.testing.assert_frame_equal(after, before)
