"""Putting the messages of several partitions in one order, by time."""

import heapq
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddpair.arrays import Ints

LOOKAHEAD = 5


def merge_order(times: Mapping[int, Ints], unfinished: Collection[int]) -> list[int]:
    """Return the partition to take each next message from, as far as that can be known.

    `times` are those of each partition's waiting messages. An `unfinished` partition has more on
    the broker, so the others wait for it. The order depends only on the messages still to come,
    so a restart anywhere in a backlog continues it unchanged.
    """
    keys = {
        partition: _keys(own, unfinished=partition in unfinished)
        for partition, own in times.items()
    }
    if not all(keys[partition] for partition in unfinished):
        return []
    heads = [(own[0], partition, 1) for partition, own in keys.items() if own]
    heapq.heapify(heads)
    order = []
    while heads:
        _, partition, taken = heads[0]
        order.append(partition)
        if taken < len(keys[partition]):
            heapq.heapreplace(heads, (keys[partition][taken], partition, taken + 1))
        elif partition in unfinished:
            break
        else:
            heapq.heappop(heads)
    return order


def _keys(times: Ints, *, unfinished: bool) -> Sequence[int]:
    """A message dated far after those behind it takes their time, so as not to hold them up."""
    if not unfinished:
        times = np.append(times, np.full(LOOKAHEAD, np.iinfo(np.int64).max))
    if len(times) <= LOOKAHEAD:
        return []
    following = np.sort(sliding_window_view(times[1:], LOOKAHEAD))[:, LOOKAHEAD // 2]
    return list(np.minimum(times[:-LOOKAHEAD], following).tolist())
