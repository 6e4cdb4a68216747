"""RR Lyrae stars, from single spectra to the mass, on a mock of known mass.

A real table has the same columns: a row for each spectrum, joined to Gaia DR3's `gaia_source` and
`vari_rrlyrae`, which are published at https://gea.esac.esa.int/archive/
"""

import numpy as np
from matplotlib import pyplot

import galmass
from galmass.dynamics import GME, PowerLaw, mock_catalog
from galmass.tracers import rr_lyrae

n, rng = 500, np.random.default_rng(0)
halo = GME(PowerLaw.from_mass(0.8e12, gamma=0.4), alpha=4.3, beta=0.5)
truth = mock_catalog(n, halo, r_range=(40, 90), distance_error=0.05, absolute_magnitude=0.5)

# What Gaia knows of each star.
stars = truth.filter(regex="^(ra|dec|pm.*)$").assign(source_id=np.arange(n) + 1, ebv=0.0)
stars["feh"], stars["pf"] = rng.normal(-1.7, 0.3, n), rng.uniform(0.5, 0.7, n)
stars["epoch_g"], stars["peak_to_peak_g"] = rng.uniform(1660, 1700, n), rng.uniform(0.5, 1.1, n)
modulus = 5 * np.log10(100 * truth["distance"])
stars["int_average_g"] = rr_lyrae.absolute_magnitude(stars["feh"]) + modulus

# One to three spectra of each, which catch it at any phase of its pulsation.
epochs = stars.loc[stars.index.repeat(rng.integers(1, 4, n))]
epochs = epochs.assign(bjd=rng.uniform(2_459_350, 2_459_750, len(epochs)))
phase = (epochs["bjd"] - 2_455_197.5 - epochs["epoch_g"]) / epochs["pf"] % 1
curve, scatter = rr_lyrae.velocity_curve(phase, epochs["pf"])
amplitude, _ = rr_lyrae.velocity_amplitude(epochs["peak_to_peak_g"])
offset = rng.normal(amplitude * rng.normal(curve, scatter), 5)
epochs["radial_velocity"] = truth["true_radial_velocity"][epochs.index].to_numpy() + offset
epochs["radial_velocity_error"] = 5.0

fit = galmass.fit_mass(epochs, slope=(4.3, 0.2))  # it finds distances and systemic velocities
print(f"{fit.summary()}\n\nThe true M(<50 kpc) is {halo.potential.mass(50) / 1e12:.3f}e12 Msun")

systemic = fit.stars["systemic_velocity"].dropna()
left = systemic - truth["true_radial_velocity"][systemic.index]
figure, axes = pyplot.subplots(layout="constrained")
axes.hist([offset, left], 30, histtype="step", label=["Single spectra", "Systemic velocities"])
axes.set(xlabel="Error in velocity [km/s]", ylabel="Number")
axes.legend()
figure.savefig("rr_lyrae_velocities.png")
fit.plot_profile().savefig("rr_lyrae_profile.png")
