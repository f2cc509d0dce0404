"""The stored state of one stream's records."""

from collections.abc import Iterable
from typing import Self

from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.counts.notes import Notes
from oddpair.counts.share import WHOLE, Share
from oddpair.counts.unflushed import replay_unflushed
from oddpair.encode.stop_words import stop_words
from oddpair.model.relations import Source
from oddpair.sequence.chains import HORIZON
from oddpair.sequence.language import LANGUAGE, StreamLanguage
from oddpair.sequence.ranges import RANGES, Ranges
from oddpair.sequence.recent import RecentWindow
from oddpair.sequence.stems import StemIndex
from oddpair.sequence.watermark import WATERMARK, Watermark
from oddpair.sequence.windows import RecentWindows
from oddpair.settings import Settings
from oddpair.settings.counting import Counting
from oddpair.state.identity import Identity, check_agreement, new_identity, read_identity, upgraded
from oddpair.state.values import Transaction


class StreamState:
    """A stream's counts, journal, watermark and recent windows, as of its latest record."""

    def __init__(self, transaction: Transaction, identity: Identity, counts: Counts) -> None:
        """Opening counts the journal's unflushed entries again."""
        self.transaction = transaction
        self.identity = identity
        self.counting = Counting(**identity.counting)
        self.counts = counts
        self.journal = Journal(transaction)
        self.notes = Notes(counts)
        self.windows = RecentWindows()
        replay_unflushed(counts, self.journal)

    @classmethod
    def for_writing(
        cls, transaction: Transaction, settings: Settings, share: Share = WHOLE
    ) -> Self:
        """Open a state, or begin one."""
        identity = identity_for(transaction, settings)
        counts = Counts(transaction.store, settings, settings.counts_memory, share)
        return cls(transaction, identity, counts)

    @property
    def watermark(self) -> Watermark:
        return self.transaction.tracked(WATERMARK)

    @property
    def ranges(self) -> Ranges:
        return self.transaction.tracked(RANGES)

    @property
    def language(self) -> StreamLanguage:
        return self.transaction.tracked(LANGUAGE)

    @property
    def drops_duplicates(self) -> bool:
        return "text" in self.counting.sources and not self.counting.keep_duplicates

    @property
    def is_flushed(self) -> bool:
        is_stored = self.counts.flushed_end == self.journal.end and not self.journal.has_expired
        return is_stored and self.counts.is_compact

    def read_window(self, source: Source) -> RecentWindow:
        """Rebuild a source's recent window from the journal."""
        vocabulary = self.counts.vocabularies[source]
        stems = StemIndex(vocabulary.keys, self.counting)
        window = RecentWindow(source, vocabulary, self.counts.forgotten, stems)
        return window.resume(self.journal.recent())

    def keep_windows(self, sources: Iterable[Source]) -> None:
        """Keep these sources in `windows` from now on."""
        for source in set(sources) - self.windows.keys():
            self.windows[source] = self.read_window(source)

    def go_back(self, time: int) -> None:
        """Give `time` to the records that have a later one, so that times stay in order."""
        self.journal.go_back(time)
        self.watermark.began = min(self.watermark.began, time)
        for window in self.windows.values():
            window.go_back(time)

    def commit(self, *, flush: bool = False) -> bool:
        """Commit the transaction, with a flush if asked for or due. Return whether it had one."""
        if has_flushed := self.counts.needs_flush() or (flush and not self.is_flushed):
            self.journal.seal()
            self.journal.note_flush(will_purge=flush)
            self.counts.flush(self.journal.end, self.transaction, compact=flush)
        self.journal.save(HORIZON, self.watermark.confirmed)
        self.transaction.commit()
        return has_flushed


def identity_for(transaction: Transaction, settings: Settings) -> Identity:
    """Return a state's identity, or a new one. Raises if the state was counted in another way."""
    identity = read_identity(transaction.store) or new_identity(
        settings.counting, stop_words(settings.language, settings.stop_words)
    )
    check_agreement(identity, settings.counting)
    return upgraded(identity, transaction)
