"""Training, on toy stars whose lines are known in closed form."""

import gzip
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy.ndimage import gaussian_filter1d
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from galmass import CatalogError, ModelFileError, OptionError, SpectrumError, spectra
from galmass.cli import main
from galmass.spectra import Slam, Spectra, label, load_model, train
from galmass.spectra.slam import storage, svr, synthetic
from galmass.spectra.slam.resampling import pixel_grid

from support.fake_spectra import to_air
from support.io_failures import Touch

WAVELENGTH = np.arange(5000.0, 5300)
QUICK = {"components": 6, "C": 3, "gamma": 0.3, "epsilon": 0.002}
OPTIONS = ["--components", "6", "--C", "3", "--gamma", "0.3", "--epsilon", "0.002", "-q"]


def toy(labels, wavelength=WAVELENGTH):
    """The first label deepens two lines and weakens a third; the second widens a fourth."""
    a, b = np.asarray(labels, float).T[:2, :, None]

    def line(centre, width=3):
        return np.exp(-0.5 * ((wavelength - centre) / width) ** 2)

    depth = a * line(5050) + a**2 * line(5110) + (1 - a) * line(5240) + line(5180, 3 + 4 * b)
    return 40 * np.exp(-0.6 * depth) * (wavelength / 5000) ** (2 * a)


def draw(count, seed=0):
    return np.random.default_rng(seed).uniform(*[(0, 1), (0.1, 0.9)][bool(seed)], (count, 2))


@pytest.fixture(scope="module")
def slam():
    labels = pd.DataFrame(draw(150), columns=["depth", "width"])
    return Slam(WAVELENGTH, **QUICK).fit(toy(labels), labels)


def test_the_fast_model_is_scikit_learns():
    rng = np.random.default_rng(0)
    points, others, widths = rng.random((300, 3)), rng.random((200, 3)), np.array([0.2, 0.4, 0.6])
    targets = np.sin(points @ rng.normal(0, 3, (3, 4)))
    solvers = svr.solvers(
        svr.Examples(points, targets, np.ones(300)), widths, svr.Tuning(10, 0.001, ())
    )

    def theirs(x):
        return np.column_stack([solver.predict(x / widths) for solver in solvers])

    ours = svr.joined(solvers, points, widths)
    values, slopes = ours.with_slopes(others)
    np.testing.assert_allclose([ours(others), values], [theirs(others)] * 2, atol=1e-9, rtol=0)
    for axis, step in enumerate(1e-5 * np.eye(3)):
        np.testing.assert_allclose(
            slopes[:, axis], (theirs(others + step) - theirs(others - step)) / 2e-5, atol=1e-5
        )


@pytest.mark.parametrize(("noise", "penalty", "epsilon"), [(0, 3, 0.002), (0.1, 0.3, 0.03)])
def test_a_rehearsal_is_nearly_scikit_learns_solution(noise, penalty, epsilon):
    rng = np.random.default_rng(0)
    points, others, waves = rng.random((200, 2)), rng.random((200, 2)), rng.normal(0, 3, (2, 3))
    targets = 2 + np.sin(points @ waves) + noise * rng.normal(size=(200, 3))
    stars = svr.Examples(points, targets, rng.uniform(0.1, 1, 200))
    ours, theirs = (
        fit(stars, np.array([0.2, 0.4]), svr.Tuning(penalty, epsilon, ()))(others)
        for fit in (svr.rehearsed, svr.solved)
    )
    assert np.abs(ours - theirs).mean() < epsilon / 2  # scikit-learn stops within epsilon


def test_any_labels_come_back_with_their_covariance(slam):
    true = draw(300, seed=1)
    assert np.abs(slam.predict(toy(true)) - true).max() < 0.01
    error = toy(true) / 30
    found, covariance = slam.predict(
        toy(true) + error * np.random.default_rng(2).normal(size=error.shape),
        error=error,
        return_cov=True,
    )
    distances = np.vecdot(
        found - true, np.linalg.solve(covariance, (found - true)[..., None])[..., 0]
    )
    assert distances.mean() == pytest.approx(2, abs=0.4)
    assert np.isnan(slam.predict(np.full((1, 300), np.nan))).all()


def test_arrays_on_other_pixels_are_refused(slam):
    with pytest.raises(SpectrumError, match="the model's 300 pixels"):
        slam.predict(toy(draw(2), WAVELENGTH[::2]))


