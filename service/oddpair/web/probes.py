"""/metrics, /healthz and /readyz."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

from prometheus_client.exposition import choose_encoder

from oddpair.errors import SettingsError
from oddpair.settings import Settings
from oddpair.settings.units import host_and_port
from oddpair.streams.metrics import Metrics


class _Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, metrics: Metrics) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.metrics = metrics
        super().__init__((host, port), _Handler)

    def handle_error(self, *_: Any) -> None:
        """A client that hangs up is not worth a traceback."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        metrics, path = self.server.metrics, self.path.partition("?")[0]
        probes = {"/healthz": metrics.is_healthy, "/readyz": metrics.is_ready}
        if path == "/metrics":
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            self._answer(HTTPStatus.OK, encode(metrics.registry), content_type)
        elif path in probes:
            self._answer(HTTPStatus.OK if probes[path]() else HTTPStatus.SERVICE_UNAVAILABLE)
        else:
            self._answer(HTTPStatus.NOT_FOUND)

    def _answer(self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain") -> None:
        body = body or f"{status.phrase}\n".encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any, **__: Any) -> None:
        """Probes come every few seconds, and would drown the log."""


@contextmanager
def listening(settings: Settings, metrics: Metrics) -> Iterator[str]:
    """Answer in the background. Yields the URL, whose port the system chose if it was 0."""
    host, port = host_and_port(address := settings.listen)
    try:
        server = _Server(host, port, metrics)
    except OSError as error:
        message = f"Cannot listen on {address}: {error.strerror}. Pass another --listen address."
        raise SettingsError(message) from None
    with server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}"
        finally:
            server.shutdown()
