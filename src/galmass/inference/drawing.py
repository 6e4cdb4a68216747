"""Draws from a target, with more work until they pass their checks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from galmass.inference.chains import Chains, Draws
from galmass.inference.diagnostics import r_hat_and_ess
from galmass.inference.importance import importance_sample
from galmass.inference.quadrature import Check
from galmass.inference.target import Target

SAMPLERS = ("nuts", "laplace", "latent")

MAX_R_HAT = 1.01
MAX_LAG = 0.1  # the share by which lagging behind the inputs may add to the parameters' variance

Checker = Callable[[Target, np.ndarray], Check]


class Plan(NamedTuple):
    """How to sample. `draws` is for each chain, and is raised if the checks need more."""

    sampler: str
    chains: int
    draws: int
    seed: int

    @property
    def least_ess(self) -> float:
        return float(np.clip(self.chains * self.draws / 4, 400, 1000))

    @property
    def most_diverging(self) -> float:
        """As a fraction of the draws.

        Sampled stars hit the wall at the escape speed, which NUTS counts as a divergence and which
        no step size prevents.
        """
        return 0.03 if self.sampler == "latent" else 0.002


class Attempt(NamedTuple):
    """Whitened draws (chain, draw, ...), and what the checks made of them."""

    y: np.ndarray
    diagnostics: dict[str, Any]
    problems: list[str]
    check: Check


def draw(
    target: Target,
    checker: Checker,
    start: Callable[[], Chains],
    plan: Plan,
    rng: np.random.Generator,
) -> Attempt:
    """`checker` measures the target's error at draws, and `start` gives warmed-up chains."""
    quick = _by_importance(checker, target, plan, rng) if plan.sampler == "laplace" else None
    return quick or _by_chains(checker, target, start(), plan)


def _by_importance(
    checker: Checker, target: Target, plan: Plan, rng: np.random.Generator
) -> Attempt | None:
    """None if the weights fail their check, so that NUTS must take over."""
    each = max(plan.draws, int(2 * plan.least_ess / plan.chains))
    weighted = importance_sample(target, plan.chains * each, plan.least_ess, rng)
    if not weighted.passes(plan.least_ess):
        return None
    check = checker(target, weighted.y)
    diagnostics = {
        "sampler": "laplace",
        "r_hat": np.nan,
        "ess": weighted.ess,
        "divergences": 0,
        "lag": 0.0,
        "pareto_k": weighted.pareto_k,
        "quadrature_error": check.error,
        "quadrature_limit": check.limit,
    }
    problems = _problems(diagnostics, plan, len(weighted.y))
    return Attempt(np.array(np.split(weighted.y, plan.chains)), diagnostics, problems, check)


def _by_chains(checker: Checker, target: Target, chains: Chains, plan: Plan) -> Attempt:
    sampled = plan.sampler == "latent"
    draws = chains.run(plan.draws, "Sampling")
    if draws.diverging.any() and not sampled:  # drawing again is cheap, so settle for none
        draws = _more(chains, draws, tolerated=0)
    for rounds_left in reversed(range(4)):
        y = draws.y.reshape(-1, draws.y.shape[-1])
        check = checker(target, y)
        if sampled:
            check = check._replace(error=0.0)
        diagnostics: dict[str, Any] = {
            "sampler": "latent" if sampled else "nuts",
            **_chain_diagnostics(target, draws),
            "quadrature_error": check.error,
            "quadrature_limit": check.limit,
        }
        problems = _problems(diagnostics, plan, len(y))
        # Longer chains cannot cure bad nodes.
        if not problems or not rounds_left or not check.has_passed:
            break
        draws = _more(chains, draws, plan.most_diverging)
    return Attempt(draws.y, diagnostics, problems, check)


def _more(chains: Chains, draws: Draws, tolerated: float) -> Draws:
    """Draw again if the chains diverged or lagged; otherwise double their length."""
    if draws.diverging.mean() > tolerated:
        chains.shorten_steps()
        return chains.run(draws.y.shape[1], "Sampling with shorter steps")
    if chains.inputs and not _lag(draws) <= MAX_LAG:
        chains.steps *= 2
        return chains.run(draws.y.shape[1], "Sampling with more steps")
    more = chains.run(max(draws.y.shape[1], 200), "Sampling further")
    return Draws(*(np.concatenate(pair, axis=1) for pair in zip(draws, more, strict=True)))


def _lag(draws: Draws) -> float:
    """The excess of the chains' heat over one, less what chance could give."""
    noise = draws.heat.std() / np.sqrt(max(r_hat_and_ess(draws.heat)[1], 1))
    return float(np.maximum(0, draws.heat.mean() - 1 - 2 * noise))


def _chain_diagnostics(target: Target, draws: Draws) -> dict[str, Any]:
    values = target.space.values(target.whitening.point(draws.y)).values()
    # A fixed parameter has nothing to converge. Chains that never moved must still fail.
    moving = [v for v in values if np.ptp(v) > 0] or [draws.y[..., 0]]
    r_hat, ess = np.transpose([r_hat_and_ess(v) for v in moving])
    return {
        "r_hat": float(r_hat.max()),
        "ess": float(ess.min()),
        "divergences": int(draws.diverging.sum()),
        "lag": _lag(draws) if target.space.inputs else 0.0,
    }


def _problems(diagnostics: dict[str, Any], plan: Plan, draws: int) -> list[str]:
    """The checks that failed. A diagnostic that is NaN fails its check."""
    r_hat, ess, divergences, lag = (diagnostics[k] for k in ("r_hat", "ess", "divergences", "lag"))
    error, limit = diagnostics["quadrature_error"], diagnostics["quadrature_limit"]
    has_chains = diagnostics["sampler"] != "laplace"
    tests = {
        f"R-hat is {r_hat:.3f}, above {MAX_R_HAT}": r_hat <= MAX_R_HAT or not has_chains,
        f"there are {ess:.0f} effective draws, under {plan.least_ess:.0f}": ess >= plan.least_ess,
        f"{divergences} of {draws} transitions diverged": divergences
        <= plan.most_diverging * draws,
        f"the chains lag behind the slope by {lag:.2f}, above {MAX_LAG}": lag <= MAX_LAG,
        f"the quadrature's error is {error:.2f} sigma, above {limit:.2g}": error <= limit,
    }
    return [problem for problem, has_passed in tests.items() if not has_passed]
