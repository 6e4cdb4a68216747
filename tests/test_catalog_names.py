"""LaTeX names, asymmetric errors, and what a column's unit or description says that it holds."""

import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose
from test_catalog import VELOCITY, assert_reads_as, make_stars, noted

from galmass.errors import CatalogError
from galmass.tracers import read_catalog

STARS = make_stars(6)


@pytest.mark.parametrize(
    "names",
    [
        [
            *("R.A.", "Decl.", r"$d_\odot$ [kpc]", r"$\sigma_{d_\odot}$"),
            *(r"$v_{\rm los}$ [km\,s$^{-1}$]", r"$\sigma_{v_\mathrm{los}}$ (km s$^{-1}$)"),
            *(r"$\mu_{\alpha}\cos\delta$", r"$\mu_\delta$ [mas~yr$^{-1}$]"),
            *(r"$\sigma_{\mu_\alpha\cos\delta}$", r"$\sigma_{\mu_\delta}$", "pm_corr"),
        ],
        [
            *(r"RA ($^\circ$)", "Dec (°)", "distance (helio)", "distance_err"),
            *("vlos (helio)", "vlos_err (helio)", "\u03bc_\u03b1*", "\u03bc_\u03b4"),
            *("e_\u03bc_\u03b1*", "e_\u03bc_\u03b4", "pm_corr"),
        ],
    ],
    ids=["latex", "unicode"],
)
def test_read_catalog_reads_typeset_names(names):
    assert_reads_as(STARS.set_axis(names, axis=1), STARS)


@pytest.mark.parametrize(
    "name", [r"$v_{\rm GSR}$", "vlos (GSR)", r"$V_\mathrm{gsr}$ [km s$^{-1}$]"]
)
def test_read_catalog_takes_rest_frame_from_typeset_name(name):
    catalog = read_catalog(STARS.rename(columns={"radial_velocity": name}))
    assert catalog.velocity_frames.radial_velocity == "gsr"


@pytest.mark.parametrize("name", ["vlsr", "vlos (LSR)"])
def test_read_catalog_rejects_only_velocity_in_lsr(name):
    table = STARS.rename(columns={"radial_velocity": name})
    with pytest.raises(CatalogError, match="local standard of rest"):
        read_catalog(table)
    assert read_catalog(table, columns={"radial_velocity": None}).stars.radial_velocity.isna().all()


@pytest.mark.parametrize("name", [r"$p_\mathrm{BHB}$", r"$P_{\rm BHB}$", "P(BHB)", "prob_bhb"])
@pytest.mark.parametrize("options", [{}, {"tracer": "bhb"}, {"distance_error": 0.06}])
def test_read_catalog_omits_rows_of_low_bhb_probability(name, options):
    table = {"Object ID": [101, 102], "RA": [10, 12], "DEC": [-40, -42], "distance": [48, 60.5]}
    table |= {"$g_0$": [19, 19.5], "$r_0$": [19.2, 19.7], name: [0.97, 0.01]}
    stars = read_catalog(table, **options).stars
    assert stars.reason.tolist() == ["", "not a BHB star by its labels"]


def test_read_catalog_keeps_labelled_rr_lyrae_with_own_distances():
    assert_reads_as(STARS.assign(p_BHB=0.1, int_average_g=18.0), STARS)


@pytest.mark.parametrize(
    "templates",
    [
        ("{}_em", "{}_ep"),
        ("e_{}", "E_{}"),
        ("{}_err_low", "{}_err_high"),
        ("{}_error_lower", "{}_error_upper"),
        ("{}_errm", "{}_errp"),
        ("{} err-", "{} err+"),
        ("{}_lerr", "{}_uerr"),
        ("{}_minus", "{}_plus"),
        ("{}_lower", "{}_upper"),
        ("{}_err2", "{}_err1"),
    ],
)
@pytest.mark.parametrize("lower_sign", [1, -1])
def test_read_catalog_averages_asymmetric_errors(templates, lower_sign):
    table = STARS.copy()
    for name in ("distance", "radial_velocity", "pmra", "pmdec"):
        error = table.pop(f"{name}_error")
        table[templates[0].format(name)] = lower_sign * 0.7 * error
        table[templates[1].format(name)] = 1.3 * error
    assert noted(assert_reads_as(table, STARS), "averaged for pmra_error")


@pytest.mark.parametrize(
    "names", [("b_Dist", "B_Dist"), ("dist_16", "dist_84"), ("dist_lo", "dist_hi")]
)
def test_read_catalog_takes_errors_from_bounds(names):
    table = STARS.rename(columns={"distance": "Dist"})
    error = table.pop("distance_error")
    table[names[0]], table[names[1]] = table["Dist"] - 0.7 * error, table["Dist"] + 1.3 * error
    assert_reads_as(table, STARS)


def test_read_catalog_takes_one_side_where_other_is_blank():
    table = make_stars(3).drop(columns=VELOCITY)
    table = table.assign(vlos=50, vlos_em=[2, np.nan, -9999], vlos_ep=[np.nan, 3, -9999])
    assert_allclose(read_catalog(table).stars.radial_velocity_error, [2, 3, np.nan])


def test_read_catalog_prefers_named_error_to_dispersion():
    assert_reads_as(STARS.assign(sigma_radial_velocity=9.0, distance_em=1, distance_ep=1), STARS)


def build_modulus_table():
    table = Table.from_pandas(STARS)
    table["distance"] = 5 * np.log10(100 * STARS.distance)
    table["distance_error"] = 5 / np.log(10) * STARS.distance_error / STARS.distance
    return table


@pytest.mark.parametrize(
    "attributes",
    [
        {"unit": "mag"},
        {"description": "True distance modulus"},
        {"meta": {"ucd": "phot.mag.distMod"}},
    ],
)
@pytest.mark.parametrize("columns", [None, {"distance": "distance"}])
def test_read_catalog_reads_stated_modulus_named_distance(attributes, columns):
    table = build_modulus_table()
    for name, value in attributes.items():
        setattr(table["distance"], name, value)
    assert noted(assert_reads_as(table, STARS, columns=columns), 'distance modulus "distance"')


def test_read_catalog_reads_modulus_given_in_units():
    assert_reads_as(build_modulus_table(), STARS, units={"distance": "mag"})


@pytest.mark.parametrize(
    "description", ["Distance from the distance modulus", "Heliocentric, not Galactocentric"]
)
def test_read_catalog_keeps_distance_whose_description_mentions_others(description):
    table = Table.from_pandas(STARS)
    table["distance"].description = description
    assert_reads_as(table, STARS)


def test_read_catalog_rejects_galactocentric_distance():
    table = Table.from_pandas(STARS)
    table["distance"].description = "Galactocentric distance"
    with pytest.raises(CatalogError, match="must be heliocentric"):
        read_catalog(table)
    assert_reads_as(table, STARS, columns={"distance": "distance"})
