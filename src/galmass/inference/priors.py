"""The default priors, and the forms in which a user replaces them."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions as dist
from numpyro.distributions import transforms

from galmass.dynamics.arrays import Array
from galmass.errors import OptionError
from galmass.inference.models import Structure
from galmass.tracers.density import mean_and_sd

Names = tuple[str, ...]

_NESTED_ATTRIBUTES = (
    "base_dist",
    "transforms",
    "mixing_distribution",
    "component_distribution",
    "component_distributions",
)
"""Where NumPyro's distributions hold the others that they are built from."""


@dataclass(frozen=True)
class Prior:
    """A distribution or a fixed value, with its support and its text for the record."""

    distribution: Any
    text: str
    lower: Array = -math.inf
    upper: Array = math.inf

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.distribution, float)


@partial(jax.tree_util.register_dataclass, data_fields=["mean", "whitener"], meta_fields=["form"])
@dataclass(frozen=True)
class Gaussian:
    """Of parameters (..., size), or of the function of them that `form` spells.

    NumPyro's distributions order their arrays anew in each process, and so would miss the cache of
    compiled code.
    """

    form: str
    mean: Array
    whitener: Array

    @classmethod
    def of(cls, mean: Any, covariance: Any, form: str = "{}") -> Self:
        factor = np.linalg.cholesky(np.atleast_2d(covariance))
        return cls(form, np.atleast_1d(mean), np.linalg.inv(factor))

    def log_prob(self, value: Array) -> Array:
        """Up to a constant."""
        x, log_slope = _FORMS[self.form](value)
        x = x[..., None] if len(self.mean) == 1 else x
        return log_slope - 0.5 * ((self.whitener * (x - self.mean)[..., None, :]).sum(-1) ** 2).sum(
            -1
        )


# Each function of a parameter, and ln of the size of its derivative.
_FORMS: dict[str, Callable[[Array], tuple[Array, Array]]] = {
    "{}": lambda x: (x, 0.0),
    "ln {}": lambda x: (jnp.log(x), -jnp.log(x)),
    "ln(1 - {})": lambda x: (jnp.log(1 - x), -jnp.log(1 - x)),
    "logit {}": lambda x: (jnp.log(x) - jnp.log(1 - x), -jnp.log(x) - jnp.log(1 - x)),
}


def _gaussian(form: str, mean: float, sd: float, label: str) -> Prior:
    return Prior(
        Gaussian.of(mean, sd**2, form), f"{form.format(label)} ~ Normal({mean:.4g}, {sd:g})"
    )


_DEFAULTS = {
    "m100": ("ln {}", math.log(0.7), 0.7),
    "gamma": ("logit {}", -0.2, 0.6),
    "halo_mass": ("ln {}", 0.0, 0.8),
    "concentration_ratio": ("ln {}", 0.0, 0.45),
    "baryon_mass": ("ln {}", math.log(0.0665), 0.15),
    "beta": ("ln(1 - {})", -0.5, 0.8),
    "outer_beta": ("ln(1 - {})", -0.5, 0.8),
    "inner_beta": ("ln(1 - {})", -1.0, 0.8),
    "beta_radius": ("ln {}", math.log(40), 0.4),
    "outlier_fraction": ("logit {}", -5.5, 1.5),
    "straggler_fraction": ("logit {}", -5.5, 1.5),
    # These are for a population with a selection, whose counts measure its density.
    "alpha": ("ln {}", math.log(3.8), 0.3),
    "inner_slope": ("{}", 2.5, 0.8),
    "outer_slope": ("ln {}", math.log(4.3), 0.3),
    "break_radius": ("ln {}", math.log(25), 0.4),
    "sharpness": ("ln {}", math.log(3), 0.4),
}


def published_priors() -> dict[Names, Prior]:
    """The priors of Shen+2022's code. Medina+2025 ran that code, but print other means."""
    mean = np.array([64.6317304, 0.44004421])
    covariance = np.array([[47.6112184, 0.165061266], [0.165061266, 0.00209403334]])
    joint = Gaussian.of(mean, covariance)
    return {
        ("phi0", "gamma"): Prior(joint, "phi0, gamma ~ Normal about (64.63, 0.440), Shen+2022"),
        ("alpha",): _parse(("alpha",), (4.0, 0.1)),
        ("beta",): _parse(("beta",), (0.3, 0.05)),
    }


