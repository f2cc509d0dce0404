"""Counting a state's journal again into an empty state, without the erased records.

Every stage runs, and its alerts are thrown away. So duplicates are judged afresh, and no detector
needs to know how to take a record back.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import get_args

import numpy as np

from oddpair.alerting.rules import RULES
from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.detectors.registry import Detectors
from oddpair.encode.encoder import Encoded
from oddpair.erasing.entries import ReadBack
from oddpair.model.relations import AlertKind
from oddpair.pipeline import Driver
from oddpair.runtime.arrays import Flags
from oddpair.sequence.erasures import Erasure
from oddpair.settings import Settings
from oddpair.stages import AlertStage, CountStage, DetectStage, Segment, SequenceStage
from oddpair.state.base import Store
from oddpair.state.values import Transaction
from oddpair.stream.state import StreamState


class _SequenceAgain(SequenceStage):
    def _skipped(self, segment: Segment) -> Flags | None:
        return segment.is_skipped

    def _settled(self, encoded: Encoded) -> Encoded:
        return encoded  # The journal has the stop words and ranges of the first time.


class _Recount(Driver):
    def _take_settings(self) -> None:
        """The stored rules hold."""


def recount(
    old: StreamState,
    store: Store,
    erasures: Sequence[Erasure],
    detectors: Detectors,
    memory: int,
    beat: Callable[[], None],
) -> None:
    """`store` has the old state's settings, lists and watermark, and nothing that was counted."""
    _begin_as(old, store)
    rules = old.transaction.read(RULES)
    kinds = [kind for kind in get_args(AlertKind) if rules.relations.get(kind)]
    settings = Settings(
        **old.identity.counting, alerts=tuple(kinds), examples=rules.examples, memory=memory
    )
    stages = _SequenceAgain, DetectStage, CountStage, AlertStage
    with closing(_Recount(store, settings, stages, detectors=detectors, beat=beat)) as driver:
        for entry in old.journal.read_packed(old.journal.start):
            records, segment = ReadBack(old, entry), Segment(None)
            segment.encoded, segment.times = records.encoded(), records.stream_times
            # A duplicate of a forgotten record would have been dropped in any case.
            is_orphan = (records.originals >= 0) & (records.originals < old.counts.forgotten)
            segment.is_skipped = np.any(
                [records.erased_by(erasures), records.is_vacant, is_orphan], axis=0
            )
            driver.process(segment)
            # Joining would drop the texts that only some entries have.
            driver.stream.journal.seal()
            driver.collect()
            driver.commit()
            beat()
        driver.commit(flush=True)


def _begin_as(old: StreamState, store: Store) -> None:
    transaction = Transaction(store)
    Journal(transaction).begin_as(old.journal)
    Counts(store, old.counting, None).begin_at(old.journal.start, old.counts.forgotten, transaction)
    transaction.commit()
