"""What works on many values at once gives what working on each in turn gives."""

import re
from array import array
from datetime import datetime
from unittest.mock import patch

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddpair.encode.categories import Categories
from oddpair.encode.chunks import LINE_END, PARAGRAPH, RECORD_END, chunks_of
from oddpair.encode.columns import Coded, ListColumn
from oddpair.encode.groups import Grouper
from oddpair.encode.numbering import Numbering
from oddpair.encode.packing import as_msgpack
from oddpair.encode.records import Records, UnreadableError
from oddpair.encode.strings import Integers, Strings, as_strings
from oddpair.encode.times import NO_TIME, milliseconds, own_times
from oddpair.runtime.arrays import bisect, first_in_record, rank, starts_of
from oddpair.settings.commands import FileSettings
from oddpair.sources.files.parsed import line_endings
from oddpair.sources.files.tables import TableParser

# Few letters, and lengths on both sides of a key's, so that near misses are common.
alike = st.builds(
    lambda size, middle, end: "a" * size + middle + "b" * end,
    st.integers(0, 20),
    st.text("ab\0é", max_size=2),
    st.integers(0, 12),
)


@given(st.lists(st.lists(alike, max_size=40), max_size=4))
def test_strings_are_numbered_by_first_appearance(batches):
    numbering, plain = Numbering("\0"), {}
    for batch in [*batches, [f"{n} is long enough to be hashed" for n in range(3000)], *batches]:
        known, strings = len(plain), as_strings(batch)
        numbers = numbering.number(strings)
        assert numbers.tolist() == [plain.setdefault(text, len(plain)) for text in batch]
        assert numbering.listed_since(known) == list(plain)[known:]


@given(st.lists(st.text(":/ RT@", max_size=6)))
def test_a_search_stays_within_each_string(texts):
    for needle in ("://", "RT @"):
        found = as_strings([*texts, f"a{needle}", needle]).holding(needle.encode())
        frequencies = {at for at, text in enumerate([*texts, needle, needle]) if needle in text}
        assert set(found.tolist()) == frequencies


@given(st.lists(st.text(":/a", max_size=5)).flatmap(lambda own: st.permutations([*enumerate(own)])))
def test_a_search_takes_strings_in_any_order(shuffled):
    strings = as_strings([text for _, text in sorted(shuffled)])
    found = strings.take(np.array([at for at, _ in shuffled], np.int64)).holding(b":/")
    assert found.tolist() == [at for at, (_, text) in enumerate(shuffled) if ":/" in text]


@given(st.lists(st.lists(st.integers(0, 400), max_size=300), max_size=5))
def test_the_first_of_each_value_in_a_record(records):
    values = np.array([value << 32 for record in records for value in record], np.int64)
    owners = np.repeat(np.arange(len(records)), list(map(len, records)))
    firsts = [record.index(value) == at for record in records for at, value in enumerate(record)]
    assert first_in_record(values, owners).tolist() == firsts


def plain_time(text):
    try:
        return milliseconds(text)
    except UnreadableError:
        return NO_TIME


