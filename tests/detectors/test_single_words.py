"""Single words that emerge, floods, conversations, and the pace of a stream."""

import random
import re

import pytest

from oddpair import Oddpair
from tests.support.stories import STORY, at, background, burst, emerging, named, noise, records_of


def conversation(hours=12, per_hour=400):
    """Some 300 people at a time, who take up each other's words."""
    rng = random.Random(0)
    return [
        (n / per_hour, f"u{n // 10 + rng.randrange(300)}", f"{noise(rng, 5)} e{n // 3}")
        for n in range(hours * per_hour)
    ]


def by_participants(records, hour, posts):
    authors = [*dict.fromkeys(author for time, author, _ in records if hour - 1 < time < hour)]
    return [(time, author, text) for (time, _, text), author in zip(posts, authors, strict=False)]


@pytest.mark.parametrize("word", ["zorblat", "@victim", "w900", "🦓"])
def test_a_word_in_varied_texts_alerts_once(word):
    (alert,) = emerging(records_of(background(), burst(8, 40, f"{{}} {word}")))
    assert (alert.pattern, alert.items) == ("word", [word])
    assert 11 <= alert.authors == alert.observed <= 14
    assert alert.summary.startswith(f"“{word}” surged to {alert.observed} records")


def test_a_word_that_is_all_that_many_people_type():
    (alert,) = emerging(records_of(background(), burst(8, 80, "zorblat")))
    assert alert.items == ["zorblat"]


@pytest.mark.parametrize("stream", [background, conversation])
@pytest.mark.parametrize("text", ["{} 😂", "lol"])
def test_what_comes_at_every_joke_is_no_news_the_second_time(stream, text):
    jokes = [burst(hour, 70, text, f"h{hour}x{{}}", 5) for hour in (5, 8, 11)]
    assert len(emerging(records_of(stream(), *jokes))) == 1


@pytest.mark.parametrize(
    "posts",
    [burst(8, 300, "!vote zebra"), burst(8, 300, "zorblat {}", "one"), burst(8, 8, "zorblat {}")],
    ids=["a command", "one author", "too few"],
)
def test_these_are_quiet(posts):
    assert emerging(records_of(background(), posts)) == []


@pytest.mark.parametrize("hour", [6, 7.9], ids=["before", "meanwhile"])
@pytest.mark.parametrize("muted", ["nobody", "flooder"])
def test_a_flood_hides_nothing(tmp_path, hour, muted):
    (tmp_path / "mute").write_text(f"author:{muted}")
    flood = burst(hour, 1500, author="flooder", minutes=30, seed=2)
    alerts = emerging(records_of(background(), flood, burst(8, 20)), mute=tmp_path / "mute")
    assert named(alerts) == [STORY]


def test_a_flood_of_two_old_words_is_no_part_of_their_pairs_past():
    old = burst(0, 40, "zebra {}", "a{}", 420), burst(0, 40, "volcano {}", "b{}", 420, 3)
    flood = burst(6, 500, author="flooder", minutes=30, seed=2)
    (alert,) = emerging(records_of(background(), *old, flood, burst(8, 8)))
    assert set(alert.items) == STORY and alert.baseline < 0.5


def test_deleted_accounts_are_not_one_author():
    assert named(emerging(records_of(background(), burst(8, 12, author="[deleted]")))) == [STORY]


@pytest.mark.parametrize("text", ["zebra {} volcano", "zorblat {}"])
def test_deleted_accounts_count_as_other_authors_do(text):
    signed, deleted = (
        emerging(records_of(background(), burst(8, 25, text, author, minutes=10)))
        for author in ("v{}", "[deleted]")
    )
    assert [alert.time for alert in deleted] == [alert.time for alert in signed] != []


def test_in_a_conversation_it_takes_outsiders_or_a_large_crowd():
    talk = conversation()
    few, many = burst(8, 20, "zorblat {}"), burst(8, 60, "zorblat {}", minutes=10)
    assert emerging(records_of(talk, by_participants(talk, 8, few))) == []
    (outsiders,) = emerging(records_of(talk, few))
    (crowd,) = emerging(records_of(talk, by_participants(talk, 8, many)))
    assert outsiders.items == crowd.items == ["zorblat"]
    assert outsiders.summary.endswith("Most of them had not been taking part.")
    assert "taking part" not in crowd.summary


@pytest.mark.parametrize(("word", "alerts"), [("@victim", 1), ("victim", 0)])
def test_a_few_regulars_who_turn_on_a_person_are_a_pile_on(word, alerts):
    talk = conversation()
    posts = by_participants(talk, 8, burst(8, 14, f"{word} {{}}"))
    assert named(emerging(records_of(talk, posts))) == [{word}] * alerts


