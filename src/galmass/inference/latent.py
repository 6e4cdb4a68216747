"""The same model with every star's true distance and velocity sampled, as Medina+2025 do.

It uses no node for the velocities, so it is an independent check on integrating them out, and
the baseline for speed. It borrows the integrated fit's coordinates for the model's parameters.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from tqdm import tqdm

from galmass.dynamics.arrays import Array
from galmass.dynamics.constants import KMS_PER_MASYR_KPC
from galmass.inference.chains import Chains, Kernel
from galmass.inference.likelihood import Physics, physics, positions
from galmass.inference.models import Tracers
from galmass.inference.nodes import DISPERSION
from galmass.inference.observations import Observations, log_isotropic
from galmass.inference.sample import FLATTENING, Sample
from galmass.inference.space import Space
from galmass.inference.target import Target
from galmass.inference.whitening import Whitening

WARMUP = 1000


class _Population(NamedTuple):
    """The fields of a `Sample` that the density needs."""

    stars: Observations
    density: Array
    survey: Array | None


class _Data(NamedTuple):
    space: Space
    whitening: Whitening
    populations: list[_Population]


def _log_density(data: _Data, x: Array, inputs: Array) -> Array:
    """`x` holds the whitened parameters, and then four numbers for each star."""
    space, sizes = data.space, [4 * population.stars.size for population in data.populations]
    z, *each = jnp.split(x, np.cumsum([space.size, *sizes[:-1]]))
    point = data.whitening.point(jnp.concatenate([z, inputs]))
    total = space.log_prior(point)
    for i, (population, truth) in enumerate(zip(data.populations, each, strict=True)):
        state = physics(space, i, point)
        total += _log_joint(space.model.populations[i], state, population, truth.reshape(4, -1))
    return total


def _cusp_power(state: Physics) -> Array:
    """The beta of the steepest L^(-2 beta) in the distribution function, as L goes to zero."""
    return -0.5 * jnp.array(jax.jacfwd(state.df.log_terms, 1)(1e4, -30.0)).min()


def _spread_cusp(z: Array, cusp: Array, beta: Array) -> tuple[Array, Array]:
    """Map the plane so that a density |z - cusp|^(-2 beta) becomes smooth; give ln(Jacobian) too.

    Without this, NUTS falls into the cusp and stays there whenever beta can exceed about 0.5.
    """
    power, offset = beta / (1 - beta), z - cusp
    square = (offset**2).sum(0)
    inner = -jnp.expm1(-square)
    log_jacobian = power * jnp.log(inner) + jnp.log1p(power * square * (1 - inner) / inner)
    return cusp + offset * inner ** (power / 2), log_jacobian


def _log_joint(tracers: Tracers, state: Physics, population: _Population, z: Array) -> Array:
    """Of each star's measurements and true values, which `z` gives in units of their errors."""
    stars = population.stars
    distance, log_volume = stars.true_distance(z[0], tracers.lognormal)
    belief = stars.velocity(distance, DISPERSION)
    mean, width = jnp.array(belief.mean), jnp.sqrt(jnp.array(belief.variance))
    position = jnp.asarray(stars.sun).at[0].add(distance)
    along = mean[0] + width[0] * z[1]
    radial_orbit = (along * position[1:] / position[0] - mean[1:]) / width[1:]
    across, log_jacobian = _spread_cusp(z[2:], radial_orbit, _cusp_power(state))
    v = jnp.concatenate([along[None], mean[1:] + width[1:] * across])

    heliocentric = v - stars.sun_velocity
    motion = heliocentric.at[1:].divide(KMS_PER_MASYR_KPC * distance)
    chi2 = z[0] ** 2 + (((motion - stars.motion) / stars.error) ** 2).sum(0)

    log_l = 0.5 * jnp.log((jnp.cross(position, v, axis=0) ** 2).sum(0))
    r, kinetic = stars.radius(distance), 0.5 * (v**2).sum(0)
    log_density, log_position = positions(state, population.density, population.survey)
    log_density -= FLATTENING * jnp.log(stars.radius(stars.distance))
    kinds = [log_volume + state.df.log_f_at(r, kinetic, log_l) - log_density]
    for contaminant in tracers.contaminants:
        own = heliocentric.at[1:].divide(contaminant.too_far) + stars.sun_velocity
        log_p = log_isotropic(0.5 * (own**2).sum(0), contaminant.dispersion)
        kinds.append(log_p - 2 * np.log(contaminant.too_far))
    log_prior = logsumexp(jnp.array(kinds), axis=0, b=state.shares[:, None]) + log_position
    return (log_prior - 0.5 * chi2 + jnp.log(width).sum(0) + log_jacobian).sum()


def _bound_start(
    target: Target, z: np.ndarray, stars: Observations, rng: np.random.Generator
) -> np.ndarray:
    """True values at the measured distances, slowed where that is needed to bind a star."""
    space = cast(Space, target.space)
    values = space.values(target.whitening.point(np.pad(z, (0, space.inputs))))
    potential = space.model.gravity.potential(values)
    belief = stars.velocity(stars.distance, DISPERSION)
    mean, width = np.array(belief.mean), np.sqrt(belief.variance)
    v = mean + width * rng.normal(0, 0.5, mean.shape)
    escape = np.sqrt(2 * potential.psi(stars.radius(stars.distance)))
    v = v * np.minimum(1, 0.9 * escape / np.linalg.norm(v, axis=0))
    return np.vstack([np.zeros(stars.size), (v - mean) / width])


def start_chains(
    target: Target, samples: Sequence[Sample], chains: int, rng: np.random.Generator, bar: tqdm
) -> Chains:
    """Chains from scattered starts, warmed up."""
    populations = [_Population(s.stars, s.density, s.survey) for s in samples]
    starts = [
        np.concatenate([z, *(_bound_start(target, z, s.stars, rng).ravel() for s in samples)])
        for z in rng.normal(0, 0.5, (chains, target.space.size))
    ]
    data = _Data(cast(Space, target.space), target.whitening, populations)
    return Chains(Kernel(_log_density, WARMUP, step_size=0.1), data, np.array(starts), rng, bar)
