"""Refuses a catalog whose motions are far more probable under another reading of its columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from galmass.dynamics.frame import SolarFrame
from galmass.errors import CatalogError
from galmass.option_syntax import format_option
from galmass.tracers.catalog import Catalog
from galmass.tracers.flow import printable
from galmass.tracers.motion_check.evidence import Evidence, compute_evidence
from galmass.tracers.motion_check.faults import UNKNOWN_FAULT, Fault, get_column_names, list_faults
from galmass.tracers.motion_check.measurements import (
    Measurements,
    compute_geometry,
    extract_measurements,
)

type Array = np.ndarray

# Posterior odds of a fault against the table as it was read. A wrong refusal costs the user one
# option, and a missed fault a wrong mass.
REFUSAL_LOG_ODDS = np.log(20)
CAUTION_LOG_ODDS = np.log(5)

_SLOPE_TOLERANCE = 0.2
"""Faults that change the reflex are not tried if every column's slope is this near to its own."""
_TYPICAL_DISPERSION = 110.0  # km/s, for the weights of those slopes


class Diagnosis(NamedTuple):
    """The most probable faults, and ln of their posterior odds against the stated reading."""

    faults: tuple[Fault, ...]
    log_odds: float
    evidence: Evidence


class ReflexSlopes(NamedTuple):
    """For each motion column, its regression on the Sun's reflex. NaN if it has no values."""

    slope: Array
    error: Array
    expected: Array


def check_motions(stars: pd.DataFrame, catalog: Catalog, frame: SolarFrame) -> list[str]:
    """Test the motions of the rows that are `used` among `stars`, a sample of `catalog`.

    Returns:
        Cautions about faults that are likely but not established.

    Raises:
        CatalogError: If the motions have a fault. It names the column, the evidence and the remedy.
    """
    measurements = extract_measurements(stars, catalog, frame)
    slopes = regress_on_reflex(measurements, frame)
    is_reflex_right = not (np.abs(slopes.slope - slopes.expected) > _SLOPE_TOLERANCE).any()
    diagnosis = diagnose(measurements, list_faults(measurements, catalog), frame, is_reflex_right)
    description = printable(" ".join(_describe(diagnosis, slopes, catalog)))
    if diagnosis.log_odds >= REFUSAL_LOG_ODDS:
        raise CatalogError(
            f"{description} If the catalog is right as it is, pass "
            f"{format_option('check_motions', False)}."
        )
    cautions = []
    if diagnosis.log_odds >= CAUTION_LOG_ODDS:
        odds = np.exp(diagnosis.log_odds)
        cautions.append(
            f"The catalog may have this fault, at odds of {odds:.0f} to 1. {description}"
        )
    if np.mean(measurements.error[1] == 0) > 0.5:
        cautions.append(
            "Most proper-motion errors are 0, so those values were taken as exact. If they are "
            "measurements, the mass is too high."
        )
    return cautions


def regress_on_reflex(measurements: Measurements, frame: SolarFrame) -> ReflexSlopes:
    """Weighted least squares through the origin, with sandwich errors."""
    stated = measurements.stated
    geometry = compute_geometry(measurements, stated, frame)
    velocity = measurements.value * geometry.speed_per_unit
    variance = _TYPICAL_DISPERSION**2 + (measurements.error * geometry.speed_per_unit) ** 2
    weighted_reflex = geometry.reflex / variance
    information = np.nansum(weighted_reflex * geometry.reflex, axis=1)
    information[information == 0] = np.nan
    slope = np.nansum(weighted_reflex * velocity, axis=1) / information
    residual = velocity - slope[:, None] * geometry.reflex
    error = np.sqrt(np.nansum((weighted_reflex * residual) ** 2, axis=1)) / information
    expected = np.array([stated.velocity_reflex, stated.motion_reflex, stated.motion_reflex])
    return ReflexSlopes(slope, error, expected)


def diagnose(
    measurements: Measurements, faults: list[Fault], frame: SolarFrame, is_reflex_right: bool
) -> Diagnosis:
    """Find the best single fault. If it is established, search on for further ones."""
    stated = compute_evidence(measurements, measurements.stated, frame)
    visited: set[frozenset[str]] = {frozenset()}

    def evaluate(selected: tuple[Fault, ...]) -> Diagnosis:
        changes = {field: value for fault in selected for field, value in fault.changes.items()}
        evidence = compute_evidence(measurements, replace(measurements.stated, **changes), frame)
        # Each fault after the first must be established by its own evidence.
        penalty = sum(fault.penalty for fault in selected) + REFUSAL_LOG_ODDS * (len(selected) - 1)
        return Diagnosis(selected, evidence.log_evidence - stated.log_evidence - penalty, evidence)

    best = Diagnosis((), 0.0, stated)
    candidates = [fault for fault in faults if not (is_reflex_right and fault.changes_reflex)]
    while True:
        current = best
        for selected in _list_neighbors(current.faults, candidates):
            if (key := frozenset(fault.name for fault in selected)) not in visited:
                visited.add(key)
                best = max(best, evaluate(selected), key=lambda diagnosis: diagnosis.log_odds)
        if best is current or best.log_odds < REFUSAL_LOG_ODDS:
            break
        candidates = faults
    if is_reflex_right:
        return best
    unknown = evaluate((UNKNOWN_FAULT,))
    margin = REFUSAL_LOG_ODDS if best.log_odds >= REFUSAL_LOG_ODDS else 0.0  # prefer a named cause
    return unknown if unknown.log_odds > best.log_odds + margin else best


def _list_neighbors(
    selected: tuple[Fault, ...], candidates: list[Fault]
) -> Iterator[tuple[Fault, ...]]:
    """The selections with one fault added, in place of those that it contradicts, or removed."""
    for fault in candidates:
        yield *(kept for kept in selected if not kept.changes.keys() & fault.changes.keys()), fault
    for fault in selected:
        yield tuple(kept for kept in selected if kept is not fault)


def _describe(diagnosis: Diagnosis, slopes: ReflexSlopes, catalog: Catalog) -> Iterator[str]:
    """The evidence, and then each fault's cause and remedy."""
    names = get_column_names(catalog).motions
    affected = {i for fault in diagnosis.faults if fault.changes_reflex for i in fault.components}
    measured = [
        f'"{names[i]}" has a slope of {slopes.slope[i]:.2f} +- {slopes.error[i]:.2f} where '
        f"{slopes.expected[i]:g} is expected"
        for i in sorted(affected)
        if np.isfinite(slopes.slope[i])
    ]
    if measured:
        yield (
            "The motions do not show the Sun's reflex as they should: regressed on it, "
            f"{', and '.join(measured)}."
        )
    for fault in diagnosis.faults:
        yield fault.describe(diagnosis.evidence)
