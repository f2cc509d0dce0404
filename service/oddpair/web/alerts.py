"""The log of alerts, as pages and as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from threading import Event

import msgspec
from pydantic import Field

from oddpair.alerting.log import KEPT
from oddpair.model.output import Alert, Output, read_alert
from oddpair.model.wording import headline_of
from oddpair.queries.alerts import LoggedAlert, search_alerts
from oddpair.queries.series import SeriesOptions, around
from oddpair.settings.base import Options, option
from oddpair.settings.queries import AlertOptions
from oddpair.web.source import StateReader

_AT_ONCE = 200
_POLL_SECONDS = 0.1
_QUIET_SECONDS = 15


class StreamOptions(Options):
    """Where in the alert log a stream of events begins."""

    after: int | None = option(
        None, "N", "the last number seen, or else Last-Event-ID; only new alerts by default", ge=0
    )


class ChartOptions(Options):
    """Which alert to chart."""

    number: int = option(..., "N", "the alert's number", ge=1)


class Numbered(Output):
    """An alert, with its number in the log."""

    number: int = Field(description="Alerts are numbered from 1, as they are raised.")
    alert: Alert


class Turn(Output):
    """One alert of a story, in brief."""

    id: str
    kind: str
    time: datetime | None
    title: str = Field(description="The text that tells it best, or else its summary.")


class AlertPage(Output):
    """Alerts in order of time, newest first."""

    last: int = Field(description="The latest number, from which a stream can go on.")
    total: int = Field(description="How many alerts match, on all pages.")
    next: int | None = Field(description="Pass it as `before` for older alerts, if there are any.")
    kinds: list[str] = Field(description="The kinds of all the alerts kept, matching or not.")
    rows: list[Numbered]
    marks: dict[str, bool] = Field(description="By `id`: true for useful, and false for noise.")
    timelines: dict[str, list[Turn]] = Field(
        description="By `story`, for those of `rows` that have several alerts: all, oldest first."
    )


def page(source: StateReader, options: AlertOptions) -> bytes:
    """Return an `AlertPage`. The alerts are passed on as they were stored."""
    logged = source.alerts(0, KEPT)
    found = search_alerts(logged, source.watermark(), options)
    rows = [{"number": number, "alert": msgspec.Raw(alert)} for number, alert in found.rows]
    timelines = {story: list(map(_turn, own)) for story, own in found.timelines.items()}
    last = logged[-1][0] if logged else source.log().last
    paging = {"last": last, "total": found.total, "next": found.next, "kinds": found.kinds}
    marks = {id: useful for id, useful in source.verdicts().items() if useful is not None}
    return msgspec.json.encode({**paging, "rows": rows, "marks": marks, "timelines": timelines})


def _turn(logged: LoggedAlert) -> dict[str, object]:
    alert = msgspec.json.decode(logged.stored)
    return {name: alert[name] for name in ("id", "kind", "time")} | {"title": headline_of(alert)}


def chart_of(source: StateReader, number: int) -> SeriesOptions | None:
    """Return the query for an alert's chart, if the alert is still kept."""
    stored = dict(source.alerts(number - 1, 1)).get(number)
    window = timedelta(seconds=source.status().window)
    return around(read_alert(stored), window) if stored else None


def first_position(source: StateReader, after: int | None) -> int:
    last = source.log().last
    if after is None:
        return last
    return after if after <= last else 0  # That id is of another state, so all of these are new.


async def events(source: StateReader, after: int, stopping: Event) -> AsyncIterator[bytes]:
    # An id without data lets a client that is cut off before its first alert resume from here.
    yield b"retry: 2000\nid: %d\n\n" % after
    spoken = time.monotonic()
    while not stopping.is_set():
        found = source.alerts(after, _AT_ONCE)
        if found or time.monotonic() - spoken > _QUIET_SECONDS:
            yield b"".join(b"id: %d\ndata: %s\n\n" % each for each in found) or b": still here\n\n"
            after, spoken = found[-1][0] if found else after, time.monotonic()
        await asyncio.sleep(0 if len(found) == _AT_ONCE else _POLL_SECONDS)
