"""Sending a mark or an edit of the lists to a state, whether or not a process is writing it."""

from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from threading import Event

from oddpair.alerting.list_edits import list_handlers
from oddpair.alerting.marks.log import Marks, mark_handlers
from oddpair.model.errors import LockedStateError
from oddpair.queries.snapshot import read_view
from oddpair.state.identity import upgraded
from oddpair.state.inbox import CommandInbox
from oddpair.state.migrations import migrated
from oddpair.state.rocks import RocksStore, holds_state
from oddpair.state.worker_lock import is_worker_folder

WAIT_SECONDS = 30
STILL_WAITING = (
    "The process that writes the state has not answered yet. "
    "The change waits in the state's folder, and takes effect when that process next reads records."
)


def send_command(
    folder: Path,
    name: str,
    command: object,
    memory: int,
    *,
    has_writer: bool = False,
    stop: Event | None = None,
) -> str | None:
    """Block until the command is committed, and return what it did; or None if it still waits.

    Unless the state is known to have a writer, this process becomes it for a moment if it can.
    """
    if not has_writer and not is_worker_folder(folder):
        RocksStore.reader(folder).close()  # It says what is wrong, if there is no state.
    here = (lambda: None) if has_writer else partial(_answer_here, folder, memory)
    return CommandInbox(folder).ask(name, command, here, WAIT_SECONDS, stop)


def _answer_here(folder: Path, memory: int) -> None:
    if not holds_state(folder):  # It is the folder of a cluster's worker.
        return
    with suppress(LockedStateError), closing(RocksStore.writer(folder)) as store:
        view, transaction = read_view(store, memory), migrated(store)
        upgraded(view.stream.identity, transaction)
        handlers = {
            **mark_handlers(Marks(transaction), lambda: view.counts.end),
            **list_handlers(transaction, view.word_rules),
        }
        CommandInbox(folder).answer(handlers, transaction.commit, only_known=True)
