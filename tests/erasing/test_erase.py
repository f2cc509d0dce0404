"""`erase`, against a state that never had the records, and against the bytes on disk."""

import json
import random
import shutil
import tarfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from oddpair import Oddpair, OddpairError, Snapshot
from oddpair.alerting.log import AlertLog
from oddpair.encode.encoder import author_hash
from oddpair.encode.links import link_key
from oddpair.erasing import eraser
from oddpair.erasing.entries import read_back
from oddpair.state.rocks import RocksStore
from tests.support.commands import ROOT, assert_valid, oddpair, refusal, rows, wait_for, write_lines
from tests.support.kafka import Service, Topic
from tests.support.stories import background, burst, records_of
from tests.web.serving import Client

STATE = Path("state")
START = datetime(2024, 5, 1, tzinfo=UTC)
SECRETS = (b"quokka", b"555-0100", b"mallory", b"secret-id", b"private.example")


def chatter(seed, size=300):
    """Few words and few authors, so that there are many copies and copies of copies."""
    rng, records = random.Random(seed), []
    words = [f"w{first}{second}" for first in "abcdef" for second in "abcd"]
    for number in range(size):
        own = rng.sample(words, rng.randint(1, 7))
        if records and rng.random() < 0.5:
            copied = rng.choice(records[-12:])["text"].split()
            own = copied[rng.randint(0, 1) :] + own[:1] if rng.random() < 0.5 else copied
        records.append(
            {
                "id": f"r{number}",
                "time": START + timedelta(minutes=30 * number),
                "author": rng.choice(["ann", "bob", "cy", "di", None]),
                "text": " ".join(own),
                "tags": ["a", "b"] if rng.random() < 0.9 else ["a", "c"],
                "link": f"https://example.org/{number}",
            }
        )
        if rng.random() < 0.2:
            records[-1]["text"] += f" https://site{number % 3}.example/{number % 5}"
    return records


def counts(queries):
    found = queries.top(min_count=1, limit=10**6)
    order = {"phrases": list}
    return queries.records, {
        (row.relation, *order.get(row.relation, sorted)(row.items)): (row.observed, row.expected)
        for row in found
    }


def assert_same_counts(queries, other):
    (size, own), (other_size, expected) = counts(queries), counts(other)
    assert size == other_size
    assert own.keys() == expected.keys()
    ours, theirs = (np.reshape([each[key] for key in own], (-1, 2)).T for each in (own, expected))
    np.testing.assert_array_equal(ours[0], theirs[0])
    np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-6)


def on_disk(folder=STATE):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).lower()


def logged(queries):
    log = AlertLog(queries.view(ranking=False).stream.transaction)
    return [json.loads(alert) for _, alert in log]


def known_ids(queries):
    """Return the ids of the counted records and of the duplicates."""
    stream = queries.view(ranking=False).stream
    return {one.ids[at] for one in read_back(stream) for at in np.flatnonzero(~one.is_vacant)}


def with_mallory():
    """A story, of which the first record is Mallory's, and one more record that only she wrote."""
    records = records_of(background(), burst(8, text="zebra {} volcano"))
    first = next(record for record in records if "zebra" in record["text"])
    first |= {"author": "mallory", "id": "secret-id"}
    first["text"] += " Quokka, call 555-0100 https://private.example/x"
    records.insert(300, records[300] | {"author": "mallory", "text": "quokka sighting"})
    return records


def without_mallory(records):
    return [record for record in records if record["author"] != "mallory"]


