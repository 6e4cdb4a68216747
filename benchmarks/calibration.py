"""Bias and coverage of M(<100 kpc) on mocks whose parameters are drawn from the priors.

python benchmarks/calibration.py [MOCKS [SURVEY ...]]

Surveys are numbered from 0; by default all are run.
"""

import sys

import numpy as np
from common import header, in_processes, log_mass, mean_and_error, row

import galmass

from support.prior_mocks import SURVEYS, mock


def one(job):
    catalog, truth = mock(*job)
    try:
        mean, fit = log_mass(catalog, sampler="laplace", seed=job[1])
    except galmass.GalmassError as error:
        print(job, error, file=sys.stderr)
        return [np.nan] * 3
    rank = np.mean(np.log(fit.mass(100).value) < truth)
    return mean - truth, rank, fit.diagnostics["sampler"] == "nuts"


def against_nuts(job):
    catalog, _ = mock(*job)
    quick, full = (
        np.log(log_mass(catalog, sampler=sampler, seed=job[1])[1].mass(100).value)
        for sampler in ("laplace", "nuts")
    )
    return (quick.mean() - full.mean()) / full.std(), quick.std() / full.std() - 1


if __name__ == "__main__":
    mocks = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    chosen = [list(SURVEYS)[int(i)] for i in sys.argv[2:]] or SURVEYS
    header("Survey", "Mean error in ln M", "68% cover", "95% cover", "Failed", "Passed to NUTS")
    for survey in chosen:
        error, rank, nuts = np.transpose(in_processes(one, [(survey, i) for i in range(mocks)]))
        done = np.isfinite(error)
        cover = [f"{np.mean(np.abs(rank - 0.5) < level / 2):.1%}" for level in (0.68, 0.95)]
        row(survey, mean_and_error(error[done]), *cover, (~done).sum(), int(nuts[done].sum()))

    header("Laplace against NUTS, 30 mocks", "Largest shift in ln M", "Largest change of width")
    jobs = [(survey, i) for survey in SURVEYS for i in range(30)]
    gaps = np.abs(in_processes(against_nuts, jobs)).reshape(len(SURVEYS), 30, 2)
    for survey, (shift, width) in zip(SURVEYS, gaps.max(1), strict=True):
        row(survey, f"{shift:.3f} sigma", f"{width:.1%}")
