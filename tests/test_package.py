import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import galmass

SOURCE, ROOT = Path(galmass.__file__).parent, Path(__file__).parent.parent
FILES_AND_PLOTS = {"matplotlib", "h5netcdf", "h5py", "pyarrow", "astropy.io"}


def list_imports(directory):
    for path in directory.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("package", "layers", "banned"),
    [
        ("dynamics", set(), FILES_AND_PLOTS | {"numpyro"}),
        ("tracers", {"dynamics"}, {"numpyro", "matplotlib"}),
        ("spectra", {"dynamics", "tracers", "files", "tables"}, {"numpyro", "matplotlib"}),
        ("inference", {"dynamics", "tracers"}, FILES_AND_PLOTS),
    ],
)
def test_imports_run_one_way(package, layers, banned):
    names = set(list_imports(SOURCE / package))
    ours = {name.split(".")[1] for name in names if name.startswith("galmass.")}
    assert package in ours
    assert ours <= {
        package,
        "__version__",
        "errors",
        "instability_strip",
        "lazy",
        "option_syntax",
        *layers,
    }
    assert not [name for name in names if name.startswith(tuple(banned))]


def test_tests_import_no_benchmark():
    benchmarks = {path.stem for path in (ROOT / "benchmarks").glob("*.py")} - {"support"}
    imported = {name.split(".")[0] for name in list_imports(ROOT / "tests")}
    assert "common" in benchmarks
    assert not imported & {*benchmarks, "benchmarks"}


def test_importing_loads_no_heavy_library():
    code = (
        "import sys, galmass.cli; print({'numpy', 'jax', 'astropy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_spectra_and_tracers_are_measured_without_jax():
    code = (
        "import sys, galmass as g; g.spectra.label, g.tracers.select; print('jax' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_public_names():
    errors = {"CatalogError", "ConvergenceError", "FitFileError", "GalmassError", "OptionError"}
    errors |= {"ModelFileError", "SpectrumError"}
    layers = {"dynamics", "plots", "spectra", "tracers"}
    assert set(galmass.__all__) == errors | layers | {
        "Fit",
        "Model",
        "Population",
        "Snapshot",
        "compare",
        "estimate_mass",
        "fit_jeans",
        "fit_mass",
        "load_fit",
    }
    assert all(getattr(galmass, name) for name in galmass.__all__)
    for layer in (getattr(galmass, name) for name in layers):
        assert all(getattr(layer, name) for name in layer.__all__)
    assert not hasattr(galmass, "fit_mas")


def test_every_public_signature_can_be_shown():
    """Notebooks ask for them, and Python then evaluates their annotations."""
    homes = galmass, galmass.dynamics, galmass.plots, galmass.spectra, galmass.tracers
    public = [getattr(home, name) for home in homes for name in home.__all__]
    public += [member for x in public if inspect.isclass(x) for member in vars(x).values()]
    assert len([str(inspect.signature(x)) for x in public if inspect.isfunction(x)]) > 100


def test_links_in_the_manual_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
