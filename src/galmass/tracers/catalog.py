"""Any table of stars, turned into one validated catalog."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from galmass.dynamics.frame import SolarFrame, solar_frame
from galmass.errors import OptionError
from galmass.option_syntax import format_option
from galmass.tracers import kinds, places, repeats
from galmass.tracers.candle import Candle, Columns
from galmass.tracers.columns import Finder, VelocityFrames, open_table
from galmass.tracers.labels import read_labels
from galmass.tracers.motions import read_proper_motion
from galmass.tracers.units import our_unit
from galmass.tracers.velocity_frames import (
    VelocityFrameOption,
    convert_to_heliocentric,
    parse_velocity_frames,
)

_AND_ERROR = ("", "_error")
_UNSTATED_FRAMES = VelocityFrames()


@dataclass(frozen=True)
class Catalog:
    """Stars in galmass's names and units.

    Attributes:
        stars: One row for each input row, in order: ``source_id`` and ``name`` if the input has
            them; ``ra``, ``dec`` (ICRS, deg); ``distance`` (kpc), ``radial_velocity``
            (heliocentric, km/s), ``pmra`` (with cos dec) and ``pmdec`` (mas/yr), each with its
            ``_error``; ``pmra_pmdec_corr``; what was derived for the kind of tracer; and
            ``reason``, which is "" for a usable row. An unmeasured velocity component is NaN in
            both value and error.
        columns: The input column that each quantity was read from.
        notes: What was assumed or left out in reading.
        tracer: "stars", "bhb", "rr_lyrae", "clusters", "dwarfs", or "satellites" for the last two.
        source: The input, in which cuts look up any other column.
        velocity_frames: The rest frames in which the input's motions were read.
    """

    stars: pd.DataFrame
    columns: dict[str, str]
    notes: tuple[str, ...]
    tracer: str = "stars"
    source: Finder | None = field(default=None, repr=False, compare=False)
    velocity_frames: VelocityFrames = _UNSTATED_FRAMES


def read_catalog(
    source: Any,
    *,
    tracer: str | Candle | None = None,
    columns: Mapping[str, str | None] | None = None,
    units: Mapping[str, Any] | None = None,
    distance_error: float | None = None,
    velocity_frame: VelocityFrameOption = None,
    delimiter: str | None = None,
    frame: Any = None,
) -> Catalog:
    """Read and validate a table of stars, and merge repeated observations.

    Args:
        source: A DataFrame, astropy Table, SkyCoord, dict of columns, record array, or the path
            of a local text, ECSV, IPAC, CDS/MRT, FITS, VOTable, Parquet, HDF5 or xlsx file. It is
            not modified. A :class:`Catalog` is returned as it is.
        tracer: What the rows are: "bhb" or "rr_lyrae", which get distances from their photometry;
            a `BHB` or `RRLyrae` with options; "clusters" or "dwarfs"; or "stars" of any kind. By
            default it is told from the table.
        columns: Columns that are not recognised, as in ``{"distance": "dist_gr"}``. None in
            place of a column's name leaves that quantity out.
        units: Units that the table omits or gets wrong, as in ``{"distance": "pc"}``, keyed by
            our name or the table's. An error column without a unit follows its value.
        distance_error: A fraction of the distance, in place of the table's distance errors.
        velocity_frame: "gsr" if the Sun's motion has been removed from all the motions, or a dict
            for one kind, as in ``{"radial_velocity": "gsr"}`` or ``{"proper_motion": "gsr"}``. By
            default a column is "heliocentric", unless its name or description states "gsr".
        delimiter: Between the cells of a text file, in place of the one that is detected.
        frame: The Sun whose motion was removed: a `dynamics.SolarFrame` or an astropy
            `Galactocentric` frame.

    Raises:
        CatalogError: The table cannot be read, or its meaning is in doubt.
        OptionError: An option is not valid.
    """
    if distance_error is not None and not (
        isinstance(distance_error, Real) and 0 <= float(distance_error) < 1
    ):
        raise OptionError(
            f"{format_option('distance_error', distance_error)} is not a fraction from 0 to below "
            f"1. For 6%, pass {format_option('distance_error', 0.06)}."
        )
    if isinstance(source, Catalog):
        if tracer or columns or units or distance_error is not None or velocity_frame or delimiter:
            raise OptionError(
                "This catalog has been read already. Give tracer=, columns=, units=, "
                "distance_error=, velocity_frame= and delimiter= to the call that made it."
            )
        return source
    tracer = kinds.as_tracer(tracer)
    frames = parse_velocity_frames(velocity_frame)
    finder = open_table(source, columns, units, delimiter=delimiter, velocity_frames=frames)
    return _read(finder, tracer, distance_error, solar_frame(frame))


def _read(
    finder: Finder, tracer: str | Candle | None, distance_error: float | None, sun: SolarFrame
) -> Catalog:
    stars: Columns = dict(zip(("ra", "dec"), places.read_position(finder), strict=True))
    labels = read_labels(finder)
    first_rows = repeats.star_finder(finder, labels, stars)
    kind = kinds.read_distances(
        finder, stars, tracer, distance_error is None, lambda: first_rows(stars, True)
    )
    if distance_error is not None:
        stars["distance_error"] = float(distance_error) * stars["distance"]
        finder.notes.append(f"distance errors taken as {100 * float(distance_error):g}%")

    candle = kind.candle or Candle()
    _read_velocities(finder, stars, candle, are_required=kind.candle is None)
    velocity_frames = convert_to_heliocentric(finder, stars, sun)
    first = first_rows(stars, candle.pulsates)
    is_combined = candle.combine_velocities(finder, stars, first)
    repeats.merge(finder, stars, first, velocities=not is_combined)
    if "systemic_velocity" in finder.used and not is_combined:  # lest they be corrected again
        stars |= {f"systemic_velocity{e}": stars[f"radial_velocity{e}"].copy() for e in _AND_ERROR}

    usable = ~finder.failed
    for name, what in [("radial_velocity", "a radial velocity"), ("pmra", "a proper motion")]:
        if 0 < (count := np.count_nonzero(np.isnan(stars[name]) & usable)) < usable.sum():
            finder.notes.append(f"rows without {what}, which count by their other motion: {count}")
    finder.note_idle_options()
    table = pd.DataFrame(labels | stars | kind.columns | {"reason": _reasons(finder)}, copy=False)
    origins = {name: column.name for name, column in finder.origins.items()}
    table = table.set_axis(finder.table.index.copy())
    return Catalog(table, origins, tuple(finder.notes), kind.name, finder, velocity_frames)


def _read_velocities(finder: Finder, stars: Columns, candle: Candle, are_required: bool) -> None:
    velocities = candle.read_velocities(finder)
    stars |= {name: velocities.pop(name) for name in ("radial_velocity", "radial_velocity_error")}
    stars |= read_proper_motion(finder, stars["ra"], stars["dec"], stars["distance"]) | velocities
    if any(our_unit(name) in ("km/s", "mas/yr") for name in finder.used):
        measured = [np.isfinite(stars[name]) for name in ("radial_velocity", "pmra", "pmdec")]
        finder.faults["no velocity"] = ~np.any(measured, axis=0)
    elif are_required:  # for candles, the distances or the selection may be the aim
        raise finder.not_found("velocities or proper motions", ["radial_velocity", "pmra", "pmdec"])


def _reasons(finder: Finder) -> Any:
    """The first fault of each row."""
    faults = finder.all_faults
    codes = np.zeros(len(finder.table.index), int)
    for code, rows in reversed(list(enumerate(faults.values(), 1))):
        codes[rows] = code
    return pd.Index(["", *faults]).array.take(codes)