def test_scikit_learns_conventions(slam):
    assert clone(slam).get_params().keys() == slam.get_params().keys()
    with pytest.raises(NotFittedError):
        clone(slam).predict(toy(draw(1)))
    labels = draw(90) * [1, 0]
    assert cross_val_score(Slam(**QUICK), toy(labels), labels[:, 0], cv=2).min() > 0.999
    assert Slam(**QUICK).fit(toy(labels), labels[:, 0]).predict(toy(labels)).shape == (90,)


def test_the_search_suits_the_noise_and_large_sets_rest_on_a_part():
    labels = draw(240)
    flux = toy(labels) * (1 + 0.1 * np.random.default_rng(0).normal(size=(240, 300)))
    exact = Slam(components=4, max_support=150).fit(toy(labels), labels)
    rough = Slam(components=4).fit(flux, labels, error=flux / 10)
    assert exact.best_params_["epsilon"] < rough.best_params_["epsilon"]
    assert len(exact.model_.regressions.support) == 150
    true = draw(50, seed=1)
    assert np.abs(exact.predict(toy(true)) - true).max() < 0.01
    assert np.abs(rough.predict(toy(true)) - true).std() < 0.02


def test_a_star_or_pixels_without_weight_do_not_train(slam):
    labels, test = draw(150), toy(draw(20, seed=1))
    flux, ivar = toy(labels), 1e8 / toy(labels) ** 2
    with_bad = np.insert(flux, 7, 1000, 0), np.insert(labels, 7, 0.5, 0)
    found = Slam(WAVELENGTH, **QUICK).fit(*with_bad, ivar=np.insert(ivar, 7, 0, 0))
    np.testing.assert_allclose(found.predict(test), slam.predict(test), atol=1e-6)

    mask = np.random.default_rng(0).random(flux.shape) < 0.1
    mask[:, 45:50] = True
    holed = Slam(WAVELENGTH, **QUICK).fit(np.where(mask, 1000, flux), labels, ivar=ivar * ~mask)
    assert np.abs(holed.predict(test) - draw(20, seed=1)).max() < 0.02


def test_noisy_stars_and_placeholders_do_not_spoil_a_model():
    labels, snr = draw(200), np.repeat([200, 5, 2], [160, 20, 20])[:, None]
    error = toy(labels) / snr
    flux = toy(labels) + error * np.random.default_rng(0).normal(size=error.shape)
    labels[0, 0] = -9999
    with pytest.warns(UserWarning, match="good pixels: 2[0-9] stars"):
        found = Slam(**QUICK).fit(flux, labels, error=error)
    assert np.abs(found.predict(toy(draw(50, seed=1))) - draw(50, seed=1)).max() < 0.02


def test_scikit_learn_splits_spectra_of_any_resolution():
    labels = draw(90)
    stars = Spectra.from_arrays(WAVELENGTH, toy(labels), 0.1, radial_velocity=0, resolution=25_000)
    slam = Slam(WAVELENGTH[5:-5], resolution=25_000, **QUICK)
    assert cross_val_score(slam, stars, labels, cv=2).min() > 0.99


def test_a_model_predicts_by_name_and_only_within_its_range(slam):
    flux, _ = slam.model_.predict(pd.DataFrame({"width": [0.6, 2], "depth": 0.3}))
    np.testing.assert_array_equal(flux[0], slam.model_.predict([[0.3, 0.6]] * 2)[0][0])
    assert np.isnan(flux[1]).all()
    with pytest.raises(OptionError, match="depth, width"):
        slam.model_.predict([0.3])


def test_label_takes_any_model_and_resamples_to_it(slam):
    fine = np.arange(4950, 5400, 0.3)
    stars = Spectra.from_arrays(
        fine * 1.001, toy([[0.3, 0.6]], fine), 0.1, radial_velocity=299.8, resolution=1800
    )
    table = label(stars, model=slam)
    np.testing.assert_allclose(table[["depth", "width"]], [[0.3, 0.6]], atol=0.01)
    assert "depth_width_corr" in table
    assert "p_BHB" not in table
    with pytest.raises(OptionError, match="without colours"):
        label(stars, {"bp_rp": 0.1}, model=slam)
    with pytest.raises(OptionError, match="only arrays"):
        label(stars, model=Slam(**QUICK).fit(toy(draw(40)), draw(40)))
    with pytest.raises(SpectrumError, match="300 pixels"):
        slam.predict(toy([[0.3, 0.6]], fine))


