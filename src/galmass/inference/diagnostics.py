"""Convergence measures, as defined by Vehtari+2021 and Vehtari+2024.

They are ArviZ's, but importing ArviZ takes longer than a fit.
"""

import numpy as np
from numpyro.diagnostics import effective_sample_size, gelman_rubin
from scipy.special import ndtri, softmax
from scipy.stats import rankdata


def _split_and_rank(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]])
    return ndtri((rankdata(split).reshape(split.shape) - 0.375) / (split.size + 0.25))


def r_hat_and_ess(draws: np.ndarray) -> tuple[float, float]:
    """Rank-normalised split R-hat and bulk effective sample size of (chain, draw) values."""
    bulk, folded = _split_and_rank(draws), _split_and_rank(np.abs(draws - np.median(draws)))
    with np.errstate(all="ignore"):  # chains that never moved have no variance
        r_hat = np.max([gelman_rubin(bulk), gelman_rubin(folded)])
        ess = effective_sample_size(bulk)
    most = bulk.size * np.log10(bulk.size)
    return float(np.inf if np.isnan(r_hat) else r_hat), float(np.clip(np.nan_to_num(ess), 0, most))


def pareto_k(log_weight: np.ndarray) -> float:
    """The shape of the tail of importance weights (Zhang & Stephens 2009). Above 0.7 is bad."""
    n = int(np.ceil(min(len(log_weight) / 5, 3 * np.sqrt(len(log_weight)))))
    largest = np.exp(np.sort(log_weight)[-n - 1 :] - log_weight.max())
    excess = largest[1:] - largest[0]
    quartile = excess[int(n / 4 + 0.5) - 1]
    if not quartile > 0:
        return np.inf
    m = 30 + int(np.sqrt(n))
    rate = 1 / excess[-1] + (1 - np.sqrt(m / (np.arange(m) + 0.5))) / (3 * quartile)
    shape = np.log1p(-rate[:, None] * excess).mean(1)
    best = softmax(n * (np.log(-rate / shape) - shape - 1)) @ rate
    return float((n * np.log1p(-best * excess).mean() + 5) / (n + 10))
