"""Polling RSS and Atom from a server on loopback."""

import base64
import gzip
import json
import subprocess
import time
from itertools import repeat

import pytest

from oddpair.streams.feeds.entries import entries_of
from oddpair.streams.feeds.polling import Feed
from tests.feeds.server import serving
from tests.support.commands import ODDPAIR, oddpair, refusal, rows, wait_for
from tests.support.kafka import Topic

ATOM = b"""<?xml version="1.0" encoding="iso-8859-1"?>
<feed xmlns="http://www.w3.org/2005/Atom"><title>Wire</title><entry>
<id>urn:a:1</id><title type="html">Red fox at caf\xe9</title>
<updated>2024-01-01T12:00:00+01:00</updated>
<author><name>Ann</name></author><category term="Q&amp;A"/><summary>Seen twice</summary>
</entry></feed>"""


def rss(*numbers, prefix=""):
    items = "".join(
        f'<item><guid isPermaLink="false">{prefix}{number}</guid><title>Red fox w{number}</title>'
        f"<pubDate>Mon, 01 Jan 2024 10:{number:02}:00 GMT</pubDate></item>"
        for number in numbers
    )
    document = f'<rss version="2.0"><channel><title>News</title>{items}</channel></rss>'
    return 200, {"ETag": f'"{numbers}"'}, document.encode()


def foxes():
    return rows("explain", "red", "fox", "--state", "state")[0]["observed"]


def test_an_entry_becomes_a_record():
    [entry] = entries_of(ATOM, "")
    wanted = {
        "id": "urn:a:1",
        "time": "2024-01-01T11:00:00+00:00",
        "author": "Ann",
        "tags": ["Q&A"],
    }
    wanted |= {"text": "Red fox at café\n\nSeen twice", "feed": "Wire"}
    assert json.loads(entry.value).items() >= wanted.items()


def test_entries_come_oldest_first_and_once():
    assert [json.loads(entry.value)["id"] for entry in entries_of(rss(2, 3, 1, 2)[2], "")] == [
        *"123"
    ]


@pytest.mark.parametrize(("prefix", "distinct"), [("", 2), ("https://news.example/", 1)])
def test_only_a_global_id_names_one_entry_across_feeds(prefix, distinct):
    document = rss(1, prefix=prefix)[2]
    assert len({entries_of(document, scope)[0].key for scope in "ab"}) == distinct


def test_run_takes_each_entry_once_across_restarts(web, tmp_path):
    web.pages |= {
        "/a,b": rss(2, 1),
        "/atom": (200, {"Content-Encoding": "gzip"}, gzip.compress(ATOM)),
    }
    urls = f"http://ann:hunter%402@{web.host}/a,b?key=hunter2", f"http://{web.host}/atom"
    words = ["run", "--feed", *urls, "--state", "state", "--keep-duplicates", "--poll"]
    with subprocess.Popen([*ODDPAIR, *words, "1s"], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: any(headers["If-None-Match"] for _, headers in web.requests))
            web.pages["/a,b"] = rss(3, 2)
            wait_for(lambda: any(h["If-None-Match"] == '"(3, 2)"' for _, h in web.requests))
        finally:
            process.kill()
    assert foxes() == 4
    web.pages["/a,b"] = rss(4, 3, 2, 1)
    assert "Counted 1 record " in oddpair(*words, "once").stderr
    assert foxes() == 5
    logins = {path: headers["Authorization"] for path, headers in web.requests}
    basic = "Basic " + base64.b64encode(b"ann:hunter@2").decode()
    assert logins == {"/a,b?key=hunter2": basic, "/atom": None}
    files = [path for path in (tmp_path / "state").rglob("*") if path.is_file()]
    assert not any(b"hunter" in path.read_bytes() for path in files)


def test_send_takes_each_entry_once_across_restarts(web, broker):
    topic = Topic(broker)
    for numbers in ((2, 1), (2, 1), (3, 2)):
        web.pages["/feed"] = rss(*numbers)
        oddpair("send", "--feed", f"http://{web.host}/feed", "--poll", "once", *topic.flags)
    assert [json.loads(message.value)["id"] for message in topic.committed("")] == [*"123"]


def test_mistakes_are_named_without_their_secrets(web):
    url = f"http://ann:hunter2@{web.host}/hunter2?key=hunter2"
    messages = {
        "status 404": refusal("run", "--feed", url),
        "https://HOST": refusal("run", "--feed", url.replace("http", "file"), status=2),
        "percent-encoded": refusal("run", "--feed", url.replace("2@", "2/x@"), status=2),
        "--feed URL": refusal("run", url, status=2),
        "mean 'title'": refusal("run", "--feed", url, "--text", "titel"),
    }
    for cause, message in messages.items():
        assert cause in message
        assert "hunter" not in message


def dripping():
    while True:
        yield b" "
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((200, {}, b"<html><p>Log in</p></html>"), "not an RSS"),
        ((200, {}, repeat(b" " * 65536)), "larger than 16 MiB"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(17 << 20))), "larger than 16 MiB"),
        ((200, {"Content-Length": "9999"}, rss(1)[2]), "cut short"),
        ((200, {}, b'<!DOCTYPE rss [<!ENTITY a "%s">]>' % (b"a" * 999) + rss(1)[2]), "entities"),
        ((302, {"Location": "/feed"}, b""), "status 302"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_gives_no_entries(web, page, cause):
    web.pages["/feed"] = page
    feed = Feed(f"http://{web.host}/feed", 1, 60, 60)
    assert feed.poll() == []
    assert cause in feed.fault


def test_an_answer_that_drips_is_given_up(web):
    web.pages["/feed"] = 200, {}, dripping()
    feed = Feed(f"http://{web.host}/feed", 1, 60, 0.3)
    assert (feed.poll(), feed.fault) == ([], "there was no whole answer in 0.3 s")


def test_failures_back_off_and_success_ends_that(web):
    feed, waits = Feed(f"http://{web.host}/feed", 1, 600, 60), []
    for page in [(500, {}, b"")] * 4 + [(429, {"Retry-After": "7200"}, b""), rss(1)]:
        web.pages["/feed"] = page
        feed.poll()
        waits.append(feed.wait)
    assert waits == [1200, 2400, 3600, 3600, 7200, 600]


def test_a_redirect_takes_the_login_to_no_other_server(web):
    with serving() as other:
        other.pages["/feed"] = rss(1)
        web.pages["/old"] = 301, {"Location": "/new"}, repeat(b" " * 65536)
        web.pages["/new"] = 302, {"Location": f"http://{other.host}/feed"}, b""
        feed = Feed(f"http://ann:hunter2@{web.host}/old", 1, 60, 60)
        assert len(feed.poll()) == 1
        assert [bool(h["Authorization"]) for _, h in web.requests + other.requests] == [
            True,
            True,
            False,
        ]
        web.pages["/new"] = 302, {"Location": f"http://localhost:{other.server_port}/feed"}, b""
        assert (feed.poll(), len(other.requests)) == ([], 1)
        assert "private network" in feed.fault
