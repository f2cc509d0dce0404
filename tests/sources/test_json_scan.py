"""The scanner gives what the full parser gives, or leaves the batch to it."""

import json
import random
from unittest.mock import patch

import numpy as np
import pytest

from oddpair.encode.strings import Integers, Strings
from oddpair.sources.files.lines import LineParser
from oddpair.sources.json_scan import scanned
from oddpair.sources.values import ValueReader

KEYS = ["a", "é", "a/b"]
SCALARS = [
    *("", "fox", 'q"\\/\b\f\n\r\t\0', "é€😀\x7f\u07ff\u0800\uffff", "{[,:]}"),
    *(0, -7, 10**17, 10**18, -(10**30), 1.5, -0.0, 1e300, True, False, None),
]
DAMAGE = [
    *(bytes([byte]) for byte in b'{}[]",:\\ \n\x0b\x00-+.0e1ud\xff'),
    *(b"", b"-0", b"\\ud83d", b"\\ude00", b"NaN", b"1e999", b"\xed\xa0\x80", b'"a":1,'),
]


def as_spans(values):
    ends = np.cumsum(list(map(len, values)))
    return Strings(np.frombuffer(b"".join(values), np.uint8), np.append(0, ends[:-1]), ends)


def any_value(draw, depth):
    shape, size = draw.random() * (depth < 3), draw.randrange(4)
    if depth == 0 or shape > 0.85:
        return {key: any_value(draw, depth + 1) for key in draw.sample([*KEYS, "ab", ""], size)}
    return (
        [any_value(draw, depth + 1) for _ in range(size)] if shape > 0.7 else draw.choice(SCALARS)
    )


def any_object(draw):
    options = {"ensure_ascii": draw.random() < 0.5, "indent": draw.choice([None, None, "\t"])}
    text = json.dumps(any_value(draw, 0), **options)
    return (text.replace("/", "\\/") if draw.random() < 0.3 else text).encode()


def assert_same(values, columns, left_out):
    assert not left_out
    records = ValueReader(KEYS, "json").read(values)
    assert not records.faults
    assert repr(list(map(list, columns))) == repr(list(records.columns.values())), values


def test_valid_objects_are_all_taken():
    draw = random.Random(1)
    for _ in range(2000):
        values = [any_object(draw) for _ in range(draw.choice([1, 1, 2, 5]))]
        assert_same(values, *scanned(as_spans(values), KEYS))


def test_a_damaged_object_is_taken_only_if_it_is_still_valid():
    draw, taken = random.Random(2), 0
    for _ in range(10_000):
        value = any_object(draw)
        at = draw.randrange(len(value) + 1)
        rest = value[at + draw.choice([0, 1, 1, len(value)]) :]
        values = [value[:at] + draw.choice(DAMAGE) + rest, b'{"ab":"}"}'][: draw.choice([1, 2])]
        if (found := scanned(as_spans(values), KEYS)) and 0 not in found[1]:
            assert_same(values, *found)
            taken += 1
    assert 1000 < taken < 9000


def test_dotted_paths_are_read_as_they_are_record_by_record():
    draw, fields, nested = random.Random(3), ["a.a", "a.é.a", "a.a.ab", "é"], 0
    reader = ValueReader(fields, "json")
    for _ in range(1000):
        rows = [{"a": any_value(draw, draw.random() < 0.2)} for _ in range(draw.choice([1, 2, 4]))]
        rows[0] |= {"a.a": 1} if draw.random() < 0.1 else {}
        values = [json.dumps(row, ensure_ascii=draw.random() < 0.5).encode() for row in rows]
        with patch("oddpair.sources.values._WORTH_SCANNING", 0):
            quick = reader.scan(as_spans(values), values.__getitem__).columns
        plain = reader.read(values).columns
        assert repr([list(quick[name]) for name in fields]) == repr(list(plain.values()))
        nested += isinstance(quick["a.a"], Strings | Integers)
    assert nested > 20


@pytest.mark.parametrize("unread", [b'"\xff"', b"1" * 5000])
def test_a_fault_beside_a_dotted_field_is_left_to_the_full_parser(unread):
    found = scanned(as_spans([b'{"a": {"b": 1, "c": %s}}' % unread]), ["a"])
    assert found is None or found[1] == [0]


@pytest.mark.parametrize("depth", [58, 59, 60, 61, 64, 65, 130])
def test_deep_brackets_must_match(depth):
    assert scanned(as_spans([b'{"x":' + b"[" * depth + b"]" * (depth + 1)]), KEYS)[1] == [0]


def test_lines_make_no_object_for_any_record():
    text = '{"id": 7, "text": "caf\\u00e9"}\r\n\n' * 1000
    columns = LineParser(["id", "text"], "json").parse(text, final=True).records.columns
    assert (type(columns["id"]), type(columns["text"])) == (Integers, Strings)
    assert (list(columns["id"]), list(columns["text"])) == ([7] * 1000, ["café"] * 1000)
    for broken in ('{"id":\n7}\n', '{"id":7}{"id":8}\n'):
        assert 1000 in LineParser(["id"], "json").parse(text + broken, final=True).records.faults


@pytest.mark.parametrize("odd", ['{"text": "cut', '{"text": "a", "id": NaN}', "[]", "\u3000 "])
def test_an_odd_line_among_many_is_read_as_it_is_among_few(odd):
    parser, usual = LineParser(["text", "id"], "json"), '{"id": 7, "text": "fox"}\n'
    few, many = (parser.parse(f"{odd}\n{usual * size}", final=True).records for size in (1, 1000))
    assert (many.faults, many.size - 1000) == (few.faults, few.size - 1)
    assert isinstance(many.columns["text"], Strings) == ("NaN" not in odd)
    for name, values in few.columns.items():
        readable = slice(len(few.faults), few.size)
        assert repr(list(many.columns[name][readable])) == repr(values[readable])
