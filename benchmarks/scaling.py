"""Time and memory of a default fit against the number of stars, each in its own process.

python benchmarks/scaling.py [STARS ...]
"""

import resource
import sys
import time

import numpy as np
from common import header, in_processes, log_mass, row

from galmass.dynamics import mock_catalog

TRUTH = 0.7e12 * 0.7**0.55  # within 70 kpc, in the default mock


def one(n):
    log_mass(mock_catalog(30 if n <= 4096 else 9000))  # these two sizes compile different code
    stars, start = mock_catalog(n, seed=n), time.perf_counter()
    fit = log_mass(stars, clean=False)[1]
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    alpha, error = fit.posterior["alpha"].ravel(), np.log(fit.mass(70).value / TRUTH)
    trend = np.polynomial.Polynomial.fit(alpha, error, 5)
    at_truth = f"{trend(4.3):+.2%} +- {(error - trend(alpha)).std():.2%}"
    return f"{seconds:.1f} s", f"{1e3 * seconds / n:.2f} ms", f"{peak / 2**20:.1f} GB", at_truth


if __name__ == "__main__":
    header(
        "Stars", "Warm time", "For each star", "Peak memory", "Error in M(<70) at the true slope"
    )
    for n in map(int, sys.argv[1:] or (1000, 10_000, 100_000, 1_000_000)):
        row(f"{n:,}", *in_processes(one, [n])[0])
