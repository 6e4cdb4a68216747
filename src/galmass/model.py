"""`Model`: a user's own potential or distribution function."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from galmass.dynamics.custom import CustomDF, CustomPotential
from galmass.dynamics.potentials import Potential
from galmass.errors import OptionError
from galmass.inference.families import FAMILIES, Family
from galmass.inference.models import Gravity, Parameter, Structure, Tracers, Values
from galmass.inference.modes import prior_mode
from galmass.inference.runtime import numerics
from galmass.inference.space import Space

_NFW = FAMILIES["nfw"]
_TAKEN = {"outlier_fraction", "straggler_fraction", "distance_scale", "chain", "draw"}


@dataclass(frozen=True, eq=False)
class Model:
    """A potential, a distribution function or both, as JAX functions with named parameters.

        def hernquist(r, mass, scale):
            return galmass.dynamics.G * 1e12 * mass / (r + scale)

        model = Model(hernquist, priors={"mass": LogNormal(0, 0.7), "scale": LogNormal(3.5, 0.5)})

    Attributes:
        potential: Psi(r, ...) in (km/s)^2 at `r` kpc: positive, and falling to zero. By default,
            that of the "nfw" model.
        df: ln f(energy, log_l, ...), up to a constant, for energy = Psi - v^2/2 > 0 in (km/s)^2
            and log_l = ln(L / kpc km/s). By default, that of the "nfw" model.
        priors: For each argument without a default: (mean, sd), a number or a NumPyro
            distribution. Its support is the parameter's domain.
        density: The parameters of `df` that set the tracers' density. Without a selection they
            follow their priors, which must be (mean, sd), as the built-in slopes do.
        name: For the summary.
    """

    potential: Callable[..., Any] | None = None
    df: Callable[..., Any] | None = None
    _: KW_ONLY
    priors: Mapping[Any, Any] = field(default_factory=dict)
    density: tuple[str, ...] = ()
    name: str = "custom"

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.isprintable()) or self.name in FAMILIES:
            raise OptionError(f"A Model needs a name of its own, not {self.name!r}.")
        if not isinstance(self.priors, Mapping):
            raise OptionError('priors must be a dict, such as {"scale": (30, 5)}.')
        density = (self.density,) if isinstance(self.density, str) else tuple(self.density)
        object.__setattr__(self, "density", density)
        family = self.family
        if unknown := set(density) - {p.base for p in family.tracers.density if self.df}:
            raise OptionError(f"density must name parameters of df, and not {sorted(unknown)}.")
        kinds = {family.tracers, family.bent or family.tracers}
        own = {p.base for t in kinds for p in t.density + t.parameters}
        shared = {p.base for p in family.gravity.shape + family.gravity.depth}
        if clash := own & {*shared, "concentration", "m100"} | (own | shared) & _TAKEN:
            raise OptionError(f"The model has {sorted(clash)} already. Rename your parameter.")

    @property
    def family(self) -> Family:
        family = _NFW._replace(name=self.name)
        if self.potential is not None:
            names = self._arguments(self.potential, 1)
            gravity = Gravity(_Potential(self.potential, names), tuple(map(Parameter, names)))
            family = family._replace(gravity=gravity, restated=())
        if self.df is not None:
            names = self._arguments(self.df, 2)
            density = tuple(Parameter(name) for name in names if name in self.density)
            rest = tuple(Parameter(name) for name in names if name not in self.density)
            family = family._replace(tracers=Tracers(_DF(self.df, names), density, rest), bent=None)
        return family

    def _arguments(self, function: Any, skipped: int) -> tuple[str, ...]:
        if not callable(function) or isinstance(function, type):
            raise OptionError(f"A Model takes plain functions, not {function!r}.")
        given = {name for key in self.priors for name in (key if isinstance(key, tuple) else [key])}
        arguments = list(inspect.signature(function).parameters.values())[skipped:]
        if missing := [a.name for a in arguments if a.default is a.empty and a.name not in given]:
            raise OptionError(f"The Model needs a prior for each of {missing}.")
        return tuple(a.name for a in arguments if a.name in given)


@dataclass(frozen=True)
class _Potential:
    """Equal for one function, so that its fits share compiled code."""

    function: Callable[..., Any]
    names: tuple[str, ...]

    def __call__(self, values: Values) -> CustomPotential:
        return CustomPotential(self.function, **{name: values[name] for name in self.names})


@dataclass(frozen=True)
class _DF:
    function: Callable[..., Any]
    names: tuple[str, ...]

    def __call__(self, potential: Potential, values: Values) -> CustomDF:
        return CustomDF(self.function, potential, **{name: values[name] for name in self.names})


def check_physics(space: Space) -> None:
    """Refuse a user's functions if they make no sense at the middle of the priors."""
    with numerics():
        mode, structure, radii = prior_mode(space), space.model, space.radii
        values = space.values(np.hstack([mode.mean, mode.inputs])[0])
        try:
            potential, df = structure.gravity.potential(values), structure.df(0, values)
            jax.eval_shape(df.log_density, jnp.asarray(radii))
        except jax.errors.JAXTypeError as error:
            raise OptionError(
                "The Model's functions must be written with jax.numpy, and use jnp.where for if."
            ) from error
        psi, mass, far = potential.psi(radii), potential.mass(radii), potential.psi(1e9)
        if not (np.all(psi > 0) and np.all(mass > 0) and 0 <= far < psi.min() / 2):
            raise OptionError(
                "The Model's potential must be positive and fall to zero, as GM/r does: it is "
                "minus the usual one."
            )
        if not 30 < np.median(potential.circular_speed(radii)) < 1000:
            raise OptionError(
                f"At the middle of its priors the Model's circular speed is "
                f"{np.median(potential.circular_speed(radii)):.3g} km/s. Psi must be in (km/s)^2."
            )
        if not np.isfinite(df.log_density(radii)).all():
            raise OptionError("The Model's df gives no finite density. It must return ln f.")


def density_problems(structure: Structure, posterior: Values, radii: np.ndarray) -> list[str]:
    """What is wrong with the quadrature of a user's distribution function, at a few draws."""
    some = {name: draws[:, :2].reshape(-1, 1) for name, draws in posterior.items()}
    dfs = (structure.df(i, some) for i in range(len(structure.populations)))
    gaps = (df.log_density(radii) - np.log(df.pressures(radii)[0]) for df in dfs)
    error = max(np.abs(gap).max() for gap in gaps)
    return [] if error < 0.01 else [f"f is too sharp to integrate: its density errs by {error:.0%}"]
