"""A recent window that has forgotten day after day equals one that never held those days."""

import random

import numpy as np
import pytest

from oddpair import Oddpair
from oddpair.sequence.chains import latest_member

DAY = 86_400


def contents(window):
    chains, members = window.chains, window.members(0, window.size)
    names = "items", "counts", "records", "earlier", "earlier_use", "is_repeat", "repeats"
    arrays = {name: getattr(chains, name)[members] for name in names}
    arrays |= {name: getattr(chains, name)[: window.size] for name in ("times", "starts", "oldest")}
    arrays |= {name: array[members] for name, array in window.details._asdict().items()}
    del arrays["fields"]  # A word has no column.
    arrays["stems"], arrays["earlier stem"] = (array[members] for array in window.stems)
    arrays["latest"] = np.array([latest_member(chains, item) for item in range(1500)])
    return {name: array.tolist() for name, array in arrays.items()} | {"first": window.first}


@pytest.mark.parametrize("seed", range(3))
def test_forgetting_leaves_what_a_restart_would_read(seed):
    rng, day, repeats = random.Random(seed), 0, 0
    with Oddpair(history="2d", window="9d", alerts="emerging") as pairs:
        for _ in range(25):
            day += rng.choice([1, 1, 1, 2, 4])
            # The words drift, so that the hash table keeps losing items and gaining others.
            words = [f"w{number}" for number in range(20 * day, 20 * day + 60)]
            pairs.feed(
                {
                    "time": 1_700_000_000 + day * DAY,
                    "text": " ".join(["often", *rng.sample(words, 6)]),
                    "author": rng.choice("ab"),
                }
                for _ in range(rng.randrange(1, 40))
            )
            stream = pairs.view(ranking=False).stream
            assert contents(stream.windows["text"]) == contents(stream.read_window("text"))
            repeats += int(stream.windows["text"].chains.repeats.max())
        assert stream.counts.forgotten > 300
        assert repeats
