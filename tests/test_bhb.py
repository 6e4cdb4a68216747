"""Distances and cuts for blue horizontal-branch stars."""

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from test_catalog import make_stars

import galmass
from galmass import CatalogError, OptionError
from galmass.tracers import BHB, bhb, extinction, read_catalog, select
from galmass.tracers.bhb.relations import convert_colour

EBV = 0.05
PLACE = {"ra": [10.0, 100, 200], "dec": [-30.0, 60, 40], "rv": 10.0, "rv_err": 2.0}
TRUE = np.array([20.0, 50.0, 90.0])
MODULUS = 5 * np.log10(100 * TRUE)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("deason2011", 0.5482),
        ("belokurov2016", 0.5344),
        ("bystrom2025", 0.7024),
        ("barbosa2022", 0.5274),
    ],
)
def test_published_absolute_magnitudes(name, value):
    assert bhb.absolute_magnitude(-0.2, name) == pytest.approx(value, abs=5e-5)
    assert np.isnan(bhb.absolute_magnitude([-0.31, 0.11], name)).all()
    assert np.isfinite(bhb.absolute_magnitude(0.05, name)) == (name == "barbosa2022")


def test_the_papers_two_pieces_meet():
    assert_allclose(bhb.absolute_magnitude([-0.0500001, -0.0499999]), [0.5895, 0.5890], atol=5e-5)


def test_the_papers_distances_are_shorter_by_its_zero_point():
    ratio = bhb.distance(19, -0.2).value / bhb.distance(19, -0.2, "belokurov2016").value
    assert ratio == pytest.approx(1 - 0.074, abs=5e-4)


@given(st.floats(-0.27, -0.08), st.floats(0, 0.015), st.floats(0, 0.1))
def test_errors_match_a_simulation(colour, colour_error, g_error):
    noise = np.random.default_rng(0).normal(size=(3, 20_000))
    drawn = bhb.distance(19 + g_error * noise[0], colour + colour_error * noise[1]).value
    value, error = bhb.distance(19, colour, g_error=g_error, g_r_error=colour_error)
    assert error / value == pytest.approx(np.nanstd(np.log(drawn) + 0.06 * noise[2]), rel=0.04)


def test_target_cuts():
    assert bhb.x_bhb(-0.2, 0) == pytest.approx(0.26101, abs=5e-6)
    star = {"g": 18.0, "r": 18.2, "z": 18.46, "gaia_g": 18.1, "parallax": 0.39}
    star |= {"parallax_error": 0.1, "w1_flux": 10.0, "w1_flux_error": 1.0}
    assert bhb.is_target(**star)
    assert bhb.is_target(18, 18.2, 18.46)
    for change in [
        {"z": 18.40},
        {"z": 18.52},
        {"z": np.nan},
        {"gaia_g": 9.9},
        {"parallax": 0.41},
        {"w1_flux": 11.7},  # W1 = 20.15 at three sigma, against a limit of 20.16
        {"g": 18.19, "z": 18.32},
        {"g": 17.84, "z": 18.63},
    ]:
        assert not bhb.is_target(**star | change), change


def test_the_kiel_box_holds_the_public_desi_stars(halo_data):
    table = pd.read_csv(halo_data / "Bystrom_2025_BHB.csv")
    outside = table[~bhb.in_kiel_box(table.TEFF, table.LOGG)]
    assert outside.TEFF.round().tolist() == [14005]
    assert not bhb.in_kiel_box([8000, 8000, 6990], [4.2, 2.5, 3]).any()


def test_gaia_colours_follow_the_synthetic_ones(data):
    for name in ("a_star_grid", "a_star_offgrid"):
        models = Table.read(data / "grid" / f"{name}.fits", hdu="LABELS").to_pandas()
        models = models[bhb.in_kiel_box(models.teff, models.logg) & (models.feh < -0.5)]
        _, colour, error = bhb.from_gaia(15, models.bp_rp)
        assert len(models) > 5
        assert np.nanmax(np.abs(colour - models.g_r_decam)) < 0.02 < np.nanmin(error)
        assert_allclose(
            convert_colour(models.g_r_decam, "decam", "sdss"), models.g_r_sdss, atol=0.005
        )


def test_gaia_photometry_of_vega():
    """CALSPEC's model has G = 0.02, BP-RP = 0, and AB magnitudes of -0.08 and 0.19 in g and r."""
    g, colour, _ = bhb.from_gaia(0.023, 0.0)
    assert (g, colour) == pytest.approx((-0.080, -0.268), abs=0.02)
    assert np.isnan(bhb.from_gaia(15, [-0.3, 0.8])[1]).all()


