"""Which shortfalls of a checkpoint become alerts. A pair alerts once."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from oddpair.alerting.finding import AlertMessage, Finding
from oddpair.detectors.base import ScheduledDetector, Subject
from oddpair.detectors.under_occurring.models.spelling import spelled_alike
from oddpair.detectors.under_occurring.outcomes import Outcome, Outcomes
from oddpair.detectors.under_occurring.rendering import shortfall_alert
from oddpair.detectors.under_occurring.report import (
    CHANCE,
    WATCHED_CHANCE,
    Pattern,
    Report,
    Shortfall,
)
from oddpair.detectors.under_occurring.reporter import CheckProgress
from oddpair.detectors.under_occurring.runner import CheckRunner
from oddpair.model.relations import RELATIONS


class UnderOccurring(ScheduledDetector):
    """Alerts when a pair meets far less often than the other items, or its own past, predict."""

    kind = "under_occurring"
    sources = "text", "basket"
    state_type = CheckProgress
    needs_recent_window = False

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes(self.context.stream.transaction)

    @property
    def checked(self) -> int:
        return int(self.state.records)

    @property
    def pending(self) -> int:
        return self._runner.pending + self._has_just_raised

    @property
    def finished(self) -> int:
        return self._runner.finished

    def open(self) -> None:
        stream = self.context.stream
        self._runner = CheckRunner(
            self.relations, stream.counts, stream.journal, self.state, self.context.relayed
        )
        self._has_just_raised = False

    def collect(self, until: int | None) -> list[AlertMessage]:
        raised, self._has_just_raised = list[AlertMessage](), False
        for report in self._reports(until):
            raised += self._alerts(report)
            # Until the next call, the caller may not have put them in its outbox.
            self._has_just_raised = bool(raised)
        return raised

    def relay(self) -> None:
        reports = list(self._reports(None))
        self.context.relayed |= {each.records: (each, replace(self.state)) for each in reports}

    def close(self) -> None:
        self._runner.restart()

    def forget(self, cutoff: int) -> None:
        self._outcomes.forget(cutoff)

    def go_back(self, time: int) -> None:
        self._outcomes.go_back(time)
        self._runner.restart()

    def explain(self, subject: Subject) -> Iterator[str]:
        # The models import scipy, which is slow.
        from oddpair.detectors.under_occurring.explanation import prediction

        name = subject.relation.name
        is_modelled = (
            self.kind in subject.relation.alerts and subject.relation.source in self.sources
        )
        if not is_modelled or subject.options.of not in (None, name):
            return
        if outcome := self._outcomes.get(name, subject.items):
            found = "found it gone quiet" if outcome.pattern == "quiet" else "found a gap"
            result = "raised an alert" if outcome.was_told else "the budget held it back"
            yield f"the check at {outcome.records:,} records {found}, and {result}."
        elif name not in self.relations:
            yield f"this kind of alert is off for {name}."
        elif self.checked:
            yield f"no check has raised it; the last was at {self.checked:,} records."
        yield prediction(subject)

    def _reports(self, until: int | None) -> Iterator[Report]:
        # What only a watched item would alert on is sought only if there is one.
        return self._runner.reports(WATCHED_CHANCE if self.context.listed.watch else CHANCE, until)

    def _alerts(self, report: Report) -> list[AlertMessage]:
        context, messages = self.context, []
        # Strongest first, since that is the order in which a budget is spent.
        ranked = sorted(report.shortfalls, key=lambda shortfall: shortfall.p_value)
        new = (each for each in ranked if not self._outcomes.get(each.relation, each.items))
        for shortfall, is_watched in self._passing(new):
            strength = -math.log(max(shortfall.p_value, 1e-300))
            relation, record = RELATIONS[shortfall.relation], report.records - 1
            found = Finding(
                relation=relation, record=record, items=shortfall.items, strength=strength
            )
            alerts = is_watched or context.is_within_budget(
                self.kind, strength, report.time, found, is_scheduled=True
            )
            outcome = Outcome(shortfall.pattern, report.records, alerts)
            self._outcomes.add(shortfall, outcome, report.time)
            context.suppressed[self.kind] += not alerts
            if alerts:
                rendered = shortfall_alert(context, shortfall, report, has_examples=True)
                messages.append(AlertMessage.of(report.records, *rendered))
        self._keep_standing(ranked, report)
        return messages

    def _passing(self, shortfalls: Iterable[Shortfall]) -> Iterator[tuple[Shortfall, bool]]:
        """Yield those that are strong enough and not muted, each with whether it is watched."""
        for shortfall in shortfalls:
            source = RELATIONS[shortfall.relation].source
            levels = self.context.lists[source].levels_of(list(shortfall.items))
            is_weak = shortfall.p_value > CHANCE[shortfall.pattern] and not levels.any()
            if levels.min() < 0 or is_weak:
                continue
            keys = self.context.stream.counts.vocabularies[source].keys
            names = keys.names(np.array(shortfall.items))
            if shortfall.pattern == "quiet" or not spelled_alike(*names):
                yield shortfall, bool(levels.any())

    def _keep_standing(self, shortfalls: list[Shortfall], report: Report) -> None:
        patterns: tuple[Pattern, ...] = ("gap", "quiet") if report.was_refit else ("quiet",)
        for pattern in patterns:
            passing = self._passing(each for each in shortfalls if each.pattern == pattern)
            pairs = (
                shortfall_alert(self.context, each, report, has_examples=False)[1]
                for each, _ in passing
            )
            self._outcomes.standing.replace(pattern, report.time, pairs)
