"""Who may read users' text, and who may change the state."""

import ipaddress
import secrets
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from oddpair.model.errors import SettingsError
from oddpair.settings.web import Listening

SHORTEST_TOKEN = 16
NEEDS_A_TOKEN = (
    "Beyond loopback, the page and the API need a token. Set ODDPAIR_TOKEN, or pass --token-file."
)
_READ_ONLY = (
    "This server only reads, since its token is for reading. To allow changes, start it with "
    "another in ODDPAIR_WRITE_TOKEN or --write-token-file."
)


class Guard:
    """The HTTP server's access check, for reading and for writing."""

    def __init__(self, settings: Listening, address: str) -> None:
        """`address` is the one that the socket is bound to."""
        self._token = settings.secret("token")
        self._write_token = settings.secret("write_token")
        self.is_shut = self._token is None and not _is_loopback(address)
        if self._token is not None and self._token == self._write_token:
            raise SettingsError("The write token must differ from the token for reading.")
        if not all(own is None or _is_usable(own) for own in (self._token, self._write_token)):
            raise SettingsError(
                f"A token must be {SHORTEST_TOKEN} or more ASCII characters, without spaces. "
                "`openssl rand -hex 16` makes one."
            )

    def check(self, headers: Headers) -> None:
        """Raise an `HTTPException` unless the request may be answered."""
        if self.is_shut:
            raise HTTPException(HTTPStatus.FORBIDDEN, NEEDS_A_TOKEN)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        is_foreign = origin is not None and origin.lower().partition("://")[2] != host
        if is_foreign or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise HTTPException(HTTPStatus.FORBIDDEN, "A page of another site may not read this.")
        if self._token is not None:
            _require(headers, "token", self._token, self._write_token)
        # Another site can point its own name at 127.0.0.1, but it cannot know the token.
        elif not _names_loopback(host):
            message = "Without a token, the address must be localhost, 127.0.0.1 or [::1]."
            raise HTTPException(HTTPStatus.FORBIDDEN, message)

    def check_writing(self, headers: Headers) -> None:
        """Like `check`, for a request that changes the state."""
        self.check(headers)
        if self._write_token is not None:
            _require(headers, "write token", self._write_token)
        elif self._token is not None:
            raise HTTPException(HTTPStatus.FORBIDDEN, _READ_ONLY)
        elif "origin" not in headers:  # `check` has refused any but the page's own.
            message = "Only the page may make changes, unless the server has ODDPAIR_WRITE_TOKEN."
            raise HTTPException(HTTPStatus.FORBIDDEN, message)
        # A form on another site cannot send this type.
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send it as application/json.")


def _require(headers: Headers, name: str, *tokens: str | None) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    matches = [secrets.compare_digest(given.strip().encode(), t.encode()) for t in tokens if t]
    if scheme.lower() != "bearer" or not any(matches):
        message = f"Send the {name}, as `Authorization: Bearer TOKEN`."
        raise HTTPException(HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": "Bearer"})


def _is_usable(token: str) -> bool:
    return len(token) >= SHORTEST_TOKEN and all("!" <= letter <= "~" for letter in token)


def _names_loopback(host: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or _is_loopback(name)
    return False


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback
