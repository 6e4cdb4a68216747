"""What the studies share."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import galmass

from support.survey_files import data_file


def desi_stars():
    """The path of the 294 DESI horizontal-branch stars on which the Stan code was timed."""
    return data_file("halo/stan_benchmark_input.csv")


def log_mass(catalog, **options):
    """The posterior mean of ln M(<100 kpc), and the fit."""
    fit = galmass.fit_mass(catalog, progress=False, **options)
    return np.log(fit.mass(100).value).mean(), fit


def in_processes(function, jobs):
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(function, jobs, chunksize=5))


def mean_and_error(values, form="+.3f"):
    return f"{np.mean(values):{form}} +- {np.std(values) / np.sqrt(len(values)):{form[1:]}}"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
