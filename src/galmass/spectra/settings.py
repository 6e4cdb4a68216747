"""The options of a run over spectra, checked once."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from galmass.errors import OptionError
from galmass.option_syntax import format_option
from galmass.spectra.arrays import check_air
from galmass.spectra.catalog import Velocities
from galmass.spectra.photometry import Photometry
from galmass.spectra.slam import devices
from galmass.spectra.slam.model import LabelModel

type Array = np.ndarray
NO_COLORS = "This model was trained without colours, and cannot use them."


@dataclass(frozen=True)
class Settings:
    """Everything that a result depends on, other than the spectra. See `classify`."""

    catalog: Velocities | None = None
    air: bool | None = None
    clean: bool = True
    min_snr: float = 0
    min_latitude: float = 0
    model: LabelModel | None = None
    photometry: Photometry | None = None
    gpu: bool = False

    def __post_init__(self) -> None:
        check_air(self.air)
        for name in ("clean", "gpu"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise OptionError(f"{name} must be True or False, not {value!r}.")
        if self.gpu and not devices.has_gpu():
            raise OptionError(
                "JAX finds no GPU. Install its build for yours, such as jax[cuda12], or do "
                "without the option gpu."
            )
        for name, most in (("min_snr", 1e6), ("min_latitude", 90)):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 <= float(value) <= most):
                raise OptionError(
                    f"{format_option(name)} must be a number from 0 to {most:g}, not {value!r}."
                )
        if self.photometry is not None and self.model is None:
            raise OptionError(
                f"Colours are used only for labels. Give {format_option('label', True)}."
            )
        if self.photometry is not None and self.model and not self.model.colors:
            raise OptionError(NO_COLORS)

    def for_rows(self, rows: Array | slice) -> Settings:
        """For some of the spectra. It matters only to colours that are matched by order."""
        if self.photometry is None or self.photometry.index is not None:
            return self
        return replace(self, photometry=self.photometry.rows(rows))
