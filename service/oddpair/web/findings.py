"""What a report holds: the answers that the page would ask the API for."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from http import HTTPStatus
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oddpair.alerting.log import KEPT
from oddpair.model.errors import OddpairError, SettingsError, TooLittleDataError
from oddpair.model.output import Row
from oddpair.model.relations import RELATIONS, RelationName, Source
from oddpair.model.spreadsheets import as_cell
from oddpair.queries.atlas import MAPPED, MapOptions
from oddpair.queries.base import Queries
from oddpair.queries.items import commonest, described, typed_items
from oddpair.queries.leaders import Depths, leaders
from oddpair.queries.series import Chart, SeriesOptions, fill
from oddpair.runtime.children import ChildProcess, ChildStoppedError
from oddpair.settings.base import Options
from oddpair.settings.queries import AlertOptions, MissingOptions, TopOptions
from oddpair.settings.web import ReportOptions
from oddpair.sinks.redaction import redacted_alert
from oddpair.stream.view import View
from oddpair.web.alerts import chart_of, page
from oddpair.web.catalogue import QUERIES, csv_of
from oddpair.web.messages import QueryReply, QueryRequest, status_of
from oddpair.web.source import ALPHAS, StateReader

_DEPTHS = Depths(whole=20_000, top=200, item=15)
_MEMORY_FOR_TWO = 1 << 30
"""With so much memory, a second process makes the maps while this one finds the rest."""
_PAIRS = 200
_FIRST_PAIRS = 40
Json = dict[str, Any]


def findings(folder: Path, source: StateReader, queries: Queries, options: ReportOptions) -> Json:
    view, begun = queries.view(ranking=False), dict[str, Future[QueryReply]]()
    asked = {of: MapOptions.model_validate({"of": of}) for of in view.counts.joints if of in MAPPED}
    with ExitStack() as cleanup:
        if asked and view.memory_limit >= _MEMORY_FOR_TWO:
            child = ChildProcess("oddpair.web.child", folder, view.memory_limit // 2)
            cleanup.callback(child.close)
            for of, own in asked.items():
                begun[of] = child.submit(QueryRequest("map", own.model_dump_json(), -1), QueryReply)
        found = _all_but_maps(source, queries, options)
        maps = {of: _reply(begun.get(of)) or _answer(queries, "map", asked[of]) for of in asked}
    return found | {"map": maps}


def _reply(begun: Future[QueryReply] | None) -> Json | None:
    """Return a child's answer, if it has one. Any error then comes from this process."""
    with suppress(ChildStoppedError):
        if begun and begun.result().status == HTTPStatus.OK:
            return msgspec.json.decode(begun.result().body, type=Json)
    return None


def _all_but_maps(source: StateReader, queries: Queries, options: ReportOptions) -> Json:
    status = source.status()
    status = status.model_copy(update={"recent": options.since or status.recent})
    logged = msgspec.json.decode(page(source, AlertOptions(since=options.since, limit=KEPT)))
    alerts = _alerts(logged["rows"], options)
    view = queries.view(ranking=False)
    items = [
        item
        for name in view.counting.sources
        for item in described(view, name, commonest(view, name).ids[: options.partners])
    ]
    charts = {row["number"]: chart_of(source, row["number"]) for row in alerts}
    missing = {
        of: _answer(queries, "missing", MissingOptions.model_validate({"of": of, "limit": _PAIRS}))
        for of in status.relations
        if of in ("words", "basket", "columns")
    }
    gaps = [row for answer in missing.values() for row in answer.get("rows", [])[:_FIRST_PAIRS]]
    held = [(item.source, item.item) for item in items]
    held += _named([*(row["alert"] for row in alerts), *gaps]) if options.partners else []
    rankings = list(_rankings(queries, status.relations, status.recent, held))
    return {
        "state": status.model_dump(mode="json") | {"name": options.title or status.name},
        "alerts": alerts,
        "alerts_kept": logged["total"],
        "stop_words": view.stream.identity.stop_words if "text" in view.counting.sources else [],
        "series": _series(view, {number: chart for number, chart in charts.items() if chart}),
        "items": [item.model_dump() for item in items],
        "top": rankings,
        "cells": _cells(rankings),
        "missing": missing,
    }


