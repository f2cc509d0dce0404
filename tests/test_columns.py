"""Rankings of tables: columns that determine others, `missing`, `--rising` and `--where`."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from oddpair import Oddpair, OddpairError
from tests.support.commands import assert_valid, oddpair, rows

COLUMNS = "city,region,device,status,coupon"


def requests(size=6000):
    """A city lies in one region. Tablets seldom fail, and at the end the north often does."""
    rng, records = random.Random(1), []
    for number in range(size):
        city, device = rng.randrange(12), rng.choice(["phone", "desktop", "tablet"])
        region = ["north", "south", "east", "west"][city % 4]
        chance = 0.8 if region == "north" and number >= size * 0.9 else 0.3
        status = "fail" if rng.random() < (0.05 if device == "tablet" else chance) else "ok"
        time = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
        coupon = rng.choice(["red", "blue"]) if device == "phone" else ""
        cells = f"c{city}", region, device, status, coupon
        records.append({"time": time, **dict(zip(COLUMNS.split(","), cells, strict=True))})
    return records


@pytest.fixture(scope="module")
def log():
    with Oddpair(columns=COLUMNS, relations="columns,triples", alerts="none") as pairs:
        pairs.feed(requests())
        yield pairs


def has_both(row):
    return {"city", "region"} <= set(row.fields)


def test_a_column_that_determines_another_is_ranked_only_when_asked_for(log):
    assert not any(map(has_both, log.top(limit=10**4) + log.top("city=c0")))
    assert len(log.top()) == 20
    asked = log.top(between="Region,city")
    assert (len(asked), all(map(has_both, asked))) == (12, True)
    assert {tuple(row.fields) for row in log.top(between=["status", "device"])} == {
        ("device", "status")
    }
    with Oddpair(columns="city,region", alerts="none") as only:
        only.feed(requests())
        assert only.top() == asked


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"between": "city"}, "two columns or more"),
        ({"between": "city,town"}, "no column 'town'"),
        ({"where": "town=c1"}, "no column 'town'"),
        ({"where": "city=c99"}, "'city=c99' is not an item"),
        ({"where": "city"}, "FIELD=VALUE"),
    ],
)
def test_a_mistaken_column_is_named(log, asked, message):
    with pytest.raises(OddpairError, match=message):
        log.top(**asked)


def test_missing_finds_the_one_shortfall_and_not_structure_or_empty_cells(log):
    first, *others = log.missing()
    held = [
        sum(record[f] == v for record in requests())
        for f, v in zip(first.fields, first.items, strict=True)
    ]
    assert (first.fields, first.items) == (["device", "status"], ["tablet", "fail"])
    assert first.expected == pytest.approx(held[0] * held[1] / 6000)
    assert first.observed * 3 < first.predicted <= first.expected * 1.001
    assert not any(has_both(row) or "coupon" in row.fields for row in others)
    assert log.missing("status=FAIL")[0] == first
    assert {row.observed for row in log.missing(between="city,region")} == {0}
    with pytest.raises(OddpairError, match="not an item"):
        log.missing("status=lost")


def test_a_shortfall_that_a_third_column_explains_is_not_listed():
    rng, records = random.Random(2), []
    for _ in range(3000):
        is_summer = rng.random() < 0.5
        ice, coat = (rng.random() < (0.7 if is_summer == own else 0.2) for own in (True, False))
        records.append({"summer": is_summer, "ice": ice, "coat": coat})
    for columns, is_listed in (("ice,coat", True), ("ice,coat,summer", False)):
        with Oddpair(columns=columns, alerts="none") as pairs:
            pairs.feed(records)
            assert any(row.fields == ["ice", "coat"] for row in pairs.missing()) == is_listed


def test_a_rise_of_under_fivefold_leads(log):
    first = log.top(since="10h", rising=True, of="columns")[0]
    assert first.items == ["north", "fail"]
    assert 2 < first.observed / first.baseline < 4


def test_where_ranks_some_records_as_if_they_were_all(log):
    where = ["device=phone", "device=DESKTOP", "region=north"]
    with Oddpair(columns=COLUMNS, where=where, alerts="none") as some:
        some.feed(requests())
        for period in ({}, {"since": "2024-01-04T18:00", "rising": True}):
            asked = {"between": "city,status", "limit": 99, **period}
            assert log.top(where=where, of="columns", **asked) == some.top(**asked) != []
        assert log.period(where=where).records == some.records


def test_the_bird_strikes(data):
    columns = "Airport Name,Origin State,Wildlife Size,Effect Amount of damage,Time of day"
    path = data / "birdstrikes" / "birdstrikes.csv.gz"
    oddpair(
        "run",
        path,
        "--columns",
        columns,
        "--time",
        "Flight Date",
        "--alerts",
        "none",
        "--state",
        "S",
    )
    done = oddpair("top", "--state", "S")
    assert "--between 'Airport Name,Origin State'" in done.stderr
    assert '"Airport Name","Origin State"' not in done.stdout
    assert_valid("missing", found := rows("missing", "--state", "S"))
    assert (["Small", "Substantial"], 70, 153) in [
        (row["items"], row["observed"], round(row["expected"])) for row in found
    ]
    assert_valid("rising", rows("top", "--state", "S", "--since", "2001-01-01", "--rising"))


def test_three_values_are_explained_pair_by_pair():
    with Oddpair(columns="a,b,c") as pairs:
        pairs.feed([{"a": "x", "b": "y", "c": "z"}] * 3)
        explained = [(row.items, row.observed) for row in pairs.explain("a=x", "b=y", "c=z")]
        assert explained == [(["x", "y"], 3), (["x", "z"], 3), (["y", "z"], 3)]
        with pytest.raises(OddpairError, match="two different columns"):
            pairs.explain("a=x")
