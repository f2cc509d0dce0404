"""`oddpair digest`, the daily webhook and `report --since`."""

import json
from functools import cache
from pathlib import Path

import pytest

from oddpair import Oddpair, Snapshot
from oddpair.sinks.redaction import redact_file
from oddpair.sinks.webhooks.formats import formatter
from tests.serving.test_webhooks import hook  # noqa: F401
from tests.support.commands import assert_valid, oddpair, refusal, rows, wait_for, write_lines
from tests.support.kafka import Service, Topic
from tests.support.stories import at, background, burst, records_of
from tests.web.serving import Site

# An excerpt loses a link's target, here "(c)", and what is left is a link again.
HOSTILE = "otter {} fountain <b onclick=x>&lt;i&gt; *[a](c)(b)* @here"


@cache
def stream():
    """On the second day, a small story breaks before one that goes on growing."""
    stories = (
        burst(10, 12, "walrus {} parade"),
        burst(28, 9, HOSTILE),
        burst(33, 60, "zebra {} volcano", minutes=240),
    )
    records = records_of(background(52, 60), *stories)
    return [record | {"link": f"https://example.org/{record['id']} (x)"} for record in records]


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digest") / "state"
    with Oddpair(state=folder, show="link") as pairs:
        pairs.feed(stream())
    return folder


def leaders(digest):
    return [set(story["items"][:2]) for story in digest["stories"]]


def test_stories_rank_by_how_large_they_grew(state):
    (digest,) = rows("digest", "--since", "26h", "--state", state, "--json")
    assert_valid("digest", [digest])
    assert [story["records"] for story in digest["stories"]] == [60, 9]
    assert leaders(digest)[0] == {"zebra", "volcano"}
    assert digest["stories"][0]["title"] in [record["text"] for record in stream()]
    with Snapshot(state) as snapshot:
        (early,) = snapshot.digest(at(32), at(34)).stories
        assert early.records == 15
        assert snapshot.digest("52h", limit=1).heading.startswith("The largest 1 of 3 stories")
        assert snapshot.digest("2h").stories == snapshot.digest("2030-01-01").stories == []


def test_users_text_stays_text_in_every_format(state):
    text, markdown, page = (
        oddpair("digest", "--since", "26h", "--state", state, "--format", form).stdout
        for form in ("text", "markdown", "html")
    )
    assert text.startswith("2 stories from 2024-01-02") and " 1. zebra " in text
    assert "<b" not in markdown and "[a](b)" not in markdown
    assert "](https://example.org/" in markdown and "%20%28x%29)" in markdown
    assert "<b " not in page and "<i>" not in page and page.count("<li>") == 2


def test_the_api_has_the_digest_of_the_command(state):
    (printed,) = rows("digest", "--since", "52h", "--limit", 2, "--state", state, "--json")
    with Site("view", "--state", state) as site:
        assert site.ask("digest", since="52h", limit=2) == printed
        assert site.get("/api/digest", since="soon").json["error"].startswith("since cannot be")
    assert len(printed["stories"]) == 2


def test_an_empty_digest_says_that_its_period_was_the_default():
    with Oddpair(state="quiet") as pairs:
        pairs.feed(records_of(background(hours=1)))
    assert "pass --since" in oddpair("digest", "--state", "quiet").stderr
    assert not oddpair("digest", "--since", "7d", "--state", "quiet").stderr


def test_a_state_without_times_has_no_digest():
    with Oddpair(state="S") as pairs:
        pairs.feed(["otter pond"])
    assert "no times" in refusal("digest", "--state", "S", status=2)


def test_a_webhook_gets_each_day_once(hook):  # noqa: F811
    records, words = stream(), ["--state", "S", "--digest-webhook", hook.url, "--digest-hour", 2]
    for part in (records[:1000], records[1000:2500], records[2500:], []):
        oddpair("run", write_lines(Path("in.jsonl"), part), *words)
    digests = hook.taken
    assert [digest["start"][:13] for digest in digests] == ["2024-01-01T02", "2024-01-02T02"]
    assert [len(digest["stories"]) for digest in digests] == [1, 2]
    message = json.loads(formatter("discord", hook.url)(json.dumps(digests[1]).encode()))["content"]
    assert "zebra" in message.splitlines()[1] and "@here" not in message
    unsent = write_lines(Path("unsent.jsonl"), digests)
    redact_file(unsent, "ids")
    assert "[a](b)" in str(digests)
    assert "[a](b)" not in unsent.read_text() and "excerpt" not in unsent.read_text()


def test_the_service_posts_digests_beside_alerts(broker, hook, tmp_path):  # noqa: F811
    topic = Topic(broker)
    topic.produce(stream())
    with Service(topic, tmp_path / "S", "--digest-webhook", hook.url, "--webhook", hook.url):
        wait_for(lambda: sum(body["kind"] == "digest" for body in hook.taken) == 2)
        wait_for(lambda: any(body["kind"] == "emerging" for body in hook.taken))


def test_a_report_of_a_period(state):
    oddpair("report", "--state", state, "--since", "20h", "--partners", 0)
    data = Path("report.html").read_text().partition('id="findings">')[2].partition("</script>")[0]
    found = json.loads(data)
    assert {row["alert"]["items"][0] for row in found["alerts"]} <= {"zebra", "volcano"}
    assert found["alerts"] and {top["since"] for top in found["top"]} == {None, "20h"}
