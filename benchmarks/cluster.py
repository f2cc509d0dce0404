"""A cluster on a real broker: what each stage costs, and what faults change. See docs/cluster.md.

python -m benchmarks.cluster [reuters] [headlines] [faults] [SHARDS ...]
"""

import gzip
import json
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec
from confluent_kafka import Producer

from benchmarks.common import answers, oddpair, stream, table
from oddpair.cluster import topics
from oddpair.cluster.control import HEAD, Control, Head
from oddpair.cluster.plan import Plan
from oddpair.settings.commands import ClusterSettings
from oddpair.state.rocks import RocksStore
from oddpair.transport.kafka.cluster import KafkaCluster
from tests.cluster.workers import Feed, Workers, digest_of
from tests.support.broker import Broker
from tests.support.commands import by_kind, wait_for, write_lines
from tests.support.kafka import Topic

SIZED = ("reuters", "headlines")
SHARDS = (1, 2, 4, 8)
SINGLE = ("sequencer", "checker", "announcer")
QUIET = ("--board-topic", "none")
TIMEOUT = 900


def lines_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return file.read().splitlines()


def alone(path, folder, *flags):
    """Return one process's state, its alerts and its processor time."""
    state = Path(tempfile.mkdtemp(dir=folder)) / "state"
    run = oddpair("run", path, "--state", state, *flags)
    return state, by_kind(run.rows), run.cpu


def live_bytes(folder):
    """What a RocksDB holds, whether or not it has been compacted yet."""
    store = RocksStore.reader(folder)
    size = sum(len(key) + len(value) for key, value in store.scan())
    store.close()
    return size


def broker_bytes(broker, topics):
    logs = (path for name in topics for path in broker.log.parent.glob(f"data/{name}-*/*.log"))
    return sum(path.stat().st_size for path in logs)


def produce(topic, lines):
    """librdkafka does this in a tenth of kafka-python's time."""
    options = {"queue.buffering.max.messages": 0, "linger.ms": 50, "compression.type": "lz4"}
    producer = Producer({"bootstrap.servers": topic.brokers, **options})
    for line in lines:
        producer.produce(topic.name, line)
    assert not producer.flush(TIMEOUT)


def sized(broker, folder, lines, shards):
    """Each stage has a worker to itself, but for an encoder, which is with its shard."""
    topic, warming = Topic(broker), len(lines) // 50 // shards
    plan = Plan(topic.name, shards)
    flags = "--name", topic.name, "--worker-timeout", "10m", *QUIET
    with Workers(topic, folder / topic.name, shards, *flags) as workers:
        for _ in plan.counting:
            workers.start()
        for worker in workers.running:
            wait_for(lambda worker=worker: '"assigned"' in worker.log.read_text(), TIMEOUT)
        settings = ClusterSettings(brokers=topic.brokers, topic=topic.name)
        cluster = workers.enter_context(closing(KafkaCluster(settings)))
        control = workers.enter_context(closing(Control(cluster, plan)))
        # Libraries and kernels load with the first records, which must reach every encoder.
        end = 0
        while not end or len(_warm_encoders(workers)) < shards:
            produce(topic, lines[end : (end := end + warming)])
            _wait_until_read(control, end)
        workers.settle()
        held = {place.label: workers.owner(place.label) for place in plan.counting}
        before, intake = _seconds(workers, held), workers.owner("intake")
        workers.freeze(intake)
        produce(topic, lines[end:])
        workers.wake(intake)
        _wait_until_read(control, len(lines))
        time.sleep(0.5)  # The intake reports its time a little later.
        spent = _seconds(workers, held) - before
        memory = max(each.metrics()["process_resident_memory_bytes"] for each in held.values())
        workers.stop()
    state = {
        at.label: live_bytes(next(held[at.label].state.glob(f"*/*/*/{at.topic}/{at.partition}")))
        for at in plan.counting
    }
    traffic = broker_bytes(broker, topics.sizes(plan)) / len(lines)
    return Sized(plan, len(lines) - end, spent, state, traffic, memory)


class Sized(NamedTuple):
    plan: Plan
    records: int
    seconds: Counter
    """By a stage's label, the time in its own code. Under "worker" and that, its whole process."""
    state: dict
    traffic: float
    memory: float


def _warm_encoders(workers):
    """The empty batches of an idle cluster take their turns too, but load little."""
    sent = "oddpair_stage_sent_bytes_total encoder"
    return [name for name, size in workers.metrics().items() if sent in name and size > 100_000]


def _seconds(workers, held):
    own, seconds = "oddpair_stage_cpu_seconds_total ", Counter()
    for name, value in workers.metrics().items():
        if name.startswith(own):
            seconds[name.removeprefix(own)] = value
    for label, worker in held.items():
        seconds[f"worker {label}"] = worker.metrics()["process_cpu_seconds_total"]
    seconds["worker intake"] = seconds["intake"]
    return seconds


def _wait_until_read(control, count):
    """It follows the control topic, since a scrape would take a worker's processor time."""

    def has_read():
        control.poll(200)
        positions = (control.get(HEAD, Head) or Head()).positions.values()
        return sum(msgspec.msgpack.decode(own)["offsets"][0] for own in positions) >= count

    wait_for(has_read, TIMEOUT)


