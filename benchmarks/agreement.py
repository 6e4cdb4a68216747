"""The published model on the DESI stars, and the integrated sampler against the latent one.

python benchmarks/agreement.py
"""

import numpy as np
import pandas as pd
from common import desi_stars, header, row

import galmass
from galmass.dynamics import GME, PowerLaw, mock_catalog

if __name__ == "__main__":
    desi = pd.read_csv(desi_stars())
    fit = galmass.fit_mass(desi, "published", clean=False, progress=False)
    names = ["phi0", "gamma", "beta", "m100"]
    header("Published model", *names)
    row(
        "galmass",
        *(f"{fit.posterior[n].mean():.3f} +- {fit.posterior[n].std():.3f}" for n in names),
    )

    radial = mock_catalog(50, GME(PowerLaw(60.0, 0.4), 4.3, 0.8), r_range=(20, 50), stragglers=0.05)
    cases = {
        "DESI, default model": (desi[:50], "gme"),
        "DESI, published model": (desi[:50], "published"),
        "Mock at 20 to 50 kpc, beta = 0.8, 5% stragglers": (radial, "gme"),
    }
    header("50 stars, 4 x 4,000 draws", "Largest gap in a mean", "Largest gap in a width")
    for name, (catalog, model) in cases.items():
        integrated, latent = (
            galmass.fit_mass(
                catalog, model, clean=False, sampler=s, draws=4000, progress=False
            ).posterior
            for s in ("nuts", "latent")
        )
        gaps = [
            ((latent[n].mean() - v.mean()) / v.std(), latent[n].std() / v.std() - 1)
            for n, v in integrated.items()
        ]
        mean, width = np.abs(gaps).max(0)
        row(name, f"{mean:.3f} sigma", f"{width:.1%}")
