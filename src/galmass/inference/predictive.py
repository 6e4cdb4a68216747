"""Catalogs that the fitted model would give, at the real stars' positions and errors."""

import numpy as np

from galmass.dynamics.constants import KMS_PER_MASYR_KPC
from galmass.inference.contaminants import DISTANCE_RULE
from galmass.inference.models import Structure, Values
from galmass.inference.observations import Observations


def replicate(
    model: Structure, population: int, values: Values, stars: Observations, rng: np.random.Generator
) -> Observations:
    """The stars with their motions drawn afresh from the model at one set of parameters."""
    tracers, df = model.populations[population], model.df(population, values)
    z, log_weight = DISTANCE_RULE
    choices, log_volume = stars.true_distance(z, tracers.lognormal)
    log_r = np.log(stars.radius(choices))
    table = np.linspace(log_r.min(), log_r.max(), 32)
    log_weight = log_weight + log_volume + np.interp(log_r, table, df.log_density(np.exp(table)))
    chosen = (log_weight + rng.gumbel(size=choices.shape)).argmax(0)
    distance = choices[chosen, np.arange(stars.size)]
    velocity = df.draw_velocities(stars.sun.T + distance[:, None] * [1, 0, 0], rng).T

    kind = rng.choice(1 + len(tracers.contaminants), stars.size, p=model.shares(population, values))
    for i, contaminant in enumerate(tracers.contaminants, 1):
        distance[kind == i] /= contaminant.too_far
        velocity[:, kind == i] = rng.normal(0, contaminant.dispersion, (3, (kind == i).sum()))

    motion = velocity - stars.sun_velocity
    motion[1:] /= KMS_PER_MASYR_KPC * distance
    return stars._replace(motion=motion + stars.error * rng.normal(size=motion.shape))


def measured_velocity(stars: Observations) -> np.ndarray:
    """(component, star) in the halo's rest frame, at the measured distance; NaN if unmeasured."""
    across = KMS_PER_MASYR_KPC * stars.distance
    motion = np.where(stars.measured, stars.motion, np.nan)
    return np.array([across**0, across, across]) * motion + stars.sun_velocity
