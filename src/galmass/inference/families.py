"""The built-in models."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from galmass.dynamics.arrays import Array, constant, namespace
from galmass.dynamics.bent import HANDOVER, Bent
from galmass.dynamics.dfs import GME
from galmass.dynamics.potentials import CONCENTRATION_SLOPE, NFW, Plummer, Potential, PowerLaw
from galmass.inference.models import Gravity, Parameter, Structure, Tracers, Values

WIDEST_SPAN = 3.0
"""Of the tracers' radii, for power laws to describe them and the potential."""

POWER_LAWS = "gme", "published"
"""The models that have few parameters, and whose draws cost little."""

BARYON_SCALE = 3.5
"""Of the Plummer sphere that stands for the disc, bulge and gas, in kpc."""


class Family(NamedTuple):
    """A model before its populations are known.

    Attributes:
        tracers: For a population with one density slope.
        bent: For one with a break, if the model can follow that.
        restated: Other forms of `gravity`, each by the parameter that only it has.
    """

    name: str
    gravity: Gravity
    tracers: Tracers
    bent: Tracers | None = None
    restated: tuple[tuple[str, Gravity], ...] = ()

    def structure(
        self, names: Collection[str], populations: Iterable[tuple[str, bool]]
    ) -> Structure:
        """The form in which these parameters are named, and none is an input.

        Args:
            populations: The suffix of each, and whether its density has a break.
        """
        gravity = next((form for name, form in self.restated if name in names), self.gravity)
        forms = {False: self.tracers, True: self.bent or self.tracers}
        return Structure.of(
            gravity, [replace(forms[bent], suffix=end) for end, bent in populations]
        )


def _power_law(values: Values) -> PowerLaw:
    if "phi0" in values:
        return PowerLaw(values["phi0"], values["gamma"])
    return PowerLaw.from_mass(1e12 * values["m100"], values["gamma"])


def _gme(potential: Potential, values: Values) -> GME:
    assert isinstance(potential, PowerLaw)
    return GME(potential, values["alpha"], values["beta"])


def _largest_beta(values: Values) -> Array:
    return GME.largest_beta(values["alpha"], values["gamma"])


def _log_m100(u: Array, values: Values, r: Array) -> tuple[Array, Array]:
    """Velocities fix the radial dispersion at `r`, and so M(<r) / (alpha + gamma - 2 beta)."""
    xp, gamma = namespace(values), values["gamma"]
    factor = (values["alpha"] + gamma - 2 * values["beta"]) / 4
    return u + xp.log(factor) + (gamma - 0.5) * xp.log(r / 100), 0.0


def _log_phi0(u: Array, values: Values, r: Array) -> tuple[Array, Array]:
    unit_mass = PowerLaw.from_mass(1e12, values["gamma"])
    return _log_m100(u + namespace(values).log(unit_mass.phi0), values, r)


def _concentration(values: Values) -> Array:
    if "concentration" in values:
        return values["concentration"]
    return values["concentration_ratio"] * NFW.typical_concentration(1e12 * values["halo_mass"])


def _nfw(values: Values) -> Potential:
    halo = NFW(1e12 * values["halo_mass"], _concentration(values))
    return halo + Plummer(1e12 * values["baryon_mass"], BARYON_SCALE)


def _log_halo_mass(u: Array, values: Values, r: Array) -> tuple[Array, Array]:
    """Velocities fix the mass a little beyond `r` at any concentration: u is its logarithm."""
    xp, pivot = namespace(u, values), 1.3 * r
    tied = 0.0 if "concentration" in values else CONCENTRATION_SLOPE

    def miss_and_slope(log_mass: Array) -> tuple[Array, Array]:
        c = _concentration({**values, "halo_mass": xp.exp(log_mass)})
        halo = NFW(1e12 * xp.exp(log_mass), c)
        slope = 1 + (tied - 1 / 3) * NFW.mass_slope(pivot / halo.scale) - tied * NFW.mass_slope(c)
        return xp.log(halo.mass(pivot) / (7e9 * pivot)) - u, slope

    log_mass = 1.7 * u
    for _ in range(4):  # Newton's method, whose last step alone gives the whole derivative
        miss, slope = miss_and_slope(constant(log_mass))
        log_mass = constant(log_mass) - miss / constant(slope)
    return log_mass, -xp.log(miss_and_slope(log_mass)[1])


def _bent(potential: Potential, values: Values) -> Bent:
    return Bent(potential, **{p.base: values[p.base] for p in _BREAK + _ANISOTROPY})


def _unbroken(potential: Potential, values: Values) -> Bent:
    anisotropy = {p.base: values[p.base] for p in _ANISOTROPY}
    return Bent(potential, values["alpha"], values["alpha"], **anisotropy)


def _largest_outer_beta(values: Values) -> Array:
    return Bent.largest_beta(values.get("outer_slope", values.get("alpha")))


def _largest_inner_beta(values: Values) -> Array:
    return Bent.largest_beta(values.get("outer_slope", values.get("alpha")) + HANDOVER)


_ALPHA, _GAMMA = Parameter("alpha", 0.0), Parameter("gamma", 0.0, 1.0)
_BETA = Parameter("beta", upper=1.0, ceiling=_largest_beta)
_BY_MASS = Gravity(_power_law, (_GAMMA,), (Parameter("m100", 0.0, coordinate=_log_m100),))
_BY_PHI0 = replace(_BY_MASS, depth=(Parameter("phi0", 0.0, coordinate=_log_phi0),))

_BARYONS, _HALO = (
    Parameter("baryon_mass", 0.0),
    Parameter("halo_mass", 0.0, coordinate=_log_halo_mass),
)
_BY_RATIO = Gravity(_nfw, (_BARYONS, Parameter("concentration_ratio", 0.0)), (_HALO,))
_BY_CONCENTRATION = replace(_BY_RATIO, shape=(_BARYONS, Parameter("concentration", 0.0)))
# Past these bounds on sharpness and beta the density's quadrature errs, which makes false peaks.
_BREAK = (
    Parameter("sharpness", 0.0, 8.0),
    Parameter("break_radius", 0.0),
    Parameter("inner_slope"),
    Parameter("outer_slope", 0.0),
)
_ANISOTROPY = (
    Parameter("beta_radius", 0.0),
    Parameter("outer_beta", -4.0, 1.0, ceiling=_largest_outer_beta),
    Parameter("inner_beta", -4.0, 1.0, ceiling=_largest_inner_beta),
)

FAMILIES = {
    family.name: family
    for family in (
        Family("gme", _BY_MASS, Tracers(_gme, (_ALPHA,), (_BETA,)), restated=(("phi0", _BY_PHI0),)),
        Family(
            "nfw",
            _BY_RATIO,
            Tracers(_unbroken, (_ALPHA,), _ANISOTROPY),
            Tracers(_bent, _BREAK, _ANISOTROPY),
            (("concentration", _BY_CONCENTRATION),),
        ),
        Family(
            "published",
            _BY_PHI0,
            Tracers(_gme, (), (Parameter("alpha", 3.0), _BETA), (), False, False),
        ),
    )
}


def derive(gravity: Gravity, values: Values) -> dict[str, Array]:
    """The parameters' values, with the other ways of stating the potential."""
    potential = gravity.potential(values)
    derived = {"m100": potential.mass(np.full(next(iter(values.values())).shape, 100.0)) / 1e12}
    if isinstance(potential, PowerLaw):
        derived["phi0"] = potential.phi0
    elif gravity.potential is _nfw:
        derived["concentration"] = _concentration(values)
    return {**derived, **values}
