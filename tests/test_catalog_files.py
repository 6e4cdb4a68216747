"""Files as archives write them and as people save them."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from galmass.errors import CatalogError
from galmass.tracers import files, read_catalog, table

HEADER = "source_id,ra,dec,dist,dist_err,vlos,vlos_err\n"
ROWS = """\
4295806720123456789,193.684,6.031,58.25,3.5,68.125,10.5
4295806720123456791,189.709,-4.386,66.5,4.25,nan,nan
nan,263.227,26.206,55.0,3.25,-216.5,9.0
"""
CSV = HEADER + ROWS
EXPECTED = {
    "ra": [193.684, 189.709, 263.227],
    "dec": [6.031, -4.386, 26.206],
    "distance": [58.25, 66.5, 55],
    "distance_error": [3.5, 4.25, 3.25],
    "radial_velocity": [68.125, np.nan, -216.5],
    "radial_velocity_error": [10.5, np.nan, 9],
}
IDS = [4295806720123456789, 4295806720123456791, pd.NA]
IN_PARSECS = ROWS.replace("58.25,3.5", "58250,3500").replace("66.5,4.25", "66500,4250")
IN_PARSECS = IN_PARSECS.replace("55.0,3.25", "55000,3250")
UNITS = ",deg,deg,pc,pc,km/s,km/s\n"
CDS_README = """\
Title: Three stars
================================================================================
Byte-by-byte Description of file: stars.dat
--------------------------------------------------------------------------------
   Bytes Format Units  Label  Explanations
--------------------------------------------------------------------------------
   1- 19 I19    ---    Source ? Gaia identifier
  21- 27 F7.3   deg    RAdeg  Right ascension
  29- 34 F6.3   deg    DEdeg  Declination
  36- 40 I5     pc     Dist   Distance
  42- 45 I4     pc   e_Dist   Its error
  47- 54 F8.3   km.s-1 HRV    ? Velocity
  56- 59 F4.1   km/s e_HRV    ? Its error
--------------------------------------------------------------------------------
"""
CDS_ROWS = """\
4295806720123456789 193.684  6.031 58250 3500   68.125 10.5
4295806720123456791 189.709 -4.386 66500 4250
                    263.227 26.206 55000 3250 -216.500  9.0
