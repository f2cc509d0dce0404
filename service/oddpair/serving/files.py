"""Counting files, each from where earlier runs left it."""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from oddpair.encode.encoder import Encoded
from oddpair.encode.field_check import FaultCheck, FieldCheck
from oddpair.encode.groups import NO_GROUP, Grouper
from oddpair.runtime.prefetch import ahead
from oddpair.serving.delivery import Delivery
from oddpair.settings.reading import Dates
from oddpair.sources.files.blocks import StoppedError, TextFile
from oddpair.sources.files.preview import can_reread
from oddpair.sources.files.progress import Progress
from oddpair.sources.files.reader import Chunk, chunks

_SMALL_BLOCK = 1 << 18


class _Batch(NamedTuple):
    chunk: Chunk
    encoded: Encoded
    group: int
    """The last group that had ended by then."""


class FileRun:
    """Counts input files, each from where earlier runs left it."""

    def __init__(self, delivery: Delivery, stop: Event, block: int) -> None:
        self.remarks: list[str] = []
        """What the user should know about the files that have been read."""
        self._delivery = delivery
        self._pipeline = delivery.pipeline
        self._tally = self._pipeline.tally
        self._settings = delivery.settings
        self._stop = stop
        self._block = block

    def read(self, path: Path, dates: Dates = "auto") -> Iterator[int]:
        """Count a file. After each commit, yield how many of its bytes have been read."""
        settings, before = self._settings, self._tally.copy()
        reopen = partial(TextFile, path, settings, self._stop)
        is_file = can_reread(path)
        if not is_file:
            self._delivery.finish_checks()  # A pipe may be silent for long.
        is_resumable = settings.state and is_file
        in_small_blocks, transaction = partial(reopen, _SMALL_BLOCK), self._delivery.transaction
        progress = Progress(transaction, settings, in_small_blocks) if is_resumable else None
        skip, group = (progress.counted, progress.group) if progress else (0, NO_GROUP)
        grouper = Grouper(settings, group) if settings.group_by else None
        with reopen(self._block) as file:
            faults, fields = FaultCheck(file.name), FieldCheck(settings, file.name)
            # In a resumed file, a bad stretch would bar the way to the rest for ever.
            is_judged = not skip and not settings.accepts_anything
            prepared = self._prepared(file, chunks(file, settings, skip, grouper), fields, dates)
            encode = self._pipeline.encode
            parsed = ((chunk, grouper.last if grouper else NO_GROUP) for chunk in prepared)
            # A pipe may pause for good, and an error here must not wait for it.
            in_thread: Any = ahead if is_file else lambda same: same
            with (
                closing(in_thread(parsed)) as parsed,
                closing(
                    in_thread(_Batch(it, encode(it.parsed.records), last) for it, last in parsed)
                ) as taken,
            ):
                for chunk, encoded, group in taken:
                    if is_judged:
                        faults.look(chunk.parsed.records, chunk.parsed.names, final=chunk.is_last)
                    records = chunk.parsed.records
                    for step in self._delivery.steps(
                        records, file.name, chunk.originals, encoded, is_live=not is_file
                    ):
                        is_whole = step.indexes.stop == records.size
                        if progress:
                            part = chunk.part(step.indexes, step.records)
                            progress.advance(part, group if is_whole else NO_GROUP)
                        if not fields.doubted:
                            self._delivery.commit()
                        yield file.bytes_read
                        # What has been read ahead is counted only if it cannot be read again.
                        is_spare = not is_whole or (is_file and not chunk.is_last)
                        if self._stop.is_set() and is_spare:
                            raise StoppedError
        self.remarks += file.remarks
        if skip:
            self.remarks.append(
                f"{file.name} had been counted into this state before; only what is new was read. "
                "To try other settings on all of it, use a new --state, or none."
            )
        self._remark_on_order(file.name, self._tally - before, grouper)

    def _prepared(
        self, file: TextFile, found: Iterator[Chunk], fields: FieldCheck, dates: Dates
    ) -> Iterator[Chunk]:
        """What cannot be read twice has had no preview, so it is checked as it comes."""
        is_previewed = can_reread(file.path)
        for chunk in found:
            records = chunk.parsed.records
            records.dates = dates
            if file.is_live:
                records.arrivals = [time.time_ns() // 1_000_000] * records.size
            if not is_previewed:
                fields.look(records, chunk.parsed.names, final=chunk.is_last)
            yield chunk

    def _remark_on_order(self, name: str, tally: dict[str, int], grouper: Grouper | None) -> None:
        late, timed = tally["late"], tally["counted"] + tally["copy"]
        if late * 100 > timed and self._settings.alerts != ():
            self.remarks.append(
                f"{name} is not in time order: {late:,} of its {timed:,} records are over a window "
                "older than some counted before them. Each is counted, but at the stream's time, "
                "so alerts have the wrong times and `emerging` stories are missed. "
                "Sort the input, oldest first."
            )
        if grouper and grouper.scattered:
            self.remarks.append(
                f"{name} is not sorted by {self._settings.group_by!r}: {grouper.scattered:,} times "
                "a value came back after other rows, and began a new record. Sort it to join them."
            )
