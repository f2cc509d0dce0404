"""`surprising` in dated text: new phrases alert, and set ones only while the stream is young."""

from functools import cache

import pytest

from oddpair import Oddpair
from oddpair.detectors.surprising.wording import whole_phrase
from tests.support.stories import at, background, burst, records_of

HOURS = 1000
past = cache(lambda: background(HOURS, 9))


def uses(text, hour=900, count=12, hours=60, author="v{}", seed=1):
    """Each use has rare words of its own around it."""
    spaced = burst(hour, count, "", author, 60 * hours)
    return [
        (t, who, text.format(f"a{seed}x{n} b{seed}x{n}")) for n, (t, who, _) in enumerate(spaced)
    ]


def run(*parts, ask=(), **settings):
    with Oddpair(alerts="surprising", relations="phrases", **settings) as pairs:
        alerts = pairs.feed(records_of(past(), *parts))
        return alerts, [" ".join(pairs.explain(each)[0].reasons) for each in ask]


def test_a_coined_phrase_alerts_once_at_its_eighth_use():
    (alert,), (why,) = run(uses("{} the no-fly zone", count=20, hours=95), ask=["fly zone"])
    assert (alert.items, alert.pattern, alert.observed) == (["fly", "zone"], "new", 8)
    assert alert.summary.startswith("“no-fly zone” is a new phrase: all 8 of its uses have come")
    assert abs(alert.since - at(900)).total_seconds() < 1
    assert [example.time for example in alert.examples][::2] == [alert.since, alert.time]
    assert "raised an alert as a new phrase" in why


def test_a_stray_early_use_or_a_repeated_word_hides_nothing():
    stray = uses("{} red panda", hour=100, count=1, seed=2)
    (alert,), _ = run(stray, uses("red {} red panda", count=14))
    assert "8 of its 9 uses" in alert.summary


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ([uses("{} red panda", 10, 12, 980)], "not recent enough"),
        ([uses("{} red panda", 10, 20, 980)], "in its first 14 uses"),
        ([uses("{} red panda", hours=3)], "in use for a day"),
        ([uses("{} red panda", author="one")], "worded differently"),
        ([uses("{} welcome, please vote, red panda, today")], "worded differently"),
        (
            [uses("{} red panda", hours=39), uses("red, {}, panda", count=24, hours=39, seed=2)],
            "too often used apart",
        ),
        ([uses("{} red panda", count=7)], "needs 8 uses"),
        ([uses("{} red panda"), uses("red, {}", count=200, seed=2)], "too often used apart"),
        ([uses("{} Red Panda", count=10, hours=148, hour=850)], "it is a name"),
        ([[(t, who, text.title()) for t, who, text in uses("{} red panda")]], "capitalise"),
    ],
    ids=[
        "always there",
        "long there",
        "one burst",
        "one author",
        "a template",
        "loose",
        "too few",
        "a common word",
        "a late name",
        "notices",
    ],
)
def test_what_is_no_new_phrase(parts, reason):
    alerts, (why,) = run(*parts, ask=["red panda"])
    assert not alerts
    assert reason in why


def test_a_name_alerts_while_it_is_fresh_and_a_phrase_may_take_longer():
    parts = uses("{} Sea Otter"), uses("{} red panda", count=10, hours=148, hour=850, seed=2)
    assert sorted(alert.items for alert in run(*parts)[0]) == [["Sea", "Otter"], ["red", "panda"]]


def test_capitals_say_nothing_in_a_stream_that_is_all_in_title_case():
    records = records_of(past(), uses("{} red panda", count=10, hours=148, hour=850))
    with Oddpair(alerts="surprising") as pairs:
        alerts = pairs.feed(record | {"text": record["text"].title()} for record in records)
    assert [alert.items for alert in alerts] == [["Red", "Panda"]]


