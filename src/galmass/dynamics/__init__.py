"""Pure physics: the solar frame, potentials, distribution functions and mock catalogs.

Numbers are plain kpc, km/s and solar masses.
"""

from typing import TYPE_CHECKING

from galmass.dynamics.constants import G
from galmass.dynamics.frame import SolarFrame
from galmass.dynamics.reflex import Reflex
from galmass.lazy import on_demand

if TYPE_CHECKING:
    from galmass.dynamics.bent import Bent
    from galmass.dynamics.custom import CustomDF, CustomPotential
    from galmass.dynamics.dfs import GME, DistributionFunction, Moments, moments
    from galmass.dynamics.mocks import mock_catalog
    from galmass.dynamics.potentials import NFW, Plummer, Potential, PowerLaw, virial

__all__ = [
    "GME",
    "NFW",
    "Bent",
    "CustomDF",
    "CustomPotential",
    "DistributionFunction",
    "G",
    "Moments",
    "Plummer",
    "Potential",
    "PowerLaw",
    "Reflex",
    "SolarFrame",
    "mock_catalog",
    "moments",
    "virial",
]

# These need JAX, which the frame does not.
__getattr__ = on_demand(
    __name__,
    dict.fromkeys(["GME", "DistributionFunction", "Moments", "moments"], "dfs")
    | dict.fromkeys(["NFW", "Plummer", "Potential", "PowerLaw", "virial"], "potentials")
    | dict.fromkeys(["CustomDF", "CustomPotential"], "custom")
    | {"Bent": "bent", "mock_catalog": "mocks"},
)


def __dir__() -> list[str]:
    return __all__
