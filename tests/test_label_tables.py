"""Photometry, the paper's whole table, rotation, the commands and the plots."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import Galactocentric, SkyCoord
from astropy.io import fits
from astropy.table import Table
from matplotlib import pyplot
from test_labels import BHB, STRAGGLER, colors_of, seen

from galmass import CatalogError, OptionError, plots
from galmass.cli import main
from galmass.spectra import classify, classify_survey, disc_or_halo, label, unique_stars
from galmass.tracers import bhb, extinction

from support.fake_spectra import COOL, GRID, write_lamost

TABLE_1 = [
    "obsid",
    "RAJ2000",
    "DEJ2000",
    "SNRg",
    "EBV",
    "GaiaDR3",
    "parallax",
    "parallax_error",
    "d",
]
TABLE_1 += [f"{e}{band}mag" for band in ("BP", "G", "RP", "J", "H") for e in ("", "e_")]
TABLE_1 += [
    f"H{line}_{x}" for line in ("beta", "gamma", "delta") for x in ("D20", "fm", "b", "c", "FLAG")
]
TABLE_1 += ["Teff", "logg", "FeH", "Type"]
STARS, FIRST_ID = [BHB, STRAGGLER, BHB], 4295806720123456789


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Three A stars, a second visit to the first, and a cool star."""
    folder = tmp_path_factory.mktemp("lamost")
    for i, labels in enumerate([*STARS, BHB]):
        path = write_lamost(folder / f"{i}.fits", OBSID=100 + i, RA=150.0 + i % 3, SNRG=80.0 - i)
        one = seen([labels], 80, -120, seed=i)
        with fits.open(path, "update") as hdus:
            hdus[0].data[:3] = one.flux[0], one.error[0] ** -2, GRID
    write_lamost(folder / "4.fits", COOL, OBSID=104, RA=160.0)
    return folder


@pytest.fixture(scope="module")
def gaia():
    """Those stars behind dust, in reverse order."""
    clear, ebv = colors_of(STARS), np.array([0.2, 0.05, 0.0])
    bp_rp = clear["bp_rp"] + 1.4 * ebv
    bands = {
        "gaia_bp": clear["bp_g"],
        "gaia_g": 0,
        "gaia_rp": -clear["g_rp"],
        "2mass_j": clear["j_h"] - 0.4,
        "2mass_h": -0.4,
    }
    names = ["phot_bp_mean_mag", "phot_g_mean_mag", "phot_rp_mean_mag", "j_m", "h_m"]
    table = {
        name: 14 + x + extinction(ebv, band, bp_rp)
        for name, (band, x) in zip(names, bands.items(), strict=True)
    }
    table |= {f"phot_{band}_mean_flux_over_error": 500.0 for band in ("bp", "g", "rp")}
    table |= {"j_msigcom": 0.03, "h_msigcom": [0.03, 0.2, np.nan], "ebv": ebv}
    table |= {"source_id": FIRST_ID + np.arange(3), "ra": [150.0001, 151, 152], "dec": 40.0}
    table |= {
        "parallax": [0.2, 1.0, -0.1],
        "parallax_error": 0.04,
        "pmra": [0.0, 1, 1],
        "pmdec": [0.5, -3, -9],
    }
    return pd.DataFrame(table).iloc[::-1]


def test_the_papers_table_in_one_pass(files, gaia):
    table = classify(files, label=True, colors=gaia)
    assert set(TABLE_1) <= set(table)
    assert table["GaiaDR3"].tolist() == [FIRST_ID, FIRST_ID + 1, FIRST_ID + 2, FIRST_ID, pd.NA]
    np.testing.assert_allclose(
        table[["bp_g0", "g_rp0", "bp_rp0"]][:3], colors_of(STARS).iloc[:, :3], atol=0.004
    )
    np.testing.assert_allclose(
        table["j_h0"][:3], [colors_of([BHB])["j_h"][0], np.nan, np.nan], atol=1e-4
    )
    np.testing.assert_allclose(table["d"], [5, 1, np.nan, 5, np.nan])
    np.testing.assert_allclose(table["e_Gmag"][:3], 0.00217, rtol=0.01)
    np.testing.assert_allclose(table["Teff"], [8300, 8600, 8300, 8300, np.nan], atol=100)
    assert list(table["n_colors"]) == [4, 3, 3, 4, 0]
    assert list(table["population"]) == ["disc", "", "halo", "disc", ""]
    pd.testing.assert_frame_equal(table[list(plain := classify(files))], plain)
    pd.testing.assert_series_equal(label(files, gaia)["Teff"], table["Teff"], atol=0.5)

    stars = unique_stars(table)
    assert list(stars["n_spectra"]) == [2, 1, 1]
    pd.testing.assert_frame_equal(
        stars[["Teff", "e_Teff", "population"]], table[["Teff", "e_Teff", "population"]][:3]
    )


