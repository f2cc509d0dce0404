"""The routes of the JSON API."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from threading import Event

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from oddpair.model.errors import OddpairError, SettingsError, StateError
from oddpair.runtime.memory_demand import MemoryDemand
from oddpair.serving.commands import STILL_WAITING, send_command
from oddpair.settings.base import Model, Options
from oddpair.settings.queries import AlertOptions
from oddpair.web import alerts
from oddpair.web.catalogue import QUERIES, TABLES, csv_of, read_options, without_flags
from oddpair.web.guard import Guard
from oddpair.web.messages import status_of
from oddpair.web.openapi import description
from oddpair.web.pool import QueryPool
from oddpair.web.source import StateReader
from oddpair.web.writing import LONGEST_BODY, WRITES, ListedEntries, Written

MOST_STREAMS = 64
_START_SECONDS, _WARM_SECONDS = 15, 2
_JSON = "application/json"
_VERSION = "Oddpair-Version"
Endpoint = Callable[[Request], Awaitable[Response]]


class Api:
    """The routes of the JSON API, over one state."""

    def __init__(
        self, source: StateReader, guard: Guard, memory: int, stopping: Event, demand: MemoryDemand
    ) -> None:
        self.pool = QueryPool(source.folder, memory, stopping, demand)
        self._source = source
        self._guard = guard
        self._stopping = stopping
        self._memory = memory
        self._streams = 0
        self._visited = asyncio.Event()
        self._writing = asyncio.Lock()

    def routes(self) -> list[Route]:
        guarded: dict[str, Endpoint] = {
            "state": self._state,
            "alerts": self._alerts,
            "alerts/series": self._chart,
            "alerts/stream": self._stream,
            "lists": self._lists,
            **{name: partial(self._query, name) for name in QUERIES},
        }
        routes = [Route(f"/api/{path}", partial(self._guarded, to)) for path, to in guarded.items()]
        routes += [
            Route(
                f"/api/{name}", partial(self._guarded, partial(self._write, name)), methods=["POST"]
            )
            for name in WRITES
        ]
        return [*routes, Route("/api/openapi.json", lambda _: JSONResponse(description()))]

    async def keep_warm(self, ready: Event) -> None:
        """Have a process ready for the next query. `ready` is set once there first is one."""
        if self._source.has_writer:
            ready.set()  # The stream comes first, unless someone is looking.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._visited.wait(), _START_SECONDS)
        while True:
            with suppress(StateError):
                if version := self._source.version:
                    await self.pool.warm(version)
            ready.set()
            await asyncio.sleep(_WARM_SECONDS)

    async def _guarded(self, endpoint: Endpoint, request: Request) -> Response:
        check = self._guard.check_writing if request.method == "POST" else self._guard.check
        check(request.headers)
        self._visited.set()
        try:
            await self._source.visit()
            return await endpoint(request)
        except OddpairError as error:
            raise HTTPException(status_of(error), str(error)) from None

    async def _state(self, _: Request) -> Response:
        return Response(self._source.status().model_dump_json(), media_type=_JSON)

    async def _alerts(self, request: Request) -> Response:
        options = _options(AlertOptions, request.query_params.multi_items())
        try:
            return Response(alerts.page(self._source, options), media_type=_JSON)
        except SettingsError as error:
            raise SettingsError(without_flags(str(error), AlertOptions)) from None

    async def _lists(self, _: Request) -> Response:
        return Response(
            ListedEntries(rows=self._source.lists()).model_dump_json(), media_type=_JSON
        )

    async def _write(self, name: str, request: Request) -> Response:
        body, source = await _body(WRITES[name].body, request), self._source
        sending = partial(send_command, source.folder, *body.command(), self._memory)
        async with self._writing:  # So changes are made in the order in which they came.
            done = await asyncio.to_thread(
                sending, has_writer=source.has_writer, stop=self._stopping
            )
        source.look_again()
        status = HTTPStatus.OK if done else HTTPStatus.ACCEPTED
        return Response(
            Written(message=done or STILL_WAITING).model_dump_json(), status, None, _JSON
        )

    async def _stream(self, request: Request) -> Response:
        parameters = request.query_params.multi_items()
        if resumed := request.headers.get("last-event-id"):
            parameters = [("after", resumed)]
        after = alerts.first_position(
            self._source, _options(alerts.StreamOptions, parameters).after
        )
        if self._streams >= MOST_STREAMS:
            raise HTTPException(HTTPStatus.TOO_MANY_REQUESTS, "Too many streams are open.")
        # The header keeps nginx from holding events back.
        headers = {"X-Accel-Buffering": "no"}
        return StreamingResponse(self._events(after), 200, headers, "text/event-stream")

    async def _events(self, after: int) -> AsyncIterator[bytes]:
        self._streams += 1
        try:
            async for chunk in alerts.events(self._source, after, self._stopping):
                yield chunk
        except StateError:
            return  # The client is told why when it asks again.
        finally:
            self._streams -= 1

    async def _chart(self, request: Request) -> Response:
        number = _options(alerts.ChartOptions, request.query_params.multi_items()).number
        if (options := alerts.chart_of(self._source, number)) is None:
            raise HTTPException(
                HTTPStatus.NOT_FOUND, f"The state holds no alert {number} that has a series."
            )
        return await self._answer("series", options, request)

    async def _query(self, name: str, request: Request) -> Response:
        options = _options(QUERIES[name].options, request.query_params.multi_items())
        reply = await self._answer(name, options, request)
        wants_csv = name in TABLES and "text/csv" in request.headers.get("accept", "")
        if not wants_csv or reply.status_code != HTTPStatus.OK:
            return reply
        answer = QUERIES[name].answer.model_validate_json(bytes(reply.body))
        return Response(csv_of(name, answer), media_type="text/csv")

    async def _answer(self, name: str, options: Options, request: Request) -> Response:
        if not (version := self._source.version):
            raise HTTPException(HTTPStatus.CONFLICT, "No record has been counted yet.")
        self.pool.follow(self._source.lineage)
        if found := await self._source.answer(name, options):
            return Response(found.model_dump_json(), HTTPStatus.OK, {_VERSION: str(version)}, _JSON)
        answer = await self.pool.ask(name, options, version, request.is_disconnected)
        return Response(answer.body, answer.status, {_VERSION: str(answer.version)}, _JSON)


async def _body(model: type[Model], request: Request) -> Model:
    text = b""
    async for chunk in request.stream():
        if len(text := text + chunk) > LONGEST_BODY:
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The body is too long.")
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingsError(
            f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}."
        ) from None


def _options(model: type[Model], parameters: list[tuple[str, str]]) -> Model:
    try:
        return read_options(model, parameters)
    except SettingsError as error:
        raise SettingsError(without_flags(str(error), model)) from None
