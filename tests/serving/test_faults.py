"""After each fault the outcome is that of an undisturbed run, or `serve` says why it stops.

benchmarks/faults.py has the slow faults, and many more kills.
"""

import random
import resource
import signal
from contextlib import ExitStack

import pytest
from kafka import KafkaProducer, TopicPartition
from kafka.admin import ConfigResource

from oddpair import Snapshot
from tests.support.commands import oddpair, wait_for
from tests.support.faults import (
    HASTY,
    STEPS,
    changed,
    counts_of,
    frozen,
    killed_after,
    killed_midway,
    paused_after,
    survivor,
    while_paused,
)
from tests.support.kafka import Service, Topic
from tests.support.plain import chatter, stored_pairs


@pytest.fixture
def topic(broker):
    return Topic(broker)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def serving(topic, state, known):
    """Starts a service, which is killed when the test ends."""
    with ExitStack() as cleanup:
        yield lambda *flags, state=state, **options: cleanup.enter_context(
            Service(topic, state, *known.flags, *flags, **options)
        )


def finish(service, records=8000):
    service.catch_up(records)
    service.stop()


@pytest.mark.soak
def test_kills_at_random_moments_change_nothing(broker, tmp_path):
    records, rng, topic = chatter(40_000, phrases=150), random.Random(3), Topic(broker, 3)
    records[100:100] = [b"{broken"]
    records[30_000:30_000] = [b"{broken again"]
    topic.produce(records, lambda number: int(number**0.7) % 3)
    calm = ["--alerts-topic", f"{topic.name}.calm", "--dead-letter-topic", f"{topic.name}.lost"]
    with Service(topic, tmp_path / "calm", *calm) as service:
        finish(service, 40_000)

    for progress in sorted(rng.sample(range(1, 35_000), 5)):
        dying = killed_midway(progress, 40_000, rng.random() * 0.1)
        with Service(topic, tmp_path / "killed", command=dying) as service:
            assert service.process.wait(120) == -signal.SIGKILL
    with Service(topic, tmp_path / "killed") as service:
        finish(service, 40_000)

    assert len(topic.alerts(".calm")) >= 150
    assert topic.alerts() == topic.alerts(".calm")
    assert len(topic.committed(".dead-letters")) == len(topic.committed(".lost")) == 2
    numbers = {f"w{n}": n for n in range(3000)}
    numbers |= {f"{word}{n // 2}": 3000 + n for n, word in enumerate(["first", "second"] * 150)}
    with Snapshot(tmp_path / "calm") as calm, Snapshot(tmp_path / "killed") as killed:
        assert calm.records == killed.records == 40_000
        for name in ("words", "phrases"):
            ours, theirs = (stored_pairs(one, name, numbers) for one in (calm, killed))
            assert (ours != theirs).nnz == 0


def test_a_kill_after_each_step_changes_nothing(topic, state, known, serving):
    for part, method in enumerate(STEPS):
        topic.produce(known.records[1000 * part : 1000 * (part + 1)])
        assert serving(command=killed_after(method)).process.wait(120) == -signal.SIGKILL
    topic.produce(known.records[1000 * len(STEPS) :])
    finish(serving())
    known.check(topic, state)


@pytest.mark.soak
def test_expired_commit_metadata_is_found_behind_an_open_transaction(
    broker, topic, state, known, serving
):
    alerts = Topic(broker, name=f"{topic.name}.alerts")
    dying = serving(command=killed_after("kafka:KafkaProducer.commit_transaction"))
    dying.wait_until_ready()
    with KafkaProducer(bootstrap_servers=broker.address, transactional_id=topic.name) as other:
        other.init_transactions()
        other.begin_transaction()
        other.send(alerts.name, b"not ours").get()
        topic.produce(known.records)
        dying.process.wait(120)
        topic.delete_group()
        service = serving(
            command=changed("oddpair.transport.kafka.commit_metadata._QUIET_SECONDS", 0.5)
        )
        wait_for(lambda: "Another transaction may be open" in service.log.read_text())
        assert service.get("/readyz")[0] == 503
        other.abort_transaction()
    finish(service)
    known.check(topic, state)


@pytest.mark.soak
def test_a_broker_that_dies_at_the_start_or_in_a_transaction_changes_nothing(
    broker, topic, state, known, serving
):
    topic.produce(known.records)
    other = Topic(broker)
    other.produce(known.records)
    connected = paused_after("oddpair.transport.kafka.cluster:KafkaCluster.__init__")
    publishing = serving(command=paused_after("kafka:KafkaProducer.flush"))
    with Service(other, state.with_name("other"), *known.flags, command=connected) as starting:
        with while_paused(starting), while_paused(publishing):
            broker.kill()
        try:
            wait_for(lambda: starting.get("/readyz")[0] == publishing.get("/readyz")[0] == 503)
        finally:
            broker.start()
        finish(starting)
    publishing.wait_until_ready()
    finish(publishing)
    known.check(topic, state)
    known.check(other, state.with_name("other"))


