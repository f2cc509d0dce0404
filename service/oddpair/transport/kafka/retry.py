"""How long to wait for Kafka, and when to try again."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import Event, Thread
from typing import Any, TypeVar

from kafka.errors import (
    AuthorizationError,
    InvalidRecordError,
    KafkaError,
    KafkaTimeoutError,
    MessageSizeTooLargeError,
)

from oddpair.model.errors import BrokerError

Result = TypeVar("Result")

GIVE_UP_SECONDS = 300
_ATTEMPT_SECONDS = 12
_STOPPING_SECONDS = 5
_FINAL = (AuthorizationError, InvalidRecordError, MessageSizeTooLargeError)
_log = logging.getLogger(__name__)


class StoppedWaitingError(Exception):
    """The service was asked to stop while it was waiting for Kafka."""


def retry(task: str, call: Callable[[], Result], stop: Event) -> Result:
    """Call until it works, for five minutes, unless trying again cannot help."""
    started, pause = time.monotonic(), 0.125
    while True:
        try:
            return call()
        except KafkaError as error:
            waited = time.monotonic() - started
            if isinstance(error, _FINAL) or waited > GIVE_UP_SECONDS:
                raise BrokerError(
                    f"Cannot {task}: {error}. Nothing is lost: put that right and start "
                    "again, and what is unsent will be sent."
                ) from error
            if waited > 1:  # A new broker or topic is not ready for a moment.
                _log.warning("Cannot %s yet: %s", task, error, extra={"event": "retrying"})
        if stop.wait(pause):
            raise StoppedWaitingError
        pause = min(2 * pause, 2)


def bounded(
    call: Callable[[], Result], stop: Event | None = None, seconds: float = _ATTEMPT_SECONDS
) -> Result:
    """Transactions have no time-out in kafka-python, so wait for them from outside."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    started, worker = time.monotonic(), Thread(target=work, daemon=True)
    worker.start()
    while worker.join(0.1) or not outcome.done():  # type: ignore[func-returns-value]
        limit = min(seconds, _STOPPING_SECONDS) if stop and stop.is_set() else seconds
        if time.monotonic() - started > limit:
            raise KafkaTimeoutError("the broker did not answer")
    return outcome.result()


def abandon(producer: Any) -> None:
    """Close a producer, if there is one, without waiting long for a broker that may be gone."""
    if producer is not None:
        with suppress(KafkaError):
            bounded(partial(producer.close, timeout=1), seconds=_STOPPING_SECONDS)
