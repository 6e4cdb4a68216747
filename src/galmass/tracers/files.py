"""Catalog files. The format is told by the content, since suffixes mislead."""

import io
import re
import warnings
from functools import partial
from pathlib import Path
from typing import IO

from galmass.errors import CatalogError
from galmass.tracers import names
from galmass.tracers.formats import described_text, hdf5
from galmass.tracers.formats.choice import NameTest
from galmass.tracers.formats.compression import ZIP_SIGNATURE, open_decompressed
from galmass.tracers.formats.excel import read_excel
from galmass.tracers.formats.fits import read_fits
from galmass.tracers.formats.limits import check_lines
from galmass.tracers.formats.parquet import read_parquet
from galmass.tracers.formats.text import read_text
from galmass.tracers.formats.votable import read_votable
from galmass.tracers.table import Column, RawTable

_FORMATS = "CSV or other delimited text, ECSV, IPAC, CDS/MRT, FITS, VOTable, Parquet, HDF5 or xlsx"
_HEAD_BYTES = 1 << 18
IDLE_DELIMITER = "delimiter= had no effect: the catalog is not delimited text"


def read_file(path: Path, named: set[str], delimiter: str | None = None) -> RawTable:
    """Read a local file in any supported format.

    Args:
        path: The file, which may be compressed.
        named: The keys of the columns that the user named.
        delimiter: Of delimited text, in place of the one that is detected.
    """
    try:
        with open_decompressed(path) as file, warnings.catch_warnings():
            # Archives bend the standards in harmless ways. Units are checked where they are used.
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", "File may have been truncated|Error validating header")
            return _read(file, path, named, delimiter)
    except FileNotFoundError:
        cause = "there is no such file"
        if re.match(r"\w{3,}:/", path.as_posix()):
            cause = "only local files are read. Download it first"
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. Save it as UTF-8"
    except CatalogError as error:
        cause = str(error)
    except Exception as error:  # each library has its own ways to fail on a damaged file
        detail = str(error).strip().partition("\n")[0][:200]
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({detail})"
    raise CatalogError(f"Cannot read {path}: {cause.rstrip('.')}.")


def _read(file: IO[bytes], path: Path, named: set[str], delimiter: str | None) -> RawTable:
    known_keys = names.KNOWN_KEYS | named

    def is_known(name: str) -> bool:
        return names.parse(name)[0] in known_keys

    head = file.read(_HEAD_BYTES)
    file.seek(0)
    if head.startswith(b"SIMPLE  ="):
        table = read_fits(file, is_known, named, partial(_fetch_columns, path.absolute()))
    elif head.startswith(b"PAR1"):
        table = read_parquet(file)
    elif head.startswith(hdf5.SIGNATURE):
        table = hdf5.read_hdf5(file, is_known)
    elif head.startswith(ZIP_SIGNATURE):
        table = read_excel(file, is_known)
    elif re.search(rb"<(\w+:)?VOTABLE", head):
        table = read_votable(file, is_known)
    elif re.match(rb'(?i)\s*(<!doctype html|<html|\[?\s*\{\s*")', head[:1000]):
        raise CatalogError(f"it is a web page or JSON. Use {_FORMATS}")
    elif b"\0" in head:
        raise CatalogError(f"it is not UTF-8 text or a known binary format. Use {_FORMATS}")
    else:
        check_lines(file)
        with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
            return _read_any_text(text, path, is_known, delimiter)
    return _note_idle_delimiter(table, delimiter)


def _read_any_text(
    text: IO[str], path: Path, is_known: NameTest, delimiter: str | None
) -> RawTable:
    head = text.read(_HEAD_BYTES)
    text.seek(0)
    if described_text.is_ecsv(head):
        table = described_text.read_ecsv(list(text))
    elif described_text.is_mrt(head):
        table = described_text.read_cds(list(text), [])
    elif delimiter:
        return read_text(text, is_known, delimiter)
    elif described_text.is_ipac(head):
        table = described_text.read_ipac(list(text))
    elif description := described_text.find_cds_description(path):
        table = described_text.read_cds(list(text), description)
    else:
        return read_text(text, is_known)
    return _note_idle_delimiter(table, delimiter)


def _note_idle_delimiter(table: RawTable, delimiter: str | None) -> RawTable:
    if delimiter:
        table.notes.append(IDLE_DELIMITER)
    return table


def _fetch_columns(path: Path, name: str) -> list[Column]:
    return read_file(path, {names.parse(name)[0]}).columns
