"""The tracer mass estimator, on power-law mocks and against its formula."""

import numpy as np
import pytest
from astropy import units

import galmass
from galmass.dynamics import GME, G, PowerLaw, SolarFrame, mock_catalog

POTENTIAL = PowerLaw.from_mass(0.7e12, 0.45)
KNOWN = {"slope": 4.3, "gamma": 0.45, "clean": False, "reflex": False}


def test_it_is_the_formula_of_watkins_for_line_of_sight_velocities():
    stars = mock_catalog(500, r_range=(20, 50), distance_error=0.0, missing_proper_motions=1)
    stars["radial_velocity_error"], frame = 0.01, SolarFrame()
    position = frame.position(stars["ra"], stars["dec"], stars["distance"])
    along, r = frame.axes(stars["ra"], stars["dec"])[:, 0], np.linalg.norm(position, axis=1)
    v = stars["radial_velocity"] + along @ frame.velocity
    sin2 = 1 - ((along * position).sum(1) / r) ** 2
    expected = (4.3 + 0.45 - 0.8) / (1 - 0.4 * sin2.mean()) * np.mean(v**2 * r**0.45) * 40**0.55 / G
    found = galmass.estimate_mass(stars, beta=0.4, **KNOWN).mass(40 * units.kpc)
    assert np.median(found.to_value("Msun")) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("beta", "survey"),
    [
        (0.0, {}),
        (0.8, {}),
        (0.4, {"stragglers": 0.05, "outliers": 0.02}),
        (0.4, {"distance_error": 0.15}),
    ],
)
def test_it_is_unbiased_and_its_error_is_its_scatter(beta, survey):
    errors, betas = [], []
    for seed in range(25):
        stars = mock_catalog(600, GME(POTENTIAL, 4.3, beta), r_range=(25, 60), seed=seed, **survey)
        found = galmass.estimate_mass(stars, **KNOWN)
        errors.append(np.log(found.mass().value / POTENTIAL.mass(found.radius)))
        betas.append(found.anisotropy(40).mean())
    assert abs(np.mean(errors)) < 0.05
    assert np.mean(errors, axis=1).std() == pytest.approx(np.std(errors, axis=1).mean(), rel=0.4)
    assert np.mean(betas) == pytest.approx(beta, abs=0.02 + 3 * np.std(betas) / 5)


def test_proper_motions_alone_will_do():
    stars = mock_catalog(3000, r_range=(20, 40)).assign(radial_velocity=np.nan)
    found = galmass.estimate_mass(stars, beta=0.4, **KNOWN)
    assert np.median(found.mass(25).value) == pytest.approx(POTENTIAL.mass(25), rel=0.08)


def test_it_says_what_it_rests_on_and_stays_within_its_stars(catalog):
    found = galmass.estimate_mass(catalog, clean=False)
    assert found.mass([[10, 60, 200]]).shape[1:] == (1, 3)
    assert np.isfinite(found.mass([10, 60, 200]).value).all(0).tolist() == [False, True, False]
    assert "alpha = 4.30 +- 0.60" in repr(found)
    assert "1 (no distance)" in repr(found)


@pytest.mark.parametrize(
    "options", [{"gamma": 2}, {"beta": 1.5}, {"beta": "x"}, {"slope": 1, "beta": 0.9}]
)
def test_what_leaves_no_mass_is_refused(catalog, options):
    with pytest.raises(galmass.OptionError, match="beta"):
        galmass.estimate_mass(catalog, **options)
