"""The tables of published values that the package carries."""

from functools import cache
from importlib import resources

import pandas as pd


@cache
def table(name: str) -> pd.DataFrame:
    """A table from the data folder, whose README gives its origin. Callers must not change it."""
    with (resources.files("galmass.tracers") / "data" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)
