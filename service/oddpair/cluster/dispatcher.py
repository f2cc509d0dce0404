"""A cluster's first stage. It puts the input in one order, and dispatches it in numbered batches.

Only a few batches are under way at a time. So a stage that stalls leaves the backlog in the input
topic, and every inbox stays small.
"""

import logging
import time
from itertools import pairwise, starmap
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from oddpair.alerting.list_files import ListFiles
from oddpair.alerting.lists import Lists
from oddpair.alerting.screening import Screen
from oddpair.cluster.envelopes import Done, Fragment, Inbox, Outgoing, Pause, StageMessage, envelope
from oddpair.cluster.manifest import Manifest, dynamic_config
from oddpair.cluster.payloads import BatchHeader, InputMessage, RawBatch
from oddpair.cluster.plan import INTAKE, Plan
from oddpair.cluster.stage import decoded
from oddpair.encode.encoder import Encoder
from oddpair.runtime.arrays import slices_by_weight
from oddpair.sequence.steps import steps
from oddpair.settings.commands import ClusterSettings
from oddpair.sources.kafka.intake import Intake
from oddpair.sources.kafka.messages import MessageReader, layout_of
from oddpair.state import keys
from oddpair.state.base import Store
from oddpair.state.values import Transaction
from oddpair.stream.state import identity_for
from oddpair.transport.kafka.cluster import KafkaCluster

_log = logging.getLogger(__name__)
_RETIRED = "The cluster has been retired, and takes in nothing more."
_LEAST_UNDER_WAY = 6
_LONG_BYTES = 2048
_TURN_SECONDS = 0.1
"""What is dispatched leaves only when the turn is over."""


class DispatchProgress(msgspec.Struct):
    """The numbers of the last batch that was dispatched, and of the last that was announced."""

    sent: int = 0
    done: int = 0
    is_retired: bool = False
    is_seeding: bool = False
    """Whether `scatter` has more to send."""


