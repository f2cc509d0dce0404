import random
from datetime import timedelta

import pytest

from oddpair import Oddpair
from tests.support.commands import assert_valid
from tests.support.stories import STORY, at, background, burst, emerging, named, noise, records_of


def test_a_story_is_one_alert_with_the_counts_of_its_window():
    story = burst(8, 30, "Zebra {} Volcano lava", minutes=50)
    copies = [(story[0][0] + 0.001 * n, f"c{n}", f"RT @v0: {story[0][2]}") for n in (1, 2)]
    records = records_of(background(), [(1, "early", "Zebra and Volcano")], story, copies)
    (alert,) = [alert for alert in emerging(records) if STORY & set(map(str.lower, alert.items))]
    assert set(alert.items[:3]) == {"Zebra", "Volcano", "lava"}
    assert at(8) < alert.time < at(8.25)
    assert alert.window.end - alert.window.start == timedelta(hours=1)
    start, end = alert.window.start.isoformat(), alert.window.end.isoformat()
    inside = [r for r in records if start <= r["time"] <= end and "RT" not in r["text"]]
    inside = [r["text"].split() for r in inside if r["id"] <= alert.examples[-1].id]
    assert alert.marginals == [sum(item in words for words in inside) for item in alert.items]
    assert alert.observed == alert.authors == sum("lava" in words for words in inside)
    assert alert.expected == pytest.approx(alert.observed**2 / len(inside))
    assert alert.copies == 2
    assert tuple(alert.items[:2]) in alert.pairs
    assert [example.excerpt for example in alert.examples] == [
        records[example.id]["text"] for example in alert.examples
    ]
    assert len(alert.examples) == 3
    assert_valid("alert", [alert.model_dump(mode="json")])


@pytest.mark.parametrize(
    "story",
    [
        burst(8, 5),
        burst(8, 5, minutes=1),
        burst(8, 8, author=None),
        burst(8, 8, "ZEBRA VOLCANO wow!"),
        burst(8, 300, "zebra volcano", minutes=1),
        burst(8, 30, "zebra volcano", author=None, minutes=5),
    ],
    ids=["five", "five at once", "no authors", "pile-on", "huge pile-on", "unsigned pile-on"],
)
def test_these_alert_once(story):
    (alert,) = emerging(records_of(background(), story))
    assert set(map(str.lower, alert.items)) >= STORY


@pytest.mark.parametrize(
    "noisy",
    [
        [],
        burst(8, 30, author="one"),
        burst(8, 30, "zebra herd flees as the volcano erupts near a remote village"),
        burst(8, 30, "{} -- posted with Zebra Volcano mobile reader, get your free trial today"),
        burst(0.5, 12),
    ],
    ids=["nothing", "one author", "copies", "footer", "cold start"],
)
def test_these_are_quiet(noisy):
    assert emerging(records_of(background(), noisy)) == []


