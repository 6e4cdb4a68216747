"""Wall-clock time of every public function and command, on small and large inputs.

python benchmarks/everything.py [WORD ...]

With words, only the rows that have one of them. Each row has a process of its own. "Cold" is its
first call, with imports and compilation, "warm" its second, and "large" its third.
"""

import inspect
import io
import os
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path

import galmass

SIZES = {
    "stars": (300, 30_000),
    "checked": (300, 3000),
    "rows": (1000, 1_000_000),
    "spectra": (30, 3000),
    "training": (200, 2000),
}
# By the kind of input. `x` holds the inputs, and `png` draws figures to files.
CALLS = {
    "stars": {
        "`fit_mass`, power laws": "g.fit_mass(x.shell)",
        "`fit_mass`, NFW": "g.fit_mass(x.halo)",
        "The same without proper motions": "g.fit_mass(x.halo.filter(regex='^(?!pm)'))",
        "The same with a selection": "g.fit_mass(x.halo, selection='complete')",
        "The same with clusters too": "g.fit_mass([x.halo, g.tracers.globular_clusters()])",
        "`fit_jeans`": "g.fit_jeans(x.halo)",
        "`estimate_mass`": "g.estimate_mass(x.shell)",
        "`load_fit`": "g.load_fit(x.folder / 'fit.nc')",
        "`save`": "x.fit.save('saved.nc', overwrite=True)",
        "`summary`, `profile`": "x.fit.summary(), x.fit.profile()",
        "`mass` and both speeds, 50 radii": "x.fit.mass(R), x.fit.circular_speed(R), "
        "x.fit.escape_speed(R)",
        "`tracer_density`, `anisotropy`, 50 radii": "x.fit.tracer_density(R), x.fit.anisotropy(R)",
        "`moments`, `members`": "x.fit.moments(30), x.fit.members('stars')",
        "`to_arviz`": "x.fit.to_arviz()",
        "`compare`, with its plot": "png(g.compare(x.fit, x.fit).plot())",
        "`plot_profile`": "png(x.fit.plot_profile())",
        "`plot_speeds`": "png(x.fit.plot_speeds())",
        "`plot_tracers`": "png(x.fit.plot_tracers())",
        "`plot_corner`": "png(x.fit.plot_corner())",
        "`plot_check`": "png(x.fit.plot_check())",
    },
    "checked": {
        '`fit_mass`, `"published"`': "g.fit_mass(x.checked, 'published')",
        "`sensitivity`, with its plot": "png(x.quick.sensitivity().plot())",
        "`validate`, with its plot": "png(x.quick.validate().plot())",
        "`Snapshot.recover`, with its plot": "png(x.galaxy.recover([50, 60], "
        "n=len(x.checked)).plot())",
    },
    "rows": {
        "`mock_catalog`": "g.dynamics.mock_catalog(x.rows)",
        "`Snapshot.read`, `observe`": "g.Snapshot.read(x.folder / 'galaxy.parquet').observe()",
        "`read_catalog`, CSV": "g.tracers.read_catalog(x.folder / 'survey.csv', tracer='bhb')",
        "`select`, with `kept`": "g.tracers.select(x.survey, tracer='bhb').kept",
        "`systemic_velocities`": "g.tracers.rr_lyrae.systemic_velocities(x.epochs)",
        "`satellite_of`, `satellites`": "g.tracers.satellite_of(*x.places), g.tracers.satellites()",
        "`sagittarius_coordinates`, `extinction`": "g.tracers.sagittarius_coordinates("
        "*x.places[:2]), g.tracers.extinction(x.survey.ebv, 'gaia_g', 0.1)",
        "`plot_sky`": "png(g.plots.plot_sky(x.sample))",
        "`plot_distances`": "png(g.plots.plot_distances(x.sample))",
        "`plot_velocities`": "png(g.plots.plot_velocities(x.sample))",
        "`plot_completeness`": "png(g.plots.plot_completeness(x.epochs))",
    },
    "spectra": {
        "`read`": "g.spectra.read(x.files)",
        "`classify`": "g.spectra.classify(x.files)",
        "`classify_survey`": "g.spectra.classify_survey(x.files, 'out.fits', overwrite=True)",
        "`line_indices`": "g.spectra.line_indices(x.files)",
        "`balmer_profiles`": "g.spectra.balmer_profiles(x.files)",
        "`label`, with colours": "g.spectra.label(x.files, x.folder / 'gaia.csv')",
        "`unique_stars`, `disc_or_halo`, `spectra.compare`": "g.spectra.unique_stars(x.table), "
        "g.spectra.disc_or_halo(x.table), g.spectra.compare(x.table, x.folder / 'gaia.csv')",
        "`plot_indices`, `plot_selection`": "png(g.plots.plot_indices(x.table), "
        "g.plots.plot_selection(x.table))",
        "`plot_spectrum`, `plot_fit`": "png(g.plots.plot_spectrum(x.file), "
        "g.plots.plot_fit(x.file))",
        "The five plots of labels": "png(*(plot(x.table) for plot in (g.plots.plot_labels, "
        "g.plots.plot_kiel, g.plots.plot_metallicity, g.plots.plot_cmd, g.plots.plot_rotation)))",
    },
    "training": {
        "`train`, with its two plots": "png(g.plots.plot_predictions(t := g.spectra.train(GRID, "
        "size=x.training)), g.plots.plot_scatter(t))",
        "`load_model`, `save`": "g.spectra.load_model().save('model.npz', overwrite=True)",
    },
}
COMMANDS = {
    "": ["--help", "demo"],
    "stars": ["fit {}/shell.parquet", "fit {}/halo.parquet"],
    "rows": ["select {}/survey.csv --tracer bhb"],
    "spectra": ["classify {}/spectra", "label {}/spectra --photometry {}/gaia.csv"],
    "training": ["train GRID --size SIZE"],
}
GRID = Path(os.environ["GALMASS_DATA"], "grid/a_star_grid.fits").resolve()


