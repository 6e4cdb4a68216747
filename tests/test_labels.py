"""The built-in model. Its own spectra test the fit; the grid's files and MILES test the model."""

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline, make_smoothing_spline
from scipy.ndimage import gaussian_filter1d
from scipy.stats import multivariate_normal
from threadpoolctl import threadpool_limits

from galmass import OptionError, spectra
from galmass.spectra import Spectra, label, load_model, measuring, populations
from galmass.spectra.slam import devices

from support import label_mocks as mocks
from support import spectra_mocks
from support.fake_spectra import COOL, GRID, WHITE_DWARF, noisy, star
from support.label_mocks import COLORS, LABELS, LIGHT

BHB, STRAGGLER, DISC = [8300, 3.2, -1.7], [8600, 4.3, -1.7], [8500, 3.7, 0.0]


def seen(labels, snr=100, velocity=0.0, seed=0, **options):
    """The model's own spectra, on LAMOST's pixels and with a slope."""
    model = load_model()
    rest = (GRID / (1 + velocity / LIGHT)).clip(*model.wavelength[[0, -1]])
    flux = (
        CubicSpline(model.wavelength, model.predict(labels)[0], axis=1)(rest) * (GRID / 4500) ** -2
    )
    return Spectra.from_arrays(GRID, *noisy(flux, snr, seed), **{"resolution": 1800} | options)


def colors_of(labels):
    return pd.DataFrame(load_model().predict(labels)[1], columns=COLORS)


def pulls(table, true):
    return (table[LABELS].to_numpy() - true) / table.filter(like="_noise").to_numpy()


@given(st.floats(7300, 11_700), st.floats(2.2, 4.8), st.floats(-2, 0.3), st.floats(-500, 500))
def test_any_star_of_the_model_comes_back(teff, logg, feh, velocity):
    found = label(seen([teff, logg, feh], 1e4, velocity)).iloc[0]
    assert np.all(np.abs(found[LABELS].to_numpy(float) - [teff, logg, feh]) < [60, 0.04, 0.05])
    assert (found.label_flag.removesuffix("instability strip"), found.reason) == ("", "")


@pytest.mark.parametrize("has_colors", [False, True])
@pytest.mark.parametrize("snr", [10, 40])
def test_errors_of_noise_cover_the_truth(snr, has_colors):
    rng = np.random.default_rng(0)
    true = mocks.uniform(800, rng)
    table = label(seen(true, snr), mocks.with_noise(colors_of(true), rng) if has_colors else None)
    covered = (np.abs(pulls(table, true)) < 1).mean(axis=0)
    assert np.all((covered > 0.6) & (covered < 0.76))
    assert (table["e_Teff"] > table["e_Teff_noise"]).mean() > 0.99


def test_mean_labels_do_not_depend_on_noise_or_velocity():
    for snr in (100, 10):
        for velocity in (0, 300):
            table = label(seen([[7600, 2.8, -1.0]] * 100, snr, velocity, seed=snr + velocity))
            assert np.all(np.abs(np.median(pulls(table, [7600, 2.8, -1.0]), axis=0)) < 0.4)
            gap = np.abs(table[LABELS].mean() - [7600, 2.8, -1.0]).to_numpy()
            assert np.all(gap < table[[f"e_{name}" for name in LABELS]].median())


def test_hot_and_cool_solutions_are_both_given_and_colours_choose():
    true = [[7200, 3.0, -3.0]] * 200
    table = label(stars := seen(true, 8))
    both = table[table["p_alt"] > 0]
    assert len(both) > 20
    assert both["label_flag"].str.contains("two solutions").all()
    gap = (both["Teff_alt"] - both["Teff"]).abs()
    assert gap.median() > 1000
    assert (both["e_Teff"] > np.sqrt(both["p_alt"]) * gap).all()
    assert (
        np.minimum((both["Teff"] - 7200).abs(), (both["Teff_alt"] - 7200).abs()) < 400
    ).mean() > 0.9
    assert table.loc[table["p_alt"] == 0, "Teff_alt"].isna().all()
    assert (table["Teff"] > 8000).sum() > 5
    assert label(stars, colors_of(true))["Teff"].max() < 7600


