"""The log of what users have changed by hand: marks, edits of the lists, and erasures.

Nothing in the input implies them, so a state that is counted again has to be given them again.
"""

import time
import uuid
from collections.abc import Iterator

import msgspec

from oddpair.counts.journal import Journal
from oddpair.state import keys
from oddpair.state.identity import read_identity
from oddpair.state.inbox import Handlers
from oddpair.state.queue import Queue
from oddpair.state.values import Transaction, Value

PUBLISHED_EDITS = Value(keys.PUBLISHED_EDITS, int)
"""How many of the first edits Kafka is known to have."""


class Edit(msgspec.Struct):
    """A command that has changed a state."""

    name: str
    """It is unique, and a later edit's sorts after it."""
    state: str
    position: int
    """Where the journal ended."""
    command: str
    body: msgspec.Raw
    """The JSON that the command's handler takes."""


def log_edit(transaction: Transaction, command: str, body: object) -> None:
    """Have the next commit log a command. Call it between commits, when the change is made."""
    name, identity = f"{time.time_ns():020}-{uuid.uuid4().hex}", read_identity(transaction.store)
    state, encoded = identity.id if identity else "", msgspec.Raw(msgspec.json.encode(body))
    edit = Edit(name, state, Journal(transaction).end, command, encoded)
    _queue(transaction).extend([msgspec.json.encode(edit)])


def logged_edits(transaction: Transaction) -> Iterator[Edit]:
    return (msgspec.json.decode(value, type=Edit) for _, value in _queue(transaction))


def unpublished_edits(transaction: Transaction) -> int:
    return _queue(transaction).last - transaction.read(PUBLISHED_EDITS)


def repeat_edit(transaction: Transaction, edit: Edit, handlers: Handlers) -> None:
    """Run an edit of another copy of the state. Even if that raises, it is logged as itself."""
    before = _queue(transaction).last
    try:
        handlers[edit.command](bytes(edit.body))
    finally:
        queue = _queue(transaction)
        if queue.last == before:
            queue.extend([b""])
        queue.replace(queue.last, msgspec.json.encode(edit))


def _queue(transaction: Transaction) -> Queue:
    return Queue(transaction, keys.EDITS)
