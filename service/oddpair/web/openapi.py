"""The API's description, made from the models of its options and answers."""

from functools import cache
from typing import Any

from pydantic import Field
from pydantic.json_schema import models_json_schema

from oddpair.model.output import Output
from oddpair.queries.series import Series
from oddpair.serving.commands import STILL_WAITING
from oddpair.settings.base import Options
from oddpair.settings.queries import AlertOptions
from oddpair.web.alerts import AlertPage, ChartOptions, StreamOptions
from oddpair.web.catalogue import MOST_ROWS, QUERIES, TABLES
from oddpair.web.source import Status
from oddpair.web.writing import WRITES, ListedEntries, Written

_REFUSALS = {
    "400": "A parameter is at fault.",
    "401": "The token is absent or wrong.",
    "403": "The request is from another site, or the server needs a token and has none.",
    "404": "There is no such alert.",
    "409": "There are too few records so far.",
    "429": "Too many queries or streams are open.",
    "503": "The query ran out of time or memory, or the state cannot be read.",
}
_EVENTS = "Each event's `id` is an alert's number, and its `data` is the alert, as JSON."


class Refusal(Output):
    """The body of an error response."""

    error: str = Field(description="The cause, for a person.")


@cache
def description() -> dict[str, Any]:
    endpoints: dict[str, tuple[str, type[Options], type[Output]]] = {
        "state": ("The state as of its last commit", Options, Status),
        "alerts": ("Alerts by word, kind and date", AlertOptions, AlertPage),
        "alerts/series": ("An alert's counts over time", ChartOptions, Series),
        "lists": ("The mute and watch lists", Options, ListedEntries),
        **{name: (query.summary, query.options, query.answer) for name, query in QUERIES.items()},
    }
    models: list[type[Output]] = [
        Refusal,
        Written,
        *(answer for _, _, answer in endpoints.values()),
    ]
    references, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    json = {
        model: {"application/json": {"schema": reference}}
        for (model, _), reference in references.items()
    }
    paths = {
        f"/api/{name}": _operation(name, summary, options, json[answer], json[Refusal])
        for name, (summary, options, answer) in endpoints.items()
    }
    for name in TABLES:
        answer = paths[f"/api/{name}"]["get"]["responses"]["200"]
        answer["content"] = answer["content"] | {"text/csv": {"schema": {"type": "string"}}}
    events = {"text/event-stream": {"schema": {"type": "string", "description": _EVENTS}}}
    paths["/api/alerts/stream"] = _operation(
        "alerts/stream", "Alerts as server-sent events", StreamOptions, events, json[Refusal]
    )
    for name, write in WRITES.items():
        operation = _operation(f"post/{name}", write.summary, Options, json[Written], json[Refusal])
        body = {"content": {"application/json": {"schema": write.body.model_json_schema()}}}
        post = operation["get"] | {"requestBody": body | {"required": True}}
        post["responses"]["202"] = {"description": STILL_WAITING, "content": json[Written]}
        paths.setdefault(f"/api/{name}", {})["post"] = post
    return {
        "openapi": "3.1.0",
        "info": {"title": "oddpair", "version": "1"},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(
    name: str, summary: str, options: type[Options], answer: object, refusal: object
) -> dict[str, Any]:
    responses = {"200": {"description": summary, "content": answer}}
    responses |= {code: {"description": why, "content": refusal} for code, why in _REFUSALS.items()}
    described = options.model_json_schema()
    parameters = [
        {
            "name": field,
            "in": "query",
            "required": field in described.get("required", ()),
            "description": schema["description"],
            "schema": schema
            | {"title": field}
            | ({"maximum": MOST_ROWS} if field == "limit" else {}),
        }
        for field, schema in described["properties"].items()
    ]
    parts = {"summary": summary, "parameters": parameters, "responses": responses}
    return {"get": {"operationId": name.replace("/", "_"), **parts}}
