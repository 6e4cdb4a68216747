"""The DESI horizontal-branch stars from several inner limits, their reflex, and a joint fit.

python benchmarks/real_halo.py
"""

import numpy as np
from common import header, row

import galmass
from galmass.dynamics import Reflex
from galmass.tracers import Selection, globular_clusters, read_catalog

from support.survey_files import data_file

DESI = data_file("halo/Bystrom_2025_BHB.csv")
GIANTS = data_file("halo/KGiants_cartesian_heliocentric_sgr.txt")


def fit(catalog, model="nfw", **options):
    return galmass.fit_mass(catalog, model, progress=False, **options)


def quote(draws, digits=2):
    low, median, high = np.percentile(draws, [15.87, 50, 84.13])
    return f"{median:.{digits}f} ± {(high - low) / 2:.{digits}f}"


def mass(result, r):
    return quote(result.mass(r).value / 1e12)


def limits():
    # The counts fall away beyond 60 kpc from the Sun, as a survey's do at its faint limit.
    near = Selection(lambda distance: distance < 60)
    columns = ["No selection", '`"complete"` to 80 kpc', "Complete to 60 kpc from the Sun"]
    header("Inner limit", "Stars", *columns)
    for inner in (15, 30, 40, 50):
        none = fit(DESI, r_range=(inner, None))
        counted = [fit(DESI, r_range=(inner, 80), selection=s) for s in ("complete", near)]
        cells = [f"{mass(f, 60)} ({quote(f.posterior['outer_slope'], 1)})" for f in counted]
        row(inner, none.stars["used"].sum(), mass(none, 60), *cells)


def reflex():
    header("Beyond 50 kpc", "v_x", "v_y", "v_z", "Compression", "Chi-square, of 4")
    theirs = Reflex.published("bystrom2025")
    published = np.append(theirs.velocity, theirs.compression)
    row("Byström+2025", *(f"{v:.0f}" for v in published), "")
    stars = read_catalog(DESI).stars.drop(columns="reason")
    cases = {"galmass": stars, "Without proper motions": stars.assign(pmra=np.nan, pmdec=np.nan)}
    for name, table in cases.items():
        result = fit(table, None, r_range=(50, 120), sampler="laplace")
        ours = np.append(result.reflex.velocity, result.reflex.compression)
        covariance, gap = result.reflex_covariance, ours - published
        cells = (
            f"{v:.0f} ± {e:.0f}" for v, e in zip(ours, covariance.diagonal() ** 0.5, strict=True)
        )
        row(name, *cells, f"{gap @ np.linalg.solve(covariance, gap):.1f}")


def together():
    catalogs = {"DESI BHBs": DESI, "SEGUE K giants": GIANTS, "Clusters": globular_clusters()}
    header("Tracers", "Number", "M(<30)", "M(<50)", "M(<100)", "M200", "Concentration", "R-hat")
    for name, catalog in (catalogs | {"All three": list(catalogs.values())}).items():
        result = fit(catalog, None)
        masses = *(mass(result, r) for r in (30, 50, 100)), quote(result.m200.value / 1e12)
        rest = quote(result.concentration, 1), f"{result.diagnostics['r_hat']:.3f}"
        row(name, result.stars["used"].sum(), *masses, *rest)


if __name__ == "__main__":
    limits()
    reflex()
    together()
