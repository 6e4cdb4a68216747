"""Simulated galaxies: observing them, against astropy, and weighing them."""

import numpy as np
import pandas as pd
import pytest
from astropy import coordinates, table
from astropy import units as u
from matplotlib import pyplot

import galmass
from galmass.cli import main

from support import halos

GALAXY, COLUMNS = halos.Galaxy(), ["x", "y", "z", "vx", "vy", "vz"]


@pytest.fixture(scope="module")
def particles():
    """Tracers of density r^-4, and heavy particles that follow the galaxy's mass."""
    rng, n = np.random.default_rng(0), 6000
    shells = np.geomspace(0.01, 300, 2000)
    dark = np.interp((np.arange(n) + 0.5) / n, GALAXY.mass(shells) / GALAXY.mass(300), shells)
    position = rng.normal(size=(2 * n, 3))
    r = np.append(1 / rng.uniform(1 / 400, 1 / 20, n), dark)
    position *= (r / np.linalg.norm(position, axis=1))[:, None]
    velocity = halos.velocities(GALAXY, lambda r: r**-4.0, 0.3, position[:n], rng)
    frame = pd.DataFrame(np.hstack([position, np.tile(velocity, (2, 1))]), columns=COLUMNS)
    return frame.assign(mass=np.repeat([0, GALAXY.mass(300) / n], n), tracer=np.repeat([1, 0], n))


@pytest.fixture(scope="module")
def snapshot(particles):
    return galmass.Snapshot.read(particles)


def test_the_true_mass_is_the_particles_sum(snapshot):
    assert snapshot.mass([30, 100] * u.kpc).value == pytest.approx(
        GALAXY.mass(np.array([30, 100])), rel=1e-3
    )


def test_observing_agrees_with_astropy_from_any_azimuth(snapshot, particles):
    exact = {"distance_error": 0, "velocity_error": 0, "proper_motion_error": lambda g: 0 * g}
    stars = snapshot.observe(200, azimuth=90 * u.deg, **exact)
    x, y, z, vx, vy, vz = particles.loc[stars["particle"], COLUMNS].to_numpy().T
    # A quarter turn anticlockwise takes the Sun from negative x to negative y.
    state = *([y, -x, z] * u.kpc), *([vy, -vx, vz] * u.km / u.s)
    with coordinates.galactocentric_frame_defaults.set("v4.0"):
        sky = coordinates.SkyCoord(coordinates.Galactocentric(*state)).icrs
    expected = sky.ra, sky.dec, sky.distance, sky.radial_velocity, sky.pm_ra_cosdec, sky.pm_dec
    for name, values in zip(
        ["ra", "dec", "distance", "radial_velocity", "pmra", "pmdec"], expected, strict=True
    ):
        np.testing.assert_allclose(stars[name], values.value, atol=1e-6)


def test_a_survey_keeps_to_its_limits_and_has_its_errors(snapshot):
    stars = snapshot.observe(
        footprint=lambda ra, dec: dec > 0,
        magnitude_limits=(17, 19.5),
        velocity_error=9,
        r_range=(15, None),
    )
    assert stars["particle"].is_unique
    assert stars["particle"].max() < 6000
    assert stars["dec"].min() > 0
    assert (stars["phot_g_mean_mag"].min(), stars["phot_g_mean_mag"].max()) == pytest.approx(
        (17, 19.5), abs=0.02
    )
    assert (stars["radial_velocity"] - stars["true_radial_velocity"]).std() == pytest.approx(
        9, rel=0.07
    )
    assert np.log(stars["distance"] / stars["true_distance"]).std() == pytest.approx(0.06, rel=0.07)


def test_fits_from_each_limit_find_the_true_mass(snapshot):
    options = {"sampler": "laplace", "slope": (4, 0.05), "selection": None}
    found = snapshot.recover(
        [40, 50, 390], 70, magnitude_limits=20.7, options=options, progress=False
    )
    good, bad = found.table[:2], found.table.iloc[2]
    assert list(found.fits) == [40, 50]
    assert good["stars"].is_monotonic_decreasing
    assert (good["miss"].abs() < 3 * good["error"]).all()
    assert good["error"].max() < 0.06
    assert bad["note"].startswith("Too few stars")
    assert bad["note"] in " ".join(found.summary().split())
    assert [len(axes.lines) for axes in found.plot().axes] == [3, 3]
    pyplot.close("all")


def test_units_and_spellings_are_honoured(particles, snapshot, tmp_path):
    other = table.QTable.from_pandas(particles.rename(columns={"vx": "V_X", "mass": "Mass"}))
    other["x"], other["Mass"] = 1000 * other["x"] * u.pc, other["Mass"] / 1e10 * u.Unit("1e10 Msun")
    other["tracer"] = other["tracer"] == 1
    other.write(tmp_path / "galaxy.ecsv")
    read = galmass.Snapshot.read(tmp_path / "galaxy.ecsv")
    np.testing.assert_allclose(read.position, snapshot.position)
    assert read.mass(50).value == pytest.approx(snapshot.mass(50).value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.drop(columns="vz"), "has no vz"),
        (lambda t: t.assign(x=t["x"] + 500), "Subtract that of the galaxy's centre"),
        (lambda t: t.assign(vy=t["vy"] + 300), "median velocity"),
        (lambda t: t.assign(**{n: t[n] * 1000 for n in "xyz"}), "Give it in kpc"),
        (lambda t: t.assign(mass=t["mass"] / 1e10), "in Msun"),
        (lambda t: t.assign(z=t["z"].mask(t.index == 3)), "1 values that are missing"),
        (lambda t: t.assign(tracer=4), "0 or 1"),
    ],
)
def test_a_bad_snapshot_is_refused_with_its_cause(particles, change, cause):
    with pytest.raises(galmass.CatalogError, match=cause):
        galmass.Snapshot.read(change(particles))


def test_the_command_weighs_a_snapshot(particles, tmp_path, capsys):
    particles.to_csv(tmp_path / "galaxy.csv", index=False)
    command = ["fit", str(tmp_path / "galaxy.csv"), "--snapshot", "-o", str(tmp_path / "out")]
    assert main([*command, "--validate"]) == 1
    assert "--validate does not go with --snapshot" in capsys.readouterr().err
    options = "--jeans --inner-limits 30 --stars 3000 --magnitude-limits 14 21 --sampler laplace -q"
    assert main([*command, *options.split()]) == 0
    found = pd.read_csv(tmp_path / "out" / "recovery.csv")
    assert list(found["model"]) == ["jeans"] * 2
    assert (found["miss"].abs() < 3 * found["error"]).all()
    assert len(pd.read_csv(tmp_path / "out" / "stars.csv")) == 3000
