"""CPU time for each spectrum on one core, beside laspec, scipy and unzipping alone.

python3.11 -m venv .venv-laspec
.venv-laspec/bin/pip install -r benchmarks/laspec-requirements.txt
python benchmarks/spectra_speed.py .venv-laspec/bin/python
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import header, row
from threadpoolctl import threadpool_limits

from galmass import spectra

from support import balmer_peer
from support.survey_files import data_file

COPIES, TWO = 200, ["Hgamma", "G4300"]


def each(function, count):
    """The best of three runs, in ms."""
    function()
    times = []
    for _ in range(3):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return 1e3 * min(times) / count


def laspec(python, files):
    """Its median times for reading and for the two indices, in ms."""
    ours = spectra.line_indices(files, TWO, clean=False)
    job = {"files": list(zip(files, ours["radial_velocity"] / 299_792.458, strict=True))}
    job["bands"] = [spectra.BANDS[name] for name in TWO]
    output = subprocess.run(
        [python, Path(__file__).with_name("laspec_peer.py")],
        input=json.dumps(job),
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        text=True,
        capture_output=True,
        check=True,
    ).stdout
    found = json.loads(output.splitlines()[-1])
    gap = np.abs(ours[[f"EW_{name}" for name in TWO]].to_numpy() - found["widths"]).max()
    print(f"The indices differ from laspec's by at most {gap:.1e} A.")
    return 1e3 * np.median(found["read"]), 1e3 * np.median(found["indices"])


def against_peers(python):
    folder = data_file("spectra")
    files = sorted(map(str, folder.glob("lamost_dr8/*.gz")))
    reading, indices = laspec(python, files)
    many, held = files * COPIES, spectra.read(files * COPIES)
    table = spectra.classify(held)
    a_stars, others = held[table["A_star"].to_numpy()], table["file"][~table["A_star"]].tolist()
    survey = others + a_stars.records["file"][: len(others) // 49].tolist()
    ids = np.append(table["obsid"], 10**10 + np.arange(10**5))
    catalog = pd.DataFrame({"obsid": ids, "rv": np.resize(table["radial_velocity"], len(ids))})

    few = a_stars[: len(a_stars) // COPIES]
    at_rest = few.wavelength / (1 + few.records["velocity"][:, None] / 299_792.458)
    pairs = [
        (w[good], f[good].astype(float))
        for w, f, good in zip(at_rest, few.flux, few.flux > 0, strict=True)
    ]
    scipy = each(lambda: [balmer_peer.measure(*pair) for pair in pairs * 5], 5 * len(pairs))
    floor = each(
        lambda: [len(gzip.decompress(Path(name).read_bytes())) for name in many], len(many)
    )

    header("Step", "galmass [ms]", "Peer", "Peer [ms]", "Faster by")
    whole, options = ("laspec: read, two indices", reading + indices), {"progress": False}
    for step, function, source, (peer, theirs) in [
        ("Files to classes, half of them A stars", spectra.classify, many, whole),
        (
            "The same, with a catalog",
            lambda x, **k: spectra.classify(x, catalog=catalog, **k),
            many,
            whole,
        ),
        ("Files to classes, 2% A stars", spectra.classify, survey, whole),
        (
            "The same, against the floor",
            spectra.classify,
            survey,
            ("`gzip.decompress` alone", floor),
        ),
        (
            "Two indices in memory",
            lambda x, **k: spectra.line_indices(x, TWO, **k),
            held,
            ("laspec", indices),
        ),
        (
            "The same, not cleaned",
            lambda x, **k: spectra.line_indices(x, TWO, clean=False, **k),
            held,
            ("laspec", indices),
        ),
        (
            "Balmer step in memory",
            spectra.balmer_profiles,
            a_stars,
            ("NumPy and `curve_fit`", scipy),
        ),
    ]:
        ours = each(lambda f=function, x=source: f(x, **options), len(source))
        row(
            step,
            f"{ours:.3g}",
            peer,
            f"{theirs:.3g}",
            f"{theirs / ours:,.{int(theirs < 10 * ours)}f}x",
        )


def other_inputs():
    folder = data_file("spectra")
    header("`classify` of", "ms a spectrum")
    for name, pattern, copies in [
        ("LAMOST tables, gzipped", "lamost_dr9/*", 500),
        ("LAMOST, not gzipped", "lamost_dr7/*", 500),
        ("SDSS and BOSS", "sdss/*", 200),
        ("DESI, five fibres a file", "desi/*", 100),
        ("MILES", "miles/*.fits", 20),
        ("One LAMOST file, of a BHB star", "lamost_dr8/*sp04-075*", 1),
    ]:
        files = sorted(folder.glob(pattern)) * copies
        rows = len(spectra.classify(files, progress=False))
        row(name, f"{each(lambda x=files: spectra.classify(x, progress=False), rows):.2g}")

    header("A new process", "Seconds")
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "galmass", "classify", folder, "-q", "-o"]
        for name, words in {
            "`classify` in Python, 295 files": [
                sys.executable,
                "-c",
                "import galmass, sys; galmass.spectra.classify(sys.argv[1])",
                folder,
            ],
            "`galmass classify`, to Parquet": [*command, f"{scratch}/out.parquet"],
            "To a folder, with plots": [*command, f"{scratch}/out"],
        }.items():
            start = time.perf_counter()
            subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
            row(name, f"{time.perf_counter() - start:.1f}")


def against_curve_fit():
    folders = [data_file("spectra") / name for name in ("miles", "stelib", "sdss", "lamost_dr*")]
    everything = spectra.read(folders)
    stars = everything[spectra.classify(everything)["A_star"].to_numpy()]
    excess = balmer_peer.excess_squares(stars)
    header("Lines of real A stars", "As good as `curve_fit`, to 1e-6", "Better by 1e-4")
    row(len(excess), f"{np.mean(excess < 1e-6):.1%}", f"{np.mean(excess < -1e-4):.1%}")


if __name__ == "__main__":
    with threadpool_limits(1):
        against_peers(sys.argv[1])
        other_inputs()
        against_curve_fit()
