"""`fit.validate()`: it passes what the model made, and says what is wrong with the rest."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import galmass
from galmass.dynamics import SolarFrame, mock_catalog
from galmass.trust import validation

from support import halos


def run(stars, **options):
    usual = {"clean": False, "sampler": "laplace", "progress": False}
    return galmass.fit_mass(stars, "gme", **usual | options)


def failed(fit):
    result = fit.validate(0, progress=False)
    return set(result.checks.query("not passed")["check"]), " ".join(result.problems)


def test_a_mock_from_the_model_passes(fit):
    result = fit.validate(12, 70, progress=False)
    assert result.passed
    assert "Validation passed" in result.summary()
    (row,) = result.table.itertuples()
    assert abs(row.bias) < 3 * row.bias_error
    assert 0.5 < row.scatter / row.error < 1.6
    assert result.mocks["true_mass"].nunique() == 12  # each is another draw of the posterior
    assert len(result.plot().axes[1].containers[0][0].get_xdata()) == 12
    pyplot.close("all")


def test_mocks_keep_the_catalogs_places_errors_and_gaps(fit, monkeypatch):
    def refuse(job):
        seen.append(job.groups[0].stars)
        raise galmass.ConvergenceError("no")

    seen, real = [], fit.stars[fit.stars["used"]]
    monkeypatch.setattr("galmass.job.Job.run", refuse)
    result = fit.validate(5, progress=False)
    assert result.problems == ["The fits of 5 of the 5 mocks failed."]
    assert "FAILED" in result.summary()
    same, motions = ["ra", "dec", "distance", "pmra_error"], ["radial_velocity", "pmra", "pmdec"]
    pd.testing.assert_frame_equal(seen[0][same], real[same])
    pd.testing.assert_frame_equal(seen[0][motions].isna(), real[motions].isna())
    assert not (seen[0][motions] == real[motions]).any(axis=None)


@pytest.mark.study
def test_a_prior_that_biases_the_mass_is_caught(fit):
    wrong = replace(fit.job.method, priors={"gamma": (0.9, 0.01)})
    result = replace(fit, job=replace(fit.job, method=wrong)).validate(8, 200, progress=False)
    assert "M(<200 kpc) is biased by -" in result.problems[0]
    assert "holds the truth in only" in result.problems[1]


@pytest.mark.study
def test_p_values_are_not_too_small_for_the_models_own_catalogs():
    fits = (run(mock_catalog(400, outliers=0.01, seed=seed)) for seed in range(12))
    p = np.concatenate([fit.validate(0, progress=False).checks["p"] for fit in fits])
    assert len(p) == 72
    assert np.mean(p < 0.05) < 0.12 < np.mean(p < 0.5)


@pytest.mark.study
def test_a_single_power_law_on_a_bent_halo_is_flagged():
    fit = run(halos.survey(4000, halos.constant(halos.broken(), 0.5), 0), clean=True)
    checks, text = failed(fit)
    assert checks == {"one density slope"}
    assert failed(pickle.loads(pickle.dumps(fit))) == (checks, text)
    assert "The counts bend" in text
    checks, text = failed(run(halos.survey(3000, halos.falling(halos.broken()), 0)))
    assert "speeds across the line of sight, by radius" in checks
    assert 'use model="nfw"' in text
    assert failed(run(mock_catalog(3000, r_range=(15, 115), magnitude_limit=19.5)))[0] == set()


@pytest.mark.study
def test_counts_show_the_bend_to_a_fit_with_a_selection():
    bent = halos.survey(3000, halos.constant(halos.broken(), 0.5), 1)
    assert failed(run(bent, selection="complete"))[0] == {"counts by radius", "one density slope"}
    assert failed(run(mock_catalog(3000, r_range=(15, 115)), selection="complete"))[0] == set()


def test_a_stream_is_flagged_and_found():
    stars, frame, rng = mock_catalog(600, seed=1), SolarFrame(), np.random.default_rng(0)
    ra, dec = rng.uniform(100, 130, 45), rng.normal(-40, 1, 45)
    position = frame.position(ra, dec, rng.normal(65, 1, 45))
    motion = frame.motion(position, rng.normal([60, -90, 40], 10, (45, 3)))
    stream = stars[:45].assign(ra=ra, dec=dec, distance=rng.normal(65, 4, 45))
    for name, values in zip(["radial_velocity", "pmra", "pmdec"], motion, strict=True):
        stream[name] = rng.normal(values, stream[f"{name}_error"])
    checks, text = failed(run(pd.concat([stars, stream], ignore_index=True)))
    assert "streams and clumps" in checks
    place = [float(x) for x in text.partition("(RA, Dec) = (")[2].partition(")")[0].split(",")]
    assert place == [pytest.approx(115, abs=16), pytest.approx(-40, abs=4)]


def test_rotation_is_flagged_with_its_speed():
    stars, frame = mock_catalog(1500, r_range=(20, 38)), SolarFrame()
    position = frame.position(stars["ra"], stars["dec"], stars["true_distance"])
    spin = np.cross(position, [0, 0, 1])
    assert frame.velocity @ np.cross(frame.sun, [0, 0, 1]) > 0  # the Sun's own sense
    spin *= 40 / np.linalg.norm(spin, axis=1, keepdims=True)
    stars[["radial_velocity", "pmra", "pmdec"]] += np.transpose(
        frame.motion(position, spin + frame.velocity)
    )
    checks, text = failed(run(stars))
    assert "mean motions" in checks
    speed, _, direction = text.partition("drift at ")[2].partition(" km/s ")
    assert float(speed) == pytest.approx(40, abs=10)
    assert direction.startswith("in the sense of the disc's rotation")


@pytest.mark.parametrize("blank", [["radial_velocity"], ["pmra", "pmdec"]])
def test_one_kind_of_velocity_is_enough(blank):
    result = run(mock_catalog(300).assign(**dict.fromkeys(blank, np.nan))).validate(
        0, progress=False
    )
    assert result.passed
    assert result.checks["check"].str.contains("by radius").sum() == 1


def test_a_jeans_fit_is_not_held_to_a_shape():
    stars = halos.survey(3000, halos.falling(halos.broken()), 2)
    fit = galmass.fit_jeans(stars, selection="complete", sampler="laplace", progress=False)
    result = fit.validate(5, progress=False)
    assert result.passed
    assert "counts by radius" in set(result.checks["check"])


@pytest.mark.parametrize("mocks", [-1, 2, 10**6, 5.5, "many"])
def test_bad_numbers_of_mocks_are_refused(mocks):
    with pytest.raises(galmass.OptionError, match="mocks must be"):
        validation.mocks_option(mocks)


def test_sagittarius_is_found_in_the_desi_stars(halo_data):
    stars = halo_data / "Bystrom_2025_BHB.csv"
    assert "on the Sagittarius stream" in failed(run(stars, r_range=(50, None)))[1]
    assert failed(run(stars, r_range=(50, None), clean=True))[0] == set()