@pytest.mark.parametrize(
    ("seed", "settings"),
    [
        (1, {}),
        (2, {"basket": "tags", "show": "link"}),
        (3, {"history": "3d"}),
        (4, {"examples": "ids", "alerts": "none"}),
        (5, {"keep_duplicates": True}),
    ],
)
def test_the_state_goes_on_as_one_that_never_had_the_records(seed, settings):
    settings = {"text": "text", "alerts": "surprising,emerging,campaign"} | settings
    settings["window"] = "6h"  # Or the gaps that erased records leave would hold the time back.
    records, ids = chatter(seed), ["r160", "r170", "r171"]
    if "history" in settings:  # What a forgotten record once did to its copies is not known.
        records[:100] = [record | {"author": "eve"} for record in records[:100]]
    early, late = records[:200], [record for record in records[200:] if record["author"] != "bob"]
    with Oddpair(state=STATE, **settings) as erased, Oddpair(**settings) as never:
        for first in range(0, 200, 25):
            erased.feed(early[first : first + 25])
        numbers = {row.id: row.number for row in erased.records_of(limit=300)}
        gone = {one["id"] for one in early if one["author"] == "bob"}
        for asked in ({"author": "bob"}, {"id": ids}):
            gone |= set(asked.get("id", ()))
            before, report = known_ids(erased), erased.erase(**asked)
            lost = before - known_ids(erased) - gone
            assert report.records + report.duplicates and len(lost) == report.lost_duplicates
            gone |= lost
        never.feed([one for one in early if one["id"] not in gone])
        assert_same_counts(erased, never)
        listed = erased.records_of(limit=300)
        assert [row.id for row in listed] == [row.id for row in never.records_of(limit=300)]
        assert all(row.number == int(row.id[1:]) + 1 for row in listed)
        is_promoted = any(row.id not in numbers for row in listed)
        assert is_promoted != settings.get("keep_duplicates", False)
        assert [one.items for one in erased.feed(late)] == [one.items for one in never.feed(late)]
        assert_same_counts(erased, never)


def test_a_copy_is_kept_without_its_wording_and_only_a_verbatim_one_can_take_over():
    first = "the quick brown fox jumps over one lazy dog near the old river mill"
    texts = {"ann": first, "bob": first.replace("fox jumps", "jumps fox"), "cy": first.upper()}
    with Oddpair(state=STATE, alerts="none") as pairs:
        for author, text in texts.items():
            pairs.feed({"text": text, "author": author, "id": author})
        (entry,) = [one for one in read_back(pairs.view(ranking=False).stream) if "bob" in one.ids]
        words, at = entry.encoded().drafts["text"], entry.ids.index("bob")
        own = words.tokens[words.starts[at] : words.starts[at + 1]]
        assert " ".join(words.spellings[token] for token in own) == first
        report = pairs.erase(author="ann")
        assert (report.records, report.lost_duplicates) == (1, 1)
        assert [row.id for row in pairs.records_of("fox")] == ["cy"]


def test_a_reworded_copy_is_reported_if_its_original_becomes_a_copy():
    shared = "quick brown fox river mill stone bridge garden window"
    texts = {0: f"{shared} ant", 20: f"{shared} ant", 26: f"{shared} bee", 27: f"{shared} bee cat"}
    with Oddpair(alerts="none", window="6h") as pairs:
        pairs.feed(
            {"id": hour, "text": texts.get(hour, "hello"), "time": START + timedelta(hours=hour)}
            for hour in range(-20, 28)
        )
        assert [row.id for row in pairs.records_of("fox")] == [26, 0]
        assert pairs.erase(id=0).lost_duplicates == 1
        assert [row.id for row in pairs.records_of("fox")] == [20]


def test_the_name_of_a_linked_site_goes_with_the_text(monkeypatch):
    monkeypatch.setattr("oddpair.stream.state.HORIZON", 1)
    records = with_mallory()
    with Oddpair(state=STATE, alerts="emerging") as pairs:
        pairs.feed(records)
        assert b"private.example" in on_disk()
        for record in records[:130]:  # As many commits seal an entry.
            pairs.feed(record | {"time": records[-1]["time"], "text": f"word{record['id']}"})
        for _ in range(2):
            journal = pairs.view(ranking=False).journal
            (batch,) = (one for one in journal.read(0) if one.reposts.sites.any())
            assert not batch.sites and link_key("private.example") in batch.reposts.sites
            assert pairs.erase(id=pairs.records_of(limit=1)[0].id).records


