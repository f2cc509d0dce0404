"""Finding a table's delimiter and its headings, below whatever title it has."""

import csv
import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from oddpair.encode.words import loose_key

LONGEST_CELL = 2 << 20
SEARCHED_ROWS = 30
_DELIMITERS = ",;\t|"

Row = Sequence[str]


class Header(NamedTuple):
    """A table's headings and delimiter, and how much of the file they take."""

    headings: list[str]
    delimiter: str
    is_padded: bool
    """Whether a space follows each delimiter."""
    length: int
    """How many characters come before the first record."""


def find_header(opening: str, fields: Sequence[str]) -> Header:
    """Take the delimiter that reveals the most fields, or else the most headings."""
    lines = io.StringIO(opening, newline="").readlines(1 << 20)
    headers = [_header(lines, delimiter, fields) for delimiter in _DELIMITERS]
    return max(headers, key=lambda one: (named_in(one.headings, fields), _filled(one.headings)))


def named_in(row: Row, fields: Iterable[str]) -> int:
    return len(set(map(loose_key, row)) & set(map(loose_key, fields)))


def header_row(rows: Sequence[Row], fields: Sequence[str]) -> int:
    """Return the index of the row that names the most fields, or else of the first full one."""
    filled = [0 if row and row[0].startswith("# ") else _filled(row) for row in rows]
    widest = max(filled)
    is_full = [count * 2 > widest for count in filled]
    # Once the table has begun, a cell that spells a field's name is data.
    last = next((at for at in range(len(rows)) if all(is_full[at : at + 3])), len(rows) - 1)
    indexes: list[int] = [*range(last + 1)]
    indexes += [at for at in (last + 1, last + 2) if at < len(rows) and filled[at] > filled[at - 1]]
    fits = [(named_in(rows[at], fields), is_full[at]) for at in indexes]
    return indexes[fits.index(max(fits))]


def _header(lines: list[str], delimiter: str, fields: Sequence[str]) -> Header:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):
        for row in islice(filter(_filled, reader), SEARCHED_ROWS):
            rows.append([cell.strip() for cell in row])
            ends.append(reader.line_num)
    if not rows:
        return Header([], delimiter, False, 0)
    index = header_row(rows, fields)
    is_padded = f"{delimiter} " in lines[ends[index] - 1]
    below = rows[index + 1] if index + 1 < len(rows) else []
    is_underlined = len(below) > 1 and not "".join(below).strip("-")
    end = ends[index + is_underlined]
    return Header(rows[index], delimiter, is_padded, sum(map(len, lines[:end])))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip(_DELIMITERS + " ")) for cell in row)