def test_colours_are_matched_by_id_by_file_or_by_order(files):
    colors, paths = colors_of(STARS)[["bp_rp"]], [files / f"{i}.fits" for i in range(3)]
    expected = label(paths, colors)
    assert expected["note"].str.contains("free of dust").all()
    for keys in ({"OBSID": [100, 101, 102]}, {"file": [x.name for x in paths]}):
        pd.testing.assert_frame_equal(label(paths, colors.assign(**keys)[::-1]), expected)
    named = colors.assign(spectrum=[100, 101, 102])[::-1].rename(columns={"bp_rp": "c"})
    pd.testing.assert_frame_equal(
        label(paths, named, color_columns={"obsid": "spectrum", "bp_rp": "c"}), expected
    )
    with pytest.warns(UserWarning, match="files failed"):
        gapped = label([files / "absent.fits", *paths], pd.concat([colors[:1] + 1, colors]))
    np.testing.assert_allclose(gapped["Teff"][1:], expected["Teff"], atol=0.5)
    with pytest.warns(UserWarning, match="No spectrum matches"):
        label(paths, colors.assign(obsid=[1, 2, 3]))


def test_order_holds_across_batches():
    true = np.array([BHB, [10_000, 4, -1]])[np.random.default_rng(0).integers(2, size=300)]
    table = label(seen(true), colors_of(true).assign(ra=1.0, dec=2.0))
    assert (table["n_colors"] == 4).all()
    assert table["note"].str.contains("by order, not by position").all()


def test_spectra_in_memory_are_matched_by_name_or_position():
    true = [BHB, [10_000, 4, -1], BHB]
    colors = colors_of(true).assign(Name=["a", "b", "c"], ra=[1.0, 2, 3], dec=0.0)
    for keys in ({"name": ["a", "b", "c"]}, {"ra": [1, 2, 3], "dec": 0}):
        assert list(label(seen(true, **keys), colors[1::-1])["n_colors"]) == [4, 4, 0]
    assert list(label(seen(true), colors["bp_rp"])["n_colors"]) == [1, 1, 1]


def test_what_is_lost_in_reading_the_photometry_is_reported(files, gaia, tmp_path):
    with pytest.warns(UserWarning, match="lost digits"):
        label(files, gaia.astype({"source_id": float}))
    with pytest.warns(UserWarning, match='"j_m" that hold text'):
        label(files, gaia.assign(j_m=["13.5", "see plate", "13.6"]))
    found = classify_survey(
        files, tmp_path / "a.csv", label=True, colors=gaia.assign(dec=41.0), progress=False
    )
    assert "ids or positions match" in found.summary()


def test_colours_that_cannot_be_used_are_refused(files, gaia, tmp_path):
    for colors, words in [
        (gaia.drop(columns="ebv"), "reddening"),
        (gaia[["source_id", "ra", "dec"]].assign(bp_rp=0.2), "reddening"),
        (gaia[["ra", "dec"]], "no Gaia or 2MASS photometry"),
        (np.zeros((5, 3)), r"\(star, 4\)"),
        (np.zeros((5, 4)), "need a column obsid"),
    ]:
        with pytest.raises(CatalogError, match=words):
            label(files, colors)
    with pytest.raises(CatalogError, match="colours for 3, but 2 spectra"):
        label(seen([BHB] * 2), colors_of(STARS))
    with pytest.raises(OptionError, match="label=True"):
        classify(files, colors=gaia)
    with pytest.raises(CatalogError, match="need a column obsid"):
        classify_survey(files, tmp_path / "a.csv", label=True, colors=colors_of(STARS))
    assert label(files, gaia.drop(columns="ebv"), ebv=0)["n_colors"][2] == 3


def test_sdss_g_is_not_taken_for_gaias(files, gaia):
    table = gaia.drop(columns="phot_g_mean_mag").assign(gmag=gaia["phot_bp_mean_mag"] + 0.03)
    assert list(label(files, table)["n_colors"]) == [2, 1, 1, 2, 0]


def test_rotation_is_astropys():
    rng = np.random.default_rng(0)
    ra, dec, distance, rv, pmra, pmdec = rng.uniform(
        [0, -80, 1, -200, -9, -9], [360, 80, 9, 200, 9, 9], (50, 6)
    ).T
    table = {
        "RAJ2000": ra,
        "DEJ2000": dec,
        "radial_velocity": rv,
        "pmra": pmra,
        "pmdec": pmdec,
        "Type": "BHB",
    }
    table = pd.DataFrame(table | {"parallax": 1 / distance, "parallax_error": 0.001})
    motion = {
        "pm_ra_cosdec": pmra * u.mas / u.yr,
        "pm_dec": pmdec * u.mas / u.yr,
        "radial_velocity": rv * u.km / u.s,
    }
    there = SkyCoord(ra * u.deg, dec * u.deg, distance * u.kpc, **motion).transform_to(
        Galactocentric()
    )
    there.set_representation_cls("cylindrical", "cylindrical")
    expected = -(there.rho * there.d_phi).to_value("km/s", u.dimensionless_angles())
    found = disc_or_halo(table, speed=180)
    np.testing.assert_allclose(found["V_phi"], expected, atol=0.01)
    assert list(found["population"] == "disc") == list(expected >= 180)

    weak = table.assign(parallax_error=1.0, Gmag=14.0, bp_rp0=0.2)
    candle = bhb.distance(*bhb.from_gaia(14.0, 0.2)[:2]).value
    np.testing.assert_allclose(
        disc_or_halo(weak)["V_phi"], disc_or_halo(table.assign(distance=candle))["V_phi"]
    )
    for other in ({"Type": "BS"}, {"p_BHB": 0.1}):
        assert disc_or_halo(weak.assign(**other))["V_phi"].isna().all()


