"""Removing stored example records when `--examples` allows less than it did before."""

import os
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from oddpair.alerting.log import AlertLog
from oddpair.counts.journal import Journal
from oddpair.model.wording import without_quotation
from oddpair.sinks.outbox import Outboxes
from oddpair.sinks.webhooks.backlog import waiting
from oddpair.state import keys
from oddpair.state.base import Store, require
from oddpair.state.values import Transaction

_LEVELS = ("none", "ids", "text")
_PER_COMMIT = 1000
_ENTRIES_PER_COMMIT = 50


def redact_state(store: Store, before: str, now: str) -> None:
    """Rewrite a state that was kept under `--examples before`, and clear the disk of the rest.

    It commits as it goes, and can be repeated after a crash. Call it before any alert is read.
    Unsent dead letters stay whole, since they are the only copy that the user will get.
    """
    if _LEVELS.index(now) >= _LEVELS.index(before):
        return
    transaction, redact = Transaction(store), partial(_redacted_json, examples=now)
    for _ in Journal(transaction).redact(keeps_ids=now == "ids"):
        if len(transaction.puts) >= _ENTRIES_PER_COMMIT:
            transaction.commit()
    Outboxes(transaction).alerts.rewrite(redact)
    log = AlertLog(transaction)
    for key in chain(map(log.key, range(log.dropped + 1, log.last + 1)), waiting(transaction)):
        transaction.put(key, redact(require(store, [key])[0]))
        if len(transaction.puts) >= _PER_COMMIT:
            transaction.commit()
    for prefix in (keys.EXCERPTS, *keys.WITH_EXAMPLES):
        transaction.erase(prefix)
    transaction.commit()


def redact_file(path: Path, examples: str) -> None:
    """Rewrite a file of alerts, one to a line, if any shows more than `examples` allows."""
    if examples != "text":
        rewrite_file(path, partial(_redacted_json, examples=examples))


def rewrite_file(path: Path, change: Callable[[bytes], bytes]) -> None:
    """Change each alert in a file. The file is replaced whole, or not at all."""
    draft, is_changed = path.with_name(f".{path.name}.redacted"), False
    with path.open("rb") as old, draft.open("wb") as new:
        draft.chmod(path.stat().st_mode)
        for line in old:
            try:
                changed = change(line.rstrip(b"\n")) + b"\n"
            except msgspec.DecodeError:  # A crash can cut a line short.
                changed = line
            is_changed |= changed != line
            new.write(changed)
        new.flush()
        os.fsync(new.fileno())
    if is_changed:
        draft.replace(path)
    else:
        draft.unlink()


def _redacted_json(alert: bytes, examples: str) -> bytes:
    fields = msgspec.json.decode(alert, type=dict[str, Any])
    if "stories" in fields:
        stories = [redacted_alert(story, examples) for story in fields["stories"]]
        titled = [story | {"title": story["summary"]} for story in stories]
        return msgspec.json.encode(fields | {"stories": titled})
    return msgspec.json.encode(redacted_alert(fields, examples))


def redacted_alert(alert: dict[str, Any], examples: str) -> dict[str, Any]:
    """Return an alert, or a digest's story, with only what `--examples ids` or `none` allows."""
    kept = alert["examples"] if examples == "ids" else []
    shown = [{name: example[name] for name in ("id", "time")} for example in kept]
    rest = {name: value for name, value in alert.items() if name != "text"}
    return rest | {"summary": without_quotation(alert), "examples": shown}
