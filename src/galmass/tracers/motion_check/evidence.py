"""How well a Gaussian halo explains a catalog's motions, under one interpretation of its columns.

Each star is a tracer, an outlier or a blue straggler. The tracers' velocities have a mean flow,
which is linear in coefficients that are integrated out, and two dispersions that are quadratics in
ln r. The priors admit any plausible halo, so only the Sun's reflex tells interpretations apart.
"""

from typing import NamedTuple

import numpy as np

from galmass.dynamics.constants import OUTLIER_DISPERSION, STRAGGLER_DISPERSION, STRAGGLER_FACTOR
from galmass.dynamics.frame import SolarFrame
from galmass.dynamics.reflex import BEYOND
from galmass.tracers.motion_check.measurements import (
    Geometry,
    Interpretation,
    Measurements,
    compute_geometry,
)

type Array = np.ndarray

# Standard deviations of the priors on the mean flow, in km/s.
_SOLAR_VELOCITY_SD = 15.0
_LMC_DIPOLE_SD = 35.0
_COMPRESSION_SD = 25.0
_ROTATION_SD = np.array([25.0, 25.0, 50.0])  # about x, y and z
_DISC_ROTATION_SD = 150.0
_DISC_HEIGHT, _DISC_RADIUS = 5.0, 25.0  # kpc; the region that may rotate with the disc
_FREE_DIPOLE_SD, _FREE_REFLEX_SD = 100.0, 0.5  # for a free reflex: km/s, and a fraction by column
_DISTANCE_SCALE_SD = 0.12  # a fraction, which multiplies the reflex in the proper motions

# The scatter has eight parameters: for the line of sight, the coefficients of ln(dispersion) as a
# quadratic in ln(r / _PIVOT_RADIUS), and ln of a factor on the errors; then the same across it.
_PIVOT_RADIUS = 40.0
_SCATTER_MEAN = np.array([[np.log(105), -0.15, 0, 0], [np.log(85), -0.15, 0, 0.05]])
_DISPERSION_SD = (0.7, 0.4, 0.15)
_ERROR_FACTOR_SD = {"stated": 0.1, "variances": 0.1, "scaled": 1.0, "unknown": 1.0}
_DIFFERENCE_SD = (0.35, 0.35, np.inf, np.inf)  # between the two kinds: beta is from -3 to 0.9
_GAIA_ERROR_SLOPE = 1.8  # d ln(error) / d ln(distance), for stars of one luminosity
_NOTICEABLE_ERROR = 80.0  # km/s; the prior of "scaled" errors puts their upper quartile here
_MIN_ERROR = 1e-6  # keeps the logarithm of an error of zero finite
_MIN_LOG_ERROR_FACTOR = np.log(1.4)  # Gaia's errors are too small by up to 1.2
_MAX_ERROR_FACTOR_PENALTY = 3.0  # a wrong unit gives a factor of any size
_KIND_OF_COLUMN = [0, 1, 1]
_COLUMNS_OF_KIND = [slice(0, 1), slice(1, 3)]

_MAX_CONTAMINANT_FRACTIONS = np.array([0.25, 0.6])  # of outliers and of blue stragglers
_OUTER_STRAGGLER_FRACTION = 0.8
_MIN_OUTER_FRACTION = 0.1  # of the stars, that lie beyond the radius where stragglers take over
_MAX_ITERATIONS = 30
_TOLERANCE = 0.1  # of the log evidence
_MAX_SCATTER_STEP = 0.5


class Evidence(NamedTuple):
    """The result of a fit.

    Attributes:
        log_evidence: Up to a constant that all interpretations share.
        error_factors: The true over the stated errors, of radial velocities and proper motions.
        straggler_radius: In kpc, where stragglers take over, if the interpretation has one.
        outer_fraction: Of the stars, that lie beyond that radius.
    """

    log_evidence: float
    error_factors: Array
    straggler_radius: float = np.inf
    outer_fraction: float = 0.0


def compute_evidence(
    measurements: Measurements, interpretation: Interpretation, frame: SolarFrame
) -> Evidence:
    """Fit the model by expectation-maximization, with Fisher scoring for the scatter."""
    model = _Model(
        measurements, interpretation, compute_geometry(measurements, interpretation, frame)
    )
    flow, scatter = np.zeros(len(model.flow_basis)), model.scatter_mean
    fractions, best = np.array([0.01, 0.02]), None
    for _ in range(_MAX_ITERATIONS):
        residual, variance = model.predict(flow, scatter)
        log_likelihood = -0.5 * (
            model.is_measured * (residual**2 / variance + np.log(variance))
        ).sum(1)
        total, membership, inner_count = model.mix(log_likelihood, fractions)
        weight = (membership * measurements.weight)[:, None] * model.is_measured

        flow_step, log_determinant = model.compute_flow_step(
            flow, residual[0], weight[0] / variance[0]
        )
        offset = (scatter - model.scatter_mean).ravel()
        log_prior = -0.5 * (flow @ flow + offset @ model.scatter_precision @ offset)
        log_evidence = total + model.log_jacobian + log_prior - 0.5 * log_determinant
        has_converged = best is not None and abs(log_evidence - best.log_evidence) < _TOLERANCE
        if best is None or log_evidence > best.log_evidence:
            best = Evidence(log_evidence, np.exp(scatter[:, 3]))
            if interpretation.has_straggler_radius:
                best = best._replace(
                    straggler_radius=model.radius[inner_count],
                    outer_fraction=1 - inner_count / len(model.radius),
                )
        if has_converged:
            break

        flow = flow + flow_step
        scatter = scatter + model.compute_scatter_step(scatter, residual, variance, weight)
        counts = membership[:, :inner_count] @ measurements.weight[:inner_count]
        fractions = np.minimum((counts[1:] + 0.1) / (counts.sum() + 5), _MAX_CONTAMINANT_FRACTIONS)
    assert best is not None
    penalty = _compute_error_factor_penalty(interpretation, best.error_factors)
    return best._replace(log_evidence=best.log_evidence - penalty)


