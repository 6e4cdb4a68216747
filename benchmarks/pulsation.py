"""Bias and coverage of the systemic velocities of mock RR Lyrae stars.

python benchmarks/pulsation.py
"""

import numpy as np
from common import header, mean_and_error, row

from support.pulsation_mocks import misses, mock_epochs

if __name__ == "__main__":
    header("20,000 stars", "Epochs", "Bias, km/s", "rms, km/s", "68% cover", "95% cover")
    cases = {
        "Braga, Fe": ("fe", "fe", 0),
        "Braga, H-beta": ("hbeta", "hbeta", 0),
        "Prudil, Gaia RVS": ("gaia_rvs", "gaia_rvs", 0),
        "Fe, period uncertain by 1e-5 d": ("fe", "fe", 1e-5),
        "Fe, period uncertain by 1e-4 d": ("fe", "fe", 1e-4),
        "Drawn from Prudil, fitted with Fe": ("gaia_rvs", "fe", 0),
    }
    for name, (drawn, fitted, period_error) in cases.items():
        for epochs in (1, 2, 3):
            miss, error = misses(mock_epochs(20_000, epochs, drawn, period_error, epochs), fitted)
            cover = (f"{np.mean(np.abs(miss) < k * error):.1%}" for k in (1, 1.96))
            row(name, epochs, mean_and_error(miss, "+.2f"), f"{miss.std():.1f}", *cover)
