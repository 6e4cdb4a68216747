"""The LMC's reflex motion: fitting it, and the mass with it removed."""

import astropy.units as u
import numpy as np
import pytest
from scipy import stats

import galmass
from galmass import lmc
from galmass.dynamics import GME, PowerLaw, Reflex, SolarFrame, mock_catalog
from galmass.population import Population, gather

from support import halos

TRUE = Reflex(34, -72.7, -52.9, -23.5)


def fitted(stars, **options):
    """The disc's velocity and the compression, and their covariance."""
    groups = gather(stars, Population(None, **{"clean": False, **options}), None, False)
    record = lmc.corrected(groups, SolarFrame(), True)[1]
    velocity = Reflex(record["speed"], record["longitude"], record["latitude"]).velocity
    return np.append(velocity, record["compression"]), np.array(record["covariance"])


def log_mass(stars, **options):
    fit = galmass.fit_mass(stars, clean=False, sampler="laplace", progress=False, **options)
    return np.log(fit.mass(100).value).mean()


def test_the_published_reflex_blueshifts_the_south():
    """As Byström+2025 write it: compression - speed cos(angle to the apex)."""
    reflex, down = Reflex.published("bystrom2025"), np.array([[0, 0, -70.0], [0, 0, -30.0]])
    outward = -reflex.mean_velocity(down)[:, 2]
    assert outward == pytest.approx([-23.5 - 34 * np.sin(np.radians(52.9)), 0])
    assert Reflex(34_000 * u.m / u.s, 0, 0.5 * np.pi * u.rad).velocity == pytest.approx([0, 0, 34])
    with pytest.raises(galmass.OptionError, match="speed of 34"):
        Reflex(-34, -72.7, -52.9)


@pytest.mark.parametrize("beta", [0.3, 0.8])
def test_the_dipole_is_recovered_with_honest_errors(beta):
    truth, parts = np.append(TRUE.velocity, TRUE.compression), halos.constant(halos.broken(), beta)

    def drift(x):
        return -truth[:3] + truth[3] * x / np.linalg.norm(x, axis=1, keepdims=True)

    options = {"r_range": (45, 115), "drift": drift, "contaminants": 0.04}
    fits = [fitted(halos.survey(600, parts, seed, **options)) for seed in range(16)]
    misses = np.array([mean - truth for mean, _ in fits])
    assert np.all(np.abs(misses.mean(0)) < 3.5)
    # The mocks lack the systematic errors that the covariance allows for, so under 4 is right.
    chi2 = [miss @ np.linalg.solve(c, miss) for miss, (_, c) in zip(misses, fits, strict=True)]
    assert 2 < np.mean(chi2) < 5.5


def test_a_wrong_distance_scale_is_not_taken_for_a_dipole():
    stars = mock_catalog(6000, absolute_magnitude=-2)
    mean, covariance = fitted(stars.assign(distance=1.1 * stars["distance"]))
    assert np.all(np.abs(mean) < 3 * np.sqrt(covariance.diagonal()))
    assert np.abs(mean).max() < 8  # the proper motions alone would give 25 km/s


@pytest.mark.study
def test_correcting_removes_the_bias_and_adds_none():
    df, shifts = GME(PowerLaw.from_mass(0.7e12, 0.45), 4.3, 0.6), []
    for seed in range(8):
        still, moving = (mock_catalog(300, df, reflex=r, seed=seed) for r in (None, TRUE))
        fits = [(still, None), (moving, None), (moving, TRUE), (moving, False)]
        shifts.append([log_mass(s, reflex=r) for s, r in fits] - log_mass(still, reflex=False))
    *corrected, ignored = np.mean(shifts, axis=0)
    assert np.abs(corrected).max() < 0.01
    assert ignored > 0.04


def test_the_result_says_what_was_removed(catalog, fit):
    assert fit.reflex.beyond == 40
    assert fit.reflex_covariance.shape == (4, 4)
    assert "Fitted to 298 tracers beyond 40 kpc" in fit.summary()
    given = galmass.fit_mass(catalog, reflex="Bystrom2025", sampler="laplace", progress=False)
    assert (given.reflex, given.reflex_covariance) == (Reflex.published("bystrom2025"), None)
    inner = gather(mock_catalog(50, r_range=(20, 39)), Population(None, clean=False), None, False)
    assert lmc.corrected(inner, SolarFrame(), True)[1] is None
    assert lmc.reflex_option(None, is_published=True) is False


def test_fit_mass_without_check_of_motions_cautions_about_fast_reflex(fit):
    stars = mock_catalog(300, reflex=Reflex(245, 90, 0))
    wrong = galmass.fit_mass(stars, check_motions=False, sampler="laplace", progress=False)
    assert "far too fast" in wrong.summary()
    assert "far too fast" not in fit.summary()


def test_the_desi_stars_agree_with_bystrom(halo_data):
    mean, covariance = fitted(halo_data / "Bystrom_2025_BHB.csv", clean=True, r_range=(50, 120))
    miss = mean - np.append(TRUE.velocity, TRUE.compression)
    assert miss @ np.linalg.solve(covariance, miss) < stats.chi2(4).ppf(0.95)
