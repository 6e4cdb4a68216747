"""`galmass classify`: its files, its workers, and runs that are stopped."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from astropy.table import Table
from distributed import Client, get_worker
from matplotlib.image import imread
from numpy.testing import assert_allclose

from galmass import GalmassError, tracers
from galmass.cli import main
from galmass.spectra import checkpoints, classify, classify_survey, output, tally, tasks

from support.fake_spectra import BHB, COOL, STRAGGLER, write_lamost


@pytest.fixture
def survey(tmp_path, monkeypatch):
    """Ten files in four batches: three BHB spectra of two stars, and a file that is cut short."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoints, "_MOST_FILES", 3)
    monkeypatch.setattr(output, "_GROUP", 4)
    Path("in").mkdir()
    for i, shape in enumerate([BHB, COOL, STRAGGLER] * 3):
        cards = {"OBSID": 2**60 + i, "RA": 10.0 + i % 6, "DESIG": "=1+1" if i else "plain"}
        write_lamost(f"in/{i}.fits.gz", shape, seed=i, **cards)
    Path("in/Boötes.fits").write_bytes(b"SIMPLE  =")
    return classify("in")


def command(line):
    return main(["classify", "-q", *line.split()])


def assert_same(path, expected):
    pd.testing.assert_frame_equal(pd.read_parquet(path), expected, check_dtype=False, rtol=2e-3)


@pytest.mark.parametrize("suffix", [".parquet", ".fits", ".csv", ".tsv"])
def test_every_format_holds_the_table(survey, suffix, capsys):
    assert command(f"in -o new/out{suffix} --stars stars{suffix}") == 0
    summary = capsys.readouterr().out
    assert "BHB: 3 spectra; 2 stars" in summary
    assert "1: not read: the file is cut short" in summary
    assert os.listdir("new") == [f"out{suffix}"]  # noqa: PTH208
    if suffix == ".fits":
        table = Table.read("new/out.fits")
        assert (table["Hbeta_b"].unit, table["radial_velocity"].unit) == ("Angstrom", "km/s")
        assert (table["file"][9], Table.read("stars.fits")["n_BHB"].sum()) == (
            r"in/Bo\xf6tes.fits",
            3,
        )
        table = table.to_pandas()
    elif suffix == ".parquet":
        table = pd.read_parquet("new/out.parquet")
    else:
        table = pd.read_csv(f"new/out{suffix}", sep=None, engine="python", dtype={"obsid": "Int64"})
        assert table["name"][1] == "'=1+1"
    assert table["obsid"].dropna().tolist() == [2**60 + i for i in range(9)]
    assert table["A_star"].tolist() == survey["A_star"].tolist()
    numbers = survey.select_dtypes(float)
    assert_allclose(table[numbers.columns], numbers, 2e-3)


def test_a_folder_gets_stars_matches_and_plots(survey, capsys):
    pd.DataFrame({"alpha": [10, 12], "dec": 40}).to_csv("other.csv", index=False)
    pd.DataFrame({"obsid": [2**60], "v": -100}).to_csv("rv.csv", index=False)
    named = "--column radial_velocity=v --column ra=alpha"
    assert command(f"in -o out --compare other.csv --catalog rv.csv {named}") == 0
    summary = Path("out/summary.txt").read_text()
    assert summary in capsys.readouterr().out
    assert "classed as BHB: 1, or 50.0%" in summary
    assert "catalog 1" in summary
    assert pd.read_csv("out/matches.csv")["Type"].tolist() == ["BHB", "BS"]
    assert all(imread(f"out/{name}.png").std() > 0.01 for name in ("indices", "selection"))
    stars = pd.read_csv("out/stars.csv").assign(distance=30, distance_error=3)
    catalog = tracers.read_catalog(stars, tracer="stars").stars
    assert_allclose(catalog["radial_velocity_error"], stars["radial_velocity_error"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("in -o old.csv", "--overwrite"),
        ("in -o out.xlsx", "must end in"),
        ("nowhere -o out.csv", "no file or folder"),
        ("in -o out.csv --workers 0", "workers must be"),
        ("in -o out.csv --min-snr -1", "--min-snr must be"),
        ("in -o out.csv --column ra=x", "no catalog"),
        ("in -o out.csv --stars out.csv", "a file each"),
        ("in -o out.csv --catalog old.csv", "Cannot read old.csv"),
        ("in -o old.csv --catalog old.csv --overwrite", "would replace"),
        ("in -o in/real.fits --overwrite", "would replace the spectrum"),
        ("in -o out.csv --scheduler nonsense://x", "No Dask scheduler"),
    ],
)
def test_refusals_lose_nothing(survey, capsys, line, message):
    Path("old.csv").write_text("mine")
    before = write_lamost(Path("in/real.fits")).read_bytes()
    assert command(line) == 1
    assert message in capsys.readouterr().err
    assert (Path("old.csv").read_text(), Path("in/real.fits").read_bytes()) == ("mine", before)
    assert not Path("out.csv").exists()


