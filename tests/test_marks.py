"""Marks: what they teach, that they can be undone, and that a replay with them is exact."""

import json
import random
from functools import cache
from pathlib import Path
from statistics import median

import pytest

from oddpair import Oddpair, OddpairError
from oddpair.alerting.marks.features import features_of
from oddpair.alerting.marks.model import Lesson, Preferences
from oddpair.state.inbox import CommandInbox
from tests.support.commands import oddpair, refusal, rows, write_lines
from tests.support.kafka import Service, Topic
from tests.support.stories import at, background, burst, named, noise, records_of
from tests.web.serving import Site

TAUGHT_AT = at(60).isoformat()


@cache
def stream(late_size=8):
    """Every five hours a story breaks: in turn an advertisement and a piece of news."""
    stories = []
    for number, hour in enumerate(range(4, 124, 5)):
        text = f"p{number}a {{}} p{number}b"
        text = f"{text} !" if number % 2 else f"BUY NOW {text.upper()} $"
        stories.append(burst(hour, late_size if hour > 60 else 8, text))
    records = records_of(background(125, 60), *stories)
    return [r for r in records if r["time"] < TAUGHT_AT], [
        r for r in records if r["time"] >= TAUGHT_AT
    ]


def is_advertisement(alert):
    return "$" in alert.examples[0].excerpt


def taught(pairs, *, only_noise=False):
    alerts = pairs.feed(stream()[0])
    assert len(alerts) > 8
    for alert in alerts:
        if is_advertisement(alert) or not only_noise:
            pairs.mark(alert.id, useful=not is_advertisement(alert))
    return alerts


@cache
def unmarked():
    with Oddpair(alerts="emerging") as pairs:
        pairs.feed(stream()[0])
        return list(pairs.feed(stream()[1]))


@pytest.mark.parametrize("only_noise", [False, True])
def test_marks_silence_what_is_like_noise_and_nothing_else(only_noise):
    with Oddpair(alerts="emerging") as pairs:
        taught(pairs, only_noise=only_noise)
        later = pairs.feed(stream()[1])
        assert sum(map(is_advertisement, unmarked())) == 6 > 2 * sum(map(is_advertisement, later))
        assert sum(not is_advertisement(alert) for alert in later) == 6
        reasons = " ".join(pairs.explain("p12a", "p12b")[0].reasons)
        assert "the marks lowered its strength to 0." in reasons


@pytest.mark.parametrize("per_day", [None, 2])
def test_a_useful_mark_silences_no_other_story(per_day):
    stories = [burst(200, text="otter {} fountain"), burst(230), burst(260, text="red {} panda")]
    records, told = records_of(background(), *stories), []
    early, late = records[:-16], records[-16:]
    for verdict in (None, True):
        with Oddpair(alerts="emerging", alerts_per_day=per_day) as pairs:
            pairs.mark(pairs.feed(early)[0].id, verdict)
            told.append(named(pairs.feed(late)))
    assert told[0] == told[1] == [{"zebra", "volcano"}, {"red", "panda"}]


@pytest.mark.parametrize("count", [1, 2, 5, 20])
def test_useful_marks_alone_lower_nothing_and_shift_no_budget(count):
    rng = random.Random(count)
    texts = [noise(rng, rng.randrange(2, 30)) for _ in range(200)]
    features = [features_of("emerging", text.split()[:2], [text]) for text in texts]
    lessons = [Lesson(own, None if n % 3 else True) for n, own in enumerate(features[:count])]
    free, budgeted = (Preferences(lessons, has_budget=each) for each in (False, True))
    assert min(map(free.factor, features)) == 1
    assert count < 3 or free.factor(features[0]) > 1
    assert set(map(budgeted.factor, features)) == {1}


@pytest.mark.parametrize("seed", range(3))
def test_a_few_noise_marks_among_many_useful_ones_spare_what_is_like_neither(seed):
    rng = random.Random(seed)

    def features(common):
        text = f"{common} {noise(rng, 12)}"
        return features_of("emerging", text.split()[-2:], [text])

    lessons = [
        Lesson(features("says minister" if n % 16 else "announces award"), bool(n % 16))
        for n in range(50)
    ]
    factor = Preferences(lessons, has_budget=True).factor
    assert median(factor(features("")) for _ in range(30)) > 0.9
    assert median(factor(features("announces award")) for _ in range(30)) < 0.6


def test_marking_everything_as_noise_leaves_a_budget_spent():
    with Oddpair(alerts="emerging", alerts_per_day=5) as pairs:
        for alert in pairs.feed(stream()[0]):
            pairs.mark(alert.id, useful=False)
        assert len(pairs.feed(stream()[1])) >= 8


def test_a_huge_event_still_gets_through():
    with Oddpair(alerts="emerging") as pairs:
        taught(pairs)
        assert sum(map(is_advertisement, pairs.feed(stream(40)[1]))) >= 6


def test_some_findings_are_left_alone_so_that_the_model_can_be_corrected(monkeypatch):
    monkeypatch.setattr("oddpair.alerting.marks.weighing.EXPLORED", 1)
    with Oddpair(alerts="emerging") as pairs:
        taught(pairs)
        assert sum(map(is_advertisement, pairs.feed(stream()[1]))) == 6


