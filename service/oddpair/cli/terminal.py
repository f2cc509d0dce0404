"""Messages, signals and the progress bar."""

import re
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Event

# Control characters, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Keep users' text from acting on the terminal, by writing its controls as JSON does."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def stop_on_signals() -> Event:
    """Return an event that SIGINT and SIGTERM set. A second signal kills, which loses nothing."""
    stop = Event()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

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