def test_colours_train_though_some_are_missing():
    labels = draw(120)
    colors = pd.DataFrame({"bp_rp": labels[:, 0], "j_h": np.nan, "g_rp": labels[:, 1]})
    colors.loc[::5, "g_rp"] = np.nan
    model = Slam(**QUICK).fit(toy(labels), labels, colors=colors).model_
    assert model.colors == ("g_rp", "bp_rp")
    np.testing.assert_allclose(model.predict([0.4, 0.7])[1], [[0.7, 0.4]], atol=0.02)


@pytest.mark.parametrize(
    ("options", "labels", "words"),
    [
        ({"C": -1}, draw(40), "C must be"),
        ({"gamma": "scale"}, draw(40), "gamma must be"),
        ({"cv": 1}, draw(40), "cv must be"),
        ({}, draw(30), "labels for 30"),
        ({}, draw(40) * [1, 0], "same label_1"),
        ({}, np.full((40, 1), "hot"), "must be numbers"),
    ],
)
def test_bad_training_input(options, labels, words):
    with pytest.raises(OptionError, match=words):
        Slam(**options).fit(toy(draw(40)), labels)


def test_a_saved_model_is_plain_arrays_and_gives_the_same_labels(slam, tmp_path):
    slam.save(path := tmp_path / "toy.npz")
    with np.load(path, allow_pickle=False) as arrays:
        assert {arrays[name].dtype.kind for name in arrays} <= set("fiU")
    stars = Spectra.from_arrays(WAVELENGTH, toy(draw(5, seed=1)), 0.1, radial_velocity=0)
    pd.testing.assert_frame_equal(label(stars, model=path), label(stars, model=slam))
    with pytest.raises(FileExistsError):
        slam.save(path)
    assert storage._BUILT_IN.stat().st_size < 3e6
    assert "Castelli" in load_model().credit


def test_a_model_of_format_1_opens():
    model = load_model(Path(__file__).parent / "data" / "labels-format-1.npz")
    stars = Spectra.from_arrays(
        WAVELENGTH, toy([[0.3, 0.6]]), 0.1, radial_velocity=0, resolution=1800
    )
    np.testing.assert_allclose(
        label(stars, model=model)[["depth", "width"]], [[0.3, 0.6]], atol=0.01
    )