def test_a_known_name_and_a_plain_word_alert_only_if_watched(tmp_path):
    parts = uses("{} Idaho miner"), uses("Idaho, {}", 1, 60, 890, seed=2)
    alerts, (why,) = run(*parts, ask=["Idaho miner"])
    assert not alerts and "only describe a story" in why
    assert len(run(parts[0])[0]) == 1  # The name is as new as the phrase.
    (tmp_path / "watch").write_text("miner")
    assert "new" in [alert.pattern for alert in run(*parts, watch=tmp_path / "watch")[0]]


@pytest.mark.parametrize(
    "text", ["sea otter: {}", "Notice Of {} Sea Otter", "{} sea otter, fund, asset, value"]
)
def test_a_young_stream_is_not_told_of_its_labels_and_forms(text):
    part = [
        (t, who, own.title() if "Notice" in text else own) for t, who, own in uses(text, 1, 60, 400)
    ]
    alerts, (why,) = run(part, ask=["sea otter"])
    assert not alerts and "held back as a label" in why
    assert len(run(part, threshold="phrases=40")[0]) == 1


def test_one_piece_of_news_is_one_alert():
    again = uses("{} panda cub", 940, hours=50, seed=2)
    (alert,), (why,) = run(uses("{} big red panda"), again, ask=["panda cub"])
    assert alert.summary.startswith("“big red panda”")
    assert "had just alerted" in why


def test_set_phrases_alert_while_young_or_when_asked_for(tmp_path):
    parts = uses("{} sea otter", 1, 60, 400), uses("{} red panda", 5, 50, 990, seed=2)
    (alert,), (why,) = run(*parts, ask=["red panda"])
    assert (alert.items, alert.pattern) == (["sea", "otter"], "set")
    assert "--threshold phrases=40" in why
    (tmp_path / "watch").write_text("panda")
    for asked in ({"threshold": "phrases=40"}, {"watch": tmp_path / "watch"}):
        found = {(*alert.items, alert.pattern) for alert in run(*parts, **asked)[0]}
        assert found == {("sea", "otter", "set"), ("red", "panda", "set")}


def test_a_stream_without_times_keeps_its_set_phrases():
    texts = [text for _, _, text in past() + uses("{} red panda", count=45)]
    with Oddpair(alerts="surprising") as pairs:
        assert [(alert.items, alert.pattern) for alert in pairs.feed(texts)] == [
            (["red", "panda"], "set")
        ]


@pytest.mark.parametrize("entry", ["panda", "author:v3"])
def test_muting(tmp_path, entry):
    (tmp_path / "mute").write_text(entry)
    assert not run(uses("{} red panda", count=8), mute=tmp_path / "mute")[0]


def test_an_old_phrase_that_is_back_needs_more_evidence_than_a_new_one():
    recent = uses("{} red panda", count=9, hours=120, hour=870)
    assert len(run(recent)[0]) == 1
    assert not run(uses("{} red panda", 100, 2, 200, seed=2), recent)[0]


def test_a_name_that_a_dictionary_cut_up_is_written_whole():
    texts = [f"{before}陈飞宇张婧仪{after}" for before, after in ("看新", "和的", "是在", "为说")]
    assert whole_phrase(["飞宇", "张婧仪"], texts, frozenset()) == "陈飞宇张婧仪"


def test_a_set_phrase_in_chinese_has_no_space():
    with Oddpair(alerts="surprising", relations="phrases") as pairs:
        texts = [text for _, _, text in past() + uses("{} 易烊千玺", count=45)]
        assert {alert.summary.split(" has")[0] for alert in pairs.feed(texts)} == {
            "The set phrase “易烊千玺”"
        }


def test_the_whole_phrase_ends_in_no_stop_word():
    texts = [f"{word} at the State of the Union Address in {word}" for word in "wxyz"]
    whole = whole_phrase(["union", "address"], texts, frozenset(["at", "the", "of", "in"]))
    assert whole == "State of the Union Address"
