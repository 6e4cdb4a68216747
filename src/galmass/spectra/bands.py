"""The bands of the line indices, in Angstroms: the line, its blue side and its red side.

They are the set that Liu+2015 (RAA 15, 1137) measured on LAMOST, most of it Lick indices, and
are applied as they stand to rest-frame vacuum wavelengths. "G4300_Trager98" has the later limits
of Trager+1998.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from galmass.errors import OptionError

Band = tuple[tuple[float, float], tuple[float, float], tuple[float, float]]

BANDS: dict[str, Band] = {
    "CaK": ((3927.7, 3939.7), (3903.0, 3923.0), (4000.0, 4020.0)),
    "Hdelta": ((4083.5, 4122.25), (4041.6, 4079.75), (4128.5, 4161.0)),
    "CN": ((4143.375, 4178.375), (4081.375, 4118.875), (4245.375, 4285.375)),
    "Ca4227": ((4223.5, 4236.0), (4212.25, 4221.0), (4242.25, 4252.25)),
    "G4300": ((4282.625, 4317.625), (4267.625, 4283.875), (4320.125, 4336.375)),
    "Hgamma": ((4319.75, 4363.5), (4283.5, 4319.75), (4367.25, 4419.75)),
    "Fe4383": ((4370.375, 4421.625), (4360.375, 4371.625), (4444.125, 4456.625)),
    "He4388": ((4381.0, 4399.0), (4365.0, 4380.0), (4398.0, 4408.0)),
    "Ca4455": ((4453.375, 4475.875), (4447.125, 4455.875), (4478.375, 4493.375)),
    "He4471": ((4462.0, 4475.0), (4450.0, 4463.0), (4485.0, 4495.0)),
    "Fe4531": ((4515.5, 4560.5), (4505.5, 4515.5), (4561.75, 4580.5)),
    "He4542": ((4536.0, 4548.0), (4526.0, 4536.0), (4548.0, 4558.0)),
    "Fe4668": ((4635.25, 4721.5), (4612.75, 4631.5), (4744.0, 4757.75)),
    "Hbeta": ((4847.875, 4876.625), (4827.875, 4847.875), (4876.625, 4891.625)),
    "Fe5015": ((4977.75, 5054.0), (4946.5, 4977.75), (5054.0, 5065.25)),
    "Mg1": ((5069.125, 5134.125), (4895.125, 4957.625), (5301.125, 5366.125)),
    "Mg2": ((5154.125, 5196.625), (4895.125, 4957.625), (5301.125, 5366.125)),
    "Mgb": ((5160.125, 5192.625), (5142.625, 5161.375), (5191.375, 5206.375)),
    "Fe5270": ((5245.65, 5285.65), (5233.15, 5248.15), (5285.65, 5318.15)),
    "Fe5335": ((5312.125, 5352.125), (5304.625, 5315.875), (5353.375, 5363.375)),
    "Fe5406": ((5387.5, 5415.0), (5376.25, 5387.5), (5415.0, 5425.0)),
    "Fe5709": ((5698.375, 5722.125), (5674.625, 5698.375), (5724.625, 5738.375)),
    "Fe5782": ((5778.375, 5798.375), (5767.125, 5777.125), (5799.625, 5813.375)),
    "NaD": ((5878.625, 5911.125), (5862.375, 5877.375), (5923.875, 5949.875)),
    "TiO1": ((5938.375, 5995.875), (5818.375, 5850.875), (6040.375, 6105.375)),
    "TiO2": ((6191.375, 6273.875), (6068.375, 6143.375), (6374.375, 6416.875)),
    "Halpha": ((6548.0, 6578.0), (6420.0, 6455.0), (6600.0, 6640.0)),
    "G4300_Trager98": ((4281.375, 4316.375), (4266.375, 4282.625), (4318.875, 4335.125)),
}


def chosen(bands: str | Iterable[str] | Mapping[str, Any] | None) -> dict[str, np.ndarray]:
    """The (3, 2) limits of each band that the user named or defined."""
    if not isinstance(bands, Mapping):
        names = BANDS if bands is None else [bands] if isinstance(bands, str) else bands
        bands = dict(_known(name) for name in names)
    if not bands:
        raise OptionError("bands is empty.")
    return {str(name): _limits(name, limits) for name, limits in bands.items()}


def _known(name: str) -> tuple[str, Band]:
    for known, band in BANDS.items():
        if known.lower() == str(name).lower():
            return known, band
    raise OptionError(f"There is no index {name!r}. There are {', '.join(BANDS)}.")


def _limits(name: str, given: Any) -> np.ndarray:
    try:
        limits = np.array(given.to_value("AA") if hasattr(given, "unit") else given, float)
        line, blue, red = limits = limits.reshape(3, 2)
        rising = (np.diff(limits, prepend=0) > 0).all() and np.isfinite(limits).all()
        if rising and blue.mean() < line.mean() < red.mean():
            return limits
    except TypeError, ValueError:
        pass
    raise OptionError(
        f"The band {name!r} must be three (low, high) pairs in Angstroms: the line, then its blue "
        f"side, then its red side, as in {BANDS['Hbeta']}."
    )
