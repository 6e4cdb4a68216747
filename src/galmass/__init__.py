"""Weigh the Milky Way with its halo stars.

    fit = galmass.fit_mass("stars.csv")
    print(fit.summary())

Importing this package is instant: each name loads its libraries when it is first used.
"""

from typing import TYPE_CHECKING

from galmass.errors import (
    CatalogError,
    ConvergenceError,
    FitFileError,
    GalmassError,
    ModelFileError,
    OptionError,
    SpectrumError,
)
from galmass.lazy import on_demand

if TYPE_CHECKING:
    from galmass import dynamics, plots, spectra, tracers
    from galmass.estimator import estimate_mass
    from galmass.fitting import fit_mass
    from galmass.jeans import fit_jeans
    from galmass.model import Model
    from galmass.population import Population
    from galmass.result import Fit, load_fit
    from galmass.trust.comparison import compare
    from galmass.trust.snapshots import Snapshot

__version__ = "0.8.0"

__all__ = [
    "CatalogError",
    "ConvergenceError",
    "Fit",
    "FitFileError",
    "GalmassError",
    "Model",
    "ModelFileError",
    "OptionError",
    "Population",
    "Snapshot",
    "SpectrumError",
    "compare",
    "dynamics",
    "estimate_mass",
    "fit_jeans",
    "fit_mass",
    "load_fit",
    "plots",
    "spectra",
    "tracers",
]

__getattr__ = on_demand(
    __name__,
    {"fit_mass": "fitting", "Fit": "result", "load_fit": "result"}
    | {"fit_jeans": "jeans", "estimate_mass": "estimator"}
    | {"compare": "trust.comparison", "Snapshot": "trust.snapshots"}
    | {"Model": "model", "Population": "population"}
    | {name: name for name in ("dynamics", "plots", "spectra", "tracers")},
)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
