"""The check of the motions: faults are refused with their cause, and valid catalogs pass."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord

import galmass
from galmass import CatalogError, Population, estimate_mass
from galmass.cli import main
from galmass.dynamics import GME, PowerLaw, SolarFrame, mock_catalog
from galmass.tracers import select
from galmass.tracers.motion_check.check import check_motions

from support import motion_mocks
from support.motion_mocks import FAULTS, MOTION_COLUMNS, SUN, remove_solar_motion

PM_ERRORS = ["pmra_error", "pmdec_error"]
HALO = GME(PowerLaw.from_mass(1.3e12, 0.35), 4.0, 0.55)


def run_check(table, cuts="default", **options):
    sample = select(table, cuts, **options)
    return check_motions(sample.stars, sample.catalog, sample.frame)


def get_refusal(table, cuts="default", **options):
    with pytest.raises(CatalogError) as caught:
        run_check(table, cuts, **options)
    return str(caught.value)


@pytest.fixture(scope="module")
def stars():
    return mock_catalog(400, HALO, r_range=(40, 110), seed=5).filter(regex="^(?!true_)")


@pytest.mark.parametrize("radii", ["near", "far"])
@pytest.mark.parametrize("fault", FAULTS)
def test_check_motions_names_fault_in_100_stars(fault, radii):
    make_fault, pattern = FAULTS[fault]
    rng = np.random.default_rng([list(FAULTS).index(fault), len(radii)])
    options = motion_mocks.draw_halo_options(rng)
    table = motion_mocks.make_survey(100, motion_mocks.RADIAL_RANGES[radii], rng, **options)
    assert run_check(table) == []
    message = get_refusal(make_fault(table))
    assert re.search(pattern, message)
    assert "do not show the Sun's reflex" in message


@pytest.mark.parametrize("fault", [name for name in FAULTS if "GSR" in name or "Galactic" in name])
def test_check_motions_gives_remedy_that_restores_catalog(stars, fault):
    table = FAULTS[fault][0](stars)
    name, value = re.search(r'Pass (\w+)=(\{.*?\}|"\w+")', get_refusal(table)).groups()
    options = {name: ast.literal_eval(value)}
    assert run_check(table, **options) == []
    columns = ["ra", "dec", "radial_velocity", "pmra", "pmdec"]
    restored = select(table, **options).stars[columns]
    np.testing.assert_allclose(restored, stars[columns], atol=1e-3)


def test_check_motions_reports_slope_and_only_faulty_column(stars):
    table = stars.assign(RV=remove_solar_motion(stars)["radial_velocity"], e_RV=3.0)
    message = get_refusal(table.drop(columns=MOTION_COLUMNS["radial_velocity"]))
    slope, error = map(float, re.search(r'"RV" has a slope of (\S+) \+- (\S+)', message).groups())
    assert abs(slope) < 3 * error < 0.2
    assert "pmra" not in message


def test_check_motions_refuses_heliocentric_values_given_as_gsr(stars):
    table = FAULTS["radial velocities in the GSR"][0](stars)
    message = get_refusal(table, velocity_frame="gsr")
    assert '"pmra" and "pmdec" are heliocentric' in message
    assert '{"radial_velocity": "gsr", "proper_motion": "heliocentric"}' in message


def test_check_motions_names_two_faults(stars):
    table = motion_mocks.swap_proper_motions(FAULTS["radial velocities in the GSR"][0](stars))
    assert re.search(r'(?=.*are swapped)(?=.*removed from "radial_velocity")', get_refusal(table))


def test_check_motions_works_on_table_in_galactic_axes(stars):
    names = {"ra": "l", "dec": "b", "pmra": "pml", "pmdec": "pmb"}
    names |= {"pmra_error": "pml_error", "pmdec_error": "pmb_error"}
    galactic = motion_mocks.use_galactic_axes(stars).rename(columns=names)
    assert run_check(galactic) == []
    assert 'sign of "pml" is' in get_refusal(galactic.assign(pml=-galactic["pml"]))
    assert "are on equatorial axes" in get_refusal(stars.rename(columns=names))


def add_wrong_reflex(stars):
    change = remove_solar_motion(stars)["radial_velocity"] - stars["radial_velocity"]
    return stars.assign(radial_velocity=stars["radial_velocity"] - change)


def mix_frames(stars):
    corrected = remove_solar_motion(stars)["radial_velocity"]
    return stars.assign(
        radial_velocity=stars["radial_velocity"].mask(stars.index % 2 == 0, corrected)
    )


def use_distance_modulus(stars, error=0.13):
    return stars.assign(distance=5 * np.log10(100 * stars["distance"]), distance_error=error)


@pytest.mark.parametrize(
    ("make_fault", "pattern"),
    [
        (add_wrong_reflex, '"radial_velocity" hold the Sun.s reflex twice'),
        (lambda t: t.assign(dec=-t["dec"]), 'sign of "dec"'),
        (lambda t: t.assign(pmra=t["pmra"] / np.cos(np.radians(t["dec"]))), r"lacks factor cos"),
        (
            lambda t: t.assign(**t[PM_ERRORS] / 3),
            r'"pmdec_error" are about [23]\.\d times too small',
        ),
        (
            lambda t: t.assign(**t[PM_ERRORS] * 3),
            r'"pmdec_error" are about [23]\.\d times too large',
        ),
        (lambda t: t.assign(**t[PM_ERRORS] ** 2), '"pmra_error" and "pmdec_error" are variances'),
        (lambda t: t.assign(**t[PM_ERRORS] ** -2), "proper-motion errors .* inverse variances"),
        (
            lambda t: t.assign(radial_velocity_error=t["radial_velocity_error"] ** 2),
            '"radial_velocity_error" are variances',
        ),
        (lambda t: t.assign(distance=2.5 * t["distance"]), "distances .*[Bb]lue stragglers"),
        (lambda t: t.assign(distance=0.4 * t["distance"]), "roughly 0.4 times their true"),
        (lambda t: t.assign(pmra_error=0.1, pmdec_error=0.1), "all about 0.1 mas/yr"),
        (lambda t: t.assign(ra=t["ra"].to_numpy()[::-1]), "No usual fault explains"),
        (mix_frames, 'Only some of the values of "radial_velocity"'),
        (use_distance_modulus, '"distance" is a distance modulus'),
        (lambda t: use_distance_modulus(t, error=1.1), '"distance" is a distance modulus'),
        (
            lambda t: use_distance_modulus(t).drop(columns=MOTION_COLUMNS["proper_motion"]),
            '"distance" is a distance modulus',
        ),
    ],
)
def test_check_motions_names_other_faults(stars, make_fault, pattern):
    assert re.search(pattern, get_refusal(make_fault(stars)))


def test_check_motions_names_swapped_positions(stars):
    swapped = stars.rename(columns={"ra": "dec", "dec": "ra"})
    for table in (swapped, swapped[swapped["dec"] < 90]):
        assert 'axes of "ra" and "dec" are swapped' in get_refusal(table)


def test_check_motions_names_solar_velocity_without_rotation(stars):
    assert "whole velocity" in get_refusal(stars, frame=SolarFrame(velocity=(11.1, 12.2, 7.3)))
    assert run_check(remove_solar_motion(stars), frame=SolarFrame(velocity=(0, 0, 0))) == []


@pytest.mark.parametrize("radius", [35, 55])
def test_check_motions_names_radius_where_stragglers_take_over(radius):
    clean, mixed = (mock_catalog(1200, r_range=(20, 100), stragglers=f) for f in (0, 0.8))
    is_far = SUN.radius(clean["ra"], clean["dec"], clean["distance"]) > radius
    message = get_refusal(pd.concat([clean[~is_far], mixed[is_far]]))
    found = re.match(r"Blue stragglers take over beyond r = (\d+) kpc", message)
    assert int(found[1]) == pytest.approx(radius, abs=3)
    assert run_check(mock_catalog(1200, r_range=(20, 100), stragglers=0.4)) == []


def test_check_motions_cautions_where_evidence_is_weak(stars):
    """As stars are added, a fault goes from unseen through a caution to a refusal."""
    table = FAULTS["proper motions in the GSR"][0](stars)
    outcomes = []
    for count in range(4, 80):
        try:
            outcomes.append(" ".join(run_check(table[:count], "none")))
        except CatalogError:
            break
    assert outcomes[0] == ""
    assert any(re.search(r"at odds of \d+ to 1.*proper_motion", text) for text in outcomes)
    assert count < 79


def test_estimate_mass_shows_caution_about_exact_proper_motions():
    table = mock_catalog(100)
    table = table.assign(
        pmra=table["true_pmra"], pmdec=table["true_pmdec"], pmra_error=0, pmdec_error=0
    )
    assert "taken as exact" in estimate_mass(table).remarks["Caution"]


@pytest.mark.parametrize("first_seed", [0, 20, 40])
def test_check_motions_accepts_valid_surveys(first_seed):
    for seed in range(first_seed, first_seed + 20):
        assert run_check(motion_mocks.make_valid_survey(seed), "none", tracer="stars") == []


def test_check_motions_accepts_inner_halo_without_proper_motions():
    table = mock_catalog(600, r_range=(15, 28)).query("9 < distance < 23")
    assert run_check(table.drop(columns=MOTION_COLUMNS["proper_motion"]), distance_error=0.06) == []


def test_check_motions_accepts_cold_clump():
    """Four stars in five belong to one satellite, which moves with the Sun."""
    rng = np.random.default_rng(0)
    position = np.array([10.0, 45, 30]) + rng.normal(0, 4, (400, 3))
    velocity = np.array(SUN.velocity) + rng.normal(0, 10, (400, 3))
    clump = pd.DataFrame(
        np.transpose([*SUN.sky(position), *SUN.motion(position, velocity)]),
        columns=["ra", "dec", "distance", "radial_velocity", "pmra", "pmdec"],
    ).assign(distance_error=3.0, radial_velocity_error=3.0, pmra_error=0.03, pmdec_error=0.03)
    assert run_check(pd.concat([mock_catalog(100), clump]), "none") == []


@pytest.mark.parametrize("reflex", [None, False, "bystrom2025"])
@pytest.mark.parametrize("function", ["fit_mass", "fit_jeans", "estimate_mass"])
def test_entry_points_refuse_before_sampling(stars, function, reflex):
    table = motion_mocks.use_galactic_positions(stars)
    for catalog in (table, select(table)):
        with pytest.raises(CatalogError, match="do not show the Sun's reflex"):
            getattr(galmass, function)(catalog, reflex=reflex)


def test_fit_mass_names_faulty_catalog_of_several(stars):
    giants = Population(remove_solar_motion(mock_catalog(200)), name="giants")
    with pytest.raises(CatalogError, match="Catalog giants: The motions"):
        galmass.fit_mass([stars, giants])


def test_fit_command_names_its_flag(stars, tmp_path, capsys):
    FAULTS["radial velocities in the GSR"][0](stars).to_csv(tmp_path / "stars.csv", index=False)
    assert main(["fit", str(tmp_path / "stars.csv"), "-o", str(tmp_path / "out")]) == 1
    message = capsys.readouterr().err
    assert "Pass --velocity-frame radial_velocity=gsr." in message
    assert "pass --no-check-motions." in message


def test_fit_mass_recovers_mass_with_velocity_frame(stars):
    options = {"model": "gme", "slope": (HALO.alpha, 0.01), "sampler": "laplace", "progress": False}
    fit = galmass.fit_mass(remove_solar_motion(stars), velocity_frame="gsr", **options)
    error = np.log(fit.mass(70).value / HALO.potential.mass(70))
    assert abs(error.mean()) < 3 * error.std() < 0.25


def test_estimate_mass_names_mean_velocity_beyond_any_reflex(stars):
    """Without the check, reversed signs reach the fit of the LMC's effect."""
    table = stars.assign(**-stars[["radial_velocity", "pmra", "pmdec"]])
    with pytest.raises(CatalogError, match=r"mean velocity of \d{3} km/s.*signs"):
        estimate_mass(table, check_motions=False)


