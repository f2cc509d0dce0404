"""Cells of columns and baskets to tokens."""

import ast
import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any

import numpy as np

from oddpair.arrays import label, starts_of
from oddpair.items.bags import FIELD_SHIFT, Draft
from oddpair.items.records import UnreadableError, as_text_value
from oddpair.items.words import loose_key

LONGEST_VALUE = 1000
_LONGEST_LIST = 1_000_000

Cell = str | list[str]
_WHOLE_NUMBER = re.compile(r"-?\d+\.0")
_USUAL_SEPARATORS = re.compile("[,;|]")


def as_cell(value: Any, separator: str | None, *, is_list: bool) -> Cell:
    """Return a field's value or values as text. Raises `UnreadableError` for any other shape."""
    if isinstance(value, str):
        return _split(value, separator) if is_list or separator else value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(map(as_text_value, value))
    if not isinstance(value, list | tuple):
        return as_text_value(value)
    members = list(map(as_text_value, value))
    return [part for text in members for part in _split(text, separator)] if separator else members


def value_key(field: int, value: str, *, exact: bool) -> str:
    if exact:
        return f"{field}:{value}"
    # Frames write 12 as 12.0 in a column that has gaps.
    return f"{field}:{loose_key(value[:-2] if _WHOLE_NUMBER.fullmatch(value) else value)}"


def field_of(key: str) -> int:
    return int(key.partition(":")[0])


def encode_cells(columns: Sequence[list[Cell]], missing: Collection[str], *, exact: bool) -> Draft:
    """Encode the cells of some columns, record by record and, within one, column by column."""
    spellings: list[str] = []
    fields: list[int] = []
    tokens, records = [], []
    for field, cells in enumerate(columns):
        values, sizes = _flattened(cells)
        numbers = dict(zip(dict.fromkeys(values), count(len(spellings))))
        tokens.append(np.fromiter(map(numbers.__getitem__, values), np.int64, len(values)))
        records.append(np.repeat(np.arange(len(cells)), sizes))
        spellings += numbers if exact else [" ".join(value.split()) for value in numbers]
        fields += [field] * len(numbers)
    token, record = np.concatenate(tokens), np.concatenate(records)
    lengths = np.array([_length(text, missing) for text in spellings], np.int64)[token]
    kept = np.flatnonzero((lengths > 0) & (lengths <= LONGEST_VALUE))
    kept = kept[np.argsort(record[kept], kind="stable")]
    used, places = label(token[kept])
    return Draft(
        starts_of(np.bincount(record[kept], minlength=len(columns[0]))),
        places,
        np.array(fields, np.int64)[token[kept]] << FIELD_SHIFT,
        [spellings[number] for number in used.tolist()],
        [value_key(fields[number], spellings[number], exact=exact) for number in used.tolist()],
        int(np.count_nonzero(lengths > LONGEST_VALUE)),
    )


def _length(text: str, missing: Collection[str]) -> int:
    """A placeholder is as good as empty."""
    return len(text) if text.strip() and not (missing and is_among(text, missing)) else 0


def is_among(value: Any, keys: Collection[str]) -> bool:
    return isinstance(value, str) and len(value) <= LONGEST_VALUE and loose_key(value) in keys


def _flattened(cells: list[Any]) -> tuple[list[str], list[int] | int]:
    if list not in set(map(type, cells)):
        return cells, 1
    lists = [[cell] if isinstance(cell, str) else cell for cell in cells]
    return list(chain.from_iterable(lists)), list(map(len, lists))


def _split(text: str, separator: str | None) -> list[str]:
    if len(text) > _LONGEST_LIST:
        raise UnreadableError(f"is longer than {_LONGEST_LIST:,} characters")
    if text.startswith("[") and text.endswith("]"):
        # Tables hold lists as JSON or, when pandas saved them, as Python.
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return list(map(as_text_value, parse(text)))
    parts = text.split(separator) if separator else _USUAL_SEPARATORS.split(text)
    return [part.strip() for part in parts]
