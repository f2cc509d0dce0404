"""`--webhook`, against a web server on loopback."""

import json
import socket
import time
import tracemalloc
from contextlib import closing, contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

import pytest

from oddpair import Oddpair
from oddpair.cli.printing import Printer
from oddpair.cli.run import run
from oddpair.encode.records import from_mappings
from oddpair.model.errors import SettingsError
from oddpair.pipeline import Pipeline
from oddpair.settings.commands import RunSettings
from oddpair.sinks.outbox import OutboundMessage, Outboxes
from oddpair.sinks.webhooks import notifier, sender
from oddpair.sinks.webhooks.notifier import Notifier
from oddpair.state.rocks import RocksStore
from tests.support.commands import json_lines, oddpair, refusal, wait_for, write_lines
from tests.support.kafka import Service, Topic
from tests.support.plain import chatter

SECRET = "s3cr3t"
RECORDS = chatter(1500, phrases=5)


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answer(body)
        status, headers = (answer, {}) if isinstance(answer, int) else answer
        self.server.requests.append((time.monotonic(), self.path, self.headers, body))
        if status < 300:
            self.server.taken.append(body)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(sender, "FIRST_WAIT", 0.002)
    monkeypatch.setattr(sender, "LONGEST_WAIT", 0.02)
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.requests, server.taken, server.answer = [], [], lambda body: 204
        server.body = b""
        server.url = f"http://me:{SECRET}@127.0.0.1:{server.server_port}/{SECRET}?key={SECRET}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def dead_url():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}/{SECRET}"


@contextmanager
def notifying(*urls):
    """Yield a notifier on the state S, with `add(ids)` and its `warnings`."""
    settings, warnings = RunSettings(webhook=urls, alerts="none"), []
    with (
        closing(RocksStore.writer(Path("S"))) as store,
        closing(Pipeline(store, settings)) as pipeline,
    ):
        outboxes = Outboxes(pipeline.transaction)

        def add(ids, padding="", commit=True):
            for follower in outboxes.followers:
                follower([json.dumps({"id": each, "text": padding}).encode() for each in ids])
            if commit:
                pipeline.commit()

        with closing(
            Notifier(pipeline.settings, pipeline.stream, outboxes, Path("S"), warnings.append)
        ) as opened:
            opened.add, opened.warnings = add, warnings
            yield opened
    assert SECRET not in "".join(warnings)
    assert_no_secret_in(Path("S"))


def assert_no_secret_in(folder):
    assert not [path for path in folder.iterdir() if SECRET.encode() in path.read_bytes()]


def ids(alerts):
    return [alert["id"] for alert in alerts]


def in_turn(*answers):
    waiting = list(answers)
    return lambda body: waiting.pop(0) if waiting else 200


def test_failures_are_tried_again_in_order(hook):
    moved = 302, {"Location": "/elsewhere"}
    hook.answer = in_turn(500, 404, 401, 200, moved, (307, moved[1]), 503, 200, 429)
    with notifying(hook.url) as hooks:
        hooks.add(range(5))
        hooks.add([5], commit=False)
        wait_for(lambda: hooks.unsent == 1)
        assert hooks.senders[0].outcomes == {"sent": 5, "failed": 7}
    assert ids(hook.taken) == [0, 1, 2, 3, 4]
    assert {path for _, path, _, _ in hook.requests} == {f"/{SECRET}?key={SECRET}"}
    assert hook.requests[0][2]["Authorization"] == "Basic bWU6czNjcjN0"
    assert hook.requests[0][2]["Content-Type"] == "application/json"


