"""A closer look at the records of a pair that seems to have gone quiet.

Most such pairs are an event that has ended, a season, or a template that was reworded. The test in
`quiet` takes records to be independent, and these checks do not.
"""

from typing import NamedTuple

import numpy as np

from oddpair.detectors.under_occurring.models.company import company_from
from oddpair.detectors.under_occurring.models.triangle import Held
from oddpair.runtime.arrays import Ints, spans

LULL_FACTOR = 2.5
MIN_WORD_PACE, MIN_LATEST_PACE = 0.5, 0.35
MAX_WORD_SWING = 2.0
LIKENESS, MOST_ALIKE = 0.5, 1 / 3
MOST_OF_ONE_AUTHOR = 0.5
_PARTS = 4
_COMPARED, _SAMPLE = 5, 60


class Silence(NamedTuple):
    """What is told of a pair that has really gone quiet."""

    meetings: Ints
    """The records in which it met before."""
    paces: list[float]
    """Each item's share of the records since, over its share before."""


def holding(held: Held, position: int) -> Ints:
    """Return the records that hold an item."""
    return np.searchsorted(held.starts, np.flatnonzero(held.positions == position), "right") - 1


def links_of(held: Held, pair: tuple[int, int]) -> Ints:
    """Return the positions of the items that go most with both of a pair."""
    records, counts = len(held.starts) - 1, np.bincount(held.positions)
    spreads, rows = np.sqrt(np.maximum(counts * (1 - counts / records), 1e-9)), []
    for position in pair:
        own = holding(held, position)
        beside = held.positions[spans(held.starts[own], held.starts[own + 1])[1]]
        excess = np.bincount(beside, minlength=len(counts)) - len(own) * counts / records
        rows.append(excess / (spreads * spreads[position]))
    return company_from(np.stack(rows), pair, records).links


def real_silence(held: Held, authors: Ints, pair: tuple[int, int], since: int) -> Silence | None:
    """Return None unless a pair that is quiet from record `since` on is worth telling of."""
    size, one, other = len(held.starts) - 1, holding(held, pair[0]), holding(held, pair[1])
    meetings = np.intersect1d(one, other, assume_unique=True)
    earlier = meetings[meetings < since]
    is_real = (
        all(_carries_on(records, since, size) for records in (one, other))
        and _is_longest_lull(earlier, len(meetings) - len(earlier), size)
        and not _is_one_authors(authors[earlier])
        and not _is_template(held, earlier[-_SAMPLE:], pair)
    )
    if not is_real:
        return None
    before = np.array([np.searchsorted(records, since) for records in (one, other)])
    paces = ([len(one), len(other)] - before) / (size - since) / (before / since)
    return Silence(earlier, paces.tolist())


def _carries_on(records: Ints, since: int, size: int) -> bool:
    """A word's own pace was even, has been half of that or more since, and has not died away."""
    cuts = np.append(since * np.arange(_PARTS) // _PARTS, [since, (since + size) // 2, size])
    paces = np.diff(np.searchsorted(records, cuts)) / np.diff(cuts)
    usual, before = paces[:_PARTS].mean(), paces[:_PARTS]
    is_even = before.max() <= MAX_WORD_SWING * before.min()
    has_kept_pace = paces[_PARTS:].mean() >= MIN_WORD_PACE * usual
    return bool(is_even and has_kept_pace and paces[-1] >= MIN_LATEST_PACE * usual)


def _is_longest_lull(earlier: Ints, strays: int, size: int) -> bool:
    """Compare the silence with the longest stretch before it that had as few meetings.

    That includes the wait for the first meeting, so a pair that came and went does not pass.
    """
    edges = np.append(-1, earlier)
    longest = (edges[strays + 1 :] - edges[: -strays - 1]).max()
    return bool(size - earlier[-1] >= LULL_FACTOR * longest)


def _is_one_authors(authors: Ints) -> bool:
    counts = np.unique(authors[authors != 0], return_counts=True)[1]
    return bool(counts.max(initial=0) > MOST_OF_ONE_AUTHOR * len(authors))


def _is_template(held: Held, meetings: Ints, pair: tuple[int, int]) -> bool:
    """Whether many of the records have half the other words of one shortly before them."""
    bags = [
        set(held.positions[held.starts[record] : held.starts[record + 1]].tolist()) - set(pair)
        for record in meetings
    ]
    alike = sum(
        any(
            2 * len(bag & other) >= LIKENESS * (len(bag) + len(other))
            for other in bags[max(0, index - _COMPARED) : index]
        )
        for index, bag in enumerate(bags)
    )
    return alike > MOST_ALIKE * len(bags)
