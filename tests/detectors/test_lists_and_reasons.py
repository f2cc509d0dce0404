import pytest

from oddpair import Oddpair, OddpairError, Snapshot
from oddpair.encode.unspaced import spaced
from tests.support.stories import STORY, background, burst, emerging, named, records_of


def listed(path, *entries):
    path.write_text("".join(f"{entry}\r\n" for entry in entries), encoding="utf-8-sig")
    return path


@pytest.mark.parametrize(
    "entries",
    [["ZEBRA"], ["# animals", "", "zebra volcano"], [f"author:v{n}" for n in range(6)]],
)
def test_muting_silences_alerts_and_keeps_counts(tmp_path, entries):
    records = records_of(background(), burst(8), burst(9, text="otter {} fountain", author="w{}"))
    with Oddpair(alerts="emerging", mute=listed(tmp_path / "mute", *entries)) as pairs:
        assert named(pairs.feed(records)) == [{"otter", "fountain"}]
        assert pairs.explain("zebra", "volcano")[0].observed == 8


def test_a_muted_item_is_never_told(tmp_path):
    records = records_of(background(), burst(8, text="zebra {} volcano lava"))
    (alert,) = emerging(records, mute=listed(tmp_path / "mute", "lava"))
    assert "lava" not in alert.items


@pytest.mark.parametrize(
    ("word", "text", "other"),
    [("内卷", "连卖水果都开始内卷了", "水果"), ("裁判所", "裁判所の判決", "判決")],
)
def test_a_word_is_known_by_its_name_though_alone_it_would_be_cut(tmp_path, word, text, other):
    assert len(spaced(word).split()) == 2
    records = records_of(background(), burst(8, text=f"{text} {{}}"))
    with Oddpair(alerts="emerging") as pairs:
        assert any(word in alert.items for alert in pairs.feed(records))
        assert len(pairs.records_of(word)) == 8
        assert pairs.explain(word, other)[0].observed == 8
        assert {word in row.items for row in pairs.top(word)} == {True}
    for entry in (word, f"{word} {other}"):
        muted = emerging(records, mute=listed(tmp_path / "mute", entry))
        assert not any(word in alert.items for alert in muted)


def test_lists_take_effect_between_batches(tmp_path):
    mute = listed(tmp_path / "mute", "zebra")
    phrase = [f"zebra volcano w{n}a w{n}b w{n}c" for n in range(60)]
    filler = [text for _, _, text in background()]
    with Oddpair(alerts="surprising", mute=mute) as pairs:
        assert pairs.feed(filler + phrase[:40]) == []
        mute.unlink()
        assert pairs.feed(phrase[40:50]) == []
        listed(mute)
        assert [alert.observed for alert in pairs.feed(phrase[50:])] == [51]


def test_a_watched_item_needs_less_and_is_outside_the_budget(tmp_path):
    earlier = [(1, "early", "zebra and volcano")]
    records = records_of(background(), earlier, burst(8, 4, minutes=40))
    watch = listed(tmp_path / "watch", "zebra")
    assert emerging(records) == []
    assert named(emerging(records, watch=watch)) == [STORY]
    crowd = [burst(3 + n / 4, 10, f"s{n}a {{}} s{n}b") for n in range(16)]
    records = records_of(background(), earlier, burst(8, 5), *crowd)
    assert STORY not in named(emerging(records, alerts_per_day=0.1))
    assert STORY in named(emerging(records, alerts_per_day=0.1, watch=watch))


def test_a_watched_phrase_has_a_lower_threshold(tmp_path):
    records = records_of(background(), burst(8, 8, "{} zebra volcano"))
    with Oddpair(alerts="surprising", watch=listed(tmp_path / "watch", "volcano")) as pairs:
        assert [(alert.items, alert.observed) for alert in pairs.feed(records)] == [
            (["zebra", "volcano"], 6)
        ]


def test_an_absent_list_is_refused(tmp_path):
    with pytest.raises(OddpairError, match="Cannot read the list"):
        Oddpair(mute=tmp_path / "absent")


@pytest.mark.parametrize(
    ("story", "settings", "reason"),
    [
        (burst(8), {}, "an alert has named these items together"),
        (burst(8, 2), {}, "it needs 3 records, and the recent past has 2"),
        (burst(8, 20, author="one"), {}, "18 of its recent records were passed over"),
        (burst(8, 9, "zebra herd flees erupting volcano today"), {}, "8 copies"),
        (burst(0.5), {}, "first 2 windows"),
        (burst(5, 4, minutes=200), {}, "it was strongest at 2024-01-01 07:30 UTC"),
        (burst(8), {"time": "none"}, "no times"),
        (burst(8), {"alerts": "none"}, "emerging: this kind of alert is off"),
        (burst(8), {"mute": "mute"}, "muted:"),
    ],
)
def test_explain_gives_the_reason(tmp_path, story, settings, reason):
    listed(tmp_path / "mute", "zebra")
    with Oddpair(state=tmp_path / "state", **{"alerts": "emerging"} | settings) as pairs:
        pairs.feed(records_of(background(), story))
        (row, _), at_once = pairs.explain("zebra", "volcano"), Snapshot(tmp_path / "state")
        with at_once:
            assert at_once.explain("zebra", "volcano")[0] == row
    assert reason in " ".join(row.reasons)
