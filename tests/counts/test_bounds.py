"""Caches, spills and flushes that a small memory limit forces change no result."""

import threading
from itertools import count
from unittest.mock import patch

import numpy as np

from oddpair import Oddpair, Snapshot
from oddpair.counts.lexicon import Lexicon
from tests.support.plain import chatter

SETTINGS = {"relations": "words,phrases,trigrams", "alerts": "surprising,emerging"}


def results(records, state, **settings):
    with Oddpair(state=state, **SETTINGS, **settings) as pairs:
        alerts = [
            a for at in range(0, len(records), 500) for a in pairs.feed(records[at : at + 500])
        ]
        with Snapshot(state) as snapshot:
            return alerts, snapshot.top(min_count=1, limit=3000), pairs.top("first3", min_count=1)


def test_the_memory_limit_changes_no_result(tmp_path):
    records = chatter(6000, phrases=12)
    expected = results(records, tmp_path / "roomy")
    with (
        patch("oddpair.settings.operating.LEAST_MEMORY", 1),
        patch("oddpair.settings.operating.RECENT_MEMORY", 0),
        patch("oddpair.settings.operating.DETECTORS_MEMORY", 0),
        patch.object(Lexicon, "forget", autospec=True, side_effect=Lexicon.forget) as forget,
    ):
        assert results(records, tmp_path / "tight", memory="1MiB") == expected
    assert forget.call_count > 5
    assert len(expected[0]) >= 12


def test_names_with_equal_hashes_stay_apart(tmp_path):
    with patch("oddpair.counts.lexicon._hashes", lambda names: np.ones(len(names), np.int64)):
        for text in ("red fox", "grey owl", "red owl", "grey owl"):
            with Oddpair(state=tmp_path / "S") as pairs:
                pairs.feed(text)
        with Snapshot(tmp_path / "S") as snapshot:
            found = {
                tuple(row.items): row.observed for row in snapshot.top(min_count=1, of="words")
            }
    assert found == {("red", "fox"): 1, ("grey", "owl"): 2, ("red", "owl"): 1}


def test_a_reader_always_sees_one_whole_commit(tmp_path):
    done, failures, seen = threading.Event(), [], set()

    def read():
        try:
            while not done.is_set():
                with Snapshot(tmp_path / "S") as snapshot:
                    (row,) = snapshot.top("red", of="words", limit=1)
                    assert row.observed == snapshot.records
                    seen.add(snapshot.records)
        except Exception as error:
            failures.append(error)

    with Oddpair(state=tmp_path / "S", alerts="none", keep_duplicates=True) as pairs:
        pairs.feed(["red fox"] * 3)
        reader = threading.Thread(target=read)
        reader.start()
        for number in count():
            if failures or (number >= 300 and len(seen) > 3):
                break
            pairs.feed(f"red fox n{number}")
            if number % 2:
                pairs.top()
        done.set()
        reader.join()
    assert not failures