@pytest.mark.parametrize(("seconds", "alerts"), [(1, 1), (60, 0), (86_400, 1)])
def test_like_texts_with_no_author_that_share_their_instants_are_a_batch(seconds, alerts):
    """Dates alone cannot tell a batch from a crowd."""
    posts = background(100, 40) + burst(80, 60, "zebra volcano", minutes=5)
    posts = [(hour * 3600 // seconds * seconds / 3600, None, text) for hour, _, text in posts]
    assert named(emerging(records_of(posts))) == [STORY] * alerts


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_like_texts_at_the_first_time_of_a_stream_have_no_tick_to_compare_with():
    undated = [{"text": text} for *_, text in background()]
    dated = [{"time": at(0).isoformat(), "text": "zebra volcano"}] * 60
    assert STORY in named(emerging(undated + dated, keep_duplicates=True))


@pytest.mark.parametrize(("count", "alerts"), [(6, 0), (14, 1)])
def test_replies_to_one_person_take_a_crowd(count, alerts):
    assert len(emerging(records_of(background(), burst(8, count, "@ann {} birthday")))) == alerts


def test_a_hashtag_and_its_word_are_one_story():
    parts = burst(7, 20, "watertown {}", "a{}"), burst(8, 20, "#watertown {}", "b{}")
    assert len({alert.story for alert in emerging(records_of(background(), *parts))}) == 1


def test_words_that_surge_at_the_same_time_make_no_pair():
    surges = burst(8, 45, "zebra {}", "a{}"), burst(8.001, 45, "volcano {}", "b{}", seed=2)
    assert [alert.items for alert in emerging(records_of(background(), *surges))] == [
        ["zebra"],
        ["volcano"],
    ]


def test_what_happens_every_day_alerts_on_the_first_only():
    days = [burst(24 * day + 11, 12) for day in range(8)]
    (alert,) = emerging(records_of(background(24 * 8, 100), *days))
    assert alert.time < at(12)


def test_a_new_turn_alerts_again_in_the_same_story():
    turn = burst(10, 12, "zebra volcano {} lava evacuation", "w{}")
    first, second = emerging(records_of(background(), burst(8, 12), turn))
    assert first.story == second.story
    assert first.id != second.id
    assert {"lava", "evacuation"} <= set(second.items) - set(first.items)


@pytest.mark.parametrize("source", ["columns", "basket"])
def test_equal_categorical_records_all_count_and_alert(source):
    rng = random.Random(0)
    usual = [(n / 200, f"h{rng.randrange(40)} e{rng.randrange(40)}") for n in range(2400)]
    stream = sorted(usual + [(8 + n / 100, "h1 e2") for n in range(25)])
    records = [
        {"time": at(hour), "host": text.split()[0], "error": text.split()[1], "tags": text.split()}
        for hour, text in stream
    ]
    settings = {"columns": "host,error"} if source == "columns" else {"basket": "tags"}
    with Oddpair(alerts="emerging", **settings) as pairs:
        (alert,) = pairs.feed(records)
        assert pairs.records == len(records)
    assert alert.items == ["h1", "e2"]
    assert alert.fields == (["host", "error"] if source == "columns" else None)


def test_where_narrows_the_stream():
    sport = [r | {"desk": "Sport"} for r in records_of(background(), burst(8))]
    other = records_of(background(seed=5), burst(9, text="otter {} fountain"))
    mixed = sorted(sport + [r | {"desk": ["arts"]} for r in other], key=lambda r: r["time"])
    assert emerging(mixed, where="desk=sport") == emerging(sport)
    assert named(emerging(mixed, where=["desk=arts"])) == [{"otter", "fountain"}]
    assert len(emerging(mixed, where=["desk=arts", "desk=sport"])) == 2


def test_a_budget_is_kept_and_a_huge_event_still_gets_through():
    days, rng = 30, random.Random(0)
    stories = [
        burst(hour, rng.randint(4, 10), f"s{hour}a {{}} s{hour}b")
        for hour in range(3, 24 * days, 2)
    ]
    huge = burst(24 * days - 2.5, 40)
    with Oddpair(alerts="emerging", alerts_per_day=3) as pairs:
        alerts = pairs.feed(records_of(background(24 * days, 50), huge, *stories))
        suppressed = pairs._open().suppressed["emerging"]
    assert 2.5 * days < len(alerts) < 3.7 * days
    assert STORY in named(alerts)
    assert suppressed > 3 * days


def test_a_budget_that_the_stream_cannot_fill_is_reported_once(caplog):
    stories = [burst(hour, 3, f"s{hour}a {{}} s{hour}b") for hour in range(30, 24 * 14, 12)]
    records = records_of(background(24 * 14, 10), *stories)
    emerging(records, alerts_per_day=2)
    assert not caplog.records
    emerging(records, alerts_per_day=100)
    (warning,) = caplog.records
    assert warning.event == "budget_unspent"
    assert warning.getMessage().startswith("--alerts-per-day is 100, but this stream has had only")


def test_a_budget_thins_surprising_alerts_too():
    days, rng = 20, random.Random(0)
    phrases = [
        burst(hour, 50, f"{{}} p{hour}a p{hour}b {noise(rng, 1)}")
        + burst(hour - 1, rng.randrange(40), f"p{hour}a, {{}}")
        for hour in range(3, 24 * days, 2)
    ]
    records = records_of(background(24 * days, 20), *phrases)
    counts = {}
    for budget in (None, 3):
        with Oddpair(alerts="surprising", threshold="phrases=40", alerts_per_day=budget) as pairs:
            alerts = pairs.feed(records)
        counts[budget] = sum(alert.time > at(24 * days / 2) for alert in alerts) / (days / 2)
    assert counts[None] > 10
    assert 2.4 < counts[3] < 3.6
