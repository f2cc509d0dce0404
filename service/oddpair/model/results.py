"""The list that the Python API returns."""

from collections.abc import Iterable
from datetime import datetime
from html import escape
from importlib import import_module
from typing import Any, SupportsIndex, TypeVar, overload

from oddpair.model.controls import printable
from oddpair.model.errors import OddpairError
from oddpair.model.output import Output, Row
from oddpair.model.tabular import columns_of
from oddpair.model.wording import phrase

Shown = TypeVar("Shown", bound=Output)
MOST_SHOWN = 100
_ALERT_CELLS = ("time", "kind", "summary")
_UNSHOWN = ("fields", "marginals", "paths", "model")


class Results(list[Shown]):
    """A list of rows or alerts that can become a data frame, and is a table in a notebook.

    A slice or a sum of them is one too, and `Results(...)` makes one of any that you have picked.

    >>> Results([]).to_pandas().shape
    (0, 9)
    """

    def __init__(self, rows: Iterable[Shown] = (), shape: type[Output] = Row) -> None:
        """`shape` gives a frame its columns while there are no rows."""
        super().__init__(rows)
        self._shape = shape

    def to_pandas(self) -> Any:
        """Return a `pandas.DataFrame`, with a line for each row."""
        return _library("pandas").DataFrame(columns_of(self, self._shape))

    def to_polars(self) -> Any:
        """Return a `polars.DataFrame`, with a line for each row."""
        columns = columns_of(self, self._shape)
        # Given rows, polars looks at all of them for the types of nested values.
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return _library("polars").DataFrame(rows or columns, infer_schema_length=None)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Shown: ...
    @overload
    def __getitem__(self, index: slice) -> "Results[Shown]": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Shown | Results[Shown]":
        if isinstance(index, slice):
            return Results(super().__getitem__(index), self._shape)
        return super().__getitem__(index)

    def __add__(self, other: list[Any]) -> "Results[Any]":
        return Results(super().__add__(other), self._shape)

    def _repr_html_(self) -> str | None:
        if not all(isinstance(row, Output) for row in self):
            return None  # The notebook then shows a plain list.
        rows = list(map(_cells, self[:MOST_SHOWN]))
        headings = list(dict.fromkeys(heading for row in rows for heading in row))
        head = "".join(f"<th>{heading}</th>" for heading in headings)
        lines = ("".join(_cell(row.get(heading)) for heading in headings) for row in rows)
        body = "".join(f"<tr>{line}</tr>" for line in lines)
        note = f"The first {len(rows)} of {len(self):,} rows." * (len(self) > len(rows))
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" * bool(rows)
        # Without these classes, a notebook sets the text between two dollar signs as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{table}'
            f"<p>{note if rows else 'No rows.'}</p></div>"
        )


def _cells(row: Output) -> dict[str, Any]:
    cells = {name: value for name, value in row if value is not None and name not in _UNSHOWN}
    if "summary" in cells:
        return {name: cells[name] for name in _ALERT_CELLS if name in cells}
    if isinstance(row, Row):
        cells["items"] = phrase(row.items, row.fields, row.relation)
    return cells


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return f"<td>{value:,.0f}</td>" if abs(value) >= 1000 else f"<td>{value:.4g}</td>"
    if isinstance(value, datetime):
        value = f"{value:%F %T}"
    lines = value if isinstance(value, list) else [value or ""]
    text = "<br>".join(escape(printable(str(line))) for line in lines)
    return f'<td style="text-align: start" dir="auto">{text}</td>'


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise OddpairError(
            f"That needs {name}, which is not installed: pip install {name}"
        ) from None
