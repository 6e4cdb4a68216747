"""The paper's cuts, the sources of velocities, unique stars, cross-matches and plots."""

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from matplotlib import pyplot
from numpy.testing import assert_allclose

from galmass import CatalogError, OptionError, SpectrumError, plots
from galmass.spectra import Spectra, classify, compare, rules, unique_stars

from support.fake_spectra import BHB, COOL, GRID, STRAGGLER, WHITE_DWARF, noisy, star, write_lamost
from support.spectra_mocks import miles, observed

ARCSEC = 1 / 3600


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def observe(shapes, velocities=0, **options):
    velocities = np.broadcast_to(velocities, len(shapes))
    flux = np.array([star(GRID, *pair) for pair in zip(shapes, velocities, strict=True)])
    return Spectra.from_arrays(GRID, *noisy(flux), resolution=1800, **options)


def test_the_limit_on_b_has_the_published_values():
    expected = [
        [9.23, 11.29, 11.62, 11.56],
        [8.49, 11.02, 11.52, 11.37],
        [7.26, 10.33, 11.37, 11.44],
    ]
    found = [np.polyval(cuts.b_limit, [0.8, 1.0, 1.2, 1.35]) for cuts in rules.CUTS.values()]
    assert_allclose(found, expected, atol=0.006)


def test_the_rules_give_the_reference_flags(spectra_data):
    table = pd.read_csv(spectra_data / "reference_balmer.csv").query("passes_eq1")
    names = {"D20": "D02", "fm": "fm", "b": "b", "c": "c"}
    lines = ("beta", "gamma", "delta")
    found = rules.classes({f"H{x}_{a}": table[f"{b}_{x}"] for x in lines for a, b in names.items()})
    for line in lines:
        assert ((found[f"H{line}_FLAG"] == "BHB") == table[f"bhb_{line}"]).all()
    assert ((found["Type"] == "BHB") == table["bhb_own_fm"]).all()
    assert ((found["Type"] == "BS") == table["bs_own_fm"]).all()


def test_both_cuts_must_hold_for_the_same_line():
    good = {"D20": 25, "fm": 0.3, "b": 10, "c": 1.1}
    spoiled = {"Hbeta": {"fm": 0.4}, "Hgamma": {"b": 12}, "Hdelta": {"D20": 30}}
    measures = {f"{x}_{k}": [v] for x, own in spoiled.items() for k, v in (good | own).items()}
    assert [x[0] for x in rules.classes(measures).values()] == ["other", "other", "BS", "other"]


def test_each_kind_of_star():
    table = classify(observe([BHB, STRAGGLER, COOL, WHITE_DWARF], [-450, 0, 200, 50]))
    assert table["Type"].tolist() == ["BHB", "BS", "other", "other"]
    assert table["reason"].tolist() == ["", "", "not an A star", ""]
    assert_allclose(table["radial_velocity"], [-450, 0, 200, 50], atol=25)


def test_a_straggler_without_one_line_cannot_be_told():
    table = classify(observe([STRAGGLER, WHITE_DWARF], mask=GRID > 4700))
    assert table["Type"].tolist() == ["", "other"]


def test_miles_stars(spectra_data):
    assert set(classify(miles("BHB"))["Type"]) == {"BHB"}
    others = miles("A_supergiant", "B", "F", "G", "K", "M", "hot_HB", "hot_subdwarf")
    assert set(classify(others)["Type"]) == {"other"}
    assert "BHB" not in set(classify(spectra_data / "sdss")["Type"])  # two are white dwarfs
    noisy_stars, velocity = observed(miles("BHB"), 30, 30, np.random.default_rng(0), spikes=5)
    table = classify(noisy_stars)
    assert (table["Type"] == "BHB").mean() >= 0.8
    pulls = (table["radial_velocity"] - velocity) / table["radial_velocity_error"]
    assert 0.5 < pulls.abs().quantile(0.68) < 1.5


def test_lamost_stars_seen_twice_agree_within_their_errors(spectra_data):
    table = classify(spectra_data / "lamost_dr8").query("A_star").sort_values("RAJ2000")
    stars = unique_stars(table)
    assert stars["n_spectra"].value_counts().to_dict() == {2: 7}
    assert stars["Type"].value_counts().to_dict() == {"other": 4, "BHB": 2, "BS": 1}
    table = table.rename(columns={"radial_velocity_error": "e_radial_velocity"})
    for ending in ("velocity", "_D20", "_fm", "_b", "_c"):
        names = [name for name in table if name.endswith(ending) and not name.startswith("e_")]
        values, errors = table[names].to_numpy(), table[[f"e_{x}" for x in names]].to_numpy()
        pulls = (values[::2] - values[1::2]) / np.hypot(errors[::2], errors[1::2])
        assert 0.5 < np.sqrt(np.mean(pulls**2)) < 1.4


