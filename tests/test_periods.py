"""`top` for a period of stream time."""

import random
from datetime import UTC, date, datetime, timedelta

import pytest
from scipy.stats import binom

from oddpair import Oddpair, Snapshot
from oddpair.counts.journal import Journal
from oddpair.model.errors import SettingsError
from oddpair.queries import base
from tests.support.commands import json_lines, oddpair
from tests.support.plain import PlainCount, tuple_of

START = datetime(2024, 1, 1, tzinfo=UTC)
SETTINGS = {
    "text": "text",
    "columns": "a,b,c",
    "basket": "basket",
    "relations": "words,phrases,trigrams,columns,triples,basket",
    "language": "none",
    "alerts": "none",
    "keep_duplicates": True,
}


def at(minutes):
    return START + timedelta(minutes=minutes)


def stream(count):
    rng = random.Random(1)

    def some(prefix, most, kinds):
        return [f"{prefix}{rng.randrange(kinds)}" for _ in range(rng.randint(1, most))]

    return [
        {
            "time": at(5 * number),
            "text": " ".join(some("w", 8, 10 + number // 20)),
            "basket": some("m", 4, 9),
            **{name: some("v", 2, 3) for name in "abc"},
        }
        for number in range(count)
    ]


RECORDS = stream(601)  # The last is at minute 3,000.


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("periods") / "state"
    with Oddpair(state=folder, **SETTINGS) as counted:
        for part in (RECORDS[:2], RECORDS[2:250], RECORDS[250:]):
            counted.feed(part)
            counted.top()  # It flushes, which ends an entry of the journal.
    return folder


def assert_as_plain_count(queries, since, until, records):
    plain = PlainCount()
    for record in records:
        plain.add(record)
    assert queries.period(since, until).records == plain.records > 0
    for least in (1, 3):
        rows = queries.top(since=since, until=until, min_count=least, limit=10**6)
        wanted = {key: count for key, count in plain.joint.items() if count >= least}
        assert {tuple_of(row): row.observed for row in rows} == wanted
        assert [row.marginals for row in rows if row.relation == "phrases"] == [
            plain.marginals("phrases", row.items) for row in rows if row.relation == "phrases"
        ]
        expected = [plain.expected(*tuple_of(row)) for row in rows]
        assert [row.expected for row in rows] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("since", "until", "first", "end"),
    [
        ("24h", None, 1560, 3001),
        (timedelta(hours=40), "1d", 600, 1560),
        (None, date(2024, 1, 2), 0, 1440),
        ("2023-12-25", at(100), 0, 100),
        ("2024-01-02T03:00+02:00", "2024-01-02 02:00", 1500, 1560),
        ("52w", "2030-01-01", 0, 3001),
    ],
)
def test_a_period_is_counted_as_if_it_were_all(state, since, until, first, end):
    records = [record for record in RECORDS if at(first) <= record["time"] < at(end)]
    with Snapshot(state) as snapshot:
        assert_as_plain_count(snapshot, since, until, records)


def test_a_period_that_outgrows_memory_is_still_exact(state, monkeypatch):
    monkeypatch.setattr(base, "PERIOD_SHARE", 1 << 16)
    with Snapshot(state) as snapshot:
        assert_as_plain_count(snapshot, at(50), None, RECORDS[10:])


@pytest.mark.parametrize("relation", ["words", "phrases", "trigrams"])
def test_rising_tuples_are_ranked_by_evidence(state, relation):
    within, outside = PlainCount(), PlainCount()
    for record in RECORDS:
        (within if record["time"] < at(750) else outside).add(record)
    with Snapshot(state) as snapshot:
        asked = {"of": relation, "until": at(750), "min_count": 1, "limit": 10**6}
        rows, rising = snapshot.top(**asked), snapshot.top(**asked, rising=True)
    assert 0 < len(rising) < len(rows)
    share, evidence = within.records / len(RECORDS), {}
    for row in rows:
        inside, other = row.observed, outside.joint[tuple_of(row)]
        if inside * outside.records > other * within.records:
            # The likelihood ratio of where its records fall, by the binomial distribution.
            own, usual = binom.logpmf(inside, inside + other, [inside / (inside + other), share])
            evidence[tuple_of(row)] = own - usual
    evidence = {items: nats for items, nats in evidence.items() if nats >= 2}
    assert {tuple_of(row): row.strength for row in rising} == pytest.approx(evidence)
    assert rising == sorted(rising, key=lambda row: -row.strength)


def test_a_period_starts_no_earlier_than_the_history():
    with Oddpair(**SETTINGS, history="1d") as forgetful:
        forgetful.feed(RECORDS)
        kept = RECORDS[-forgetful.records :]
        assert forgetful.period("52w", "1h").start == kept[0]["time"] > at(1000)
        assert_as_plain_count(forgetful, "52w", "1h", kept[:-13])


def test_a_period_is_counted_once_until_more_records_come(monkeypatch):
    readings, around = [], Journal.around
    monkeypatch.setattr(Journal, "around", lambda *span: readings.append(1) or around(*span))
    with Oddpair(**SETTINGS) as live:
        live.feed(RECORDS[:300])
        everything = live.top(since="10h", alpha=0, limit=10**6)
        holding = live.top("W1", since="10h", alpha=0, limit=10**6)
        assert holding == [row for row in everything if "w1" in row.items] != []
        assert len(readings) == 1
        live.feed(RECORDS[299])  # The stream's time stays the same.
        assert_as_plain_count(live, "10h", None, [*RECORDS[179:300], RECORDS[299]])


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"rising": True}, "--rising needs a period"),
        ({"since": "24"}, "--since cannot be '24': write a duration"),
        ({"until": "yesterday"}, "--until cannot be 'yesterday'"),
        ({"since": "1h", "until": "2h"}, "not before --until 2h.*2024-01-03 02:00:00 UTC"),
    ],
)
def test_bad_periods_are_refused(state, asked, message):
    with Snapshot(state) as snapshot, pytest.raises(SettingsError, match=message):
        snapshot.top(**asked)


def test_a_state_without_times_has_no_periods():
    with Oddpair(alerts="none") as untimed:
        untimed.feed(["one two", "two three", "three four"])
        with pytest.raises(SettingsError, match=r"has no times.*--time FIELD"):
            untimed.top(since="1h")


def test_a_state_with_too_few_times_is_not_said_to_have_none():
    with Oddpair(alerts="none") as young:
        young.feed([{"text": "one two", "time": at(minutes)} for minutes in (0, 1)])
        with pytest.raises(SettingsError, match="once 3 records have times"):
            young.top(since="1h")
        young.feed({"text": "one two", "time": at(2)})
        assert young.top(since="1h", min_count=1)


def test_the_command_says_what_the_period_holds(state):
    result = oddpair("top", "--state", state, "--since", "1d", "--until", "2024-01-03")
    assert "264 records, from 2024-01-02 02:00:00 to 2024-01-02 23:59:59 UTC" in result.stderr
    with Snapshot(state) as snapshot:
        rows = snapshot.top(since=at(1560), until=at(2880))
    assert json_lines(result.stdout) == [row.model_dump() for row in rows]
    result = oddpair("top", "--state", state, "--since", "2025-01-01")
    assert "no records. The stream runs from 2024-01-01 00:10:00 to 2024-01-03" in result.stderr
    assert not result.stdout
