"""A mock halo mixed with a thick disc, the Sagittarius stream and a dwarf galaxy."""

import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord

from galmass.dynamics import SolarFrame, mock_catalog
from galmass.dynamics.mocks import gaia_proper_motion_errors
from galmass.tracers import SagittariusFrame, satellites

from support.survey_files import data_file

SUN = SolarFrame()


def thick_disc(n, rng):
    """Exponential with scales of 4 and 1.2 kpc, and seen only beyond 10 kpc from the centre."""
    radius, azimuth = 10 + rng.exponential(4, n), rng.uniform(0, 2 * np.pi, n)
    out = np.stack([np.cos(azimuth), np.sin(azimuth), 0 * azimuth], -1)
    position = radius[:, None] * out + np.outer(rng.laplace(0, 1.2, n), [0, 0, 1])
    velocity = 180 * np.cross(out, [0, 0, 1]) + rng.normal(0, [60, 45, 40], (n, 3))
    return *SUN.sky(position), *SUN.motion(position, velocity)


def stream(n, rng):
    """On the track of Antoja+2020 and Ramos+2020, which is not the one that the cut follows."""
    track = pd.read_csv(data_file("tracers/sgr_pm_track_antoja2020.csv"))
    speeds = pd.read_csv(data_file("tracers/sgr_velocity_track.csv"))
    speeds = speeds[(speeds["arm"] == "leading") | (speeds["lambda_tilde_deg"] > 200)]
    along = rng.uniform(225, 500, n)
    distance, pmra, pmdec = (
        np.interp(along, track["lambda_unwrapped"], track[name])
        for name in ("dist_kpc", "pmra", "pmdec")
    )
    sky = SkyCoord(along, rng.normal(0, 6, n), unit="deg", frame=SagittariusFrame).icrs
    ra, dec = sky.ra.deg, sky.dec.deg
    v_gsr = np.interp(along, speeds["lambda_tilde_deg"], speeds["vgsr_kms"], period=360)
    vlos = v_gsr - SUN.axes(ra, dec)[:, 0] @ SUN.velocity + rng.normal(0, 15, n)
    pmra, pmdec = [pmra, pmdec] + rng.normal(0, 15 / 4.74, (2, n)) / distance
    return ra, dec, distance + rng.normal(0, 3.5, n), vlos, pmra, pmdec


def dwarf(n, rng):
    """Draco, with a Plummer profile."""
    draco = satellites().set_index("name").loc["Draco"]
    offset = draco["rhalf_arcmin"] / 60 / np.sqrt(1 / rng.random(n) - 1)
    angle = rng.uniform(0, 2 * np.pi, n)
    dec = draco["dec"] + offset * np.cos(angle)
    ra = draco["ra"] + offset * np.sin(angle) / np.cos(np.radians(dec))
    vlos = rng.normal(draco["radial_velocity"], 9, n)
    return ra, dec, np.full(n, draco["distance"]), vlos, draco["pmra"], draco["pmdec"]


def observe(ra, dec, distance, vlos, pmra, pmdec, error, rng):
    distance = distance * np.exp(rng.normal(0, error, len(ra)))
    pmra_error, pmdec_error = gaia_proper_motion_errors(0.5 + 5 * np.log10(100 * distance))
    stars = {"ra": ra, "dec": dec, "distance": distance, "distance_error": error * distance}
    for name, value, sd in [
        ("radial_velocity", vlos, 5.0),
        ("pmra", pmra, pmra_error),
        ("pmdec", pmdec, pmdec_error),
    ]:
        stars |= {name: rng.normal(value, sd, len(ra)), f"{name}_error": sd}
    return pd.DataFrame(stars)


def galaxy(seed, n=900, error=0.06):
    """A halo alone, and the same with a third of the stars in a disc, a stream and a dwarf."""
    halo = mock_catalog(n, r_range=(15, 100), distance_error=error, seed=seed)
    rng = np.random.default_rng([seed, 1])
    parts = [(thick_disc, n // 5), (stream, n // 5), (dwarf, n // 10)]
    others = [
        observe(*make(count, rng), error, rng).assign(kind=make.__name__) for make, count in parts
    ]
    return halo, pd.concat([halo, *others], ignore_index=True)
