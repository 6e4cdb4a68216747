"""One star is counted once, however often it was observed."""

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from test_catalog import make_stars

from galmass.tracers import read_catalog
from galmass.tracers.repeats import REPEAT

GAIA = 4295806720123456789


def counted(table):
    return (read_catalog(table).stars.reason == "").sum()


def twice(**second):
    star = make_stars(1)
    return pd.concat([star, star.assign(**{k: star[k] + v for k, v in second.items()})])


def test_velocities_are_averaged_and_shared_measurements_are_not():
    table = twice().assign(radial_velocity=[10.0, 15.0], radial_velocity_error=[2.0, 4.0])
    table["pmra_error"] = [0.3, 0.2]
    stars = read_catalog(table).stars
    first = stars.iloc[0]
    assert stars.reason.tolist() == ["", REPEAT]
    assert (first.radial_velocity, first.radial_velocity_error**2) == pytest.approx((11, 3.2))
    assert (first.pmra_error, first.distance_error) == (0.2, table.distance_error.iloc[0])
    assert_allclose(read_catalog(stars).stars.radial_velocity_error, stars.radial_velocity_error)


def test_a_copied_row_adds_nothing():
    table = make_stars()
    stars = read_catalog(pd.concat([table] * 3)).stars
    assert_allclose(stars[stars.reason == ""][table.columns], table)


def test_velocities_that_disagree_get_an_error_to_match():
    table = twice().assign(radial_velocity=[0.0, 100.0], radial_velocity_error=2.0)
    assert read_catalog(table).stars.radial_velocity_error.iloc[0] == pytest.approx(50)


def test_rows_complete_each_other_and_bad_rows_stay_out():
    table = pd.concat([make_stars(1)] * 3, ignore_index=True).assign(source_id=GAIA)
    table.loc[0, ["distance", "radial_velocity"]] = np.nan, 500
    table.loc[1, "pmra"] = table.loc[2, "radial_velocity"] = np.nan
    stars = read_catalog(table).stars
    assert stars.reason.tolist() == ["no distance", "", REPEAT]
    assert_allclose(stars.loc[[1], make_stars(1).columns], make_stars(1))


@pytest.mark.parametrize(
    ("table", "count"),
    [
        (twice(dec=0.9 / 3600), 1),
        (twice(dec=1.1 / 3600), 2),
        (twice(pmra=5), 2),
        (twice(distance=60), 2),
        (twice(radial_velocity=200), 1),
        (twice(radial_velocity=200).drop(columns=["pmra", "pmdec"]), 2),
        (twice(dec=0.01, distance=60).assign(source_id=GAIA), 1),
        (twice(dec=2 / 3600).assign(name="a star"), 1),
        (twice(dec=0.01).assign(cluster="NGC 2419"), 2),
        (twice().assign(source_id=[GAIA, GAIA + 2]), 2),
        (twice().assign(source_id=pd.array([GAIA, None])), 1),
        (twice().assign(obsid=[101, 202]), 1),  # LAMOST numbers its spectra
        (twice(dec=5).assign(id=7), 2),  # two tables, each numbered from 1
        (twice().assign(ra=[359.99995, 0.00005]), 1),
    ],
)
def test_what_is_one_star(table, count):
    assert counted(table) == count


@pytest.mark.parametrize("void", [999999, -9999, 0, -1, "999999", "--", "4.29581E+18", None])
@pytest.mark.parametrize("real", [GAIA, 5, "HD 2857"])
def test_a_placeholder_is_no_id(void, real):
    table = pd.concat([twice(dec=0.005), make_stars(2)[1:]])
    assert counted(table.assign(source_id=pd.array([void, void, real], object))) == 3


@given(st.integers(0, 1000))
def test_any_repeats_in_any_order_are_found(seed):
    rng, table = np.random.default_rng(seed), make_stars(100)
    visits = table.sample(400, replace=True, random_state=rng)
    sky = SkyCoord(visits.ra, visits.dec, unit="deg")
    sky = sky.directional_offset_by(
        rng.uniform(0, 7, 400) * sky.ra.unit * 57, rng.uniform(0, 0.5 / 3600, 400) * sky.ra.unit
    )
    visits = visits.assign(ra=sky.ra.deg, dec=sky.dec.deg)
    visits["radial_velocity"] += rng.normal(size=400)
    stars = read_catalog(visits).stars
    merged = stars.radial_velocity[stars.reason == ""].sort_index()
    assert_allclose(merged, visits.radial_velocity.groupby(level=0).mean())


def build_neighbors():
    """Three stars within 40 arcsec, and two far from them."""
    return make_stars(5).assign(ra=[150, 150.01, 150.005, 170, 200], dec=[40, 40.005, 40, 20, 50])


@pytest.mark.parametrize("name", ["source", "id", "source_id", "name"])
@pytest.mark.parametrize("values", [[*"AAAAB"], [1, 1, 2, 1, 3], [*"AABAC"]])
def test_read_catalog_ignores_label_shared_across_positions(name, values):
    catalog = read_catalog(build_neighbors().assign(**{name: values}))
    assert (catalog.stars.reason == "").all()
    assert any(f'"{name}"' in note for note in catalog.notes)


def test_read_catalog_ignores_whole_label_that_mostly_fails_to_identify():
    assert counted(build_neighbors().assign(id=[*"AABCC"])) == 5


def test_read_catalog_takes_no_reference_for_gaia_id():
    assert counted(build_neighbors()[:3].assign(source="Paper2015a")) == 3
    assert counted(twice().assign(source=["Paper2015a", "Paper2015b"])) == 1
    assert counted(twice().assign(Source=[GAIA, GAIA + 2])) == 2
    stars = read_catalog(
        twice(dec=0.005).assign(source=["Paper2015a", "Paper2015b"], objid=7)
    ).stars
    assert (stars.source_id.tolist(), stars.reason.tolist()) == ([7, 7], ["", REPEAT])


def test_read_catalog_uses_name_where_id_does_not_identify():
    table = pd.concat([twice(dec=2 / 3600), make_stars(2)[1:]])
    assert counted(table.assign(id=1, name=["a", "a", "b"])) == 2
