"""Cleaning, indices, Balmer profiles and velocities."""

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d

from galmass import OptionError
from galmass.spectra import BANDS, Spectra, balmer_profiles, classify, line_indices, read
from galmass.spectra.cleaning import cleaned

from support import balmer_peer
from support.fake_spectra import (
    BHB,
    CENTRES,
    COOL,
    GRID,
    LIGHT,
    STRAGGLER,
    noisy,
    star,
    to_air,
    width,
)

LINES = "Hbeta", "Hgamma", "Hdelta"
AT_REST = {"radial_velocity": 0, "resolution": 1800}
NUMBERS = "^(e_|EW_|H.*_(D20|fm|b|c)$|radial)"


def columns(measure):
    return [f"{line}_{measure}" for line in LINES]


def gaussian(wavelength, centre, area, fwhm):
    sigma = fwhm / 2.35482
    return area / (sigma * np.sqrt(2 * np.pi)) * np.exp(-0.5 * ((wavelength - centre) / sigma) ** 2)


def pixels_of(*arrays, **options):
    pixels = cleaned(
        Spectra.from_arrays(*arrays, **options), np.array([4000.0]), np.array([5000.0])
    )
    return [part[0] for part in pixels]


def test_indices_are_laspecs(spectra_data):
    reference = pd.read_csv(spectra_data / "reference_indices.csv").query("native")
    is_noise = reference["file"].str.contains("spec-1947|sp03-045")  # laspec itself is unstable
    reference = reference[~is_noise].reset_index()
    in_air, paths = reference["frame"] == "air", [spectra_data / x for x in reference["file"]]
    spectra = read(paths)
    for row in np.flatnonzero(in_air):  # these rows of the table were measured in air
        header = fits.getheader(paths[row])
        pixel = np.arange(spectra.flux.shape[1]).clip(max=header["NAXIS1"] - 1)
        air = header["CRVAL1"] + header["CDELT1"] * (pixel + 1 - header["CRPIX1"])
        assert_allclose(to_air(spectra.wavelength[row]), air, 0, 1e-6)
        spectra.wavelength[row] = air
    ours = line_indices(spectra, clean=False)[[f"EW_{name}" for name in BANDS]].to_numpy()
    theirs = reference[list(BANDS)].to_numpy()
    assert np.isfinite(theirs).sum() > 4000
    assert_allclose(ours[np.isfinite(theirs)], theirs[np.isfinite(theirs)], 0, 1e-4)


@given(st.floats(-0.002, 2), st.floats(0.1, 3), st.integers(-30, 30))
def test_a_users_band_holds_the_area_of_a_line(redshift, area, magnitude):
    flux = 10.0**magnitude * (1 + GRID / 3000) * (1 - gaussian(GRID, 5500, area, 6))
    options = {"radial_velocity": LIGHT * redshift / 3, "resolution": 900}
    spectra = Spectra.from_arrays(GRID * (1 + redshift / 3), flux, flux / 100, **options)
    result = line_indices(spectra, {"mine": [(5480, 5520), (5450, 5480), (5520, 5560)]})
    assert result["EW_mine"][0] == pytest.approx(area, abs=1e-4)


def test_missing_indices_have_reasons_and_bad_bands_are_refused():
    spectra = Spectra.from_arrays(GRID[:1500], star()[:1500], **AT_REST)
    result = line_indices(spectra, ["hbeta", "Halpha"]).iloc[0]
    assert (np.isnan(result.EW_Halpha), result.reason) == (True, "EW_Halpha: too few good pixels")
    assert result.EW_Hbeta > 5
    for bands in ("Lyman", {"x": (1, 2)}, {"x": [(4, 5), (6, 7), (1, 2)]}, []):
        with pytest.raises(OptionError):
            line_indices(spectra, bands)


@given(st.floats(0.45, 0.8), st.floats(5, 13), st.floats(1.0, 1.5), st.floats(-600, 600))
def test_profiles_are_those_of_the_closed_form(depth, b, c, velocity):
    flux = star(GRID, (depth, b, c), velocity)
    result = balmer_profiles(Spectra.from_arrays(GRID, flux, flux / 1e4, resolution=1800)).iloc[0]
    assert result.radial_velocity == pytest.approx(velocity, abs=2)
    lowest = [
        (flux / star(GRID, (0, 1, 1), velocity))[np.abs(GRID - centre) < 15].min()
        for centre in CENTRES
    ]
    for measure, expected in {"D20": width((depth, b, c)), "fm": lowest, "b": b, "c": c}.items():
        assert_allclose(result[columns(measure)].astype(float), expected, 0.015)


