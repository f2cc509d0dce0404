"""`--group-by`: consecutive rows with the same key become one record."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from oddpair.encode.records import ABSENT, Records, UnreadableError, as_text_value, is_nothing
from oddpair.settings import RecordSettings

NO_GROUP = 0
_REMEMBERED = 100_000


class Groups(NamedTuple):
    """Records that were joined from consecutive rows, with the rows of each."""

    records: Records
    rows: list[list[int]]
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
        self._listed = {*settings.item_fields, *settings.conditions}
        self._single = {settings.group_by, settings.time, settings.author, settings.id}
        self._seen: set[int] = set()

    def join(self, rows: Records, *, final: bool) -> Groups:
        keys = rows.converted(self._name, _key, NO_GROUP)
        groups, latest = _runs(keys, rows.faults)
        open_from = rows.size
        if not final and latest is not None:
            groups, open_from = groups[:latest], groups[latest][0]
        faults = {}
        for index, (first, *_) in enumerate(groups):
            if reason := rows.faults.get(first) or self._end(keys[first]):
                faults[index] = reason
        columns: dict[str, Sequence[Any]] = {
            name: [self.merged(name, map(values.__getitem__, group)) for group in groups]
            for name, values in rows.columns.items()
        }
        return Groups(Records(len(groups), columns, faults), groups, open_from)

    def merged(self, name: str, values: Iterable[Any]) -> Any:
        """Return a group's first time, author or id, and every value of any other field."""
        present = [value for value in values if value is not ABSENT]
        if not present:
            return ABSENT
        if name in self._single and name not in self._listed:
            return next((value for value in present if not is_nothing(value) and value != ""), None)
        return [member for value in present for member in _members(value)]

    def _end(self, key: int) -> str | None:
        if key == self.last:
            return f"more rows came for this {self._name!r} after its group had been counted"
        self.last = key
        self.scattered += key in self._seen
        if len(self._seen) < _REMEMBERED:
            self._seen.add(key)
        return None


def _runs(keys: list[int], faults: dict[int, str]) -> tuple[list[list[int]], int | None]:
    """Return the rows of each group, and which is the latest that can be read."""
    groups: list[list[int]] = []
    latest = None
    for row, key in enumerate(keys):
        if row in faults:
            groups.append([row])
        elif latest is not None and keys[groups[latest][0]] == key:
            groups[latest].append(row)
        else:
            latest = len(groups)
            groups.append([row])
    return groups, latest


def _key(value: Any) -> int:
    if text := unicodedata.normalize("NFKC", as_text_value(value)).strip():
        return xxh3_64_intdigest(text.encode(errors="surrogatepass")) | 1
    raise UnreadableError("is empty, so the row belongs to no group")


def _members(value: Any) -> Iterable[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple | set | frozenset) else [value]