def test_marks_can_be_undone():
    with Oddpair(alerts="emerging") as pairs:
        for alert in taught(pairs):
            pairs.mark(alert.id[:8], None)
        assert pairs.feed(stream()[1]) == unmarked()


def test_marks_reorder_another_kind():
    def baskets(numbers):
        rng, records = random.Random(numbers[0]), []
        for number in numbers:
            pair = [f"{'bulb' if number % 2 else 'toy'} {name}{number}" for name in "ab"]
            records += [{"b": pair}] * 12 + [{"b": [f"x{rng.randrange(99)}"]} for _ in range(200)]
        return records

    with Oddpair(basket="b", alerts="surprising") as pairs:
        for alert in pairs.feed(baskets(range(12))):
            pairs.mark(alert.id, useful="toy" in alert.items[0])
        later = [alert.items[0].split()[0] for alert in pairs.feed(baskets(range(12, 24)))]
    assert later.count("toy") == 6 > 2 * later.count("bulb")


def test_a_replay_with_the_listed_marks_is_exact():
    early, late = stream()
    with Oddpair(alerts="emerging", state="S") as pairs:
        alerts = list(taught(pairs)) + pairs.feed(late[:1500])
    # These reach a state that nothing is writing to.
    said = oddpair("mark", alerts[0].id, "undo", "--state", "S").stderr
    assert f"unmarked, from record {len(early) + 1501:,} on" in said
    assert "already" in oddpair("mark", alerts[1].id, "useful", "--state", "S").stderr
    with Oddpair(alerts="emerging", state="S") as pairs:
        alerts += pairs.feed(late[1500:])
    listed = write_lines(Path("marks.jsonl"), rows("mark", "--list", "--state", "S"))
    assert "buy" not in listed.read_text().lower()
    replayed = []
    for part in (early[:700], early[700:] + late):
        with Oddpair(alerts="emerging", marks=listed, state="again") as pairs:
            replayed += pairs.feed(part)
    assert replayed == alerts
    assert len(rows("mark", "--list", "--state", "again")) == len(listed.read_text().splitlines())


def test_a_marked_state_is_explained_over_http_after_a_map():
    with Oddpair(alerts="emerging", state="S") as pairs:
        alert, *_ = taught(pairs)
        expected = [row.reasons for row in pairs.explain(*alert.items[:2])]
    assert any(reason.startswith("marks:") for reason in expected[0])
    with Site("view", "--state", "S") as site:
        assert site.ask("map")["rows"]
        explained = site.ask("explain", items=alert.items[:2])["rows"]
    assert explained[0]["reasons"][-1] == expected[0][-1]


def test_bad_marks_are_refused():
    with Oddpair(state="S") as pairs:
        pairs.feed(["otter pond"])
        for words, message in (("abc", "first 6"), ("abcdef", "No alert has"), (7, "takes an")):
            with pytest.raises(OddpairError, match=message):
                pairs.mark(words)
    assert "No alert has" in refusal("mark", "abcdef", "noise", "--state", "S", status=2)
    assert "useful, noise or undo" in refusal("mark", "abcdef", "good", "--state", "S", status=2)
    assert "no state" in refusal("mark", "abcdef", "noise", "--state", "nowhere")
    Path("bad").write_text('{"alert": 1}')
    with pytest.raises(OddpairError, match="Cannot read the marks"):
        Oddpair(marks="bad")


def test_a_command_outlasts_its_wait_and_a_crash_of_the_writer(tmp_path):
    inbox, done = CommandInbox(tmp_path), []
    handlers = {"add": lambda command: done.append(json.loads(command)) or "added"}
    assert inbox.ask("add", 1, lambda: None, 0) is None
    with pytest.raises(ZeroDivisionError):
        inbox.answer(handlers, lambda: 1 / 0)
    assert inbox.ask("add", 2, lambda: inbox.answer(handlers, lambda: None), 5) == "added"
    assert done == [1, 1, 2]
    with pytest.raises(OddpairError, match="cannot subtract"):
        inbox.ask("subtract", 1, lambda: inbox.answer(handlers, lambda: None), 5)


def test_marks_reach_a_running_service_and_survive_a_kill(broker, tmp_path):
    (early, late), topic, state = stream(), Topic(broker), tmp_path / "state"
    with Oddpair(alerts="emerging") as pairs:
        first = pairs.feed(early)
        for alert in first[:4]:
            pairs.mark(alert.id, not is_advertisement(alert))
        expected = [alert.id for alert in (*first, *pairs.feed(late))]
    assert expected[len(first) :] != [alert.id for alert in unmarked()]
    topic.produce(early)
    with Service(topic, state, "--alerts", "emerging") as service:
        service.catch_up(len(early))
        for alert in first[:4]:
            verdict = "noise" if is_advertisement(alert) else "useful"
            assert "from record" in oddpair("mark", alert.id, verdict, "--state", state).stderr
    topic.produce(late)
    with Service(topic, state, "--alerts", "emerging") as service:
        service.catch_up(len(early) + len(late))
        assert [alert["id"] for alert in topic.alerts()] == expected
