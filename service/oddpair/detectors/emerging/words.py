"""Finding single words that emerge: a name that is piled on, new slang, an old word that surges."""

from collections.abc import Iterator

import numpy as np

from oddpair.alerting.finding import Finding
from oddpair.alerting.lists import Interest
from oddpair.alerting.stories import WATCHED_STRENGTH, Scope
from oddpair.counts.share import WHOLE
from oddpair.detectors.context import Context
from oddpair.detectors.emerging.bursts import (
    FEWEST,
    NATS_PER_RECORD,
    WALK,
    Bursts,
    Items,
    weigh_items,
)
from oddpair.detectors.emerging.evidence import Parameters
from oddpair.detectors.emerging.floods import channel_chains
from oddpair.detectors.emerging.support import holds
from oddpair.detectors.spans import earliest_support
from oddpair.model.relations import RELATIONS
from oddpair.runtime.arrays import Floats, Ints
from oddpair.runtime.compiled import kernel
from oddpair.sequence.chains import Chains, count_uses
from oddpair.sequence.recent import RecentWindow

REACH, CONVERSATION_REACH = 2, 1
"""The longest span, in windows."""
_RELATIONS = {"text": RELATIONS["words"], "basket": RELATIONS["basket"]}


class WordFinding(Finding, kw_only=True, tag=True):
    """One word that many authors have just used, far above its past rate."""

    total: int
    """How many records of the whole stream, or of a flooded channel, hold it, without repeats."""
    evidence: float
    has_precedent: bool
    """Whether the word has had nearly as large a burst before."""

    @property
    def order_in_record(self) -> tuple[float, int]:
        return -self.strength, -2 - 2 * self.items[0] - self.is_flood


def word_findings(
    context: Context, size: int, interest: Interest, parameters: Parameters, floors: Floats
) -> Iterator[WordFinding]:
    """Yield the words of the last `size` records that are stronger than their records' `floors`."""
    recent = context.stream.windows["text"]
    items, watched = _items_to_test(context, recent, size, interest, parameters, floors)
    yield from burst_findings(recent, recent.chains, parameters, items, watched)
    for local, flooding in _floods(context, recent, size, items):
        yield from burst_findings(recent, local, parameters, flooding, watched)


def member_floods(
    context: Context, size: int, interest: Interest, parameters: Parameters
) -> Iterator[WordFinding]:
    """Yield the members of the last `size` baskets that flood a channel."""
    recent, floors = context.stream.windows["basket"], np.zeros(size)
    items, watched = _items_to_test(context, recent, size, interest, parameters, floors)
    for local, flooding in _floods(context, recent, size, items):
        # A basket has no wording to vary: it passes for a short text, and then counts in full.
        local = local._replace(short_limit=np.full_like(local.short_limit, len(local.items)))
        for found in burst_findings(recent, local, parameters, flooding, watched):
            found.strength = min(found.evidence, NATS_PER_RECORD * len(found.support))
            yield found


def _items_to_test(
    context: Context,
    recent: RecentWindow,
    size: int,
    interest: Interest,
    parameters: Parameters,
    floors: Floats,
) -> tuple[Items, Ints]:
    """Return this shard's items of the last `size` records, and the members that are watched."""
    share = context.stream.counts.joints[_RELATIONS[recent.source].name].share
    chains, first = recent.chains, recent.size - size
    earliest = earliest_for_words(context.scope, recent, np.arange(first, recent.size), parameters)
    earliest[interest.is_muted_record] = -1
    own = recent.members(first, recent.size)
    earliest = earliest[chains.records[own] - first]
    is_tested = (earliest >= 0) & (interest.members >= 0) & ~chains.is_repeat[own]
    is_tested &= chains.counts[own] >= FEWEST
    if share != WHOLE:
        is_tested &= share.has_rows(chains.items[own].astype(np.int64))
    members, is_watched = own.start + np.flatnonzero(is_tested), interest.members[is_tested] > 0
    floors = floors[chains.records[members] - first]
    floors = np.where(is_watched, np.minimum(floors, WATCHED_STRENGTH), floors)
    return Items(members, earliest[is_tested], floors), members[is_watched]


def _floods(
    context: Context, recent: RecentWindow, size: int, items: Items
) -> Iterator[tuple[Chains, Items]]:
    if (earlier := context.stream.counts.by_channel.get(recent.source)) is not None:
        channels = context.channels()
        own = channels.items[recent.first - channels.first :]
        yield from channel_chains(recent, size, own, earlier, items)


def burst_findings(
    recent: RecentWindow,
    chains: Chains,
    parameters: Parameters,
    items: Items,
    watched: Ints,
) -> Iterator[WordFinding]:
    """Weigh some items on the window's own `chains`, or on those of single channels."""
    members = items.members
    are_names = parameters.participant_weights[chains.records[members]] < 1
    are_names[are_names] = recent.are_names(chains.items[members[are_names]])
    bursts = weigh_items(chains, parameters, items, are_names)
    found = _new_bursts(recent, members, bursts)
    traits = np.isin(members[found], watched), count_uses(chains, members[found])
    for index, is_watched, total in zip(*(each.tolist() for each in (found, *traits)), strict=True):
        member = int(members[index])
        own = _support(chains, member, int(bursts.firsts[index]), parameters.muted_authors)
        support = (recent.first + own).tolist()
        yield WordFinding(
            relation=_RELATIONS[recent.source],
            record=support[0],
            items=(int(chains.items[member]),),
            strength=float(bursts.strength[index]),
            support=support,
            is_watched=is_watched,
            is_flood=chains is not recent.chains,
            total=total,
            evidence=float(bursts.evidence[index]),
            has_precedent=bool(bursts.has_precedent[index]),
        )


def earliest_for_words(
    scope: Scope, recent: RecentWindow, records: Ints, parameters: Parameters
) -> Ints:
    reach = np.where(parameters.participant_weights[records] < 1, CONVERSATION_REACH, REACH)
    return earliest_support(recent, records, scope, parameters.windows[records], reach)


def _new_bursts(recent: RecentWindow, members: Ints, bursts: Bursts) -> Ints:
    """Return which items have a burst. An emoji's is news only if it has no precedent."""
    found = np.flatnonzero(bursts.firsts >= 0)
    again = found[bursts.has_precedent[found]]
    return np.setdiff1d(found, again[recent.are_symbols(members[again])])


@kernel(refcounts=True)
def _support(chains: Chains, member: int, first: int, muted_authors: Ints) -> Ints:
    """Return each unmuted author's latest record in a span, newest first."""
    records, authors, size = np.empty(WALK, np.int64), np.empty(WALK, np.int64), 0
    while member >= first:
        author = chains.authors[chains.records[member]]
        if not (author and author in authors[:size]) and not holds(muted_authors, author):
            records[size], authors[size], size = chains.records[member], author, size + 1
        member = chains.earlier_use[member]
    return records[:size]
