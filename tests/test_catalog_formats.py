"""Containers, delimiters, second headers, null values, descriptions and limits of files."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from astropy.io import fits, votable
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pyarrow import parquet
from test_catalog import assert_reads_as, make_stars, noted
from test_catalog_files import CDS_README, CDS_ROWS, CSV, HEADER, ROWS, UNITS, check, with_units

from galmass.errors import CatalogError, OptionError
from galmass.tables import write_table
from galmass.tracers import read_catalog
from galmass.tracers.columns import open_table
from galmass.tracers.formats import excel, limits

STARS = make_stars(5)


@pytest.fixture
def save(tmp_path):
    def save(content, name="stars"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def compress_zip(content, **other_members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in {"data/stars": content, **other_members}.items():
            archive.writestr(name, member)
    return buffer.getvalue()


COMPRESSORS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "zip": compress_zip,
}
WRITE_OPTIONS = {
    "ascii.ipac": {},
    "fits": {},
    "votable": {},
    "parquet": {},
    "hdf5": {"path": "halo/stars", "serialize_meta": True},
}


@pytest.mark.parametrize("compressor", [None, *COMPRESSORS])
@pytest.mark.parametrize("file_format", WRITE_OPTIONS)
def test_read_catalog_reads_each_format_in_each_container(tmp_path, save, file_format, compressor):
    with_units().write(tmp_path / "table", format=file_format, **WRITE_OPTIONS[file_format])
    check(save(COMPRESSORS.get(compressor, bytes)((tmp_path / "table").read_bytes())))


@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_read_catalog_reads_compressed_text_and_rejects_truncation(save, compressor):
    content = COMPRESSORS[compressor](CSV.encode())
    check(save(content))
    with pytest.raises(CatalogError, match="cut short"):
        read_catalog(save(content[:-20]))


def test_read_catalog_takes_only_table_in_zip(save):
    check(save(compress_zip(CSV, **{"__MACOSX/._stars": "\0", "README.md": "Halo stars"})))
    with pytest.raises(CatalogError, match=r"2 files \(data/stars, more.csv\)"):
        read_catalog(save(compress_zip(CSV, **{"more.csv": CSV})))


def test_read_catalog_reads_compressed_cds_table_with_readme(save):
    save(CDS_README.replace("stars.dat", "other.dat st*.dat"), "ReadMe")
    check(save(gzip.compress(CDS_ROWS.encode()), "stars.dat.gz"))


def test_read_catalog_reads_hdf5_group_of_columns(tmp_path):
    with h5py.File(tmp_path / "stars.h5", "w") as file:
        file["header/seeds"] = [1, 2]
        for name in STARS:
            file[f"stars/{name}"] = STARS[name] * (1000 if name.startswith("distance") else 1)
        file["stars/distance"].attrs["units"] = np.bytes_("pc")
        file["stars/name"] = list("abcde")
    catalog = assert_reads_as(tmp_path / "stars.h5", STARS)
    assert catalog.stars.name.tolist() == list("abcde")
    assert noted(catalog, "not from /header")


def test_read_catalog_names_remedy_for_pandas_hdf5(tmp_path):
    with h5py.File(tmp_path / "stars.h5", "w") as file:
        file.create_group("df").attrs["pandas_type"] = "frame"
    with pytest.raises(CatalogError, match=r"pandas\.read_hdf"):
        read_catalog(tmp_path / "stars.h5")


def write_workbook(path, **rows_by_sheet):
    workbook = openpyxl.Workbook()
    for title, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_read_catalog_reads_workbook_with_title_and_notes(tmp_path):
    rows = [["Halo stars"], [], list(STARS), *STARS.to_numpy().tolist(), [], ["Total", None, 200]]
    path = write_workbook(tmp_path / "stars.xlsx", Notes=[["Observed in May"]], Stars=rows)
    assert noted(assert_reads_as(path, STARS), 'not from sheet "Notes"')
    with pytest.raises(CatalogError, match='sheet "North", sheet "South"'):
        read_catalog(write_workbook(path, North=rows, South=rows))


def test_read_catalog_reads_workbook_times_and_rounded_ids(tmp_path):
    position = [datetime.time(12, 30), datetime.timedelta(hours=45, minutes=15)]
    rows = [HEADER.strip().split(","), [4295806720123456789, *position, 30, 1, 50, 2]]
    catalog = read_catalog(write_workbook(tmp_path / "stars.xlsx", Stars=rows))
    assert catalog.stars.loc[0, ["ra", "dec"]].tolist() == pytest.approx([187.5, 45.25])
    assert noted(catalog, "lost digits")


def test_read_catalog_chooses_fits_table_by_its_columns(tmp_path):
    def write(**tables):
        hdus = [fits.BinTableHDU(table, name=name) for name, table in tables.items()]
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "stars.fits", overwrite=True)
        return tmp_path / "stars.fits"

    table = Table.from_pandas(STARS)
    path = write(EXPOSURES=Table({"mjd": np.arange(50.0)}), CATALOG=table)
    assert noted(assert_reads_as(path, STARS), "read from HDU 2 CATALOG, and not from HDU 1 EXPO")
    with pytest.raises(CatalogError, match="HDU 1 NORTH, HDU 2 SOUTH"):
        read_catalog(write(NORTH=table[:3], SOUTH=table[3:]))


def test_read_catalog_overrules_detection_with_delimiter(save):
    assert noted(check(save(CSV.replace(",", "&")), delimiter="&"), "the delimiter '&'")
    assert noted(check(save(CSV.replace(",", " \t ")), delimiter=" "), "the delimiter ' '")
    with pytest.raises(CatalogError, match="pass delimiter="):
        read_catalog(save(CSV), delimiter=";")
    assert noted(read_catalog(STARS, delimiter=";"), "delimiter= had no effect")


@pytest.mark.parametrize("delimiter", ["", ",,", r"\s+", "\n", '"', ".", "a", "§", 44])
def test_read_catalog_rejects_invalid_delimiter(delimiter):
    with pytest.raises(OptionError, match="delimiter must be one"):
        read_catalog(STARS, delimiter=delimiter)


@given(
    st.lists(st.text('ab ,;|\t"\n#é', max_size=6).map("x{}x".format), min_size=5, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_read_catalog_reads_what_pandas_writes(tmp_path_factory, names, delimiter, quoting):
    path = tmp_path_factory.mktemp("quoting") / "stars.csv"
    STARS.assign(name=names).to_csv(path, sep=delimiter, quoting=quoting, index=False)
    assert assert_reads_as(path, STARS).stars.name.tolist() == names


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS.replace("10.5\n", "10.5,,\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("58.25", "\uff15\uff18\uff0e25"),
        HEADER + '"---",' * 6 + "remark\n" + ROWS,
        CSV + "Total,,,179.75,,,\n",
        CSV.replace("\nnan,", f"\n{HEADER}nan,"),
        CSV.replace(",", ', "').replace(", ", '", ').replace("\n", '"\n"').join('""')[:-2],
    ],
    ids=[
        "surplus",
        "carriage returns",
        "digits",
        "rule",
        "total",
        "repeated header",
        "padded quotes",
    ],
)
def test_read_catalog_reads_edited_text(save, text):
    check(save(text))


@pytest.mark.parametrize("negative", ["(4.386)", "4.386-"])
def test_read_catalog_rejects_accounting_negatives(save, negative):
    with pytest.raises(CatalogError, match='in column "dec" could be a negative'):
        read_catalog(save((CSV + ROWS).replace("-4.386", negative)))
    stars = read_catalog(save(CSV.replace("68.125", "(68.125)"))).stars
    assert stars.reason[0] == 'text in "vlos"'


REORDERED = HEADER.replace("ra,dec", "dec,ra")


@pytest.mark.parametrize(
    ("text", "line_number"),
    [
        (CSV + REORDERED + ROWS, 5),
        (CSV + "# " + REORDERED + ROWS, 5),
        (CSV + "\n" + HEADER.replace("dist,", "dist [pc],") + ROWS, 6),
        (HEADER + UNITS + ROWS + HEADER + UNITS.replace("pc", "kpc") + ROWS, 6),
        (CSV + UNITS + ROWS, 5),
        (CSV + "Source,RA_ICRS,DE_ICRS,Dist,e_Dist,RV,e_RV\n" + ROWS, 5),
        (CSV.replace("source_id", "number") + HEADER + ROWS, 5),
        (CSV + HEADER.replace("\n", ",pmra\n") + ROWS.replace("\n", ",1\n"), 5),
        (HEADER + ROWS * 40 + REORDERED + ROWS, 122),
        (2 * (CDS_README + CDS_ROWS), 20),
    ],
)
def test_read_catalog_rejects_second_header_with_its_line(save, text, line_number):
    with pytest.raises(CatalogError, match=f"line {line_number} starts a second"):
        read_catalog(save(text))


@pytest.mark.parametrize("file_format", ["ascii.ipac", "ascii.ecsv"])
def test_read_catalog_rejects_concatenated_tables(save, file_format):
    buffer = io.StringIO()
    with_units().write(buffer, format=file_format)
    line_number = buffer.getvalue().count("\n") + 1
    with pytest.raises(CatalogError, match=f"line {line_number} starts a second"):
        read_catalog(save(2 * buffer.getvalue()))


@pytest.mark.parametrize(
    ("declaration", "cells"),
    [
        ("?", "        -    -"),
        ("?=-", "      ---   --"),
        ("?=0", "    0.000  5.0"),
        ("*?=-77", "    -77.0  5.0"),
    ],
)
def test_read_catalog_masks_cds_null_values(save, declaration, cells):
    header = CDS_README.replace("? Velocity", f"{declaration} Velocity")
    check(save(header + CDS_ROWS.replace("66500 4250", "66500 4250" + cells)))


@pytest.mark.parametrize("is_ascii", [False, True])
def test_read_catalog_masks_fits_null_values(tmp_path, is_ascii):
    columns = [fits.Column(name, "D", array=STARS[name]) for name in STARS.columns[:4]]
    columns.append(fits.Column("rv_err", "D", array=np.ones(5)))
    stored = np.array([100, -3000, 200, 300, 400])
    columns.append(fits.Column("rv", "I6" if is_ascii else "I", array=stored))
    (fits.TableHDU if is_ascii else fits.BinTableHDU).from_columns(columns).writeto(
        path := tmp_path / "stars.fits"
    )
    fits.setval(path, "TNULL6", value="-3000" if is_ascii else -3000, ext=1)
    fits.setval(path, "TSCAL6", value=0.1, ext=1)
    assert_allclose(read_catalog(path).stars.radial_velocity, [10, np.nan, 20, 30, 40])


def test_read_catalog_masks_votable_null_and_notes_overflow(tmp_path):
    table = Table.from_pandas(STARS.assign(radial_velocity=[1.0, -77, 2, 3, 4]))
    document = votable.from_table(table)
    document.get_first_table().get_field_by_id("radial_velocity").values.null = -77.0
    document.resources[0].infos.append(votable.tree.Info(name="QUERY_STATUS", value="OVERFLOW"))
    document.to_xml(str(tmp_path / "stars.vot"))
    catalog = read_catalog(tmp_path / "stars.vot")
    assert_allclose(catalog.stars.radial_velocity, [1, np.nan, 2, 3, 4])
    assert noted(catalog, "truncated the result")


def test_open_table_reads_descriptions_and_ucds(tmp_path):
    words, ucd = "Radial velocity", "spect.dopplerVeloc;pos.galactocentric"
    table = Table({"ra": [1.0], "RV": [2.0]})
    hdu = fits.table_to_hdu(table)
    hdu.header.update(TCOMM2=words, TUCD2=ucd)
    hdu.writeto(tmp_path / "keywords.fits")
    field = pa.field("RV", pa.float64(), metadata={"description": words, "ucd": ucd})
    parquet.write_table(pa.table([[2.0]], schema=pa.schema([field])), tmp_path / "field.parquet")
    (tmp_path / "vizier.tsv").write_text(f"#Column\tRV\t(F6.1)\t{words}\t[ucd={ucd}]\nra\tRV\n1\t2")
    table["RV"].description, table["RV"].meta["ucd"] = words, ucd
    for name in ("stars.ecsv", "stars.fits", "stars.parquet"):
        table.write(tmp_path / name)
    table.write(tmp_path / "stars.vot", format="votable")
    table.write(tmp_path / "stars.h5", path="stars", serialize_meta=True)
    for path in sorted(tmp_path.iterdir()):
        (column,) = open_table(path).candidates(["rv"])
        assert words in column.description and ucd in column.description, path.name


def test_read_catalog_takes_rest_frame_from_mrt_description(save):
    text = CDS_README.replace("? Velocity", "? Velocity in the GSR, from the heliocentric one")
    assert read_catalog(save(text + CDS_ROWS)).velocity_frames.radial_velocity == "gsr"


@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_read_catalog_rejects_excessive_expansion(save, monkeypatch, compressor):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE_BYTES", 1000)
    with pytest.raises(CatalogError, match="expands to more than 200 times"):
        read_catalog(save(COMPRESSORS[compressor](HEADER.encode() + b"\n" * 3_000_000)))
    rows = make_stars(3000)
    assert_reads_as(save(COMPRESSORS[compressor](rows.to_csv().encode())), rows)


def test_read_catalog_rejects_overlong_line(save):
    with pytest.raises(CatalogError, match="line 5 is longer than 4 MB"):
        read_catalog(save(CSV + "1" * 2 * limits.MAX_LINE_BYTES))


def write_fits_header(path, row_count):
    header = fits.table_to_hdu(Table.from_pandas(STARS)).header
    header["NAXIS2"] = row_count
    path.write_bytes(
        gzip.compress((fits.PrimaryHDU().header.tostring() + header.tostring()).encode())
    )


def write_votable_header(path, row_count):
    Table.from_pandas(STARS).write(path, format="votable")
    path.write_text(path.read_text().replace("<TABLE>", f'<TABLE nrows="{row_count}">'))


def write_hdf5_header(path, row_count):
    with h5py.File(path, "w") as file:
        file.create_dataset("stars", (row_count,), STARS.to_records().dtype, chunks=True)


@pytest.mark.parametrize("write", [write_fits_header, write_votable_header, write_hdf5_header])
@pytest.mark.parametrize("row_count", [19_000_000, 2_000_000_000])
def test_read_catalog_rejects_declared_rows_before_allocating(tmp_path, write, row_count):
    write(tmp_path / "stars", row_count)
    with pytest.raises(CatalogError, match=r"more than (20,000,000 rows|200 times)|truncated"):
        read_catalog(tmp_path / "stars")


@pytest.mark.parametrize(("row_count", "cause"), [(19_000_000, "200 times"), (21_000_000, "rows")])
def test_read_catalog_rejects_parquet_of_empty_rows(tmp_path, row_count, cause):
    parquet.write_table(pa.table({"ra": pa.nulls(row_count)}), tmp_path / "stars")
    with pytest.raises(CatalogError, match=f"more than .*{cause}"):
        read_catalog(tmp_path / "stars")


def test_read_catalog_rejects_oversized_workbook(tmp_path, monkeypatch):
    path = write_workbook(tmp_path / "stars.xlsx", Stars=[list(STARS), *[[]] * 20, [1]])
    monkeypatch.setattr(excel, "MAX_SHEET_ROWS", 20)
    with pytest.raises(CatalogError, match='"Stars" has more than 20 rows'):
        read_catalog(path)
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE_BYTES", 1000)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", " " * 9_000_000)
    with pytest.raises(CatalogError, match="expands to more than 200 times"):
        read_catalog(path)


def test_write_table_escapes_formulas_and_not_angles():
    angles = ["-12:30:00", "+05 06 07.8", "-12d30m00s", "-0°30\u203215\u2033", "-1.5e-3", "-", "+"]
    formulas = ["=1+1", "-1+1", "+SUM(A1)", "-12:30+A1", "@cmd", " -2*3", "-1|cmd", "-d1", "-1\n=2"]
    buffer = io.BytesIO()
    write_table(pd.DataFrame({"text": angles + formulas}), buffer)
    written = pd.read_csv(io.BytesIO(buffer.getvalue()), dtype=str)["text"].tolist()
    assert written == angles + [f"'{formula}" for formula in formulas]
