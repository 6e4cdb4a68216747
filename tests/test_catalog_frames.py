"""The coordinate frames and angle notations that a table states, against astropy."""

import pickle

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy import coordinates
from astropy.coordinates import FK4, FK5, Angle, SkyCoord
from astropy.io import fits, votable
from astropy.table import QTable, Table
from astropy.utils.masked import Masked
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from test_catalog import MOTION, assert_reads_as, make_stars, noted

from galmass.errors import CatalogError
from galmass.tracers import SagittariusFrame, cuts, read_catalog, select

STARS = make_stars(8)
MAS_PER_YEAR = u.mas / u.yr
ERRORS = {name: STARS[name].to_numpy() for name in STARS if name.endswith(("error", "corr"))}
ROTATED_FRAMES = [
    FK4(),
    FK5(equinox="J1900"),
    coordinates.Galactic(),
    coordinates.BarycentricMeanEcliptic(),
    SagittariusFrame(),
]


def build_coord():
    return SkyCoord(
        STARS.ra.to_numpy() * u.deg,
        STARS.dec.to_numpy() * u.deg,
        STARS.distance.to_numpy() * u.kpc,
        pm_ra_cosdec=STARS.pmra.to_numpy() * MAS_PER_YEAR,
        pm_dec=STARS.pmdec.to_numpy() * MAS_PER_YEAR,
        radial_velocity=STARS.radial_velocity.to_numpy() * u.km / u.s,
    )


def transform_stars(frame):
    """`STARS` in `frame` by astropy, under the names of ICRS, with the covariance rotated.

    The Jacobian comes from displaced positions: astropy's FK4 velocities are lost in rounding at
    these distances.
    """
    origin, step = SkyCoord(STARS.ra, STARS.dec, unit="deg"), 0.01 * u.arcsec
    position = origin.transform_to(frame).spherical
    columns = []
    for position_angle in [90, 0] * u.deg:
        moved = origin.directional_offset_by(position_angle, step).transform_to(frame).spherical
        offsets = (moved.lon - position.lon) * np.cos(position.lat), moved.lat - position.lat
        columns.append([(offset / step).to_value("") for offset in offsets])
    jacobian = np.stack(columns, axis=1)
    east, north, correlation = STARS[MOTION[2:]].to_numpy().T
    covariance = [[east**2, correlation * east * north], [correlation * east * north, north**2]]
    (xx, xy), (_, yy) = np.einsum("ijn,jkn,lkn->iln", jacobian, covariance, jacobian)
    motion = [*np.einsum("ijn,nj->in", jacobian, STARS[["pmra", "pmdec"]])]
    motion += [xx**0.5, yy**0.5, xy / (xx * yy) ** 0.5]
    return STARS.assign(
        ra=position.lon.deg, dec=position.lat.deg, **dict(zip(MOTION, motion, strict=True))
    )


def assert_icrs(source, **options):
    catalog = read_catalog(source, **options)
    assert_allclose(catalog.stars[["ra", "dec"]], STARS[["ra", "dec"]], atol=1e-8, rtol=0)
    assert_allclose(catalog.stars[STARS.columns], STARS, atol=2e-5, rtol=0)
    return catalog


@pytest.mark.parametrize("frame", ROTATED_FRAMES, ids=lambda frame: frame.name)
def test_read_catalog_rotates_skycoord_with_its_own_errors(frame):
    rotated = transform_stars(frame)
    lon_name, lat_name, _ = frame.get_representation_component_names("s")
    coord = SkyCoord(
        *(rotated[["ra", "dec"]].to_numpy().T * u.deg),
        STARS.distance.to_numpy() * u.kpc,
        radial_velocity=STARS.radial_velocity.to_numpy() * u.km / u.s,
        frame=frame,
        **{lon_name: rotated.pmra.to_numpy() * MAS_PER_YEAR},
        **{lat_name: rotated.pmdec.to_numpy() * MAS_PER_YEAR},
    )
    table = {"coord": coord, **STARS[["distance_error", "radial_velocity_error"]]}
    table |= {f"{lon_name}_error": rotated.pmra_error, f"{lat_name}_error": rotated.pmdec_error}
    assert_icrs(table | {"pm_corr": rotated.pmra_pmdec_corr})


@pytest.mark.parametrize(
    "frame", ["icrs", "galactic", "supergalactic", "galactocentric", "lsr", "galacticlsr"]
)
@pytest.mark.parametrize("container", [dict, Table])
def test_read_catalog_converts_skycoord_with_icrs_errors(frame, container):
    assert_icrs(container({"position": build_coord().transform_to(frame), **ERRORS}))


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "parquet", "hdf5"])
@pytest.mark.parametrize("frame", ["icrs", "galactic", "galactocentric"])
def test_read_catalog_reads_serialized_skycoord(tmp_path, suffix, frame):
    options = {"path": "stars", "serialize_meta": True} if suffix == "hdf5" else {}
    table = QTable({"coord": build_coord().transform_to(frame), **ERRORS})
    table.write(tmp_path / f"stars.{suffix}", **options)
    assert_icrs(tmp_path / f"stars.{suffix}")


