"""The latest alerts, numbered from 1 and kept as JSON, for the page and the API."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from oddpair.state import keys
from oddpair.state.queue import Queue
from oddpair.state.values import Transaction

ERASED = "[erased]"
"""What a stored alert has in place of an item that only erased records vouched for."""
KEPT = 10_000
SHORTEST_ID = 6
"""An alert may be named by this many of its id's first characters, or more."""


class _Dated(msgspec.Struct):
    time: datetime | None = None
    examples: list["_Dated"] = []

    def is_before(self, time: datetime) -> bool:
        return self.time is not None and self.time < time


class _Named(msgspec.Struct):
    id: str


class AlertLog(Queue):
    """The last `KEPT` alerts of every kind."""

    def __init__(self, transaction: Transaction) -> None:
        super().__init__(transaction, keys.ALERT_LOG)

    def append(self, alerts: Sequence[bytes]) -> None:
        self.extend(alerts)
        self.drop(self.last - KEPT)

    def named(self, start: str) -> list[tuple[int, bytes]]:
        """Return the alerts whose id starts so, with their numbers."""
        if len(start) < SHORTEST_ID:
            return []
        text, decode = start.encode(errors="replace"), msgspec.json.Decoder(_Named).decode
        return [each for each in self if text in each[1] and decode(each[1]).id.startswith(start)]

    def go_back(self, time: datetime) -> None:
        """Give `time` to the alerts that have a later one. Examples keep their own dates."""
        decode = msgspec.json.Decoder(_Dated).decode
        for number, value in self:
            if (decode(value).time or time) > time:
                whole = msgspec.json.decode(value)
                window = whole.get("window") or {}
                for owner, name in ((whole, "time"), (window, "start"), (window, "end")):
                    if owner.get(name):
                        owner[name] = min(datetime.fromisoformat(owner[name]), time)
                self.replace(number, msgspec.json.encode(whole))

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
