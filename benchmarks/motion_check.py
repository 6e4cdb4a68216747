"""The check of the motions: its detection rate, its false alarms and its time.

python benchmarks/motion_check.py [MOCKS_OF_EACH_FAULT] [VALID_MOCKS]
"""

import re
import sys
import time

import numpy as np
from common import header, in_processes, row

from galmass import CatalogError
from galmass.tracers import select
from galmass.tracers.motion_check.check import check_motions

from support import motion_mocks

STAR_COUNT = 100
# The radii, and the radius of the footprint in degrees.
SURVEYS = {
    "15 to 35 kpc": ("near", 180),
    "50 to 115 kpc": ("far", 180),
    "15 to 100 kpc, a quarter of the sky": ("wide", 60),
}


ERROR_BAR_STAR_COUNT = 300
ERROR_NAMES = ["pmra_error", "pmdec_error"]
ERROR_BAR_FAULTS = {
    "3 times too small": (lambda t: t.assign(**t[ERROR_NAMES] / 3), "proper-motion errors"),
    "variances": (lambda t: t.assign(**t[ERROR_NAMES] ** 2), "proper-motion errors"),
    "all 0.05 mas/yr": (lambda t: t.assign(pmra_error=0.05, pmdec_error=0.05), "all about"),
}


def run_check(stars, cuts):
    """The error's message or None, the cautions, and the CPU seconds."""
    sample = select(stars, cuts, tracer="stars")
    start = time.process_time()
    try:
        message, cautions = None, check_motions(sample.stars, sample.catalog, sample.frame)
    except CatalogError as error:
        message, cautions = str(error), []
    return message, cautions, time.process_time() - start


def check_faulty_survey(job):
    """Whether it was refused, and whether for the right cause."""
    fault, survey, seed = job
    make_fault, pattern = motion_mocks.FAULTS[fault]
    radii, cone_radius = SURVEYS[survey]
    rng = np.random.default_rng([seed, list(motion_mocks.FAULTS).index(fault), cone_radius])
    options = motion_mocks.draw_halo_options(rng)
    r_range = motion_mocks.RADIAL_RANGES[radii]
    stars = motion_mocks.make_survey(STAR_COUNT, r_range, rng, cone_radius, **options)
    message = run_check(make_fault(stars), "default")[0]
    return message is not None, bool(re.search(pattern, message or ""))


def check_error_bars(job):
    """Whether BHB stars with this fault were refused for it, and whether cautioned."""
    fault, survey, seed = job
    make_fault, pattern = ERROR_BAR_FAULTS[fault]
    radii, cone_radius = SURVEYS[survey]
    r_range, rng = motion_mocks.RADIAL_RANGES[radii], np.random.default_rng([seed, cone_radius])
    stars = motion_mocks.make_survey(ERROR_BAR_STAR_COUNT, r_range, rng, cone_radius)
    message, cautions, _ = run_check(make_fault(stars), "default")
    return pattern in (message or ""), pattern in " ".join(cautions)


def check_valid_survey(seed):
    message, cautions, seconds = run_check(motion_mocks.make_valid_survey(seed), "none")
    return message is not None, bool(cautions), seconds


if __name__ == "__main__":
    fault_count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    valid_count = int(sys.argv[2]) if len(sys.argv) > 2 else 1000
    header(f"Refused for the right cause, of {fault_count} mocks of {STAR_COUNT} stars", *SURVEYS)
    totals = []
    for fault in motion_mocks.FAULTS:
        jobs = [(fault, survey, seed) for survey in SURVEYS for seed in range(fault_count)]
        outcomes = np.reshape(in_processes(check_faulty_survey, jobs), (len(SURVEYS), -1, 2))
        totals.append(outcomes.mean(1))
        row(fault, *outcomes[..., 1].sum(1))
    refused, named = np.mean(totals, axis=0).T
    row("All", *(f"{fraction:.1%}" for fraction in named))
    row("All, refused for any cause", *(f"{fraction:.1%}" for fraction in refused))

    header(
        f"Proper-motion errors: refused + cautioned, of 20 mocks of {ERROR_BAR_STAR_COUNT}",
        *SURVEYS,
    )
    for fault in ERROR_BAR_FAULTS:
        jobs = [(fault, survey, seed) for survey in SURVEYS for seed in range(20)]
        outcomes = np.reshape(in_processes(check_error_bars, jobs), (len(SURVEYS), -1, 2))
        row(fault, *(f"{refused} + {cautioned}" for refused, cautioned in outcomes.sum(1)))

    refused, cautioned, seconds = np.transpose(in_processes(check_valid_survey, range(valid_count)))
    header("Valid mocks", "Refused", "With a caution", "CPU ms: median", "Longest")
    milliseconds = (f"{1000 * value:.0f}" for value in (np.median(seconds), seconds.max()))
    row(valid_count, int(refused.sum()), int(cautioned.sum()), *milliseconds)
