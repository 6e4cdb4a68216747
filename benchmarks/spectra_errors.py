"""Do the quoted errors of velocities and line measures match what is seen?

First against noise added to MILES stars, then against the LAMOST stars that were observed twice.
The floors in `galmass.spectra.floors` are the last column of the second table, rounded; that of
the Balmer velocity comes from the last line.
"""

import numpy as np
import pandas as pd
from common import header, row
from scipy.optimize import brentq

from galmass import spectra
from galmass.spectra import floors

from support.spectra_mocks import miles, observed
from support.survey_files import data_file

LINES = ("Hbeta", "Hgamma", "Hdelta")
MEASURES = {name: [f"{line}_{name}" for line in LINES] for name in ("D20", "fm", "b", "c")}
MEASURES |= {name: [name] for name in ("EW_Hgamma", "EW_G4300")}


def against_noise():
    stars, rng = miles("BHB", "A_dwarf")[::3], np.random.default_rng(0)
    clear = spectra.balmer_profiles(stars)
    header("S/N", "velocity", *MEASURES, "bias of D20 [A]", "bias of fm")
    for snr in (10, 30, 100):
        noisy, velocity = observed(stars, snr, 100, rng)
        table = spectra.balmer_profiles(noisy).combine_first(spectra.line_indices(noisy))
        star = np.arange(len(table)) // 100
        table["radial_velocity"] -= velocity
        noise = table["radial_velocity_error"] ** 2 - floors.BALMER_VELOCITY**2
        table["e_radial_velocity"] = np.sqrt(noise)
        ratios = [
            np.mean([(table[x].groupby(star).std() / table[f"e_{x}"].groupby(star).median())
                     .median() for x in names])
            for names in [["radial_velocity"], *MEASURES.values()]
        ]  # fmt: skip
        biases = [
            (table[names].groupby(star).mean() - clear[names]).stack().median()
            for names in (MEASURES["D20"], MEASURES["fm"])
        ]
        row(snr, *(f"{x:.2f}" for x in ratios), f"{biases[0]:+.2f}", f"{biases[1]:+.3f}")


def against_repeats():
    labels = pd.read_csv(data_file("spectra/labels.csv")).query("`class` == 'A_unknown'")
    labels = labels[labels.duplicated("star", keep=False)].sort_values("star")
    both = spectra.read([data_file("spectra") / name for name in labels["file"]])
    table = spectra.balmer_profiles(both).combine_first(spectra.line_indices(both))
    table = table.rename(columns={"radial_velocity_error": "e_radial_velocity"})
    both.records["velocity"] = np.nan
    by_lines = spectra.balmer_profiles(both)
    table["by_lines"], table["e_by_lines"] = by_lines.filter(like="radial").to_numpy().T

    used = floors.LINES | floors.INDICES
    used |= {"velocity": floors.VELOCITY["LAMOST"], "Balmer velocity": floors.BALMER_VELOCITY}
    measures = {"velocity": ["radial_velocity"], "Balmer velocity": ["by_lines"]} | MEASURES
    header("Measure", "Pairs", "rms gap / error, no floor", "Floor", "With it", "Floor for 1")
    for name, columns in measures.items():
        values, errors = table[columns].to_numpy(), table[[f"e_{x}" for x in columns]].to_numpy()
        gaps, variances = values[::2] - values[1::2], errors[::2] ** 2 + errors[1::2] ** 2

        def rms(floor, gaps=gaps, bare=variances - 2 * used[name] ** 2):
            return np.sqrt(np.nanmean(gaps**2 / (bare + 2 * floor**2)))

        needed = brentq(lambda floor: rms(floor) - 1, 0, 100) if rms(0) > 1 else 0
        count = np.isfinite(gaps).sum()
        row(name, count, f"{rms(0):.2f}", used[name], f"{rms(used[name]):.2f}", f"{needed:.2g}")


def at_rest():
    stars = miles("BHB", "A_dwarf", "A_lowg")
    stars.records["at_rest"] = False
    velocity = spectra.classify(stars).query("SNRg > 20")["radial_velocity"]
    print(
        f"\n{len(velocity)} MILES A stars, which are at rest: mean {velocity.mean():+.1f}, ", end=""
    )
    print(f"rms {np.sqrt((velocity**2).mean()):.1f} km/s")


if __name__ == "__main__":
    against_noise()
    against_repeats()
    at_rest()
