"""Distances, velocity curves, systemic velocities and completeness of RR Lyrae stars."""

import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord, get_body_barycentric
from astropy.time import Time
from numpy.testing import assert_allclose

import galmass
from galmass import CatalogError, OptionError
from galmass.dynamics import mock_catalog
from galmass.tracers import RRLyrae, read_catalog, rr_lyrae, select
from galmass.tracers.columns import open_table
from galmass.tracers.rr_lyrae.ephemeris import read_pulsation

from support.pulsation_mocks import misses, mock_epochs

BH_AUR = {
    "best_classification": ["RRab"],
    "pf": 0.4560898,
    "peak_to_peak_g": 0.805501,
    "epoch_g": 2456907.7783865 - 2455197.5,
    "hjd": 2457428.816665,
    "rv": 53.4151,
    "rv_err": 0.5,
}
PHASES = np.arange(1000) / 1000


def test_the_papers_distance_at_its_completeness_limit():
    star = {"ra": [1.0], "dec": 1, "int_average_g": 20, "ebv": 0.04, "feh": -2}
    stars = read_catalog(star | {"vsys": 1, "e_vsys": 1}).stars
    assert stars.distance[0] == pytest.approx(78.8, abs=0.05)
    assert stars.distance_error[0] == pytest.approx(0.05 * stars.distance[0])
    assert rr_lyrae.absolute_magnitude(-1.5, "muraveva2018") == pytest.approx(0.63)
    value, error = rr_lyrae.distance(20, -2, feh_error=0.5)
    assert error / value == pytest.approx(np.hypot(0.05, 0.14 / 2.1715), rel=1e-4)


def test_bh_aurigae():
    assert read_pulsation(open_table(BH_AUR), None, None).phase == pytest.approx(0.40283, abs=1e-5)
    apogee, iron = (rr_lyrae.systemic_velocities(BH_AUR, t).iloc[0] for t in ("apogee", "Fe"))
    assert apogee.velocity_amplitude == pytest.approx(60.773, abs=1e-3)
    assert apogee.systemic_velocity == pytest.approx(50.02, abs=0.005)
    assert iron.systemic_velocity == pytest.approx(49.98, abs=0.005)
    swapped = rr_lyrae.velocity_curve(0.40283 + 0.223 - 0.043 - 0.099 * 0.45609, 0.45609)[0]
    assert 53.4151 - iron.velocity_amplitude * swapped == pytest.approx(40.8, abs=0.05)


def test_the_error_of_one_epoch():
    a = 0.805501
    powers, amplitude = np.array([a**3, a**2, a]), 39 * a**3 - 133 * a**2 + 159 * a
    variance = powers @ [[172, -271, 97], [-271, 438, -163], [97, -163, 64]] @ powers + 5**2
    curve, scatter = rr_lyrae.velocity_curve(0.90283, 0.456, template="gaia_rvs")
    assert scatter == pytest.approx(np.interp(0.90283, [0.875, 0.925], [0.112, 0.218]), abs=1e-3)
    later = BH_AUR | {"hjd": BH_AUR["hjd"] + 0.4560898 / 2}
    error = rr_lyrae.systemic_velocities(later, "gaia_rvs").systemic_velocity_error[0]
    expected = np.sqrt(0.5**2 + (amplitude * scatter) ** 2 + curve**2 * variance)
    assert error == pytest.approx(expected, rel=1e-3)


PERIODS = {"RRab1": 0.5, "RRab2": 0.6, "RRab3": 0.75, "RRc": 0.33, "RRab": 0.6}


def test_curves_give_their_tabulated_check_values(data):
    names = {"Ha": "halpha", "Hb": "hbeta", "Hg": "hgamma", "Hd": "hdelta", "GaiaRVS": "gaia_rvs"}
    for paper in ("braga2021", "prudil2024"):
        for _, row in pd.read_csv(data / "tracers" / f"rrl_rv_template_{paper}.csv").iterrows():
            line, period, overtone, shift = row.iloc[0], PERIODS[row["bin"]], row["bin"] == "RRc", 0
            if paper == "braga2021":
                shift = 0.146 if overtone else 0.043 + 0.099 * period
                shift += (0.023 - 0.096 * period) * (line in names)
            phases = np.array([0.25, 0.75]) - shift
            curve = rr_lyrae.velocity_curve(phases, period, overtone, names.get(line, line))[0]
            assert_allclose(curve, row.iloc[-2:].astype(float), atol=1e-4)


