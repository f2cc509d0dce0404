"""One step of oddpair: records in, state changes and alerts out. It knows no transport or clock."""

from collections import Counter

from oddpair.alerts.announcer import Announcer, Raised
from oddpair.alerts.examples import Examples, excerpts_of
from oddpair.alerts.memory import AlertsMemory
from oddpair.alerts.recent import HORIZON, Recent
from oddpair.alerts.surprising import Surprising
from oddpair.counts.batch import Batch
from oddpair.counts.blocks import Run
from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.identity import check_agreement, new_identity, read_identity
from oddpair.items.encoder import Encoded, Encoder
from oddpair.items.records import Records
from oddpair.items.stop_words import stop_words
from oddpair.relations import RELATIONS
from oddpair.settings import Settings
from oddpair.store.base import Changes, Store

MOST_ITEMS = 5000
MOST_VALUES_IN_TRIPLES = 200
OUTCOMES = ("counted", "unreadable")
LIMITS = {
    "capped": "Records with too many distinct items, of which only the first were paired",
    "overlong": "Items left out for their length",
}


class Engine:
    """Nothing that `step` does is durable until `commit`. After an error, open a new engine."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self.changes = Changes()
        """What the next commit writes. A transport adds its positions and unsent alerts."""
        self.tally: Counter[str] = Counter()
        """What became of the records since this engine was opened."""
        stored = read_identity(store)
        self.is_new = stored is None
        """Whether the state has had no commit yet."""
        self.identity = stored or new_identity(
            settings.counting, stop_words(settings.language, settings.stop_words), self.changes
        )
        check_agreement(self.identity, settings.counting)
        self.counts = Counts(store, settings, settings.memory)
        self.memory = AlertsMemory.read(store)
        self.memory.thresholds = {
            name: settings.threshold.get(name, RELATIONS[name].threshold)
            for name in settings.watched("surprising")
        }
        self._journal = Journal(store, self.changes)
        self._encoder = Encoder(settings, self.identity.stop_words)
        self._surprising = Surprising(self.counts, self.memory.thresholds, self._note)
        examples = Examples(self.counts, self._journal, settings)
        self._announcer = Announcer(self.counts, examples, settings)
        sources = {RELATIONS[name].source for name in self.memory.thresholds}
        self._recent = {source: Recent(source) for source in sources}
        self._notes: list[tuple[str, Run]] = []
        self._resume()

    @property
    def records_read(self) -> int:
        return sum(self.tally[outcome] for outcome in OUTCOMES)

    @property
    def is_folded(self) -> bool:
        return self.counts.folded_end == self._journal.end

    def step(self, records: Records) -> list[Raised]:
        """Count records, and return their alerts. Those left out are added to `records.faults`."""
        encoded = self._encoder.encode(records)
        self.tally["unreadable"] += len(records.faults)
        if not len(encoded.times):
            return []
        batch = self._intern(encoded)
        for recent in self._recent.values():
            recent.add(batch)
        self._notes = batch.notes
        self.counts.add(batch, dict.fromkeys(self.memory.thresholds, self._surprising.watch))
        self._journal.append(batch, excerpts_of(encoded, batch.first, self.settings))
        self.tally["counted"] += batch.size
        crossings, self._surprising.crossings = self._surprising.crossings, []
        return [
            self._announcer.surprising(crossing, batch, self._recent[crossing.relation.source])
            for crossing in sorted(crossings, key=lambda crossing: crossing.record)
        ]

    def commit(self, *, fold: bool = False) -> None:
        """Make every step so far durable, in one write. Folding changes no result."""
        if self.counts.needs_fold() or (fold and not self.is_folded):
            self._journal.seal()
            self.counts.fold(self._journal.end, self.changes)
        self._journal.save(HORIZON)
        self.memory.save(self.changes)
        self.store.commit(self.changes.puts, self.changes.deletes)
        self.changes.clear()
        self.is_new = False

    def _resume(self) -> None:
        for batch in self._journal.read(self.counts.folded_end):
            self.counts.restore(batch)
        for batch in self._journal.resume():
            for recent in self._recent.values():
                recent.add(batch)

    def _intern(self, encoded: Encoded) -> Batch:
        known = {name: len(lexicon.fresh) for name, lexicon in self.counts.lexicons.items()}
        bags = {}
        for source, draft in encoded.drafts.items():
            in_triples = source == "columns" and "triples" in self.settings.relations
            cap = MOST_VALUES_IN_TRIPLES if in_triples else MOST_ITEMS
            bags[source], capped = self.counts.vocabularies[source].intern(draft, cap)
            self.tally.update(capped=capped, overlong=draft.overlong)
        names = {name: self.counts.lexicons[name].fresh[size:] for name, size in known.items()}
        times = self.memory.clock.advance(encoded.times, self.settings.window_ms)
        return Batch(self._journal.end, times, encoded.authors, bags, names, [])

    def _note(self, name: str, run: Run) -> None:
        self._notes.append((name, run))
        self.counts.table("notes", name).add(run)
