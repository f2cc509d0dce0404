"""Taking what erased records said out of the alerts that a state holds."""

from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from oddpair.alerting.log import ERASED, AlertLog
from oddpair.encode.times import NO_TIME, milliseconds
from oddpair.sinks.outbox import Outboxes
from oddpair.sinks.webhooks.backlog import waiting
from oddpair.state.base import require
from oddpair.state.values import Transaction

_SUMMARY = "This alert quoted records that have been erased."
_NAMING = ("items", "pairs", "links", "also", "rates", "site")
"""The fields that hold items."""


class Traces(NamedTuple):
    """What alerts may show of the erased records."""

    examples: Collection[tuple[str, int]]
    """Their ids and own times."""
    unknown_until: int | None
    """Some records up to this time had no ids, so any example of that age may be one of them."""
    is_gone: Callable[[str], bool]
    """Whether only they had an item, in that spelling."""


class _Example(msgspec.Struct):
    id: str | int
    time: datetime | None = None

    @property
    def key(self) -> tuple[str, int]:
        return str(self.id), milliseconds(self.time) if self.time else NO_TIME


class _Illustrated(msgspec.Struct):
    examples: list[_Example] = []
    stories: list["_Illustrated"] = []
    """Those of a digest, which waits for a webhook as an alert does."""


def example_ids(alert: bytes) -> list[str]:
    whole = msgspec.json.decode(alert, type=_Illustrated)
    return [example.key[0] for part in (whole, *whole.stories) for example in part.examples]


def stored_alerts(transaction: Transaction) -> Iterator[bytes]:
    yield from (alert for _, alert in AlertLog(transaction))
    yield from (message.value or b"{}" for message in Outboxes(transaction).alerts.unsent)
    yield from (require(transaction.store, [key])[0] for key in waiting(transaction))


def scrub_stored(transaction: Transaction, traces: Traces) -> int:
    """Rewrite the log, the outbox and the webhooks' backlogs. Return how many of the log change."""
    log, changed = AlertLog(transaction), 0
    for number, alert in log:
        if (new := scrubbed(alert, traces)) != alert:
            log.replace(number, new)
            changed += 1
    outbox = Outboxes(transaction).alerts
    for message in outbox.unsent:
        if ERASED.encode() in scrubbed(message.value or b"{}", traces):
            message.key = ERASED.encode()  # A tuple's key spells its items.
    outbox.rewrite(lambda alert: scrubbed(alert, traces))
    for key in waiting(transaction):
        if (new := scrubbed(alert := require(transaction.store, [key])[0], traces)) != alert:
            transaction.put(key, new)
    return changed


def scrubbed(alert: bytes, traces: Traces) -> bytes:
    """Drop an alert's erased examples, and blank the items that nothing else vouches for."""
    fields: dict[str, Any] = msgspec.json.decode(alert)
    if "stories" in fields:
        stories = [scrubbed(msgspec.json.encode(story), traces) for story in fields["stories"]]
        return msgspec.json.encode(fields | {"stories": list(map(msgspec.Raw, stories))})
    keys = [example.key for example in msgspec.json.decode(alert, type=_Illustrated).examples]
    until = traces.unknown_until
    kept = [
        example
        for example, key in zip(fields.get("examples", ()), keys, strict=True)
        if key not in traces.examples and (until is None or key[1] > until)
    ]
    was_theirs = bool(keys) and all(key in traces.examples for key in keys)
    is_gone = (lambda _: True) if was_theirs else traces.is_gone
    changes = {name: _blanked(fields[name], is_gone) for name in _NAMING if name in fields}
    if "text" in fields and keys and fields["examples"][0] not in kept:
        changes["text"] = ERASED  # It is that example's.
    if any(fields[name] != value for name, value in changes.items()):
        changes["summary"] = _SUMMARY
    elif len(kept) == len(keys):
        return alert
    if "title" in fields:
        changes["title"] = changes.get("summary", fields["summary"])
    return msgspec.json.encode(fields | changes | {"examples": kept})


def _blanked(value: Any, is_gone: Callable[[str], bool]) -> Any:
    if isinstance(value, dict):
        return {name: _blanked(own, is_gone) for name, own in value.items()}
    if isinstance(value, list):
        return [_blanked(own, is_gone) for own in value]
    return ERASED if isinstance(value, str) and is_gone(value) else value
