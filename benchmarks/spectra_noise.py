"""The share of MILES stars that are classed as BHB, with noise and spikes added."""

import numpy as np
from common import header, row

from galmass import spectra

from support.spectra_mocks import miles, observed

GROUPS = {
    "BHB": ["BHB"],
    "A dwarfs": ["A_dwarf"],
    "Other A, low gravity": ["A_lowg"],
    "Supergiants and not A": ["A_supergiant", "B", "F", "G", "K", "M", "hot_HB", "hot_subdwarf"],
}
COPIES, SPIKES = 100, 5


def share(table):
    return f"{(table['Type'] == 'BHB').mean():.1%}"


if __name__ == "__main__":
    stars = {name: miles(*classes) for name, classes in GROUPS.items()}
    stars["Dwarfs classed as BS"] = (dwarfs := stars["A dwarfs"])[
        (spectra.classify(dwarfs)["Type"] == "BS").to_numpy()
    ]
    header("S/N", *(f"{name} ({len(group)})" for name, group in stars.items()), "BHB, not cleaned")
    row("As published", *(share(spectra.classify(group)) for group in stars.values()), "")
    for snr in (100, 50, 30, 20, 10, 5):
        rng = np.random.default_rng(snr)
        noisy = [observed(group, snr, COPIES, rng, SPIKES)[0] for group in stars.values()]
        shares = [share(spectra.classify(group)) for group in noisy]
        row(snr, *shares, share(spectra.classify(noisy[0], clean=False)))
