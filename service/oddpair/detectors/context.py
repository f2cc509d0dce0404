"""What a detector is given to work with."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from oddpair.alerting.budget import BUDGETS, Budget
from oddpair.alerting.examples import Examples
from oddpair.alerting.finding import AlertMessage, Finding, Found
from oddpair.alerting.lists import LISTS, Interest, Lists, SourceLists
from oddpair.alerting.marks.weighing import NOISE, Weigher
from oddpair.alerting.rules import RULES
from oddpair.alerting.stories import HUGE, STORIES, Scope, Stories
from oddpair.counts.batch import Batch
from oddpair.encode.times import NO_TIME
from oddpair.model.output import Alert
from oddpair.model.relations import Source
from oddpair.model.wording import labelled
from oddpair.runtime.arrays import Ints
from oddpair.sequence.channels import RecentChannels
from oddpair.settings.alerting import ExampleDetail
from oddpair.stream.state import StreamState

MOST_CHANNELS, _NAMED_CHANNELS = 20, 3


class Context:
    """A stream, and the lists, budgets, stories and examples that all its detectors share."""

    def __init__(self, stream: StreamState, examples: ExampleDetail) -> None:
        self.stream = stream
        self.rules = stream.transaction.read(RULES)
        self.examples = Examples(stream.counts, stream.journal, stream.counting, examples)
        self.weigher = Weigher(stream, self.examples)
        self.suppressed: Counter[str] = Counter()
        """How many findings of each kind a budget, a cap or a guard has kept from alerting."""
        self.watched: Sequence[tuple[int, str]] = ()
        """In the last stage: `Encoded.watched` of the batch in hand."""
        self.raised: Sequence[AlertMessage] = ()
        """In the last stage: the alerts that the detectors before have raised for that batch."""
        self.relayed: dict[int, Any] = {}
        """In a cluster: the results of scheduled checks, by their record counts, on their way."""
        self._channels: tuple[tuple[int, ...], RecentChannels] | None = None
        self._read_lists()

    @property
    def scope(self) -> Scope:
        return Scope(self.rules.window, self.stream.watermark.began, self.rules.is_paced)

    @property
    def stories(self) -> Stories:
        return self.stream.transaction.tracked(STORIES)

    def use(self, lists: Lists) -> None:
        """Mute and watch by these lists from the next batch on."""
        if lists != self.listed:
            self.stream.transaction.write(LISTS, lists)
            self._read_lists()

    def interest(self, source: Source, batch: Batch) -> Interest:
        """Return which of a batch's tokens and records are muted or watched."""
        if source not in self._interests or self._interests[source][0] is not batch.times:
            self._interests[source] = batch.times, self.lists[source].interest(batch)
        return self._interests[source][1]

    def channels(self) -> RecentChannels:
        """Return the channels of all records that any recent window has. It needs `--by`."""
        windows = self.stream.windows
        columns, first = windows["columns"], min(window.first for window in windows.values())
        # Forgetting shifts the channels' counts.
        asked = first, columns.first + columns.size, columns.forgotten
        if not self._channels or self._channels[0] != asked:
            self._channels = (
                asked,
                RecentChannels.of(columns, self.stream.counting.by_column, first),
            )
        return self._channels[1]

    def located(self, alert: Alert, records: Ints) -> Alert:
        """Have an alert say which channels these records, its support, are in."""
        if not (by := self.stream.counting.by) or not (shares := self.channels().shares(records)):
            return alert
        channels, names = self.channels(), self.stream.counts.vocabularies["columns"].spellings
        latest = np.array([record for record, _ in shares[:MOST_CHANNELS]])
        values = names.names(channels.spellings[latest - channels.first])
        where = [labelled(by, value) for value in values]
        more = f" and {len(shares) - _NAMED_CHANNELS:,} more" * (len(shares) > _NAMED_CHANNELS)
        summary = f"In {', '.join(where[:_NAMED_CHANNELS])}{more}: {alert.summary}"
        return alert.model_copy(update={"where": where, "summary": summary})

    def is_within_budget(
        self,
        kind: str,
        strength: float,
        time: int,
        finding: Finding | None = None,
        *,
        is_scheduled: bool = False,
        is_exempt: bool = False,
    ) -> bool:
        """Ask for one alert. Each kind has --alerts-per-day of its own.

        With a `finding`, the marks weigh it first. See `Weigher.factor`. An exempt alert
        spends what credit there is, but only the marks can stop it. Scheduled checks have a budget
        apart, since when they ask, among the others of their kind, depends on the batches.
        """
        account = f"{kind} checks" if is_scheduled else kind
        budget = self.stream.transaction.tracked(BUDGETS).setdefault(account, Budget())
        is_huge, factor = budget.is_huge(strength), 1.0
        if finding:
            factor = self.weigher.factor(kind, finding, is_huge=is_huge, is_recent=not is_scheduled)
        if not self.rules.per_day or time == NO_TIME:
            return factor >= NOISE
        is_allowed = budget.allows(factor * strength, time, self.rules.per_day)
        return is_allowed or (is_exempt and factor >= NOISE)

    def weighed(self, kind: str, finding: Found) -> Found:
        """Return a finding that is offered to the stories, with the strength that marks give it."""
        if not self.weigher.marks.entries:
            return finding
        factor = self.weigher.factor(kind, finding, is_huge=finding.strength >= HUGE)
        return msgspec.structs.replace(finding, strength=factor * finding.strength)

    def go_back(self, time: int) -> None:
        """Give `time` to the stories and budgets that have a later one."""
        self.stories.go_back(time)
        for budget in self.stream.transaction.tracked(BUDGETS).values():
            budget.last = min(budget.last, time)

    def _read_lists(self) -> None:
        stream = self.stream
        self.listed = stream.transaction.read(LISTS)
        """The entries of the mute and watch lists, as they were typed."""
        self.lists = {
            source: SourceLists(self.listed, source, stream.counting, vocabulary.keys)
            for source, vocabulary in stream.counts.vocabularies.items()
        }
        self._interests: dict[Source, tuple[object, Interest]] = {}
