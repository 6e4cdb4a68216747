"""Real catalogs, against counts and values published with them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from galmass.errors import CatalogError
from galmass.tracers import read_catalog


def test_desi(halo_data):
    stars = read_catalog(halo_data / "Bystrom_2025_BHB.csv").stars
    assert stars.reason.value_counts().to_dict() == {"": 5434, "no position": 4}
    assert stars.pmra.isna().sum() == 13
    assert stars.source_id.isna().sum() == 4
    assert stars.source_id[0] == 3702977354999642368


@pytest.mark.parametrize("hidden", [{}, {"ra": None, "dec": None}])
def test_galactic_desi_motions_match_the_rotated_table(halo_data, hidden):
    path = halo_data / "stan_benchmark_input.csv"
    rotated = pd.read_csv(path, index_col="source_id")
    ours = ["ra", "dec", "distance", "distance_error", "pmra", "pmdec", "pmra_error", "pmdec_error"]
    ours += ["pmra_pmdec_corr", "radial_velocity", "radial_velocity_error"]
    sample = halo_data / "Bystrom_2025_BHB_sample.csv"
    for catalog in (read_catalog(path), read_catalog(sample, columns=hidden, distance_error=0.06)):
        stars = catalog.stars.set_index("source_id").loc[rotated.index]
        assert_allclose(stars[ours], rotated, atol=2e-5)  # Galactic poles differ by 0.05 arcsec


def test_clusters_with_a_commented_header(halo_data):
    catalog = read_catalog(halo_data / "vasiliev_baumgardt2021_clusters.txt")
    stars = catalog.stars
    assert "distances without an error, given the usual 5%: 12" in catalog.notes
    assert stars.radial_velocity.isna().sum() == 9
    assert stars.loc[1, ["name", "pmdec_error", "pmra_pmdec_corr"]].tolist() == [
        "NGC_288",
        0.0243,
        0.0094,
    ]


def test_clusters_in_arcseconds(halo_data):
    path = halo_data / "GC_Vasiliev.csv"
    with pytest.raises(CatalogError, match=r"PMra.*arcsec/yr"):
        read_catalog(path, distance_error=0.05)
    units = {"pmra": "arcsec/yr", "pmdec": "arcsec/yr"}
    stars = read_catalog(path, units=units, distance_error=0.05).stars
    assert (stars.pmra.isna().sum(), stars.radial_velocity.isna().sum()) == (9, 6)
    assert stars.loc[0, ["distance", "pmra", "pmra_error"]].tolist() == pytest.approx(
        [4.5, 5.237, 0.039]
    )


@pytest.mark.parametrize(
    "name",
    ["BHBs_cartesian_heliocentric_lancasterremoved.txt", "KGiants_cartesian_heliocentric_sgr.txt"],
)
def test_sdss_tables(halo_data, name):
    stars, raw = read_catalog(halo_data / name).stars, np.loadtxt(halo_data / name, skiprows=1)
    ours = ["distance", "radial_velocity", "distance_error", "radial_velocity_error"]
    assert_allclose(stars[ours], raw[:, [8, 9, 12, 13]])
    assert_allclose(np.hypot(stars.pmra, stars.pmdec), np.hypot(raw[:, 10], raw[:, 11]))
    assert (stars.reason == "").all()


@pytest.mark.parametrize("tracer", [None, "bhb"])
def test_read_catalog_applies_des_bhb_probability(halo_data, tracer):
    path = halo_data / "Yu_2024_DES_BHB.csv"
    is_usable = read_catalog(path, tracer=tracer).stars.reason == ""
    assert is_usable.sum() == 7378
    assert pd.read_csv(path).iloc[:, -1][is_usable].min() >= 0.5
