"""Cuts, and the recipes that they add up to.

recipe = cuts.DEFAULT + cuts.Cut("metal rich", lambda stars: stars["feh"] > -1)
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from galmass.errors import OptionError, one_of
from galmass.tracers import members
from galmass.tracers import sagittarius as stream
from galmass.tracers.member_lists import read_members
from galmass.tracers.rr_lyrae.amplitudes import GAIA_LIMIT
from galmass.tracers.units import number
from galmass.tracers.view import MissingColumnError, Stars

__all__ = [
    "DEFAULT",
    "PAPER",
    "Cut",
    "Recipe",
    "Stars",
    "azimuthal_velocity",
    "disc",
    "faint_rr_lyrae",
    "line_of_sight_velocity",
    "listed_members",
    "lmc_companions",
    "sagittarius",
    "satellites",
    "signal_to_noise",
]

type Array = np.ndarray

INNER_LIMIT = 15.0
"""The default, in kpc. Inside it the disc matters, and the Galaxy is far from spherical."""


@dataclass(frozen=True)
class Cut:
    """A reason to leave rows out, and the test that finds them.

    Attributes:
        reason: Left on each row that the cut removes.
        removes: Takes `Stars`, and returns True for each row to remove. If it asks for a column
            that the table lacks, the cut is reported as skipped.
        for_satellites: True for a cut that is only for tables of clusters or dwarfs, and False
            for one that is only for tables of stars.
    """

    reason: str
    removes: Callable[[Stars], Any]
    for_satellites: bool | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.reason, str) and self.reason and callable(self.removes)):
            raise OptionError('A cut takes a reason and a function: Cut("far", lambda s: ...).')

    def __add__(self, other: Any) -> Recipe:
        return Recipe((self,)) + other


class RadialLimit(Cut):
    """The cut that `select` makes for one end of `r_range`, which a refit replaces."""


@dataclass(frozen=True)
class Recipe:
    """Cuts in the order in which they are made, followed by limits on Galactocentric radius.

    Add a cut, a list of cuts or another recipe with ``+``.

    Attributes:
        inner: The least radius in kpc, unless ``r_range`` gives one. None means 15.
    """

    cuts: tuple[Cut, ...] = ()
    inner: float | None = None

    def __iter__(self) -> Iterator[Cut]:
        return iter(self.cuts)

    def __add__(self, other: Any) -> Recipe:
        added = tuple(other) if isinstance(other, Iterable) else (other,)
        if not all(isinstance(cut, Cut) for cut in added):
            raise OptionError(f"Only cuts and recipes can be added to a recipe, not {other!r}.")
        limits = [r for r in (self.inner, getattr(other, "inner", None)) if r is not None]
        return Recipe(self.cuts + added, max(limits, default=None))

    def without(self, reason: str) -> Recipe:
        """The recipe less the cuts whose reason holds this text, such as "Sagittarius"."""
        kept = tuple(cut for cut in self if reason.lower() not in cut.reason.lower())
        if len(kept) == len(self.cuts):
            raise OptionError(f"No cut is for {reason!r}: they are {[c.reason for c in self]}.")
        return replace(self, cuts=kept)


def sagittarius(method: str = "widened", half_width: Any = stream.HALF_WIDTH) -> Cut:
    """Stars of the Sagittarius stream; or, among clusters and dwarfs, those that came with it.

    Args:
        method: "distance" takes stars near an arm's distance, as Byström+2025 do. "widened" also
            allows for each star's distance error, and covers the dwarf itself. "velocity" is
            "distance" for stars that move with the arm, as in Medina+2025. "band" takes all.
        half_width: In stream latitude, in degrees.
    """
    method, width = one_of("method", method, stream.METHODS), _size("half_width", half_width, "deg")

    def removes(stars: Stars) -> Array:
        if "came_with" in stars.columns:
            return stars["came_with"] == "Sagittarius"
        if method == "band":
            return stream.in_band(stars.direction, min(width, 90))
        return stream.members(
            stars.direction,
            stars["distance"],
            distance_error=stars["distance_error"] if method == "widened" else None,
            radial_velocity=stars["radial_velocity"] if method == "velocity" else None,
            half_width=min(width, 90),
        )

    return Cut("Sagittarius", removes)


def satellites(widened: bool = True) -> Cut:
    """Members of dwarf galaxies and clusters, by position and distance: see `satellite_of`.

    In a table of clusters and dwarfs it takes only unknown objects within a dwarf: its clusters.

    Args:
        widened: Whether to allow for each star's distance error.
    """

    def removes(stars: Stars) -> Array:
        place = stars["ra"], stars["dec"], stars["distance"], widened * stars["distance_error"]
        if "satellite" not in stars.columns:
            return members.host_rows(*place) >= 0
        return (members.host_rows(*place, kind="dwarf") >= 0) & (stars["satellite"] == "")

    return Cut("member of a dwarf or cluster", removes)


def lmc_companions() -> Cut:
    """In a table of clusters and dwarfs, the LMC and those that came in with it."""
    return Cut("came with the LMC", lambda stars: stars["came_with"] == "LMC", for_satellites=True)


def listed_members(
    *lists: Any, radius: Any = 0.5, columns: Mapping[str, str | None] | None = None
) -> Cut:
    """Stars in the user's lists of members, by position or by Gaia id.

    Args:
        lists: Tables or paths. If one has a ``membership`` column, only its likely members count.
        radius: Of the match, in arcseconds.
        columns: As for `read_catalog`.
    """
    if not lists:
        raise OptionError("listed_members needs at least one table or path.")
    known = [read_members(source, columns) for source in lists]
    reach = _size("radius", radius, "arcsec") / 3600
    return Cut(
        "in a list of members", lambda stars: np.any([m.match(stars, reach) for m in known], axis=0)
    )


def disc(height: Any = 5.0) -> Cut:
    """Stars within ``height`` kpc of the Galactic plane. It spares clusters and dwarfs."""
    limit = _size("height", height, "kpc")
    reason = f"within {limit:g} kpc of the disc"
    return Cut(reason, lambda stars: np.abs(stars["z"]) < limit, for_satellites=False)


def signal_to_noise(least: float = 3.0) -> Cut:
    """Spectra whose ``snr``, or mean over DESI's three arms, is no more than ``least``."""

    def removes(stars: Stars) -> Array:
        try:
            return np.mean([stars[f"sn_{arm}"] for arm in "brz"], axis=0) <= limit
        except MissingColumnError:
            return stars["snr"] <= limit

    limit = _size("least", least, "")
    return Cut(f"signal-to-noise of {limit:g} or less", removes)