def test_sersic_fits_are_as_good_as_scipys_on_cusps_in_noise():
    shapes = [(0.7, 8, c) for c in np.linspace(0.6, 1.3, 40)]
    flux, error = noisy(np.array([star(GRID, shape) for shape in shapes]), 50)
    excess = balmer_peer.excess_squares(Spectra.from_arrays(GRID, flux, error, **AT_REST))
    assert len(excess) == 120
    assert np.mean(excess < 1e-5) >= 0.99


def test_real_a_stars_against_scipy_and_the_reference(spectra_data):
    spectra = read([spectra_data / name for name in ("miles", "lamost_dr8")])
    table = classify(spectra)
    assert np.mean(balmer_peer.excess_squares(spectra[table["A_star"].to_numpy()]) < 1e-6) >= 0.99
    reference = pd.read_csv(spectra_data / "reference_balmer.csv", index_col="file")
    reference = reference.loc[table["file"].str.extract(r"(\w+/[^/]+)$")[0]].set_axis(table.index)
    for ours, theirs, within in [("D20", "D02", 0.3), ("fm", "fm", 0.01), ("b", "b", 0.01)]:
        assert (table[f"Hgamma_{ours}"] - reference[f"{theirs}_gamma"]).abs().median() < within


@pytest.mark.parametrize("snr", [10, 100])
def test_noise_hardly_biases_a_measure_and_the_errors_match_it(snr):
    clear = gaussian_filter1d(star(shape=(0.75, 9.5, 1), velocity=300), 1.0)
    truth = classify(Spectra.from_arrays(GRID, clear, clear / 1e4, resolution=1800)).iloc[0]
    table = classify(
        Spectra.from_arrays(GRID, *noisy(np.tile(clear, (300, 1)), snr), resolution=1800)
    )
    for name in ("EW_Hgamma", "EW_G4300", "Hbeta_D20", "Hgamma_fm", "Hdelta_b", "Hgamma_c"):
        error = table[f"e_{name}"].median()
        assert abs(table[name].median() - truth[name]) < 0.3 * error + 0.005 * abs(truth[name]), (
            name
        )
        assert 0.7 < table[name].std() / error < 1.3, name
    assert abs(table["radial_velocity"].mean() - 300) < 4
    assert table["radial_velocity"].std() < 1.1 * table["radial_velocity_error"].median()


def test_spikes_dips_and_bad_pixels_go_and_lines_stay():
    clear = star() * (1 - sum(gaussian(GRID, at, 1.2, 2.5) for at in np.arange(4500, 4560, 10.3)))
    flux, error = noisy(clear, 200)
    core = np.searchsorted(GRID, CENTRES[1])
    changes = {500: 3, 600: 0.5, 650: 2, 651: 4, 1000: 0.2, 1001: 0.1, 1050: -1, 1060: np.nan}
    changes |= {core: 2, 1100: 1.5, 1101: 5, 1102: 1.5}
    flux[list(changes)] *= list(changes.values())
    error[[1150, 1160]] = np.inf, 1e6
    wavelength, _, _, good = pixels_of(GRID, flux, error, mask=GRID[1170] == GRID, **AT_REST)
    lost = np.searchsorted(GRID, wavelength[~good])
    assert lost.tolist() == sorted([*changes, 1150, 1160, 1170])


@pytest.mark.parametrize(("power", "step"), [(2200, 0.8), (4000, 0.45), (30_000, 0.04)])
def test_sharp_spectra_are_degraded_to_lamosts_resolution(power, step):
    grid = np.arange(3950, 5050, step)
    flux = 1 - gaussian(grid, CENTRES[1], 0.3 * step, max(CENTRES[1] / power, 2.4 * step))
    wavelength, flux, _, good = pixels_of(grid, flux, 1e-3, resolution=power)
    near = good & (np.abs(wavelength - CENTRES[1]) < 8)
    depth = 1 - flux[near] / np.median(flux[good])
    spread = np.average((wavelength[near] - CENTRES[1]) ** 2, weights=depth)
    assert 2.35482 * np.sqrt(spread) == pytest.approx(CENTRES[1] / 1800, 0.02)


