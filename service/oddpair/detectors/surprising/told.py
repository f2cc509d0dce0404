"""What the reader has been told lately, so that a new phrase does not tell it again."""

from collections.abc import Iterable, Sequence

import msgspec

from oddpair.alerting.finding import AlertMessage, TupleFinding
from oddpair.settings.units import DAY

_MOST_PHRASES, _MOST_STORIES = 100, 300
_REST, _REST_RECORDS = 14 * DAY, 500_000
"""For so long after a new phrase, others with one of its words are the same news."""
_FRESH, _LEAD = DAY, 3 * DAY
"""A story is old news after the first, and may begin so long before its phrase does."""
_SHORTEST_STEM = 4


class _Phrase(msgspec.Struct, array_like=True):
    time: int
    items: tuple[int, ...]
    support: list[int]


class _Story(msgspec.Struct, array_like=True):
    time: int
    words: list[str]


class Told(msgspec.Struct):
    """The latest alerts of new phrases, and of emerging stories."""

    latest: list[_Phrase] = []
    stories: list[_Story] = []

    def add_phrase(self, finding: TupleFinding, time: int) -> None:
        phrase = _Phrase(time, finding.items, finding.support)
        self.latest = [*self.latest[1 - _MOST_PHRASES :], phrase]

    def add_story(self, alert: AlertMessage, time: int) -> None:
        words = " ".join(msgspec.json.decode(alert.value)["items"]).casefold().split()
        self.stories = [*self.stories[1 - _MOST_STORIES :], _Story(time, words)]

    def has_phrase_like(self, finding: TupleFinding, time: int) -> bool:
        """Whether a phrase with most of its records has alerted, or lately one with its words."""
        items, support = set(finding.items), set(finding.support)
        for told in self.latest:
            if 2 * len(support.intersection(told.support)) >= min(len(support), len(told.support)):
                told.items = tuple(sorted(items.union(told.items)))  # More of one longer phrase.
                return True
            passed = max(
                (time - told.time) / _REST, (finding.record - told.support[0]) / _REST_RECORDS
            )
            if passed < 1 and not items.isdisjoint(told.items):
                return True
        return False

    def has_story_of(self, words: Sequence[str], began: int, time: int) -> bool:
        """Whether a story that is no longer fresh named all of a phrase's words."""
        return any(
            all(_is_among(word.casefold(), story.words) for word in words)
            for story in self.stories
            if began - _LEAD <= story.time <= time - _FRESH
        )

    def forget(self, cutoff: int) -> None:
        self.latest = [each for each in self.latest if each.time >= cutoff]
        self.stories = [each for each in self.stories if each.time >= cutoff]

    def go_back(self, time: int) -> None:
        for phrase in self.latest:
            phrase.time = min(phrase.time, time)
        for story in self.stories:
            story.time = min(story.time, time)


def _is_among(word: str, others: Iterable[str]) -> bool:
    """A word that only adds an ending to another is the same, as "hacked" is "hack"."""
    pairs = (sorted((word, other), key=len) for other in others)
    return any(
        long == short or (len(short) >= _SHORTEST_STEM and long.startswith(short))
        for short, long in pairs
    )
