"""The control topic: a small compacted table through which everyone else reaches the intake.

The announcer writes the `Head` and answers commands. Workers and the command line write commands.
"""

import time
import uuid
from contextlib import closing
from functools import cached_property
from threading import Event
from typing import Any

import msgspec

from oddpair.alerting.lists import Lists
from oddpair.cluster.manifest import DynamicConfig, Manifest
from oddpair.cluster.messages import Body, Outgoing, packed, unpacked
from oddpair.cluster.plan import Plan
from oddpair.cluster.state import cut
from oddpair.model.errors import BrokerError, SettingsError
from oddpair.sinks.outbox import OutboundMessage
from oddpair.state import keys
from oddpair.transport.kafka.cluster import KafkaCluster

HEAD, PAUSE, RETIRE, SEEDING = b"head", b"pause", b"retire", b"seeding"
COMMANDS, ANSWERS = b"command/", b"answer/"


class Command(msgspec.Struct):
    """A mark, an edit of the lists, an erasure or a request for rankings."""

    id: bytes
    name: str
    body: bytes


class Answer(msgspec.Struct):
    """What a command did, or why it was refused."""

    text: str
    is_refusal: bool = False


class Head(msgspec.Struct):
    """The last batch that the announcer has finished. A new run of the intake goes on from it."""

    number: int = 0
    run: str = ""
    positions: dict[bytes, bytes] = {}
    """The intake's entries in a state, as of the end of that batch."""
    ranked: float = 0
    """The seconds that the slowest shard spent on rankings after it."""


class BatchHeader(msgspec.Struct):
    """What goes with a batch through every stage."""

    head: Head
    parent: str
    """The run that sent the batch before."""
    manifest: Manifest
    config: DynamicConfig
    lists: Lists | None = None
    """Only when they have changed."""
    commands: list[Command] = []
    is_retired: bool = False
    is_whole: bool = True
    """False for each step of a long batch but the last."""


class Control:
    """A reader and writer of the control topic. `table` has the latest value of each key."""

    def __init__(self, cluster: KafkaCluster, plan: Plan, *, from_start: bool = True) -> None:
        self.table: dict[bytes, bytes] = {}
        self._cluster, self._partition = cluster, plan.control
        self._consumer = consumer = cluster.consumer(fetch_max_wait_ms=500 if from_start else 100)
        consumer.assign([plan.control])
        end = consumer.end_offsets([plan.control])[plan.control]
        consumer.seek_to_beginning() if from_start else consumer.seek(plan.control, end)
        while (consumer.position(plan.control, 1000) or 0) < end:
            self.poll(200)

    def poll(self, milliseconds: int) -> set[bytes]:
        """Read on, and return the keys that were written."""
        messages = self._consumer.poll(milliseconds).get(self._partition, ())
        for message in messages:
            self.table[message.key] = message.value
            if message.value is None:
                del self.table[message.key]
        return {message.key for message in messages}

    def get(self, key: bytes, kind: type[Body]) -> Body | None:
        return unpacked(self.table[key], kind) if key in self.table else None

    def commands(self) -> list[Command]:
        """Return those that have no answer yet, oldest first."""
        return [
            unpacked(own, Command) for key, own in self.table.items() if key.startswith(COMMANDS)
        ]

    def put(self, key: bytes, value: bytes | None) -> None:
        self.producer.send(self._partition.topic, value, key).get()

    def check_begun(self) -> None:
        if keys.MANIFEST not in self.table:
            raise BrokerError("The cluster has not begun. It needs a worker, and a first record.")

    @cached_property
    def producer(self) -> Any:
        return self._cluster.producer()

    def close(self) -> None:
        self._consumer.close()
        if "producer" in vars(self):
            self.producer.close(5)


def entry(plan: Plan, key: bytes, value: bytes | None) -> Outgoing:
    return Outgoing(plan.control.topic, OutboundMessage(value, key))


def answered(plan: Plan, command: Command, answer: Answer) -> list[Outgoing]:
    parts = cut(packed(answer))
    out = [entry(plan, b"%s%s/%d" % (ANSWERS, command.id, n), part) for n, part in enumerate(parts)]
    return [*out, entry(plan, COMMANDS + command.id, None)]


def ask(
    cluster: KafkaCluster, plan: Plan, name: str, body: bytes, seconds: float, stop: Event
) -> str:
    """Have the cluster run a command, and return its answer. Raises if it is refused."""
    command, deadline = Command(uuid.uuid4().hex.encode(), name, body), time.monotonic() + seconds
    key = COMMANDS + command.id
    with closing(Control(cluster, plan, from_start=False)) as control:
        control.put(key, packed(command))
        while key not in control.poll(200) or key in control.table:
            if stop.is_set():
                raise InterruptedError
            if time.monotonic() > deadline:
                control.put(key, None)
                raise BrokerError(
                    f"The cluster {plan.name!r} has not answered within {seconds:g} seconds. "
                    "Look at the workers' logs, or use `oddpair gather`."
                )
        parts = {at: part for at, part in control.table.items() if command.id in at}
        for at in parts:
            control.put(at, None)
    answer = unpacked(b"".join(parts.values()), Answer)
    if answer.is_refusal:
        raise SettingsError(answer.text)
    return answer.text
