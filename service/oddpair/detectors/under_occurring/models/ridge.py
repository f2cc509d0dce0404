"""Predict each pair's joint count from how both items relate to all the others.

With R the items' correlation matrix and K every item but a and b, ridge regression predicts

    r(a, b) = R[a, K] (R[K, K] + RIDGE I)^-1 R[K, b]

which does not use the pair's own count. One inverse T = (R + RIDGE I)^-1 gives it for all pairs:

    r(a, b) = R[a, b] + T[a, b] / (T[a, a] T[b, b] - T[a, b]^2)
"""

import math
from contextlib import AbstractContextManager
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import betainc
from threadpoolctl import ThreadpoolController

from oddpair.detectors.under_occurring.models.triangle import Matrix
from oddpair.detectors.under_occurring.models.vocabulary import ModelVocabulary
from oddpair.model.errors import DamagedStateError
from oddpair.runtime.arrays import Floats
from oddpair.runtime.compiled import kernel

RIDGE = 2.0
# The negative binomial's shape: a prediction may be off by 1/sqrt(50), or 14%, at any count.
SHAPE = 50.0
# A linear model cannot reach zero for words of different genres, so it overpredicts them.
# Independence overpredicts them even more, which is how the score tells them from gaps.
INDEPENDENCE_WEIGHT = 0.75


class Fit(NamedTuple):
    """A ridge regression of each item on all the others.

    One square matrix holds both the joint counts (below its diagonal) and T (the rest).
    """

    matrix: Matrix
    diagonal: Floats
    counts: Floats
    spreads: Floats  # sqrt(N p (1 - p)), which turns a correlation into a count
    records: float


def fit_ridge(vocabulary: ModelVocabulary, joint: Matrix) -> Fit:
    """Invert in place. The last bits depend on the number of BLAS threads."""
    counts, records = vocabulary.counts, float(vocabulary.records)
    spreads = np.sqrt(counts * (1 - counts / records))
    fit = Fit(joint, np.empty(len(counts)), counts, spreads, records)
    _write_correlations(fit)
    # The transpose is in Fortran order, so LAPACK copies nothing and touches one triangle.
    factor, failed = lapack.spotrf(joint.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise DamagedStateError("The state is damaged: its joint counts contradict each other.")
    lapack.spotri(factor, lower=True, overwrite_c=True)
    fit.diagonal[:] = joint.diagonal()
    return fit


def one_thread() -> AbstractContextManager[object]:
    """Within it, a fit is the same to the last bit however many cores there are."""
    limits: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limits


@cache
def _libraries() -> ThreadpoolController:
    """Finding them is slow. The one that `lapack` uses is loaded by now."""
    return ThreadpoolController()


def tail_probability(observed: float, predicted: float) -> float:
    """Return the negative binomial probability of so few meetings or fewer."""
    return float(betainc(SHAPE, observed + 1, SHAPE / (SHAPE + predicted)))


@kernel
def _correlation(joint: float, independent: float, spread_a: float, spread_b: float) -> float:
    return (joint - independent) / (spread_a * spread_b)


@kernel
def _write_correlations(fit: Fit) -> None:
    matrix, _, counts, spreads, records = fit
    for start in range(0, len(counts), 32):  # Bands keep the transposed writes in cache.
        for b in range(start, len(counts)):
            for a in range(start, min(start + 32, b)):
                independent = counts[a] * counts[b] / records
                matrix[a, b] = _correlation(matrix[b, a], independent, spreads[a], spreads[b])
    for a in range(len(counts)):
        matrix[a, a] = 1 + RIDGE


@kernel(refcounts=True)
def correlations(fit: Fit, a: int) -> Floats:
    """Return an item's correlation with every other item, and zero for itself."""
    matrix, _, counts, spreads, records = fit
    row = np.zeros(len(counts))
    for b in range(len(counts)):
        if b != a:
            joint, independent = matrix[max(a, b), min(a, b)], counts[a] * counts[b] / records
            row[b] = _correlation(joint, independent, spreads[a], spreads[b])
    return row


@kernel
def _shortfall(observed: float, mean: float) -> float:
    """The negative binomial log likelihood ratio against `mean`, if the count is below it."""
    if observed >= mean:
        return 0.0
    ratio = (observed + SHAPE) * math.log((mean + SHAPE) / (observed + SHAPE))
    return ratio + observed * math.log(observed / mean) if observed else ratio


@kernel(refcounts=True)
def _predict(fit: Fit, a: int, b: int) -> tuple[float, float]:
    observed, t = np.float64(fit.matrix[b, a]), np.float64(fit.matrix[a, b])
    residual = t / (fit.diagonal[a] * fit.diagonal[b] - t * t) * fit.spreads[a] * fit.spreads[b]
    return observed, min(max(observed + residual, 0.0), fit.counts[b])


@kernel
def assess(fit: Fit, a: int, b: int) -> tuple[float, float, float]:
    """Return the observed count, the predicted count and the evidence of a gap, for a < b."""
    observed, predicted = _predict(fit, a, b)
    if observed >= predicted:
        return observed, predicted, 0.0
    by_frequency = _shortfall(observed, fit.counts[a] * fit.counts[b] / fit.records)
    evidence = _shortfall(observed, predicted) - INDEPENDENCE_WEIGHT * by_frequency
    return observed, predicted, max(evidence, 0.0)


@kernel(refcounts=True)
def band_evidence(fit: Fit, start: int, stop: int, least: float) -> Floats:
    """Return the evidence for a in [start, stop) and every b, with zero where b <= a.

    Evidence under `least` may be zero too. It never exceeds the shortfall in records.
    """
    band = np.zeros((stop - start, len(fit.counts)))
    for b in range(start, len(fit.counts)):
        for a in range(start, min(stop, b)):
            observed, predicted = _predict(fit, a, b)
            if predicted - observed >= least:
                band[a - start, b] = assess(fit, a, b)[2]
    return band


@kernel(refcounts=True)
def item_evidence(fit: Fit, a: int) -> Floats:
    """Return the evidence for one item with each of the others."""
    row = np.zeros(len(fit.counts))
    for b in range(len(row)):
        if b != a:
            row[b] = assess(fit, min(a, b), max(a, b))[2]
    return row
