"""`--by`: telling a story in a channel from a channel that has only become busy.

When a game starts, all the words of its thread rise in the whole stream. So a finding that lies
mostly in one channel is weighed again, against that channel's own records.
"""

import numpy as np
from msgspec.structs import replace

from oddpair.detectors.emerging.bursts import DENSE_RATIO
from oddpair.detectors.emerging.rendering import StoryFinding
from oddpair.detectors.emerging.similar import SimilarFinding
from oddpair.model.scores import surge_evidence
from oddpair.sequence.channels import RecentChannels
from oddpair.sequence.recent import RecentWindow

_BUSIER = 2.0
"""A channel is busy at so many times its usual share of the stream."""
_LEAST_PAST, _PADDING = 500, 50


def allow_for_traffic(
    finding: StoryFinding, recent: RecentWindow, channels: RecentChannels
) -> StoryFinding:
    """Note a finding's channels. In a busy one, lower its strength to what it has there.

    Its `usual` feature is then its count at the channel's earlier rate.
    """
    support = np.array(finding.support)
    own = [int(channels.items[at - channels.first]) for at, _ in channels.shares(support)]
    finding = replace(finding, channels=own)
    if not (span := channels.main_span(support)):
        return finding
    share = span.records / (span.last + 1 - span.first)
    if share * (span.first - recent.forgotten) < _BUSIER * span.earlier:
        return finding
    if span.earlier < _LEAST_PAST:
        return replace(finding, strength=0.0)
    # At worst, all its earlier records were in this channel.
    earlier = max(0, _total(finding, recent) - len(finding.support))
    expected = (earlier + 1) / span.earlier * (span.records + _PADDING)
    evidence = surge_evidence(span.held, expected) if span.held >= DENSE_RATIO * expected else 0.0
    return replace(
        finding,
        strength=min(finding.strength, evidence),
        evidence=min(finding.evidence, evidence),
        features={**finding.features, "usual": earlier / span.earlier * span.records},
    )


def _total(finding: StoryFinding, recent: RecentWindow) -> int:
    """Similar texts have no count of their own, so that of their rarer word stands in."""
    if not isinstance(finding, SimilarFinding):
        return finding.total
    members = (next(recent.chain(finding.record - recent.first, item)) for item in finding.items)
    return int(min(recent.chains.counts[member] for member in members))
