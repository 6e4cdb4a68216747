"""Find the BHB stars in a folder of spectra, and give their Teff, log g and [Fe/H].

python spectra_to_labels.py FOLDER

LAMOST's spectra are published at https://www.lamost.org, SDSS's at https://www.sdss.org, and the
MILES library at http://miles.iac.es.
"""

import sys

import galmass

folder = sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__)

table = galmass.spectra.classify(folder, label=True)
bhb = table[(table["Type"] == "BHB") & (table["p_BHB"] > 0.5)]
print(bhb[["file", "Teff", "e_Teff", "logg", "e_logg", "FeH", "e_FeH", "p_BHB"]].round(2))

galmass.plots.plot_selection(table).savefig("balmer_cuts.png")
galmass.plots.plot_kiel(table).savefig("kiel.png")
for star in bhb.head(1).itertuples():
    galmass.plots.plot_fit(star.file, star.row).savefig("spectrum_fit.png")
