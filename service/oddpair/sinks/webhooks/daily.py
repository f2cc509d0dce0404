"""The daily digest that `--digest-webhook` is sent. Its days are those of the stream's time."""

from collections.abc import Iterator

import msgspec

from oddpair.encode.times import NO_TIME, milliseconds
from oddpair.queries.digest import digest, story_alerts
from oddpair.queries.period import Span
from oddpair.settings.units import DAY
from oddpair.state import keys
from oddpair.state.values import Value
from oddpair.stream.state import StreamState
from oddpair.stream.view import View

STORIES = 10


class _Sent(msgspec.Struct):
    until: int | None = None


_SENT = Value(keys.DIGESTS, _Sent)


class DailyDigests:
    """Makes each day's digest once. The next commit records that it has been made."""

    def __init__(self, stream: StreamState, hour: int) -> None:
        """A day ends at `hour`, in UTC. The first digest is of the day that the stream is in."""
        self._view, self._offset = View(stream, 0), hour * DAY // 24
        self._sent = stream.transaction.tracked(_SENT)
        if self._sent.until is None and stream.watermark.now != NO_TIME:
            self._sent.until = self._day_start(stream.watermark.confirmed)

    def due(self) -> Iterator[bytes]:
        """Yield the digests of the days that have ended, as JSON. A day with no story has none."""
        time, first = self._view.stream.watermark.confirmed, self._sent.until or NO_TIME
        if time == NO_TIME or (end := self._day_start(time)) == first:
            return
        self._sent.until = end
        alerts = story_alerts(self._view, Span(first, end - 1))
        for start in sorted({self._day_start(milliseconds(alert["time"])) for alert in alerts}):
            span = Span(max(start, first), start + DAY - 1)
            yield digest(self._view, span, STORIES).model_dump_json().encode()

    def _day_start(self, time: int) -> int:
        return time - (time - self._offset) % DAY