def test_masked_pixels_carry_no_weight():
    clean = seen([BHB], 50)
    mask = np.random.default_rng(0).random(len(GRID)) < 0.05
    mask[(GRID > 4300) & (GRID < 4400)] = True
    tables = [
        label(
            Spectra.from_arrays(
                GRID, np.where(mask, x, clean.flux), clean.error, mask=mask, resolution=1800
            )
        )
        for x in (clean.flux, 1000)
    ]
    pd.testing.assert_frame_equal(*tables)
    assert np.all(np.abs(pulls(tables[0], BHB)) < 3)
    assert tables[0]["e_logg_noise"][0] > label(clean)["e_logg_noise"][0]


def test_rotation_a_wrong_velocity_and_the_flux_scale_leave_the_labels():
    clean = seen([DISC], 1e4)
    spun = gaussian_filter1d(clean.flux, 1.5)
    for flux, velocity in [
        (spun, 0),
        (clean.flux, 40),
        (clean.flux, 160),
        (clean.flux * 1e-17, 0),
        (clean.flux * 1e20, 0),
    ]:
        table = label(
            Spectra.from_arrays(GRID, flux, flux / 200, resolution=1800, radial_velocity=velocity)
        )
        assert np.all(np.abs(table[LABELS].to_numpy() - DISC) < [60, 0.05, 0.05])


def test_a_spline_that_has_eaten_the_wings_is_undone():
    stars = seen([STRAGGLER, BHB], 1e4)
    flux = stars.flux.copy()
    kept = np.ones(len(GRID), bool)
    for _ in range(3):  # as laspec does, but with one scatter for all pixels
        continuum = make_smoothing_spline(GRID[kept], flux[0, kept], lam=1e6)(GRID)
        kept &= flux[0] - continuum > -np.std(flux[0] - continuum)
    flux[0] /= continuum
    table = label(Spectra.from_arrays(GRID, flux, flux / 200, resolution=1800))
    assert np.all(np.abs(table[LABELS].to_numpy() - [STRAGGLER, BHB]) < [60, 0.05, 0.05])
    assert list(table["note"].str.contains("already normalised")) == [True, False]


def test_blunter_spectra_are_allowed_for_down_to_half_the_resolution():
    clean, resolution = seen([BHB], 1e4).flux[0], np.array([1000, 800])
    widths = np.sqrt(resolution**-2.0 - 1800.0**-2) / 2.3548 / np.log(GRID[1] / GRID[0])
    flux = np.array([gaussian_filter1d(clean, width) for width in widths])
    table = label(Spectra.from_arrays(GRID, flux, flux / 50, resolution=resolution))
    assert np.all(np.abs(table[LABELS].to_numpy()[0] - BHB) < [60, 0.05, 0.08])
    assert "resolution" in table["reason"][1]


def test_what_the_model_does_not_fit_gets_no_labels():
    flat, emitting = np.ones(len(GRID)), 2 * star(shape=(0, 1, 1)) - star()
    flux = np.array([star(shape=COOL), star(shape=WHITE_DWARF), flat, emitting])
    table = label(Spectra.from_arrays(GRID, *noisy(flux), radial_velocity=0))
    assert table[[*LABELS, "e_Teff", "p_BHB"]].isna().all(axis=None)
    assert (table["label_flag"] == "no fit").all()
    assert table["reason"].str.startswith("no labels").all()
    assert (table["chi2"] > 1.5).all()


def test_unusable_spectra_keep_their_rows(tmp_path):
    good = seen([BHB])
    flux = np.array(
        [good.flux[0], np.full(len(GRID), np.nan), np.where(GRID > 5600, good.flux[0], 0)]
    )
    table = label(
        [
            Spectra.from_arrays(GRID, flux, good.error[0]),
            seen([BHB], 2),
            seen([BHB], velocity=9000, radial_velocity=9000),
        ]
    )
    assert list(table["Teff"].notna()) == [True, False, False, False, False]
    for reason, words in zip(
        table["reason"][1:], ["few pixels", "few pixels", "noisy", "redshift"], strict=True
    ):
        assert words in reason
    (tmp_path / "empty.fits").touch()
    assert "not read" in label(tmp_path / "empty.fits")["reason"][0]


def test_the_edge_is_flagged():
    table = label(seen([[8000, 5.0, -1], [7000, 4, 0], BHB], 1e4))
    assert list(table["label_flag"]) == ["edge", "edge", ""]


