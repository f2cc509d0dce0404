"""What passes between the server and the processes that answer its queries."""

import time
from http import HTTPStatus
from typing import Self

import msgspec

from oddpair.counts.journal import Journal
from oddpair.model.errors import OddpairError, SettingsError, TooLittleDataError

WARM = "warm"
"""The name of a request that only has a process load what queries need."""
_LEAST_SECONDS = 1
_SHARE = 10


class QueryRequest(msgspec.Struct):
    """A query of the catalogue, by its name, with its options as JSON."""

    name: str
    options: str
    version: int
    """The state's, now."""


class QueryReply(msgspec.Struct):
    """The HTTP status and body that answer a query."""

    status: int
    body: bytes
    """JSON."""
    version: int = -1
    """That of the snapshot that gave it."""

    @classmethod
    def refusal(cls, status: int, message: str, version: int = -1) -> Self:
        return cls(status, msgspec.json.encode({"error": message}), version)


def version_of(journal: Journal) -> int:
    """Return a number that grows whenever records are counted, forgotten or erased."""
    return journal.start + journal.end + journal.revision


def status_of(error: OddpairError) -> HTTPStatus:
    if isinstance(error, SettingsError):
        return HTTPStatus.BAD_REQUEST
    is_early = isinstance(error, TooLittleDataError)
    return HTTPStatus.CONFLICT if is_early else HTTPStatus.SERVICE_UNAVAILABLE


def is_fresh(made: float, cost: float) -> bool:
    """Whether to keep something that new records have outdated, so that redoing it has a
    bounded share of the time."""
    return time.monotonic() - made < max(_LEAST_SECONDS, _SHARE * cost)
