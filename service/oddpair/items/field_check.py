"""Telling a misspelt field from a sparse one, and a wrong format from a few bad records."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from oddpair.errors import InputError, closest, suggestion
from oddpair.items.records import ABSENT, Records
from oddpair.settings import Settings

_ENOUGH = 20
_ENOUGH_TO_JUDGE = 100
_MOST_LISTED = 30


class FieldCheck:
    """Looks at the first records of a source, before anything of them is committed."""

    def __init__(self, settings: Settings, source: str) -> None:
        self._source = source
        self._read = settings.fields
        self._unseen = settings.required_fields
        self._names: dict[str, None] = {}
        self._looked_at = 0

    @property
    def doubted(self) -> list[str]:
        """The named fields that all records so far lack, too few as they are to be sure."""
        return self._unseen if self._looked_at else []

    def look(
        self, records: Records, names: Callable[[], Iterable[str]], *, final: bool = False
    ) -> None:
        """Raise if a field is clearly not in this input. `final` says to judge on these alone."""
        self._unseen = [
            name for name in self._unseen if all(value is ABSENT for value in records.columns[name])
        ]
        if not self._unseen:
            return
        self._looked_at += records.size - len(records.faults)
        self._names.update(dict.fromkeys(names()))
        others = [name for name in self._names if name not in self._read]
        for name in self.doubted:
            if final or self._looked_at >= _ENOUGH or closest(name, others):
                raise missing_field(self._source, name, self._names, others)


def missing_field(
    source: str, name: str, seen: Collection[str], candidates: Iterable[str]
) -> InputError:
    hint = suggestion(name, candidates) or f" If later records have it, pass --optional {name}."
    if name == "text" and "Did you mean" not in hint:
        hint = " Name what to count with --text, --columns or --basket."
    return InputError(f"{source} has no field {name!r}. {_listed(seen)}{hint}")


def refuse_if_mostly_unreadable(
    records: Records, source: str, names: Callable[[], Iterable[str]], *, whole: bool = False
) -> None:
    """`whole` says that the source has no other records than these."""
    bad = len(records.faults)
    if (bad * 2 > records.size >= _ENOUGH_TO_JUDGE) or (whole and bad == records.size > 0):
        reason = Counter(records.faults.values()).most_common(1)[0][0]
        seen = list(dict.fromkeys(names()))
        raise InputError(
            f"{source}: {bad:,} of the first {records.size:,} records cannot be read, as in: "
            f"{reason}. {_listed(seen) + ' ' if seen else ''}"
            "Check --format, --encoding and the fields; `--time none` ignores times."
        )


def field_names(record: Any, depth: int = 3) -> Iterator[str]:
    """Yield the dotted paths of a record's fields."""
    for key, value in record.items() if isinstance(record, Mapping) and depth else ():
        nested = [f"{key}.{name}" for name in field_names(value, depth - 1)]
        yield from nested or [str(key)]


def _listed(names: Collection[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in list(names)[:_MOST_LISTED])
    return f"The fields seen are: {shown or 'none'}{', ...' * (len(names) > _MOST_LISTED)}."
