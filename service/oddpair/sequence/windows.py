"""The recent windows of a stream's sources, which take in the same records together."""

from collections.abc import Iterable

import numpy as np

from oddpair.counts.batch import Batch, without_duplicates
from oddpair.counts.reposts import reposts_of
from oddpair.encode.authors import as_heard
from oddpair.encode.links import Links
from oddpair.model.relations import Source
from oddpair.runtime.arrays import Ints
from oddpair.sequence.recent import RecentWindow


class RecentWindows(dict[Source, RecentWindow]):
    """One window for each source that the search for duplicates, or a detector, needs."""

    def originals(self, batch: Batch, *, drops_duplicates: bool) -> Ints:
        """Begin to add a batch. For each record, return the record that it duplicates, or -1."""
        if "text" not in self:
            return np.full(batch.size, -1)
        return self["text"].add(batch, drops_duplicates=drops_duplicates)

    def admit(self, batch: Batch, originals: Ints, links: Links) -> Batch:
        """Finish adding the batch, and return it without its duplicates."""
        reposts = reposts_of(batch.first, batch.times, as_heard(batch.authors), originals, links)
        batch = batch._replace(reposts=reposts, sites=tuple(dict.fromkeys(links.sites)))
        batch = without_duplicates(batch, originals)
        self._add(batch, originals, self.keys() - {"text"})
        return batch

    def follow(self, batch: Batch, originals: Ints) -> None:
        """Add what `admit` has returned in another process."""
        self._add(batch, originals, self.keys())

    def _add(self, batch: Batch, originals: Ints, lacking: Iterable[Source]) -> None:
        for source in lacking:
            self[source].add(batch, drops_duplicates=False)
        for window in self.values():
            window.note_duplicates(batch.first, originals)
        if "text" in self:
            self["text"].reposts.add(batch.reposts)
