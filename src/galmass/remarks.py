"""What a fit rests on, and what to beware of, in sentences."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from galmass import budget
from galmass.inference.families import POWER_LAWS, WIDEST_SPAN
from galmass.option_syntax import format_option
from galmass.tracers.density import SATELLITE_SLOPES, Density
from galmass.tracers.flow import printable
from galmass.tracers.kinds import SATELLITES

if TYPE_CHECKING:
    from galmass.result import Fit

_MANY_CONTAMINANTS = 0.2
_WILD_REFLEX = 100.0  # km/s; over twice any that has been published
_NAMED = 10


def labels(stars: pd.DataFrame, rows: np.ndarray) -> list[str]:
    """What to call the stars at these positions: a name, an id, or the row's label."""
    columns = [stars[name] for name in ("name", "source_id") if name in stars]

    def label(row: int) -> str:
        known = (str(c.iloc[row]) for c in columns if pd.notna(c.iloc[row]))
        place = f"row {stars.index[row]}"
        if "row" in stars:  # there are several catalogs
            place = f"{stars['population'].iloc[row]} row {stars['row'].iloc[row]}"
        return printable(next(filter(None, known), place))

    return [label(row) for row in rows]


def reasons(stars: pd.DataFrame) -> str:
    """How many rows were left out for each reason."""
    counts = stars["reason"][~stars["used"]].value_counts()
    return ", ".join(f"{count} ({reason})" for reason, count in counts.items())


def remarks(fit: Fit) -> dict[str, str]:
    """Paragraphs by title. Some are empty."""
    reason, is_joint = fit.settings["model_reason"], len(fit.populations) > 1
    cautions = [_each(fit, lambda name: " ".join(fit.populations[name].get("cautions", ())))]
    cautions += [_wide_span(fit) or _one_slope(fit), _contamination(fit.stars)]
    cautions += [_velocity_cuts(fit), _wild_reflex(fit), _one_kind_of_velocity(fit)]
    return {
        "Errors": _errors(fit),
        "Model": f'"{fit.settings["model"]}" was taken because {reason}.'
        if reason
        else _splines(fit),
        "Tracers": _each(fit, lambda name: _extent(fit, name)) if is_joint else "",
        "Slope": _each(fit, lambda name: _slope(fit, name)),
        "Weight": _each(fit, lambda name: _weight(fit, name)),
        "LMC": _reflex(fit),
        "Priors": "; ".join(fit.settings["replaced_priors"]),
        "Caution": " ".join(filter(None, cautions)),
        "Assumed": _assumed(fit),
        "Left out": reasons(fit.stars),
        "Skipped": _skipped(fit.cut_flow),
        "Outliers": _outliers(fit.stars),
        "Catalog": _each(fit, lambda name: "; ".join(fit.populations[name]["notes"])),
        "Checks": _checks(fit.diagnostics, fit.settings),
    }


def _each(fit: Fit, describe: Callable[[str], str]) -> str:
    """A line for each population that has something to say."""
    texts = {name: describe(name) for name in fit.populations}
    if len(texts) == 1:
        return "".join(texts.values())
    alike = {text: [name for name in texts if texts[name] == text] for text in texts.values()}
    return "".join(f"{', '.join(names)}: {text}\n" for text, names in alike.items() if text)


def _extent(fit: Fit, name: str) -> str:
    r = fit.members(name)["r"]
    return f"{len(r)} at {np.floor(r.min()):g} to {np.ceil(r.max()):g} kpc"


def _slope(fit: Fit, name: str) -> str:
    population = fit.populations[name]
    if fit.settings["model"] == "published":
        if (held := np.median(fit.posterior["alpha"])) > 3.1:
            return f"The density slope is held at {held:.3g} by its prior, not measured."
        return (
            "The published likelihood is not normalised, so it drives the density slope to its "
            "bound of 3 whatever the data. The mass is biased low if the true slope is steeper."
        )
    if population["selection"]:
        return (
            f"The density is measured from the counts, given the selection "
            f"({population['selection']}). If the catalog misses more distant stars than that "
            "says, the mass is too high."
        )
    assumed = population["assumed"]
    if not assumed:
        return "The density is left to the velocities, which hardly tell it from the mass."
    words = {n: f"{m:.3g} +- {sd:.2g}" if sd else f"{m:.3g}" for n, (m, sd) in assumed.items()}
    text = ", ".join(f"{n} = {value}" for n, value in words.items())
    if list(words) == ["alpha"]:
        text = words["alpha"]
    elif {"inner_slope", "outer_slope", "break_radius"} <= set(words):
        text = "{inner_slope} inside {break_radius} kpc and {outer_slope} outside".format(**words)
    source = "as given"
    if population["slope_source"] != "given":
        source = f"as published for {_kind(population)}"
    if not any(sd for _, sd in assumed.values()):
        return f"The density slope is fixed at {text}, {source}, so the errors leave it out."
    return f"The density slope is assumed to be {text}, {source}; the data do not update it."


