"""`nox` runs the linters, builds the manual, runs the tests and tries real installs."""

import tempfile
from pathlib import Path

import nox

ROOT = Path(__file__).parent.resolve()


@nox.session
def lint(session):
    session.install(".[lint]")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")


@nox.session
def docs(session):
    session.install(".[docs]")
    session.run("sphinx-build", "-W", "docs", "docs/_build")


@nox.session
def tests(session):
    session.install(".[test]")
    session.run("pytest", "-m", "", *session.posargs)  # with the studies


@nox.session
@nox.parametrize("source", ["wheel", "git"], ids=["wheel", "git"])
def install(session, source):
    """Install a wheel, or the last commit, outside the checkout, and use it with no network."""
    with tempfile.TemporaryDirectory() as name:
        folder, package = Path(name), f"git+{ROOT.as_uri()}"
        if source == "wheel":
            session.install("build")
            session.run("python", "-m", "build", "--outdir", name, ROOT, silent=True)
            (package,) = folder.glob("*.whl")
            session.log(f"The wheel takes {package.stat().st_size / 1e6:.2f} MB")
            if package.stat().st_size >= 5e6:
                session.error("It must be under 5 MB")
        python = folder / "venv" / "bin" / "python"
        with session.chdir(folder):
            session.run("python", "-m", "venv", "venv")
            session.run(python, "-m", "pip", "install", "-q", package, external=True)
            session.run(python, "-I", ROOT / "tools" / "try_offline.py", external=True)
