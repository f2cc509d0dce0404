"""Reading the input topic's messages as records, and doubting a new state's first ones."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

from oddpair.encode.field_check import FieldCheck, refuse_if_mostly_unreadable
from oddpair.encode.records import Records
from oddpair.model.errors import SettingsError
from oddpair.settings.commands import ServeSettings
from oddpair.sinks.outbox import OutboundMessage, dead_letter
from oddpair.sources.kafka.batches import NO_MESSAGES, Messages
from oddpair.sources.values import SCHEMA_HEADER, Framed, Value, ValueReader, values_of

Layout = Literal["auto", "json", "text"]
_log = logging.getLogger(__name__)


def layout_of(settings: ServeSettings) -> Layout:
    if settings.format == "csv":
        raise SettingsError("A topic's values are json or text. `oddpair send` turns CSV to JSON.")
    if settings.group_by:
        raise SettingsError("Each message is one record. Join rows with `oddpair send --group-by`.")
    return "json" if settings.format == "auto" and settings.names_a_field else settings.format


class MessageReader:
    """Parses Kafka messages into records, and checks a new state's first ones."""

    def __init__(self, settings: ServeSettings, layout: Layout, *, is_new: bool) -> None:
        self.held = NO_MESSAGES
        self._settings = settings
        self._source = f"The topic {settings.topic!r}"
        self._values = ValueReader(settings.fields, layout, settings.schema_registry)
        self._check = FieldCheck(settings, self._source) if is_new else None

    def checked(self, messages: Messages) -> Messages:
        """Hold back a new state's first messages while a field that they lack may be misspelt."""
        if self._check is None or not messages:
            return messages
        self._check.look(self.read(messages), partial(self._names, messages))
        if self._check.doubted:
            if not self.held:
                message = "Waiting for a record that has %r."
                _log.warning(message, self._check.doubted[0], extra={"event": "waiting"})
            self.held += messages
            return NO_MESSAGES
        messages, self.held = self.held + messages, NO_MESSAGES
        return messages

    def read(self, messages: Sequence[Any]) -> Records:
        return records_of(messages, self._values)

    def judge(self, messages: Sequence[Any], records: Records, *, has_counted: bool) -> None:
        """Look at records that have been encoded. Once any is counted, nothing more is doubted."""
        if self._check and not self._settings.accepts_anything:
            names = partial(self._names, messages)
            refuse_if_mostly_unreadable(records, self._source, names)
        self._check = None if has_counted else self._check

    def _names(self, messages: Sequence[Any]) -> Iterator[str]:
        return self._values.names(_values(messages))


def records_of(messages: Sequence[Any], reader: ValueReader) -> Records:
    """Read `Messages`, or a list of anything with the fields of a `Message`."""
    if not isinstance(messages, Messages):
        records = reader.read(values_of(messages))
        records.arrivals = [message.timestamp for message in messages]
        return records
    is_framed = bool(messages.header(SCHEMA_HEADER))
    scanned = None if is_framed else reader.scan(messages.values, lambda at: messages[at].value)
    records = scanned or reader.read(_values(messages))
    records.arrivals = messages.timestamps
    return records


def _values(messages: Sequence[Any]) -> list[Value]:
    if not isinstance(messages, Messages):
        return values_of(messages)
    values: list[Any] = messages.listed_values()
    for index, frame in messages.header(SCHEMA_HEADER).items():
        if frame and values[index] is not None:
            values[index] = Framed(frame, values[index])
    return values


def dead_letters_of(messages: Sequence[Any], records: Records) -> list[OutboundMessage]:
    dead_letters = []
    for index, reason in sorted(records.faults.items()):
        message = messages[index]
        headers = [(name, value or b"") for name, value in message.headers]
        original = OutboundMessage(message.value, message.key, headers)
        source = f"{message.topic}:{message.partition}"
        dead_letters.append(dead_letter(original, reason, source, message.offset))
    return dead_letters
