"""Cells of columns and baskets to tokens."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any

import numpy as np

from oddpair.arrays import label, starts_of
from oddpair.items.bags import FIELD_SHIFT, Draft
from oddpair.items.records import UnreadableError, describe, is_nothing
from oddpair.items.words import folded

LONGEST_VALUE = 1000

Cell = str | list[str]
_USUAL_SEPARATORS = re.compile("[,;|]")


def as_cell(value: Any, separator: str | None, *, is_list: bool) -> Cell:
    """Return a field's value or values as text. Raises `UnreadableError` for any other shape."""
    if isinstance(value, str):
        return _split(value, separator) if is_list or separator else value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(map(_as_text, value))
    return list(map(_as_text, value)) if isinstance(value, list | tuple) else _as_text(value)


def value_key(field: int, value: str, *, exact: bool) -> str:
    return f"{field}:{value if exact else ' '.join(folded(value).split())}"


def field_of(key: str) -> int:
    return int(key.partition(":")[0])


def encode_cells(columns: Sequence[list[Cell]], *, exact: bool) -> Draft:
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
    lengths = np.array([len(text) if text.strip() else 0 for text in spellings], np.int64)[token]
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


def _flattened(cells: list[Any]) -> tuple[list[str], list[int] | int]:
    if list not in set(map(type, cells)):
        return cells, 1
    lists = [[cell] if isinstance(cell, str) else cell for cell in cells]
    return list(chain.from_iterable(lists)), list(map(len, lists))


def _split(text: str, separator: str | None) -> list[str]:
    if text.startswith("[") and text.endswith("]"):
        # Tables hold lists as JSON or, when pandas saved them, as Python.
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return list(map(_as_text, parse(text)))
    parts = text.split(separator) if separator else _USUAL_SEPARATORS.split(text)
    return [part.strip() for part in parts]


def _as_text(value: Any) -> str:
    if is_nothing(value):
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dict | list | tuple | set | bytes):
        raise UnreadableError(f"holds {describe(value)}, not a value or a list of values")
    return str(value)