def flux(magnitude):
    return 10 ** (9 - 0.4 * magnitude)


G, R = MODULUS + 0.7024, MODULUS + 0.9024
DUSTY_G, DUSTY_R = G + 3.214 * EBV, R + 2.165 * EBV
SDSS_G, SDSS_R = MODULUS + 0.5482, MODULUS + 0.7482
SDSS_DUSTY = SDSS_G + 3.303 * EBV, SDSS_R + 2.285 * EBV
FORMS = {
    "magnitudes": {"g": DUSTY_G, "r": DUSTY_R, "ebv": EBV},
    "capitals": {"G": DUSTY_G, "R": DUSTY_R, "EBV": EBV},
    "colour": {"g": DUSTY_G, "g-r": DUSTY_G - DUSTY_R, "ebv": EBV},
    "fluxes": {"FLUX_G": flux(DUSTY_G), "FLUX_R": flux(DUSTY_R), "EBV": EBV},
    "free of dust": {"g0": G, "r0": R, "g": DUSTY_G, "r": DUSTY_R},
    "beside Gaia's G": {"Gmag": G + 0.1, "gmag": DUSTY_G, "rmag": DUSTY_R, "ebv": EBV},
    "beside a height": {"g": DUSTY_G, "r": DUSTY_R, "z": [8.0, 9, 30], "ebv": EBV},
    "SDSS, dered": {"dered_g": SDSS_G, "dered_r": SDSS_R},
    "SDSS, by its u": dict(zip("ugr", [SDSS_G + 1.3, *SDSS_DUSTY], strict=True), ebv=EBV),
    "SDSS, by its u-g": {"gmag": SDSS_DUSTY[0], "g-r": np.subtract(*SDSS_DUSTY), "u-g": 1.2}
    | {"ebv": EBV},
    "SDSS, own extinction": {"psfMag_g": SDSS_G + 0.3, "psfMag_r": SDSS_R + 0.2}
    | {"extinction_g": 0.3, "extinction_r": 0.2},
}


@pytest.mark.parametrize("form", FORMS)
def test_photometry_in_any_form_gives_the_distance(form):
    stars = read_catalog(PLACE | FORMS[form], tracer="bhb").stars
    assert stars.reason.tolist() == [""] * 3
    assert_allclose(stars.distance, TRUE, rtol=1e-4)
    assert_allclose(stars.distance_error, 0.06 * TRUE, rtol=1e-4)


def test_columns_and_calibrations_can_be_named():
    table = PLACE | {"blue": SDSS_DUSTY[0], "Red": SDSS_DUSTY[1], "dust": EBV, "dist": 1.0}
    columns = {"g_mag": "blue", "r_mag": "Red", "ebv": "dust"}
    stars = read_catalog(table, tracer=BHB("deason2011"), columns=columns).stars
    assert_allclose(stars.distance, TRUE, rtol=1e-4)
    with pytest.raises(OptionError, match="barbosa2022"):
        BHB("nobody")


def lamost():
    """As Table 1 of the LAMOST catalog has it, with the inverse parallax as `d`."""
    intrinsic = 0.1
    g0, colour, _ = bhb.from_gaia(0, intrinsic)
    observed = intrinsic + 0.07
    observed = intrinsic + np.subtract(
        *(extinction(EBV, f"gaia_{b}", observed) for b in ("bp", "rp"))
    )
    g = MODULUS + bhb.absolute_magnitude(colour) - g0 + extinction(EBV, "gaia_g", observed)
    parallax = np.array([0.2, 0.1, 0.05])
    return PLACE | {
        **{"Gmag": g, "BPmag": g + 0.02, "RPmag": g + 0.02 - observed, "EBV": EBV},
        **{"e_BPmag": [0.003, 0.003, 0.08], "e_RPmag": 0.003, "Type": ["BHB", "BS", "BHB"]},
        **{"parallax": parallax, "parallax_error": 0.03, "d": 1 / parallax},
    }


def test_gaia_photometry_alone_gives_distances_and_a_parallax_does_not():
    catalog = read_catalog(lamost())
    stars = catalog.stars
    assert stars.reason.tolist() == ["", "not classed as a BHB star", ""]
    assert_allclose(stars.distance, [20, np.nan, 90], rtol=1e-3)
    share = stars.distance_error / stars.distance
    assert 0.063 < share[0] < share[2] - 0.01
    assert '"d" is an inverse parallax, and was not used' in catalog.notes


def test_gaias_g_is_not_paired_with_another_surveys_r():
    table = lamost()
    stars = read_catalog(table | {"Rmag": table["Gmag"] + 0.1}).stars
    assert_allclose(stars.distance, [20, np.nan, 90], rtol=1e-3)


