"""The whole road, from a survey's spectra to the Galaxy's mass.

python spectra_to_mass.py FOLDER GAIA_TABLE

GAIA_TABLE has those stars' rows of Gaia DR3's `gaia_source`, which is published at
https://gea.esac.esa.int/archive/, and their E(B-V) in a column `ebv`. LAMOST's spectra are
published at https://www.lamost.org.
"""

import sys

import galmass

folder, gaia = sys.argv[1:] if len(sys.argv) == 3 else sys.exit(__doc__)

table = galmass.spectra.classify(folder, label=True, colors=gaia)  # matched by position
sample = galmass.tracers.select(table)  # the BHB stars, with distances, and the default cuts
fit = galmass.fit_mass(sample)
print(sample, fit.summary(), sep="\n\n")

galmass.plots.plot_kiel(table).savefig("road_kiel.png")
fit.plot_profile().savefig("road_profile.png")