def write_inputs(folder, size):
    import pandas as pd
    import tracer_speed

    from galmass.dynamics import NFW, Bent, Plummer, SolarFrame, mock_catalog

    from support import survey_mocks

    stars, checked, rows, spectra, _ = (sizes[size] for sizes in SIZES.values())
    bent = Bent(NFW(1.2e12, 11) + Plummer(6e10, 3.5), 2.3, 4.5, 25, 0.7, 0.4)
    tables = {
        "shell": mock_catalog(stars, r_range=(45, 110), stragglers=0.02, seed=11),
        "halo": mock_catalog(stars, bent, r_range=(15, 100), stragglers=0.02, seed=12),
        "checked": mock_catalog(checked, r_range=(50, 110), seed=13),
        "survey": tracer_speed.survey(rows, seed=14),
        "epochs": tracer_speed.epochs(rows, seed=15),
    }
    true = mock_catalog(max(rows, 10 * checked), r_range=(45, 130), distance_error=0, seed=16)
    place = [true[name] for name in ("ra", "dec", "distance")]
    motion = [true[f"true_{name}"] for name in ("radial_velocity", "pmra", "pmdec")]
    galaxy = [*SolarFrame().position(*place).T, *SolarFrame().space_velocity(*place, *motion).T]
    galaxy = pd.DataFrame(dict(zip(["x", "y", "z", "vx", "vy", "vz"], galaxy, strict=True)))
    folder.mkdir()
    for name, table in (tables | {"galaxy": galaxy.assign(mass=1e12 / len(galaxy))}).items():
        table.to_parquet(folder / f"{name}.parquet")
    tables["survey"].to_csv(folder / "survey.csv", index=False)
    for name, stars in [("fit", "halo"), ("quick", "checked")]:
        galmass.fit_mass(tables[stars], progress=False).save(folder / f"{name}.nc")
    survey_mocks.write_survey(folder, spectra, seed=17)
    table = galmass.spectra.classify(folder / "spectra", label=True, colors=folder / "gaia.csv")
    table.to_parquet(folder / "table.parquet")


