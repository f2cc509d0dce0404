"""Stories as a reader meets them: what is found, its title and items, and how it is followed."""

import json
import random

import pytest

from oddpair import Oddpair
from oddpair.model.wording import title_of
from oddpair.sinks.webhooks.formats import formatter
from tests.support.stories import background, burst, emerging, noise, records_of

PAST = background(hours=30)
# No two words are together in three of these, as they are written.
REPORTS = [
    "Minister Okafor resigns over harbour scandal",
    "Okafor resigned, harbours stunned",
    "Scandals force ministers out: Okafor gone",
    "Harbour scandal: why is he resigning?",
    "Ministers mourn as Okafor's resignation sinks harbours",
]


def reports(hour, texts=REPORTS, author="r{}"):
    return [(hour + n / 20, author.format(n), text) for n, text in enumerate(texts)]


def about(hour, words, count=8):
    """Records that hold some words, each among others that are seldom seen."""
    rng = random.Random(f"{hour} {words}")
    return [(hour + n / 30, f"{words}{hour}-{n}", f"{words} {noise(rng, 5)}") for n in range(count)]


def test_similar_texts_are_a_story_without_all_sharing_a_pair():
    (alert,) = emerging(records_of(PAST, reports(28)))
    assert alert.examples[0].excerpt == REPORTS[0]
    assert alert.pattern == "similar" and "Okafor" in alert.items
    assert alert.records >= 3 and alert.observed < 3


def test_inflections_support_one_story_in_the_named_language():
    texts = ["Häfen Minister alt", "Hafen Ministern neu", "Hafens Ministers grau", "Häfen Minister"]
    records = records_of(PAST, reports(28, texts))
    assert not emerging(records)
    (alert,) = emerging(records, language="de")
    assert len(alert.items) == 2  # One form of each word.


@pytest.mark.parametrize("author", ["r", "u{}"])
def test_one_author_and_muted_ones_make_no_story(author, tmp_path):
    (tmp_path / "mute").write_text("author:u0\nauthor:u1\nauthor:u2\nauthor:u3")
    records = records_of(PAST, reports(28, author=author))
    assert not emerging(records, mute=tmp_path / "mute")


def test_two_records_are_a_story_only_under_a_budget():
    records = records_of(
        PAST, reports(28, ["Okafor resigns over harbour", "Okafor resigned today"])
    )
    assert not emerging(records)
    (alert,) = (each for each in emerging(records, alerts_per_day=50) if "Okafor" in each.items)
    assert len({example.id for example in alert.examples}) == len(alert.examples) == 2


def test_a_pair_needs_more_records_where_they_have_no_authors():
    records = records_of(PAST, burst(28, minutes=40))
    signed, anonymous = emerging(records), emerging([each | {"author": None} for each in records])
    assert signed[0].observed < anonymous[0].observed


def test_unsigned_filings_on_one_template_are_no_story():
    rng, lines = random.Random(0), ["total voting rights", "interim statement", "net asset value"]
    past = [
        (hour, None, f"plc {rng.choice(lines)} {noise(rng, 4)}" if n % 9 == 0 else text)
        for n, (hour, _, text) in enumerate(PAST)
    ]
    filings = [
        (28 + n / 60, None, f"firm{n} annual fund{n} plc holding{n} {lines[n % 2]}")
        for n in range(40)
    ]
    assert not emerging(records_of(past, filings))
    varied = burst(28, 40, "annual {}", None, minutes=40)
    assert [alert.items for alert in emerging(records_of(past, varied))] == [["annual"]]


@pytest.mark.parametrize(
    ("past_case", "case", "alerts"),
    [(str.lower, str.lower, 1), (str.lower, str.title, 0), (str.title, str.title, 1)],
)
def test_unsigned_texts_in_title_case_count_less_among_plain_ones(past_case, case, alerts):
    past = [(hour, None, past_case(text)) for hour, _, text in PAST]
    posts = [(hour, None, case(text)) for hour, _, text in burst(28, 16, "expo {}", minutes=60)]
    assert len(emerging(records_of(past, posts))) == alerts


