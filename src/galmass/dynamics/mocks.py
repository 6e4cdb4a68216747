"""Mock catalogs of known mass, observed as Gaia and a spectroscopic survey would."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from astropy.units import Quantity
from scipy.special import softmax

from galmass.dynamics.constants import OUTLIER_DISPERSION, STRAGGLER_FACTOR
from galmass.dynamics.dfs import GME, DistributionFunction
from galmass.dynamics.frame import SolarFrame
from galmass.dynamics.potentials import PowerLaw
from galmass.dynamics.reflex import Reflex
from galmass.errors import OptionError


def gaia_proper_motion_errors(g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gaia DR3's sky-averaged errors on `pmra` and `pmdec`, in mas/yr (PyGaia's relation)."""
    z = 10 ** (0.4 * (np.maximum(g, 13) - 15))
    parallax_error = 1e-3 * np.sqrt(40 + 800 * z + 30 * z**2)
    return 1.03 * parallax_error, 0.89 * parallax_error


def mock_catalog(
    n: int,
    df: DistributionFunction | None = None,
    *,
    r_range: tuple[float, float] = (50.0, 115.0),
    distance_error: float = 0.06,
    absolute_magnitude: float = 0.5,
    magnitude_limit: float = np.inf,
    footprint: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    missing_proper_motions: float = 0.0,
    stragglers: float = 0.0,
    outliers: float = 0.0,
    reflex: Reflex | None = None,
    frame: SolarFrame | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Draw tracers from a distribution function and observe them.

    As in a survey, stars are chosen by their measured distance, and their errors follow from
    their measured magnitude. With one seed, changing `stragglers`, `outliers` or
    `missing_proper_motions` leaves every other star as it was.

    Args:
        n: The number of stars.
        df: The truth. By default 0.7e12 Msun within 100 kpc, gamma 0.45, alpha 4.3, beta 0.4.
        r_range: Limits on the measured Galactocentric radius, in kpc.
        distance_error: The scatter in ln(distance).
        absolute_magnitude: Of the tracers, in Gaia's G.
        magnitude_limit: The faintest G that is kept.
        footprint: Says which (ra, dec), in degrees, are observed. By default the whole sky.
        missing_proper_motions: The fraction of stars that have none.
        stragglers: The fraction that are halo stars 2.5 times nearer than measured.
        outliers: The fraction whose velocities come from a 350 km/s Gaussian.
        reflex: Its mean velocity is added to that of every star.
        frame: The Sun's place and motion.
        seed: The same seed gives the same catalog.

    Returns:
        The columns that `fit_mass` reads, `phot_g_mean_mag`, each star's `kind` ("halo",
        "straggler" or "outlier"), and its true values in columns that start with `true_`.
    """
    df = df or GME(PowerLaw.from_mass(0.7e12, 0.45), 4.3, 0.4)
    frame = frame or SolarFrame()
    n, r_range = int(n), tuple(Quantity(r, "kpc").value for r in r_range)
    if not (n >= 1 and 0 < r_range[0] < r_range[1] < np.inf and 0 <= distance_error < 1):
        raise OptionError(
            "A mock needs n >= 1, finite radii 0 < inner < outer, and 0 <= distance_error < 1."
        )
    if not all(0 <= f <= 1 for f in (missing_proper_motions, stragglers, outliers)):
        raise OptionError("missing_proper_motions, stragglers and outliers are fractions, 0 to 1.")
    places, motions, strays, noise = np.random.default_rng(seed).spawn(4)

    def magnitude(distance: np.ndarray) -> np.ndarray:
        return absolute_magnitude + 5 * np.log10(100 * distance)

    def keep(ra: np.ndarray, dec: np.ndarray, distance: np.ndarray) -> np.ndarray:
        return (magnitude(distance) < magnitude_limit) & (footprint(ra, dec) if footprint else True)

    position, distance = _draw_places(n, df, r_range, distance_error, keep, frame, places)
    velocity = df.draw_velocities(position, motions)

    straggler, outlier, no_pm = (
        strays.permutation(n) < np.floor(n * fraction + strays.random())
        for fraction in (stragglers, outliers, missing_proper_motions)
    )
    straggler &= ~outlier
    position[straggler] = frame.sun + (position[straggler] - frame.sun) / STRAGGLER_FACTOR
    velocity[straggler] = df.draw_velocities(position[straggler], strays)
    velocity[outlier] = strays.normal(0, OUTLIER_DISPERSION, (outlier.sum(), 3))
    if reflex:
        velocity += reflex.mean_velocity(position)

    stars = measure(position, velocity, distance, distance_error, magnitude(distance), frame, noise)
    stars.loc[no_pm, ["pmra", "pmdec", "pmra_error", "pmdec_error", "pmra_pmdec_corr"]] = np.nan
    kind = np.select([straggler, outlier], ["straggler", "outlier"], "halo")
    stars.insert(list(stars).index("true_distance"), "kind", kind)
    return stars


def measure(
    position: np.ndarray,
    velocity: np.ndarray,
    distance: np.ndarray,
    distance_error: float,
    g: np.ndarray,
    frame: SolarFrame,
    rng: np.random.Generator,
    velocity_error: np.ndarray | None = None,
    proper_motion_error: np.ndarray | None = None,
) -> pd.DataFrame:
    """The catalog of stars with these measured distances and G magnitudes.

    Errors that are not given are those of DESI and of Gaia.
    """
    ra, dec, true_distance = frame.sky(position)
    vlos, pmra, pmdec = frame.motion(position, velocity)
    pmra_error, pmdec_error = gaia_proper_motion_errors(g)
    if proper_motion_error is not None:
        pmra_error = pmdec_error = proper_motion_error
    if velocity_error is None:
        # This follows the median errors of DESI's horizontal-branch stars: 7 km/s at G = 19.2.
        velocity_error = np.hypot(1.0, 7 * 10 ** (0.3 * (g - 19.2)))
    corr, z = rng.uniform(-0.4, 0.4, len(g)), rng.normal(size=(3, len(g)))
    return pd.DataFrame(
        {
            "ra": ra,
            "dec": dec,
            "distance": distance,
            "distance_error": distance_error * distance,
            "radial_velocity": vlos + velocity_error * z[0],
            "radial_velocity_error": velocity_error,
            "pmra": pmra + pmra_error * z[1],
            "pmdec": pmdec + pmdec_error * (corr * z[1] + np.sqrt(1 - corr**2) * z[2]),
            "pmra_error": pmra_error,
            "pmdec_error": pmdec_error,
            "pmra_pmdec_corr": corr,
            "phot_g_mean_mag": g,
            "true_distance": true_distance,
            "true_radial_velocity": vlos,
            "true_pmra": pmra,
            "true_pmdec": pmdec,
        }
    )


def _draw_places(
    n: int,
    df: DistributionFunction,
    r_range: tuple[float, float],
    distance_error: float,
    keep: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    frame: SolarFrame,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """True positions and measured distances of the first `n` stars that the survey keeps."""
    # True radii reach far enough past the limits to hold every star that errors scatter in.
    # The floor keeps the power law's central divergence out.
    margin, sun = np.exp(4.5 * distance_error), frame.distance
    inner = max((r_range[0] + sun) / margin - sun, r_range[0] / 5)
    log_r = np.linspace(np.log(inner), np.log((r_range[1] + sun) * margin - sun), 2000)
    middle = (log_r[1:] + log_r[:-1]) / 2
    shells = softmax(3 * middle + df.log_density(np.exp(middle)))
    within = np.append(0, shells.cumsum())

    batch = max(4 * n, 4000)
    positions, distances, found = [], [], 0
    for _ in range(500):
        position = rng.normal(size=(batch, 3))
        r = np.exp(np.interp(rng.random(batch), within, log_r))
        position *= (r / np.linalg.norm(position, axis=1))[:, None]
        ra, dec, distance = frame.sky(position)
        error = np.exp(distance_error * rng.normal(size=batch))
        r = np.linalg.norm(frame.sun + (position - frame.sun) * error[:, None], axis=1)
        kept = (r > r_range[0]) & (r < r_range[1]) & keep(ra, dec, distance * error)
        positions.append(position[kept])
        distances.append((distance * error)[kept])
        found += kept.sum()
        if found >= n:
            return np.concatenate(positions)[:n], np.concatenate(distances)[:n]
    raise OptionError("The footprint and the magnitude limit leave almost no stars in r_range.")