def _compute_error_factor_penalty(interpretation: Interpretation, factors: Array) -> float:
    """The rest of -ln of the prior on "scaled" errors, which favors modest factors.

    It excludes factors near 1, and radial-velocity errors that are too small: neither moves a mass.
    """
    velocity_log_factor, motion_log_factor = np.log(factors)
    if interpretation.velocity_errors == "scaled" and velocity_log_factor > -_MIN_LOG_ERROR_FACTOR:
        return np.inf
    if interpretation.motion_errors != "scaled":
        return 0.0
    size = abs(motion_log_factor)
    return np.inf if size < _MIN_LOG_ERROR_FACTOR else min(size - 1, _MAX_ERROR_FACTOR_PENALTY)


class _Model:
    """Arrays of shape (mixture component, column, star), or their last axes, in km/s."""

    def __init__(
        self, measurements: Measurements, interpretation: Interpretation, geometry: Geometry
    ) -> None:
        self.weight = measurements.weight
        self.has_straggler_radius = interpretation.has_straggler_radius
        self.is_measured = np.isfinite(measurements.value)
        self.log_jacobian = (self.is_measured * np.log(geometry.speed_per_unit)).sum(
            0
        ) @ self.weight
        self.radius = np.linalg.norm(geometry.position, axis=1)
        log_radius = np.log(self.radius / _PIVOT_RADIUS)
        self.radial_basis = np.array([np.ones_like(log_radius), log_radius, log_radius**2])
        flow_basis = _build_flow_basis(geometry, self.radius, interpretation.is_reflex_free)
        self.flow_basis = flow_basis.reshape(-1, self.is_measured.size)

        error_kinds = interpretation.velocity_errors, interpretation.motion_errors
        self.scatter_precision = _build_scatter_precision(error_kinds)
        self.scatter_mean = _SCATTER_MEAN.copy()
        error = np.fmax(measurements.error, _MIN_ERROR)
        for kind, columns in enumerate(_COLUMNS_OF_KIND):
            if error_kinds[kind] == "variances":
                error[columns] **= 0.5
            elif error_kinds[kind] == "unknown":
                error[columns] = measurements.distance**_GAIA_ERROR_SLOPE
            error[columns] *= geometry.speed_per_unit[columns]
            if error_kinds[kind] in ("scaled", "unknown"):
                quartile = np.quantile(error[columns][self.is_measured[columns]], 0.75)
                self.scatter_mean[kind, 3] = np.log(_NOTICEABLE_ERROR / quartile)
        self.error_variance = error**2

        # A wrong distance multiplies the transverse velocity, with the Sun's reflex in it. A
        # correction for the reflex was made at the tabulated distance, and is not multiplied.
        multiples = np.array([interpretation.velocity_reflex, interpretation.motion_reflex])
        corrected = (multiples[_KIND_OF_COLUMN, None] - 1) * geometry.reflex
        velocity = np.nan_to_num(measurements.value) * geometry.speed_per_unit - corrected
        ratio = np.ones((3, 3, 1))
        ratio[2, 1:] = STRAGGLER_FACTOR
        self.offset = velocity - ratio * geometry.reflex
        dispersion = np.array([0, OUTLIER_DISPERSION, STRAGGLER_DISPERSION])[:, None, None]
        distance_noise = np.outer([0, 1, 1], measurements.fractional_distance_error)
        self.fixed_variance = ratio**2 * (dispersion**2 + (distance_noise * geometry.reflex) ** 2)
        mixing = np.maximum(multiples * (1 - multiples), 0)[_KIND_OF_COLUMN, None]
        self.fixed_variance += mixing * geometry.reflex**2

    def predict(self, flow: Array, scatter: Array) -> tuple[Array, Array]:
        """The residuals from the mean, and their variances."""
        intrinsic, observational = self._compute_variances(scatter)
        residual, variance = self.offset.copy(), self.fixed_variance + observational
        residual[0] -= (flow @ self.flow_basis).reshape(3, -1)
        variance[0] += intrinsic
        return residual, variance

    def _compute_variances(self, scatter: Array) -> tuple[Array, Array]:
        """The tracers' intrinsic variance, and that of the measurements."""
        intrinsic = np.exp(2 * scatter[:, :3] @ self.radial_basis)[_KIND_OF_COLUMN]
        return intrinsic, np.exp(2 * scatter[_KIND_OF_COLUMN, 3:]) * self.error_variance

    def mix(self, log_likelihood: Array, fractions: Array) -> tuple[float, Array, int]:
        """The total log likelihood, each star's memberships, and the stars that have `fractions`.

        The stars after that count lie beyond the best radius at which stragglers could take over.
        """
        peak = log_likelihood.max(0)
        likelihood = np.exp(log_likelihood - peak)
        terms = np.array([1 - fractions.sum(), *fractions])[:, None] * likelihood
        inner_count = len(peak)
        if self.has_straggler_radius:
            outer_fractions = [
                1 - _OUTER_STRAGGLER_FRACTION - 0.01,
                0.01,
                _OUTER_STRAGGLER_FRACTION,
            ]
            outer_terms = np.array(outer_fractions)[:, None] * likelihood
            gain = self.weight * np.log(outer_terms.sum(0) / terms.sum(0))
            gain_beyond = gain[::-1].cumsum()[::-1]
            inner_count = int(
                gain_beyond[: int((1 - _MIN_OUTER_FRACTION) * len(gain)) + 1].argmax()
            )
            terms[:, inner_count:] = outer_terms[:, inner_count:]
        total = terms.sum(0)
        return self.weight @ (peak + np.log(total)), terms / total, inner_count

    def compute_flow_step(
        self, flow: Array, residual: Array, precision: Array
    ) -> tuple[Array, float]:
        """The step to the flow's posterior mean, and ln of the determinant of its precision."""
        weighted_basis = self.flow_basis * precision.ravel()
        information = np.eye(len(flow)) + weighted_basis @ self.flow_basis.T
        step = np.linalg.solve(information, weighted_basis @ residual.ravel() - flow)
        return step, np.linalg.slogdet(information)[1]

    def compute_scatter_step(
        self, scatter: Array, residual: Array, variance: Array, weight: Array
    ) -> Array:
        """One step of Fisher scoring."""
        intrinsic, observational = self._compute_variances(scatter)
        # (parameter, mixture component, column, star): half the derivative of ln(variance).
        derivative = np.zeros((4, *variance.shape))
        derivative[:3, 0] = self.radial_basis[:, None] * (intrinsic / variance[0])
        derivative[3] = observational / variance
        excess = residual**2 / variance - 1
        score = -self.scatter_precision @ (scatter - self.scatter_mean).ravel()
        information = self.scatter_precision.copy()
        for kind, columns in enumerate(_COLUMNS_OF_KIND):
            block = slice(4 * kind, 4 * kind + 4)
            basis = derivative[:, :, columns].reshape(4, -1)
            weighted_basis = basis * weight[:, columns].ravel()
            score[block] += weighted_basis @ excess[:, columns].ravel()
            information[block, block] += 2 * weighted_basis @ basis.T
        step = np.linalg.solve(information, score).reshape(scatter.shape)
        largest = np.abs(step).max(1, keepdims=True)
        return step * _MAX_SCATTER_STEP / np.maximum(largest, _MAX_SCATTER_STEP)


