"""The Jeans fit and the estimator on mocks that `halos` draws, and on the DESI stars.

python benchmarks/jeans.py [MOCKS]
"""

import sys

import numpy as np
from common import header, row
from real_halo import quote

import galmass

from support import halos
from support.jeans_mocks import LIMITED, RADIAL, RADII, ROUND, mock, true_beta
from support.survey_files import data_file

SHARP = halos.constant(halos.broken(2.3, 4.8, 30.0, 4.0), 0.3)

# The halo, the inner limit, the mock's options and the fit's.
SURVEYS = {
    "β = 0.5, from 10 kpc": (ROUND, 10, {}, {}),
    "β falling, from 10 kpc": (RADIAL, 10, {}, {}),
    "A sharper break, β = 0.3": (SHARP, 10, {}, {}),
    "β falling, from 15 kpc": (RADIAL, 15, {}, {}),
    "β falling, 5% contaminants": (RADIAL, 10, {"contaminants": 0.05}, {}),
    "β falling, 15% distance errors": (RADIAL, 10, {"distance_error": 0.15}, {}),
    "β falling, `roughness=100`": (RADIAL, 10, {}, {"roughness": 100}),
}


def one(components, inner, survey, options, seed):
    """The errors of the medians of ln M and beta, and the ranks of their truths."""
    stars = mock(components, inner, seed, **survey)
    options = {"selection": LIMITED, "r_range": (inner, None), "clean": False, **options}
    fit = galmass.fit_jeans(stars, draws=500, progress=False, **options)
    errors = [
        np.log(fit.mass(RADII).value / halos.Galaxy().mass(RADII)),
        fit.anisotropy(RADII) - true_beta(components, RADII),
    ]
    return np.median(errors, axis=1), np.mean(np.less(errors, 0), axis=1)


def mocks(n):
    titles = "All five within 10%", "Largest bias in β", "Its largest rms", "95% cover: M, β"
    header("Survey", *(f"M(<{r:g}), %" for r in RADII), *titles)
    for i, (name, survey) in enumerate(SURVEYS.items()):
        results = np.array([one(*survey, seed=[7, i, seed]) for seed in range(n)])
        (mass, beta), ranks = results.transpose(1, 2, 0, 3)
        cover = ", ".join(f"{c:.0%}" for c in np.mean(np.abs(ranks - 0.5) < 0.475, axis=(1, 2)))
        cells = (f"{100 * e.mean():+.0f} ± {100 * e.std():.0f}" for e in mass.T)
        within = np.mean(np.abs(np.expm1(mass)).max(1) < 0.1)
        worst = np.abs(beta.mean(0)).max(), np.sqrt((beta**2).mean(0)).max()
        row(name, *cells, f"{within:.0%}", *(f"{w:.2f}" for w in worst), cover)


def estimator(n):
    header("The estimator, 1,000 stars with their slopes given", "Error in M at their radius, %")
    density = galmass.tracers.Density(2.5, 4.3, 22, 3)
    for inner in (15, 50):
        catalogs = (halos.survey(1000, ROUND, [8, seed], r_range=(inner, 115)) for seed in range(n))
        found = [galmass.estimate_mass(stars, slope=density, clean=False) for stars in catalogs]
        errors = [np.log(np.median(e.mass().value) / halos.Galaxy().mass(e.radius)) for e in found]
        row(f"{inner} to 115 kpc", f"{100 * np.mean(errors):+.0f} ± {100 * np.std(errors):.0f}")


def desi():
    stars, radii = data_file("halo/Bystrom_2025_BHB.csv"), [20, 30, 50, 70]
    selections = {
        "Assumed": {},
        '`"complete"`': {"selection": "complete"},
        "Complete to 60 kpc from the Sun": {"selection": lambda distance: distance < 60},
    }
    header("Density", "Fit", *(f"M(<{r})" for r in radii), "β(20)", "β(50)", "Slope at 20, 50")
    for name, options in selections.items():
        for method in (galmass.fit_mass, galmass.fit_jeans):
            fit = method(stars, r_range=(15, 80), progress=False, **options)
            masses = [quote(m) if np.isfinite(m[0]) else "" for m in fit.mass(radii).value.T / 1e12]
            density, _, beta = fit.moments(np.outer([20, 50], [0.99, 1.01]), draws=1000)
            slopes = np.median(np.log(density[..., 0] / density[..., 1]), axis=0) / 0.02
            rest = *(quote(b) for b in beta[..., 0].T), ", ".join(f"{s:.1f}" for s in slopes)
            row(name, fit.settings["model"], *masses, *rest)
    outer = {"r_range": (50, None), "progress": False}
    fits = [method(stars, **outer) for method in (galmass.fit_mass, galmass.fit_jeans)]
    published = galmass.fit_mass(stars, "published", distance_error=0.06, progress=False)
    print(
        f"\n{galmass.compare(*fits, published, galmass.estimate_mass(stars, r_range=(50, None)))}"
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    mocks(count)
    estimator(count)
    desi()
