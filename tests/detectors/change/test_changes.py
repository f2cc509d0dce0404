"""What is and what is not a change in columns and baskets, through the Python API."""

import numpy as np
import pytest

from oddpair import Oddpair, OddpairError
from oddpair.queries.board import pairs, stories
from tests.detectors.reference.product import short_sighted
from tests.support.commands import assert_valid
from tests.support.tables import COLUMNS, Log, baskets, incidents, records_of

KINDS = "emerging,under_occurring,ended"
DAY = 86_400


def alerts_of(records, columns=COLUMNS, **options):
    with Oddpair(**{"columns": columns, "alerts": KINDS} | options) as found:
        return found.feed(records)


def told(records, **options):
    return [(each.kind, *sorted(each.items)) for each in alerts_of(records, **options)]


def basket_alerts(lists, authors=None, **options):
    records = [{"tags": tags, "author": authors and authors[n]} for n, tags in enumerate(lists)]
    return alerts_of(records, columns=(), basket="tags", **options)


def outage(**options):
    log = Log(**options)
    log.fails |= log.between(3000, 4000) & (log.region == "A")
    return log


OUTAGE = [("emerging", "A", "fail"), ("ended", "A", "fail")]


def test_each_incident_is_one_alert_with_the_fewest_values_and_then_ends():
    alerts = alerts_of(incidents())
    assert_valid("alert", [each.model_dump(mode="json") for each in alerts])
    assert [(each.kind, {*each.rates.given}, each.rates.value) for each in alerts] == [
        ("emerging", {"A"}, "fail"),
        ("ended", {"A"}, "fail"),
        ("under_occurring", {"B"}, "card"),
        ("ended", {"B"}, "card"),
        ("emerging", {"C", "phone"}, "fail"),
        ("ended", {"C", "phone"}, "fail"),
    ]
    assert [each.story for each in alerts[::2]] == [each.story for each in alerts[1::2]]
    assert len({each.story for each in alerts}) == 3


def test_the_figures_are_those_of_the_window():
    records = incidents()
    for alert in alerts_of(records):
        start, end = alert.window.start.isoformat(), alert.window.end.isoformat()
        rows = [{*record.values()} for record in records if start <= record["time"] <= end]
        given = [row for row in rows if row.issuperset(alert.rates.given)]
        assert alert.rates.records == len(given)
        assert alert.rates.matches == sum(alert.rates.value in row for row in given)
        assert alert.marginals == [sum(item in row for row in rows) for item in alert.items]
        assert alert.observed == sum(row.issuperset(alert.items[:2]) for row in rows)
        assert alert.expected == pytest.approx(np.prod(alert.marginals[:2]) / len(rows))
        usual = 1 / 3 if alert.rates.value == "card" else 0.1
        assert alert.rates.usual_rate == pytest.approx(usual, abs=0.05)
        assert all(f"={item}" in alert.examples[0].excerpt for item in alert.rates.given)


@pytest.mark.parametrize("usual", [0.01, 0.25, 0.5])
def test_an_outage_alerts_soon_at_any_usual_rate_and_without_times(usual):
    log = Log(5000)
    fails = log.chance(usual) | (log.row >= 4000) & (log.region == "A")
    records = records_of(region=log.region, status=np.where(fails, "fail", "ok"))
    (alert,) = alerts_of(records[: 4100 if usual < 0.5 else 4200], "region,status")
    assert alert.items in (["A", "fail"], ["A", "ok"]) and alert.time is None
    assert " records), from a usual " in alert.summary
    assert alerts_of(records, "region,status") == [alert]


def test_the_summary_gives_the_rate_now_and_the_usual_one():
    began, ended = alerts_of(outage(step=10).records())
    assert began.summary.startswith(
        "“status=fail” has risen to 100% of the records with “region=A”"
    )
    assert " minutes), from a usual " in began.summary
    assert "is back down to" in ended.summary and "after about 3 hours at " in ended.summary


def test_more_traffic_is_no_change_even_from_a_region_with_habits_of_its_own():
    log = Log(12_000)
    log.region[log.between(7000, 9000) & log.chance(0.6)] = "A"
    log.fails |= (log.region == "A") & log.chance(0.5)
    log.payment[(log.region == "A") & log.chance(0.8)] = "wallet"
    assert told(log.records()) == []


def test_a_roll_out_is_no_change_unless_the_new_version_fails():
    log = Log(8000)
    version = np.where(log.chance((log.row - 4000) / 3000), "v2", "v1")
    assert told(log.records(version=version), columns=f"{COLUMNS},version") == []
    log.fails |= (version == "v2") & log.chance(0.6)
    found = told(log.records(version=version), columns=f"{COLUMNS},version")
    assert found[0] == ("emerging", "fail", "v2")


