"""FERRE's header as a Fortran namelist."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from galmass import SpectrumError
from galmass.spectra import train
from galmass.spectra.slam.ferre import Ferre, is_ferre

PIXELS = "N_OF_DIM=2, NPIX=20, WAVE=4d3 1, VACUUM=1\n"
AXES = "N_P=2 2\n LLIMITS=8000 3\n STEPS=500 0.5\n"


@pytest.mark.parametrize(
    "header",
    [
        f"&SYNTH\n {PIXELS} N_P=2*2\n LLIMITS=8d3,3\n STEPS=500 .5\n LABEL='Teff','logg'\n /\n",
        f"! a grid\n&synth ! it's a/b\n {PIXELS} {AXES} ! N_P=9 9\n LABEL(2)='logg' ! /\n"
        "LABEL(1)='Teff  ' /\n",
        f"$SYNTH {PIXELS} N_P(1)=2\n N_P(2)=2\n LLIMITS(1)=8000,3\n STEPS(1:2)=500,\n 0.5\n"
        "LABEL(1)=\"Teff\", 'logg'\n ID='it''s 20000*big ! /'\n $END\n",
    ],
    ids=["repeats", "comments", "subscripts"],
)
def test_ferre_open_parses_namelist_syntax(tmp_path, header):
    fluxes = np.arange(1, 81).reshape(4, 20)
    path = tmp_path / "grid.dat"
    path.write_text(header + "".join(" ".join(map(str, row)) + "\n" for row in fluxes))
    assert is_ferre(path)
    grid = Ferre.open(path)
    assert grid.names == ["Teff", "logg"]
    assert_array_equal(grid.axes, [[8000, 8500], [3, 3.5]])
    assert_array_equal(grid.wavelength, 4000 + np.arange(20))
    assert_array_equal(list(grid.rows(np.ones(4, bool), np.arange(20))), fluxes)


@pytest.mark.parametrize(
    ("entries", "body", "expected"),
    [
        ("N_P=2000000000*1", "", "repeat count"),
        ("N_P(2000000000)=1", "", "subscript"),
        ("MULTI=1000000000", "", "MULTI"),
        ("ID='open", "", "unclosed quote"),
        ("STEPS='a' 'b'", "", "STEPS must be a list of numbers"),
        ("", " " * 10**6, "a line of over 800 characters"),
        ("", "\n" * 10**6, "blank lines"),
    ],
    ids=lambda value: value[:12],
)
def test_train_refuses_an_absurd_ferre_file(tmp_path, capsys, entries, body, expected):
    path = tmp_path / "grid.dat.gz"
    header = f"&SYNTH\n {PIXELS} {AXES} LABEL='Teff','logg'\n {entries}\n /\n"
    path.write_bytes(gzip.compress((header + body).encode()))
    with pytest.raises(SpectrumError, match=expected):
        train(path)
    assert not capsys.readouterr().out
