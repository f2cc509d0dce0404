"""Keeping a state's marks, list edits and erasures in Kafka, and giving them back after a loss.

A rebuilt or restored state repeats each edit that it lacks where the lost state made it, so it
comes to remember the same. An erasure is repeated at once, since its records must not return.
"""

import logging
import time
from collections import deque
from collections.abc import Sequence
from threading import Event

import msgspec
from kafka.errors import KafkaError

from oddpair.alerting.marks.log import MARK, MarkCommand, Marks
from oddpair.erasing.eraser import ERASE
from oddpair.model.errors import BrokerError, OddpairError
from oddpair.pipeline import Driver
from oddpair.sinks.kafka.edits import publish_edits, published_edits
from oddpair.state.values import Transaction
from oddpair.stream.edits import (
    PUBLISHED_EDITS,
    Edit,
    logged_edits,
    repeat_edit,
    unpublished_edits,
)
from oddpair.transport.kafka.cluster import KafkaCluster
from oddpair.transport.kafka.retry import retry

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 60


def portable_edits(transaction: Transaction) -> list[Edit]:
    """Return a state's edits, such that they also work on a state that has other alerts."""
    marks, edits = Marks(transaction), list(logged_edits(transaction))
    for edit in edits:
        if edit.command == MARK:
            command = marks.portable(msgspec.json.decode(edit.body, type=MarkCommand))
            edit.body = msgspec.Raw(msgspec.json.encode(command))
    return edits


class EditReplica:
    """Keeps a state's log of edits and their topic in agreement."""

    def __init__(
        self,
        driver: Driver,
        cluster: KafkaCluster,
        topic: str,
        salvaged: Sequence[Edit],
        stop: Event,
    ) -> None:
        """It blocks to read the topic. `salvaged` could still be read from a lost state."""
        self._driver, self._cluster, self._topic = driver, cluster, topic
        self._published = retry(
            f"read {topic!r}", lambda: published_edits(cluster, topic, stop), stop
        )
        own = {edit.name for edit in logged_edits(driver.transaction)}
        known = self._published | {edit.name: edit for edit in salvaged}
        self.waiting = deque[Edit]()
        """Those that the state lacks, in order."""
        for edit in (known[name] for name in sorted(known.keys() - own)):
            if edit.command == ERASE:
                self._repeat(edit)
            elif edit.state == driver.identity.id:
                self.waiting.append(edit)
        self._retry_at = 0.0
        self._publish()

    def catch_up(self, *, is_replaying: bool) -> int | None:
        """Repeat the edits that are due. Return how many records come before the next, if any."""
        end = self._driver.stream.journal.end
        while self.waiting and (self.waiting[0].position <= end or not is_replaying):
            self._repeat(self.waiting.popleft())
        return self.waiting[0].position - end if self.waiting else None

    def publish(self) -> None:
        """Send the new edits, which must be committed. A failure is logged, and retried later."""
        if unpublished_edits(self._driver.transaction) and time.monotonic() > self._retry_at:
            self._publish()

    def _publish(self) -> None:
        """An erasure takes words out of earlier marks, so those may have to be sent again."""
        transaction = self._driver.transaction
        logged = portable_edits(transaction)
        unsent = [one for one in (*logged, *self.waiting) if self._published.get(one.name) != one]
        try:
            if unsent:
                publish_edits(self._cluster, self._topic, unsent)
        except (BrokerError, KafkaError) as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            message = "Some edits are not in %r, so the loss of this state would undo them: %s"
            _log.warning(message, self._topic, error, extra={"event": "edits_unpublished"})
        else:
            self._published |= {edit.name: edit for edit in unsent}
            transaction.write(PUBLISHED_EDITS, len(logged))

    def _repeat(self, edit: Edit) -> None:
        try:
            repeat_edit(self._driver.transaction, edit, self._driver.handlers)
        except OddpairError:  # Its message may quote an entry of a list.
            message = "The edit %s in %r no longer applies under these settings, and is left out."
            _log.warning(message, edit.name, self._topic, extra={"event": "edit_refused"})
