"""Which emerging findings become alerts: those that begin a story, or give one a new turn."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from oddpair.alerting.finding import AlertMessage, first_of_each_record
from oddpair.alerting.lists import Interest
from oddpair.alerting.stories import LEAST_STRENGTH, STRENGTH, WATCHED_STRENGTH
from oddpair.alerting.topics import topic_of
from oddpair.counts.batch import Batch
from oddpair.counts.keys import PairKeys
from oddpair.detectors.base import Detector, Subject
from oddpair.detectors.emerging.discounts import discounted
from oddpair.detectors.emerging.evidence import Parameters
from oddpair.detectors.emerging.explanation import replayed_pair, replayed_word
from oddpair.detectors.emerging.rendering import StoryFinding, story_alert
from oddpair.detectors.emerging.routine import PastSurges
from oddpair.detectors.emerging.search import PAIRS_OF_A_RECORD, PairSearch, parameters_of
from oddpair.detectors.emerging.similar import SimilarFinding, similar_findings, texts_of
from oddpair.detectors.emerging.totals import PairTotals
from oddpair.detectors.emerging.words import WordFinding, member_floods, word_findings
from oddpair.detectors.spans import earliest_support
from oddpair.encode.times import NO_TIME
from oddpair.model.relations import Relation, Source

# What became of a finding is noted under these names, each with what `explain` says of it.
_OUTCOMES = {
    "told": "an alert has named {items}.",
    "joined": "the {subject} was strong enough, but joined a story that had already alerted.",
    "suppressed": "the {subject} was strong, but the budget or other stories held it back.",
}


class Emerging(Detector[StoryFinding]):
    """Alerts when a word, a pair or a kind of text comes far more often than it used to."""

    kind = "emerging"
    explains_words = True
    finding_type = StoryFinding
    state_type = PastSurges
    sources = "text", "basket"

    @cached_property
    def _totals(self) -> PairTotals:
        stream = self.context.stream
        return PairTotals(stream.counts.joints["words"], stream.windows["text"])

    @property
    def _floor(self) -> float:
        return LEAST_STRENGTH if self.context.rules.per_day else STRENGTH

    def find(self, batch: Batch) -> Iterator[StoryFinding]:
        context = self.context
        if batch.size and "words" in self.relations:
            yield from self._pairs_and_words(batch)
        # Baskets as a whole have the test of change.
        if batch.size and "basket" in self.relations and context.stream.counting.by:
            yield from member_floods(context, batch.size, *self._inputs("basket", batch))

    def _inputs(self, source: Source, batch: Batch) -> tuple[Interest, Parameters]:
        recent, interest = self.context.stream.windows[source], self.context.interest(source, batch)
        records = np.arange(recent.size - batch.size, recent.size)
        return interest, parameters_of(recent, records, self.context.scope, interest.muted_authors)

    def _pairs_and_words(self, batch: Batch) -> Iterator[StoryFinding]:
        context, recent = self.context, self.context.stream.windows["text"]
        joint, (interest, parameters) = (
            context.stream.counts.joints["words"],
            self._inputs("text", batch),
        )
        # A weak pair of words is seldom a story, so similar texts fill a budget in its place.
        yield from PairSearch(
            joint, self._totals, recent, batch.size, context.scope, interest, parameters
        ).findings(STRENGTH)
        # In a conversation, like texts are only people answering each other. So there it is words
        # that fill a budget.
        floors = np.where(parameters.participant_weights[-batch.size :] < 1, self._floor, STRENGTH)
        yield from word_findings(context, batch.size, interest, parameters, floors)

    def find_beside(self, batch: Batch) -> Iterable[SimilarFinding]:
        """Find similar texts. Shards have the same recent window, so they take records in turn."""
        if not batch.size or "words" not in self.relations:
            return ()
        context, recent, floor = self.context, self.context.stream.windows["text"], self._floor
        (interest, parameters), first = self._inputs("text", batch), recent.size - batch.size
        records = np.arange(first, recent.size)
        windows = parameters.windows[records]
        earliest = earliest_support(recent, records, context.scope, windows)
        is_own = context.stream.counts.joints["words"].share.has_rows(recent.first + records)
        is_own &= parameters.participant_weights[records] == 1
        own = np.flatnonzero(is_own & (earliest >= 0) & ~interest.is_muted_record)
        watched = recent.chains.records[recent.members(first, recent.size)][interest.members > 0]
        floors = np.where(np.isin(records, watched), min(floor, WATCHED_STRENGTH), floor)
        if not len(own):
            return ()
        texts = texts_of(recent, first, interest)
        found = similar_findings(
            recent, texts, records[own], earliest[own], floors[own], windows[own]
        )
        return (each for each in found if each.is_watched or each.strength > floor)

    def merge(self, findings: list[StoryFinding]) -> list[StoryFinding]:
        """Each shard has kept the strongest few of a record, so the strongest of all are here."""
        kept, extra = first_of_each_record(super().merge(findings), PAIRS_OF_A_RECORD)
        kept = super().merge(kept + [finding for finding in extra if finding.is_watched])
        return sorted(kept, key=lambda finding: (finding.record, -finding.strength))

    def alert(self, batch: Batch, findings: list[StoryFinding]) -> Iterator[AlertMessage]:
        context, outcomes = self.context, defaultdict[tuple[Relation, str], list[int]](list)
        offer = partial(context.stories.offer, scope=context.scope, per_day=context.rules.per_day)
        # Marks can raise a strength.
        least = -np.inf if context.weigher.marks.entries else self._floor
        for found in self._not_listed(findings):
            finding = discounted(found, context, self.state, least)
            time = int(batch.times[finding.record - batch.first])
            recent = context.stream.windows[source := finding.relation.source]
            if isinstance(found, WordFinding) and source == "text":
                self.state.add(replace(found, channels=finding.channels), recent)
            about = partial(topic_of, finding, recent, context.lists[source])
            pace = recent.pace_at(finding.record - recent.first, context.scope.fixed_window)
            if not (offered := offer(context.weighed(self.kind, finding), time, about, pace=pace)):
                continue
            outcome, story, topic = offered
            items = topic.items if topic else finding.items
            # A single word is noted as its pair with itself.
            words = items if topic or len(items) == 1 else ()
            pairs = np.array([*zip(words, words, strict=True), *combinations(items, 2)]).T
            outcomes[finding.relation, outcome] += PairKeys(ordered=False).of(list(pairs)).tolist()
            if topic:
                yield story_alert(context, finding, story, topic)
            elif outcome == "suppressed" and not story.was_suppressed:
                story.was_suppressed = True
                context.suppressed[self.kind] += 1
        for (relation, note), keys in outcomes.items():
            context.stream.notes.count(relation, note, keys)

    def _not_listed(self, findings: list[StoryFinding]) -> Iterator[StoryFinding]:
        """A word that is on the watch list by name has `Watched` to tell of it, and sooner."""
        lists = self.context.lists.get("text")
        named = {item for _, item in lists.watch.items()} if lists and findings else set()
        for finding in findings:
            if (
                not isinstance(finding, WordFinding)
                or finding.is_flood
                or finding.items[0] not in named
            ):
                yield finding

    def forget(self, cutoff: int) -> None:
        self.context.stories.forget(cutoff)

    def explain(self, subject: Subject) -> Iterator[str]:
        relation, stream, is_word = subject.relation, self.context.stream, len(subject.items) == 1
        if self.kind not in relation.alerts or relation.source != "text":
            return
        if outcome := stream.notes.first(relation, _OUTCOMES, subject.key):
            names = ("this word", "word") if is_word else ("these items together", "pair")
            yield _OUTCOMES[outcome].format(items=names[0], subject=names[1])
        elif relation.name not in self.relations:
            yield f"this kind of alert is off for {relation.name}."
        elif stream.watermark.now == NO_TIME:
            yield "the records have no times, so there are no windows."
        else:
            yield from (replayed_word if is_word else replayed_pair)(
                self.context, subject, self.state
            )
