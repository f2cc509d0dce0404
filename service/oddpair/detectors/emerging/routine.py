"""What is routine in a conversation, whose regulars react to the same show all the time.

A word's surge is held against the conversation's own recent surges, of any word. If the last
20,000 records had k of them, it needs the evidence

    0.75 · median evidence of those surges · ln(1 + k)

since the largest of k draws from an exponential distribution is about ln k times their mean.
"""

import math
from statistics import median

import msgspec
import numpy as np

from oddpair.alerting.stories import STRENGTH
from oddpair.detectors.emerging.search import PairFinding
from oddpair.detectors.emerging.words import WordFinding
from oddpair.runtime.arrays import Ints
from oddpair.sequence.chains import Chains, count_uses
from oddpair.sequence.recent import RecentWindow

LATELY, _MOST_SURGES, _MARGIN = 20_000, 256, 0.75
_YOUNG, _PRESUMED = 8000, 60.0
"""Its first records have shown too few surges to go by, so this much evidence is ordinary."""
_STANDING = 0.003
"""A standing subject was in this share of the earlier records. It needs twice the evidence."""
_DRIFT = 2 / 3
"""A surge that takes this share of a window starts to be a drift, which needs up to twice too."""
_OUTSIDERS, _INSIDERS, _AROUND = 0.45, 0.7, 200
"""A crowd's share of regulars, over that of the other records in its span and the 200 before."""
_CHANCE, _CLEAR = 1.0, 2.0
"""Its shortfall of regulars, in standard errors. In a large community, most crowds have few."""
_FAMILIAR, _FAMILIAR_FACTOR = 0.001, 1.2
"""A word that was in this share of the earlier records draws newcomers of its own."""
_UNKNOWN = 0.00002
_EVERYDAY = 0.001
"""An everyday emoji was in this share of the earlier records."""
_EARNEST, _BANTER, _BANTER_WEIGHT = 0.2, 0.35, 0.25
"""Shares of records with an everyday emoji, and what a crowd counts from the second on."""
_ARRIVING, _GREETING, _GREETING_WEIGHT = 0.4, 0.6, 0.5
"""The same for a crowd from outside, which may only have come to greet the start of a show."""
_FRIENDLY_WEIGHT = 0.5
"""What regulars count who write to someone in banter, or to someone who is often addressed."""
_STRETCH, _STRIDE, _LEAST_PAST, _RECORD_PACE = 2000, 250, 8000, 1.3

Surging = PairFinding | WordFinding


class PastSurge(msgspec.Struct, array_like=True):
    """One word's surge among the regulars, whether or not it alerted."""

    item: int
    channels: list[int]
    first: int
    last: int
    """The records of its first and its latest finding."""
    evidence: float
    """The most that it had."""


class PastSurges(msgspec.Struct):
    """The stored state of the emerging detector."""

    latest: list[PastSurge] = []

    def add(self, finding: WordFinding, recent: RecentWindow) -> None:
        """Take note of a finding, unless it is weak, mere banter or mostly by outsiders."""
        if (
            finding.strength < STRENGTH
            or _regulars(finding, recent) < 0.5
            or finding.strength * _weight_of_tone(finding, recent, 1.0) < STRENGTH
        ):
            return
        for surge in reversed(self.latest):
            if surge.item == finding.items[0] and surge.last >= finding.support[-1]:
                surge.last, surge.evidence = finding.record, max(surge.evidence, finding.evidence)
                return
        item, record = finding.items[0], finding.record
        surge = PastSurge(item, finding.channels[:1], record, record, finding.evidence)
        self.latest = [*self.latest[1 - _MOST_SURGES :], surge]

    def ordinary_evidence(self, finding: Surging) -> float:
        """Return how much evidence a surge may well have, going by those before it began."""
        sizes = [
            surge.evidence
            for surge in self.latest
            if surge.first < finding.support[-1]
            and surge.last > finding.record - LATELY
            and surge.item not in finding.items
            and surge.channels == finding.channels[:1]
        ]
        seen = _MARGIN * median(sizes) * math.log1p(len(sizes)) if sizes else 0.0
        return max(seen, _PRESUMED) if finding.record < _YOUNG else seen