REAL_CATALOGS = {
    "Bystrom_2025_BHB.csv": {},
    "Bystrom_2025_BHB_sample.csv": {},
    "stan_benchmark_input.csv": {},
    "vasiliev_baumgardt2021_clusters.txt": {},
    "GC_Vasiliev.csv": {
        "units": {"pmra": "arcsec/yr", "pmdec": "arcsec/yr"},
        "distance_error": 0.05,
    },
    "BHBs_cartesian_heliocentric_lancasterremoved.txt": {},
    "KGiants_cartesian_heliocentric_sgr.txt": {},
}


@pytest.mark.parametrize("name", REAL_CATALOGS)
def test_check_motions_accepts_real_catalog(halo_data, name):
    catalog = galmass.tracers.read_catalog(halo_data / name, **REAL_CATALOGS[name])
    for cuts in ("default", "none", "paper"):
        for inner in (0, 15, 30, 50):
            assert run_check(catalog, cuts, r_range=(inner, None)) == []


@pytest.mark.parametrize("kind", ["cluster", "dwarf"])
def test_check_motions_accepts_satellites(kind):
    table = galmass.tracers.satellites()
    table = table[(table["kind"] == "dwarf") == (kind == "dwarf")]
    for cuts in ("default", "none"):
        assert run_check(table, cuts) == []


