"""The whole halo: BHB stars, globular clusters and any other tracers, in one NFW potential.

python whole_halo.py BHB_CATALOG [OTHER_CATALOG ...]

The first is the DESI DR1 catalog of Byström+2025, MWS_BHB.fits, which is published at
https://data.desi.lbl.gov/doc/releases/dr1/vac/mws-bhb/. Others, such as the SEGUE K giants of
Xue+2014 joined to Gaia, need distances. The clusters come with galmass.
"""

import sys

import galmass

bhb, *others = sys.argv[1:] or sys.exit(__doc__)

stars = galmass.Population(bhb, name="bhb", distance_error=0.06, distance_scale_error=0.04)
fit = galmass.fit_mass([stars, *others, galmass.tracers.globular_clusters()])
print(fit.summary())

fit.plot_profile().savefig("halo_profile.png")
fit.plot_tracers().savefig("halo_tracers.png")
