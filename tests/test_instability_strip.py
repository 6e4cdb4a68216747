"""RR Lyrae stars among BHB stars: the flag on their labels, and Gaia's variability."""

import numpy as np
import pytest
from test_labels import colors_of, seen

from galmass.spectra import classify, label, unique_stars
from galmass.spectra.tally import labels_summary
from galmass.tracers import read_catalog

from support.label_mocks import miles_table

IN_STRIP, HOT_BHB, COOL_DWARF = [7300, 2.9, -1.6], [8600, 3.3, -1.6], [7300, 4.3, -1.6]


def make_scatter(magnitude, rms):
    """Gaia's columns for a star whose 400 measurements scatter by this fraction."""
    return {
        "phot_g_mean_mag": magnitude,
        "phot_g_n_obs": 400,
        "phot_g_mean_flux_over_error": 20 / rms,
    }


# Gaia's columns, and whether they show a variable star (None if they do not tell).
VARIABILITY_CASES = [
    ({}, None),
    ({"phot_variable_flag": "VARIABLE"}, True),
    ({"phot_variable_flag": "CONSTANT"}, False),
    ({"phot_variable_flag": "NOT_AVAILABLE", "phot_g_mean_mag": 17.0}, False),
    ({"phot_variable_flag": "NOT_AVAILABLE", "phot_g_mean_mag": 20.5}, None),
    ({"in_vari_rrlyrae": True}, True),
    ({"in_vari_rrlyrae": False}, False),
    ({"best_class_name": "RR"}, True),
    ({"best_classification": "RRab"}, True),
    ({"gaia_in_vari_rrlyrae": True}, True),
    (make_scatter(17.0, 0.015), False),
    (make_scatter(17.0, 0.12) | {"phot_variable_flag": "NOT_AVAILABLE"}, True),
    (make_scatter(20.5, 0.12), None),
    (make_scatter(20.5, 0.3), True),
]


def test_label_flags_only_giants_in_strip():
    table = label(seen([IN_STRIP, HOT_BHB, COOL_DWARF]))
    assert list(table["label_flag"]) == ["instability strip", "", ""]
    assert list(table["p_BHB"] > 0.5) == [True, True, False]
    assert "may be RR Lyrae stars: 1." in labels_summary(table, "spectrum")


@pytest.mark.parametrize(("gaia", "is_variable"), VARIABILITY_CASES)
def test_label_resolves_flag_by_variability(gaia, is_variable):
    stars = [IN_STRIP, HOT_BHB]
    table = label(seen(stars), colors_of(stars).assign(ebv=0.0, **gaia))
    expected = {None: ["instability strip", ""], False: ["", ""], True: ["variable"] * 2}
    assert list(table["label_flag"]) == expected[is_variable]
    assert list(table["p_BHB"] > 0.5) == [not is_variable] * 2
    assert ("may be RR Lyrae" in labels_summary(table, "spectrum")) == (is_variable is None)


def test_classify_excludes_variable_from_bhb_class():
    stars = [HOT_BHB] * 2
    colors = colors_of(stars).assign(ebv=0.0, phot_variable_flag=["NOT_AVAILABLE", "VARIABLE"])
    table = classify(seen(stars, ra=[10.0, 20.0], dec=[30.0, 30.0]), label=True, colors=colors)
    assert list(table["Hgamma_FLAG"]) == ["BHB", "BHB"]
    assert "Gaia finds it variable" in table["note"][1]
    for rows in (table, unique_stars(table).sort_values("RAJ2000")):
        assert list(rows["Type"]) == ["BHB", "other"]


@pytest.mark.parametrize("is_joined_later", [False, True])
@pytest.mark.parametrize(("gaia", "is_variable"), VARIABILITY_CASES)
def test_read_catalog_removes_variables_and_counts_doubts(gaia, is_variable, is_joined_later):
    stars = [IN_STRIP, HOT_BHB]
    colors = colors_of(stars).assign(ebv=0.0, **{} if is_joined_later else gaia)
    table = label(seen(stars), colors).filter(["Teff", "e_Teff", "logg", "p_BHB", "gaia_variable"])
    table = table.assign(ra=[10.0, 20.0], dec=30.0, distance=30.0, pmra=1.0, pmra_error=0.1)
    catalog = read_catalog(table.assign(**gaia if is_joined_later else {}), tracer="bhb")
    reason = "variable in Gaia's photometry" if is_variable else ""
    assert list(catalog.stars["reason"]) == [reason] * 2
    doubts = [note.rpartition(": ")[2] for note in catalog.notes if "instability strip" in note]
    assert doubts == (["1"] if is_variable is None else [])


def test_label_flags_real_rr_lyrae_spectra(spectra_data):
    table = label(spectra_data / "rr_lyrae", progress=False)
    assert len(table) == 123
    assert table["Teff"].count() > 30
    assert np.mean((table["p_BHB"] > 0.5) & (table["label_flag"] == "")) <= 0.05


def test_label_keeps_probability_of_miles_bhb_stars(data):
    files = miles_table().query("`class` == 'BHB'")["file"].tolist()
    assert len(files) == 7
    assert (label(files, progress=False)["p_BHB"] > 0.5).all()
