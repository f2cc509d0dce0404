"""The kernels that weigh a finding, against plain Python."""

import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from oddpair.alerting.finding import members_of
from oddpair.detectors.emerging.discounts import _last_uses, _shared_words
from oddpair.detectors.surprising.style import _count_initials
from oddpair.runtime.arrays import starts_of


@pytest.fixture(params=range(5))
def window(request):
    """Records of up to 80 distinct items, and some of them in any order."""
    rng = random.Random(request.param)
    texts = [rng.sample(range(120), rng.choice([0, 1, 5, 80])) for _ in range(60)]
    items = np.array([item for text in texts for item in text], np.int32)
    starts, chosen = starts_of(np.array([*map(len, texts)])), rng.sample(range(60), 20)
    members = [at for record in chosen for at in range(starts[record], starts[record + 1])]
    return SimpleNamespace(texts=texts, items=items, starts=starts, chosen=chosen, members=members)


def test_members_come_in_the_order_of_their_records(window):
    assert members_of(window.starts, np.array(window.chosen)).tolist() == window.members


def test_shared_words_leave_out_the_findings_own(window):
    items = window.items[window.members]
    counts = Counter(item for item in items.tolist() if item not in (3, 7))
    share = sum(count for count in counts.values() if count >= 4) / counts.total()
    assert _shared_words(items, np.array([3, 7]), 4.0) == (len(counts), share)


def test_last_uses_stop_at_the_first_member_in_sight(window):
    latest, earlier = {}, []
    for member, item in enumerate(window.items.tolist()):
        earlier.append(latest.get(item, -1))
        latest[item] = member
    rows = [window.members]
    for _ in range(8):
        rows.append([earlier[at] if earlier[at] >= 200 else at for at in rows[-1]])
    assert _last_uses(np.array(earlier, np.int32), np.array(window.members), 200).tolist() == rows


def test_initials_are_counted_in_the_first_fifty_other_words(window):
    initials, wanted = window.items[window.members] % 3, [3, 7]
    found = _count_initials(
        window.starts, window.items, np.array(window.chosen), np.array(wanted), initials
    )
    for index, record in enumerate(window.chosen):
        for is_wanted in (0, 1):
            words = [item for item in window.texts[record] if (item in wanted) == is_wanted]
            counts = Counter(item % 3 for item in words[:50])
            assert found[is_wanted, :, index].tolist() == [counts[0], counts[1], counts[2]]
