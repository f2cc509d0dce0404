"""Waves of one text or link."""

import random

import pytest

from oddpair import Oddpair
from tests.support.stories import at, background, noise, records_of, wave

SPAM = "zorblat bank app login broken"


def alerts_of(*parts, alerts="emerging,campaign", **settings):
    with Oddpair(alerts=alerts, **settings) as pairs:
        return pairs.feed(records_of(*parts))


@pytest.mark.parametrize(
    "posts",
    [
        wave(8, 30, SPAM),
        wave(8, 30, "cheap watches rings bags shoes hats belts {}", fillers=1),
        wave(8, 30, "cheap watches rings bags shoes hats belts {}", fillers=3),
        wave(8, 30, "so give it to them now my zorblat hero"),
    ],
    ids=["copies", "near copies", "variants", "three words among stop words"],
)
@pytest.mark.parametrize("keep_duplicates", [False, True])
def test_one_text_from_many_accounts_is_one_alert(posts, keep_duplicates):
    (alert,) = alerts_of(background(), posts, alerts="campaign", keep_duplicates=keep_duplicates)
    assert (alert.pattern, alert.accounts, alert.observed) == ("text", 6, 6)
    assert alert.text in [text for _, _, text in posts]
    assert alert.per_minute == pytest.approx(1.5, rel=0.01)
    what = "variants of " * (len({text for _, _, text in posts}) > 1) + f"“{alert.text}”"
    assert alert.summary.startswith(f"6 accounts posted {what} 6 times within 4 minutes")


def test_a_wave_alerts_again_only_when_it_has_grown_manyfold():
    alerts = alerts_of(background(), wave(8, 500, SPAM))
    assert [alert.kind for alert in alerts] == ["campaign"] * 3
    first, second, third = (alert.accounts for alert in alerts)
    assert (first, second >= 8 * first, third >= 8 * second) == (6, True, True)
    assert len({alert.story for alert in alerts}) == 1
    assert len({alert.id for alert in alerts}) == 3


def test_a_wave_that_has_grown_manyfold_alerts_whatever_has_been_spent():
    small = wave(7, 8, "cheap watches rings bags shoes hats", "seller{}")
    parts = background(), small, wave(8, 100, SPAM)
    first, grown = alerts_of(*parts, alerts="campaign", alerts_per_day=1)
    assert (first.accounts, grown.text, grown.accounts >= 48) == (6, SPAM, True)
    assert grown.summary.startswith(f"{grown.accounts} accounts posted “")


def test_links_to_one_site_in_any_words_and_under_any_host():
    posts = [
        (hour, author, f"{text} https://w{number}.prize.co.uk/{number}?ref={number}")
        for number, (hour, author, text) in enumerate(wave(8, 20, "{}"))
    ]
    (alert,) = alerts_of(background(), posts)
    assert (alert.pattern, alert.site, alert.items) == ("link", "prize.co.uk", ["prize.co.uk"])


def test_one_page_of_a_usual_site():
    usual = [(n / 60, f"fan{n}", f"w{n} https://tube.example/watch?v={n}") for n in range(700)]
    assert alerts_of(background(), usual) == []
    (alert,) = alerts_of(background(), usual, wave(8, 8, "{} https://tube.example/watch?v=x"))
    assert alert.accounts == 6
    assert "watch?v=x" in alert.text


def test_a_text_with_its_link_is_one_wave():
    assert len(alerts_of(background(), wave(8, 30, f"{SPAM} https://prize.example"))) == 1


def test_a_flood_of_the_text_does_not_hide_the_accounts_that_join_it():
    (alert,) = alerts_of(background(), wave(8, 1500, SPAM, "first"), wave(8.2, 8, SPAM))
    assert alert.accounts == 6


def newswire():
    rng = random.Random(0)
    return [
        (story / 20 + outlet / 500, f"outlet{rng.randrange(400)}", text)
        for story in range(240)
        for text in [noise(rng, 10)]
        for outlet in range(rng.randint(2, 12))
    ]


@pytest.mark.parametrize(
    "posts",
    [
        wave(8, 200, SPAM, "one"),
        wave(8, 30, SPAM, ""),
        wave(8, 30, SPAM, "[deleted]"),
        wave(8, 5, SPAM),
        wave(8, 30, "!vote for the red door please now"),
        wave(0, 120, SPAM, minutes=720),
        wave(0, 600, "{} has just won some points in our big raffle, type enter", "n{}", 720, 2),
        wave(0, 30, SPAM, "fan{}", minutes=420) + wave(8, 12, SPAM),
        newswire(),
    ],
    ids=[
        "one account",
        "no authors",
        "deleted accounts",
        "too few",
        "a command",
        "a standing catchphrase",
        "a bot's template under many nicknames",
        "a catchphrase that is taken up",
        "a newswire",
    ],
)
def test_these_are_quiet(posts):
    assert alerts_of(background(), posts) == []


def test_a_wave_stands_out_even_on_a_newswire():
    (alert,) = alerts_of(background(), newswire(), wave(8, 60, SPAM), alerts="campaign")
    assert alert.text == SPAM


def test_what_is_chanted_every_day_is_news_once():
    days = [wave(24 * day + 11, 12, SPAM, f"d{day}x{{}}") for day in range(4)]
    (alert,) = alerts_of(background(24 * 4, 130), *days)
    assert alert.time < at(12)


@pytest.mark.parametrize("entry", ["zorblat", "author:spammer*", "prize.example"])
def test_a_muted_word_author_or_site(tmp_path, entry):
    (tmp_path / "mute").write_text(entry)
    posts = wave(8, 30, f"{SPAM} https://prize.example" if "." in entry else SPAM)
    assert alerts_of(background(), posts, mute=tmp_path / "mute") == []


def test_without_examples_no_text_is_shown():
    (alert,) = alerts_of(background(), wave(8, 9, f"oh my, the {SPAM}!"), examples="none")
    assert (alert.text, alert.examples) == (None, [])
    assert "the" not in alert.summary.split()
