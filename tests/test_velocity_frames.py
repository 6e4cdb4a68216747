"""Motions in the Galactic standard of rest, and placeholder zeros, as `read_catalog` reads them."""

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from galmass import CatalogError, OptionError
from galmass.cli import main
from galmass.dynamics import SolarFrame, mock_catalog
from galmass.tracers import read_catalog, select

from support.motion_mocks import remove_solar_motion

MOTIONS = ["radial_velocity", "pmra", "pmdec"]


@pytest.fixture(scope="module")
def stars():
    return mock_catalog(300, r_range=(15, 80), seed=3).filter(regex="^(?!true_)")


def assert_heliocentric(catalog, stars):
    assert_allclose(catalog.stars[MOTIONS], stars[MOTIONS], atol=1e-4)
    assert_allclose(catalog.stars["pmra_pmdec_corr"], stars["pmra_pmdec_corr"])


@pytest.mark.parametrize(
    ("velocity_frame", "corrected"),
    [
        ("GSR", MOTIONS),
        ({"radial_velocity": "gsr"}, ["radial_velocity"]),
        ({"proper_motion": "gsr", "radial_velocity": "heliocentric"}, ["pmra", "pmdec"]),
        ({"pmra": "gsr", "pmdec": "gsr"}, ["pmra", "pmdec"]),
        ("heliocentric", []),
    ],
)
def test_read_catalog_converts_given_frame(stars, velocity_frame, corrected):
    table = stars.assign(**remove_solar_motion(stars)[corrected])
    original = table.copy()
    assert_heliocentric(read_catalog(table, velocity_frame=velocity_frame), stars)
    assert table.equals(original)


def test_select_restores_reflex_of_given_sun(stars):
    sun = SolarFrame(velocity=(11.1, 232.2, 7.3))
    table = remove_solar_motion(stars, sun.velocity)
    assert_heliocentric(select(table, velocity_frame="gsr", frame=sun).catalog, stars)


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("vgsr", "e_vgsr"),
        ("vlos_gsr", "vlos_err"),
        ("vlos (GSR)", "vlos_err (GSR)"),
        ("V_GSR [km/s]", "radial_velocity_error"),
        ("RV (GSR) [km/s]", "e_RV"),
        ("RVgal", "e_RVgal"),
    ],
)
def test_read_catalog_takes_frame_from_column_name(stars, value, error):
    table = stars.assign(radial_velocity=remove_solar_motion(stars)["radial_velocity"])
    table = table.rename(columns={"radial_velocity": value, "radial_velocity_error": error})
    assert_heliocentric(read_catalog(table), stars)
    assert_heliocentric(read_catalog(table, columns={"radial_velocity": value}), stars)


def test_read_catalog_takes_proper_motion_frame_from_column_name(stars):
    table = stars.assign(**remove_solar_motion(stars)[["pmra", "pmdec"]])
    table = table.rename(columns={"pmra": "pmra_gsr", "pmdec": "pmdec_gsr"})
    assert_heliocentric(read_catalog(table), stars)
    with pytest.raises(CatalogError, match='"pmra_gsr" and "pmdec" in different rest frames'):
        read_catalog(table.rename(columns={"pmdec_gsr": "pmdec"}))


def test_read_catalog_takes_frame_from_description(stars):
    table = Table.from_pandas(remove_solar_motion(stars))
    table["radial_velocity"].description = "Velocity in the Galactic standard of rest"
    for name in ("pmra", "pmdec"):
        table[name].description = "Proper motion, corrected for the solar reflex"
    assert_heliocentric(read_catalog(table), stars)

    table = Table.from_pandas(stars)
    table["pmra"].description = "Proper motion, not corrected for the solar reflex"
    table["radial_velocity"].description = "Heliocentric, unlike v_GSR"
    assert_heliocentric(read_catalog(table), stars)


def test_read_catalog_prefers_heliocentric_column_unless_sparse(stars):
    table = stars.assign(v_gsr=remove_solar_motion(stars)["radial_velocity"], v_gsr_err=2.0)
    assert read_catalog(table).columns["radial_velocity"] == "radial_velocity"
    assert_heliocentric(read_catalog(table, velocity_frame={"radial_velocity": "gsr"}), stars)
    table.loc[5:, "radial_velocity"] = np.nan
    assert_heliocentric(read_catalog(table), stars)


def test_read_catalog_rejects_local_standard_of_rest(stars):
    table = stars.rename(columns={"radial_velocity": "v_lsr"})
    with pytest.raises(CatalogError, match='"v_lsr" in the local standard of rest'):
        read_catalog(table, columns={"radial_velocity": "v_lsr"})


