import os
import signal
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
if os.environ.get("GALMASS_DATA"):  # tests change the working directory
    os.environ["GALMASS_DATA"] = str(Path(os.environ["GALMASS_DATA"]).resolve())
# The test processes inherit this. Idle BLAS threads would otherwise busy-wait against each other.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start with it ignored
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in item.fixturenames:
            item.add_marker("survey")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory):
    """Commands keep their compiled code out of the user's folder."""
    with patch.dict(os.environ, XDG_CACHE_HOME=str(tmp_path_factory.getbasetemp())):
        yield


@pytest.fixture(scope="session")
def data():
    """The directory of survey files. Skips the test if GALMASS_DATA is not set."""
    if not os.environ.get("GALMASS_DATA"):
        pytest.skip("GALMASS_DATA is not set")
    directory = Path(os.environ["GALMASS_DATA"])
    if not (directory / "halo").is_dir():
        pytest.fail(f"GALMASS_DATA={directory} does not contain the survey files")
    return directory


@pytest.fixture(scope="session")
def halo_data(data):
    return data / "halo"


@pytest.fixture(scope="session")
def spectra_data(data):
    return data / "spectra"


@pytest.fixture(scope="session")
def catalog():
    """A mock of 0.7e12 Msun within 100 kpc, with ids, names, a few bad rows and one fast star."""
    from galmass.dynamics import mock_catalog

    stars = mock_catalog(300, seed=1)
    stars["source_id"] = pd.array(4295806720123456789 + np.arange(300), "Int64")
    stars["name"] = [f"star {i}" for i in range(300)]
    stars.loc[0, "distance"] = np.nan
    stars.loc[1, ["distance", "distance_error"]] = 5.0, 0.3
    stars.loc[2, ["name", "radial_velocity"]] = "=runaway<b>", 1500.0
    stars.loc[3, ["pmra", "pmdec"]] = np.nan
    stars.loc[4, ["source_id", "name"]] = None
    return stars.set_axis(np.arange(300)[::-1] * 2)


@pytest.fixture(scope="session")
def fit(catalog):
    import galmass

    return galmass.fit_mass(catalog, clean=False, progress=False)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def fails(capsys):
    """Checks that a command gives one line with the cause, and changes no file."""
    from galmass.cli import main

    def check(line, cause):
        before = contents()
        capsys.readouterr()
        assert main(line.split()) == 1
        (message,) = capsys.readouterr().err.splitlines()
        assert cause in message
        assert contents() == before

    return check
