"""`--by`: finding a word, or a member of baskets, that is usual elsewhere, and floods one channel.

The whole stream hardly changes then. So the test for single words is run again, on chains that
link only the word's uses in that channel, and that count only those.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddpair.counts.blocks import join
from oddpair.counts.channels import NO_CHANNEL
from oddpair.counts.table import Table
from oddpair.detectors.emerging.bursts import DENSE_RATIO, FEWEST, Items
from oddpair.runtime.arrays import Flags, Ints, rank, running_counts
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains
from oddpair.sequence.recent import RecentWindow

_WALK = 2048
"""How many of a word's latest uses, in any channel, the screen looks at."""


class _Uses(NamedTuple):
    """Members, each with how many records of its channel have had its item, up to its own."""

    members: Ints
    counts: Ints
    earliest: Ints


def channel_chains(
    recent: RecentWindow, size: int, channels: Ints, earlier: Table, items: Items
) -> Iterator[tuple[Chains, Items]]:
    """Yield those of `items` that may be flooding a channel, if any, with chains to test them on.

    `channels` has each record's, and `earlier` their counts before the last `size` records.
    """
    chains, own = recent.chains, recent.members(recent.size - size, recent.size)
    records = chains.records[own].astype(np.int64)
    keys, labels = rank(join(np.maximum(channels[records], 0), chains.items[own].astype(np.int64)))
    is_placed = channels[records] != NO_CHANNEL
    counts = np.zeros(len(records), np.int64)
    counts[is_placed] = running_counts(labels[is_placed], records[is_placed], earlier.get(keys))
    counts = counts[items.members - own.start]
    # Where a channel has most of a word's uses, the test on the whole stream does as well.
    tested = np.flatnonzero((counts >= FEWEST) & (2 * counts < chains.counts[items.members]))
    is_dense = np.zeros(len(tested), np.bool_)
    uses = _Uses(items.members[tested], counts[tested], items.earliest[tested])
    _screen(chains, channels, recent.before, uses, is_dense)
    if not len(tested := tested[is_dense]):
        return
    local = chains._replace(
        counts=np.zeros(len(chains.counts), np.int64),
        repeats=np.zeros(len(chains.repeats), np.int32),
        earlier_use=np.zeros(len(chains.earlier_use), np.int32),
    )
    _link(local, channels, items.members[tested], counts[tested])
    yield local, Items(items.members[tested], items.earliest[tested], items.floors[tested])


@kernel
def _screen(chains: Chains, channels: Ints, before: int, uses: _Uses, is_dense: Flags) -> None:
    """Flag the members that end a span with several times their channel's usual count."""
    for index in range(len(uses.members)):
        member, found = uses.members[index], 0
        record = chains.records[member]
        for _ in range(_WALK):
            if member < 0 or chains.records[member] < uses.earliest[index]:
                break
            start = chains.records[member]
            found += channels[start] == channels[record]
            expected = (uses.counts[index] - found) / (before + start) * (record - start + 1)
            is_dense[index] = found >= max(FEWEST, DENSE_RATIO * expected)
            if is_dense[index] or 2 * expected > max(found, FEWEST):
                break
            member = chains.earlier_use[member]


@kernel
def _link(local: Chains, channels: Ints, members: Ints, counts: Ints) -> None:
    """Fill in `counts` and `earlier_use` from these members back, within their channels."""
    for index in range(len(members) - 1, -1, -1):
        member, count, newer = members[index], counts[index], -1
        if local.counts[member]:
            continue  # A later member of the same word and channel has done it.
        channel = channels[local.records[member]]
        while member >= 0:
            if channels[local.records[member]] == channel:
                local.counts[member], local.earlier_use[member] = count, -1
                count -= 1
                if not local.is_repeat[member]:
                    if newer >= 0:
                        local.earlier_use[newer] = member
                    newer = member
            member = local.earlier[member]
