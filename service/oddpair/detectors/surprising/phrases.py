"""`surprising` in text: set phrases while a stream is young or has no times, and then new ones."""

import math
from collections.abc import Iterator
from itertools import groupby, islice
from operator import attrgetter

import numpy as np

from oddpair.alerting.examples import earlier_records
from oddpair.alerting.finding import AlertMessage, TupleFinding
from oddpair.alerting.lists import Interest
from oddpair.counts.batch import Batch
from oddpair.counts.blocks import Run
from oddpair.counts.counts import Updates
from oddpair.detectors.base import Subject
from oddpair.detectors.rendering import tuple_alert
from oddpair.detectors.surprising import novelty
from oddpair.detectors.surprising.crossings import CROSSED
from oddpair.detectors.surprising.detector import BOILERPLATE, Surprising
from oddpair.detectors.surprising.style import Style, is_label, is_name_and_word, style_of
from oddpair.detectors.surprising.told import Told
from oddpair.detectors.surprising.wording import (
    are_enough,
    independent_uses,
    is_template,
    is_unspaced,
    whole_phrase,
)
from oddpair.encode.times import NO_TIME, as_datetime
from oddpair.model.output import SurprisingAlert
from oddpair.model.relations import RELATIONS
from oddpair.runtime.arrays import Flags, Ints
from oddpair.settings.units import DAY

YOUNG_RECORDS = 8000
"""With fewer records than this, every phrase is too recent to be told from a new one."""
_SLOW_RECORDS, _SLOW_AGE = 2000, 30 * DAY
"""A slow stream has enough of a past with fewer records, once it is this old."""
_LABEL_USES = 20
_KNOWN = 4
"""A name is known if it has so many times the uses of a phrase that it begins."""

# The notes of a new phrase. The first holds the record of its alert, plus one.
COINED, REPEATED, SAME_NEWS, UNAFFORDED = "new", "new-repeated", "new-again", "new-over-budget"
NOTICES, LATE, DESCRIPTION = "new-notices", "new-late", "new-description"
_HELD_BACK = {
    UNAFFORDED: "the budget or the marks held it back",
    SAME_NEWS: "a phrase with one of its words, or most of its records, had just alerted",
    REPEATED: "too few of its uses were worded differently, by several authors",
    LATE: f"it is a name, and had been in use for over {novelty.NAME_DAYS} days",
    DESCRIPTION: "it is a known name and a plain word, which only describe a story",
    NOTICES: "most of its uses were in notices that capitalise every word",
}


