"""The work of a checkpoint on one relation.

A *refit* chooses the vocabulary, counts all its pairs, and fits the model of gaps. The checks until
the next one count only the pairs that it found established.
"""

from collections.abc import Iterator

import numpy as np

from oddpair.detectors.under_occurring.models.meetings import holding, links_of, real_silence
from oddpair.detectors.under_occurring.models.model import GapModel
from oddpair.detectors.under_occurring.models.quiet import established, quiet_pairs
from oddpair.detectors.under_occurring.models.ridge import one_thread
from oddpair.detectors.under_occurring.models.triangle import (
    Positions,
    add_pairs,
    empty_triangle,
    joined_held,
)
from oddpair.detectors.under_occurring.models.vocabulary import DEFAULT_RULE, select_vocabulary
from oddpair.detectors.under_occurring.report import Shortfall
from oddpair.detectors.under_occurring.window import CheckWindow
from oddpair.model.relations import RelationName

RULE = DEFAULT_RULE._replace(min_count=20)
"""A rarer item is in no pair that could alert."""
GAP_ITEMS = 1500
"""The model's cost is the cube of this, and a gap needs dozens of predicted meetings to alert."""


class Checker:
    """One refit, and the records since. Raises `TooLittleDataError` if the window is too small."""

    def __init__(self, relation: RelationName, window: CheckWindow) -> None:
        self._relation, self._window = relation, window
        self._vocabulary = select_vocabulary(window.size, [window.frequencies()], RULE)
        self._positions = Positions(self._vocabulary)
        self._held = joined_held(window.held(self._positions))
        joint = empty_triangle(self._vocabulary)
        add_pairs(joint, self._held)
        is_text = relation == "words"
        self._established = established(self._vocabulary, joint, self._held) if is_text else None
        self._joint = joint[:GAP_ITEMS, :GAP_ITEMS].copy()

    def gaps(self, most_p: float) -> Iterator[Shortfall]:
        """Fit the model. Call it before `quiet`, if at all."""
        window, (records, ids, counts) = self._window, self._vocabulary
        vocabulary = self._vocabulary._replace(ids=ids[:GAP_ITEMS], counts=counts[:GAP_ITEMS])
        texts = window.texts if self._relation == "words" else None
        with one_thread():
            gaps = GapModel(vocabulary, (), self._joint.copy(), texts=texts).alerts(most_p)
        began = int(window.times()[0])
        for gap in gaps:
            a, b = vocabulary.pair(*gap.items)
            yield Shortfall(
                "gap",
                self._relation,
                gap.items,
                gap.observed,
                gap.predicted,
                (int(counts[a]), int(counts[b])),
                records,
                began,
                gap.p_value,
                [link.item for link in gap.links],
                window.located(np.unique([holding(self._held, each)[-1] for each in (a, b)])),
            )

    def quiet(self, window: CheckWindow, most_p: float) -> Iterator[Shortfall]:
        """Move on to this window, and yield the pairs that have stopped meeting in it."""
        if not self._established:  # The test of change finds the baskets that go quiet.
            return
        self._move_to(window)
        held, ids, told = self._held, self._vocabulary.ids, list[set[int]]()
        for pair in quiet_pairs(held, self._established, most_p):
            if not (silence := real_silence(held, window.authors(), pair.positions, pair.since)):
                continue
            own = set(silence.meetings.tolist())
            if any(2 * len(own & other) > len(own | other) for other in told):
                continue  # A stronger pair has told of these records.
            told.append(own)
            (a, b), last = pair.positions, len(silence.meetings) - 1
            yield Shortfall(
                "quiet",
                self._relation,
                (int(ids[a]), int(ids[b])),
                pair.observed,
                pair.predicted,
                pair.marginals,
                window.size - pair.since,
                int(window.times()[pair.since]),
                pair.p_value,
                ids[links_of(held, pair.positions)].tolist(),
                window.located(silence.meetings[[last // 2, 3 * last // 4, last]]),
                pair.before,
                silence.paces,
            )

    def _move_to(self, window: CheckWindow) -> None:
        old = self._window
        dropped = min(old.size, window.parts[0].first - old.parts[0].first)
        added = window.between(old.parts[-1].end, window.parts[-1].end).held(self._positions)
        self._held = joined_held([self._held.between(dropped, old.size), *added])
        self._window = window