def test_degrading_is_a_gaussian_filter():
    fine = np.exp(np.arange(np.log(3900), np.log(5100), 1e-5))
    flux = star(fine) * (1 - sum(gaussian(fine, centre, 0.5, 0.8) for centre in CENTRES))
    wavelength, ours, _, good = pixels_of(fine, flux, flux / 1e3, resolution=40_000)
    ratio = ours / np.interp(wavelength, fine, gaussian_filter1d(flux, 1e5 / 1800 / 2.35482))
    assert_allclose(ratio[good][3:-3], np.median(ratio), 0.01)


@pytest.mark.parametrize(
    ("gone", "reason"),
    [
        ((4830, 4900), "Hbeta: too few good pixels"),
        ((4859, 4867), "Hbeta: the core is masked"),
        ((4925, 9999), "Hbeta: no continuum on one side"),
    ],
)
def test_one_lost_line_has_a_reason_and_the_others_classify(gone, reason):
    flux, error = noisy(star())
    for keep in (None, (gone[0] > GRID) | (gone[1] < GRID)):
        mask = (gone[0] < GRID) & (gone[1] > GRID)
        arrays = [x[... if keep is None else keep] for x in (GRID, flux, error, mask)]
        result = classify(Spectra.from_arrays(*arrays[:3], mask=arrays[3], resolution=1800)).iloc[0]
        assert (result.reason, result.Hbeta_FLAG, result.Type) == (reason, "", "BHB")
        assert result.radial_velocity == pytest.approx(0, abs=20)


def test_fine_or_uneven_pixels_measure_as_coarse_ones_do():
    fine = np.arange(3950, 5050, 0.03)
    uneven = np.append(np.arange(3950, 4500, 0.1), np.arange(4500, 5050))
    expected = classify(Spectra.from_arrays(GRID, gaussian_filter1d(star(), 1), 1, resolution=1800))
    flux = star(fine) + np.random.default_rng(0).normal(0, 250, (20, len(fine)))  # a S/N of 2
    for arrays in [(fine, flux, 250), (uneven, star(uneven), 1)]:
        table = classify(Spectra.from_arrays(*arrays, radial_velocity=0, resolution=30_000))
        assert_allclose(table[columns("fm")].mean(), expected[columns("fm")].mean(), atol=0.02)
        assert table["EW_Hgamma"].mean() == pytest.approx(expected["EW_Hgamma"][0], abs=0.4)


@pytest.mark.parametrize("half", [1, 4, 8])
def test_the_error_of_an_index_covers_a_gap_in_the_core(half):
    masks = np.abs(GRID - CENTRES[1]) < [[0], [half]]
    spectra = Spectra.from_arrays(GRID, [star()] * 2, 0.1, mask=masks, **AT_REST)
    whole, bridged = line_indices(spectra, "Hgamma").itertuples()
    assert 0.3 < (whole.EW_Hgamma - bridged.EW_Hgamma) / bridged.e_EW_Hgamma < 2


def test_a_result_does_not_depend_on_its_batch():
    grids = [GRID, np.arange(3990, 4950, 0.1), GRID[300:1400], np.arange(5500.0, 9000)]
    fluxes = [noisy(star(grid, shape), 30)[0] for grid in grids for shape in (BHB, STRAGGLER, COOL)]
    grids = [grid for grid in grids for _ in range(3)]
    together = classify(Spectra.from_arrays(grids, fluxes))
    alone = pd.concat([classify(Spectra.from_arrays(*x)) for x in zip(grids, fluxes, strict=True)])
    assert_allclose(together.filter(regex=NUMBERS), alone.filter(regex=NUMBERS), 2e-3, 1e-3)
    assert together["reason"].tolist() == alone["reason"].tolist()


@given(st.integers(0, 10_000), st.booleans())
def test_whatever_the_flux_a_missing_value_has_a_reason(seed, clean):
    rng = np.random.default_rng(seed)
    flux, error = noisy(np.tile(star(shape=rng.uniform([-1, 1, 0.3], [1, 60, 4])), (8, 1)), 1, seed)
    flux = flux * (share := 10 ** rng.uniform(-3, 0, (8, 1))) + error * (1 - share)
    for row in flux:
        start = rng.integers(300, 1300)
        row[start : start + rng.integers(400)] = rng.choice([0, np.nan, np.inf, -5, 1e30])
    spectra = Spectra.from_arrays(GRID, flux, np.abs(error) * share)
    for function in (classify, balmer_profiles, line_indices):
        table = function(spectra, clean=clean)
        lacks = ~np.isfinite(table.filter(regex=NUMBERS.replace("|radial", ""))).all(axis=1)
        assert (table["reason"][lacks] != "").all()
        assert table["note"][table["radial_velocity"].isna()].str.contains("no velocity").all()
