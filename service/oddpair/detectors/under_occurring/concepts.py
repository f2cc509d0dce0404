"""Counting the journal again, with each established phrase of two words as one item."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from oddpair.counts.blocks import EMPTY, Run, chained, join, sorted_run, split
from oddpair.counts.merging import merged
from oddpair.detectors.under_occurring.models.triangle import (
    Matrix,
    Positions,
    add_pairs,
    empty_triangle,
)
from oddpair.detectors.under_occurring.models.vocabulary import ModelVocabulary
from oddpair.encode.bags import JOINED, STOP, Bags
from oddpair.model.errors import SettingsError
from oddpair.runtime.arrays import Ints, first_in_record, starts_of, tally
from oddpair.stream.view import View

MIN_RECORDS = 10
MIN_SHARE = 0.5
"""Of the records with its rarer word. Most records with "rico" have "puerto rico"."""
MIN_LIFT = 10


class Concepts:
    """Words and common phrases as the items of one model. Phrases are numbered after the words."""

    def __init__(self, view: View) -> None:
        if "phrases" not in view.counts.joints:
            raise SettingsError("--concepts needs a state that counts both words and phrases.")
        self._view = view
        self._words = view.counts.vocabularies["text"]
        self._first = len(self._words.keys)
        phrases = chained(list(self._established()))
        self._phrases = sorted_run(*phrases)

    def frequencies(self, least: int) -> Run:
        """Return how many records hold each item, leaving out words that cannot reach `least`."""
        runs = (Run(*tally(items)) for _, items in self.records())
        common = (
            run.part((run.keys >= self._first) | (self._words.frequencies.get(run.keys) >= least))
            for run in runs
        )
        return reduce(merged, common, EMPTY)

    def triangle(self, vocabulary: ModelVocabulary) -> Matrix:
        matrix, positions = empty_triangle(vocabulary), Positions(vocabulary)
        for starts, items in self.records():
            add_pairs(matrix, positions.held(starts, items))
        return matrix

    def item(self, words: list[int]) -> int | None:
        """Return the item that one word or an established phrase is."""
        if len(words) != 2:
            return words[0] if len(words) == 1 else None
        found = np.flatnonzero(self._phrases.keys == join(*np.array(words)))
        return self._first + int(found[0]) if len(found) else None

    def shown(self, items: Ints) -> list[str]:
        is_phrase = items >= self._first
        firsts, seconds = split(self._phrases.keys[items[is_phrase] - self._first])
        heads = items.copy()
        heads[is_phrase] = firsts
        names = self._words.shown(heads)
        for index, word in zip(np.flatnonzero(is_phrase), self._words.shown(seconds), strict=True):
            names[index] += f" {word}"
        return names

    def _established(self) -> Iterator[Run]:
        joint = self._view.counts.joints["phrases"]
        for run in joint.scan(MIN_RECORDS):
            words = np.array(joint.keys.items(run.keys))
            rarer = np.minimum(*map(self._words.frequencies.look_up, words))
            expected = self._view.scored(joint.relation, words, run.counts).expected
            yield run.part(run.counts >= np.maximum(MIN_SHARE * rarer, MIN_LIFT * expected))

    def records(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield records as their starts and their distinct items."""
        for batch in self._view.journal.read(self._view.journal.start):
            bags = batch.bags["text"]
            items, is_kept = bags.items.copy(), ~bags.marked(STOP)
            ends, phrases = self._phrases_in(bags)
            items[ends], is_kept[ends - 1] = self._first + phrases, False
            items, records = items[is_kept], bags.records()[is_kept]
            first = first_in_record(items, records)
            yield starts_of(np.bincount(records[first], minlength=batch.size)), items[first]

    def _phrases_in(self, bags: Bags) -> tuple[Ints, Ints]:
        """Return where phrases end, and which they are. Of two that overlap, the commoner wins."""
        keys, counts = (np.append(values, -1) for values in self._phrases)
        ends = np.flatnonzero(bags.marked(JOINED))
        wanted = join(bags.items[ends - 1], bags.items[ends])
        which = np.searchsorted(keys[:-1], wanted)
        ends, which = ends[keys[which] == wanted], which[keys[which] == wanted]
        strengths = np.zeros(len(bags.items) + 1, np.int64)
        strengths[ends] = counts[which]
        wins = (strengths[ends] > strengths[ends - 1]) & (strengths[ends] >= strengths[ends + 1])
        return ends[wins], which[wins]
