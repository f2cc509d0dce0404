"""A stream whose undisturbed outcome is known, and ways to disturb `serve` at a chosen step."""

import random
import signal
import sys
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from oddpair import Oddpair, Snapshot
from tests.support.avoidance import avoiding
from tests.support.commands import by_kind, wait_for

STEPS = [
    "oddpair.pipeline:Pipeline.process",
    "oddpair.pipeline:Pipeline.commit",
    "kafka:KafkaProducer.init_transactions",
    "kafka:KafkaProducer.flush",
    "kafka:KafkaProducer.send_offsets_to_transaction",
    "kafka:KafkaProducer.commit_transaction",
    "oddpair.counts.counts:Counts.flush",
]
_CHANGED = """
import os, pkgutil, signal, sys, threading
from oddpair.cli.main import main
path, _, name = {target!r}.rpartition(".")
owner = pkgutil.resolve_name(path)
original = getattr(owner, name)
def then_signal(number):
    def call(*arguments, **options):
        setattr(owner, name, original)
        result = original(*arguments, **options)
        os.kill(os.getpid(), number)
        return result
    return call
def killed_between(first, last, delay):
    kill = os.getpid(), signal.SIGKILL
    def call(pipeline, *arguments):
        result = original(pipeline, *arguments)
        if pipeline.records >= last:
            os.kill(*kill)
        if pipeline.records >= first:
            threading.Timer(delay, os.kill, kill).start()
        return result
    return call
setattr(owner, name, {value})
sys.exit(main(sys.argv[1:]))
"""


def changed(target, value):
    """Return a command that runs oddpair with one attribute set to an expression."""
    return [sys.executable, "-c", _CHANGED.format(target=target, value=value)]


HASTY = changed("oddpair.transport.kafka.cluster.CONNECT_SECONDS", 2)


def killed_after(method):
    return changed(method, f"then_signal({signal.SIGKILL:d})")


def killed_midway(first, last, delay):
    """It dies `delay` seconds after counting `first` records, and before it can commit `last`."""
    intake = "pkgutil.resolve_name('oddpair.sources.kafka.intake')"
    small_polls = f"setattr({intake}, '_MESSAGE_BYTES', 2000)"
    return changed(STEPS[0], f"{small_polls} or killed_between({first}, {last}, {delay})")


def paused_after(method):
    """The process stops itself, the first time only. See `while_paused`."""
    return changed(method, f"then_signal({signal.SIGSTOP:d})")


@contextmanager
def while_paused(service):
    status = Path(f"/proc/{service.process.pid}/stat")
    wait_for(lambda: status.read_text().rpartition(") ")[2][0] == "T")
    try:
        yield
    finally:
        service.process.send_signal(signal.SIGCONT)


@contextmanager
def frozen(broker):
    broker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        broker.process.send_signal(signal.SIGCONT)


def survivor(services, states, expected):
    """Wait until one of two services has stopped itself, and return the other and its state."""
    (loser,) = wait_for(lambda: [one for one in services if one.process.poll() is not None])
    assert expected in loser.failure()
    index = 1 - services.index(loser)
    return services[index], states[index]


class Known:
    """Records that raise alerts from start to end. Count them with `flags`."""

    flags = ("--keep-duplicates",)

    def __init__(self, size=8000):
        rng, self.records = random.Random(0), avoiding(size)
        for number, record in enumerate(self.records):
            record["id"] = number
            if rng.random() < 0.1:
                record["text"] += ", first{0} second{0}".format(number // 400)
        with Oddpair(keep_duplicates=True) as pairs:
            alerts = pairs.feed(self.records)
            self.alerts = by_kind(alert.model_dump(mode="json") for alert in alerts)
            self.counts = counts_of(pairs)

    def check(self, topic, state):
        """Fail unless the counts and alerts are those of an undisturbed run."""
        with suppress(AssertionError):  # A transaction shows a moment after its commit.
            wait_for(lambda: len(topic.alerts()) >= len(self.alerts), 30)
        sent = topic.alerts()
        ours, theirs = (Counter(alert["id"] for alert in some) for some in (sent, self.alerts))
        extra, lost = (ours - theirs).total(), (theirs - ours).total()
        assert sent == self.alerts, f"of {len(self.alerts)} alerts, {lost} lost and {extra} extra"
        with Snapshot(state) as snapshot:
            assert counts_of(snapshot) == self.counts


def counts_of(queries):
    rows = queries.top(min_count=1, limit=10**7)
    ordered = {"phrases": tuple}
    return queries.records, {
        (row.relation, ordered.get(row.relation, frozenset)(row.items)): row.observed
        for row in rows
    }
