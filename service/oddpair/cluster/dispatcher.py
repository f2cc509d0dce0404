"""The intake. It puts the input topic in one order, and sends it on in numbered batches.

It has no state of its own. Each *run* of it goes on from the announcer's last `Head`, and each
batch names the run of the batch before. The sequencer takes only a batch that follows its own last
one. So when two runs overlap, one of them is ignored, sees the other's `Head`, and starts again.
"""

import logging
import time
import uuid
from importlib import import_module
from typing import Any

import msgspec

from oddpair.alerting.list_edits import with_added
from oddpair.alerting.list_files import ListFiles
from oddpair.alerting.lists import Lists
from oddpair.alerting.screening import Screen
from oddpair.cluster import control
from oddpair.cluster.control import BatchHeader, Command, Control, Head
from oddpair.cluster.manifest import Manifest, dynamic_config
from oddpair.cluster.messages import Outgoing, addressed
from oddpair.cluster.plan import Plan
from oddpair.encode.encoder import Encoder
from oddpair.runtime.arrays import slices_by_weight
from oddpair.settings.commands import ClusterSettings
from oddpair.sources.kafka.batches import NO_MESSAGES, Messages, PackedMessages
from oddpair.sources.kafka.intake import Intake
from oddpair.sources.kafka.messages import Layout, MessageReader, layout_of
from oddpair.state import keys
from oddpair.state.scratch import ScratchStore
from oddpair.state.values import Transaction
from oddpair.stream.state import identity_for
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.retry import bounded

_log = logging.getLogger(__name__)
_LEAST_UNDER_WAY = 6
_PAUSE_SECONDS = 3
_IDLE_SECONDS = 2
"""Quix has no timer, so an empty batch is sent this often when no record comes."""
_LONGEST_TRANSACTION_MS = 900_000
_RANKING_REST = 9
"""During a backlog, the next ranking waits this many times as long as the last one took."""


class RawBatch(msgspec.Struct):
    """Input messages that are not yet parsed, from the intake to an encoder."""

    header: BatchHeader
    layout: Layout
    messages: PackedMessages
    screened: Lists = Lists()
    """The entries of the lists that are matched as records are read."""
    announced: int = 0
    """The number of a batch that every stage has finished with."""


