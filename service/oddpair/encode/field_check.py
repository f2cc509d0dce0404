"""Telling a misspelt field from a sparse one, and a wrong format from a few bad records."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from oddpair.encode.dates import refuse_small_numbers
from oddpair.encode.records import LACKING, Records, are_absent
from oddpair.model.errors import InputError, closest, suggestion
from oddpair.settings import RecordSettings

_ENOUGH = 20
_ENOUGH_TO_JUDGE = 100
_FIRST_JUDGED = 1000
_MOST_LISTED = 30


class FieldCheck:
    """Looks at the first records of a source, before anything of them is committed."""

    def __init__(self, settings: RecordSettings, source: str) -> None:
        self._source = source
        self._read = settings.fields
        self._unseen = settings.required_fields
        self._names: dict[str, None] = {}
        self._looked_at = 0
        self._time = settings.time if settings.dates == "auto" else None

    @property
    def doubted(self) -> list[str]:
        """The named fields that all records so far lack, too few as they are to be sure."""
        return self._unseen if self._looked_at else []

    def look(
        self, records: Records, names: Callable[[], Iterable[str]], *, final: bool = False
    ) -> None:
        """Raise if a field is clearly not in this input. `final` says to judge on these alone."""
        if self._time and records.size:
            refuse_small_numbers(records.columns[self._time], self._source)
            self._time = None
        self._unseen = [name for name in self._unseen if are_absent(records.columns[name])]
        if not self._unseen:
            return
        self._looked_at += records.size - len(records.faults)
        self._names.update(dict.fromkeys(names()))
        others = [name for name in self._names if name not in self._read]
        for name in self.doubted:
            if final or self._looked_at >= _ENOUGH or closest(name, others):
                raise missing_field(self._source, name, self._names, others)


def missing_field(
    source: str, name: str, seen: Collection[str], candidates: Iterable[str], otherwise: str = ""
) -> InputError:
    """`otherwise` is advice for when the field does not look misspelt."""
    if close := suggestion(name, candidates):
        otherwise = ""
    hint = close or (
        f" If later records have it, pass --optional {name}, and choose them with --where."
    )
    if outer := next((path[: -len(name) - 1] for path in seen if path.endswith(f".{name}")), None):
        hint = (
            f" If {outer!r} lists the records, pass --records {outer}. "
            f"Otherwise name it as {outer}.{name}."
        )
    elif name == "text" and not close:
        hint = " Name what to count with --text, --columns or --basket."
        if any("." in path for path in seen):
            hint += " If one field lists the records, name it in --records."
        if not otherwise:
            hint += " If only some records have text, see --where and --optional."
    return InputError(f"{source} has no field {name!r}. {_listed(seen)}{hint}{otherwise}")


class FaultCheck:
    """Stops a source if most of its first thousand records, or of all, cannot be read."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._read = self._bad = self._alike = 0
        self._example = ""
        self._names: Callable[[], Iterable[str]] = list

    def look(self, records: Records, names: Callable[[], Iterable[str]], *, final: bool) -> None:
        """Look at records that the pipeline has had, before they are committed."""
        if records.faults and not self._example:
            self._example, self._names = _commonest_fault(records), names
        self._alike += sum(reason == self._example for reason in records.faults.values())
        if 0 < (wanted := _FIRST_JUDGED - self._read) <= records.size:
            self._judge(self._bad + sum(index < wanted for index in records.faults), _FIRST_JUDGED)
        self._read += records.size
        self._bad += len(records.faults)
        if final:
            self._judge(self._bad, self._read)

    def _judge(self, bad: int, read: int) -> None:
        # Among a handful of records, a few with different faults say nothing about the format.
        if bad * 2 > read and (read >= _ENOUGH or bad == read or self._alike * 2 > read):
            raise _unreadable(self._source, bad, read, self._example, dict.fromkeys(self._names()))


def refuse_if_mostly_unreadable(
    records: Records, source: str, names: Callable[[], Iterable[str]]
) -> None:
    """Judge the first batch of a topic. A restart meets it again, so nearly all must be bad."""
    if len(records.faults) > 0.9 * records.size and records.size >= _ENOUGH_TO_JUDGE:
        seen = dict.fromkeys(names())
        raise _unreadable(
            source, len(records.faults), records.size, _commonest_fault(records), seen
        )


def _commonest_fault(records: Records) -> str:
    return Counter(reason for _, reason in sorted(records.faults.items())).most_common(1)[0][0]


def _unreadable(source: str, bad: int, read: int, reason: str, seen: Collection[str]) -> InputError:
    advice = "Check --format, --encoding and the fields; `--time none` ignores times."
    if reason.endswith(LACKING):
        advice = (
            "If only some kinds of record have it, choose them with --where FIELD=VALUE. "
            "To go on regardless, name it in --optional."
        )
    return InputError(
        f"{source}: {bad:,} of the first {read:,} records cannot be read, as in: "
        f"{reason}. {_listed(seen) + ' ' if seen else ''}{advice}"
    )


def field_names(record: Any, depth: int = 3) -> Iterator[str]:
    """Yield the dotted paths of a record's fields."""
    if isinstance(record, list) and record:
        record = record[0]
    for key, value in record.items() if isinstance(record, Mapping) and depth else ():
        nested = [f"{key}.{name}" for name in field_names(value, depth - 1)]
        yield from nested or [str(key)]


def _listed(names: Collection[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in list(names)[:_MOST_LISTED])
    return f"The fields seen are: {shown or 'none'}{', ...' * (len(names) > _MOST_LISTED)}."
