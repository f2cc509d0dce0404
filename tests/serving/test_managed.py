"""A broker that is as strict as a hosted one: see tests/support/Managed.java."""

import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from oddpair.model.errors import BrokerError, SettingsError
from oddpair.settings.base import validated
from oddpair.settings.kafka import Connecting
from oddpair.transport.kafka.cluster import KafkaCluster
from tests.cluster.workers import Workers
from tests.conftest import skip
from tests.serving.test_security import token
from tests.sources.feeds.server import serving
from tests.sources.feeds.test_feeds import rss
from tests.support.broker import FORGETFUL, MANAGED, Broker, lacking
from tests.support.commands import ODDPAIR, oddpair, wait_for, write_lines
from tests.support.kafka import Service, Topic
from tests.support.plain import chatter

HUGE = b"la " * 12_000_000


def started(folder, extra):
    if reason := lacking():
        skip(reason)
    with Broker(folder, extra=extra) as running:
        yield running


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    yield from started(tmp_path_factory.mktemp("managed"), MANAGED)


@pytest.fixture(scope="module")
def forgetful(tmp_path_factory):
    """It forgets a quiet producer after two seconds, where others take a week."""
    yield from started(tmp_path_factory.mktemp("forgetful"), FORGETFUL)


def bearer(broker):
    Path("token").write_text(token())
    return ["--tls-ca", broker.authority, "--sasl", "OAUTHBEARER", "--sasl-password-file", "token"]


def with_huge_texts(broker):
    topic, records = Topic(broker), chatter(1500, phrases=5)
    records[700:700] = [HUGE, b"{short", HUGE[:1_200_000]]
    topic.produce(records, compression_type="gzip", max_request_size=64 << 20)
    return topic


def check_outputs(topic):
    assert len(topic.alerts()) >= 3
    letters = topic.committed(".dead-letters")
    headers = [dict(letter.headers) for letter in letters]
    assert [each["oddpair-position"] for each in headers] == [b"700", b"701", b"702"]
    assert [each.get("oddpair-truncated") for each in headers] == [b"36000000", None, b"1200000"]
    assert letters[1].value == b"{short"
    for letter in letters[::2]:
        assert HUGE.startswith(letter.value) and len(letter.value) > 1_000_000
        assert letter.key == b"k"


@pytest.mark.soak
def test_serve_makes_its_topics_and_cuts_what_they_cannot_take(managed, tmp_path):
    topic = with_huge_texts(managed)
    with Service(topic, tmp_path / "state", "--alerts", "surprising") as service:
        service.catch_up(1500)
        wait_for(lambda: service.metrics()["oddpair_board_refreshes_total published"])
        service.stop()
    check_outputs(topic)
    assert topic.committed(".board")


@pytest.mark.soak
def test_a_cluster_does_so_too_and_logs_in_with_an_extension(managed, tmp_path):
    topic, login = with_huge_texts(managed), ["--sasl-extension", "logicalCluster=lkc-1"]
    with Workers(topic, tmp_path, 1, "--alerts", "surprising", "--compression", "none") as workers:
        worker = workers.start(*bearer(managed), *login, brokers=managed.addresses["SASL_SSL"])
        workers.catch_up(1500)
        workers.stop()
    assert "rejoining" not in worker.log.read_text()
    check_outputs(topic)


@pytest.mark.soak
def test_a_token_without_its_extension_is_refused(managed, monkeypatch):
    monkeypatch.setattr("oddpair.transport.kafka.cluster.CONNECT_SECONDS", 2)
    login = {"tls_ca": managed.authority, "sasl": "OAUTHBEARER", "sasl_password": token()}
    with pytest.raises(BrokerError, match="--sasl-extension"):
        KafkaCluster(Connecting(brokers=managed.addresses["SASL_SSL"], **login))
    with pytest.raises(SettingsError, match="a name of letters"):
        validated(Connecting, login | {"sasl_extension": "pool=a\x01auth"})


@pytest.mark.soak
def test_a_config_that_is_needed_and_refused_is_named(managed):
    with closing(KafkaCluster(Connecting(brokers=managed.address))) as cluster:
        cluster.ensure("open", {}, {"segment.ms": "600000", "retention.ms": "600000"})
        wait_for(lambda: cluster.config("open", "retention.ms") == "600000")
        with pytest.raises(BrokerError, match=r"Have it created, with cleanup\.policy=compact"):
            cluster.ensure("locked", {"cleanup.policy": "compact"})


@pytest.mark.soak
def test_feeds_are_sent_after_the_broker_has_forgotten_the_producer(forgetful):
    topic = Topic(forgetful)

    def is_forgotten():
        with topic.admin() as admin:
            return topic.name not in str(admin.list_transactions())

    with serving() as web:
        web.pages["/feed"] = rss(1)
        words = ["send", "--feed", f"http://{web.host}/feed", "--poll", "1s", *topic.flags]
        with subprocess.Popen([*ODDPAIR, *words]) as sender:
            try:
                wait_for(lambda: topic.committed(""))
                wait_for(is_forgotten)
                web.pages["/feed"] = rss(2, 1)
                wait_for(lambda: sender.poll() is not None or len(topic.committed("")) > 1)
            finally:
                sender.terminate()
    assert [json.loads(message.value)["id"] for message in topic.committed("")] == ["1", "2"]


@pytest.mark.soak
def test_serve_publishes_after_the_broker_has_forgotten_the_producer(forgetful, tmp_path):
    topic = Topic(forgetful)
    topic.produce([b"red fox", b"{first"])
    with Service(topic, tmp_path / "state", "--alerts", "none") as service, topic.admin() as admin:
        service.catch_up(1)
        wait_for(lambda: topic.name not in str(admin.list_transactions()))
        topic.produce([b"grey owl", b"{second"])
        service.catch_up(2)
        service.stop()
    assert [letter.value for letter in topic.committed(".dead-letters")] == [b"{first", b"{second"]


@pytest.mark.parametrize(("codec", "is_small"), [("auto", True), ("gzip", True), ("none", False)])
@pytest.mark.soak
def test_send_compresses_as_it_is_told(managed, tmp_path, codec, is_small):
    topic, path = Topic(managed), write_lines(tmp_path / "in.jsonl", [{"text": "la " * 30_000}])
    oddpair("send", path, *topic.flags, "--compression", codec)
    (log,) = (managed.folder / "data" / f"{topic.name}-0").glob("*.log")
    assert (log.stat().st_size < 5000) == is_small


def test_event_hubs_is_sent_nothing_compressed_unless_that_is_asked_for():
    hub = "example.servicebus.windows.net:9093"
    assert Connecting(brokers=hub).codec is None
    assert Connecting(brokers=hub, compression="gzip").codec == "gzip"