@pytest.mark.parametrize("value", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_kept_to(hook, value):
    hook.answer = lambda body: 200 if hook.requests else (429, {"Retry-After": value()})
    with notifying(hook.url) as hooks:
        hooks.add([0])
        hooks.drain(Event())
    (first, *_), (second, *_) = hook.requests
    assert second - first > 0.9


@pytest.mark.parametrize("status", [400, 413, 403, 500])
def test_an_alert_that_is_always_refused_is_set_aside(hook, status):
    hook.answer = lambda body: status if body["id"] in (1, 2) else 200
    with notifying(hook.url) as hooks:
        hooks.add(range(5))
        wait_for(lambda: not hooks.unsent)
        assert hooks.senders[0].outcomes["refused"] == 2
    assert ids(hook.taken)[-2:] == [3, 4]
    assert set(ids(hook.taken)) == {0, 3, 4}
    assert ids(json_lines(Path("S/webhook-1-unsent.jsonl").read_text())) == [1, 2]
    assert f"status {status}. It is in S/webhook-1-unsent.jsonl" in hooks.warnings[-1]


def test_a_revoked_url_keeps_its_backlog_for_the_next(hook):
    hook.answer = lambda body: 404
    with notifying(hook.url) as hooks:
        hooks.add(range(3))
        wait_for(lambda: hooks.senders[0].failures > 2 * sender.SUSPICIOUS_FAILURES)
    with notifying() as hooks:
        assert "no longer given: 3" in hooks.warnings[0]
    hook.answer = lambda body: 200
    with notifying(hook.url + "2") as hooks:
        hooks.drain(Event())
    assert ids(hook.taken) == [0, 1, 2]


def test_a_dead_endpoint_holds_up_no_other_and_fills_no_memory(hook, dead_url):
    with notifying(dead_url, hook.url) as hooks:
        hooks.add(range(3))
        wait_for(lambda: hooks.unsent == 3)
    with notifying(hook.url, dead_url) as hooks:
        assert [len(each.backlog) for each in hooks.senders] == [0, 3]
    not_the_fixed_caches = tracemalloc.Filter(False, "*/number_cache.py")
    tracemalloc.start()
    for _ in range(2):
        with notifying(dead_url) as hooks:
            for first in range(0, 1000, 50):
                hooks.add(range(first, first + 50), padding="x" * 10_000)
            held = tracemalloc.take_snapshot().filter_traces([not_the_fixed_caches])
    tracemalloc.stop()
    assert hooks.unsent == 2003
    assert sum(trace.size for trace in held.traces) < 5e6


def test_the_start_of_a_refusal_is_logged_without_the_url(hook):
    words = f"No text\x1b\nfor POST /{SECRET}?key={SECRET} by Basic bWU6czNjcjN0. "
    hook.answer, hook.body = lambda body: 400, (words + "x" * 9000).encode()
    with notifying(hook.url) as hooks:
        hooks.add([0])
        wait_for(lambda: hooks.warnings)
    [warning] = hooks.warnings
    assert "status 400 (No text for POST /…?key=… by Basic …. xxx" in warning
    assert len(warning) < 350


def holds(text):
    return any(text.encode() in path.read_bytes() for path in Path("S").iterdir())


@pytest.mark.parametrize("sent", ["at once", "late", "late, in part", "to no webhook"])
def test_sent_alerts_leave_the_disk_with_their_records(hook, sent, tmp_path, monkeypatch):
    monkeypatch.setattr("oddpair.cli.run.stop_on_signals", Event)
    monkeypatch.setattr(notifier, "TIMEOUT_SECONDS", 1 if sent == "late, in part" else 15)
    records = chatter(4000, phrases=12, seconds=60)
    old = [record | {"text": record["text"] + " ¡Old!"} for record in records[:1440]]
    new = records[1440:]

    def count(name, records):
        urls = () if sent == "to no webhook" else hook.url
        settings = RunSettings(webhook=urls, alerts="surprising", history="1d", state="S")
        run([write_lines(tmp_path / name, records)], settings, Printer(as_json=True))

    with monkeypatch.context() as patch:
        if sent.startswith("late"):
            patch.setattr(notifier, "TIMEOUT_SECONDS", 0)
            hook.answer = lambda body: 503
        count("old.jsonl", old)
        assert holds("¡Old!")
        count("new.jsonl", new)
    assert holds("¡Old!") == sent.startswith("late")
    if sent.startswith("late"):
        hook.answer = lambda body: 503 if hook.taken and sent == "late, in part" else 200
        count("new.jsonl", new)
        assert holds("¡Old!") == (sent == "late, in part")
        excerpts = [example["excerpt"] for alert in hook.taken for example in alert["examples"]]
        assert {holds(excerpt) for excerpt in excerpts if "¡Old!" in excerpt} == {False}


def test_the_outbox_is_erased_when_it_is_sent_after_its_records_are_forgotten():
    settings = RunSettings(alerts="none", history="1d")
    with (
        closing(RocksStore.writer(Path("S"))) as store,
        closing(Pipeline(store, settings)) as pipeline,
    ):
        outboxes = Outboxes(pipeline.transaction)
        outboxes.add([], [OutboundMessage("¡Old!".encode())])
        pipeline.step(from_mappings(chatter(400, seconds=900), settings.fields))
        pipeline.commit(flush=True)
        assert pipeline.stream.counts.forgotten
        assert holds("¡Old!")
        outboxes.dead_letters.acknowledge(1)
        pipeline.commit()
        assert not holds("¡Old!")


def test_run_posts_what_it_prints(hook, tmp_path):
    hook.answer = in_turn(503)
    path = write_lines(tmp_path / "in.jsonl", RECORDS)
    result = oddpair("run", path, env={"ODDPAIR_WEBHOOK": hook.url})
    assert hook.taken == json_lines(result.stdout) != []
    assert "webhook 1: it answered with status 503" in result.stderr
    assert SECRET not in result.stderr


def test_run_keeps_what_it_could_not_post(hook, dead_url, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr("oddpair.cli.run.stop_on_signals", Event)
    paths, printer = [write_lines(tmp_path / "in.jsonl", RECORDS)], Printer(as_json=True)
    with monkeypatch.context() as impatient:
        impatient.setattr(notifier, "TIMEOUT_SECONDS", 0.1)
        assert run(paths, RunSettings(webhook=dead_url, alerts="surprising"), printer) == 1
        spilt = json_lines(Path("oddpair-webhook-1-unsent.jsonl").read_text())
        assert (
            run(paths, RunSettings(webhook=dead_url, alerts="surprising", state="S"), printer) == 0
        )
    said = capfd.readouterr().err
    assert "has not had 3 alerts: see oddpair-webhook-1-unsent.jsonl" in said
    assert "has not had 3 alerts. The next run" in said
    for _ in range(2):
        again = RunSettings(
            webhook=hook.url, webhook_format="slack", alerts="surprising", state="S"
        )
        assert run(paths, again, printer) == 0
    assert [message["text"] for message in hook.taken] == [alert["summary"] for alert in spilt]
    assert SECRET not in said


def test_the_python_api_refuses_a_webhook_that_it_would_not_post_to(dead_url):
    with pytest.raises(SettingsError, match="belongs to `oddpair run` and `oddpair serve`"):
        Oddpair(webhook=dead_url)


def test_a_bad_url_is_not_shown(tmp_path):
    assert SECRET not in refusal("run", "-", "--webhook", f"htps://host/{SECRET}", status=2)
    (tmp_path / "bad.toml").write_text(f'webhook = {{url = "https://host/{SECRET}"}}')
    assert SECRET not in refusal("run", "-", "--config", "bad.toml", status=2)
    assert SECRET not in repr(RunSettings(webhook=f"https://host/{SECRET}"))


def test_serve_goes_on_while_the_endpoint_hangs_and_loses_nothing_in_a_crash(
    broker, hook, tmp_path
):
    topic, state, released = Topic(broker), tmp_path / "S", Event()
    flags = "--alerts", "surprising", "--webhook", hook.url
    hook.answer = lambda body: released.wait() and 503
    topic.produce(RECORDS)
    with Service(topic, state, *flags) as crashed:
        wait_for(lambda: crashed.metrics().get("oddpair_webhook_backlog 1") == 3)
        crashed.catch_up(len(RECORDS))
        assert crashed.metrics()["oddpair_webhook_backlog 1"] == len(topic.alerts()) == 3
        assert SECRET not in crashed.get("/metrics")[1]
    released.set()
    hook.answer = lambda body: 200
    with Service(topic, state, *flags) as service:
        wait_for(lambda: service.metrics().get("oddpair_webhook_backlog 1") == 0)
        posts = {name: n for name, n in service.metrics().items() if "webhook_posts" in name}
        assert [n for name, n in posts.items() if "sent" in name] == [sum(posts.values())] == [3]
        service.stop()
    assert hook.taken == topic.alerts()
    assert SECRET not in crashed.log.read_text() + service.log.read_text()
    with notifying(hook.url) as hooks:
        assert not hooks.unsent
