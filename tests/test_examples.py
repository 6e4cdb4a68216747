"""Each example is run as a user would run it."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.image import imread

from support import survey_mocks

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def example(name, *arguments, plots):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        pyplot.close("all")
        assert [imread(path).std() > 0 for path in tmp_path.glob("*.png")] == [True] * plots
        return names

    return example


def covers(fit, potential, r):
    low, high = np.percentile(fit.mass(r).value, [0.5, 99.5])
    return low < potential.mass(r) < high


def test_every_example_is_run_and_in_the_manual():
    page = (EXAMPLES.parent / "docs" / "examples.md").read_text(encoding="utf-8")
    for path in EXAMPLES.glob("*.py"):
        assert f"test_{path.stem}" in globals()
        assert path.name in page


def test_first_fit(run):
    names = run("first_fit", plots=1)
    assert names["low"] < names["truth"] < names["high"]


def test_desi_bhb(run, halo_data):
    fit = run("desi_bhb", halo_data / "Bystrom_2025_BHB.csv", plots=2)["published"]
    # Medina+2025 have 0.57 +- 0.04 and 0.247 +- 0.042, for a sample that differs by a few stars.
    assert np.median(fit.mass(100).value) == pytest.approx(0.57e12, abs=0.08e12)
    assert np.median(fit.posterior["beta"]) == pytest.approx(0.247, abs=0.084)


def test_rr_lyrae(run):
    names = run("rr_lyrae", plots=2)
    assert names["left"].std() < names["offset"].std() / 2
    assert covers(names["fit"], names["halo"].potential, 60)


def test_whole_halo(run, halo_data):
    fit = run("whole_halo", halo_data / "Bystrom_2025_BHB.csv", plots=2)["fit"]
    assert list(fit.populations) == ["bhb", "clusters"]
    assert 0.25e12 < np.median(fit.mass(50).value) < 0.55e12  # the span of published values


def test_spectra_to_labels(run, spectra_data):
    from support.label_mocks import miles_table

    found = run("spectra_to_labels", spectra_data / "miles", plots=3)["bhb"]
    known = miles_table().query("`class` == 'BHB'")
    assert {Path(name).name for name in found["file"]} == {Path(n).name for n in known["file"]}


def test_spectra_to_mass(run, data, tmp_path):
    truth = survey_mocks.write_survey(tmp_path, 1000, seed=0)
    fit = run("spectra_to_mass", tmp_path / "spectra", tmp_path / "gaia.csv", plots=2)["fit"]
    used = fit.stars["used"]
    assert used.sum() > 300
    assert (truth["kind"][used] == "straggler").mean() < 0.02
    assert fit.stars["radial_velocity"][used].notna().all()
    # At the true slope, whose uncertainty would hide a fault.
    near = np.abs(fit.posterior["alpha"].ravel() - survey_mocks.HALO.alpha) < 0.1
    miss = survey_mocks.miss(fit)[near]
    assert abs(miss.mean()) < 3 * miss.std() < 0.25


def test_own_potential(run):
    names = run("own_potential", plots=1)
    assert covers(names["fit"], names["truth"], 50)