@pytest.mark.parametrize(
    "velocity_frame",
    ["galactic", True, {"distance": "gsr"}, {"pmra": "gsr", "pmb": "heliocentric"}],
)
def test_read_catalog_rejects_invalid_velocity_frame(stars, velocity_frame):
    with pytest.raises(OptionError, match="velocity_frame"):
        read_catalog(stars, velocity_frame=velocity_frame)


@pytest.mark.parametrize("flags", [["gsr"], ["radial_velocity=gsr", "proper_motion=gsr"]])
def test_select_command_writes_heliocentric_motions(stars, tmp_path, flags):
    source, output = tmp_path / "stars.csv", tmp_path / "kept.csv"
    remove_solar_motion(stars).to_csv(source, index=False)
    arguments = [f"--velocity-frame={flag}" for flag in flags]
    assert main(["select", str(source), "-o", str(output), "--clean=none", *arguments]) == 0
    assert_heliocentric(read_catalog(output), stars)


@pytest.mark.parametrize("names", [["radial_velocity"], ["pmra", "pmdec"]])
@pytest.mark.parametrize(("step", "error"), [(1, 0.0), (1, 5.0), (3, 5.0), (50, 5.0), (300, 0.0)])
def test_read_catalog_takes_placeholder_zeros_as_unmeasured(stars, names, step, error):
    table, is_zero = stars.copy(), np.arange(len(stars)) % step == 0
    table.loc[is_zero, names] = 0.0
    table.loc[is_zero, [f"{name}_error" for name in names]] = error
    catalog = read_catalog(table)
    for name in names:
        assert_array_equal(catalog.stars[name].isna(), is_zero)
        assert (
            f'placeholders (0) in "{name}", taken as unmeasured: {is_zero.sum()}' in catalog.notes
        )


@given(st.integers(0, 999), st.sampled_from([30, 300, 30_000]), st.sampled_from([0.1, 1, 5, 10]))
def test_read_catalog_keeps_zeros_from_rounding(stars, seed, row_count, resolution):
    rng = np.random.default_rng(seed)
    table = stars.sample(row_count, replace=True, random_state=rng)
    table["ra"] = rng.uniform(0, 360, row_count)
    table["radial_velocity"] = resolution * np.round(rng.normal(0, 120, row_count) / resolution)
    assert read_catalog(table).stars["radial_velocity"].notna().all()


@pytest.mark.parametrize("placeholder", [-99, 99.99, np.float32(-9.99), -1])
def test_read_catalog_takes_other_frequent_placeholders_as_unmeasured(stars, placeholder):
    table = stars.round({"radial_velocity": 0})
    assert read_catalog(table).stars["radial_velocity"].notna().all()
    table.loc[::3, "radial_velocity"] = placeholder
    is_missing = read_catalog(table).stars["radial_velocity"].isna()
    assert_array_equal(is_missing, table["radial_velocity"] == float(placeholder))


@pytest.mark.parametrize(
    ("description", "frame"),
    [
        ("Radial velocity (not reflex-corrected)", "heliocentric"),
        ("Velocity with respect to the Sun (not GSR)", "heliocentric"),
        ("Observed radial velocity, before conversion to GSR", "heliocentric"),
        ("Corrected from topocentric to heliocentric frame", "heliocentric"),
        ("Uncorrected for the solar reflex", "heliocentric"),
        ("Heliocentric velocity converted to the Galactic standard of rest", "gsr"),
        ("Velocity from SEGUE in the GSR", "gsr"),
        ("GSR velocity, not heliocentric", "gsr"),
    ],
)
def test_read_catalog_follows_wording_of_description(stars, description, frame, tmp_path):
    table = Table.from_pandas(stars)
    table["radial_velocity"].description = description
    table.write(tmp_path / "stars.ecsv")
    filtered = Table.read(tmp_path / "stars.ecsv")[:20]
    assert read_catalog(filtered).velocity_frames.radial_velocity == frame


def test_read_catalog_takes_frame_from_specsys(stars, tmp_path):
    table = Table.from_pandas(stars.drop(columns="kind"))
    table["radial_velocity"] = remove_solar_motion(stars)["radial_velocity"]
    table.meta["SPECSYS"] = "GALACTOC"
    table.write(tmp_path / "stars.fits")
    assert_heliocentric(read_catalog(tmp_path / "stars.fits"), stars)
    table.meta["SPECSYS"] = "LSRK"
    with pytest.raises(CatalogError, match="local standard of rest"):
        read_catalog(table)