def test_only_strong_parallaxes_may_stand_as_distances():
    table = lamost() | {"Type": "K giant", "d_err": 1.0}
    assert read_catalog(table).stars.reason.tolist() == [
        "",
        *["distance is the inverse of a weak parallax"] * 2,
    ]
    assert (read_catalog(table | {"d": TRUE}).stars.reason == "").all()


def test_gaia_fills_in_where_other_photometry_is_blank():
    table = lamost() | {"Type": "BHB", "FLUX_G": flux(DUSTY_G) * [1, 0, 1], "FLUX_R": flux(DUSTY_R)}
    stars = read_catalog(table).stars
    assert_allclose(stars.distance, TRUE, rtol=1e-3)
    assert (stars.distance_error / stars.distance > 0.061).tolist() == [False, True, False]


def test_each_failure_has_its_reason_and_no_distance():
    table = pd.DataFrame({"ra": np.arange(7.0) * 50, "dec": 60, "rv": 1, "rv_err": 1})
    table = table.assign(g0=19.0, r0=19.2, z0=19.46, teff=8500.0, logg=3.2, scnd_target=0)
    table.loc[1, "g0"] = -9999
    table.loc[2, "z0"] = 19.3
    table.loc[3, ["r0", "z0"]] = 19.33, 19.72
    table.loc[4, "logg"] = 4.4
    table.loc[5, "teff"] = np.nan
    table.loc[6, "scnd_target"] = 2**37
    stars = read_catalog(table, tracer="bhb").stars
    assert stars.reason.tolist() == [
        "",
        "no photometry",
        "fails DESI's BHB target cuts",
        "colour outside the calibration's range",
        "outside the Kiel box of BHB stars",
        "no temperature or gravity",
        "a known RR Lyrae star",
    ]
    assert stars.distance.notna().tolist() == [True] + [False] * 6
    confirmed = read_catalog(table, tracer=BHB(confirmed=True)).stars
    assert np.flatnonzero(confirmed.reason != "").tolist() == [1, 3]
    assert read_catalog(table.assign(scnd_target=2**18), tracer="bhb").stars.reason[2] == ""


def test_tests_that_cannot_be_made_are_reported():
    flow = select(PLACE | FORMS["magnitudes"], tracer="bhb").flow
    assert flow.skipped[flow.skipped != ""].tolist() == ["no DECam g, r and z", "no teff column"]


def test_stars_are_not_taken_for_bhbs_without_evidence():
    with pytest.raises(CatalogError, match='tracer="bhb"'):
        read_catalog(PLACE | FORMS["magnitudes"])
    with pytest.raises(CatalogError, match="no g and r magnitudes"):
        read_catalog(PLACE | {"ebv": 0.1}, tracer="bhb")


def test_a_zero_point_does_not_hide_an_inverse_parallax():
    rng, table = np.random.default_rng(0), make_stars(200)
    assert (
        read_catalog(table.assign(plx=1 / table.distance + 0.003, e_plx=0.1)).stars.reason == ""
    ).all()
    table = table.assign(plx=rng.normal(1 / table.distance, 0.1), e_plx=0.1)
    assert (read_catalog(table).stars.reason == "").all()
    table = table[table.plx > 0]
    shifted = table.assign(distance=1 / (table.plx + rng.normal(0.017, 0.004, len(table))))
    for inverted in (shifted, table.assign(distance=1 / table.plx).drop(columns="e_plx")):
        stars = read_catalog(inverted, distance_error=0.1).stars
        assert not ((stars.reason == "") & (stars.distance > 10)).any()
        assert (stars.reason == "distance is the inverse of a weak parallax").mean() > 0.5


def test_distances_need_no_velocities_but_a_fit_does():
    table = pd.DataFrame(lamost()).drop(columns=["rv", "rv_err"]).iloc[[0] * 12]
    sample = select(table.assign(ra=np.arange(12.0)), "none")
    assert_allclose(sample.kept.distance, [20] * 12, rtol=1e-3)
    with pytest.raises(CatalogError, match="no velocities"):
        galmass.fit_mass(sample)


def test_a_given_reddening_comes_before_the_tables_extinctions():
    table = PLACE | FORMS["SDSS, dered"] | {"extinction_g": [0.3, 0.3, -9999], "extinction_r": 0.2}
    table |= {"g": table.pop("dered_g"), "r": table.pop("dered_r")}
    assert_allclose(read_catalog(table, tracer=BHB(ebv=0)).stars.distance, TRUE, rtol=1e-4)
    assert read_catalog(table, tracer="bhb").stars.reason[2] == "no reddening"
