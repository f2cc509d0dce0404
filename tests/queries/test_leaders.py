"""One pass finds the rows that `top` finds item by item."""

from unittest.mock import patch

import numpy as np
import pytest

from oddpair import Oddpair
from oddpair.queries.leaders import Depths, leaders
from oddpair.settings.queries import TopOptions

ALPHAS = 0, 1, 100


@pytest.mark.parametrize("of", ["words", "phrases", "trigrams"])
def test_leaders_are_the_rows_of_top_at_every_alpha(of):
    words = np.random.default_rng(0).zipf(1.3, (1500, 5)) % 25
    settings = {"relations": of, "alerts": "none", "keep_duplicates": True}
    with patch("oddpair.counts.level.BLOCK_ENTRIES", 2), Oddpair(**settings) as pairs:
        pairs.feed(" ".join(f"word{word}" for word in own) for own in words)
        view, names = pairs.view(ranking=True), ["word1", "word2", "word7"]
        items = np.concatenate([view.find("text", name)[0] for name in names])
        rows, is_whole = leaders(view, TopOptions(of=of), items, ALPHAS, Depths(20, 6, 3))
        expected = {
            (*row.items, row.observed)
            for name in [None, *names]
            for alpha in ALPHAS
            for row in pairs.top(name, alpha=alpha, limit=3 if name else 6)
        }
        assert not is_whole
        assert sorted((*row.items, row.observed) for row in rows) == sorted(expected)
        rows, is_whole = leaders(view, TopOptions(of=of), items, ALPHAS, Depths(9999, 6, 3))
        assert is_whole
        assert len(rows) == len(pairs.top(limit=9999))