@pytest.mark.parametrize(
    "then",
    ["running", *(pytest.param(then, marks=pytest.mark.soak) for then in ("stopped", "killed"))],
)
def test_a_commit_that_a_partition_was_not_told_of_is_ended(topic, state, known, serving, then):
    """The first producer leaves its partitions out of its commits, as a restarting broker may."""
    manager = "kafka.producer.transaction_manager:TransactionManager"
    unlisted = (
        "lambda self, at, first={}: self._partitions_in_transaction.add(at)"
        " if first.setdefault(0, self) is self else original(self, at)"
    )

    def verify(value):
        checking = {"transaction.partition.verification.enable": value}
        with topic.admin() as admin:
            admin.alter_configs([ConfigResource("BROKER", "1", checking)])

    topic.produce(known.records)
    verify("false")
    try:
        service = serving(
            command=changed(f"{manager}.maybe_add_partition_to_transaction", unlisted)
        )
        service.catch_up(8000)
    finally:
        verify("true")
    if then == "stopped":
        service.stop()
    elif then == "killed":
        service.process.kill()
        service.process.wait()
        serving().wait_until_ready()
    known.check(topic, state)
    assert then != "running" or "hanging" in [entry["event"] for entry in service.entries()]


@pytest.mark.soak
def test_the_probes_fail_while_the_broker_is_frozen(broker, topic, state, known, serving):
    topic.produce(known.records[:4000])
    service = serving(command=changed("oddpair.serving.metrics.CUT_OFF_SECONDS", 2))
    service.catch_up(4000)
    with frozen(broker):
        wait_for(lambda: service.get("/readyz")[0] == service.get("/healthz")[0] == 503)
    topic.produce(known.records[4000:])
    service.wait_until_ready()
    finish(service)
    known.check(topic, state)


def test_refused_alerts_wait_in_the_state(broker, topic, state, known, serving):
    topic.produce(known.records)
    Topic(broker, name=f"{topic.name}.tiny", configs={"max.message.bytes": "100"})
    assert "Nothing is lost" in serving("--alerts-topic", f"{topic.name}.tiny").failure()
    finish(serving())
    known.check(topic, state)


def test_a_write_that_finds_no_room_loses_nothing(topic, state, known, serving):
    topic.produce(known.records[:1000])
    service = serving()
    service.catch_up(1000)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
    topic.produce(known.records[1000:])
    assert "no room to write" in service.failure()
    finish(serving())
    known.check(topic, state)


def test_a_second_service_is_refused_and_the_first_goes_on(topic, state, known, serving):
    topic.produce(known.records[:4000])
    first = serving()
    first.catch_up(4000)
    assert "is locked" in serving().failure()
    assert "belongs to another state folder" in serving(state=state.with_name("other")).failure()
    topic.produce(known.records[4000:])
    finish(first)
    known.check(topic, state)


@pytest.mark.soak
def test_of_two_new_services_one_stops_and_the_other_counts_all(broker, state, known):
    topic, states = Topic(broker, 2), [state, state.with_name("other")]
    with ExitStack() as cleanup:
        services = [cleanup.enter_context(Service(topic, one, *known.flags)) for one in states]
        for service in services:
            service.wait_until_ready()
        topic.produce(known.records[:4000])
        winner, state = survivor(services, states, "belongs to another state folder")
        winner.catch_up(4000)
        topic.produce(known.records[4000:], lambda _: 1)
        finish(winner)
    known.check(topic, state)


@pytest.mark.soak
def test_of_two_services_on_copies_of_a_state_one_stops(topic, state, known, serving):
    topic.produce(known.records[:2000])
    first, copy = serving(), state.with_name("copy")
    first.catch_up(2000)
    oddpair("backup", copy, "--state", state)
    second = serving(state=copy)
    second.wait_until_ready()
    topic.produce(known.records[2000:])
    winner, state = survivor([first, second], [state, copy], "has taken over the name")
    finish(winner)
    known.check(topic, state)


@pytest.mark.soak
def test_lost_input_is_passed_over_only_when_that_is_accepted(broker, topic, state, serving):
    topic.produce([b"red fox"])
    finish(serving(), 1)
    topic.produce([b"grey owl"] * 3 + [b"red fox"] * 2)
    with topic.admin() as admin:
        admin.delete_records({TopicPartition(topic.name, 0): 4})
        message = serving().failure()
        assert "Offsets 1 to 3 in partition 0" in message and "--accept-loss" in message
        service = serving("--accept-loss", command=HASTY)
        service.catch_up(3)
        assert service.metrics()["oddpair_lost_total"] == 3
        admin.delete_topics([topic.name])
        assert f"There is no topic {topic.name!r}" in service.failure()
        assert topic.name not in admin.list_topics()

    Topic(broker, name=topic.name).produce([b"red fox"] * 7)
    assert "was recreated" in serving().failure()
    finish(serving("--accept-loss"), 10)
    with Snapshot(state) as snapshot:
        assert counts_of(snapshot) == (
            10,
            {("words", frozenset({"red", "fox"})): 10, ("phrases", ("red", "fox")): 10},
        )


def test_a_consumer_that_gets_nothing_of_a_backlog_stops(topic, serving):
    topic.produce([b"red fox"])
    deaf = "lambda self, _: setattr(sys.modules[owner.__module__], '_STUCK_SECONDS', 0.2) or {}"
    service = serving(command=changed("oddpair.sources.kafka.intake:Intake._poll", deaf))
    assert "Messages are waiting" in service.failure()
