"""What `explain` makes of the words that a person types."""

import pytest

from oddpair import Oddpair, OddpairError


@pytest.fixture(scope="module")
def news():
    settings = {"text": "text", "basket": "tags", "language": "en", "keep_duplicates": True}
    with Oddpair(relations="words,basket", **settings) as pairs:
        record = {"text": "Libya no-fly zone hits the 737", "tags": ["fly zone", "war", "air"]}
        pairs.feed([record] * 3 + [{"text": "red fox"}] * 5)
        yield pairs


@pytest.mark.parametrize(
    ("typed", "explained"),
    [
        (["no-fly zone"], [{"fly", "zone"}]),
        (["Libya no-fly zone"], [{"Libya", "fly"}, {"Libya", "zone"}, {"fly", "zone"}]),
        (["Libya", "no-fly"], [{"Libya", "fly"}]),
        (["the zone"], [{"zone"}]),
        (["fly zone", "war"], [{"fly zone", "war"}]),
    ],
)
def test_a_phrase_is_explained_pair_by_pair(news, typed, explained):
    assert [set(row.items) for row in news.explain(*typed)] == explained


@pytest.mark.parametrize("typed", ["737", "https://spam.example/a", "zebra"])
def test_what_gives_no_word_is_not_just_called_unseen(news, typed):
    for query in (news.explain, news.records_of):
        with pytest.raises(OddpairError, match="is not an item") as refused:
            query(typed)
        assert ("give no word" in str(refused.value)) == (typed != "zebra")
