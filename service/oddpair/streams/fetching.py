"""HTTP requests, bounded in time and size. No message here holds a URL, which may be a secret."""

import base64
import ipaddress
import socket
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from email.message import Message
from http.client import HTTPException, HTTPResponse
from ssl import SSLCertVerificationError
from typing import IO, Any, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from oddpair.items.records import UnreadableError
from oddpair.items.times import milliseconds

LARGEST_ANSWER = 16 << 20
_HEADERS = {"User-Agent": "oddpair", "Accept-Encoding": "gzip"}
_KEPT_IN_URLS = "%/:=&?~#+!$,;'@()*[]"


class FetchError(Exception):
    """There is no usable answer."""


class Answer(NamedTuple):
    status: int
    headers: Message
    body: bytes


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def without_login(url: str) -> str:
    return urlsplit(url)._replace(netloc=host_of(url)).geturl()


def fetch(url: str, headers: Mapping[str, str], seconds: float) -> Answer:
    """Return the answer, whatever its status. A login in the URL goes to no other server."""
    deadline = time.monotonic() + seconds
    with _response(url, headers, None, seconds) as response:
        return Answer(response.status, response.headers, _body(response, deadline))


def post(url: str, json: bytes, seconds: float) -> Answer:
    """Return the answer without its body. A redirect is returned, not followed."""
    with _response(url, {"Content-Type": "application/json"}, json, seconds) as response:
        return Answer(response.status, response.headers, b"")


def retry_after(answer: Answer) -> float:
    """Return how many seconds the server asks to be left alone."""
    value = answer.headers.get("Retry-After", "").strip()
    with suppress(UnreadableError):
        return (
            float(value) if value.isdecimal() else max(0, milliseconds(value) / 1000 - time.time())
        )
    return 0


@contextmanager
def _response(
    url: str, headers: Mapping[str, str], body: bytes | None, seconds: float
) -> Iterator[HTTPResponse]:
    parts = urlsplit(url)
    try:
        request = Request(quote(without_login(url), _KEPT_IN_URLS), body, {**_HEADERS, **headers})
        if parts.username is not None:
            login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode())
            request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
        try:
            response = build_opener(_Redirects).open(request, timeout=seconds)
        except HTTPError as refusal:
            response = refusal
        with closing(response):
            yield response
    except (OSError, HTTPException, ValueError, zlib.error) as error:
        raise FetchError(_cause(error, seconds)) from None


def _body(response: HTTPResponse, deadline: float) -> bytes:
    body, is_packed = bytearray(), response.headers.get("Content-Encoding") == "gzip"
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16)
    # A redirect that was not followed has been closed.
    while not response.closed and (part := response.read1(1 << 16)):
        body += unpacker.decompress(part, LARGEST_ANSWER + 1) if is_packed else part
        if len(body) > LARGEST_ANSWER:
            raise FetchError(f"the answer is larger than {LARGEST_ANSWER >> 20} MiB")
        if time.monotonic() > deadline:
            raise TimeoutError
    if response.length and response.status == 200:
        raise FetchError("the answer was cut short")
    return bytes(body)


def _cause(error: BaseException | str, seconds: float) -> str:
    if isinstance(error, URLError):
        return _cause(error.reason, seconds)
    if isinstance(error, TimeoutError):
        return f"there was no whole answer in {seconds:g} s"
    if isinstance(error, SSLCertVerificationError):  # Its own words may name the host.
        return f"its certificate is not trusted ({error.verify_message.partition(',')[0]})"
    return getattr(error, "strerror", None) or f"the request failed ({type(error).__name__})"


class _Redirects(HTTPRedirectHandler):
    def redirect_request(
        self, request: Request, body: IO[bytes], code: int, *others: Any
    ) -> Request | None:
        if request.data is not None:  # urllib would follow with a GET, and drop the data.
            return None
        body.close()  # Or it would be read whole, whatever its size.
        old, new = urlsplit(request.full_url), urlsplit(others[-1])
        if new.scheme not in ("https", old.scheme):
            raise FetchError(f"it redirects from {old.scheme} to {new.scheme}")
        is_same = new.hostname == old.hostname
        if not is_same and _is_private(new.hostname):
            raise FetchError("it redirects to another host, on a private network")
        following = super().redirect_request(request, body, code, *others)
        if following and is_same and new.port == old.port:
            following.unredirected_hdrs = {
                name: value for name, value in request.unredirected_hdrs.items() if name != "Host"
            }
        return following


def _is_private(host: str | None) -> bool:
    with suppress(OSError):  # Behind a proxy, names may not resolve here.
        addresses = (ipaddress.ip_address(found[4][0]) for found in socket.getaddrinfo(host, None))
        return not all(address.is_global for address in addresses)
    return False
