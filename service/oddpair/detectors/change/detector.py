"""Which incidents become alerts, and why a pair has or has not changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from oddpair.alerting.finding import AlertMessage, Finding
from oddpair.counts.batch import Batch
from oddpair.counts.keys import PairKeys
from oddpair.detectors.base import Detector, Subject
from oddpair.detectors.change.incidents import Incident
from oddpair.detectors.change.monitor import Decision, Monitor, MonitorState
from oddpair.detectors.change.rendering import change_alert, ended_alert, name_items
from oddpair.detectors.context import Context
from oddpair.detectors.rendering import alert_id
from oddpair.detectors.variants import ProductNames
from oddpair.model.relations import RELATIONS, Relation, RelationName
from oddpair.sequence.rows import RecentRows
from oddpair.sequence.watermark import WATERMARK
from oddpair.settings.units import DAY
from oddpair.state import keys
from oddpair.state.values import Transaction, Value

CHANGES = Value(keys.DETECTORS + b"change", dict[RelationName, MonitorState])
"""The detector's state, for those who only read it."""
_MOST_SUPPORT = 32
_LARGE_BATCH = 2048
_NEWS_FOR = 30 * DAY
"""A change that has lasted longer is the new usual, and leaves the board."""

# What became of a pair is noted under these names, each with what `explain` says of it.
_OUTCOMES = {
    "changed": "an alert has told of a change in these items.",
    "held": "it changed, but a budget, a list, --alerts or the likeness of names held that back.",
    "covered": "it changed only as a part of another incident.",
    "routine": "it changed, but as it has before at that time of the day, week or year.",
    "drift": "it differed from its past, but had been drifting that way for some time.",
    "mix": "it seemed to change only because a third value became more or less common.",
    "bursts": "it changed by no more than it often does, since its records come in bursts.",
    "repeats": "it changed, but in the records of too few different authors.",
    "size": "it met more often, but no more than large baskets explain.",
    "linked": "a value is new, and every value of its column goes with some few of the other.",
    "weak": "it has been tested for a change, and chance could explain what it did.",
}


def open_stories(state: Transaction, sign: int) -> set[str]:
    """Return the stories of the rises or falls that have alerted lately, and not ended."""
    since = state.read(WATERMARK).now - _NEWS_FOR
    incidents = (each for own in state.read(CHANGES).values() for each in own.incidents)
    current = (each for each in incidents if each.end is None and each.noticed_time >= since)
    return {each.story for each in current if each.story and each.sign == sign}


