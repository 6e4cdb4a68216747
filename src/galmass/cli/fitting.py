"""`galmass fit`: a fit and its checks, or those of a simulated galaxy."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import galmass
from galmass import storage, tracers
from galmass.cli.catalogs import Outputs, catalog_options, check_outputs, recipe, write_outputs
from galmass.cli.outputs import png, write_text
from galmass.errors import GalmassError, OptionError
from galmass.estimator import estimate
from galmass.jeans import Jeans
from galmass.population import only
from galmass.result import Fit
from galmass.tables import write_table
from galmass.trust.comparison import Comparison
from galmass.trust.refits import assumed_density
from galmass.trust.validation import mocks_option

_REFLEXES = {"fit": True, "none": False}

Files = dict[str, Callable[[Any, BinaryIO], Any]]  # by name, what writes each from one result

_FIT: Files = {
    "summary.txt": lambda fit, f: write_text(fit.summary(), f),
    "profile.csv": lambda fit, f: write_table(fit.profile(), f),
    "stars.csv": lambda fit, f: write_table(fit.stars, f),
    "fit.nc": lambda fit, f: f.write(storage.encode(fit)),
    "profile.png": lambda fit, f: png(f, fit.plot_profile),
    "speeds.png": lambda fit, f: png(f, fit.plot_speeds),
    "tracers.png": lambda fit, f: png(f, fit.plot_tracers),
    "corner.png": lambda fit, f: png(f, fit.plot_corner),
    "check.png": lambda fit, f: png(f, fit.plot_check),
}


def _report(name: str) -> Files:
    return {
        f"{name}.txt": lambda report, f: write_text(report.summary(), f),
        f"{name}.csv": lambda report, f: write_table(report.table, f),
        f"{name}.png": lambda report, f: png(f, report.plot),
    }


def fit(args: argparse.Namespace) -> None:
    """If a check cannot be made, the rest is written before the error is raised."""
    if args.snapshot:
        return _recover(args)
    _refuse(args, ["inner_limits", "azimuth", "stars"], "needs --snapshot")
    checks = _checks(args)
    _check_files(args, _FIT, *(files for files, _ in checks.values()))
    result = galmass.fit_mass(
        args.files,
        args.model,
        selection=_selection(args),
        clean=recipe(args, "paper" if args.model == "published" else "default"),
        priors=dict(args.prior),
        check_motions=args.check_motions,
        progress=not args.quiet,
        **_fit_options(args),
        **catalog_options(args),
    )
    print(result.summary(), flush=True)
    outputs, failures = _outputs(args.output, _FIT, result), []
    for option, (files, check) in checks.items():
        try:
            report = check(result)
        except GalmassError as error:
            failures.append(f"{option}: {error}")
        else:
            print(f"\n{report.summary()}", flush=True)
            outputs |= _outputs(args.output, files, report)
    write_outputs(outputs, args)
    reports = (args.output / f"{name}.txt" for name in ("comparison", "sensitivity", "validation"))
    if stale := [path.stem for path in reports if path.exists() and path not in outputs]:
        print(f"The files of the {' and '.join(stale)} there are from an earlier fit.")
    if failures:
        raise GalmassError(" ".join(failures))


def _checks(args: argparse.Namespace) -> dict[str, tuple[Files, Callable[[Fit], Any]]]:
    """By option, the files of each check that was asked for, and what makes it."""
    progress, checks = not args.quiet, dict[str, Any]()
    if args.jeans:
        if len(args.files) > 1:
            raise OptionError("--jeans takes one file, as each kind of tracer gives its own mass.")
        files = _report("comparison") | {
            "jeans.txt": lambda found, f: _FIT["summary.txt"](found.results["jeans"], f),
            "jeans.nc": lambda found, f: _FIT["fit.nc"](found.results["jeans"], f),
        }
        checks["--jeans"] = files, partial(_other_methods, progress=progress)
    if args.sensitivity or args.split_by:
        test = partial(Fit.sensitivity, by=args.split_by, progress=progress)
        checks["--sensitivity"] = _report("sensitivity"), test
    if args.validate or args.mocks is not None:
        files = _report("validation")
        files["validation-checks.csv"] = lambda report, f: write_table(report.checks, f)
        mocks = args.mocks and mocks_option(args.mocks)
        checks["--validate"] = files, partial(Fit.validate, mocks=mocks, progress=progress)
    return checks


def _other_methods(fit: Fit, progress: bool) -> Comparison:
    """On the very stars of the fit."""
    assert fit.job
    job, group = fit.job, only(fit.job.groups, "A Jeans fit")
    if fit.settings["slope_source"] == "given" and not group.options.slope:  # by --prior
        density = assumed_density(fit.settings) or group.density
        group = group._replace(density=density, options=replace(group.options, slope=density))
    sampler = "nuts" if job.sampler == "latent" else job.sampler
    results: list[Any] = [
        fit,
        replace(job, method=Jeans(), groups=[group], sampler=sampler).run(progress),
    ]
    try:
        results.append(estimate(group, job.observed[0][0]))
    except GalmassError as error:
        print(f"\nThe estimator is left out. {error}")
    return galmass.compare(*results)


def _recover(args: argparse.Namespace) -> None:
    reading = ["column", "unit", "tracer", "calibration", "ebv", "template", "confirmed"]
    reading += ["velocity_frame", "delimiter"]
    others = ["magnitude", "sensitivity", "split_by", "validate", "mocks", "members", "sagittarius"]
    others += ["r_range", "clean", *(["model", "prior"] if args.jeans else [])]
    _refuse(args, reading + others, "does not go with --snapshot" + " and --jeans" * args.jeans)
    if len(args.files) > 1:
        raise OptionError("--snapshot takes one file.")
    files = _report("recovery") | {"stars.csv": lambda found, f: write_table(found.catalog, f)}
    _check_files(args, files)
    options = {k: v for k, v in _fit_options(args).items() if v is not None}
    options |= {} if args.jeans else {"model": args.model, "priors": dict(args.prior)}
    if args.slope and not args.selection:
        options["selection"] = None
    given = {
        "inner": args.inner_limits,
        "azimuth": args.azimuth,
        "n": args.stars,
        "magnitude_limits": args.magnitude_limits,
        "absolute_magnitude": args.absolute_magnitude,
        "distance_error": args.distance_error,
        "frame": catalog_options(args)["frame"],
    }
    recovery = galmass.Snapshot.read(args.files[0]).recover(
        jeans=args.jeans,
        options=options,
        progress=not args.quiet,
        seed=args.seed,
        **{name: value for name, value in given.items() if value is not None},
    )
    print(recovery.summary(), flush=True)
    write_outputs(_outputs(args.output, files, recovery), args)


def _refuse(args: argparse.Namespace, options: list[str], why: str) -> None:
    for name in options:
        if (value := getattr(args, name)) is not None and value is not False and value != []:
            raise OptionError(f"--{name.replace('_', '-')} {why}.")


def _fit_options(args: argparse.Namespace) -> dict[str, Any]:
    names = "distance_scale_error", "slope", "sampler", "chains", "draws", "seed"
    reflex = _REFLEXES.get(args.reflex, args.reflex)
    return {"reflex": reflex, **{name: getattr(args, name) for name in names}}


def _selection(args: argparse.Namespace) -> tracers.Selection | None:
    limits = args.magnitude_limits, args.magnitude, args.absolute_magnitude
    return tracers.Selection(None, *limits) if args.selection or limits != (None,) * 3 else None


def _outputs(folder: Path, files: Files, result: Any) -> Outputs:
    return {folder / name: partial(write, result) for name, write in files.items()}


def _check_files(args: argparse.Namespace, *each: Files) -> None:
    outputs = _outputs(args.output, {n: w for files in each for n, w in files.items()}, None)
    check_outputs(outputs, args.files, args)