def test_an_earlier_result_among_the_spectra_is_not_one_of_them(survey):
    assert command("in -o in/out.fits") == command("in -o in/out.fits --overwrite") == 0
    assert len(Table.read("in/out.fits")) == len(survey)


def test_a_survey_with_nothing_readable_fails_but_in_python_gets_its_rows(survey, capsys):
    assert command("in/Boötes.fits in/gone* -o out") == 1
    assert "Boötes.fits was not read: the file is cut short." in capsys.readouterr().err
    assert not Path("out").exists()
    classify_survey(["in/Boötes.fits", "in/gone*"], "a.csv", stars="b.fits")
    assert (len(pd.read_csv("a.csv")), len(Table.read("b.fits"))) == (2, 0)


@pytest.mark.parametrize(
    ("change", "resumed"),
    [({}, 6), ({"min_snr": 90}, 0), ({"catalog": {"obsid": [2**60], "rv": [-9]}}, 0), ("file", 3)],
)
def test_a_stopped_run_reuses_only_what_would_come_out_the_same(
    survey, monkeypatch, change, resumed
):
    original = tasks.classify_files

    def stop(files, *others):
        if "in/6.fits.gz" in files:
            raise KeyboardInterrupt
        return original(files, *others)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tasks, "classify_files", stop)
        classify_survey("in", "out.parquet", progress=False)
    assert not Path("out.parquet").exists()
    if change == "file":
        change = write_lamost("in/0.fits.gz", COOL) and {}
    assert classify_survey("in", "out.parquet", progress=False, **change).tally.resumed == resumed
    assert_same("out.parquet", classify("in", **change))
    assert sorted(path.name for path in Path().iterdir()) == ["in", "out.parquet"]


def test_the_sample_to_plot_is_even_and_bounded(survey, monkeypatch):
    monkeypatch.setattr(tally, "_SAMPLE", 4)
    sample = classify_survey("in", "out.csv", progress=False).sample
    assert sample["file"].tolist() == survey["file"][::4].tolist()


def test_a_cluster_on_loopback_by_its_address_and_a_worker_that_is_killed(survey, monkeypatch):
    before, keep, killed = dict(os.environ), checkpoints.Checkpoints.keep, []
    with tasks.connected(2, None) as client:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [one for process in family for one in process.net_connections()]
        assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
        workers = list(client.run(os.getpid).values())

        def keep_and_kill(*args):
            keep(*args)
            while workers:
                killed.append(psutil.Process(workers.pop()).kill())

        monkeypatch.setattr(checkpoints, "_MOST_FILES", 1)
        monkeypatch.setattr(checkpoints.Checkpoints, "keep", keep_and_kill)
        catalog = pd.DataFrame({"obsid": [2**60 + 8], "rv": -111})
        catalog.to_csv("rv.csv", index=False)
        assert (
            command(f"in -o out.parquet --catalog rv.csv --scheduler {client.scheduler.address}")
            == 0
        )
        assert client.status == "running"
    assert len(killed) == 2
    assert_same("out.parquet", classify("in", catalog=catalog))
    assert dict(os.environ) == before


