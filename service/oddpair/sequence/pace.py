"""What the latest records say of a stream: how fast it runs, and whether it is a conversation.

Both are measured at fixed record numbers, on the records before, so batches cannot change them.
"""

import math
from typing import NamedTuple

import numpy as np

from oddpair.encode.times import NO_TIME
from oddpair.runtime.arrays import Floats, Ints, run_starts
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains

HOUR = 3_600_000
FEWEST_RECORDS, MOST_RECORDS = 125, 2000
"""The window is an hour, unless an hour would usually have fewer records than this, or more."""
RECORDS_PER_ALERT = 500
LONGEST_STEP, STEPS_IN_SAMPLE = 2048, 4
LEAST_WEIGHT, SMALL_ROOM = 0.15, 30
"""A participant's record counts 30 over the number of authors, but at least 0.15."""
_PARTS = 8
_NEAR, _RARE = 0.01, 6


class StreamPace(NamedTuple):
    """A stream's scales at one record."""

    window: int
    """How long `now` is, in milliseconds."""
    spacing: float
    """Without a budget, stories may alert once in so many milliseconds."""
    participant_weight: float = 1.0
    """How much a participant's record counts. It is under 1 only in a conversation."""


class Paces(NamedTuple):
    """Two fields of `StreamPace`, for many records."""

    windows: Ints
    participant_weights: Floats


@kernel
def sample_of(record: int, oldest: int, before: int) -> tuple[int, int]:
    """Return where the sample for a record of the recent window ends, and its greatest length.

    The pace is measured more often for a record that sees few earlier ones. Its sample then lies
    in its sight, and so is the same after a restart.
    """
    step = LONGEST_STEP
    while step > 1 and step * (STEPS_IN_SAMPLE + 1) > record - oldest:
        step //= 2
    length = STEPS_IN_SAMPLE * (step if before + oldest else LONGEST_STEP)
    return record - (before + record) % step, length


@kernel(refcounts=True)
def samples_of(records: Ints, oldest: Ints, before: int) -> tuple[Ints, Ints]:
    ends, lengths = np.empty(len(records), np.int64), np.empty(len(records), np.int64)
    for at in range(len(records)):
        ends[at], lengths[at] = sample_of(records[at], oldest[at], before)
    return ends, lengths


def measure(chains: Chains, sample: slice, window: int | None) -> StreamPace:
    """Measure the pace on a run of records. A `window` that is given is kept."""
    authors = len(np.unique(chains.authors[sample])) if _is_conversation(chains, sample) else 0
    weight = min(1.0, max(LEAST_WEIGHT, SMALL_ROOM / authors)) if authors else 1.0
    if window or not (gap := _usual_gap(chains.times[sample])):
        return StreamPace(window or HOUR, window or HOUR, weight)
    window = max(1, round(min(max(HOUR, FEWEST_RECORDS * gap), MOST_RECORDS * gap)))
    return StreamPace(window, min(window, RECORDS_PER_ALERT * gap), weight)


def _usual_gap(times: Ints) -> float:
    """The mean time between records, without the slowest eighth, which may hold an outage."""
    times = times[times != NO_TIME]
    if len(times) <= _PARTS:
        return 0.0
    edges = np.linspace(0, len(times) - 1, _PARTS + 1).astype(np.int64)
    gaps = np.sort(np.diff(times[edges]) / np.diff(edges))
    return float(gaps[:-1].mean() or gaps.mean())


def _is_conversation(chains: Chains, sample: slice) -> bool:
    # The first half serves as the past of the second.
    half = (sample.stop - sample.start) // 2
    back = chains.since_last_post[sample][half:]
    participants = np.count_nonzero((back > 0) & (back <= half + np.arange(len(back))))
    return bool(3 * participants > len(back)) and _has_echo(chains, sample)


def _has_echo(chains: Chains, sample: slice) -> bool:
    """Whether authors take up each other's rare words far sooner than in a shuffled stream.

    If n records are placed at random, each gap between them is under a share s of the sample with
    a chance of about n · s.
    """
    members = slice(chains.starts[sample.start], chains.starts[sample.stop])
    uses = np.sort(chains.items[members].astype(np.int64) << 32 | chains.records[members])
    items, records = uses >> 32, uses & 0xFFFFFFFF
    counts, authors = np.diff(run_starts(items)), chains.authors[records]
    counts = np.repeat(counts, counts)[1:]
    follows = (np.diff(items) == 0) & (counts <= _RARE) & (authors[1:] != authors[:-1])
    soon = np.count_nonzero(np.diff(records)[follows] <= _NEAR * (sample.stop - sample.start))
    by_chance = _NEAR * counts[follows].sum()
    return bool(soon > 1.2 * by_chance + 2 * math.sqrt(by_chance) + 3)
