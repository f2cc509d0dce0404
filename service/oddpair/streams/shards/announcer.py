"""The last stage. It alone has the stories, the budgets, the refits and the whole journal."""

from collections.abc import Callable

from oddpair.alerts.examples import excerpts_of
from oddpair.alerts.findings import pooled
from oddpair.alerts.writing import Raised
from oddpair.settings import Settings
from oddpair.store.base import Store
from oddpair.streams.kafka.cluster import Cluster
from oddpair.streams.kafka.names import Names
from oddpair.streams.outbox import Letter, Outboxes
from oddpair.streams.shards.folders import StageFolder
from oddpair.streams.shards.outlets import ClusterOutlets
from oddpair.streams.shards.parcels import Aside, Counted, Sequenced
from oddpair.streams.shards.plan import INTAKE, SEQUENCER, Plan
from oddpair.streams.shards.post import Done, Message, Out, note
from oddpair.streams.shards.shard import ENCODER
from oddpair.streams.shards.stage import Stage, decoded


class Announcer(Stage):
    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        store: Store,
        cluster: Cluster,
        folder: StageFolder,
        on_alert: Callable[[str], None],
    ) -> None:
        """`on_alert` is told the kind of each."""
        super().__init__(plan.announcer, plan, settings, store)
        self.senders = len(plan.shards) + 2
        self.outlets: ClusterOutlets | None = None
        self._cluster, self._folder, self._on_alert = cluster, folder, on_alert

    def work(self, parcels: dict[int, bytes]) -> list[Out]:
        sequenced, aside = decoded(parcels[SEQUENCER], Sequenced), decoded(parcels[ENCODER], Aside)
        counted = [decoded(parcels[shard], Counted) for shard in self.plan.shards]
        engine = self.obey(sequenced.order)
        engine.memory.clock = sequenced.clock
        engine.tally.update(sequenced.tally | aside.tally)
        for key, value in aside.positions.items():
            engine.changes.put(key, value)
        self.progress.lacks_positions = not (aside.positions or sequenced.order.is_last)
        return self._send(self._announce(sequenced, aside, counted), aside.dead_letters)

    def heed(self, message: Message) -> list[Out]:
        if not self.progress.terms:
            return []
        # Whatever sends is committed at once, so the outlets see no step that is not.
        self._open_outlets().tend()
        checked = self.engine.memory.checked.records
        raised = [] if self.progress.is_retired else self.engine.collect(wait=False)
        if self.engine.memory.checked.records == checked:
            return []
        out = self._send(raised, [])
        self.commit()
        return out

    def close(self) -> None:
        outlets, self.outlets = self.outlets, None
        if outlets:
            outlets.close()
        super().close()

    def _open_outlets(self) -> ClusterOutlets:
        if self.outlets is None:
            self._outboxes = Outboxes(self.engine)
            self.outlets = ClusterOutlets(
                self.engine, self._outboxes, self._cluster, self.plan, self._folder
            )
        return self.outlets

    def _announce(self, sequenced: Sequenced, aside: Aside, counted: list[Counted]) -> list[Raised]:
        engine, encoded, raised, first = self.engine, aside.encoded(), [], 0
        for number, part in enumerate(sequenced.parts):
            if part.new_day is not None:
                raised += engine.begin_day(part.new_day)
            batch = self.follow(part)
            engine.counts.add(batch, {})
            found = pooled([shard.findings[number] for shard in counted], engine.alerting.notes)
            own = slice(first, first := first + batch.end - batch.start)
            excerpts = excerpts_of(encoded.part(own), batch, engine.settings)
            raised += engine.announce(batch, excerpts, found)
        return raised + engine.collect(wait=False)

    def _send(self, raised: list[Raised], dead_letters: list[Letter]) -> list[Out]:
        """The letters leave in the transaction that commits the state, so none stays unsent."""
        self._open_outlets()
        self._outboxes.add(raised, [])
        names, alerts = Names.of(self.settings), self._outboxes.alerts
        out = [Out(names.alerts, letter) for letter in alerts.unsent]
        out += [Out(names.dead_letters, letter) for letter in dead_letters]
        alerts.acknowledge(alerts.sent + len(raised))
        for alert in raised:
            self._on_alert(alert.kind)
        return [*out, note(INTAKE, Done(self.progress.done))]
