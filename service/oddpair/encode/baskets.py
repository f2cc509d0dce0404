"""Baskets as tables hold them: a list in one cell, an item to a column, or a column to an item."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from oddpair.encode.cells import Cell, cells_of
from oddpair.encode.records import Records, UnreadableError, as_text_value
from oddpair.encode.words import loose_key
from oddpair.settings import RecordSettings

_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "t", "x", "✓", "✔", "wahr", "vrai", "ja", "oui"), 1.0),
    **dict.fromkeys(("false", "no", "n", "f", "-", "?", "falsch", "faux", "nein", "non"), 0.0),
    **dict.fromkeys(("na", "n/a", "nan", "null"), 0.0),
}
_NUMBER = re.compile(r"-?\d{1,15}(?:[.,]\d+)?(?:[eE][+-]\d\d?)?")


class BasketReader:
    """Reads all the `--basket` fields of a record as one basket.

    Each record is judged alone, so that it is read alike in any batch and from any source.
    """

    def __init__(self, settings: RecordSettings, missing: Collection[str]) -> None:
        self._names, self._kind = settings.basket, settings.basket_cells
        self._separator, self._missing = settings.separator, missing
        self._is_grouped = settings.group_by is not None
        # Headings such as item1 and item2 name places in the basket, and not its items.
        self._are_places = len({re.sub(r"\d+", "", name).casefold() for name in self._names}) == 1

    def read(self, records: Records) -> Sequence[Cell]:
        """Return each record's items, and note those that cannot be read in `records.faults`."""
        columns = [cells_of(records, name, self._separator, is_list=True) for name in self._names]
        if self._kind != "amounts" and len(columns) == 1:
            return columns[0]
        rows = zip(*(records.columns[name] for name in self._names), strict=True)
        baskets: list[Cell] = []
        for index, (row, *cells) in enumerate(zip(rows, *columns, strict=True)):
            try:
                baskets.append(self._basket(row, cells))
            except UnreadableError as error:
                records.faults.setdefault(index, str(error))
                baskets.append("")
        return baskets

    def _basket(self, row: Sequence[Any], cells: list[Cell]) -> list[str]:
        if self._kind != "items" and (filled := self._filled(row)):
            texts = [text for _, text in filled]
            if self._kind == "amounts" or self._are_amounts(texts):
                for name, text in filled:
                    if _amount(text) is None:
                        raise UnreadableError(f"field {name!r} holds {text[:40]!r}, not an amount")
                return [name for name, text in filled if (_amount(text) or 0) > 0]
        return [item for cell in cells for item in ([cell] if isinstance(cell, str) else cell)]

    def _filled(self, row: Sequence[Any]) -> list[tuple[str, str]]:
        """Return the heading and text of each filled cell, or nothing if any holds a list."""
        filled = []
        for name, value in zip(self._names, row, strict=True):
            if isinstance(value, str):
                texts = [value]
            elif self._is_grouped and isinstance(value, list):
                texts = list(map(as_text_value, value))
            elif isinstance(value, Collection):
                return []
            else:
                texts = [as_text_value(value)]
            for text in filter(None, map(str.strip, texts)):
                if not self._missing or loose_key(text) not in self._missing:
                    filled.append((name, text))
        return filled

    def _are_amounts(self, texts: list[str]) -> bool:
        """Tell `1,0,1` from the numbers of products. Raises if nothing shows which they are."""
        amounts = list(map(_amount, texts))
        flags = amounts.count(0) + amounts.count(1)
        if self._are_places:
            repeats = len(set(texts)) < len(texts) and not self._is_grouped
            is_full = len(texts) >= len(self._names)
            are_letters = all(len(text) == 1 and text.isalpha() for text in texts)
            return flags == len(texts) and (repeats or (is_full and not are_letters))
        if None in amounts:
            return flags * 2 > len(texts) and any(map(_NUMBER.fullmatch, texts))
        if flags == len(texts) or 0 in amounts:
            return True
        raise UnreadableError(
            "the --basket cells hold numbers, which may be items or amounts of their column's "
            "item. Pass --basket-cells items or --basket-cells amounts"
        )


def _amount(text: str) -> float | None:
    return _short_amount(text) if len(text) < 32 else None


@lru_cache(4096)
def _short_amount(text: str) -> float | None:
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else _TRUTHS.get(text.lower())
