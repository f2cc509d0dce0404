"""The HTTP server, on a thread of its own."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from threading import Event, Thread
from typing import TYPE_CHECKING

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from oddpair.model.errors import SettingsError
from oddpair.runtime.memory_demand import MemoryDemand
from oddpair.settings.commands import ViewSettings
from oddpair.settings.units import host_and_port
from oddpair.web.api import Api
from oddpair.web.guard import NEEDS_A_TOKEN, Guard
from oddpair.web.health import health_routes
from oddpair.web.page import HEADERS, STATIC
from oddpair.web.source import StateReader

if TYPE_CHECKING:
    from oddpair.serving.metrics import Metrics

_log = logging.getLogger(__name__)
_READY_SECONDS = 10


@contextmanager
def listening(
    settings: ViewSettings, metrics: "Metrics | None", source: StateReader | None = None
) -> Iterator[str]:
    """Answer in the background. Yields the URL, whose port the system chose if it was 0.

    Without a `source` there is no page and no API, only metrics and probes.
    """
    host, stopping, ready = host_and_port(settings.listen)[0], Event(), Event()
    with _bound(settings.listen) as listener:
        address, port = listener.getsockname()[:2]
        guard = Guard(settings, address)
        if source and guard.is_shut:
            if metrics is None:
                raise SettingsError(NEEDS_A_TOKEN)
            _log.warning("Only the metrics and probes are served. %s", NEEDS_A_TOKEN)
        demand = metrics.demand if metrics else MemoryDemand()
        api = Api(source, guard, settings.memory, stopping, demand) if source else None
        server = _server(_application(metrics, api, ready))
        thread = Thread(target=server.run, args=[[listener]], name="oddpair-web", daemon=True)
        thread.start()
        try:
            ready.wait(_READY_SECONDS)
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
        finally:
            stopping.set()
            server.should_exit = True
            thread.join()


def _bound(address: str) -> socket.socket:
    host, port = host_and_port(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        message = f"Cannot listen on {address}: {cause}. Pass another --listen address."
        raise SettingsError(message) from None
    # Otherwise a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _application(metrics: "Metrics | None", api: Api | None, ready: Event) -> Starlette:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        if api is None:
            ready.set()
            yield
            return
        warming = asyncio.create_task(api.keep_warm(ready))
        yield
        warming.cancel()
        api.pool.close()

    routes: list[BaseRoute] = [*health_routes(metrics)]
    if api:
        routes += [*api.routes(), Mount("/", StaticFiles(directory=STATIC, html=True))]
    return Starlette(routes=routes, exception_handlers={HTTPException: _refusal}, lifespan=lifespan)


async def _refusal(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


def _server(application: Starlette) -> uvicorn.Server:
    config = uvicorn.Config(
        application,
        loop="asyncio",
        http="h11",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,  # A query string holds users' text.
        proxy_headers=False,
        server_header=False,
        headers=list(HEADERS.items()),
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)
