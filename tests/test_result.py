import errno
import os
from dataclasses import replace
from pathlib import Path

import arviz
import astropy.units as u
import h5py
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import galmass
from galmass.dynamics import GME, PowerLaw, SolarFrame, mock_catalog
from galmass.inference.families import FAMILIES
from galmass.inference.observations import Observations
from galmass.inference.predictive import measured_velocity, replicate


def test_masses_follow_the_papers_formulae(fit):
    phi0, gamma = fit.posterior["phi0"].ravel(), fit.posterior["gamma"].ravel()
    expected = 2.3250854e9 * gamma * phi0 * 70 ** (1 - gamma)
    np.testing.assert_allclose(fit.mass(70).to_value(u.Msun), expected, rtol=1e-6)
    np.testing.assert_allclose(fit.mass([10_000, 70_000] * u.pc)[:, 1].value, expected, rtol=1e-6)
    r200 = (gamma * phi0 * 1e4 / (100 * 0.0678**2)) ** (1 / (2 + gamma))
    np.testing.assert_allclose(fit.r200.to_value(u.kpc), r200, rtol=1e-9)
    np.testing.assert_allclose(
        fit.m200.value, 2.3250854e9 * gamma * phi0 * r200 ** (1 - gamma), 1e-6
    )
    with pytest.raises(galmass.OptionError):
        fit.mass(-1)


def test_profile_has_the_papers_layout(fit):
    table = fit.profile().set_index("r")
    assert list(table.index) == list(range(10, 251, 10))
    assert list(table)[:7] == ["q2.5", "q12.5", "q25.0", "q50.0", "q75.0", "q87.5", "q97.5"]
    assert table.loc[100, "q87.5"] == pytest.approx(np.quantile(fit.posterior["m100"], 0.875))
    assert list(table.index[~table["extrapolated"]]) == list(range(50, 111, 10))


def test_summary_states_what_the_masses_rest_on(fit):
    text = " ".join(fit.summary().split())
    for part in ["298 tracers at 50 to 115 kpc", "4.3 +- 0.6", "1 (no distance)", "H0 = 67.8"]:
        assert part in text
    lines = {line.split("  ")[0]: line for line in repr(fit).splitlines()}
    assert f"{np.median(fit.posterior['m100']):.3f}" in lines["M(<100 kpc)"]
    assert "extrapolated" not in lines["M(<100 kpc)"]
    assert "extrapolated" in lines["M200"]
    assert "Caution" not in text
    assert "runaway&lt;b&gt;" in fit._repr_html_()


def test_summary_warns_of_a_wide_span(fit):
    wide = replace(fit, stars=fit.stars.assign(r=np.linspace(15, 80, 300)))
    assert "span a factor" in wide.summary()
    assert "extrapolated" in next(line for line in wide.summary().splitlines() if "<100" in line)


def test_summary_of_the_published_model_says_what_set_the_slope(fit):
    published = replace(fit, settings=fit.settings | {"model": "published", "slope": None})
    assert "by its prior" in published.summary()
    at_bound = replace(published, posterior=fit.posterior | {"alpha": np.full((4, 2000), 3.001)})
    assert "biased low" in " ".join(at_bound.summary().split())


def test_arviz_agrees_with_the_diagnostics(fit):
    table = arviz.summary(fit.to_arviz(), round_to=5)
    assert table.loc["beta", "mean"] == pytest.approx(fit.posterior["beta"].mean(), abs=1e-4)
    assert table["r_hat"].max() == pytest.approx(fit.diagnostics["r_hat"], abs=1e-3)


@pytest.mark.parametrize(("outliers", "stragglers"), [(0.0, 0.0), (0.1, 0.0), (0.0, 0.1)])
def test_replicas_scatter_like_the_mock_that_they_imitate(outliers, stragglers):
    # At this mass, isotropic halo stars at the stragglers' true distance move at about 120 km/s.
    df = GME(PowerLaw.from_mass(0.75e12, 0.45), 4.3, 0.0)
    stars = mock_catalog(
        20_000, df, outliers=outliers, stragglers=stragglers, absolute_magnitude=-2
    )
    observed = Observations.from_stars(stars, SolarFrame())
    truth = {"m100": 0.75, "gamma": 0.45, "alpha": 4.3, "beta": 0.0}
    truth |= {"outlier_fraction": outliers, "straggler_fraction": stragglers}
    copy = replicate(
        FAMILIES["gme"].structure([], [("", False)]), 0, truth, observed, np.random.default_rng(0)
    )
    ours, theirs = (
        np.quantile([np.abs(v[0]), np.hypot(v[1], v[2])], [0.5, 0.9], 1)
        for v in map(measured_velocity, (copy, observed))
    )
    np.testing.assert_allclose(ours, theirs, rtol=0.05)


def test_plots_show_the_fit_and_leave_settings_alone(fit):
    before = dict(mpl.rcParams)
    profile, corner, check = fit.plot_profile(), fit.plot_corner(), fit.plot_check()
    r, mass = profile.axes[0].lines[0].get_data()
    assert np.interp(100, r, mass) == pytest.approx(np.median(fit.posterior["m100"]), rel=1e-3)
    legend = " ".join(text.get_text() for text in profile.axes[0].get_legend().get_texts())
    assert "Deason+2021" in legend
    assert "Battaglia" not in legend  # known only at second hand
    assert len(corner.axes) == 28
    assert check.axes[0].lines[0].get_ydata().sum() == 298
    assert check.axes[1].lines[0].get_ydata().sum() == 297
    assert dict(mpl.rcParams) == before
    pyplot.close("all")


