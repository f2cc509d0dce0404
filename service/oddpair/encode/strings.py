"""Many strings as one run of UTF-8, so that working on them takes no Python object for each."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from oddpair.model.errors import SettingsError
from oddpair.runtime.arrays import Bytes, Ints, starts_of
from oddpair.runtime.compiled import kernel

_MINUS, _ZERO = b"-0"

Value = TypeVar("Value")


class Column(Sequence[Value]):
    """Values that become Python objects only when they are asked for."""

    @abstractmethod
    def take(self, which: Ints | slice) -> "Column[Value]":
        """Return some of them, in the same form."""

    @abstractmethod
    def _at(self, index: int) -> Value: ...

    def __getitem__(self, index: Any) -> Any:
        return self.take(index) if isinstance(index, slice) else self._at(index)


class Strings(Column[str]):
    """String `s` is `data[firsts[s] : ends[s]]`. Other bytes may lie between them."""

    def __init__(self, data: Bytes, firsts: Ints, ends: Ints) -> None:
        # numba would compile each kernel again for an array that is writable.
        self.data, self.firsts, self.ends = data.view(), firsts, ends
        self.data.flags.writeable = False
        self._asked = 0

    @classmethod
    def of(cls, values: Sequence[Any]) -> Self | None:
        """Return None unless every value is a string of valid Unicode."""
        if isinstance(values, cls):
            return values
        if len(values) and not isinstance(values[0], str):
            return None
        try:
            data = np.frombuffer("\0".join([*values, ""]).encode(), np.uint8)
        except (TypeError, UnicodeError):
            return None
        ends = np.flatnonzero(data == 0)
        if len(ends) != len(values):
            ends = np.cumsum([len(value.encode()) + 1 for value in values]) - 1
        strings = cls(data, np.append(0, ends + 1)[:-1], ends)
        strings.listed = values
        return strings

    @property
    def sizes(self) -> Ints:
        """How many bytes each has."""
        return self.ends - self.firsts

    @cached_property
    def listed(self) -> Sequence[str]:
        found = str(self.packed().data.data, "utf-8").split("\0")[:-1]
        return found if len(found) == len(self) else list(map(self._one, range(len(self))))

    def take(self, which: Ints | slice) -> "Strings":
        """Return some of them, without copying their bytes."""
        return Strings(self.data, self.firsts[which], self.ends[which])

    def packed(self, terminator: str = "\0") -> "Strings":
        """Return a copy that has the strings in order, and only a terminator after each."""
        starts = starts_of(self.sizes + 1)
        data = np.full(starts[-1], ord(terminator), np.uint8)
        _copy(self.data, self.firsts, self.ends, data, starts)
        return Strings(data, starts[:-1], starts[1:] - 1)

    def replaced(self, which: Ints, others: "Strings") -> "Strings":
        firsts, ends = self.firsts.copy(), self.ends.copy()
        firsts[which], ends[which] = others.firsts + len(self.data), others.ends + len(self.data)
        return Strings(np.concatenate([self.data, others.data]), firsts, ends)

    def holding(self, *needles: bytes) -> Ints:
        """Return which strings hold any of the needles, whose last bytes should be rare."""
        if (self.firsts[1:] < self.ends[:-1]).any():  # As after a merge of partitions.
            return self.packed().holding(*needles)
        holds = np.zeros(len(self), np.bool_)
        for needle in needles if len(self) else ():
            data = self.data[: self.ends[-1]]
            found = np.flatnonzero(data[len(needle) - 1 :] == needle[-1])
            for offset, byte in enumerate(needle[:-1]):
                found = found[data[found + offset] == byte]
            owners = np.searchsorted(self.ends, found + len(needle))
            holds[owners[self.firsts[owners] <= found]] = True
        return np.flatnonzero(holds)

    def _one(self, index: int) -> str:
        return self.data[self.firsts[index] : self.ends[index]].tobytes().decode()

    def __len__(self) -> int:
        return len(self.ends)

    def _at(self, index: int) -> str:
        self._asked += 1  # Making them all takes as long as making a tenth of them one by one.
        return self.listed[index] if 10 * self._asked > len(self) else self._one(index)

    def __iter__(self) -> Iterator[str]:
        return iter(self.listed)


class Integers(Column[int]):
    """Whole numbers of up to 18 digits, kept as they were written until they are asked for."""

    def __init__(self, digits: Strings) -> None:
        self.digits = digits

    @cached_property
    def values(self) -> Ints:
        values = np.empty(len(self), np.int64)
        _parse(self.digits.data, self.digits.firsts, self.digits.ends, values)
        return values

    def take(self, which: Ints | slice) -> "Integers":
        return Integers(self.digits.take(which))

    def __len__(self) -> int:
        return len(self.digits)

    def _at(self, index: int) -> int:
        return int(self.values[index])

    def __iter__(self) -> Iterator[int]:
        yield from self.values.tolist()


def as_strings(values: Sequence[str]) -> Strings:
    """Like `Strings.of`, for values that are known to be valid."""
    strings = Strings.of(values)
    assert strings is not None
    return strings


def is_unicode(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def check_typed(name: str) -> None:
    """Refuse a name that no record can hold, as from a terminal with another encoding."""
    if not is_unicode(name):
        raise SettingsError(f"{name[:80]!r} is not valid Unicode. Write it in UTF-8.")


def picked(values: Sequence[Any], indexes: Ints) -> Sequence[Any]:
    """Return the values at some rising indexes."""
    return values if len(indexes) == len(values) else taken(values, indexes)


def taken(values: Sequence[Value], indexes: Ints) -> Sequence[Value]:
    if isinstance(values, Column):
        return values.take(indexes)
    return list(map(values.__getitem__, indexes.tolist()))


@kernel
def _parse(data: Bytes, firsts: Ints, ends: Ints, values: Ints) -> None:
    for index in range(len(values)):
        is_negative, value = data[firsts[index]] == _MINUS, 0
        for at in range(firsts[index] + is_negative, ends[index]):
            value = 10 * value + data[at] - _ZERO
        values[index] = -value if is_negative else value


@kernel
def _copy(data: Bytes, firsts: Ints, ends: Ints, out: Bytes, starts: Ints) -> None:
    for index in range(len(firsts)):
        source, target = data[firsts[index] : ends[index]], out[starts[index] :]
        for offset in range(len(source)):
            target[offset] = source[offset]
