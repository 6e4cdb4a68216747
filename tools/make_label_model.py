"""Make the built-in label model: python tools/make_label_model.py FOLDER

GALMASS_DATA must name the folder with grid/a_star_grid.fits and the MILES spectra. The report and
its plots go to FOLDER, and the model into the package.
"""

import os
import shutil
import sys
from pathlib import Path

import pandas as pd

from galmass.cli import main

CREDIT = (
    "Trained on Synspec 54 spectra (Hubeny+2021) of ATLAS9 atmospheres (Castelli & Kurucz 2003), "
    "with lines from VALD (Piskunov+1995, Ryabchikova+2015) and Kurucz. Errors from MILES v9.1 "
    "(Sanchez-Blazquez+2006, Falcon-Barroso+2011) with the labels of Cenarro+2007."
)

data, folder = Path(os.environ["GALMASS_DATA"]).resolve(), Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
stars = pd.read_csv(data / "spectra" / "labels.csv")
stars = stars[(stars["survey"] == "MILES") & stars["class"].isin(["BHB", "A_dwarf", "A_lowg"])]
stars["file"] = [data / "spectra" / name for name in stars["file"]]
stars[["file", "teff", "logg", "feh"]].to_csv(folder / "miles.csv", index=False)

command = ["train", data / "grid" / "a_star_grid.fits", "-o", folder / "a_stars.npz", "--overwrite"]
command += ["--reference", folder / "miles.csv", "--credit", CREDIT]
if status := main(list(map(str, command))):
    sys.exit(status)
found = pd.read_csv(folder / "a_stars-reference.csv")
gaps = (found["Teff"] - found["true_Teff"]).abs()
warned = (found["label_flag"].notna() | (gaps < 2.5 * found["e_Teff"]))[gaps > 500]
print(f"Over 500 K off: {len(warned)}; flagged or within 2.5 errors: {warned.sum()}")
shutil.copy(folder / "a_stars.npz", Path(__file__).parents[1] / "src/galmass/spectra/slam/data")
