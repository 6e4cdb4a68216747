"""Tables with every column of a survey's data model."""

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table
from numpy.testing import assert_allclose, assert_array_equal
from test_catalog import MOTION, VELOCITY, assert_reads_as, make_stars, noted

from galmass.cli import main
from galmass.tracers import BHB, extras, read_catalog, select
from galmass.tracers.bhb import distance as bhb_distance
from galmass.tracers.columns import open_table
from galmass.tracers.flags import find_failed_fits

from support import data_models
from support.data_models import build_table

ROW_COUNT = 6
STARS = make_stars(ROW_COUNT)
GAIA_IDS = 3702977354999642368 + np.arange(ROW_COUNT)
GAIA_MOTION = {name.upper(): STARS[name] for name in MOTION}
FAILED = "failed by the survey's quality flags"
# Of a BHB star with M_g = 0.7024, at a distance modulus of 19.
MAGNITUDES = {"G": 19.7024, "R": 19.9024, "Z": 20.1634}


def to_flux(magnitude):
    return 10 ** (9 - 0.4 * magnitude)


def build_desi_tables():
    target = {"TARGETID": 39627000000000000 + np.arange(ROW_COUNT)}
    position = {"TARGET_RA": STARS.ra, "TARGET_DEC": STARS.dec}
    velocity = {"VRAD": STARS.radial_velocity, "VRAD_ERR": STARS.radial_velocity_error}
    values = {
        "RVTAB": {**target, **position, **velocity, "TEFF": 8500.0, "LOGG": 3.2, "FEH": -2.0}
        | {"RR_SPECTYPE": "STAR", "SURVEY": "main", "PROGRAM": "bright"},
        "SPTAB": target | position,
        "FIBERMAP": {**target, **position, "EBV": 0.0, "PHOTSYS": "S", "FLUX_W1": 0.0}
        | {f"FLUX_{band}": to_flux(magnitude) for band, magnitude in MAGNITUDES.items()}
        | {"FLUX_IVAR_G": 1e6, "FLUX_IVAR_R": 1e6},
        "SCORES": target,
        "GAIA": {"SOURCE_ID": GAIA_IDS, "RA": STARS.ra, "DEC": STARS.dec, **GAIA_MOTION}
        | {"PARALLAX": 0.0, "EBV": 0.0, "PHOT_G_MEAN_MAG": 19.9},
    }
    return {
        name: build_table(model, ROW_COUNT, values[name])
        for name, model in data_models.DESI.items()
    }


@pytest.fixture
def write_fits(tmp_path):
    def write(tables):
        hdus = [fits.BinTableHDU(table, name=name) for name, table in tables.items()]
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "stars.fits", overwrite=True)
        return tmp_path / "stars.fits"

    return write


def test_read_catalog_reads_whole_desi_model(write_fits):
    expected = STARS.drop(columns=["distance", "distance_error"])
    catalog = assert_reads_as(write_fits(build_desi_tables()), expected)
    assert_allclose(catalog.stars.distance, 10 ** (19 / 5 - 2), rtol=1e-4)
    assert catalog.stars.source_id.tolist() == GAIA_IDS.tolist()
    assert not noted(catalog, "correlation")
    for name in ("phot_g_n_obs", "phot_variable_flag", "phot_g_mean_flux_over_error"):
        assert [column.name for column in extras.candidates(catalog.source, name)] == [name.upper()]


def test_read_catalog_reads_desi_ferre_file(write_fits):
    tables = build_desi_tables()
    del tables["RVTAB"]
    tables["SPTAB"]["RV_ADOP"], tables["SPTAB"]["RV_ERR"] = STARS[VELOCITY].to_numpy().T
    tables["SPTAB"]["SUCCESS"] = [1, 1, 1, 1, 1, 0]
    stars = read_catalog(write_fits(tables), tracer=BHB(confirmed=True)).stars
    assert_allclose(stars[VELOCITY + MOTION], STARS[VELOCITY + MOTION])
    assert stars.reason.tolist() == [""] * 5 + [FAILED]


