"""The company that two items keep, and the words that link them."""

from typing import NamedTuple

import numpy as np

from oddpair.detectors.under_occurring.models.ridge import Fit, correlations
from oddpair.runtime.arrays import Floats, Ints

LINKS = 5
MIN_STANDARD_ERRORS = 3.0


class Company(NamedTuple):
    """How two items correlate with all the others, and which of those link them."""

    rows: Floats  # each item's correlations with all others, the pair itself zeroed
    strengths: Floats  # for every item, the product of the two where both are positive
    links: Ints  # positions of the strongest, in order


def company_of(fit: Fit, a: int, b: int, links: int = LINKS) -> Company:
    rows = np.stack((correlations(fit, a), correlations(fit, b)))
    return company_from(rows, (a, b), fit.records, links)


def company_from(
    rows: Floats, pair: tuple[int, int], records: float, links: int = LINKS
) -> Company:
    """Choose links by correlation, which unlike the article's probabilities ignores filler."""
    rows[:, list(pair)] = 0
    strengths = np.maximum(rows[0], 0) * np.maximum(rows[1], 0)
    found = np.flatnonzero(rows.min(axis=0) >= MIN_STANDARD_ERRORS / np.sqrt(records))
    return Company(rows, strengths, found[np.argsort(-strengths[found], kind="stable")[:links]])
