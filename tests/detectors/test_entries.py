"""The entries of the mute and watch lists: patterns, numbers, sites and authors."""

import pytest

from oddpair import Oddpair
from oddpair.alerting.lists import Lists
from oddpair.alerting.screening import Screen
from oddpair.encode.encoder import Encoder
from oddpair.encode.records import from_mappings
from oddpair.settings import Settings
from tests.detectors.test_lists_and_reasons import listed
from tests.support.commands import assert_valid
from tests.support.stories import background, burst, records_of


def screened(lists, text, author="ada"):
    settings = Settings()
    records = from_mappings([{"text": text, "author": author}], settings.fields)
    screen = Screen(settings)
    screen.use(lists)
    return screen.apply(records, Encoder(settings, []).encode(records))


@pytest.mark.parametrize(
    ("entry", "matching", "others"),
    [
        ("!*", ["!vote 1", "so !Drop"], ["wow!!!", "wow !", "a!b"]),
        ("!vote", ["!VOTE 2"], ["vote", "!voted"]),
        ("737", ["a 737, no", "737-800", "波音737客机"], ["7370", "1.737", "737.5", "b737"]),
        ("Boeing 737", ["boeing\n737 MAX"], ["Boeing 747", "737 Boeing"]),
        ("free crypto*", ["Free cryptocoins"], ["carefree crypto", "free, crypto"]),
        ("5*", ["error 503"], ["error 405"]),
        (":-)", ["ok:-)"], [":-("]),
        (
            "spam.example",
            ["https://www.Spam.example/a", "http://a.spam.example.", "(spam.example/win)"],
            ["https://nospam.example", "https://spam.example.org", "https://a.org/spam"],
        ),
        ("https://bit.ly/abc", ["bit.ly/abc?x=1", "http://bit.ly/abc."], ["bit.ly/abcd"]),
        ("*.xyz", ["https://win.xyz/now"], ["https://xyz.org", "a.xyzzy"]),
        ("*1*2*3*4*5*6", ["x1a2b3c4d5e6"], ["12345" * 4000]),
    ],
)
def test_what_no_item_holds_is_matched_in_the_text(entry, matching, others):
    for text in matching + others:
        assert bool(screened(Lists(watch=(entry,)), text).watched) == (text in matching), text
        assert (screened(Lists(mute=(entry,)), text).authors[0] % 2 == 0) == (text in matching)


@pytest.mark.parametrize(
    ("entry", "story"),
    [
        ("author:github*", {"author": "GitHub{}[bot]"}),
        ("author:*[bot]", {"author": "x{}[bot]"}),
        ("zeb*", {}),
        ("404", {"text": "zebra {} volcano 404"}),
        ("404", {"text": "zebra {} volcano 404", "author": ""}),
        ("spam.example", {"text": "zebra {} volcano https://spam.example/x"}),
    ],
)
def test_muting_silences_one_story_of_two_and_changes_no_count(tmp_path, entry, story):
    # One author's short text is a copy, and several authors' is not, whoever is muted.
    short = [(5, story.get("author", "a{}").format(n % 2), "gnu yak 404") for n in range(4)]
    other = burst(9, text="otter {} fountain", author="w{}")
    records = records_of(background(), short, burst(8, **story), other)
    found = []
    for mute in (None, listed(tmp_path / "mute", entry)):
        with Oddpair(alerts="emerging", mute=mute, state=tmp_path / str(len(found))) as pairs:
            named = {item for alert in pairs.feed(records) for item in alert.items}
            found.append(
                ("zebra" in named, "otter" in named, (pairs.records, pairs.top(limit=300)))
            )
    assert [each[:2] for each in found] == [(True, True), (False, True)]
    assert found[0][2] == found[1][2]
    stored = b"".join(path.read_bytes() for path in (tmp_path / "1").iterdir() if path.is_file())
    assert b"GitHub1" not in stored