def _weight(fit: Fit, name: str) -> str:
    weight, stars = fit.populations[name].get("weight", 1), len(fit.members(name))
    return (
        f"All {stars:,} stars were used, but together count as {weight * stars:,.0f}: that widens "
        "the statistical error. With a selection or a wholly fixed density they count in full."
    ) * (weight < 1)


def _kind(population: dict[str, Any]) -> str:
    if population["tracer"] not in SATELLITES:
        return "halo stars"
    kinds = (kind for kind, pair in SATELLITE_SLOPES.items() if list(pair) == population["slope"])
    return next(kinds, "clusters and dwarfs")


def _errors(fit: Fit) -> str:
    """How much of the error is from what was assumed, and what the intervals leave out."""
    r = budget.headline_radius(fit)
    log_mass = budget.log_mass(fit, r)
    parts = [f"the {n} alone gives {sd:.0%}" for n, sd in budget.by_source(fit, log_mass).items()]
    text = f"M(<{r:g} kpc) is uncertain by {log_mass.std():.0%}"
    text += f", and {' and '.join(parts)}." if parts else "."
    return (
        f"{text} Its statistical error is {budget.statistical_error(fit, log_mass):.0%}. The "
        f"intervals leave out a systematic error of about {budget.systematic_error(fit, r):.0%}, "
        "which flattening, a disc and debris gave to our fits of simulated stellar halos."
    )


def _one_kind_of_velocity(fit: Fit) -> str:
    stars = fit.stars[fit.stars["used"]]
    has_both = stars[["radial_velocity", "pmra"]].notna().any().all()
    return (
        "With one kind of velocity, a Jeans fit cannot tell mass from anisotropy but through its "
        "priors and the Sun's offset, which a halo that is not round misleads. Give both kinds."
    ) * bool(fit.is_jeans and not has_both)


def _splines(fit: Fit) -> str:
    if not fit.is_jeans:
        return ""
    inner, outer = fit.reach
    text = (
        f"Splines with {len(fit.settings['knots'])} knots. There is no mass outside {inner:.1f} to "
        f"{outer:.1f} kpc, and so no M200 or escape speed."
    )
    if (share := fit.diagnostics["falling"]) >= 0.005:
        text += (
            f" In {share:.0%} of the draws the mass falls somewhere with radius, which is not "
            "physical: the stars there are too few to fix the slopes, or not in equilibrium."
        )
    return text


def _reflex(fit: Fit) -> str:
    reflex, covariance = fit.reflex, fit.reflex_covariance
    if reflex is None:
        return "There is no correction for the LMC."
    speed, compression, source = f"{reflex.speed:.0f}", f"{reflex.compression:.0f}", "As given for"
    if covariance is not None:
        errors = np.sqrt(covariance.diagonal())
        compression, source = f"{compression} +- {errors[3]:.0f}", "Fitted to"
        parts = (f"{v:.0f} +- {e:.0f}" for v, e in zip(reflex.velocity, errors, strict=False))
        speed = f"({', '.join(parts)}) km/s, or {speed}"
    return (
        f"{source} {fit.settings['reflex']['stars']} tracers beyond {reflex.beyond:g} kpc, and "
        f"removed: the disc moves at {speed} km/s towards (l, b) = ({reflex.longitude % 360:.0f}, "
        f"{reflex.latitude:.0f}), and the halo's mean radial velocity is {compression} km/s."
    )


def _wild_reflex(fit: Fit) -> str:
    reflex, covariance = fit.reflex, fit.reflex_covariance
    if (
        reflex is None
        or covariance is None
        or reflex.speed < _WILD_REFLEX + np.trace(covariance) ** 0.5
    ):
        return ""
    return "The reflex is far too fast for the LMC: check the velocities' frame and signs."