class NewlySurprising(Surprising):
    """`Surprising`, where a stream of dated text is told of new phrases in place of set ones.

    The finding of a new phrase has its uses as `support`. That of a set phrase has none.
    """

    state_type = Told

    def rescore(self, updates: Updates) -> Iterator[TupleFinding]:
        if not updates.relation.adjacent:
            yield from super().rescore(updates)
            return
        batch, interest = updates.batch, self.context.interest("text", updates.batch)
        is_young = self._is_young(batch.first + np.arange(batch.size), batch.times)
        is_set = self._tells_set_phrases(batch, is_young)[updates.records]
        if interest.tokens.any():
            is_set |= _levels(updates, interest).max(axis=0) > 0
        if updates.relation.name in self.context.rules.set_phrases:
            yield from super().rescore(updates)
        elif is_set.any():
            yield from super().rescore(_part(updates, is_set))
        observed, is_open = updates.observed, ~is_young & ~interest.is_muted_record
        is_due = (observed >= novelty.FEWEST_USES) & (observed <= novelty.MOST_USES)
        due = _part(updates, is_due & is_open[updates.records])
        levels = _levels(due, interest)
        if (is_heard := levels.min(axis=0) >= 0).any():
            yield from self._new_phrases(_part(due, is_heard), levels.max(axis=0)[is_heard] > 0)

    def alert(self, batch: Batch, findings: list[TupleFinding]) -> Iterator[AlertMessage]:
        if not self._has_phrases:
            yield from super().alert(batch, findings)
            return
        # Both spend one budget, so they take their turns in the order of the records.
        for _, group in groupby(findings, attrgetter("record")):
            own = list(group)
            if crossings := [finding for finding in own if not finding.support]:
                yield from super().alert(batch, crossings)
            for finding in own:
                if finding.support:
                    yield from self._new_phrase_alert(batch, finding)

    @property
    def _has_phrases(self) -> bool:
        return any(RELATIONS[name].adjacent for name in self.relations)

    def _objection(self, batch: Batch, finding: TupleFinding, together: int) -> str | None:
        """A young stream's set phrases are not those of its forms, unless they were asked for."""
        relation, time = finding.relation, batch.times[finding.record - batch.first]
        is_asked = finding.is_watched or relation.name in self.context.rules.set_phrases
        if relation.adjacent and not is_asked and time != NO_TIME:
            recent = self.context.stream.windows["text"]
            uses, items = self._latest_uses(finding), finding.items
            is_form = is_label(recent, uses, items) or is_template(recent, uses, items)
            if is_form or not self._style(uses, finding).is_prose:
                return BOILERPLATE
        return super()._objection(batch, finding, together)

    def _latest_uses(self, finding: TupleFinding) -> list[int]:
        recent = self.context.stream.windows["text"]
        record = finding.record - recent.first
        earlier = earlier_records(recent, record, list(finding.items), finding.relation)
        return [record, *islice(earlier, _LABEL_USES)]

    def _whole(self, name: str, uses: list[int]) -> str:
        stream, words = self.context.stream, name.split(" ")
        shown = self.context.examples.show(stream.windows["text"], uses, words)
        texts = [each.excerpt or "" for each in shown]
        return whole_phrase(words, texts, frozenset(stream.identity.stop_words))

    def _style(self, uses: list[int], finding: TupleFinding) -> Style:
        return style_of(self.context.stream.windows["text"], uses, finding.items)

    def _tells_set_phrases(self, batch: Batch, is_young: Flags) -> Flags:
        """Those of a young stream, unless it is a conversation, where all know them already."""
        if not is_young.any():
            return is_young
        recent = self.context.stream.windows["text"]
        records = np.arange(recent.size - batch.size, recent.size)
        weights = recent.paces(records, self.context.scope.fixed_window).participant_weights
        return np.asarray(is_young & (weights == 1))

    def describe(self, finding: TupleFinding, name: str) -> str:
        if not finding.relation.adjacent:
            return super().describe(finding, name)
        whole = self._whole(name, self._latest_uses(finding)) if is_unspaced(name) else name
        return f"The set phrase {super().describe(finding, whole)}"

    def explain(self, subject: Subject) -> Iterator[str]:
        relation, stream = subject.relation, self.context.stream
        if not relation.adjacent or relation.name not in self.relations:
            yield from super().explain(subject)
            return
        is_young = self._is_young(np.array(stream.counts.end), np.array(stream.watermark.now))
        if not is_young:
            yield self._why_new_or_not(subject)
        is_asked = relation.name in self.context.rules.set_phrases or subject.is_watched
        if is_young or is_asked or stream.notes.first(relation, [CROSSED], subject.key):
            yield from super().explain(subject)
        else:
            yield (
                f"set phrases alert only while a stream is young or has no times, unless "
                f"--threshold {relation.name}={relation.threshold:g} or the like asks for them."
            )

    def forget(self, cutoff: int) -> None:
        self.state.forget(cutoff)

    def go_back(self, time: int) -> None:
        self.state.go_back(time)

    def _is_young(self, records: Ints, times: Ints) -> Flags:
        forgotten, began = self.context.stream.counts.forgotten, self.context.stream.watermark.began
        is_old = (times >= began + _SLOW_AGE) & (not forgotten)
        needed = np.where(is_old, _SLOW_RECORDS, YOUNG_RECORDS)
        return np.asarray((records - forgotten < needed) | (times == NO_TIME))

    def _new_phrases(self, updates: Updates, is_watched: Flags) -> Iterator[TupleFinding]:
        recent, tokens = self.context.stream.windows["text"], updates.batch.bags["text"].items
        items = np.stack([tokens[indexes] for indexes in updates.indexes], axis=1)
        is_first_rarer = updates.marginals[0] <= updates.marginals[-1]
        candidates = novelty.Candidates(
            updates.batch.first - recent.first + updates.records,
            items,
            np.where(is_first_rarer, items[:, 0], items[:, -1]),
            updates.observed,
            np.where(is_watched, novelty.WATCHED_STRENGTH, novelty.STRENGTH),
        )
        for index in novelty.new_among(recent, candidates).tolist():
            _, strength, uses = novelty.novelty_of(recent, candidates, index)
            finding = self.finding(updates, index)
            finding.strength, finding.is_watched = strength, bool(is_watched[index])
            finding.support = [recent.first + use for use in uses]
            if self._is_new_in_its_channel(finding, float(candidates.needed[index])):
                yield finding

    def _is_new_in_its_channel(self, finding: TupleFinding, needed: float) -> bool:
        """With --by, the set phrases of a channel that has only just begun are not new."""
        context = self.context
        span = context.stream.counting.by and context.channels().main_span(
            np.array(finding.support)
        )
        return not span or (span.held - 1) * math.log(1 + span.earlier / span.records) >= needed / 2

    def _new_phrase_alert(self, batch: Batch, finding: TupleFinding) -> Iterator[AlertMessage]:
        context, notes, key = self.context, self.context.stream.notes, np.array([finding.key])
        # A cluster's last stage keeps the notes of forgotten tuples, so the note has a date.
        noted = notes.get(finding.relation, COINED, key)
        if noted[0] > context.stream.counts.forgotten:
            return
        recent, time = (
            context.stream.windows["text"],
            int(batch.times[finding.record - batch.first]),
        )
        muted = context.lists["text"].muted_authors
        uses = [record - recent.first for record in finding.support]
        uses = [use for use in uses if recent.chains.authors[use] not in muted]
        count, uses = len(uses), independent_uses(recent, uses, finding.items)
        is_spread = count >= novelty.FEWEST_USES and are_enough(len(uses), count)
        if reason := self._held(finding, uses, time) if is_spread else REPEATED:
            self._suppress(finding.relation, reason, key)
            return
        notes.add(finding.relation, COINED, Run(key, finding.record + 1 - noted))
        self.state.add_phrase(finding, time)
        yield self._rendered_new(batch, finding, uses)

    def _held(self, finding: TupleFinding, uses: list[int], time: int) -> str | None:
        """Return why a new phrase with these independent uses does not alert, if it does not."""
        if finding.is_watched:
            return None
        recent, style = self.context.stream.windows["text"], self._style(uses, finding)
        first, last = finding.support[-1] - recent.first, finding.record - recent.first
        if not style.is_prose:
            return NOTICES
        if style.is_name and novelty.days_between(recent.chains, first, last) > novelty.NAME_DAYS:
            return LATE
        is_known = finding.marginals[0] > _KNOWN * finding.observed
        if is_known and is_name_and_word(recent, uses, finding.items):
            return DESCRIPTION
        if self.state.has_phrase_like(finding, time):
            return SAME_NEWS
        is_allowed = self.context.is_within_budget(self.kind, finding.strength, time, finding)
        return None if is_allowed else UNAFFORDED

    def _rendered_new(self, batch: Batch, finding: TupleFinding, uses: list[int]) -> AlertMessage:
        context, first = self.context, finding.support[-1]
        recent = context.stream.windows["text"]
        began = as_datetime(int(recent.chains.times[first - recent.first]))
        count, held = len(finding.support), finding.record - context.stream.counts.forgotten
        most = (
            f"all {count} of its"
            if count == finding.observed
            else f"{count} of its {finding.observed}"
        )
        percent = math.ceil(100 * (finding.record - first) / held)

        def describe(_: TupleFinding, name: str) -> str:
            whole = self._whole(name, uses)
            since = f"since {began:%Y-%m-%d}" if began else "lately"
            return (
                f"“{whole}” is a new phrase: {most} uses have come {since}, "
                f"in the last {percent}% of the records."
            )

        own = {"kind": self.kind, "pattern": "new", "since": began}
        shown = [uses[0], uses[len(uses) // 2], uses[-1]]
        return tuple_alert(SurprisingAlert, own, context, batch, finding, describe, shown)

    def _why_new_or_not(self, subject: Subject) -> str:
        stream, row = self.context.stream, subject.row
        if stream.notes.first(subject.relation, [COINED], subject.key):
            return "it raised an alert as a new phrase."
        if reason := stream.notes.first(subject.relation, _HELD_BACK, subject.key):
            return f"it was found as a new phrase, but {_HELD_BACK[reason]}."
        if row.observed < novelty.FEWEST_USES:
            return f"a new phrase needs {novelty.FEWEST_USES} uses, and it has {row.observed}."
        if row.observed > novelty.MOST_USES:
            return f"it did not pass as a new phrase in its first {novelty.MOST_USES} uses."
        recent, (first, second, *_) = stream.read_window("text"), subject.items
        members = recent.members(0, recent.size)
        is_use = (recent.chains.items[members] == first) & (
            recent.details.second[members] == second
        )
        rarest = subject.items[0 if row.marginals[0] <= row.marginals[-1] else -1]
        for record in recent.chains.records[members][is_use][-1:].tolist():
            values = record, subject.items, rarest, row.observed, novelty.STRENGTH
            candidates = novelty.Candidates(*(np.array([value]) for value in values))
            verdict = novelty.novelty_of(recent, candidates, 0).verdict
            passes = "it passes as a new phrase now, but not at any record that was tested"
            return f"{novelty.VERDICTS.get(verdict, passes)}."
        return f"{novelty.VERDICTS[novelty.OLD]}."


def _levels(updates: Updates, interest: Interest) -> Ints:
    """Return a row for each member of the tuples: below zero if muted, and above it if watched."""
    return np.array([interest.tokens[indexes] for indexes in updates.indexes])


def _part(updates: Updates, is_kept: Flags) -> Updates:
    return updates._replace(
        indexes=[indexes[is_kept] for indexes in updates.indexes],
        marginals=[marginal[is_kept] for marginal in updates.marginals],
        **{
            name: getattr(updates, name)[is_kept]
            for name in ("records", "labels", "observed", "expected")
        },
    )
