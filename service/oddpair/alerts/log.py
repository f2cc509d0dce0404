"""The latest alerts, numbered from 1 and kept as JSON, for the page and the API."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from oddpair.store.base import Changes, Store
from oddpair.store.queue import Queue

KEPT = 10_000


class _Dated(msgspec.Struct):
    time: datetime | None = None
    examples: list["_Dated"] = []

    def is_before(self, time: datetime) -> bool:
        return self.time is not None and self.time < time


class AlertLog(Queue):
    def __init__(self, store: Store, changes: Changes) -> None:
        super().__init__(store, changes, "alert-log")

    def append(self, alerts: Sequence[bytes]) -> None:
        self.extend(alerts)
        self.drop(self.last - KEPT)

    def forget(self, time: datetime) -> None:
        """Drop the alerts from before `time`, and such examples of later ones."""
        decode = msgspec.json.Decoder(_Dated).decode
        for number, value in self:
            alert = decode(value)
            is_old = alert.time is None or alert.is_before(time)
            if is_old and number == self.dropped + 1:
                self.drop(number)
            elif any(example.is_before(time) for example in alert.examples):
                whole = msgspec.json.decode(value)
                examples = zip(whole["examples"], alert.examples, strict=True)
                whole["examples"] = [kept for kept, own in examples if not own.is_before(time)]
                self.replace(number, msgspec.json.encode(whole))