def test_a_raid_of_one_word_takes_fewer_newcomers_than_regulars():
    talk, raid = conversation(), burst(8, 25, "zorblat", minutes=5)
    assert named(emerging(records_of(talk, raid))) == [{"zorblat"}]
    assert emerging(records_of(talk, by_participants(talk, 8, raid))) == []


@pytest.mark.parametrize("author", [None, "u{}"], ids=["no authors", "nobody posts twice"])
def test_a_conversation_is_known_by_its_short_remarks_too(author):
    rng = random.Random(0)
    talk = [
        (n / 400, author and author.format(n), f"{noise(rng, rng.choice([0, 1, 3, 9]))} e{n // 3}")
        for n in range(24 * 400)
    ]
    by = author and "{}"
    usual = [burst(6 + n, 16, f"topic{n} {{}}", by and f"a{n}x{by}", 30) for n in range(16)]
    alerts = emerging(records_of(talk, *usual, burst(23, 150, "zorblat {}", by, 30)))
    assert {"zorblat"} in named(alerts) and len(alerts) <= 4
    assert not any("taking part" in alert.summary for alert in alerts)


def test_a_few_stories_in_short_texts_make_no_conversation():
    rng = random.Random(0)
    texts = [
        (n / 200, f"u{n}", " ".join(f"w{k}" for k in rng.sample(range(60), 3))) for n in range(2400)
    ]
    stories = [burst(6 + n, 6, f"left{n} {{}} right{n}", f"a{n}x{{}}") for n in range(5)]
    assert len(emerging(records_of(texts, *stories))) == 5


def test_in_a_conversation_a_subjects_usual_burst_is_told_once():
    talk = conversation()
    bursts = (by_participants(talk, h, burst(h, 60, "zorblat {}", minutes=8)) for h in (6, 10))
    assert len(emerging(records_of(talk, *bursts))) == 1


def by_regulars(talk, hour, count, text):
    return by_participants(talk, hour, burst(hour, count, text, minutes=6))


def test_a_surge_is_held_against_those_of_other_words():
    talk = conversation()
    others = [by_regulars(talk, 4 + n / 2, 60, f"player{n} {{}}") for n in range(9)]
    usual, large = (by_regulars(talk, 9, count, "zorblat {}") for count in (45, 150))
    outsiders = burst(9, 20, "zorblat {}")
    assert named(emerging(records_of(talk, usual))) == [{"zorblat"}]
    alerts = named(emerging(records_of(talk, *others, usual)))
    assert {"zorblat"} not in alerts and 1 <= len(alerts) <= 4
    for posts in large, outsiders:
        assert {"zorblat"} in named(emerging(records_of(talk, *others, posts)))
    with Oddpair(alerts="emerging") as pairs:
        pairs.feed(records_of(talk, *others, usual))
        (row,) = pairs.explain("zorblat")
    strength, needed = re.search(
        r"of ([\d.]+); an alert now needs (\d+)", str(row.reasons)
    ).groups()
    assert 0 < float(strength) < int(needed)


@pytest.mark.parametrize(
    ("word", "emoji", "alerts"),
    [("host", "💜", 0), ("host", "🤡", 1), ("@member", "💜", 1), ("zorblat", "💜", 1)],
)
def test_regulars_who_use_their_everyday_emoji_on_a_known_word_are_joking(word, emoji, alerts):
    talk = [(hour, by, text + " 💜" * (len(text) % 3 == 0)) for hour, by, text in conversation()]
    posts = by_regulars(talk, 8, 40, f"{word} {{}}")
    posts = [(hour, by, text + f" {emoji}" * (n % 2)) for n, (hour, by, text) in enumerate(posts)]
    known = burst(2, 2, "host @member {}", minutes=120)
    assert [each.items[0] for each in emerging(records_of(talk, known, posts))] == [word] * alerts


@pytest.mark.parametrize(
    ("later", "count", "alerts"), [(0.002, 45, 1), (0.002, 150, 2), (0.2, 45, 2)]
)
def test_regulars_talk_on_the_heels_of_an_alert_needs_far_more(later, count, alerts):
    talk = conversation()
    first = burst(8.08, 15, "zorblat {}", minutes=0.5)
    second = burst(8.08 + later, count, "quux {}", minutes=0.6, seed=2)
    assert len(emerging(records_of(talk, first, by_participants(talk, 8, second)))) == alerts


@pytest.mark.parametrize(("minutes", "is_told"), [(20, True), (58, False)])
def test_a_slow_drift_needs_more_than_a_surge(minutes, is_told):
    talk = conversation(per_hour=200, hours=24)
    others = [by_regulars(talk, 10 + n, 60, f"player{n} {{}}") for n in range(4)]
    posts = by_participants(talk, 20, burst(20, 70, "zorblat {}", minutes=minutes))
    assert ({"zorblat"} in named(emerging(records_of(talk, *others, posts)))) == is_told


