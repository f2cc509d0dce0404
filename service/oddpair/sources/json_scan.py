"""Finding some fields in many JSON objects, in compiled code that frees the interpreter.

It takes only strict JSON objects, and says nothing of what is wrong with anything else, for which
`ValueReader` has a full parser. Arrow's JSON reader would not do, since it needs one type for each
field, and cannot tell a null from a field that is absent.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from oddpair.encode.columns import Coded, absent
from oddpair.encode.records import ABSENT
from oddpair.encode.strings import Column, Integers, Strings
from oddpair.runtime.arrays import Bytes, Ints
from oddpair.runtime.compiled import kernel

# The kinds of value, as bits.
_LEFT_OUT, _ABSENT, _STRING, _ESCAPED, _INTEGER, _OTHER = 0, 1, 2, 4, 8, 16
_INVALID = 1 << 62
"""In place of a position. It is past every end, so each later step fails too."""
_DEEPEST = 60
_LONGEST_INTEGER = 18
_LONGEST_NUMBER = 640
"""Python may refuse an integer with more digits."""

_QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _PLUS, _POINT, _ZERO, _NINE = b'"\\,:-+.09'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST, _E, _U = b"{}[]eu"
_LOWER_CASE = 32
_TRUE, _FALSE, _NULL = (np.frombuffer(word, np.uint8) for word in (b"true", b"false", b"null"))
_ESCAPES = np.zeros(256, np.uint8)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.full(256, -1)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_IS_SPACE = np.array([byte in b" \t\n\r" for byte in range(256)])
_ENDS_RUN = np.array([byte < ord(" ") or byte in b'"\\' for byte in range(256)])


class _Spans(NamedTuple):
    data: Bytes
    firsts: Ints
    ends: Ints


class _Found(NamedTuple):
    """For each key and each object, where the value is and its kind."""

    firsts: Ints
    ends: Ints
    kinds: Bytes


class Objects(Column[Any]):
    """Valid JSON objects, kept as they were written so that they can be `scanned` in turn."""

    def __init__(self, written: Strings) -> None:
        self.written = written

    @cached_property
    def _values(self) -> Coded[Any]:
        return _parsed(self.written)

    def take(self, which: Ints | slice) -> "Objects":
        return Objects(self.written.take(which))

    def _at(self, index: int) -> Any:
        return self._values[index]

    def __len__(self) -> int:
        return len(self.written)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)


def scanned(objects: Strings, keys: Sequence[str]) -> tuple[list[Sequence[Any]], list[int]] | None:
    """Return the values of each key, and which objects were left out as not plainly valid.

    Those have an empty string in a column of strings, and are absent from any other. Returns None
    if some value is not UTF-8.
    """
    if (names := Strings.of(keys)) is None:
        return None
    shape = len(keys), len(objects)
    firsts, ends = np.zeros((2, *shape), np.int64)
    found = _Found(firsts, ends, np.full(shape, _ABSENT, np.uint8))
    _scan(_spans(objects), _spans(names), found, np.empty(6 * names.sizes.max(), np.uint8))
    try:
        is_ascii = cache(lambda: objects.data.max(initial=0) < 128)
        columns = [
            _column(Strings(objects.data, firsts, ends), kinds, is_ascii)
            for firsts, ends, kinds in zip(*found, strict=True)
        ]
    except ValueError:
        return None
    return columns, np.flatnonzero(found.kinds[0] == _LEFT_OUT).tolist()


def _spans(strings: Strings) -> _Spans:
    return _Spans(strings.data, strings.firsts, strings.ends)


def _column(written: Strings, kinds: Bytes, is_ascii: Callable[[], bool]) -> Sequence[Any]:
    met = int(np.bitwise_or.reduce(kinds))
    if met <= _ABSENT:
        return absent(len(kinds))
    if met == _INTEGER and kinds.all():
        return Integers(written)
    if met == _STRING and kinds.all() and is_ascii():
        return Strings(written.data, written.firsts + 1, written.ends - 1)
    if not met & ~(_STRING | _ESCAPED):
        data = np.empty(written.sizes.sum() + len(kinds), np.uint8)
        starts = np.zeros(len(kinds) + 1, np.int64)
        _unquote(_spans(written), kinds, data, starts)
        if (data := data[: starts[-1]]).max() > 127:
            str(data.data, "utf-8")
        return Strings(data, starts[:-1], starts[1:] - 1)
    if not is_ascii():
        str(written.packed().data.data, "utf-8")
    is_object = (
        met == _OTHER and kinds.all() and (written.data[written.firsts] == _OPEN_OBJECT).all()
    )
    return Objects(written) if is_object else _parsed(written)


def _parsed(written: Strings) -> Coded[Any]:
    """Parse each distinct value once. One that is absent is written as nothing."""
    texts = Coded.of(written)
    values = iter(json.loads(f"[{','.join(filter(None, texts.values))}]"))
    return texts.mapped(lambda text: next(values) if text else ABSENT)


@kernel
def _scan(objects: _Spans, keys: _Spans, found: _Found, scratch: Bytes) -> None:
    for row in range(len(objects.firsts)):
        if not _scan_one(objects, row, keys, found, scratch):
            for key in range(len(keys.firsts)):
                found.firsts[key, row] = found.ends[key, row] = found.kinds[key, row] = _LEFT_OUT


@kernel
def _scan_one(objects: _Spans, row: int, keys: _Spans, found: _Found, scratch: Bytes) -> bool:
    """Return whether it is valid. Of two members with the same key, the later one counts."""
    data, end = objects.data, objects.ends[row]
    at = _after_space(data, objects.firsts[row], end)
    if at >= end or data[at] != _OPEN_OBJECT:
        return False
    # A bit of `nesting` for each open bracket, the innermost lowest: 1 for an object.
    depth = nesting = first = 0
    key = -1
    while True:
        if nesting & 1:
            name = at
            at, kind = _string_end(data, at, end)
            if depth == 1 and at < end:
                key = _key_number(data, name + 1, at - 1, kind, keys, scratch)
            at = _after_space(data, at, end)
            if at >= end or data[at] != _COLON:
                return False
            at = _after_space(data, at + 1, end)
        if at >= end or depth == _DEEPEST:
            return False
        first = at if depth == 1 else first
        if data[at] == _OPEN_OBJECT or data[at] == _OPEN_LIST:
            depth, nesting = depth + 1, nesting << 1 | (data[at] == _OPEN_OBJECT)
            at, kind = _after_space(data, at + 1, end), _OTHER
            if at >= end or data[at] != (_CLOSE_OBJECT if nesting & 1 else _CLOSE_LIST):
                continue
            at, depth, nesting = at + 1, depth - 1, nesting >> 1
        else:
            at, kind = _scalar_end(data, at, end)
        while depth:  # A value has ended, and perhaps the brackets around it.
            if depth == 1 and key >= 0:
                found.firsts[key, row], found.ends[key, row] = first, at
                found.kinds[key, row] = kind
            at = _after_space(data, at, end)
            if at < end and data[at] == _COMMA:
                at += 1
                break
            if at >= end or data[at] != (_CLOSE_OBJECT if nesting & 1 else _CLOSE_LIST):
                return False
            at, depth, nesting, kind = at + 1, depth - 1, nesting >> 1, _OTHER
        at = _after_space(data, at, end)
        if not depth:
            break
    return bool(at == end)


@kernel
def _after_space(data: Bytes, at: int, end: int) -> int:
    while at < end and _IS_SPACE[data[np.uint64(at)]]:
        at += 1
    return at


@kernel
def _scalar_end(data: Bytes, at: int, end: int) -> tuple[int, int]:
    if data[at] == _QUOTE:
        return _string_end(data, at, end)
    if data[at] <= _NINE:
        return _number_end(data, at, end)
    for word in (_TRUE, _FALSE, _NULL):
        if at + len(word) <= end and _is_same(data, at, word, 0, len(word)):
            return at + len(word), _OTHER
    return _INVALID, _OTHER


@kernel
def _string_end(data: Bytes, at: int, end: int) -> tuple[int, int]:
    kind = _STRING
    if at >= end or data[at] != _QUOTE:
        return _INVALID, kind
    at += 1
    while True:
        while at < end and not _ENDS_RUN[data[np.uint64(at)]]:
            at += 1
        if at < end and data[at] == _QUOTE:
            return at + 1, kind
        if at >= end or data[at] != _BACKSLASH:
            return _INVALID, kind
        at, kind = _escape(data, at, end)[0], _ESCAPED


@kernel
def _escape(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return where an escape ends, and its character. Half a surrogate pair is invalid."""
    if at + 1 < end and _ESCAPES[data[at + 1]]:
        return at + 2, _ESCAPES[data[at + 1]]
    unit = _code_unit(data, at, end)
    if unit >> 11 != 0xD800 >> 11:
        return (at + 6 if unit >= 0 else _INVALID), unit
    low = _code_unit(data, at + 6, end)
    is_pair = unit < 0xDC00 and low >> 10 == 0xDC00 >> 10
    return (at + 12 if is_pair else _INVALID), 0x10000 + ((unit & 0x3FF) << 10 | low & 0x3FF)


