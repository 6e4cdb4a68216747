"""Distances, frames and cuts against astropy doing the same; and each way in, small and large.

python benchmarks/tracer_speed.py [ROWS ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from astropy import units as u
from astropy.coordinates import Angle, Galactocentric, SkyCoord
from astropy.io import fits
from common import header, row

from galmass import tracers
from galmass.tracers import cuts, published


def survey(n, seed=0):
    """BHB stars at 5 to 120 kpc, with photometry in place of distances."""
    rng = np.random.default_rng(seed)
    g, ones = rng.uniform(14, 21, n), np.ones(n)
    return pd.DataFrame(
        {
            "source_id": rng.integers(10**17, 7 * 10**18, n),
            "ra": rng.uniform(0, 360, n),
            "dec": np.degrees(np.arcsin(rng.uniform(-1, 1, n))),
            "g": g,
            "r": g + rng.uniform(-0.05, 0.28, n),
            "ebv": rng.exponential(0.04, n),
            "radial_velocity": rng.normal(0, 150, n),
            "radial_velocity_error": 5 * ones,
            "pmra": rng.normal(0, 1, n),
            "pmdec": rng.normal(-1, 1, n),
            "pmra_error": 0.2 * ones,
            "pmdec_error": 0.2 * ones,
        }
    )


def with_galmass(table, paper):
    return tracers.select(table, "paper" if paper else "default", tracer="bhb").stars["used"]


def with_astropy(table, paper, repeats):
    """The same recipe as a user would write it. It tries each star's nearest satellite only."""
    ebv = table["ebv"].to_numpy()
    g = table["g"].to_numpy() - 3.214 * ebv
    c = g - table["r"].to_numpy() + 2.165 * ebv
    quartic = np.polyval([113.569, 29.1128, 2.729, -0.392, 0.566], c)
    d = 10 ** ((g - np.where(c < -0.05, quartic, 0.564 - 0.5 * c)) / 5 - 2)
    sky = SkyCoord(table["ra"].to_numpy() * u.deg, table["dec"].to_numpy() * u.deg)
    motion = paper and {
        "pm_ra_cosdec": table["pmra"].to_numpy() * u.mas / u.yr,
        "pm_dec": table["pmdec"].to_numpy() * u.mas / u.yr,
        "radial_velocity": table["radial_velocity"].to_numpy() * u.km / u.s,
    }
    galactic = SkyCoord(sky.ra, sky.dec, d * u.kpc, **(motion or {})).transform_to(Galactocentric())
    x, y, z = galactic.cartesian.xyz.value
    keep = (c > -0.3) & (c < 0) & (np.sqrt(x**2 + y**2 + z**2) > (50 if paper else 15))
    blur, v_gsr = (0 if paper else 3 * 0.06), np.zeros(len(d))
    if paper:
        v, sight = galactic.velocity.d_xyz.value, np.array([x + 8.122, y, z - 0.0208]) / d
        v_gsr = np.sum(v * sight, axis=0)
        keep &= (np.abs(x * v[1] - y * v[0]) < 500 * np.hypot(x, y)) & (np.abs(v_gsr) < 400)
    else:
        keep &= np.abs(z) > 5

    stream = sky.transform_to(tracers.SagittariusFrame())
    (band,) = np.nonzero(np.abs(stream.B.deg) < 15)
    lon, speeds = stream.Lambda.deg[band], published.table("sagittarius_velocity")
    for arm, track in published.table("sagittarius_distance").groupby("arm"):
        centre, sigma = (
            np.interp(lon, track["longitude"], track[name], np.nan, np.nan)
            for name in ("distance", "sigma")
        )
        member = np.abs(d[band] - centre) < np.hypot(3 * sigma, blur * d[band])
        if paper and len(own := speeds[speeds["arm"] == arm]):
            member &= np.abs(v_gsr[band] - np.interp(lon, own["longitude"], own["v_gsr"])) < 70
        keep[band[member]] = False

    known = tracers.satellites().query("key != 'sagittarius_1'")
    index, gap, _ = sky.match_to_catalog_sky(SkyCoord(known["ra"], known["dec"], unit="deg"))
    inside = gap.arcmin < np.fmax(5 * known["rhalf_arcmin"].to_numpy(), 10)[index]
    keep &= ~(inside & (np.abs(d / known["distance"].to_numpy()[index] - 1) < np.hypot(0.25, blur)))
    if repeats:
        index, gap, _ = sky.match_to_catalog_sky(sky, nthneighbor=2)
        keep &= (gap.arcsec > 1) | (index > np.arange(len(d)))
    return keep


