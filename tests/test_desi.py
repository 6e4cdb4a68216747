"""DESI's own files."""

import gzip
import pickle
import tracemalloc

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose

from galmass import CatalogError
from galmass.tracers import cuts, read_catalog, select
from galmass.tracers.formats import desi

GAIA = 3702977354999642368


def tables(n=8):
    """As in `mwsall`, with the columns that could be taken for one another."""
    ones, ids, ra = np.ones(n), 39627000000000000 + np.arange(n), np.linspace(150, 250, n)
    place = {"TARGETID": ids, "TARGET_RA": ra, "TARGET_DEC": 60 * ones}
    flux = {"G": 19.7024 + 0.3214, "R": 19.9024 + 0.2165, "Z": 20.1634 + 0.1211}
    parts = {
        "RVTAB": place
        | {
            "VRAD": 10.0 * (np.arange(n) % 20),
            "VRAD_ERR": ones,
            "TEFF": 8500 * ones,
            "LOGG": 3.2 * ones,
        }
        | {"RVS_WARN": np.zeros(n, np.uint32), "SUCCESS": ones > 0, "PRIMARY": ones > 0}
        | {"RR_SPECTYPE": ["STAR  "] * n, "SN_B": 9 * ones, "SN_R": 3 * ones, "SN_Z": ones}
        | {"PROGRAM": ["dark"] * n, "VSINI": 7 * ones, "REF_ID": np.arange(n)},
        "SPTAB": place | {"TEFF": 5000 * ones, "LOGG": 4.5 * ones, "ELEM": np.ones((n, 4))},
        "FIBERMAP": place
        | {f"FLUX_{band}": np.float32(10 ** (9 - 0.4 * m) * ones) for band, m in flux.items()}
        | {"EBV": 0.1 * ones, "PMRA": 9 * ones, "PMDEC": 9 * ones, "PARALLAX": 9 * ones},
        "GAIA": {"SOURCE_ID": MaskedColumn(GAIA + np.arange(n), fill_value=999999)}
        | {"RA": ra, "DEC": 60 * ones, "PARALLAX": 0 * ones, "PARALLAX_ERROR": 0.3 * ones}
        | {"PMRA": ones, "PMDEC": -ones, "PMRA_ERROR": 0.3 * ones, "PMDEC_ERROR": 0.2 * ones}
        | {"RADIAL_VELOCITY": 99 * ones, "RADIAL_VELOCITY_ERROR": ones},
    }
    return {name: Table(columns) for name, columns in parts.items()}


@pytest.fixture
def save(tmp_path):
    def save(parts):
        hdus = [fits.table_to_hdu(table) for table in parts.values()]
        for hdu, name in zip(hdus, parts, strict=True):
            hdu.name = name
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "desi.fits", overwrite=True)
        return tmp_path / "desi.fits"

    return save


@pytest.mark.parametrize("zipped", [False, True])
def test_the_whole_survey_gives_its_bhb_stars_in_one_call(save, monkeypatch, zipped):
    monkeypatch.setattr(desi, "_BLOCK_BYTES", 300)
    parts = tables()
    rv = parts["RVTAB"]
    rv["PRIMARY"][1], rv["RVS_WARN"][2], rv["SUCCESS"][3] = False, 4, False
    rv["RR_SPECTYPE"][4], rv["LOGG"][5], rv["SN_B"][7] = "QSO", 4.5, 4
    parts["GAIA"]["SOURCE_ID"][6] = np.ma.masked
    path = save(parts)
    if zipped:
        path.write_bytes(gzip.compress(path.read_bytes()))
    sample = select(path, "paper")
    assert sample.stars.reason.tolist() == [
        "",
        "not the PRIMARY observation",
        *["failed by the survey's quality flags"] * 2,
        "not classed as a star",
        "outside the Kiel box of BHB stars",
        "",
        "signal-to-noise of 3 or less",
    ]
    kept = sample.kept
    assert_allclose(kept[["distance", "pmra", "pmdec_error"]], [[63.0957, 1, 0.2]] * 2, rtol=1e-4)
    assert kept.radial_velocity.tolist() == [0, 60]
    assert (kept.source_id[0], kept.source_id.isna()[6], kept.PROGRAM[0]) == (GAIA, True, "dark")


