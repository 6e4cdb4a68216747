"""Bias and scatter of the mass in simulated halos that break the fits' assumptions.

python benchmarks/simulated.py [MOCKS [HALO ...]]

Halos are numbered from 0; by default all are run. It needs the `benchmarks` extra.
"""

import sys

import galaxies
import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from common import header, row

import galmass

# Whether each is flattened, has a disc, and has debris.
HALOS = {
    "Round and mixed": (False, False, False),
    "Flattened": (True, False, False),
    "With a disc": (False, True, False),
    "With debris": (False, False, True),
    "All three": (True, True, True),
}
# The options of `recover`.
FITS = {
    "NFW from 15 kpc": {"inner": [15], "options": {"model": "nfw", "draws": 250}},
    "Jeans from 15 kpc": {"inner": [15], "jeans": True, "options": {"sampler": "laplace"}},
    "GME from 30 kpc": {"inner": [30], "options": {"model": "gme", "sampler": "laplace"}},
    "GME from 50 kpc": {"inner": [50], "options": {"model": "gme", "sampler": "laplace"}},
}


def footprint(ra, dec):
    """Roughly DESI's."""
    return (dec > -20) & (np.abs(SkyCoord(ra, dec, unit="deg").galactic.b.deg) > 20)


def one(halo, seed):
    snapshot, tables = galaxies.snapshot(*HALOS[halo], seed), []
    survey = {"footprint": footprint, "magnitude_limits": 20.7, "r_range": (15, np.inf), "n": 4000}
    for name, options in FITS.items():
        try:
            found = snapshot.recover(
                **options, **survey, azimuth=90 * seed, seed=seed, progress=False
            )
            tables.append(found.table.assign(fit=name))
        except galmass.GalmassError as error:
            print(halo, seed, name, error, file=sys.stderr)
    return pd.concat(tables)


def cells(table):
    """The mean and the scatter of the error in ln M, and the rms that the quoted error leaves."""
    miss = np.log1p(table["miss"].dropna())
    beyond = np.sqrt(max(0, np.mean(miss**2) - np.mean(table["error"] ** 2)))
    return (
        f"{100 * miss.mean():+.0f} ± {100 * miss.std():.0f}",
        f"{100 * table['error'].mean():.0f}",
        f"{100 * beyond:.0f}",
    )


if __name__ == "__main__":
    mocks = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    titles = [title for r in (50, 100) for title in (f"M(<{r}), %", "Quoted", "Systematic")]
    header("Halo", "Fit", "Fitted", *titles)
    for halo in [list(HALOS)[int(i)] for i in sys.argv[2:]] or HALOS:
        results = pd.concat([one(halo, seed) for seed in range(mocks)])
        for name, table in results.groupby("fit", sort=False):
            by_radius = [cell for _, part in table.groupby("r") for cell in cells(part)]
            row(halo, name, len(table) // 2, *by_radius)