def test_select_returns_picklable_sample_from_qtable():
    table = QTable({"coord": build_coord().fk5, **ERRORS}, units={"distance_error": "kpc"})
    table["distance_error"].info.description = "Error of the distance"
    sample = select(table)
    assert sample.catalog.source.origins["distance_error"].description == "Error of the distance"
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(sample)).kept, sample.kept)


def test_read_catalog_reads_skycoord_flattened_by_astropy():
    assert_icrs(Table({"coord": build_coord(), **ERRORS}).to_pandas())


def test_read_catalog_adds_cos_dec_to_skycoord_motion():
    coord = SkyCoord(
        ra=[10] * u.deg,
        dec=[60] * u.deg,
        pm_ra=[2] * MAS_PER_YEAR,
        pm_dec=[-1] * MAS_PER_YEAR,
        differential_type="spherical",
    )
    table = {"coord": coord, "distance": 30, "pmra_error": 0.1, "pmdec_error": 0.1}
    stars = read_catalog(table, distance_error=0.1).stars
    assert_allclose(stars[["pmra", "pmdec", "radial_velocity"]], [[1, -1, np.nan]])


def test_read_catalog_keeps_skycoord_motion_where_velocity_is_masked():
    source = transform_stars(FK4())
    is_masked = np.arange(len(STARS)) == 2
    coord = SkyCoord(
        *(source[["ra", "dec"]].to_numpy().T * u.deg),
        frame="fk4",
        pm_ra_cosdec=source.pmra.to_numpy() * MAS_PER_YEAR,
        pm_dec=source.pmdec.to_numpy() * MAS_PER_YEAR,
        radial_velocity=Masked(source.radial_velocity.to_numpy() * u.km / u.s, is_masked),
    )
    stars = read_catalog({"coord": coord, "distance": STARS.distance, **ERRORS}).stars
    assert stars.radial_velocity.isna().tolist() == is_masked.tolist()
    assert_allclose(stars.pmra, STARS.pmra, atol=2e-5)


@pytest.mark.parametrize("options", [{}, {"distance_error": 0.05}])
def test_read_catalog_says_how_to_give_errors_of_skycoord(options):
    with pytest.raises(CatalogError, match=r'SkyCoord holds no errors.*\{"coord": coord, "dist'):
        read_catalog(build_coord(), **options)


def test_read_catalog_rejects_partial_velocity_in_moving_frame():
    coord = SkyCoord([1] * u.deg, [2] * u.deg, radial_velocity=[3] * u.km / u.s, frame="lsr")
    with pytest.raises(CatalogError, match=r'frame "lsr".*both proper motions and radial'):
        read_catalog({"coord": coord})


def test_listed_members_takes_skycoord():
    sample = select(STARS, cuts.listed_members(build_coord()[:3].galactic), r_range=(0, None))
    assert sample.stars.used.tolist() == [False] * 3 + [True] * 5


@pytest.mark.parametrize(
    "names",
    [
        ("RA (J2000)", "Dec (J2000)"),
        ("R.A. (J2000.0) [deg]", "Decl. (J2000.0) [deg]"),
        ("RA (deg, ICRS)", "DEC (deg, ICRS)"),
        ("ALPHA_J2000", "DELTA_J2000"),
        (r"$\alpha_{2000}$", r"$\delta_{2000}$"),
        ("RA (J2016.0)", "Dec (J2016.0)"),
        ("ra_2015.5", "dec_2015.5"),
    ],
)
def test_read_catalog_leaves_icrs_and_epoch_names_unchanged(names):
    assert_reads_as(STARS.rename(columns=dict(zip(("ra", "dec"), names, strict=True))), STARS)


@pytest.mark.parametrize(
    ("names", "frame"),
    [
        (("RA (B1950)", "Dec (B1950)"), FK4()),
        (("RAB1950", "DEB1950", "pmRA (B1950)", "pmDE (B1950)"), FK4()),
        (("_RA1950", "_DE1950"), FK4()),
        (("RA1900", "DE1900"), FK4(equinox="B1900")),
        (("ra_fk4", "dec_fk4"), FK4()),
        (("RA [deg, J1975]", "Dec [deg, J1975]"), FK5(equinox="J1975")),
    ],
)
def test_read_catalog_takes_frame_from_column_names(names, frame):
    renamed = dict(zip(("ra", "dec", "pmra", "pmdec"), names, strict=False))
    assert noted(assert_icrs(transform_stars(frame).rename(columns=renamed)), frame.name)


