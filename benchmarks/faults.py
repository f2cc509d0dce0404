"""The long faults, on a real broker: `python -m benchmarks.faults [NAME...]`.

Each must end with the counts and alerts of an undisturbed run. It exits with 1 if any does not.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from kafka import KafkaProducer
from kafka.admin import ConfigResource

from benchmarks.common import table
from oddpair import Snapshot
from tests.support.broker import Broker, lacking
from tests.support.commands import wait_for
from tests.support.faults import STEPS, Known, frozen, paused_after, survivor, while_paused
from tests.support.kafka import Service, Topic, encoded

KILLS, RECORDS_A_LIFE = 200, 300
known_stream = cache(Known)


def finish(service, topic, state, known):
    service.catch_up(len(known.records))
    service.stop()
    known.check(topic, state)


def kills(broker, state):
    """SIGKILL at 200 random moments"""
    known, topic, rng = known_stream(KILLS * RECORDS_A_LIFE), Topic(broker), random.Random(0)
    moments, start_seconds = Counter(), 3.0
    with KafkaProducer(bootstrap_servers=broker.address) as producer:
        for life in range(KILLS):
            first = life * RECORDS_A_LIFE
            values = [b"{%d" % life, *map(encoded, known.records[first : first + RECORDS_A_LIFE])]
            values[0], values[1] = values[1], values[0]  # A new state's first record is sound.
            moment = rng.choices(["starting", "counting", "stopping"], [3, 5, 2])[0]
            moments[moment] += 1
            with Service(topic, state, *known.flags) as service:
                started = time.monotonic()
                if moment == "starting":
                    time.sleep(rng.random() * start_seconds)
                else:
                    service.wait_until_ready()
                    service.wait_for_records(first)
                    start_seconds = time.monotonic() - started
                    for _ in range(rng.randrange(RECORDS_A_LIFE)):
                        producer.send(topic.name, values.pop(0))
                        time.sleep(0.002)
                assert service.process.poll() is None, service.log.read_text()
                if moment == "stopping":
                    service.process.terminate()
                    time.sleep(rng.random() * 0.3)
            for value in values:
                producer.send(topic.name, value)
            producer.flush()
    with Service(topic, state, *known.flags) as service:
        finish(service, topic, state, known)
    dead = [letter.value for letter in topic.committed(".dead-letters")]
    assert dead == [b"{%d" % life for life in range(KILLS)]
    kinds = Counter(alert["kind"] for alert in known.alerts)
    figures = {**moments, "records": len(known.records), **kinds, "dead letters": len(dead)}
    return ", ".join(f"{count:,} {name}" for name, count in figures.items())


def during_each_step(broker, state, fault):
    """Run a service for each step of a transaction, and have `fault` strike them all there."""
    known, runs = known_stream(), []
    with ExitStack() as cleanup:
        with ExitStack() as pauses:
            for number, step in enumerate(step for step in STEPS if step.startswith("kafka:")):
                topic, own = Topic(broker), state.with_name(f"state{number}")
                topic.produce(known.records)
                service = Service(topic, own, *known.flags, command=paused_after(step))
                pauses.enter_context(while_paused(cleanup.enter_context(service)))
                runs.append((service, topic, own))
            fault(pauses.close, [service for service, _, _ in runs])
        for run in runs:
            finish(*run, known)
    return f"after each of {len(runs)} steps"


def restart(broker, state):
    """The broker is killed in mid-transaction, and restarts"""

    def fault(resume, _):
        broker.kill()
        resume()
        broker.start()

    return during_each_step(broker, state, fault)


def freeze(broker, state):
    """The broker freezes in mid-transaction, for longer than a transaction may last"""

    def fault(resume, services):
        with frozen(broker):
            resume()
            time.sleep(75)
            assert all(service.get("/readyz")[0] == 503 for service in services)

    return during_each_step(broker, state, fault)


def pause(broker, state):
    """The service freezes in mid-transaction, until the broker has aborted that"""
    return during_each_step(broker, state, lambda *_: time.sleep(75))


def refusal(broker, state):
    """The alerts topic refuses writes, and is then put right"""
    known, topic = known_stream(), Topic(broker)
    alerts = Topic(broker, name=f"{topic.name}.alerts", configs={"max.message.bytes": "100"})
    topic.produce(known.records)
    with Service(topic, state, *known.flags) as service:
        assert "Nothing is lost" in service.failure()
    with alerts.admin() as admin:
        roomy = ConfigResource("TOPIC", alerts.name, {"max.message.bytes": "1000000"})
        admin.alter_configs([roomy])
    with Service(topic, state, *known.flags) as service:
        finish(service, topic, state, known)
    return "it stopped, and sent them at the next start"


def disk(broker, state):
    """The disk fills, again and again"""
    known, topic, volume = known_stream(), Topic(broker), state.with_name("volume")
    volume.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "tmpfs", volume]).returncode:
        return None
    topic.produce(known.records)
    try:
        for failures, kibibytes in enumerate(int(8 * 1.5**step) for step in range(30)):
            subprocess.run(["mount", "-o", f"remount,size={kibibytes}k", volume], check=True)
            with Service(topic, volume, *known.flags) as service:
                if _survives(service, len(known.records)):
                    known.check(topic, volume)
                    return f"it stopped {failures} times, saying why"
                assert "no room to write" in service.failure(), service.failure()
        raise AssertionError("no disk was large enough")
    finally:
        subprocess.run(["umount", volume], check=True)


def _survives(service, records):
    try:
        service.catch_up(records)
        service.stop()
    except AssertionError:
        assert service.process.poll() is not None, "it hangs"
        return False
    return True


def races(broker, state):
    """Two new services start at once under one name"""
    known = known_stream()
    for race in range(10):
        topic, states = Topic(broker), [state.with_name(f"{one}{race}") for one in "ab"]
        topic.produce(known.records)
        with ExitStack() as cleanup:
            rivals = [cleanup.enter_context(Service(topic, one, *known.flags)) for one in states]
            winner, own = survivor(rivals, states, "belongs to another state folder")
            finish(winner, topic, own, known)
    return "in each of 10 races one stopped, saying why"


def compaction(broker, state):
    """The input is compacted while the service is down, and has aborted batches"""
    configs = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    topic = Topic(broker, partitions=2, configs=configs)

    def send(producer, keys, value, end):
        producer.begin_transaction()
        for key in keys:
            producer.send(topic.name, value, b"%d" % key, partition=key % 2)
        producer.flush()
        end()
        time.sleep(0.2)

    with KafkaProducer(bootstrap_servers=broker.address, transactional_id=topic.name) as producer:
        producer.init_transactions()
        send(producer, range(100), b"red fox", producer.commit_transaction)
        with Service(topic, state, "--keep-duplicates") as service:
            service.catch_up(100)
        send(producer, range(1000), b"grey owl", producer.commit_transaction)
        send(producer, range(1000), b"brown bear", producer.abort_transaction)
        send(producer, range(300, 1000), b"blue jay", producer.commit_transaction)
        send(producer, range(2), b"brown bear", producer.abort_transaction)
    wait_for(lambda: len(topic.committed("")) == len(topic.committed("", 1)) == 500)
    with Service(topic, state, "--keep-duplicates") as service:
        service.catch_up(1100)
        service.stop()
    with Snapshot(state) as snapshot:
        counts = {" ".join(row.items): row.observed for row in snapshot.top(of="phrases")}
    assert counts == {"red fox": 100, "grey owl": 300, "blue jay": 700}
    return "it counted what was left, once"


FAULTS = [kills, restart, freeze, pause, refusal, disk, races, compaction]


def outcomes(broker, faults, failed):
    for fault in faults:
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            try:
                note = fault(broker, Path(scratch, "state"))
                outcome = f"as undisturbed: {note}" if note else "skipped: it needs a tmpfs"
            except AssertionError:
                traceback.print_exc()
                for log in sorted(Path(scratch).glob("*.log"))[:8]:
                    print(log.name, log.read_text(), sep="\n", file=sys.stderr)
                failed.append(fault)
                outcome = "FAILED"
        yield fault.__doc__, outcome, f"{time.monotonic() - started:.0f}"


if __name__ == "__main__":
    if reason := lacking():
        sys.exit(reason)
    chosen, failed = [one for one in FAULTS if one.__name__ in (sys.argv[1:] or [one.__name__])], []
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as running:
        table(["Fault", "Outcome", "Seconds"], outcomes(running, chosen, failed))
    sys.exit(bool(failed))