@kernel
def _code_unit(data: Bytes, at: int, end: int) -> int:
    """Read a backslash, a `u` and four hex digits. The result is negative if they are not there."""
    if at + 6 > end or data[at] != _BACKSLASH or data[at + 1] != _U:
        return -1
    unit = 0
    for digit in range(at + 2, at + 6):
        unit = unit << 4 | _HEX[data[digit]]
    return unit


@kernel
def _number_end(data: Bytes, first: int, end: int) -> tuple[int, int]:
    start = first + (data[first] == _MINUS)
    whole = at = (
        start + 1 if start < end and data[start] == _ZERO else _digits_end(data, start, end)
    )
    if at < end and data[at] == _POINT:
        at = _digits_end(data, at + 1, end)
    if at + 1 < end and data[at] | _LOWER_CASE == _E:
        at = _digits_end(data, at + 1 + (data[at + 1] == _MINUS or data[at + 1] == _PLUS), end)
    if at - first > _LONGEST_NUMBER:
        return _INVALID, _OTHER
    is_integer = at == whole and at - start <= _LONGEST_INTEGER
    return at, _INTEGER if is_integer and (start == first or data[start] != _ZERO) else _OTHER


@kernel
def _digits_end(data: Bytes, first: int, end: int) -> int:
    at = first
    while at < end and _ZERO <= data[np.uint64(at)] <= _NINE:
        at += 1
    return at if at > first else _INVALID


