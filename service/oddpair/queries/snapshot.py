"""A state folder, opened for reading."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from oddpair.counts.scratch import ScratchCounts
from oddpair.counts.share import WHOLE, Share
from oddpair.model.errors import StateError
from oddpair.queries.base import Queries
from oddpair.settings.base import validated
from oddpair.settings.counting import Counting
from oddpair.settings.operating import Keeping
from oddpair.state.base import Store
from oddpair.state.identity import Identity, read_identity
from oddpair.state.migrations import migrated
from oddpair.state.rocks import RocksStore
from oddpair.state.scratch import ScratchStore, StopFlag
from oddpair.stream.state import StreamState
from oddpair.stream.view import View


class Snapshot(Queries):
    """The state in a folder as of its last commit. It works while a writer is running."""

    def __init__(self, state: str | PathLike[str], *, memory: int | str = "1GiB") -> None:
        """`memory` limits the size of a model, and what counting holds before it uses a file."""
        limit = validated(Keeping, {"memory": memory}).memory
        folder = Path(state)
        with ExitStack() as cleanup:
            store = RocksStore.reader(folder)
            cleanup.callback(store.close)
            self._current = read_view(store, limit)
            self._cleanup = cleanup.pop_all()

    @property
    def records(self) -> int:
        """How many records have been counted."""
        return self._current.counts.records

    def close(self) -> None:
        self._cleanup.close()

    def view(self, *, ranking: bool) -> View:
        if ranking:
            self._current.freeze()
        return self._current


def read_view(store: RocksStore, memory: int, stop: StopFlag | None = None) -> View:
    """Count the unflushed entries, without writing to `store`. Reads raise once `stop` is set."""
    identity = read_identity(store)
    if identity is None:
        raise StateError(f"The state in {store.folder} has no records yet.")
    return view_of(identity, store, memory, stop, WHOLE)


def view_of(
    identity: Identity, store: Store, memory: int, stop: StopFlag | None, share: Share
) -> View:
    counts = ScratchCounts(ScratchStore(store, stop), Counting(**identity.counting), memory, share)
    return View(StreamState(migrated(ScratchStore(store, stop)), identity, counts), memory)