def test_nothing_of_an_author_stays_in_alerts_or_on_the_disk():
    records = with_mallory()
    path = write_lines(Path("in.jsonl"), records)
    flags = ["--state", STATE, "--show", "author", "--alerts", "emerging"]
    (alert,) = rows("run", path, *flags)
    assert "secret-id" in [example["id"] for example in alert["examples"]]
    (digest,) = rows("digest", "--json", "--state", STATE)
    write_lines(STATE / "webhook-1-unsent.jsonl", [alert, digest])
    oddpair("mark", alert["id"], "useful", "--state", STATE)
    assert all(secret in on_disk() for secret in SECRETS)

    result = oddpair("erase", "--author", "mallory", "--state", STATE, "--json")
    assert json.loads(result.stdout)["records"] == 2
    assert "already sent" in result.stderr
    assert [secret for secret in SECRETS if secret in on_disk()] == []
    # The erasure's own hash is big-endian, so this finds only the journal's and the detectors'.
    assert author_hash("mallory").to_bytes(8, "little").lower() not in on_disk()
    with Snapshot(STATE) as snapshot, Oddpair(alerts="none") as never:
        never.feed(without_mallory(records))
        assert_same_counts(snapshot, never)
        (stored,) = logged(snapshot)
    assert stored == alert | {"examples": [e for e in alert["examples"] if e["id"] != "secret-id"]}
    assert rows("mark", "--list", "--state", STATE)[0]["useful"]

    later = records[300] | {"time": "2999-01-01T00:00:00Z", "text": "hello again"}
    again = oddpair("run", write_lines(Path("again.jsonl"), [records[300], later]), *flags)
    assert "has erased them before: 1" in again.stderr
    assert [row["text"] for row in rows("records", "--where", "author=mallory", *flags[:2])] == [
        "hello again"
    ]


def test_an_alert_that_only_erased_records_raised_names_nothing():
    records = records_of(background(), burst(8, text="quokka {} volcano"))
    theirs = [record["author"] for record in records if "quokka" in record["text"]]
    with Oddpair(state=STATE, alerts="emerging") as pairs:
        assert len(pairs.feed(records)) == 1
        assert pairs.erase(author=theirs).alerts == 1
        (stored,) = logged(pairs)
        assert b"quokka" not in on_disk()
    assert set(stored["items"]) == {"[erased]"} and not stored["examples"]
    assert_valid("alert", [stored])


@pytest.mark.parametrize("step", ["ingest", "erase"])
def test_an_interrupted_erasure_is_finished_by_the_next_writer(monkeypatch, step):
    def crash(*_):
        raise KeyboardInterrupt

    records = with_mallory()
    with Oddpair(state=STATE, alerts="none", keep_text="9d") as pairs:
        pairs.feed(records)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(RocksStore, step, crash)
            pairs.erase(author="mallory")
    assert b"quokka" in on_disk()
    with Oddpair(state=STATE, alerts="none") as pairs:
        assert pairs.records == len(records) - 2
    assert b"quokka" not in on_disk()


def test_a_muted_author_is_erased_too():
    Path("mute.txt").write_text("/quokka/\n")
    with Oddpair(state=STATE, alerts="emerging", mute="mute.txt") as pairs:
        pairs.feed(with_mallory())
        assert pairs.erase(author="mallory").records == 2


def test_a_record_without_an_id_goes_by_its_number():
    with Oddpair(alerts="none") as pairs:
        pairs.feed(["red fox", "green frog", "blue whale"])
        assert pairs.erase(id=2).records == 1
        pairs.feed("grey seal")
        assert [(row.id, row.words[1]) for row in pairs.records_of()] == [
            (4, "seal"),
            (3, "whale"),
            (1, "fox"),
        ]
        assert pairs.erase(id=[1, "3", 4]).records == 3
        assert pairs.records == 0 and not pairs.top(min_count=1)


