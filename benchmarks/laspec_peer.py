"""laspec's times, as JSON. `spectra_speed.py` runs this in laspec's own environment."""

import json
import sys
import time

import numpy as np
from laspec.line_index import measure_line_index
from laspec.read_spectrum import read_spectrum

job = json.load(sys.stdin)
sides = "line_range", "line_shoulder_left", "line_shoulder_right"
bands = [
    {"line_center": np.mean(band[0]), **dict(zip(sides, band, strict=True))}
    for band in job["bands"]
]
times = {"read": [], "indices": [], "widths": []}
for name, z in [job["files"][0], *job["files"]]:
    start = time.process_time()
    spectrum = read_spectrum(name)
    wavelength, flux = (np.asarray(spectrum[key], float) for key in ("wave", "flux"))
    middle = time.process_time()
    found = [measure_line_index(wavelength / (1 + z), flux, line_info=band) for band in bands]
    times["read"].append(middle - start)
    times["indices"].append(time.process_time() - middle)
    times["widths"].append([float(one["EW_int"]) for one in found])
print(json.dumps({key: values[1:] for key, values in times.items()}))
