"""Extinction, and where the reddening comes from."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.table import MaskedColumn
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from galmass import CatalogError, OptionError
from galmass.tracers import BHB, extinction, read_catalog

RATIOS = {
    "decam": {"g": 3.214, "r": 2.165, "z": 1.211},
    "wise": {"w1": 0.184, "w2": 0.113},
    "sdss": {"u": 4.239, "g": 3.303, "r": 2.285, "i": 1.698, "z": 1.263},
    "2mass": {"j": 0.709, "h": 0.449, "ks": 0.302},
    "des": {"g": 3.237, "r": 2.176},
}
STARS = {
    "ra": [10.0, 200.0, np.nan],
    "dec": [-30.0, 40.0, 0.0],
    "g": [19.0] * 3,
    "r": [19.1] * 3,
    "rv": 10.0,
    "rv_err": 2.0,
}


def test_published_ratios_apply_to_the_raw_map():
    for system, bands in RATIOS.items():
        for band, ratio in bands.items():
            assert extinction(1.0, f"{system}_{band}".upper()) == pytest.approx(ratio, abs=5e-4)
    with pytest.raises(OptionError, match="decam_g"):
        extinction(0.1, "V")


@pytest.mark.parametrize(("ebv", "observed"), [(0.04, 0.1), (0.3, 0.4), (0.8, 2.0)])
def test_gaias_law_uses_the_intrinsic_colour(ebv, observed):
    a0 = 3.1 * 0.86 * ebv

    def law(x, k):
        return a0 * np.dot(k, [1, x, x**2, x**3, a0, a0**2, x * a0])

    g = [0.9761, -0.1704, 0.0086, 0.0011, -0.0438, 0.0013, 0.0099]
    bp = [1.1517, -0.0871, -0.0333, 0.0173, -0.0230, 0.0006, 0.0043]
    rp = [0.6104, -0.0170, -0.0026, -0.0017, -0.0078, 0.00005, 0.0006]
    x = brentq(lambda x: x + law(x, bp) - law(x, rp) - observed, -1, 3)
    for band, k in [("g", g), ("bp", bp), ("rp", rp)]:
        assert extinction(ebv, f"gaia_{band}", observed) == pytest.approx(law(x, k), abs=1e-3)


def test_a_masked_reddening_is_not_zero():
    assert_allclose(extinction(MaskedColumn([0.1, 0], mask=[0, 1]), "sdss_g"), [0.3303, np.nan])
    stars = read_catalog(STARS | {"E(B-V)": [0.02, None, 0.02]}, tracer="bhb").stars
    assert stars.reason.tolist() == ["", "no reddening", "no position"]
    assert np.isnan(stars.distance[1])


def install_map(monkeypatch, query):
    monkeypatch.setitem(sys.modules, "dustmaps", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "dustmaps.sfd", query and SimpleNamespace(SFDQuery=query))


def unfetched():
    raise FileNotFoundError("SFD_dust_4096_ngp.fits")


@pytest.mark.parametrize("query", [None, unfetched])
def test_no_reddening_is_an_error_unless_the_user_says_zero(monkeypatch, query):
    install_map(monkeypatch, query)
    with pytest.raises(CatalogError, match=r"E\(B-V\).*dustmaps.*ebv=0"):
        read_catalog(STARS, tracer="bhb")
    catalog = read_catalog(STARS, tracer=BHB(ebv=0))
    assert catalog.stars.g0[0] == 19
    assert "E(B-V) taken as 0 for every star" in catalog.notes


def test_the_map_serves_where_there_is_no_column_or_it_is_asked_for(monkeypatch):
    install_map(monkeypatch, lambda: lambda sky: sky.icrs.ra.deg / 4000)
    for source, tracer in [(STARS, "bhb"), (STARS | {"ebv": 0.01}, BHB(ebv="sfd"))]:
        stars = read_catalog(source, tracer=tracer).stars
        assert_allclose(stars.g0, 19 - 3.214 * np.array([0.0025, 0.05, np.nan]))
    assert read_catalog(STARS | {"ebv": 0.01}, tracer="bhb").stars.g0[1] == 19 - 0.03214


@pytest.mark.parametrize("ebv", [-0.1, "planck", [0.1, 0.2], np.nan])
def test_bad_reddenings_are_refused(ebv):
    with pytest.raises(OptionError, match="ebv must be"):
        BHB(ebv=ebv)
