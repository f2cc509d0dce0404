"""`--by`: a channel's typical words, floods of one channel, and alerts that say where."""

import random
from collections import Counter

import pytest

from oddpair import Oddpair
from tests.detectors.test_lists_and_reasons import listed
from tests.support.commands import assert_valid, oddpair, rows, write_lines
from tests.support.stories import background, burst, emerging, records_of
from tests.test_columns import requests


def in_channels(**parts):
    tagged = [
        record | {"channel": name, "author": f"{name} {record['author']}"}
        for name, own in parts.items()
        for record in records_of(*own)
    ]
    return sorted(tagged, key=lambda record: record["time"])


def with_words(records, share, *words):
    rng = random.Random(4)
    return [
        (hour, author, " ".join([text, *(word for word in words if rng.random() < share)]))
        for hour, author, text in records
    ]


def floods():
    """The weather channel's everyday words come to the quieter zig channel."""
    weather = with_words(background(per_hour=300), 0.2, "storm", "hail")
    zig = with_words(background(per_hour=100, seed=1), 0.2, "comptime")
    waves = burst(6, 20, "{} storm"), burst(9, 20, "{} hail", author="h{}")
    return in_channels(weather=[weather], zig=[zig, *waves])


def test_a_word_that_is_usual_in_one_channel_alerts_when_it_floods_another():
    assert emerging(floods()) == []
    alerts = emerging(floods(), by="channel")
    assert [(each.items, each.where, each.baseline) for each in alerts] == [
        (["storm"], ["channel=zig"], 0),
        (["hail"], ["channel=zig"], 0),
    ]
    assert alerts[0].summary.startswith("In channel=zig: “storm” surged")
    assert alerts[0].observed <= 20
    assert_valid("alert", [alert.model_dump(mode="json") for alert in alerts])


def test_a_story_in_one_channel_does_not_hide_the_flood_of_another():
    game = [background(per_hour=300), burst(8, 150, "{} lebron", minutes=90)]
    zig = [background(per_hour=100, seed=1), burst(9, 20, "{} lebron")]
    alerts = emerging(in_channels(game=game, zig=zig), by="channel")
    assert [alert.where for alert in alerts if alert.turn == 1] == [
        ["channel=game"],
        ["channel=zig"],
    ]


def test_a_change_in_a_table_says_where():
    records = [row | {"site": row["region"].upper()} for row in requests()]
    alerts = emerging(records, columns="city,status", by="site")
    assert [alert.where for alert in alerts] == [["site=NORTH"]]


def test_a_channel_that_wakes_is_no_news_but_a_story_in_it_is():
    game = with_words(background(2, 900, seed=2, start=9), 0.15, "dunk", "referee")
    records = in_channels(
        main=[background()], game=[game, burst(10.7, 25, "{} zorblat", minutes=3)]
    )
    assert {"dunk", "referee"} & {item for alert in emerging(records) for item in alert.items}
    found = emerging(records, by="channel")
    assert [(alert.items, alert.where) for alert in found] == [(["zorblat"], ["channel=game"])]


def test_a_story_in_two_channels_names_both_unless_one_is_muted(tmp_path):
    parts = {"a": [background(), burst(8, 12)], "b": [background(seed=1), burst(8, 9, seed=2)]}
    (alert,) = emerging(in_channels(**parts), by="channel")
    assert sorted(alert.where) == ["channel=a", "channel=b"]
    mute = listed(tmp_path / "mute", "channel=A")
    (alert,) = emerging(in_channels(**parts), by="channel", mute=mute)
    assert alert.where == ["channel=b"]


@pytest.mark.parametrize("history", [None, "1d"])
def test_the_counts_of_a_channel_with_words_and_members_are_exact(history):
    rng, records = random.Random(5), records_of(background(72, 10))
    for record in records:
        record |= {"desk": rng.choice(["a", "b", "", None]), "tags": rng.sample("pqrs", 2)}
    with Oddpair(text="text", basket="tags", by="desk", alerts="none", history=history) as pairs:
        pairs.feed(records)
        kept = records[-pairs.records :]
        assert (len(kept) < len(records)) == bool(history)
        own = [record for record in kept if record["desk"] == "a"]
        held = Counter(item for each in own for item in {*each["text"].split(), *each["tags"]})
        found = pairs.top("desk=A", min_count=1, limit=10**5)
        assert {row.items[1]: row.observed for row in found} == held
        (row,) = [row for row in found if row.items[1] == "p"]
        assert row.expected == pytest.approx(
            len(own) * sum("p" in it["tags"] for it in kept) / len(kept)
        )
        assert pairs.explain("p", "desk=a")[0].observed == row.observed
        assert not any(row.fields for row in pairs.top(limit=10**5))


def test_from_the_command_line(tmp_path):
    path = write_lines(tmp_path / "forum.jsonl", floods())
    oddpair("run", path, "--by", "channel", "--alerts", "none", "--state", "S")
    assert_valid("row", typical := rows("top", "--state", "S", "--with", "channel=zig"))
    assert (typical[0]["items"], typical[0]["fields"]) == (["zig", "comptime"], ["channel", ""])
    rising = rows("top", "--state", "S", "--with", "channel=zig", "--since", "4h", "--rising")
    assert rising[0]["items"] == ["zig", "hail"]
    within = oddpair("top", "--state", "S", "--where", "channel=zig")
    assert "1,240 of 4,840 records" in within.stderr
    assert "no field 'chanel'" in oddpair("run", path, "--by", "chanel", status=1).stderr


def test_a_member_of_baskets_alerts_when_it_floods_another_channel():
    rng, tags = random.Random(6), [f"t{number}" for number in range(30)]
    records = in_channels(
        weather=[background(per_hour=300)], zig=[background(per_hour=100, seed=1), burst(8, 20)]
    )
    for record in records:
        is_stormy = (
            rng.random() < 0.2 if record["channel"] == "weather" else " v" in record["author"]
        )
        record["tags"] = [rng.choice(tags), *["storm"] * is_stormy]
        del record["text"]
    assert emerging(records, basket="tags") == []
    (alert,) = emerging(records, basket="tags", by="channel")
    assert (alert.items, alert.where, alert.relation) == (["storm"], ["channel=zig"], "basket")
    assert_valid("alert", [alert.model_dump(mode="json")])


def test_small_baskets_whose_rare_items_recur_are_no_conversation():
    """In a conversation, a flood would have only one window to grow in."""
    rng = random.Random(0)
    records = [
        {
            "time": 1_700_000_000 + 5 * n,
            "desk": "ab"[n % 2],
            "tags": [rng.randrange(30), f"r{n // 4}"],
        }
        for n in range(11_000)
    ]
    for record in records[1::6] + records[9000::100][:14]:
        record["tags"].append("promo")
    with Oddpair(basket="tags", by="desk", alerts="emerging") as pairs:
        assert ["promo"] in [alert.items for alert in pairs.feed(records)]