@pytest.mark.parametrize("fault", FAULTS)
def test_check_motions_names_fault_in_desi_stars(halo_data, fault):
    make_fault, pattern = FAULTS[fault]
    table = (
        select(halo_data / "Bystrom_2025_BHB.csv", "none").stars.query("used").dropna(subset="pmra")
    )
    assert re.search(pattern, get_refusal(make_fault(table)))


@pytest.mark.parametrize("tracer", ["KIII", "RRLS"])
def test_check_motions_accepts_cosmological_halo(data, tracer):
    """With its bound satellites, in footprints from a tenth of the sky to all of it."""
    particles = pd.read_csv(data / f"simulations/aquarius_C2_{tracer}.csv.gz")
    snapshot = galmass.Snapshot(
        particles[["x", "y", "z"]].values, particles[["vx", "vy", "vz"]].values
    )
    rng = np.random.default_rng(0)
    for radius in (40, 60, 90, 180):
        center = SkyCoord(rng.uniform(0, 360), rng.uniform(-60, 60), unit="deg")

        def is_inside(ra, dec, center=center, radius=radius):
            return SkyCoord(ra, dec, unit="deg").separation(center).deg <= radius

        table = snapshot.observe(3000, r_range=(15, None), footprint=is_inside)
        assert run_check(table, "none", tracer="stars") == []


@pytest.mark.study
def test_check_motions_refuses_at_most_2_of_1000_valid_surveys():
    refused = []
    for seed in range(1000):
        try:
            run_check(motion_mocks.make_valid_survey(seed), "none", tracer="stars")
        except CatalogError:
            refused.append(seed)
    assert len(refused) <= 2, refused