def test_what_cannot_be_found_is_said(monkeypatch):
    monkeypatch.setattr(eraser, "recount", None)  # With no match, nothing is counted again.
    with Oddpair(state=STATE, alerts="none", examples="none") as pairs:
        pairs.feed({"text": "red fox", "id": 7, "author": "ann"})
        assert pairs.erase(author="Ann").records == 0
        with pytest.raises(OddpairError, match="keeps no ids"):
            pairs.erase(id=1)
        with pytest.raises(OddpairError, match="Name what to erase"):
            pairs.erase(author=" ")
    assert "no state" in refusal("erase", "--author", "ann", "--state", "absent")
    (STATE / "worker.lock").touch()
    assert "is not running" in refusal("erase", "--author", "ann", "--state", STATE, status=2)


@pytest.mark.parametrize("name", ["format-1.tar.gz", "format-2.tar.gz"])
def test_a_released_state_can_be_erased_from(name):
    with tarfile.open(ROOT / "tests" / "released" / name) as archive:
        archive.extractall("released", filter="data")
    folder = next(Path("released").rglob("CURRENT")).parent
    with Snapshot(folder) as snapshot:
        before, (latest,) = snapshot.records, snapshot.records_of(limit=1)
    assert rows("erase", "--id", latest.id, "--state", folder, "--json")[0]["records"] == 1
    with Snapshot(folder) as snapshot:
        assert snapshot.records == before - 1
        assert snapshot.records_of(limit=1)[0].id != latest.id


def test_serve_erases_as_it_runs_and_no_recovery_brings_the_records_back(broker):
    records, topic = with_mallory(), Topic(broker)
    flags = ["--alerts", "emerging", "--show", "author", "--board-every", "1s"]
    recovering = [*topic.flags, "--state", STATE, "--listen", "127.0.0.1:0", *flags]
    last = records[-1] | {"text": "grey seal", "author": "ann"}
    topic.produce(records)

    def board():
        latest = {message.key: message.value for message in topic.committed(".board")}
        return b"".join(filter(None, latest.values())).lower()

    def check(expected):
        assert [secret for secret in SECRETS if secret in on_disk()] == []
        with Snapshot(STATE) as snapshot, Oddpair(alerts="none") as never:
            never.feed(expected)
            assert_same_counts(snapshot, never)

    with Service(topic, STATE.absolute(), *flags) as service:
        service.catch_up(len(records))
        page = Client(f"http://127.0.0.1:{service.port}")
        assert page.ask("records", items="quokka")["rows"]
        wait_for(lambda: service.metrics()["oddpair_board_refreshes_total published"])
        wait_for(lambda: b"quokka" in board())
        oddpair("backup", "backup", "--state", STATE)
        assert (
            "Kafka does not" not in oddpair("erase", "--author", "mallory", "--state", STATE).stderr
        )
        check(without_mallory(records))
        wait_for(lambda: page.get("/api/records", items="quokka").status == 400)
        wait_for(lambda: b"quokka" not in board())
        assert "quokka" not in page.get("/api/alerts").text.lower()
        topic.produce([last])
        service.catch_up(len(records) - 1)
        service.stop()
    sent, expected = topic.alerts(), [*without_mallory(records), last]

    shutil.rmtree(STATE)
    oddpair("restore", "backup", "--state", STATE)
    with Service(topic, STATE.absolute(), *flags) as service:
        wait_for(lambda: any(entry["event"] == "erased" for entry in service.entries()))
        service.catch_up(len(expected))
        service.stop()
    check(expected)

    shutil.rmtree(STATE)
    oddpair("rebuild", *recovering)
    check(expected)

    assert "Kafka does not" in oddpair("erase", "--author", "ann", "--state", STATE).stderr
    oddpair("rebuild", *recovering)
    check(expected[:-1])
    assert topic.alerts() == sent
