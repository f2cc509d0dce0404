"""Which crossings of the threshold become alerts, and why the others did not."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from operator import attrgetter

import numpy as np

from oddpair.alerting.examples import earlier_records
from oddpair.alerting.finding import AlertMessage, TupleFinding, first_of_each_record
from oddpair.counts.batch import Batch
from oddpair.counts.counts import Updates
from oddpair.counts.sieve import Sieve
from oddpair.detectors.base import Detector, Subject
from oddpair.detectors.rendering import tuple_alert
from oddpair.detectors.surprising.categories import REASONS, TOLD, CategoryGuard
from oddpair.detectors.surprising.crossings import CROSSED, Limits, are_close, crossings, sieve_for
from oddpair.model.output import SurprisingAlert
from oddpair.model.relations import RELATIONS, Relation, Source
from oddpair.model.wording import figure
from oddpair.runtime.arrays import Ints

MOST_OF_A_RECORD = 16
"""A large basket can take all its pairs across at once. Only so many of a relation alert."""
_PASSAGE = 4
_MOST_COMPARED = 50

# The notes of how often a tuple crossed and was suppressed, each with what `explain` says of it.
OVER_BUDGET, REPETITION, CROWDED = "over-budget", "one-voice", "crowded"
BOILERPLATE = "boilerplate"
_SUPPRESSED = {
    BOILERPLATE: "was held back as a label, or as part of a template or of capitalised notices",
    OVER_BUDGET: "the budget held it back",
    REPETITION: "was held back as one author's, or as part of a repeated passage",
    CROWDED: "was held back because its record had raised too many alerts",
    **REASONS,
}


class Surprising(Detector[TupleFinding]):
    """Alerts when a tuple's score, its smoothed observed/expected, crosses a threshold."""

    kind = "surprising"
    sharded_notes = CROSSED, CROWDED

    def sieve(self, relation: Relation, batch: Batch) -> Sieve:
        context = self.context
        threshold, notes = context.rules.thresholds[relation.name], context.stream.notes
        return sieve_for(relation, threshold, context.interest(relation.source, batch), notes)

    def rescore(self, updates: Updates) -> Iterator[TupleFinding]:
        context, relation = self.context, updates.relation
        threshold = context.rules.thresholds[relation.name]
        interest = context.interest(relation.source, updates.batch)
        crossed, is_watched = crossings(updates, threshold, interest, context.stream.notes)
        records = updates.records[crossed]
        is_kept = np.arange(len(records)) - np.searchsorted(records, records) < MOST_OF_A_RECORD
        self._suppress(relation, CROWDED, updates.keys[updates.labels[crossed[~is_kept]]])
        for index, watched in zip(crossed[is_kept], is_watched[is_kept].tolist(), strict=True):
            finding = self.finding(updates, index)
            finding.is_watched = watched
            yield finding

    def merge(self, findings: list[TupleFinding]) -> list[TupleFinding]:
        """Each shard has kept the first few of a record, so the first few of all are here."""
        kept, extra = first_of_each_record(super().merge(findings), MOST_OF_A_RECORD)
        for relation in dict.fromkeys(finding.relation for finding in extra):
            crowded = [finding.key for finding in extra if finding.relation == relation]
            self._suppress(relation, CROWDED, crowded)
        return kept

    def alert(self, batch: Batch, findings: list[TupleFinding]) -> Iterator[AlertMessage]:
        # The phrases of a footer cross together, and with the same count.
        alike = attrgetter("relation", "record", "observed")
        together, suppressed = Counter(map(alike, findings)), defaultdict(list)
        baskets = self._guards.get("basket")
        for finding in baskets.untold(findings) if baskets else findings:
            guard = self._guards.get(finding.relation.source)
            if reason := self._objection(batch, finding, together[alike(finding)]):
                suppressed[finding.relation, reason].append(finding.key)
            else:
                yield self._rendered(batch, finding, guard.tell(finding) if guard else [])
        for (relation, reason), keys in suppressed.items():
            self._suppress(relation, reason, keys)

    def describe(self, finding: TupleFinding, name: str) -> str:
        return (
            f"“{name}” has been seen {finding.observed:,} times, "
            f"where chance would give {figure(finding.expected)}."
        )

    def explain(self, subject: Subject) -> Iterator[str]:
        relation, row, notes = subject.relation, subject.row, self.context.stream.notes
        if notes.first(relation, [CROSSED], subject.key):
            reason = notes.first(relation, [TOLD, *_SUPPRESSED], subject.key)
            outcome = _SUPPRESSED.get(reason or TOLD, "raised an alert")
            yield f"its score crossed the threshold, and {outcome}."
            return
        if relation.name not in self.relations:
            yield f"this kind of alert is off for {relation.name}."
            return
        limits = Limits.of(
            self.context.rules.thresholds[relation.name], np.asarray(subject.is_watched)
        )
        if row.score < limits.score:
            yield f"its score, {row.score:.3g}, is under the threshold of {limits.score:.3g}."
        elif row.p_value > limits.chance:
            yield f"chance could explain it (p = {row.p_value:.2g}, above {limits.chance:g})."
        elif relation.name == "basket" and not are_close(*np.array([row.observed, *row.marginals])):
            yield "too few of the two items' baskets hold both."
        else:
            yield "it passes now, but not at any record that held it and was tested."

    @cached_property
    def _guards(self) -> dict[Source, CategoryGuard]:
        sources = {RELATIONS[name].source for name in self.relations} - {"text"}
        return {source: CategoryGuard(self.context, source) for source in sources}

    def _rendered(self, batch: Batch, finding: TupleFinding, also: list[str]) -> AlertMessage:
        def describe(finding: TupleFinding, name: str) -> str:
            summary = self.describe(finding, name)
            if finding.relation.source == "basket":
                share = finding.observed / min(finding.marginals)
                summary += f" That is {share:.0%} of the baskets with the rarer of the two."
            return summary + (f" Most also have “{'”, “'.join(also)}”." if also else "")

        own = {"kind": self.kind, "also": also or None}
        return tuple_alert(SurprisingAlert, own, self.context, batch, finding, describe)

    def _objection(self, batch: Batch, finding: TupleFinding, together: int) -> str | None:
        """Return why a crossing does not alert. `together` crossed with its record and count."""
        if finding.is_watched:
            return None
        guard = self._guards.get(finding.relation.source)
        if guard and (reason := guard.objection(batch, finding)):
            return reason
        is_guarded = finding.relation.source == "text" and self.context.stream.drops_duplicates
        if is_guarded and (together >= _PASSAGE or self._has_one_author(finding)):
            return REPETITION
        time = int(batch.times[finding.record - batch.first])
        is_allowed = self.context.is_within_budget(self.kind, finding.strength, time, finding)
        return None if is_allowed else OVER_BUDGET

    def _has_one_author(self, finding: TupleFinding) -> bool:
        """Whether one author wrote all the recent records that hold a tuple."""
        recent = self.context.stream.windows[finding.relation.source]
        record, authors = finding.record - recent.first, recent.chains.authors
        if not authors[record]:
            return False
        found = earlier_records(recent, record, list(finding.items), finding.relation)
        earlier = list(islice(found, _MOST_COMPARED))
        return len(earlier) > 1 and bool((authors[earlier] == authors[record]).all())

    def _suppress(self, relation: Relation, reason: str, keys: Ints | list[int]) -> None:
        self.context.suppressed[self.kind] += len(keys)
        self.context.stream.notes.count(relation, reason, keys)
