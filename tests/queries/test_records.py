"""The records behind a tuple or an alert."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from oddpair import Oddpair, OddpairError, Snapshot
from oddpair.queries.items import typed_items
from oddpair.settings.commands import RunSettings
from oddpair.stream import state
from tests.support.commands import assert_valid, oddpair, refusal, rows, write_lines
from tests.support.stories import background, burst, records_of, wave
from tests.web.serving import Site

START = datetime(2024, 5, 1, tzinfo=UTC)
WORDS = ["apple", "pear", "plum", "fig", "lime", "kiwi"]


def fruit(size, *, dated=True):
    rng = random.Random(size)
    return [
        {
            "id": f"r{number}",
            "text": " ".join(rng.choices(WORDS, k=3)),
            "author": rng.choice(["ann", "bob"]),
            "shop": rng.choice(["North", "South"]),
            "size": rng.choice("SL"),
            "link": f"https://example.org/{number % 7}",
        }
        | ({"time": START + timedelta(minutes=20 * number)} if dated else {})
        for number in range(size)
    ]


def every_page(pairs, *items, **options):
    found = []
    while page := pairs.records_of(*items, before=found[-1].number if found else None, **options):
        found += page
    return found


@pytest.mark.parametrize("dated", [True, False])
def test_pages_hold_exactly_the_matching_records_newest_first(dated):
    records = fruit(600, dated=dated)
    settings = {"text": "text", "columns": "shop,size", "show": "link", "keep_duplicates": True}
    with Oddpair(alerts="none", **settings) as pairs:
        for first in range(0, len(records), 45):
            pairs.feed(records[first : first + 45])
            pairs.top()  # The flush ends an entry of the journal.

        def check(wanted, *items, **options):
            expected = [record["id"] for record in reversed(records) if wanted(record)]
            assert expected
            assert [row.id for row in every_page(pairs, *items, limit=17, **options)] == expected

        check(lambda record: {"fig", "plum"} <= set(record["text"].split()), "Plum", "fig")
        check(lambda record: ("plum", "fig") in pairwise(record["text"].split()),
              "plum fig", of="phrases")  # fmt: skip
        check(lambda record: record["shop"] == "North" and "fig" in record["text"], "north", "fig")
        check(lambda record: record["size"] == "L", where="size=l")
        check(lambda record: record["author"] == "bob", where="author=bob")
        links = [f"link=https://example.org/{number}" for number in (2, 3)]
        check(lambda record: record["link"][-1] in "23", where=links)
        if dated:
            since, until = records[100]["time"], records[400]["time"]
            check(lambda record: since <= record["time"] < until, since=since, until=until)
        for row in pairs.top(limit=100):
            named = typed_items(row.items, row.fields)
            assert len(pairs.records_of(*named, of=row.relation, limit=600)) == row.observed


@pytest.mark.parametrize(("keep_text", "with_text"), [(None, 10), ("1d", 80)])
def test_an_old_record_keeps_its_id_time_and_words(monkeypatch, keep_text, with_text):
    monkeypatch.setattr(state, "HORIZON", 0)
    records = fruit(200)
    with Oddpair(alerts="emerging", keep_duplicates=True, keep_text=keep_text) as pairs:
        for first in range(0, len(records), 10):
            pairs.feed(records[first : first + 10])
            pairs.top()
        found = pairs.records_of(limit=200)[::-1]
    texts = [record["text"] for record in records[-with_text:]]
    assert [row.text for row in found] == [None] * (200 - with_text) + texts
    for row, record in zip(found, records, strict=True):
        assert (row.id, row.time) == (record["id"], record["time"])
        assert row.words == list(dict.fromkeys(record["text"].split()))


def test_without_alerts_no_text_is_kept_unless_asked_for():
    for keep_text, text in ((None, None), ("1d", "Plum and fig")):
        with Oddpair(alerts="none", keep_text=keep_text) as pairs:
            pairs.feed("Plum and fig")
            assert [(row.id, row.text) for row in pairs.records_of("fig")] == [(1, text)]


@pytest.mark.parametrize(("examples", "id"), [("ids", "r28"), ("none", 29)])
def test_lowering_examples_hides_words_and_clears_shown_fields(tmp_path, examples, id):
    with Oddpair(state="state", alerts="none", show="link", keep_text="1d") as pairs:
        pairs.feed(fruit(30)[:29])
    with Oddpair(state="state", alerts="none", examples=examples) as pairs:
        (row,) = pairs.records_of(limit=1)
    assert row.model_dump() == {"number": 29, "id": id, "time": fruit(30)[28]["time"]}
    assert not any(b"example.org" in path.read_bytes() for path in (tmp_path / "state").iterdir())
    with pytest.raises(OddpairError, match="--show keeps more than --examples"):
        Oddpair(show="link", examples=examples)


def test_forgotten_records_are_not_listed_and_their_ids_leave_the_disk(tmp_path):
    records = [record | {"id": f"<{record['id']}>"} for record in fruit(400)]
    with Oddpair(state="state", alerts="none", keep_duplicates=True, history="2d") as pairs:
        pairs.feed(records)
        assert [row.id for row in pairs.records_of(limit=400)][::-1] == [
            record["id"] for record in records[-pairs.records :]
        ]
    assert not any(b"<r7>" in path.read_bytes() for path in (tmp_path / "state").iterdir())


def test_an_alert_leads_to_its_records_from_every_face(tmp_path):
    stream = records_of(background(), burst(8, text="zebra {} volcano"))
    records = [record | {"room": f"room {index}"} for index, record in enumerate(stream)]
    path = write_lines(tmp_path / "in.jsonl", records)
    (alert,) = rows("run", path, "--alerts", "emerging", "--show", "room", "--state", "state")
    assert_valid("alert", [alert])
    listed = rows("records", "--alert", alert["id"], "--state", "state")
    assert len(listed) == alert["observed"]
    assert rows("records", "--alert", alert["id"][:8], "--state", "state") == listed
    assert rows("alerts", "--id", alert["id"][:8], "--state", "state") == [alert]
    assert all("zebra" in row["text"] for row in listed)
    shown = {row["id"]: row["shown"] for row in listed}
    assert all(example["shown"] == shown[example["id"]] for example in alert["examples"])
    first = oddpair("records", "zebra", "--limit", "5", "--csv", "--state", "state")
    assert '"shown_room"' in first.stdout
    with Snapshot("state") as snapshot, Site("view", "--state", "state") as site:
        assert site.ask("records", alert=1) == {"rows": listed, "next": None}
        page = site.ask("records", items=["zebra", "volcano"], limit=5)
        assert f"--before {page['next']}" in first.stderr
        assert len(site.ask("records", items="zebra", before=page["next"])["rows"]) == 3
        assert site.get("/api/records", alert="f00").status == 400
        assert snapshot.records == len(records)
        for items, options, message in (
            (["the"], {}, "stop word"),
            (["unheard"], {}, "not an item"),
            (["zebra"], {"where": "town=Bath"}, "author, room"),
            (["zebra"], {"of": "basket"}, "counts no basket"),
            (["zebra"], {"alert": "1"}, "one or the other"),
        ):
            with pytest.raises(OddpairError, match=message):
                snapshot.records_of(*items, **options)
    assert "rooom" in refusal("run", path, "--show", "rooom")


SPAM = "get free skins today and claim your zorblat prize"


def spam_stream(text):
    """Copies of one text from 60 bots. Every tenth links to another site."""
    posts = [
        (hour, author, text.format(site="other" if number % 10 == 9 else "skins", page=number))
        for number, (hour, author, _) in enumerate(wave(8, 60, SPAM, "bot{}"))
    ]
    stream = records_of(background(), posts)
    return [record | {"id": f"c{index}"} for index, record in enumerate(stream)]


@pytest.mark.parametrize("text", [SPAM, SPAM + " https://{site}.example/{page}"])
@pytest.mark.parametrize("step", [25, 10_000])
def test_a_campaign_lists_its_copies(monkeypatch, text, step):
    monkeypatch.setattr("oddpair.counts.journal._JOINED_ENTRIES", 1)
    records, alerts = spam_stream(text), []
    with Oddpair(alerts="campaign", show="author") as pairs:
        for first in range(0, len(records), step):
            alerts += pairs.feed(records[first : first + step])
        alert = alerts[-1]
        posts = [
            record
            for record in records
            if SPAM in record["text"] and (alert.site or "") in record["text"]
        ][: alert.observed]
        listed = every_page(pairs, alert=alert.id, limit=7)[::-1]
        assert len(listed) == alert.observed >= 48
        assert [(row.id, row.shown, row.copy_of) for row in listed] == [
            (post["id"], {"author": post["author"]}, posts[0]["id"] if index else None)
            for index, post in enumerate(posts)
        ]
        assert not any(row.text or row.words for row in listed[1:])
        assert pairs.records_of(alert=alert.id, where="author=bot3") == [listed[3]]
        assert pairs.records_of(where="author=bot3") == [listed[3]]
        assert pairs.records_of("zorblat") == [listed[0]]
        assert not pairs.records_of("zorblat", where="author=bot3")


@pytest.mark.parametrize("by", [None, "channel"])
@pytest.mark.parametrize(
    ("entry", "text", "is_listed"),
    [
        ("zebra", "zebra {}", True),
        ("zebra volcano", "zebra {} volcano", True),
        ("zeb*", "zebra {}", True),
        ("Boeing 737", "Boeing 737 {}", False),
        ("737", "737 {}", False),
        ("author:v*", "{}", False),
    ],
)
def test_a_watched_entry_leads_to_its_records_or_says_why_not(by, entry, text, is_listed):
    records = records_of(background(), burst(8, count=3, text=text))
    with Oddpair(alerts="emerging", by=by) as pairs:
        pairs.watch(entry)
        alerts = pairs.feed([record | {"channel": "zig"} for record in records])
        alert = alerts[-1]
        if is_listed:
            own = [record["id"] for record in records if record["author"].startswith("v")]
            assert [row.id for row in pairs.records_of(alert=alert.id)] == own[::-1]
        else:
            with pytest.raises(OddpairError, match="only its examples are known"):
                pairs.records_of(alert=alert.id)


def test_a_campaign_whose_site_was_erased_says_so():
    with Oddpair(state="state", alerts="campaign") as pairs:
        (alert, *_) = pairs.feed(spam_stream(SPAM + " https://skins.example/{page}"))
        pairs.erase(author="bot0")
        with pytest.raises(OddpairError, match="items have been erased"):
            pairs.records_of(alert=alert.id)


def notes(*days):
    """On each of these days, a new author posts the one text. Others write every hour."""
    copies = [
        {"id": f"c{n}", "text": SPAM, "author": f"bot{n}", "note": f"<note{n}>", "time": day}
        for n, day in enumerate(START + timedelta(days=day) for day in days)
    ]
    others = [
        {"id": n, "text": f"word{n}", "author": "ann", "time": START + timedelta(hours=n)}
        for n in range(int(24 * days[-1]))
    ]
    return sorted(copies + others, key=lambda record: record["time"])


def is_on_disk(folder, text):
    return any(text in path.read_bytes() for path in folder.iterdir() if path.is_file())


def test_an_old_copy_names_its_original(monkeypatch):
    monkeypatch.setattr("oddpair.counts.journal._JOINED_ENTRIES", 1)
    with Oddpair(alerts="none") as pairs:
        for record in notes(0.2, 0.4, 0.6):
            pairs.feed([record])
        monkeypatch.setattr(state, "HORIZON", 0)
        pairs.feed("Something else")
        assert [row.copy_of for row in pairs.records_of(where="author=bot1")] == ["c0"]


def test_an_erasure_takes_the_shown_fields_of_a_copy_and_leaves_the_others(tmp_path):
    with Oddpair(state="state", alerts="none", show="note") as pairs:
        pairs.feed(notes(0.1, 0.2, 0.3, 0.4))
    assert is_on_disk(tmp_path / "state", b"note2")
    oddpair("erase", "--author", "bot0", "--author", "bot2", "--state", "state")
    assert not is_on_disk(tmp_path / "state", b"note2")
    bots = [f"--where=author=bot{n}" for n in range(4)]
    listed = rows("records", *bots, "--state", "state")
    assert [(row["id"], row["shown"], row.get("copy_of")) for row in listed] == [
        ("c3", {"note": "<note3>"}, "c1"),
        ("c1", {"note": "<note1>"}, None),
    ]
    with Oddpair(state="state", alerts="none", examples="ids") as pairs:
        (row,) = pairs.records_of(where="author=bot3")
    assert (row.id, row.shown, row.copy_of) == ("c3", None, "c1")
    assert not is_on_disk(tmp_path / "state", b"note3")


def test_a_copy_is_forgotten_in_its_own_time(tmp_path):
    with Oddpair(state="state", alerts="none", show="note", history="2d") as pairs:
        pairs.feed(notes(0.8, 0.9, 1.1, 3.05))
        listed = pairs.records_of(where=[f"author=bot{n}" for n in range(3)])
    assert [(row.id, row.is_copy, row.copy_of) for row in listed] == [("c2", True, None)]
    assert not is_on_disk(tmp_path / "state", b"note1")


def test_the_ids_of_a_large_batch_of_rows_are_kept(monkeypatch):
    with Oddpair(columns="a,b", alerts="none") as pairs:
        pairs.feed([{"id": f"r{n}", "a": n, "b": n % 7} for n in range(12_000)])
        assert [row.id for row in pairs.records_of("a=5", "b=5")] == ["r5"]
        monkeypatch.setattr(state, "HORIZON", 0)
        pairs.feed([{"a": 5, "b": 0}])
        assert [row.id for row in pairs.records_of("a=5", "b=5")] == ["r5"]


def test_a_feed_shows_its_links():
    feed = "https://example.org/rss"
    assert RunSettings(feed=feed).show == ("link",)
    assert RunSettings(feed=feed, show="author").show == ("author",)
    assert RunSettings(feed=feed, examples="ids").show == RunSettings().show == ()
