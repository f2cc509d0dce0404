"""`--group-by`: consecutive rows with the same key become one record."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from oddpair.encode.columns import ListColumn, absent
from oddpair.encode.records import (
    ABSENT,
    Records,
    UnreadableError,
    are_absent,
    as_text_value,
    is_nothing,
)
from oddpair.encode.strings import Integers, Strings, taken
from oddpair.runtime.arrays import Ints, run_starts
from oddpair.settings import RecordSettings

NO_GROUP = 0
_REMEMBERED = 100_000


class Groups(NamedTuple):
    """Records that were joined from consecutive rows, with the rows of each."""

    records: Records
    rows: ListColumn[int]
    """The rows of each record. One that cannot be read stands alone, and splits no group."""
    open_from: int
    """The first row that was left, since its group may go on."""


class Grouper:
    """Joins consecutive rows that have the same --group-by key into one record."""

    def __init__(self, settings: RecordSettings, last: int = NO_GROUP) -> None:
        assert settings.group_by
        self.last = last
        """A hash of the key of the latest group that was ended."""
        self.scattered = 0
        """How many groups have had a key that an earlier group had."""
        self._name = settings.group_by
        self._single = {settings.group_by, settings.time, settings.author, settings.id}
        self._single -= {*settings.item_fields, *settings.conditions}
        self._seen: set[int] = set()

    def join(self, rows: Records, *, final: bool) -> Groups:
        keys = rows.converted(self._name, _key, NO_GROUP).array(np.uint64)
        leaders = _leaders(keys, rows.faults, final=final)
        order = np.argsort(leaders, kind="stable")
        starts = run_starts(leaders[order])
        firsts, faults = order[starts[:-1]], {}
        for index, (first, key) in enumerate(
            zip(firsts.tolist(), keys[firsts].tolist(), strict=True)
        ):
            if reason := rows.faults.get(first) or self._end(key):
                faults[index] = reason
        columns = {
            name: self._column(name, values, starts, order) for name, values in rows.columns.items()
        }
        return Groups(
            Records(len(firsts), columns, faults), ListColumn(starts, order.tolist()), len(order)
        )

    def merged(self, name: str, values: Iterable[Any]) -> Any:
        """Return a group's first time, author or id, and every value of any other field."""
        present: Iterator[Any] = (value for value in values if value is not ABSENT)
        if (first := next(present, ABSENT)) is ABSENT:
            return ABSENT
        present = chain([first], present)
        if name in self._single:
            return next((value for value in present if not is_nothing(value) and value != ""), None)
        return [member for value in present for member in _members(value)]

    def _column(self, name: str, values: Sequence[Any], starts: Ints, order: Ints) -> Sequence[Any]:
        if are_absent(values):
            return absent(len(starts) - 1)
        groups = ListColumn(starts, taken(values, order))
        if name not in self._single and isinstance(values, Strings | Integers):
            return groups
        return [self.merged(name, own) for own in groups]

    def _end(self, key: int) -> str | None:
        if key == self.last:
            return f"more rows came for this {self._name!r} after its group had been counted"
        self.last = key
        self.scattered += key in self._seen
        if len(self._seen) < _REMEMBERED:
            self._seen.add(key)
        return None


def _leaders(keys: Ints, faults: dict[int, str], *, final: bool) -> Ints:
    """Return the first row of each row's group. Unless it is final, the last group is left out."""
    leaders = np.arange(len(keys))
    readable = np.delete(leaders, list(faults))
    starts = run_starts(keys[readable])
    leaders[readable] = np.repeat(readable[starts[:-1]], np.diff(starts))
    return leaders if final or not len(readable) else leaders[: leaders[readable[-1]]]


def _key(value: Any) -> int:
    if text := unicodedata.normalize("NFKC", as_text_value(value)).strip():
        return xxh3_64_intdigest(text.encode(errors="surrogatepass")) | 1
    raise UnreadableError("is empty, so the row belongs to no group")


def _members(value: Any) -> Iterable[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple | set | frozenset) else [value]
