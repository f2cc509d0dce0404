"""Lines of a file and values of a topic, as records."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import msgspec

from oddpair.encode.columns import Coded
from oddpair.encode.field_check import field_names
from oddpair.encode.records import ABSENT, Records, UnreadableError, are_absent, at_path, describe
from oddpair.encode.strings import Strings
from oddpair.sources.json_scan import Objects, scanned

_SAMPLED = 200
_WORTH_SCANNING = 1 << 14
"""Fewer bytes are quicker to read value by value."""
_UNDECODED = (msgspec.MsgspecError, UnicodeError, RecursionError, TypeError)

SCHEMA_HEADER = "__value_schema_id"
_FRAME_BYTES = 5


class Framed(NamedTuple):
    """Data, and the bytes that name its schema in a registry."""

    frame: bytes
    data: bytes


Value = bytes | str | Framed | None


def values_of(messages: Sequence[Any]) -> list[Value]:
    """Return the values of Kafka messages, each with any schema id that is in its headers."""
    return [
        Framed(frame, message.value)
        if message.headers
        and message.value is not None
        and (frame := dict(message.headers).get(SCHEMA_HEADER))
        else message.value
        for message in messages
    ]


class ValueReader:
    """Reads JSON objects, or plain text into the first field. `auto` takes either, by its look."""

    def __init__(
        self,
        fields: Sequence[str],
        layout: Literal["auto", "json", "text"],
        registry: str | None = None,
        *,
        strings: bool = False,
    ) -> None:
        """`strings` takes a JSON string for a text, as `auto` does."""
        self._takes_strings = strings or layout == "auto"
        self._registry = registry
        self._fields = fields
        self._layout = layout
        self._keys = _keys_for(fields)
        slots = [(f"field{number}", Any, ABSENT) for number in range(len(self._keys))]
        renames = {slot[0]: key for slot, key in zip(slots, self._keys, strict=True)}
        # Only the fields that are read become Python objects.
        self._row = msgspec.defstruct("Row", slots, rename=renames, gc=False)
        self._decode = msgspec.json.Decoder(self._row).decode

    def read(self, values: Sequence[Any]) -> Records:
        """Read value by value, noting why any cannot be read."""
        faults: dict[int, str] = {}
        rows = [self._one(value, index, faults) for index, value in enumerate(values)]
        columns = [list(map(attrgetter(slot), rows)) for slot in self._row.__struct_fields__]
        return self._records(columns, faults)

    def scan(self, values: Strings, value_at: Callable[[int], Value]) -> Records | None:
        """Like `read`, but only the values that are not plain JSON objects become Python objects.

        Returns None where `read` is as quick, or has to tell what is wrong.
        """
        is_worth_it = self._layout != "text" and values.sizes.sum() >= _WORTH_SCANNING
        found = scanned(values, self._keys) if is_worth_it else None
        if found is None or 4 * len(found[1]) > len(values):
            return None
        (columns, left_out), faults = found, dict[int, str]()
        rows = {index: self._one(value_at(index), index, faults) for index in left_out}
        if len(faults) < len(rows):  # Such as plain text, or a NaN.
            lists = list(map(list, columns))
            for index, row in rows.items():
                for column, value in zip(lists, msgspec.structs.astuple(row), strict=True):
                    column[index] = value
            return self._records(lists, faults)
        return self._records(columns, faults)

    def names(self, values: Sequence[Any]) -> Iterator[str]:
        """Yield the field names of the first values."""
        for value in values[:_SAMPLED]:
            with suppress(UnreadableError):
                yield from field_names(self._parsed(value))

    def _records(self, columns: Sequence[Sequence[Any]], faults: dict[int, str]) -> Records:
        by_key = dict(zip(self._keys, columns, strict=True))
        fields = {name: _column(by_key, name) for name in self._fields}
        return Records(len(columns[0]), fields, faults)

    def _one(self, value: Any, index: int, faults: dict[int, str]) -> Any:
        if self._layout != "text":
            try:
                return self._decode(value)
            except _UNDECODED:
                pass
        try:
            parsed = self._parsed(value)
        except UnreadableError as error:
            faults[index] = str(error)
            return self._row()
        if isinstance(parsed, str):
            return self._row(parsed)
        return self._row(*(parsed.get(key, ABSENT) for key in self._keys))

    def _parsed(self, value: Value) -> dict[str, Any] | str:
        if value is None:
            raise UnreadableError("the value is null")
        if isinstance(value, bytes) and value.startswith(b"\0"):
            value = Framed(value[:_FRAME_BYTES], value[_FRAME_BYTES:])
        elif isinstance(value, Framed) and self._registry is None and _is_json_object(value.data):
            value = value.data
        if isinstance(value, Framed):
            return self._as_record(self._unframed(value))
        try:
            text = value if isinstance(value, str) else value.decode("utf-8-sig")
        except UnicodeError:
            raise UnreadableError("the value is not UTF-8") from None
        return text if self._layout == "text" else self._from_json(text)

    def _unframed(self, value: Framed) -> Any:
        if self._registry is None:
            raise UnreadableError("the value is binary. If it has a schema, pass --schema-registry")
        from oddpair.sources.registry import registry_at

        return registry_at(self._registry).decode(*value)

    def _from_json(self, text: str) -> dict[str, Any] | str:
        try:
            # Unlike msgspec it takes NaN, which Python writes, and says where a fault lies.
            parsed = json.loads(text.removeprefix("\ufeff"))  # As when files were joined.
        except (ValueError, RecursionError) as error:
            if self._layout == "auto" and not text.lstrip().startswith("{"):
                return text
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise UnreadableError(f"the value is not valid JSON: {cause}") from None
        return self._as_record(parsed)

    def _as_record(self, parsed: Any) -> dict[str, Any] | str:
        if isinstance(parsed, dict) or (isinstance(parsed, str) and self._takes_strings):
            return parsed
        raise UnreadableError(f"the value is {describe(parsed)}, not a JSON object")


def _is_json_object(data: bytes) -> bool:
    with suppress(*_UNDECODED):
        return isinstance(msgspec.json.decode(data), dict)
    return False


def _keys_for(fields: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*fields, *(name.partition(".")[0] for name in fields)]))


def _column(by_key: dict[str, Sequence[Any]], name: str) -> Sequence[Any]:
    """A dotted name is a key of its own or, failing that, a path."""
    head, dot, rest = name.partition(".")
    if not dot:
        return by_key[name]
    outers, keys = by_key[head], _keys_for([rest])
    if are_absent(by_key[name]):
        if isinstance(outers, Objects) and (found := scanned(outers.written, keys)):
            return _column(dict(zip(keys, found[0], strict=True)), rest)
        if isinstance(outers, Coded):
            return outers.mapped(lambda outer: at_path(outer, rest))
    nested = zip(by_key[name], outers, strict=True)
    return [at_path(outer, rest) if value is ABSENT else value for value, outer in nested]


def as_bytes(text: str) -> bytes:
    """Encode as UTF-8, giving back the bytes that could not be decoded."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError:
        return text.encode(errors="surrogatepass")