def hide_files(monkeypatch, worker_count):
    """The first workers to get a batch read from an empty directory, as with a missing mount."""
    original = tasks.classify_files
    hidden_batches = []
    started_workers = {}

    def classify_files(files, settings, folder):
        started_workers[get_worker().name] = True
        if get_worker().name in list(started_workers)[:worker_count]:
            hidden_batches.append(files)
            folder = str(Path(folder, "unmounted"))
        return original(files, settings, folder)

    monkeypatch.setattr(tasks, "classify_files", classify_files)
    return hidden_batches


@pytest.fixture
def threaded_client():
    options = {
        "processes": False,
        "protocol": "tcp://",
        "dashboard_address": None,
        "set_as_default": False,
    }
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", **options) as client:
        yield client


def test_classify_survey_retries_a_batch_whose_worker_cannot_see_the_files(
    survey, monkeypatch, threaded_client
):
    hidden_batches = hide_files(monkeypatch, worker_count=1)
    sources = ["in", "gone.fits"]
    classify_survey(sources, "out.parquet", scheduler=threaded_client, progress=False)
    assert hidden_batches
    assert_same("out.parquet", classify(sources))


def test_classify_survey_names_the_workers_if_none_can_see_the_files(
    survey, monkeypatch, threaded_client
):
    with monkeypatch.context() as patch, pytest.raises(GalmassError) as caught:
        hide_files(patch, worker_count=2)
        classify_survey("in", "out.parquet", scheduler=threaded_client, progress=False)
    assert all(address in str(caught.value) for address in threaded_client.nthreads())
    assert classify_survey("in", "out.parquet", progress=False).tally.resumed == 0
    assert_same("out.parquet", survey)


@pytest.mark.parametrize("cause", ["inaccessible files", "earlier format"])
def test_classify_survey_does_not_reuse_a_batch_that_may_be_wrong(survey, monkeypatch, cause):
    original = tasks.classify_files

    def stop(files, settings):
        if "in/6.fits.gz" in files:
            raise KeyboardInterrupt
        return original(files, settings, "unmounted" if cause == "inaccessible files" else "")

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tasks, "classify_files", stop)
        if cause == "earlier format":
            patch.setattr(checkpoints, "_FORMAT", 1)
        classify_survey("in", "out.parquet", progress=False)
    assert len(list(Path(".out.parquet.parts").iterdir())) == 2
    assert classify_survey("in", "out.parquet", progress=False).tally.resumed == 0
    assert_same("out.parquet", survey)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_command_leaves_no_workers_and_resumes(survey, how):
    Path("list.txt").write_text("\n".join(survey["file"][:9].tolist() * 500))
    words = [sys.executable, "-m", "galmass", "classify", "list.txt", "-o", "out.parquet"]
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with psutil.Popen([*words, "-q", "--workers", "1"], **options) as process:
        while not list(Path().glob(".out.parquet.parts/*.arrow")):
            assert process.poll() is None
            time.sleep(0.01)
        children = process.children(recursive=True)
        (os.kill if how == signal.SIGKILL else os.killpg)(process.pid, how)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    left = psutil.wait_procs(children, timeout=1)[1]
    assert [one for one in left if one.status() != psutil.STATUS_ZOMBIE] == []
    assert not Path("out.parquet").exists()
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "done by an earlier run" in result.stdout
    assert "4500/4500" in result.stderr
    assert pd.read_parquet("out.parquet")["obsid"].tolist() == survey["obsid"][:9].tolist() * 500


def test_a_script_needs_no_guard_to_start_workers(survey):
    script = "import galmass\ngalmass.spectra.classify_survey('in', 'out.parquet', workers=1)"
    Path("script.py").write_text(f"{script}\nprint(__file__)")
    output = subprocess.check_output([sys.executable, "script.py"], text=True, timeout=120)
    assert output.count("script.py") == 1
    assert_same("out.parquet", survey)