def azimuthal_velocity(most: Any = 500.0) -> Cut:
    """Stars with `|v_phi|` of ``most`` km/s or more. Those without a full velocity stay."""
    limit = _size("most", most, "km/s")
    return Cut(f"|v_phi| over {limit:g} km/s", lambda stars: np.abs(stars["v_phi"]) >= limit)


def line_of_sight_velocity(most: Any = 400.0) -> Cut:
    """Stars with `|v_GSR|` of ``most`` km/s or more."""
    limit = _size("most", most, "km/s")
    return Cut(f"|v_GSR| over {limit:g} km/s", lambda stars: np.abs(stars["v_gsr"]) >= limit)


def faint_rr_lyrae(faintest: float = GAIA_LIMIT) -> Cut:
    """RR Lyrae stars whose ``int_average_g`` is past the catalog's completeness limit."""
    limit = _size("faintest", faintest, "mag")
    return Cut(f"RR Lyrae fainter than G = {limit:g}", lambda stars: stars["int_average_g"] > limit)


def _size(name: str, value: Any, unit: str) -> float:
    size = number(value, unit)
    if not size >= 0:
        raise OptionError(
            f"{name} must be zero or more{f', in {unit}' * bool(unit)}, not {value!r}."
        )
    return size


DEFAULT = Recipe((sagittarius(), satellites(), lmc_companions(), disc()), INNER_LIMIT)
"""It never looks at velocities, so it leaves the likelihood exact."""

PAPER = Recipe(
    (
        sagittarius("velocity"),
        satellites(widened=False),
        lmc_companions(),
        signal_to_noise(),
        azimuthal_velocity(),
        line_of_sight_velocity(),
        faint_rr_lyrae(),
    ),
    inner=50.0,
)
"""Section 2.5 of Medina+2025, with members of satellites told by position and distance."""


def as_recipe(cuts: Any, keyword: str) -> Recipe:
    """The recipe that the option ``keyword`` names."""
    if isinstance(cuts, bool | np.bool_):
        cuts = "default" if cuts else "none"
    if isinstance(cuts, str):
        named = {"default": DEFAULT, "paper": PAPER, "none": Recipe()}
        return named[one_of(keyword, cuts, named)]
    if not isinstance(cuts, Recipe | Cut | list | tuple):
        raise OptionError(f'{keyword} must be True, False, "paper" or cuts, not {cuts!r}.')
    return cuts if isinstance(cuts, Recipe) else Recipe() + cuts