def test_read_catalog_needs_only_primary_in_desi_bhb_catalog(write_fits, tmp_path):
    tables = build_desi_tables()
    measurements = tables["RVTAB"]
    measurements["FEH"][1], measurements["RVS_WARN"][1], measurements["SUCCESS"][1] = -4, 8, False
    measurements["PRIMARY"][2] = False
    assert read_catalog(write_fits(tables)).stars.reason[1] == FAILED

    del tables["SPTAB"], tables["SCORES"]
    tables["FIBERMAP"]["DIST"], tables["FIBERMAP"]["ABS_MAG_G"] = STARS.distance, 0.7
    path = write_fits(tables)
    assert np.flatnonzero(read_catalog(path).stars.reason != "").tolist() == [2]
    assert read_catalog(path, columns={"rvs_warn": "RVS_WARN"}).stars.reason[1] == FAILED
    assert (read_catalog(select(path, "none").kept).stars.reason == "").all()


def test_read_catalog_corrects_desi_backup_velocities_once(write_fits, tmp_path):
    tables = build_desi_tables()
    tables["RVTAB"]["PROGRAM"][:2] = "backup"
    tables["RVTAB"]["VRAD_BIAS"] = [15.0, np.nan, 15.0, np.nan, np.nan, np.nan]
    expected = STARS[VELOCITY].copy()
    expected.loc[0, "radial_velocity"] -= 15
    expected.loc[1, "radial_velocity_error"] = np.sqrt(expected.iloc[1, 1] ** 2 + 40**2 / 12)
    path, output = write_fits(tables), tmp_path / "kept.csv"
    assert noted(assert_reads_as(path, expected), "corrected by VRAD_BIAS: 1")
    assert main(["select", str(path), "-o", str(output), "--clean=none"]) == 0
    assert_reads_as(output, expected)


def test_read_catalog_finds_desi_backup_rows_by_target_bits(write_fits):
    tables = build_desi_tables()
    tables["RVTAB"].remove_columns(["SURVEY", "PROGRAM", "PRIMARY"])
    tables["FIBERMAP"]["MWS_TARGET"][:2] = 2**59, 2**6
    errors = read_catalog(write_fits(tables)).stars.radial_velocity_error
    assert_allclose(errors**2 - STARS.radial_velocity_error**2, [400 / 3, 0, 0, 0, 0, 0], atol=1e-9)


@pytest.mark.parametrize("g_r", [-0.28, -0.2, -0.05])
def test_read_catalog_converts_northern_photometry(g_r):
    g, r, z = to_flux(19.0), to_flux(19.0 - g_r), to_flux(19.06 - 2 * g_r)
    # desitarget states the relations in fluxes.
    south_g = g * 10 ** (-0.4 * 0.004) * (g / r) ** -0.059
    south_r = r * 10 ** (0.4 * 0.003) * (r / z) ** -0.024
    table = {"ra": [10, 20], "dec": 60, "flux_g": g, "flux_r": r, "flux_z": z, "ebv": 0}
    table["PHOTSYS"] = ["N", "S"]
    expected = [
        bhb_distance(22.5 - 2.5 * np.log10(blue), -2.5 * np.log10(blue / red)).value
        for blue, red in [(south_g, south_r), (g, r)]
    ]
    assert_allclose(read_catalog(table, tracer=BHB(confirmed=True)).stars.distance, expected)
    assert 1 < expected[0] / expected[1] < 1.05


def build_spall():
    position = {"RACAT": STARS.ra, "DECCAT": STARS.dec, "PLUG_RA": STARS.ra + 1e-4}
    velocity = {"XCSAO_RV": STARS.radial_velocity, "XCSAO_ERV": STARS.radial_velocity_error}
    redshift = {"Z": 1e-4, "Z_ERR": 1e-5, "CLASS": "STAR", "GAIA_ID": GAIA_IDS}
    table = build_table(data_models.SPALL, ROW_COUNT, position | velocity | redshift)
    table["PLUG_DEC"] = STARS.dec
    table["distance"], table["distance_error"] = STARS.distance, STARS.distance_error
    return table


def test_read_catalog_reads_whole_sdss_v_model(write_fits):
    table = build_spall()
    catalog = assert_reads_as(write_fits({"SPALL": table}), STARS.drop(columns=MOTION))
    assert catalog.stars.pmra.isna().all()
    assert noted(catalog, "SDSS-V targeting")
    assert catalog.stars.source_id.tolist() == GAIA_IDS.tolist()

    table.remove_columns(["RACAT", "DECCAT", "PMRA", "PMDEC", "XCSAO_RV", "XCSAO_ERV"])
    stars = read_catalog(table).stars
    assert_allclose(stars.ra, STARS.ra + 1e-4)
    assert_allclose(stars.radial_velocity, 29.9792458)


