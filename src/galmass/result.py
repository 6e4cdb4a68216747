"""The result of a fit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from astropy import units

from galmass import storage
from galmass.dynamics.dfs import Moments, moments
from galmass.dynamics.frame import SolarFrame
from galmass.dynamics.potentials import Potential, Tabulated, virial
from galmass.dynamics.reflex import Reflex
from galmass.errors import OptionError
from galmass.files import write_files
from galmass.inference.families import FAMILIES
from galmass.inference.jeans import space as jeans
from galmass.inference.models import Structure, suffixes
from galmass.options import as_radii
from galmass.summary import Summary, summarise
from galmass.tracers.flow import Step

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from galmass.job import Job
    from galmass.model import Model
    from galmass.trust.sensitivity import Sensitivity
    from galmass.trust.validation import Validation

QUANTILES = (2.5, 12.5, 25.0, 50.0, 75.0, 87.5, 97.5)

_SAVED_RADII = np.geomspace(0.3, 3000, 129)
_MOMENTS_AT_ONCE = 2000  # draws times radii; each takes up to 7,000 nodes


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Posterior draws of the Galaxy's mass profile, with the stars and settings behind them.

    Attributes:
        posterior: A (chain, draw) array for each parameter.
        stars: One row for each row of the catalogs: its measurements, whether it was `used` or the
            `reason` why not, its `outlier_probability`, and its `inferred_` true values.
        diagnostics: The worst `r_hat`, the smallest `ess`, `divergences`, `lag`,
            `quadrature_error` and its `quadrature_limit`, `converged`, the `sampler` and, for
            "laplace", `pareto_k`.
        settings: The model, priors, slope, frame, seed and other options, as they were used.
        model: The user's own, if the fit had one.
        saved_potential: What stands in for that in a fit that was loaded without it.
        job: What was run, for `sensitivity` and `validate`. Files and pickles do not hold it.
    """

    posterior: dict[str, np.ndarray]
    stars: pd.DataFrame
    diagnostics: dict[str, Any]
    settings: dict[str, Any]
    model: Model | None = None
    saved_potential: dict[str, np.ndarray] | None = None
    job: Job | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"job": None}

    def mass(self, r: Any) -> units.Quantity:
        """Draws of the mass within `r` (kpc, or a Quantity), of shape `(draw, *r.shape)`.

        They are NaN beyond `reach`.
        """
        radii = as_radii(r)
        return self._potential(radii.ndim).mass(radii) << units.Msun

    def circular_speed(self, r: Any) -> units.Quantity:
        """Draws, as for `mass`."""
        radii = as_radii(r, positive=True)
        return self._potential(radii.ndim).circular_speed(radii) << units.km / units.s

    def escape_speed(self, r: Any) -> units.Quantity:
        """Draws of the speed that reaches infinity, which rests on the mass far beyond the data."""
        radii = as_radii(r, positive=True)
        return self._potential(radii.ndim).escape_speed(radii) << units.km / units.s

    def tracer_density(self, r: Any, population: str | None = None) -> np.ndarray:
        """Draws of a population's density, over that at its median radius."""
        return self.moments(r, population).density

    def anisotropy(self, r: Any, population: str | None = None) -> np.ndarray:
        """Draws of a population's beta."""
        return self.moments(r, population).beta

    def moments(self, r: Any, population: str | None = None, draws: int | None = None) -> Moments:
        """Draws of a population's `tracer_density`, radial dispersion in km/s and `anisotropy`.

        Args:
            population: One of `populations`. It may be left out if there is only one.
            draws: At most this many, evenly chosen. By default all.
        """
        names, radii = list(self.populations), as_radii(r, positive=True)
        name = names[0] if population is None and len(names) == 1 else str(population)
        flat, total = np.append(radii, self.members(name)["r"].median()), self._draws
        chosen = np.linspace(0, total - 1, min(total, draws or total)).astype(int)
        out, step = np.empty((3, len(chosen), len(flat))), max(1, _MOMENTS_AT_ONCE // len(flat))
        for start in range(0, len(chosen), step):
            values = self._values(1, chosen[start : start + step])
            df = self.structure.df(names.index(name), values)
            for field, found in zip(out, moments(df, flat), strict=True):
                field[start : start + step] = found
        out[0] /= out[0, :, -1:]
        return Moments(*out[..., :-1].reshape(3, len(chosen), *radii.shape))

    @property
    def concentration(self) -> np.ndarray:
        """Draws of the NFW halo's r200 over its scale radius, with the baryons left out of both."""
        if "concentration" not in self.posterior:
            raise AttributeError(
                'Only a fit with an NFW halo has a concentration: give model="nfw".'
            )
        return self.posterior["concentration"].ravel()

    @property
    def reflex(self) -> Reflex | None:
        """The LMC's effect that was taken out of the velocities, if any was."""
        record = self.settings["reflex"]
        return record and Reflex(**{field.name: record[field.name] for field in fields(Reflex)})

    @property
    def reflex_covariance(self) -> np.ndarray | None:
        """Of a fitted reflex's `velocity` and `compression`, (4, 4) in (km/s)^2."""
        covariance = (self.settings["reflex"] or {}).get("covariance")
        return covariance and np.array(covariance)

    @property
    def populations(self) -> dict[str, dict[str, Any]]:
        """The settings of each population, by name."""
        return {each["name"]: each for each in self.settings.get("populations", [self.settings])}

    @property
    def suffixes(self) -> list[str]:
        """What ends the names of each population's parameters."""
        return suffixes(self.populations)

    def members(self, population: str) -> pd.DataFrame:
        """The rows of `stars` that were fitted as this population."""
        if population not in self.populations:
            raise OptionError(f"population must be one of {list(self.populations)}.")
        used = self.stars[self.stars["used"]]
        return used[used["population"] == population] if len(self.populations) > 1 else used

    @cached_property
    def structure(self) -> Structure:
        """The model as the inference sees it."""
        if self.is_jeans:
            return jeans.structure(tuple(self.settings["knots"]))
        family = self.model.family if self.model else FAMILIES.get(self.settings["model"])
        if family is None:
            raise OptionError(
                "A file holds no code. For this, use load_fit(path, model=your_model)."
            )
        are_bent = [(suffix, f"outer_slope{suffix}" in self.posterior) for suffix in self.suffixes]
        return family.structure(self.posterior, are_bent)

    @property
    def r200(self) -> units.Quantity:
        """Draws of the radius that holds 200 times the critical density."""
        return self._virial[0] * units.kpc

    @property
    def m200(self) -> units.Quantity:
        """Draws of the mass within `r200`."""
        return self._virial[1] * units.Msun

    @property
    def frame(self) -> SolarFrame:
        """The Sun's place and motion, as the fit took them."""
        return SolarFrame(**self.settings["frame"])

    @property
    def cut_flow(self) -> pd.DataFrame:
        """What each cut removed, as in `tracers.Sample.flow`; by `population`, if several."""
        catalogs = {each["catalog"]: each for each in reversed(self.populations.values())}
        steps = [
            {**step, "population": each["name"]}
            for _, each in sorted(catalogs.items())
            for step in each["cuts"]
        ]
        columns = ["population"] * (len(catalogs) > 1) + list(Step._fields)
        return pd.DataFrame(steps, columns=columns).astype({"velocities": bool})

    @property
    def data_range(self) -> tuple[float, float]:
        """The whole kpc between which the tracers lie. Masses outside are extrapolated."""
        r = self.stars["r"][self.stars["used"]]
        return float(np.floor(r.min())), float(np.ceil(r.max()))

    @property
    def is_jeans(self) -> bool:
        """Whether it is from `fit_jeans`."""
        return "knots" in self.settings

    @property
    def reach(self) -> tuple[float, float]:
        """The radii in kpc between which it gives a mass. Only a Jeans fit has limits."""
        knots = self.settings.get("knots", [0.0, np.inf])
        return knots[0], knots[-1]

    def profile(self, r: Any = None) -> pd.DataFrame:
        """Quantiles of the mass in 1e12 Msun, by default every 10 kpc to 250, within `reach`."""
        usual = np.arange(10.0, 251.0, 10.0)
        radii = usual[usual == usual.clip(*self.reach)] if r is None else as_radii(r).ravel()
        quantiles = np.percentile(self.mass(radii).value / 1e12, QUANTILES, axis=0)
        table = {f"q{q}": values for q, values in zip(QUANTILES, quantiles, strict=True)}
        inner, outer = self.data_range
        return pd.DataFrame(
            {"r": radii, **table, "extrapolated": (radii < inner) | (radii > outer)}
        )

    def summary(self) -> Summary:
        """The masses, what they rest on and how the checks went, as text."""
        return summarise(self)

    def sensitivity(
        self,
        r: Any = None,
        *,
        by: str | Sequence[str] = (),
        inner: Sequence[Any] | None = None,
        magnitude: str | None = None,
        progress: bool = True,
    ) -> Sensitivity:
        """Fit again with each cut and assumption changed in turn, and tabulate the mass's shifts.

        Args:
            r: The radius of that mass. By default, that of the summary's errors; in a Jeans fit,
                that which holds three quarters of the stars.
            by: Columns, such as the observing program, each of whose values is fitted alone.
                One with over eight different numbers is split at its median.
            inner: The inner radii to try. By default, three about the fit's own.
            magnitude: The column that a brighter limit cuts. By default the selection's, or a
                band of the catalog, or else the distance modulus.
        """
        from galmass.trust.sensitivity import sensitivity

        return sensitivity(self, r, by, inner, magnitude, progress)

    def validate(
        self, mocks: int | None = None, r: Any = None, *, progress: bool = True
    ) -> Validation:
        """Test the model against the data, and the method on mocks of these very stars.

        Args:
            mocks: How many are fitted: by default 40 for power laws, 20 for a Jeans fit and
                otherwise 10. With 0, only the data are tested.
            r: The radii at which their masses are compared. By default, those of the summary.
        """
        from galmass.trust.validation import validate

        return validate(self, mocks, r, progress)

    def plot_profile(self) -> Figure:
        """The mass profile and M200, beside the tracers' radii and published measurements.

        A Jeans fit has its anisotropy in place of M200.
        """
        from galmass.plots.comparison import plot_comparison
        from galmass.plots.profile import plot_profile

        return self._marked(
            plot_comparison({"jeans": self}) if self.is_jeans else plot_profile(self)
        )

    def plot_speeds(self) -> Figure:
        """The circular and escape speeds."""
        from galmass.plots.curves import plot_speeds

        return self._marked(plot_speeds(self))

    def plot_tracers(self) -> Figure:
        """Each population's density, its slope and its anisotropy, against radius."""
        from galmass.plots.curves import plot_tracers

        return self._marked(plot_tracers(self))

    def plot_corner(self, names: Sequence[str] | None = None) -> Figure:
        """The posterior of each of these parameters and of each pair; by default, the main ones."""
        from galmass.plots.corner import plot_corner

        return self._marked(plot_corner(self, names))

    def plot_check(self, population: str | None = None) -> Figure:
        """The measured velocities against the model's, for one population or for all together."""
        from galmass.plots.check import plot_check

        return self._marked(plot_check(self, population))

    def to_arviz(self) -> Any:
        """The posterior as ArviZ's own container, an xarray DataTree.

        The attribute `sampler` of its posterior says how the draws were made. Those of "laplace"
        are resampled importance draws: they come as one chain, with their `ess` as an attribute.
        """
        import arviz

        posterior, attributes = self.posterior, {"sampler": self.diagnostics["sampler"]}
        if attributes["sampler"] == "laplace":
            posterior = {name: draws.reshape(1, -1) for name, draws in posterior.items()}
            attributes["ess"] = self.diagnostics["ess"]
        tree = arviz.from_dict({"posterior": posterior})
        tree["posterior"].attrs.update(attributes)
        return tree

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the whole fit to one netCDF file, which appears complete or not at all.

        Raises:
            FileExistsError: If the file exists and `overwrite` is not set.
        """
        write_files({path: lambda file: file.write(storage.encode(self))}, overwrite)

    def _marked(self, figure: Figure) -> Figure:
        if not self.diagnostics["converged"]:
            figure.text(0.5, 0.5, "FAILED ITS CHECKS", color="red", size=32, ha="center", alpha=0.6)
        return figure

    def potential_table(self) -> dict[str, np.ndarray] | None:
        """Draws of a user's own potential at fixed radii, which a file holds for its code."""
        if self.model is None:
            return self.saved_potential
        potential, shape = self._potential(1), (self._draws, len(_SAVED_RADII))
        tables = {"psi": potential.psi(_SAVED_RADII), "mass": potential.mass(_SAVED_RADII)}
        return {"radius": _SAVED_RADII} | {
            n: np.broadcast_to(t, shape).astype(np.float32) for n, t in tables.items()
        }

    @property
    def _draws(self) -> int:
        return next(iter(self.posterior.values())).size

    def _values(self, ndim: int, draws: Any = slice(None)) -> dict[str, np.ndarray]:
        return {
            name: v.ravel()[draws].reshape(-1, *[1] * ndim) for name, v in self.posterior.items()
        }

    def _potential(self, ndim: int) -> Potential:
        if self.model or not self.saved_potential:
            return self.structure.gravity.potential(self._values(ndim))
        which = np.arange(self._draws).reshape(-1, *[1] * ndim)
        return Tabulated(**self.saved_potential, which=which)

    @cached_property
    def _virial(self) -> tuple[np.ndarray, np.ndarray]:
        return virial(self._potential(0).mass, self.settings["hubble"])

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def load_fit(path: str | os.PathLike[str], model: Model | None = None) -> Fit:
    """Read a fit that `Fit.save` wrote. No code in the file is ever run.

    Args:
        model: The user's own `Model` of that fit. Without it there are masses and speeds, but
            nothing of the tracers' density and anisotropy.
    """
    fit = Fit(**storage.read(path))
    if model is None:
        return fit
    whole = replace(fit, model=model)
    try:
        names = {parameter.name for parameter in whole.structure.parameters}
        is_same = names <= set(fit.posterior) and np.allclose(whole.mass(50), fit.mass(50), 1e-3)
    except AttributeError:
        is_same = False
    if not is_same:
        raise OptionError(f"That model is not the one that {path} was fitted with.")
    return whole
