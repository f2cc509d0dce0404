"""The compiled search for copies and emerging items gives what the plain version does."""

import pytest

from tests.detectors.reference import product
from tests.detectors.reference.plain import Options, Stream
from tests.detectors.reference.plain_similar import Text
from tests.detectors.reference.streams import WINDOW, conversation, generated, over_days, planted

LISTS = {
    "muted": frozenset({"w2", "t0x0"}),
    "muted_authors": frozenset({"u1", "u7", "u30"}),
    "watched": frozenset({"w25", "t1x1"}),
}
CASES = {
    "text": Options(WINDOW, sight=1024),
    "text, lists": Options(WINDOW, sight=1024, **LISTS),
    "text, lists, no budget": Options(WINDOW, sight=512, floor=11.5, **LISTS),
    "text, short sight": Options(WINDOW, sight=128),
}


@pytest.mark.parametrize(("seed", "sight"), [(0, 1024), (1, 64)])
def test_copies(seed, sight):
    records, options = over_days(generated(seed, 3000)), Options(WINDOW, sight, floor=11.5)
    expected = list(map(Stream(options).add, records))
    assert sum(original is not None for original in expected) > 50
    assert product.run(records, options, seed)[0] == expected


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_emerging_pairs(seed, case):
    compare(generated(seed), CASES[case], seed)


@pytest.mark.parametrize("floor", [2.0, 11.5])
def test_pairs_near_the_bounds(floor):
    compare(planted(0), Options(WINDOW, sight=1024, floor=floor), seed=0)


@pytest.mark.parametrize(("seed", "floor"), [(0, 2.0), (1, 11.5)])
def test_a_conversation(seed, floor):
    stream = compare(conversation(seed), Options(WINDOW, 1024, floor=floor, **LISTS), seed)
    assert stream.participant_weight < 0.5


def test_many_more_items_than_the_recent_past_holds():
    compare(over_days(generated(0, 4000)), Options(12 * WINDOW, sight=32), seed=0)


@pytest.mark.parametrize("lists", [{}, LISTS | {"watched": frozenset()}])
def test_similar_texts(lists):
    records, options = generated(len(lists), 1200), Options(WINDOW, sight=256, **lists)
    stream, found, expected = Stream(options), {}, {}
    product.run(records, options, 0, found)
    for record in records:
        if stream.add(record) is None and (own := Text(stream).finding()):
            expected[stream.last] = pytest.approx(own[0]), own[1]
    assert found == expected
    assert len(found) > 30


def compare(records, options, seed):
    originals, findings = product.run(records, options, seed)
    stream, compared = Stream(options), 0
    for record, original in zip(records, originals, strict=True):
        assert stream.add(record) == original
        if original is None:
            found = findings.pop(stream.last, {})
            assert_strongest(found, stream.findings(), options.watched)
            compared += len(found)
    assert not findings
    assert compared > 30
    return stream


def assert_strongest(found, expected, watched):
    """A record gives all its words, its 8 strongest pairs, and all watched ones."""
    for pair, finding in found.items():
        assert finding[:2] == pytest.approx(expected[pair][:2]), pair
        assert finding[2:] == expected[pair][2:], pair
    assert {word for word in expected if len(word) == 1} <= found.keys()
    found, expected = (
        {pair: each[pair] for pair in each if len(pair) == 2} for each in (found, expected)
    )
    strongest = sorted((finding.strength for finding in expected.values()), reverse=True)[:8]
    strengths = sorted((finding.strength for finding in found.values()), reverse=True)
    assert strengths[:8] == pytest.approx(strongest), expected.keys() - found.keys()
    assert {pair for pair in expected if watched.intersection(pair)} <= found.keys()
    assert sum(not watched.intersection(pair) for pair in found) <= 8
