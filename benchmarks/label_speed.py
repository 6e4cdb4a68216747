"""Labelling and training, beside what astroslam runs: python benchmarks/label_speed.py [train]

astroslam does not import on a current Python. It fits one of scikit-learn's SVRs to each pixel,
with a search over C and gamma, and finds labels with SciPy's least_squares. That is done here for
a few pixels, and scaled to the paper's 1,905. Times are CPU times on one thread, if not stated.
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from timeit import repeat

import numpy as np
from common import header, row
from scipy.interpolate import make_smoothing_spline
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import least_squares
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from galmass import spectra

from support import label_mocks as mocks
from support.survey_files import data_file

PIXELS = 1905
rng = np.random.default_rng(0)
threadpool_limits(1)


def timed(function, *args, **options):
    start = time.process_time()
    result = function(*args, **options)
    return time.process_time() - start, result


def standard(values, like=None):
    like = values if like is None else like
    return (values - like.mean(axis=0)) / like.std(axis=0)


def peer_pixels(flux, count):
    wavelength = mocks.synthetic("a_star_grid")[0]
    flux = flux / np.percentile(flux, 80, axis=1, keepdims=True)
    return flux[:, np.searchsorted(wavelength, np.linspace(3905, 5795, count))]


def peer_labelling(stars=10, count=190):
    """Trained on 1,000 stars with the settings that its search picks, which keeps it quick."""
    labels = mocks.uniform(1000 + stars, rng)
    flux = peer_pixels(mocks.interpolated(labels)[0], count)
    x, y, noise = standard(labels), standard(flux), 0.02 / flux.std(axis=0)
    solvers = [SVR(C=10, gamma=0.1, epsilon=0.05).fit(x[:1000], pixel) for pixel in y[:1000].T]

    def residuals(point, seen):
        return (np.array([solver.predict(point[None])[0] for solver in solvers]) - seen) / noise

    def label(seen):
        start = x[np.square((y[:1000] - seen) / noise).sum(axis=1).argmin()]
        return least_squares(residuals, start, loss="soft_l1", args=[seen])

    fitting = np.mean([timed(label, seen + noise * rng.normal(size=count))[0] for seen in y[1000:]])
    grid = np.arange(3900.0, 5801)
    normalising = 3 * timed(make_smoothing_spline, grid, rng.normal(size=len(grid)), lam=1e6)[0]
    return fitting * PIXELS / count + normalising


def label_many(count, snr, has_colors=False):
    flux, colors = mocks.interpolated(mocks.uniform(min(count, 2000), rng))
    rows = np.arange(count) % len(flux)
    stars = mocks.observed(flux, snr, rng)[rows]
    colors = mocks.with_noise(colors, rng).iloc[rows] if has_colors else None
    return min(
        timed(spectra.label, stars, colors, progress=False)[0] for _ in range(3)
    ) / count, stars


def cold(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return f"{time.perf_counter() - start:.1f} s"


def labelling():
    peer = peer_labelling()
    header("Labelling", "A star", f"Faster than SVR and least_squares, {peer:.1f} s", "Than 2.7 s")

    def report(name, each):
        row(name, f"{each * 1e3:.2f} ms", f"{peer / each:,.0f}x", f"{2.7 / each:,.0f}x")

    cases = [
        (2000, 50, False),
        (2000, 50, True),
        (2000, 10, False),
        (20_000, 50, False),
        (1, 50, False),
    ]
    for count, snr, has_colors in cases:
        each, stars = label_many(count, snr, has_colors)
        name = f"{count:,} in memory at S/N {snr}{', with colours' * has_colors}"
        report(name, each)
    many = mocks.observed(mocks.interpolated(mocks.uniform(2000, rng))[0], 50, rng)
    level = gaussian_filter1d(many.flux, 120, mode="nearest")
    flat = replace(many, flux=many.flux / level, error=many.error / level)
    each = min(timed(spectra.label, flat, progress=False)[0] for _ in range(3)) / len(flat)
    report("2,000 that are already normalised", each)
    with threadpool_limits(2):
        each = min(repeat(lambda: spectra.label(many, progress=False), number=1, repeat=3)) / 2000
    report("2,000 on two threads, in wall time", each)
    files = sorted(data_file("spectra/lamost_dr8").iterdir()) * 50
    for name, function in [
        ("label", spectra.label),
        ("classify", lambda x, **k: spectra.classify(x, label=True, **k)),
    ]:
        each = min(timed(function, files, progress=False)[0] for _ in range(3)) / len(files)
        report(f"{name}, gzipped LAMOST files", each)

    header("Spectra in memory", "Peak beyond them")
    for count in (2000, 20_000):
        many = stars[np.zeros(count, int)]
        tracemalloc.start()
        spectra.label(many, progress=False)
        row(f"{count:,}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()

    header("In a new process", "Wall time")
    row("One file", cold("-c", f"import galmass; galmass.spectra.label({str(files[0])!r})"))
    with tempfile.TemporaryDirectory() as folder:
        for name, out in (("Parquet", "a.parquet"), ("a folder, with plots", "b")):
            arguments = "label", data_file("spectra"), "-o", f"{folder}/{out}"
            row(f"galmass label, 172 files, to {name}", cold("-m", "galmass", *arguments))


def training(count=4):
    labels = mocks.uniform(10_000, rng)
    flux, colors = mocks.interpolated(labels)
    search = GridSearchCV(SVR(epsilon=0.05), {"C": [0.1, 1, 10], "gamma": [0.1, 1, 10]}, cv=3)
    pixels = standard(peer_pixels(flux, count + 2))[:, 1:-1]
    peer = PIXELS * np.mean([timed(search.fit, standard(labels), pixel)[0] for pixel in pixels.T])
    header("Training", "CPU time", f"Faster than an SVR a pixel, {peer / 3600:.1f} h", "Than 6.3 h")
    stars = spectra.Spectra.from_arrays(
        mocks.synthetic("a_star_grid")[0], flux, flux / 1e3, resolution=1800, radial_velocity=0
    )
    for name, (took, _) in {
        "Slam.fit, 10,000 spectra": timed(spectra.Slam().fit, stars, labels, colors=colors),
        "Slam.fit, 1,000 spectra": timed(spectra.Slam().fit, stars[:1000], labels[:1000]),
        "train, from the grid to the report": timed(
            spectra.train, data_file("grid/a_star_grid.fits"), progress=False
        ),
    }.items():
        ratios = [f"{x / took:.0f}x" if "1,000" not in name else "" for x in (peer, 6.3 * 3600)]
        row(name, f"{took:.0f} s", *ratios)


training() if "train" in sys.argv else labelling()
