"""Whether a phrase is part of a stream's ordinary prose, judged by capitals alone.

Notices, filings and press releases Capitalise Every Word, and their phrases are the names of trade
fairs and forms. The test holds only where the stream has ordinary sentences to compare with, so not
for one that is all in title case.
"""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from oddpair.counts.lexicon import Lexicon
from oddpair.sequence.recent import RecentWindow

_LEAST_PROSE = 0.5
_UNCAPITALISED, _UNCAPITALISED_USES = 1 / 3, 1 / 4
_SAMPLE, _STRIDE, _FEWEST_SENTENCES = 100, 80, 5
"""A stream has ordinary sentences if a sample of its records has so many."""
_MOST_WORDS = 50


class Style(NamedTuple):
    """How the uses of a phrase are written."""

    is_prose: bool
    """Whether half of them are in ordinary sentences, or have it in lower case."""
    is_name: bool
    """Whether it nearly always has capitals."""


_PLAIN = Style(is_prose=True, is_name=False)


def style_of(
    recent: RecentWindow, spellings: Lexicon, uses: Sequence[int], items: Sequence[int]
) -> Style:
    """Judge a phrase by these records of the window, and by a sample of those before the last."""
    wanted = np.array(items)

    def lower(record: int, *, is_own: bool) -> list[bool]:
        members = recent.members(record)
        is_wanted = (recent.chains.items[members, None] == wanted).any(axis=1) == is_own
        words = spellings.names(
            recent.details.spellings[members][is_wanted][:_MOST_WORDS].astype(np.int64)
        )
        return [not word[0].isupper() for word in words if word[:1].isalpha()]

    def is_sentence(record: int) -> bool:
        words = lower(record, is_own=False)
        return sum(words) >= max(1, _UNCAPITALISED * len(words))

    is_lower = [any(lower(use, is_own=True)) for use in uses]
    prose = sum(own or is_sentence(use) for own, use in zip(is_lower, uses, strict=True))
    style = Style(
        prose >= _LEAST_PROSE * len(uses), sum(is_lower) < _UNCAPITALISED_USES * len(uses)
    )
    if style == _PLAIN:
        return style
    last = max(uses)
    first = max(int(recent.chains.oldest[last]), last - _SAMPLE * _STRIDE)
    sample = (first + (last - first) * step // _SAMPLE for step in range(_SAMPLE))
    sentences = list(islice(filter(is_sentence, sample), _FEWEST_SENTENCES))
    return style if len(sentences) == _FEWEST_SENTENCES else _PLAIN


def is_label(recent: RecentWindow, uses: Sequence[int], items: Sequence[int]) -> bool:
    """Whether a phrase always stands apart at the head of a longer text, as "Ask HN:" does."""
    starts, details = recent.chains.starts, recent.details
    heads = starts[uses]
    is_head = (recent.chains.items[heads] == items[0]) & (details.second[heads] == items[1])
    has_more = starts[np.add(uses, 1)] - heads > len(items)
    return bool((is_head & (details.third[heads] < 0)).all() and has_more.any())
