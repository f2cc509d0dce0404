"""All the webhooks of one `run` or `serve`."""

import time
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from oddpair.model.errors import InputError
from oddpair.settings.commands import WebhookSettings
from oddpair.sinks.outbox import Outboxes
from oddpair.sinks.redaction import redact_file
from oddpair.sinks.webhooks.backlog import UNSENT_FILE, backlogs, unsent_files
from oddpair.sinks.webhooks.daily import DailyDigests
from oddpair.sinks.webhooks.formats import formatter
from oddpair.stream.state import StreamState

if TYPE_CHECKING:
    from oddpair.sinks.webhooks.sender import Sender

TIMEOUT_SECONDS = 15
_LONGEST_RETRY_WAIT = 120
_CLOSING_SECONDS = 2
_LOOK_SECONDS = 0.1


class Notifier:
    """Posts what is added to `outboxes`, from other threads, once it has been committed."""

    def __init__(
        self,
        settings: WebhookSettings,
        stream: StreamState,
        outboxes: Outboxes,
        folder: Path | None,
        warn: Callable[[str], None],
    ) -> None:
        """Alerts that will not be sent go to files in `folder`, or else in the working one."""
        urls = *settings.webhook, *settings.digest_webhook
        # One URL may take both, and then has two backlogs.
        owners = *settings.webhook, *(f"digest {url}" for url in settings.digest_webhook)
        queues, stranded = backlogs(stream.transaction, owners, stream.identity.id)
        self._digest_backlogs = queues[len(settings.webhook) :]
        self._daily = DailyDigests(stream, settings.digest_hour) if self._digest_backlogs else None
        for path in unsent_files(folder) if folder else ():
            redact_file(path, settings.examples)
        self.senders: list[Sender] = []
        for number, (url, backlog) in enumerate(zip(urls, queues, strict=True), 1):
            from oddpair.sinks.webhooks import sender  # urllib3 is slow to import.

            body = formatter(settings.webhook_format, url, settings.page_url)
            name = UNSENT_FILE.format(number)
            spill = folder / name if folder else Path(f"oddpair-{name}")
            self.senders.append(sender.Sender(number, url, body, backlog, spill, warn))
        outboxes.followers += [backlog.add for backlog in queues[: len(settings.webhook)]]
        if stranded:
            warn(
                f"Alerts that wait for a --webhook that is no longer given: {stranded:,}. "
                "They are kept for that URL, or for the next new one."
            )

    @property
    def unsent(self) -> int:
        return sum(len(sender.backlog) for sender in self.senders)

    def save(self) -> None:
        """Note in the state what has been sent. Call it from the thread that commits."""
        for sender in self.senders:
            sender.backlog.save()

    def add_digests(self) -> bool:
        """Call between commits. Returns whether a day has ended, which leaves changes to commit."""
        digests = list(self._daily.due()) if self._daily else []
        for backlog in self._digest_backlogs if digests else ():
            backlog.add(digests)
        return bool(digests)

    def drain(self, stop: Event) -> None:
        """Wait until all is sent, for as long as some of it keeps going out."""
        unsent, moved = self.unsent, time.monotonic()
        while unsent and not stop.wait(_LOOK_SECONDS):
            if self.unsent < unsent:
                self.save()
                unsent, moved = self.unsent, time.monotonic()
            asked = min(max(each.retry_at for each in self.senders), moved + _LONGEST_RETRY_WAIT)
            if time.monotonic() > max(moved, asked) + TIMEOUT_SECONDS:
                return

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSING_SECONDS
        for sender in self.senders:
            sender.stop()
        for sender in self.senders:
            sender.join(deadline)
        for sender in self.senders:
            sender.backlog.save(is_closing=True)


def spill_backlog(sender: "Sender") -> None:
    """Write what a closed sender has left to its file, for a state that will not be kept."""
    backlog = sender.backlog
    try:
        sender.set_aside(filter(None, map(backlog.read, range(backlog.sent + 1, backlog.last + 1))))
    except OSError as error:
        raise InputError(
            f"Some alerts were not sent to webhook {sender.number}, and {sender.spill} cannot "
            f"take them: {error.strerror}. They were printed, as all are."
        ) from None
