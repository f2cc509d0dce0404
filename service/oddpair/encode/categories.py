"""Cells of columns and baskets to tokens."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from oddpair.encode.bags import FIELD_SHIFT, Draft
from oddpair.encode.cells import Cell
from oddpair.encode.columns import Coded, ListColumn
from oddpair.encode.markup import without_colours
from oddpair.encode.numbering import Numbering
from oddpair.encode.strings import Strings, as_strings
from oddpair.encode.words import loose_key
from oddpair.runtime.arrays import Growing, Ints, starts_of
from oddpair.runtime.compiled import kernel

LONGEST_VALUE = 1000
_EMPTY, _OVERLONG = -1, -2

_WHOLE_NUMBER = re.compile(r"-?\d+\.0")


def value_key(field: int, value: str, *, exact: bool) -> str:
    if exact:
        return f"{field}:{value}"
    # Frames write 12 as 12.0 in a column that has gaps.
    return f"{field}:{loose_key(value[:-2] if _WHOLE_NUMBER.fullmatch(value) else value)}"


def field_of(key: str) -> int:
    return int(key.partition(":")[0])


class Categories:
    """Encodes the cells of some columns. Each distinct value is worked on once, and remembered."""

    def __init__(self, missing: Collection[str], *, exact: bool, remembered: int) -> None:
        self._missing = missing
        self._exact = exact
        self._remembered = remembered
        self._start_afresh()

    def encode(self, columns: Sequence[Sequence[Cell]]) -> Draft:
        """Tokens come record by record and, within one, column by column."""
        known = self._values.values()
        if sum(3 * values.count + values.size // 16 for values in known) > self._remembered:
            self._start_afresh()
        flat = list(map(_flattened, columns))
        codes = [self._coded(field, values) for field, (values, _) in enumerate(flat)]
        sizes, all_codes = np.stack([sizes for _, sizes in flat]), np.concatenate(codes)
        starts, (tokens, marks) = starts_of(sizes[0]), np.empty((2, len(all_codes)), np.int64)
        _interleave(all_codes, starts_of(sizes.sum(axis=1)), sizes, starts, tokens, marks)
        tokens, marks = tokens[: starts[-1]], marks[: starts[-1]] << FIELD_SHIFT
        overlong = int(np.count_nonzero(all_codes == _OVERLONG))
        return Draft(starts, tokens, marks, self._spellings, self._keys, overlong)

    def _start_afresh(self) -> None:
        self._values: dict[int, Numbering] = defaultdict(lambda: Numbering("\0"))
        self._codes: dict[int, Growing] = defaultdict(lambda: Growing(np.int64))
        self._spellings: list[str] = []
        self._keys: list[str] = []

    def _coded(self, field: int, values: Strings) -> Ints:
        numbering, codes = self._values[field], self._codes[field]
        numbers = numbering.number(values)
        new = numbering.listed_since(len(codes.values))
        new = new if self._exact else list(map(_tidied, new))
        lengths = np.array([_length(text, self._missing) for text in new], np.int64)
        is_item = (lengths > 0) & (lengths <= LONGEST_VALUE)
        indexes = np.cumsum(is_item) - 1 + len(self._spellings)
        codes.extend(np.where(is_item, indexes, np.where(lengths, _OVERLONG, _EMPTY)))
        spellings = list(compress(new, is_item.tolist()))
        self._keys += [value_key(field, text, exact=self._exact) for text in spellings]
        self._spellings += spellings
        return codes.values[numbers]


@kernel
def _interleave(
    codes: Ints, next_of: Ints, sizes: Ints, starts: Ints, tokens: Ints, fields: Ints
) -> None:
    """Turn codes that come column by column into tokens that come record by record."""
    size = 0
    for record in range(len(starts) - 1):
        for field in range(len(sizes)):
            for _ in range(sizes[field, record]):
                tokens[size], fields[size] = codes[next_of[field]], field
                size += tokens[size] >= 0
                next_of[field] += 1
        starts[record + 1] = size


def _tidied(value: str) -> str:
    """Exports of fixed width pad a value with NULs."""
    return " ".join(without_colours(value).strip("\0").split())


def _length(text: str, missing: Collection[str]) -> int:
    """A placeholder is as good as empty."""
    return len(text) if text.strip() and not (missing and is_among(text, missing)) else 0


def is_among(value: Any, keys: Collection[str]) -> bool:
    return isinstance(value, str) and len(value) <= LONGEST_VALUE and loose_key(value) in keys


def _flattened(cells: Sequence[Any]) -> tuple[Strings, Ints]:
    """Return the values of some cells, and how many each has."""
    if isinstance(cells, Coded):
        used = Coded.of(cells)
        values, sizes = _flattened(list(used.values))
        cells = ListColumn(starts_of(sizes), values).take(used.indexes)
    if isinstance(cells, ListColumn):
        return as_strings(cells.members), np.diff(cells.starts)
    if (plain := Strings.of(cells)) is not None:
        return plain, np.ones(len(cells), np.int64)
    lists = [[cell] if isinstance(cell, str) else cell for cell in cells]
    return as_strings(list(chain.from_iterable(lists))), np.fromiter(map(len, lists), np.int64)
