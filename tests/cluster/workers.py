"""A cluster's workers as processes, and states read as plain dictionaries."""

import json
import os
import shutil
import signal
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from copy import copy
from pathlib import Path
from threading import Thread

from kafka import KafkaProducer
from kafka.admin import ConfigResource
from kafka.errors import KafkaError
from xxhash import xxh3_128

from oddpair.queries.snapshot import Snapshot
from tests.support.commands import oddpair, wait_for
from tests.support.kafka import SCRAPE_PAUSE, Service, encoded

_WAITING = ("oddpair_consumer_lag", "oddpair_batches_under_way", "oddpair_refits_pending")


def children(worker):
    lists = Path(f"/proc/{worker.process.pid}/task").glob("*/children")
    return [int(pid) for path in lists for pid in path.read_text().split()]


def signal_all(worker, number):
    """As when its machine fails, the worker's intake is struck too."""
    if worker.process.poll() is None:
        with suppress(ProcessLookupError, FileNotFoundError):
            for pid in children(worker):
                os.kill(pid, number)
        worker.process.send_signal(number)


def api(worker, path):
    """Return an answer of the API, once the worker has its copy."""
    replies = iter(lambda: worker.get(f"/api/{path}"), None)
    status, body = wait_for(lambda: (reply := next(replies))[0] not in (None, 503) and reply)
    assert status == 200
    return json.loads(body)


class Workers(ExitStack):
    def __init__(self, topic, folder, shards, *flags):
        super().__init__()
        self.topic, self.folder, self.shards = topic, folder, shards
        self.flags = ["--shards", shards, "--worker-timeout", "6s", *flags]
        self.running, self.started = [], 0
        folder.mkdir(exist_ok=True)

    def start(self, *flags, state=None, brokers=None):
        self.started += 1
        state = state or self.folder / f"worker-{self.started}"
        topic = copy(self.topic)
        topic.flags = ["--brokers", brokers or topic.brokers, "--topic", topic.name]
        worker = self.enter_context(Service(topic, state, *self.flags, *flags))
        worker.state = state
        self.callback(signal_all, worker, signal.SIGKILL)
        self.running.append(worker)
        return worker

    def stages(self, worker):
        prefix = "oddpair_stage_batches "
        return {name.removeprefix(prefix) for name in worker.metrics() if name.startswith(prefix)}

    def owner(self, stage):
        return wait_for(lambda: next((w for w in self.running if stage in self.stages(w)), None))

    def settle(self):
        """Wait until every stage has one worker, and every worker has joined."""

        def is_settled():
            held = [self.stages(worker) for worker in self.running]
            are_in = all(worker.get("/readyz")[0] == 200 for worker in self.running)
            return are_in and sum(map(len, held)) == len(set().union(*held)) == self.shards + 4

        wait_for(is_settled, pause=SCRAPE_PAUSE)

    def metrics(self):
        total = Counter()
        for worker in self.running:
            total.update(worker.metrics())
        return total

    def wait_for_records(self, least, seconds=240):
        wait_for(lambda: self.metrics()["oddpair_state_records"] >= least, seconds)

    def catch_up(self, records, seconds=240):
        """Wait until the state has so many records, and nothing is unread, under way or due."""

        def is_done():
            metrics = self.metrics()
            waiting = [count for name, count in metrics.items() if name.startswith(_WAITING)]
            is_whole = "oddpair_consumer_lag 0" in metrics and "oddpair_state_records" in metrics
            return is_whole and metrics["oddpair_state_records"] == records and not any(waiting)

        wait_for(is_done, seconds, SCRAPE_PAUSE)

    def kill_and_wipe(self, worker):
        self.running.remove(worker)
        signal_all(worker, signal.SIGKILL)
        worker.process.wait()
        shutil.rmtree(worker.state)

    def freeze(self, worker):
        self.running.remove(worker)
        signal_all(worker, signal.SIGSTOP)

    def wake(self, worker):
        signal_all(worker, signal.SIGCONT)
        self.running.append(worker)

    def stop(self):
        for worker in self.running:
            worker.process.terminate()
        while self.running:
            worker = self.running.pop()
            assert worker.process.wait(60) == 0, worker.log.read_text()

    def gather(self, *flags):
        oddpair("gather", *self.topic.flags, "--state", self.folder / "gathered", *flags)
        return self.folder / "gathered"


class Feed(Thread):
    """Keeps records coming, so that a fault meets work that is under way."""

    def __init__(self, topic, records, per_second):
        super().__init__(daemon=True)
        self.topic, self.records, self.each = topic, records, max(1, per_second // 10)
        self.allowed = self.sent = 0
        self.start()

    def allow(self, share):
        self.allowed = int(share * len(self.records))

    def run(self):
        with KafkaProducer(bootstrap_servers=self.topic.brokers, batch_size=1 << 18) as producer:
            while self.sent < len(self.records):
                end = min(self.allowed, self.sent + self.each)
                for record in self.records[self.sent : end]:
                    producer.send(self.topic.name, encoded(record), partition=0)
                self.sent = end
                time.sleep(0.1)


def leave_hanging(cluster, name, told, untold, value):
    """Commit to two partitions and leave one out of the commit, as a restarting broker may."""

    def verify(value):
        checking = {"transaction.partition.verification.enable": value}
        cluster.admin.alter_configs([ConfigResource("BROKER", "1", checking)])

    def left_open():
        with closing(cluster.producer(transactional_id=name)) as producer, suppress(KafkaError):
            producer.init_transactions()
            producer.begin_transaction()
            producer.send(told.topic, b"told", b"key").get()
            producer._transaction_manager._partitions_in_transaction.add(untold)
            producer.send(untold.topic, value, b"key", partition=untold.partition).get()
            producer.commit_transaction()
            return True

    verify("false")
    try:
        wait_for(left_open, 20)
    finally:
        verify("true")


def latest(messages):
    """Return what a compacted topic holds."""
    held = {message.key.decode(): message.value for message in messages}
    return {key: value for key, value in held.items() if value is not None}


def digest(counts):
    """Return each table's size, and a hash of its keys and counts."""
    tables = {}
    for name, joint in counts.joints.items():
        joint.freeze()
        tables |= {f"{name}/{part}": counts.table(name, part) for part in ("counts", "mirror")}
    for name, vocabulary in counts.vocabularies.items():
        tables[f"{name}/holders"] = vocabulary.frequencies
        tables[f"{name}/occurrences"] = vocabulary.occurrences
    found = {"records": counts.records}
    for name, table in tables.items():
        keys, values, size = xxh3_128(), xxh3_128(), 0
        for run in table.scan():
            keys.update(run.keys.tobytes())
            values.update(run.counts.tobytes())
            size += run.size
        found[name] = size, keys.hexdigest(), values.hexdigest()
    return found


def digest_of(folder):
    with Snapshot(folder) as snapshot:
        return digest(snapshot.view(ranking=False).counts)
