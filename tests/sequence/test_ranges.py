"""`--numbers`: readable ranges that depend on the past alone."""

import random
from collections import Counter

import numpy as np
import pytest

from oddpair import Oddpair, OddpairError
from oddpair.encode.amounts import amount
from oddpair.encode.records import UnreadableError
from oddpair.sequence.ranges import SAMPLE, Ranges, range_names
from tests.support.commands import oddpair, write_lines

REQUESTS = {"columns": "device", "numbers": "millis", "alerts": "none"}


def requests(size=1500):
    rng = random.Random(0)
    devices = rng.choices(["phone", "tablet"], [9, 1], k=size)
    slow = {"phone": 5, "tablet": 6.5}
    return [{"device": it, "millis": round(rng.lognormvariate(slow[it], 0.4))} for it in devices]


def counts(pairs):
    return {tuple(row.items): row.observed for row in pairs.top(min_count=1, limit=99)}


def learnt(numbers):
    return Ranges()._learnt("field", np.array(numbers, float))


@pytest.mark.parametrize("seed", range(20))
def test_learnt_ranges_are_few_and_round_and_none_takes_most_numbers(seed):
    rng = np.random.default_rng(seed)
    scale, offset = 10.0 ** rng.integers(-6, 9), rng.choice([-3, 0, 0, 1])
    sample = (rng.lognormal(0, 1, 2000) + offset) * scale
    cuts = learnt(sample)
    assert len(cuts) <= 16
    assert np.bincount(np.searchsorted(cuts, sample, "right")).max() < 0.55 * len(sample)
    assert all(float(f"{cut:.3g}") == cut for cut in cuts)


@pytest.mark.parametrize(
    "numbers",
    [
        [0, 7000, -0.0, 3, -2, 0.5],
        [5, 5, 5, 1, 4, 6],
        [1.7e308, -1.7e308, 5e-324, 1e308, 1.0],
        [1e16, 1e16 + 2, 1e16 + 4, 0.1, 0.1 + 2**-56],
    ],
)
def test_a_number_keeps_the_range_that_it_got_on_arrival(numbers):
    def name(number, cuts):
        return range_names(cuts)[np.searchsorted(cuts, number, "right")]

    first = [name(number, learnt(numbers[: at + 1])) for at, number in enumerate(numbers)]
    assert first == [name(number, learnt(numbers)) for number in numbers]


@pytest.mark.parametrize(
    ("first", "cuts"),
    [
        (65, [65, 70]),
        (55_020, [55_000, 60_000]),
        (3, [3, 4]),
        (1987, [1980, 1990]),
        (37.2, [37, 38]),
    ],
)
def test_the_first_range_is_no_sliver_and_leaves_room_for_years_and_readings(first, cuts):
    assert learnt([first]) == cuts


def test_zero_gets_a_range_to_itself():
    assert "0" in range_names(learnt([300, 20, 0, 5000]))


@pytest.mark.parametrize("size", [1, 30, 1500])
def test_every_number_is_counted_in_its_range(size):
    records = requests(size)
    cuts = learnt([record["millis"] for record in records])
    names = range_names(cuts)
    expected = Counter(
        (record["device"], names[sum(cut <= record["millis"] for cut in cuts)])
        for record in records
    )
    with Oddpair(**REQUESTS) as pairs:
        pairs.feed(records)
        assert (counts(pairs), pairs.records) == (expected, len(records))


def test_a_range_is_ranked_and_asked_for_like_any_value():
    with Oddpair(**REQUESTS) as pairs:
        pairs.feed(requests())
        best = pairs.top()[0]
        assert (best.fields, best.items[0]) == (["device", "millis"], "tablet")
        assert int(best.items[1].removeprefix("≥ ").split()[0]) >= 400
        assert pairs.top(f"millis={best.items[1]}")[0] == best


def test_restarts_and_batches_change_nothing(tmp_path):
    records = requests()
    with Oddpair(**REQUESTS) as whole:
        whole.feed(records)
        for first, end in [(0, 7), (7, SAMPLE - 1), (SAMPLE - 1, SAMPLE + 1), (SAMPLE + 1, None)]:
            with Oddpair(**REQUESTS, state=tmp_path) as parts:
                parts.feed(records[first:end])
                found = counts(parts)
        assert found == counts(whole)


@pytest.mark.parametrize("numbers", ["delay=15:0.0", {"delay": [0, 15]}])
def test_given_cuts_count_from_the_first_record(numbers):
    delays = [-3, 0, "14.9", 15, "$1,200", "cancelled", None, "", "n/a 1", "12 min"]
    with Oddpair(columns="origin", numbers=numbers, missing_values="n/a 1") as pairs:
        with pytest.warns(UserWarning, match="'delay' holds digits that are not one number"):
            pairs.feed({"origin": "ORD", "delay": delay} for delay in delays)
        found = {items[1]: count for items, count in counts(pairs).items()}
        assert found == {"< 0": 1, "0 to < 15": 2, "≥ 15": 2, "cancelled": 1}
        assert (pairs.records, pairs.settings.numbers) == (9, ("delay=0:15",))


@pytest.mark.parametrize(
    "cell", ["1234.5", " 1,234.5", "1.234,5", "1 234,5 €", "1'234.50", "1.2345E3", "+1234,5%"]
)
def test_amounts_as_people_write_them(cell):
    assert amount(cell) == 1234.5


@pytest.mark.parametrize("cell", ["1-2", "2024-01-05", "1e999", "1,2,3", "1 2", "9" * 400])
def test_what_is_not_one_number_is_refused(cell):
    with pytest.raises(UnreadableError):
        amount(cell)


@pytest.mark.parametrize("numbers", ["delay=", "delay=a", "delay=0,15", "delay=inf", "a,a=1"])
def test_bad_cuts_are_refused(numbers):
    with pytest.raises(OddpairError, match="--numbers cannot be"):
        Oddpair(columns="origin", numbers=numbers)


def test_a_column_of_amounts_gets_a_hint_and_a_column_of_codes_does_not(tmp_path):
    path = tmp_path / "requests.jsonl"
    write_lines(path, [record | {"status": 200 + at % 7} for at, record in enumerate(requests())])
    said = oddpair("run", path, "--columns", "status,millis", "--alerts", "none").stderr
    assert "The column 'millis'" in said
    assert "'status'" not in said
    flags = "--columns", "device", "--numbers", "millis", "--alerts", "none"
    said = oddpair("run", path, *flags, "--state", tmp_path / "state").stderr
    assert "The column" not in said
    assert "The ranges of 'millis' are: < " in said


def test_a_run_with_nothing_new_to_count_ends_well(tmp_path):
    path = write_lines(tmp_path / "requests.jsonl", requests(300))
    words = "run", path, "--columns", "device", "--numbers", "millis", "--state", "S"
    first, second = (oddpair(*words).stderr.splitlines() for _ in range(2))
    assert second[-2].startswith("Counted 0 records")
    assert second[-1] == first[-1]
