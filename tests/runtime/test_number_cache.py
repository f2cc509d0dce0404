"""The cache gives its function's values, whichever numbers share a slot."""

import numpy as np

from oddpair.runtime.number_cache import NumberCache


def test_it_gives_the_functions_values_and_asks_again_only_after_a_collision():
    asked, rng = [], np.random.default_rng(0)

    def function(numbers):
        asked.extend(numbers.tolist())
        return (numbers * 7 + 1).astype(np.int32)

    cache, numbers = NumberCache(function), np.array([3, 0, 3, 1], np.int32)
    assert cache(numbers).tolist() == cache(numbers).tolist() == [22, 1, 22, 8]
    assert asked == [0, 1, 3]
    for _ in range(50):
        numbers = rng.integers(0, 5, 8) + (rng.integers(0, 3, 8) << 24)
        assert cache(numbers).tolist() == (numbers * 7 + 1).tolist()