@pytest.mark.parametrize(
    ("entry", "story"),
    [
        ("zorblat", {"text": "{} Zorblat"}),
        ("zorb*", {"text": "{0} zorb{0}"}),
        ("737", {"text": "{} 737"}),
        ("!*", {"text": "!{}"}),
        ("evil.example", {"text": "{} https://evil.example/win"}),
        ("author:troll*", {"text": "{}", "author": "Troll"}),
    ],
)
def test_a_watched_entry_alerts_by_itself_and_once(tmp_path, entry, story):
    records = records_of(background(), burst(8, 5, **story))
    with Oddpair(alerts="emerging") as pairs:
        assert pairs.feed(records) == []
    with Oddpair(alerts="emerging", watch=listed(tmp_path / "watch", entry)) as pairs:
        (alert,) = pairs.feed(records)
    assert (alert.pattern, alert.items, alert.observed) == ("watched", [entry], 3)
    assert_valid("alert", [alert.model_dump(mode="json")])


def test_a_story_that_names_a_hyphenated_entry_is_its_only_alert(tmp_path):
    records = records_of(background(), burst(8, 5, "{} zebra-dl"))
    with Oddpair(alerts="emerging", watch=listed(tmp_path / "watch", "zebra-dl")) as pairs:
        (alert,) = pairs.feed(records)
    assert alert.items == ["zebra", "dl"]


def test_a_watched_entry_is_silent_at_its_usual_rate_and_for_one_author(tmp_path):
    steady = [(hour / 4, f"a{hour}", f"w{hour}x 737 zorblat w{hour}y") for hour in range(40)]
    records = records_of(background(), steady, burst(8, 20, "{} 747", author="one"))
    with Oddpair(alerts="emerging", watch=listed(tmp_path / "w", "737", "zorblat", "747")) as pairs:
        assert pairs.feed(records) == []


def test_a_word_that_is_listed_late_is_measured_against_its_whole_past(tmp_path):
    records = records_of(background(), burst(9, 4, "{} zorblat"))
    for number, record in enumerate(records[::5]):
        record["text"] += f" usual w{number}x"
    watch = listed(tmp_path / "watch")
    with Oddpair(alerts="emerging", watch=watch) as pairs:
        pairs.feed(records[: len(records) // 2])
        listed(watch, "usual", "zorblat")
        assert [alert.items for alert in pairs.feed(records[len(records) // 2 :])] == [["zorblat"]]
        assert "watched: the entry “zorblat” has had a rise" in str(pairs.explain("zorblat")[0])


def test_a_value_of_a_column_alerts_by_itself(tmp_path):
    rows = [{"status": str(200 + n % 3), "host": f"h{n % 7}"} for n in range(3000)]
    for number in (2500, 2507, 2519):
        rows[number]["status"] = f"50{number % 4}"
    with Oddpair(columns="status,host", watch=listed(tmp_path / "w", "status=5*")) as pairs:
        assert [alert.items for alert in pairs.feed(rows)] == [["status=5*"]]


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("the", "only stop words"),
        ("author:", "names no author"),
        ("bred=Pug", "no column 'bred', but there is 'breed'"),
        ("breed=", "empty cell"),
        ("age=7", "ranges are < 2; 2 to < 9; ≥ 9"),
        ("age>=8", "ranges are"),
        *((fine, None) for fine in ("age>=9", "age=old", "breed=*", "e=mc2", "!*", "7", "WHO")),
    ],
)
def test_an_entry_that_can_never_match_is_reported(tmp_path, caplog, entry, reason):
    fields = {"text": "text"} | (
        {} if entry == "the" else {"columns": "breed", "numbers": "age=2:9"}
    )
    Oddpair(**fields, mute=listed(tmp_path / "mute", "fine", entry)).close()
    assert [reason in each and repr(entry) in each for each in caplog.messages] == [True] * bool(
        reason
    )
