"""A lexicon against a plain list, through removals, saves and a cache that is emptied."""

from contextlib import closing
from unittest.mock import patch

import numpy as np
import pytest

from oddpair.counts.blocks import Blocks
from oddpair.counts.lexicon import Lexicon
from oddpair.counts.table import Table
from oddpair.state.rocks import RocksStore
from oddpair.state.values import Transaction


@pytest.mark.parametrize("seed", range(3))
def test_a_lexicon_is_a_list_in_which_removed_names_are_blank(seed):
    random, expected = np.random.default_rng(seed), []
    names = [f"{'né😀'[: number % 4]}{number}" for number in range(40)]
    with (
        closing(RocksStore.writer(None)) as store,
        patch.multiple("oddpair.counts.lexicon", PAGE=4, _PAGES_BYTES=1000),
    ):
        index = Table(Blocks(store, 0, 1 << 30), [], most_pending=1000)
        lexicon = Lexicon(store, "words", index, 0)
        for step in range(120):
            asked = random.choice(names, 5).tolist()
            expected += [name for name in dict.fromkeys(asked) if name not in expected]
            assert lexicon.intern(asked).tolist() == list(map(expected.index, asked))
            lexicon.remove(removed := np.unique(random.integers(len(expected), size=6)))
            expected = ["" if at in removed else name for at, name in enumerate(expected)]
            if step % 5 == seed:
                lexicon.save(transaction := Transaction(store))
                transaction.commit()
                assert index.pending().size == sum(map(bool, expected))
                if step % 3 == 1:
                    lexicon.forget()
                elif step % 3 == 2:
                    lexicon = Lexicon(store, "words", index, len(lexicon))
            order = random.permutation(len(expected))
            assert lexicon.names(order) == [expected[at] for at in order]
            numbers = {name: at for at, name in enumerate(expected)}
            assert lexicon.find(names).tolist() == [numbers.get(name, -1) for name in names]