def test_any_colour_may_be_missing_and_wrong_ones_are_left_out():
    stars, colors = seen([[9500, 3.5, -2]] * 4, 25), colors_of([[9500, 3.5, -2]] * 4)
    colors.iloc[1, :3], colors.iloc[2], colors.iloc[3] = np.nan, np.nan, [0.3, 0.5, 0.8, 0.35]
    table, without = label(stars, colors), label(stars)
    assert list(table["n_colors"]) == [4, 1, 0, 0]
    assert list(table["label_flag"].str.contains("colours disagree")) == [False, False, False, True]
    np.testing.assert_allclose(table["Teff"][2:], without["Teff"][2:], atol=10)
    assert table["e_Teff"][0] < 0.8 * without["e_Teff"][0]
    pd.testing.assert_frame_equal(label(stars, colors.to_numpy()), table)


def test_colours_correct_a_spectrum_that_is_off_by_the_floor():
    table = label(seen([[7500, 3.0, -1.7]], 300), colors_of([[7850, 3.0, -1.7]]))
    assert table["label_flag"][0] == ""
    assert 7700 < table["Teff"][0] < 7850


def test_the_probability_parts_stars_of_one_metallicity_and_of_one_gravity():
    p = label(seen([BHB, STRAGGLER, [*BHB[:2], 0.1], [10_500, 3.7, -1.5], [9500, 2.1, -1.7]]))[
        "p_BHB"
    ]
    assert list(p > 0.5) == [True, False, False, True, False]


def test_the_probability_is_that_of_draws_from_the_errors():
    mean, covariance = (
        [8600, 3.7, -0.9],
        np.array([[200**2, 30, 10], [30, 0.09, 0.02], [10, 0.02, 0.04]]),
    )
    teff, logg, feh = np.random.default_rng(0).multivariate_normal(mean, covariance, 200_000).T
    weights = []
    for name, (share, g, g_spread, z, z_spread) in populations._POPULATIONS.items():
        gaps = np.column_stack([logg - g - (name == "BHB") * 4.8 * np.log10(teff / 8000), feh - z])
        weights.append(
            share * multivariate_normal([0, 0], [g_spread**2, z_spread**2]).pdf(gaps).mean()
        )
    found = populations.bhb_probability(np.array([[mean]]), covariance[None, None], np.ones((1, 1)))
    assert found[0] == pytest.approx(weights[0] / sum(weights), abs=0.005)


@pytest.mark.parametrize(
    "options",
    [
        {"model": False},
        {"colors": {"j_h": 0}, "color_columns": "ebv"},
        {"model": spectra.Slam()},
        {"ebv": 0.1},
    ],
)
def test_bad_options(options):
    with pytest.raises(OptionError):
        label(seen([BHB]), **options)


def test_interpolated_and_separately_synthesised_spectra(data):
    rng = np.random.default_rng(1)
    true = mocks.uniform(1000, rng)
    _, flux, off_grid, _ = mocks.synthetic("a_star_offgrid")
    cases = [
        (mocks.interpolated(true)[0], true, [20, 0.015, 0.02]),
        (flux, off_grid, [50, 0.04, 0.05]),
    ]
    for flux, labels, limits in cases:
        gaps = label(mocks.observed(flux, np.inf, rng))[LABELS].to_numpy() - labels
        assert np.all(np.sqrt(np.mean(gaps**2, axis=0)) < limits)


@pytest.mark.parametrize("resolution", [4000, None])
def test_sharper_spectra_are_degraded(data, resolution):
    with fits.open(data / "grid" / "a_star_offgrid.fits") as hdus:
        stars = Spectra.from_arrays(
            hdus["WAVELENGTH"].data, hdus["FLUX"].data, resolution=resolution
        )
    gaps = label(stars)[LABELS].to_numpy() - mocks.synthetic("a_star_offgrid")[2]
    assert np.all(np.sqrt(np.mean(gaps**2, axis=0)) < [50, 0.04, 0.05])


