"""Observed against expected: the formulas of "Score by Surprise", and a tail probability."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oddpair.runtime.arrays import Floats, Ints


def expected_together(marginals: Sequence[Ints], trials: Ints | int, total: Ints | int) -> Floats:
    """Return `trials · P(a) · P(b)...`, where each P is a marginal over `total`."""
    expected = np.asarray(trials, np.float64)
    for marginal in marginals:
        expected = expected * marginal / np.maximum(total, 1)
    return expected


def expected_records(occurrences: Floats, records: Ints | int) -> Floats:
    """Return how many records would hold at least one of these randomly scattered occurrences."""
    return -np.expm1(-occurrences / np.maximum(records, 1)) * records


def lift(observed: Ints, expected: Floats) -> Floats:
    """Return `observed / expected`, and 0 where nothing was observed."""
    return np.divide(observed, expected, out=np.zeros(len(observed)), where=observed > 0)


def score(observed: Ints, expected: Floats, alpha: float = 1, toward: float = 1) -> Floats:
    """Return the lift, smoothed toward `toward` with the weight of `alpha` observations.

    >>> score(np.array([5, 400]), np.array([1.0, 100.0])).round(2).tolist()
    [3.0, 3.97]
    """
    if alpha == 0:
        return lift(observed, expected)
    return (observed + alpha * toward) / (expected + alpha)


def rise(inside: Ints, records: int, outside: Ints, other_records: int) -> tuple[Floats, Floats]:
    """Compare counts in a period of so many records with those in the other records.

    Return the log likelihood ratio of two Poisson rates against one, or 0 where the period's is not
    the higher. Also return what each count in the period would be at the other records' rate.

    >>> [part.round(1).tolist() for part in rise(np.array([40, 9]), 100, np.array([90, 90]), 900)]
    [[21.3, 0.0], [10.0, 10.0]]
    """
    if not other_records:
        return np.zeros(len(inside)), np.zeros(len(inside))
    baselines, evidence = outside * (records / other_records), np.zeros(len(inside))
    rate = (inside + outside) / (records + other_records)
    for counts, size in ((inside, records), (outside, other_records)):
        evidence += counts * np.log(np.maximum(counts, 1) / (rate * size))
    return np.where(inside > baselines, evidence, 0), baselines.astype(np.float64)


def surge_evidence(count: float, expected: float, shape: float = 10.0) -> float:
    """Return the log likelihood ratio of a negative binomial count, which allows for burstiness."""
    spread = math.log((count + shape) / (expected + shape))
    return count * math.log(count / expected) - (count + shape) * spread


def figures(observed: int, expected: float) -> dict[str, Any]:
    """Return one tuple's `observed`, `expected`, `lift` and `score`, as a row has them."""
    counts = np.array([observed]), np.array([expected])
    derived = {"lift": lift(*counts)[0], "score": score(*counts)[0]}
    return {"observed": observed, "expected": expected, **derived}


def tail_probability(observed: Ints, expected: Floats) -> Floats:
    """Return the chance that a Poisson count with mean `expected` is `observed` or more."""
    from scipy.special import gammainc  # Slow to import, and rankings do not need it.

    return np.where(observed > 0, gammainc(np.maximum(observed, 1), expected), 1.0)
