"""Carrying out erasures.

1. `accept` notes an erasure in the state. From that commit on, it is sure to be carried out.
2. `erase_pending` searches the journal. If nothing matches, that is all.
3. It counts the other records again, into a database in a subfolder.
4. One atomic write replaces all that was derived from records, and scrubs the stored alerts.
5. The whole state is compacted, so that the old values leave the disk.
6. A commit stores the erasure's report.

After a crash, the next writer begins again at 2, or at 5 if it finds nothing left to erase.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from heapq import merge
from operator import itemgetter

import msgspec
import numpy as np

from oddpair.alerting.marks.log import Marks
from oddpair.alerting.rules import RULES
from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.detectors.registry import Detectors
from oddpair.erasing.alerts import Traces, example_ids, scrub_stored, scrubbed, stored_alerts
from oddpair.erasing.entries import ReadBack, read_back
from oddpair.erasing.recount import recount
from oddpair.model.errors import SettingsError
from oddpair.model.output import ErasureReport
from oddpair.runtime.arrays import Flags
from oddpair.sequence.erasures import ERASURES, Erasure
from oddpair.settings.counting import Counting
from oddpair.sinks.redaction import rewrite_file
from oddpair.sinks.webhooks.backlog import unsent_files
from oddpair.state import keys
from oddpair.state.base import fill
from oddpair.state.identity import read_identity, upgraded
from oddpair.state.inbox import Handlers
from oddpair.state.migrations import migrated
from oddpair.state.rocks import RocksStore
from oddpair.state.values import Transaction
from oddpair.stream.edits import log_edit
from oddpair.stream.state import StreamState

ERASE = "erase"
_SCRATCH = "erasing"
_READING_SHARE = 8
"""Reading the old state takes one part in so many of --memory."""


def accept(transaction: Transaction, erasure: Erasure, end: int) -> None:
    """Have the next commit note an erasure, unless it has. `end` is where the journal ends."""
    if erasure.ids and not erasure.end and transaction.read(RULES).examples == "none":
        raise SettingsError(
            "Under --examples none the state keeps no ids, so it cannot find a record by one. "
            "Erase by --author."
        )
    erasures = transaction.tracked(ERASURES)
    if all(own.name != erasure.name for own in erasures):
        # One that is repeated after a loss covers what it did the first time.
        erasure = msgspec.structs.replace(erasure, end=erasure.end or end)
        log_edit(transaction, ERASE, erasure)
        erasure.report = None if end else _Found().report(0)
        erasures.append(erasure)


def erase_handlers(transaction: Transaction, journal: Journal) -> Handlers:
    """Return what takes `oddpair erase` from a state's inbox. It only notes the erasure."""

    def handle(command: bytes) -> str:
        accept(transaction, msgspec.json.decode(command, type=Erasure), journal.end)
        return "Accepted."

    return {ERASE: handle}


def is_pending(erasures: Sequence[Erasure]) -> bool:
    return any(erasure.report is None for erasure in erasures)


def erase_pending(
    store: RocksStore,
    memory: int,
    detectors: Detectors = (),
    beat: Callable[[], None] = lambda: None,
) -> None:
    """Carry out the erasures that are noted. No pipeline may be open on `store`.

    It takes as long as counting the state's records. `beat` is called often, and may raise.
    """
    if not is_pending(Transaction(store).read(ERASURES)):
        return
    scratch, old = store.folder / _SCRATCH, _opened(store, memory)
    erasures = old.transaction.tracked(ERASURES)
    pending = [erasure for erasure in erasures if erasure.report is None]
    found = _search(old, pending, set(_example_ids(store)), beat)
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        if found.records or found.duplicates:
            with closing(RocksStore.writer(scratch)) as new:
                left_out = (*keys.DERIVED, *keys.WITH_EXAMPLES)
                fill(new, (entry for entry in store.scan() if not entry[0].startswith(left_out)))
                found.lost_duplicates += recount(old, new, pending, detectors, memory, beat)
                _replace(old, store, new, found)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    transaction = Transaction(store)
    report = transaction.get(keys.UNPURGED)
    if report:
        store.erase(*keys.starting_with(b""))
    for erasure in pending:
        erasure.report = report or found.report(0)
    transaction.write(ERASURES, erasures)
    transaction.delete(keys.UNPURGED)
    transaction.commit()


