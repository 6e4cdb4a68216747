"""How a survey's completeness depends on distance, along each star's own line of sight."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from galmass.errors import OptionError, one_of
from galmass.option_syntax import format_option
from galmass.tracers.cuts import Cut
from galmass.tracers.moved import Moved, Mover
from galmass.tracers.sample import Sample
from galmass.tracers.units import number
from galmass.tracers.view import MissingColumnError, Stars

type Array = np.ndarray

_CELLS, _CHUNK = 48, 8192


@dataclass(frozen=True)
class Selection:
    """The chance that a tracer is in the catalog, against its measured distance.

    Only its shape along each line of sight matters, so no footprint is needed. With no arguments,
    the catalog is complete in distance.

    Attributes:
        completeness: A function of heliocentric distance in kpc. It may take `cuts.Stars` as a
            second argument, to look up other columns.
        magnitude_limits: (bright, faint), or the faint one alone. Each is a number, None, or the
            name of a column.
        magnitude: The column of the apparent magnitudes that were limited.
        absolute_magnitude: In place of that, a number or a column, with any extinction included.
        by: A column, such as the observing program. `completeness` and `magnitude_limits` may then
            be dicts, with an entry for each of its values.
    """

    completeness: Any = None
    magnitude_limits: Any = None
    magnitude: str | None = None
    absolute_magnitude: Any = None
    by: str | None = None

    def __post_init__(self) -> None:
        options = self.completeness, self.magnitude_limits
        if any(isinstance(option, Mapping) for option in options) != isinstance(self.by, str):
            raise OptionError(
                'A selection that differs by program takes both a column, as in by="program", and '
                "a dict of completeness functions or of magnitude limits."
            )
        if not all(f is None or callable(f) for f in _each(self.completeness)):
            raise OptionError("completeness must be a function of distance in kpc.")
        for limits in _each(self.magnitude_limits):
            _as_limits(limits)
        given = (self.magnitude is not None) + (self.absolute_magnitude is not None)
        if given != (self.magnitude_limits is not None):
            raise OptionError(
                f"{format_option('magnitude_limits')} go with one of {format_option('magnitude')}, "
                f"the column that they apply to, and {format_option('absolute_magnitude')}."
            )

    def chance(self, stars: Stars) -> Array:
        """Of being observed, for each row, up to a constant. NaN where a magnitude is missing."""
        try:
            chance = self._by_program(stars, self.completeness, _completeness)
            return chance * self._by_program(stars, self.magnitude_limits, self._within)
        except MissingColumnError as error:
            raise OptionError(f"The selection needs what the catalog lacks: {error}.") from None

    def _by_program(
        self, stars: Stars, option: Any, chance: Callable[[Any, Stars], Array]
    ) -> Array:
        if option is None:
            return np.ones(len(stars))
        if not isinstance(option, Mapping):
            return chance(option, stars)
        (codes, programs), out = pd.factorize(stars[str(self.by)]), np.full(len(stars), np.nan)
        entries = {_key(program): entry for program, entry in option.items()}
        for code, program in enumerate(map(_key, programs)):
            if program in entries:
                out = np.where(
                    codes == code, self._by_program(stars, entries[program], chance), out
                )
            elif program != "":
                raise OptionError(f"The selection has no entry for {self.by} = {program!r}.")
        return out

    def _within(self, limits: Any, stars: Stars) -> Array:
        if self.magnitude is None:
            magnitude = _values(self.absolute_magnitude, stars) + 5 * np.log10(
                100 * stars["distance"]
            )
        else:
            magnitude = stars.apparent(self.magnitude)
        bright, faint = (_values(limit, stars) for limit in _as_limits(limits))
        unknown = np.isnan(magnitude) | np.isnan(bright) | np.isnan(faint)
        return np.where(unknown, np.nan, (magnitude >= bright) & (magnitude <= faint))

    @property
    def cuts(self) -> tuple[Cut, Cut]:
        """They remove the rows that this selection cannot have given."""
        return (
            Cut("no value that the selection needs", lambda stars: np.isnan(self.chance(stars))),
            Cut("outside the selection", lambda stars: self.chance(stars) == 0),
        )

    def describe(self) -> str:
        """In a few words, for the record."""
        parts = ["a completeness function"] * (self.completeness is not None)
        if self.magnitude_limits is not None:
            on = self.magnitude or f"absolute magnitude {self.absolute_magnitude}"
            parts.append(f"magnitude limits {self.magnitude_limits} for {on}")
        return (" and ".join(parts) or "complete in distance") + (
            f", by {self.by}" if self.by else ""
        )


def as_selection(selection: Any) -> Selection | None:
    """What the option names."""
    if isinstance(selection, str):
        one_of("selection", selection, ["complete"])
        return Selection()
    if selection is None or selection is False:
        return None
    if isinstance(selection, Selection):
        return selection
    if callable(selection) and not isinstance(selection, type):
        return Selection(selection)
    raise OptionError(
        f'selection must be None, "complete", a function of distance or a Selection, '
        f"not {selection!r}."
    )


class Sightlines(NamedTuple):
    """The selection at measured distances that are even in ln d, and that include each star's own.

    The likelihood asks which of those distances the star is at, so the spacing brings no error.

    Attributes:
        nearest: The first distance of each star, in kpc.
        step: In ln d.
        completeness: (distance, star), relative to that at the star.
    """

    nearest: Array
    step: float
    completeness: Array

    @property
    def distance(self) -> Array:
        return np.outer(np.exp(self.step * np.arange(len(self.completeness))), self.nearest)

    def take(self, index: Any) -> Self:
        return type(self)(self.nearest[index], self.step, self.completeness[:, index])

    def farther(self, factor: float) -> Self:
        return self._replace(nearest=self.nearest * factor)


def sightlines(sample: Sample, selection: Selection, rows: Array) -> Sightlines:
    """For these rows of a sample, with its cuts, between the radii of the first and last star.

    Those two radii take the place of `r_range`, whose limits may lie beyond the survey's reach.
    """
    if sample.cuts is None:
        raise OptionError("A Sample loses its cuts when pickled. For a selection, select it again.")
    stars = Stars(sample.stars, sample.frame, sample.catalog.source)
    r, distance, sun = stars["r"][rows], stars["distance"][rows], sample.frame.distance
    least = min(max(r.min() - sun, 0.3), distance.min())
    step = np.log((r.max() + sun) / least) / (_CELLS - 1)
    own = (np.log(distance / least) / step).astype(int)
    lines = Sightlines(
        distance / np.exp(own * step), step, np.zeros((_CELLS, len(rows)), np.float32)
    )
    mover = Mover(stars)
    with np.errstate(invalid="ignore", divide="ignore"):  # unusable rows hold anything
        cuts = [cut for cut in sample.cuts if _depends_on_distance(cut, mover)]
        for part in np.split(np.arange(len(rows)), range(_CHUNK, len(rows), _CHUNK)):
            every = Moved(mover, np.tile(rows[part], _CELLS), lines.take(part).distance.ravel())
            allowed = (every["r"] >= r.min()) & (every["r"] <= r.max())
            for cut in cuts:
                allowed &= ~np.asarray(cut.removes(every))
            cell, star = np.nonzero(allowed.reshape(_CELLS, -1))
            chance = selection.chance(Moved(mover, rows[part[star]], every["distance"][allowed]))
            at_stars = selection.chance(Moved(mover, rows[part], distance[part]))
            lines.completeness[cell, part[star]] = np.nan_to_num(chance) / at_stars[star]
    lines.completeness[:, [r.argmin(), r.argmax()]] = 0  # they set the limits, and say no more
    lines.completeness[own, np.arange(len(rows))] = 1
    return lines


def _depends_on_distance(cut: Cut, mover: Mover) -> bool:
    view = Moved(mover, np.arange(len(mover.stars)), mover.stars["distance"])
    cut.removes(view)
    return view.has_moved


def _each(option: Any) -> list[Any]:
    return list(option.values()) if isinstance(option, Mapping) else [option]


def _key(program: Any) -> Any:
    text = program.decode() if isinstance(program, bytes) else program
    return text.strip().lower() if isinstance(text, str) else text


def _as_limits(limits: Any) -> tuple[Any, Any]:
    pair = limits if isinstance(limits, tuple | list) else (None, limits)
    try:
        bright, faint = (
            end if limit is None else limit if isinstance(limit, str) else number(limit, "mag")
            for limit, end in zip(pair, (-np.inf, np.inf), strict=True)
        )
        if isinstance(bright, str) or isinstance(faint, str) or bright < faint:
            return bright, faint
    except ValueError:
        pass
    raise OptionError(
        f"{format_option('magnitude_limits')} must be (bright, faint), bright first, "
        f"not {limits!r}."
    )


def _values(option: Any, stars: Stars) -> Any:
    return stars.numbers(option) if isinstance(option, str) else number(option, "mag")


def _completeness(function: Callable[..., Any], stars: Stars) -> Array:
    arguments, distance = inspect.signature(function).parameters.values(), stars["distance"]
    needs = sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in arguments)
    try:
        chance = np.asarray(function(*(distance, stars)[: max(needs, 1)]), float)
    except (TypeError, ValueError) as error:
        if isinstance(error, OptionError):
            raise
        raise OptionError(f"completeness failed on an array of distances: {error}") from error
    if chance.shape not in ((), distance.shape) or (chance < 0).any() or np.isinf(chance).any():
        raise OptionError(
            "completeness must return one finite number, 0 or more, for each distance."
        )
    return np.broadcast_to(chance, distance.shape)
