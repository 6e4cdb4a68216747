"""Paths of the survey files, which are not part of the repository."""

import os
from pathlib import Path


def data_file(name):
    return Path(os.environ["GALMASS_DATA"]) / name
