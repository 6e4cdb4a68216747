"""The reflex motion and the mass, on mocks from `halos` with and without the LMC's pull.

python benchmarks/reflex.py [MOCKS]
"""

import sys

import numpy as np
from common import header, in_processes, log_mass, mean_and_error, row

from support import halos

DISC = np.array([6.1, -19.6, -27.1])  # 34 km/s towards the apex of Byström+2025
STARS, RADII, SLOPE = 500, (50, 115), 4.3


def pair(job):
    """ln M over the truth: still and moving, each uncorrected and by default. Then the dipoles."""
    beta, seed = job
    parts, errors, dipoles = halos.constant(halos.broken(SLOPE, SLOPE), beta), [], []
    for drift in (None, lambda position: -DISC):
        stars = halos.survey(STARS, parts, seed, r_range=RADII, drift=drift)
        for reflex in (False, None):
            fit = log_mass(stars, slope=SLOPE, reflex=reflex, sampler="laplace", seed=seed)[1]
            errors.append(np.log(fit.mass(70).value / halos.Galaxy().mass(70)).mean())
        dipoles.append(fit.reflex.velocity)
    return np.concatenate([errors, *dipoles])


if __name__ == "__main__":
    mocks = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    header("beta", "Reflex", "Error in M(<70), %", "The same, uncorrected", "Fitted dipole, km/s")
    for beta in (0.3, 0.8):
        results = np.array(in_processes(pair, [(beta, seed) for seed in range(mocks)]))
        errors, dipoles = 100 * results[:, :4].T, results[:, 4:].T
        for i, name in enumerate(["None", "34 km/s"]):
            dipole = ", ".join(mean_and_error(v, "+.1f") for v in dipoles[3 * i : 3 * i + 3])
            row(beta, name, *(mean_and_error(errors[2 * i + j], "+.1f") for j in (1, 0)), dipole)
