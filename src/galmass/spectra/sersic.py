"""Least-squares Sersic profiles of many lines at once.

The profile is n - a exp(-(|x - centre| / b)^c). Below c = 1 it has a cusp, so that the sum of
squares has a minimum between each pair of pixels, or right on one. A single descent stops in
whichever it meets first; here the neighbouring ones are tried too.
"""

import numpy as np

type Array = np.ndarray
N, A, LOG_B, C, CENTRE = range(5)
LOWEST = np.array([0.2, 0.01, np.log(0.3), 0.2, -12.0])
HIGHEST = np.array([5.0, 5.0, np.log(200.0), 6.0, 12.0])

_LONGEST_STEP = np.array([0.5, 0.5, 0.7, 0.5, 2.0])
_TOLERANCE = 2e-7  # of the sum of squares: about what single precision can tell
_ROUGH_STEPS, _MOST_STEPS = 3, 40
_KINKED = 1.3  # the c below which other minima are sought
_DIAGONAL = np.arange(5)


def evaluate(parameters: Array, x: Array) -> Array:
    """The profile's derivatives by its five parameters, then itself: (6, line, pixel)."""
    n, a, log_b, c, centre = parameters.astype(np.float32).T[..., None]
    out = np.empty((6, *x.shape), np.float32)
    offset = np.subtract(x, centre, out=out[CENTRE])
    on_centre = offset == 0
    offset[on_centre] = 1e-30
    log = np.log(np.abs(offset, out=out[C]), out=out[C])
    log -= log_b
    power = np.multiply(log, c, out=out[LOG_B])
    np.exp(power.clip(-30, 3.4, out=power), out=power)  # no subnormal numbers, which are slow
    np.negative(np.exp(np.negative(power, out=out[A]), out=out[A]), out=out[A])
    np.multiply(out[A], a, out=out[5])
    power *= out[5]
    np.negative(np.multiply(log, power, out=log), out=log)
    power *= c
    np.divide(power, offset, out=offset)
    offset[on_centre] = 0
    out[5] += n
    out[N] = 1
    return out


def fit(x: Array, y: Array, good: Array) -> Array:
    """The (line, parameter) that best fit (line, pixel) data, weighing all good pixels alike."""
    weight = good.astype(np.float32)
    lines = np.arange(len(x))
    start = _first_guess(x, y, weight)
    rough, _ = _descend(x, y, weight, start, lines, np.zeros(len(x), bool), _ROUGH_STEPS)

    (kinked,) = np.nonzero(rough[:, C] < _KINKED)
    centre = rough[kinked, CENTRE]
    at = np.abs(x[kinked] - centre[:, None].astype(np.float32)).argmin(axis=1)
    at = at.clip(1, x.shape[1] - 2)
    before, pixel, after = (x[kinked, at + shift] for shift in (-1, 0, 1))
    across = pixel + 0.35 * (np.where(centre > pixel, before, after) - pixel)
    owner = np.concatenate([lines, kinked, kinked])
    starts, pinned = rough[owner], np.arange(len(owner)) >= len(x) + len(kinked)
    starts[len(x) :, CENTRE] = np.append(across, pixel)
    found, squares = _descend(x, y, weight, starts, owner, pinned, _MOST_STEPS)
    order = np.lexsort((squares, owner))
    return found[order[np.searchsorted(owner[order], lines)]]


def _first_guess(x: Array, y: Array, weight: Array) -> Array:
    """From the depth of the core, its centroid, and the area of the line."""
    depth, distance = (1 - y) * weight, np.abs(x)
    core, inner = distance < 2.5, distance < 30
    core_depth = (depth * core).sum(1) / np.maximum((weight * core).sum(1), 1)
    a = np.clip(1.15 * core_depth, 0.1, 0.9)
    area = 60 * (depth * inner).sum(1) / np.maximum((weight * inner).sum(1), 1)
    peak = np.square(np.maximum(depth - 0.5 * core_depth[:, None], 0)) * (distance < 12)
    centre = (peak * x).sum(1) / np.maximum(peak.sum(1), 1e-6)
    b = np.clip(area / (1.9 * a), 2, 40)
    return np.stack([np.ones_like(a), a, np.log(b), np.full_like(a, 0.95), centre], 1, dtype=float)


def _descend(
    x: Array, y: Array, weight: Array, start: Array, owner: Array, pinned: Array, steps: int
) -> tuple[Array, Array]:
    """Levenberg-Marquardt from each start, and the sums of squares reached.

    Args:
        owner: The line of each start. One that cannot overtake another of its line gives up.
        pinned: Which starts keep their centre.
    """
    best, trial = start.copy(), start
    products, damping = np.full((len(start), 6, 6), np.inf), np.full(len(start), 1e-3)
    squares, lowest = products[:, 5, 5], np.full(len(x), np.inf)
    active = np.arange(len(start))
    for _ in range(steps):
        lines = owner[active]
        terms = evaluate(trial, x[lines])
        np.subtract(y[lines], terms[5], out=terms[5])
        terms *= weight[lines]
        terms = terms.swapaxes(0, 1)
        new = np.vecdot(terms[:, :, None], terms[:, None])  # beats matmul at this size
        better = new[:, 5, 5] <= squares[active] * (1 + 2 * _TOLERANCE)
        best[active[better]], products[active[better]] = trial[better], new[better]
        damping[active] = np.where(
            better, damping[active] / 5, np.maximum(damping[active] * 8, 0.05)
        )
        np.minimum.at(lowest, lines, squares[active])

        current, free = products[active], np.ones((len(active), 5))
        free[:, CENTRE] = ~pinned[active]
        curvature = current[:, :5, :5] * free[:, None] * free[..., None]
        gradient = current[:, :5, 5] * free
        curvature[:, _DIAGONAL, _DIAGONAL] *= 1 + 1e-6 + damping[active, None]
        curvature[:, _DIAGONAL, _DIAGONAL] += 1e-12
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        gain = (step * gradient).sum(axis=1)
        step /= np.maximum((np.abs(step) / _LONGEST_STEP).max(axis=1, keepdims=True), 1)
        trial = (best[active] + step).clip(LOWEST, HIGHEST)

        left = current[:, 5, 5]
        going = (gain > _TOLERANCE * left + 1e-13) & (left - 2 * gain <= lowest[lines])
        active, trial = active[going], trial[going]
        if not len(active):
            break
    if steps == _ROUGH_STEPS:  # the last step is as good as it is cheap
        best[active] = trial
    return best, squares
