"""Records as they arrive: one list of values for each field that the settings name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import repeat
from operator import is_
from typing import Any, TypeVar

import numpy as np

from oddpair.encode.columns import ABSENT as ABSENT
from oddpair.encode.columns import Coded
from oddpair.encode.strings import Strings
from oddpair.runtime.arrays import Ints
from oddpair.settings.reading import Dates

LACKING = "is missing or null"
"""How the reason ends for a record that has nothing to count."""

Value = TypeVar("Value")


class UnreadableError(Exception):
    """One record cannot be read. The message says what is wrong with it."""


@dataclass
class Records:
    """A batch of input records, as one list of values for each field that the settings name."""

    size: int
    columns: dict[str, Sequence[Any]]
    faults: dict[int, str] = field(default_factory=dict)
    """Why some of them cannot be read, by their index in the batch."""
    arrivals: Sequence[int] | Ints | None = None
    """The times, in epoch milliseconds, of live records that have none of their own."""
    dates: Dates = "auto"
    """How their source has shown that it writes dates."""
    _strings: dict[str, Strings | None] = field(default_factory=dict)

    def strings(self, name: str) -> Strings | None:
        """Return a field's values if all are strings, as they nearly always are."""
        if name not in self._strings:
            self._strings[name] = Strings.of(self.columns[name])
        return self._strings[name]

    def replace(self, name: str, values: Sequence[Any]) -> None:
        self.columns[name] = values
        self._strings.pop(name, None)

    def converted(
        self, name: str, convert: Callable[[Any], Value], instead: Value, column: Any = None
    ) -> Coded[Value]:
        """Convert a field's values, each once, and note the records where that fails.

        `column` stands in for the field's own values.
        """
        coded = Coded.of(self.columns[name] if column is None else column)
        values, indexes = coded.values, coded.indexes
        results, reasons = [], {}
        for index, value in enumerate(values):
            try:
                results.append(convert(value))
            except UnreadableError as error:
                reasons[index] = f"field {name!r} {error}"
                results.append(instead)
        for record in np.flatnonzero(np.isin(indexes, list(reasons))).tolist() if reasons else ():
            self.faults.setdefault(record, reasons[indexes[record]])
        return Coded(results, indexes)


def from_mappings(rows: Sequence[Any], fields: Sequence[str]) -> Records:
    """Read records given as Python objects. A string is a record with that text."""
    mappings, faults = [], {}
    for index, row in enumerate(rows):
        if isinstance(row, str):
            row = {fields[0]: row}
        elif not isinstance(row, dict | Mapping):  # The first is far quicker to tell.
            row, faults[index] = {}, f"the record is {describe(row)}, not a mapping or a string"
        mappings.append(row)
    return Records(len(rows), {name: _column(mappings, name) for name in fields}, faults)


def _column(rows: list[Mapping[str, Any]], name: str) -> list[Any]:
    if "." in name:
        return [at_path(row, name) for row in rows]
    return [row.get(name, ABSENT) for row in rows]


def at_path(value: Any, path: str) -> Any:
    """Follow a dotted path. A key may itself hold dots, and a list is followed into each member."""
    if isinstance(value, list):
        found = [at_path(member, path) for member in value if not isinstance(member, list)]
        lists = (member if isinstance(member, list) else [member] for member in found)
        return [member for members in lists for member in members if member is not ABSENT]
    if not isinstance(value, Mapping):
        return None if value is None else ABSENT
    if path in value:
        return value[path]
    head, dot, rest = path.partition(".")
    return at_path(value.get(head, ABSENT), rest) if dot else ABSENT


def are_absent(values: Sequence[Any]) -> bool:
    """Whether no record has the field that these are the values of."""
    if not values or values[0] is not ABSENT:
        return not values
    if isinstance(values, Coded) and len(values.values) == 1:
        return True
    return all(map(is_, values, repeat(ABSENT)))


def is_nothing(value: Any) -> bool:
    """Whether a value is absent, null, or one of the ways in which data frames write null."""
    if value is None or value is ABSENT:
        return True
    return type(value).__name__ in ("NAType", "NaTType") or (
        isinstance(value, float | np.floating) and bool(value != value)
    )


def as_text_value(value: Any) -> str:
    """Write a single value as a table would hold it. Raises `UnreadableError` for any other."""
    if is_nothing(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, dict | list | tuple | set | bytes):
        raise UnreadableError(f"holds {describe(value)}, not a value or a list of values")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def describe(value: Any) -> str:
    kinds = {dict: "an object", list: "a list", bool: "a truth value", type(None): "null"}
    kinds |= {int: "a number", float: "a number", str: "a string"}
    return kinds.get(type(value), f"a value of type {type(value).__name__}")