def test_a_new_nightly_job_is_news_twice_but_an_outage_at_that_hour_still_is():
    log = Log(12_000, step=60)
    is_night = (log.seconds % DAY // 3600 < 3) & (log.seconds > DAY)
    log.payment[is_night & (log.region == "B")] = "invoice"
    log.fails |= is_night & (log.seconds // DAY == 7) & (log.region == "A")
    begun = [each for each in alerts_of(log.records()) if each.kind != "ended"]
    assert [(each.time.day, *each.items) for each in begun] == [
        (2, "B", "invoice"),
        (3, "B", "invoice"),
        (8, "A", "fail"),
    ]


def test_rows_that_come_in_sessions_are_not_taken_for_changes():
    log = Log(20_000)
    sessions = np.repeat(log.row, log.rng.integers(1, 9, len(log.row)))[: len(log.row)]
    records = records_of(region=log.region[sessions], payment=log.payment[sessions])
    assert len(told(records, columns="region,payment", alerts="emerging,under_occurring")) <= 1


def test_two_symptoms_are_one_incident_and_two_regions_are_two():
    log = outage()
    log.payment[log.between(3000, 4000) & (log.region == "A")] = "invoice"
    log.fails |= log.between(3500, 4500) & (log.region == "D")
    begun = [each for each in alerts_of(log.records()) if each.kind != "ended"]
    assert [each.rates.given for each in begun] == [["A"], ["D"]]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_an_outage_that_is_also_slow_is_one_story_that_names_both_and_ends(seed):
    log = Log(12_000, seed=seed, step=10)
    is_down = log.between(10_000, 10_720) & (log.region == "A") & (log.payment == "card")
    log.fails = log.chance(np.where(is_down, 0.85, 0.02))
    millis = log.rng.lognormal(4.3, 0.4, len(log.row)) * np.where(is_down, 10, 1)
    records, options = log.records(millis=millis), {"numbers": "millis=80:180"}
    options["alerts"] = f"{KINDS},surprising"
    *_, named, ended = alerts = alerts_of(records, **options)
    assert [each.kind for each in alerts] in (["emerging"] * n + ["ended"] for n in (1, 2))
    assert len({each.story for each in alerts}) == 1
    assert {*named.rates.given} == {"A", "card"}
    assert {*named.items} == {*ended.items} == {"A", "card", "fail", "≥ 180"}
    with Oddpair(columns=COLUMNS, **options) as found:
        assert [
            a for n in range(0, 12_000, 250) for a in found.feed(records[n : n + 250])
        ] == alerts


def test_a_range_whose_share_stays_put_can_be_the_given_value():
    log = Log()
    amount = log.rng.integers(0, 400, len(log.row))
    log.fails |= log.between(3000, 4000) & (amount >= 300)
    began, _ = alerts_of(log.records(amount=amount), numbers="amount=100:200:300")
    assert (began.rates.given, began.rates.value) == (["≥ 300"], "fail")


def test_an_incident_ends_when_its_given_value_stops_but_not_in_a_lull():
    log = Log(8000, step=10)
    is_new = log.between(3000, 5000) & ~log.between(4200, 4600) & log.chance(0.2)
    log.fails |= is_new
    records = log.records(version=np.where(is_new, "v3", log.draw("v1", "v2")))
    began, ended = alerts = alerts_of(records, f"{COLUMNS},version")
    assert_valid("alert", [each.model_dump(mode="json") for each in alerts])
    assert (ended.kind, ended.story, ended.rates.records) == ("ended", began.story, 0)
    assert ended.summary.startswith(
        "There have been no records with “version=v3” in the last 6 hours, "
        "after about 6 hours with “status=fail” at 100%."
    )
    with Oddpair(columns=f"{COLUMNS},version", alerts=KINDS) as found:
        assert [a for n in range(0, 8000, 250) for a in found.feed(records[n : n + 250])] == alerts


def test_a_lasting_change_does_not_hide_a_worse_one():
    log = Log(9000)
    log.fails |= (log.region == "A") & ((log.row > 2000) & log.chance(0.35) | (log.row > 7000))
    first, second = alerts_of(log.records())
    assert first.rates.rate < 0.8 < second.rates.rate


def test_the_rows_of_one_date_are_read_together():
    log = Log(6000)
    log.seconds = log.row // 200 * DAY
    log.fails |= (log.row // 200 == 20) & (log.region == "A")
    records = log.records()
    records.sort(key=lambda row: (row["time"], row["payment"], row["device"]))
    began, ended = alerts_of(records)
    assert (began.items, began.window.start.day, began.window.end.day) == (["A", "fail"], 21, 21)
    assert began.rates.rate == 1 and "in the last day)" in began.summary
    assert "after about 1 day at 100%" in ended.summary


def test_one_authors_rows_and_a_muted_authors_raise_nothing(tmp_path):
    log = outage()
    is_planted = log.between(3000, 4000) & (log.region == "A")
    assert told(log.records(author=np.where(is_planted, -1, log.row))) == []
    records = log.records(author=np.where(is_planted, [f"bot{n % 50}" for n in log.row], log.row))
    assert told(records) == OUTAGE
    (tmp_path / "mute").write_text("".join(f"author:bot{n}\n" for n in range(50)))
    assert told(records, mute=tmp_path / "mute") == []


def test_a_muted_value_silences_its_incident_and_a_watched_one_needs_less(tmp_path):
    (listed := tmp_path / "list").write_text("region=A\n")
    assert told(outage().records(), mute=listed) == []
    log = Log()
    log.fails |= log.between(3000, 4500) & (log.region == "A") & log.chance(0.3)
    watched, plain = (alerts_of(log.records(), **lists)[0] for lists in ({"watch": listed}, {}))
    assert watched.items == plain.items and watched.time < plain.time


def test_a_budget_holds_back_an_incident_and_its_end():
    with Oddpair(columns=COLUMNS, alerts=KINDS, alerts_per_day=1) as found:
        kinds = [each.kind for each in found.feed(incidents())]
        reasons = found.explain("C", "fail")[0].reasons
    assert kinds == ["emerging", "ended", "under_occurring", "ended"]
    assert any("held that back" in reason for reason in reasons)


def test_each_kind_can_be_asked_for():
    assert [each[0] for each in told(incidents(), alerts="under_occurring")] == ["under_occurring"]
    assert told(outage().records(), alerts="emerging") == OUTAGE[:1]
    with pytest.raises(OddpairError, match="ended needs"):
        Oddpair(columns=COLUMNS, alerts="ended")


def test_explain_and_the_board_say_what_has_not_ended():
    records = incidents()
    with Oddpair(columns=COLUMNS) as found:
        for part, rising, falling in (records[:2400], 1, 0), (records[2400:4800], 0, 1):
            found.feed(part)
            state = found._current.transaction
            assert (len([*stories(state)]), len([*pairs(state)])) == (rising, falling)
        assert "change: it has not ended." in found.explain("B", "card")[0].reasons
        assert any("it ended after" in each for each in found.explain("A", "fail")[0].reasons)


def test_forgetting_keeps_the_test_working_and_the_same_for_any_batching():
    log = Log(12_000, step=60)
    log.fails |= log.between(9000, 9400) & (log.region == "A")
    records = log.records()
    with Oddpair(columns=COLUMNS, alerts=KINDS, history="2d") as found:
        parts = [each for at in range(0, 12_000, 700) for each in found.feed(records[at:][:700])]
    assert parts == alerts_of(records, history="2d")
    assert [(each.kind, *each.items) for each in parts] == OUTAGE


def test_a_set_of_products_is_one_alert():
    lists = baskets()
    for tags in lists[3000::10]:
        tags += ["p1", "p2", "p3", "p4"]
    (alert,) = basket_alerts(lists)
    assert (alert.kind, sorted(alert.items)) == ("emerging", ["p1", "p2", "p3", "p4"])
    authors = ["shop" if n >= 3000 and n % 10 == 0 else n + 1 for n in range(len(lists))]
    assert basket_alerts(lists, authors) == []


@pytest.mark.parametrize(("other", "alerts"), [("blue mug", 0), ("tea towel", 1)])
def test_new_products_that_sell_together_are_news_unless_they_are_variants(other, alerts):
    lists = baskets(2000)
    for tags in lists[1500::10]:
        tags += ["red mug", other]
    assert len(basket_alerts(lists)) == alerts


def test_a_run_of_large_baskets_is_no_change():
    lists, rng = baskets(), np.random.default_rng(1)
    for tags in lists[3000:3400:2]:
        tags += [f"p{n}" for n in rng.choice(200, 120, replace=False)]
    assert basket_alerts(lists, alerts=f"{KINDS},surprising") == []


@pytest.mark.parametrize(("stops", "kinds"), [("together", ["under_occurring"]), ("p1", [])])
def test_products_that_part_alert_but_not_one_that_sells_out(stops, kinds):
    lists = baskets()
    for tags in lists[:2500:20]:
        tags += ["p1", "p2"]
    if stops == "p1":
        lists[2500:] = [[tag for tag in tags if tag != "p1"] for tags in lists[2500:]]
    assert [each.kind for each in basket_alerts(lists)] == kinds


def test_restarts_change_nothing_once_the_past_has_outgrown_the_recent_window(tmp_path):
    records, parts = incidents(), []
    with short_sighted(2048):
        whole = alerts_of(records)
        for first in range(0, len(records), 1700):
            parts += alerts_of(records[first : first + 1700], state=tmp_path / "S")
    assert parts == whole and len(whole) >= 6
