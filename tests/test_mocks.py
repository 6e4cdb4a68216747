import numpy as np
import pandas as pd
import pytest
from scipy import stats

from galmass import OptionError
from galmass.dynamics import GME, PowerLaw, SolarFrame, mock_catalog
from galmass.dynamics.mocks import gaia_proper_motion_errors


def radii(stars, column="distance"):
    return SolarFrame().radius(stars["ra"], stars["dec"], stars[column])


def test_gaia_errors_match_the_published_ones():
    pmra, _ = gaia_proper_motion_errors(np.array([17, 18, 19, 20]))
    assert pmra == pytest.approx([0.082, 0.147, 0.290, 0.635], abs=1e-3)


@pytest.mark.parametrize("alpha", [3.0, 4.3])
def test_density_is_the_power_law(alpha):
    stars = mock_catalog(5000, GME(PowerLaw(60, 0.4), alpha, 0.3), distance_error=0)
    law = stats.loguniform(50, 115) if alpha == 3 else stats.truncpareto(alpha - 3, 2.3, scale=50)
    assert stats.kstest(radii(stars), law.cdf).pvalue > 0.001


def test_stars_are_chosen_by_what_is_measured():
    stars = mock_catalog(
        5000, distance_error=0.2, magnitude_limit=20, footprint=lambda ra, dec: dec > 0
    )
    assert radii(stars).min() > 50 > radii(stars, "true_distance").min() + 15
    assert stars["phot_g_mean_mag"].max() < 20
    assert stars["dec"].min() > 0
    # More stars scatter outwards than inwards, by (alpha - 3) sigma^2.
    bias = np.log(stars["distance"] / stars["true_distance"]).mean()
    assert bias == pytest.approx(1.3 * 0.2**2, abs=0.01)


def test_noise_matches_the_stated_errors():
    stars = mock_catalog(20_000)
    pulls = {
        name: (stars[name] - stars[f"true_{name}"]) / stars[f"{name}_error"]
        for name in ("radial_velocity", "pmra", "pmdec")
    }
    assert [pull.std() for pull in pulls.values()] == pytest.approx([1, 1, 1], abs=0.02)
    slope = np.polyfit(stars["pmra_pmdec_corr"], pulls["pmra"] * pulls["pmdec"], 1)[0]
    assert slope == pytest.approx(1, abs=0.1)


def test_contaminants_leave_the_other_stars_as_they_were():
    clean, dirty = (
        mock_catalog(200, seed=3),
        mock_catalog(200, stragglers=0.05, outliers=0.1, seed=3),
    )
    halo = dirty["kind"] == "halo"
    pd.testing.assert_frame_equal(clean[halo], dirty[halo])
    assert (dirty["kind"] == "outlier").sum() == 20
    strays = dirty[dirty["kind"] == "straggler"]
    assert (strays["distance"] / strays["true_distance"]).median() == pytest.approx(2.5, rel=0.1)


def test_missing_proper_motions_are_nan():
    assert mock_catalog(100, missing_proper_motions=0.5)["pmra"].isna().sum() == 50


@pytest.mark.parametrize(
    "options",
    [{"r_range": (50, 20)}, {"distance_error": 6}, {"outliers": 5}, {"magnitude_limit": 9}],
)
def test_impossible_surveys_are_refused(options):
    with pytest.raises(OptionError):
        mock_catalog(10, **options)