def sizing(broker, folder, names, shard_counts):
    for name in names:
        lines = lines_of(stream(name))
        state, _, cpu = alone(stream(name), folder)
        size = live_bytes(state)
        print(f"{name}: {len(lines):,} records of {sum(map(len, lines)) / len(lines):.0f} bytes.")
        print(f"One process: {cpu:.1f} s of CPU, and a state of {size / 1e6:.1f} MB.\n")
        found = [sized(broker, folder, lines, shards) for shards in shard_counts]
        stages = ["Busiest shard", *map(str.title, SINGLE), "Intake", "All encoders"]
        table(["Shards", *(f"{stage}, µs a record" for stage in stages)], map(costs, found))
        sizes = [
            "Largest shard, MB",
            *(f"{name.title()}, MB" for name in SINGLE),
            "Bytes a record to Kafka",
        ]
        table(["Shards", *sizes, "Largest worker, MiB"], (room(own, size) for own in found))
        slowest = ["Busiest process", "Records a second at most", "Cores for that"]
        table(["Shards", *slowest], map(limit, found))


def costs(found):
    each = {name: 1e6 * seconds / found.records for name, seconds in found.seconds.items()}
    busiest = max((place.label for place in found.plan.shards), key=each.get)
    both = (f"{each[n]:.1f} ({each[f'worker {n}']:.1f})" for n in (busiest, *SINGLE))
    encoding = sum(each[place.label] for place in found.plan.encoders)
    return [len(found.plan.shards), *both, f"{each['intake']:.1f}", f"{encoding:.1f}"]


def room(found, whole):
    largest = max(found.state[place.label] for place in found.plan.shards)
    sizes = largest, *(found.state[name] for name in SINGLE)
    shares = (f"{size / 1e6:.1f} ({size / whole:.0%})" for size in sizes)
    return [len(found.plan.shards), *shares, f"{found.traffic:,.0f}", f"{found.memory / 2**20:.0f}"]


def limit(found):
    """What follows if each process has a core, and its processor time is all that holds it up."""
    whole = {name: seconds for name, seconds in found.seconds.items() if name.startswith("worker")}
    busiest = max(whole, key=whole.get)
    rate, cores = found.records / whole[busiest], sum(whole.values()) / whole[busiest]
    return [len(found.plan.shards), busiest.split()[1], f"{rate:,.0f}", f"{cores:.1f}"]


def no_fault(workers, stage):
    pass


def killed(workers, stage):
    workers.kill_and_wipe(workers.owner(stage))
    workers.start()


def joined(workers, stage):
    workers.start()


def frozen(workers, stage):
    workers.freeze(worker := workers.owner(stage))
    workers.owner(stage)
    time.sleep(random.uniform(0, 3))
    workers.wake(worker)


def troubled(broker, folder, lines, records, fault, flags):
    """Four shards on three workers. The fault comes thrice, to a different stage each time."""
    topic = Topic(broker)
    with Workers(topic, folder / topic.name, 4, *flags) as workers:
        for _ in range(3):
            workers.start()
        feed = Feed(topic, lines, len(lines) // 20)
        feed.allow(0.01)
        workers.settle()
        for turn, stage in enumerate(("announcer", "intake", "shard-1"), 1):
            feed.allow(turn / 3)
            workers.wait_for_records(records * (turn - random.uniform(0.3, 0.9)) / 3, TIMEOUT)
            fault(workers, stage)
        workers.catch_up(records, TIMEOUT)
        counts = digest_of(workers.gather())
        workers.stop()
    return counts, topic.alerts()


def faults(broker, folder):
    planted, truth, rows = folder / "planted.jsonl", folder / "truth.json", []
    answers("stream", stream("headlines"), planted, truth, "--seed", 1, "--stories", 100)

    def f1(alerts):
        return answers("alerts", write_lines(folder / "alerts.jsonl", alerts), truth)[0]["f1"]

    for path, flags in ((stream("reuters"), ["--keep-duplicates"]), (planted, [])):
        state, expected, _ = alone(path, folder, *flags)
        wanted = digest_of(state)
        for fault in (no_fault, killed, joined, frozen):
            counts, alerts = troubled(
                broker, folder, lines_of(path), wanted["records"], fault, flags
            )
            repeats = len(alerts) - len({alert["id"] for alert in alerts})
            scores = f"{f1(alerts)} / {f1(expected)}" if path == planted else ""
            same = [counts == wanted, alerts == expected]
            rows.append([path.name, fault.__name__, *same, len(alerts), repeats, scores])
            print(json.dumps(rows[-1]), file=sys.stderr)
    same = ["Counts equal", "Alerts equal"]
    table(["Stream", "Fault", *same, "Alerts", "Repeated", "F1: cluster / one process"], rows)
    return all(row[2] and row[3] for row in rows)


if __name__ == "__main__":
    wanted = [word for word in sys.argv[1:] if not word.isdigit()] or [*SIZED, "faults"]
    counts = [int(word) for word in sys.argv[1:] if word.isdigit()] or SHARDS
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch)) as running:
        sizing(running, Path(scratch), [name for name in SIZED if name in wanted], counts)
        if "faults" in wanted and not faults(running, Path(scratch)):
            raise SystemExit("The cluster differs from one process.")