def test_miles(data):
    miles = mocks.miles_table()
    table, kind = label(list(miles["file"])), miles["class"]
    is_a = kind.isin(["BHB", "A_dwarf", "A_lowg"])
    assert table["Teff"][is_a].notna().all()
    offsets, scatter = mocks.robust(
        (table[LABELS].to_numpy() - miles[["teff", "logg", "feh"]].to_numpy())[is_a]
    )
    assert np.all(np.abs(offsets) < [150, 0.25, 0.2])
    assert np.all(scatter < [250, 0.45, 0.3])
    chosen = (table["p_BHB"] > 0.5).groupby(kind).sum()
    assert chosen["BHB"] >= (kind == "BHB").sum() - 1
    assert chosen["A_dwarf"] <= 1
    assert chosen["A_lowg"] <= 3
    assert table["Teff"][kind.isin(["G", "K", "M", "B", "hot_HB", "hot_subdwarf"])].isna().all()


def test_a_noisy_metal_poor_g_star_is_not_taken_for_a_hot_giant(data):
    stars = spectra_mocks.observed(spectra_mocks.miles("G"), 10, 40, np.random.default_rng(0))[0]
    table = label(stars)
    assert table["Teff"].isna().mean() > 0.75
    assert (table["Teff"].isna() | (table["label_flag"] != "")).mean() > 0.95


def test_halo_mocks_are_purer_than_by_the_cuts(data):
    rng = np.random.default_rng(1)
    stars = mocks.observed(mocks.interpolated(mocks.halo_stars(300, rng))[0], 30, rng)
    table = spectra.classify(stars, label=True)
    ours, cuts = table["p_BHB"] > 0.5, table["Type"] == "BHB"
    assert ours[:300].mean() > 0.9
    assert ours[300:].sum() / ours.sum() < 0.5 * cuts[300:].sum() / cuts.sum()


@given(st.integers(0, 2**32 - 1))
def test_junk_raises_nothing_and_spoils_no_neighbour(seed):
    rng, good = np.random.default_rng(seed), seen([BHB] * 12, 50)
    flux, error = good.flux.copy(), good.error.copy()
    for row in range(1, 12):
        where = (
            rng.random(len(GRID)) < rng.choice([0.01, 0.5, 1])
            if row % 2
            else rng.uniform(3700, 6000) < GRID
        )
        junk = rng.choice([0, -1, 1e-30, 1e30, np.inf, np.nan, 1]) * rng.lognormal(
            0, rng.choice([0, 3]), where.sum()
        )
        (flux if rng.random() < 0.6 else error)[row, where] = junk
    colors = rng.choice([np.nan, 0.1, -2.5, 7.0], (12, 4))
    colors[0] = np.nan
    table = label(Spectra.from_arrays(GRID, flux, error, resolution=1800), colors)
    assert table["Teff"][0] == pytest.approx(label(good[0])["Teff"][0], abs=1)
    assert (table["Teff"].isna() == (table["reason"] != "")).all()
    assert (table["Teff"].isna() | (table["e_Teff"] > 0) & table["p_BHB"].between(0, 1)).all()


def test_jax_and_numpy_give_the_same_labels(monkeypatch):
    import jax

    true = mocks.uniform(11, np.random.default_rng(0))
    stars, colors = seen(true, 40), colors_of(true)
    monkeypatch.setattr(devices, "has_gpu", lambda: False)
    with pytest.raises(OptionError, match="JAX finds no GPU"):
        label(stars, gpu=True)
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    monkeypatch.setattr(devices, "GPU_BLOCK", 8)
    compiled = devices._compiled.cache_info()
    found, expected = label(stars, colors, gpu=True), label(stars, colors)
    assert devices._compiled.cache_info().hits > compiled.hits
    assert np.abs(pulls(found, expected[LABELS].to_numpy())).max() < 0.1  # where searches stop
    pd.testing.assert_frame_equal(found, expected, rtol=0.01, atol=0.01)
    assert jax.numpy.ones(1).dtype == np.float32


def test_threads_change_no_label(monkeypatch):
    monkeypatch.setattr(measuring, "CHUNK_PIXELS", 3 * len(GRID))
    true = mocks.uniform(14, np.random.default_rng(0))
    stars, colors, tables = seen(true), colors_of(true), []
    for count in (1, 2):
        with threadpool_limits(count):
            tables.append(label(stars, colors))
    pd.testing.assert_frame_equal(*tables, check_exact=True)
