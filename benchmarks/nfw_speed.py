"""The NFW fit of all DESI stars beyond 15 kpc, against sampling a tenth of them star by star.

python benchmarks/nfw_speed.py
"""

import numpy as np
from common import header, row
from speed import baseline, timed

from galmass.tracers import select

from support.survey_files import data_file

if __name__ == "__main__":
    stars = select(data_file("halo/Bystrom_2025_BHB.csv")).kept
    header("Sampler", "Stars", "Effective draws", "CPU s", "Per CPU s", "Wall s")
    runs = [timed(stars, model="nfw", seed=seed) for seed in range(5)]
    for name, (ess, cpu, wall) in [("First call", runs[0]), ("Later ones", np.mean(runs[1:], 0))]:
        row(name, len(stars), f"{ess:.0f}", f"{cpu:.0f}", f"{ess / cpu:.0f}", f"{wall:.0f}")
    tenth = stars.sample(frac=0.1, random_state=0)
    slow_ess, slow_cpu, r_hat = baseline(tenth, model="nfw", chains=1, draws=500)
    cells = f"{slow_ess:.0f}", f"{slow_cpu:.0f}", f"{slow_ess / slow_cpu:.2g}", ""
    row(f'`sampler="latent"`, R-hat {r_hat:.2f}', len(tenth), *cells)
    print(f"\nThe default is faster by {ess / cpu / (slow_ess / slow_cpu):.0f}x")
