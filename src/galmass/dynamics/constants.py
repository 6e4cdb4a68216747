"""Constants, in kpc, km/s and solar masses."""

G = 4.30091727e-6
"""Newton's constant, in kpc (km/s)^2 / Msun."""

KMS_PER_MASYR_KPC = 4.740470463533349
"""The speed, in km/s, of 1 mas/yr at 1 kpc."""

HUBBLE = 67.8
"""H0 in km/s/Mpc, as in Medina+2025. It sets the critical density behind r200 and M200."""

STRAGGLER_FACTOR = 2.5
"""How many times too far a blue straggler is put when taken for a horizontal-branch star."""

OUTLIER_DISPERSION = 350.0
"""In km/s, of each velocity component of a star whose motion is wrong or is no tracer's."""

STRAGGLER_DISPERSION = 120.0
"""Of the true velocities of blue stragglers, in km/s."""
