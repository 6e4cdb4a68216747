"""A fit as one page of text: a table of its numbers, and then the remarks."""

from __future__ import annotations

import html
import textwrap
from typing import TYPE_CHECKING

import numpy as np

from galmass import budget
from galmass.remarks import remarks
from galmass.tracers.flow import printable

if TYPE_CHECKING:
    from galmass.result import Fit

Row = tuple[str, np.ndarray, str]  # a name, draws and a note

_PARAMETERS = {
    "phi0": "depth of the potential, 1e4 km2/s2",
    "gamma": "slope of the potential",
    "halo_mass": "M200 of the dark halo alone, 1e12 Msun",
    "concentration": "of the dark halo",
    "baryon_mass": "1e12 Msun",
    "alpha": "slope of the tracers' density",
    "inner_slope": "of the tracers' density",
    "outer_slope": "of the tracers' density",
    "break_radius": "between those slopes, kpc",
    "sharpness": "of that break",
    "beta": "velocity anisotropy",
    "inner_beta": "anisotropy of the inner term",
    "outer_beta": "anisotropy of the outer term",
    "beta_radius": "where the two terms are equal, kpc",
    "distance_scale": "true distances over those given",
    "outlier_fraction": "stars with wild velocities",
    "straggler_fraction": "stars put 2.5 times too far",
}
_UNLISTED = {"m100", "concentration_ratio"}
_DULL_IF_FIXED = "sharpness", "straggler_fraction"


class Summary(str):
    """Text that a notebook or a prompt shows as it is."""

    @classmethod
    def of(cls, lines: list[str]) -> Summary:
        return cls("\n".join(line.rstrip() for line in lines).rstrip())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


def summarise(fit: Fit) -> Summary:
    inner, outer = fit.data_range
    lines = [
        f"Milky Way mass from {fit.stars['used'].sum()} tracers at {inner:g} to {outer:g} kpc, "
        f'model "{fit.settings["model"]}"'
    ]
    if not fit.diagnostics["converged"]:
        lines += ["THIS FIT FAILED ITS CHECKS. Do not use its numbers."]
    lines += ["", *_table(_profiles(fit) if fit.is_jeans else [_masses(fit), *_parameters(fit)])]
    return Summary.of([*lines, *paragraphs(remarks(fit))])


def paragraphs(texts: dict[str, str]) -> list[str]:
    """Lines of each text beside its title."""
    lines = []
    for title, text in texts.items():
        for line in text.split("\n"):
            lines += textwrap.wrap(
                printable(line), 96, initial_indent=f"{title:10}", subsequent_indent=" " * 10
            )
            title = ""
    return lines


def _masses(fit: Fit) -> list[Row]:
    (inner, outer), middle, rows = fit.data_range, budget.middle_radius(fit), []
    for radius in sorted({middle, 50, 100}):
        note = "1e12 Msun" + ("" if inner <= radius <= outer else ", extrapolated")
        rows += [(f"M(<{radius} kpc)", fit.mass(radius).value / 1e12, note)]
    beyond = "" if np.median(fit.r200.value) <= outer else ", extrapolated"
    return [
        *rows,
        ("M200", fit.m200.value / 1e12, "1e12 Msun" + beyond),
        ("r200", fit.r200.value, "kpc" + beyond),
        (f"v_circ({middle} kpc)", fit.circular_speed(middle).value, "km/s"),
        (f"v_esc({middle} kpc)", fit.escape_speed(middle).value, "km/s, to infinity, extrapolated"),
    ]


def _profiles(fit: Fit) -> list[list[Row]]:
    """Of a Jeans fit, whose parameters say little."""
    radii = sorted({budget.headline_radius(fit), *budget.round_radii(*fit.reach)})
    _, sigma_r, beta = fit.moments(radii)
    curves = [
        ("M(<{} kpc)", fit.mass(radii).value / 1e12, "1e12 Msun"),
        ("sigma_r({} kpc)", sigma_r, "km/s"),
        ("beta({} kpc)", beta, _PARAMETERS["beta"]),
    ]
    return [
        [(name.format(r), at, note) for r, at in zip(radii, draws.T, strict=True)]
        for name, draws, note in curves
    ]


def _parameters(fit: Fit) -> list[list[Row]]:
    """Those of the potential, and then, if there are several populations, those of each."""
    blocks: dict[str, list[Row]] = {suffix: [] for suffix in ["", *fit.suffixes]}
    order = {base: i for i, base in enumerate(_PARAMETERS)}
    for name, draws in fit.posterior.items():
        suffix = max((s for s in blocks if name.endswith(s)), key=len)
        if name not in _UNLISTED and (np.ptp(draws) or not name.startswith(_DULL_IF_FIXED)):
            blocks[suffix].append((name, draws, _PARAMETERS.get(name.removesuffix(suffix), "")))
    return [
        sorted(rows, key=lambda row: order.get(row[0].removesuffix(s), -1))
        for s, rows in blocks.items()
    ]


def _table(blocks: list[list[Row]]) -> list[str]:
    width = max(20, *(len(name) + 1 for rows in blocks for name, _, _ in rows))
    lines = [f"{'':{width}}{'median':>8}  {'68% interval':<18}{'95% interval':<18}"]
    for rows in filter(None, blocks):
        for name, draws, note in rows:
            q = np.percentile(draws, [50, 15.87, 84.13, 2.5, 97.5])
            median, low, high, lowest, highest = (f"{v:.{3 if abs(q[0]) < 10 else 1}f}" for v in q)
            likely, wide = f"{low} to {high}", f"{lowest} to {highest}"
            lines += [f"{name:{width}}{median:>8}  {likely:<17} {wide:<17} {note}"]
        lines += [""]
    return lines
