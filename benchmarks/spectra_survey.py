"""`galmass classify` on a survey of 100,000 files: workers, memory, and runs that are killed.

The files are links to the gzipped LAMOST spectra, and 2% are A stars, as in the survey. Give
another number of files as an argument.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from common import header, row

from galmass import spectra

from support.survey_files import data_file


def make_survey(folder, count):
    table = spectra.classify(data_file("spectra/lamost_dr[5689]/*.gz"))
    kinds = [
        [shutil.copy(name, folder / f".{i}") for i, name in table["file"][rows].items()]
        for rows in (~table["A_star"], table["A_star"])
    ]
    for i in range(count):
        if i % 2500 == 0:
            (plate := folder / f"plate{i // 2500:05}").mkdir()
        kind, n = (kinds[1], i // 50) if i % 50 == 0 else (kinds[0], i)
        (plate / f"spec-{i:08}.fits.gz").symlink_to(kind[n % len(kind)])


def workers_of(process):
    return [child for child in process.children(True) if "spawn_main" in " ".join(child.cmdline())]


def run(folder, output, workers, kill=None, after=0.0):
    """Seconds, and the peak memory in MB of the command and of a worker."""
    words = [sys.executable, "-m", "galmass", "classify", folder, "-o", output, "-q", "--workers"]
    start, own, worker = time.perf_counter(), 0, 0
    process = psutil.Popen([*words, str(workers)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            own = max(own, process.memory_info().rss)
            worker = max([worker, *(one.memory_info().rss for one in workers_of(process))])
            if kill and time.perf_counter() - start > after:
                for victim in workers_of(process)[:1] if kill == "worker" else [process]:
                    victim.kill()
                kill = None
        with suppress(psutil.TimeoutExpired):
            process.wait(0.5)
    return time.perf_counter() - start, own / 1e6, worker / 1e6


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (folder := scratch / "survey").mkdir()
        make_survey(folder, count)
        header(f"{count:,} files", "Seconds", "Command [MB]", "Worker [MB]", "Same table")
        times = {}

        def show(label, file, workers, *kill):
            times[label], own, worker = run(folder, scratch / file, workers, *kill)
            read = pd.read_parquet
            same = (scratch / file).exists() and read(scratch / file).equals(
                read(scratch / "1.parquet")
            )
            row(
                label,
                f"{times[label]:.1f}",
                f"{own:.0f}",
                f"{worker:.0f}",
                same if (scratch / file).exists() else "no table",
            )

        show("One worker", "1.parquet", 1)
        show("Two workers", "2.parquet", 2)
        ratio, half = times["One worker"] / times["Two workers"], times["Two workers"] / 2
        if count <= 100_000:
            show("Two, one of them killed midway", "3.parquet", 2, "worker", half)
            show("Two, the command killed midway", "4.parquet", 2, "command", half)
            show("The same command again", "4.parquet", 2)
        print(f"\nTwo workers are {ratio:.2f} times as fast as one.")
