"""Joining findings into stories, so that one story is one alert."""

import logging
import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest

from oddpair.alerting.finding import Finding
from oddpair.alerting.topics import MOST_ITEMS, Topic, Weights, cosine, unit
from oddpair.model.relations import Source
from oddpair.sequence.pace import StreamPace
from oddpair.settings.units import DAY
from oddpair.state import keys
from oddpair.state.values import Value

STRENGTH = 11.5
"""What an alert needs when there is no budget, and few other stories."""
LEAST_STRENGTH = 2.0
WATCHED_STRENGTH = 6.0
HUGE = 50.0
"""A story this strong alerts whatever the budget."""
_CROWDING, _FREE_ALERTS = 0.05, 5
_SETTLING_DAYS = 10
_FIRST_ALERTS = 100
"""A large budget starts to set the threshold within so many alerts, rather than within a day."""
_OVERDRAFT_DAYS = 3
_LIFE, _MEMORY = 12, 720
"""For so many windows after its last finding a story is running, and can still be taken up."""
_LONGEST_MEMORY = 30 * DAY
"""On a slow stream too, like words after so long are about another event."""
_TOUCHING, _RELATED, _CLOSELY_RELATED, _SAME = 0.2, 0.3, 0.6, 0.75
"""Cosines of topics."""
_WORD_LIFE = 2
"""A name is in many stories, so one that has been quiet for so many windows no longer has it."""
_MOMENT = 0.5
"""For so many windows after an alert, a further word of its story is only another name for it."""
_JUST_TOLD = 32
_INSTANT, _LONGEST_INSTANT, _OVERSHADOWED = 0.1, 60_000, 3
"""Regulars' talk that stands out within a tenth of a window after an alert, and within a minute,
is most likely about the same thing. It needs three times the strength."""
_WAVES = 32
_ROUTINE = 72
"""A finding that recurs is news again once its story has been quiet for so many windows."""
_MOST, _SOME = 0.5, 0.1
_TURN = 1.5
_MOST_STORIES = _MOST_RECORDS = 256

_log = logging.getLogger(__name__)

Outcome = Literal["told", "joined", "suppressed"]


class Scope(NamedTuple):
    """The stream's scale of time, in milliseconds."""

    window: int
    began: int
    """The stream's first time."""
    is_paced: bool = False

    @property
    def fixed_window(self) -> int | None:
        """--window, or None if the stream's pace sets the detectors' window."""
        return None if self.is_paced else self.window


class AdaptiveThreshold(msgspec.Struct):
    """The strength that an alert needs. Each alert raises it and time lowers it, so it settles
    where alerts come at the wanted rate: the budget's, or else at most one in the `spacing`.
    """

    level: float = STRENGTH
    debt: float = 0.0
    """How many days of the budget have been spent ahead."""
    time: int | None = None
    gaps: int = 0
    """The time since the stream began that taught it nothing, such as that after a wrong date."""
    budget: float = 0.0
    due: float = 0.0
    spent: int = 0
    """How many alerts that --alerts-per-day has allowed so far, and how many there have been."""
    has_warned: bool = False

    def height(self, per_day: float | None) -> float:
        if not per_day:
            return min(HUGE, max(STRENGTH, self.level))
        overdraft = min(5.0, max(0.0, self.debt - _OVERDRAFT_DAYS))
        return min(HUGE, self.level * math.exp(overdraft))

    def lower(self, time: int, scope: Scope, pace: StreamPace, per_day: float | None) -> None:
        passed = time - (scope.began if self.time is None else self.time)
        # It learns from the first finding on, since the stream's first time may be a wrong date.
        longest = max(DAY, pace.window)
        lived = min(passed, longest, 2 * pace.window if self.time is None else longest)
        self.time, self.gaps = time, self.gaps + passed - lived
        alerts_due = lived * (per_day / DAY if per_day else 1 / pace.spacing)
        self.level *= math.exp(-self._step(scope, per_day) * alerts_due)
        # Without a budget, a quiet time saves up a few alerts that will not raise the height.
        least = LEAST_STRENGTH if per_day else STRENGTH * math.exp(-_CROWDING * _FREE_ALERTS)
        self.level = max(self.level, least)
        self.debt = max(0.0, self.debt - passed / DAY) if per_day else 0.0
        if per_day:
            self._follow_budget(per_day, alerts_due)

    def spend(self, scope: Scope, per_day: float | None) -> None:
        self.level = min(HUGE, self.level * math.exp(self._step(scope, per_day)))
        self.debt += 1 / per_day if per_day else 0.0
        self.spent += 1

    def _follow_budget(self, per_day: float, alerts_due: float) -> None:
        """Warn, once, if even the weakest stories leave half of the budget unspent."""
        if per_day != self.budget:
            self.budget, self.due, self.spent, self.has_warned = per_day, 0.0, 0, False
        self.due += alerts_due
        is_settled = self.due >= _SETTLING_DAYS * max(per_day, 2) and self.level == LEAST_STRENGTH
        if is_settled and 2 * self.spent < self.due and not self.has_warned:
            self.has_warned = True
            _log.warning(
                "--alerts-per-day is %g, but this stream has had only %.1f stories a day so "
                "far, even counting weak ones.",
                per_day,
                per_day * self.spent / self.due,
                extra={"event": "budget_unspent"},
            )

    def _step(self, scope: Scope, per_day: float | None) -> float:
        if not per_day:
            return _CROWDING
        # Large at first, to find the level; then small, so that busy days may have more.
        age = max(0, (self.time or 0) - scope.began - self.gaps) / DAY
        days = min(_SETTLING_DAYS, min(1, _FIRST_ALERTS / per_day) + age)
        return 1 / (days * per_day)


