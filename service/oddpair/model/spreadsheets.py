"""CSV that a spreadsheet opens properly, and in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable

from oddpair.model.controls import blanked

Cell = str | int | float | None

# A formula may start a cell, or follow what a spreadsheet of another locale takes to end one.
_FORMULA = re.compile(r"""(^|[;,"])(?=\s*[=+\-@＝＋－＠])""")


def as_csv(rows: Iterable[Iterable[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel guesses another encoding.


def as_cell(text: str) -> str:
    """Return one text as it stands in a line of `as_csv`."""
    return as_csv([[text]]).decode("utf-8-sig").removesuffix("\r\n")


def _inert(cell: Cell) -> Cell:
    return _FORMULA.sub(r"\1'", blanked(cell)) if isinstance(cell, str) else cell
