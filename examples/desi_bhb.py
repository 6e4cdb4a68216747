"""The BHB half of Medina+2025 on the DESI stars, beside galmass's default.

python desi_bhb.py CATALOG

CATALOG is the DESI DR1 catalog of BHB stars of Byström+2025, MWS_BHB.fits, which is published at
https://data.desi.lbl.gov/doc/releases/dr1/vac/mws-bhb/
"""

import sys

import galmass

catalog = sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__)

# The paper's likelihood, priors and cuts, and its distance errors of 6%.
published = galmass.fit_mass(catalog, "published", distance_error=0.06)
default = galmass.fit_mass(catalog, r_range=(50, None), distance_error=0.06)
print(published.summary(), default.summary(), sep="\n\n")

comparison = galmass.compare(published=published, default=default, r=[50, 100])
print(f"\n{comparison}\n\nThe paper has M(<100 kpc) = 0.57 +- 0.04 x 1e12 Msun.")

comparison.plot().savefig("desi_masses.png")
galmass.plots.plot_sky(published).savefig("desi_sky.png")
