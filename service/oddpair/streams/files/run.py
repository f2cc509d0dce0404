"""Files through the engine, with alerts to a callback and dead letters to a file."""

import base64
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Event

from oddpair.alerts.writing import Raised
from oddpair.engine import Engine
from oddpair.errors import InputError
from oddpair.items.field_check import FieldCheck, refuse_if_mostly_unreadable
from oddpair.output import DeadLetter
from oddpair.settings import Settings
from oddpair.streams.files.blocks import TextFile
from oddpair.streams.files.progress import Progress
from oddpair.streams.files.reader import Chunk, chunks
from oddpair.streams.lists import ListFiles
from oddpair.streams.outbox import Letter, Outboxes, dead_letter

_PREVIEW = 1 << 20


def can_reread(path: Path) -> bool:
    return path != Path("-") and path.is_file()


def check_files(paths: Sequence[Path], settings: Settings, stop: Event) -> None:
    """Raise for a file that is absent or lacks a named field, before any file is counted."""
    for path in paths:
        if path != Path("-") and (path.is_file() or path.is_dir() or not path.exists()):
            with TextFile(path, settings.encoding, stop, _PREVIEW) as file:
                check, found = FieldCheck(settings, file.name), chunks(file, settings)
                for chunk in islice((chunk for chunk in found if chunk.parsed.records.size), 1):
                    check.look(chunk.parsed.records, chunk.parsed.names, final=True)


class FileRun:
    def __init__(self, engine: Engine, emit: Callable[[list[bytes]], None], stop: Event) -> None:
        """`emit` is given alerts as JSON, after they are committed, and at least once."""
        self.alerts: Counter[str] = Counter()
        self.resumed: list[str] = []
        """The files that earlier runs had counted some or all of."""
        self._engine = engine
        self._settings = settings = engine.settings
        self._emit = emit
        self._stop = stop
        self._outboxes = Outboxes(engine)
        self._lists = ListFiles(settings)
        self.dead_letters = settings.dead_letters or (
            settings.state / "dead-letters.jsonl"
            if settings.state
            else Path("oddpair-dead-letters.jsonl")
        )
        self._deliver()

    def read(self, path: Path) -> Iterator[int]:
        """Count a file. After each commit, yield how many of its bytes have been read."""
        reopen = partial(TextFile, path, self._settings.encoding, self._stop)
        resumable = self._settings.state and can_reread(path)
        progress = Progress(self._engine, partial(reopen, _PREVIEW)) if resumable else None
        skip = progress.counted if progress else 0
        with reopen() as file:
            if skip:
                self.resumed.append(file.name)
            check, is_first = FieldCheck(self._settings, file.name), not skip
            for chunk in chunks(file, self._settings, skip):
                records, names = chunk.parsed.records, chunk.parsed.names
                if file.is_live:
                    records.arrivals = [time.time_ns() // 1_000_000] * records.size
                if not can_reread(path):
                    check.look(records, names)
                self._step(chunk, file.name)
                if is_first and records.size:
                    refuse_if_mostly_unreadable(records, file.name, names)
                    is_first = False
                # A broken last line may still be being written, so the next run reads it again.
                if progress and (chunk.text.endswith(("\n", "\r")) or not records.faults):
                    progress.advance(chunk.text)
                self._engine.commit()
                self._deliver()
                yield file.bytes_read

    def finish(self, *, fold: bool) -> None:
        """Wait for the last alerts, and fold so that queries have no tail to count."""
        self._add(self._engine.collect(wait=not self._stop.is_set()), [])
        self._engine.commit()
        self._deliver()
        self._engine.commit(fold=fold)

    def _step(self, chunk: Chunk, source: str) -> None:
        self._lists.refresh(self._engine)
        raised = self._engine.step(chunk.parsed.records) + self._engine.collect(wait=False)
        faults, dead = chunk.parsed.records.faults, []
        originals = chunk.parsed.originals() if faults else []
        for place, reason in sorted(faults.items()):
            line, text = originals[place]
            original = Letter(text.encode(errors="surrogateescape"))
            dead.append(dead_letter(original, reason, source, chunk.line + line))
        self._add(raised, dead)

    def _add(self, raised: list[Raised], dead_letters: list[Letter]) -> None:
        self.alerts.update(alert.kind for _, alert in raised)
        self._outboxes.add(raised, dead_letters)

    def _deliver(self) -> None:
        alerts, dead = self._outboxes.alerts, self._outboxes.dead_letters
        if dead.unsent:
            _append(self.dead_letters, dead.unsent)
            dead.acknowledge(dead.sent + len(dead.unsent))
        if alerts.unsent:
            self._emit([letter.value or b"" for letter in alerts.unsent])
            alerts.acknowledge(alerts.sent + len(alerts.unsent))


def _append(path: Path, letters: list[Letter]) -> None:
    try:
        with path.open("a", encoding="utf-8") as file:
            file.writelines(_as_line(letter) for letter in letters)
            file.flush()
            if path.is_file():
                os.fsync(file.fileno())
    except OSError as error:
        raise InputError(
            f"Some records cannot be read, and {path} cannot take them: {error.strerror}. "
            "Name another file with --dead-letters."
        ) from None


def _as_line(letter: Letter) -> str:
    notes = {name.removeprefix("oddpair-"): note.decode() for name, note in letter.headers[-3:]}
    try:
        notes["value"] = (letter.value or b"").decode()
    except UnicodeError:
        notes["value_base64"] = base64.b64encode(letter.value or b"").decode()
    return DeadLetter.model_validate(notes).model_dump_json() + "\n"
