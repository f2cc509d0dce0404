"""The cells of `--numbers` fields: amounts as people write them."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache

from oddpair.encode.categories import is_among
from oddpair.encode.records import Records, UnreadableError

_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}((,\d{2,3})*,\d{3})(\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+")
_THOUSANDS_GAP = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_DIGIT = re.compile(r"\d")
_LONGEST = 100


@lru_cache(maxsize=1 << 14)
def amount(cell: str) -> float | None:
    """Return a cell's number, or None for a word. Raises `UnreadableError` for anything between.

    >>> [amount(cell) for cell in ("-3", "$1,250.50", "12,5 %", "(40)", "timeout")]
    [-3.0, 1250.5, 12.5, -40.0, None]
    """
    if not _DIGIT.search(cell):
        return None
    text = " ".join(cell.split())
    text = text if len(text) > _LONGEST or _PLAIN.fullmatch(text) else _plain(text)
    if len(text) > _LONGEST or not _PLAIN.fullmatch(text) or math.isinf(float(text)):
        raise UnreadableError("holds digits that are not one number, such as a unit or a date")
    return float(text)


def note_non_numbers(
    records: Records, name: str, cells: Sequence[str | list[str]], missing: Collection[str]
) -> None:
    """Add the records whose cells `amount` refuses to `records.faults`."""

    def check(cell: str | list[str]) -> None:
        for value in [cell] if isinstance(cell, str) else cell:
            is_plain = value.isdecimal() and len(value) <= _LONGEST
            if not is_plain and not (missing and is_among(value, missing)):
                amount(value)

    records.converted(name, check, None, cells)


def _plain(cell: str) -> str:
    signs = (sign for sign in cell if sign not in "%\0" and unicodedata.category(sign) != "Sc")
    text = _THOUSANDS_GAP.sub("", "".join(signs).strip()).replace("\N{MINUS SIGN}", "-")
    if text.startswith("(") and text.endswith(")"):  # An accountant's negative.
        text = "-" + text[1:-1].strip()
    if _GROUPED.fullmatch(text):
        return text.replace(",", "")
    return text.replace(".", "").replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text
