"""Which kind of tracer a table holds, and so where its distances come from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from galmass.errors import CatalogError, one_of
from galmass.option_syntax import format_option
from galmass.tracers import extras, local_volume, members, places
from galmass.tracers.bhb.reading import BHB
from galmass.tracers.candle import Candle, Columns
from galmass.tracers.columns import Field, Finder
from galmass.tracers.flags import is_desi_bhb_catalog, read_flags
from galmass.tracers.rr_lyrae.reading import RRLyrae

CANDLES = {candle.name: candle for candle in (BHB, RRLyrae)}
SATELLITES = ("clusters", "dwarfs", "satellites")
_NAMES = ("stars", *CANDLES, "clusters", "dwarfs")


class Kind(NamedTuple):
    """What the rows are, the candle that reads them if one does, and the columns that they gain."""

    name: str
    candle: Candle | None
    columns: Columns


def as_tracer(tracer: Any) -> str | Candle | None:
    """Check the option, and turn a candle's name or class into the candle."""
    if tracer is None or isinstance(tracer, Candle):
        return tracer
    if tracer in CANDLES.values():
        return tracer()
    name = one_of("tracer", tracer, _NAMES)
    return CANDLES[name]() if name in CANDLES else name


def read_distances(
    finder: Finder,
    stars: Columns,
    tracer: str | Candle | None,
    needs_errors: bool,
    first_rows: Callable[[], np.ndarray],
) -> Kind:
    """Add distances and their errors to ``stars``, and fault the rows that are not tracers."""
    given = None if getattr(tracer, "calibration", None) else places.find_distance(finder)
    is_parallax = bool(given and places.is_inverse_parallax(finder, given))
    is_sound = given is not None and not is_parallax
    if tracer is None and is_sound and _states_bhb_probability(finder):
        tracer = BHB()
        finder.notes.append(
            "read as BHB stars, since the table has p_BHB "
            f"({format_option('tracer', 'stars')} keeps all rows)"
        )
    # Gaia's tables bring distances from stellar models along, without errors and wrong for candles.
    is_doubtful = bool(tracer and given and needs_errors and _is_incidental(finder, given))
    tracer = tracer or _evident_candle(finder, is_sound)
    candle = tracer if isinstance(tracer, Candle) else None
    read_flags(finder, every_epoch=bool(candle and candle.pulsates))

    if candle and (is_doubtful or not is_sound):
        try:
            kind = _from_light(finder, stars, candle, first_rows)
        except CatalogError:
            if not is_sound:
                raise
        else:
            if given:
                why = "is an inverse parallax" if is_parallax else "has no errors"
                finder.notes.append(f'"{given.column.name}" {why}, and was not used')
            return kind
    if given is None:
        raise finder.not_found(
            "distances (a parallax is never inverted)",
            ["distance"],
            f"For distances from photometry, pass {format_option('tracer', 'bhb')} or "
            f"{format_option('tracer', 'rr_lyrae')}. ",
        )
    kind = _from_table(finder, stars, tracer, given, needs_errors)
    if is_parallax and kind.name not in SATELLITES:
        places.refuse_weak_parallaxes(finder)
    return kind


def _states_bhb_probability(finder: Finder) -> bool:
    """False for a table of RR Lyrae stars, which has `p_BHB` if its spectra were labelled."""
    if extras.numbers(finder, "p_bhb", record=False) is None:
        return False
    return max(RRLyrae.share(finder, name) for name in ("int_average_g", "epoch_g")) <= 0.5


def _is_incidental(finder: Finder, given: Field) -> bool:
    return given.name not in finder.chosen and finder.error(given) is None


def _evident_candle(finder: Finder, has_distances: bool) -> Candle | None:
    """The kind of star that the columns show, if there is anything to derive for it."""
    if has_distances:
        has_epochs = min(RRLyrae.share(finder, name) for name in ("epoch_g", "time")) > 0.5
        return RRLyrae() if has_epochs else None
    share = RRLyrae.share(finder, "int_average_g")
    if share <= 0.5 and BHB.is_evident(finder):
        return BHB()
    return RRLyrae() if share else None


def _from_light(
    finder: Finder, stars: Columns, candle: Candle, first_rows: Callable[[], np.ndarray]
) -> Kind:
    columns = candle.distances(finder, stars, first_rows)
    candle.screen(finder)
    failed = np.flatnonzero(finder.failed)
    for name in ("distance", "distance_error"):
        stars[name] = columns.pop(name)
        stars[name][failed] = np.nan
    return Kind(candle.name, candle, columns)


def _from_table(
    finder: Finder, stars: Columns, tracer: str | Candle | None, given: Field, needs_errors: bool
) -> Kind:
    stars["distance"] = places.read_distance(finder, given)
    place = stars["ra"], stars["dec"], stars["distance"]
    kind, usual = Kind("stars", None, {}), None
    if isinstance(tracer, Candle):
        kind, usual = Kind(tracer.name, tracer, {}), tracer.scatter
    elif tracer != "stars" and (name := tracer or members.recognise(*place)):
        kind = Kind(name, None, members.describe(members.identify(*place), name))
        usual = local_volume.DISTANCE_ERROR
    elif is_desi_bhb_catalog(finder):
        kind, usual = Kind(BHB.name, None, {}), BHB.scatter
    elif not tracer and (others := BHB.count_others(finder)):
        finder.notes.append(
            f"rows not classed as BHB stars, kept since they have distances: {others} "
            f"({format_option('tracer', 'bhb')} leaves them out)"
        )
    if needs_errors:
        stars["distance_error"] = places.read_distance_error(finder, given, place[2], usual)
    if kind.candle:
        kind.candle.screen(finder)
    return kind
