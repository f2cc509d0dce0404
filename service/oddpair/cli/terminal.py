"""Messages, signals and the progress bar."""

import math
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from oddpair.model.controls import printable

_POLL_SECONDS = 0.05


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class _SignalEvent(Event):
    """An event that a signal's handler can set.

    The handler must not take the event's lock, which the code that it interrupts may hold. And a
    signal that reaches another thread is only handled once the main thread wakes, so waits poll.
    """

    is_signalled = False

    def is_set(self) -> bool:
        return self.is_signalled or super().is_set()

    def wait(self, timeout: float | None = None) -> bool:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not self.is_set() and (left := deadline - time.monotonic()) > 0:
            super().wait(min(left, _POLL_SECONDS))
        return self.is_set()


def stop_on_signals() -> Event:
    """Return an event that SIGINT and SIGTERM set. A second signal kills, which loses nothing."""
    stop = _SignalEvent()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.is_signalled = True

    signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGTERM, handle)
    return stop


@contextmanager
def progress_bar(paths: Sequence[Path]) -> Iterator[Callable[[Path, int, int], None]]:
    """Yield a function to tell of a file, its bytes read, and the records so far."""
    if not sys.stderr.isatty():
        yield lambda path, size, records: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    total = sum(path.stat().st_size for path in paths if path.is_file())
    columns = BarColumn(), TaskProgressColumn(), "{task.description}", TimeElapsedColumn()
    read: dict[Path, int] = {}
    console = Console(stderr=True, soft_wrap=True)
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("starting", total=total or None)

        def advance(path: Path, size: int, records: int) -> None:
            read[path] = size
            bar.update(task, completed=sum(read.values()), description=counted(records, "record"))

        yield advance