def _build_scatter_precision(error_kinds: tuple[str, str]) -> Array:
    """The prior's precision matrix, for the eight parameters of the scatter."""
    own_sd = np.ravel([[*_DISPERSION_SD, _ERROR_FACTOR_SD[kind]] for kind in error_kinds])
    return np.diag(own_sd**-2) + np.kron([[1, -1], [-1, 1]], np.diag(np.power(_DIFFERENCE_SD, -2)))


def _build_flow_basis(geometry: Geometry, radius: Array, is_reflex_free: bool) -> Array:
    """(coefficient, column, star): the mean velocity for one prior standard deviation of each."""
    position, axes = geometry.position, geometry.axes
    outward = position / radius[:, None]
    dipole = axes.transpose(2, 0, 1)
    rotation = np.cross(outward, axes).transpose(2, 0, 1)
    is_outer = radius > BEYOND
    is_disc = (np.abs(position[:, 2]) < _DISC_HEIGHT) & (radius < _DISC_RADIUS)
    return np.array(
        [
            *((_FREE_DIPOLE_SD if is_reflex_free else _SOLAR_VELOCITY_SD) * dipole),
            *(_LMC_DIPOLE_SD * is_outer * dipole),
            _COMPRESSION_SD * is_outer * np.vecdot(outward, axes),
            *(_ROTATION_SD[:, None, None] * rotation),
            _DISC_ROTATION_SD * is_disc * rotation[2],
            _DISTANCE_SCALE_SD * np.array([[0], [1], [1]]) * geometry.reflex,
            *(_FREE_REFLEX_SD * np.eye(3)[..., None] * geometry.reflex if is_reflex_free else ()),
        ]
    )