class Story(msgspec.Struct, array_like=True):
    """Findings that share most of their supporting records, or are about the same items."""

    name: str
    time: int
    """That of its latest finding."""
    support: set[int] = set()
    told: set[tuple[Source, int]] = set()
    """The source and number of each item of its alerts, while it is running."""
    told_at: int = -1
    """The record of its last alert."""
    alerts: int = 0
    was_suppressed: bool = False
    topic: Weights = {}
    """What its alerts were about. The latest weighs as much as all those before it."""
    alert_times: list[int] = []
    """When its latest alerts came."""
    strength: float = math.inf
    """That of its last alert."""
    window: int = 0
    """The stream's window at its latest finding, if that is known."""
    new_items: set[tuple[Source, int]] = set()
    """Those of `told` that the stream had hardly seen before."""
    channels: set[int] = set()
    """Those of the findings that it has told of."""
    overshadowed_at: int = -1
    """The record at which it would have alerted, had it not been on the heels of an alert."""

    @property
    def id(self) -> str:
        return xxh3_64_hexdigest(self.name.encode())

    def has_support_of(self, finding: Finding, support: set[int], share: float) -> bool:
        """Whether it has that share of a finding's records, which are `support`.

        One in common joins nothing, unless the story has alerted only a few records before.
        """
        shared = len(self.support & support)
        if shared and self.alerts and finding.record - self.told_at <= _JUST_TOLD:
            return True
        return shared > 1 and shared >= share * len(finding.support)

    def reaches(self, finding: Finding) -> bool:
        """A flood of one channel is news there, whatever has been told of the others."""
        return not (finding.is_flood and self.alerts and self.channels.isdisjoint(finding.channels))

    def has_moved_on(self, finding: Finding) -> bool:
        """Whether a finding's records all came after its last alert, or are far stronger."""
        return finding.support[-1] > self.told_at or finding.strength >= _TURN * self.strength

    def has_told_of(self, finding: Finding, time: int, window: int) -> bool:
        """Whether a word is from the moment of its last alert, or is its subject's usual burst."""
        if finding.recurs and self.alerts and time - self.time <= _ROUTINE * window:
            return True
        return self.is_now(finding, time, window)

    def is_now(self, finding: Finding, time: int, window: int) -> bool:
        """Whether a finding is a word from the moment of one of its alerts."""
        is_word = len(finding.items) == 1
        return is_word and any(time - each <= _MOMENT * window for each in self.alert_times)

    def likeness(self, topic: Topic) -> float:
        """The cosine of the two topics, or 0 if one shared word is all there is to it."""
        shared = len(self.topic.keys() & topic.weights.keys())
        likeness = cosine(self.topic, topic.weights)
        return likeness if likeness >= (_RELATED if shared > 1 else _CLOSELY_RELATED) else 0.0

    def add(self, finding: Finding, time: int, window: int) -> None:
        self.time, self.window = time, window
        self.support.update(finding.support[:_MOST_RECORDS])
        self.support.difference_update(sorted(self.support)[:-_MOST_RECORDS])

    def tell(self, finding: Finding, topic: Topic, time: int) -> None:
        self.told.update((finding.relation.source, item) for item in topic.items)
        self.channels.update(finding.channels)
        self.new_items.update((finding.relation.source, item) for item in topic.new_items)
        self.told_at, self.strength, self.alerts = finding.record, finding.strength, self.alerts + 1
        self.alert_times = [*self.alert_times[-_LIFE:], time]
        blend = {key: weight + self.topic.get(key, 0.0) for key, weight in topic.weights.items()}
        self.topic = unit(self.topic | blend, 2 * MOST_ITEMS)


