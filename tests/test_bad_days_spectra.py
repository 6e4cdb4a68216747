"""`galmass classify`, `label` and `train` on bad inputs, full disks and earlier results."""

import io
import pickle
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_label_training import OPTIONS, draw, write_stars

from galmass import OptionError, spectra
from galmass.cli import main
from galmass.spectra import checkpoints
from galmass.spectra.slam import report

from support.fake_spectra import write_lamost
from support.io_failures import Touch, fill_disk

COMMANDS = {
    "classify": "classify in/a.fits",
    "label": "label in/a.fits",
    "train": f"train in/stars.csv --labels depth width {' '.join(OPTIONS)}",
}
TABLES = {"classify": "spectra.csv", "label": "labels.csv", "train": "model.npz"}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in")
    write_stars(folder, draw(24))
    write_lamost(folder / "a.fits")
    pd.DataFrame({"ra": [150.0], "dec": 40.0}).to_csv(folder / "other.csv", index=False)
    return folder


@pytest.fixture(autouse=True)
def workplace(inputs, tmp_path, monkeypatch):
    """With blank plots and one noisy test of a model, which are slow and are tested elsewhere."""
    monkeypatch.chdir(tmp_path)
    Path("in").symlink_to(inputs)
    monkeypatch.setattr(report, "SNRS", [20])
    for module in ("spectra", "training"):
        monkeypatch.setattr(f"galmass.cli.{module}.png", lambda file, *_: file.write(b"a plot"))


def earlier_result(command):
    Path("old").mkdir()
    Path("old", TABLES[command]).write_text("mine")


@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" * 300], ids=len)
@pytest.mark.parametrize(
    "line",
    [
        *(f"{command} {name}" for command in COMMANDS for name in ("bad.fits", "bad.txt")),
        *(f"classify in/a.fits --{name} bad.csv" for name in ("catalog", "compare", "model")),
        *(f"label in/a.fits --{name} bad.csv" for name in ("photometry", "tracks", "model")),
        f"{COMMANDS['train']} --reference bad.csv",
    ],
)
def test_an_empty_file_or_a_wrong_format_is_named(line, content, fails):
    (name,) = (word for word in line.split() if word.startswith("bad"))
    Path(name).write_bytes(content)
    earlier_result(line.split()[0])
    fails(f"{line} -o new/out", name)
    fails(f"{line} -o old --overwrite", name)


@pytest.mark.parametrize("command", COMMANDS)
def test_an_earlier_result_is_not_replaced_unasked(command, fails):
    earlier_result(command)
    for out in ("old", f"old/{TABLES[command]}"):
        fails(f"{COMMANDS[command]} -o {out}", "give --overwrite")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("room", [0, 3])
def test_a_full_disk_loses_and_leaves_nothing(command, room, fails, monkeypatch):
    earlier_result(command)
    for out in ("old --overwrite", "new/out"):
        fill_disk(monkeypatch, room)
        fails(f"{COMMANDS[command]} -o {out}", "No space left")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_summary_that_cannot_be_printed_replaces_nothing(command, fails):
    earlier_result(command)
    full = io.TextIOWrapper(io.FileIO("/dev/full", "w"), write_through=True)
    with full, redirect_stdout(full):
        fails(f"{COMMANDS[command]} -o old --overwrite", "No space left")


def test_a_long_run_resumes_once_there_is_room(monkeypatch, capsys):
    monkeypatch.setattr(checkpoints, "_MOST_FILES", 1)
    line = ["classify", "in/a.fits", "in/0.fits", "in/1.fits", "-o", "out.csv", "-q"]
    with monkeypatch.context() as patch:
        fill_disk(patch, 2)
        assert main(line) == 1
    assert [path.suffix for path in Path(".out.csv.parts").iterdir()] == [".arrow"] * 2
    assert main(line) == 0
    assert "2 of them done by an earlier run" in capsys.readouterr().out
    assert sorted(map(str, Path().iterdir())) == ["in", "out.csv"]


@pytest.mark.parametrize(
    ("command", "option", "stale"),
    [
        ("classify", "--compare in/other.csv --label", "matches.csv"),
        ("classify", "--label", "kiel.png"),
        ("label", "--photometry gaia.csv", "cmd.png"),
        ("train", "--reference in/reference.csv", "model-reference.png"),
    ],
)
def test_overwriting_leaves_no_part_of_the_earlier_result(command, option, stale):
    Path("gaia.csv").write_text("obsid,Gmag,bp_rp0,parallax\n101,15,0.1,0.2\n")
    stars = pd.read_csv("in/stars.csv", sep=";")
    pd.concat([stars, stars]).to_csv("in/reference.csv", index=False)
    assert main(f"{COMMANDS[command]} -o fresh".split()) == 0
    assert main(f"{COMMANDS[command]} -o out {option}".split()) == 0
    assert Path("out", stale).exists()
    for folder in ("fresh", "out"):
        Path(folder, "notes.txt").write_text("mine")
    assert main(f"{COMMANDS[command]} -o out --overwrite".split()) == 0
    assert {x.name for x in Path("out").iterdir()} == {x.name for x in Path("fresh").iterdir()}


def test_an_input_with_the_name_of_a_result_is_not_removed():
    earlier_result("classify")
    Path("old/matches.csv").write_text("obsid,rv\n101,-120\n")
    assert main(f"{COMMANDS['classify']} -o old --overwrite --catalog old/matches.csv".split()) == 0
    assert Path("old/matches.csv").exists()


@pytest.mark.parametrize(
    ("line", "table"),
    [
        (f"{COMMANDS['classify']} --catalog", "obsid,rv\n101,-120\n102,about 5\n"),
        (f"{COMMANDS['label']} --tracks", "Teff,logg\n8000,3\n9000,about 3\n"),
    ],
)
def test_text_among_numbers_is_in_the_summary(line, table, capsys):
    Path("table.csv").write_text(table)
    assert main(f"{line} table.csv -o out".split()) == 0
    summary = Path("out/summary.txt").read_text()
    assert "that hold text, and were taken as missing: 1." in summary
    assert "1 spectrum" in summary
    assert "1 spectra" not in summary
    assert not capsys.readouterr().err


def test_a_model_runs_no_code(fails):
    spectra.load_model().save("good.npz")
    with np.load("good.npz") as arrays:
        np.savez("array.npz", **{**arrays, "credit": np.array(Touch(Path("ran")), object)})
    Path("whole.npz").write_bytes(pickle.dumps(Touch(Path("ran"))))
    for name in ("array.npz", "whole.npz"):
        fails(f"label in/a.fits -o out.csv --model {name}", "not a label model")
    assert not Path("ran").exists()


def test_an_unknown_option_of_train_is_named():
    with pytest.raises(OptionError, match=r"no option component\. Its settings are components"):
        spectra.train("in/stars.csv", component=4)


def test_a_compared_star_without_a_declination_is_counted(capsys):
    Path("other.csv").write_text("ra,dec\n150,40\n151,4.5-\n152,3\n")
    assert main(f"{COMMANDS['classify']} -o out.csv --compare other.csv".split()) == 0
    assert "without a position: 1" in capsys.readouterr().out
