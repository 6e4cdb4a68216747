"""Run the demo, a classification and a labelling in the working folder, with sockets refused.

`nox -s install` runs this with the Python of a fresh environment.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table

import galmass

# Python imports a module of this name as it starts.
OFFLINE = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("The network was used:", event, arguments, file=sys.stderr, flush=True)
        os._exit(1)
sys.addaudithook(refuse)
"""


def run(*arguments):
    here = str(Path.cwd())
    environment = os.environ | {"PYTHONPATH": here, "XDG_CACHE_HOME": here}
    command = [Path(sys.executable).with_name("galmass"), *arguments]
    return subprocess.check_output(command, env=environment, text=True)


assert Path(galmass.__file__).is_relative_to(sys.prefix), "galmass is not in this environment"
Path("sitecustomize.py").write_text(OFFLINE)

assert "M(<100 kpc)" in run("demo")
assert Path("galmass-demo.png").stat().st_size

model = galmass.spectra.load_model()
flux = model.predict([8400, 3.2, -1.5])[0][0] * (model.wavelength / 4500) ** -2
noise = flux / 100
star = {
    "WAVE": model.wavelength,
    "FLUX": np.random.default_rng(0).normal(flux, noise),
    "ERR": noise,
}
Table(star, meta={"VACUUM": True, "SPEC_RES": 1800}).write("star.fits")

run("classify", "star.fits", "-o", "classes.csv")
assert list(pd.read_csv("classes.csv")["Type"]) == ["BHB"]
run("label", "star.fits", "-o", "labels.csv")
labels = pd.read_csv("labels.csv").iloc[0]
assert abs(labels["Teff"] - 8400) < 200
assert abs(labels["logg"] - 3.2) < 0.2
print(f"galmass {galmass.__version__} works offline in {sys.prefix}")
