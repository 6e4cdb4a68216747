"""Fit a potential of your own, a Hernquist sphere, to a mock galaxy that has one."""

import numpy as np
from numpyro.distributions import LogNormal

import galmass
from galmass.dynamics import Bent, CustomPotential, G, mock_catalog


def hernquist(r, mass, scale):
    """In (km/s)^2 at r kpc, positive, for a mass in 1e12 Msun. Use jax.numpy for functions."""
    return G * 1e12 * mass / (r + scale)


truth = CustomPotential(hernquist, mass=1.4, scale=35.0)
stars = mock_catalog(1000, Bent(truth), r_range=(15, 100))

priors = {"mass": LogNormal(0, 0.7), "scale": LogNormal(3.5, 0.5)}
fit = galmass.fit_mass(stars, galmass.Model(hernquist, priors=priors, name="hernquist"))
print(fit.summary())

figure, r = fit.plot_speeds(), np.geomspace(8, 250)
figure.axes[0].plot(r, truth.circular_speed(r), "k--", label="The truth")
figure.axes[0].legend(frameon=False)
figure.savefig("own_speeds.png")