class Changes(Detector[Finding]):
    """Alerts when values of columns, or products, go together more or less than they usually do.

    A rise is `emerging`, a fall `under_occurring`, and a return to the usual rate `ended`. It
    needs whole records and no joint counts, so a shard has none of its work.
    """

    kind = "change"
    state_type = CHANGES.type
    sources = "columns", "basket"
    _is_deciding = False
    """Whether this process calls `alert`."""

    def attached(self, context: Context) -> Self:
        detector, wanted = super().attached(context), context.rules.relations
        alerting = {*wanted.get("emerging", ()), *wanted.get("under_occurring", ())}
        detector.relations = tuple(name for name in detector.relations if name in alerting)
        return detector

    @cached_property
    def _monitors(self) -> dict[Relation, Monitor]:
        stream = self.context.stream
        return {
            relation: Monitor(
                RecentRows(stream.windows[relation.source]),
                stream.counting,
                self.state.setdefault(relation.name, MonitorState()),
            )
            for relation in map(RELATIONS.__getitem__, self.relations)
        }

    def find(self, batch: Batch) -> Iterable[Finding]:
        """It finds nothing yet, but has a large batch screened while that is being counted."""
        if self._is_deciding and batch.size >= _LARGE_BATCH:
            for monitor in self._monitors.values():
                monitor.expect(batch.first, batch.first + batch.size, has_watched=self._has_watched)
        return ()

    def alert(self, batch: Batch, findings: list[Finding]) -> Iterator[AlertMessage]:
        self._is_deciding = True
        for relation, monitor in self._monitors.items():
            yield from self._alerts(relation, monitor, batch)

    def explain(self, subject: Subject) -> Iterator[str]:
        relation, notes = subject.relation, self.context.stream.notes
        if relation.source not in self.sources or "emerging" not in relation.alerts:
            return
        if note := notes.first(relation, (f"change-{each}" for each in _OUTCOMES), subject.key):
            yield _OUTCOMES[note.removeprefix("change-")]
        elif relation.name not in self.relations:
            yield f"this kind of alert is off for {relation.name}."
        else:
            yield "no window has shown it far from its usual rate."
        incidents = self.state.get(relation.name, MonitorState()).incidents
        told = [each for each in incidents if each.story and {*subject.items} <= {*each.items}]
        if told:
            end = told[-1].end
            yield f"it ended after {end:,} records." if end else "it has not ended."

    def forget(self, cutoff: int) -> None:
        """An incident that began so long ago has become the usual, or its names may be erased."""
        for state in self.state.values():
            state.incidents[:] = [each for each in state.incidents if each.start_time >= cutoff]

    def go_back(self, time: int) -> None:
        for state in self.state.values():
            for incident in state.incidents:
                incident.go_back(time)

    def _alerts(self, relation: Relation, monitor: Monitor, batch: Batch) -> Iterator[AlertMessage]:
        """Yield one relation's alerts, and note what became of each pair that was tried."""
        context, outcomes = self.context, defaultdict[str, list[tuple[int, int]]](list)
        lists, end = context.lists[relation.source], batch.first + batch.size
        for decision in monitor.read(batch.first, end, lists, has_watched=self._has_watched):
            if alert := self._begun(relation, decision):
                yield alert
            outcome = "held" if decision.outcome == "changed" and not alert else decision.outcome
            outcomes[outcome] += combinations((decision.incident or decision.change).items, 2)
        for incident in monitor.ended_since(batch.first):
            if incident.story and self._level(relation, "ended", incident) >= 0:
                yield ended_alert(context, relation, monitor.rows, incident)
        for note, pairs in outcomes.items():
            pair_keys = PairKeys(ordered=False).of(list(np.array(pairs).T))
            context.stream.notes.count(relation, f"change-{note}", pair_keys)

    @property
    def _has_watched(self) -> bool:
        return bool(self.context.listed.watch)

    def _begun(self, relation: Relation, decision: Decision) -> AlertMessage | None:
        """Return the alert of a decision, if it has one. A silent incident has no story."""
        context, (outcome, scorer, change, incident) = self.context, decision
        if not incident:
            return None
        kind = "emerging" if change.sign > 0 else "under_occurring"
        story, incident.story = incident.story, None
        if outcome != "changed" or (level := self._level(relation, kind, incident)) < 0:
            return None
        # That a new product's colours sell together is no news.
        is_launch = scorer.is_basket and change.is_new and not level
        if is_launch and self._names.are_alike(change.items, incident.noticed):
            return None
        finding = Finding(
            relation=relation,
            record=incident.noticed,
            items=change.items,
            strength=change.evidence,
            support=(scorer.table.first + scorer.support(change)[::-1][:_MOST_SUPPORT]).tolist(),
        )
        time = incident.noticed_time
        if not (story or level or context.is_within_budget(kind, change.evidence, time, finding)):
            context.suppressed[kind] += 1
            return None
        names = context.stream.counts.vocabularies[relation.source].keys
        key = relation.key(names.names(np.array(incident.items)))
        incident.story = story or alert_id("incident", incident.noticed, key)[:16]
        name_items(context, scorer, change, incident)
        return change_alert(context, relation, scorer, change, incident)

    @cached_property
    def _names(self) -> ProductNames:
        return ProductNames(self.context.stream, self._monitors[RELATIONS["basket"]].rows)

    def _level(self, relation: Relation, kind: str, incident: Incident) -> int:
        """Return -1 if an alert is unwanted, 1 if it is watched, and otherwise 0."""
        levels = self.context.lists[relation.source].levels_of([*incident.given, incident.value])
        is_on = relation.name in self.context.rules.relations.get(kind, ())
        return int(levels.max()) if is_on and levels.min() >= 0 else -1
