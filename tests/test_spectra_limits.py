"""Decompression bombs, absurd headers and unexpected exceptions."""

import gzip
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from galmass import SpectrumError
from galmass.spectra import classify, formats, train
from galmass.spectra.formats import astropy_fits, surveys
from galmass.spectra.slam import synthetic

from support.fake_spectra import (
    LINEAR_CARDS,
    LINEAR_GRID,
    as_table,
    make_flux,
    replace_card,
    write_desi,
    write_hdus,
    write_lamost,
    write_sdss,
)

MAX_BYTES = 20_000_000
# Gzip members concatenate, so this expands to 1 GB without being compressed as a whole.
BOMB = gzip.compress(b"1" * 10**6) * 1000


@pytest.fixture(autouse=True)
def use_temporary_directory_and_small_limit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module in (formats, astropy_fits, synthetic):
        monkeypatch.setattr(module, "MAX_BYTES", MAX_BYTES)


def set_sizes(path, occurrence, **sizes):
    for keyword, size in sizes.items():
        replace_card(path, keyword, f"{keyword:8}= {size:20}", occurrence)
    return path


def write_table(path="a.fits"):
    return write_hdus(path, as_table("SPECTRUM", WAVE=LINEAR_GRID, FLUX=make_flux()[0]))


def write_content(content, path="a.fits.gz"):
    Path(path).write_bytes(content)
    return path


def write_declared_rows():
    content = Path(set_sizes(write_table(), 0, NAXIS2=10**9)).read_bytes()
    return write_content(gzip.compress(content))


def write_empty_desi_rows():
    return set_sizes(write_desi("a.fits", [0]), 0, NAXIS1=0, NAXIS2=2 * 10**9)


def write_endless_header():
    header = Path(write_table()).read_bytes()[:240]
    return write_content(gzip.compress(header + b"COMMENT".ljust(80) * 200_000))


def write_compressed_image():
    return write_hdus("a.fits", fits.CompImageHDU(np.int32(LINEAR_GRID), fits.Header(LINEAR_CARDS)))


def write_tile_bomb():
    column = fits.Column("COMPRESSED_DATA", "PB()", array=[np.frombuffer(BOMB, np.uint8)])
    table = fits.BinTableHDU.from_columns([column])
    cards = {"ZCMPTYPE": "GZIP_1", "ZBITPIX": 8, "ZNAXIS": 1, "ZNAXIS1": 99, "ZTILE1": 99}
    table.header.update(LINEAR_CARDS | cards | {"SPARE": 0})
    return replace_card(write_hdus("a.fits", table), "SPARE", f"ZIMAGE  = {'T':>20}")


ABSURD_FILES = {
    "line": (lambda: write_content(gzip.compress(b"SIMPLE  =") + BOMB), "unzips to over 20 MB"),
    "rows": (write_declared_rows, "NAXIS2 = 1000000000"),
    "empty rows": (lambda: set_sizes(write_table(), 0, NAXIS1=0, NAXIS2=2 * 10**9), "NAXIS2"),
    "empty DESI rows": (write_empty_desi_rows, "NAXIS2 = 2000000000"),
    "columns": (lambda: set_sizes(write_table(), 0, TFIELDS=10**9), "TFIELDS"),
    "cells": (lambda: replace_card(write_table(), "TFORM1", "TFORM1  = '999999999D'"), "TFORMn"),
    "axes": (lambda: set_sizes(write_sdss("a.fits"), 1, NAXIS=64), "NAXIS = 64"),
    "cards": (write_endless_header, "exceed 50,000 cards"),
    "pixels": (lambda: set_sizes(write_compressed_image(), 0, ZNAXIS1=2 * 10**9), "ZNAXIS1"),
    "tile": (write_tile_bomb, "unzips to over"),
}


@pytest.mark.parametrize("name", ABSURD_FILES)
def test_classify_and_train_refuse_an_absurd_file_in_bounded_memory(name):
    write, expected = ABSURD_FILES[name]
    path = write()
    tracemalloc.start()
    try:
        table = classify([path, write_lamost("good.fits")])
        with pytest.raises(SpectrumError, match=expected):
            train(path)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert table["Type"].tolist() == ["", "BHB"]
    assert expected in table["reason"][0]
    assert peak_bytes < 5 * MAX_BYTES


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (BOMB, "unzips to over"),
        (gzip.compress(b"1 " * 10**6), "not a FITS file"),
        (gzip.compress(b"1 1\n" * 3 * 10**6), "2,000,000 lines"),
        (gzip.compress(b"") * 20_000, "10,000 members"),
    ],
    ids=["bomb", "long line", "many lines", "many members"],
)
def test_classify_refuses_an_absurd_text_file(content, expected):
    assert expected in classify(write_content(content, "a.dat.gz"))["reason"][0]


@pytest.mark.parametrize("exception", [RuntimeError, MemoryError, AttributeError, OSError])
def test_classify_turns_any_exception_of_a_reader_into_a_row(exception, monkeypatch):
    def fail(*_):
        raise exception("unexpected\nfault")

    monkeypatch.setattr(surveys.sdss, "read_spec", fail)
    table = classify([write_sdss("a.fits"), write_lamost("b.fits")])
    assert table["Type"].tolist() == ["", "BHB"]
    assert f"{exception.__name__}: unexpected fault" in table["reason"][0]