def test_read_catalog_applies_sdss_flags():
    table = build_spall()
    table["ZWARNING"][:4] = 16, 4, 20, 128
    table["CLASS"][4] = "QSO"
    expected = ["", FAILED, FAILED, FAILED, "not classed as a star", ""]
    assert read_catalog(table).stars.reason.tolist() == expected


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"VRAD": 1.0, "RVS_WARN": [0, 8, None]}, [False, True, False]),
        ({"VRAD": 1.0, "SUCCESS": ["True", "F", ""]}, [False, True, False]),
        ({"rv": 1.0, "success": [True, False, True]}, [False] * 3),
        ({"z": 1e-4, "ZWARNING": [0, 4, 16]}, [False, True, False]),
        ({"Z": 1e-4, "ZWARN": [0, 4, 0]}, [False, True, False]),
        ({"VRAD": 1.0, "ZWARN": [0, 4, 0]}, [False] * 3),
    ],
)
def test_find_failed_fits_follows_each_survey(columns, expected):
    assert find_failed_fits(open_table(columns)).tolist() == expected


def test_read_catalog_reads_vizier_gaia_as_under_gaia_names():
    gaia = {"source_id": GAIA_IDS, **STARS.drop(columns=["distance", "distance_error"])}
    gaia |= {"phot_g_mean_mag": 18.0, "bp_rp": 0.15, "parallax": 0.02, "parallax_error": 0.1}
    gaia |= {"phot_bp_mean_flux_over_error": 30.0, "phot_rp_mean_flux_over_error": 20.0}
    vizier_names = ["Source", "RA_ICRS", "DE_ICRS", "RV", "e_RV", "pmRA", "pmDE", "e_pmRA"]
    vizier_names += ["e_pmDE", "pmRApmDEcor", "Gmag", "BP-RP", "Plx", "e_Plx", "RFBP", "RFRP"]
    values = dict(zip(vizier_names, gaia.values(), strict=True))
    values |= {"RAJ2000": STARS.ra + 1e-6, "DEJ2000": STARS.dec, "Teff": 9000.0, "logg": 4.2}
    values |= {"Dist": 7000.0, "b_Dist": 6000.0, "B_Dist": 8000.0}
    table = build_table(data_models.VIZIER_GAIA, ROW_COUNT, values)
    table["Dist"].unit = "pc"
    expected = read_catalog(gaia, tracer=BHB(ebv=0.02)).stars.drop(columns=["reason", "source_id"])
    catalog = assert_reads_as(table, expected, tracer=BHB(ebv=0.02))
    assert noted(catalog, '"Teff", "logg", "[Fe/H]", "Dist", "AG"')
    assert_allclose(read_catalog(table, columns={"distance": "Dist"}).stars.distance_error, 1)


def test_candidates_include_vizier_variability_columns():
    expected = {
        "phot_g_n_obs": "o_Gmag",
        "phot_g_mean_flux_over_error": "RFG",
        "phot_variable_flag": "VarFlag",
        "in_vari_rrlyrae": "VRRLyr",
        "best_class_name": "Class",
    }
    finder = open_table(dict.fromkeys([*expected.values(), "ClassSc"], 1))
    assert {name: extras.candidates(finder, name)[0].name for name in expected} == expected
    assert not extras.candidates(open_table({"CLASS": "STAR"}), "best_class_name")