@pytest.mark.parametrize("template", rr_lyrae.TEMPLATES)
def test_curves_have_zero_mean_and_unit_range_and_are_bluest_at_maximum_light(template):
    for name, period in PERIODS.items():
        curve = rr_lyrae.velocity_curve(PHASES, period, name == "RRc", template)[0]
        assert abs(curve.mean()) < 0.015
        assert 0.945 < np.ptp(curve) < 1.06
        assert abs((PHASES[curve.argmin()] + 0.5) % 1 - 0.5) < 0.13


@pytest.mark.parametrize("name", ["RRab1", "RRab2", "RRc"])
def test_the_two_papers_curves_are_in_phase(name):
    braga, prudil = (
        rr_lyrae.velocity_curve(PHASES, PERIODS[name], name == "RRc", template)[0]
        for template in ("fe", "gaia_rvs")
    )
    assert np.std(braga - prudil) < 0.06


@pytest.mark.parametrize("epochs", [1, 2, 3])
@pytest.mark.parametrize(
    ("template", "period_error"), [("fe", 0), ("halpha", 0), ("gaia_rvs", 0), ("fe", 1e-5)]
)
def test_systemic_velocities_are_unbiased_and_cover(template, period_error, epochs):
    miss, error = misses(mock_epochs(5000, epochs, template, period_error, epochs), template)
    assert abs(miss.mean()) < 3.5 * miss.std() / np.sqrt(len(miss))
    assert np.mean(np.abs(miss) < error) == pytest.approx(0.683, abs=0.035)
    assert np.mean(np.abs(miss) < 1.96 * error) == pytest.approx(0.95, abs=0.015)


def test_several_epochs_give_the_posterior_of_a_grid():
    table = mock_epochs(1, 6, seed=4)
    overtone, period = table.best_classification[0] == "RRc", table.pf.fillna(table.p1_o)[0]
    phase = (table.bjd - 2455197.5 - table.epoch_g) / period
    curve, scatter = rr_lyrae.velocity_curve(phase, period, overtone)
    prior, prior_sd = rr_lyrae.velocity_amplitude(table.peak_to_peak_g[0], overtone)
    v, a = np.meshgrid(
        table.truth[0] + np.linspace(-25, 25, 301), prior + np.linspace(-30, 30, 301)
    )
    sd = np.hypot(table.radial_velocity_error, prior * scatter).to_numpy()
    miss = (table.radial_velocity.to_numpy() - v[..., None] - a[..., None] * curve) / sd
    weight = np.exp(-(np.sum(miss**2, -1) + ((a - prior) / prior_sd) ** 2) / 2).ravel()
    fit = rr_lyrae.systemic_velocities(table).iloc[0]
    for name, grid in [("systemic_velocity", v.ravel()), ("velocity_amplitude", a.ravel())]:
        assert fit[name] == pytest.approx(np.average(grid, weights=weight), abs=0.01)
        assert fit[f"{name}_error"] ** 2 == pytest.approx(
            np.cov(grid, aweights=weight, ddof=0), 0.01
        )


def test_many_epochs_measure_the_amplitude():
    table = mock_epochs(300, 40, seed=5)
    fit = rr_lyrae.systemic_velocities(table.sample(frac=1, random_state=0))
    truth = table.true_amplitude[fit.index]
    assert (fit.epochs == 40).all()
    assert np.std((fit.velocity_amplitude - truth) / fit.velocity_amplitude_error) < 1.15
    assert fit.velocity_amplitude_error.mean() < 0.6 * 0.1 * truth.mean()


@pytest.mark.parametrize(
    "lost", [{"best_classification": "RRd"}, {"epoch_g": np.nan}, {"peak_to_peak_g": np.nan}]
)
def test_errors_grow_to_cover_what_is_unknown(lost):
    table = mock_epochs(3000, 1, seed=6)
    some = table.index[:2000]
    if "best_classification" in lost:
        some = some[table.best_classification[some] == "RRc"]
    before = misses(table)[1]
    table.loc[some, list(lost)] = list(lost.values())
    miss, error = (values[some] for values in misses(table))
    assert error.mean() > before[some].mean()
    assert np.std(miss / error) == pytest.approx(1, abs=0.1)


def test_a_copied_row_is_not_a_second_epoch():
    table = mock_epochs(20, 2)
    once, twice = (rr_lyrae.systemic_velocities(t) for t in (table, pd.concat([table, table])))
    pd.testing.assert_frame_equal(once, twice, check_index_type=False)


