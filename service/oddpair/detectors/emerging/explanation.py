"""Why a word or a pair has not emerged: the detector's own test, run again on the recent window."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from oddpair.alerting.stories import STRENGTH
from oddpair.detectors.base import Subject
from oddpair.detectors.context import Context
from oddpair.detectors.emerging import bursts
from oddpair.detectors.emerging.discounts import discounted
from oddpair.detectors.emerging.evidence import FEWEST, WALK, Pairs
from oddpair.detectors.emerging.neighbours import Texts
from oddpair.detectors.emerging.rendering import StoryFinding
from oddpair.detectors.emerging.routine import PastSurges
from oddpair.detectors.emerging.search import (
    by_rarity,
    pair_finding,
    parameters_of,
    score_pairs,
)
from oddpair.detectors.emerging.similar import similar_findings
from oddpair.detectors.emerging.surges import window_counts
from oddpair.detectors.emerging.totals import without_repeats
from oddpair.detectors.emerging.words import burst_findings, earliest_for_words
from oddpair.detectors.spans import REACH, WARM_UP, earliest_support
from oddpair.encode.times import as_datetime
from oddpair.runtime.arrays import NO_INTS, Flags, Ints
from oddpair.sequence.recent import RecentWindow

_MOST_REPLAYED, _MOST_COMPARED = 5000, 500
_WARMING_UP = f"its records came in the stream's first {WARM_UP} windows, which are quiet."


def replayed_word(context: Context, subject: Subject, past: PastSurges) -> Iterator[str]:
    """Score the word at each of its recent uses, and tell of its strongest."""
    recent = _window(context)
    chains = recent.chains
    members = np.flatnonzero(chains.items[recent.members(0, recent.size)] == subject.items[0])
    yield from _left_out(
        recent, chains.records[members].astype(np.int64), ~chains.is_repeat[members]
    )
    members = members[~chains.is_repeat[members]][-_MOST_REPLAYED:]
    if len(members) < bursts.FEWEST:
        yield f"it needs {bursts.FEWEST} records, and the recent past has {len(members)}."
        return
    records = chains.records[members].astype(np.int64)
    parameters = parameters_of(recent, records, context.scope, context.lists["text"].muted_authors)
    earliest = earliest_for_words(context.scope, recent, records, parameters)
    if not len(warm := np.flatnonzero(earliest >= 0)):
        yield _WARMING_UP
        return
    items = bursts.Items(members[warm], earliest[warm], np.zeros(len(warm)))
    watched = items.members if subject.is_watched else NO_INTS
    found = list(burst_findings(recent, chains, parameters, items, watched))
    if not found:
        yield (
            f"it never came from {bursts.FEWEST} authors at {bursts.RATIO:.0f} times its rate, "
            "or it had done so as strongly before."
        )
        return
    best = _best(found, context, past)
    yield (
        f"it was strongest at {_time(recent, best)}, with {_verdict(best, context)} Each author "
        "who uses it in their own words adds about 1. In a conversation, regulars add less, and "
        "least if they are joking or if other words often surge as much. The posts of a campaign "
        "that has alerted add nothing."
    )


def _window(context: Context) -> RecentWindow:
    context.stream.keep_windows(["text", "columns"] if context.stream.counting.by else ["text"])
    return context.stream.windows["text"]


def _best(findings: Sequence[StoryFinding], context: Context, past: PastSurges) -> StoryFinding:
    """Return the finding that is strongest after its discounts, as an alert would have them."""
    first, *others = sorted(findings, key=lambda finding: -finding.strength)
    best = discounted(first, context, past)
    for finding in others:
        if finding.strength <= best.strength:
            break
        best = max(best, discounted(finding, context, past), key=attrgetter("strength"))
    return best


def _time(recent: RecentWindow, finding: StoryFinding) -> str:
    time = as_datetime(int(recent.chains.times[finding.record - recent.first]))
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _verdict(finding: StoryFinding, context: Context, least: float = 0.0) -> str:
    needed = context.stories.needed(context.rules.per_day, is_watched=finding.is_watched)
    strength = max(0.0, finding.strength)
    return f"a strength of {strength:.1f}; an alert now needs {max(needed, least):.1f}."


def _left_out(recent: RecentWindow, records: Ints, is_use: Flags) -> Iterator[str]:
    if duplicates := recent.duplicates_of(records, recent.size):
        copies, were = ("copy", "was") if duplicates == 1 else ("copies", "were")
        yield f"{duplicates:,} {copies} of its recent records {were} left out."
    if repeats := np.count_nonzero(~is_use):
        were = "was" if repeats == 1 else "were"
        yield f"{repeats:,} of its recent records {were} passed over, as floods, commands or muted."


def replayed_pair(context: Context, subject: Subject, past: PastSurges) -> Iterator[str]:
    """Score the pair at each recent record that holds it, and tell of its strongest."""
    recent = _window(context)
    chains = recent.chains
    items = chains.items[recent.members(0, recent.size)]
    ones, others = (np.flatnonzero(items == item) for item in subject.items)
    shared, at, other_at = np.intersect1d(
        chains.records[ones], chains.records[others], return_indices=True
    )
    records, last = shared.astype(np.int64), slice(-_MOST_REPLAYED, None)
    is_use = ~(chains.is_repeat[ones[at]] | chains.is_repeat[others[other_at]])
    yield from _left_out(recent, records, is_use)
    members = by_rarity(recent, ones[at][is_use][last], others[other_at][is_use][last])
    yield _as_pair(context, subject, past, records[is_use][last], members)
    yield from _as_similar_texts(context, subject, past, records[-_MOST_COMPARED:])


def _as_similar_texts(
    context: Context, subject: Subject, past: PastSurges, records: Ints
) -> Iterator[str]:
    recent, muted = _window(context), context.lists["text"].muted_authors
    parameters = parameters_of(recent, records, context.scope, muted)
    windows = parameters.windows[records]
    earliest = earliest_support(recent, records, context.scope, windows)
    tested = (earliest >= 0) & (parameters.participant_weights[records] == 1)
    records, earliest, windows = records[tested], earliest[tested], windows[tested]
    levels = np.full(len(recent.chains.items), int(subject.is_watched))
    texts = Texts(recent.chains, recent.stems, recent.before, 0, levels, muted)
    floors = np.zeros(len(records))
    if found := list(similar_findings(recent, texts, records, earliest, floors, windows)):
        best = _best(found, context, past)
        yield (
            f"at {_time(recent, best)}, one of its records was among {len(best.support)} similar "
            f"ones, with {_verdict(best, context)}"
        )


def _as_pair(
    context: Context,
    subject: Subject,
    past: PastSurges,
    records: Ints,
    members: tuple[Ints, Ints],
) -> str:
    if len(records) < FEWEST:
        return f"it needs {FEWEST} records, and the recent past has {len(records)}."
    recent = _window(context)
    chains, muted = recent.chains, context.lists["text"].muted_authors
    parameters = parameters_of(recent, records, context.scope, muted)
    earliest = earliest_support(recent, records, context.scope, parameters.windows[records])
    if not len(warm := np.flatnonzero(earliest >= 0)):
        return _WARMING_UP
    totals = subject.row.observed - np.arange(len(records))[::-1]
    totals = without_repeats(chains, *members, totals)
    floors = np.full(len(warm), -np.inf)
    pairs = Pairs(members[0][warm], members[1][warm], totals[warm], earliest[warm], floors)
    in_window = window_counts(chains, parameters, pairs.rarer, pairs.commoner, pairs.earliest)
    scores = score_pairs(chains, parameters, pairs, in_window)
    if not scores.sizes.any():
        authors = chains.authors[records]
        known = f" by {len(set(authors)):,} author(s)" if authors.all() else ""
        return (
            f"of its {len(records):,} recent records{known}, no {FEWEST} by different, "
            f"unmuted authors came within {REACH} windows and {WALK} uses of each item."
        )
    found = [
        pair_finding(recent, pairs, scores, pair, is_watched=subject.is_watched)
        for pair in np.flatnonzero(scores.sizes).tolist()
    ]
    best = _best(found, context, past)
    # A budget does not lower the threshold for pairs.
    verdict = _verdict(best, context, 0.0 if subject.is_watched else STRENGTH)
    return (
        f"it was strongest at {_time(recent, best)}, with {len(best.support)} supporting records "
        f"and {verdict} Like wording, earlier bursts of the pair, and items that are each common "
        "just then all lower it."
    )