@pytest.mark.parametrize(("every", "alerts"), [(1, 0), (3, 1)])
def test_outsiders_who_nearly_all_use_an_everyday_emoji_are_greeting(every, alerts):
    def cheering(posts, every):
        return [
            (hour, by, text + f" {'💜😀👏🙌😍'[n % 5]}" * (n % every == 0))
            for n, (hour, by, text) in enumerate(posts)
        ]

    talk, posts = cheering(conversation(), 3), cheering(burst(8, 18, "host {}", minutes=6), every)
    assert len(emerging(records_of(talk, burst(2, 2, "host {}", minutes=120), posts))) == alerts


@pytest.mark.parametrize("size", [100, 10_000])
def test_variants_of_a_campaigns_text_are_no_story_but_other_talk_of_its_words_is(size):
    pasted = burst(6, 20, "brave hero take my finest energy friend", "s{}", minutes=2)
    variants = burst(8, 30, "brave hero {} take my energy", minutes=5)
    other = burst(8, 30, "energy {}", minutes=5)
    for posts, kinds in (variants, ["campaign"]), (other, ["campaign", "emerging"]):
        records = records_of(background(), pasted, posts)
        with Oddpair(alerts="emerging,campaign") as pairs:
            alerts = [pairs.feed(records[n : n + size]) for n in range(0, len(records), size)]
        assert [alert.kind for batch in alerts for alert in batch] == kinds
    assert emerging(records_of(background(), pasted, variants))[-1].time >= at(8)


def test_two_words_of_one_moment_are_one_alert():
    posts = [
        (hour, author, ["film ", "sequel ", "film sequel "][n % 2 + (n == 9)] + text)
        for n, (hour, author, text) in enumerate(burst(8, 40, "{}", minutes=4))
    ]
    assert len(emerging(records_of(background(), posts))) == 1


def test_people_who_each_type_a_quotation_are_no_campaign():
    words, rng = (
        ["mama", "called", "him", "klay", "gonna", "call", "him", "dunked"],
        random.Random(0),
    )
    typed = [
        (hour, author, f"{noise(rng, 3)} {text}")
        for hour, author, text in burst(8, 10, " ".join(words))
    ]
    for stream, alerts in (conversation(), 0), (background(), 1):
        with Oddpair(alerts="campaign") as pairs:
            assert len(pairs.feed(records_of(stream, typed))) == alerts


def test_a_few_regulars_who_join_in_a_chant_are_no_campaign():
    talk, chant = conversation(), burst(8, 10, "red blue green go team go")
    for posts, alerts in (by_participants(talk, 8, chant), 0), (chant, 1):
        with Oddpair(alerts="campaign") as pairs:
            assert len(pairs.feed(records_of(talk, posts))) == alerts


def test_findings_that_share_a_new_word_are_one_story():
    sides = (burst(8 + n / 9, 5, f"@pike {{}} side{n}", f"a{n}x{{}}", 5) for n in range(5))
    assert len({alert.story for alert in emerging(records_of(background(), *sides))}) == 1


def test_regular_authors_who_do_not_echo_each_other_count_in_full():
    records = [(hour, f"u{n % 500}", text) for n, (hour, _, text) in enumerate(background())]
    (alert,) = emerging(records_of(records, burst(8, 20, "zorblat {}", "u{}")))
    assert alert.items == ["zorblat"]


@pytest.mark.parametrize("factor", [1 / 36_000, 1, 100], ids=["fast", "usual", "slow"])
def test_the_window_follows_the_pace(factor):
    posts = background() + burst(8, minutes=45)
    records = records_of([(hour * factor, author, text) for hour, author, text in posts])
    assert named(emerging(records)) == [STORY]
    if factor != 1:
        assert emerging(records, window="1h") == []


@pytest.mark.parametrize(
    ("posts", "reason"),
    [
        (burst(8, 20, "zorblat {}"), "an alert has named this word"),
        (burst(8, 8, "zorblat {}"), "with a strength of 8.4; an alert now needs 11.5"),
        (burst(8, 3, "zorblat {}"), "it needs 6 records, and the recent past has 3"),
        (burst(8, 20, "zorblat {}", "one"), "18 of its recent records were passed over"),
    ],
)
def test_a_word_is_explained(posts, reason):
    with Oddpair(alerts="emerging") as pairs:
        pairs.feed(records_of(background(), posts))
        (row,) = pairs.explain("Zorblat")
    assert (row.items, row.observed) == (["zorblat"], len(posts))
    assert reason in " ".join(row.reasons)
