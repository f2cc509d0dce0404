"""What became of each pair that a check has found. It keeps a pair from being announced twice."""

from collections.abc import Sequence

import msgspec

from oddpair.detectors.under_occurring.report import Pattern, Shortfall
from oddpair.detectors.under_occurring.standing import Standing
from oddpair.model.relations import RelationName
from oddpair.state import keys
from oddpair.state.queue import Queue
from oddpair.state.values import Transaction


class Outcome(msgspec.Struct):
    """Which check found a pair, and whether it alerted.

    It is no note, since those are saved with a batch, and a report comes without one.
    """

    pattern: Pattern
    records: int
    was_told: bool


class Outcomes:
    """The outcome of each pair, kept in order of time so that --history can forget it."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._by_time = Queue(transaction, keys.SHORTFALL_TIMES)
        self.standing = Standing(transaction)

    def get(self, relation: RelationName, items: Sequence[int]) -> Outcome | None:
        stored = self._transaction.get(_key(relation, *items))
        return msgspec.msgpack.decode(stored, type=Outcome) if stored else None

    def add(self, shortfall: Shortfall, outcome: Outcome, time: int) -> None:
        key = _key(shortfall.relation, *shortfall.items)
        self._transaction.put(key, msgspec.msgpack.encode(outcome))
        self._by_time.extend([msgspec.msgpack.encode((time, key))])

    def go_back(self, time: int) -> None:
        """Give `time` to the outcomes that have a later one."""
        self.standing.go_back(time)
        for number, value in self._by_time:
            own, key = msgspec.msgpack.decode(value, type=tuple[int, bytes])
            if own > time:
                self._by_time.replace(number, msgspec.msgpack.encode((time, key)))

    def forget(self, cutoff: int) -> None:
        self.standing.forget(cutoff)
        for number, value in self._by_time:
            time, key = msgspec.msgpack.decode(value, type=tuple[int, bytes])
            if time >= cutoff:
                break
            self._transaction.delete(key)
            self._by_time.drop(number)


def _key(relation: RelationName, *items: int) -> bytes:
    return keys.SHORTFALLS + b"%s/%d/%d" % (relation.encode(), min(items), max(items))