def test_the_commands(files, gaia, tmp_path, capsys):
    gaia.to_csv(photometry := tmp_path / "gaia.csv", index=False, sep=";")
    (tracks := tmp_path / "zahb.csv").write_text("logTeff,mass,logL\n3.87,0.65,1.7\n4.0,0.6,1.55\n")
    expected, common = (
        classify(files, label=True, colors=gaia),
        [str(files), "--photometry", str(photometry), "-q"],
    )
    assert (
        main(["classify", *common, "--label", "-o", str(tmp_path / "all.fits"), "--workers", "1"])
        == 0
    )
    written = Table.read(tmp_path / "all.fits")
    assert (written["Teff"].unit, written["GaiaDR3"][0], written["GaiaDR3"].mask[4]) == (
        u.K,
        FIRST_ID,
        True,
    )
    np.testing.assert_allclose(written["Teff"].filled(np.nan), expected["Teff"], atol=0.5)
    assert "disc 1, halo 1" in capsys.readouterr().out

    figures = {f"{name}.png" for name in ("labels", "kiel", "metallicity", "cmd", "rotation")}
    for command in (["label"], ["classify", "--label"]):
        arguments = [
            *command,
            *common,
            "-o",
            str(out := tmp_path / command[0]),
            "--tracks",
            str(tracks),
        ]
        assert main(arguments) == 0
        assert figures <= {path.name for path in out.iterdir()}
        assert main(arguments) == 1
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "label" / "labels.csv")["Teff"], expected["Teff"], atol=0.5
    )


def test_the_command_keeps_its_inputs_and_names_causes(files, gaia, tmp_path, capsys):
    gaia.drop(columns="ebv").to_csv(dusty := tmp_path / "gaia.csv", index=False)
    out = ["-o", tmp_path / "out.csv"]
    for arguments, words in [
        ([files, "-o", files / "0.fits", "--overwrite"], "would replace"),
        ([files, "-o", dusty, "--photometry", dusty, "--overwrite"], "would replace"),
        ([files, *out, "--photometry", dusty], "--photometry-column ebv=..."),
        ([files, *out, "--model", dusty], "not a label model"),
        ([files, "-o", tmp_path / "out", "--tracks", dusty], "Tracks need"),
        ([tmp_path / "absent.fits", *out], "no file or folder"),
    ]:
        assert main(["label", *map(str, arguments)]) == 1
        assert words in (message := capsys.readouterr().err)
        assert message.count("\n") == 1
    assert list(tmp_path.iterdir()) == [dusty]


def test_the_plots_show_the_data(files, gaia):
    table = classify(files, label=True, colors=gaia)
    tracks = {
        "a $b": {"Teff": [7500, 9000], "logg": [3.0, 3.4]},
        "c": {"logTeff": [4.0], "mass": [0.6], "logL": [1.5]},
    }
    lines = plots.plot_kiel(table, tracks).axes[0].lines
    np.testing.assert_allclose(
        lines[-4].get_xydata(),
        table.loc[table["Type"] == "BHB", ["Teff", "logg"]].sample(3, random_state=0),
    )
    np.testing.assert_allclose(lines[-1].get_xydata(), [[10_000, 3.67]], atol=0.01)
    np.testing.assert_allclose(
        plots.plot_cmd(table).axes[0].lines[-2].get_ydata(), 14 - 5 * np.log10(500), atol=0.01
    )
    assert len(plots.plot_labels(table).axes) == 3
    data, fit = (line.get_ydata() for line in plots.plot_fit(files, 1, gaia).axes[0].lines)
    assert np.nanstd(data / fit) == pytest.approx(1 / 80, rel=0.2)
    assert np.percentile(fit, 80) == pytest.approx(1, abs=0.01)
    assert "no labels" in plots.plot_fit(files, 4).get_suptitle()
    for plot in (
        plots.plot_labels,
        plots.plot_kiel,
        plots.plot_metallicity,
        plots.plot_cmd,
        plots.plot_rotation,
    ):
        plot(table[4:]).canvas.draw()
        with pytest.raises(CatalogError):
            plot(classify(files))
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")