class Dispatcher:
    """Decides what to send next. Only a few batches are under way, so a backlog stays unread."""

    sent: Head
    _run: str
    _is_behind: bool

    def __init__(
        self, plan: Plan, settings: ClusterSettings, cluster: KafkaCluster, table: Control
    ) -> None:
        self._plan, self._settings, self._cluster = plan, settings, cluster
        self._control = table
        self._files, self._screen = ListFiles(settings), Screen(settings)
        self._doubter = MessageReader(settings, layout_of(settings), is_new=True)
        self._paused_until = self._rank_at = self._sent_at = 0.0
        self._intake: Intake | None = None
        self._eraser: Any = None
        self._begin_run()

    @property
    def intake(self) -> Intake:
        if self._intake is None:
            settings = self._settings
            self._intake = Intake(self._cluster, self._state, settings, str(settings.topic))
        return self._intake

    @property
    def under_way(self) -> int:
        return self.sent.number - self.head.number

    def turn(self) -> list[Outgoing]:
        """Wait a moment if there is nothing to do, and return the next batch, if any is due."""
        has_room = self.under_way < _LEAST_UNDER_WAY + len(self._plan.shards)
        written = self._control.poll(0 if has_room and self._is_behind else 50)
        now, self._is_behind = time.monotonic(), False
        if control.PAUSE in written:
            self._paused_until = now + _PAUSE_SECONDS
        if control.HEAD in written:
            self.head = self._control.get(control.HEAD, Head) or Head()
            self._rank_at = max(self._rank_at, now + _RANKING_REST * self.head.ranked)
            if self.head.run != self._run:
                self._begin_run()
        if control.SEEDING in self._control.table or not (manifest := self._known_manifest()):
            return []
        if self.sent.run != self._run:  # No record is read until this run is known to be heard.
            return self._batch(manifest, NO_MESSAGES, [])
        if self.head.run != self._run or not has_room or now < self._paused_until:
            return []
        return self._next(manifest, now)

    def close(self) -> None:
        if self._eraser:
            self._eraser.close(5)
        self._close_intake()

    def _close_intake(self) -> None:
        if self._intake:
            self._intake.close()
        self._intake = None

    def _begin_run(self) -> None:
        self.close()
        self.sent = self.head = self._control.get(control.HEAD, Head) or Head()
        self._run, self._state = uuid.uuid4().hex, Transaction(ScratchStore())
        self._state.puts |= self.head.positions
        self._manifest: Manifest | None = None
        self._lists: Lists | None = None
        self._commanded: set[bytes] = set()
        self._is_behind = self._is_retired = False
        self._eraser = None
        if any(command.name == "erase" for command in self._control.commands()):
            # This fences any earlier run's erasure, before this run sends a batch into its way.
            self._eraser = self._cluster.producer(
                transactional_id=self._plan.eraser, transaction_timeout_ms=_LONGEST_TRANSACTION_MS
            )
            bounded(self._eraser.init_transactions)

    def _erase(self, command: Command, manifest: Manifest) -> None:
        if self._eraser:
            erase = import_module("oddpair.cluster.erasing").erase  # It loads the whole pipeline.
            own = self._cluster, self._plan, self._settings, self._eraser
            erase(*own, command, self.head, manifest)
            while command in self._control.commands():
                self._control.poll(200)
        self._begin_run()

    def _known_manifest(self) -> Manifest | None:
        """Until a record has been read well, nothing is written, so a mistake leaves no trace."""
        settings = self._settings
        if not self._manifest and (stored := self._control.get(keys.MANIFEST, Manifest)):
            stored.check(settings)
            self._manifest = stored
        elif not self._manifest and (first := self._doubter.checked(self.intake.take())):
            identity, records = identity_for(self._state, settings), self._doubter.read(first)
            Encoder(settings, identity.stop_words).encode(records)
            self._doubter.judge(first, records, has_counted=True)
            self._manifest = Manifest(identity, str(settings.topic), bool(settings.history))
            self._close_intake()  # The messages are read again.
        return self._manifest

    def _next(self, manifest: Manifest, now: float) -> list[Outgoing]:
        table, is_behind = self._control.table, any(self.intake.lags.values())
        waiting = self._control.commands()
        self._commanded &= {command.id for command in waiting}
        commands = [command for command in waiting if command.id not in self._commanded]
        if is_behind and now < self._rank_at:
            commands = [command for command in commands if command.name != "rank"]
        is_open = control.RETIRE not in table
        if erasure := next((each for each in commands if each.name == "erase" and is_open), None):
            if not self.under_way:  # The stages first finish with all that they have.
                self._erase(erasure, manifest)
            return []
        messages = self.intake.take(wait_ms=0) if is_open else NO_MESSAGES
        if (sizes := messages.sizes).sum() > self._settings.step_bytes:
            # What a stage makes of one batch must reach Kafka within --worker-timeout.
            end = next(slices_by_weight(sizes, self._settings.step_bytes)).stop
            self.intake.put_back(messages[end:])
            messages = messages[:end]
        self.intake.save()
        self._is_behind = is_behind and bool(messages)
        is_idle = not self.under_way and now > self._sent_at + _IDLE_SECONDS
        is_due = is_idle or self._is_retired == is_open
        return self._batch(manifest, messages, commands) if messages or commands or is_due else []

    def _batch(
        self, manifest: Manifest, messages: Messages, commands: list[Command]
    ) -> list[Outgoing]:
        table, state, settings = self._control.table, self._state, self._settings
        if control.RETIRE in table and not self._is_retired:
            _log.warning("The cluster has been retired, and takes in nothing more.")
        self._is_retired, self._sent_at = control.RETIRE in table, time.monotonic()
        self._commanded |= {command.id for command in commands}
        state.put(keys.LIST_EDITS, table.get(keys.LIST_EDITS, b""))
        self._screen.use(lists := with_added(self._files.current(), state))
        changed, self._lists = None if lists == self._lists else lists, lists
        positions = {key: value for key, value in state.puts.items() if key.startswith(keys.TOPICS)}
        head, config = Head(self.sent.number + 1, self._run, positions), dynamic_config(settings)
        header = BatchHeader(
            head, self.sent.run, manifest, config, changed, commands, self._is_retired
        )
        self.sent, inputs = head, messages.packed()
        raw = RawBatch(header, layout_of(settings), inputs, self._screen.needed, self.head.number)
        encoder = self._plan.encoders[head.number % len(self._plan.encoders)]
        return list(addressed([encoder], head.number, self._run, raw))
