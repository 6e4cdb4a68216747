import signal
import subprocess
import sys

import pandas as pd
import pytest
from matplotlib.image import imread

import galmass
from galmass.cli import main


@pytest.fixture
def table(catalog, tmp_path):
    catalog.to_csv(tmp_path / "input.csv", index=False)
    return tmp_path / "input.csv"


def test_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "galmass-demo.png").write_text("earlier")
    assert main(["demo"]) == 0
    assert '41 tracers at 15 to 146 kpc, model "nfw"' in capsys.readouterr().out
    assert imread("galmass-demo-2.png").std() > 0
    assert (tmp_path / "galmass-demo.png").read_text() == "earlier"


def test_fit_writes_everything_once(table, tmp_path, capsys):
    out = tmp_path / "new" / "out"
    options = "--slope 4 0.5 --r-range 52 inf --prior beta=0.3,0.1 --seed 2 --sun 8.2 0 11 240 7 -q"
    command = ["fit", str(table), "-o", str(out), *options.split()]
    assert main(command) == 0
    fit = galmass.load_fit(out / "fit.nc")
    assert (fit.settings["slope"], fit.settings["seed"]) == ([4, 0.5], 2)
    assert fit.frame.velocity == (11, 240, 7)
    assert "beta ~ Normal(0.3, 0.1)" in fit.settings["priors"]
    assert fit.summary() in capsys.readouterr().out
    assert (out / "summary.txt").read_text().strip() == fit.summary()
    pd.testing.assert_frame_equal(
        pd.read_csv(out / "profile.csv"), fit.profile(), check_dtype=False
    )
    stars = pd.read_csv(out / "stars.csv", dtype={"source_id": "Int64"})
    assert stars["source_id"][299] == 4295806720123456789 + 299
    assert list(stars["name"][1:3]) == ["star 1", "'=runaway<b>"]
    assert all(
        imread(out / f"{name}.png").std() > 0
        for name in ("profile", "speeds", "tracers", "corner", "check")
    )

    before = (out / "fit.nc").read_bytes()
    assert main([*command, "--seed", "3"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (out / "fit.nc").read_bytes() == before
    assert main([*command, "--seed", "3", "--overwrite"]) == 0
    assert galmass.load_fit(out / "fit.nc").settings["seed"] == 3


def test_the_whole_halo_options_reach_the_fit(table, tmp_path, monkeypatch):
    def fit_mass(files, model, **options):
        given.update(options, files=files, model=model)
        raise galmass.OptionError("enough")

    given, command = {}, ["fit", str(table), "b.csv", "-o", str(tmp_path / "out")]
    monkeypatch.setattr(galmass, "fit_mass", fit_mass, raising=False)
    options = "--model nfw --magnitude-limits 16 20 --magnitude g --reflex none"
    assert main([*command, *options.split(), "--distance-scale-error", "0.04"]) == 1
    assert given["selection"] == galmass.tracers.Selection(None, [16, 20], "g")
    assert (given["files"], given["model"]) == (command[1:3], "nfw")
    assert (given["reflex"], given["distance_scale_error"]) == (False, 0.04)
    assert main([*command, "--selection", "complete"]) == 1
    assert (given["selection"], given["reflex"]) == (galmass.tracers.Selection(), None)


def test_an_unusable_output_is_refused_before_fitting(table, tmp_path, capsys):
    (tmp_path / "out" / "corner.png").mkdir(parents=True)
    for output, cause in [(table / "sub", "not a folder"), (tmp_path / "out", "corner.png")]:
        assert main(["fit", str(table), "-o", str(output), "--overwrite"]) == 1
        printed = capsys.readouterr()
        assert cause in printed.err
        assert not printed.out


def test_the_input_is_never_replaced(table, tmp_path, capsys):
    source = table.rename(tmp_path / "stars.csv")
    assert main(["fit", str(source), "-o", str(tmp_path), "--overwrite"]) == 1
    assert "would replace" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        (lambda t: t.drop(columns="distance_error"), "--distance-error 0.06"),
        (lambda t: t.assign(distance=1000 * t["distance"]), "--unit distance=pc"),
        (lambda t: t.rename(columns={"distance": "far"}), "--column distance="),
        (lambda t: t[:5], "--r-range"),
    ],
)
def test_errors_are_one_line_with_a_flag_as_remedy(catalog, tmp_path, capsys, change, remedy):
    change(catalog).to_csv(tmp_path / "input.csv", index=False)
    assert main(["fit", str(tmp_path / "input.csv"), "-o", str(tmp_path / "out")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert remedy in line
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_the_command_and_leaves_nothing(table, tmp_path):
    command = [sys.executable, "-m", "galmass", "fit", table, "-o", tmp_path / "out"]
    with subprocess.Popen(
        [*command, "--draws", "500000"],
        stderr=subprocess.PIPE,
    ) as process:
        shown = b""
        while b"Finding the mode" not in shown and process.poll() is None:
            shown += process.stderr.read1()
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not (tmp_path / "out").exists()


@pytest.mark.study
def test_the_checks_are_options_and_one_that_fails_loses_nothing(table, tmp_path, capsys):
    out, options = tmp_path / "out", "--jeans --mocks 5 --split-by survey --sampler laplace -q"
    command = ["fit", str(table), "-o", str(out), *options.split()]
    assert main(command) == 1
    printed = capsys.readouterr()
    assert "--sensitivity: There is no column 'survey'" in printed.err
    assert (out / "validation.txt").read_text().strip() in printed.out
    fit, jeans = (galmass.load_fit(out / name) for name in ("fit.nc", "jeans.nc"))
    pd.testing.assert_series_equal(jeans.stars["used"], fit.stars["used"])
    masses = pd.read_csv(out / "comparison.csv").query("r == 70").set_index("method")
    assert list(masses.index) == ["gme", "jeans", "estimator"]
    assert masses["ratio"].between(0.85, 1.15).all()

    assert main([*command[:4], "--sensitivity", "--sampler", "laplace", "-q", "--overwrite"]) == 0
    assert "hemisphere" in set(pd.read_csv(out / "sensitivity.csv")["test"])
    assert all(
        imread(out / f"{name}.png").std() > 0
        for name in ("comparison", "sensitivity", "validation")
    )
