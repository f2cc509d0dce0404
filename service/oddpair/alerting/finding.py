"""What a detector finds, and the alert that a finding may become."""

import math
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, Self, TypeVar

import msgspec
import numpy as np

from oddpair.counts.counts import Updates
from oddpair.model.output import Alert
from oddpair.model.relations import RELATIONS, Relation
from oddpair.runtime.arrays import Ints
from oddpair.runtime.compiled import kernel
from oddpair.sequence.recent import RecentWindow

_RELATION_ORDER = {name: number for number, name in enumerate(RELATIONS)}


class Finding(msgspec.Struct, kw_only=True):
    """Items that a detector has noticed at one record. Lists, budgets and stories decide whether
    it becomes an alert, and need not know which detector made it.
    """

    relation: Relation
    record: int
    """The record's number in the stream."""
    items: tuple[int, ...]
    """The items' numbers."""
    strength: float
    """The evidence, in nats. Under a budget, the strongest findings alert."""
    support: list[int] = []
    """The numbers of the records that support it, newest first. Stories are joined by these."""
    is_watched: bool = False
    recurs: bool = False
    """Whether its like has happened before, so that it is no new turn of a story."""
    is_by_regulars: bool = False
    """Whether its authors are those of a conversation, who all react to the same things."""
    channels: list[int] = []
    """With --by, the channels that its support is in."""
    is_flood: bool = False
    """Whether it holds in one channel alone, so that no story elsewhere has told of it."""
    features: dict[str, float] = {}
    """Any further figures, by name."""

    def members(self, recent: RecentWindow, most: int | None = None) -> Ints:
        """Return the indexes of the members of its supporting records, or of the latest `most`."""
        return members_of(recent.chains.starts, np.array(self.support[:most]) - recent.first)

    @property
    def order(self) -> tuple[Any, ...]:
        """A sort key that does not depend on batches or shards."""
        return self.record, _RELATION_ORDER[self.relation.name], *self.order_in_record

    @property
    def order_in_record(self) -> tuple[Any, ...]:
        return self.items


Found = TypeVar("Found", bound=Finding)


@kernel(refcounts=True)
def members_of(starts: Ints, records: Ints) -> Ints:
    """Return the indexes of the members of some records, in their order."""
    members, end = np.empty((starts[records + 1] - starts[records]).sum(), np.int64), 0
    for record in records:
        for member in range(starts[record], starts[record + 1]):
            members[end], end = member, end + 1
    return members


def first_of_each_record(ordered: list[Found], most: int) -> tuple[list[Found], list[Found]]:
    """Split findings into the first `most` of each record and relation, and the others."""
    first, others = list[Found](), list[Found]()
    for _, own in groupby(ordered, attrgetter("record", "relation")):
        for index, finding in enumerate(own):
            (first if index < most else others).append(finding)
    return first, others


class TupleFinding(Finding, kw_only=True):
    """A finding about one tuple of a record, with its counts as of that record."""

    indexes: list[int]
    """The indexes of its tokens in the batch."""
    key: int
    observed: int
    expected: float
    marginals: list[int]

    @classmethod
    def of(cls, updates: Updates, index: int, **features: float) -> Self:
        """Its strength is the Poisson log likelihood ratio of the observed count."""
        observed, expected = int(updates.observed[index]), float(updates.expected[index])
        indexes = [int(indexes[index]) for indexes in updates.indexes]
        return cls(
            relation=updates.relation,
            record=updates.batch.first + int(updates.records[index]),
            items=tuple(updates.batch.bags[updates.relation.source].items[indexes].tolist()),
            strength=observed * math.log(observed / expected) - observed + expected,
            features={name: float(value) for name, value in features.items()},
            indexes=indexes,
            key=int(updates.keys[updates.labels[index]]),
            observed=observed,
            expected=expected,
            marginals=[int(marginal[index]) for marginal in updates.marginals],
        )

    @property
    def order_in_record(self) -> tuple[Any, ...]:
        return tuple(reversed(self.indexes))  # The order in which a record's tuples are counted.


class AlertMessage(NamedTuple):
    """An alert as it is sent. Its JSON takes a tenth of its model's memory."""

    record: int
    """The number of the record that raised it."""
    key: str
    """What the alert is about, as a Kafka key."""
    kind: str
    value: bytes

    @classmethod
    def of(cls, record: int, key: str, alert: Alert) -> Self:
        return cls(record, key, alert.kind, alert.model_dump_json().encode())
