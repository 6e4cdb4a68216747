"""Statements about positions and flags that are easy to overlook or to misread."""

import pandas as pd
import pytest
from astropy.coordinates import Angle, SkyCoord
from astropy.table import Table
from numpy.testing import assert_allclose
from test_catalog import make_stars

from galmass import CatalogError
from galmass.tracers import read_catalog

STARS = make_stars()
FROM_B1950 = SkyCoord(STARS["ra"], STARS["dec"], unit="deg", frame="fk4").icrs.ra.deg


def test_read_catalog_rejects_hours_under_unit_of_degrees():
    table = Table.from_pandas(STARS)
    table["ra"] = Angle(STARS["ra"], "deg").to_string("hourangle", sep=":")
    table["ra"].unit = "deg"
    with pytest.raises(CatalogError, match="none of which exceeds 24"):
        read_catalog(table)
    assert_allclose(read_catalog(table, units={"ra": "hourangle"}).stars["ra"], STARS["ra"])
    assert_allclose(read_catalog(table, units={"ra": "deg"}).stars["ra"], STARS["ra"] / 15)
    table["ra"] = Angle(STARS["ra"] / 15, "deg").to_string()
    table["ra"].unit = "deg"
    assert_allclose(read_catalog(table).stars["ra"], STARS["ra"] / 15)


@pytest.mark.parametrize(
    "description",
    ["RA at mean epoch (J2012.5), equinox J2000", "Propagated to J2021.5", "Observed at J1998.5"],
)
def test_read_catalog_does_not_take_epoch_as_equinox(description):
    table = Table.from_pandas(STARS)
    table.meta["EQUINOX"] = 0
    for name in ("ra", "dec"):
        table[name].description = description
    assert_allclose(read_catalog(table).stars["ra"], STARS["ra"])


def test_read_catalog_takes_equinox_from_column_or_ecsv_comment(tmp_path):
    assert_allclose(read_catalog(STARS.assign(equinox=1950.0)).stars["ra"], FROM_B1950, atol=1e-4)
    with pytest.raises(CatalogError, match="several equinoxes"):
        read_catalog(STARS.assign(equinox=[1950, 2000] * 10))
    table = Table.from_pandas(STARS)
    table.meta["comments"] = ["EQUINOX = 1950"]
    table.write(tmp_path / "stars.ecsv")
    assert_allclose(read_catalog(tmp_path / "stars.ecsv").stars["ra"], FROM_B1950, atol=1e-4)


def test_read_catalog_rejects_second_table_with_other_equinox(tmp_path):
    text = STARS.to_csv(index=False)
    (tmp_path / "stars.csv").write_text(f"{text}# EQUINOX = 1950\n{text}")
    with pytest.raises(CatalogError, match="line 22"):
        read_catalog(tmp_path / "stars.csv")


def test_read_catalog_applies_desi_flags_beside_own_absolute_magnitude():
    table = STARS.assign(abs_mag_g=0.6, RVS_WARN=pd.Series([0, 2] * 10))
    assert (read_catalog(table).stars["reason"] == "").sum() == 10