def test_shutter_times_are_moved_to_mid_exposure_at_the_barycentre():
    rng = np.random.default_rng(0)
    mjd, ra, dec = rng.uniform(58000, 60500, 50), rng.uniform(0, 360, 50), rng.uniform(-80, 80, 50)
    middle = Time(mjd, format="mjd", scale="tai") + (37 + 450) * u.s
    earth = get_body_barycentric("earth", middle)
    delay = earth.dot(SkyCoord(ra, dec, unit="deg").cartesian) / (299792.458 * u.km / u.s)
    star = {"pf": 0.5, "epoch_g": 1700.0}
    ours = read_pulsation(open_table(star | {"MJD": mjd, "EXPTIME": 900.0}), ra, dec).phase
    theirs = read_pulsation(open_table(star | {"bjd": (middle.tcb + delay).jd}), ra, dec).phase
    assert np.abs((ours - theirs + 0.5) % 1 - 0.5).max() * 43_200 < 25


@pytest.mark.parametrize("time", [57428.816665, 7428.816665])
def test_times_from_an_unknown_date_are_refused(time):
    with pytest.raises(CatalogError, match=r'"hjd".*unknown date'):
        rr_lyrae.systemic_velocities(BH_AUR | {"hjd": time})


def test_bad_options_and_tables():
    with pytest.raises(OptionError, match="hgamma"):
        RRLyrae(template="calcium")
    with pytest.raises(CatalogError, match="time of each spectrum"):
        rr_lyrae.systemic_velocities(BH_AUR, columns={"time": None})


def survey(n=400, epochs=2):
    """A halo of known mass as RR Lyrae stars, with neither distances nor systemic velocities."""
    halo, table = mock_catalog(n, r_range=(35, 90), distance_error=0.05), mock_epochs(n, epochs)
    halo = pd.concat([halo] * epochs, ignore_index=True)
    table["radial_velocity"] += halo.true_radial_velocity - table.truth
    table["feh"] = -1.6 + 0.2 * np.repeat(np.linspace(-1, 1, epochs), n)
    g = 5 * np.log10(100 * halo.distance) + 0.28 * -1.6 + 0.97 + 3.1 * 0.85926 * 0.05
    gaia = halo[["ra", "dec", "pmra", "pmdec", "pmra_error", "pmdec_error", "pmra_pmdec_corr"]]
    return table.join(gaia).assign(int_average_g=g, ebv=0.05), halo[:n]


def test_from_epochs_to_a_mass():
    table, halo = survey()
    fit = galmass.fit_mass(table, slope=4.3, clean=False, sampler="laplace", progress=False)
    stars, log_mass = fit.stars[fit.stars.used], np.log(fit.mass(100).value / 0.7e12)
    assert (fit.settings["tracer"], len(stars), set(stars.epochs)) == ("rr_lyrae", 400, {2})
    assert_allclose(stars.distance, halo.distance)
    pulls = (stars.radial_velocity - halo.true_radial_velocity) / stars.radial_velocity_error
    assert pulls.std() == pytest.approx(1, abs=0.12)
    assert abs(log_mass.mean()) < 3 * log_mass.std() < 0.3


@pytest.mark.parametrize("tracer", [None, "rr_lyrae"])
def test_a_selected_table_is_not_corrected_twice(tracer):
    kept = select(survey(50)[0]).kept
    again = read_catalog(kept, tracer=tracer).stars
    names = ["distance", "radial_velocity", "radial_velocity_error"]
    assert_allclose(again[names], kept[names])


def test_what_stands_in_for_missing_columns():
    table = survey(50, 1)[0].assign(feh=np.nan, metallicity=[-1.0] * 49 + [np.nan])
    table = table.drop(columns=["ebv", "bjd"]).assign(g_absorption=0.1, g_absorption_error=0.2)
    catalog = read_catalog(table)
    notes, share = " ".join(catalog.notes), catalog.stars.distance_error / catalog.stars.distance
    assert_allclose(catalog.stars.distance, 10 ** ((table.int_average_g - 0.1 - 0.69) / 5 - 2))
    assert 0.1 < share[0] < share[49]
    assert (catalog.stars.radial_velocity_error > 4).all()
    for text in ("g_absorption", "taken as -1.00 +- 0.5: 1", '{"systemic_velocity": '):
        assert text in notes
    systemic = read_catalog(table, columns={"systemic_velocity": "radial_velocity"}).stars
    assert_allclose(systemic.radial_velocity_error, table.radial_velocity_error)


