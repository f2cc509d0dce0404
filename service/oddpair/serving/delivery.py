"""Records through the pipeline, with alerts to a callback and dead letters to a file."""

import base64
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from oddpair.alerting.finding import AlertMessage
from oddpair.encode.encoder import Encoded
from oddpair.encode.records import Records
from oddpair.model.errors import InputError
from oddpair.model.output import DeadLetter
from oddpair.pipeline import Pipeline
from oddpair.sequence.steps import Step
from oddpair.settings.commands import RunSettings
from oddpair.sinks.appending import append_lines
from oddpair.sinks.outbox import OutboundMessage, Outboxes, dead_letter
from oddpair.sources.values import as_bytes
from oddpair.state.inbox import CommandInbox

Originals = Callable[[list[int]], Iterable[tuple[int, str]]]
"""Gives the position and the text of the records at some indexes of a batch."""
_CHECK_STEPS = 3
"""Scheduled checks get so many steps to finish, so a file's alerts always come in one order."""


class Delivery:
    """Runs records through a pipeline, and delivers alerts and dead letters after each commit."""

    def __init__(
        self, pipeline: Pipeline, settings: RunSettings, emit: Callable[[list[bytes]], None]
    ) -> None:
        """`emit` is given alerts as JSON, after they are committed, and at least once."""
        self.pipeline = pipeline
        self.alerts: Counter[str] = Counter()
        self.first_fault = ""
        """Where the first unreadable record is, and what is wrong with it."""
        self._emit = emit
        self._inbox = CommandInbox(settings.state)
        self._step_ends = deque([pipeline.counted], _CHECK_STEPS + 1)
        self.outboxes = Outboxes(pipeline.transaction)
        self.after_commit: Callable[[], None] = lambda: None
        self.transaction, self.settings = pipeline.transaction, settings
        self.dead_letters = settings.dead_letters or (
            settings.state / "dead-letters.jsonl"
            if settings.state
            else Path("oddpair-dead-letters.jsonl")
        )
        self._deliver()
        self._answer_commands()

    def steps(
        self,
        records: Records,
        source: str,
        originals: Originals,
        encoded: Encoded | None = None,
        *,
        is_live: bool = True,
    ) -> Iterator[Step]:
        """Count records, and yield after each step. Its messages then wait for `commit`.

        Unless the input `is_live`, the alerts of scheduled checks may come with later steps.
        """
        for step, alerts in self.pipeline.steps(records, encoded):
            indexes = [step.indexes.start + index for index in sorted(step.records.faults)]
            dead = self._dead_letters(
                records, source, zip(indexes, originals(indexes), strict=True)
            )
            self._step_ends.append(self.pipeline.counted)
            until = None if is_live else self._step_ends[0]
            self._add(alerts + self.pipeline.collect(until), dead)
            yield step

    def _dead_letters(
        self, records: Records, source: str, unreadable: Iterable[tuple[int, tuple[int, str]]]
    ) -> list[OutboundMessage]:
        dead = []
        for index, (line, text) in unreadable:
            reason = records.faults[index]
            dead.append(dead_letter(OutboundMessage(as_bytes(text)), reason, source, line))
            self.first_fault = self.first_fault or f"{source}:{line}: {reason}"
        return dead

    def commit(self) -> None:
        self.pipeline.commit()
        self._deliver()
        self.after_commit()
        self._answer_commands()

    def finish_checks(self) -> None:
        """Wait for the scheduled checks that are under way, and deliver their alerts."""
        if self.pipeline.pending:
            self._add(self.pipeline.collect(), [])
            self.commit()

    def finish(self, *, flush: bool) -> None:
        """Collect the last alerts, and flush so that queries have nothing to count again."""
        if self.pipeline.pending:
            self.pipeline.commit(flush=flush)  # The checks go on meanwhile.
        self._add(self.pipeline.collect(), [])
        self.commit()
        self.pipeline.commit(flush=flush)

    def _answer_commands(self) -> None:
        if self._inbox.has_commands:
            self._add(self.pipeline.collect(), [])
            self._inbox.answer(self.pipeline.handlers, self.pipeline.commit)

    def _add(self, raised: list[AlertMessage], dead_letters: list[OutboundMessage]) -> None:
        self.alerts.update(alert.kind for alert in raised)
        self.outboxes.add(raised, dead_letters)

    def _deliver(self) -> None:
        alerts, dead = self.outboxes.alerts, self.outboxes.dead_letters
        if dead.unsent:
            _append(self.dead_letters, dead.unsent)
            dead.acknowledge(dead.sent + len(dead.unsent))
        if alerts.unsent:
            self._emit([message.value or b"" for message in alerts.unsent])
            alerts.acknowledge(alerts.sent + len(alerts.unsent))


def _append(path: Path, messages: list[OutboundMessage]) -> None:
    try:
        append_lines(path, map(_as_line, messages))
    except OSError as error:
        raise InputError(
            f"Some records cannot be read, and {path} cannot take them: {error.strerror}. "
            "Name another file with --dead-letters."
        ) from None


def _as_line(message: OutboundMessage) -> str:
    notes = {name.removeprefix("oddpair-"): note.decode() for name, note in message.headers[-3:]}
    try:
        notes["value"] = (message.value or b"").decode()
    except UnicodeError:
        notes["value_base64"] = base64.b64encode(message.value or b"").decode()
    return DeadLetter.model_validate(notes).model_dump_json()
