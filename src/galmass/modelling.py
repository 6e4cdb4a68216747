"""From the options of a fit and its populations to one model with its priors."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from galmass.errors import OptionError, one_of
from galmass.inference.families import FAMILIES, WIDEST_SPAN
from galmass.inference.models import Structure, Tracers, suffixes
from galmass.inference.priors import default_priors, names_in, published_priors, resolve_priors
from galmass.inference.space import INPUT_REACH, Space
from galmass.model import Model
from galmass.option_syntax import format_option
from galmass.population import Group
from galmass.tracers.density import Density, mean_and_sd

_STEEPEST = 12
_AMPLE = 200  # stars times the squared fractional error of their assumed density's parameters

Inputs = dict[Any, dict[str, tuple[float, float]]]  # by assumption, and then by name


class Setup(NamedTuple):
    """A model with its priors, and the settings that record them."""

    space: Space
    settings: dict[str, Any]
    populations: list[dict[str, Any]]


def model_option(model: Any) -> str | Model | None:
    return model if model is None or isinstance(model, Model) else one_of("model", model, FAMILIES)


def choose(groups: Sequence[Group]) -> tuple[str, str]:
    """The model that suits these tracers, and why."""
    inner, outer = np.quantile(np.concatenate([group.radii for group in groups]), [0.02, 0.98])
    span = f"the tracers span a factor of {outer / inner:.1f} in radius"
    if outer > WIDEST_SPAN * inner:
        return "nfw", span
    if any(group.bent and group.bent.bends_among(group.radii) for group in groups):
        return "nfw", "the tracers reach the break in their density"
    return "gme", span


def set_up(
    model: str | Model | None, groups: Sequence[Group], priors: Any, radii: np.ndarray
) -> Setup:
    """`radii` are those at which the tracers' density is computed."""
    if not isinstance(priors, Mapping | None):
        raise OptionError('priors must be a dict, such as {"beta": (0.3, 0.1)}.')
    model, why = choose(groups) if model is None else (model, "")
    family = model.family if isinstance(model, Model) else FAMILIES[model]
    own = model.priors if isinstance(model, Model) else {}
    ends = suffixes([group.name for group in groups])
    kinds = zip(ends, (group.bent is not None for group in groups), strict=True)
    structure = family.structure(names_in([*own, *(priors or {})]), kinds)
    try:
        user = _for_each_population(priors or {}, structure)
    except OptionError as error:
        other = format_option("model", "gme" if model == "nfw" else "nfw")
        took = f' It is "{model}", as {why}; you can ask for {other}.' if why else ""
        raise OptionError(f"{error}{took}") from None
    given = _for_each_population(own, structure)
    given = {k: v for k, v in given.items() if not {*names_in([k])} & {*names_in(user)}} | user

    inputs: Inputs = {}
    records = []
    for group, tracers in zip(groups, structure.populations, strict=True):
        is_own = isinstance(model, Model) and model.df is not None
        records.append(_set_density(group, tracers, given, inputs, is_own))
        straggler = f"straggler_fraction{tracers.suffix}"
        if group.are_satellites and tracers.contaminants and straggler not in names_in(given):
            given[straggler] = 0  # no cluster or dwarf is a blue straggler
    for group, record in zip(groups, records, strict=True):
        record["weight"] = _weight(group, record["assumed"]) if len(inputs) > 1 else 1.0
    structure = Structure.of(structure.gravity, structure.populations, list(inputs.values()))
    assumed = {name: pair for alike in inputs.values() for name, pair in alike.items()}
    defaults = published_priors() if model == "published" else default_priors(structure)
    resolved, replaced = resolve_priors(structure, defaults, given), names_in(user)
    radius = np.median(np.concatenate([group.radii for group in groups]))
    settings = {
        "model": family.name,
        "model_reason": why,
        "priors": [prior.text for prior in resolved.values()],
        "replaced_priors": [resolved[names].text for names in resolved if names[0] in replaced],
    }
    return Setup(Space.create(structure, resolved, assumed, radius, radii), settings, records)


def _weight(group: Group, assumed: Mapping[str, Sequence[float]]) -> float:
    """Under one if the stars are so many that their error is a fifteenth of their density's.

    With several uncertain inputs, more would make the posterior a thin and twisted sheet, which no
    sampler here can follow. That is so even if what is uncertain lies far from the stars.
    """
    spread = max((sd / max(abs(mean), 1) for mean, sd in assumed.values()), default=0)
    return min(1.0, max(_AMPLE / max(spread, 1e-9) ** 2, 4096) / len(group.rows))


