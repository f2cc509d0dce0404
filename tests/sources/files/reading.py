"""`run` in this process, with blocks of any size."""

import json
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import NamedTuple

from oddpair.encode.times import own_times
from oddpair.pipeline import Pipeline
from oddpair.queries.top import top
from oddpair.serving.delivery import Delivery
from oddpair.serving.files import FileRun
from oddpair.settings.commands import RunSettings
from oddpair.settings.queries import TopOptions
from oddpair.sources.files.blocks import BLOCK
from oddpair.sources.files.preview import check_files
from oddpair.state.rocks import RocksStore


class Outcome(NamedTuple):
    records: int
    pairs: dict[tuple[str, ...], int]
    times: list[int]
    """Those of the records that this run counted."""
    dead: list[tuple[int, str]]
    """The line and the value of this run's dead letters."""


class TimedPipeline(Pipeline):
    def steps(self, records, encoded=None):
        encoded = encoded or self.encode(records)
        times = own_times(records, self.settings.time, self.settings.dates).tolist()
        self.times += [time for at, time in enumerate(times) if at not in records.faults]
        return super().steps(records, encoded)


def counted(name, content=None, block=BLOCK, commits=None, **options):
    """Count a file, after writing it. `commits` ends the run early, as a crash would."""
    path, letters = Path(name), Path("dead.jsonl")
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    letters.write_text("")
    settings = RunSettings(alerts="none", keep_duplicates=True, dead_letters=letters, **options)
    dates = check_files([path], settings, Event())
    with closing(RocksStore.writer(settings.state)) as store:
        pipeline = TimedPipeline(store, settings)
        pipeline.times = []
        delivery = Delivery(pipeline, settings, print)
        for number, _ in enumerate(FileRun(delivery, Event(), block).read(path, dates[path]), 1):
            if number == commits:
                break
        delivery.finish(flush=True)
        rows = top(pipeline.view, TopOptions(min_count=1, limit=1000))
        pipeline.close()
    pairs = {tuple(sorted(row.items)): row.observed for row in rows if row.relation != "phrases"}
    dead = [json.loads(line) for line in letters.read_bytes().splitlines()]
    found = [
        (letter["position"], letter.get("value", letter.get("value_base64"))) for letter in dead
    ]
    return Outcome(pipeline.stream.counts.records, pairs, pipeline.times, found)
