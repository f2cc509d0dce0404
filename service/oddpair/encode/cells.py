"""The values in one cell, however a program or a person has listed them."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from numbers import Real
from typing import Any

from oddpair.encode.columns import ListColumn
from oddpair.encode.records import Records, UnreadableError, as_text_value
from oddpair.encode.strings import Integers, Strings

Cell = str | list[str]

_LONGEST_LIST = 1_000_000
_USUAL_SEPARATORS = r"[,;|\t]"
_SPLIT = re.compile(_USUAL_SEPARATORS).split
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
# [a,b] and {a,b}; or ("a","b"), perhaps with a name before it, as in R's c("a","b").
_WRAPPED = re.compile(
    rf"""\[([^\[\]]*+)\] | \{{([^{{}}]*+)\}} | \(((?=.*[,;|])[^()]*+)\)
       | (?:c|set|frozenset|list|array)?\([\[{{]?((?:\s*+{_QUOTED}\s*+,?)++)[\]}}]?\)
    """,
    re.VERBOSE | re.DOTALL,
)
_ALL_QUOTED = re.compile(rf"(?:{_QUOTED}[\s,]*+)++")
_MAY_BE_WRAPPED = re.compile(r"""[\[{("']""").search


def cells_of(
    records: Records, name: str, separator: str | None, *, is_list: bool
) -> Sequence[Cell]:
    """Return `as_cell` of each value of a field, and note the records where that fails."""
    values = records.columns[name]
    is_plain = not separator and not is_list
    if is_plain and (plain := _as_written(values) or records.strings(name)) is not None:
        return plain
    if (
        not separator
        and isinstance(values, ListColumn)
        and (members := _as_written(values.members))
    ):
        return ListColumn(values.starts, members)
    return records.converted(name, partial(as_cell, separator=separator, is_list=is_list), "")


def _as_written(values: Sequence[Any]) -> Strings | None:
    values = values.digits if isinstance(values, Integers) else values
    return values if isinstance(values, Strings) else None


def as_cell(value: Any, separator: str | None, *, is_list: bool) -> Cell:
    """Return a field's value or values as text. Raises `UnreadableError` for any other shape."""
    if isinstance(value, str):
        return split(value, separator) if is_list or separator else value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(map(as_text_value, value))
    if is_list and isinstance(value, Mapping) and value and (held := _held(value)) is not None:
        return held
    if not isinstance(value, list | tuple):
        return as_text_value(value)
    members = list(map(as_text_value, value))
    return [part for text in members for part in split(text, separator)] if separator else members


def split(text: str, separator: str | None) -> list[str]:
    """Return the members of a list that is written as text."""
    if len(text) > _LONGEST_LIST:
        raise UnreadableError(f"is longer than {_LONGEST_LIST:,} characters")
    if _MAY_BE_WRAPPED(text):
        return _members(text.strip(), separator)
    return [part.strip() for part in (text.split(separator) if separator else _SPLIT(text))]


def _members(text: str, separator: str | None) -> list[str]:
    if wrapped := _WRAPPED.fullmatch(text):
        inner = wrapped[wrapped.lastindex or 0].strip()
        # numpy writes ['a' 'b'], which Python would read as one string.
        if not inner or _ALL_QUOTED.fullmatch(inner):
            return list(map(_unquoted, re.findall(_QUOTED, inner)))
    if text[0] + text[-1] in ("[]", "{}") and (parsed := _parsed(text)) is not None:
        return parsed
    found = _member_pattern(separator).findall(inner if wrapped else text)
    return [_unquoted(quoted) if quoted else bare.strip() for quoted, bare in found]


def _parsed(text: str) -> list[str] | None:
    """Tables hold lists as JSON or, when pandas saved them, as Python."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = parse(text)
            cell = as_cell(value, None, is_list=True)
            return [cell] if isinstance(cell, str) else cell
    return None


@cache
def _member_pattern(separator: str | None) -> re.Pattern[str]:
    """A member is quoted only if the quotes enclose all of it, unlike those of `7" pan`."""
    between = re.escape(separator) if separator else _USUAL_SEPARATORS
    end = rf"(?:{between}|\Z)"
    return re.compile(rf"(?!\Z)(?: *+({_QUOTED}) *{end}|(.*?){end})", re.DOTALL)


def _unquoted(text: str) -> str:
    if "\\" in text:
        with suppress(ValueError, SyntaxError):
            return str(json.loads(text) if text[0] == '"' else ast.literal_eval(text))
    return text[1:-1]


def _held(amounts: Mapping[Any, Any]) -> list[str] | None:
    """Read {"tea": 2, "jam": false}, or return None if it holds anything but amounts."""
    if not all(amount is None or isinstance(amount, Real) for amount in amounts.values()):
        return None
    return [str(item) for item, amount in amounts.items() if amount and amount > 0]
