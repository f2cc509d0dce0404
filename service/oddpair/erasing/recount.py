"""Counting a state's journal again into an empty state, without the erased records.

Every stage runs, and its alerts are thrown away. So duplicates are judged afresh, and no detector
needs to know how to take a record back. Only a reworded duplicate cannot be judged again, since its
words are not kept. It stays a duplicate, and is left out if its original is erased.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import get_args

import numpy as np

from oddpair.alerting.rules import RULES
from oddpair.counts.batch import Batch, without_duplicates
from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.detectors.registry import Detectors
from oddpair.detectors.under_occurring.reporter import CHECKS
from oddpair.encode.encoder import Encoded
from oddpair.erasing.entries import ReadBack, read_back
from oddpair.model.relations import AlertKind
from oddpair.pipeline import Driver
from oddpair.runtime.arrays import Flags, Ints
from oddpair.sequence.chains import HORIZON
from oddpair.sequence.erasures import Erasure
from oddpair.settings import Settings
from oddpair.stages import AlertStage, CountStage, DetectStage, Resources, Segment, SequenceStage
from oddpair.state.base import Store
from oddpair.state.values import Transaction
from oddpair.stream.state import StreamState


@dataclass(kw_only=True)
class _Stored(Segment):
    """An entry of the old journal, on its way into the new one."""

    records: ReadBack
    is_erased: Flags


class _SequenceAgain(SequenceStage):
    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._renumbered = np.full(HORIZON, -1)
        """By an old record's number: the new record with the same words, or -1.

        It is a ring, since no original lies `HORIZON` records before its duplicate.
        """
        self._is_demoted = np.zeros(HORIZON, np.bool_)
        """Whether it is now a duplicate itself, so that its new record has other words."""

    def process(self, segment: Segment) -> None:
        assert isinstance(segment, _Stored)
        self._records, self._is_erased = records, _ = segment.records, segment.is_erased
        self._renumbered[records.records[records.batch.indexes] % HORIZON] = -1
        super().process(segment)
        for each in segment.duplicates:
            each.is_verbatim &= not records.is_reworded[each.position - records.batch.start]

    def _skipped(self, segment: Segment) -> Flags:
        """A reworded duplicate is left out unless a record before it has its original's words."""
        records = self._records
        is_skipped: Flags = self._is_erased | records.is_vacant
        reworded = np.flatnonzero(records.is_reworded & ~is_skipped)
        others = np.flatnonzero(~records.is_reworded & ~is_skipped)
        earliest = dict(zip(records.records[others[::-1]].tolist(), others[::-1], strict=True))
        for index, original in zip(reworded, records.records[reworded].tolist(), strict=True):
            is_here = earliest.get(original, index) < index
            is_skipped[index] = not is_here and self._renumbered[original % HORIZON] < 0
        self._tally["lost_duplicates"] += int(is_skipped[reworded].sum())
        return is_skipped

    def _originals(self, whole: Batch) -> Ints:
        is_reworded = self._records.is_reworded[whole.indexes]
        originals, old = np.where(is_reworded, 0, -1), self._records.records[whole.indexes]
        originals[~is_reworded] = super()._originals(without_duplicates(whole, originals))
        new = np.where(originals < 0, whole.first + np.cumsum(originals < 0) - 1, originals)
        renumbered, old = self._renumbered, old % HORIZON
        known = np.flatnonzero(~is_reworded & (renumbered[old] < 0))
        known = known[np.unique(old[known], return_index=True)[1]]
        renumbered[old[known]], self._is_demoted[old[known]] = new[known], originals[known] >= 0
        self._tally["lost_duplicates"] += int(self._is_demoted[old[is_reworded]].sum())
        return np.where(is_reworded, renumbered[old], originals)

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
) -> int:
    """Return how many reworded duplicates have lost their originals, and stay uncounted.

    `store` has the old state's settings, lists and watermark, and nothing that was counted.
    """
    _begin_as(old, store)
    rules = old.transaction.read(RULES)
    kinds = [kind for kind in get_args(AlertKind) if rules.relations.get(kind)]
    settings = Settings(
        **old.identity.counting, alerts=tuple(kinds), examples=rules.examples, memory=memory
    )
    checked = old.transaction.read(CHECKS).records  # Any later check still owes its alerts.
    stages = _SequenceAgain, DetectStage, CountStage, AlertStage
    with closing(_Recount(store, settings, stages, detectors=detectors, beat=beat)) as driver:
        for records in read_back(old):
            segment = _Stored(None, records=records, is_erased=records.erased_by(erasures))
            segment.encoded, segment.times = records.encoded(), records.stream_times
            driver.process(segment)
            # Joining would drop the texts that only some entries have.
            driver.stream.journal.seal()
            driver.collect(checked)
            driver.commit()
            beat()
        driver.commit(flush=True)
        return driver.tally["lost_duplicates"]


def _begin_as(old: StreamState, store: Store) -> None:
    transaction = Transaction(store)
    Journal(transaction).begin_as(old.journal)
    Counts(store, old.counting, None).begin_at(old.journal.start, old.counts.forgotten, transaction)
    transaction.commit()