def test_read_catalog_reads_vizier_rr_lyrae_as_under_gaia_names():
    pairs = {
        ("PF", "pf"): (0.6, 1e-6),
        ("P1O", "p1_o"): (np.nan, np.nan),
        ("EpochG", "epoch_g"): (1700.1, 1e-4),
        ("Gmagavg", "int_average_g"): (18.0, 0.01),
        ("RVavg", "average_rv"): (40.0, 4.0),
        ("ptpG", "peak_to_peak_g"): (1.1, 0.02),
        ("[M/H]", "metallicity"): (-1.2, 0.2),
        ("AG", "g_absorption"): (0.3, 0.05),
    }
    vizier = {"Source": GAIA_IDS, "RA_ICRS": STARS.ra, "DE_ICRS": STARS.dec, "Class": "RRab"}
    gaia = {"source_id": GAIA_IDS, "ra": STARS.ra, "dec": STARS.dec, "best_classification": "RRab"}
    for (vizier_name, gaia_name), (value, error) in pairs.items():
        vizier |= {vizier_name: value, f"e_{vizier_name}": error}
        gaia |= {gaia_name: value, f"{gaia_name}_error": error}
    spectra = {"vlos": [50.0] * 5 + [np.nan], "vlos_err": [2.0] * 6, "mjd": 59000.3 + STARS.ra}
    table = build_table(data_models.VIZIER_RR_LYRAE, ROW_COUNT, vizier)
    table.update(spectra)
    stars = read_catalog(table).stars
    pd.testing.assert_frame_equal(stars, read_catalog(gaia | spectra).stars)
    assert_allclose(stars.distance, 10 ** ((18 - 0.3 - (0.97 - 0.28 * 1.2)) / 5 - 2))
    assert stars.radial_velocity[5] == 40


def test_read_catalog_prefers_gaia_dr4_to_dr3():
    table = STARS.rename(
        columns={name: f"GAIADR4_{name.upper()}" for name in ["ra", "dec", *MOTION]}
    )
    assert_reads_as(table, STARS)
    older = {f"GAIADR3_{name.upper()}": 0.9 * STARS[name] for name in MOTION}
    assert_reads_as(table.assign(**older), STARS)


def test_read_catalog_reads_whole_local_volume_model(tmp_path):
    values = {"ra": STARS.ra, "dec": STARS.dec, "confirmed_real": [1, 1, 1, 1, 1, 0]}
    for ours in ("distance", "radial_velocity", "pmra", "pmdec"):
        theirs = ours.replace("radial_velocity", "vlos_systemic")
        error = STARS[f"{ours}_error"]
        values |= {theirs: STARS[ours], f"{theirs}_em": 0.8 * error, f"{theirs}_ep": 1.2 * error}
    build_table(data_models.LOCAL_VOLUME, ROW_COUNT, values).write(tmp_path / "dwarf_mw.csv")
    stars = read_catalog(tmp_path / "dwarf_mw.csv").stars
    assert_allclose(stars[STARS.columns[:-1]], STARS.iloc[:, :-1])
    assert stars.reason.tolist() == [""] * 5 + ["not confirmed as a real system"]


@pytest.mark.parametrize("prefix", [" ", "#"])
@pytest.mark.parametrize(("unit", "factor"), [("[kpc]", 1), ("[pc]", 1000)])
def test_read_catalog_reads_baumgardt_layout(tmp_path, prefix, unit, factor):
    names = ["RA", "DEC", "Rsun", "ERsun", "<RV>", "ERV", "mualpha", "mu_delta", "er1", "er2"]
    values = dict(zip([*names, "rhopmrade"], STARS.to_numpy().T, strict=True))
    values |= {name: factor * values[name] for name in ("Rsun", "ERsun")}
    table = build_table(data_models.BAUMGARDT, ROW_COUNT, values)
    units = {"Cluster": "Name", "Rsun": unit, "<RV>": "[km/s]", "mualpha": "[mas/yr]"}
    header = [
        table.colnames,
        [units.get(name, "") for name in table.colnames],
        [f"({number})" for number in range(1, len(table.colnames) + 1)],
    ]
    lines = [prefix + "".join(f"{cell:>24}" for cell in cells) for cells in header]
    lines += [" " + "".join(f"{cell!s:>24}" for cell in row) for row in table]
    (tmp_path / "orbits_table.txt").write_text("\n".join(lines))
    assert_reads_as(tmp_path / "orbits_table.txt", STARS)


def test_read_catalog_keeps_fits_null_of_desi_ids(write_fits):
    tables = build_desi_tables()
    tables["GAIA"] = Table(tables["GAIA"], masked=True)
    tables["GAIA"]["SOURCE_ID"].mask = np.arange(ROW_COUNT) == 3
    tables["GAIA"]["SOURCE_ID"].fill_value = 2**62
    assert_array_equal(read_catalog(write_fits(tables)).stars.source_id.isna(), [0, 0, 0, 1, 0, 0])