@kernel
def _key_number(data: Bytes, first: int, end: int, kind: int, keys: _Spans, scratch: Bytes) -> int:
    """Return which of the keys a name is, or -1."""
    size = end - first
    if kind == _ESCAPED:
        size = _unescape(data, first, end, scratch, 0) if size <= len(scratch) else -1
    for key in range(len(keys.firsts)):
        own = keys.firsts[key]
        if keys.ends[key] - own == size and (
            _is_same(scratch, 0, keys.data, own, size)
            if kind == _ESCAPED
            else _is_same(data, first, keys.data, own, size)
        ):
            return key
    return -1


@kernel
def _is_same(one: Bytes, first: int, other: Bytes, other_first: int, size: int) -> bool:
    offset = 0
    while (
        offset < size and one[np.uint64(first + offset)] == other[np.uint64(other_first + offset)]
    ):
        offset += 1
    return offset == size


@kernel
def _unquote(strings: _Spans, kinds: Bytes, out: Bytes, starts: Ints) -> None:
    """Write each string's own bytes and a NUL."""
    for row in range(len(kinds)):
        first = strings.firsts[row] + 1
        end = max(first, strings.ends[row] - 1)
        if kinds[row] == _ESCAPED:
            size = _unescape(strings.data, first, end, out, starts[row])
        else:
            source, target, size = strings.data[first:end], out[starts[row] :], starts[row]
            for offset in range(len(source)):
                target[offset] = source[offset]
            size += len(source)
        out[size], starts[row + 1] = 0, size + 1


@kernel
def _unescape(data: Bytes, at: int, end: int, out: Bytes, size: int) -> int:
    """Append a valid string's characters to `out` as UTF-8, and return its new size."""
    while at < end:
        if data[np.uint64(at)] != _BACKSLASH:
            out[np.uint64(size)] = data[np.uint64(at)]
            at, size = at + 1, size + 1
            continue
        at, character = _escape(data, at, end)
        more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000)
        out[size] = (0xFF80 >> more & 0xFF if more else 0) | character >> 6 * more
        for byte in range(1, more + 1):
            out[size + byte] = 0x80 | character >> 6 * (more - byte) & 0x3F
        size += more + 1
    return size