@given(
    st.lists(st.datetimes(max_value=datetime(9999, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["hours", "minutes", "seconds", "milliseconds", "microseconds"]),
    st.sampled_from(["", "Z", "+00:00", "+01:00", "-23:59", "+0100", "789Z"]),
    st.tuples(st.integers(0, 30), st.sampled_from("02369-+:. x")) | st.none(),
)
def test_times_written_alike(moments, precision, zone, damage):
    texts = [moment.isoformat(timespec=precision) + zone for moment in moments]
    if damage:
        texts[-1] = texts[-1][: damage[0]] + damage[1] + texts[-1][damage[0] + 1 :]
    found = own_times(Records(len(texts), {"time": texts}), "time")
    assert found.tolist() == list(map(plain_time, texts))


@given(st.lists(st.integers(-(10**14), 10**14) | st.integers(10**9, 10**10), min_size=1))
def test_epoch_numbers(numbers):
    digits = as_strings(list(map(str, numbers)))
    for column in (Integers(digits), digits):
        found = own_times(Records(len(numbers), {"time": column}), "time")
        assert found.tolist() == list(map(plain_time, column))


@given(st.lists(st.text("a \n\r\t\0", max_size=9), max_size=4))
def test_texts_are_cut_at_white_space_and_line_ends(texts):
    plain = []
    for text in texts:
        for chunk in re.findall(r"a+|[^a]+", text):
            endings = len(re.findall(r"\r\n?|\n", chunk))
            plain += [chunk] if "a" in chunk else ([LINE_END, PARAGRAPH] * endings)[:endings]
        plain.append(RECORD_END)
    chunks = chunks_of(as_strings(texts))
    assert [first if first < 0 else chunks[at] for at, first in enumerate(chunks.firsts)] == plain


@settings(max_examples=300)
@given(
    st.lists(
        st.lists(
            st.sampled_from(
                ["a", "é", "b c", "", " ", '"x,\ny"', '"x""y"', '""', '"x"y', 'x"', "Total"]
            ),
            min_size=2,
            max_size=3,
        ),
        max_size=3,
    ),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.booleans(),
)
def test_arrow_reads_a_table_as_the_row_reader_does(rows, ending, final):
    text = "".join(",".join(row) + ending for row in [["p", "q"], *rows])
    parser = TableParser("table", "one,two\n", FileSettings(columns="one,two"))
    with patch("oddpair.sources.files.tables._WORTH_ARROW", 0):
        quick = parser.parse(text, final=final)
        assert isinstance(parser.parse('p,"q"\n', final=final).records.columns["one"], Strings)
    plain = parser.parse(text, final=final)
    columns = {name: list(values) for name, values in quick.records.columns.items()}
    assert (columns, quick.records.faults) == (plain.records.columns, plain.records.faults)
    assert (quick.length, quick.spans()) == (plain.length, plain.spans())


@given(st.lists(st.tuples(st.sampled_from(["1", "2", ""]), st.sampled_from(["a", "é", ""]))))
@pytest.mark.parametrize("final", [False, True])
def test_groups_are_the_runs_of_the_rows_that_have_a_key(final, rows):
    runs = []
    for row, (key, _) in enumerate(rows):
        latest = next((run for run in reversed(runs) if rows[run[0]][0]), None)
        if key and latest and rows[latest[0]][0] == key:
            latest.append(row)
        else:
            runs.append([row])
    keyed = [at for at, run in enumerate(runs) if rows[run[0]][0]]
    runs = runs[: keyed[-1]] if keyed and not final else runs
    keys, values = ([row[side] for row in rows] for side in (0, 1))
    for form in (list, as_strings):
        columns = {"key": form(keys), "item": form(values), "author": form(values)}
        grouper = Grouper(FileSettings(group_by="key", basket="item"))
        records, groups, left = grouper.join(Records(len(rows), columns), final=final)
        assert (list(groups), left) == (runs, sum(map(len, runs)))
        baskets = [[values[row] for row in run] for run in runs]
        assert list(records.columns["item"]) == baskets
        assert list(records.columns["author"]) == [next(filter(None, b), None) for b in baskets]
        assert set(records.faults) == {at for at, run in enumerate(runs) if not keys[run[0]]}


@given(st.lists(st.lists(st.sampled_from(["a", "B", "b", ""]), max_size=3), min_size=1), st.data())
def test_cells_give_the_same_tokens_in_any_form(cells, data):
    which = np.array(data.draw(st.lists(st.integers(0, len(cells) - 1))), np.int64)
    members = as_strings([member for cell in cells for member in cell])
    plain = [cells[at] for at in which]
    drafts = []
    for form in (
        plain,
        Coded(cells, which),
        ListColumn(starts_of([*map(len, cells)]), members).take(which),
    ):
        assert list(form) == [form[at] for at in range(len(form))] == plain
        draft = Categories((), exact=False, remembered=100).encode([form])
        drafts.append((draft.starts.tolist(), draft.tokens.tolist(), draft.spellings))
    assert drafts[0] == drafts[1] == drafts[2]


@given(st.lists(st.integers(0, 40)), st.integers(-1, 41))
def test_ranks_and_bisection(values, wanted):
    distinct, ranks = rank(np.array(values, np.int32))
    assert (distinct.tolist(), distinct[ranks].tolist()) == (sorted(set(values)), values)
    assert bisect(np.array(sorted(values), np.int64), wanted) == sum(v < wanted for v in values)


@pytest.mark.parametrize(
    "impossible",
    ["2015-02-30", "0000-00-00", "2011-13-01", "2011-01-01T24:00:00Z", "2011-01-01T23:59:60Z"],
)
def test_an_impossible_date_among_many_is_one_fault(impossible):
    texts = ["2012-02-29T23:59:59Z"[: len(impossible)]] * 2000 + [impossible]
    records = Records(len(texts), {"time": texts})
    assert own_times(records, "time").tolist() == list(map(plain_time, texts))
    assert list(records.faults) == [2000]


@given(
    st.lists(st.builds(str.__mul__, st.text("aé\0", max_size=2), st.integers(0, 300))),
    st.lists(st.integers(0, 1 << 32) | st.integers(-(10**17), 10**17)),
)
def test_columns_are_packed_as_their_lists_are(texts, numbers):
    strings, digits = as_strings(texts).packed(), as_strings(list(map(str, numbers)))
    stored = msgspec.msgpack.encode(
        [strings, Integers(digits), array("q", numbers)], enc_hook=as_msgpack
    )
    assert msgspec.msgpack.decode(stored) == [list(strings), numbers, numbers]
    assert list(strings) == texts


@given(st.text("é\r\n"))
def test_line_endings(text):
    assert line_endings(text) == len(re.findall(r"\r\n?|\n", text))
