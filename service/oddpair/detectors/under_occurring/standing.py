"""The under-occurring pairs of the latest checks, whether or not they alerted before."""

from collections.abc import Iterable
from itertools import islice
from typing import get_args

from oddpair.detectors.under_occurring.report import Pattern
from oddpair.model.output import Alert, UnderOccurringAlert
from oddpair.state import keys
from oddpair.state.values import Transaction, Value

_Pairs = tuple[Pattern, int, list[str]]
"""A pattern, the time of its latest check, and that check's pairs as JSON."""
MOST = 50
"""How many of each pattern are kept."""


def standing(transaction: Transaction) -> list[UnderOccurringAlert]:
    """Return them in the shape of alerts, the strongest of each pattern first."""
    pairs = (pair for _, _, pairs in _stored(transaction) for pair in pairs)
    return list(map(UnderOccurringAlert.model_validate_json, pairs))


class Standing:
    """The stored under-occurring pairs of the latest checks, which the board shows."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._times = {pattern: time for pattern, time, _ in _stored(transaction)}

    def replace(self, pattern: Pattern, time: int, pairs: Iterable[Alert]) -> None:
        kept = [pair.model_dump_json() for pair in islice(pairs, MOST)]
        self._times[pattern] = time
        self._transaction.write(_value(pattern), (pattern, time, kept))

    def forget(self, cutoff: int) -> None:
        self._drop([pattern for pattern, time in self._times.items() if time < cutoff])

    def go_back(self, time: int) -> None:
        """Drop the pairs that have a later time. The next check finds them again."""
        self._drop([pattern for pattern, own in self._times.items() if own > time])

    def _drop(self, patterns: list[Pattern]) -> None:
        for pattern in patterns:
            del self._times[pattern]
            self._transaction.delete(_value(pattern).key)


def _stored(transaction: Transaction) -> list[_Pairs]:
    return list(filter(None, map(transaction.read, map(_value, get_args(Pattern)))))


def _value(pattern: Pattern) -> Value[_Pairs]:
    return Value(keys.STANDING_SHORTFALLS + pattern.encode(), tuple[Pattern, int, list[str]])
