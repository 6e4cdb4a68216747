"""From spectra to a known mass: mock surveys of BHB stars and blue stragglers.

python benchmarks/road.py [SURVEYS] [STARS]

The spectra and colours come from the synthetic grid. The BHB stars' brightness follows the
calibration of Byström+2025, so this tests everything but that calibration.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import header, mean_and_error, row

import galmass

from support.survey_mocks import HALO, miss, write_survey


def one(n, seed):
    with tempfile.TemporaryDirectory() as name:
        folder, options = Path(name), {"slope": HALO.alpha, "progress": False}
        truth = write_survey(folder, n, seed)
        table = galmass.spectra.classify(
            folder / "spectra", label=True, colors=folder / "gaia.csv", progress=False
        )
    is_bhb = truth["kind"] == "halo"
    fit, perfect = (galmass.fit_mass(stars, **options) for stars in (table, truth[is_bhb]))
    used = fit.stars["used"]
    return {
        "found": used[is_bhb].sum() / perfect.stars["used"].sum(),
        "stragglers": 1 - is_bhb[used].mean(),
        "miss": miss(fit).mean(),
        "error": miss(fit).std(),
        "perfect": miss(perfect).mean(),
    }


if __name__ == "__main__":
    surveys, n = [*map(int, sys.argv[1:]), *(20, 3000)[len(sys.argv) - 1 :]]
    found = pd.DataFrame([one(n, seed) for seed in range(surveys)])
    header(f"{surveys} surveys of {n:,} spectra", "Result")
    row("BHB stars that are fitted, against a perfect catalog", f"{found['found'].mean():.0%}")
    row("Blue stragglers among the stars that are fitted", f"{found['stragglers'].mean():.1%}")
    row("Error in M(<70 kpc), %", mean_and_error(100 * found["miss"], "+.1f"))
    row("The same for the perfect catalog", mean_and_error(100 * found["perfect"], "+.1f"))
    row("Scatter, and the quoted error", f"{found['miss'].std():.1%}, {found['error'].mean():.1%}")
