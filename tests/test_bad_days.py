"""`galmass demo`, `fit` and `select` on bad inputs, full disks and earlier results."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import galmass
from galmass.cli import main

from support.io_failures import Touch, fill_disk

COMMANDS = {"fit": "summary.txt", "select": "sample.csv"}


@pytest.fixture(autouse=True)
def workplace(catalog, fit, tmp_path, monkeypatch):
    """With one ready fit and blank plots, which are slow and are tested elsewhere."""
    monkeypatch.chdir(tmp_path)
    catalog.to_csv("stars.csv", index=False)
    Path("old").mkdir()
    for name in COMMANDS.values():
        Path("old", name).write_text("mine")
    for module in ("commands", "fitting"):
        monkeypatch.setattr(f"galmass.cli.{module}.png", lambda file, *_: file.write(b"a plot"))


@pytest.fixture
def fitted(fit, monkeypatch):
    monkeypatch.setattr(galmass, "fit_mass", lambda *_, **__: fit, raising=False)


@pytest.mark.parametrize(
    "content",
    [b"", b"ra,dec,distance\n", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"SIMPLE  =   T", b"PAR1", None],
    ids=["empty", "header", "png", "cut fits", "cut parquet", "missing"],
)
@pytest.mark.parametrize(
    "line",
    ["fit bad.csv", "fit stars.csv bad.csv", "fit --snapshot bad.csv", "select bad.csv"]
    + [f"{command} stars.csv --members bad.csv" for command in COMMANDS],
)
def test_an_empty_file_or_a_wrong_format_is_named(line, content, fails):
    if content is not None:
        Path("bad.csv").write_bytes(content)
    fails(f"{line} -o new/out", "bad.csv")
    fails(f"{line} -o old --overwrite", "bad.csv")


@pytest.mark.parametrize("command", COMMANDS)
def test_an_earlier_result_is_not_replaced_unasked(command, fails):
    fails(f"{command} stars.csv -o old", "give --overwrite")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("room", [0, 3])
def test_a_full_disk_loses_and_leaves_nothing(command, room, fitted, fails, monkeypatch):
    for out in ("old --overwrite", "new/out"):
        fill_disk(monkeypatch, room)
        fails(f"{command} stars.csv -o {out}", "No space left")


def test_the_demo_on_a_full_disk_and_with_a_file_for_its_folder(fitted, fails, monkeypatch):
    fails("demo -o stars.csv", "not a folder")
    fill_disk(monkeypatch, 0)
    fails("demo -o new", "No space left")


def test_checks_of_an_earlier_fit_are_pointed_out(fitted, capsys):
    Path("old/validation.txt").write_text("mine")
    assert main(["fit", "stars.csv", "-o", "old", "--overwrite"]) == 0
    assert "validation there are from an earlier fit" in capsys.readouterr().out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_summary_that_cannot_be_printed_gives_one_line():
    command = [sys.executable, "-m", "galmass", "select", "stars.csv", "-o", "new.csv"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "galmass: No space left on device\n")
    assert not Path("new.csv").exists()


def test_loading_a_fit_runs_no_code():
    Path("fit.nc").write_bytes(pickle.dumps(Touch(Path("ran"))))
    with pytest.raises(galmass.FitFileError):
        galmass.load_fit("fit.nc")
    assert not Path("ran").exists()


@pytest.mark.study
@pytest.mark.skipif(sys.platform != "linux", reason="the cache is elsewhere")
def test_fit_command_compiles_nothing_in_second_run(tmp_path):
    def run(seed):
        settings = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONHASHSEED": seed}
        line = f"-m galmass fit stars.csv -o out{seed} -q --sampler laplace".split()
        done = subprocess.run(
            [sys.executable, *line], env=os.environ | settings, capture_output=True
        )
        assert not done.stderr
        return Path(f"out{seed}/profile.csv").read_text(), set(Path("cache/galmass").iterdir())

    first = run("1")
    assert first[1]
    assert run("2") == first


def test_compilation_cache_replaces_truncated_entry(tmp_path):
    code = (
        "from galmass.cli.cache import enable_compilation_cache; enable_compilation_cache(); "
        "import jax; print(jax.jit(lambda x: 2 * x)(21))"
    )

    def compile_function():
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
        assert (done.stdout.strip(), done.stderr) == (b"42", b"")

    compile_function()
    (entry,) = Path("cache").glob("*-cache")
    size = entry.stat().st_size
    os.truncate(entry, size // 2)
    compile_function()
    assert entry.stat().st_size > 0.9 * size
    modified = entry.stat().st_mtime_ns
    compile_function()
    assert entry.stat().st_mtime_ns == modified


def test_select_command_keeps_user_names_in_errors(fails):
    fails("select r_range_15.csv -o new.csv", "Cannot read r_range_15.csv")
    Path("odd.csv").write_text("x,absolute_magnitude,min_snr\n1,2,3\n")
    fails("select odd.csv -o new.csv", "Its columns are: x, absolute_magnitude, min_snr.")
    fails("select odd.csv -o new.csv", "pass --column ra=... --column dec=...")
    fails("select stars.csv -o new.csv --r-range 9 3", "--r-range must be")
