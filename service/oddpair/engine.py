"""One step of oddpair: records in, state changes and alerts out. It knows no transport or clock."""

from collections import Counter
from functools import partial

import numpy as np

from oddpair.alerts.alerting import Alerting
from oddpair.alerts.examples import Examples, excerpts_of
from oddpair.alerts.findings import Findings
from oddpair.alerts.lists import Lists
from oddpair.alerts.log import AlertLog
from oddpair.alerts.memory import AlertsMemory
from oddpair.alerts.past import HORIZON
from oddpair.alerts.writing import Raised
from oddpair.arrays import Ints
from oddpair.counts.batch import Batch
from oddpair.counts.blocks import EMPTY
from oddpair.counts.counts import Counts
from oddpair.counts.journal import Excerpts, Journal
from oddpair.counts.share import WHOLE, Share
from oddpair.heap import Heap
from oddpair.identity import check_agreement, new_identity, read_identity
from oddpair.items.encoder import Encoded, Encoder
from oddpair.items.records import Records
from oddpair.items.stop_words import stop_words
from oddpair.items.times import NO_TIME
from oddpair.refits.announcing import GapAnnouncer
from oddpair.refits.runner import Refits
from oddpair.settings import Settings
from oddpair.store.base import Changes, Store

MOST_ITEMS = 5000
MOST_VALUES_IN_TRIPLES = 200
OUTCOMES = ("counted", "copy", "filtered", "unreadable")
LIMITS = {
    "capped": "Records with too many distinct items, of which only the first were paired",
    "overlong": "Items left out for their length",
    "late": "Records over a window late, and so counted at the stream's time",
    "early": "Stray records dated over a window ahead, and so counted at the stream's time",
}


class Engine:
    """Nothing that `step` does is durable until `commit`. After an error, open a new engine."""

    def __init__(self, store: Store, settings: Settings, share: Share = WHOLE) -> None:
        self.store = store
        self.settings = settings
        self.changes = Changes()
        """What the next commit writes. A transport adds its positions and unsent alerts."""
        self.tally: Counter[str] = Counter()
        """The `OUTCOMES` and `LIMITS` of the records since this engine was opened."""
        stored = read_identity(store)
        self.is_new = stored is None
        """Whether the state has had no commit yet."""
        self.identity = stored or new_identity(
            settings.counting, stop_words(settings.language, settings.stop_words), self.changes
        )
        check_agreement(self.identity, settings.counting)
        refitted = settings.watched("under_occurring")
        self.counts = Counts(store, settings, settings.own_memory, share)
        self.journal = Journal(store, self.changes)
        for batch in self.journal.read(self.counts.folded_end):
            self.counts.restore(batch)
        self.memory = AlertsMemory.read(store)
        self.log = AlertLog(store, self.changes)
        self._encoder = Encoder(settings, self.identity.stop_words)
        self._examples = Examples(self.counts, self.journal, settings)
        self.alerting = Alerting(
            settings, self.counts, self.memory, self._examples, self.journal.recent
        )
        self.refits = Refits(refitted, self.counts, self.journal, self.memory.checked)
        self._gaps = GapAnnouncer(
            self.counts, self.changes, self.memory, settings, self.alerting.suppressed
        )
        self.lists = Lists()
        self._heap = Heap(settings.own_memory)

    @property
    def records_read(self) -> int:
        return sum(self.tally[outcome] for outcome in OUTCOMES)

    @property
    def is_folded(self) -> bool:
        return self.counts.folded_end == self.journal.end

    def use(self, lists: Lists) -> None:
        """Mute and watch by these lists from the next step on."""
        self.lists = lists
        self.alerting.use(lists)
        self.refits.is_lenient = bool(lists.watch)
        lists.save(self.changes)

    def step(self, records: Records) -> list[Raised]:
        """Count records, and return their alerts. Unreadable ones are added to `records.faults`."""
        encoded = self._encoder.encode(records)
        readable = records.size - len(records.faults)
        self.tally.update(unreadable=len(records.faults), filtered=readable - len(encoded.times))
        if not len(encoded.times):
            return []
        batch, _ = self.admit(encoded)
        found = self.alerting.count(batch)
        return self.announce(batch, excerpts_of(encoded, batch, self.settings), found)

    # The stages of a step, which a cluster runs apart.

    def admit(self, encoded: Encoded) -> tuple[Batch, Ints]:
        """Number the items and keep time. Then drop copies, as `Alerting.admit` tells."""
        batch, originals = self.alerting.admit(self._intern(encoded))
        self.tally.update(counted=batch.size, copy=len(encoded.times) - batch.size)
        return batch, originals

    def announce(self, batch: Batch, excerpts: Excerpts, found: Findings) -> list[Raised]:
        """Finish with a batch that has been counted, and return its alerts."""
        self._examples.latest = batch.first, excerpts
        raised = self.alerting.announce(batch, found)
        self.record(batch, excerpts)
        self.refits.advance()
        return self._logged(raised)

    def record(self, batch: Batch, excerpts: Excerpts) -> None:
        """Finish with a batch that has been counted, and announce nothing."""
        self._heap.churn += batch.weight
        self.journal.append(batch._replace(notes=self.alerting.notes.take()), excerpts)

    def collect(self, *, wait: bool) -> list[Raised]:
        """Return the alerts of work that runs beside the steps. `wait` blocks until it is done."""
        announce = partial(self._gaps.announce, self.lists)
        return self._logged(self.refits.collect(announce, wait=wait))

    def close(self) -> None:
        """Stop the work that runs beside the steps. What is not committed is done again."""
        self.refits.close()

    def commit(self, *, fold: bool = False) -> None:
        """Make every step so far durable, in one write. Folding changes no result."""
        if self.counts.needs_fold() or (fold and not self.is_folded):
            self.journal.seal()
            self.counts.fold(self.journal.end, self.changes)
        self.journal.save(HORIZON)
        self.memory.save(self.changes)
        self.store.commit(self.changes.puts, self.changes.deletes)
        self.changes.clear()
        self.is_new = False
        self._heap.tidy()

    def _logged(self, raised: list[Raised]) -> list[Raised]:
        self.log.append([alert for _, alert in raised])
        return raised

    def _intern(self, encoded: Encoded) -> Batch:
        known = {name: len(lexicon.fresh) for name, lexicon in self.counts.lexicons.items()}
        bags = {}
        for source, draft in encoded.drafts.items():
            in_triples = source == "columns" and "triples" in self.settings.relations
            cap = MOST_VALUES_IN_TRIPLES if in_triples else MOST_ITEMS
            bags[source], capped = self.counts.vocabularies[source].intern(draft, cap)
            self.tally.update(capped=capped, overlong=draft.overlong)
        names = {name: self.counts.lexicons[name].fresh[size:] for name, size in known.items()}
        own, window = encoded.times, self.settings.window_ms
        times, early = self.memory.clock.advance(own, encoded.is_dated, window)
        late = np.count_nonzero((own != NO_TIME) & (own < times - window))
        self.tally.update(late=int(late), early=early)
        start, places = self.journal.end, np.arange(len(times))
        return Batch(
            start, self.counts.records, places, times, encoded.authors, bags, EMPTY, names, []
        )
