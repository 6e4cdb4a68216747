"""The tables of `classify` and `label`, joined to Gaia's, are read as they are."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.table import Table, hstack, join
from pyarrow import parquet

import galmass
from galmass import spectra, tracers

from support.fake_spectra import BHB, GRID, STRAGGLER, noisy, star

RA, VELOCITY, N = 150 + np.arange(6.0), np.arange(6) * 60.0 - 150, 6


@pytest.fixture(scope="module")
def tables():
    flux = [
        star(GRID, shape, v) for shape, v in zip([BHB] * 5 + [STRAGGLER], VELOCITY, strict=True)
    ]
    batch = spectra.Spectra.from_arrays(GRID, *noisy(np.array(flux)), ra=RA, dec=RA * 0 + 60)
    gaia = pd.DataFrame({"row": range(N), "ra": RA, "dec": 60.0, "source_id": 2**60 + np.arange(N)})
    gaia = gaia.assign(pmra=1.0, pmdec=-1.0, pmra_error=0.1, pmdec_error=0.1, ebv=0.02)
    gaia = gaia.assign(parallax=0.03 + np.arange(N) / 100, parallax_error=0.1, bp_rp=0.15)
    gaia = gaia.assign(phot_g_mean_mag=18.0, radial_velocity=np.nan, radial_velocity_error=np.nan)
    # These lines are no real star's, so the labels are set here.
    labels = spectra.label(batch, gaia).assign(Teff=8500, logg=3.2, p_BHB=[1, 1, 1, 1, 0.1, 0])
    return spectra.classify(batch), labels, gaia


def by_astropy(function):
    return lambda *frames: function(*map(Table.from_pandas, frames))


JOINS = {
    "merge": lambda c, s, g: c.merge(s, on="row").merge(g, on="row"),
    "merge into Gaia": lambda c, s, g: g.merge(c, on="row").merge(s, on="row"),
    "labels alone": lambda c, s, g: s.merge(g, on="row"),
    "concat": lambda *frames: pd.concat(frames, axis=1),
    "join": by_astropy(lambda c, s, g: join(join(c, s, "row"), g, "row")),
    "hstack": by_astropy(lambda *tables: hstack(tables)),
}


@pytest.mark.parametrize("way", JOINS)
@pytest.mark.parametrize("gaias", [np.nan, 3.0])
def test_a_join_needs_no_renaming(tables, way, gaias):
    classes, labels, gaia = tables
    gaia = gaia.copy()
    gaia.loc[0, ["radial_velocity", "radial_velocity_error"]] = gaias
    stars = tracers.read_catalog(JOINS[way](classes, labels, gaia)).stars
    assert list(stars["reason"] == "") == [True] * 4 + [False] * 2
    np.testing.assert_allclose(stars["radial_velocity"], VELOCITY, atol=10)
    np.testing.assert_allclose(stars["radial_velocity_error"], classes["radial_velocity_error"])
    alone = tracers.read_catalog(gaia, tracer="bhb").stars
    np.testing.assert_allclose(stars["distance"][:4], alone["distance"][:4])


def test_velocities_under_a_suffix_of_the_users_are_not_passed_over(tables):
    classes, _, gaia = tables
    table = gaia.merge(classes, on="row", suffixes=("", "_lamost"))
    with pytest.raises(galmass.CatalogError, match='"radial_velocity_error_lamost"'):
        tracers.read_catalog(table)
    assert tracers.read_catalog(table, columns={"radial_velocity": None}).tracer == "bhb"


def test_two_full_columns_that_differ_are_a_question(tables):
    classes, _, gaia = tables
    table = classes.merge(gaia.assign(radial_velocity=5.0, radial_velocity_error=2.0), on="row")
    with pytest.raises(galmass.CatalogError, match="could both be radial_velocity"):
        tracers.read_catalog(table)
    chosen = tracers.read_catalog(table, columns={"radial_velocity": "radial_velocity_y"})
    assert (chosen.stars["radial_velocity_error"] == 2).all()


def with_one_velocity(gaia):
    gaia = gaia.copy()
    gaia.loc[0, ["radial_velocity", "radial_velocity_error"]] = 3.0
    return gaia


@pytest.mark.parametrize("blank", ["-9999", "1e20", "NaN in Parquet"])
def test_placeholders_do_not_make_gaias_column_look_full(tables, blank, tmp_path):
    def saved(table):
        if blank[0] == "N":
            columns = {
                name: pa.array(table[name].to_numpy()) for name in table.select_dtypes(float)
            }
            parquet.write_table(pa.table(columns), path := tmp_path / "stars.parquet")
        else:
            table.to_csv(path := tmp_path / "stars.csv", na_rep=blank, index=False)
        return tracers.read_catalog(path, tracer=tracers.BHB(confirmed=True)).stars

    stars = saved(JOINS["merge"](*tables[:2], with_one_velocity(tables[2])))
    np.testing.assert_allclose(stars["radial_velocity"], VELOCITY, atol=10)
    assert saved(tables[2])["radial_velocity"].isna().all()


def test_one_velocity_of_gaias_does_not_hide_those_under_a_suffix(tables):
    table = with_one_velocity(tables[2]).merge(tables[0], on="row", suffixes=("", "_lamost"))
    with pytest.raises(galmass.CatalogError, match="Most of the radial velocities are in"):
        tracers.read_catalog(table)


def test_a_copy_is_read_after_its_blank_twin_is_dropped(tables):
    table = tables[0].merge(tables[2], on="row").dropna(axis=1, how="all")
    assert "radial_velocity_y" not in table
    stars = tracers.read_catalog(table).stars
    np.testing.assert_allclose(stars["radial_velocity"], VELOCITY, atol=10)


def test_copies_of_the_reddening_must_agree_and_the_fuller_is_read(tables):
    gaia = tables[2].rename(columns={"ebv": "ebv_y"})
    gaia.insert(0, "ebv_x", [0.02, 0.02, *[np.nan] * 4])
    stars, plain = (tracers.read_catalog(t, tracer="bhb").stars for t in (gaia, tables[2]))
    np.testing.assert_array_equal(stars["distance"], plain["distance"])
    with pytest.raises(galmass.CatalogError, match="could both be ebv"):
        tracers.read_catalog(gaia.assign(ebv_x=0.0), tracer="bhb")


def test_the_inverse_parallax_of_label_is_no_distance_once_the_parallax_is_gone(tables):
    table = tables[1].merge(tables[2], on="row")
    bare = table.drop(columns=table.filter(like="parallax").columns)
    assert "d" in bare
    stars, whole = (tracers.read_catalog(t, distance_error=0.06).stars for t in (bare, table))
    np.testing.assert_array_equal(stars["distance"], whole["distance"])


def test_read_catalog_notes_other_classes_beside_own_distances(tables):
    table = tables[0].merge(tables[2], on="row").assign(distance=30.0, distance_error=2.0)
    assert "kept since they have distances: 1" in " ".join(tracers.read_catalog(table).notes)
    assert (tracers.read_catalog(table, tracer="bhb").stars["reason"] != "").sum() == 1


def test_read_catalog_applies_bhb_probability_beside_own_distances(tables):
    table = JOINS["merge"](*tables).assign(distance=30.0, distance_error=2.0)
    stars = tracers.read_catalog(table).stars
    assert list(stars["reason"] == "") == [True] * 4 + [False] * 2
    assert (stars["distance"] == 30).all()
    assert (tracers.read_catalog(table, tracer="stars").stars["reason"] == "").all()
