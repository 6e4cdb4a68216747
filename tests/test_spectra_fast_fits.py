"""The fast FITS reader against astropy, on generated files."""

import io
import warnings
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from numpy.testing import assert_array_equal

from galmass import SpectrumError
from galmass.spectra import formats, read
from galmass.spectra.formats.fast_fits import UnsupportedFitsError, iterate_hdus

from support.fake_spectra import (
    replace_card,
    write_desi,
    write_lamost,
    write_sdss,
    write_sdss5,
    write_spspec,
)

KEYWORDS = ["RA", "Z", "OBJECT", "VACUUM", "BZERO", "BSCALE", "EXTNAME"]
REGULAR_VALUES = ["1", "-07", "+1.5", "1.D-3", ".5E2", "T", "F", "'a/b  '", "' a'", "''", ""]
IRREGULAR_VALUES = ["1e3", "1 000", "(1, 2)", "'it''s'", "'a.b: 1'", "'open", "NAN", "'é'", "1,5"]
IRREGULAR_CARDS = [
    ["ra      = 5"],
    [" RA     = 5"],
    ["RA= 5"],
    ["RA      =5"],
    ["RA        5"],
    ["HIERARCH Z = 5"],
    ["HIERARCH ESO TEL RA = 5"],
    ["OBJECT  = 'long&'", "CONTINUE  'er'"],
    ["COMMENT TFORM1  = '9J      ' and TZERO1  = 5"],
    ["HISTORY RA      = 5"],
    ["ENDTIME = 5"],
    ["BLANK   = 3"],
    ["BZERO   = 10"],
    ["BSCALE  = 0.5"],
    ["NAXIS1  = 1"],
    ["TNULL1  = 3"],
    ["TNULL2  = 99"],
    ["TZERO1  = 7"],
    ["TSCAL2  = 2.0"],
    ["TDIM1   = '(1)'"],
]
NUMBER_TYPES = ["u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


def choose(rng, options):
    return options[rng.integers(len(options))]


def generate_array(rng, shape, dtypes):
    return rng.integers(0, 9, shape).astype(choose(rng, dtypes))


def generate_extra_cards(rng):
    cards = [
        f"{keyword:8}= {choose(rng, REGULAR_VALUES):>{rng.integers(21)}}{choose(rng, ['', ' / c'])}"
        for keyword in rng.choice(KEYWORDS[:4], 3)
    ]
    if rng.random() < 0.2:
        cards.append(f"{choose(rng, KEYWORDS[:4]):8}= {choose(rng, IRREGULAR_VALUES)}")
    return cards + choose(rng, IRREGULAR_CARDS) if rng.random() < 0.4 else cards


def generate_file(rng):
    row_count = rng.integers(1, 5)
    table = Table(
        {
            name: generate_array(
                rng, choose(rng, [(row_count,), (row_count, 3)]), [*NUMBER_TYPES, "S3", "?"]
            )
            for name in ("a", "B", "c")
        }
    )
    images = [
        generate_array(rng, rng.integers(1, 5, rng.integers(1, 4)), NUMBER_TYPES) for _ in "ab"
    ]
    image_type = fits.CompImageHDU if images[1].dtype == np.int16 else fits.ImageHDU
    hdus = [fits.PrimaryHDU(images[0]), fits.BinTableHDU(table), image_type(images[1])]
    for hdu in hdus:
        hdu.header.extend([(f"SPARE{index}", 0) for index in range(6)])
    fits.HDUList(hdus).writeto(file := io.BytesIO())
    content = file.getvalue()
    for _ in hdus:
        cards = generate_extra_cards(rng)
        for index in range(6):
            start = content.index(b"SPARE%d" % index)
            card = cards[index] if index < len(cards) else ""
            content = content[:start] + card.ljust(80).encode("latin-1") + content[start + 80 :]
    return content[: rng.integers(2880, len(content))] if rng.random() < 0.1 else content


def compare_hdu(fast, expected, counts):
    for keyword in KEYWORDS:
        with suppress(UnsupportedFitsError):
            value = fast.get(keyword)
            assert repr(value) == repr(expected.header.get(keyword)), keyword
            counts["values"] += value is not None
    if not fast.is_table:
        with suppress(UnsupportedFitsError):
            pixels = fast.read_image()
            assert_array_equal(pixels, expected.data)
            assert_array_equal(fast.read_image(slice(1, 3)), expected.data[1:3])
            counts["images"] += 1
        return
    for name in ("a", "B", "c"):
        with suppress(UnsupportedFitsError):
            cells = fast.read_column(name.upper())
            column = expected.data[name]
            assert expected.columns[name].null not in column.ravel().tolist()
            values = np.asarray(column, str if column.dtype.kind in "SU" else None)
            assert cells.tolist() == values.reshape(len(values), -1).tolist()
            counts["columns"] += 1


def test_iterate_hdus_agrees_with_astropy_or_hands_over():
    rng = np.random.default_rng(0)
    counts = Counter()
    for _ in range(200):
        content = generate_file(rng)
        with warnings.catch_warnings(action="ignore"):
            try:
                for index, fast in enumerate(iterate_hdus(io.BytesIO(content))):
                    compare_hdu(fast, fits.open(io.BytesIO(content))[index], counts)
            except UnsupportedFitsError, SpectrumError:
                counts["handovers"] += 1
    assert min(counts[name] for name in ("values", "images", "columns")) > 150
    assert counts["handovers"] > 20


def assert_same_spectra(actual, expected):
    for name in ("wavelength", "flux", "error", "mask"):
        assert_array_equal(getattr(actual, name), getattr(expected, name))
    assert actual.info.equals(expected.info)


def read_with_astropy(paths, monkeypatch):
    def hand_over(_):
        raise UnsupportedFitsError

    monkeypatch.setattr(formats, "iterate_hdus", hand_over)
    return read(paths)


def test_read_gives_the_same_survey_spectra_through_astropy(tmp_path, monkeypatch):
    writers = [write_lamost, write_sdss, write_spspec, write_sdss5]
    paths = [write(tmp_path / f"{index}.fits") for index, write in enumerate(writers)]
    paths.append(write_lamost(tmp_path / "table.fits.gz", table=True))
    paths.append(write_desi(tmp_path / "desi.fits", [0, 50, 90], status=[0, 4, 8]))
    assert_same_spectra(read(paths), read_with_astropy(paths, monkeypatch))


def test_read_gives_the_same_real_spectra_through_astropy(spectra_data, monkeypatch):
    paths = [spectra_data / name for name in ("lamost_dr*", "sdss", "desi")]
    assert_same_spectra(read(paths), read_with_astropy(paths, monkeypatch))


def test_read_hands_over_a_survey_file_with_an_irregular_card(tmp_path):
    path = replace_card(write_lamost(tmp_path / "a.fits"), "Z", "z       = 1e-4")
    info = read(path).info.iloc[0]
    assert (info.survey, info.velocity) == ("LAMOST", pytest.approx(29.9792458))
