"""Label models as .npz files of plain arrays. Opening one runs no code from it."""

import os
import zipfile
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from galmass.errors import ModelFileError, OptionError
from galmass.files import write_files
from galmass.spectra.slam.model import COLORS, LabelModel
from galmass.spectra.slam.regressions import Regressions

FORMAT = 1
_MARK = "galmass_label_model"
_MAX_BYTES = 500_000_000
_BUILT_IN = Path(__file__).parent / "data" / "a_stars.npz"
# Of each array: a letter for each axis, which stands for labels, pixels, components and so on.
_SHAPES = {"names": "l", "lower": "l", "upper": "l", "floor": "nl", "widths": "l", "support": "sl"}
_SHAPES |= {"wavelength": "p", "mean": "p", "variance": "p", "basis": "kp", "patterns": "mp"}
_SHAPES |= {"colors": "c", "color_error": "c", "dual": "so", "intercept": "o"}
_SHAPES |= {"resolution": "", "intervals": "", "credit": ""}
_TEXTS = {"names", "colors", "credit"}


def write(model: LabelModel, file: BinaryIO) -> None:
    arrays: dict[str, Any] = {_MARK: FORMAT}
    for name in _SHAPES:
        owner = model.regressions if hasattr(model.regressions, name) else model
        arrays[name] = np.asarray(getattr(owner, name), str if name in _TEXTS else None)
    np.savez_compressed(file, allow_pickle=False, **arrays)


def save(model: LabelModel, path: str | os.PathLike[str], overwrite: bool) -> None:
    write_files({path: lambda file: write(model, file)}, overwrite)


def load_model(path: str | os.PathLike[str] | None = None) -> LabelModel:
    """A label model that was saved; by default the built-in one, for A stars."""
    if path is None:
        return _built_in()
    try:
        with Path(path).expanduser().open("rb") as file:
            return _checked(_arrays(file))
    except ModelFileError as error:
        cause = str(error)
    except OSError as error:
        cause = error.strerror or "it is damaged"
    except Exception:  # zipfile, zlib and NumPy each have their own ways to fail
        cause = "it is not a label model, or it is damaged or cut short"
    raise ModelFileError(f"Cannot read {path}: {cause[:1].lower()}{cause[1:]}.")


def as_model(given: Any) -> LabelModel:
    """The model that an option names: None, a path, a `LabelModel`, a `Slam` or a `Training`."""
    if given is None or isinstance(given, str | os.PathLike):
        return load_model(given)
    model = getattr(given, "model_", None) or getattr(given, "model", given)
    if not isinstance(model, LabelModel):
        raise OptionError("The model must be a path, a LabelModel, or a Slam that has been fitted.")
    return model


@cache
def _built_in() -> LabelModel:
    return load_model(_BUILT_IN)


def _arrays(file: BinaryIO) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MAX_BYTES:
            raise ModelFileError(
                f"it holds over {_MAX_BYTES // 10**6} MB, which no label model does"
            )
    file.seek(0)
    with np.load(file, allow_pickle=False) as arrays:
        if (version := int(arrays[_MARK])) != FORMAT:
            raise ModelFileError(f"it has format {version}, which needs a newer galmass")
        return {name: arrays[name] for name in _SHAPES}


def _checked(arrays: dict[str, Any]) -> LabelModel:
    sizes: dict[str, int] = {}
    for name, axes in _SHAPES.items():
        array = arrays[name]
        fits = all(sizes.setdefault(a, n) == n for a, n in zip(axes, array.shape, strict=True))
        if not (
            fits and (name in _TEXTS | {"wavelength", "resolution"} or np.isfinite(array).all())
        ):
            raise ModelFileError(f"its array {name!r} is damaged")
    values = {name: x.tolist() if name in _TEXTS or not x.ndim else x for name, x in arrays.items()}
    regressions = Regressions(**{x.name: values.pop(x.name) for x in fields(Regressions)})
    values |= {name: tuple(values[name]) for name in ("names", "colors")}
    model = LabelModel(regressions=regressions, **values)
    positive = model.span, model.variance, model.color_error, regressions.widths
    if not (
        sizes["o"] == sizes["k"] + sizes["c"]
        and set(model.colors) <= set(COLORS)
        and min(sizes[axis] for axis in "lnsk") > 0
        and 0 < model.intervals < sizes["p"]
        and all((part > 0).all() for part in positive)
    ):
        raise ModelFileError("its arrays do not belong together")
    return model
