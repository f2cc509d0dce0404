"""When an entry of the watch list alerts by itself."""

import json
import math
from collections.abc import Iterator
from typing import Self

import msgspec
import numpy as np

from oddpair.alerting.entries import AUTHOR
from oddpair.alerting.examples import MOST_EXAMPLES
from oddpair.alerting.finding import AlertMessage, Finding
from oddpair.alerting.stories import WATCHED_STRENGTH
from oddpair.counts.batch import Batch
from oddpair.detectors.base import Detector, Subject
from oddpair.detectors.context import Context
from oddpair.detectors.rendering import alert_id, duration
from oddpair.detectors.spans import REACH
from oddpair.detectors.watched.sightings import FEWEST, Rise, Sighting, Sightings
from oddpair.encode.times import NO_TIME, as_datetime
from oddpair.model.output import EmergingAlert, Window
from oddpair.model.relations import RELATIONS, Relation
from oddpair.model.scores import figures
from oddpair.model.wording import figure
from oddpair.sequence.recent import RecentWindow

GROWTH = 10
"""A rise alerts again when it has grown so many times."""


class WatchedEntries(msgspec.Struct):
    """The sightings of each entry that is on the list, as it was typed."""

    entries: dict[str, Sightings] = {}


class Watched(Detector[Finding]):
    """Raises an `emerging` alert when the records that match a watched entry surge.

    An entry need not be an item, so it keeps its own counts. All its work is in the last stage.
    """

    kind = "watched"
    explains_words = True
    state_type = WatchedEntries

    def attached(self, context: Context) -> Self:
        detector = super().attached(context)
        detector.relations = tuple(context.rules.relations.get("emerging", ()))
        return detector

    def alert(self, batch: Batch, findings: list[Finding]) -> Iterator[AlertMessage]:
        context = self.context
        if not self.relations or not (context.listed.watch or self.state.entries):
            return
        matches = self._matches(batch)
        self._follow_list(batch)
        relation = RELATIONS[self.relations[0]]
        recent = context.stream.windows[relation.source]
        for number, typed in sorted(matches):
            sightings, record = self.state.entries[typed], number - recent.first
            time = int(recent.chains.times[record])
            reach = REACH * recent.pace_at(record, context.scope.fixed_window).window
            within = int(np.searchsorted(recent.chains.times[:record], time - reach))
            earliest = recent.first + max(within, int(recent.chains.oldest[record]))
            author = 0 if typed.startswith(AUTHOR) else int(recent.chains.authors[record])
            sightings.add(Sighting(number, time, author), earliest)
            sightings.rise_size += 1
            rise = sightings.strongest(number + 1 - recent.forgotten)
            is_strong = rise and rise.evidence >= WATCHED_STRENGTH
            if (
                rise
                and is_strong
                and _is_news(sightings, rise, reach)
                and not self._is_told(number, typed)
            ):
                yield self._rendered(typed, sightings, rise, relation, recent)

    def explain(self, subject: Subject) -> Iterator[str]:
        lists = self.context.lists[subject.relation.source]
        for typed in lists.watching(subject.items) if self.relations else ():
            sightings = self.state.entries.get(typed)
            if sightings and sightings.told_sizes:
                yield f"the entry “{typed}” has had a rise, which an alert has told of."
            else:
                yield f"the entry “{typed}” has had no rise of {FEWEST} or more authors."

    def go_back(self, time: int) -> None:
        for own in self.state.entries.values():
            own.latest = [each._replace(time=min(each.time, time)) for each in own.latest]
            own.rise_time = min(own.rise_time, time)

    def forget(self, cutoff: int) -> None:
        for own in self.state.entries.values():
            own.latest = [each for each in own.latest if each.time >= cutoff]

    def _matches(self, batch: Batch) -> set[tuple[int, str]]:
        """Return the number of each unmuted record with each entry that it matches."""
        context = self.context
        numbers = dict(zip(batch.indexes.tolist(), range(batch.size), strict=True))
        found = {(numbers[index], typed) for index, typed in context.watched if index in numbers}
        is_muted = np.zeros(batch.size, np.bool_)
        for source, bags in batch.bags.items():
            interest, records = context.interest(source, batch), bags.records()
            is_muted |= interest.is_muted_record
            for typed, token in context.lists[source].watch.matches(bags):
                if interest.tokens[token] > 0:
                    found.add((int(records[token]), typed))
        return {(batch.first + record, typed) for record, typed in found if not is_muted[record]}

    def _follow_list(self, batch: Batch) -> None:
        """An entry that names one item starts from that item's count, and any other from none."""
        context, known = self.context, self.state.entries
        if tuple(known) == (listed := tuple(dict.fromkeys(context.listed.watch))):
            return
        earlier: dict[str, int] = {}
        for source, vocabulary in context.stream.counts.vocabularies.items():
            bags = batch.bags[source]
            members = bags.items[bags.members()[1]]
            for typed, item in context.lists[source].watch.items():
                if typed not in known:
                    count = (
                        vocabulary.frequencies.get(np.array([item]))[0] - (members == item).sum()
                    )
                    earlier[typed] = earlier.get(typed, 0) + int(count)
        began = context.stream.counts.forgotten
        self.state.entries = {
            typed: known.get(typed)
            or Sightings(began if earlier.get(typed) else batch.first, earlier.get(typed, 0))
            for typed in listed
        }

    def _is_told(self, record: int, typed: str) -> bool:
        """Whether this very record has raised a story that names the entry, and says more."""
        own = (
            each for each in self.context.raised if (each.record, each.kind) == (record, "emerging")
        )
        named = (_words(" ".join(json.loads(each.value)["items"])) for each in own)
        return any(map(_words(typed.rpartition("=")[2]).issubset, named))

    def _rendered(
        self, typed: str, sightings: Sightings, rise: Rise, relation: Relation, recent: RecentWindow
    ) -> AlertMessage:
        latest, first, size = rise.support[0], rise.support[-1], len(rise.support)
        story = alert_id(self.kind, sightings.rise_began, typed)[:16]
        support = np.array([each.record for each in rise.support]) - recent.first
        by = f" by {size:,} authors" * all(each.author for each in rise.support)
        within = f" within {duration(latest.time - first.time)}" * (first.time != NO_TIME)
        usual = f"where {figure(rise.baseline)} would be usual"
        if not rise.baseline:
            usual = "and none before" + " since it was listed" * (
                sightings.since > recent.forgotten
            )
        shown = support[np.linspace(size - 1, 0, MOST_EXAMPLES).astype(int)].tolist()
        alert = EmergingAlert(
            schema_version=1,
            id=alert_id("emerging", latest.record, story),
            kind="emerging",
            time=as_datetime(latest.time),
            story=story,
            turn=len(sightings.told_sizes),
            pattern="watched",
            items=[typed],
            pairs=[],
            relation=relation.label,
            window=Window(start=as_datetime(first.time), end=as_datetime(latest.time)),
            **figures(size, rise.expected),
            marginals=[size],
            baseline=rise.baseline,
            records=size,
            authors=size,
            copies=recent.duplicates_of(support, int(support[0])),
            p_value=math.exp(-rise.evidence),
            summary=f"The watched “{typed}” matched {size:,} records{by}{within}, {usual}.",
            examples=self.context.examples.show(recent, shown, [typed.strip("*")]),
        )
        return AlertMessage.of(
            latest.record, story, self.context.located(alert, recent.first + support)
        )


def _words(text: str) -> set[str]:
    """A hyphen parts an entry like `youtube-dl` into two items."""
    return set(text.casefold().replace("-", " ").split())


def _is_news(sightings: Sightings, rise: Rise, reach: int) -> bool:
    """Take note of a rise, and return whether it is a new one or has grown manyfold."""
    latest = rise.support[0]
    # Without times, a rise lasts for as long as its first record is in the strongest span.
    is_over = rise.support[-1].record > sightings.rise_began and (
        latest.time == NO_TIME or latest.time - sightings.rise_time > reach
    )
    if is_over or not sightings.told_sizes:
        sightings.rise_began, sightings.rise_size = latest.record, len(rise.support)
        sightings.told_sizes = []
    sightings.rise_time = latest.time
    if is_news := sightings.rise_size >= GROWTH * max(sightings.told_sizes, default=0):
        sightings.told_sizes.append(sightings.rise_size)
    return is_news