class ToldWave(msgspec.Struct, array_like=True):
    """A text that a `campaign` alert has told of, so that no story needs to."""

    record: int
    items: list[int]


class Stories(msgspec.Struct):
    """The stories that later findings can join, and the threshold at which they alert."""

    threshold: AdaptiveThreshold = msgspec.field(default_factory=AdaptiveThreshold, name="bar")
    running: list[Story] = []
    dormant: list[Story] = []
    """Those that have alerted and gone quiet. A later turn takes one up again, under its id."""
    waves: list[ToldWave] = []

    def add_wave(self, wave: ToldWave, batch_start: int) -> None:
        """Keep all that any record from `batch_start` on may still ask for."""
        later = [each for each in self.waves if each.record > batch_start]
        self.waves = [*self.waves_at(batch_start), *later, wave]

    def waves_at(self, record: int) -> list[ToldWave]:
        """Return the latest waves that had been told of by a record."""
        return [wave for wave in self.waves if wave.record <= record][-_WAVES:]

    def needed(self, per_day: float | None, *, is_watched: bool) -> float:
        """Return the strength that a new story needs just now."""
        return min(self.threshold.height(per_day), WATCHED_STRENGTH if is_watched else HUGE)

    def offer(
        self,
        finding: Finding,
        time: int,
        topic_of: Callable[[], Topic],
        scope: Scope,
        pace: StreamPace,
        per_day: float | None,
    ) -> tuple[Outcome, Story, Topic | None] | None:
        """Return what became of a finding, its story, and the topic to tell. None if it is weak."""
        self.threshold.lower(time, scope, pace, per_day)
        needed = self.needed(per_day, is_watched=finding.is_watched)
        if finding.strength < min(needed, STRENGTH):
            return None
        scope = scope._replace(window=pace.window)
        self._retire(time, scope)
        story, is_told = self._running_story(finding, time, pace)
        topic = None
        if finding.strength >= needed and not is_told:
            topic = topic_of()
            if not (story and story.alerts):
                story = self._related(topic, finding, time, pace.window) or story
        story = story or Story(f"{finding.record} {finding.relation.name} {finding.items}", time)
        since = time - (_WORD_LIFE if len(finding.items) == 1 else _LIFE) * scope.window
        is_stale = story.has_told_of(finding, time, pace.window)
        if topic and self._is_overshadowed(story, finding, time, pace.window):
            needed = min(HUGE, _OVERSHADOWED * needed)
        if (
            topic
            and not is_stale
            and finding.strength >= self._raised(needed, story, finding, topic, since)
        ):
            story.tell(finding, topic, time)
            if not finding.is_watched:
                self.threshold.spend(scope, per_day)
        else:
            topic = None
        self._keep_running(story)
        story.add(finding, time, pace.window)
        return "told" if topic else "joined" if story.alerts else "suppressed", story, topic

    def go_back(self, time: int) -> None:
        if self.threshold.time is not None:
            self.threshold.time = min(self.threshold.time, time)
        for story in self.running + self.dormant:
            story.time = min(story.time, time)
            story.alert_times = [min(each, time) for each in story.alert_times]

    def forget(self, cutoff: int) -> None:
        self.dormant = [story for story in self.dormant if story.time >= cutoff]

    def alive(self, time: int, scope: Scope) -> list[Story]:
        latest = self.running[-_MOST_STORIES:]
        return [
            story for story in latest if time - story.time <= _LIFE * (story.window or scope.window)
        ]

    def _retire(self, time: int, scope: Scope) -> None:
        alive = self.alive(time, scope)
        if len(alive) < len(self.running):
            names = {story.name for story in alive}
            for story in self.running:
                if story.alerts and story.name not in names:
                    story.support, story.told, story.alert_times = set(), set(), []
                    story.new_items = set()
                    self.dormant.append(story)
        latest = self.dormant[-_MOST_STORIES:]
        oldest = time - min(_MEMORY * scope.window, _LONGEST_MEMORY)
        self.running, self.dormant = alive, [story for story in latest if story.time >= oldest]

    def _running_story(
        self, finding: Finding, time: int, pace: StreamPace
    ) -> tuple[Story | None, bool]:
        """Return the story with a finding's records or items, and whether it has told of them."""
        items = {(finding.relation.source, item) for item in finding.items}
        since = time - _WORD_LIFE * pace.window if len(items) == 1 else -math.inf
        # People tell of one moment in few and different words, so their records overlap less.
        share = _SOME if pace.participant_weight < 1 else _MOST
        near = [each for each in self.running if each.alerts and each.reaches(finding)]
        telling = [each for each in near if items <= each.told and each.time >= since]
        support = set(finding.support)
        own = telling + [each for each in near if each.has_support_of(finding, support, share)]
        own += [each for each in near if items & each.new_items]
        if not own:  # Hundreds of stories may not have alerted, and the first that fits will do.
            untold = (each for each in self.running if not each.alerts)
            fitting = (each for each in untold if each.has_support_of(finding, support, share))
            return next(fitting, None), False
        is_told = bool(telling) or not all(each.has_moved_on(finding) for each in own)
        return max(own, key=lambda story: story.told_at), is_told

    def _related(self, topic: Topic, finding: Finding, time: int, window: int) -> Story | None:
        """Return the story that is most like a topic, and of equals the latest.

        For a word, it is enough that a story of this moment has named what goes with it.
        """
        is_apart = topic.weights.keys().isdisjoint
        stories = [story for story in self.dormant + self.running if not is_apart(story.topic)]
        stories = [story for story in stories if story.reaches(finding)]
        best = max(reversed(stories), key=lambda story: story.likeness(topic), default=None)
        if best and best.likeness(topic):
            return best
        named = {(finding.relation.source, item) for item in topic.items}
        same = (each for each in stories if each.told & named)
        return next((each for each in same if each.is_now(finding, time, window)), None)

    def _is_overshadowed(self, story: Story, finding: Finding, time: int, window: int) -> bool:
        """Whether a finding has records from when its story came on the heels of an alert."""
        if not finding.is_by_regulars or finding.is_flood:
            return False
        since = time - min(_INSTANT * window, _LONGEST_INSTANT)
        if any(
            other.alert_times[-1] >= since and other.channels.issuperset(finding.channels[:1])
            for other in self.running
            if other.alert_times
        ):
            story.overshadowed_at = finding.record
        return finding.support[-1] <= story.overshadowed_at

    def _raised(
        self, needed: float, story: Story, finding: Finding, topic: Topic, since: int
    ) -> float:
        """Return the strength that a story's next alert needs, after the alerts `since` a time."""
        is_repeat = story.likeness(topic) >= _SAME
        is_fresh = any(each >= since for each in story.alert_times)
        if is_fresh and (is_repeat or not story.has_moved_on(finding)):
            return math.inf
        # A large event has many sides, which need not be one story to crowd each other.
        lately = sum(
            each >= since
            for other in self.running
            if other is story or cosine(other.topic, topic.weights) >= _TOUCHING
            for each in other.alert_times
        )
        # The test of a word has held it against its earlier bursts, but lets regulars repeat one.
        is_tested = len(finding.items) == 1 and not finding.is_by_regulars
        steps = lately * (lately + 1) / 2 + (is_repeat and not is_tested)
        raised: float = needed * _TURN ** min(steps, 100)
        return raised if is_fresh else min(raised, HUGE)

    def _keep_running(self, story: Story) -> None:
        if not any(each is story for each in self.running):
            self.dormant = [each for each in self.dormant if each is not story]
            self.running.append(story)


STORIES = Value(keys.STORIES, Stories)