def describe_stragglers(stars: pd.DataFrame) -> str:
    """Their fraction and the remedy, if they are many and are most of the contaminants."""
    used = stars[stars["used"]]
    fraction = used["straggler_probability"].mean()
    if not fraction > max(_MANY_CONTAMINANTS, used["outlier_probability"].mean() / 2):
        return ""
    return (
        f"{fraction:.0%} of the stars move as blue stragglers do, whose distances are too large. "
        "Remove the blue stragglers, or check the distances."
    )


def _contamination(stars: pd.DataFrame) -> str:
    fraction = stars["outlier_probability"].mean()
    if fraction <= _MANY_CONTAMINANTS:
        return ""
    cause = describe_stragglers(stars) or "Check their distances and velocities."
    return f"{fraction:.0%} of the stars came out as contaminants. {cause}"


def _wide_span(fit: Fit) -> str:
    inner, outer = fit.stars["r"][fit.stars["used"]].quantile([0.02, 0.98])
    if outer <= WIDEST_SPAN * inner or fit.settings["model"] not in POWER_LAWS:
        return ""
    return (
        f"The tracers span a factor of {outer / inner:.1f} in radius, and the model gives them one "
        "density slope and one anisotropy. If either changes with radius, as both do for halo "
        f"stars, the mass is biased. Beyond a factor of {WIDEST_SPAN:g}, use "
        f"{format_option('model', 'nfw')}."
    )


def _one_slope(fit: Fit) -> str:
    for name, each in fit.populations.items():
        are_stars = each["tracer"] not in SATELLITES
        if each["slope"] and are_stars and Density().bends_among(fit.members(name)["r"]):
            return (
                "The stars were given one density slope, but they reach the radii where the "
                "halo's density bends. If theirs does, the mass is biased."
            )
    return ""


def _velocity_cuts(fit: Fit) -> str:
    flow = fit.cut_flow
    cuts = flow["cut"][flow["velocities"] & (flow["removed"] > 0)]
    if cuts.empty or fit.settings["model"] == "published":
        return ""
    return f"The model does not allow for cuts on velocity, which bias it: {', '.join(cuts)}."


def _skipped(flow: pd.DataFrame) -> str:
    return "; ".join(f"{step.cut} ({step.skipped})" for step in flow.itertuples() if step.skipped)


def _assumed(fit: Fit) -> str:
    settings, frame = fit.settings, fit.settings["frame"]
    is_cleaned = fit.cut_flow["cut"].isin(["Sagittarius"]).any()
    virial = f"M200 is for 200 times the critical density at H0 = {settings['hubble']:g} km/s/Mpc."
    return (
        "A spherical halo in equilibrium. "
        f"{'' if is_cleaned else 'The fit itself made no cut for Sagittarius. '}"
        f"The Sun is {frame['distance']:g} kpc from the "
        f"centre and moves at {tuple(frame['velocity'])} km/s. {'' if fit.is_jeans else virial}"
    )


def _outliers(stars: pd.DataFrame) -> str:
    probability = stars["outlier_probability"].to_numpy()
    (rows,) = np.nonzero(probability > 0.5)
    if not len(rows):
        return ""
    # Wild velocities come before blue stragglers, which are common and expected.
    wild = 2 * probability - stars["straggler_probability"].to_numpy()
    shown = rows[np.argsort(-wild[rows], kind="stable")[:_NAMED]]
    named = (
        f"{n} ({p:.0%})" for n, p in zip(labels(stars, shown), probability[shown], strict=True)
    )
    more = f" and {len(rows) - _NAMED} more" if len(rows) > _NAMED else ""
    return f"Probably not tracers, and weighted accordingly: {', '.join(named)}{more}."


def _checks(diagnostics: dict[str, Any], settings: dict[str, Any]) -> str:
    sampler = diagnostics["sampler"]
    if sampler == "laplace":
        text = f"Importance sampling: Pareto k {diagnostics['pareto_k']:.2f}"
    else:
        text = f"NUTS: R-hat {diagnostics['r_hat']:.3f}, {diagnostics['divergences']} divergences"
    text += f", {diagnostics['ess']:.0f} effective draws"
    if sampler != "latent":
        text += f", quadrature error {diagnostics['quadrature_error']:.2f} sigma"
    if sampler != settings["sampler"]:
        text += " (NUTS took over, as importance sampling failed its check)"
    return f"{text}. Seed {settings['seed']}."
