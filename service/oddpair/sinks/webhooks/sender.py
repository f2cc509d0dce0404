"""The thread that posts one webhook's backlog."""

import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Event, Lock, Thread
from urllib.parse import unquote, urlsplit

from oddpair.model.controls import blanked
from oddpair.model.errors import OddpairError
from oddpair.sinks.appending import append_lines
from oddpair.sinks.webhooks.backlog import WebhookBacklog
from oddpair.transport.http import FetchError, basic_login, deliver, retry_after

OUTCOMES = ("sent", "failed", "refused")
SECONDS_TO_ANSWER = 10
FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0
SUSPICIOUS_FAILURES = 20
"""After about a quarter of an hour, the fault may lie with the alert and not with the endpoint."""
_LONGEST_RETRY_AFTER = 3600
_LOOK_SECONDS = 0.05
_QUOTED_CHARACTERS = 200
_SHORTEST_SECRET = 4
_BAD_MESSAGE = (400, 413, 422)
_BUSY = (408, 429, 502, 503, 504)


class _UnsentError(Exception):
    def __init__(self, cause: str, status: int | None = None, asked: float = 0) -> None:
        super().__init__(cause)
        self.status = status
        self.asked = asked
        """The seconds of its Retry-After."""


class Sender:
    """The thread that posts one webhook's backlog in order, with retries."""

    def __init__(
        self,
        number: int,
        url: str,
        body: Callable[[bytes], bytes],
        backlog: WebhookBacklog,
        spill: Path,
        warn: Callable[[str], None],
    ) -> None:
        """`spill` is the file for alerts that will not be sent."""
        self.number, self.backlog, self.spill = number, backlog, spill
        self.outcomes: Counter[str] = Counter()
        self.failures = 0
        """How often the next alert has failed."""
        self.retry_at = 0.0
        """When the wait ends that the endpoint asked for at the first of those failures."""
        self._url, self._body, self._warn = url, body, warn
        self._stop = Event()
        self._at_work = Lock()
        self._thread = Thread(target=self._run, name=f"webhook {number}", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        with self._at_work:  # From here on, the state is not read.
            self._stop.set()

    def join(self, deadline: float) -> None:
        """Give a request that is under way a moment, so that it need not be repeated."""
        self._thread.join(deadline - time.monotonic())

    def set_aside(self, alerts: Iterable[bytes]) -> None:
        append_lines(self.spill, map(bytes.decode, alerts))

    def _run(self) -> None:
        wait = 0.0
        while not self._stop.wait(wait):
            try:
                wait = 0 if self._send_next() else _LOOK_SECONDS
            except _UnsentError as error:
                wait = self._backed_off(error)
            except (OSError, OddpairError) as error:  # The state's or the spill's.
                wait = self._backed_off(_UnsentError(str(error).rstrip(".")))

    def _send_next(self) -> bool:
        alert = self._read(self.backlog.sent + 1)
        if alert is None:
            return False
        try:
            self._post(alert)
            self.outcomes["sent"] += 1
        except _UnsentError as error:
            if error.status not in _BAD_MESSAGE and not self._is_singled_out(alert, error):
                raise
            self.set_aside([alert])
            self.outcomes["refused"] += 1
            self._warn(f"Webhook {self.number} refused an alert: {error}. It is in {self.spill}.")
        self.backlog.sent += 1
        self.failures = 0
        return True

    def _is_singled_out(self, alert: bytes, error: _UnsentError) -> bool:
        """Whether the endpoint takes the newest alert, and still not this one.

        A firewall may answer 403 to one text, or a bug 500. So may a wrong URL, to all of them.
        """
        if error.status in (None, *_BUSY) or self.failures < SUSPICIOUS_FAILURES:
            return False
        newest = self._read(self.backlog.last) if len(self.backlog) > 1 else None
        if newest is None:
            return False
        self._post(newest)
        try:
            self._post(alert)
        except _UnsentError as again:
            return again.status == error.status
        return False

    def _read(self, number: int) -> bytes | None:
        with self._at_work:
            return None if self._stop.is_set() else self.backlog.read(number)

    def _post(self, alert: bytes) -> None:
        try:
            answer = deliver(self._url, self._body(alert), SECONDS_TO_ANSWER)
        except FetchError as error:
            raise _UnsentError(str(error)) from None
        if not 200 <= answer.status < 300:
            asked = min(retry_after(answer), _LONGEST_RETRY_AFTER)
            cause = f"it answered with status {answer.status}{_quoted(answer.body, self._url)}"
            raise _UnsentError(cause, answer.status, asked)

    def _backed_off(self, error: _UnsentError) -> float:
        """Note a failure, and return how long to wait."""
        usual = min(FIRST_WAIT * 2 ** min(self.failures, 30), LONGEST_WAIT)
        if not self.failures:
            self.retry_at = time.monotonic() + error.asked
        self.failures += 1
        self.outcomes["failed"] += 1
        if self.failures.bit_count() == 1:  # Ever more seldom.
            waiting = f"It will be tried again. Alerts waiting: {len(self.backlog):,}."
            self._warn(f"Cannot post to webhook {self.number}: {error}. {waiting}")
        return max(error.asked, usual * random.uniform(0.75, 1))


def _quoted(body: bytes, url: str) -> str:
    """Return the start of a refusal for the log, without any part of the URL that it repeats."""
    text = " ".join(blanked(body.decode(errors="replace")).split())
    parts = urlsplit(url)
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    words = re.findall(r"[\w-]+", f"{url} {unquote(url)}")
    secrets = {word for word in words if len(word) >= _SHORTEST_SECRET}
    secrets |= {password, basic_login(user, password).removeprefix("Basic ")} - {""}
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "…")
    return f" ({text[:_QUOTED_CHARACTERS]})" if text else ""
