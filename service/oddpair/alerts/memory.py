"""What the detectors remember beyond the journal. It is small, and saved by every commit."""

from typing import Self

import msgspec

from oddpair.alerts.clock import Clock
from oddpair.relations import RelationName
from oddpair.store.base import Changes, Store

_KEY = b"alerts"


class AlertsMemory(msgspec.Struct):
    clock: Clock = msgspec.field(default_factory=Clock)
    thresholds: dict[RelationName, float] = {}
    """The writer's thresholds for `surprising`, so that `explain` can give reasons."""

    @classmethod
    def read(cls, store: Store) -> Self:
        stored = store.get_many([_KEY])[0]
        return msgspec.msgpack.decode(stored, type=cls) if stored else cls()

    def save(self, changes: Changes) -> None:
        changes.put(_KEY, msgspec.msgpack.encode(self))
