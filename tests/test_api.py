"""What the Python API can be fed."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from oddpair import Oddpair, OddpairError
from oddpair.encode import frames
from tests.support.commands import by_kind
from tests.support.plain import chatter

TABLE = """Time,Name,age,text
2024-01-01T10:00:00,Max,3,red fox
2024-01-01T10:01:00,max,3,
2024-01-01T10:02:00,,,red fox
,Rex,12,grey wolf
"""
ROWS = [
    {"time": "2024-01-01T10:00:00", "name": "Max", "age": "3", "text": "red fox"},
    {"time": "2024-01-01T10:01:00", "name": "max", "age": "3", "text": ""},
    {"time": "2024-01-01T10:02:00", "name": "", "age": "", "text": "red fox"},
    {"name": "Rex", "age": "12", "text": "grey wolf"},
]
PANDAS = pd.read_csv(io.StringIO(TABLE), parse_dates=["Time"])
POLARS = pl.read_csv(io.StringIO(TABLE), try_parse_dates=True)
FRAMES = {
    "pandas": PANDAS,
    "nullable": PANDAS.convert_dtypes(),
    "categories": PANDAS.astype({"Name": "category", "age": "float32"}),
    "indexed": PANDAS.set_index(["Time", "Name"]),
    "polars": POLARS,
    "lazy": POLARS.lazy(),
    "arrow": POLARS.to_arrow(),
}


def outcome(records, **options):
    with Oddpair(keep_duplicates=True, **options) as counter:
        counter.feed(records)
        return counter.records, counter.top(min_count=1)


@pytest.mark.parametrize("name", FRAMES)
@pytest.mark.parametrize("options", [{"columns": "name,age", "time": "time"}, {}], ids=str)
def test_a_frame_counts_as_its_rows_do(name, options):
    expected = outcome(ROWS, **options)
    assert (expected[0], max(row.observed for row in expected[1])) == (4, 2)
    assert outcome(FRAMES[name], **options) == expected


def test_a_column_of_texts_and_columns_of_lists():
    texts, lists = ["red fox", "red fox"], [["a", "b"], ["b", "a", None]]
    for column in (pd.Series(texts), pl.Series(texts), np.array(texts), iter(texts)):
        assert outcome(column) == outcome(texts)
    frame = pl.DataFrame({"tags": lists})
    for records in (frame, frame.to_pandas(), [{"tags": {"a", "b"}}] * 2):
        assert [row.observed for row in outcome(records, basket="tags")[1]] == [2]


def test_paths_reach_into_objects_and_lists():
    record = {"post": {"tags": [{"name": "a"}, {"name": ["b"]}, {}]}}
    [row] = outcome(record, basket="post.tags.name")[1]
    assert sorted(row.items) == ["a", "b"]


def test_placeholders_are_empty_in_every_field():
    records = [
        {"a": "Unknown", "b": "x", "text": "[deleted] ", "time": "n/a"},
        {"a": "y", "b": "x"},
    ]
    count, [row] = outcome(
        records, columns="a,b", text="text", missing_values="unknown,N/A,[deleted]"
    )
    assert (count, row.items, row.marginals) == (2, ["y", "x"], [1, 2])


def test_bad_records_are_kept_with_a_warning():
    bad = [5, {"text": {}}, {"text": "a", "time": "01/02/2024"}, {"text": "a" * 1_000_001}]
    with Oddpair() as counter:
        counter.feed("red fox")
        with pytest.warns(UserWarning, match="4 of the records"):
            counter.feed([*bad, "grey wolf"])
        assert counter.records == 2
        assert [(letter.position, letter.record) for letter in counter.dead_letters] == list(
            enumerate(bad, 2)
        )


@pytest.mark.parametrize(
    ("records", "cause"),
    [(PANDAS, "mean 'text'"), (Path("a.csv"), "not .*Path"), (None, "not None")],
)
def test_mistakes_are_named(records, cause):
    with Oddpair(text="txet") as counter, pytest.raises(OddpairError, match=cause):
        counter.feed(records)


def test_a_group_spans_batches_but_not_calls(monkeypatch):
    monkeypatch.setattr(frames, "_RECORD_BYTES", 1 << 20)
    monkeypatch.setattr(frames, "_PAGE_ROWS", 1)
    rows = [{"id": number // 3, "item": "abc"[number % 3]} for number in range(9)]
    with Oddpair(basket="item", group_by="id") as counter:
        counter.feed(pd.DataFrame(rows))
        with pytest.warns(UserWarning, match="after its group had been counted"):
            counter.feed([{"id": 2, "item": "d"}, {"id": 3, "item": "d"}])
        assert (counter.records, [row.observed for row in counter.top()]) == (4, [3, 3, 3])
        assert counter.dead_letters[0][::2] == (10, {"id": 2, "item": "d"})


def test_a_frame_raises_the_alerts_of_its_records():
    records = chatter(4000, phrases=5)
    with Oddpair() as plain, Oddpair() as framed:
        alerts = [alert.model_dump() for alert in plain.feed(records)]
        frame = pd.DataFrame(records).astype({"time": "datetime64[ns, UTC]"})
        assert alerts
        assert by_kind(alert.model_dump() for alert in framed.feed(frame)) == by_kind(alerts)


def arrow_backed(frame):
    return pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype)


LIBRARIES = pytest.mark.parametrize(
    "convert", [pd.DataFrame.copy, arrow_backed, pl.from_pandas, pa.Table.from_pandas]
)


@LIBRARIES
def test_a_frames_times_keep_their_moments(convert):
    written = ["1960-01-01T09:00:00.250+09:00", None, "1960-01-01T09:00:01.000+09:00"]
    times = pd.to_datetime(written).tz_convert("Asia/Tokyo")
    frame = pd.DataFrame({"time": times, "text": ["red", "grey", "blue"]}, index=[2.5, 0.0, 1.0])
    with Oddpair() as counter:
        counter.feed(convert(frame))
        found = {row.text: row.time and row.time.isoformat() for row in counter.records_of()}
    assert found["red"] == "1960-01-01T00:00:00.250000+00:00"
    assert found["blue"] == "1960-01-01T00:00:01+00:00"


@LIBRARIES
def test_a_frames_paths_are_followed_and_its_bad_rows_kept_whole(convert):
    rows = [{"post": {"text": "red fox"}, "time": "2024-01-01", "other": n} for n in range(3000)]
    rows[2500]["time"] = "never"
    with Oddpair(text="post.text", keep_duplicates=True) as counter:
        with pytest.warns(UserWarning, match="1 of the records"):
            counter.feed(convert(pd.DataFrame(rows)))
        assert counter.top(of="words")[0].observed == 2999
        assert [letter[::2] for letter in counter.dead_letters] == [(2501, rows[2500])]


@pytest.mark.parametrize("convert", [pa.table, pa.record_batch, pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize("show", [(), "time"])
def test_a_time_that_python_cannot_hold_fails_only_its_own_row(convert, show):
    times = np.array([0, 10**15, 1000], "datetime64[ms]")
    with Oddpair(show=show) as counter:
        with pytest.warns(UserWarning, match="1 of the records"):
            counter.feed(convert({"text": ["red", "grey", "blue"], "time": times}))
        assert (counter.records, counter.dead_letters[0][2]["text"]) == (2, "grey")
        with pytest.warns(UserWarning, match="outside the years"):
            counter.feed({"text": "green", "time": times[1]})


@pytest.mark.parametrize("method", ["records_of", "top", "explain", "mute"])
def test_a_name_typed_in_another_encoding_is_refused(method):
    with Oddpair(basket="items") as shop:
        shop.feed([{"items": ["café", "tea"]}])
        with pytest.raises(OddpairError, match="not valid Unicode"):
            getattr(shop, method)(*["caf\udce9", "tea"][: 1 + (method == "explain")])


def test_where_takes_several_values_for_a_field():
    with Oddpair(columns="a,b") as counter:
        counter.feed([{"a": a, "b": "x"} for a in "pqrr"])
        assert counter.period(where={"a": ["p", "r"]}).records == 3
        with pytest.raises(OddpairError, match="FIELD=VALUE"):
            counter.top(where=5)
