"""Pairs in far more records than a span's witnesses, and other matters of sheer volume."""

import random

import pytest

from oddpair import Oddpair
from tests.support.stories import STORY, at, background, burst, emerging, named, records_of


def errors(per_hour, extra):
    rng = random.Random(0)
    rows = [(n / per_hour, rng.choice("abc"), rng.randrange(8)) for n in range(12 * per_hour)]
    rows += [(10 + n / extra, "a", 3) for n in range(extra)]
    return [
        {"time": at(hour), "region": index, "error": code} for hour, index, code in sorted(rows)
    ]


@pytest.mark.parametrize(("per_hour", "extra"), [(360, 150), (3600, 1000), (3600, 5000)])
def test_a_surge_of_a_common_pair_alerts_once(per_hour, extra):
    (alert,) = emerging(errors(per_hour, extra), columns="region,error")
    assert alert.items == ["a", "3"]
    assert alert.observed > 2.5 * alert.baseline


def test_a_steady_dense_stream_is_quiet():
    assert emerging(errors(3600, 0), columns="region,error") == []


@pytest.mark.parametrize(("count", "alerts"), [(45, 1), (500, 2)])
def test_a_story_alerts_again_only_if_it_dwarfs_an_earlier_one(count, alerts):
    later = burst(24 * 9, count, author="w{}", minutes=50)
    found = emerging(records_of(background(24 * 10, 30), burst(24, 40), later))
    assert named(found) == [STORY] * alerts


@pytest.mark.parametrize(
    "flood",
    [
        burst(10, 600, author="one"),
        burst(10, 600, "{} -- posted with Zebra Volcano mobile reader, get your free trial today"),
    ],
    ids=["one author", "footer"],
)
def test_a_flood_is_no_story_and_no_phrase(flood):
    flood = [(hour, who, text.replace("zebra", "zebra lava")) for hour, who, text in flood]
    with Oddpair(alerts="surprising,emerging", threshold={"phrases": 10}) as pairs:
        assert pairs.feed(records_of(background(16, 400), flood)) == []


def test_a_huge_event_among_usual_words_passes_a_spent_budget():
    stories = [burst(50 + 2 * n, 12, f"s{n}a {{}} s{n}b") for n in range(8)]
    huge = burst(68, 1000, "w35 {} w36", minutes=50)
    alerts = emerging(records_of(background(72, 60), huge, *stories), alerts_per_day=1)
    assert named(alerts)[-1] == {"w35", "w36"}
    assert len(alerts) < 1 + len(stories)


def test_a_large_set_that_crosses_at_once_is_one_alert():
    baskets = [[f"a{n}", f"b{n}"] for n in range(3000)] + [list(range(24))] * 12
    with Oddpair(basket="tags", alerts="surprising") as pairs:
        assert len(pairs.feed({"tags": tags} for tags in baskets)) == 1
        reasons = pairs.explain("22", "23")[0].reasons
        assert any(each.startswith("surprising:") and "too many alerts" in each for each in reasons)
