"""Splitting one state into the states of a cluster's stages, and sending each its own."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from oddpair.cluster import control, topics
from oddpair.cluster.control import Head, entry
from oddpair.cluster.manifest import Manifest
from oddpair.cluster.messages import Outgoing, addressed, packed
from oddpair.cluster.plan import Placement, Plan
from oddpair.cluster.stages import PROGRESS, SEED, StageProgress, discard_unneeded
from oddpair.cluster.tables import alike
from oddpair.counts.share import WHOLE, Share
from oddpair.detectors.under_occurring.reporter import CHECKS
from oddpair.model.errors import BrokerError, StateError
from oddpair.settings.base import validated
from oddpair.settings.commands import ClusterSettings
from oddpair.sinks.outbox import Outboxes
from oddpair.state import keys
from oddpair.state.base import fill, in_groups
from oddpair.state.identity import read_identity
from oddpair.state.migrations import migrated
from oddpair.state.rocks import RocksStore
from oddpair.stream.state import StreamState
from oddpair.transport.kafka.cluster import KafkaCluster, confirm
from oddpair.transport.kafka.names import STAGES

_UNCONFIRMED = 16


def scatter(cluster: KafkaCluster, plan: Plan, settings: ClusterSettings, folder: Path) -> int:
    """Return how many records the state holds. Its folder is left as it was."""
    cluster.require(str(settings.topic))
    if any(map(cluster.describe, [*topics.sizes(plan), plan.name + STAGES])):
        raise BrokerError(f"There is a cluster called {plan.name!r} already. Pass a new --name.")
    RocksStore.reader(folder).close()  # Says so if there is no state.
    folder = folder.resolve()
    with ExitStack() as cleanup:
        # As a writer, so that no process is still counting into it.
        source = cleanup.enter_context(closing(RocksStore.writer(folder)))
        if read_identity(source) is None:
            raise StateError(f"The state in {folder} has no records yet.")
        made = tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent)
        whole = _copy(Path(cleanup.enter_context(made)) / "whole", source.scan(), cleanup)
        splitter = Splitter(whole, plan, settings, cleanup)
        stream, outboxes = splitter.stream, Outboxes(splitter.stream.transaction)
        if outboxes.alerts.unsent or outboxes.dead_letters.unsent:
            raise StateError(
                f"The state in {folder} has alerts or dead letters that may be unsent. "
                "Run the command that wrote it once more, and stop it."
            )
        may_forget = bool(settings.history or stream.counts.forgotten)
        manifest = Manifest(stream.identity, str(settings.topic), may_forget)
        head = Head(positions={k: v for k, v in whole.scan() if k.startswith(keys.TOPICS)})
        topics.create(cluster, plan, is_scattered=True)
        producer = cleanup.enter_context(closing(cluster.producer()))
        send(producer, [entry(plan, control.SEEDING, b"1")])  # In case a worker starts early.
        send(producer, splitter.seeds(StageProgress(done=1), may_forget, {}))
        last = {keys.LIST_EDITS: stream.transaction.get(keys.LIST_EDITS)}
        last |= {keys.MANIFEST: packed(manifest), control.HEAD: packed(head), control.SEEDING: None}
        send(producer, (entry(plan, key, value) for key, value in last.items()))
        return stream.counts.records


def send(producer: Any, out: Iterable[Outgoing]) -> None:
    """Write to the cluster's topics from outside Quix, and wait until the brokers have it all."""
    futures = []
    for topic, message in out:
        futures.append(producer.send(topic, message.value, message.key))
        if len(futures) > _UNCONFIRMED:
            confirm(producer, futures)
            futures = []
    confirm(producer, futures)


class Splitter:
    """Makes each stage's state from a whole one, which it flushes, in folders beside that."""

    def __init__(
        self, whole: RocksStore, plan: Plan, settings: ClusterSettings, cleanup: ExitStack
    ) -> None:
        identity = read_identity(whole)
        assert identity
        self._plan, self._folder = plan, whole.folder.parent
        kept = {"alerts": (), "memory": settings.memory, "board_recent": settings.board_recent}
        self._settings = validated(ClusterSettings, identity.counting | kept)
        self.stream = self._opened(whole)
        self.stream.commit(flush=True)
        # The announcer's state is the whole one, less what the shards split.
        self._bare = _copy(self._folder / "bare", whole.scan(), cleanup)
        stream = self._opened(self._bare)
        for _, (table, filled) in alike(stream.counts, self.stream.counts):
            for run in filled.scan():
                table.absorb(run.times(-1))
        # Emptying a table writes no block, so a commit alone would see no need to flush.
        stream.counts.flush(stream.journal.end, stream.transaction)
        stream.commit()

    def seeds(
        self, progress: StageProgress, may_forget: bool, outdated: dict[Placement, list[bytes]]
    ) -> Iterator[Outgoing]:
        """Yield the messages that put these states in the place of the `outdated` keys."""
        for place in self._plan.counting:
            own = replace(progress)
            begun = {PROGRESS.key: packed(StageProgress(is_partial=True))}
            yield from addressed([place], 0, SEED, dict.fromkeys(outdated.get(place, ())) | begun)
            is_last = place == self._plan.announcer
            entries = self._bare.scan() if is_last else self._counting(place, own, may_forget)
            for group in in_groups(entries):
                yield from addressed([place], 0, SEED, group)
            ended = {keys.JOURNAL_DONE: b"%d" % own.done} if place.journal else {}
            yield from addressed([place], 0, SEED, ended | {PROGRESS.key: packed(own)})

    def _counting(
        self, place: Placement, progress: StageProgress, may_forget: bool
    ) -> Iterator[tuple[bytes, bytes]]:
        """Yield the state of any other stage than the announcer."""
        with ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, folder := self._folder / "stage", ignore_errors=True)
            kept = (*keys.FOR_COUNTING, CHECKS.key) if place.journal else keys.FOR_COUNTING
            needed = (each for each in self._bare.scan() if each[0].startswith(kept))
            stream = self._opened(store := _copy(folder, needed, cleanup), place.share)
            for relation, (table, whole) in alike(stream.counts, self.stream.counts):
                for run in whole.scan():
                    table.absorb(run.part(stream.counts.joints[relation].owns(run.keys)))
            progress.discarded = stream.journal.start
            if not may_forget:
                discard_unneeded(place, stream, self._settings, progress)
            stream.commit()
            yield from store.scan()

    def _opened(self, store: RocksStore, share: Share = WHOLE) -> StreamState:
        return StreamState.for_writing(migrated(store), self._settings, share)


def _copy(folder: Path, entries: Iterable[tuple[bytes, bytes]], cleanup: ExitStack) -> RocksStore:
    fill(store := cleanup.enter_context(closing(RocksStore.writer(folder))), entries)
    return store
