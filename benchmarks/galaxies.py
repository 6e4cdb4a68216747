"""Snapshots of halos that are not spherical or not mixed, from orbits that galpy integrates.

Stars start from the distribution functions of `halos`. Each is then seen at several times, long
after, which makes a steady state in any potential. Debris is seen once, before it has mixed.
"""

import warnings
from functools import cache

import numpy as np
from galpy import orbit, potential

import galmass

from support import halos

LENGTH, SPEED = 8.0, 220.0  # galpy's units, in kpc and km/s
MASS, GYR = SPEED**2 * LENGTH / halos.G, 1.0227 * SPEED / LENGTH

GALAXY, PARTS = halos.Galaxy(), halos.constant(halos.broken(), 0.6)
AXIS_RATIO = 0.7  # of the dark halo's density, and of the stars' at the start
DEBRIS, SATELLITES = 0.3, 10  # its share of the stars beyond 25 kpc, and its progenitors


@cache
def gravity(flattened, disc):
    """The disc is that of Miyamoto & Nagai, with the mass that the round baryons would have."""
    amplitude, scale = GALAXY.amplitude / MASS, GALAXY.scale / LENGTH
    halo = potential.NFWPotential(amplitude, scale)
    if flattened:
        halo = potential.TriaxialNFWPotential(
            amplitude / AXIS_RATIO, scale, c=AXIS_RATIO, glorder=10
        )
    if disc:
        return halo + potential.MiyamotoNagaiPotential(
            GALAXY.baryons / MASS, 3 / LENGTH, 0.3 / LENGTH
        )
    return halo + potential.HernquistPotential(2 * GALAXY.baryons / MASS, GALAXY.core / LENGTH)


def true_mass(field):
    """The mass within spheres, from the flux of the force through them."""
    cos, weight = np.polynomial.legendre.leggauss(24)

    def within(r):
        pulls = [potential.evaluaterforces(field, r * np.sqrt(1 - c**2), r * c) for c in cos]
        return -MASS * r**2 * (weight @ pulls) / 2

    return lambda r: np.vectorize(within)(r / LENGTH)


def start(n, rng, radii=(4.0, 400.0)):
    """Positions and velocities of a round halo in equilibrium."""
    (density, beta), log_r = PARTS[0], np.linspace(*np.log(radii), 2000)
    within = np.cumsum(density(np.exp(log_r)) * np.exp(3 * log_r))
    position = rng.normal(size=(n, 3))
    r = np.exp(np.interp(rng.uniform(within[0], within[-1], n), within, log_r))
    position *= (r / np.linalg.norm(position, axis=1))[:, None]
    return position, halos.velocities(GALAXY, density, beta, position, rng)


def integrate(field, position, velocity, times):
    """(star, time, xyz) twice, at these times in Gyr."""
    (x, y, z), (vx, vy, vz) = position.T / LENGTH, velocity.T / SPEED
    radius = np.hypot(x, y)
    state = [
        radius,
        (x * vx + y * vy) / radius,
        (x * vy - y * vx) / radius,
        z,
        vz,
        np.arctan2(y, x),
    ]
    orbits, times = orbit.Orbit(np.transpose(state)), GYR * np.append(0, times)
    with warnings.catch_warnings(action="ignore"):
        orbits.integrate(times, field, "dop853_c", progressbar=False, rtol=1e-6, atol=1e-6)
    found = np.stack([getattr(orbits, n)(times[1:]) for n in ("x", "y", "z", "vx", "vy", "vz")], -1)
    return LENGTH * found[..., :3], SPEED * found[..., 3:]


@cache
def mixed(flattened, disc):
    """Orbits of the smooth halo, each at 4 to 8 Gyr."""
    position, velocity = start(80_000, np.random.default_rng([flattened, disc]))
    squash = [1, 1, AXIS_RATIO if flattened else 1]
    return integrate(
        gravity(flattened, disc), position * squash, velocity * squash, np.linspace(4, 8, 17)
    )


def snapshot(flattened, disc, debris, seed):
    rng, field = np.random.default_rng(seed), gravity(flattened, disc)
    position, velocity = mixed(flattened, disc)
    stars = rng.permutation(len(position))[:40_000]
    times = rng.integers(position.shape[1], size=len(stars))
    parts = [(position[stars, times], velocity[stars, times])]
    outer = np.sum(np.linalg.norm(parts[0][0], axis=1) > 25)
    each = round(outer * DEBRIS / (1 - DEBRIS) / SATELLITES)
    for centre, motion in zip(*start(SATELLITES * debris, rng, (25.0, 150.0)), strict=True):
        cloud = rng.normal(centre, 1.5, (each, 3)), rng.normal(motion, 20, (each, 3))
        parts.append([found[:, 0] for found in integrate(field, *cloud, [rng.uniform(1, 5)])])
    return galmass.Snapshot(*map(np.vstack, zip(*parts, strict=True)), true_mass(field))
