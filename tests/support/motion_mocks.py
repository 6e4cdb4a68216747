"""Valid mock surveys of many shapes, and the faults that users' tables have, made with astropy."""

import astropy.units as u
import numpy as np
from astropy.coordinates import Galactocentric, SkyCoord

from galmass.dynamics import GME, PowerLaw, Reflex, SolarFrame
from galmass.dynamics.mocks import measure

SUN = SolarFrame()
RADIAL_RANGES = {"near": (15, 35), "wide": (15, 100), "far": (50, 115)}
MOTION_COLUMNS = {
    "radial_velocity": ["radial_velocity", "radial_velocity_error"],
    "proper_motion": ["pmra", "pmdec", "pmra_error", "pmdec_error", "pmra_pmdec_corr"],
}


def make_survey(star_count, r_range, rng, cone_radius=180.0, rotation=0.0, reflex=None, **options):
    """A halo of random mass and anisotropy, seen in a cone of `cone_radius` degrees.

    `rotation` is in km/s about the disc's axis.
    """
    potential = PowerLaw.from_mass(rng.uniform(0.4e12, 1.4e12), rng.uniform(0.25, 0.5))
    df = GME(potential, rng.uniform(3.5, 4.8), rng.uniform(-0.7, 0.85))
    cos_theta = rng.uniform(np.cos(np.radians(cone_radius)), 1, star_count)
    center = SkyCoord(rng.uniform(0, 360) * u.deg, np.arcsin(rng.uniform(-1, 1)) * u.rad)
    sky = center.directional_offset_by(
        rng.uniform(0, 360, star_count) * u.deg, np.arccos(cos_theta) * u.rad
    )
    direction = SUN.axes(sky.ra.deg, sky.dec.deg)[:, 0]
    radius = np.exp(
        np.log(r_range[0]) + rng.beta(1, 1.8, star_count) * np.log(r_range[1] / r_range[0])
    )
    along = direction @ SUN.sun
    distance = np.sqrt(along**2 + radius**2 - SUN.distance**2) - along
    distance_error = options.get("distance_error", 0.06)
    true_distance = distance * np.exp(-distance_error * rng.normal(size=star_count))
    true_distance[rng.random(star_count) < options.get("stragglers", 0)] /= 2.5
    position = SUN.sun + true_distance[:, None] * direction

    velocity = df.draw_velocities(position, rng)
    spin = np.cross(position, [0, 0, 1])
    velocity += rotation * spin / np.linalg.norm(spin, axis=1, keepdims=True)
    if reflex:
        velocity += reflex.mean_velocity(position)
    is_outlier = rng.random(star_count) < options.get("outliers", 0)
    velocity[is_outlier] = rng.normal(0, 350, (is_outlier.sum(), 3))
    magnitude = options.get("absolute_magnitude", 0.5) + 5 * np.log10(100 * distance)
    stars = measure(position, velocity, distance, distance_error, magnitude, SUN, rng)
    return stars.filter(regex="^(?!true_)")


def draw_halo_options(rng):
    """Rotation, the LMC, contaminants and distance errors, each in some of the mocks."""
    lmc = Reflex(rng.uniform(20, 70), rng.uniform(0, 360), rng.uniform(-70, 0), rng.uniform(-35, 0))
    return {
        "rotation": rng.choice([0, 0, 30, 60, -60]),
        "reflex": lmc if rng.random() < 0.5 else None,
        "stragglers": rng.choice([0, 0, 0.03, 0.15]),
        "outliers": rng.choice([0, 0.02]),
        "distance_error": rng.choice([0.03, 0.06, 0.06, 0.2]),
        "absolute_magnitude": rng.choice([0.5, 0.5, -1.5]),
    }


