"""The marks of a stream, as a log. Each entry takes effect at the record that it names."""

from bisect import bisect_right, insort
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import msgspec

from oddpair.alerting.log import KEPT, SHORTEST_ID, AlertLog
from oddpair.alerting.marks.features import Features, features_of
from oddpair.alerting.marks.model import Lesson, Preferences
from oddpair.alerting.rules import RULES
from oddpair.model.errors import SettingsError
from oddpair.state import keys
from oddpair.state.inbox import Handlers
from oddpair.state.queue import Queue
from oddpair.state.values import Transaction
from oddpair.stream.edits import log_edit

MARK = "mark"
MOST_LEARNT = 300
"""The model learns from this many of the latest marks."""
_UNMARKED = 2
_SINCE = attrgetter("since")


class MarkCommand(msgspec.Struct):
    """A request to mark an alert. With `useful` None, it takes the alert's mark back."""

    alert: str
    useful: bool | None
    otherwise: "Mark | None" = None
    """What is known of the alert, for a rebuilt state that may not have raised it."""


class Mark(msgspec.Struct, forbid_unknown_fields=True):
    """One entry of the log. It holds all that the model needs, so it outlasts its alert."""

    alert: str
    useful: bool | None
    position: Annotated[int, msgspec.Meta(ge=0)]
    """How many records had been counted when it was made."""
    features: Features = {}
    unmarked: dict[str, Features] = {}
    """The alerts of its kind just before it, by their ids."""
    loaded_at: int = 0
    """For a mark from a file, how many records had been counted when that was read."""

    @property
    def since(self) -> int:
        """The number of the first record that it affects."""
        return max(self.position, self.loaded_at)