def default_priors(model: Structure) -> dict[Names, Prior]:
    """For each of the model's parameters that has one."""
    known = (p for p in model.parameters if p.base in _DEFAULTS)
    return {(p.name,): _gaussian(*_DEFAULTS[p.base], p.name) for p in known}


def names_in(given: Iterable[Any]) -> list[str]:
    """Every parameter that a user's priors speak of."""
    return [name for key in given for name in _as_names(key)]


def resolve_priors(
    model: Structure, defaults: Mapping[Names, Prior], given: Mapping[Any, Any]
) -> dict[Names, Prior]:
    """The default priors, with the user's in their place."""
    known, named = [parameter.name for parameter in model.parameters], names_in(given)
    for name in named:
        if named.count(name) > 1:
            raise OptionError(f"priors: {name!r} is given twice.")
    priors = {}
    for names, prior in defaults.items():
        replaced = set(names) & set(named)
        if replaced and replaced != set(names):
            raise OptionError(f"priors: {names} have a joint prior, so replace both.")
        if not replaced and set(names) <= set(known):
            priors[names] = prior
    return priors | {_as_names(key): _parse(_as_names(key), given[key]) for key in given}


def _as_names(key: Any) -> Names:
    return key if isinstance(key, tuple) else (key,)


def _parse(names: Names, value: Any) -> Prior:
    label = ", ".join(names)
    if not isinstance(value, dist.Distribution):
        mean, sd = mean_and_sd(value, f"The prior of {label}, unless a NumPyro distribution,")
        if sd == 0 and len(names) == 1:
            return Prior(mean, f"{label} = {mean:g}", mean, mean)
        if len(names) == 1:
            return Prior(Gaussian.of(mean, sd**2), f"{label} ~ {_describe(dist.Normal(mean, sd))}")
        value = dist.Normal(mean, sd or 1.0)
    if len(names) > 1 and value.batch_shape:
        value = value.to_event()
    if value.shape() != (() if len(names) == 1 else (len(names),)) or value.is_discrete:
        raise OptionError(f"priors: {label} needs a continuous distribution of its own shape.")
    if isinstance(value, dist.ImproperUniform | dist.Delta):
        raise OptionError(f"priors: {label} needs a proper density, or a number to fix it.")
    with jax.enable_x64(True):
        return Prior(value, f"{label} ~ {_describe(value)}", *_support(value))


def _support(distribution: dist.Distribution) -> np.ndarray:
    """The lower and upper bounds of each component."""
    if isinstance(distribution, dist.TransformedDistribution) and not distribution.event_shape:
        ends = _support(distribution.base_dist)
        for transform in distribution.transforms:
            ends = np.array([transform(end) for end in ends], dtype=float)
        # NumPyro reports only the range of the last transform.
        is_folded = any(isinstance(t, transforms.AbsTransform) for t in distribution.transforms)
        if not (is_folded or np.isnan(ends).any()):
            return np.sort(ends)
    support = getattr(distribution.support, "base_constraint", distribution.support)
    lower, upper = getattr(support, "lower_bound", -np.inf), getattr(support, "upper_bound", np.inf)
    return np.array(np.broadcast_arrays(lower, upper), dtype=float)


def _describe(thing: Any) -> str:
    """A distribution or transform as a call, such as Uniform(0.2, 0.8)."""
    if isinstance(thing, dist.Distribution):
        names = [name for name in _NESTED_ATTRIBUTES if hasattr(thing, name)]
        parts = [getattr(thing, name) for name in (*names, *thing.arg_constraints)]
    elif isinstance(thing, transforms.Transform):
        parts = jax.tree.leaves(thing)
    elif isinstance(thing, list):
        return ", ".join(map(_describe, thing))
    else:
        return str(np.asarray(thing, dtype=float).round(8).tolist())
    return f"{type(thing).__name__}({_describe(parts)})"