def _alerts(logged: list[Json], options: ReportOptions) -> list[Json]:
    """Return the latest alerts of each kind, and the earlier ones of their stories."""
    rows, seen, stories = [], Counter[str](), set[str]()
    for row in logged:
        alert = row["alert"]
        seen[alert["kind"]] += 1
        if seen[alert["kind"]] <= options.cards or alert.get("story", "") in stories:
            stories.add(alert.get("story", alert["id"]))
            rows.append(
                row | {"alert": redacted_alert(alert, "none")} if options.no_examples else row
            )
    return rows


def _named(rows: list[Json]) -> Iterator[tuple[Source, str]]:
    """Yield the items of alerts or rows, and their links, as queries name them."""
    for row in rows:
        names = [*typed_items(row["items"], row.get("fields")), *row.get("links", ())]
        yield from zip(repeat(RELATIONS[row["relation"]].source), names)


def _answer(queries: Queries, name: str, options: Options) -> Json:
    try:
        answer = QUERIES[name].run(queries, options)
    except (SettingsError, TooLittleDataError) as error:
        return _refusal(error)
    table = {"csv": csv_of(name, answer).decode()} if name == "missing" else {}
    return answer.model_dump(mode="json") | table


def _cells(rankings: list[Json]) -> dict[str, str]:
    """Return the names that need more than quotes in a CSV file, each as it stands there."""
    rows = (row for ranking in rankings for row in ranking["rows"])
    names = {name for items, fields, *_ in rows for name in (*items, *(fields or ()))}
    cells = ((name, as_cell(name)) for name in sorted(names) if not name.isalnum())
    return {name: cell for name, cell in cells if cell != f'"{name}"'}


def _series(view: View, asked: dict[int, SeriesOptions]) -> dict[int, Json]:
    charts, refused = {}, {}
    for number, options in asked.items():
        try:
            charts[number] = Chart(view, options)
        except SettingsError as error:
            refused[number] = _refusal(error)
    fill(view, charts.values())
    return refused | {at: chart.series().model_dump(mode="json") for at, chart in charts.items()}


def _refusal(error: OddpairError) -> Json:
    return {"status": int(status_of(error)), "error": str(error)}


def _rankings(
    queries: Queries,
    relations: list[RelationName],
    recent: str | None,
    items: list[tuple[Source, str]],
) -> Iterator[Json]:
    """Yield, for each relation and period, the tuples from which the page ranks."""
    view = queries.view(ranking=False)
    by, found = view.counting.by, {named: view.find(*named) for named in dict.fromkeys(items)}
    channels = [item for source, item in found if source == "columns" and item.startswith(f"{by}=")]
    for since in dict.fromkeys([None, recent]):
        period = queries.period(since).model_dump(mode="json")
        for of in relations:
            own = {item: ids for (at, item), ids in found.items() if at == RELATIONS[of].source}
            # The others are several words, or a value that several columns have.
            plain = {item: ids[0][0] for item, ids in own.items() if list(map(len, ids)) == [1]}
            options, numbers = TopOptions(of=of, since=since), np.fromiter(plain.values(), np.int64)
            rows, is_whole = leaders(queries.view_for(options), options, numbers, ALPHAS, _DEPTHS)
            others = [] if is_whole else [item for item in own if item not in plain]
            for item in [*others, *(channels if by and of in ("words", "basket") else ())]:
                rows += _at_any_alpha(queries, item, of, since)
            held = None if is_whole else sorted(own)
            depths = {"held": held, "top_rows": _DEPTHS.top, "item_rows": _DEPTHS.item}
            yield {"of": of, "since": since, **period, **depths, "rows": _packed(rows)}


def _at_any_alpha(queries: Queries, item: str, of: RelationName, since: str | None) -> list[Row]:
    """Return every row that leads at some stop of the slider, for the page to rerank."""
    rows: list[Row] = []
    for alpha in ALPHAS:
        rows += (found := queries.top(item, of=of, since=since, alpha=alpha, limit=_DEPTHS.item))
        if len(found) < _DEPTHS.item:
            break
    return rows


def _packed(rows: list[Row]) -> list[tuple[object, ...]]:
    distinct = {(*row.items, *(row.fields or ())): row for row in rows}.values()
    return [(row.items, row.fields, row.observed, float(f"{row.expected:.6g}")) for row in distinct]
