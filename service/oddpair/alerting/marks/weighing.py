"""Scaling the strength of findings, of any kind, by what a reader's marks have taught."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from xxhash import xxh32_intdigest

from oddpair.alerting.examples import MOST_EXAMPLES, Examples
from oddpair.alerting.finding import Finding
from oddpair.alerting.marks.features import features_of
from oddpair.alerting.marks.log import Marks
from oddpair.counts.blocks import Run
from oddpair.model.relations import Relation
from oddpair.runtime.arrays import Ints
from oddpair.stream.state import StreamState

EXPLORED = 40
"""One finding in so many is not marked down, so that the reader can correct the model."""
NOISE = 0.5
"""Without a budget, a finding with a lower factor than this does not alert."""
_NOTE, _UNIT = "marks", 1000


class Weigher:
    """Gives findings their factors, and notes the latest of each tuple for `explain`."""

    def __init__(self, stream: StreamState, examples: Examples) -> None:
        self.marks = Marks(stream.transaction)
        self._stream, self._examples = stream, examples
        self._latest = defaultdict[Relation, dict[tuple[int, ...], float]](dict)

    def factor(
        self, kind: str, finding: Finding, *, is_huge: bool, is_recent: bool = True
    ) -> float:
        """Return what its strength is multiplied by. A huge or watched finding never loses.

        Unless `is_recent`, its records may have left the window, and only its items are judged.
        """
        preferences = self.marks.preferences(finding.record)
        if preferences is None:
            return 1.0
        source, records = finding.relation.source, finding.support or [finding.record]
        keys = self._stream.counts.vocabularies[source].keys.names(
            np.array(finding.items, np.int64)
        )
        items = [key.partition(":")[2] for key in keys] if source == "columns" else keys
        texts = []
        if is_recent:
            recent = self._stream.windows[source]
            shown = [record - recent.first for record in records[:MOST_EXAMPLES]]
            texts = [each.excerpt or "" for each in self._examples.show(recent, shown, items)]
        factor = preferences.factor(features_of(kind, items, texts))
        # The findings of one story, or of one tuple, should share their luck.
        lot = finding.support[-1:] or finding.items
        is_explored = not xxh32_intdigest(str([*map(int, lot)]).encode()) % EXPLORED
        if is_huge or is_explored or finding.is_watched:
            factor = max(factor, 1.0)
        if is_recent and 0 < len(finding.items) <= finding.relation.size:
            # A single word is noted as its pair with itself.
            self._latest[finding.relation][(finding.items * 2)[: finding.relation.size]] = factor
        return factor

    def note(self) -> None:
        """Note the factors of the batch that has just been decided."""
        while self._latest:
            relation, factors = self._latest.popitem()
            keys = self._stream.counts.joints[relation.name].keys.of(list(np.array([*factors]).T))
            values = np.rint(_UNIT * np.array([*factors.values()])).astype(np.int64)
            keys, last = np.unique(keys[::-1], return_index=True)
            change = values[::-1][last] - self._stream.notes.get(relation, _NOTE, keys)
            self._stream.notes.add(relation, _NOTE, Run(keys, change).part(change != 0))

    def explain(self, relation: Relation, key: Ints, items: list[str]) -> Iterator[str]:
        """Say what the marks did to a tuple's last finding, or what they make of its items."""
        end = self._stream.counts.end
        noted = self._stream.notes.get(relation, _NOTE, key)[0] / _UNIT
        if noted:
            effect = "raised" if noted > 1 else "lowered"
            change = f"{effect} its strength to {noted:.2f} times" if noted != 1 else "left it at"
            yield f"when it was last a candidate for an alert, the marks {change} its own."
        if preferences := self.marks.preferences(end):
            verdicts = [mark.useful for mark in self.marks.standing(end).values()]
            factor = preferences.factor(features_of("", items, []))
            yield (
                f'{verdicts.count(True)} "useful" and {verdicts.count(False)} "noise" so far. '
                f"These items alone would now multiply a strength by {factor:.2f}."
            )