def test_three_like_texts_over_hours_are_a_story_only_under_a_budget():
    texts = ["Okafor resigns over harbour", "harbour chief Okafor leaves", "Okafor harbour probe"]
    prompt, slow = ([(26 + n * gap, f"r{n}", texts[n]) for n in range(3)] for gap in (0.1, 1.8))
    assert emerging(records_of(PAST, prompt))
    assert not emerging(records_of(PAST, slow))
    alerts = emerging(records_of(PAST, slow), alerts_per_day=50)
    assert any("Okafor" in alert.items for alert in alerts)


def test_a_commonplace_word_does_not_name_a_story():
    past = [
        (hour, by, f"UPDATE {text}" if n % 9 else text) for n, (hour, by, text) in enumerate(PAST)
    ]
    (alert,) = emerging(records_of(past, burst(28, text="UPDATE zebra {} volcano")))
    assert alert.items == ["zebra", "volcano"]


def test_a_turn_days_later_keeps_the_id_and_another_subject_does_not(tmp_path):
    past = background(hours=24 * 6, per_hour=40)
    turns = about(48, "clipclop banned senate"), about(120, "clipclop bans judge halts")
    records = records_of(past, *turns, about(121, "senate budget vote"))
    first, second, other = whole = emerging(records)
    assert (second.story, second.turn) == (first.story, 2)
    assert (other.story != first.story, other.turn) == (True, 1)
    again = []
    for part in (records[:3500], records[3500:]):
        with Oddpair(alerts="emerging", state=tmp_path / "S") as pairs:
            again += pairs.feed(part)
    assert again == whole


def test_like_words_months_later_are_another_story():
    turns = about(24 * 20, "clipclop banned senate"), about(24 * 70, "clipclop bans judge halts")
    first, second = emerging(records_of(background(24 * 72, 2), *turns), window="1d")
    assert first.story != second.story


def test_a_record_about_two_moments_does_not_merge_them():
    both = [(28.3, "wit", "zebra volcano meets otter fountain")]
    alerts = emerging(
        records_of(PAST, about(28, "zebra volcano"), both, about(28.31, "otter fountain"))
    )
    assert [set(alert.items[:2]) for alert in alerts] == [
        {"zebra", "volcano"},
        {"otter", "fountain"},
    ]
    assert alerts[0].story != alerts[1].story


def test_a_pile_on_against_a_new_name_is_one_story():
    insults = "honestly", "disgusting", "resign"
    waves = (about(28 + n / 3, f"@cllr_pike {word}") for n, word in enumerate(insults))
    alerts = emerging(records_of(PAST, *waves))
    assert len({alert.story for alert in alerts}) == 1 and "@cllr_pike" in alerts[0].items


def test_the_many_sides_of_one_event_raise_few_alerts():
    sides = (about(26 + n / 3, f"quake tsunami side{n} angle{n}") for n in range(9))
    assert 1 <= len(emerging(records_of(PAST, *sides))) <= 4


@pytest.mark.parametrize(("examples", "turn"), [("text", 1), ("text", 3), ("ids", 1)])
def test_a_chat_message_leads_with_the_title(examples, turn):
    (found,) = emerging(records_of(PAST, reports(28)), examples=examples)
    alert = found.model_dump(mode="json") | {"turn": turn}
    title = None if examples == "ids" else "Update 2: " * (turn == 3) + REPORTS[0]
    assert title_of(alert) == title
    posted = formatter("slack", "https://hooks.slack.com/services/x")(json.dumps(alert).encode())
    assert json.loads(posted)["text"] == (title or alert["summary"])
    assert posted.count(REPORTS[0].encode()) == 2 * bool(title)  # In the notification, and once.


def test_explain_tells_of_similar_texts_that_were_too_weak():
    texts = ["Okafor resigns over harbour", "harbour chief Okafor leaves"]
    with Oddpair(alerts="emerging") as pairs:
        assert not pairs.feed(records_of(PAST, reports(28, texts)))
        rows = pairs.explain("okafor", "harbour")
    assert any("was among 2 similar ones" in reason for row in rows for reason in row.reasons)