def test_bad_model_files(slam, tmp_path):
    slam.save(good := tmp_path / "good.npz")
    with np.load(good) as file:
        arrays = dict(file)
    ran, bad = tmp_path / "ran", tmp_path / "bad.npz"
    for change, words in [
        ({"galmass_label_model": 2}, "newer galmass"),
        ({"credit": np.array(Touch(ran), object)}, "not a label model"),
        ({"dual": arrays["dual"][1:]}, "'dual' is damaged"),
        ({"mean": np.nan * arrays["mean"]}, "'mean' is damaged"),
        ({"upper": arrays["lower"]}, "do not belong together"),
    ]:
        np.savez(bad, **arrays | change)
        with pytest.raises(ModelFileError, match=words):
            load_model(bad)
    for content in (b"", good.read_bytes()[:5000], pickle.dumps(Touch(ran))):
        bad.write_bytes(content)
        with pytest.raises(ModelFileError, match="not a label model"):
            load_model(bad)
    with zipfile.ZipFile(bad, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("mean.npy", bytes(501_000_000))
    with pytest.raises(ModelFileError, match="over 500 MB"):
        load_model(bad)
    assert not ran.exists()


FINE = 4950 * np.exp(np.arange(1500) / 20_000)
AXES = {
    "[Fe/H]": (-2, 1, 3),
    "[a/Fe]": (0, 0.25, 3),
    "log10(micro)": (0, 0.3, 2),
    "Teff": (8000, 500, 5),
}


def ferre_star(feh, alpha, micro, teff, wavelength=FINE):
    flux = toy(np.column_stack([(teff - 8000) / 2000, (feh + 2) / 2]), wavelength)
    return flux * np.exp(-np.outer(alpha + 2 * micro, np.exp(-(((wavelength - 5280) / 4) ** 2))))


def write_ferre(path, extra="", binary=False, hole=None, air=False):
    nodes = np.meshgrid(*(a + b * np.arange(n) for a, b, n in AXES.values()), indexing="ij")
    flux = ferre_star(*(x.ravel() for x in nodes))
    if hole is not None:
        flux[hole] = 0
    starts, steps, counts = (" ".join(map(str, x)) for x in zip(*AXES.values(), strict=True))
    start, end = np.log(to_air(FINE) if air else FINE)[[0, -1]]
    lines = [
        " &SYNTH",
        " n_of_dim = 4",
        f" N_P = {counts}",
        f" LLIMITS = {starts}",
        f" STEPS = {steps},",
    ]
    lines += [f" LABEL({i}) = '{name}'" for i, name in enumerate(AXES, 1)]
    lines += [
        f" NPIX = 1500, WAVE = {start} {(end - start) / 1499}",
        " LOGW = 2",
        f" VACUUM = {int(not air)}",
    ]
    lines += [" RESOLUTION = 8000", " COMMENTS1 = 'NPIX = 3, a/b'", extra, " /"]
    if binary:
        flux.astype("<f4").tofile(path.with_suffix(".unf"))
    else:
        lines += [" ".join(f"{x:.6e}" for x in row) for row in flux]
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
        file.write("\n".join(lines) + "\n")
    return path


def read_ferre(path, names=None, **fixed):
    request = synthetic.Request(pixel_grid((5000, 5300), 1800), 1800, names, fixed, [])
    return synthetic.read_ferre(path, request)


def test_ferre_axes_are_held_as_in_the_paper_in_every_form(tmp_path):
    stars = read_ferre(write_ferre(tmp_path / "grid.dat"))
    assert stars.names == ("Teff", "FeH")
    teff, feh = stars.labels.T
    flux = ferre_star(feh, (-feh / 3).clip(0, 0.5), np.log10(1.5), teff)
    flux = gaussian_filter1d(flux, 20_000 * np.sqrt(1800.0**-2 - 8000.0**-2) / 2.3548)
    expected = np.array([np.interp(stars.wavelength, FINE, row) for row in flux])
    np.testing.assert_allclose(
        stars.seen.flux, expected / expected.mean(axis=1, keepdims=True), rtol=0.004
    )
    for name, options in [("a.hdr", {"binary": True}), ("b.dat.gz", {}), ("c.dat", {"air": True})]:
        other = read_ferre(write_ferre(tmp_path / name, **options))
        np.testing.assert_allclose(other.seen.flux, stars.seen.flux, rtol=1e-3)
    assert read_ferre(tmp_path / "a.unf", ["[Fe/H]", "[a/Fe]"], teff=8250).labels.shape == (9, 2)


def test_ferre_segments_are_joined(tmp_path):
    lines = write_ferre(path := tmp_path / "grid.dat").read_text().splitlines()
    whole, end = read_ferre(path), lines.index(" /")
    parts = [f" &SYNTH\n NPIX = 750\n WAVE = {np.log(FINE[i])} 5d-5\n /" for i in (0, 750)]
    path.write_text("\n".join([*lines[:end], " MULTI = 2", " /", *parts, *lines[end + 1 :]]))
    np.testing.assert_allclose(read_ferre(path).seen.flux, whole.seen.flux, rtol=1e-5)


def test_ferres_own_sample_has_the_grids_spectra(data):
    request = synthetic.Request(pixel_grid((3940, 4110), 1800), 1800, None, {}, [])
    sample = synthetic.read_ferre(data / "grid" / "ferre_sample.dat", request)
    grid = synthetic.read_fits(data / "grid" / "a_star_grid.fits", request)
    rows = [(grid.labels == labels).all(axis=1).argmax() for labels in sample.labels]
    assert len(set(rows)) == 24
    np.testing.assert_allclose(sample.seen.flux, grid.seen.flux[rows], rtol=1e-4)


def test_the_command_trains_on_a_grid_with_a_hole(tmp_path, capsys):
    grid, out = write_ferre(tmp_path / "grid.dat", hole=-21), tmp_path / "out"
    command = ["train", str(grid), "-o", str(out), "--size", "150", "--credit", "A toy", *OPTIONS]
    assert main(command) == 0
    report = (out / "model-report.txt").read_text()
    assert all(
        words in report for words in ["A toy", "[a/Fe] was held", "Missing models", "coverage"]
    )
    assert {x.name for x in out.glob("*.png")} == {"model-tests.png", "model-noise.png"}
    flux = ferre_star(*np.array([[-1.3], [0.43], [0.176], [8700]]))
    table = label(
        Spectra.from_arrays(FINE, flux, 0.1, radial_velocity=0, resolution=8000),
        model=out / "model.npz",
    )
    assert np.all(np.abs(table[["Teff", "FeH"]].to_numpy() - [8700, -1.3]) < [40, 0.1])
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("extra", "cut", "options", "words"),
    [
        (" NPCA = 5", 0, {}, "sets NPCA"),
        (" N_P = 3000 3000 3000 5", 0, {}, "20,000,000 models"),
        (" NPIX = 1400", 0, {}, "1,500 values"),
        ("", 3, {}, "promises 90 models, but it has only 87"),
        ("", 0, {"resolution": 9000}, "R = 8000"),
        ("", 0, {"wavelength_range": (6000, 7000)}, "covers 4950 to"),
        ("", 0, {"labels": ["Teff"]}, "FeH must be among"),
        ("", 0, {"fix": {"logg": 3}}, "no logg"),
        ("", 0, {"fix": {"teff": 3}}, "8000 to 10000"),
        ("", 0, {"size": 10**9}, "too many"),
    ],
)
def test_bad_grids(tmp_path, extra, cut, options, words):
    lines = write_ferre(path := tmp_path / "grid.dat", extra).read_text().splitlines()
    path.write_text("\n".join(lines[: len(lines) - cut]))
    with pytest.raises((OptionError, SpectrumError), match=words):
        train(path, **options)