def make_valid_survey(seed):
    """10 to 5,000 stars in a pencil beam, a patch or the whole sky. Some lack a kind of motion."""
    rng = np.random.default_rng(seed)
    stars = make_survey(
        int(np.exp(rng.uniform(np.log(10), np.log(5001)))),
        list(RADIAL_RANGES.values())[rng.integers(3)],
        rng,
        cone_radius=rng.choice([1, 5, 30, 60, 180]),
        **draw_halo_options(rng),
    )
    missing = rng.choice(["", "", "", "radial_velocity", "proper_motion"])
    return stars.drop(columns=MOTION_COLUMNS.get(missing, []))


def to_sky_coord(stars):
    return SkyCoord(
        ra=stars["ra"].to_numpy() * u.deg,
        dec=stars["dec"].to_numpy() * u.deg,
        distance=stars["distance"].to_numpy() * u.kpc,
        pm_ra_cosdec=stars["pmra"].to_numpy() * u.mas / u.yr,
        pm_dec=stars["pmdec"].to_numpy() * u.mas / u.yr,
        radial_velocity=stars["radial_velocity"].to_numpy() * u.km / u.s,
    )


def remove_solar_motion(stars, solar_velocity=SUN.velocity):
    """The motions that an observer at rest at the Sun's position would measure."""
    moving = Galactocentric(galcen_v_sun=solar_velocity * u.km / u.s)
    at_rest = Galactocentric(galcen_v_sun=[0, 0, 0] * u.km / u.s)
    corrected = SkyCoord(at_rest.realize_frame(to_sky_coord(stars).transform_to(moving).data)).icrs
    return stars.assign(
        radial_velocity=corrected.radial_velocity.to_value("km/s"),
        pmra=corrected.pm_ra_cosdec.to_value("mas/yr"),
        pmdec=corrected.pm_dec.to_value("mas/yr"),
    )


def use_galactic_positions(stars):
    galactic = to_sky_coord(stars).galactic
    return stars.assign(ra=galactic.l.deg, dec=galactic.b.deg)


def use_galactic_motions(stars):
    galactic = to_sky_coord(stars).galactic
    return stars.assign(pmra=galactic.pm_l_cosb.value, pmdec=galactic.pm_b.value)


def replace_columns(make_table, *names):
    return lambda stars: stars.assign(**make_table(stars)[list(names)])


def negate_columns(*names):
    return lambda stars: stars.assign(**-stars[list(names)])


def swap_proper_motions(stars):
    names = {"pmra": "pmdec", "pmra_error": "pmdec_error"}
    return stars.rename(columns=names | {second: first for first, second in names.items()})


def use_galactic_axes(stars):
    return use_galactic_motions(stars).assign(**use_galactic_positions(stars)[["ra", "dec"]])


# For each fault, the function that makes it, and a pattern that the message must match.
FAULTS = {
    "radial velocities in the GSR": (
        replace_columns(remove_solar_motion, "radial_velocity"),
        r'removed from "radial_velocity": .*velocity_frame=\{"radial_velocity": "gsr"\}',
    ),
    "proper motions in the GSR": (
        replace_columns(remove_solar_motion, "pmra", "pmdec"),
        r'removed from "pmra" and "pmdec": .*velocity_frame=\{"proper_motion": "gsr"\}',
    ),
    "all motions in the GSR": (remove_solar_motion, 'velocity_frame="gsr"'),
    "sign of the radial velocity": (negate_columns("radial_velocity"), 'sign of "radial_velocity"'),
    "sign of pmra": (negate_columns("pmra"), 'sign of "pmra" is'),
    "sign of pmdec": (negate_columns("pmdec"), 'sign of "pmdec" is'),
    "signs of both proper motions": (negate_columns("pmra", "pmdec"), 'sign of "pmra" and "pmdec"'),
    "swapped proper motions": (swap_proper_motions, '"pmra" and "pmdec" are swapped'),
    "Galactic proper motions": (use_galactic_motions, 'Pass columns=\\{"pml": "pmra"'),
    "Galactic positions": (use_galactic_positions, '"ra" and "dec" are on Galactic axes'),
    "Galactic positions and proper motions": (use_galactic_axes, '"b": "dec", "pml": "pmra"'),
}
