"""The `reflex` option: finding the LMC's effect on the halo, and taking it out."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from galmass.dynamics.frame import SolarFrame
from galmass.dynamics.reflex import BEYOND, MAX_SPEED, PUBLISHED, Reflex
from galmass.errors import CatalogError, OptionError
from galmass.inference.observations import Observations
from galmass.inference.reflex import Shell, fit_reflex
from galmass.population import Group
from galmass.tracers.density import Density

_FEWEST = 5  # tracers from which four numbers can be fitted


def reflex_option(reflex: Any, is_published: bool) -> Reflex | bool:
    """A reflex to remove, or whether to fit one."""
    if isinstance(reflex, str):
        return Reflex.published(reflex)
    if isinstance(reflex, Reflex):
        return reflex
    if not isinstance(reflex, bool | np.bool_ | None):
        raise OptionError(
            f"reflex must be None, False, a dynamics.Reflex or one of {list(PUBLISHED)}, "
            f"not {reflex!r}."
        )
    return not is_published if reflex is None else bool(reflex)


def corrected(
    groups: Sequence[Group], frame: SolarFrame, reflex: Reflex | bool
) -> tuple[list[Observations], dict[str, Any] | None]:
    """Each population's observations in the halo's rest frame, and the record of the reflex."""
    tables = [group.stars for group in groups]
    if isinstance(reflex, Reflex):
        record = asdict(reflex) | {"covariance": None}
        record["stars"] = sum(int((group.radii > reflex.beyond).sum()) for group in groups)
        return [observe(stars, frame, reflex) for stars in tables], record

    observed = [Observations.from_stars(stars, frame) for stars in tables]
    outer = [np.flatnonzero(group.radii > BEYOND) for group in groups]
    if not reflex or sum(map(len, outer)) < _FEWEST:
        return observed, None
    shells = []
    for group, stars, table, rows in zip(groups, observed, tables, outer, strict=True):
        axes = stars.take(rows).axes(
            table["ra"].to_numpy()[rows], table["dec"].to_numpy()[rows], frame
        )
        slope = group.density.outer if isinstance(group.density, Density) else group.density
        shells.append(Shell(stars.take(rows), axes, slope[0]))
    found = fit_reflex(shells)
    speed, compression = np.linalg.norm(found.mean[:3]), found.mean[3]
    if not max(speed, abs(compression)) < MAX_SPEED:
        raise CatalogError(
            f"The tracers beyond {BEYOND:g} kpc have a mean velocity of {speed:.0f} km/s and a "
            f"mean radial velocity of {compression:.0f} km/s, where the LMC causes about 40. Check "
            "the frame, signs and units of the radial velocities and proper motions."
        )
    for stars, rows, drift in zip(observed, outer, found.drift, strict=True):
        stars.sun_velocity[:, rows] -= drift.T
    record = asdict(Reflex.from_velocity(found.mean[:3], found.mean[3]))
    record |= {"covariance": found.covariance.tolist(), "stars": sum(map(len, outer))}
    return observed, record


def observe(stars: Any, frame: SolarFrame, reflex: Reflex | None) -> Observations:
    """Rows of a catalog, with the reflex taken out of their velocities."""
    if reflex is None:
        return Observations.from_stars(stars, frame)
    position = frame.position(*(np.asarray(stars[name]) for name in ("ra", "dec", "distance")))
    return Observations.from_stars(stars, frame, -reflex.mean_velocity(position))
