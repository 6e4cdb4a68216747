"""A user's own potential or distribution function, given as a plain JAX function."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from galmass.dynamics.arrays import Array, is_jax
from galmass.dynamics.constants import G
from galmass.dynamics.dfs import DistributionFunction
from galmass.dynamics.potentials import Potential


class CustomPotential(Potential):
    """The potential `psi(r, **parameters)`, in (km/s)^2. Its mass comes from its gradient."""

    def __init__(self, psi: Callable[..., Array], /, **parameters: Array) -> None:
        self.function, self.parameters = psi, parameters

    def psi(self, r: Array) -> Array:
        return _call(lambda r, values: self.function(r, **values), r, self.parameters)

    def mass(self, r: Array) -> Array:
        def mass(r: Array, values: dict[str, Array]) -> Array:
            r = jnp.maximum(r, 1e-6)
            return -r * jax.jvp(lambda r: self.function(r, **values), (r,), (r,))[1] / G

        return _call(mass, r, self.parameters)


class CustomDF(DistributionFunction):
    """The distribution function whose logarithm is `log_f(energy, log_l, **parameters)`."""

    def __init__(
        self, log_f: Callable[..., Array], potential: Potential, /, **parameters: Array
    ) -> None:
        self.function, self.potential, self.parameters = log_f, potential, parameters

    def log_f(self, energy: Array, log_l: Array) -> Array:
        return _call(lambda e, x, p: self.function(e, x, **p), energy, log_l, self.parameters)


def _call(function: Callable[..., Array], *args: Any) -> Array:
    """NumPy callers get NumPy, in double precision whatever JAX is set to."""
    if is_jax(args):
        return function(*args)
    with jax.enable_x64(True):
        return np.asarray(function(*jax.tree.map(lambda x: jnp.asarray(x, float), args)))
