"""Joining a cluster's states into one ordinary state folder."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from oddpair.cluster import control
from oddpair.cluster.control import Control
from oddpair.cluster.manifest import with_config
from oddpair.cluster.messages import packed
from oddpair.cluster.plan import Placement, Plan
from oddpair.cluster.replica import Replica
from oddpair.cluster.stages import PROGRESS, StageProgress
from oddpair.cluster.tables import alike, in_order
from oddpair.cluster.topics import existing
from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.counts.share import NOTHING, Share
from oddpair.model.errors import BrokerError, StateError
from oddpair.settings.commands import ClusterSettings
from oddpair.state import keys
from oddpair.state.backups import replace_database
from oddpair.state.base import Store, fill
from oddpair.state.identity import read_identity
from oddpair.state.migrations import migrated
from oddpair.state.rocks import RocksStore, holds_state
from oddpair.state.values import Transaction
from oddpair.stream.state import StreamState
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.names import STAGES

_TIMEOUT_SECONDS = 120


def gather(
    cluster: KafkaCluster, name: str, settings: ClusterSettings, folder: Path, *, retire: bool
) -> tuple[int, int]:
    """Return how many records and shards there were. The folder changes only once it is whole."""
    _check_replaceable(folder := folder.resolve(), "")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as made:
        with ExitStack() as cleanup:
            places, hold = _layout(cluster, name, cleanup, retire=retire)
            replicas = copied(cluster, places, scratch := Path(made), cleanup)
            level(replicas, lambda last: last.is_retired or not retire, hold)
            whole = cleanup.enter_context(closing(RocksStore.writer(scratch / "whole")))
            records, stamp = join(replicas, settings, whole), _stamp(whole)
            whole.commit({keys.GATHERED: stamp})
        _check_replaceable(folder, stamp.decode().split()[0])
        if holds_state(folder):
            replace_database(folder, new=scratch / "whole", old=scratch / "replaced")
        else:  # This fails if the folder is no longer empty.
            (scratch / "whole").rename(folder)
    return records, len(places) - 1


def copied(
    cluster: KafkaCluster,
    places: list[Placement],
    folder: Path,
    cleanup: ExitStack,
) -> dict[Placement, Replica]:
    """Return an empty replica of each stage. The last is the announcer."""
    replicas = {}
    for place in places:
        store = cleanup.enter_context(closing(RocksStore.writer(folder / place.label)))
        replicas[place] = cleanup.enter_context(closing(Replica(cluster, place.logs, store)))
    return replicas


def level(
    replicas: dict[Placement, Replica],
    suits: Callable[[StageProgress], bool],
    hold: Callable[[], None],
) -> StageProgress:
    """Read until all end at one batch that `suits`. `hold` has the intake wait for a moment."""
    before, deadline = set[int | None](), 0.0
    while True:
        *others, last = (replica.catch_up() for replica in replicas.values())
        done = {progress.done if progress else None for progress in (*others, last)}
        if last and last.done and len(done) == 1 and suits(last):
            return last
        if done != before:
            before, deadline = done, time.monotonic() + _TIMEOUT_SECONDS
        if time.monotonic() > deadline:
            raise BrokerError("The cluster does not answer. Start a worker, and try again.")
        hold()
        time.sleep(0.3)


def join(replicas: dict[Placement, Replica], settings: ClusterSettings, whole: Store) -> int:
    """Fill an empty state with the announcer's, and the shards' counts. Return its records."""
    *_, announced = (replica.store for replica in replicas.values())
    identity, config = read_identity(announced), Transaction(announced).read(PROGRESS).config
    assert identity
    settings, shards = with_config(identity.counting | config, settings), []
    for place, replica in replicas.items():
        if place.share != NOTHING:
            StreamState.for_writing(migrated(replica.store), settings, place.share).commit(
                flush=True
            )
            shards.append(Counts(replica.store, settings, settings.memory // len(replicas)))
    fill(whole, (entry for entry in announced.scan() if not entry[0].startswith(keys.CLUSTER)))
    stream = StreamState.for_writing(migrated(whole), settings, NOTHING)
    stream.commit(flush=True)
    for _, (table, *parts) in alike(stream.counts, *shards):
        for run in in_order(parts):
            table.absorb(run)
    stream.commit()
    return stream.counts.records


def _layout(
    cluster: KafkaCluster, name: str, cleanup: ExitStack, *, retire: bool
) -> tuple[list[Placement], Callable[[], None]]:
    """Return the stages to read, and what has the intake wait or stop."""
    if facts := cluster.describe(name + STAGES):
        # In release 0.2.0 the intake, the sequencer, the shards and the announcer share one topic.
        size, place = len(facts.partitions), Plan(name, 1).place
        shares = [NOTHING, NOTHING, *(Share(n, size - 3) for n in range(size - 3)), NOTHING]
        intake, _, *places = (place(f"{n}", "stages", n, size, shares[n]) for n in range(size))
        send, pause = cleanup.enter_context(closing(cluster.producer())).send, ["Hold", 3.0, retire]
        return places, lambda: send(intake.topic, packed(pause), intake.key).get()
    plan = existing(cluster, name)
    table = cleanup.enter_context(closing(Control(cluster, plan)))
    table.check_begun()
    hold = partial(table.put, control.RETIRE if retire else control.PAUSE, b"1")
    return [*plan.shards, plan.announcer], hold


def _stamp(store: Store) -> bytes:
    """Which state a folder is a copy of, and how far. A later copy may replace such a one."""
    identity = read_identity(store)
    return f"{identity and identity.id} {Journal(Transaction(store)).end}".encode()


def _check_replaceable(folder: Path, id: str) -> None:
    if folder.is_mount():
        raise StateError(
            f"{folder} is a mount point, which cannot be replaced. Name a folder in it."
        )
    if holds_state(folder):
        with closing(RocksStore.writer(folder)) as store:
            stamp = store.get_many([keys.GATHERED])[0] or b""
            if stamp == _stamp(store) and stamp.startswith(id.encode()):
                return
    elif not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    raise StateError(
        f"{folder} holds something other than an earlier copy of this cluster. "
        "Give --state a new or empty folder."
    )
