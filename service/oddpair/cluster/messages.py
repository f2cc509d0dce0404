"""How stages write to each other. A payload of any size travels in fragments that Kafka takes."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import zstandard

from oddpair.cluster.plan import Placement
from oddpair.cluster.state import cut
from oddpair.encode.strings import Integers, Strings
from oddpair.sinks.outbox import OutboundMessage
from oddpair.state import keys
from oddpair.state.base import Store
from oddpair.state.values import Transaction, Value

Body = TypeVar("Body")
_ARRAY, _STRINGS, _INTEGERS = range(3)
_WAITING = Value(keys.INBOXES, dict[int, dict[str, list[int]]])
"""By a batch's number and a sender: how many fragments have come, and how many there are."""


class Outgoing(NamedTuple):
    """A message that a stage sends, with its topic."""

    topic: str
    message: OutboundMessage


class Fragment(msgspec.Struct, array_like=True):
    """The part of a payload that fits one Kafka message: number `index` of `fragments`."""

    batch: int
    sender: str
    index: int
    fragments: int
    data: bytes


class Inbox:
    """The payloads that a stage cannot take yet. They wait in its state, once `keep` is called."""

    def __init__(self, store: Store) -> None:
        self._transaction = Transaction(store)
        self._waiting = self._transaction.tracked(_WAITING)
        self.keep = self._transaction.commit

    def add(self, fragment: Fragment) -> None:
        senders = self._waiting.setdefault(fragment.batch, {})
        counts = senders.setdefault(fragment.sender, [0, fragment.fragments])
        if fragment.index == counts[0]:  # Otherwise it was read again, after offsets had expired.
            self._transaction.put(_key(fragment.batch, fragment.sender, counts[0]), fragment.data)
            counts[0] += 1

    def whole(self, batch: int) -> list[str]:
        """Return the senders whose payloads for a batch have come whole."""
        return [name for name, (had, all) in self._waiting.get(batch, {}).items() if had == all]

    def take(self, batch: int, sender: str) -> bytes:
        return zstandard.decompress(b"".join(self._removed(batch, sender)))

    def _removed(self, batch: int, sender: str) -> list[bytes]:
        own = [_key(batch, sender, index) for index in range(self._waiting[batch].pop(sender)[0])]
        parts = [self._transaction.get(key) or b"" for key in own]
        for key in own:
            self._transaction.delete(key)
        return parts

    def drop(self, last: int) -> None:
        """Forget what is left of the batches up to this one."""
        for batch in [batch for batch in self._waiting if batch <= last]:
            for sender in list(self._waiting[batch]):
                self._removed(batch, sender)
            del self._waiting[batch]


def addressed(places: list[Placement], batch: int, sender: str, body: object) -> Iterator[Outgoing]:
    parts = cut(compressed(body))  # Once, where Kafka's client would for each place.
    for index, part in enumerate(parts):
        value = packed(Fragment(batch, sender, index, len(parts), part))
        yield from (Outgoing(place.topic, OutboundMessage(value, place.key)) for place in places)


def packed(body: object) -> bytes:
    """Return MessagePack. Arrays and columns of strings take no Python object for each element."""
    return msgspec.msgpack.encode(body, enc_hook=_as_extension)


def compressed(body: object) -> bytes:
    return zstandard.compress(packed(body), 1)


def unpacked(body: bytes | msgspec.Raw, kind: type[Body]) -> Body:
    return msgspec.msgpack.decode(body, type=kind, ext_hook=_from_extension)


def _as_extension(column: Any) -> msgspec.msgpack.Ext:
    if isinstance(column, Integers):
        return msgspec.msgpack.Ext(_INTEGERS, packed(column.digits))
    if isinstance(column, Strings):
        own = column.packed()
        return msgspec.msgpack.Ext(_STRINGS, packed((own.data, own.firsts, own.ends)))
    is_narrowed = column.dtype.kind == "i" and column.min(initial=0) == 0
    sent = column.astype(np.min_scalar_type(column.max(initial=0))) if is_narrowed else column
    return msgspec.msgpack.Ext(_ARRAY, packed((column.dtype.str, sent.dtype.str, sent.tobytes())))


def _from_extension(code: int, data: memoryview) -> Any:
    parts = msgspec.msgpack.decode(data, ext_hook=_from_extension)
    if code == _ARRAY:
        return np.frombuffer(parts[2], parts[1]).astype(parts[0])
    return Strings(*parts) if code == _STRINGS else Integers(parts)


def _key(batch: int, sender: str, index: int) -> bytes:
    return keys.INBOXES + f"{batch}/{sender}/{index}".encode()