def test_the_parent_samples_cuts():
    places = SkyCoord([30] * 4, [19.9, -20.1, 60, 60], unit="deg", frame="galactic").icrs
    files = [
        write_lamost(f"{i}.fits", RA=place.ra.deg, DEC=place.dec.deg, SNRG=snr)
        for i, (place, snr) in enumerate(zip(places, [50, 50, 9.9, 10], strict=True))
    ]
    assert set(classify(files)["Type"]) == {"BHB"}
    table = classify(files, min_snr=10, min_latitude=20)
    assert table["Type"].tolist() == ["", "BHB", "", "BHB"]
    assert table["reason"][::2].tolist() == [
        "within 20 degrees of the Galactic plane",
        "S/N is under 10",
    ]
    assert classify(observe([BHB]), min_latitude=20)["reason"][0].startswith("no position")
    for option in ({"min_snr": -1}, {"min_latitude": np.nan}, {"clean": "no"}):
        with pytest.raises(OptionError):
            classify(files, **option)


def test_noise_is_not_classified():
    flux = np.random.default_rng(0).normal(1, 1, (100, len(GRID)))
    table = classify(Spectra.from_arrays(GRID, flux, 1.0))
    assert set(table["Type"]) == {""}
    assert table["radial_velocity"].isna().all()


@pytest.mark.parametrize(
    "keys",
    [
        {"obsid": [7, 2**60 + 1, 2**60, 2**60 + 1]},
        {"ObsID": ["7", str(2**60 + 1), str(2**60), str(2**60 + 1)]},
        {"obsid": ["7", f"{2**60 + 1:,}", f"{2**60:,}", f"{2**60 + 1:,}".replace(",", ".")]},
        {"file": ["7.fits", r"C:\data\A.fits.gz", "b.fits", "a"]},
        {"ra": [1, 150 + ARCSEC, 151, 150 + ARCSEC], "dec": 40},
    ],
)
def test_velocities_come_from_the_catalog_then_the_file_then_the_lines(keys):
    files = [
        write_lamost("a.fits", OBSID=2**60 + 1),
        write_lamost("b.fits", OBSID=2**60, RA=151.0),
        write_lamost("c.fits", OBSID=3, RA=152.0, Z=-9999.0),
    ]
    catalog = pd.DataFrame(keys | {"rv": [50, -100, -9999, -110], "rv_err": [1, 30, -9999, 12]})
    table = classify(files, catalog=catalog)
    assert table["rv_source"].tolist() == ["catalog", "file", "Balmer lines"]
    assert_allclose(table["radial_velocity"][:2], [-110, -120])
    assert_allclose(table["radial_velocity_error"][:2], [15, 9], atol=0.01)
    assert table["radial_velocity"][2] == pytest.approx(-120, abs=10)


def test_catalogs_that_cannot_be_used():
    file = write_lamost("a.fits")
    for catalog, message in [
        ({"obsid": [101], "teff": [8000]}, "no radial velocities"),
        ({"star": [101], "rv": [5]}, "needs a column obsid"),
        ({"obsid": [2.0**60], "rv": [5]}, "lost digits"),
    ]:
        with pytest.raises(CatalogError, match=message):
            classify(file, catalog=catalog)
    with pytest.warns(UserWarning, match="No spectrum matches"):
        classify(file, catalog={"obsid": [5], "rv": [5]})
    named = {"obsid": "n", "radial_velocity": "v"}
    assert classify(file, catalog={"n": [101], "v": [-99]}, columns=named).radial_velocity[0] == -99


def test_a_wrong_redshift_in_a_file_does_not_lose_the_star():
    wrong, galaxy = write_lamost("a.fits", Z=0.002), write_lamost("b.fits", Z=0.2)
    table = classify([wrong, galaxy, write_lamost("c.fits", (0, 1, 1), Z=0.2)])
    assert table["Type"].tolist() == ["BHB", "BHB", ""]
    assert table["note"][:2].str.contains("from the stated velocity").all()
    assert (abs(table["radial_velocity"] + 120) < 1.05 * table["radial_velocity_error"])[:2].all()
    assert table["reason"][2] == "its redshift is not a star's"