def light_curves(n, limits, seed=0):
    """Beyond its limit a survey loses more and more of the large amplitudes."""
    rng = np.random.default_rng(seed)
    g, overtone = 21 - rng.exponential(2, n) % 7, rng.random(n) < 0.4
    size = rng.random(n)
    seen = size < 1 - 0.7 * (g - np.where(overtone, limits[1], limits[0]))
    amplitude = np.where(overtone, 0.2 + 0.35 * size, 0.35 + 0.8 * size)
    kind = np.where(overtone, "RRc", "RRab")
    return pd.DataFrame({"int_average_g": g, "peak_to_peak_g": amplitude, "class": kind})[seen]


def test_the_completeness_limit_is_where_amplitudes_start_to_fall():
    found = rr_lyrae.completeness(light_curves(40_000, (20.0, 20.25)))
    assert (found["RRab"].limit, found["RRc"].limit) == pytest.approx((20.0, 20.25), abs=0.1)


@pytest.mark.parametrize("n", [1, 30, 500, 40_000])
def test_a_complete_catalog_shows_no_limit(n):
    found = rr_lyrae.completeness(light_curves(n, (30, 30)))
    assert {part.limit for part in found.values()} == {np.inf}


def test_the_papers_recipe_stops_at_its_limit():
    table = survey()[0]
    sample = select(table, "paper")
    step = sample.flow.set_index("cut").loc["RR Lyrae fainter than G = 20"]
    assert step.flagged == (table.int_average_g[:400] > 20).sum() > 0
    assert sample.kept.int_average_g.max() <= 20


def test_text_in_an_ephemeris_is_not_taken_for_a_blank():
    table = survey(20, 1)[0].astype({"epoch_g": object})
    table.loc[3, "epoch_g"], table.loc[4, "bjd"] = "about 1700", 999999
    catalog = read_catalog(table)
    assert catalog.stars.reason[2:5].tolist() == ["", 'text in "epoch_g"', ""]
    assert "velocities of unknown phase, whose errors take in the pulsation: 1" in catalog.notes
    with pytest.raises(CatalogError, match=r'"bjd" holds text'):
        read_catalog(table.assign(bjd="2021-05-17T03:00"))
    assert "pf must be from 0.1 to 3" in str(read_catalog(table.assign(pf=24 * table.pf)).notes)


def test_systemic_velocities_in_a_selected_table_stay_as_they_are():
    table = survey(50)[0].assign(vsys=np.tile(np.arange(50.0), 2), vsys_err=3.0)
    kept = select(table).kept
    assert_allclose(read_catalog(kept).stars.radial_velocity, table.vsys[kept.index])


@pytest.mark.parametrize("dtype", [int, float, np.float32])
def test_coarse_times_give_no_phase(dtype):
    table = mock_epochs(2000, 1)
    times = table.pop("bjd")
    coarse = {"jd": times} if dtype is np.float32 else {"mjd": np.floor(times - 2400000.5)}
    miss, error = misses(table.assign(**{k: v.astype(dtype) for k, v in coarse.items()}))
    assert np.std(miss / error) == pytest.approx(1, abs=0.07)


def test_gaias_velocity_serves_each_star_that_has_no_timed_spectrum():
    table = survey(20, 1)[0].assign(average_rv=[7.0] * 19 + [np.nan], average_rv_error=4.0)
    fitted = read_catalog(table.drop(columns="average_rv")).stars.radial_velocity
    table.loc[:4, "radial_velocity"] = table.loc[5:9, "bjd"] = np.nan
    assert_allclose(read_catalog(table).stars.radial_velocity, [7] * 10 + list(fitted[10:]))


def test_epochs_without_ids_or_proper_motions_are_one_star():
    table = survey(100)[0].drop(columns=["source_id", "pmra", "pmdec"])
    assert (read_catalog(table).stars.reason == "").sum() == 100


def test_distances_without_errors_give_way_to_a_named_candle():
    table, halo = survey(20, 1)
    table["Dist"] = 2.0
    assert_allclose(read_catalog(table, tracer="rr_lyrae").stars.distance, halo.distance, rtol=0.03)
    for options in ({"columns": {"distance": "Dist"}}, {"columns": {"int_average_g": None}}):
        assert_allclose(read_catalog(table, tracer="rr_lyrae", **options).stars.distance, 2)


def test_units_of_an_ephemeris():
    hours = BH_AUR | {"pf": 24 * BH_AUR["pf"]}
    for table, units in [(hours, {"pf": "hour"}), (hours | {"pf": hours["pf"] * u.h}, None)]:
        fit = rr_lyrae.systemic_velocities(table, units=units)
        assert fit.systemic_velocity[0] == pytest.approx(49.98, abs=0.005)
    with pytest.raises(OptionError, match="cannot be converted"):
        rr_lyrae.systemic_velocities(hours, units={"pf": "kpc"})
