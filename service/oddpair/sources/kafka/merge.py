"""Putting the messages of several partitions in one order, by time."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddpair.runtime.arrays import NO_INTS, Flags, Ints, starts_of
from oddpair.runtime.compiled import kernel

LOOKAHEAD = 5
_HOUR = 3_600_000


class _Queues(NamedTuple):
    """The waiting messages of every partition, end to end."""

    times: Ints
    keys: Ints
    """What they are merged by."""
    lowest: Ints
    """The lowest time from each message to the last of its partition."""
    heads: Ints
    ends: Ints
    """Where each partition's next message is, and where those end whose keys are known."""
    is_unfinished: Flags


def merge_order(times: Mapping[int, Ints], unfinished: Collection[int]) -> list[int]:
    """Return the partition to take each next message from, as far as that can be known.

    `times` are those of each partition's waiting messages. An `unfinished` partition has more on
    the broker, so the others wait for it. The order depends only on the messages still to come,
    so a restart anywhere in a backlog continues it unchanged, unless a run of them is misdated.
    """
    numbers = sorted(times)
    waiting, is_unfinished = [times[n] for n in numbers], np.isin(numbers, list(unfinished))
    starts = starts_of(np.array(list(map(len, waiting))))
    queues = _Queues(
        np.concatenate(waiting),
        np.concatenate(list(map(_keys, waiting))),
        np.concatenate([np.minimum.accumulate(own[::-1])[::-1] for own in waiting]),
        starts[:-1].copy(),
        starts[1:] - LOOKAHEAD * is_unfinished,
        is_unfinished,
    )
    is_known = queues.heads < queues.ends
    if not is_known.any() or not is_known[is_unfinished].all():
        return []
    order, reached = np.empty(starts[-1], np.int64), queues.keys[queues.heads[is_known]].min()
    return list(np.array(numbers)[order[: _merge(queues, reached, order)]].tolist())


def _keys(times: Ints) -> Ints:
    """A message dated far after those behind it takes their time, so as not to hold them up."""
    if not len(times):
        return NO_INTS
    later = np.append(times[1:], np.full(LOOKAHEAD, np.iinfo(np.int64).max))
    medians: Ints = np.sort(sliding_window_view(later, LOOKAHEAD))[:, LOOKAHEAD // 2]
    return np.minimum(times, medians)


@kernel
def _merge(queues: _Queues, reached: int, order: Ints) -> int:
    """Fill `order` until an unfinished partition runs out, and return how far it is filled."""
    keys, heads, ends = queues.keys, queues.heads, queues.ends
    for queue in range(len(heads)):
        _pull_back(queues, queue, reached)
    for size in range(len(order)):
        best = -1
        for queue in range(len(heads)):
            if heads[queue] < ends[queue] and (best < 0 or keys[heads[queue]] < keys[heads[best]]):
                best = queue
        reached, order[size] = max(reached, keys[heads[best]]), best
        heads[best] += 1
        if heads[best] == ends[best] and queues.is_unfinished[best]:
            return size + 1
        _pull_back(queues, best, reached)
    return len(order)


@kernel
def _pull_back(queues: _Queues, queue: int, reached: int) -> None:
    """Let a run that jumps ahead pass now, if its partition then returns to about `reached`."""
    first, end = queues.heads[queue], queues.ends[queue]
    if first >= end or queues.keys[first] - reached <= _HOUR:
        return
    step = queues.keys[first] - reached
    if 2 * (queues.lowest[first] - reached) >= step:
        return
    for back in range(first, end + LOOKAHEAD * queues.is_unfinished[queue]):
        if abs(queues.times[back] - reached) < step // 2:
            for index in range(first, min(back, end)):
                queues.keys[index] = reached
            return
