"""How well the default cuts protect the mass, on mocks and on the SEGUE K giants.

python benchmarks/cleaning.py [MOCKS]
"""

import sys

import numpy as np
from common import header, in_processes, log_mass, mean_and_error, row

import galmass
from galmass.tracers import cuts

from support.substructure_mocks import galaxy
from support.survey_files import data_file

PARTS = {
    "All three": ["thick_disc", "stream", "dwarf"],
    "The disc": ["thick_disc"],
    "The stream": ["stream"],
    "The dwarf": ["dwarf"],
}


def shifts(job):
    """In ln M from the halo alone, for each of `PARTS`: with the default cuts, and with none."""
    seed, error = job
    halo, mixed = galaxy(seed, error=error)

    def change(kinds, clean):
        stars = mixed[mixed["kind"].isin(["halo", *kinds])]
        return (
            log_mass(stars, model="gme", clean=clean, sampler="laplace", seed=seed)[0]
            - alone[clean]
        )

    alone = {
        c: log_mass(halo, model="gme", clean=c, sampler="laplace", seed=seed)[0]
        for c in (True, False)
    }
    return [[change(kinds, clean) for clean in (True, False)] for kinds in PARTS.values()]


def giants():
    path = data_file("halo/KGiants_cartesian_heliocentric_sgr.txt")
    phase_space = np.loadtxt(path, skiprows=1, usecols=range(6))
    momentum = np.cross(phase_space[:, :3], phase_space[:, 3:])

    def masses(removes=None, recipe=cuts.DEFAULT):
        if removes is not None:
            recipe += cuts.Cut("L", lambda stars: removes & (np.abs(stars["sgr_latitude"]) < 20))
        fit = galmass.fit_mass(path, clean=recipe, progress=False)
        return fit.stars["used"].sum(), np.median(fit.mass([30, 50, 100]).value, axis=0)

    count, base = masses()
    header("SEGUE K giants, against the default cuts", "Stars", "M(<30)", "M(<50)", "M(<100)")
    for name, sign in [("Also cut", 1), ("Control, with L reversed", -1)]:
        ball = np.linalg.norm(sign * momentum - [605, -4515, -1267], axis=1) < 3000
        line = sign * momentum[:, 1] < -2500 - 0.3 * sign * momentum[:, 2]
        for rule, removes in [("within 3,000 of Sagittarius's L", ball), ("Johnson+2020", line)]:
            left, mass = masses(removes)
            row(f"{name}: {rule}", f"{left - count:+}", *(f"{x:+.1%}" for x in mass / base - 1))
    left, mass = masses(recipe=cuts.DEFAULT.without("Sagittarius"))
    row("Sagittarius left in", f"{left - count:+}", *(f"{x:+.1%}" for x in mass / base - 1))


if __name__ == "__main__":
    mocks = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    errors = (0.06, 0.17)
    results = [np.expm1(in_processes(shifts, [(s, e) for s in range(mocks)])) for e in errors]
    columns = [f"{cut}, {e:.0%} errors" for e in errors for cut in ("Default cuts", "None")]
    header(f"Change in M(<100 kpc), {mocks} mocks", *columns)
    for i, name in enumerate(PARTS):
        row(name, *(mean_and_error(r[:, i, j], "+.1%") for r in results for j in (0, 1)))
    giants()
