"""The distribution function of the mock halos against galpy's `constantbetadf`.

python benchmarks/halos_galpy.py
"""

import numpy as np
from common import header, row
from galpy import df, potential

from support.halos import G, Galaxy, broken, energy_part

if __name__ == "__main__":
    galaxy, r = Galaxy(), np.array([15.0, 30, 60, 120, 240])
    unit = 220.0**2 * 8 / G  # galpy's unit of mass
    parts = (
        potential.NFWPotential(galaxy.amplitude / unit, galaxy.scale / 8),
        potential.HernquistPotential(2 * galaxy.baryons / unit, galaxy.core / 8),
    )
    total = parts[0] + parts[1]
    total._rforce_jax = lambda r: sum(part._rforce_jax(r) for part in parts)  # sums lack it
    tracers = potential.TwoPowerSphericalPotential(a=22 / 8, alpha=2.5, beta=5.0)
    header("beta", "Scatter of ln g(E) against galpy, over 15 to 240 kpc")
    for beta in (0.2, 0.6, 0.9):
        theirs = df.constantbetadf(total, tracers, beta, rmax=1e4).fE(-galaxy.psi(r) / 220**2)
        ours = energy_part(galaxy, broken(2.5, 5.0, 22.0, 1.0), beta)(galaxy.psi(r))
        row(beta, f"{np.log(ours / theirs).std():.1e}")