def _for_each_population(priors: Mapping[Any, Any], structure: Structure) -> dict[Any, Any]:
    """The priors by full name. One under a plain name serves every population that has none."""
    known, named = [p.name for p in structure.parameters], names_in(priors)
    for pair in [("phi0", "m100"), ("concentration", "concentration_ratio")]:
        if set(pair) <= set(named) and not set(pair) <= set(known):
            raise OptionError(f"priors: {' and '.join(pair)} set the same thing; give only one.")
    out: dict[Any, Any] = {}
    for key, prior in priors.items():
        sharing = [p.name for p in structure.parameters if p.base == key and p.suffix]
        out |= {name: prior for name in sharing if name not in named} if sharing else {key: prior}
    for name in names_in(out):
        if name not in known:
            raise OptionError(f"priors: this model has no parameter {name!r}; it has {known}.")
    return out


def _set_density(
    group: Group,
    tracers: Tracers,
    priors: dict[Any, Any],
    inputs: Inputs,
    is_own: bool,
) -> dict[str, Any]:
    """Put a population's density in `inputs`, or in `priors` if it is fixed or counts measure it.

    Args:
        is_own: Whether the distribution function is the user's.

    Returns:
        Its record in the fit's settings.
    """
    density, is_given = group.density, group.options.slope is not None
    if is_own and is_given:
        raise OptionError("slope is for the built-in tracers. Give your df's parameters priors.")
    slopes: dict[str, Any] = {"alpha": density, "outer_slope": density}
    if isinstance(density, Density):
        slopes = density.parameters | {"alpha": density.mean_slope(group.radii)}
    names = {p.base: p.base + tracers.suffix for p in tracers.density}
    if is_given and "alpha" in (p.base for p in tracers.parameters):
        names["alpha"] = "alpha"  # the published model's is an ordinary parameter
    held, source = {}, "given" if is_given else "published"
    for base, name in names.items():
        if name in priors and is_given and base in slopes:
            raise OptionError(
                f'The density slope is given twice: as slope and as priors["{name}"].'
            )
        source = "given" if name in priors else source
        if group.selection or not tracers.density:
            if is_given and base in slopes:
                _check_density(base, slopes[base][0], 0.0)
                priors[name] = slopes[base]
            continue
        is_average = base == "alpha" and name not in priors and isinstance(density, Density)
        mean, sd = held[base] = mean_and_sd(priors.pop(name, slopes.get(base)), name)
        if not is_own:
            _check_density(base, mean, sd)
        if sd:
            # One assumption about two catalogs is still one, and must not average out.
            inputs.setdefault((base, slopes["outer_slope"] if is_average else (mean, sd)), {})[
                name
            ] = mean, sd
        else:
            priors[name] = mean
    return _record(group, held, source)


def density_record(group: Group) -> dict[str, Any]:
    """A population's record, for a method that takes its density as it is given, or counts it."""
    density = group.density
    held = density.parameters if isinstance(density, Density) else {"alpha": density}
    for base, (mean, sd) in held.items():
        _check_density(base, mean, 0.0 if group.selection else sd)
    source = "published" if group.options.slope is None else "given"
    return _record(group, {} if group.selection else held, source)


def _record(group: Group, held: dict[str, tuple[float, float]], source: str) -> dict[str, Any]:
    return {
        "name": group.name,
        "slope": list(held["alpha"]) if "alpha" in held else None,
        "assumed": {base: list(pair) for base, pair in held.items()},
        "slope_source": source,
        "selection": group.selection and group.selection.describe(),
        "distance_scale_error": float(group.options.distance_scale_error or 0),
    }


def _check_density(name: str, mean: float, sd: float) -> None:
    is_slope = name == "alpha" or name.endswith("slope")
    if is_slope and not abs(mean) < _STEEPEST:
        raise OptionError(f"A slope is alpha in density ~ r^-alpha, and must be under {_STEEPEST}.")
    if name != "inner_slope" and not mean > INPUT_REACH * sd:
        meaning = "A slope is alpha in density ~ r^-alpha. " * is_slope
        raise OptionError(
            f"{meaning}The mean of {name} must be above zero by more than {INPUT_REACH} times its "
            f"sd; {mean, sd} is not."
        )
