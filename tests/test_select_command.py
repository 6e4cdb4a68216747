"""`galmass select`, and the plots of a sample."""

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from matplotlib import pyplot
from matplotlib.image import imread
from numpy.testing import assert_allclose
from test_bhb import FORMS, PLACE, TRUE
from test_rr_lyrae import light_curves, survey

from galmass import plots
from galmass.cli import main
from galmass.tables import SUFFIXES
from galmass.tracers import cuts, read_catalog, select


@pytest.fixture
def command(catalog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    catalog.assign(**{"=note": "Boötes", "plate": "007"}).to_csv("in.csv", index=False)
    return lambda line: main(["select", *line.split()])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_holds_the_sample_and_reads_back(command, catalog, suffix, capsys):
    assert command(f"in.csv -o new/out{suffix}") == 0
    expected = select(catalog)
    assert expected.summary() in capsys.readouterr().out
    stars = read_catalog(f"new/out{suffix}").stars
    pd.testing.assert_series_equal(stars.source_id, expected.kept.source_id, check_index=False)
    assert_allclose(stars.iloc[:, 2:13], expected.kept.iloc[:, 2:13])


def test_other_columns_come_along_and_text_stays_text(command):
    assert command("in.csv -o out.csv") == command("in.csv -o out.fits") == 0
    text, binary = pd.read_csv("out.csv", dtype=str), Table.read("out.fits")
    assert (text["'=note"][0], text["plate"][0]) == ("Boötes", "007")
    assert "'=runaway<b>" in set(text["name"])
    assert (binary["distance"].unit, binary["true_distance"].dtype.kind) == ("kpc", "f")
    removed = pd.read_csv("out-removed.csv", index_col="row")
    assert (len(removed) + len(text), removed.reason[0]) == (300, "no distance")


def test_a_folder_gets_the_flow_and_the_plots(command, catalog, tmp_path):
    catalog[5:9].to_csv("members.csv")
    line = "in.csv -o out --clean paper --sagittarius band --members members.csv --r-range 60 90"
    assert command(line) == 0
    recipe = (
        cuts.sagittarius("band") + cuts.PAPER.without("Sag") + cuts.listed_members(catalog[5:9])
    )
    flow = select(catalog, recipe, r_range=(60, 90)).flow
    assert pd.read_csv("out/cut_flow.csv").removed.tolist() == flow.removed.tolist()
    assert all(imread(f"out/{name}.png").std() > 0 for name in ("sky", "distances", "velocities"))
    assert not (tmp_path / "out" / "completeness.png").exists()


def test_candles_and_their_options(command):
    pd.DataFrame(PLACE | FORMS["magnitudes"]).drop(columns="ebv").to_csv("bhb.csv")
    assert command("bhb.csv -o bhb --tracer BHB --ebv 0.05 --clean none") == 0
    assert_allclose(pd.read_csv("bhb/sample.csv").distance, TRUE, rtol=1e-4)
    survey(60)[0].to_csv("rrl.csv")
    assert command("rrl.csv -o rrl --tracer rr_lyrae --template hbeta") == 0
    assert imread("rrl/completeness.png").std() > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("in.csv -o in.csv --overwrite", "would replace in.csv"),
        ("in.csv -o taken.csv", "taken-removed.csv: It exists already; give --overwrite"),
        ("in.csv -o out.xlsx", "or end in one of"),
        ("in.csv -o out --template fe", "--template needs --tracer rr_lyrae"),
        ("in.csv -o out --column distance=", "--tracer bhb or --tracer rr_lyrae"),
        ("in.csv -o out --members absent.csv", "no such file"),
    ],
)
def test_mistakes_write_nothing(command, tmp_path, capsys, line, message):
    (tmp_path / "taken-removed.csv").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert command(line) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_empty_sample_is_written_and_plotted(command):
    assert (
        command("in.csv -o out --r-range 500 600")
        == command("in.csv -o out.fits --r-range 500 600")
        == 0
    )
    assert pd.read_csv("out/sample.csv").empty


def test_plots_show_every_row_that_has_a_place(catalog, fit):
    sample = select(catalog)
    removed, kept = plots.plot_sky(sample).axes
    assert sum(len(dots.get_offsets()) for dots in removed.collections) == len(sample.removed) - 1
    x, y = np.degrees(kept.collections[0].get_offsets()).T
    assert_allclose(np.sort([180 - x, y]), np.sort(sample.kept[["ra", "dec"]].to_numpy().T))
    steps = plots.plot_distances(sample).axes[0].patches
    assert (steps[0].get_data()[0].sum(), steps[-1].get_data()[0].sum()) == (299, len(sample.kept))
    dots = plots.plot_velocities(fit).axes[1].collections[-1].get_offsets()
    assert_allclose(np.sort(dots[:, 0]), np.sort(fit.stars.distance[fit.stars.used]))


def test_the_completeness_plot_marks_the_limit():
    figure = plots.plot_completeness(light_curves(20_000, (19.5, 30)))
    assert figure.axes[0].lines[1].get_xdata()[0] == pytest.approx(19.5, abs=0.15)
    assert len(figure.axes[1].lines) == 1