class Inputs:
    """Each is read when it is first asked for."""

    def __init__(self, folder, size):
        self.folder, self.rows, self.training = folder, SIZES["rows"][size], SIZES["training"][size]
        self.files, self.file = folder / "spectra", folder / "spectra" / "000001.fits"

    def __getattr__(self, name):
        import pandas as pd

        if name in ("fit", "quick"):
            vars(self)[name] = galmass.load_fit(self.folder / f"{name}.nc")
        else:
            vars(self)[name] = pd.read_parquet(self.folder / f"{name}.parquet")
        return vars(self)[name]

    @cached_property
    def sample(self):
        return galmass.tracers.select(self.survey, tracer="bhb")

    @cached_property
    def places(self):
        return self.survey["ra"], self.survey["dec"], 10 ** (self.survey["g"] / 5 - 2.1)

    @cached_property
    def galaxy(self):
        return galmass.Snapshot.read(self.folder / "galaxy.parquet")


def png(*figures):
    from matplotlib import pyplot

    for figure in figures:
        figure.savefig(io.BytesIO(), format="png")
        pyplot.close(figure)


def time_call(code, folder):
    """Runs in a new process, and prints the three times."""
    small, large = (Inputs(Path(folder, str(size)), size) for size in (0, 1))
    for inputs in (small, small, large):
        for word in code.split("x.")[1:] if inputs is large else ():
            getattr(inputs, word[: next(i for i, c in enumerate(word + ".") if not c.isalpha())])
        names = {"g": galmass, "x": inputs, "png": png, "R": range(15, 115, 2), "GRID": GRID}
        start = time.perf_counter()
        eval(code, names)
        print(time.perf_counter() - start)


def run(folder, *arguments, cache=""):
    environment = os.environ | {
        "MPLBACKEND": "agg",
        "XDG_CACHE_HOME": str(folder / "cache" / cache),
    }
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=folder, env=environment, capture_output=True
    )
    if done.returncode:
        sys.exit(done.stderr.decode()[-2000:])
    return time.perf_counter() - start, done.stdout


def time_command(line, folder, kind):
    """With an empty cache, again, and on the large input."""
    for size in (0, 0, 1) if kind else (0, 0):
        words = line.replace("{}", str(size)).replace("SIZE", str(SIZES["training"][size])).split()
        words = [GRID if word == "GRID" else word for word in words]
        more = {"--help": [], "demo": ["-o", "demo"]}.get(line, ["-o", words[0], "--overwrite"])
        yield run(folder, "-m", "galmass", *words, *more, cache=str(abs(hash(line))))[0]


def untimed():
    """Public functions that no row calls."""
    homes = galmass, galmass.tracers, galmass.spectra, galmass.plots
    names = {n for home in homes for n in home.__all__ if inspect.isfunction(getattr(home, n))}
    names |= {n for n, f in vars(galmass.Fit).items() if inspect.isfunction(f) and n[0] != "_"}
    names.remove("potential_table")  # a part of `save`
    code = " ".join(call for calls in CALLS.values() for call in calls.values())
    return sorted(name for name in names if f".{name}" not in code)


def main(folder, words):
    from common import header, row

    def show(name, times):
        cells = [f"{t:.{2 if t < 1 else 1 if t < 10 else 0}f}" for t in times]
        row(name, *cells, *[""] * (3 - len(cells)))

    def title(kind):
        return "{:,} and {:,} ".format(*SIZES[kind]) + kind if kind else "No input"

    for size in (0, 1):
        write_inputs(folder / str(size), size)
    print("Not timed:", untimed())
    header("Seconds", "Cold", "Warm", "Large")
    show("`import galmass`, with Python's start", [run(folder, "-c", "import galmass")[0]])
    for kind in COMMANDS | CALLS:
        row(f"**{title(kind)}**", "", "", "")
        for name, code in CALLS.get(kind, {}).items():
            if not words or any(word in name for word in words):
                show(name, map(float, run(folder, __file__, "--call", code, folder)[1].split()))
        for line in COMMANDS.get(kind, []):
            if not words or any(word in line for word in words):
                show(f"`galmass {line.replace('{}/', '')}`", time_command(line, folder, kind))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        time_call(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as name:
            main(Path(name), sys.argv[1:])