def test_the_bhb_catalog_keeps_its_distances(save):
    parts = tables()
    parts["FIBERMAP"]["DIST"], parts["FIBERMAP"]["ABS_MAG_G"] = 50.0, 0.7
    parts["RVTAB"]["PRIMARY"][1] = False
    catalog = read_catalog(save(parts))
    assert catalog.tracer == "bhb"
    assert_allclose(catalog.stars[["distance", "distance_error"]], [[50, 3]] * 8)
    assert (catalog.stars.reason == "").sum() == 7
    assert (read_catalog(catalog.stars).stars.reason == "").sum() == 7
    assert (read_catalog(save(parts), columns={"primary": None}).stars.reason == "").all()


def test_only_the_needed_columns_are_loaded(save, monkeypatch):
    monkeypatch.setattr(desi, "_BLOCK_BYTES", 1 << 20)
    parts = tables(2000)
    parts["RVTAB"]["SPECTRUM"] = np.zeros((2000, 2500))
    path = save(parts)
    read_catalog(path)
    tracemalloc.start()
    try:
        kept = select(path, columns={"snr": "VSINI"}).kept
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 6
    finally:
        tracemalloc.stop()
    assert "VSINI" in kept
    assert "REF_ID" not in kept


def test_scaled_columns_are_decoded(save):
    path = save(tables())
    fits.setval(path, "TSCAL4", value=2.0, extname="RVTAB")
    fits.setval(path, "TZERO4", value=5.0, extname="RVTAB")
    assert_allclose(read_catalog(path).stars.radial_velocity, fits.getdata(path, "RVTAB")["VRAD"])


def test_tables_that_are_not_aligned_or_whole_are_refused(save):
    parts = tables()
    with pytest.raises(CatalogError, match="GAIA differ in length"):
        read_catalog(save(parts | {"GAIA": parts["GAIA"][1:]}))
    with pytest.raises(CatalogError, match="rows of FIBERMAP are not those of RVTAB"):
        read_catalog(save(parts | {"FIBERMAP": parts["FIBERMAP"][::-1]}))
    path = save(tables(200))
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(CatalogError, match="cut short"):
        read_catalog(path)


def test_reddening_comes_from_whichever_table_has_it(save):
    parts = tables(4)
    parts["GAIA"]["EBV"], parts["FIBERMAP"]["EBV"] = [np.nan, 0, 0.1, 0], [0.1, 0.1, 0, 0]
    parts["FIBERMAP"]["FLUX_G"][3] = 0
    parts["GAIA"]["PHOT_G_MEAN_MAG"], parts["GAIA"]["BP_RP"] = 18.0, 0.2
    stars = read_catalog(save(parts)).stars
    assert_allclose(stars.distance, [63.0957] * 3 + [np.nan], rtol=1e-4)
    assert stars.reason[3] == "no reddening"


def test_rows_without_fluxes_or_from_survey_validation(save):
    parts = tables(4)
    parts["FIBERMAP"]["FLUX_G"][:2], parts["GAIA"]["PARALLAX"][1] = -99, 3
    parts["GAIA"]["PHOT_G_MEAN_MAG"], parts["GAIA"]["BP_RP"] = 18.0, 0.25
    parts["FIBERMAP"]["FLUX_Z"][2:] *= 1.2
    parts["FIBERMAP"]["SV3_SCND_TARGET"] = [0, 0, 2**18, 0]
    assert (
        read_catalog(save(parts)).stars.reason.tolist() == ["", "fails DESI's BHB target cuts"] * 2
    )


def test_a_cut_can_ask_for_a_column_that_was_not_loaded(save):
    assert select(save(tables()), cuts.Cut("late", lambda s: s["REF_ID"] > 4)).flow.removed[0] == 3


def test_a_sample_can_be_sent_to_another_process(save):
    sample = select(save(tables()))
    assert pickle.loads(pickle.dumps(sample)).kept.equals(sample.kept)
