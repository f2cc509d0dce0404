"""What the latest records say of a stream: how fast it runs, and whether it is a conversation.

Both are measured at fixed record numbers, on the records before, so batches cannot change them.
"""

import math
from typing import NamedTuple

import numpy as np

from oddpair.encode.times import NO_TIME
from oddpair.runtime.arrays import Floats, Ints, run_starts
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains, count_authors

HOUR = 3_600_000
FEWEST_RECORDS, MOST_RECORDS = 125, 2000
"""The window is an hour, unless an hour would usually have fewer records than this, or more."""
RECORDS_PER_ALERT = 500
LONGEST_STEP, STEPS_IN_SAMPLE = 2048, 4
LEAST_WEIGHT, SMALL_ROOM = 0.15, 30
"""A participant's record counts 30 over the number of authors, but at least 0.15."""
_PARTS = 8
_NEAR, _RARE, _LEAST_RARE = 0.01, 6, 0.1
_ECHO_RECORDS = 4096
"""A smaller sample may hold only a few moments, and then it can show no echo."""
_FEW_WORDS, _SOME, _MOST, _UNEVEN = 3, 0.15, 0.5, 0.47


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


def measure(chains: Chains, sample: slice, window: int | None, *, is_text: bool) -> StreamPace:
    """Measure the pace on a run of records. A `window` that is given is kept."""
    records = np.arange(sample.start, sample.stop)
    authors = count_authors(chains, records) if is_text and _is_conversation(chains, sample) else 0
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
    has_regulars, is_casual = bool(3 * participants > len(back)), _is_casual(chains, sample)
    if has_regulars and is_casual and 2 * half < _ECHO_RECORDS:
        return True
    # Among short texts with few rare words, those of a few stories would pass for an echo.
    fewest = 0 if has_regulars else _LEAST_RARE * (sample.stop - sample.start)
    return (has_regulars or is_casual) and _has_echo(chains, sample, fewest)


def _is_casual(chains: Chains, sample: slice) -> bool:
    """Whether most texts have only a few words, or such texts are mixed with far longer ones.

    Titles and headlines are all of about one length, and articles are never so short.
    """
    sizes = np.diff(chains.starts[sample.start : sample.stop + 1])
    if not len(sizes := sizes[sizes > 0]):
        return False
    needed = _SOME if np.log1p(sizes).std() >= _UNEVEN else _MOST
    return bool(np.mean(sizes <= _FEW_WORDS) >= needed)


def _has_echo(chains: Chains, sample: slice, fewest: float) -> bool:
    """Whether authors take up each other's rare words far sooner than in a shuffled stream.

    If n records are placed at random, each gap between them is under a share s of the sample with
    a chance of about n · s. It takes `fewest` such gaps.
    """
    members = slice(chains.starts[sample.start], chains.starts[sample.stop])
    uses = np.sort(chains.items[members].astype(np.int64) << 32 | chains.records[members])
    items, records = uses >> 32, uses & 0xFFFFFFFF
    counts, authors = np.diff(run_starts(items)), chains.authors[records]
    counts = np.repeat(counts, counts)[1:]
    is_other = (authors[1:] != authors[:-1]) | (authors[1:] == 0)
    follows = (np.diff(items) == 0) & (counts <= _RARE) & is_other
    soon = np.count_nonzero(np.diff(records)[follows] <= _NEAR * (sample.stop - sample.start))
    by_chance = _NEAR * counts[follows].sum()
    return bool(
        len(counts[follows]) >= fewest and soon > 1.2 * by_chance + 2 * math.sqrt(by_chance) + 3
    )
