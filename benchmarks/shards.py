"""The processor time of a cluster's stages, in one process and with no broker.

python -m benchmarks.shards [reuters] [headlines]

It has each stage's own work and commits, and the packing of batches, but no transport or encoding.
"""

import gzip
import json
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path

from benchmarks.common import stream, table
from oddpair.counts.batch import decode_batch, encode_batch
from oddpair.counts.share import NOTHING, Share
from oddpair.encode.encoder import Encoder
from oddpair.encode.records import from_mappings
from oddpair.encode.stop_words import stop_words
from oddpair.pipeline import Driver
from oddpair.settings import Settings
from oddpair.stages import (
    AlertStage,
    CheckStage,
    CountStage,
    DetectStage,
    FollowStage,
    Segment,
    SequenceStage,
)
from oddpair.state.rocks import RocksStore

BATCH_RECORDS = {"reuters": 3000, "headlines": 30_000}
SHARDS = (1, 2, 4, 8)
SINGLE = ("sequencer", "checker", "announcer")
SETTINGS = Settings()


def encoded_batches(name):
    encoder = Encoder(SETTINGS, stop_words(SETTINGS.language, SETTINGS.stop_words))
    with gzip.open(stream(name)) as file:
        while rows := list(map(json.loads, islice(file, BATCH_RECORDS[name]))):
            yield encoder.encode(from_mappings(rows, SETTINGS.fields))


class Stages:
    """The drivers of one cluster, and the seconds that each has used."""

    def __init__(self, cleanup, shards):
        self.seconds, self.alerts, self._cleanup = Counter(), [], cleanup
        self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._drivers = {}
        self._open("sequencer", [SequenceStage, CountStage], NOTHING)
        for number in range(shards):
            self._open(number, [FollowStage, DetectStage, CountStage], Share(number, shards))
        self._open("checker", [FollowStage, CountStage, CheckStage], NOTHING)
        self._open("announcer", [FollowStage, CountStage, AlertStage], NOTHING)

    def count(self, encoded):
        sequencer, *_ = self._drivers.values()
        for first in sequencer.segments(encoded):
            with self._timed("sequencer"):
                sequencer.process(first)
                packed = encode_batch(first.batch)
            findings = {}
            for name in list(self._drivers)[1:]:
                with self._timed(name) as driver:
                    own = Segment(first.boundary)
                    own.batch, own.originals = decode_batch(packed), first.originals
                    if name == "announcer":
                        own.encoded, own.duplicates = first.encoded, first.duplicates
                        own.findings |= findings
                        driver.relayed |= (relayed := self._drivers["checker"].relayed)
                        relayed.clear()
                    driver.follow(sequencer.stream.watermark)
                    self.alerts += driver.process(own) + driver.collect()
                for kind, found in own.findings.items():
                    findings[kind] = findings.get(kind, []) + found
        self.commit(flush=False)

    def commit(self, *, flush):
        for name in self._drivers:
            with self._timed(name) as driver:
                driver.commit(flush=flush)

    def _open(self, name, stages, share):
        store = self._cleanup.enter_context(closing(RocksStore.writer(self._folder / str(name))))
        driver = Driver(store, SETTINGS, stages, share)
        self._drivers[name] = self._cleanup.enter_context(closing(driver))

    @contextmanager
    def _timed(self, name):
        started = time.process_time()
        yield self._drivers[name]
        self.seconds[name] += time.process_time() - started


def run(batches, shards):
    with ExitStack() as cleanup:
        stages = Stages(cleanup, shards)
        for encoded in batches:
            stages.count(encoded)
        stages.commit(flush=True)
        return stages


def main(names):
    for name in names:
        batches = list(encoded_batches(name))
        run(batches[:2], 2)  # Libraries and kernels load.
        records, runs = sum(len(each.times) for each in batches), {}
        for shards in SHARDS:
            runs[shards] = run(batches, shards)
            assert runs[shards].alerts == runs[1].alerts
        lines, slowest_of_one = [], max(runs[1].seconds.values())
        for shards, stages in runs.items():
            used, slowest = stages.seconds, max(stages.seconds.values())
            own = max(used[each] for each in range(shards)), *(used[name] for name in SINGLE)
            rates = f"{records / slowest:,.0f}", f"{slowest_of_one / slowest:.1f}"
            lines.append([name, shards, *(f"{each:.2f}" for each in own), *rates])
        cpu = [f"{stage}, CPU s" for stage in ("Busiest shard", *map(str.title, SINGLE))]
        table(["Input", "Shards", *cpu, "Records a second", "Over 1 shard"], lines)


if __name__ == "__main__":
    main(sys.argv[1:] or BATCH_RECORDS)
