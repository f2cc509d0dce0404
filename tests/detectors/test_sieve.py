"""Listing only the pairs that may cross gives the same alerts as listing every pair."""

import random
from unittest.mock import patch

import pytest

from oddpair import Oddpair
from oddpair.detectors.surprising.detector import Surprising


def orders(seed):
    """Some pairs go together, then apart, and then together again."""
    rng = random.Random(seed)
    for number in range(3000):
        one = rng.randrange(20)
        is_linked = one == 1 and not 500 < number < 2000
        other = one if is_linked else rng.randrange(2, 20)
        extras = [f"x{rng.randrange(30)}" for _ in range(rng.randrange(4))]
        yield {"a": f"a{one}", "b": f"b{other}", "all": [*extras, f"b{other}", f"a{one}"]}


def outcome(records, settings):
    with Oddpair(**settings, alerts="surprising") as pairs:
        alerts = [one for at in range(0, 3000, 700) for one in pairs.feed(records[at : at + 700])]
        return alerts, pairs.top(min_count=1, limit=2000)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("watched", ["", "a1"])
@pytest.mark.parametrize("fields", [{"columns": "a,b"}, {"basket": "all"}])
def test_the_sieve_changes_no_alert_and_no_count(seed, watched, fields, tmp_path):
    (path := tmp_path / "watch.txt").write_text(watched)
    settings = fields | {"watch": path}
    records = list(orders(seed))
    with patch("oddpair.counts.pairs.CHUNK", 50):
        sifted = outcome(records, settings)
    with patch.object(Surprising, "sieve", return_value=None):
        assert sifted == outcome(records, settings)
    assert sifted[0]