@dataclass
class _Found:
    records: int = 0
    duplicates: int = 0
    lost_duplicates: int = 0
    without_ids: int = 0
    examples: set[tuple[str, int]] = field(default_factory=set)
    unknown_until: int | None = None

    def report(self, alerts: int) -> bytes:
        figures = {name: getattr(self, name, alerts) for name in ErasureReport.model_fields}
        return ErasureReport(**figures).model_dump_json().encode()


def _opened(store: RocksStore, memory: int) -> StreamState:
    """Open a state of any release, and flush it, so that all its names are stored."""
    identity, transaction = read_identity(store), migrated(store)
    assert identity
    counts = Counts(store, Counting(**identity.counting), memory // _READING_SHARE)
    stream = StreamState(transaction, upgraded(identity, transaction), counts)
    stream.commit(flush=True)
    return stream


def _search(
    old: StreamState, erasures: Sequence[Erasure], shown: set[str], beat: Callable[[], None]
) -> _Found:
    found, originals = _Found(), np.zeros(0, np.int64)
    for records in read_back(old):
        is_erased, batch = records.erased_by(erasures), records.batch
        found.records += int(is_erased[batch.indexes].sum())
        found.duplicates += int(is_erased[records.originals >= 0].sum())
        originals = np.append(originals, batch.first + np.flatnonzero(is_erased[batch.indexes]))
        # Those that a cluster or an earlier release has dropped. `recount` finds the others.
        dropped = batch.duplicates.counts[np.isin(batch.duplicates.keys, originals)].sum()
        found.lost_duplicates += int(dropped - np.isin(records.originals, originals).sum())
        if any(erasure.ids for erasure in erasures):
            found.without_ids += sum(records.ids[index] is None for index in batch.indexes.tolist())
        _note_examples(found, records, is_erased, shown)
        beat()
    return found


def _note_examples(found: _Found, records: ReadBack, is_erased: Flags, shown: set[str]) -> None:
    for index in np.flatnonzero(is_erased).tolist():
        if (id := records.ids[index]) is None:
            found.unknown_until = int(records.stream_times.max())
        elif str(id) in shown:
            found.examples.add((str(id), int(records.times[index])))


def _example_ids(store: RocksStore) -> Iterator[str]:
    for alert in stored_alerts(Transaction(store)):
        yield from example_ids(alert)
    for path in unsent_files(store.folder):
        with path.open("rb") as lines:
            for line in lines:
                with suppress(msgspec.DecodeError):  # A crash can cut a line short.
                    yield from example_ids(line)


def _replace(old: StreamState, store: RocksStore, new: RocksStore, found: _Found) -> None:
    counts = Counts(new, old.counting, None)
    is_gone = cache(partial(_is_gone, old.counts, counts))
    traces, changes = Traces(found.examples, found.unknown_until, is_gone), Transaction(store)
    changes.put(keys.UNPURGED, found.report(scrub_stored(changes, traces)))
    Marks(changes).revise(counts.end)
    for path in unsent_files(store.folder):
        rewrite_file(path, partial(scrubbed, traces=traces))
    store.ingest(_changes(store, new, changes.puts), new.folder / "changes")


def _is_gone(old: Counts, new: Counts, name: str) -> bool:
    def has(counts: Counts) -> bool:
        return any(own.spellings.find([name])[0] >= 0 for own in counts.vocabularies.values())

    return has(old) and not has(new)


def _changes(
    old: RocksStore, new: RocksStore, puts: dict[bytes, bytes]
) -> Iterator[tuple[bytes, bytes | None]]:
    """Yield, in order of key, what the old state is to hold. None deletes."""
    counted = (entry for entry in new.scan() if entry[0].startswith(keys.DERIVED))
    outdated = ((key, None) for key, _ in old.scan() if key.startswith(keys.DERIVED))
    last = None
    for key, value in merge(counted, sorted(puts.items()), outdated, key=itemgetter(0)):
        if key != last:
            yield key, value
        last = key
