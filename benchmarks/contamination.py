"""How far contaminants move the mass, on pairs of mocks that differ in nothing else.

python benchmarks/contamination.py
"""

import numpy as np
from common import header, in_processes, log_mass, mean_and_error, row

from galmass.dynamics import mock_catalog


def pair(seed):
    clean = mock_catalog(335, seed=seed)
    dirty = mock_catalog(335, stragglers=0.05, seed=seed)
    fast = dirty.index[dirty["kind"] == "halo"][0]
    dirty.loc[fast, "radial_velocity"] = 1500.0
    before, _ = log_mass(clean, clean=False, seed=seed)
    after, fit = log_mass(dirty, clean=False, seed=seed)
    blind, _ = log_mass(dirty, clean=False, priors={"straggler_fraction": 0}, seed=seed)
    return after - before, blind - before, f"row {fast} (100%)" in " ".join(fit.summary().split())


if __name__ == "__main__":
    shift, blind, named = np.transpose(in_processes(pair, range(50)))
    header("50 pairs: 5% stragglers and a star at 1,500 km/s", "Result")
    row("Change in M(<100 kpc)", mean_and_error(np.expm1(shift), "+.1%"))
    row("The same without the straggler term", mean_and_error(np.expm1(blind), "+.1%"))
    row("Fast star named in the summary", f"{int(named.sum())} of 50")
