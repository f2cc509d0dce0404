"""A table against a `Counter`, and the work that it does as it grows."""

from collections import Counter
from contextlib import closing, contextmanager
from unittest.mock import patch

import numpy as np
import pytest

from oddpair.counts.blocks import Blocks, Run, chained, join
from oddpair.counts.table import Table
from oddpair.runtime.arrays import tally, unpack
from oddpair.state.rocks import RocksStore
from oddpair.state.values import Transaction


@contextmanager
def store_with_blocks_of(entries):
    sizes = {"BLOCK_ENTRIES": entries, "BLOCKS_AT_ONCE": 3}
    with (
        closing(RocksStore.writer(None)) as store,
        patch.multiple("oddpair.counts.table", **sizes),
        patch.multiple("oddpair.counts.level", **sizes),
    ):
        yield store


def run_of(counts):
    return Run(*np.array(sorted(counts.items()), np.int64).reshape(-1, 2).T.copy())


def entries(run):
    return list(zip(run.keys.tolist(), run.counts.tolist(), strict=True))


@pytest.mark.parametrize("cache_bytes", [0, 1 << 30], ids=["packed", "unpacked"])
@pytest.mark.parametrize("bits", [3, 12, 20, 40])
def test_a_table_holds_the_sum_of_what_was_added(cache_bytes, bits):
    random, expected, most_levels = np.random.default_rng(bits), Counter(), 0
    numbers = np.unique(random.integers(0, 1 << min(bits + 3, 31), 30))
    keys = join(numbers[:, None], numbers).ravel()
    with store_with_blocks_of(4) as store:
        table = Table(blocks := Blocks(store, 0, cache_bytes), [], most_pending=6)
        for step in range(150):
            added = {
                key: -expected[key] if step % 3 == 2 else int(random.integers(1, 1 << bits))
                for key in random.choice(keys, random.integers(14)).tolist()
            }
            expected.update(added)
            table.add(run_of({key: count for key, count in added.items() if count}))
            most_levels = max(most_levels, len(table.directories))
            if step % 10:
                continue
            held, rows = sorted((+expected).items()), np.unique(random.choice(numbers, 9))
            assert table.get(keys).tolist() == [expected[key] for key in keys.tolist()]
            assert entries(table.rows(rows)) == [one for one in held if one[0] >> 32 in rows]
            assert entries(chained(list(table.scan()))) == held
            table.flush()
            if step == 120:
                table.compact()
            blocks.save(transaction := Transaction(store))
            transaction.commit()
            assert len(list(store.scan())) == sum(len(unpack(own[1])) for own in table.directories)
            blocks = Blocks(store, blocks.next_number, cache_bytes)
            table = Table(blocks, table.directories, most_pending=6)
    assert most_levels >= 3


def test_the_listener_is_told_of_totals_over_all_levels():
    random, expected = np.random.default_rng(0), Counter()

    def listen(run, totals):
        expected.update(dict(entries(run)))
        assert totals.tolist() == [expected[key] for key in run.keys.tolist()]

    with store_with_blocks_of(4) as store:
        table = Table(Blocks(store, 0, 0), [], most_pending=6)
        table.listener = listen
        for _ in range(100):
            table.add(Run(*tally(random.integers(0, 500, 10))))
    assert expected.total() == 1000


def test_the_blocks_that_a_flush_writes_do_not_follow_the_size_of_the_table():
    random, written = np.random.default_rng(0), {}
    with store_with_blocks_of(64) as store:
        table = Table(blocks := Blocks(store, 0, 0), [], most_pending=0)
        for flushes in range(1, 301):
            table.add(Run(*tally(random.integers(0, 1 << 30, 128))))
            written[flushes] = blocks.next_number / flushes
    # With one level, a flush of the larger table writes over eight times as many.
    assert written[300] < 2.2 * written[30]
