"""Columns of any values that hold no Python object for each record."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import count, pairwise
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from oddpair.encode.numbering import distinct
from oddpair.encode.strings import Column, Integers, Strings, taken
from oddpair.runtime.arrays import Ints, label, spans, starts_of

ABSENT = msgspec.UNSET
"""The value of a field that a record does not have."""
_SAME_IF_EQUAL = {str, int, date, type(None), type(ABSENT)}
"""Unlike True and 1, or one moment in two time zones."""

Value = TypeVar("Value")
Other = TypeVar("Other")


class Coded(Column[Value]):
    """Record `r` has `values[indexes[r]]`, so a value that repeats is worked on only once."""

    def __init__(self, values: Sequence[Value], indexes: Ints) -> None:
        self.values, self.indexes = values, indexes

    @staticmethod
    def of(values: Sequence[Any]) -> "Coded[Any]":
        """Find the repeats among some values. Each of the result's `values` is in use."""
        if isinstance(values, Coded):
            used, indexes = label(values.indexes)
            return Coded(taken(values.values, used), indexes)
        if isinstance(values, Integers):
            return Coded.of(values.digits).mapped(int)
        if isinstance(values, Strings):
            texts, numbers = distinct(values)
            return Coded(texts, numbers.astype(np.int64))
        if not _SAME_IF_EQUAL.issuperset(map(type, values)):
            return Coded(values, np.arange(len(values)))
        known = dict(zip(dict.fromkeys(values), count()))
        return Coded(
            list(known), np.fromiter(map(known.__getitem__, values), np.int64, len(values))
        )

    def mapped(self, change: Callable[[Value], Other]) -> "Coded[Other]":
        return Coded(list(map(change, self.values)), self.indexes)

    def array(self, dtype: DTypeLike) -> NDArray[Any]:
        return np.array(self.values, dtype)[self.indexes]

    def take(self, which: Ints | slice) -> "Coded[Value]":
        return Coded(self.values, self.indexes[which])

    def _at(self, index: int) -> Value:
        return self.values[int(self.indexes[index])]

    def __len__(self) -> int:
        return len(self.indexes)

    def __iter__(self) -> Iterator[Value]:
        return map(self.values.__getitem__, self.indexes.tolist())


class ListColumn(Column[list[Value]]):
    """Record `r` has the list of the `members` from `starts[r]` up to `starts[r + 1]`."""

    def __init__(self, starts: Ints, members: Sequence[Value]) -> None:
        self.starts, self.members = starts, members

    def take(self, which: Ints | slice) -> "ListColumn[Value]":
        firsts, ends = self.starts[:-1][which], self.starts[1:][which]
        return ListColumn(starts_of(ends - firsts), taken(self.members, spans(firsts, ends)[1]))

    def _at(self, index: int) -> list[Value]:
        return list(self.members[self.starts[:-1][index] : self.starts[1:][index]])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[list[Value]]:
        members = list(self.members)
        return (members[first:end] for first, end in pairwise(self.starts.tolist()))


def absent(size: int) -> Coded[Any]:
    """Return the column of a field that none of so many records has."""
    return Coded([ABSENT], np.zeros(size, np.int64))
