"""The structure of a fit: one potential, the populations in it, and their parameters' domains."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from galmass.dynamics.arrays import Array
from galmass.dynamics.dfs import DistributionFunction
from galmass.dynamics.potentials import Potential
from galmass.inference.contaminants import OUTLIERS, STRAGGLERS, Contaminant

Values = Mapping[str, Array]


@dataclass(frozen=True)
class Parameter:
    """A parameter and its domain.

    Attributes:
        base: Its name within its population.
        ceiling: An upper bound that the parameters before it set.
        coordinate: For a positive parameter: ln of it and ln of that one's derivative, from a
            number that the data fix well, the parameters before it and the tracers' typical radius.
            Samplers move in that number; it is no part of the model.
        suffix: That of its population, where a fit has several.
    """

    base: str
    lower: float = -math.inf
    upper: float = math.inf
    ceiling: Callable[[Values], Array] | None = None
    coordinate: Callable[[Array, Values, Array], tuple[Array, Array]] | None = None
    suffix: str = ""

    @property
    def name(self) -> str:
        return self.base + self.suffix


@dataclass(frozen=True)
class Tracers:
    """The model of one population.

    Attributes:
        df: Makes its distribution function from the potential and the parameters' values.
        density: The parameters of its density, which only a selection lets the data inform.
        parameters: The rest of those of `df`.
        contaminants: What else the catalog may hold.
        conditional: Whether each star's likelihood is divided by the density at its position.
        lognormal: Whether distance errors are Gaussian in ln(distance), or in distance.
        suffix: Ends the names of its parameters, where a fit has several populations.
    """

    df: Callable[[Potential, Values], DistributionFunction]
    density: tuple[Parameter, ...]
    parameters: tuple[Parameter, ...]
    contaminants: tuple[Contaminant, ...] = (OUTLIERS, STRAGGLERS)
    conditional: bool = True
    lognormal: bool = True
    suffix: str = ""

    @property
    def fractions(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(c.fraction, 0.0, 1.0) for c in self.contaminants)


def suffixes(names: Collection[str]) -> list[str]:
    """For populations of these names."""
    return [f"_{name}" for name in names] if len(names) > 1 else [""]


@dataclass(frozen=True)
class Gravity:
    """The model of the potential.

    Attributes:
        potential: Makes it from the parameters' values.
        shape, depth: Its parameters. The second are those that follow the tracers' own.
    """

    potential: Callable[[Values], Potential]
    shape: tuple[Parameter, ...]
    depth: tuple[Parameter, ...] = ()


@dataclass(frozen=True)
class Structure:
    """It holds no data and no prior, so compiled code is keyed on it.

    Attributes:
        parameters: Everything but the inputs, with the contaminants' fractions last.
        inputs: The density's parameters that follow their priors, whatever the data say. Those in
            one tuple are uncertain for the same reason, and move together.
    """

    gravity: Gravity
    populations: tuple[Tracers, ...]
    parameters: tuple[Parameter, ...]
    inputs: tuple[tuple[str, ...], ...]

    @classmethod
    def of(
        cls, gravity: Gravity, populations: Sequence[Tracers], inputs: Sequence[Iterable[str]] = ()
    ) -> Self:
        own = [replace(p, suffix=t.suffix) for t in populations for p in t.density + t.parameters]
        fractions = [replace(p, suffix=t.suffix) for t in populations for p in t.fractions]
        every = (*gravity.shape, *own, *gravity.depth, *fractions)
        parameters = tuple(p for p in every if not any(p.name in names for names in inputs))
        return cls(gravity, tuple(populations), parameters, tuple(map(tuple, inputs)))

    @property
    def fractions(self) -> set[str]:
        """The names of the contaminants' fractions."""
        return {p.name + t.suffix for t in self.populations for p in t.fractions}

    def own(self, values: Values, suffix: str) -> Values:
        """The values, with those of one population under their plain names too.

        The potential's parameters have no suffix, and look to the first population.
        """
        tracers = next((t for t in self.populations if t.suffix == suffix), self.populations[0])
        names = (p.base for p in tracers.density + tracers.parameters + tracers.fractions)
        return {
            **values,
            **{n: values[n + tracers.suffix] for n in names if n + tracers.suffix in values},
        }

    def df(self, population: int, values: Values) -> DistributionFunction:
        tracers = self.populations[population]
        return tracers.df(self.gravity.potential(values), self.own(values, tracers.suffix))

    def shares(self, population: int, values: Values) -> list[Array]:
        """Of tracers, and of each contaminant, which takes its fraction of what is left."""
        tracers = self.populations[population]
        left, taken = 1.0, []
        for contaminant in tracers.contaminants:
            taken.append(left * values[contaminant.fraction + tracers.suffix])
            left = left - taken[-1]
        return [left, *taken]