"""


@pytest.fixture
def save(tmp_path):
    def save(content, name="stars.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def check(source, **options):
    catalog = read_catalog(source, **options)
    assert_allclose(catalog.stars[list(EXPECTED)], pd.DataFrame(EXPECTED), rtol=1e-12)
    assert catalog.stars.source_id.tolist() == IDS
    assert catalog.stars.reason.tolist() == ["", "no velocity", ""]
    return catalog


def with_units():
    return Table(
        {
            "source_id": MaskedColumn([*IDS[:2], 1], mask=[0, 0, 1]),
            "ra": EXPECTED["ra"],
            "dec": EXPECTED["dec"],
            "dist": [58250, 66500, 55000],
            "dist_err": [3.5, 4.25, 3.25],
            "rv": MaskedColumn([68125.0, 0, -216500], mask=[0, 1, 0]),
            "rv_err": [10500.0, 1, 9000],
        },
        units={"ra": "deg", "dist": "pc", "dist_err": "kpc", "rv": "m/s"},
    )


TEXTS = {
    "clean": CSV,
    "blank cells": CSV.replace("nan", ""),
    "spreadsheet blanks": CSV.replace("nan", "#N/A"),
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t").replace("nan", ""),
    "pipes": CSV.replace(",", " | "),
    "spaces": CSV.replace(",", "   "),
    "padding": CSV.replace(",", " , "),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "".join(
        '"' + line.replace(",", '";"').replace(".", ",").replace(";", ",") + '"\n'
        for line in CSV.splitlines()
    ),
    "thousands": HEADER.replace("dist,", "dist_pc,")
    + IN_PARSECS.replace("58250", '"58,250.0"').replace("66500", "66 500.00"),
    "capitals": CSV.upper(),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "typeset minus": CSV.replace("-", "\N{MINUS SIGN}").replace(",6.0", ",+6.0"),
    "trailing separators": CSV.replace("\n", ",\n"),
    "empty rows": "\n" + CSV.replace("\n", "\n,,,,,,\n\n"),
    "title": "Halo stars: ra, dec and dist\nMay 2025,,,,,,\n\n" + CSV,
    "comments": "# SELECT source_id, ra, dec, dist, dist_err, vlos, vlos_err\n" + CSV + "# end\n",
    "header behind #": "# Halo stars\n# " + CSV.replace(",", " "),
    "units in the header": "source_id ra dec dist [pc] dist_err(pc) vlos [km s-1] vlos_err\n"
    + IN_PARSECS.replace(",", " "),
    "header split unlike the rows": HEADER.replace(",", "; ") + ROWS.replace(",", " "),
    "units behind #": "#" + HEADER + "#" + UNITS + IN_PARSECS,
    "vizier": "#RESOURCE=yCat\n#Column\tra\t(F7.3)\tRight ascension\n\n"
    + (HEADER + UNITS + "---," * 6 + "---\n" + IN_PARSECS).replace(",", "\t").replace("nan", "  "),
    "mrt": CDS_README + CDS_ROWS,
}


@pytest.mark.parametrize("name", TEXTS)
def test_text(save, name):
    check(save(TEXTS[name]))


def test_gzipped_text_by_a_plain_string(save):
    check(str(save(gzip.compress(CSV.encode()), "stars.csv.gz")))


def test_a_cds_table_is_read_with_its_readme(save):
    save(CDS_README, "ReadMe")
    check(save(CDS_ROWS, "stars.dat"))


def test_the_users_names_find_the_header(save):
    theirs = {"source_id": "no", "ra": "alpha", "dec": "delta", "distance": "far"}
    text = "My stars, all of them\nno,alpha,delta,far,far_err,speed,speed_err\n" + ROWS
    check(save(text), columns=theirs | {"radial_velocity": "speed"})


def test_skipped_lines_are_counted(save):
    catalog = check(save("A title\n" + HEADER + ",,,,,,\n" + ROWS + "#1,2,3,4,5,6,7\n"))
    assert catalog.notes[:3] == (
        "lines above the header skipped: 1",
        "empty rows skipped: 1",
        "comment lines skipped: 1",
    )


@pytest.mark.parametrize("odd", ["# a comment\n", ",,,,,,\n", "\n", ""])
def test_an_odd_line_deep_in_a_file(save, monkeypatch, odd):
    monkeypatch.setattr("galmass.tracers.formats.text._BLOCK_LINES", 7)
    rows = [f'"{i}",{i},20,30,1,50,2\n' for i in range(90)]
    text = HEADER + "".join(rows[:70]) + odd + "".join(rows[70:])
    assert read_catalog(save(text)).stars.source_id.tolist() == list(range(90))
    with pytest.raises(CatalogError, match=f"line {92 + bool(odd)} has 2 cells"):
        read_catalog(save(text + "1,2\n"))


def test_a_spreadsheets_error_is_no_comment(save):
    stars = read_catalog(save(HEADER + "#DIV/0!,10,20,30,1,50,2\n7,40,20,30,1,50,2\n")).stars
    assert stars.ra.tolist() == [10, 40]


def test_long_files_keep_every_row(save):
    rows = "".join(f"{i},{i / 200},20,{30 + i / 1000},1,50,2\n" for i in range(45_000))
    stars = read_catalog(save(HEADER + rows)).stars
    assert stars.source_id.tolist() == list(range(45_000))
    assert_allclose(stars.distance, 30 + np.arange(45_000) / 1000)


@given(
    st.lists(st.tuples(st.integers(1, 2**63 - 1), st.floats(-90, 90)), min_size=1, max_size=5),
    st.sampled_from(",;\t| "),
)
def test_text_keeps_every_digit(tmp_path_factory, rows, separator):
    text = HEADER + "".join(f"{id_},10.5,{dec!r},30,1,50,2\n" for id_, dec in rows)
    path = tmp_path_factory.mktemp("digits") / "stars.txt"
    path.write_text(text.replace(",", separator))
    stars = read_catalog(path).stars
    assert list(zip(stars.source_id, stars.dec, strict=True)) == rows


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("stars.ecsv", {}),
        ("stars.csv", {"format": "ascii.ecsv", "delimiter": ","}),
        ("stars.fits", {}),
        ("stars.fits.gz", {}),
        ("stars.xml", {"format": "votable"}),
        ("stars.vot", {"format": "votable", "tabledata_format": "binary2"}),
        ("stars.parquet", {}),
    ],
)
def test_formats_keep_units_masks_and_ids(tmp_path, save, name, options):
    with_units().write(tmp_path / name, **options)
    check(tmp_path / name)
    content = (tmp_path / name).read_bytes()
    with pytest.raises(CatalogError, match=r"^Cannot read [^\n]*$"):
        read_catalog(save(content[: -2850 if name == "stars.fits" else -30], name))


def test_parquet_from_pandas(tmp_path):
    source = pd.DataFrame(EXPECTED).assign(source_id=pd.array(IDS, dtype="Int64"))
    source.set_index("source_id").to_parquet(tmp_path / "stars.parquet")
    check(tmp_path / "stars.parquet")


def test_fits_with_loose_units_as_a_file_and_a_record_array(tmp_path):
    hdu = fits.table_to_hdu(with_units())
    hdu.columns["ra"].unit, hdu.columns["rv"].unit = "Angle[deg]", "M/S"
    hdu.writeto(tmp_path / "stars.fits")
    check(tmp_path / "stars.fits")
    check(fits.getdata(tmp_path / "stars.fits", memmap=False))


def test_desi_tables_are_read_side_by_side(tmp_path):
    motion = {"PMRA": [1.0] * 3, "PMDEC": [2.0] * 3}
    parts = {
        "RVTAB": {"VRAD": [10.0, 20, 30], "VRAD_ERR": [1.0] * 3, "TARGET_RA": EXPECTED["ra"]},
        "FIBERMAP": {"DIST": [50.0] * 3, "PMRA": [0.7] * 3, "PMDEC": [2.3] * 3},
        "GAIA": {"RA": EXPECTED["ra"], "DEC": EXPECTED["dec"], "NAME": ["a", "", "c"], **motion}
        | {"PMRA_ERROR": [0.1] * 3, "PMDEC_ERROR": [0.2] * 3},
    }
    hdus = [fits.BinTableHDU(Table(columns), name=name) for name, columns in parts.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "desi.fits")
    stars = read_catalog(tmp_path / "desi.fits", distance_error=0.06).stars
    assert stars.name.tolist() == ["a", pd.NA, "c"]
    assert stars.loc[1, ["radial_velocity", "pmra", "distance_error"]].tolist() == [20, 1, 3]


def fits_image():
    buffer = io.BytesIO()
    fits.PrimaryHDU(np.ones((2, 2))).writeto(buffer)
    return buffer.getvalue()


REFUSED = {
    "empty": ("", "empty"),
    "header only": (HEADER, "no rows"),
    "no header": (ROWS, "no header"),
    "cut short": (CSV[:-12], "line 4 has 5 cells"),
    "cut short mrt": (CDS_README + CDS_ROWS[:-25], "cut short"),
    "cut short gzip": (gzip.compress(CSV.encode())[:-20], "cut short"),
    "bare decimal commas": (CSV.replace(".", ","), "line 2 has 13 cells"),
    "thousands or decimals": (HEADER + '1,10.5,20.5,"58,250",3,50,2\n', '"58,250" in column'),
    "open quote": (HEADER + ROWS.replace(",10.5", ',"10.5'), "quotation mark"),
    "same name twice": (CSV.replace("dist_err", "dist"), "Rename one"),
    "latin-1": ("# Byström\n".encode("latin-1") + CSV.encode(), "Save it as UTF-8"),
    "utf-16": (CSV.encode("utf-16"), "not UTF-8"),
    "cut short zip": (b"PK\x03\x04\x14\0\0\0", "cut short"),
    "old spreadsheet": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "known binary format"),
    "image": (fits_image(), "no table"),
    "prose": ("Dear colleague, the stars follow.\n", "no header|no rows"),
    "linked rows": ('<VOTABLE><STREAM href="rows.bin"/></VOTABLE>', "only links"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_bad_files_get_one_line_with_the_cause(save, name):
    content, message = REFUSED[name]
    with pytest.raises(CatalogError, match=message) as error:
        read_catalog(save(content))
    assert "\n" not in str(error.value)


def test_paths_that_are_no_file(tmp_path):
    with pytest.raises(CatalogError, match="no such file"):
        read_catalog(tmp_path / "absent.csv")
    with pytest.raises(CatalogError, match="Cannot read"):
        read_catalog(tmp_path)
    with pytest.raises(CatalogError, match="only local files"):
        read_catalog((tmp_path / "absent.csv").as_uri())


def test_an_oversized_file_is_refused_before_it_is_parsed(save, monkeypatch):
    monkeypatch.setattr(files, "read_text", None)
    with pytest.raises(CatalogError, match="more than 20,000,000 rows"):
        read_catalog(save(gzip.compress(b"1\n" * (table.MAX_ROWS + 20_000), 1)))
