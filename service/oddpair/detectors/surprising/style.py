"""Whether a phrase is part of a stream's ordinary prose, judged by capitals alone.

Notices, filings and press releases Capitalise Every Word, and their phrases are the names of trade
fairs and forms. The test holds only where the stream has ordinary sentences to compare with, so not
for one that is all in title case.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddpair.alerting.finding import members_of
from oddpair.runtime.arrays import Flags, Ints, Small
from oddpair.runtime.compiled import kernel
from oddpair.sequence.recent import CAPITALISED, UNCAPITALISED, RecentWindow

_LEAST_PROSE = 0.5
_UNCAPITALISED, _UNCAPITALISED_USES = 1 / 3, 1 / 4
_SAMPLE, _STRIDE, _FEWEST_SENTENCES = 100, 80, 5
"""A stream has ordinary sentences if a sample of its records has so many."""
_MOST_WORDS = 50
_NAMED, _PLAIN_WORD = 0.9, 0.6


class Style(NamedTuple):
    """How the uses of a phrase are written."""

    is_prose: bool
    """Whether half of them are in ordinary sentences, or have it in lower case."""
    is_name: bool
    """Whether it nearly always has capitals."""


_PLAIN = Style(is_prose=True, is_name=False)


def style_of(recent: RecentWindow, uses: Sequence[int], items: Sequence[int]) -> Style:
    """Judge a phrase by these records of the window, and by a sample of those before the last."""
    chains, wanted = recent.chains, np.array(items)

    def written(records: Ints) -> tuple[Flags, Flags]:
        """Flag those that have the phrase in lower case, and those that are ordinary sentences."""
        initials = recent.initials(members_of(chains.starts, records))
        others, own = _count_initials(chains.starts, chains.items, records, wanted, initials)
        lower, words = others[UNCAPITALISED], others[1:].sum(axis=0)
        return own[UNCAPITALISED] > 0, lower >= np.maximum(1, _UNCAPITALISED * words)

    is_lower, is_sentence = written(np.array(uses))
    style = Style(
        bool(np.count_nonzero(is_lower | is_sentence) >= _LEAST_PROSE * len(uses)),
        bool(np.count_nonzero(is_lower) < _UNCAPITALISED_USES * len(uses)),
    )
    if style == _PLAIN:
        return style
    last = max(uses)
    first = max(int(chains.oldest[last]), last - _SAMPLE * _STRIDE)
    sample = first + (last - first) * np.arange(_SAMPLE) // _SAMPLE
    parts = sample[: 2 * _FEWEST_SENTENCES], sample  # The first few mostly settle it.
    return style if any(written(own)[1].sum() >= _FEWEST_SENTENCES for own in parts) else _PLAIN


@kernel(refcounts=True)
def _count_initials(
    starts: Ints, items: Small, records: Ints, wanted: Ints, initials: Small
) -> Ints:
    """Count each record's first words, by whether they are wanted and by how they begin."""
    counts, at = np.zeros((2, 3, len(records)), np.int64), 0
    for index, record in enumerate(records):
        others = 0
        for member in range(starts[record], starts[record + 1]):
            is_wanted = int(items[member] in wanted)
            others += 1 - is_wanted
            counts[is_wanted, initials[at], index] += is_wanted or others <= _MOST_WORDS
            at += 1
    return counts


def is_name_and_word(recent: RecentWindow, uses: Sequence[int], items: Sequence[int]) -> bool:
    """Whether a phrase is a name followed by a plain word, as "Idaho miner" is."""
    members = members_of(recent.chains.starts, np.array(uses))
    first, last = (
        recent.initials(members[recent.chains.items[members] == items[n]]) for n in (0, -1)
    )
    return bool(
        np.mean(first == CAPITALISED) >= _NAMED and np.mean(last == UNCAPITALISED) >= _PLAIN_WORD
    )


def is_label(recent: RecentWindow, uses: Sequence[int], items: Sequence[int]) -> bool:
    """Whether a phrase always stands apart at the head of a longer text, as "Ask HN:" does."""
    starts, details = recent.chains.starts, recent.details
    heads = starts[uses]
    is_head = (recent.chains.items[heads] == items[0]) & (details.second[heads] == items[1])
    has_more = starts[np.add(uses, 1)] - heads > len(items)
    return bool((is_head & (details.third[heads] < 0)).all() and has_more.any())
