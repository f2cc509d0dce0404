"""An emerging story as an alert that a person can read."""

import math
from collections import Counter
from itertools import combinations

import numpy as np

from oddpair.alerting.examples import MOST_EXAMPLES
from oddpair.alerting.finding import AlertMessage
from oddpair.alerting.stories import Story
from oddpair.alerting.topics import Topic
from oddpair.detectors.context import Context
from oddpair.detectors.emerging.routine import is_from_outside
from oddpair.detectors.emerging.search import PairFinding, by_rarity
from oddpair.detectors.emerging.similar import SimilarFinding
from oddpair.detectors.emerging.surges import count_joint_uses
from oddpair.detectors.emerging.words import WordFinding
from oddpair.detectors.rendering import alert_id, duration
from oddpair.encode.times import as_datetime
from oddpair.model.output import EmergingAlert, Window
from oddpair.model.scores import figures
from oddpair.model.wording import figure
from oddpair.runtime.arrays import Ints
from oddpair.sequence.chains import count_authors
from oddpair.sequence.recent import RecentWindow

StoryFinding = PairFinding | SimilarFinding | WordFinding


def story_alert(
    context: Context, finding: StoryFinding, story: Story, topic: Topic
) -> AlertMessage:
    recent = context.stream.windows[finding.relation.source]
    chains, record = recent.chains, finding.record - recent.first
    support = np.array(finding.support) - recent.first
    items, words = _spelt(context, recent, finding, topic.items)
    end = int(chains.times[record])
    pace, is_word = recent.pace_at(record, context.scope.fixed_window), len(finding.items) == 1
    start, first = int(chains.times[support[-1]]), int(support[-1])
    if not is_word:
        start = min(start, end - pace.window)
        first = int(max(np.searchsorted(chains.times[:record], start), chains.oldest[record]))
    members = recent.members(first, record + 1)
    is_use = ~chains.is_repeat[members]
    if is_flood := finding.is_flood:
        own = context.channels()
        channels = own.items[recent.first - own.first :]
        is_use &= channels[chains.records[members]] == channels[record]
    used = np.where(is_use, chains.items[members], -1)
    holding = [chains.records[members][used == item] for item in items]
    both = np.intersect1d(holding[0], holding[0 if is_word else 1]).astype(np.int64)
    size = record + 1 - first
    baseline = _earlier_rate(recent, finding, first, len(both)) * size
    if not isinstance(finding, SimilarFinding):
        baseline = finding.features.get("usual", baseline)
    # A word that is new is expected as if it had been seen once.
    least = size / max(1, recent.before + first)
    expected = max(baseline, least) if is_word else len(holding[0]) * len(holding[1]) / size
    records = support if isinstance(finding, SimilarFinding) else both
    authors = count_authors(chains, records)
    held = [set(support.tolist()).intersection(records.tolist()) for records in holding]
    is_raid = (
        pace.participant_weight < 1
        and not isinstance(finding, SimilarFinding)
        and is_from_outside(finding, recent)
    )
    alert = EmergingAlert(
        schema_version=1,
        id=alert_id("emerging", finding.record, story.id),
        kind="emerging",
        time=as_datetime(end),
        story=story.id,
        turn=story.alerts,
        pattern="word" if is_word else "pair" if isinstance(finding, PairFinding) else "similar",
        items=words,
        pairs=[
            (words[one], words[other])
            for one, other in combinations(range(len(items)), 2)
            if 2 * len(held[one] & held[other]) > len(support)
        ],
        relation=finding.relation.label,
        window=Window(start=as_datetime(start), end=as_datetime(end)),
        **figures(len(both), expected),
        marginals=list(map(len, holding)),
        baseline=baseline,
        records=len(records),
        authors=authors,
        copies=recent.duplicates_of(records, record),
        p_value=min(1.0, math.exp(-finding.evidence)),
        summary=_summary(
            finding,
            words,
            _extent(len(records), authors if chains.authors[records].any() else 0, end - start),
            baseline,
        )
        + " Most of its uses are elsewhere." * is_flood
        + " Most of them had not been taking part." * is_raid,
        examples=context.examples.show(recent, _spread(support, topic.title - recent.first), words),
    )
    return AlertMessage.of(finding.record, story.id, context.located(alert, recent.first + support))


def _earlier_rate(recent: RecentWindow, finding: StoryFinding, first: int, since: int) -> float:
    """Return the share of the records before `first` that hold the pair. `since` later ones do."""
    if not isinstance(finding, SimilarFinding):
        return max(0, finding.total - since) / max(1, recent.before + first)
    # Only a shard has the pair's joint count, so the recent window stands in for the stream.
    chains, record = recent.chains, finding.record - recent.first
    members = (np.array([next(recent.chain(record, item))]) for item in finding.items)
    oldest = chains.oldest[record : record + 1]
    total = int(count_joint_uses(chains, *by_rarity(recent, *members), oldest)[0])
    return (total - since) / max(1, first - int(oldest[0]))


def _spelt(
    context: Context, recent: RecentWindow, finding: StoryFinding, items: list[int]
) -> tuple[list[int], list[str]]:
    """Put the pair in its written order, and spell each item as most supporting records do."""
    members, details = finding.members(recent), recent.details
    own = {item: members[recent.chains.items[members] == item] for item in items}
    if len(finding.items) == 2:
        holding = (recent.chains.records[own[item]] for item in items[:2])
        _, ones, others = np.intersect1d(*holding, return_indices=True)
        if 2 * np.count_nonzero(own[items[1]][others] < own[items[0]][ones]) > len(ones):
            items = [items[1], items[0], *items[2:]]
    usual = [Counter(details.spellings[own[item]].tolist()).most_common(1) for item in items]
    spellings = context.stream.counts.vocabularies[recent.source].spellings
    return items, spellings.names(np.array([best[0][0] for best in usual]))


def _spread(support: Ints, title: int) -> list[int]:
    """Pick the title record, and then the first and the last of the others."""
    others = support[support != title]
    spread = np.linspace(len(others) - 1, 0, min(len(others), MOST_EXAMPLES - 1)).astype(int)
    return [title, *others[spread].tolist()]


def _summary(finding: StoryFinding, names: list[str], extent: str, usual: float) -> str:
    beside = f" (with {', '.join(others)})" if (others := names[len(finding.items) :]) else ""
    if isinstance(finding, WordFinding):
        before = f"where {figure(usual)} would be usual" if usual else "and was never seen before"
        before = "and was never seen there before" if finding.is_flood and not usual else before
        return f"“{names[0]}”{beside} surged to {extent}, {before}."
    subject = f"“{names[0]}” and “{names[1]}”{beside}"
    if isinstance(finding, SimilarFinding):
        count = int(finding.features["precedents"])
        before = f"against {count:,} such records before" if count > 1 else "as hardly ever before"
        return f"{subject} came up in similar words in {extent}, {before}."
    before = f"where {figure(usual)} would be usual" if usual else "and never did before"
    return f"{subject} met in {extent}, {before}."


def _extent(records: int, authors: int, length: int) -> str:
    by = f" by {authors:,} authors" if authors else ""
    return f"{records:,} records{by} within {duration(length)}"
