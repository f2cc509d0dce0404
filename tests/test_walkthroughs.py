"""The commands of the manual: all must be valid, and the walk-throughs' live steps are run."""

import json
import os
import re
import shlex
import signal
import subprocess
from contextlib import ExitStack
from datetime import datetime
from email.utils import format_datetime
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from oddpair import OddpairError, Snapshot
from oddpair.cli.main import _parse
from oddpair.sources.generated import comments
from tests.serving.test_webhooks import hook  # noqa: F401
from tests.sources.feeds.server import serving
from tests.support.broker import free_port
from tests.support.commands import ODDPAIR, ROOT, json_lines, oddpair, wait_for, write_lines
from tests.test_docs import PAGES

WALKS = [
    (ROOT / "docs" / f"{name}.md").read_text("utf-8")
    for name in ("live-comments", "news", "tables")
]


def commands(text):
    blocks = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.strip()]


def test_every_command_in_the_manual_is_valid():
    texts = [page.read_text("utf-8") for page in PAGES]
    shown = [words for text in texts for words in commands(text)]
    shown += [shlex.split(line) for text in texts for line in re.findall(r"(?m)^\$ (.*)", text)]
    own = [words[1:] for words in shown if words[:1] == ["oddpair"]]
    assert len(own) > 20
    for words in own:
        assert _parse(words[: words.index(">")] if ">" in words else words).command == words[0]


def counted(state):
    try:
        with Snapshot(state) as snapshot:
            return snapshot.records
    except OddpairError:
        return 0


def walk(text, cleanup, least, **addresses):
    """Run each command, and leave running those that have no end. Return the others' output."""
    printed, variables = [], {"ODDPAIR_LISTEN": addresses["127.0.0.1:9464"]}
    for shown, real in addresses.items():
        text = text.replace(shown, real)
    for first, *words in commands(text):
        if first == "export":
            variables.update(word.split("=", 1) for word in words)
        elif first == "curl":
            with build_opener(ProxyHandler({})).open(words[0]) as reply:
                printed.append(reply.read().decode())
        elif words[0] == "serve" or "--feed" in words:
            process = subprocess.Popen([*ODDPAIR, *words], env=os.environ | variables)
            cleanup.callback(process.wait, 60)
            cleanup.callback(process.send_signal, signal.SIGINT)
            state = words[words.index("--state") + 1]
            wait_for(lambda: process.poll() is not None or counted(state) >= least)  # noqa: B023
            assert process.poll() is None
        else:
            printed.append(oddpair(*words).stdout)
    return printed


@pytest.fixture
def local():
    return {"127.0.0.1:9464": f"127.0.0.1:{free_port()}"}


def answer(local, path):
    with build_opener(ProxyHandler({})).open(f"http://{local['127.0.0.1:9464']}{path}") as reply:
        return json.load(reply)


def test_live_comments(broker, local):
    write_lines(Path("comments.jsonl"), comments(62))
    with ExitStack() as cleanup:
        walk(WALKS[0], cleanup, 12_000, **local, **{"localhost:9092": broker.address})
        assert "otter" in json.dumps(answer(local, "/api/alerts?kind=emerging"))
        why = oddpair("explain", "otter", "fountain", "--state", "chat").stdout
    assert "an alert has named these items together" in why


def test_news_feeds(hook, local):  # noqa: F811
    entries = "".join(
        f"<item><guid>{number}</guid><title>{comment['text']}</title>"
        f"<pubDate>{format_datetime(datetime.fromisoformat(comment['time']))}</pubDate></item>"
        for number, comment in enumerate(comments(28))
    )
    with serving() as feed, ExitStack() as cleanup:
        feed.pages["/news.rss"] = 200, {}, f"<rss><channel>{entries}</channel></rss>".encode()
        urls = {
            "https://example.org/alerts": hook.url,
            "https://example.org/news.rss": f"http://{feed.host}/news.rss",
        }
        walk(WALKS[1], cleanup, 5000, **local, **urls)
        wait_for(lambda: any("bridge" in alert["items"] for alert in hook.taken))
    assert len(json_lines(oddpair("top", "--since", "24h", "--state", "feeds").stdout)) == 20
    assert "bridge" in Path("report.html").read_text("utf-8")


def test_dashboards(broker, local):
    usual = json.loads(re.search(r"```json\n(.*?)```", WALKS[2], re.DOTALL)[1])
    failing = usual | {"time": "2020-01-01T02:00:00Z", "region": "east", "status": "fail"}
    write_lines(Path("requests.jsonl"), [usual] * 200 + [failing] * 40)
    with ExitStack() as cleanup:
        _, rising = walk(WALKS[2], cleanup, 240, **local, **{"localhost:9092": broker.address})
    assert {"east", "fail"} & set(json.loads(rising)["rows"][0]["items"])