@pytest.mark.parametrize("columns", [None, {"radial_velocity": "z"}])
def test_a_catalog_of_redshifts_that_is_mostly_galaxies(columns):
    files = [write_lamost(f"{i}.fits", OBSID=i) for i in (1, 2)]
    catalog = {"obsid": range(1, 10), "z": [-4e-4, *np.linspace(0.1, 3, 8)], "z_err": 1e-5}
    table = classify(files, catalog=catalog, columns=columns)
    assert table["rv_source"].tolist() == ["catalog", "Balmer lines"]
    assert_allclose(table["radial_velocity"], -120, atol=8)


def test_one_row_of_a_catalog_counts_once_for_a_star():
    catalog = {"ra": [5], "dec": [5], "rv": [8], "rv_err": [20]}
    stars = unique_stars(classify(observe([BHB, BHB], ra=5, dec=5), catalog=catalog))
    assert_allclose(stars[["n_spectra", "radial_velocity", "radial_velocity_error"]], [[2, 8, 20]])


def test_repeated_visits_merge():
    ra = [0.0, 360 - 2 * ARCSEC, 10 * ARCSEC, 0, np.nan, np.nan, np.nan, 5]
    options = {"ra": ra, "dec": 0, "name": [*"abcdee", "", "f"], "radial_velocity_error": 4}
    velocities = [10, 14, 0, 12, 0, 100, 0, 0]
    shapes = [BHB, BHB, STRAGGLER, STRAGGLER, BHB, BHB, BHB, COOL]
    table = classify(observe(shapes, velocities, radial_velocity=velocities, **options))
    table.to_csv("table.csv", index=False)
    for source in (table, pd.read_csv("table.csv")):
        stars = unique_stars(source).sort_values(["n_spectra", "Type"]).reset_index()
        counts = stars[["n_spectra", "n_BHB", "n_BS"]].to_numpy().tolist()
        assert counts == [[1, 1, 0], [1, 0, 1], [2, 2, 0], [3, 2, 1]]
        assert_allclose(stars["radial_velocity"][2:], [50, 12])
        assert_allclose(stars["radial_velocity_error"][2:], [50, 4 / np.sqrt(3)])
    assert len(unique_stars(table, radius=12)) == 3
    assert unique_stars(table[-1:]).empty


def test_a_spectrum_given_twice_counts_once():
    table = classify([write_lamost("a.fits"), write_lamost("b.fits", table=True)])
    stars = unique_stars(table)
    assert (stars["n_spectra"][0], stars["e_Hbeta_b"][0]) == (1, pytest.approx(table.e_Hbeta_b[0]))


def test_a_cross_match():
    shapes = [BHB, COOL, BHB, STRAGGLER, COOL, BHB, BHB]
    table = classify(observe(shapes, ra=[1, 1, 2, 3, 4, 5, 6], dec=30))
    other = pd.DataFrame({"RAJ2000": [1, 2 + 2 * ARCSEC, 3, 4, 5, 9, np.nan], "DEJ2000": 30})
    found = compare(table, other)
    assert found.stars["Type"].tolist() == ["BHB", "BHB", "BS", "other", "BHB", "", ""]
    assert (found.recovery, found.found, found.confirmed) == (0.6, 4, 3)
    assert found.stars["row"][:5].tolist() == [0, 2, 3, 4, 5]
    assert np.isnan(found.contamination)
    assert "classed as BHB: 3, or 60.0% (38.3% to 78.4%)" in found.summary()
    types = ["BHB", "HB*", "bhb star", "BHB", "non-BHB", "BS*", "BS"]
    typed = compare(table, other.assign(Type=types))
    assert (typed.recovery, typed.contamination) == (0.5, 1 / 3)
    assert np.isnan(compare(table, {"ra": [90], "dec": [0]}).recovery)


def test_plots_show_what_was_measured():
    spectra = observe([BHB, STRAGGLER, COOL], name=["$x^$", "", ""])
    table = classify(spectra)
    points = plots.plot_indices(table).axes[0].collections[-1].get_offsets()
    assert_allclose(points, table[["EW_Hgamma", "EW_G4300"]][:1])
    points = plots.plot_selection(table).axes[3].collections[1].get_offsets()
    assert_allclose(points, table[["Hgamma_c", "Hgamma_b"]][1:2])
    figure = plots.plot_spectrum(spectra)
    assert np.ptp(figure.axes[1].lines[2].get_xdata()) == pytest.approx(table["Hbeta_D20"][0], 1e-3)
    empty = Spectra.from_arrays(GRID, GRID * np.nan)
    many = table.loc[[2] * 6000]
    for one in (
        figure,
        plots.plot_spectrum(empty),
        plots.plot_indices(many),
        plots.plot_selection(many),
    ):
        one.canvas.draw()
    with pytest.raises(SpectrumError, match="no row 3"):
        plots.plot_spectrum(spectra, 3)
