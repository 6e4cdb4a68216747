"""The built-in label model on mocks and on real stars: python benchmarks/label_accuracy.py [PNG]"""

import sys

import numpy as np
import pandas as pd
from common import header, row

from galmass import plots, spectra

from support import label_mocks as mocks
from support import spectra_mocks
from support.label_mocks import LABELS
from support.survey_files import data_file

rng = np.random.default_rng(0)


def label(stars, colors=None):
    return spectra.label(stars, colors, progress=False)


def cells(values, form="{:.0f} {:.3f} {:.3f}"):
    return [x.format(value) for x, value in zip(form.split(), values, strict=True)]


def rms(gaps):
    return np.sqrt(np.nanmean(gaps**2, axis=0))


true = mocks.uniform(2000, rng)
flux, colors = mocks.interpolated(true)
_, off_flux, off_true, off_colors = mocks.synthetic("a_star_offgrid")
header("No noise", *LABELS, "Without labels")
for name, parts in [
    ("2,000 interpolated", (flux, true, None)),
    ("The same with colours", (flux, true, colors)),
    ("40 synthesised between the nodes", (off_flux, off_true, None)),
    ("The same with colours", (off_flux, off_true, off_colors)),
]:
    table = label(mocks.observed(parts[0], np.inf, rng), parts[2])
    row(name, *cells(rms(table[LABELS].to_numpy() - parts[1])), table["Teff"].isna().sum())

found = []
header(
    "S/N",
    "Colours",
    "Scatter",
    "Bias over scatter",
    "Coverage",
    "Two solutions",
    "No labels",
    "Over 1,000 K off",
    "Of those, flagged or within 2.5 errors",
)
for snr in [*range(10, 101, 10), np.inf]:
    stars = mocks.observed(flux, snr, rng)
    for has_colors in (False, True):
        table = label(
            stars, mocks.with_noise(colors, rng, 0.01 * (snr < np.inf)) if has_colors else None
        )
        gaps = table[LABELS].to_numpy() - true
        bias, covered = (
            np.nanmean(gaps, axis=0),
            np.abs(gaps) < table.filter(like="_noise").to_numpy(),
        )
        found += [(snr, has_colors, *x) for x in zip(LABELS, rms(gaps), bias, strict=True)]
        far = np.abs(gaps[:, 0]) > 1000
        warned = (table["p_alt"] > 0) | (np.abs(gaps[:, 0]) < 2.5 * table["e_Teff"])
        shares = cells(bias / rms(gaps), "{:+.2f} " * 3), cells(covered.mean(axis=0), "{:.0%} " * 3)
        counts = (
            (table["p_alt"] > 0).sum(),
            table["Teff"].isna().sum(),
            far.sum(),
            (far & warned).sum(),
        )
        row(snr, has_colors, *map(", ".join, [cells(rms(gaps)), *shares]), *counts)
if len(sys.argv) > 1:
    curves = pd.DataFrame(found, columns=["snr", "colors", "label", "scatter", "bias"])
    plots.plot_scatter(curves).savefig(sys.argv[1], dpi=80)

header("Halo mocks at S/N 30", "BHB stars found", "Blue stragglers among those found")
halo = mocks.halo_stars(1000, rng)
flux, colors = mocks.interpolated(halo)
stars = mocks.observed(flux, 30, rng)
for name, chosen in [
    ("The paper's cuts", spectra.classify(stars)["Type"] == "BHB"),
    ("p_BHB > 0.5", label(stars)["p_BHB"] > 0.5),
    ("The same with colours", label(stars, mocks.with_noise(colors, rng))["p_BHB"] > 0.5),
]:
    row(name, f"{chosen[:1000].mean():.1%}", f"{chosen[1000:].sum() / chosen.sum():.1%}")

header("MILES", "Stars", "With labels", "Flagged", "p_BHB > 0.5", "BHB by the paper's cuts")
miles = mocks.miles_table()
table = spectra.classify(list(miles["file"]))[["Type"]].join(label(list(miles["file"])))
for kind, part in table.groupby(miles["class"]):
    flagged = part["Teff"].notna() & (part["label_flag"] != "")
    row(
        kind,
        len(part),
        part["Teff"].count(),
        flagged.sum(),
        (part["p_BHB"] > 0.5).sum(),
        (part["Type"] == "BHB").sum(),
    )

header("MILES with noise, 20 copies", "S/N", "With labels", "p_BHB > 0.5")
for kinds in (
    ["G", "K", "M"],
    ["F"],
    ["B", "hot_HB", "hot_subdwarf"],
    ["BHB"],
    ["A_dwarf"],
    ["A_lowg"],
):
    for snr in (5, 10, 30):
        table = label(
            spectra_mocks.observed(spectra_mocks.miles(*kinds), snr, 20, rng, spikes=2)[0]
        )
        row(
            ", ".join(kinds),
            snr,
            f"{table['Teff'].notna().mean():.0%}",
            f"{(table['p_BHB'] > 0.5).mean():.0%}",
        )

header("Ten LAMOST stars observed twice", *LABELS)
listed = pd.read_csv(data_file("spectra/labels.csv")).query(
    "survey == 'LAMOST DR8' and `class` == 'A_unknown'"
)
table = label([data_file("spectra") / name for name in listed["file"]]).dropna(subset="Teff")
pairs = [x for _, x in table.groupby(listed["star"].to_numpy()[table.index]) if len(x) == 2]
gaps = np.array([np.diff(x[LABELS], axis=0)[0] for x in pairs])
row(f"Scatter of one visit ({len(pairs)} have labels twice)", *cells(rms(gaps) / 2**0.5))
for name, form in (("e_Teff_noise and so on", "e_{}_noise"), ("e_Teff and so on", "e_{}")):
    errors = np.array([np.hypot(*x[[form.format(y) for y in LABELS]].to_numpy()) for x in pairs])
    row(f"Gaps over {name}", *cells(rms(gaps / errors), "{:.2f} " * 3))