def allow_for_routine(
    finding: Surging, recent: RecentWindow, past: PastSurges, window: int
) -> Surging:
    """Discount banter, and a surge of an ordinary size. Mark a word's that recurs.

    A crowd from outside is never ordinary, nor is one that turns on a person, which no show
    explains. Nothing is while the stream is busier than ever.
    """
    regulars = _regulars(finding, recent)
    if _is_address(finding, recent):
        is_known = _earlier_share(finding, recent) >= _FAMILIAR
        tone = 1 - regulars if is_known else _earnestness(finding, recent, regulars)
        strength = finding.strength * max(_FRIENDLY_WEIGHT, tone)
        return msgspec.structs.replace(finding, strength=strength)
    finding = msgspec.structs.replace(finding, is_by_regulars=regulars >= 0.5)
    if _is_busiest(recent, finding.record - recent.first):
        return finding
    strength = finding.strength * _weight_of_tone(finding, recent, regulars)
    length = np.ptp(recent.chains.times[np.array(finding.support) - recent.first])
    is_standing = _earlier_share(finding, recent) >= _STANDING
    factor = 2.0 if is_standing else float(np.interp(length / window, [_DRIFT, 1], [1, 2]))
    if ordinary := past.ordinary_evidence(finding) * factor * regulars:
        strength = min(strength, STRENGTH * finding.evidence / ordinary)
    recurs = regulars > 0 and isinstance(finding, WordFinding) and finding.has_precedent
    return msgspec.structs.replace(finding, strength=strength, recurs=recurs)


def _is_address(finding: Surging, recent: RecentWindow) -> bool:
    """Whether people who can be told apart are all writing to one @name."""
    is_signed = recent.chains.authors[np.array(finding.support) - recent.first].any()
    return bool(is_signed and recent.are_names(np.array(finding.items)).any())


def is_from_outside(finding: Surging, recent: RecentWindow) -> bool:
    """Whether most of a crowd are known to be new, and more so than in the talk around it."""
    chains, support = recent.chains, np.array(finding.support) - recent.first
    is_new = chains.authors[support].any() and _newcomer_share(chains, support) > 0.5
    return bool(is_new and _regulars(finding, recent) < 1)


def _regulars(finding: Surging, recent: RecentWindow) -> float:
    """Return 1 for a crowd of regulars, and 0 for one from outside.

    Any talk has its newcomers, so the crowd's share of them is compared with that around it.
    """
    chains, support = recent.chains, np.array(finding.support) - recent.first
    start = max(chains.oldest[support[0]], support[-1] - _AROUND)
    is_other = np.ones(support[0] + 1 - start, np.bool_)
    is_other[support[support >= start] - start] = False
    others = start + np.flatnonzero(is_other)[::-1]
    usual = 1 - _newcomer_share(chains, others) if len(others) else 1.0
    share = 1 - _newcomer_share(chains, support)
    errors = (usual - share) * math.sqrt(len(support) / max(usual * (1 - usual), 0.01))
    ratio = share / max(usual, 0.01)
    ratio *= _FAMILIAR_FACTOR if _earlier_share(finding, recent) >= _FAMILIAR else 1
    at_least = np.interp(errors, [_CHANCE, _CLEAR], [1, 0])
    return float(max(at_least, np.interp(ratio, [_OUTSIDERS, _INSIDERS], [0, 1])))


def _earlier_share(finding: Surging, recent: RecentWindow) -> float:
    return (finding.total - len(finding.support)) / (finding.support[-1] - recent.forgotten)


def _newcomer_share(chains: Chains, support: Ints) -> float:
    """Of some records, newest first, the share whose authors were not taking part already."""
    back = chains.since_last_post[support]
    return float(np.mean((back == 0) | (back > support - chains.oldest[support[0]])))


def _weight_of_tone(finding: Surging, recent: RecentWindow, regulars: float) -> float:
    """A word that is new to the community is never mere banter."""
    is_new = _earlier_share(finding, recent) < _UNKNOWN
    return 1.0 if is_new else _earnestness(finding, recent, regulars)


def _earnestness(finding: Surging, recent: RecentWindow, regulars: float) -> float:
    """Return what a crowd counts, by how many of its records have an everyday emoji.

    People cheer and joke with those, and mostly leave them out when they complain or argue.
    """
    chains, members = recent.chains, finding.members(recent)[::-1]
    members = members[recent.are_symbols(members)]
    everyday, is_everyday = _EVERYDAY * (finding.record - recent.forgotten), dict[int, bool]()
    items, records = chains.items[members].tolist(), chains.records[members].tolist()
    for item, uses in zip(items, count_uses(chains, members).tolist(), strict=True):
        is_everyday.setdefault(item, uses - 1 >= everyday and item not in finding.items)
    holders = {record for item, record in zip(items, records, strict=True) if is_everyday[item]}
    share = len(holders) / len(finding.support)
    banter = np.interp(share, [_EARNEST, _BANTER], [1, _BANTER_WEIGHT])
    greeting = np.interp(share, [_ARRIVING, _GREETING], [1, _GREETING_WEIGHT])
    return float(min(greeting, max(banter, 1 - regulars)))


def _is_busiest(recent: RecentWindow, record: int) -> bool:
    """Whether the last 2,000 records came 1.3 times as fast as any 2,000 before them."""
    oldest = int(recent.chains.oldest[record])
    if record - oldest < _LEAST_PAST:
        return False
    times, apart = recent.chains.times[np.arange(record, oldest - 1, -_STRIDE)], _STRETCH // _STRIDE
    lengths = times[:-apart] - times[apart:]
    return bool(_RECORD_PACE * lengths[0] < lengths[apart:].min())