def test_the_check_plot_needs_no_proper_motions(fit):
    figure = replace(fit, stars=fit.stars.assign(pmra=np.nan, pmdec=np.nan)).plot_check()
    assert [axes.has_data() for axes in figure.axes] == [True, False, True, False]
    lone = replace(fit, stars=fit.stars.assign(radial_velocity=np.nan, pmdec=np.nan)).plot_check()
    assert [axes.texts[0].get_text() for axes in lone.axes] == ["Not measured"] * 4
    pyplot.close("all")


@pytest.mark.parametrize(
    "index",
    [None, [f"é{i}" for i in range(300)], pd.MultiIndex.from_product([["a", "b"], range(150)])],
)
def test_a_saved_fit_comes_back_whole(fit, tmp_path, index):
    fit = fit if index is None else replace(fit, stars=fit.stars.set_axis(index))
    fit.save(tmp_path / "fit.nc")
    loaded = galmass.load_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.stars, fit.stars, check_exact=True)
    assert (loaded.settings, loaded.diagnostics) == (fit.settings, fit.diagnostics)
    np.testing.assert_equal(loaded.posterior, fit.posterior)
    assert loaded.summary() == fit.summary()
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]


def test_a_fit_of_format_1_opens():
    fit = galmass.load_fit(Path(__file__).parent / "data" / "format-1.nc")
    assert fit.stars["source_id"].iloc[-1] == 4295806720123456800
    assert fit.settings["seed"] == 3
    np.testing.assert_allclose(fit.mass(100).value, 1e12 * fit.posterior["m100"].ravel())
    assert "12 tracers" in fit.summary()
    assert (fit.reflex, list(fit.populations), len(fit.cut_flow)) == (None, ["stars"], 0)
    np.testing.assert_allclose(fit.anisotropy(60), fit.posterior["beta"].ravel())
    fit.plot_check()
    pyplot.close("all")


def test_a_fit_of_format_2_opens():
    """It has two populations, a reflex, and the table of a user's Hernquist potential."""
    fit = galmass.load_fit(Path(__file__).parent / "data" / "format-2.nc")
    mass, scale = (fit.posterior[name].ravel() for name in ("mass", "scale"))
    np.testing.assert_allclose(fit.mass(70).value, 1e12 * mass * (70 / (70 + scale)) ** 2, 1e-3)
    assert list(fit.populations) == ["near", "far"]
    assert fit.reflex_covariance.shape == (4, 4)
    assert "24 tracers" in fit.summary()


def test_speeds_and_tracers_follow_the_closed_forms(fit):
    phi0, gamma, alpha, beta = (
        fit.posterior[n].ravel() for n in ("phi0", "gamma", "alpha", "beta")
    )
    psi, middle = 1e4 * phi0 * 70**-gamma, fit.members("stars")["r"].median()
    np.testing.assert_allclose(fit.circular_speed(70).to_value(u.km / u.s) ** 2, gamma * psi)
    np.testing.assert_allclose(fit.escape_speed([7e4] * u.pc)[:, 0].value ** 2, 2 * psi)
    np.testing.assert_allclose(fit.tracer_density(70), (70 / middle) ** -alpha, 2e-3)
    variance = gamma * psi / (alpha + gamma - 2 * beta)
    np.testing.assert_allclose(fit.moments(70).sigma_r ** 2, variance, 2e-3)
    assert fit.anisotropy([[30, 70]]).shape == (8000, 1, 2)
    with pytest.raises(AttributeError, match="nfw"):
        _ = fit.concentration
    with pytest.raises(galmass.OptionError, match="one of"):
        fit.anisotropy(70, "giants")


def test_a_saved_fit_is_plain_netcdf(fit, tmp_path):
    import xarray

    fit.save(tmp_path / "fit.nc")
    with xarray.open_dataset(
        tmp_path / "fit.nc", group="posterior", engine="h5netcdf"
    ) as posterior:
        assert posterior["gamma"].dims == ("chain", "draw")
        np.testing.assert_array_equal(posterior["gamma"], fit.posterior["gamma"])


def test_saving_loses_nothing(fit, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "fit.nc"
    path.write_text("precious")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fit.save(path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match=r"No space.*fit\.nc"):
            fit.save(path, overwrite=True)
    assert [p.read_text() for p in tmp_path.iterdir()] == ["precious"]
    fit.save(path, overwrite=True)
    assert galmass.load_fit(path).settings == fit.settings


def test_foreign_damaged_and_newer_files_are_named(fit, tmp_path):
    path = tmp_path / "fit.nc"
    fit.save(path)
    whole = path.read_bytes()
    with h5py.File(path, "r+") as file:
        file.attrs["galmass_format_version"] = 99
    with pytest.raises(galmass.FitFileError, match="newer"):
        galmass.load_fit(path)
    for content in (b"", b"ra,dec\n", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(galmass.FitFileError, match="not a galmass fit"):
            galmass.load_fit(path)
