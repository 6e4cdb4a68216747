"""Weigh a mock galaxy of known mass. To fit your own stars, pass their file to `fit_mass`."""

import astropy.units as u
import numpy as np

import galmass
from galmass.dynamics import GME, PowerLaw, mock_catalog

halo = GME(PowerLaw.from_mass(0.8e12, gamma=0.4), alpha=4.0, beta=0.5)
stars = mock_catalog(400, halo, stragglers=0.03, missing_proper_motions=0.1)

fit = galmass.fit_mass(stars, slope=(4.0, 0.3))
print(fit.summary())

truth = halo.potential.mass(80) * u.Msun
low, high = np.percentile(fit.mass(80), [2.5, 97.5])
print(f"\nM(<80 kpc) is {truth:.2e}; the fit's 95% interval is {low:.2e} to {high:.2e}")

fit.plot_profile().savefig("profile.png")
