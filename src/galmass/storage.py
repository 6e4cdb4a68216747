"""Fits as netCDF files."""

from __future__ import annotations

import io
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from galmass.errors import FitFileError

if TYPE_CHECKING:
    from galmass.result import Fit

FORMAT_VERSION = 2


def encode(fit: Fit) -> bytes:
    """The fit as a netCDF-4 file whose `posterior` group is laid out as ArviZ expects."""
    import h5netcdf

    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        file.attrs["galmass_format_version"] = FORMAT_VERSION
        file.attrs["settings"] = json.dumps(fit.settings)
        file.attrs["diagnostics"] = json.dumps(fit.diagnostics)

        posterior = file.create_group("posterior")
        shape = next(iter(fit.posterior.values())).shape
        for name, size in zip(("chain", "draw"), shape, strict=True):
            posterior.dimensions[name] = size
            posterior.create_variable(name, (name,), data=np.arange(size))
        for name, draws in fit.posterior.items():
            posterior.create_variable(name, ("chain", "draw"), data=draws)

        if (table := fit.potential_table()) is not None:
            potential = file.create_group("potential")
            potential.dimensions.update(sample=len(table["mass"]), radius=len(table["radius"]))
            for name, values in table.items():
                potential.create_variable(name, ("sample", "radius")[-values.ndim :], data=values)

        stars, index = file.create_group("stars"), fit.stars.index
        stars.dimensions["row"] = len(fit.stars)
        stars.attrs["columns"] = json.dumps(list(fit.stars.columns))
        stars.attrs["index_names"] = json.dumps(list(index.names), default=str)
        for level in range(index.nlevels):
            _put(stars, f"index_{level}", pd.Series(index.get_level_values(level)))
        for name in fit.stars.columns:
            _put(stars, name, fit.stars[name])
    return buffer.getvalue()


def _put(group: Any, name: str, column: pd.Series) -> None:
    """NumPy's numbers are stored as they are; ids and text get a mask for what is missing."""
    import h5py

    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        data = column.to_numpy(np.int8 if column.dtype == bool else None)
    else:
        group.create_variable(f"{name}_missing", ("row",), data=column.isna().to_numpy(np.int8))
        if pd.api.types.is_integer_dtype(column.dtype):
            data = column.fillna(0).to_numpy(column.dtype.numpy_dtype)
        else:
            text = [str(value).replace("\0", "") for value in column]
            data = np.array(text, dtype=h5py.string_dtype())
    group.create_variable(name, ("row",), data=data).attrs["pandas_dtype"] = str(column.dtype)


def _get(group: Any, name: str) -> pd.Series:
    data, dtype = group[name][...], group[name].attrs["pandas_dtype"]
    if data.dtype == object:
        data = [value.decode() for value in data]
        dtype = dtype if dtype in ("str", "string") else object
    column = pd.Series(data, dtype=dtype)
    if f"{name}_missing" in group.variables:
        column = column.mask(group[f"{name}_missing"][...] > 0)
    return column


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of a saved fit."""
    import h5netcdf

    content = io.BytesIO(Path(path).expanduser().read_bytes())
    try:
        with h5netcdf.File(content, "r") as file:
            version = int(file.attrs["galmass_format_version"])
            if version <= FORMAT_VERSION:
                return _decode(file, version)
    except (OSError, KeyError, ValueError) as error:
        raise FitFileError(f"{path} is not a galmass fit, or it is damaged.") from error
    raise FitFileError(f"{path} has format {version}, from a newer galmass. Upgrade to read it.")


def _decode(file: Any, version: int) -> dict[str, Any]:
    group = file["stars"]
    names = json.loads(group.attrs["index_names"])
    stars = pd.DataFrame({name: _get(group, name) for name in json.loads(group.attrs["columns"])})
    stars = stars.set_index([_get(group, f"index_{level}") for level in range(len(names))])
    settings, tables = json.loads(file.attrs["settings"]), file.groups.get("potential")
    return {
        "posterior": {n: v[...] for n, v in file["posterior"].variables.items() if v.ndim == 2},
        "stars": stars.rename_axis(names),
        "diagnostics": json.loads(file.attrs["diagnostics"]),
        "settings": _from_format_1(settings) if version == 1 else settings,
        "saved_potential": None
        if tables is None
        else {n: v[...] for n, v in tables.variables.items()},
    }


def _from_format_1(settings: dict[str, Any]) -> dict[str, Any]:
    """Those fits had one population with one slope, no selection and no reflex."""
    tracer, slope = settings.get("tracer", "stars"), settings["slope"]
    absent = {"selection": None, "reflex": None, "distance_scale_error": 0.0, "model_reason": ""}
    population = {"name": tracer, "tracer": tracer, "catalog": 0, "cuts": []}
    return absent | population | {"assumed": {"alpha": slope} if slope else {}} | settings