def best_of(function, *args, tries=3):
    times = []
    for _ in range(tries):
        start, result = time.perf_counter(), function(*args)
        times.append(time.perf_counter() - start)
    return min(times), result


def cold(statement, *arguments):
    """The seconds and peak memory of a new process."""
    code = f"{statement}\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)])
    return f"{time.perf_counter() - start:.1f} s, {int(output.split()[-1]) / 1e6:.2f} GB"


def write_desi(table, path):
    """With 1.2 kB a row that galmass has no use for, as in DESI's own file."""
    flux = {f"FLUX_{band.upper()}": 10 ** (9 - 0.4 * table[band]) for band in "gr"}
    parts = {
        "RVTAB": {"VRAD": table["radial_velocity"], "VRAD_ERR": table["radial_velocity_error"]},
        "FIBERMAP": {**flux, "EBV": table["ebv"]},
        "GAIA": {name.upper(): table[name] for name in table if name[:2] in ("so", "pm")}
        | {"RA": table["ra"], "DEC": table["dec"]},
    }
    for name, columns in parts.items():
        layout = [(key, cells.dtype) for key, cells in columns.items()]
        rows = np.zeros(len(table), layout + [(f"OTHER_{i}", "f8") for i in range(50)])
        for key, cells in columns.items():
            rows[key] = cells
        fits.append(path, rows, fits.Header({"EXTNAME": name}))


def epochs(n, seed=0):
    """Two spectra for each RR Lyrae star, with periods as uncertain as Gaia's."""
    rng, stars = np.random.default_rng(seed), survey(n // 2, seed).drop(columns=["g", "r"])
    light = {"pf": (0.45, 0.75), "epoch_g": (1650, 1700), "peak_to_peak_g": (0.3, 1.1)}
    light |= {"int_average_g": (15, 20.5), "metallicity": (-2.5, -1), "pf_error": (1e-6, 2e-5)}
    stars = stars.assign(**{name: rng.uniform(*ends, n // 2) for name, ends in light.items()})
    return pd.concat([stars, stars], ignore_index=True).assign(mjd=rng.uniform(59300, 59700, n))


def against_astropy(sizes):
    peers = ["astropy", "Ratio", "astropy, not seeking repeats", "Ratio"]
    header("Rows", "Recipe", "galmass", *peers, "Same verdict")
    for n in sizes:
        table = survey(n)
        for paper in (False, True):
            ours, used = best_of(with_galmass, table, paper)
            cells = []
            for repeats in (True, False):
                theirs, keep = best_of(with_astropy, table, paper, repeats)
                cells += [f"{theirs:.3f} s", f"{theirs / ours:.1f}x"]
            name = "paper" if paper else "default"
            row(f"{n:,}", name, f"{ours:.3f} s", *cells, f"{np.mean(keep == used):.1%}")


def every_way(n, folder):
    table, listed = survey(n), survey(20_000, seed=1)[["ra", "dec"]]
    table.to_csv(folder / "in.csv", index=False)
    table.to_parquet(folder / "in.parquet")
    write_desi(table, folder / "desi.fits")
    whole = f"import tracer_speed as b; b.with_galmass(b.survey({n}), False)"
    yield "Python, new process, with making the table", cold(whole)
    yield "RR Lyrae, two epochs each", f"{best_of(tracers.select, epochs(n), tries=1)[0]:.2f} s"
    seconds = best_of(lambda: tracers.select(table, cuts.listed_members(listed), tracer="bhb"))[0]
    yield "With a list of 20,000 members", f"{seconds:.2f} s"
    sexagesimal = table.assign(
        ra=Angle(table["ra"], "deg").to_string("hourangle", sep=":", precision=3),
        dec=Angle(table["dec"], "deg").to_string(sep=":", precision=2),
    )
    yield "Sexagesimal positions", f"{best_of(with_galmass, sexagesimal, False, tries=1)[0]:.2f} s"
    for source, out in [
        ("in.parquet", "out.parquet"),
        ("in.csv", "out.csv"),
        ("desi.fits", "out.fits"),
        ("in.parquet", "folder"),
    ]:
        arguments = ["select", folder / source, "-o", folder / out, "--tracer", "bhb"]
        command = "from galmass.cli import main; assert main() == 0"
        yield f"`galmass select {source} -o {out}`", cold(command, *arguments)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    sizes = [int(size) for size in sys.argv[1:]] or [5_000, 100_000, 1_000_000]
    against_astropy(sizes)
    results = []
    for n in sizes:
        with tempfile.TemporaryDirectory() as folder:
            results.append(dict(every_way(n, Path(folder))))
    header("Default cuts", *(f"{n:,} rows" for n in sizes))
    for name in results[0]:
        row(name, *(result[name] for result in results))
