"""The waves that are still running, so that one wave is one alert."""

import msgspec
from xxhash import xxh3_64_hexdigest

from oddpair.counts.reposts import Reposts
from oddpair.detectors.campaign.evidence import Surge

TEXT = 0
"""The subject of a wave of one text. That of a wave of links is their key."""
GROWTH = 8
"""A wave alerts again when it has so many times the accounts of its last alert."""
_LIFE = 12
"""A wave ends so many windows after its last post."""
_LIKENESS = 0.6
_MOST_WAVES, _MOST_RECORDS = 256, 64


class Wave(msgspec.Struct, array_like=True):
    """Posts that share a text or a link."""

    name: str
    start: int
    """The position of its first post."""
    rate: float
    """The posts that were expected for each counted record, before it began."""
    time: int
    """That of its latest post."""
    window: int
    accounts: int = 0
    """How many it had at its last alert, even if that was suppressed."""
    subjects: set[int] = set()
    records: set[int] = set()
    """The counted records that have the texts of its latest posts."""
    items: list[int] = []
    """The words that its alerts have named."""
    has_alerted: bool = False

    @property
    def id(self) -> str:
        return xxh3_64_hexdigest(self.name.encode())

    def has_any(self, posts: Reposts) -> bool:
        return not self.records.isdisjoint(posts.records.tolist())

    def is_like(self, items: list[int]) -> bool:
        shared = len(set(self.items).intersection(items))
        return shared > 1 and 2 * shared >= _LIKENESS * (len(self.items) + len(items))

    def follow(self, posts: Reposts) -> None:
        self.time = int(posts.times[-1])
        records = self.records.union(posts.records[-_MOST_RECORDS:].tolist())
        self.records = set(sorted(records)[-_MOST_RECORDS:])


class Waves(msgspec.Struct):
    """The stored state of the campaign detector."""

    running: list[Wave] = []

    def continued_by(self, subject: int, posts: Reposts, time: int) -> Wave | None:
        """Return the running wave of a link's key, or of the `TEXT` that these posts have."""
        latest = self.running[-_MOST_WAVES:]
        self.running = [wave for wave in latest if time - wave.time <= _LIFE * wave.window]
        own = (wave for wave in self.running if subject in wave.subjects)
        return next((wave for wave in own if subject != TEXT or wave.has_any(posts)), None)

    def join(self, subject: int, surge: Surge, items: list[int], window: int) -> Wave:
        """Return a surge's wave. It is a new one, unless a running one has its posts or words."""
        posts = surge.posts
        related = (wave for wave in self.running if wave.has_any(posts) or wave.is_like(items))
        if not (wave := next(related, None)):
            name = f"{posts.positions[-1]} {posts.records[0]} {subject}"
            wave = Wave(name, int(posts.positions[0]), surge.rate, int(posts.times[-1]), window)
            self.running.append(wave)
        if len(wave.subjects) < _MOST_RECORDS:
            wave.subjects.add(subject)
        wave.follow(posts)
        return wave
