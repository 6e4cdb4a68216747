"""Cuts, recipes and their flow; and what they do for a fit."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import Galactocentric, SkyCoord
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import galmass
from galmass import CatalogError, OptionError
from galmass.dynamics import SolarFrame, mock_catalog
from galmass.population import Population, gather
from galmass.tracers import cuts, read_catalog, satellite_of, satellites, select
from galmass.tracers.cuts import Cut, Stars

from support.substructure_mocks import galaxy

MOTIONS = ["radial_velocity", "pmra", "pmdec"]


@pytest.fixture(scope="module")
def halo():
    table = mock_catalog(2000, r_range=(8, 120), outliers=0.05)
    return table.assign(FeH=np.linspace(-3, 0, 2000), program=["dark", "bright"] * 1000)


def run(catalog, **options):
    return galmass.fit_mass(catalog, "gme", sampler="laplace", progress=False, **options)


def test_what_a_cut_sees_agrees_with_astropy(halo):
    sky = SkyCoord(
        *(halo[name].values * unit for name, unit in [("ra", u.deg), ("dec", u.deg)]),
        distance=halo.distance.values * u.kpc,
        pm_ra_cosdec=halo.pmra.values * u.mas / u.yr,
        pm_dec=halo.pmdec.values * u.mas / u.yr,
        radial_velocity=halo.radial_velocity.values * u.km / u.s,
    )
    place = sky.transform_to(Galactocentric())
    (x, y, z), (vx, vy, _) = place.cartesian.xyz.value, place.velocity.d_xyz.value
    lon, lat, stars = sky.galactic.l.rad, sky.galactic.b.rad, Stars(halo, SolarFrame())
    reflex = (12.9 * np.cos(lon) + 245.6 * np.sin(lon)) * np.cos(lat) + 7.78 * np.sin(lat)
    assert_allclose([stars["r"], stars["z"]], [np.sqrt(x**2 + y**2 + z**2), z], atol=1e-6)
    assert_allclose(np.radians([stars["l"], stars["b"]]), [lon, lat], atol=1e-9)
    assert_allclose(stars["v_phi"], (x * vy - y * vx) / np.hypot(x, y), atol=1e-4)
    assert_allclose(stars["v_gsr"], halo.radial_velocity + reflex, atol=0.05)


def test_the_recipes_keep_what_they_say(halo):
    default, paper = (Stars(select(halo, name).kept, SolarFrame()) for name in ("default", "paper"))
    assert 15 < default["r"].min() < 15.2
    assert 5 < np.abs(default["z"]).min() < 5.2
    assert np.abs(default["v_gsr"]).max() > 400 > np.abs(paper["v_gsr"]).max()
    assert np.abs(default["v_phi"]).max() > 500 > np.abs(paper["v_phi"]).max()
    assert 50 < paper["r"].min() < 52
    assert select(halo, "paper", r_range=(30 * u.kpc, 60)).r_range == (30, 60)


@given(st.integers(0, 100))
def test_the_default_never_looks_at_velocities(seed):
    table = mock_catalog(300, r_range=(8, 120), seed=seed)
    shuffled = table.assign(**{name: table[name].to_numpy()[::-1] for name in MOTIONS})
    sample = select(table)
    assert_array_equal(sample.stars.reason, select(shuffled).stars.reason)
    assert not sample.flow.velocities.any()


@given(order=st.permutations([*cuts.PAPER, cuts.disc()]))
def test_the_flow_adds_up_in_any_order(halo, order):
    table = halo.assign(distance=halo.distance.mask(halo.index < 3))
    sample, usual = select(table, order), select(table, [*cuts.PAPER, cuts.disc()])
    flow = sample.flow.set_index("cut")
    assert_array_equal(sample.stars.used, usual.stars.used)
    assert flow.flagged.to_dict() == usual.flow.set_index("cut").flagged.to_dict()
    assert_array_equal(flow.left, 2000 - flow.removed.cumsum())
    assert (
        sample.removed.reason.value_counts().to_dict() == flow.removed[flow.removed > 0].to_dict()
    )
    assert len(sample.kept) + len(sample.removed) == 2000


def test_a_users_cuts_see_any_column_and_add_to_a_recipe(halo):
    rich, bright = (
        Cut("rich", lambda s: s["feh"] > -1),
        Cut("moon", lambda s: s["Program"] == "bright"),
    )
    sample = select(halo, cuts.PAPER.without("sagittarius") + rich + [bright])
    assert "Sagittarius" not in set(sample.flow.cut)
    assert sample.r_range[0] == 50
    assert sample.kept.FeH.max() <= -1
    assert set(sample.kept.program) == {"dark"}
    in_steps = select(select(halo, rich, r_range=(10, None)), bright)
    assert in_steps.flow.cut.tolist() == ["rich", "inside 10 kpc", "moon"]
    assert_array_equal(
        in_steps.stars.used, select(halo, rich + bright, r_range=(10, None)).stars.used
    )


def test_a_cut_without_its_column_is_reported_as_skipped(halo):
    assert "signal-to-noise of 3 or less skipped: no snr column" in " ".join(
        str(select(halo, "paper")).split()
    )
    for useless in (-9999, "high"):
        assert "no snr column" in set(select(halo.assign(snr=useless), "paper").flow.skipped)
    flow = select(halo.assign(SNR=[2, 20, np.nan, 3] * 500), "paper").flow.set_index("cut")
    assert flow.loc["signal-to-noise of 3 or less", ["flagged", "skipped"]].tolist() == [1000, ""]


@pytest.mark.parametrize(
    "make",
    [
        lambda halo: select(halo, Cut("numbers", lambda s: s["r"])),
        lambda halo: select(halo, Cut("one", lambda s: True)),
        lambda halo: select(halo, [cuts.disc]),
        lambda halo: select(read_catalog(halo), tracer="bhb"),
        lambda _: cuts.DEFAULT.without("LMC stream"),
        lambda _: cuts.disc(5 * u.deg),
        lambda _: cuts.sagittarius("angular momentum"),
        lambda _: cuts.listed_members(),
        lambda _: Cut(lambda s: s["r"] > 5, "far"),
    ],
)
def test_bad_cuts_are_refused(halo, make):
    with pytest.raises(OptionError):
        make(halo)


def test_members_by_position_and_distance():
    draco = satellites().set_index("name").loc["Draco"]
    dec = draco.dec + np.array([4.9, 5.1, 0, 0, 0]) * draco.rhalf_arcmin / 60
    distance = draco.distance * np.array([1, 1, 0.76, 1.26, 1.5])
    assert satellite_of(draco.ra, dec, distance).tolist() == ["Draco", "", "Draco", "", ""]
    assert satellite_of(draco.ra, draco.dec, distance[-1], 0.17 * distance[-1]) == "Draco"
    assert satellite_of((draco.ra * u.deg).to("rad"), draco.dec, 80_000 * u.pc) == "Draco"
    assert satellite_of([np.nan, 283.76], [0, -33], 26).tolist() == ["", ""]


@given(st.integers(0, 1000))
def test_members_are_those_that_a_search_of_every_pair_finds(seed):
    rng, known = np.random.default_rng(seed), satellites().query("key != 'sagittarius_1'")
    centres = SkyCoord(known.ra, known.dec, unit="deg")
    reach = np.fmax(5 * known.rhalf_arcmin.to_numpy(), 10) * u.arcmin
    sky = centres.directional_offset_by(
        rng.uniform(0, 360, len(known)) * u.deg, reach * rng.uniform(0.6, 1.3, len(known))
    )
    distance = known.distance.to_numpy() * rng.uniform(0.7, 1.3, len(known))
    inside = sky[:, None].separation(centres) < reach
    inside &= np.abs(distance[:, None] / known.distance.to_numpy() - 1) < 0.25
    assert_array_equal(satellite_of(sky.ra, sky.dec, distance) != "", inside.any(axis=1))


def test_members_among_the_desi_stars_move_with_their_hosts(halo_data):
    stars = read_catalog(halo_data / "Bystrom_2025_BHB.csv").stars
    host = satellite_of(stars.ra, stars.dec, stars.distance)
    groups = stars.radial_velocity[host != ""].groupby(host[host != ""])
    assert (groups.size().sum(), groups.ngroups) == (22, 8)
    theirs = satellites().set_index("name").radial_velocity[groups.median().index]
    assert np.abs(groups.median() - theirs).max() < 13


def test_lists_of_members(halo, tmp_path):
    table = halo.assign(source_id=10**18 + halo.index)
    listed = table.loc[:3, ["ra", "dec"]].assign(Pmemb=[0.9, 0.9, -99, 0.5])
    listed["dec"] += np.array([0.4, 0.6, 0, 0]) / 3600
    listed.to_csv(tmp_path / "members.csv", sep=";", index=False)

    def removed(*lists, **options):
        reasons = select(table, cuts.listed_members(*lists, **options)).stars.reason
        return np.flatnonzero(reasons == "in a list of members").tolist()

    by_id = {"source_id": [10**18 + 7, 5]}
    assert removed(tmp_path / "members.csv", by_id) == [0, 3, 7]
    total = pd.DataFrame({"ra": [900.0], "dec": 120.0, "Pmemb": 2.3})
    assert removed(pd.concat([listed, total])) == [0, 3]
    assert removed(listed, radius=1 * u.arcsec) == [0, 1, 3]
    assert removed(listed[["ra", "dec"]].assign(member=[False, True, True, False])) == [2]
    for catalog in (halo, table.rename(columns={"source_id": "TARGETID"})):
        with pytest.raises(CatalogError, match="only Gaia ids"):
            select(catalog, cuts.listed_members(by_id))


def test_the_kept_table_has_the_inputs_other_columns_and_reads_back(halo):
    table = halo.assign(dist=1.0, r="x", spectrum=[[1, 2]] * 2000).rename(
        columns={"distance": "dgr"}
    )
    kept = select(table, columns={"distance": "dgr", "distance_error": "distance_error"}).kept
    assert {"FeH", "program", "input_dist", "input_r"} <= set(kept.columns)
    assert "dgr" not in kept
    assert_allclose(select(kept).kept.distance, halo.distance[kept.index])


@pytest.mark.parametrize(
    ("kind", "tracer", "slope", "lost"),
    [
        ("globular", "clusters", [3.5, 0.4], {"NGC 2419": "Sagittarius"}),
        ("dwarf", "dwarfs", [2.3, 0.4], dict.fromkeys(["LMC", "SMC"], "came with the LMC")),
    ],
)
@pytest.mark.study
def test_tables_of_satellites_are_recognised_by_position(kind, tracer, slope, lost):
    known = satellites().query("kind == @kind").dropna(subset="radial_velocity_error")
    table = known.drop(columns=["key", "name", "kind", "host"]).assign(dec=known.dec + 0.02)
    fit = run(table)
    stars = fit.stars.set_axis(known.name)
    assert (fit.settings["tracer"], fit.settings["slope"]) == (tracer, slope)
    assert stars.reason[list(lost)].to_dict() == lost
    expected = (known.host == "mw") & ~known.key.isin(["lmc", "sagittarius_1"])
    assert_array_equal(stars.used, expected.to_numpy() & (stars.r > 15))
    assert not fit.posterior["straggler_fraction"].any()
    assert f"as published for {tracer}" in fit.summary()
    assert not select(table, tracer="stars", distance_error=0.05).stars.used.any()


def test_clusters_and_dwarfs_in_one_table_become_two_populations():
    groups = gather(satellites(), Population(None, clean=False), None, is_published=False)
    assert [(group.name, group.density) for group in groups] == [
        ("clusters", (3.5, 0.4)),
        ("dwarfs", (2.3, 0.4)),
    ]
    assert all((group.stars.population == group.name).all() for group in groups)
    assert sum(len(group.rows) for group in groups) == groups[0].sample.stars.used.sum()


def test_other_galaxies_dwarfs_do_not_hide_ours():
    ours = satellites().query("kind == 'dwarf'")
    theirs = ours.sample(100, replace=True, random_state=0).assign(
        distance=800, dec=np.arange(100) / 3
    )
    assert read_catalog(pd.concat([ours, theirs]).drop(columns="name")).tracer == "dwarfs"


def test_a_cut_on_velocities_is_known_by_any_name(halo):
    table = halo.rename(columns={"radial_velocity": "vlos", "radial_velocity_error": "e_vlos"})
    sample = select(table, Cut("fast", lambda stars: stars["vlos"] > 300))
    assert sample.flow.velocities[0]
    again = select(select(sample))
    assert again.flow.cut.is_unique


def test_the_stars_of_dwarfs_are_not_taken_for_the_dwarfs():
    centres = satellites().query("kind == 'dwarf'").sample(900, replace=True, random_state=0)
    assert read_catalog(centres.assign(dec=centres.dec + np.arange(900) / 1e5)).tracer == "stars"


def test_a_fit_cleans_by_default_and_says_so(catalog, tmp_path):
    fit, sample = run(catalog), select(catalog)
    assert_array_equal(fit.stars.reason, sample.stars.reason)
    assert f"{(fit.stars.reason == 'Sagittarius').sum()} (Sagittarius)" in fit.summary()
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(galmass.load_fit(tmp_path / "fit.nc").cut_flow, sample.flow)
    assert "no cut for Sagittarius" in " ".join(run(catalog, clean=False).summary().split())


def test_a_sample_is_fitted_as_it_is(catalog):
    frame = SolarFrame(8.3)
    sample = select(catalog, cuts.line_of_sight_velocity(200), r_range=(55, 100), frame=frame)
    fit = run(sample)
    assert_array_equal(fit.stars.reason, sample.stars.reason)
    assert (fit.frame, fit.settings["r_range"]) == (frame, [55, 100])
    assert "cuts on velocity, which bias it: |v_GSR|" in " ".join(fit.summary().split())


@pytest.mark.study
def test_the_published_model_takes_the_papers_cuts(halo_data):
    fit = galmass.fit_mass(
        halo_data / "Bystrom_2025_BHB.csv", "published", distance_error=0.06, progress=False
    )
    assert fit.stars.used.sum() == pytest.approx(335, abs=15)
    assert np.median(fit.mass(100).value) == pytest.approx(0.57e12, abs=0.04e12)
    assert "signal-to-noise of 3 or less (no snr column)" in " ".join(fit.summary().split())


def test_the_desi_catalog_fits_in_one_call(halo_data):
    fit = galmass.fit_mass(halo_data / "Bystrom_2025_BHB.csv", r_range=(50, 120), progress=False)
    incomplete = fit.stars[fit.stars.pmra.isna()]
    assert (len(incomplete), (incomplete.reason == "no position").sum()) == (13, 4)
    assert incomplete.inferred_pmra[incomplete.used].notna().sum() > 0
    assert (
        "rows without a proper motion, which count by their other motion: 9"
        in fit.settings["notes"]
    )
    assert 250 < fit.stars.used.sum() < 323


@pytest.mark.parametrize(
    ("name", "tracer"),
    [
        ("Bystrom_2025_BHB_sample.csv", "stars"),
        ("BHBs_cartesian_heliocentric_lancasterremoved.txt", "stars"),
        ("GC_Vasiliev.csv", "clusters"),
        ("vasiliev_baumgardt2021_clusters.txt", "clusters"),
    ],
)
@pytest.mark.study
def test_real_catalogs_fit(halo_data, name, tracer):
    units = {"pmra": "arcsec/yr", "pmdec": "arcsec/yr"} if name.startswith("GC") else None
    fit = run(halo_data / name, units=units)
    assert fit.settings["tracer"] == tracer
    assert fit.stars.used.sum() > 25
    assert 0.35e12 < np.median(fit.mass(100).value) < 0.9e12


@pytest.mark.study
def test_what_is_left_of_sagittarius_among_k_giants_does_not_matter(halo_data):
    path = halo_data / "KGiants_cartesian_heliocentric_sgr.txt"
    raw = np.loadtxt(path, skiprows=1)
    near = np.linalg.norm(np.cross(raw[:, :3], raw[:, 3:6]) - [605, -4515, -1267], axis=1) < 3000
    members = Cut("L", lambda stars: near & (np.abs(stars["sgr_latitude"]) < 20))
    usual, strict = run(path), run(path, clean=cuts.DEFAULT + members)
    assert strict.cut_flow.set_index("cut").flagged["L"] == 847
    ratio = np.median(strict.mass([50, 100]), axis=0) / np.median(usual.mass([50, 100]), axis=0)
    assert_allclose(ratio, 1, atol=0.03)


@pytest.mark.study
def test_a_disc_a_stream_and_a_dwarf_leave_the_mass_alone(data):
    def log_mass(stars, clean=True):
        return np.log(run(stars, clean=clean).mass(100).value).mean()

    pairs = [galaxy(seed, n=400) for seed in range(6)]
    assert abs(np.mean([log_mass(mixed) - log_mass(halo) for halo, mixed in pairs])) < 0.05
    others = pd.concat([mixed for _, mixed in pairs]).query("kind != 'halo'")
    assert select(others).stars.used.groupby(others.kind).mean().max() < 0.05


@pytest.mark.parametrize(
    ("column", "is_velocity"),
    [
        *((name, True) for name in ("vx", "V_z [km/s]", "Lz", "Energy", "ecc", "col7", "col8")),
        *((name, False) for name in ("x", "feh", "mass", "vx_err", "pmra_error", "program")),
    ],
)
def test_select_recognizes_cut_on_own_velocity_column(column, is_velocity):
    stars, sun, rng = mock_catalog(300), SolarFrame(), np.random.default_rng(0)
    observables = [stars[n] for n in ("ra", "dec", "distance", "radial_velocity", "pmra", "pmdec")]
    position, velocity = sun.position(*observables[:3]), sun.space_velocity(*observables)
    own = {name: rng.normal(size=300) for name in ("Lz", "Energy", "ecc", "feh", "mass", "vx_err")}
    own |= {"vx": velocity[:, 0], "V_z [km/s]": velocity[:, 2], "x": position[:, 0], "program": 1}
    own |= {"col7": np.square(velocity).sum(1), "col8": -np.cross(position, velocity)[:, 1]}
    sample = select(stars.assign(**own), cuts.Cut("mine", lambda s: s[column] > 0.5))
    assert sample.flow.set_index("cut").loc["mine", "velocities"] == is_velocity
