"""Whatever the Python API is fed, in batches. No data-frame library is imported."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from oddpair.encode.headings import spelt_as
from oddpair.encode.records import ABSENT, Records, at_path, from_mappings, is_nothing
from oddpair.model.errors import InputError
from oddpair.settings import RecordSettings

_RECORD_BYTES = 64
_PAGE_ROWS = 1024


class InputRows:
    """Mappings and strings. A batch is a list of keys, and here each row is its own key."""

    def __init__(self, rows: Iterable[Any], settings: RecordSettings) -> None:
        self._keys, self._settings = rows, settings

    def batches(self) -> Iterator[list[Any]]:
        batch, size, most = list[Any](), 0, self._settings.step_bytes
        for keys, weight in self._weighed():
            batch += keys
            if (size := size + weight) >= most:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def records(self, keys: list[Any]) -> Records:
        """Return the fields of some consecutive rows."""
        return from_mappings(keys, self._settings.fields)

    def row(self, key: Any) -> Any:
        """Return a whole row, as it was given."""
        return key

    def _weighed(self) -> Iterator[tuple[Sequence[Any], int]]:
        """Yield the keys a few at a time, with about how many bytes their rows have."""
        names = self._settings.text + self._settings.basket
        for row in self._keys:
            size = _RECORD_BYTES
            for name in names:
                size += _size(row.get(name) if isinstance(row, dict) else row)
            yield (row,), size


class Frame(InputRows):
    """A pandas, polars or Arrow frame, read a column at a time. A key is a row's position."""

    def __init__(
        self, headings: Iterable[Any], columns: Iterable[Any], size: int, settings: RecordSettings
    ) -> None:
        super().__init__((), settings)
        names = spelt_as(list(map(str, headings)), settings.fields)
        self._columns, self._size = dict(zip(names, columns, strict=True)), size
        self._page: tuple[int, dict[str, list[Any]]] = -1, {}

    def records(self, keys: list[Any]) -> Records:
        part = slice(keys[0], keys[-1] + 1)
        columns = {name: self._field(name, part) for name in self._settings.fields}
        return Records(len(keys), dict(columns))

    def row(self, key: Any) -> Any:
        first = key - key % _PAGE_ROWS
        if self._page[0] != first:
            part = slice(first, first + _PAGE_ROWS)
            self._page = first, {name: self._cells(name, part) for name in self._columns}
        return {name: cells[key - first] for name, cells in self._page[1].items()}

    def _weighed(self) -> Iterator[tuple[Sequence[Any], int]]:
        names = self._settings.text + self._settings.basket
        for first in range(0, self._size, _PAGE_ROWS):
            part = slice(first, min(first + _PAGE_ROWS, self._size))
            keys = range(part.start, part.stop)
            size = sum(sum(map(_size, self._field(name, part))) for name in names)
            yield keys, size + _RECORD_BYTES * len(keys)

    def _field(self, name: str, part: slice) -> list[Any]:
        if name in self._columns:
            return self._times(name, part) or self._cells(name, part)
        head, _, path = name.partition(".")
        if head in self._columns and path:
            return [at_path(cell, path) for cell in self._cells(head, part)]
        return [ABSENT] * (part.stop - part.start)

    def _cells(self, name: str, part: slice) -> list[Any]:
        cells = _listed(self._columns[name][part])
        if name in self._settings.text:  # A frame reads an empty cell as null, and it still counts.
            return [cell if type(cell) is str or not is_nothing(cell) else "" for cell in cells]
        return cells

    def _times(self, name: str, part: slice) -> list[str] | None:
        """Return timestamps as text, which is read ten times as fast as `datetime` objects."""
        settings, column = self._settings, self._columns[name]
        if not _holds_times(column) or name in settings.model_copy(update={"time": None}).fields:
            return None
        times = np.asarray(column[part], "datetime64[ms]")  # In UTC.
        return list(np.where(np.isnat(times), "", np.datetime_as_string(times)).tolist())


def rows_of(records: Any, settings: RecordSettings) -> InputRows:
    if isinstance(records, str | Mapping):
        return InputRows([records], settings)
    if isinstance(records, bytes | PathLike) or not (
        isinstance(records, Iterable) or hasattr(records, "__getitem__")
    ):
        raise InputError(f"Feed records or a data frame, not {type(records).__name__}.")
    if hasattr(records, "collect_schema") and hasattr(records, "collect"):  # A lazy polars frame.
        records = records.collect()
    if hasattr(records, "iter_rows"):  # polars.
        return Frame(records.columns, records.get_columns(), len(records), settings)
    if hasattr(records, "itertuples"):  # pandas.
        named = [name for name in records.index.names if name and name not in records.columns]
        frame = records.reset_index(named) if named else records
        columns = (column.reset_index(drop=True) for _, column in frame.items())
        return Frame(frame.columns, columns, len(frame), settings)
    if hasattr(records, "column_names") and hasattr(records, "columns"):  # Arrow.
        return Frame(records.column_names, records.columns, len(records), settings)
    return InputRows(records, settings)


def _listed(column: Any) -> list[Any]:
    """A value that Python cannot hold, such as a date after 9999, becomes text."""
    try:
        cells: list[Any] = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
    except (ValueError, OverflowError):
        half = len(column) // 2
        return _listed(column[:half]) + _listed(column[half:]) if half else ["out of range"]
    return cells


def _size(value: Any) -> int:
    return len(value) if isinstance(value, str) else 1000


def _holds_times(column: Any) -> bool:
    kind = column.dtype if hasattr(column, "dtype") else column.type
    return str(kind).lower().startswith(("datetime", "timestamp"))
