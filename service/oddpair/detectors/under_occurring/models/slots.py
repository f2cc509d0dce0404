"""Which words come just before and after which. Rivals for one slot have the same neighbours."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from oddpair.counts.blocks import EMPTY, Run, join, rows_in, sorted_run, split, swapped
from oddpair.counts.merging import merged
from oddpair.detectors.under_occurring.models.triangle import Positions
from oddpair.detectors.under_occurring.models.vocabulary import ModelVocabulary
from oddpair.runtime.arrays import Floats, Ints, Small, tally

MIN_OVERLAP, OVERLAP_MARGIN, OVERLAP_FACTOR = 0.2, 0.1, 1.4
RARE_MARGIN = 0.2
"""The margin when all the rarer words count as one neighbour, which any two words share."""
FORMULA_SHARE = 0.4
_AT_ONCE = 1 << 20

Texts = Callable[[], Iterable[tuple[Ints, Ints | Small]]]
"""Yields runs of records: where each starts, and their distinct words in the order of writing."""


class Slots:
    """The neighbours of a vocabulary's words, counted when first needed.

    Words are given by position. The start and the end of a text are a neighbour too, and so are
    all the rarer words as one: the verbs of press releases each follow a different firm's name.
    """

    def __init__(self, vocabulary: ModelVocabulary, texts: Texts) -> None:
        self._vocabulary = vocabulary
        self._texts = texts

    def are_rivals(self, a: int, b: int) -> bool:
        """Whether two words have the same neighbours on one side, as "First" and "Fourth" do.

        Any two words of one topic share some. So the overlap has to exceed that of one's
        neighbours before with the other's after, which it equals if order means nothing.
        """
        one, other = self._shares(a), self._shares(b)
        same_side, across = _overlaps(one[:, :-1], other[:, :-1])
        if same_side >= max(MIN_OVERLAP, across + OVERLAP_MARGIN, across * OVERLAP_FACTOR):
            return True
        same_side, across = _overlaps(one, other)
        return same_side >= across + RARE_MARGIN

    def is_in_formula(self, word: int) -> bool:
        """Whether a word has one usual neighbour, as the words of a form or a byline do."""
        return bool(self._shares(word)[:, :-1].max() >= FORMULA_SHARE)

    def _shares(self, word: int) -> Floats:
        """Return the share of a word's records that have each word after it, and before it."""
        shares = np.zeros((2, len(self._vocabulary.ids) + 2))
        for own, side in zip(shares, self._sides, strict=True):
            row = rows_in(side, np.array([word]))
            own[split(row.keys)[1]] = row.counts / self._vocabulary.counts[word]
        return shares

    @cached_property
    def _sides(self) -> tuple[Run, Run]:
        positions, edge = Positions(self._vocabulary), len(self._vocabulary.ids)
        counted, waiting = EMPTY, [np.zeros(0, np.int64)]
        for starts, items in self._texts():
            words = np.insert(positions.of(items).astype(np.int64), starts, edge)
            words[words < 0] = edge + 1
            waiting.append(words[:-1] * (edge + 2) + words[1:])  # Dense keys need no sort.
            if sum(map(len, waiting)) > _AT_ONCE:
                counted, waiting = (
                    merged(counted, Run(*tally(np.concatenate(waiting)))),
                    waiting[:1],
                )
        counted = merged(counted, Run(*tally(np.concatenate(waiting))))
        keys = join(*np.divmod(counted.keys, edge + 2))
        return Run(keys, counted.counts), sorted_run(swapped(keys), counted.counts)


def _overlaps(one: Floats, other: Floats) -> tuple[float, float]:
    """Return two words' greater overlap on the same side, and their mean on opposite sides."""
    same_side, across = np.minimum(one, other).sum(axis=1), np.minimum(one, other[::-1]).sum(axis=1)
    return float(same_side.max()), float(across.mean())
