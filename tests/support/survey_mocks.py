"""A mock survey of BHB stars and blue stragglers in a halo of known mass."""

import numpy as np
from astropy.io import fits
from scipy.interpolate import RegularGridInterpolator

from galmass.dynamics import GME, PowerLaw, mock_catalog

from support.label_mocks import LAMOST, LIGHT, halo_stars, interpolated, observed
from support.survey_files import data_file

HALO = GME(PowerLaw.from_mass(0.9e12, gamma=0.4), alpha=4.3, beta=0.45)
SNR = 25
# Extinction over E(B-V) for a star as blue as Vega (Babusiaux+2018).
DUST = {"g": 2.60, "bp": 3.07, "rp": 1.63}


def decam_colour(labels):
    table = fits.getdata(data_file("grid/a_star_grid.fits"), "LABELS")
    axes = [np.unique(table[name].astype(float)) for name in ("teff", "logg", "feh")]
    values = table["g_r_decam"].astype(float).reshape(9, 11, 7).transpose(1, 2, 0)
    return RegularGridInterpolator(axes, values)(labels)


def gaia_table(stars, labels, colors, rng):
    """As the archive gives it, with E(B-V) added. It has no radial velocity for stars so faint."""
    c, x, n = decam_colour(labels), colors["bp_rp"], len(stars)
    hot = np.polyval([113.569, 29.1128, 2.729, -0.392, 0.566], c)
    absolute = np.where(c < -0.05, hot, 0.564 - 0.5 * c)
    # A straggler is as bright as a BHB star at its `distance`, since it is truly nearer.
    g = absolute + 5 * np.log10(100 * stars["distance"])
    g -= np.polyval([1.4378, -1.0243, -0.2851, 0.5609, 0.3650, -0.1179], x)
    ebv, clear = rng.uniform(0.01, 0.08, n), {"g": g, "bp": g + colors["bp_g"]}
    clear["rp"] = g - colors["g_rp"]
    table = stars.filter(regex="^(ra|dec|pm.*)$").assign(ebv=ebv)
    table.insert(0, "source_id", 4295806720123456789 + np.arange(n))
    for band, error in [("g", 0.003), ("bp", 0.02), ("rp", 0.02)]:
        table[f"phot_{band}_mean_mag"] = clear[band] + DUST[band] * ebv + rng.normal(0, error, n)
        table[f"phot_{band}_mean_flux_over_error"] = 1.086 / error
    return table.assign(
        bp_rp=table["phot_bp_mean_mag"] - table["phot_rp_mean_mag"],
        parallax=rng.normal(1 / stars["true_distance"], stars["pmra_error"]),
        parallax_error=stars["pmra_error"],
        radial_velocity=np.nan,
        radial_velocity_error=np.nan,
    )


def write_survey(folder, n, seed):
    """Write `spectra/` as LAMOST's files, and `gaia.csv`. Returns the truth, in their order.

    Two stars in five are blue stragglers, and one file in three has no velocity.
    """
    rng = np.random.default_rng(seed)
    stars = mock_catalog(n, HALO, r_range=(42, 105), stragglers=0.4, seed=seed)
    labels = halo_stars(n, rng)[np.arange(n) + n * (stars["kind"] == "straggler")]
    labels = labels.clip([7000, 2, -4], [12_000, 5, 0.5])
    flux, colors = interpolated(labels)
    seen = observed(flux, SNR, rng, stars["true_radial_velocity"].to_numpy())
    (folder / "spectra").mkdir()
    for i, star in enumerate(stars.itertuples()):
        z = rng.normal(star.true_radial_velocity, 10) / LIGHT if i % 3 else -9999
        cards = {"TELESCOP": "LAMOST", "OBSID": i + 1, "RA": star.ra, "DEC": star.dec, "SNRG": SNR}
        cards |= {"Z": z, "Z_ERR": 4 / LIGHT}
        rows = np.float32([seen.flux[i], seen.error[i] ** -2, LAMOST, 0 * LAMOST, 0 * LAMOST])
        fits.writeto(folder / "spectra" / f"{i:06}.fits", rows, fits.Header(cards))
    gaia_table(stars, labels, colors, rng).to_csv(folder / "gaia.csv", index=False)
    return stars


def miss(fit):
    """Of ln M(<70 kpc)."""
    return np.log(fit.mass(70).value / HALO.potential.mass(70))
