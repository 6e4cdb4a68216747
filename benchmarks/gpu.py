"""The CPU against the GPU, on fits of 300 to a million stars and on a large batch of labels.

python benchmarks/gpu.py [--stars N ...] [--spectra N] [--model gme|nfw] [--pretend]

It exits with an error if the two disagree. Without a GPU it gives the CPU's times alone. With
--pretend the GPU's code runs on the CPU, which tests the answers and says nothing of speed.
"""

import argparse
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import galmass

LABELS = ["Teff", "logg", "FeH"]
# In sigmas. Sampling alone moves a mean by about 0.03 and a width by 2%.
MOST_GAP, MOST_RATIO = 0.15, 1.1


def start(device):
    """Before JAX is imported."""
    if device != "gpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    if device == "pretend":
        os.environ["JAX_NUM_CPU_DEVICES"] = "2"
        import jax

        from galmass.inference import quadrature
        from galmass.spectra.slam import devices

        quadrature.gpu = lambda: jax.devices()[1]
        devices.has_gpu = lambda: True


def hardware():
    import jax

    return jax.default_backend(), jax.devices()[0].device_kind


def twice(function):
    """The seconds of a first call, with compilation, and of a second; and the result."""
    ticks = [time.perf_counter()]
    for _ in range(2):
        result = function()
        ticks.append(time.perf_counter())
    return *np.diff(ticks), result


def fit(n, model, _):
    """The mean and width of ln M(<70 kpc) at the true slope, whose error would hide a gap."""
    from galmass import budget

    stars = galmass.dynamics.mock_catalog(n, seed=n)
    *seconds, found = twice(lambda: galmass.fit_mass(stars, model, clean=False, progress=False))
    log_mass = budget.at_inputs(found, budget.log_mass(found, 70), {})
    return *seconds, (log_mass.mean(), log_mass.std())


def label(n, _, device):
    """Spectra of the built-in model itself, with noise, so that no file is needed."""
    model, rng = galmass.spectra.load_model(), np.random.default_rng(0)
    flux = model.predict(rng.uniform([7200, 2.2, -3], [11_500, 4.8, 0], (n, 3)))[0]
    flux *= (model.wavelength / 4500) ** -2
    batch = galmass.spectra.Spectra.from_arrays(
        model.wavelength, rng.normal(flux, flux / 40), flux / 40, radial_velocity=0, resolution=1800
    )
    options = {"gpu": device != "cpu", "progress": False}
    *seconds, table = twice(lambda: galmass.spectra.label(batch, **options))
    return *seconds, (table[LABELS].to_numpy(), table[[f"e_{x}_noise" for x in LABELS]].to_numpy())


def in_process(device, function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start, (device,)) as pool:
        return pool.submit(function, *args).result()


def gaps(ours, theirs):
    """The gap in sigmas, and the ratio of the errors. One star in 1,000 may change solution."""
    gap, ratio = np.abs(theirs[0] - ours[0]) / ours[1], np.exp(np.abs(np.log(theirs[1] / ours[1])))
    both_blank = np.isnan(ours[0]) & np.isnan(theirs[0])
    return [
        np.quantile(np.nan_to_num(np.array(x), nan=1e9)[~both_blank], 0.999) for x in (gap, ratio)
    ]


def main():
    from common import header, row

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stars", nargs="*", type=int, default=[300, 10_000, 100_000, 1_000_000])
    parser.add_argument("--spectra", type=int, default=50_000)
    parser.add_argument("--model", choices=["gme", "nfw"], default="gme")
    parser.add_argument("--pretend", action="store_true")
    args = parser.parse_args()
    backend, name = in_process("gpu", hardware)
    other = "pretend" if args.pretend else "gpu" if backend == "gpu" else None
    print({"gpu": name, "pretend": "The GPU's code on the CPU", None: "JAX has no GPU"}[other])

    header(
        "Job", "CPU: first, second", "GPU: first, second", "Ratio", "Gap, sigma", "Errors' ratio"
    )
    jobs = [(f"{n:,} stars", fit, n) for n in args.stars]
    disagree = []
    for title, job, n in [*jobs, (f"{args.spectra:,} labels", label, args.spectra)]:
        first, second, answer = in_process("cpu", job, n, args.model, "cpu")
        cells = ["unmeasured", "", "", ""]
        if other:
            *seconds, theirs = in_process(other, job, n, args.model, other)
            gap, ratio = gaps(answer, theirs)
            cells = ["{:.1f} s, {:.1f} s".format(*seconds), f"{second / seconds[1]:.1f}x"]
            cells += [f"{gap:.3f}", f"{ratio:.3f}"]
            disagree += [title] * (not (gap < MOST_GAP and ratio < MOST_RATIO))
        row(title, f"{first:.1f} s, {second:.1f} s", *cells)
    if disagree:
        sys.exit(f"The answers disagree for {', '.join(disagree)}.")


if __name__ == "__main__":
    main()
