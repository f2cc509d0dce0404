"""A state folder, opened for reading."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from oddpair.alerts.lists import Lists
from oddpair.alerts.memory import AlertsMemory
from oddpair.counts.counts import Counts
from oddpair.counts.journal import Journal
from oddpair.counts.tail import count_tail
from oddpair.errors import StateError
from oddpair.identity import read_identity
from oddpair.queries.base import Queries
from oddpair.queries.view import View
from oddpair.settings.base import validated
from oddpair.settings.counting import Counting
from oddpair.settings.operating import Keeping
from oddpair.store.base import Changes
from oddpair.store.rocks import RocksStore


class Snapshot(Queries):
    """The state in a folder as of its last commit. It works while a writer is running."""

    def __init__(self, state: str | PathLike[str], *, memory: int | str = "1GiB") -> None:
        """`memory` limits the size of a model."""
        limit = validated(Keeping, {"memory": memory}).memory
        folder = Path(state)
        with ExitStack() as cleanup:
            store = RocksStore.reader(folder)
            cleanup.callback(store.close)
            identity = read_identity(store)
            if identity is None:
                raise StateError(f"The state in {folder} has no records yet.")
            counting = Counting(**identity.counting)
            counts = Counts(store, counting, None)
            journal = Journal(store, Changes())
            count_tail(counts, journal)
            alerts, lists = AlertsMemory.read(store), Lists.read(store)
            self._current = View(identity, counts, journal, alerts, lists, limit)
            self._cleanup = cleanup.pop_all()

    @property
    def records(self) -> int:
        """How many records have been counted."""
        return self._current.counts.records

    def close(self) -> None:
        self._cleanup.close()

    def view(self, *, ranking: bool) -> View:
        for joint in self._current.counts.joints.values() if ranking else ():
            joint.freeze()
        return self._current
