"""`serve` on a real broker: its top rate on the headlines, its restart, and its alerts' delay."""

import argparse
import gzip
import json
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.common import oddpair, stream, table
from tests.support.broker import Broker
from tests.support.kafka import Service, Topic

OUTCOMES = "oddpair_records_total"


def records_read(service):
    return sum(count for name, count in service.metrics().items() if name.startswith(OUTCOMES))


def wait_for_all(service, count):
    while records_read(service) < count:
        time.sleep(0.1)


def consumer_of(topic, suffix=""):
    options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 50}
    consumer = KafkaConsumer(bootstrap_servers=topic.brokers, **options)
    name = topic.name + suffix
    consumer.assign(
        [TopicPartition(name, number) for number in consumer.partitions_for_topic(name)]
    )
    consumer.seek_to_beginning()
    return consumer


def top_rates(topic, total, state):
    """Return the records a second of a loop that only polls, and of `serve`, on a backlog."""
    with consumer_of(topic) as consumer:
        started, count = time.perf_counter(), 0
        while count < total:
            count += sum(map(len, consumer.poll(100, 10_000).values()))
        bare = total / (time.perf_counter() - started)
    with Service(topic, state) as service:
        service.wait_until_ready()
        started, before = time.perf_counter(), records_read(service)
        wait_for_all(service, total)
        return bare, (total - before) / (time.perf_counter() - started)


def restarts(topic, state):
    """`top_rates` kills its service at the end of the backlog, before it has flushed."""
    for after in ("SIGKILL", "SIGTERM"):
        started = time.perf_counter()
        with Service(topic, state) as service:
            service.wait_until_ready()
            yield after, f"{time.perf_counter() - started:.1f}"
            service.stop()


def send_evenly(topic, values, rate, start):
    options = {"batch_size": 1 << 18, "linger_ms": 5, "metrics_enabled": False}
    with KafkaProducer(bootstrap_servers=topic.brokers, **options) as producer:
        for number, value in enumerate(values):
            if number % 100 == 0:
                time.sleep(max(0, start + number / rate - time.time()))
            producer.send(topic.name, value)


def delays(broker, values, rate, folder):
    """Return the seconds from when each alert's last record was due to when it could be read."""
    topic, seen = Topic(broker), []
    Topic(broker, name=f"{topic.name}.alerts")
    indexes = {json.loads(value)["id"]: index for index, value in enumerate(values)}
    with Service(topic, folder / "live") as service, consumer_of(topic, ".alerts") as consumer:
        service.wait_until_ready()
        start = time.time() + 2
        sender = multiprocessing.Process(target=send_evenly, args=(topic, values, rate, start))
        sender.start()
        while sender.is_alive() or records_read(service) < len(values):
            for messages in consumer.poll(50).values():
                seen += [(time.time(), json.loads(message.value)) for message in messages]
    return {
        kind: [
            when - start - indexes[alert["examples"][-1]["id"]] / rate
            for when, alert in seen
            if alert["kind"] == kind
        ]
        for kind in ("emerging", "surprising")
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of the backlog")
    parser.add_argument("--partitions", type=int, default=1, help="of the backlog's topic")
    parser.add_argument("--no-delay", action="store_true", help="measure only the backlog")
    options = parser.parse_args()
    with gzip.open(stream("headlines")) as lines:
        values = lines.read().splitlines()
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        rounds = []
        for number in range(options.rounds):
            topic, state = Topic(broker, options.partitions), Path(folder, f"backlog{number}")
            sending = len(values) / oddpair("send", stream("headlines"), *topic.flags).wall
            rounds.append((*top_rates(topic, len(values), state), sending))
        table(["A restart after", "Ready in, s"], restarts(topic, state))
        bare, rate, sending = np.median(rounds, axis=0)
        rates = {"a loop that only polls": bare, "oddpair serve": rate, "oddpair send": sending}
        lines = [[name, f"{own:,.0f}", f"{own / bare:.2f}"] for name, own in rates.items()]
        table(["Program", "Records a second", "Ratio"], lines)
        if options.no_delay:
            return
        found = delays(broker, values, rate / 2, Path(folder))
        found["all"] = [delay for own in found.values() for delay in own]
        lines = [
            [kind, len(own), *(f"{delay:.2f}" for delay in np.percentile(own, [50, 99, 100]))]
            for kind, own in found.items()
        ]
        table(["Kind", "Alerts", "Median delay, s", "99th percentile", "Longest"], lines)


if __name__ == "__main__":
    main()
