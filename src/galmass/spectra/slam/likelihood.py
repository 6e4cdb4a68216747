"""A spectrum's chi-square as a quadratic in the model's components.

About a guess, the logarithm of the flux is linear in the components and in every nuisance: the
continuum, the model's own patterns of error, and the star's velocity and broadening. So the
nuisances are integrated out once, and no step of the search for labels touches a pixel.
"""

from typing import NamedTuple

import numpy as np

from galmass.spectra.slam import kernels
from galmass.spectra.slam.devices import Kernel, run
from galmass.spectra.slam.model import LabelModel
from galmass.spectra.slam.resampling import Observed

type Array = np.ndarray
# A shift in pixels, and the variance of a Gaussian in square pixels.
_OWN_SPREAD = np.array([0.5, 0.7])
_OWN_LIMITS = np.array([[-4, -0.5], [4, 9]])
_OWN = len(_OWN_SPREAD)
_CONTINUUM_SPREAD = 30.0


class Guess(NamedTuple):
    """For each star: the amplitudes of the model's design; and its shift and broadening."""

    linear: Array
    own: Array


class Quadratic(NamedTuple):
    """Chi-square, less a constant, is ``d @ curvature @ d - 2 * pull @ d`` at ``centre + d``."""

    centre: Array
    curvature: Array
    pull: Array


class Linearised:
    """The fit of some spectra about a guess; or, without one, about the model's mean.

    ``blur`` is the broadening that each is expected to have.

    Attributes:
        quadratic: In the components.
        noise: The variance of each pixel, as a share of the guess's flux.
    """

    def __init__(
        self,
        model: LabelModel,
        seen: Observed,
        blur: Array | float = 0,
        guess: Guess | None = None,
        gpu: bool = False,
    ) -> None:
        self.model, self.gpu, count = model, gpu, len(seen.flux)
        self._seen, self._usual = seen, np.zeros((count, _OWN))
        self._usual[:, 1] = blur
        self.guess = guess or Guess(np.zeros((count, len(model.design))), self._usual)
        kernel = kernels.about_mean if guess is None else kernels.about_guess
        found = self._run(kernel, *seen, *self.guess)
        self._residual, self._templates, self.noise, self._stated, self._weight, *sums = found
        self._integrate(*sums)

    def about(self, components: Array) -> Linearised:
        """The same fit, linearised anew at these components."""
        guess = self.moved_to(components)
        return Linearised(self.model, self._seen, self._usual[:, 1], guess, self.gpu)

    def moved_to(self, components: Array) -> Guess:
        """The guess with these components and the nuisances that suit them."""
        step = components - self.quadratic.centre
        nuisances = self._response[..., -1] - np.matvec(self._response[..., :-1], step)
        linear = self.guess.linear + np.hstack([step, nuisances[:, :-_OWN]])
        own = self.guess.own + nuisances[:, -_OWN:]
        return Guess(linear, own.clip(_OWN_LIMITS[0], _OWN_LIMITS[1] + self._usual))

    def residual_at(self, components: Array) -> Array:
        """What is left of each pixel, as a share of the flux, once the guess is so moved."""
        moved = self.moved_to(components)
        steps = (new - old for new, old in zip(moved, self.guess, strict=True))
        return self._run(kernels.moved, self._residual, self._templates, self._seen.ivar, *steps)[0]

    def curves(self, guess: Guess) -> tuple[Array, Array]:
        """A guess's continuum, and its flux over that."""
        model, size = self.model, len(self.model.basis)
        components, patterns, splines = np.split(
            guess.linear, [size, size + len(model.patterns)], 1
        )
        shape, _ = kernels.as_observed(np, np.exp(model.mean + components @ model.basis), guess.own)
        continuum = np.exp((splines @ model.design[-splines.shape[1] :]).clip(-30, 30))
        return continuum, shape * np.exp(patterns @ model.patterns)

    def misfit_at(self, components: Array) -> tuple[Array, ...]:
        """See `kernels.misfit`."""
        return self._run(kernels.misfit, self.residual_at(components), self._stated)

    def scatter(self, gains: Array) -> Array:
        """The covariance that noise alone gives to ``gains @ quadratic.pull``."""
        through = -gains @ self._response[..., :-1].mT
        linear, own = np.concatenate([gains, through[..., :-_OWN]], axis=2), through[..., -_OWN:]
        pixels = self._templates, self._weight, self.noise
        return self._run(kernels.scatter, linear, own, *pixels)[0].astype(float)

    def _run(self, kernel: Kernel, *arrays: Array) -> tuple[Array, ...]:
        """Work on pixels is in single precision."""
        return run(kernel, self.model, *(np.asarray(x, np.float32) for x in arrays), gpu=self.gpu)

    def _integrate(self, of_pairs: Array, cross: Array, of_own: Array) -> None:
        model = self.model
        size, fixed = len(model.basis), len(model.design)
        # The last column is the residual's.
        gram = np.empty((len(cross), fixed + _OWN, fixed + _OWN + 1))
        first, second = np.tril_indices(fixed)
        place = np.empty((fixed, fixed), int)
        place[first, second] = place[second, first] = np.arange(len(first))
        gram[:, :fixed, :fixed] = of_pairs.take(place, axis=1)
        gram[:, :fixed, fixed:], gram[:, fixed:, :fixed] = cross.mT, cross[:, :_OWN]
        gram[:, fixed:, fixed:] = of_own

        spread = np.full(fixed - size, _CONTINUUM_SPREAD)
        spread[: len(model.patterns)] = 1
        prior, diagonal = np.append(spread, _OWN_SPREAD) ** -2, np.arange(size, fixed + _OWN)
        gram[:, diagonal, diagonal] += prior
        amplitudes = np.hstack([self.guess.linear[:, size:], self.guess.own - self._usual])
        gram[:, size:, -1] -= prior * amplitudes
        kept = gram[..., [*range(size), -1]]
        self._response = np.linalg.solve(gram[:, size:, size:-1], kept[:, size:])
        reduced = kept[:, :size] - gram[:, :size, size:-1] @ self._response
        self.quadratic = Quadratic(self.guess.linear[:, :size], reduced[..., :-1], reduced[..., -1])