class Dispatcher:
    """A cluster's intake stage. It reads the input topic, and sends on numbered batches."""

    def __init__(
        self, plan: Plan, settings: ClusterSettings, store: Store, cluster: KafkaCluster
    ) -> None:
        self.intake: Intake | None = None
        self._plan = plan
        self._settings = settings
        self._store = store
        self._cluster = cluster
        self._lists, self._screen = ListFiles(settings), Screen(settings)
        self._paused_until = 0.0
        self._saved: dict[int, int] | None = None
        self._read()

    @property
    def done(self) -> int:
        return self.progress.sent

    def handle(self, message: StageMessage) -> list[Outgoing]:
        if isinstance(message, Fragment):
            self._seed(message)
        if self.progress.is_seeding or isinstance(message, Fragment):
            return []
        if isinstance(message, Done):
            self.progress.done = message.number
        out = self._pause(message) if isinstance(message, Pause) else []
        until = time.monotonic() + _TURN_SECONDS
        while time.monotonic() < until and self._has_capacity() and (messages := self._take()):
            out += self._dispatch(messages)
        # New flags and lists do not wait for a record. Nor do positions that have passed an aborted
        # transaction or an accepted loss, or the next worker here would find those offsets gone.
        if self._has_manifest and self._has_capacity() and self._open().offsets != self._saved:
            out += self._dispatch([])
        if self._has_manifest and not self._has_capacity() and not self.progress.is_retired:
            self._open().survey()  # Keeps the lag true.
        if self.progress.sent:
            self._store.commit({keys.DISPATCHED: msgspec.msgpack.encode(self.progress)})
        return out

    def close(self) -> None:
        if self.intake:
            self.intake.close()

    def _read(self) -> None:
        progress, manifest = self._store.get_many([keys.DISPATCHED, keys.MANIFEST])
        self.progress = decoded(progress, DispatchProgress) if progress else DispatchProgress()
        self._has_manifest = manifest is not None
        if self.progress.is_retired:
            _log.warning(_RETIRED)
        if manifest:
            decoded(manifest, Manifest).check(self._settings)

    def _seed(self, fragment: Fragment) -> None:
        inbox = Inbox(self._store)
        inbox.add(fragment)
        for body in (inbox.take("seed", fragment.number, 1) or {}).values():
            self._store.commit(decoded(body, dict[bytes, bytes]))
        inbox.keep()
        self._read()

    def _open(self) -> Intake:
        if self.intake is None:
            settings, is_new = self._settings, not self._has_manifest
            self._transaction = Transaction(self._store)
            self._identity = identity_for(self._transaction, settings)
            self._encoder = Encoder(settings, self._identity.stop_words)
            self._reader = MessageReader(settings, layout_of(settings), is_new=is_new)
            self.intake = Intake(self._cluster, self._transaction, settings, str(settings.topic))
            # The first batch after a start carries the lists, whether or not they have changed.
            self._sent_lists: Lists | None = None
        return self.intake

    def _has_capacity(self) -> bool:
        most = _LEAST_UNDER_WAY + len(self._plan.shards)
        is_paused = self.progress.is_retired or time.monotonic() < self._paused_until
        return not is_paused and self.progress.sent - self.progress.done < most

    def _take(self) -> list[Any]:
        messages = self._open().take(wait_ms=0)
        return list(self._reader.checked(messages))

    def _pause(self, pause: Pause) -> list[Outgoing]:
        self._paused_until = time.monotonic() + pause.seconds
        if not pause.is_final or self.progress.is_retired or not self._has_manifest:
            return []
        self.progress.is_retired = True
        _log.warning(_RETIRED)
        return self._send([], {}, BatchHeader(dynamic_config(self._settings), is_last=True))

    def _dispatch(self, messages: list[Any]) -> list[Outgoing]:
        intake = self._open()
        sizes = np.array([len(message.value or b"") for message in messages], np.int64)
        parts = [messages[part] for part in slices_by_weight(sizes, self._settings.step_bytes)]
        parts = [step for part in parts for step in self._steps(part)] or [[]]
        out = [] if self._has_manifest else self._create_manifest(parts[0])
        self._screen.use(current := self._lists.current())
        intake.save()
        self._saved = intake.offsets
        positions = {k: v for k, v in self._transaction.puts.items() if k.startswith(keys.TOPICS)}
        for part in parts:
            lists = None if current is self._sent_lists else current
            self._sent_lists = current
            header = BatchHeader(dynamic_config(self._settings), lists)
            out += self._send(part, positions if part is parts[-1] else {}, header)
        self._store.commit(positions)
        return out

    def _steps(self, messages: list[Any]) -> list[list[Any]]:
        """Cut a batch by its tuples. Encoding is the shards' job, so only long messages tell."""
        long = [at for at, each in enumerate(messages) if len(each.value or b"") > _LONG_BYTES]
        if len(long) < 2:
            return [messages]
        records = self._reader.read([messages[at] for at in long])
        _, *later = steps(records, self._encoder.encode(records), self._settings)
        cuts = [0, *(long[step.indexes.start] for step in later), len(messages)]
        return [messages[first:end] for first, end in pairwise(cuts)]

    def _create_manifest(self, first: list[Any]) -> list[Outgoing]:
        """Until now nothing was written, so that a mistake in the settings leaves no trace."""
        settings, identity = self._settings, self._identity
        records = self._reader.read(first)
        self._encoder.encode(records)
        self._reader.judge(first, records, has_counted=True)
        manifest = Manifest(identity, str(settings.topic), may_forget=bool(settings.history))
        seed = {
            keys.MANIFEST: msgspec.msgpack.encode(manifest),
            keys.IDENTITY: msgspec.json.encode(identity),
        }
        self._store.commit(seed)
        self._has_manifest = True
        return envelope(self._plan.stages[1:], "seed", 0, INTAKE, seed)

    def _send(
        self, messages: list[Any], positions: dict[bytes, bytes], header: BatchHeader
    ) -> list[Outgoing]:
        self.progress.sent += 1
        inputs = list(
            starmap(InputMessage, map(attrgetter(*InputMessage.__struct_fields__), messages))
        )
        raw = RawBatch(header, layout_of(self._settings), inputs, positions, self._screen.needed)
        encoder = self._plan.shards[self.progress.sent % len(self._plan.shards)]
        return envelope([encoder], "raw", self.progress.sent, INTAKE, raw)
