"""How much a supporting record counts. The tests of pairs and of single items share these rules."""

from oddpair.runtime.arrays import Ints, bisect
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains

_OWN_WORDS, _SHORT_TEXT = 3, 0.2
_PASSAGE = 5
_APART, _AT_ONCE = 0.05, 1 / 3
_SAMPLED, _STRIDE = 16, 32
_SOME_NEWCOMERS, _MOST_NEWCOMERS = 0.45, 0.7


@kernel
def holds(ascending: Ints, value: int) -> bool:
    place = bisect(ascending, value)
    return bool(place < len(ascending) and ascending[place] == value)


@kernel
def is_newcomer(chains: Chains, record: int, oldest: int) -> bool:
    """Whether a record's author was not taking part already, as far back as `oldest`."""
    return not 0 < chains.since_last_post[record] <= record - oldest


@kernel
def crowd_size(by_newcomers: float, by_all: float, newcomer_share: float, weight: float) -> float:
    """Return the effective count of some records, of which those by participants have a `weight`.

    Participants answer each other, so they are poor evidence. But they count in full in a crowd
    that has come mostly from outside.
    """
    from_outside = (newcomer_share - _SOME_NEWCOMERS) / (_MOST_NEWCOMERS - _SOME_NEWCOMERS)
    return by_newcomers + (by_all - by_newcomers) * min(1.0, max(weight, from_outside))


@kernel
def stamp_new_words(chains: Chains, record: int) -> int:
    """Stamp a record's items, and return how many were not stamped yet."""
    new = 0
    for member in range(chains.starts[record], chains.starts[record + 1]):
        new += chains.stamps[chains.slots[member]] != chains.stamps[-1]
        chains.stamps[chains.slots[member]] = chains.stamps[-1]
    return new


@kernel
def variety(chains: Chains, record: int, new_words: int) -> float:
    """In full for three words of its own. A short text counts a fifth even with none."""
    is_short = chains.starts[record + 1] - chains.starts[record] <= chains.short_limit[record]
    return min(1.0, max(new_words / _OWN_WORDS, _SHORT_TEXT * is_short))


@kernel
def is_unsigned(chains: Chains, record: int, latest: int) -> bool:
    """Whether a record has no author, and nor have most of a sample of those up to `latest`.

    Where most have one, a record without is from an account that is gone.
    """
    if chains.authors[record]:
        return False
    balance, end = 0, max(chains.oldest[latest] - 1, latest - _SAMPLED * _STRIDE)
    for other in range(latest, end, -_STRIDE):
        balance += 1 if chains.authors[other] else -1
    return balance <= 0


@kernel
def spacing(chains: Chains, record: int, newer: int, latest: int, window: int) -> float:
    """Unsigned records that come at one instant, like a batch of filings, count a third."""
    if not is_unsigned(chains, record, latest):
        return 1.0
    gap = chains.times[newer] - chains.times[record]
    return float(min(1.0, _AT_ONCE + (1 - _AT_ONCE) * gap / (_APART * window)))


@kernel
def share_passage(chains: Chains, x: int, y: int) -> bool:
    """Whether two members of one item lie in equal runs of items, as in a footer or a quotation."""
    one, other = chains.records[x], chains.records[y]
    left = min(x - chains.starts[one], y - chains.starts[other], _PASSAGE)
    right = min(chains.starts[one + 1] - x, chains.starts[other + 1] - y, _PASSAGE)
    back, on = 0, 1
    while back < left and chains.items[x - back - 1] == chains.items[y - back - 1]:
        back += 1
    while on < right and chains.items[x + on] == chains.items[y + on]:
        on += 1
    return back + on >= _PASSAGE
