"""Names, units, frames and missing values, on tables in memory."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from galmass.errors import CatalogError, OptionError
from galmass.tracers import read_catalog, table

BIG_IDS = [4295806720123456789, 4295806720123456791]
MOTION = ["pmra", "pmdec", "pmra_error", "pmdec_error", "pmra_pmdec_corr"]
VELOCITY = ["radial_velocity", "radial_velocity_error"]


def make_stars(n=20):
    rng = np.random.default_rng(1)
    distance = rng.uniform(20, 90, n)
    return pd.DataFrame(
        {
            "ra": rng.uniform(0, 360, n),
            "dec": rng.uniform(-80, 80, n),
            "distance": distance,
            "distance_error": 0.07 * distance,
            "radial_velocity": rng.normal(0, 120, n),
            "radial_velocity_error": rng.uniform(1, 15, n),
            "pmra": rng.normal(0, 1, n),
            "pmdec": rng.normal(-1, 1, n),
            "pmra_error": rng.uniform(0.05, 0.5, n),
            "pmdec_error": rng.uniform(0.05, 0.5, n),
            "pmra_pmdec_corr": rng.uniform(-0.7, 0.7, n),
        }
    )


@pytest.fixture
def stars():
    return make_stars()


def assert_reads_as(source, expected, **options):
    catalog = read_catalog(source, **options)
    assert_allclose(catalog.stars[expected.columns], expected, rtol=1e-10)
    assert (catalog.stars.reason == "").all()
    return catalog


def noted(catalog, words):
    return any(words in note for note in catalog.notes)


@pytest.mark.parametrize(
    "convert",
    [
        lambda df: df.convert_dtypes(),
        lambda df: df.convert_dtypes(dtype_backend="pyarrow"),
        lambda df: df.astype(object),
        lambda df: df.astype(str),
        lambda df: df.to_dict("list"),
        lambda df: df.to_dict("series"),
        lambda df: df.to_records(index=False).astype([(name, ">f8") for name in df]),
        Table.from_pandas,
    ],
)
def test_containers(stars, convert):
    catalog = assert_reads_as(convert(stars), stars)
    assert list(catalog.stars) == [*stars, "reason"]
    assert (catalog.stars.dtypes[:-1] == np.float64).all()
    assert catalog.notes == ()


def test_input_is_untouched_and_its_index_kept(stars):
    stars.index = [7, 7, *range(100, 82, -1)]
    stars.iloc[3, 4:6] = -9999
    stars["source_id"] = np.arange(20)
    before = stars.copy()
    catalog = read_catalog(stars, units={"distance_error": "pc"})
    assert catalog.stars.index.equals(before.index)
    catalog.stars.iloc[0, :-1] = 0
    pd.testing.assert_frame_equal(stars, before)


def test_a_catalog_passes_through(stars):
    catalog = read_catalog(stars)
    assert read_catalog(catalog) is catalog
    with pytest.raises(OptionError, match="already"):
        read_catalog(catalog, distance_error=0.1)


def test_single_values_in_a_dict_fill_the_column(stars):
    source = stars.to_dict("list") | {"radial_velocity_error": 2000 * u.m / u.s}
    assert_reads_as(source, stars.assign(radial_velocity_error=2.0))


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    "header",
    [
        "RA_ICRS DE_ICRS Dist e_Dist RV e_RV pmRA pmDE e_pmRA e_pmDE pmRApmDEcor",
        "_RAJ2000 _DEJ2000 Dist e_Dist HRV e_HRV pmRA pmDE e_pmRA e_pmDE pmRApmDEcor",
        "TARGET_RA TARGET_DEC DIST DIST_ERR VRAD VRAD_ERR PMRA PMDEC PMRA_ERROR PMDEC_ERROR "
        "PMRA_PMDEC_CORR",
        "RA DEC dist_adpt dist_adpt_err Vrad Vrad_err GAIAEDR3_PMRA GAIAEDR3_PMDEC "
        "GAIAEDR3_PMRA_ERROR GAIAEDR3_PMDEC_ERROR GAIAEDR3_PMRA_PMDEC_CORR",
        "ra dec d d_err rv rv_err pm_ra_cosdec pm_dec pm_ra_cosdec_err pm_dec_err pm_corr",
        "RAdeg DEdeg dist_kpc disterr vlos_kms eVlos pmra pmdec pmra_e pmdec_e pmcorr",
    ],
)
def test_survey_names(stars, header, case):
    theirs = case(header).split()
    catalog = assert_reads_as(stars.set_axis(theirs, axis=1), stars)
    assert catalog.columns == dict(zip(stars, theirs, strict=True))


def test_z_is_a_velocity_only_when_it_is_a_redshift(stars):
    rest = stars.drop(columns=VELOCITY)
    z, z_err = stars.radial_velocity / 299792.458, stars.radial_velocity_error / 299792.458
    assert_reads_as(rest.assign(z=z, z_err=z_err), stars)
    assert_reads_as(rest.assign(z=z, z_err=z_err, rv=-9999, rv_err=-9999), stars)
    for other in (stars.distance * np.sin(np.radians(stars.dec)), 15 + stars.distance / 20):
        catalog = read_catalog(rest.assign(z=other, z_err=0.002))
        assert catalog.stars.radial_velocity.isna().all()
        assert noted(catalog, "no radial_velocity")


def test_agreeing_duplicates_are_not_ambiguous(stars):
    assert_reads_as(stars.assign(GAIAEDR3_RA=stars.ra + 1e-4, GAIAEDR3_DEC=stars.dec), stars)
    survey = stars.rename(columns={"radial_velocity_error": "vlos_err"})
    assert_reads_as(survey.assign(vlos=stars.radial_velocity), stars)


@pytest.mark.parametrize("bright", [0, 2])
def test_survey_velocity_beside_a_blank_gaia_one(stars, bright):
    joined = stars.assign(VRAD=stars.radial_velocity, VRAD_ERR=stars.radial_velocity_error)
    joined[VELOCITY] = np.nan
    joined.loc[joined.index < bright, VELOCITY] = 30.0
    catalog = assert_reads_as(joined, stars)
    assert noted(catalog, "mostly blank") == bool(bright)


def test_rival_columns_need_a_choice(stars):
    both = stars.assign(dist=2 * stars.distance, dist_err=1.5)
    with pytest.raises(CatalogError, match=r'"distance" and "dist".*columns={"distance": '):
        read_catalog(both)
    expected = stars.assign(distance=2 * stars.distance, distance_error=1.5)
    assert_reads_as(both, expected, columns={"distance": "DIST"})


def test_an_error_is_not_borrowed_from_another_column(stars):
    source = stars.assign(dist_gr=2 * stars.distance)
    with pytest.raises(CatalogError, match=r"dist_gr.*distance_error=0\.06"):
        read_catalog(source, columns={"distance": "dist_gr"})
    expected = stars.assign(distance=source.dist_gr, distance_error=0.1 * source.dist_gr)
    assert_reads_as(source, expected, columns={"distance": "dist_gr"}, distance_error=0.1)


@pytest.mark.parametrize("name", ["radial_velocity", "pmra"])
def test_a_value_needs_its_error_column(stars, name):
    for source in (stars.drop(columns=f"{name}_error"), stars.assign(**{f"{name}_error": np.nan})):
        with pytest.raises(CatalogError, match=f'columns={{"{name}_error": '):
            read_catalog(source)
        assert read_catalog(source, columns={name: None}).stars[name].isna().all()


def test_distance_modulus(stars):
    source = stars.drop(columns=["distance", "distance_error"]).assign(distmod=20, e_distmod=0.1)
    assert_reads_as(source, stars.assign(distance=100, distance_error=4.605170186))


def test_a_parallax_is_not_inverted(stars):
    source = stars.assign(parallax=1 / stars.pop("distance"))
    for columns in (None, {"distance": "parallax"}):
        with pytest.raises(CatalogError, match="parallax"):
            read_catalog(source, columns=columns)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distance_error": 6}, r"distance_error=0\.06"),
        ({"distance_error": np.nan}, "fraction"),
        ({"distance_error": "6%"}, "fraction"),
        ({"columns": {"dist_gr": "distance"}}, 'unknown key "dist_gr"'),
        ({"columns": {"pmra": "mul"}}, 'columns={"pml": "mul"}'),
        ({"columns": {"pmra": "pmdec", "pmdec": "pmdec"}}, "both pmra and pmdec"),
        ({"columns": ["ra"]}, "must be a dict"),
        ({"units": {"distnace": "pc"}}, "distnace"),
    ],
)
def test_bad_options(stars, options, message):
    with pytest.raises(OptionError, match=message):
        read_catalog(stars, **options)


def test_idle_options_are_noted(stars):
    catalog = read_catalog(stars.assign(g=1.0), columns={"b": "g"}, units={"pml": "uas/yr"})
    assert catalog.notes == (
        'columns={"b": "g"} was not used',
        'units={"pml": "uas/yr"} was not used',
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (make_stars().iloc[:0], "empty"),
        ({}, "empty"),
        ([1, 2], "not <class 'list'>"),
        ({"ra": [1, 2], "dec": [1]}, '"dec" has 1 rows'),
        ({"ra": np.ones((2, 2)), "dec": [1, 2]}, "one value in each row"),
        (make_stars().drop(columns="dec"), "no positions"),
        (make_stars().drop(columns=MOTION + VELOCITY), "no velocities"),
        (make_stars().assign(distance="far"), "holds text, such as 'far'"),
    ],
)
def test_unusable_tables(source, message):
    with pytest.raises(CatalogError, match=message):
        read_catalog(source)


def test_row_limit(stars, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 19)
    with pytest.raises(CatalogError, match="more than 19 rows"):
        read_catalog(stars)


def test_quantities_are_converted(stars):
    source = stars.to_dict("series") | {
        "ra": np.radians(stars.ra.to_numpy()) * u.rad,
        "distance": 1000 * stars.distance.to_numpy() * u.pc,
        "distance_error": 1000 * stars.distance_error.to_numpy(),
        "radial_velocity": 1000 * stars.radial_velocity.to_numpy() * u.m / u.s,
        "radial_velocity_error": stars.radial_velocity_error.to_numpy() * u.km / u.s,
    }
    assert_reads_as(source, stars)
    assert_reads_as(QTable(source), stars)


@pytest.mark.parametrize(
    ("name", "unit", "factor"),
    [
        ("pmra", "mas.yr-1", 1),
        ("pmra", "mas.yr**-1", 1),
        ("pmra", "MAS/YR", 1),
        ("pmra", "Angular Velocity[mas/year]", 1),
        ("pmra", "arcsec yr^-1", 1e-3),
        ("pmra", "µas/yr", 1e3),
        ("radial_velocity", "KM/S", 1),
        ("radial_velocity", "km/sec", 1),
        ("radial_velocity", "m.s-1", 1e3),
        ("dec", "Angle[deg]", 1),
        ("dec", "Degrees", 1),
        ("ra", "h", 1 / 15),
        ("distance", "PC", 1e3),
        ("distance", "MPC", 1e-3),
        ("distance", u.lyr, 3261.563777167),
    ],
)
def test_unit_spellings(stars, name, unit, factor):
    source = stars.copy()
    source[stars.columns.intersection([name, f"{name}_error"])] *= factor
    assert_reads_as(source, stars, units={name: unit})
    assert_reads_as(source.rename(columns={name: f"{name} ({unit})"}), stars)


@pytest.mark.parametrize("unit", ["mas", "furlongs", "dex(kpc)"])
def test_a_wrong_unit_is_refused_until_overridden(stars, unit):
    source = Table.from_pandas(stars.rename(columns={"distance": "Dist"}))
    source["Dist"].unit = u.Unit(unit, parse_strict="silent")
    with pytest.raises(CatalogError, match=r'"Dist" has the unit.*units={"distance": "kpc"}'):
        read_catalog(source)
    assert_reads_as(source, stars, units={"Dist": "kpc"})


@pytest.mark.parametrize(
    ("names", "factor", "units"),
    [
        (["distance", "distance_error"], 1e3, {"distance": "pc"}),
        (["distance_error"], 1e3, {"distance_error": "pc"}),
        (VELOCITY, 1e3, {"radial_velocity": "m/s"}),
        (VELOCITY[1:], 1e3, {"radial_velocity_error": "m/s"}),
        (MOTION[:4], 1e-3, {"pmra": "arcsec/yr", "pmdec": "arcsec/yr"}),
        (MOTION[:4], 1e3, {"pmra": "uas/yr", "pmdec": "uas/yr"}),
        (["ra", "dec"], np.pi / 180, {"ra": "rad", "dec": "rad"}),
        (["ra"], 1 / 15, {"ra": "hourangle"}),
    ],
)
def test_implausible_sizes_name_the_unit_that_cures_them(stars, names, factor, units):
    source = stars.copy()
    source[names] *= factor
    with pytest.raises(CatalogError) as error:
        read_catalog(source)
    assert f"units={units}".replace("'", '"') in str(error.value)
    assert_reads_as(source, stars, units=units)


def test_far_and_slow_dwarfs_are_plausible(stars):
    dwarfs = stars.assign(distance=300.0, pmra=0.05, pmdec=-0.01, pmra_error=0.002)
    assert_reads_as(dwarfs, dwarfs)


@pytest.mark.parametrize(
    "blank",
    [
        np.nan,
        None,
        pd.NA,
        np.ma.masked,
        np.inf,
        "",
        " ",
        "--",
        "NULL",
        -9999,
        999999,
        1e20,
        "-999.9",
    ],
)
def test_a_missing_velocity_is_unmeasured(stars, blank):
    source = stars.to_dict("list")
    source["radial_velocity"][2] = source["pmra"][3] = blank
    stars.loc[2, VELOCITY] = np.nan
    stars.loc[3, ["pmra", "pmra_error", "pmra_pmdec_corr"]] = np.nan, np.nan, 0
    assert_reads_as(source, stars)


def test_placeholders_in_single_precision(stars):
    stars.loc[:1, "radial_velocity"] = -9999.9, -99.0
    catalog = read_catalog(stars.astype("float32"))
    assert_array_equal(catalog.stars.radial_velocity[:2], [np.nan, -99])
    assert noted(catalog, "placeholders")


@pytest.mark.parametrize("container", [dict, Table, QTable])
def test_masked_cells_do_not_become_zero(stars, container):
    mask = np.arange(20) < 3
    source = {name: stars[name].to_numpy() for name in stars}
    source["radial_velocity"] = MaskedColumn(stars.radial_velocity * ~mask, mask=mask, unit="km/s")
    source["pmra_pmdec_corr"] = np.ma.array(source["pmra_pmdec_corr"], mask=mask)
    source = container(source)
    expected = stars.copy()
    expected.loc[mask, [*VELOCITY, "pmra_pmdec_corr"]] = np.nan, np.nan, 0
    assert noted(assert_reads_as(source, expected), "taken as 0: 3")


@pytest.mark.parametrize("cells", [(50, np.nan), (50, -1)])
def test_a_velocity_without_a_valid_error_is_unmeasured(stars, cells):
    source = stars.copy()
    source.loc[4, VELOCITY] = cells
    stars.loc[4, VELOCITY] = np.nan
    assert noted(assert_reads_as(source, stars), "without a valid error, taken as unmeasured: 1")


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ({"ra": np.nan}, "no position"),
        ({"dec": 91}, "dec out of range"),
        ({"ra": 400}, "ra out of range"),
        ({"distance": -9999}, "no distance"),
        ({"distance": 0}, "distance not positive"),
        ({"distance_error": None}, "no distance error"),
        ({"distance_error": -1}, "negative distance error"),
        ({"distance_error": 95}, "distance error not below the distance"),
        ({"radial_velocity": "ca. 50"}, 'text in "radial_velocity"'),
        ({"pmra_pmdec_corr": 1.0}, "proper-motion correlation out of range"),
        ({"radial_velocity": None, "pmra": None, "pmdec_error": None}, "no velocity"),
    ],
)
def test_an_unusable_row_stays_with_its_reason(stars, cells, reason):
    source = stars.to_dict("list")
    for name, cell in cells.items():
        source[name][5] = cell
    result = read_catalog(source).stars
    assert result.reason.tolist() == [""] * 5 + [reason] + [""] * 14
    assert_array_equal(result.drop(5)[stars.columns], stars.drop(5))


@given(
    st.lists(
        st.tuples(
            st.integers(0, 19), st.integers(0, 10), st.floats() | st.sampled_from([0, -1, 1])
        ),
        max_size=25,
    )
)
def test_usable_rows_keep_their_promises(damage):
    source = make_stars()
    for row, column, value in damage:
        source.iloc[row, column] = value
    stars = read_catalog(source).stars
    assert len(stars) == 20
    usable = stars[stars.reason == ""]
    assert set(usable.index) >= set(range(20)) - {row for row, _, _ in damage}
    assert usable.ra.between(0, 360).all() and usable.dec.between(-90, 90).all()
    assert ((usable.distance_error >= 0) & (usable.distance_error < usable.distance)).all()
    assert (usable.pmra_pmdec_corr.abs() < 1).all()
    values = usable[["radial_velocity", "pmra", "pmdec"]].to_numpy()
    errors = usable[["radial_velocity_error", "pmra_error", "pmdec_error"]].to_numpy()
    assert_array_equal(np.isfinite(values), errors >= 0)
    assert_array_equal(np.isnan(values), np.isnan(errors))
    assert np.isfinite(values).any(axis=1).all()


@pytest.mark.parametrize(
    "ids",
    [
        [*BIG_IDS, None],
        [*BIG_IDS, np.nan],
        [*map(str, BIG_IDS), ""],
        np.array([*BIG_IDS, 999999], ">i8"),
        np.array([*BIG_IDS, 0], "uint64"),
        np.ma.array([*BIG_IDS, 5], mask=[0, 0, 1]),
        pd.Series([*BIG_IDS, None], dtype="Int64"),
        pd.array([*BIG_IDS, None], dtype="Int64"),
    ],
)
def test_ids_keep_every_digit(ids):
    result = read_catalog(make_stars(3).to_dict("list") | {"source_id": ids}).stars.source_id
    assert result.dtype == "Int64"
    assert result.tolist() == [*BIG_IDS, pd.NA]


@pytest.mark.parametrize("ids", [["007", "8"], ["J0012+34", "5"], [2**63, 1]])
def test_other_ids_stay_text(ids):
    result = read_catalog(make_stars(2).to_dict("list") | {"ID": ids}).stars.source_id
    assert result.tolist() == list(map(str, ids))


def test_ids_that_arrive_as_floats():
    exact = read_catalog(make_stars(2).assign(source_id=[12.0, np.nan]))
    assert exact.stars.source_id.tolist() == [12, pd.NA]
    for ids in (np.array(BIG_IDS, float), np.float32([2**24 + 1, 3]), ["4.29581E+18", "1"]):
        catalog = read_catalog(make_stars(2).assign(source_id=ids))
        assert "e+" in catalog.stars.source_id[0].lower()
        assert noted(catalog, "lost digits")


def test_sexagesimal_positions():
    source = make_stars(2).assign(ra=["12 30 00.0", "01:00:36"], dec=["-00 30 00", "+10:15:36"])
    assert_reads_as(source, pd.DataFrame({"ra": [187.5, 15.15], "dec": [-0.5, 10.26]}))


def to_galactic(stars):
    """The same stars in Galactic terms, by astropy."""

    def convert(pmra, pmdec):
        motion = {"pm_ra_cosdec": pmra * u.mas / u.yr, "pm_dec": pmdec * u.mas / u.yr}
        sky = SkyCoord(stars.ra.to_numpy(), stars.dec.to_numpy(), unit="deg", **motion).galactic
        return sky, np.array([sky.pm_l_cosb.value, sky.pm_b.value])

    sky, (mul, mub) = convert(stars.pmra.to_numpy(), stars.pmdec.to_numpy())
    one, zero = np.ones(len(stars)), np.zeros(len(stars))
    jacobian = np.stack([convert(one, zero)[1], convert(zero, one)[1]], axis=1)
    a, b, corr = stars[MOTION[2:]].to_numpy().T
    covariance = np.array([[a * a, corr * a * b], [corr * a * b, b * b]])
    (ll, lb), (_, bb) = np.einsum("ijn,jkn,lkn->iln", jacobian, covariance, jacobian)
    return stars.drop(columns=["ra", "dec", *MOTION]).assign(
        l=sky.l.deg,
        b=sky.b.deg,
        mul=mul,
        mub=mub,
        mul_err=ll**0.5,
        mub_err=bb**0.5,
        pm_corr=lb / (ll * bb) ** 0.5,
    )


@given(st.floats(0.01, 359.99), st.floats(-89.9, 89.9), st.floats(-0.99, 0.99))
def test_galactic_input_matches_astropy(ra, dec, corr):
    stars = make_stars(4)
    stars.loc[0, ["ra", "dec", "pmra_pmdec_corr"]] = ra, dec, corr
    assert_allclose(read_catalog(to_galactic(stars)).stars[stars.columns], stars, atol=1e-8)


def test_l_and_b_fill_in_for_missing_positions(stars):
    source = to_galactic(stars).assign(RA=stars.ra.mask(stars.index < 4), DEC=stars.dec)
    assert noted(assert_reads_as(source, stars), "from Galactic l and b: 4")


def test_half_a_galactic_motion_is_unmeasured(stars):
    source = to_galactic(stars)
    source.loc[0, "mub"] = np.nan
    stars.loc[0, MOTION] = [np.nan] * 4 + [0]
    assert noted(assert_reads_as(source, stars), "lone Galactic")


def test_pm_corr_between_two_pairs_needs_a_choice(stars):
    source = to_galactic(stars).join(stars[MOTION[:4]])
    with pytest.raises(CatalogError, match=r'columns={"pml_pmb_corr": "pm_corr"}'):
        read_catalog(source)
    assert_reads_as(source, stars, columns={"pml_pmb_corr": "pm_corr"})


def test_h3s_flag_counts_only_in_h3s_catalog():
    table = make_stars(2).assign(FLAG=[0, 2])
    h3 = table.rename(columns={"distance": "dist_adpt", "distance_error": "dist_adpt_err"})
    assert read_catalog(h3).stars.reason.tolist() == ["", "failed by the survey's quality flags"]
    assert read_catalog(table).stars.reason.tolist() == ["", ""]


def test_sdss_marks_a_failed_velocity_by_a_zero_error():
    table = make_stars(2).drop(columns=VELOCITY).assign(ELODIERVFINAL=50, ELODIERVFINALERR=[2, 0])
    assert_allclose(read_catalog(table).stars.radial_velocity, [50, np.nan])
