"""Mock RR Lyrae epochs of known systemic velocity."""

import numpy as np
import pandas as pd

from galmass.tracers import rr_lyrae


def mock_epochs(n, epochs, template="fe", period_error=0.0, seed=0):
    """One row for each spectrum, as joined to `vari_rrlyrae`; `truth` is the systemic velocity.

    Each star has its own velocity amplitude, and each spectrum departs from the template by the
    published scatter. The table's period is wrong by `period_error` days.
    """
    rng = np.random.default_rng(seed)
    overtone = rng.random(n) < 0.3
    period = np.where(overtone, rng.uniform(0.27, 0.41, n), rng.uniform(0.45, 0.8, n))
    light = np.where(overtone, rng.uniform(0.25, 0.5, n), rng.uniform(0.35, 1.15, n))
    amplitude = rng.normal(*rr_lyrae.velocity_amplitude(light, overtone, template))
    listed, truth = rng.normal(period, period_error), rng.normal(0, 120, n)
    table = pd.DataFrame(
        {
            "source_id": 10**18 + np.arange(n),
            "best_classification": np.where(overtone, "RRc", "RRab"),
            "pf": np.where(overtone, np.nan, listed),
            "p1_o": np.where(overtone, listed, np.nan),
            "pf_error": period_error,
            "p1_o_error": period_error,
            "epoch_g": rng.uniform(1650, 1750, n),
            "peak_to_peak_g": light,
            "truth": truth,
            "true_amplitude": amplitude,
        }
    )
    spectra = []
    for _ in range(epochs):
        time, error = rng.uniform(2459300, 2459700, n), rng.uniform(1, 10, n)
        phase = (time - 2455197.5 - table["epoch_g"]) / period
        curve, scatter = rr_lyrae.velocity_curve(phase, period, overtone, template)
        velocity = rng.normal(truth + amplitude * rng.normal(curve, scatter), error)
        spectra.append(
            table.assign(bjd=time, radial_velocity=velocity, radial_velocity_error=error)
        )
    return pd.concat(spectra, ignore_index=True)


def misses(table, template="fe"):
    """Each star's fitted minus true velocity, and its stated error."""
    fit = rr_lyrae.systemic_velocities(table, template)
    return fit["systemic_velocity"] - table["truth"][fit.index], fit["systemic_velocity_error"]