def test_read_catalog_prefers_icrs_columns_to_other_equinox():
    table = Table.from_pandas(STARS.rename(columns={"ra": "RA_ICRS", "dec": "DE_ICRS"}))
    table["RAB1950"], table["DEB1950"] = transform_stars(FK4())[["ra", "dec"]].to_numpy().T
    table.meta["EQUINOX"] = 1950.0
    assert_reads_as(table, STARS)


def test_read_catalog_rejects_positions_in_two_frames():
    with pytest.raises(CatalogError, match='"RAB1950" and "DEJ2000" are in different'):
        read_catalog(STARS.rename(columns={"ra": "RAB1950", "dec": "DEJ2000"}))


@pytest.mark.parametrize(
    ("description", "frame"),
    [
        ("Right ascension (B1950)", FK4()),
        ("Right ascension, equinox 1975", FK4(equinox="B1975")),
        ("Position (FK5, Equinox=J1975.0) at Epoch=J1991.25", FK5(equinox="J1975")),
        ("Right ascension (J2000) at Ep=B1950", "icrs"),
        ("Right ascension (ICRS) at Ep=2016.0", "icrs"),
        ("Position from Harris (1996)", "icrs"),
        ("Position as in Baumgardt+2019 (2019MNRAS.482.5138B)", "icrs"),
    ],
)
def test_read_catalog_takes_frame_from_description(description, frame):
    table = Table.from_pandas(transform_stars(frame))
    table["ra"].description = table["dec"].description = description
    assert_icrs(table)


@pytest.mark.parametrize(
    ("keywords", "frame"),
    [
        ({"RADESYS": "FK4", "EQUINOX": 1950.0}, FK4()),
        ({"EQUINOX": 1950.0}, FK4()),
        ({"EPOCH": 1950}, FK4()),
        ({"RADECSYS": "FK5", "EQUINOX": 1975.0}, FK5(equinox="J1975")),
        ({"RADESYS": "ICRS", "EPOCH": 2016.0}, "icrs"),
        ({"EQUINOX": 2000.0}, "icrs"),
        ({"EQUINOX": None}, "icrs"),
        ({"RADE1": "FK4", "RADE2": "FK4"}, FK4()),
    ],
)
def test_read_catalog_takes_frame_from_fits_header(tmp_path, keywords, frame):
    hdu = fits.table_to_hdu(Table.from_pandas(transform_stars(frame)))
    hdu.header.update(keywords)
    hdu.writeto(tmp_path / "stars.fits")
    assert_icrs(tmp_path / "stars.fits")


def test_read_catalog_takes_frame_from_other_metadata(tmp_path):
    source = transform_stars(FK4())
    table = Table.from_pandas(source)
    primary = fits.PrimaryHDU(header=fits.Header({"EQUINOX": 1950.0}))
    fits.HDUList([primary, fits.table_to_hdu(table)]).writeto(tmp_path / "primary.fits")
    Table(table, meta={"equinox": "B1950"}).write(tmp_path / "meta.ecsv")
    Table(table, meta={"keywords": {"EQUINOX": {"value": "B1950"}}}).write(
        tmp_path / "keywords.tbl", format="ipac"
    )
    (tmp_path / "vizier.csv").write_text("#Coosys\tB1950:\teq_FK4 B1950\n" + source.to_csv())
    (tmp_path / "comment.csv").write_text("# EQUINOX = 1950.0\n" + source.to_csv())
    for path in sorted(tmp_path.iterdir()):
        assert_icrs(path)


def write_votable(path, source, system, equinox, has_references):
    document = votable.from_table(Table.from_pandas(source))
    element = votable.tree.CooSys("system", equinox, system=system, config={"verify": "ignore"})
    document.resources[0].coordinate_systems.append(element)
    for field in document.get_first_table().fields[: 2 * has_references]:
        field.ref = "system"
    document.to_xml(str(path))
    return path


@pytest.mark.parametrize("has_references", [False, True])
@pytest.mark.parametrize(
    ("system", "equinox", "frame"),
    [
        ("eq_FK4", "B1950", FK4()),
        ("FK5", "J1975", FK5(equinox="J1975")),
        ("galactic", None, "galactic"),
        ("ecl_FK5", "J2000", "barycentricmeanecliptic"),
        ("ICRS", None, "icrs"),
    ],
)
def test_read_catalog_takes_frame_from_coosys(tmp_path, system, equinox, frame, has_references):
    source = transform_stars(frame)
    assert_icrs(write_votable(tmp_path / "stars.vot", source, system, equinox, has_references))


