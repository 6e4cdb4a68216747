"""Mock halos that the fitted models do not contain, drawn without galmass's physics.

Each component has constant anisotropy, and its distribution function is the exact inversion of its
density (Cuddeford 1991). `python benchmarks/halos_galpy.py` compares one with galpy.
"""

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.special import roots_jacobi

from galmass.dynamics import SolarFrame

G = 4.30091727e-6
LOG_R = np.linspace(np.log(1.5), np.log(1e6), 1500)


class Galaxy:
    """An NFW halo and Hernquist baryons. Masses are in Msun and lengths in kpc."""

    def __init__(self, m200=1.0e12, concentration=10.0, baryons=6e10, core=1.5):
        self.scale = np.cbrt(G * m200 / (100 * 0.0678**2)) / concentration
        self.amplitude = m200 / (np.log1p(concentration) - concentration / (1 + concentration))
        self.baryons, self.core = baryons, core

    def psi(self, r):
        return G * (self.amplitude * np.log1p(r / self.scale) / r + self.baryons / (r + self.core))

    def mass(self, r):
        halo = self.amplitude * (np.log1p(r / self.scale) - r / (r + self.scale))
        return halo + self.baryons * (r / (r + self.core)) ** 2


def broken(inner=2.5, outer=4.3, radius=22.0, sharpness=3.0):
    return lambda r: r**-inner * (1 + (r / radius) ** sharpness) ** ((inner - outer) / sharpness)


def constant(density, beta):
    """Components, as pairs (density, beta)."""
    return [(density, beta)]


def falling(density):
    """Components whose anisotropy together falls from 0.8 at 15 kpc to 0.3 at 115."""

    def share(r):
        return 0.93 / (1 + (r / 52) ** 2.2)

    return [(lambda r: density(r) * share(r), 0.9), (lambda r: density(r) * (1 - share(r)), 0.2)]


def energy_part(galaxy, density, beta):
    """g(E), up to a constant, for -1/2 < beta < 1; None if it is negative anywhere that matters."""
    r, order = np.exp(LOG_R[::-1]), 1 + (beta < 0.5)
    log_psi = np.log(galaxy.psi(r))
    log_augmented = CubicSpline(log_psi, np.log(density(r) * r ** (2 * beta)))
    x, weight = roots_jacobi(200, order - 2.5 + beta + (beta == 0.5) * 1e-9, 0)
    u = (log_psi[:, None] + np.log((x + 1) / 2)).clip(log_psi[0])
    n = log_augmented(u, 1)
    derivative = n if order == 1 else n * (n - 1) + log_augmented(u, 2)
    g = (derivative * np.exp(log_augmented(u) - order * u)) @ weight
    g *= np.exp((order - 1.5 + beta) * log_psi)
    if (g[(r > 4) & (r < 1e4)] <= 0).any():
        return None
    return lambda energy: np.exp(np.interp(np.log(energy), log_psi, np.log(g.clip(1e-300))))


def velocities(galaxy, density, beta, position, rng):
    r = np.linalg.norm(position, axis=1)
    psi, outward = galaxy.psi(r), position / r[:, None]
    edges = np.linspace(0, 1, 401)  # of speed over the escape speed
    middle, g = (edges[1:] + edges[:-1]) / 2, energy_part(galaxy, density, beta)
    chance = (g(psi[:, None] * (1 - middle**2)) * np.diff(edges ** (3 - 2 * beta))).cumsum(1)
    cell = (chance < chance[:, -1:] * rng.random((len(r), 1))).sum(1)
    speed = np.sqrt(2 * psi) * (cell + rng.random(len(r))) / 400
    sin2 = rng.beta(1 - beta, 0.5, len(r))
    across = np.cross(outward, rng.normal(size=position.shape))
    across *= (np.sqrt(sin2) / np.linalg.norm(across, axis=1))[:, None]
    return speed[:, None] * (
        across + (np.sqrt(1 - sin2) * rng.choice([-1, 1], len(r)))[:, None] * outward
    )


def survey(
    n,
    components,
    seed,
    galaxy=None,
    r_range=(15, 115),
    distance_error=0.06,
    keep=None,
    contaminants=0.0,
    drift=None,
):
    """A catalog of stars of absolute magnitude 0.5, chosen by their measured distance.

    Args:
        keep: Takes the magnitudes and a random generator, and says which stars are observed.
        contaminants: Their fraction: half are blue stragglers, and half have wild velocities.
        drift: Gives the mean velocity at positions.
    """
    galaxy, frame, rng = galaxy or Galaxy(), SolarFrame(), np.random.default_rng(seed)
    log_r = np.linspace(np.log(max(4, (r_range[0] + 8) * np.exp(-5 * distance_error) - 8)), 6, 4000)
    within = np.cumsum(sum(d(np.exp(log_r)) for d, _ in components) * np.exp(3 * log_r))
    found = np.zeros((0, 4))
    while len(found) < n:
        position = rng.normal(size=(4 * n, 3))
        r = np.exp(np.interp(rng.uniform(within[0], within[-1], 4 * n), within, log_r))
        position *= (r / np.linalg.norm(position, axis=1))[:, None]
        ra, dec, distance = frame.sky(position)
        distance *= np.exp(rng.normal(0, distance_error, 4 * n))
        r = frame.radius(ra, dec, distance)
        kept = (r > r_range[0]) & (r < r_range[1])
        kept &= keep(0.5 + 5 * np.log10(100 * distance), rng) if keep else True
        found = np.vstack([found, np.column_stack([position, distance])[kept]])
    position, distance = found[:n, :3], found[:n, 3]

    kind = rng.choice(3, n, p=[1 - contaminants, contaminants / 2, contaminants / 2])
    position[kind == 1] = frame.sun + (position[kind == 1] - frame.sun) / 2.5
    densities = np.array([d(np.linalg.norm(position, axis=1)) for d, _ in components]).cumsum(0)
    member, velocity = (densities < rng.random(n) * densities[-1]).sum(0), np.zeros((n, 3))
    for i, component in enumerate(components):
        velocity[member == i] = velocities(galaxy, *component, position[member == i], rng)
    velocity[kind == 2] = rng.normal(0, 300, ((kind == 2).sum(), 3))
    velocity += drift(position) if drift else 0

    g = 0.5 + 5 * np.log10(100 * distance)
    pm_error = np.exp(
        np.interp(g, [14, 17, 18, 19, 20, 22], np.log([0.02, 0.08, 0.15, 0.29, 0.64, 4]))
    )
    errors = {
        "radial_velocity": np.hypot(2, 7 * 10 ** (0.3 * (g - 19.2))),
        "pmra": pm_error,
        "pmdec": 0.87 * pm_error,
    }
    table = dict(zip(("ra", "dec"), frame.sky(position), strict=False))
    table |= {"distance": distance, "distance_error": distance_error * distance, "g_mag": g}
    for (name, error), truth in zip(errors.items(), frame.motion(position, velocity), strict=True):
        table |= {name: rng.normal(truth, error), f"{name}_error": error}
    return pd.DataFrame(table)