class Marks:
    """The log of marks, and the model as of any record. A commit makes new marks durable."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._queue = Queue(transaction, keys.MARKS)
        stored = (msgspec.msgpack.decode(value, type=Mark) for _, value in self._queue)
        self.entries = sorted(stored, key=_SINCE)
        self._learnt: dict[int, Preferences | None] = {}

    def standing(self, record: int) -> dict[str, Mark]:
        """Return the marks in force at a record, by their alerts' ids, oldest first."""
        latest: dict[str, Mark] = {}
        for mark in self.entries[: bisect_right(self.entries, record, key=_SINCE)]:
            latest.pop(mark.alert, None)
            if mark.useful is not None:
                latest[mark.alert] = mark
        return latest

    def preferences(self, record: int) -> Preferences | None:
        """Return the model of the marks in force at a record, if there are any."""
        count = bisect_right(self.entries, record, key=_SINCE)
        if count not in self._learnt:
            lessons = list(_lessons(self.standing(record)))
            has_budget = bool(self._transaction.read(RULES).per_day)
            # A check that runs beside the stream may still need the one before.
            self._learnt = dict(list(self._learnt.items())[-1:])
            self._learnt[count] = Preferences(lessons, has_budget=has_budget) if lessons else None
        return self._learnt[count]

    def apply(self, command: MarkCommand, position: int) -> str:
        """Mark an alert from `position` on, and say what was done. Doing it twice changes nothing.

        Raises `SettingsError` if the id names no alert, or several.
        """
        standing, wanted = self.standing(position), command.alert.strip().lower()
        if len(wanted) < SHORTEST_ID:
            raise SettingsError(
                f"Give an alert's id, or its first {SHORTEST_ID} characters or more."
            )
        known = [mark for name, mark in standing.items() if name.startswith(wanted)]
        found = known if len(known) == 1 else list(self._from_log(wanted))
        if not found and command.otherwise:
            found = [command.otherwise]
        if len(found) != 1:
            raise SettingsError(
                f"Several alerts have an id that starts with {wanted!r}. Give more of it."
                if found
                else f"No alert has the id {wanted!r}. A state keeps its last {KEPT:,} alerts."
            )
        (earlier,) = found
        verdict = {True: "marked as useful", False: "marked as noise", None: "unmarked"}
        if earlier.useful == command.useful:
            return f"Alert {earlier.alert} is already {verdict[command.useful]}."
        self._add(
            msgspec.structs.replace(earlier, useful=command.useful, position=position, loaded_at=0)
        )
        log_edit(self._transaction, MARK, MarkCommand(earlier.alert, command.useful))
        return (
            f"Alert {earlier.alert} is {verdict[command.useful]}, from record {position + 1:,} on."
        )

    def portable(self, command: MarkCommand) -> MarkCommand:
        """Return a command that has been applied, such that it works without its alert."""
        mark = next((own for own in reversed(self.entries) if own.alert == command.alert), None)
        otherwise = mark and Mark(mark.alert, None, 0, mark.features, mark.unmarked)
        return MarkCommand(command.alert, command.useful, otherwise or command.otherwise)

    def load(self, path: Path, position: int) -> None:
        """Add the marks that `mark --list` wrote to a file, unless the log has them already."""
        try:
            text = path.read_text(encoding="utf-8-sig")
            marks = msgspec.json.Decoder(Mark).decode_lines(text)
        except (OSError, UnicodeError, msgspec.DecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise SettingsError(
                f"Cannot read the marks in {path}: {cause}. `oddpair mark --list` writes them."
            ) from None
        identity = attrgetter("alert", "useful", "position")
        present = set(map(identity, self.entries))
        for mark in marks:
            if identity(mark) not in present:
                self._add(msgspec.structs.replace(mark, loaded_at=max(mark.loaded_at, position)))

    def revise(self, end: int) -> None:
        """Follow an erasure, after which alerts may say less and the count of records is `end`."""
        wanted = {name for mark in self.entries for name in (mark.alert, *mark.unmarked)}
        alerts = (msgspec.json.decode(value) for _, value in AlertLog(self._transaction) if wanted)
        features = {alert["id"]: _features(alert) for alert in alerts if alert["id"] in wanted}
        for number, value in self._queue:
            mark = msgspec.msgpack.decode(value, type=Mark)
            mark.position, mark.loaded_at = min(mark.position, end), min(mark.loaded_at, end)
            mark.features = features.get(mark.alert, mark.features)
            mark.unmarked = {name: features.get(name, own) for name, own in mark.unmarked.items()}
            self._queue.replace(number, msgspec.msgpack.encode(mark))

    def _add(self, mark: Mark) -> None:
        self._queue.extend([msgspec.msgpack.encode(mark)])
        insort(self.entries, mark, key=_SINCE)
        self._learnt = {}

    def _from_log(self, wanted: str) -> Iterator[Mark]:
        """Yield an empty mark for each stored alert whose id starts so."""
        log = AlertLog(self._transaction)
        for number, stored in log.named(wanted):
            alert = msgspec.json.decode(stored)
            count = min(50, number - 1 - log.dropped)
            before = (msgspec.json.decode(each) for _, each in log.read(number - 1 - count, count))
            alike = [each for each in before if each["kind"] == alert["kind"]][-_UNMARKED:]
            unmarked = {each["id"]: _features(each) for each in alike}
            yield Mark(alert["id"], None, 0, _features(alert), unmarked)


def mark_handlers(marks: Marks, position: Callable[[], int]) -> Handlers:
    """Return what takes `oddpair mark` from a state's inbox."""
    decode = msgspec.json.Decoder(MarkCommand).decode
    return {MARK: lambda command: marks.apply(decode(command), position())}


def _features(alert: dict[str, Any]) -> Features:
    texts = [example.get("excerpt", "") for example in alert["examples"]]
    return features_of(alert.get("detector", alert["kind"]), alert["items"], texts)


def _lessons(standing: dict[str, Mark]) -> Iterator[Lesson]:
    seen = set(standing)
    for mark in list(standing.values())[-MOST_LEARNT:]:
        yield from (Lesson(own, None) for name, own in mark.unmarked.items() if name not in seen)
        seen.update(mark.unmarked)
        yield Lesson(mark.features, mark.useful)
