"""`fit.sensitivity()` on the DESI outer halo, and how often `fit.validate()` raises the alarm.

python benchmarks/checks.py [MOCKS]
"""

import sys
import time

import numpy as np
import pandas as pd
from common import header, row

import galmass
from galmass.dynamics import mock_catalog

from support import halos, substructure_mocks
from support.survey_files import data_file

ROUND, RADIAL = halos.constant(halos.broken(), 0.5), halos.falling(halos.broken())


def with_stream(halo, stream, seed):
    rng = np.random.default_rng(seed)
    stars = substructure_mocks.observe(*substructure_mocks.stream(stream, rng), 0.06, rng)
    return pd.concat([mock_catalog(halo, r_range=(15, 100), seed=seed), stars], ignore_index=True)


# What makes each catalog from a seed, and the options of its power-law fit.
CASES = {
    "300 stars from the model": (lambda seed: mock_catalog(300, seed=seed), {}),
    "2,000 from the model, 15 to 115 kpc": (
        lambda seed: mock_catalog(2000, r_range=(15, 115), stragglers=0.03, seed=seed),
        {},
    ),
    "1,000 of a bent halo": (lambda seed: halos.survey(1000, ROUND, seed), {}),
    "2,000 of a bent halo": (lambda seed: halos.survey(2000, ROUND, seed), {}),
    "The same, with its selection": (
        lambda seed: halos.survey(2000, ROUND, seed),
        {"selection": "complete"},
    ),
    "The same, with β falling": (lambda seed: halos.survey(2000, RADIAL, seed), {}),
    "900, and 50 of Sagittarius": (lambda seed: with_stream(900, 50, seed), {}),
    "900, and 100 of Sagittarius": (lambda seed: with_stream(900, 100, seed), {}),
    "The same, with the default cuts": (lambda seed: with_stream(900, 100, seed), {"clean": True}),
}


def timed(call, **options):
    start = time.perf_counter()
    print(f"\n{call(progress=False, **options)}\n\nIt took {time.perf_counter() - start:.0f} s")


def desi():
    stars = data_file("halo/Bystrom_2025_BHB.csv")
    fit = galmass.fit_mass(stars, r_range=(50, None), progress=False)
    timed(fit.sensitivity, by="feh")
    timed(fit.validate)
    timed(galmass.fit_mass(stars, "published", distance_error=0.06, progress=False).sensitivity)
    fit = galmass.fit_mass(stars, r_range=(15, 80), progress=False)
    timed(fit.sensitivity)
    timed(fit.validate)


def alarms(mocks):
    header("Catalog", "Mocks", "Flagged", "Most often by")
    for name, (make, options) in CASES.items():
        options = {"clean": False, "sampler": "laplace", "progress": False, **options}
        fits = (galmass.fit_mass(make(seed), "gme", **options) for seed in range(mocks))
        failed = [fit.validate(0, progress=False).checks.query("not passed") for fit in fits]
        commonest = pd.concat(failed)["check"].mode()
        row(name, mocks, sum(len(checks) > 0 for checks in failed), ", ".join(commonest))


if __name__ == "__main__":
    desi()
    alarms(int(sys.argv[1]) if len(sys.argv) > 1 else 30)