def write_stars(folder, labels, error=0.0, extra_line=0.0):
    rng, wavelength = np.random.default_rng(3), np.arange(4980.0, 5320)
    flux = toy(labels, wavelength) * (1 - extra_line * np.exp(-(((wavelength - 5053) / 4) ** 2)))
    header = {"CRVAL1": 4980.0, "CDELT1": 1.0, "CRPIX1": 1, "CTYPE1": "WAVE", "VACUUM": True}
    for i, row in enumerate(flux):
        fits.writeto(
            folder / f"{i}.fits", row * (1 + 0.005 * rng.normal(size=len(row))), fits.Header(header)
        )
    table = pd.DataFrame(labels + error * rng.normal(size=labels.shape), columns=["Depth", "width"])
    table.assign(File=[f"{i}.fits" for i in range(len(flux))]).to_csv(
        folder / "stars.csv", sep=";", index=False
    )
    return folder / "stars.csv"


def test_observed_stars_train_and_their_labels_errors_become_the_floor(tmp_path):
    listed = write_stars(tmp_path, draw(150), error=0.03)
    (tmp_path / "0.fits").unlink()
    found = train(
        listed, labels=["depth", "width"], **QUICK | {"C": 0.3, "epsilon": 0.02}, progress=False
    )
    assert found.size == len(found.tests) == 149
    assert "no such file" in found.summary()
    np.testing.assert_allclose(found.tests[["e_depth", "e_width"]].median(), 0.03, rtol=0.35)
    np.testing.assert_allclose(found.model.floor.mean(axis=0), 0.03, rtol=0.35)
    with pytest.raises(CatalogError, match="Name its labels"):
        train(listed)


def test_reference_stars_teach_a_grid_its_error(tmp_path):
    labels = np.stack(np.meshgrid(*[np.linspace(0, 1, 6)] * 2), -1).reshape(-1, 2)[::-1]
    flux = fits.ImageHDU(toy(labels, FINE), fits.Header({"RESOLUT": 1800}), "FLUX")
    table = Table(labels, names=["depth", "width"])
    table["j_h"] = np.where(labels[:, 0] > 0, 0.1, np.nan)
    table = fits.BinTableHDU(table, name="LABELS")
    fits.HDUList([fits.PrimaryHDU(), flux, fits.ImageHDU(FINE, name="WAVELENGTH"), table]).writeto(
        tmp_path / "grid.fits"
    )
    listed = write_stars(tmp_path, true := draw(40, seed=1), extra_line=0.1)
    options = {"labels": ["depth", "width"], "size": 150, "progress": False, **QUICK}
    naive = train(tmp_path / "grid.fits", **options)
    assert naive.model.colors == ()
    taught = train(tmp_path / "grid.fits", reference=listed, **options)
    files = [tmp_path / f"{i}.fits" for i in range(40)]
    before = (spectra.label(files, model=naive)["depth"] - true[:, 0]).mean()
    after = (taught.reference["depth"] - taught.reference["true_depth"]).mean()
    assert abs(after) < 0.3 * abs(before)
    synthetic_stars = Spectra.from_arrays(
        FINE, toy(true, FINE), 0.1, radial_velocity=0, resolution=1800
    )
    assert np.abs(label(synthetic_stars, model=taught)["depth"] - true[:, 0]).max() < 0.01
