"""What the reader has been told lately, so that a new phrase does not tell it again."""

import msgspec

from oddpair.alerting.finding import TupleFinding
from oddpair.settings.units import DAY

_MOST_PHRASES = 100
_REST, _REST_RECORDS = 14 * DAY, 500_000
"""For so long after a new phrase, others with one of its words are the same news."""


class _Phrase(msgspec.Struct, array_like=True):
    time: int
    items: tuple[int, ...]
    support: list[int]


class Told(msgspec.Struct):
    """The latest alerts of new phrases."""

    latest: list[_Phrase] = []

    def add_phrase(self, finding: TupleFinding, time: int) -> None:
        phrase = _Phrase(time, finding.items, finding.support)
        self.latest = [*self.latest[1 - _MOST_PHRASES :], phrase]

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

    def forget(self, cutoff: int) -> None:
        self.latest = [each for each in self.latest if each.time >= cutoff]

    def go_back(self, time: int) -> None:
        for phrase in self.latest:
            phrase.time = min(phrase.time, time)
