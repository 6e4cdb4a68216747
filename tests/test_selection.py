"""Selections: what they allow along a line of sight, and what a fit learns with one."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import galmass
from galmass.dynamics import GME, PowerLaw, mock_catalog
from galmass.tracers import Selection, cuts, select
from galmass.tracers.selection import sightlines

HALO = GME(PowerLaw.from_mass(0.7e12, 0.45), 3.6, 0.4)  # shallower than the published 4.3


@pytest.fixture(scope="module")
def stars():
    table = mock_catalog(6000, HALO, r_range=(35, 100), distance_error=0.15)
    return table.assign(program=["Dark", "bright"] * 3000, limit=[20.0, 19.3] * 3000)


def lines_of(table, selection, clean=False):
    sample = select(table, clean)
    rows = np.flatnonzero(
        sample.stars["used"] & (selection.chance(cuts.Stars(table, sample.frame)) > 0)
    )
    return sightlines(sample, selection, rows), table.iloc[rows]


def fading(distance):
    return np.exp(-distance / 40)


@pytest.mark.parametrize(
    ("keep", "selection"),
    [
        (lambda t, u: u < 0.4, "complete"),
        (lambda t, u: u < 2 * fading(t["distance"]), lambda d: np.minimum(1, 2 * fading(d))),
        (
            lambda t, u: t["phot_g_mean_mag"] < t["limit"],
            Selection(None, {"dark": 20, "bright": 19.3}, "phot_g_mean_mag", by="program"),
        ),
    ],
)
@pytest.mark.study
def test_counts_give_the_slope_and_so_the_mass(stars, keep, selection):
    table = stars[keep(stars, np.random.default_rng(0).random(len(stars)))]
    fit = galmass.fit_mass(table, selection=selection, sampler="laplace", progress=False)
    alpha, log_mass = fit.posterior["alpha"], np.log(fit.mass(60).value / HALO.potential.mass(60))
    assert (fit.stars["reason"] == "Sagittarius").any()
    assert abs(alpha.mean() - 3.6) < 3 * alpha.std() < 0.45
    assert abs(log_mass.mean()) < 3 * log_mass.std() < 0.2
    assert "measured from the counts" in " ".join(fit.summary().split())


@pytest.mark.study
def test_a_given_slope_is_only_a_prior_and_rows_outside_are_reported(stars):
    table = stars[:2000].assign(g=stars["phot_g_mean_mag"].mask(stars.index < 3))
    options = {"selection": Selection(None, 20, "g"), "slope": (4.6, 0.5), "sampler": "laplace"}
    fit = galmass.fit_mass(table, clean=False, progress=False, **options)
    assert fit.posterior["alpha"].mean() == pytest.approx(3.6, abs=0.4)
    assert list(fit.stars["reason"][:3]) == ["no value that the selection needs"] * 3
    np.testing.assert_array_equal(fit.stars["reason"] == "outside the selection", table["g"] > 20)


def test_every_way_to_state_a_limit_is_the_same_selection(stars):
    def by_hand(distance, stars):
        return 0.5 + 5 * np.log10(100 * distance) <= stars["limit"]

    first, *others = (
        lines_of(stars[:300], selection)[0].completeness
        for selection in (
            Selection(magnitude_limits=(None, "limit"), magnitude="phot_g_mean_mag"),
            Selection(
                magnitude_limits={"dark": 20, "BRIGHT": (5, 19.3)},
                absolute_magnitude=0.5,
                by="program",
            ),
            Selection(by_hand),
            Selection(lambda d, stars: stars["phot_g_mean_mag"] <= stars["limit"]),
        )
    )
    assert 0.2 < first.mean() < 0.8
    for other in others:
        np.testing.assert_array_equal(other, first)


@given(st.floats(19.2, 20.5), st.floats(5, 25))
def test_a_line_of_sight_holds_just_what_the_cuts_and_limits_allow(stars, faint, height):
    table = stars[:60]
    lines, kept = lines_of(table, Selection(None, faint, absolute_magnitude=0.5), cuts.disc(height))
    frame = galmass.dynamics.SolarFrame()
    position = frame.position(kept["ra"].to_numpy(), kept["dec"].to_numpy(), lines.distance)
    r, own = (
        np.linalg.norm(position, axis=-1),
        frame.radius(kept["ra"], kept["dec"], kept["distance"]),
    )
    allowed = (np.abs(position[..., 2]) >= height) & (r >= own.min()) & (r <= own.max())
    allowed &= lines.distance <= 10 ** ((faint - 0.5) / 5 - 2)
    inner = np.argsort(own)[1:-1]
    np.testing.assert_array_equal(lines.completeness[:, inner], allowed[:, inner])
    assert np.abs(np.log(lines.distance / kept["distance"].to_numpy())).min(0).max() < 1e-9


@pytest.mark.parametrize("name", ["gmag", "V"])
def test_a_magnitude_moves_with_the_star_under_any_name(stars, name):
    table = stars[:300].rename(columns={"phot_g_mean_mag": name})
    expected = lines_of(table, Selection(None, 19.8, name))[0].completeness
    by_function = lines_of(table, Selection(lambda d, s: s[name] <= 19.8))[0]
    by_cut = lines_of(table, Selection(), cuts.Cut("faint", lambda s: s[name] > 19.8))[0]
    np.testing.assert_array_equal(by_function.completeness, expected)
    np.testing.assert_array_equal(by_cut.completeness, expected)


def test_a_cut_that_follows_distance_in_an_unknown_way_is_refused(stars):
    table, flagged = (
        stars[:300].assign(Rgc=1000 * select(stars[:300]).stars["r"]),
        np.arange(300) < 9,
    )
    with pytest.raises(galmass.OptionError, match="reads 'Rgc', which changes with distance"):
        lines_of(table, Selection(), cuts.Cut("far", lambda s: s["Rgc"] > 7e4))
    assert len(lines_of(table, Selection(), cuts.Cut("flagged", lambda s: flagged))[1]) == 291


def test_a_function_need_only_hold_where_the_stars_can_be(stars):
    steps = np.vectorize(lambda d: 1.0 if d < 60 else 0.5 if d < 109 else -1.0)
    table = stars[:300].query("distance < 100")
    assert set(np.unique(lines_of(table, Selection(steps))[0].completeness)) == {0, 0.5, 1, 2}


def test_a_cut_on_the_tables_own_name_for_distance_moves_with_the_star(stars):
    table = stars[:200].rename(columns={"distance": "dist", "distance_error": "dist_err"})
    sample = select(table, cuts.Cut("shell", lambda s: np.abs(s["dist"] - 60) < 5))
    lines = sightlines(sample, Selection(), np.flatnonzero(sample.stars["used"]))
    assert not lines.completeness[np.abs(lines.distance - 60) < 4.99].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"magnitude_limits": 20}, "go with one of"),
        ({"magnitude": "g"}, "go with one of"),
        ({"magnitude_limits": (20, 16), "magnitude": "g"}, "bright first"),
        ({"magnitude_limits": (16, 18, 20), "magnitude": "g"}, "bright first"),
        ({"magnitude_limits": {"dark": 20}, "magnitude": "g"}, 'by="program"'),
        ({"completeness": 0.5}, "function of distance"),
        ({"magnitude_limits": 20, "magnitude": "r_band"}, "no r_band column"),
        ({"magnitude_limits": 20, "magnitude": "program"}, "must hold numbers"),
        ({"completeness": {"dark": fading}, "by": "program"}, "no entry for program = 'bright'"),
        ({"completeness": lambda d: 1 - d / 50}, "0 or more"),
        ({"completeness": lambda d: 1 if d < 80 else 0.5}, "failed on an array"),
        ({"completeness": lambda d: d[:3]}, "for each distance"),
    ],
)
def test_bad_selections_are_named(stars, options, message):
    with pytest.raises(galmass.OptionError, match=message):
        galmass.fit_mass(stars[:100], selection=Selection(**options))


def test_a_sample_that_has_lost_its_cuts_takes_no_selection(stars):
    with pytest.raises(galmass.OptionError, match="select it again"):
        galmass.fit_mass(pickle.loads(pickle.dumps(select(stars[:100]))), selection="complete")
