"""Which velocity a spectrum gets, and which redshift takes it to its rest frame."""

import numpy as np

from galmass.spectra import floors
from galmass.spectra.batch import remark
from galmass.spectra.catalog import FLAGGED_NOTE, Velocities
from galmass.spectra.constants import FASTEST, LIGHT

type Array = np.ndarray
_STRONG = 0.35  # the depth of lines, as in F and A stars, that can overrule a pipeline
_FAR, _SIGMAS = 150.0, 5  # km/s and errors, by which they must differ from it to do so


def given(records: Array, catalog: Velocities | None, note: Array) -> tuple[Array, Array, Array]:
    """The velocity in the catalog or else in the file, its stated error, and its source.

    A spectrum whose catalog row has a failed velocity gets a remark in ``note``.
    """
    velocity, error = records["velocity"].copy(), records["velocity_error"].copy()
    source = np.where(records["file"] == "", "given", "file").astype(object)
    if catalog is not None:
        listed, listed_error = catalog.look_up(records)
        np.copyto(velocity, listed, where=(found := listed > -LIGHT / 2))
        np.copyto(error, listed_error, where=found & np.isfinite(listed_error))
        source[found] = "catalog"
        remark(note, ~found & (catalog.flagged.rows(records) >= 0), FLAGGED_NOTE)
    velocity[~(velocity > -LIGHT / 2) | np.isinf(velocity)] = np.nan  # such as a redshift of -1
    source[np.isnan(velocity)] = ""
    return velocity, np.hypot(error, floors.of_velocity(records["survey"])), source


def needs_lines(records: Array, velocity: Array) -> Array:
    """Where the rest frame cannot be had from the given ``velocity``."""
    has_no_shift = np.isnan(velocity) | np.isinf(records["frame_error"])
    return (records["medium"] == "") | (has_no_shift & ~records["at_rest"])


def settle(
    records: Array, stated: tuple[Array, ...], measured: Array, note: Array
) -> tuple[dict[str, Array], Array]:
    """The velocity's columns, and the redshift. Anything unusual is added to ``note``.

    Air and vacuum differ by 83 km/s. If a file does not say which it has, the lines still give
    its rest frame, but not its velocity. The same holds if its velocity frame is unknown.

    Args:
        stated: As `given` returns it.
        measured: As `doppler.measure` does; NaN where it was not tried.
    """
    (velocity, error, source), (by_lines, lines_error, depth) = stated, measured
    at_rest, is_known = records["at_rest"], records["medium"] != ""
    lines_error, has_lines = np.hypot(lines_error, floors.BALMER_VELOCITY), np.isfinite(by_lines)
    is_heliocentric = ~at_rest & np.isfinite(records["frame_error"])
    lines_error = np.hypot(lines_error, np.where(is_heliocentric, records["frame_error"], 0))
    gap = by_lines - velocity
    differs = is_heliocentric & (depth > _STRONG) & (np.abs(gap) > _FAR + _SIGMAS * lines_error)
    lacks = needs_lines(records, velocity)
    shift = np.where((lacks & has_lines) | differs, by_lines, np.nan_to_num(velocity) * ~at_rest)

    texts = [f"the Balmer lines lie {x:+.0f} km/s from the stated velocity" for x in gap[differs]]
    remark(note, differs, np.array(texts, object))
    error = np.where(np.isnan(error) & np.isfinite(velocity), lines_error, error)
    was_shifted = (records["survey"] == "") & (np.abs(by_lines) < _FAR)  # by its owner
    error = np.where(differs & ~was_shifted, np.hypot(error, gap), error)
    misjudged = differs & (np.abs(velocity) > FASTEST)
    from_lines = (np.isnan(velocity) | misjudged) & has_lines & is_known & is_heliocentric
    velocity, error = np.where(from_lines, [by_lines, lines_error], [velocity, error])
    source = np.where(from_lines, "Balmer lines", source)

    missing = np.isnan(velocity)
    is_measurable = missing & has_lines & ~at_rest
    for rows, text in [
        (missing & at_rest, "no velocity: the spectrum has been shifted to rest"),
        (is_measurable & ~is_heliocentric, "no velocity: the velocity frame is unknown"),
        (is_measurable & is_heliocentric, "no velocity: say whether the wavelengths are in air"),
        (missing & ~has_lines & ~at_rest, "no velocity and no Balmer lines: left as observed"),
        (~missing & ~has_lines & ~is_known, "air or vacuum is not stated, so bands may be 1 A off"),
        (~missing & np.isnan(error), "the velocity came without an error"),
    ]:
        remark(note, rows, text)
    columns = {"radial_velocity": velocity, "radial_velocity_error": error, "rv_source": source}
    return columns, shift / LIGHT
