"""The queries of the JSON API. The routes, the child process and OpenAPI all read this table."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_origin

from pydantic import Field

from oddpair.model.digest import Digest
from oddpair.model.errors import SettingsError, suggestion
from oddpair.model.output import Explanation, MissingRow, Output, Period, RisingRow, Row
from oddpair.model.spreadsheets import as_csv
from oddpair.model.tabular import flattened
from oddpair.queries.atlas import MapOptions, Place, atlas
from oddpair.queries.base import Queries
from oddpair.queries.chains import Chain, chains
from oddpair.queries.items import Item, SearchOptions, search
from oddpair.queries.records import RecordPage, records_page
from oddpair.queries.series import Series, SeriesOptions, series
from oddpair.settings.base import Model, Options, flag, option, validated
from oddpair.settings.queries import (
    DigestOptions,
    MissingOptions,
    ModelOptions,
    RecordOptions,
    TopOptions,
)

MOST_ROWS = 1000
Lane = Literal["quick", "slow"]
Found = TypeVar("Found")


class Rows(Output, Generic[Found]):
    """The rows that answer a query, and how many records they are based on."""

    records: int = Field(description="How many records the answer rests on.")
    rows: list[Found]


class Ranked(Period):
    """The highest-scoring tuples of a period."""

    rows: list[RisingRow | Row]
    left_out: list[tuple[str, str]] = Field(
        description="Pairs of columns of which one determines the other. `between` ranks them."
    )
    note: str | None = Field(description="Why there are no rows, if `item` is never counted.")


class ExplainOptions(ModelOptions):
    """Which tuple to explain, and the model that predicts it."""

    items: list[str] = option(..., "ITEM", "each item of the tuple", min_length=1, max_length=3)


class Query(NamedTuple):
    """One query of the JSON API: its options, its answer and the function that runs it."""

    summary: str
    options: type[Options]
    answer: type[Output]
    lane: Lane
    """Slow queries have a process of their own, so that they hold up no quick one."""
    run: Callable[[Queries, Any], Output]


def _top(queries: Queries, options: TopOptions) -> Ranked:
    rows = queries.top(**dict(options))
    period = queries.period(options.since, options.until, options.where)
    view = queries.view(ranking=False)
    note = view.why_uncounted(options.item) if options.item and not rows else None
    return Ranked(**dict(period), rows=rows, left_out=queries.left_out(options), note=note)


def _digest(queries: Queries, options: DigestOptions) -> Digest:
    return queries.digest(**dict(options))


def _explain(queries: Queries, options: ExplainOptions) -> list[Explanation]:
    return queries.explain(*options.items, **options.model_dump(exclude={"items"}))


def _listing(
    summary: str, options: type[Options], row: type[Output], lane: Lane, find: Callable[..., Any]
) -> Query:
    answer = Rows[row]  # type: ignore[valid-type]

    def run(queries: Queries, asked: Options) -> Output:
        return answer(rows=find(queries, asked), records=queries.view(ranking=False).counts.records)

    return Query(summary, options, answer, lane, run)


def _on_view(query: Callable[..., Found]) -> Callable[[Queries, Any], Found]:
    return lambda queries, options: query(queries.view(ranking=False), options)


QUERIES = {
    "top": Query("The highest-scoring tuples", TopOptions, Ranked, "quick", _top),
    "items": _listing("Items by a part of a name", SearchOptions, Item, "quick", _on_view(search)),
    "series": Query("A tuple's counts over time", SeriesOptions, Series, "quick", _on_view(series)),
    "records": Query(
        "A tuple's or an alert's records",
        RecordOptions,
        RecordPage,
        "quick",
        _on_view(records_page),
    ),
    "digest": Query("The stories of a period", DigestOptions, Digest, "quick", _digest),
    "missing": _listing("Under-occurring pairs", MissingOptions, Chain, "slow", chains),
    "explain": _listing("A tuple's reasons", ExplainOptions, Explanation, "slow", _explain),
    "map": _listing("The commonest items, on a map", MapOptions, Place, "slow", _on_view(atlas)),
}


TABLES: dict[str, type[Output]] = {"top": Row, "missing": MissingRow}
"""The queries that can be answered as CSV, with the columns that the command line prints."""


def csv_of(name: str, answer: Any) -> bytes:
    """`answer` is the query's own model."""
    rows = [
        MissingRow.model_construct(**dict(row)) if isinstance(row, Chain) else row
        for row in answer.rows
    ]
    return as_csv(flattened(rows, TABLES[name]))


def read_options(model: type[Model], parameters: Iterable[tuple[str, str]]) -> Model:
    """Build options from a query string. Only a list may be given more than once."""
    values: dict[str, Any] = {}
    for name, value in parameters:
        if name not in model.model_fields:
            hint = suggestion(name, model.model_fields)
            raise SettingsError(f"There is no parameter {name!r}.{hint}")
        if get_origin(model.model_fields[name].annotation) is list or name == "where":
            values.setdefault(name, []).append(value)
        elif values.setdefault(name, value) != value:
            raise SettingsError(f"{name} is given twice.")
    for name, field in model.model_fields.items():
        if field.is_required() and name not in values:
            raise SettingsError(f"The parameter {name} is needed.")
    options = validated(model, values)
    if getattr(options, "limit", 0) > MOST_ROWS:
        raise SettingsError(
            f"limit cannot be over {MOST_ROWS}. The command line has no such bound."
        )
    return options


def without_flags(message: str, model: type[Options]) -> str:
    """Call a query's options in a message as the query string does."""
    names = {flag(name): name for name in model.model_fields}
    return re.sub(r"(?<!\S)--[a-z-]+", lambda match: names.get(match[0], match[0]), message)