@pytest.mark.parametrize(("keyword", "value"), [("RADESYS", "GAPPT"), ("EQUINOX", "of date")])
def test_read_catalog_rejects_unsupported_frame(keyword, value):
    with pytest.raises(CatalogError, match=f'"ra" in the unsupported frame "{value}"'):
        read_catalog(Table(Table.from_pandas(STARS), meta={keyword: value}))


NOTATIONS = [
    {"unit": "deg"},
    {"unit": "hourangle"},
    {"unit": "hourangle", "sep": ":", "pad": True},
    {"unit": "hourangle", "sep": " ", "fields": 2},
    {"unit": "deg", "format": "unicode"},
    {"unit": "hourangle", "format": "unicode"},
    {"unit": "rad", "precision": 9},
]


@given(
    st.lists(
        st.tuples(st.floats(0, 359.9), st.floats(-90, 90), st.sampled_from(NOTATIONS)),
        min_size=1,
        max_size=6,
    )
)
def test_read_catalog_parses_angles_as_astropy_does(rows):
    ra = [Angle(value, "deg").to_string(**notation) for value, _, notation in rows]
    dec = [
        Angle(value, "deg").to_string(**notation | {"unit": "deg"}, alwayssign=True)
        for _, value, notation in rows
    ]
    stars = read_catalog(make_stars(len(rows)).assign(ra=ra, dec=dec)).stars
    assert_allclose(stars.ra, [Angle(text, "hourangle").deg for text in ra], atol=1e-10)
    assert_allclose(stars.dec, [Angle(text, "deg").deg for text in dec], atol=1e-10)


@pytest.mark.parametrize(
    ("name", "text", "units", "expected"),
    [
        ("ra", "7d49m20s", None, 7 + 49 / 60 + 20 / 3600),
        ("ra", "7d30m", {"ra": "hourangle"}, 7.5),
        ("ra", "07:30:00", None, 112.5),
        ("ra", "07:30:00", {"ra": "deg"}, 7.5),
        ("RA (h:m:s)", "07 30 00,0", None, 112.5),
        ("RA (sexagesimal)", "07:30:00", None, 112.5),
        ("RA [deg]", "07:30:00", None, 7.5),
    ],
)
def test_read_catalog_takes_angle_unit_from_marker_then_column(name, text, units, expected):
    table = make_stars(1).drop(columns="ra").assign(**{name: text})
    assert read_catalog(table, units=units).stars.ra[0] == pytest.approx(expected)


def test_read_catalog_reads_mixed_angles_and_reports_invalid_ones():
    dec = ["-00:30:00", "12.5", "10:15:00 S", "10:75:00", "near M3", ""]
    stars = read_catalog(make_stars(6).assign(dec=dec)).stars
    assert stars.dec[:3].tolist() == [-0.5, 12.5, -10.25]
    assert stars.reason.tolist() == ["", "", "", 'text in "dec"', 'text in "dec"', "no position"]


def test_read_catalog_rejects_unmarked_degrees_as_hours():
    table = STARS.assign(ra=Angle(STARS.ra, "deg").to_string(sep=":", precision=8))
    with pytest.raises(CatalogError, match=r'exceed 24 hours.*units=\{"ra": "deg"\}'):
        read_catalog(table)
    assert_reads_as(table, STARS, units={"ra": "deg"})


SPLIT = {"RAh": [12, 1], "RAm": [30, 0], "RAs": [0.0, 36.0], "DEm": [30, 15], "DEs": [0.0, 36.0]}


@pytest.mark.parametrize("degrees", [{"DE-": ["-", "+"], "DEd": [0, 10]}, {"DEd": ["-00", "+10"]}])
def test_read_catalog_joins_split_angles(tmp_path, degrees):
    table = make_stars(2).drop(columns=["ra", "dec"]).assign(**SPLIT, **degrees)
    expected = pd.DataFrame({"ra": [187.5, 15.15], "dec": [-0.5, 10.26]})
    table.to_csv(tmp_path / "stars.csv")
    assert_reads_as(table, expected)
    assert_reads_as(tmp_path / "stars.csv", expected)


def test_read_catalog_omits_split_declination_that_lost_its_sign():
    catalog = read_catalog(make_stars(2).drop(columns=["ra", "dec"]).assign(**SPLIT, DEd=[0, -10]))
    assert_allclose(catalog.stars.dec, [np.nan, -10.26])
    assert noted(catalog, "lost its minus sign")


def test_read_catalog_reads_mrt_positions_as_astropy_writes_them(tmp_path):
    table = Table.from_pandas(STARS.drop(columns=["ra", "dec"]))
    table["coord"] = SkyCoord(STARS.ra, STARS.dec, unit="deg")
    table.write(tmp_path / "stars.mrt", format="ascii.mrt")
    assert "DE-" in (tmp_path / "stars.mrt").read_text()
    assert_reads_as(tmp_path / "stars.mrt", STARS)
